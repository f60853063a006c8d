"""Everything that the rows say about one candidate, from one streamed pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy import special

from app.core.arrays import Floats, Integers, finite
from app.core.checks import held_out
from app.core.checks.categories import CategoryErrors, CategoryTally
from app.core.checks.drawn_rows import DRAWN_ROWS, EXTREME_ROWS, highest, in_sample
from app.core.checks.effects import Effect, by_importance, effect, typical_row
from app.core.checks.findings import findings
from app.core.checks.held_out import HeldOut
from app.core.checks.subject import Measures, Subject
from app.core.model import Input
from app.core.notes import Note
from app.core.results import PartName
from app.core.sample import Block, Passes
from app.core.table import Column, ColumnSummary
from app.errors import SpecError, suggestion

USUAL_INPUTS = 12
REFITTED_CELLS = 2_000_000  # up to this size, folds are refitted even if there are test rows


class Points(BaseModel):
    """A list for each field, with an entry for each drawn row. Rows count from 1."""

    row: list[int]
    fitted: list[float | None]
    residual: list[float | None]
    leverage: list[float | None]
    standardised: list[float | None]
    cooks_distance: list[float | None]
    normal_quantile: list[float | None]
    inputs: dict[str, list[float] | list[str]]


class Diagnostics(BaseModel):
    """`points` and `categories` are of the reported model, on the `n` rows that it saw."""

    n: int
    scale: str
    mae: dict[PartName, float | None]
    points: Points
    held_out: list[HeldOut]
    categories: list[CategoryErrors]
    effects: list[Effect]
    findings: list[Note]
    notes: list[Note]


class _Tally(NamedTuple):
    drawn: Integers
    absolute_error: float
    training_weight: float
    by_category: list[Floats]


@dataclass
class Examiner:
    """`names` are the inputs to draw; by default, those that matter most."""

    subject: Subject
    passes: Passes
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._sample, self._split = self.subject.plan.sample, self.subject.plan.split
        self._n = self._sample.count(self._split.final)
        self._categories = CategoryTally(self.subject)
        self._inputs = self._chosen_inputs()

    @np.errstate(all="ignore")
    def diagnose(self) -> Diagnostics:
        subject, model = self.subject, self.subject.model
        parts = self.passes.map(self._over_rows, self._sample.table.n_rows)
        drawn, errors, weights, by_category = zip(*(own for p in parts for own in p), strict=True)
        block = self._sample.block_of(np.concatenate(drawn))
        block = self._sample.block_of(self._drawn(block, subject.measure(block)))
        sampled = block.row_numbers[in_sample(block.row_numbers, self._n)]
        typical, held = typical_row(model, block.table, sampled), self._held_out()
        mae: dict[PartName, float | None] = dict.fromkeys(("train", "cv", "test"))
        mae["train"] = finite(sum(errors) / sum(weights))
        mae.update((own.part, own.mae) for own in held)
        return Diagnostics(
            n=self._n,
            scale=model.target,
            mae=mae,
            points=self._points(block),
            held_out=held,
            categories=self._categories.report(list(by_category)),
            effects=[
                effect(model, subject.position, own, typical, self._column(own, block))
                for own in self._inputs
            ],
            findings=findings(subject, block.row_numbers),
            notes=self._notes(block.size, mae),
        )

    def _chosen_inputs(self) -> list[Input]:
        inputs = {own.name: own for own in by_importance(self.subject.model, self.subject.position)}
        for name in set(self.names) - set(inputs):
            raise SpecError("input", f"the model has no input `{name}`; {suggestion(name, inputs)}")
        return [inputs[name] for name in dict.fromkeys(self.names or list(inputs)[:USUAL_INPUTS])]

    @np.errstate(all="ignore")  # again, since this runs on other threads
    def _over_rows(self, rows: range) -> list[_Tally]:
        model, tallies = self.subject.model, []
        for block in self._sample.blocks(self._split.final, len(model.names), rows):
            measures, actual = self.subject.measure(block), block.values(model.transform.response)
            errors = scored = actual - model.transform.back_transform(measures.fitted)
            if model.scored:
                scored = actual - self.subject.scored_values(block)
            trains = self._sample.group[block.rows] < self._split.n_training
            absolute, weight = block.total(np.array([np.where(trains, np.abs(scored), 0), trains]))
            by_category = self._categories.sums(block, errors)
            tallies.append(_Tally(self._drawn(block, measures), absolute, weight, by_category))
        return tallies

    def _drawn(self, block: Block, measures: Measures) -> Integers:
        chosen, standardised = in_sample(block.row_numbers, self._n), measures.standardised
        chosen[
            highest([standardised, -standardised, measures.leverage, measures.cooks_distance])
        ] = 1
        columns = [block.table.columns[own.name].read(block.rows) for own in self._inputs]
        for values in measures.fitted, measures.residual, *columns:
            chosen[[values.argmin(), values.argmax()]] = True
        return block.row_numbers[chosen]

    def _points(self, block: Block) -> Points:
        measures = self.subject.measure(block)
        columns = {own.name: self._column(own, block) for own in self._inputs}
        return Points(
            row=(block.row_numbers + 1).tolist(),
            **{name: values.tolist() for name, values in measures._asdict().items()},
            normal_quantile=self._quantiles(block, measures.standardised).tolist(),
            inputs={
                name: [own.levels[i] for i in own.values]
                if own.type == "category"
                else own.values.tolist()
                for name, own in columns.items()
            },
        )

    def _quantiles(self, block: Block, standardised: Floats) -> Floats:
        """The extremes have their true ranks. Between them, the sample stands for all the rest."""
        order = np.argsort(standardised)[: np.count_nonzero(np.isfinite(standardised))]
        n, places = self._n - (block.size - len(order)), np.arange(1.0, len(order) + 1)
        if len(order) < n and len(order) > 2 * EXTREME_ROWS:
            middle = slice(EXTREME_ROWS, -EXTREME_ROWS)
            is_even = in_sample(block.row_numbers[order[middle]], self._n)
            share = (np.cumsum(is_even) + 0.5 - is_even / 2) / (is_even.sum() + 1)
            places[middle] = EXTREME_ROWS + 0.5 + share * (n - 2 * EXTREME_ROWS)
            places[-EXTREME_ROWS:] += n - len(order)
        quantiles = np.full(block.size, np.nan)
        quantiles[order] = special.ndtri((places - 0.5) / n)
        return quantiles

    def _held_out(self) -> list[HeldOut]:
        candidate, width = self.subject.candidate, len(self.subject.model.names)
        is_quick = max(self._n, width**2) * width <= REFITTED_CELLS
        refits = candidate.cv and (is_quick or not candidate.test)
        folds = held_out.of_folds(self.subject, self.passes) if refits else None
        test = held_out.of_test_rows(self.subject) if candidate.test else None
        return [own for own in (folds, test) if own]

    def _notes(self, drawn: int, mae: dict[PartName, float | None]) -> list[Note]:
        notes = []
        if drawn < self._n:
            message = (
                f"Charts draw {drawn:,} of {self._n:,} rows: an even sample of about "
                f"{DRAWN_ROWS:,}, and the most extreme. Figures use every row."
            )
            notes.append(Note(code="sampled", message=message))
        if self.subject.candidate.cv and mae["cv"] is None:
            message = "At this size only the test rows are predicted again, so `cv` has no MAE."
            notes.append(Note(code="folds_not_refitted", message=message))
        if np.isnan(self.subject.sigma):
            message = "The fit leaves no error to measure, so residuals cannot be standardised."
            notes.append(Note(code="no_error", message=message))
        return notes

    @staticmethod
    def _column(own: Input, block: Block) -> Column:
        column = block.table.columns[own.name]
        summary = ColumnSummary(name=own.name, type=own.type)
        return Column(summary, column.read(block.rows), lambda: column.levels)
