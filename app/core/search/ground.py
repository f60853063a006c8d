"""What a search stands on: its columns, its split, and a sample of the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.formula.expressions import columns_in
from app.core.formula.grammar import expression
from app.core.formula.tree import quote, quote_text
from app.core.limits import Limits
from app.core.notes import Note
from app.core.plan import Plan, make_plan
from app.core.search.inputs import SearchInput
from app.core.search.screening import Screening
from app.core.spec import RunSpec, Search
from app.core.table import Table

SAMPLED_ROWS = 12_000
MOST_INPUTS = 300
MOST_WHOLE_LEVELS = 60
RARE_LEVEL = 3  # with fewer rows than this, a level cannot be both fitted and checked
MOST_RARE = 0.05  # of the rows
INNER_FOLDS = 10


@dataclass
class Ground:
    """Making one checks the spec. Only `settle` and what follows it look at the target."""

    spec: RunSpec
    table: Table
    test_table: Table | None
    limits: Limits

    def __post_init__(self) -> None:
        assert self.spec.search
        self.search: Search = self.spec.search
        self.target = quote(self.search.target)
        self.screening = Screening(self.spec, self.search, self.table)
        bare = self._plan(f"{self.target} ~ 1", check_only=True)
        if weights := self.spec.weights:
            self.screening.reserve(columns_in(expression(weights.value), self.table))
        # A random test fraction has not been dealt yet, but no target is looked at here.
        groups = bare.split.group[: self.table.n_rows]
        self._may_train: Mask = (groups >= 0) & (groups < bare.split.final.stop)
        self.screening.by_looks(self._may_train)

    def checked_spec(self) -> RunSpec:
        """With its defaults filled in."""
        filled = self._plan(self._formula(self._deciding_terms()), check_only=True).spec
        return self.spec.model_copy(update={"test": filled.test, "cv": filled.cv})

    def settle(self) -> None:
        if self.screening.gappy:
            without_gappy = self._plan(self._formula(self._deciding_terms()))
            self.screening.weigh_gaps(_training_rows(without_gappy))
        self._dealt_terms = self._deciding_terms()
        self.plan = self._plan(self._formula(self._dealt_terms))
        training = _training_rows(self.plan)
        self.screening.drop_counters(training)
        self.screening.drop_giveaways(training)

    @property
    def is_forward(self) -> bool:
        return self.plan.split.scheme == "forward"

    @property
    def notes(self) -> list[Note]:
        return self.screening.notes

    def plan_of(self, items: list[dict[str, Any]], further_terms: list[str]) -> Plan:
        """On the same rows and folds that were settled."""
        yardstick = self._formula([*self._dealt_terms, *further_terms])
        return self._plan(items, yardstick=yardstick)

    def _plan(self, formula: Any, check_only: bool = False, yardstick: str | None = None) -> Plan:
        fields = self.spec.model_dump(exclude_unset=True) | {"search": None}
        fields |= {
            name: getattr(self.spec, name) for name in self.spec.model_fields_set & {"test", "cv"}
        }
        spec = RunSpec.model_validate(fields | {"formula": formula, "yardstick": yardstick})
        return make_plan(spec, self.table, self.test_table, self.limits, check_only)

    def _formula(self, terms: list[str]) -> str:
        return f"{self.target} ~ {' + '.join(dict.fromkeys(terms)) or 1}"

    def _deciding_terms(self) -> list[str]:
        """Those that bear on the split: by their gaps, their rare levels, or their dates."""
        terms = []
        for name in self.screening.names:
            column = self.table.columns[name]
            if self._is_by_level(name):
                terms.append(f"I({quote(name)} == {quote_text(column.summary.common_levels[0])})")
            elif column.type != "number" or column.summary.missing:
                terms.append(quote(name))
        return terms

    def _is_by_level(self, name: str) -> bool:
        column = self.table.columns[name]
        if column.type != "category":
            return False
        counts = np.bincount(column.values[self._may_train] + 1)[1:]
        is_many = np.count_nonzero(counts) > min(MOST_WHOLE_LEVELS, counts.sum() / 3)
        return bool(is_many or counts[counts < RARE_LEVEL].sum() > MOST_RARE * counts.sum())

    @cached_property
    def _sampled(self) -> Integers:
        return self.plan.sample.some_rows(self.plan.split.training, SAMPLED_ROWS)

    @cached_property
    def rows(self) -> Integers:
        """A sample of the training rows with each input's extremes, sorted by fold."""
        rows, training = self._sampled, _training_rows(self.plan)
        columns = [self.table.columns[name] for name in self.screening.names[:MOST_INPUTS]]
        for column in columns if len(rows) < len(training) else []:
            if column.type == "number":
                values = column.read(training)
                rows = np.union1d(rows, training[[values.argmin(), values.argmax()]])
        if (twins := self.table.twins) is not None:  # a copy is no further evidence
            rows = np.sort(rows[np.unique(twins[rows], return_index=True)[1]])
        return rows[np.argsort(self._fold_of(rows), kind="stable")]

    @cached_property
    def folds(self) -> Integers:
        return self._fold_of(self.rows)

    def _fold_of(self, rows: Integers) -> Integers:
        split = self.plan.split
        if split.scheme in {"folds", "forward"}:
            groups = split.group[rows].astype(int)
            return groups % (5 * INNER_FOLDS) if split.scheme == "folds" else groups
        units = rows if self.table.twins is None else self.table.twins[rows]
        order = np.random.default_rng(0).permutation(self.table.n_rows)
        ranks: Integers = np.unique(order[units], return_inverse=True)[1]
        return ranks % INNER_FOLDS

    @property
    def response(self) -> Floats:
        return self.table.columns[self.search.target].read(self.rows)

    @property
    def root_weights(self) -> Floats:
        """An extreme row stands only for itself, and a sampled one for many."""
        sample = self.plan.sample
        share = len(self._sampled) / sample.count(self.plan.split.training)
        weights = np.where(np.isin(self.rows, self._sampled), 1.0, share)
        if (given := sample.block_of(self.rows).weights) is not None:
            weights *= given
        return np.array(np.sqrt(weights / weights.mean()))

    @cached_property
    def inputs(self) -> dict[str, SearchInput]:
        """In order of how much of the response each explains alone."""
        columns = self.plan.sample.table.columns
        found = [
            SearchInput(
                name,
                columns.get(name) or self.table.columns[name],
                self.table.columns[name].read(self.rows),
                self._is_by_level(name),
            )
            for name in self.screening.names
        ]
        found = [own for own in found if len(own.distinct[0]) > 1]
        response = self.response - self.response.mean()
        found.sort(key=lambda own: -_promise(own, response))
        return {own.name: own for own in found[:MOST_INPUTS]}


def _promise(own: SearchInput, response: Floats) -> float:
    """The sum of squares between a few bins, less what chance would give."""
    bins = np.searchsorted(own.distinct[0], own.values)
    if own.is_number:
        bins = np.cumsum(own.distinct[1])[bins] * min(6, len(bins) // 15 + 2) // (len(bins) + 1)
    counts = np.bincount(bins)
    between = (np.bincount(bins, response)[counts > 0] ** 2 / counts[counts > 0]).sum()
    return float(between - np.count_nonzero(counts) * response.var())


def _training_rows(plan: Plan) -> Integers:
    return np.flatnonzero((plan.split.group >= 0) & (plan.split.group < plan.split.n_training))
