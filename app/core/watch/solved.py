"""A learner whose parameters come from a watched solver, measured against the exact optimum."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from app.core.arrays import Floats, Integers, finite
from app.core.equations.learner import EquationFit, EquationLearner
from app.core.learning import Part, squared_errors
from app.core.linear import LeastSquares, LinearFit
from app.core.penalised import Penalised
from app.core.raw_units import RawUnits
from app.core.results import SolverReport
from app.core.sample import Block, Sample
from app.core.watch.methods import Walk, Watched, solve
from app.core.watch.surfaces import Curved, Landscape, Pull, Quadratic, Surface

READ_AHEAD = 1 << 16  # cells, since reading a batch alone takes longer than its step

AnyFit = LinearFit | EquationFit
ExactLearner = LeastSquares | Penalised | EquationLearner


class LinearView:
    """A linear fit, seen through the coefficients that users name."""

    def __init__(self, fit: LinearFit) -> None:
        self.fit, problem = fit, fit.problem
        units = RawUnits(problem.design.features, problem.basis.levels, fit.solution)
        self._from_raw = units.from_raw()
        self._in_basis = fit.to_basis(self._from_raw)
        self.names, self.optima = problem.design.names, (units.matrix @ fit.solution.coefficients).T
        self.bounds = np.full(len(self.names), -np.inf), np.full(len(self.names), np.inf)

    def start(self, errors: Surface) -> Floats:
        return np.zeros(len(self.names))

    def errors(self, part: Part, position: int) -> Surface:
        residuals = self.fit.problem.target_vector - self.fit.coefficients[:, position]
        return Quadratic(
            self.optima[position], part.factor @ self._in_basis, part.factor @ residuals
        )

    def penalty(self, position: int) -> Floats:
        """P such that the penalty is ‖Pθ‖²."""
        scales = self.fit.penalty_scales
        return (
            np.zeros((0, len(self.names)))
            if scales is None
            else self.fit.strengths[position] ** 0.5 * scales[:, None] * self._from_raw
        )

    def pulls(self, block: Block, size: int) -> Iterator[Pull]:
        """One for each batch of `size` rows."""
        slopes = self._in_basis.T @ self.fit.problem.basis.matrix(block)
        weighted = slopes if block.weights is None else slopes * block.weights
        target = block.values(self.fit.target.text)

        def pull(own: slice, theta: Floats) -> Floats:
            found: Floats = weighted[:, own] @ (target[own] - theta @ slopes[:, own])
            return found

        return (partial(pull, slice(at, at + size)) for at in range(0, block.size, size))

    def at(self, thetas: Floats) -> AnyFit:
        solution = self.fit.solution.model_copy(update={"coefficients": self._from_raw @ thetas.T})
        return replace(self.fit, solution=solution, coefficients=self._in_basis @ thetas.T)


class EquationView:
    def __init__(self, fit: EquationFit, learner: EquationLearner) -> None:
        self.fit, self._learner = fit, learner
        self.names = fit.curve.names
        self.optima = fit.solution.coefficients.T
        self.bounds = learner.bounds

    def start(self, errors: Surface) -> Floats:
        """The given start. Without one: zeros if those can work, else a point off the optimum."""
        rough = np.zeros(len(self.names))
        if not self._learner.is_linear:
            jacobian, _ = errors.linearise(self.optima[0])
            effects = np.linalg.norm(jacobian, axis=0)
            sizes = np.abs(self.optima[0])
            typical = np.median(effects * sizes)
            rough = self.optima[0] - np.sign(self.optima[0]) * np.fmin(sizes, typical / effects) / 5
        given = self._learner.start
        start: Floats = np.where(np.isnan(given), rough, given).clip(*self.bounds)
        return start

    def errors(self, part: Part, position: int) -> Surface:
        curved = Curved(self._learner.objective(part.groups))
        is_flat = self._learner.is_linear
        return Quadratic(self.optima[0], *curved.linearise(self.optima[0])) if is_flat else curved

    def penalty(self, position: int) -> Floats:
        return np.zeros((0, len(self.names)))

    def pulls(self, block: Block, size: int) -> Iterator[Pull]:
        def pull(rows: Integers, theta: Floats) -> Floats:
            curve, batch = self.fit.curve, Block(block.table, rows, len(rows), block.weight_rule)
            found = curve.linearise(theta[None], curve.read(batch), range(len(theta)))[0]
            return batch.total(found[:-1] * (batch.values(self.fit.target.text) - found[-1]))

        rows = block.row_numbers
        return (partial(pull, rows[at : at + size]) for at in range(0, block.size, size))

    def at(self, thetas: Floats) -> AnyFit:
        return replace(
            self.fit, solution=self.fit.solution.model_copy(update={"coefficients": thetas.T})
        )


View = LinearView | EquationView


@dataclass
class Solved:
    """`reports` makes the record of the first fit, given the test rows."""

    learner: ExactLearner
    solver: Watched
    sample: Sample
    reports: Callable[[Part | None], list[SolverReport]] | None = field(default=None)

    def fit(self, part: Part) -> AnyFit:
        exact = self.learner.fit(part)
        if not np.isfinite(exact.solution.coefficients).all():
            return exact
        if isinstance(exact, EquationFit):
            assert isinstance(self.learner, EquationLearner)
            view: View = EquationView(exact, self.learner)
        else:
            view = LinearView(exact)
        lands = [self._landscape(view, part, k) for k in range(len(view.optima))]
        walks, seconds = [], []
        for land in lands:
            started = time.perf_counter()
            walks.append(solve(self.solver, land))
            seconds.append(time.perf_counter() - started)
        if self.reports is None:
            self.reports = lambda test: [
                self._report(view, k, lands[k], walks[k], seconds[k], part, test)
                for k in range(len(walks))
            ]
        ends = np.array([walk.steps[-1][1] for walk in walks])
        fit = view.at(ends)
        sse = np.array(
            [land.errors.loss(end[None])[0] for land, end in zip(lands, ends, strict=True)]
        )
        update: dict[str, object] = {"stated": ends.T, "sse": sse, "aliased": []}
        return replace(
            fit,
            solution=fit.solution.model_copy(update=update),
            converged=all(walk.stop != "max_steps" for walk in walks),
        )

    def _landscape(self, view: View, part: Part, position: int) -> Landscape:
        errors = view.errors(part, position)
        penalty = view.penalty(position)
        optimum = view.optima[position]
        objective = errors
        if len(penalty):
            jacobian, residuals = errors.linearise(optimum)
            objective = Quadratic(
                optimum, np.vstack([jacobian, penalty]), np.r_[residuals, -penalty @ optimum]
            )
        sample = self.sample
        n_rows = self.sample.count(part.groups)

        def batch_pulls(size: int) -> Iterator[Pull]:
            rng, rows = np.random.default_rng(0), sample.some_rows(part.groups, n_rows)
            step = size * max(READ_AHEAD // (size * len(optimum)), 1)
            while True:
                order = rng.permutation(rows)
                for at in range(0, n_rows, step):
                    for pull in view.pulls(sample.block_of(order[at : at + step]), size):
                        yield partial(scaled, pull, n_rows / min(size, n_rows))

        def scaled(pull: Pull, times: float, theta: Floats) -> Floats:
            return pull(theta) * times - penalty.T @ (penalty @ theta)

        weight = float(part.factor[0, 0] ** 2)
        return Landscape(
            view.names,
            errors,
            objective,
            optimum,
            view.start(errors),
            view.bounds,
            n_rows,
            weight,
            batch_pulls,
        )

    def _report(
        self,
        view: View,
        position: int,
        land: Landscape,
        walk: Walk,
        seconds: float,
        train: Part,
        test: Part | None,
    ) -> SolverReport:
        thetas = np.array([theta for _, theta in walk.steps])

        def mse(part: Part | None) -> list[float | None]:
            if part is None:
                return [None] * len(thetas)
            if target.steps:  # scores are in the response's units, so they need the rows
                fit, blocks = view.at(thetas), self.sample.blocks(part.groups, len(thetas))
                sse = sum(
                    b.total(squared_errors(fit.predict(b), b.values(target.response)))
                    for b in blocks
                )
            else:
                sse = (land.errors if part is train else view.errors(part, position)).loss(thetas)
            return [finite(value) for value in (sse / part.factor[0, 0] ** 2).tolist()]

        target = view.fit.target
        reached, lowest = land.errors.loss(np.array([thetas[-1], land.optimum]))
        steps, names = [step for step, _ in walk.steps], view.names
        trace: list[Any] = [  # validated all at once, which is quicker
            {"step": step, "parameters": dict(zip(names, theta, strict=True))}
            | {"train_mse": a, "test_mse": b}
            for step, theta, a, b in zip(steps, thetas.tolist(), mse(train), mse(test), strict=True)
        ]
        return SolverReport(
            method=self.solver.method,
            evaluations=walk.evaluations,
            seconds=seconds,
            stop=walk.stop,
            gap=finite(reached - lowest),
            optimum=dict(zip(view.names, land.optimum.tolist(), strict=True)),
            trace=trace,
        )
