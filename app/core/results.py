"""What a run reports."""

from typing import Any, Literal

from pydantic import BaseModel

from app.core.notes import Note

PartName = Literal["train", "cv", "test"]
Stop = Literal["converged", "tolerance", "exhausted", "max_steps", "diverged"]


class Score(BaseModel):
    n: int | float
    sse: float
    mse: float
    rmse: float
    r2: float | None


class TraceStep(BaseModel):
    step: int
    parameters: dict[str, float]
    train_mse: float | None
    test_mse: float | None


class SolverSummary(BaseModel):
    """`gap` is the training SSE less that of the exact optimum."""

    method: str
    evaluations: int
    seconds: float
    stop: Stop
    gap: float | None


class SolverReport(SolverSummary):
    optimum: dict[str, float] = {}
    trace: list[TraceStep] = []


class Candidate(BaseModel):
    """`item` is its formula's place in the spec. `n_parameters` is effective under a penalty."""

    formula: str
    item: int
    settings: dict[str, int | float]
    spec: dict[str, Any]
    parameters: list[str] | None = None  # the names that an equation fits
    solver: SolverSummary | None = None
    n_parameters: int | float | None = None
    train: Score | None = None
    cv: Score | None = None
    test: Score | None = None
    diagnosis: Literal["underfitting", "overfitting"] | None = None
    step: str | None = None  # in a search: what led here, and what it did to the error
    notes: list[Note] = []

    def score(self, part: PartName) -> Score | None:
        return {"train": self.train, "cv": self.cv, "test": self.test}[part]


class RowCounts(BaseModel):
    """`filtered` rows failed `where` or were excluded; `dropped` rows could not be used."""

    train: int
    test: int
    dropped: int
    filtered: int


class Summary(BaseModel):
    """Runs of one dataset with the same `split_digest` had the same rows in the same folds."""

    rows: RowCounts | None = None
    best: int | None = None
    selected: int | None = None
    chosen_by: Literal["cv", "test", "aic", "search"] | None = None
    verdict: str | None = None
    split_digest: str | None = None
    notes: list[Note] = []


class ShownRows(BaseModel):
    """The rows that charts draw: all of a small table, or a sample of a large one."""

    train: list[int]
    test: list[int]


def whole_if_possible(value: float) -> int | float:
    return round(value) if abs(value - round(value)) < 1e-9 else float(value)
