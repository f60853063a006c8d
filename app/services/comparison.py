"""Set the selected candidates of stored runs side by side."""

from pydantic import BaseModel

from app.core.notes import Note, Refit
from app.core.results import Candidate
from app.errors import ConflictError, SpecError, listing
from app.services.models import open_candidate
from app.services.runs import RunHeader, get_header, joint_spec
from app.services.workspace import Workspace

MOST_RUNS = 30
SHARED = {
    "dataset": "datasets",
    "where": "filters",
    "exclude_rows": "excluded rows",
    "weights": "weights",
    "test": "test rows",
    "cv": "folds",
}


class Entrant(BaseModel):
    run: RunHeader
    index: int
    candidate: Candidate


class Comparison(BaseModel):
    """If the scores are not `comparable`, a note says why, and offers to rerun them together."""

    entrants: list[Entrant]
    comparable: bool
    notes: list[Note]


def compare(workspace: Workspace, run_ids: list[str]) -> Comparison:
    run_ids = list(dict.fromkeys(run_ids))
    if not 2 <= len(run_ids) <= MOST_RUNS:
        raise SpecError("run", f"name from 2 to {MOST_RUNS} different runs, not {len(run_ids)}")
    entrants, responses = [], dict[str, None]()
    for run_id in run_ids:
        try:
            opened = open_candidate(workspace, run_id, None)
        except ConflictError as fault:
            raise ConflictError(f"Run {run_id} cannot be compared. {fault.detail}") from None
        run, response = get_header(workspace, run_id), opened.require_model().transform.response
        entrants.append(Entrant(run=run, index=opened.index, candidate=opened.candidate))
        responses[response] = None
    if len(responses) > 1:
        message = (
            f"These runs predict {listing(responses)}, so their losses are in different units."
        )
        note = Note(code="different_targets", message=message)
        return Comparison(entrants=entrants, comparable=False, notes=[note])
    if not (differences := _differences(entrants)):
        return Comparison(entrants=entrants, comparable=True, notes=[])
    message = (
        f"These runs have different {' and '.join(differences)}, so their losses are not measured "
        "by one yardstick. Rerunning them together uses the first run's dataset and settings."
    )
    together = joint_spec([own.candidate for own in entrants]).model_dump()
    notes = [
        Note(
            code="not_comparable",
            message=message,
            refit=Refit(label="Rerun them together", spec=together),
        )
    ]
    return Comparison(entrants=entrants, comparable=False, notes=notes)


def _differences(entrants: list[Entrant]) -> list[str]:
    def vary(values: list[object]) -> bool:
        return any(value != values[0] for value in values)

    specs = [own.run.spec for own in entrants]
    stated = [noun for name, noun in SHARED.items() if vary([getattr(s, name) for s in specs])]
    if "datasets" in stated:
        return ["datasets"]
    digests = [own.run.split_digest or own.run.id for own in entrants]
    counts = [[s and s.n for s in (own.candidate.cv, own.candidate.test)] for own in entrants]
    if "weights" in stated or vary([*digests]) or vary([*counts]):
        # The same settings still give other rows where only some formulas miss values.
        return stated or ["rows" if vary([own.run.rows for own in entrants]) else "rows or folds"]
    return []
