"""Check a spec against its table and settle everything that comes before fitting.

Every mistake in a spec is found here, so a request can be refused before a run is stored.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from app.core.arrays import Mask
from app.core.design import count_features
from app.core.families import Family, FamilyReader, items_of
from app.core.formula import expressions
from app.core.formula.grammar import expression, parse_expression
from app.core.formula.tree import Node, Source
from app.core.limits import Limits
from app.core.notes import Note
from app.core.parameters import check_parameters
from app.core.rows import RowChooser
from app.core.sample import Sample
from app.core.spec import ColumnFolds, ColumnHoldout, CrossValidation, RunSpec
from app.core.splits import Split, Splitter, marked_rows
from app.core.survey import Levels, survey_levels
from app.core.table import Table
from app.errors import SpecError

FEW_CLUSTERS = 20


@dataclass
class Plan:
    """`spec` has its defaults filled in. `unfit` says, by position, why a family is skipped."""

    spec: RunSpec
    sample: Sample
    split: Split
    families: list[Family]
    unfit: dict[int, Note]
    levels: dict[str, Levels]
    filtered: int
    notes: list[Note]
    width: int  # at most this many model columns


def make_plan(
    spec: RunSpec, table: Table, test_table: Table | None, limits: Limits, check_only: bool = False
) -> Plan:
    """With `check_only`, rows are not dealt into folds: nothing can go wrong there."""
    where = _rule(Source("where", spec.where), table, limits) if spec.where else None
    weight_columns = []
    if spec.weights:
        weight = _rule(Source("weights.value", spec.weights.value), table, limits)
        weight_columns = expressions.columns_in(weight, table)
    fold_columns = _fold_columns(spec, table)
    cluster = spec.standard_errors.column
    if cluster is not None:
        table.column(cluster, "standard_errors.column")
    training_columns = fold_columns + ([] if cluster is None else [cluster])
    named_test: Mask | None = None
    reserved = {*weight_columns, *fold_columns}
    if isinstance(spec.test, ColumnHoldout):
        named_test = marked_rows(table, spec.test)
        reserved.add(spec.test.column)

    reader = FamilyReader(spec, table, limits, reserved)
    families = reader.read()
    needed = _columns(families) + weight_columns
    if test_table is not None:
        named_test = np.arange(table.n_rows + test_table.n_rows) >= table.n_rows
        filters = expressions.columns_in(where, table) if where else []
        table = table.with_test_rows(test_table, dict.fromkeys(needed + filters))
        for name in set(training_columns) - {*needed, *filters}:
            table.pad(name)

    # A family that cannot be fitted must cost the others no rows, so choose again without it.
    unfit: dict[int, Note] = {}
    while True:
        remaining = {i: family for i, family in enumerate(families) if i not in unfit}
        chooser = RowChooser(table)
        if where and spec.where:
            chooser.keep_where(where, Source("where", spec.where))
        chooser.exclude(spec.exclude_rows)
        chooser.drop_missing([*_columns(remaining.values()), *weight_columns])
        chooser.drop_missing(training_columns, among=None if named_test is None else ~named_test)
        if spec.weights:
            chooser.drop_weightless(spec.weights)
        if not (undefined := chooser.drop_undefined(remaining, named_test)):
            break
        unfit |= undefined

    splitter = Splitter(spec, table, families, chooser.usable, named_test, limits, check_only)
    split, test, cv = splitter.split()
    filled = spec.model_copy(update={"test": test, "cv": cv, "formula": _filled_formula(spec)})
    if isinstance(cv, ColumnFolds) and not fold_columns:
        filled = _with_date_kept(filled, cv.column, reader)

    sample = Sample(table, split.group, spec.weights)
    fitted = list(remaining.values())
    levels = survey_levels(sample, split, fitted, limits)
    width = _check_width(fitted, levels, limits)
    _check_memory(width, fitted, table.n_rows, cv, limits)
    check_parameters(fitted, levels, sample, split, limits)
    notes = reader.notes + _never_true(families, table) + chooser.notes + splitter.notes
    notes = list(dict.fromkeys(notes)) + _check_clusters(cluster, sample, split)
    return Plan(filled, sample, split, families, unfit, levels, chooser.filtered, notes, width)


def _columns(families: Iterable[Family]) -> list[str]:
    return [name for family in families for name in family.target_columns + family.inputs]


def _rule(source: Source, table: Table, limits: Limits) -> Node:
    node = parse_expression(source, table.columns, limits)
    expressions.check(node, source, table)
    return node


def _fold_columns(spec: RunSpec, table: Table) -> list[str]:
    if not isinstance(spec.cv, ColumnFolds):
        return []
    column = table.column(spec.cv.column, "cv.column")
    if spec.cv.kind == "time" and column.type == "category":
        message = f"`{spec.cv.column}` holds text, which has no order in time"
        raise SpecError("cv.column", f"{message}; name a column of dates or numbers")
    return [spec.cv.column]


def _check_clusters(name: str | None, sample: Sample, split: Split) -> list[Note]:
    if name is None:
        return []
    found: set[float] = set()
    for block in sample.blocks(split.final, 1):
        found.update(np.unique(sample.table.columns[name].read(block.rows))[:FEW_CLUSTERS].tolist())
    if len(found) < 2:
        message = f"`{name}` has one value in these rows; name a column that tells clusters apart"
        raise SpecError("standard_errors.column", message)
    message = f"`{name}` has only {len(found)} clusters, so their standard errors may be too small."
    return [Note(code="few_clusters", message=message)] if len(found) < FEW_CLUSTERS else []


def _filled_formula(spec: RunSpec) -> object:
    """Items state all their fields, since null there means none and not "inherit"."""
    if isinstance(spec.formula, str):
        return spec.formula
    pairs = zip(spec.formula or [], items_of(spec), strict=True)
    return [given if isinstance(given, str) else item for given, item in pairs]


def _with_date_kept(spec: RunSpec, date: str, reader: FamilyReader) -> RunSpec:
    """Once the filled-in `cv` names the date, `.` would leave it out of a rerun."""
    if isinstance(spec.formula, str):
        return spec.model_copy(update={"formula": reader.keeping(date, 0, spec.formula)})
    listed = [
        reader.keeping(date, i, item)
        if isinstance(item, str)
        else item.model_copy(update={"formula": reader.keeping(date, i, item.formula)})
        for i, item in enumerate(spec.formula or [])
    ]
    return spec.model_copy(update={"formula": listed})


def _never_true(families: list[Family], table: Table) -> list[Note]:
    texts = dict.fromkeys(text for family in families for text in family.expressions)
    return [
        Note(code="unknown_level", message=f'`{column.summary.name}` never holds "{text.value}".')
        for written in texts
        for text, column in expressions.unknown_levels(expression(written), table)
    ]


def _check_width(families: list[Family], levels: dict[str, Levels], limits: Limits) -> int:
    """One pass holds the columns of all candidates, so the limit is on their union."""
    terms = {frozenset(term): term for family in families for term in family.terms}
    width = count_features(terms.values(), levels)
    if width > limits.max_terms:
        message = f"this makes {width:,} model columns, over the limit of {limits.max_terms:,}"
        raise SpecError("formula", f"{message}; use fewer terms, or categories with fewer levels")
    return width


def _check_memory(
    width: int, families: list[Family], n_rows: int, cv: CrossValidation | None, limits: Limits
) -> None:
    """What is certain to be needed: a factor for each fold, and a model for each formula."""
    folds = getattr(cv, "folds", None) or 1
    factors = width * min(width * (folds + 4), n_rows * 5)
    sizes = (len(family.terms) for family in families)
    models = sum(4 * size * min(size, n_rows) for size in sizes)
    if (needed := 8 * (factors + models)) > limits.max_run_bytes:
        message = (
            f"this needs {needed / 1024**3:,.1f} GiB of memory or more, over the limit of "
            f"{limits.max_run_bytes / 1024**3:,.3g} GiB (LEASTWISE_MAX_RUN_BYTES)"
        )
        raise SpecError("formula", f"{message}; use fewer terms, levels, candidates or folds")
