"""What the server asks of a helper process, and what comes back."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from app.core.checks.diagnostics import Diagnostics
from app.core.checks.learning_curve import LearningCurve
from app.core.model import AnyModel
from app.core.spec import Strict
from app.core.uncertainty import Interval
from app.errors import LeastwiseError
from app.tables.options import ReadOptions, StoredTable


class FileJob(Strict):
    """`doing` and `remedy` are for the message when a job passes a limit."""

    doing: ClassVar = "Reading the file"
    remedy: ClassVar = "save it as CSV, or delete stray cells far from its table"

    path: Path
    options: ReadOptions
    max_columns: int


class StoreJob(FileJob):
    pass


class PredictJob(FileJob):
    answer: Path
    model: AnyModel
    position: int
    level: float
    interval: Interval


class CheckJob(Strict):
    """The table of `rows` is written to `answer`."""

    doing: ClassVar = "Checking the fit"
    remedy: ClassVar = "fit fewer rows or terms"

    kind: Literal["diagnostics", "learning_curve", "rows"]
    run_id: str
    candidate: int | None
    inputs: list[str] = Field(default_factory=list)
    answer: Path | None = None


Job = StoreJob | PredictJob | CheckJob


class Refusal(BaseModel):
    """An error, on its way between processes."""

    status: int
    code: str
    detail: str
    extra: dict[str, Any]

    @classmethod
    def of(cls, fault: LeastwiseError) -> "Refusal":
        return cls(status=fault.status, code=fault.code, detail=fault.detail, extra=fault.extra)

    def error(self) -> LeastwiseError:
        fault = LeastwiseError(self.detail, **self.extra)
        fault.status, fault.code = self.status, self.code
        return fault


class Answer(BaseModel):
    table: StoredTable | None = None
    diagnostics: Diagnostics | None = None
    learning_curve: LearningCurve | None = None
    refusal: Refusal | None = None
