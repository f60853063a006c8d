"""Submit, read, cancel and delete runs."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from app.core.families import items_of
from app.core.plan import Plan, make_plan
from app.core.results import Candidate, Summary
from app.core.search.ground import Ground
from app.core.spec import DatasetHoldout, Item, RunSpec
from app.core.table import Table
from app.errors import (
    ConflictError,
    DiskFullError,
    NotFoundError,
    QueueFullError,
    SpecError,
    listing,
)
from app.services.datasets import Dataset, get_dataset, table_of
from app.services.workspace import Listing, Workspace
from app.store import names, queue, records
from app.store.schema import UNFINISHED, RunRecord, Status, new_id

QUICK_WORK = 5e9  # rows x columns², about a second; a run that proves slower then gives way
SEARCH_WIDTH = 300

logger = logging.getLogger(__name__)


class RunHeader(Summary):
    id: str
    name: str | None
    created_at: datetime
    status: Status
    progress: float
    error: str | None
    dataset_name: str
    spec: RunSpec

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED


class Run(RunHeader):
    candidates: list[Candidate]

    @property
    def scored_spec(self) -> RunSpec:
        """For a search, the ordinary run that its steps make."""
        return joint_spec(self.candidates) if self.spec.search else self.spec


def joint_spec(candidates: list[Candidate]) -> RunSpec:
    """One run of them all, with the first one's rows and folds."""
    items = [{name: own.spec[name] for name in Item.model_fields} for own in candidates]
    shared = {k: v for k, v in candidates[0].spec.items() if k not in Item.model_fields}
    return RunSpec.model_validate(shared | {"formula": items})


class Tables(NamedTuple):
    """What a spec names: its dataset, and the test dataset if it has one."""

    dataset: Dataset
    table: Table
    test_table: Table | None


def tables_of(workspace: Workspace, spec: RunSpec) -> Tables:
    def named(field: str, dataset_id: str) -> Dataset:
        try:
            return get_dataset(workspace, dataset_id)
        except NotFoundError as fault:
            raise SpecError(field, fault.detail) from None

    dataset, test_table = named("dataset", spec.dataset), None
    if isinstance(spec.test, DatasetHoldout):
        test_table = table_of(workspace, named("test.dataset", spec.test.dataset))
    return Tables(dataset, table_of(workspace, dataset), test_table)


def plan_run(workspace: Workspace, spec: RunSpec) -> Plan:
    return make_plan(spec, *tables_of(workspace, spec)[1:], workspace.settings)


def submit_run(workspace: Workspace, spec: RunSpec, name: str | None = None) -> str:
    """Queue a run and return its id. A wrong spec raises before anything is stored."""
    settings, (dataset, table, test_table) = workspace.settings, tables_of(workspace, spec)
    with workspace.database.session() as session:
        if queue.count_queued(session) >= settings.max_queue:
            limit = f"{settings.max_queue:,} (LEASTWISE_MAX_QUEUE)"
            raise QueueFullError(f"The runs that are waiting have reached the limit of {limit}.")
    if spec.search:
        spec, width = Ground(spec, table, test_table, settings).checked_spec(), SEARCH_WIDTH
    else:
        plan = make_plan(spec, table, test_table, settings, check_only=True)
        spec, width = plan.spec, plan.width
    run_id, (name, keywords) = new_id(), _naming(name, dataset.name, spec)
    with workspace.database.session() as session:
        queue.add(
            session,
            id=run_id,
            dataset_id=dataset.id,
            dataset_name=dataset.name,
            spec=spec.model_dump_json(),
            is_quick=(table.n_rows + 50 * width) * (width + 10) ** 2 < QUICK_WORK,
            name=name,
            keywords=keywords,
        )
    logger.info("Queued run=%s", run_id)
    return run_id


def rename_run(workspace: Workspace, run_id: str, name: str | None) -> RunHeader:
    with workspace.database.session() as session:
        record = records.find(session, RunRecord, run_id)
        spec = RunSpec.model_validate_json(record.spec)
        record.name, record.keywords = _naming(name, record.dataset_name, spec)
    return header_of(record)


def _naming(name: str | None, dataset_name: str, spec: RunSpec) -> tuple[str | None, str]:
    """The tidied name, and the keywords that find the run."""
    name = " ".join((name or "").split())
    formulas = [item.formula for item in items_of(spec)]
    formulas += [f"search for {spec.search.target}"] if spec.search else []
    return name or None, "\n".join([name, dataset_name, *formulas]).casefold()


def header_of(record: RunRecord) -> RunHeader:
    summary = Summary.model_validate_json(record.summary or "{}")
    return RunHeader(
        **dict(summary),
        id=record.id,
        name=record.name,
        created_at=datetime.fromtimestamp(record.created_at, UTC),
        status=record.status,
        progress=record.progress,
        error=record.error,
        dataset_name=record.dataset_name,
        spec=RunSpec.model_validate_json(record.spec),
    )


def get_header(workspace: Workspace, run_id: str) -> RunHeader:
    with workspace.database.session() as session:
        return header_of(records.read(session, RunRecord, run_id))


def get_run(workspace: Workspace, run_id: str) -> Run:
    with workspace.database.session() as session:
        record = records.read(session, RunRecord, run_id)
        bodies = records.candidate_bodies(session, run_id) if record.status == "done" else []
    candidates = [Candidate.model_validate_json(body) for body in bodies]
    return Run(**dict(header_of(record)), candidates=candidates)


def list_runs(
    workspace: Workspace,
    limit: int,
    cursor: str | None = None,
    dataset_id: str | None = None,
    search: str = "",
) -> Listing[RunHeader]:
    with workspace.database.session() as session:
        found, following = records.newest(
            session, RunRecord, limit, cursor, search.casefold().split(), dataset_id=dataset_id
        )
    return Listing[RunHeader](items=[header_of(record) for record in found], next=following)


def cancel_run(workspace: Workspace, run_id: str) -> Run:
    """A run that has already ended stays as it is."""
    with workspace.database.session() as session:
        queue.cancel(session, run_id)
    return get_run(workspace, run_id)


def delete_run(workspace: Workspace, run_id: str, force: bool = False) -> None:
    """With `force`, the names that point at it go too."""
    with workspace.database.session() as session:
        records.status_of(session, run_id)  # raises if there is none
        if force:
            names.remove(session, run_id=run_id)
        elif in_use := [record.name for record in names.listed(session, run_id)]:
            raise ConflictError(
                f"The run is in use as {listing(in_use)}; move or delete the name first, "
                "or add `?force=true`.",
                names=in_use,
            )
        records.remove(session, RunRecord, run_id)
    with suppress(DiskFullError):  # the run is gone, and its room will be used again
        workspace.database.shrink()
