"""Lasso and elastic net along a path, by an active set with warm starts.

With the signs of the active coefficients fixed, the objective is a quadratic. Each step heads for
its minimum, and stops early where a coefficient reaches zero. The result meets the optimality
conditions to rounding error, where coordinate descent only approaches them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from app.core.arrays import Floats, Integers, column_norms
from app.core.solvers.ridge import decompose

# Damps each step, not the objective, so that dependent columns can be active together without bias.
DAMPING = 1e-12
FULL_GRAM_COLUMNS = 2_000


@dataclass
class LassoPath:
    coefficients: Floats  # (columns, K)
    df: Floats
    converged: bool


def lasso_path(columns: Floats, target: Floats, l1: Floats, l2: Floats, with_df: bool) -> LassoPath:
    """Minimise ½‖y - Zβ‖² + l1 ‖β‖₁ + ½ l2 ‖β‖², for each pair of `l1` and `l2`."""
    solver = _ActiveSet(columns, target)
    path = LassoPath(np.zeros((columns.shape[1], len(l1))), np.zeros(len(l1)), converged=True)
    for k in np.argsort(-(l1 + l2), kind="stable"):
        path.converged &= solver.solve(l1[k], l2[k])
        path.coefficients[:, k] = solver.beta / solver.norms
        if with_df:
            path.df[k] = solver.df(l2[k])
    return path


def lasso_range(columns: Floats, target: Floats, l1_ratio: float) -> tuple[float, float]:
    """From an l1 + l2 that moves the fit by far less than its noise, to one that leaves nothing."""
    left, values, _ = decompose(columns)
    pull = np.abs(target @ columns).max(initial=0)
    if not pull:
        return 1e-4, 1.0
    weakest = values[values > 1e-10 * values[0]][-1]
    high = pull / max(l1_ratio, 1e-3)
    residual = np.linalg.norm(target - left @ (target @ left))
    if len(values) < len(columns):  # the noise can be seen
        low = min(1e-4 * high, max(1e-3 * residual * weakest / np.sqrt(len(values)), 1e-12 * high))
    else:
        norms = column_norms(columns)
        low = 1e-3 * high * np.median(norms[norms > 0]) / norms.max()
    return float(min(low, 1e-3 * weakest**2 / max(1 - l1_ratio, 1e-300))), float(high)


class _ActiveSet:
    """Works on columns scaled to length 1, so that one tolerance suits them all."""

    def __init__(self, columns: Floats, target: Floats) -> None:
        norms = column_norms(columns)
        self.norms = np.where(norms > 0, norms, 1.0)
        self.columns, self.target = columns / self.norms, target
        small = len(norms) <= FULL_GRAM_COLUMNS
        self.gram = self.columns.T @ self.columns if small else None
        self.beta = np.zeros(len(norms))
        self.correlation = target @ self.columns  # with the residual
        self.size = float(np.sqrt(target @ target))
        self._factored: tuple[bytes, float] | None = None
        self._factor = np.zeros((0, 0))
        self._df: float | None = None

    def solve(self, l1: float, l2: float) -> bool:
        bound = l1 / self.norms
        shrink = l2 / self.norms**2
        for _ in range(100 + 10 * len(bound)):
            signs = np.sign(self.beta)
            slope = self.correlation - shrink * self.beta
            excess = np.where(signs, np.abs(slope - bound * signs), np.abs(slope) - bound)
            rounding = 1e-14 * (self.size + np.abs(self.beta).sum())
            unmet = excess > 1e-11 * bound + rounding
            if not unmet.any():
                return True
            entering = np.flatnonzero(unmet & (signs == 0))
            room = 5 + np.count_nonzero(signs) // 4
            if len(entering) > room:
                entering = entering[np.argsort(-excess[entering])[:room]]
            signs[entering] = np.sign(slope[entering])
            self._step(signs, slope - bound * signs, l2, may_cross=l1 == 0)
        return False

    def _step(self, signs: Floats, descent: Floats, l2: float, may_cross: bool) -> None:
        active = np.flatnonzero(signs)
        while len(active):
            start = self.beta[active]
            step = lapack.dpotrs(self._cholesky(active, l2), descent[active])[0]
            crossing = (start + step) * signs[active] < 0
            if may_cross or not crossing.any():
                self.beta[active] = start + step
                break
            if (backwards := crossing & (start == 0)).any():
                active = active[~backwards]
                continue
            # Stop where the first coefficient reaches zero, and go on without it. Along the step
            # the descent direction only shrinks, so it need not be computed again.
            reach = np.where(crossing, -start / np.where(crossing, step, 1), np.inf)
            first = reach.argmin()
            self.beta[active] = start + reach[first] * step
            self.beta[active[first]] = 0
            descent = descent * (1 - reach[first])
            active = np.delete(active, first)
        self.correlation = (self.target - self.columns @ self.beta) @ self.columns

    def _cholesky(self, active: Integers, l2: float) -> Floats:
        key = (active.tobytes(), l2)
        if key != self._factored:
            if self.gram is None:
                chosen = self.columns[:, active]
                gram = chosen.T @ chosen
            else:
                gram = self.gram.take(active, 0).take(active, 1)
            gram.flat[:: len(active) + 1] += self._diagonal(active, l2)
            self._factored, self._df = key, None
            self._factor = lapack.dpotrf(gram.T, overwrite_a=1)[0]
        return self._factor

    def _diagonal(self, active: Integers, l2: float) -> Floats:
        diagonal: Floats = DAMPING + l2 / self.norms[active] ** 2
        return diagonal

    def df(self, l2: float) -> float:
        """The trace of the hat matrix. For the lasso, that is the rank of the active columns."""
        active = np.flatnonzero(self.beta)
        if not len(active):
            return 0.0
        factor = self._cholesky(active, l2)
        if self._df is None:
            inverse = lapack.dtrtri(factor)[0]
            self._df = len(active) - float(self._diagonal(active, l2) @ (inverse**2).sum(axis=1))
        return self._df if l2 else round(self._df)
