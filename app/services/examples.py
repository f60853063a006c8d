"""Tables to try with one click, each with a run that tells its story."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.core.spec import RunSpec
from app.errors import NotFoundError, suggestion
from app.services.helpers import Helpers
from app.services.runs import submit_run
from app.services.uploads import new_upload
from app.services.workspace import Workspace
from app.tables.options import ReadOptions

ORCHARD_SEED = 18
EVERY_TERM = "crop ~ variety*poly(girth, 2) + poly(height, 4) + poly(rain, 4) + poly(ph, 4)"


@dataclass(frozen=True)
class Example:
    title: str
    description: str
    table: Callable[[], Any]
    spec: dict[str, Any]


def orchard(seed: int = ORCHARD_SEED) -> list[dict[str, float | str]]:
    """Invented fruit trees. Crop is a parabola in girth for each variety; the rest is noise."""
    rng = random.Random(seed)
    curves = {"apple": (9, 0.6), "pear": (12, 0.75), "plum": (8, 0.45)}
    rows: list[dict[str, float | str]] = []
    for tree in range(75):
        variety = list(curves)[tree % 3]
        girth = round(rng.uniform(15, 90), 1)
        base, slope = curves[variety]
        rows.append(
            {
                "variety": variety,
                "girth": girth,
                "height": round(1.5 + girth / 25 + rng.uniform(-0.8, 0.8), 1),
                "rain": round(rng.uniform(450, 900)),
                "ph": round(rng.uniform(5.5, 7.5), 1),
                "crop": round(base + slope * girth**2 / 60 + rng.gauss(0, 4), 1),
                "split": "train" if tree < 30 else "test",
            }
        )
    return rows


def dose_response() -> dict[str, list[float]]:
    """An invented assay in triplicate, with blanks: a logistic curve with its midpoint at 12."""
    rng = random.Random(3)
    doses = [dose for dose in (0, 1, 2, 4, 8, 12, 16, 24, 40, 64, 100) for _ in range(3)]
    signal = [0.1 + 2.2 * dose**1.8 / (12**1.8 + dose**1.8) + rng.gauss(0, 0.05) for dose in doses]
    return {"dose": [*map(float, doses)], "signal": [round(value, 4) for value in signal]}


EXAMPLES = {
    "plant": Example(
        title="A growing plant",
        description="Five measurements of height. Is a straight line enough?",
        table=lambda: {"year": [1, 1.5, 2, 2.5, 3], "height": [1, 1.2, 2, 2.2, 2.5]},
        spec={"formula": "height ~ poly(year, degree)", "sweep": {"degree": [1, 2, 3]}},
    ),
    "assay": Example(
        title="A dose–response curve (synthetic)",
        description="An invented assay: equations fitted with no starting values, beside a cubic.",
        table=dose_response,
        spec={
            "formula": [
                "signal ~ poly(dose, 3)",
                "signal = Vmax*dose/(Km + dose)",
                "signal = bottom + (top - bottom)*dose^h/(ec50^h + dose^h)",
            ]
        },
    ),
    "orchard": Example(
        title="An orchard (synthetic)",
        description="Invented trees: high degrees overfit, variety helps, too many terms "
        "overfit again, and ridge repairs it.",
        table=orchard,
        spec={
            "formula": [
                {"formula": "crop ~ poly(girth, degree)", "sweep": {"degree": [1, 2, 3, 5, 7]}},
                "crop ~ variety*poly(girth, 2)",
                EVERY_TERM,
                {"formula": EVERY_TERM, "penalty": {"kind": "ridge", "exempt": ["variety*girth"]}},
            ],
            "test": {"column": "split", "value": "test"},
        },
    ),
}


async def start_example(workspace: Workspace, helpers: Helpers, name: str) -> str:
    """Store the example's table, queue its run, and return the run's id."""
    if name not in EXAMPLES:
        raise NotFoundError(f"No example `{name}`; {suggestion(name, EXAMPLES)}")
    example = EXAMPLES[name]
    with new_upload(workspace) as upload:
        upload.original.write_text(json.dumps(example.table()))
        dataset = await upload.store(helpers, example.title, ReadOptions())
    spec = RunSpec.model_validate({"dataset": dataset.id, **example.spec})
    return await asyncio.to_thread(submit_run, workspace, spec)
