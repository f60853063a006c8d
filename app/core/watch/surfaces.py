"""The loss on one part of the rows, as a function of the parameters that users see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from app.core.arrays import Floats
from app.core.equations.descent import Objective

Pull = Callable[[Floats], Floats]  # from θ to Jᵀr


class Surface(Protocol):
    def loss(self, thetas: Floats) -> Floats:
        """The sum of squares, for each row of `thetas`."""

    def along(self, thetas: Floats, slot: int, values: Floats) -> Floats:
        """Shape (thetas, values): the loss with one parameter set to each of `values`."""

    def linearise(self, theta: Floats) -> tuple[Floats, Floats]:
        """A Jacobian J and residuals r, however compressed: the loss is ‖r‖², falling along Jᵀr."""


@dataclass
class Quadratic:
    """‖residuals - jacobian (θ - centre)‖², at a cost that does not depend on the rows."""

    centre: Floats
    jacobian: Floats
    residuals: Floats

    def loss(self, thetas: Floats) -> Floats:
        errors = self._errors(thetas)
        losses: Floats = np.einsum("sm,sm->s", errors, errors)
        return losses

    def along(self, thetas: Floats, slot: int, values: Floats) -> Floats:
        thetas, column = thetas.copy(), self.jacobian[:, slot]
        thetas[:, slot] = self.centre[slot]
        moves = values - self.centre[slot]
        parabolas = np.c_[
            self.loss(thetas),
            -2 * self._errors(thetas) @ column,
            np.full(len(thetas), column @ column),
        ]
        losses: Floats = parabolas @ np.array([np.ones(len(moves)), moves, moves**2])
        return losses

    def linearise(self, theta: Floats) -> tuple[Floats, Floats]:
        return self.jacobian, self._errors(theta)

    def _errors(self, thetas: Floats) -> Floats:
        return self.residuals - (thetas - self.centre) @ self.jacobian.T


@dataclass
class Curved:
    """An equation that is not linear, and so needs the rows each time."""

    objective: Objective

    def loss(self, thetas: Floats) -> Floats:
        return self.objective.sse(thetas)

    def along(self, thetas: Floats, slot: int, values: Floats) -> Floats:
        points = np.repeat(thetas, len(values), axis=0)
        points[:, slot] = np.tile(values, len(thetas))
        return self.loss(points).reshape(len(thetas), -1)

    def linearise(self, theta: Floats) -> tuple[Floats, Floats]:
        factor = self.objective.factor(theta, list(range(len(theta))))
        return factor[:, :-1], factor[:, -1]


@dataclass
class Landscape:
    """All that a solver is given. `objective` is `errors` plus any penalty.

    Each of `batch_pulls(size)` estimates Jᵀr of the objective from that many random rows.
    """

    names: list[str]
    errors: Surface
    objective: Surface
    optimum: Floats
    start: Floats
    bounds: tuple[Floats, Floats]
    n_rows: int
    weight: float
    batch_pulls: Callable[[int], Iterator[Pull]]
