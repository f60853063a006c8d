"""Open a run's candidates, and predict with them."""

from dataclasses import dataclass
from threading import Lock
from typing import Literal

from cachetools import LRUCache, cached
from pydantic import Field

from app.core import inference
from app.core.inference import Coefficient
from app.core.model import STORED_MODEL, AnyModel
from app.core.notes import Note
from app.core.results import Candidate, SolverReport, Summary
from app.core.written import equation
from app.errors import ConflictError, NotFoundError
from app.services.workspace import Workspace
from app.store import records
from app.store.schema import CandidateRecord, ModelRecord, RunRecord

KEPT_BYTES = 200_000_000
PENALISED = Note(
    code="penalised",
    message="A penalty biases the coefficients, so they have no standard errors or p-values.",
)

NOT_EXACT = Note(code="not_exact", message="Standard errors hold only for the `exact` solver.")


class CandidateDetail(Candidate):
    index: int
    equation: str | None = None
    fitted_on: Literal["train", "all"] | None = None
    n: int | float | None = None
    df_residual: int | float | None = None
    sigma: float | None = None
    aic: float | None = None
    bic: float | None = None
    reduced_chi2: float | None = None
    solver: SolverReport | None = None
    coefficients: list[Coefficient] = Field(default_factory=list)


@dataclass
class OpenCandidate:
    """`position` is its place along the path of `model`, which is None if it was not fitted."""

    run_id: str
    index: int
    candidate: Candidate
    model: AnyModel | None
    position: int
    stored_bytes: int

    def require_model(self) -> AnyModel:
        if self.model is None:
            reasons = " ".join(note.message for note in self.candidate.notes)
            raise ConflictError(f"Candidate {self.index} has no model. {reasons}")
        return self.model


def open_candidate(
    workspace: Workspace, run_id: str, index: int | None, known_to_exist: bool = False
) -> OpenCandidate:
    """With no index: the selected candidate or, failing that, the only one that was fitted."""
    if not known_to_exist:
        with workspace.database.session() as session:
            records.status_of(session, run_id)  # raises if it is gone
    return _load(workspace, run_id, index)


# A finished run never changes, so what is kept here cannot go stale. It can only have been deleted.
@cached(LRUCache(KEPT_BYTES, lambda opened: opened.stored_bytes + 20_000), lock=Lock())
def _load(workspace: Workspace, run_id: str, index: int | None) -> OpenCandidate:
    with workspace.database.session() as session:
        run = records.find(session, RunRecord, run_id)
        if run.summary is None:
            raise ConflictError(f"The run is {run.status}, so it has no candidates.")
        if index is None:
            index = Summary.model_validate_json(run.summary).selected
        if index is None:
            fitted = records.fitted_positions(session, run_id)
            if len(fitted) != 1:
                raise ConflictError("The run selected no candidate; name one with `candidate`.")
            index = fitted[0]
        record = session.get(CandidateRecord, (run_id, index)) if 0 <= index < 2**31 else None
        if record is None:
            count = len(records.candidate_bodies(session, run_id))
            raise NotFoundError(f"No candidate {index}; this run has 0 to {count - 1}.")
        stored = None if record.model is None else session.get(ModelRecord, (run_id, record.model))
        if stored is None and record.model is not None:
            raise NotFoundError("The run has just been deleted.")
    model = STORED_MODEL.validate_json(stored.body) if stored else None
    candidate = Candidate.model_validate_json(record.body)
    size = len(record.body) + len(stored.body if stored else "")
    return OpenCandidate(run_id, index, candidate, model, record.path_position or 0, size)


def describe_candidate(opened: OpenCandidate) -> CandidateDetail:
    candidate, model, position = opened.candidate, opened.model, opened.position
    if model is None:
        return CandidateDetail(**dict(candidate) | {"solver": None}, index=opened.index)
    report = (
        model.solvers[position] if model.solvers else SolverReport(**dict(candidate.solver or {}))
    )
    detail = CandidateDetail(
        **dict(candidate) | {"solver": report},
        **dict(inference.fit_statistics(model, position)),
        index=opened.index,
        equation=equation(model, position),
        fitted_on="train" if candidate.spec["test"] and not model.scored else "all",
        coefficients=inference.coefficients(model, position),
    )
    if model.solvers or model.final.inverse_factor is None:
        detail.notes.append(NOT_EXACT if model.solvers else PENALISED)
    return detail
