"""The candidate that is being checked, and what each row says about it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.families import Family
from app.core.inference import fit_statistics, has_known_errors
from app.core.model import AnyModel, LinearModel
from app.core.plan import Plan
from app.core.results import Candidate
from app.core.sample import Block
from app.core.spec import Penalty

FULL_LEVERAGE = 1 - 1e-9


class Measures(NamedTuple):
    """Each row's figures under the reported model, on the fitted scale.

    `standardised` is the residual over its own SD, σ√((1 - h)/w), and Cook's distance is its square
    times h/(1 - h) over the number of parameters. Neither exists at a leverage of 1.
    """

    fitted: Floats
    residual: Floats
    leverage: Floats
    standardised: Floats
    cooks_distance: Floats


@dataclass
class Subject:
    plan: Plan
    candidate: Candidate
    model: AnyModel
    position: int
    is_selected: bool

    @cached_property
    def family(self) -> Family:
        """The candidate's formula, with its own λ alone."""
        key = self.candidate.item, self.candidate.formula
        family = next(own for own in self.plan.families if (own.item, own.formula) == key)
        penalty = self.candidate.spec["penalty"]
        return replace(family, penalty=penalty and Penalty.model_validate(penalty))

    @property
    def is_penalised(self) -> bool:
        return self.model.strengths[self.position] > 0

    @cached_property
    def sigma(self) -> float:
        """NaN if nothing is left to measure it with."""
        if has_known_errors(self.model):
            return 1.0
        return fit_statistics(self.model, self.position).sigma or np.nan

    def scored_values(self, block: Block) -> Floats:
        """In the response's units, by the fit that the test rows judged."""
        model, solution = self.model, self.model.scored or self.model.final
        own = solution.coefficients[:, [self.position]]
        if isinstance(model, LinearModel):
            return model.transform.back_transform(np.dot(own[:, 0], model.slopes(solution, block)))
        return model.transform.back_transform(model.values(solution, own, block)[0])

    @np.errstate(all="ignore")
    def measure(self, block: Block) -> Measures:
        slopes, fitted = self.model.linearise(self.position, block)
        residual = block.values(self.model.target) - fitted
        reach = self.model.final.reach(slopes, self.position)
        leverage = np.full(block.size, np.nan) if reach is None else reach * block.precisions
        remaining = np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
        standardised = residual * np.sqrt(block.precisions / remaining) / self.sigma
        distance = standardised**2 * leverage / (remaining * self.model.final.df[self.position])
        return Measures(fitted, residual, np.minimum(leverage, 1), standardised, distance)
