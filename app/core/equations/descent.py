"""From a start down to the optimum.

Each evaluation is one pass that reduces the rows to the factor of [J r], the Jacobian and the
residuals. Steps need nothing else, so the rows are never held together.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import scipy

from app.core.arrays import Floats, Mask, lengths
from app.core.equations.curve import Curve, Points
from app.core.factor import merge, quick_merge
from app.core.sample import Passes, Sample

BLOCK_WIDTH = 64  # as if this many columns, which keeps an equation's intermediates in cache
KEPT_ROWS = 4_000_000  # up to here, the inputs are read once and kept
MOST_EVALUATIONS = 3_000
RANK_TOLERANCE = 3e-14


@dataclass
class Objective:
    """The weighted squared error of a curve on some groups of rows."""

    curve: Curve
    target: str
    sample: Sample
    groups: Collection[int]
    passes: Passes
    evaluations: int = 0
    _kept: dict[range, list[Points]] = field(default_factory=dict)

    def factor(self, theta: Floats, slots: list[int]) -> Floats:
        """Square, of [J r]. Not finite if the curve is not."""

        def reduce(rows: range) -> list[Floats]:
            factors = []
            for points in self._points(rows):
                system = self.curve.linearise(theta[None], points, slots)[0]
                np.subtract(points.target, system[-1], out=system[-1])
                factors.append(quick_merge(points.weighted(system).T))
            return factors

        self.evaluations += 1
        found = self.passes.map(np.errstate(all="ignore")(reduce), self.sample.table.n_rows)
        parts = [factor for own in found for factor in own]
        factor = parts[0] if len(parts) == 1 else merge(*parts)
        return np.vstack([factor, np.zeros((len(slots) + 1 - len(factor), len(slots) + 1))])

    def sse(self, thetas: Floats) -> Floats:
        def total(rows: range) -> Floats:
            sums = np.zeros(len(thetas))
            for points in self._points(rows):
                size = (1 << 16) // points.size + 1
                for start in range(0, len(thetas), size):
                    errors = self.curve.values(thetas[start : start + size], points) - points.target
                    errors = points.weighted(errors)
                    sums[start : start + size] += np.einsum("sn,sn->s", errors, errors)
            return sums

        sums = sum(self.passes.map(np.errstate(all="ignore")(total), self.sample.table.n_rows))
        return np.where(np.isfinite(sums), sums, np.inf)

    def _points(self, rows: range) -> Iterator[Points] | list[Points]:
        if rows in self._kept:
            return self._kept[rows]
        blocks = self.sample.blocks(self.groups, BLOCK_WIDTH, rows)
        points = (self.curve.read(block, self.target) for block in blocks)
        if self.sample.table.n_rows > KEPT_ROWS:
            return points
        return self._kept.setdefault(rows, list(points))


@dataclass
class Descent:
    """`factor` is that of [J r] at `theta`, over the free slots."""

    theta: Floats
    factor: Floats
    converged: bool

    @property
    def sse(self) -> float:
        sse = float(self.factor[:, -1] @ self.factor[:, -1])
        is_usable = (
            np.isfinite(sse) and np.isfinite(self.theta).all() and np.isfinite(self.factor).all()
        )
        return sse if is_usable else np.inf


@dataclass
class Descender:
    """`size` is the length of the target, which makes every tolerance free of units."""

    objective: Objective
    free: Mask
    bounds: tuple[Floats, Floats]
    size: float
    precision: float  # how small a step, against the residuals, counts as none

    def __post_init__(self) -> None:
        self._slots = np.flatnonzero(self.free).tolist()
        self._low, self._high = (own[self.free] for own in self.bounds)
        curve = self.objective.curve
        is_shared = np.array([not by for _, by in curve.program.parameters])
        self._is_shared = is_shared[curve.owners[self.free]]

    def at(self, theta: Floats) -> Descent:
        return Descent(theta, self.objective.factor(theta, self._slots), converged=False)

    def from_near(self, theta: Floats) -> Descent:
        """Plain Gauss-Newton steps usually do, and take the fewest passes."""
        near = self._gauss_newton(self.at(theta))
        return near if near.converged or near.sse == np.inf else self.from_far(near.theta, 300)

    def from_far(self, theta: Floats, most: int = MOST_EVALUATIONS) -> Descent:
        last = self.at(theta)
        if last.sse == np.inf or not self._slots:
            return self._gauss_newton(last)
        # Measure each parameter against its start or, if that is zero, against its effect.
        effects = lengths(last.factor[:, :-1])
        units = np.abs(theta[self.free])
        units = np.where(units > 0, units, self.size / np.where(effects > 0, effects, self.size))
        units = units.clip(1e-300, 1e300)

        def factor(scaled: Floats) -> Floats:
            nonlocal last
            if not np.array_equal(scaled * units, last.theta[self.free]):
                last = self.at(self._with(theta, scaled * units))
            return last.factor / self.size

        try:
            found = scipy.optimize.least_squares(
                lambda scaled: -factor(scaled)[:, -1],
                theta[self.free] / units,
                lambda scaled: factor(scaled)[:, :-1] * units,
                bounds=(self._low / units, self._high / units),
                ftol=1e-15,
                xtol=1e-15,
                gtol=None,
                max_nfev=most,
            )
        except (ValueError, np.linalg.LinAlgError):  # the scaled slopes have overflowed
            return self.at(theta)
        return self._gauss_newton(
            self.at(self._with(theta, (found.x * units).clip(self._low, self._high)))
        )

    def _gauss_newton(self, here: Descent) -> Descent:
        """Goes on where the loss no longer resolves progress, by watching the step shrink."""
        if here.sse == np.inf:
            return here
        step, gain = self._step(here)
        # Neither the target nor the parameters can be resolved past their last digit.
        rounding = 1e-14 * self.size + 2e-16 * float(
            lengths(here.factor[:, :-1]) @ np.abs(here.theta[self.free])
        )
        for _ in range(40):
            if gain <= self.precision * here.sse**0.5 + rounding:
                break
            moved = (here.theta[self.free] + step).clip(self._low, self._high)
            there = self.at(self._with(here.theta, moved))
            if not there.sse**0.5 <= here.sse**0.5 * (1 + 1e-13) + rounding:
                break
            next_step, next_gain = self._step(there)
            if next_gain >= gain and there.sse >= here.sse:
                break
            here, step, gain = there, next_step, next_gain
        is_level = gain <= max(self.precision, 1e-5) * here.sse**0.5 + 10 * rounding
        # A parameter with no effect at all, or at the end of the floats, is stranded, not settled.
        is_idle = (lengths(here.factor[:, :-1]) == 0) & self._is_shared
        is_flat = is_idle.any() and here.sse**0.5 > rounding
        here.converged = bool(is_level and not is_flat and not is_extreme(here.theta))
        return here

    def _step(self, here: Descent) -> tuple[Floats, float]:
        """The Gauss-Newton step, less parameters that press on a bound, and what it would gain."""
        jacobian, residuals, values = here.factor[:, :-1], here.factor[:, -1], here.theta[self.free]
        norms = lengths(jacobian)
        pull = residuals @ (jacobian / np.where(norms > 0, norms, 1))
        room = np.where(pull > 0, self._high - values, values - self._low)
        loose = (norms > 0) & (room * norms > 1e-9 * self.size)
        step = np.where(loose | (norms == 0), 0, np.sign(pull) * room)
        scaled = jacobian[:, loose] / norms[loose]
        step[loose] = np.linalg.lstsq(scaled, residuals, rcond=RANK_TOLERANCE)[0] / norms[loose]
        return step, float(np.linalg.norm(jacobian @ step))

    def _with(self, theta: Floats, free_values: Floats) -> Floats:
        moved = theta.copy()
        moved[self.free] = free_values
        return moved


def is_extreme(theta: Floats) -> bool:
    """Whether some value is at the end of the floats."""
    sizes = np.abs(theta)
    return bool(((sizes > 1e290) | ((sizes > 0) & (sizes < 1e-290))).any())
