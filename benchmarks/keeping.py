"""What is done with stored work: naming, comparing, listing, importing, backing up, restoring."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.fitting import Regression
from benchmarks.harness import Measurement, route_seconds, typical_seconds
from tests.server import Server, command, serve


def races(_: Server, rng: np.random.Generator) -> Iterator[Measurement]:
    for n in 1_000_000, 200:
        with tempfile.TemporaryDirectory() as folder, serve(Path(folder, "data")) as server:
            made = Regression(server, rng, n, 20)
            ids = [server.run(made.dataset, f"y ~ . + poly(x1, {d})")["id"] for d in range(1, 9)]
            for work, seconds in (_routes(made, ids) | _commands(made, Path(folder), ids)).items():
                yield Measurement(f"{work}, {made.shape}", seconds, None, " s")


def _routes(made: Regression, ids: list[str]) -> dict[str, float]:
    server, run = made.server, f"/api/runs/{ids[0]}"
    listings = "/api/runs", "/api/models", f"/api/datasets/{made.dataset['id']}/rows", f"{run}/curl"
    return {
        "point a name at a run": route_seconds(
            server, "/api/models/timed", "PUT", json={"run": ids[0]}
        ),
        "compare eight runs": route_seconds(server, "/api/comparison", params={"run": ids}),
        "try other parameters": route_seconds(
            server, f"{run}/try", "POST", json={"parameters": {"x1": 0}}
        ),
        "the slowest list": max(route_seconds(server, path) for path in listings),
    }


def _commands(made: Regression, folder: Path, ids: list[str]) -> dict[str, float]:
    """Each includes starting Python."""
    data, fresh = made.server.data_dir, (folder / f"{number}" for number in count())
    table = shutil.copy(data / "datasets" / made.dataset["id"] / "original", next(fresh))
    command(data, "backup", backup := next(fresh))
    command(restored := next(fresh), "restore", backup)
    with serve(restored) as server:
        assert [server.get(f"/api/runs/{own}") for own in ids] == [
            made.server.get(f"/api/runs/{own}") for own in ids
        ]
    return {
        "`leastwise import`": typical_seconds(lambda: command(next(fresh), "import", table)),
        "`leastwise backup`": typical_seconds(lambda: command(data, "backup", next(fresh))),
        "`leastwise restore`": typical_seconds(lambda: command(next(fresh), "restore", backup)),
    }
