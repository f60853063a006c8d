"""The measures of loss that a page can show. Verdicts always use RMSE."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from app.core.results import Candidate, PartName, Score

MeasureName = Literal["rmse", "mse", "sse", "root_sse_over_n"]
PART_NAMES: dict[PartName, str] = {"train": "Train", "cv": "Cross-validation", "test": "Test"}


@dataclass(frozen=True)
class Measure:
    """`reach` is how many times the best loss a chart's axis may stretch to."""

    label: str
    of_score: Callable[[Score], float]
    reach: float
    comparable: bool = True

    def of(self, candidate: Candidate, part: PartName) -> float | None:
        score = candidate.score(part)
        return self.of_score(score) if score else None


MEASURES: dict[MeasureName, Measure] = {
    "rmse": Measure("RMSE", lambda score: score.rmse, 50),
    "mse": Measure("MSE", lambda score: score.mse, 2500),
    "sse": Measure("SSE", lambda score: score.sse, 1e4, comparable=False),
    "root_sse_over_n": Measure("√SSE/n", lambda s: s.sse**0.5 / s.n, 100, comparable=False),
}
