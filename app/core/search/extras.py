"""Steps that need the engine itself: a penalty, and the catalogue of equations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.core.engine import score
from app.core.equations.catalogue import catalogue, for_each_level
from app.core.formula.tree import quote
from app.core.plan import make_plan
from app.core.results import Candidate
from app.core.sample import Passes
from app.core.search.atoms import Terms
from app.core.search.climb import EXACT
from app.core.search.ground import Ground
from app.core.search.road import Step
from app.core.spec import RunSpec
from app.core.table import Column, ColumnSummary, Table
from app.errors import SpecError

PENALISED_ROWS = 40  # for each parameter; with more, a penalty has nothing to add
CLEAR_GAIN = 0.97
BEYOND_CHANCE = 12  # in units of the variance: more than noise would let a penalised fit explain
EQUATION_ROWS = 1_500
LINEAR_EQUATIONS = {"Straight line", "Logarithm"}  # the climb has tried these


@dataclass
class Extras:
    """Tries each on the search's own rows and folds."""

    ground: Ground
    passes: Passes
    has_time: Callable[[], bool]

    def after(self, steps: list[Step], terms: Terms) -> list[Step]:
        """`steps` start with the mean and the plain linear model, and end in a model of `terms`."""
        ground, n = self.ground, len(self.ground.rows)
        if ground.plan.split.scheme == "shortcut" and n > ground.limits.max_folds:
            return []  # each would have to be refitted for every row
        (mean, linear, *later), found = steps, list[Step]()

        def best() -> Step:
            return min((own for own in steps + found if own.vouched), key=lambda own: own.loss)

        if best().loss < EXACT * mean.loss:
            return []
        for step, kind in [
            *((s, "ridge") for s in later[-1:]),
            (linear, "ridge"),
            (linear, "lasso"),
        ]:
            if own := self._penalised(step, kind, best()):
                own.vouched = best() is not mean or own.loss < mean.loss * (1 - BEYOND_CHANCE / n)
                found.append(own)
        numbers = [name for name, own in ground.inputs.items() if own.may_bend]
        others = {atom.column for term in terms for atom in term} - set(numbers)
        if len(numbers) == 1 and len(others) <= 1:
            by = next((name for name in others if ground.inputs[name].has_few_levels), None)
            found += filter(None, [self._equation(numbers[0], by, best(), mean)])
        return found

    def _penalised(self, step: Step, kind: str, rival: Step) -> Step | None:
        """`step` with a penalty, if that clearly beats `rival`."""
        if not (2 < step.size > len(self.ground.rows) / PENALISED_ROWS and self.has_time()):
            return None
        tried = [own for own in self._score(step.item | {"penalty": {"kind": kind}}) if own.cv]
        best = min(tried, key=lambda own: own.cv.mse if own.cv else 0, default=None)
        if not (best and best.cv and best.cv.mse < CLEAR_GAIN * rival.loss):
            return None
        strength = float(f"{best.settings['lambda']:.2g}")
        item = step.item | {"penalty": {"kind": kind, "lambda": strength}}
        return Step(item, [f"a {kind} penalty"], best.cv.mse, best.n_parameters or 0, step)

    def _equation(self, x: str, category: str | None, rival: Step, mean: Step) -> Step | None:
        """The catalogue's best, if it beats `rival` for its size, and clearly beats the mean."""
        ground, n = self.ground, min(len(self.ground.rows), EQUATION_ROWS)
        fitted: list[tuple[float, str, str]] = []
        for entry in catalogue(quote(x), ground.target, ground.table.columns):
            if entry.name not in LINEAR_EQUATIONS and self.has_time():
                fitted += [(bic, entry.name, entry.formula) for bic in self._bic(entry.formula, n)]
        trials = [(f"the {name} equation", formula) for _, name, formula in sorted(fitted)[:2]]
        if category:
            trials += [
                (f"{phrase} for each `{category}`", self._by_level(formula, category))
                for phrase, formula in trials
            ]
        steps = [
            Step({"formula": formula}, [phrase], own.cv.mse, own.n_parameters or 0, rival)
            for phrase, formula in trials
            for own in (self._score({"formula": formula}) if self.has_time() else [])
            if own.cv and not own.notes
        ]
        best = min(steps, key=lambda own: _priced(own.loss, own.size, n), default=None)
        # Being the pick of a catalogue costs a parameter, or some curve would mimic any line.
        if not best or _priced(best.loss, best.size + 1, n) > _priced(rival.loss, rival.size, n):
            return None
        # A curve with a free frequency or a free peak can find a shape in any noise.
        return best if _priced(best.loss, 2 * best.size + 1, n) < _priced(mean.loss, 1, n) else None

    def _by_level(self, formula: str, category: str) -> str:
        left, columns = f"{self.ground.target} = ", self.ground.table.columns
        return left + for_each_level(formula.removeprefix(left), quote(category), columns)

    def _bic(self, formula: str, n: int) -> list[float]:
        """Empty if the equation does not fit soundly."""
        return [
            _priced(own.train.mse, size, n)
            for own in self._score({"formula": formula}, every=-(-len(self.ground.rows) // n))
            if own.train and not own.notes and 0 < (size := own.n_parameters or 0) <= n / 3
        ]

    def _score(self, item: dict[str, Any], every: int | None = None) -> list[Candidate]:
        """With `every`, on fewer rows and without folds."""
        table, fold = self._table
        is_forward = self.ground.is_forward
        folds = len(np.unique(self.ground.folds)) - is_forward
        cv = {"kind": "time" if is_forward else "column", "column": fold, "folds": folds}
        if every:
            columns = {
                n: replace(own, values=own.values[::every]) for n, own in table.columns.items()
            }
            table = Table(len(columns[fold].values), columns)
        fields = {"formula": [item], "test": None, "cv": None if every else cv}
        spec = RunSpec.model_validate(fields | {"dataset": "", "weights": self.ground.spec.weights})
        try:
            plan = make_plan(spec, table, None, self.ground.limits)
        except SpecError:  # such as a logarithm that no row has
            return []
        is_whole = plan.sample.count(plan.split.training) == table.n_rows
        return score(plan, self.passes).candidates if is_whole else []

    @cached_property
    def _table(self) -> tuple[Table, str]:
        """The search's rows, and the name of a further column that holds their folds."""
        ground, fold = self.ground, "fold"
        names = [*ground.inputs, ground.search.target]
        table = ground.plan.sample.copy_of(ground.rows, names).table
        while fold in ground.table.columns:
            fold += "_"
        table.columns[fold] = Column(ColumnSummary(name=fold, type="number"), 1.0 * ground.folds)
        return table, fold


def _priced(mse: float, size: float, n: int) -> float:
    return n * math.log(max(mse, 1e-300)) + size * max(math.log(n), 0.003 * n)
