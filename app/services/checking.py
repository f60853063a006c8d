"""Check a stored candidate against its rows. `check` runs in a helper process."""

from pathlib import Path

import numpy as np
import polars as pl

from app.core.checks.diagnostics import Diagnostics, Examiner
from app.core.checks.learning_curve import FOLDS, CurveMaker, LearningCurve
from app.core.checks.subject import Subject
from app.core.plan import Plan
from app.core.sample import Passes
from app.core.spec import RandomFolds, RunSpec
from app.errors import ConflictError, SpecError
from app.services.helpers import Helpers
from app.services.jobs import Answer, CheckJob
from app.services.models import open_candidate
from app.services.runs import get_run, plan_run
from app.services.workspace import Workspace
from app.tables.safe_csv import write_csv


async def diagnose(
    helpers: Helpers, run_id: str, candidate: int | None, inputs: list[str]
) -> Diagnostics:
    job = CheckJob(kind="diagnostics", run_id=run_id, candidate=candidate, inputs=inputs)
    found = (await helpers.do(job)).diagnostics
    assert found
    return found


async def learning_curve(helpers: Helpers, run_id: str, candidate: int | None) -> LearningCurve:
    job = CheckJob(kind="learning_curve", run_id=run_id, candidate=candidate)
    found = (await helpers.do(job)).learning_curve
    assert found
    return found


def check(workspace: Workspace, job: CheckJob, passes: Passes) -> Answer:
    run = get_run(workspace, job.run_id)
    opened = open_candidate(workspace, run.id, job.candidate)
    model, plan = opened.require_model(), _plan_again(workspace, run.scored_spec)
    if run.split_digest not in {None, plan.split.digest}:
        raise ConflictError("This version deals the rows into other folds; rerun the run first.")
    if job.kind == "learning_curve" and plan.split.scheme in {"none", "shortcut"}:
        plan = _with_folds(workspace, plan.spec, plan.sample.count(plan.split.training))
    subject = Subject(plan, opened.candidate, model, opened.position, opened.index == run.selected)
    if job.kind == "diagnostics":
        return Answer(diagnostics=Examiner(subject, passes, job.inputs).diagnose())
    if job.kind == "learning_curve":
        return Answer(learning_curve=CurveMaker(subject, passes).curve())
    assert job.answer
    _write_rows(subject, job.answer)
    return Answer()


def _plan_again(workspace: Workspace, spec: RunSpec) -> Plan:
    """Planning is seeded, so this gives each row the place that it had in the run."""
    try:
        return plan_run(workspace, spec)
    except SpecError as fault:
        if fault.extra["field"] not in {"dataset", "test.dataset"}:
            raise
        raise ConflictError("The run's dataset has been deleted, so it has no rows.") from None


def _with_folds(workspace: Workspace, spec: RunSpec, n_rows: int) -> Plan:
    for folds in range(min(FOLDS, n_rows), 1, -1):
        try:
            cv = RandomFolds(kind="kfold", folds=folds)
            return _plan_again(workspace, spec.model_copy(update={"cv": cv}))
        except SpecError:  # copies stay together, so there may be fewer units than rows
            continue
    raise ConflictError("A learning curve needs at least two distinct training rows.")


@np.errstate(all="ignore")
def _write_rows(subject: Subject, path: Path) -> None:
    """Every row that the reported model saw, with its own columns and its measures."""
    model, sample, split = subject.model, subject.plan.sample, subject.plan.split
    columns = {
        n: sample.table.columns[n] for n in [*(i.name for i in model.inputs), *model.target_columns]
    }
    with path.open("wb") as file:
        for number, block in enumerate(sample.blocks(split.final, len(model.names))):
            is_test = sample.group[block.rows] == split.n_training
            added = {"row": block.row_numbers + 1, "part": np.where(is_test, "test", "train")}
            added |= subject.measure(block)._asdict()
            cells = [
                pl.Series(
                    name, own.read(block.rows) if own.type == "number" else own.cells(block.rows)
                )
                for name, own in columns.items()
            ]
            cells += [
                pl.Series(f"{name}_" * (name in columns) or name, values, nan_to_null=True)
                for name, values in added.items()
            ]
            write_csv(pl.DataFrame(cells), file, with_header=not number)
