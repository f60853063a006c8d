"""Find where to start, with no help.

Parameters that enter linearly are solved exactly (variable projection). The others are drawn in
bulk; the best draws are improved together by damped Gauss-Newton steps; and then, round by round,
parts of the leaders are drawn again, until that stops helping.
"""

from functools import cached_property
from itertools import combinations, product

import numpy as np

from app.core.arrays import Floats, Mask
from app.core.equations.aliases import aliases
from app.core.equations.curve import Curve, Points
from app.core.equations.draws import Draws

BULK_CELLS = 1 << 18  # draws x rows x columns, evaluated at once
FIRST_DRAWS, ROUND_DRAWS = 3_000, 900
CONTENDERS, LEADERS = 40, 3
MOST_ROUNDS, QUIET_ROUNDS = 10, 2
PHASE_DRAWS = 12
SAME_LOSS = 1e-7


class StartFinder:
    """Slots that are not `free` keep their value in `fixed`.

    With `worst_first`, the points begin with those that an earlier search fitted worst.
    """

    def __init__(
        self,
        curve: Curve,
        points: Points,
        fixed: Floats,
        free: Mask,
        bounds: tuple[Floats, Floats],
        worst_first: bool,
    ) -> None:
        self._worst_first = worst_first
        self._curve, self._points, self._fixed, self._bounds = curve, points, fixed, bounds
        owners = curve.owners
        wholly_free = [j for j in np.unique(owners).tolist() if free[owners == j].all()]
        is_linear = np.isin(owners, curve.program.linear_parameters(wholly_free))
        self._linear = np.flatnonzero(is_linear).tolist()
        self._others = np.flatnonzero(free & ~is_linear).tolist()
        self._rng = np.random.default_rng(0)
        self._target = points.weighted(points.target)
        self._exact = 1e-24 * float(self._target @ self._target)

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self._curve.program, self._points, self._worst_first)

    def leaders(self) -> Floats:
        """The best few distinct starts, best first. Empty if no draw gave finite values."""
        if not self._others:
            thetas, losses = self._project(self._fixed[None].copy())
            return thetas[np.isfinite(losses)]
        thinning = max(1, len(self._linear) // 8)
        thetas, losses = self._improve(self._drawn(FIRST_DRAWS // thinning))
        quiet = 0
        for _ in range(MOST_ROUNDS):
            if (
                not len(losses)
                or losses[0] <= self._exact
                or quiet >= QUIET_ROUNDS + len(self._others) // 3
            ):
                break
            new, theirs = self._improve(self._redrawn(thetas[:5], ROUND_DRAWS // thinning))
            quiet = 0 if len(theirs) and theirs[0] < losses[0] * (1 - 1e-4) else quiet + 1
            thetas, losses = self._ranked(np.r_[thetas, new], np.r_[losses, theirs])
        return thetas[:LEADERS]

    def slower(self, theta: Floats) -> Floats | None:
        """The best start at which a wave that is too fast for the points no longer is, if any."""
        owners, trials = self._curve.owners, []
        found = list(aliases(self._curve, theta, self._points))
        for parameters, share in found:
            slots = [i for i in self._others if owners[i] in parameters]
            # Any of them may be the frequency or the period, and the rest then set the phase.
            for slot, factor in product(slots, (share, 1 / share)):
                own = np.tile(theta, (PHASE_DRAWS, 1))
                rest = [i for i in slots if owners[i] != owners[slot]]
                own[:, rest] = self._drawn(PHASE_DRAWS)[:, rest]
                own[:, slot] *= factor
                trials += [t for t in own.clip(*self._bounds) if self._n_aliases(t) < len(found)]
        thetas = self._improve(np.array(trials))[0] if trials else np.zeros(0)
        return next((own for own in thetas if self._n_aliases(own) < len(found)), None)

    def _n_aliases(self, theta: Floats) -> int:
        return len(list(aliases(self._curve, theta, self._points)))

    def preferred(self, theta: Floats) -> Floats | None:
        """Among optima that give the same curve: positive widths and rates, and small phases.

        None if `theta` is that already.
        """
        if not self._others:
            return None
        theta = given = self._project(theta[None].copy())[0][0]
        roles, owners = self._draws.roles, self._curve.owners
        phases = [i for i in self._others if owners[i] in roles.phases]
        signed = [i for i in self._others if i not in phases and owners[i] not in roles.positions]

        def oddness(own: Floats) -> tuple[int, int, float]:
            return (own[signed] < 0).sum(), (own[self._linear] < 0).sum(), np.abs(own[phases]).sum()

        fitted = self._curve.values(theta[None], self._points)[0]
        for _ in range(len(self._others) + 1):
            flips = [list(c) for k in (0, 1, 2, 3) for c in combinations(self._others[:12], k)]
            flips += [np.flatnonzero(owners == j).tolist() for j in np.unique(owners[self._others])]
            trials = np.tile(theta, (len(flips), len(phases) + 1, 1))
            for row, flipped in zip(trials, flips, strict=True):
                row[:, flipped] *= -1
                row[range(len(phases)), phases] += np.pi
            trials = trials.reshape(-1, len(theta))
            trials[:, phases] -= 2 * np.pi * np.round(trials[:, phases] / (2 * np.pi))
            trials = self._project(trials.clip(*self._bounds))[0]
            gaps = np.abs(self._curve.values(trials, self._points) - fitted).max(axis=1)
            best = min([theta, *trials[gaps <= 1e-6 * np.abs(fitted).max()]], key=oddness)
            if best is theta:
                break
            theta = best
        return None if theta is given else theta

    def _drawn(self, count: int) -> Floats:
        thetas, owners = np.tile(self._fixed, (count, 1)), self._curve.owners
        for j in np.unique(owners[self._others]).tolist():
            shared = self._draws.sample(j, count, self._rng)  # levels start out alike
            for slot in (i for i in self._others if owners[i] == j):
                thetas[:, slot] = self._within_bounds(shared, slot)
        return thetas

    def _redrawn(self, leaders: Floats, count: int) -> Floats:
        """Leaders with a parameter or two drawn anew or nudged, and some wholly new draws."""
        rng, fresh = self._rng, self._drawn(count)
        thetas = leaders[np.minimum(rng.geometric(0.5, count) - 1, len(leaders) - 1)]
        share = rng.choice([1, 2, 2, len(self._others)], (count, 1)) / len(self._others)
        changed = rng.random(thetas.shape) < share
        changed[range(count), rng.choice(self._others, count)] = True
        nudged = (thetas * np.exp(rng.normal(0, 0.7, thetas.shape))).clip(*self._bounds)
        nudged[:, np.setdiff1d(range(thetas.shape[1]), self._others)] = 0
        is_nudge = (rng.random(thetas.shape) < 0.2) & (nudged != 0)
        return np.where(changed, np.where(is_nudge, nudged, fresh), thetas)

    def _within_bounds(self, values: Floats, slot: int) -> Floats:
        low, high = (own[slot] for own in self._bounds)
        if np.isfinite(high - low):
            inside = self._rng.uniform(low, high, len(values))
        else:
            inside = low + np.abs(values) if np.isfinite(low) else high - np.abs(values)
        return np.where((low <= values) & (values <= high), values, inside)

    def _project(self, thetas: Floats) -> tuple[Floats, Floats]:
        """Set the linear parameters to their best, in place, and give each row's SSE."""
        losses, linear, points = np.empty(len(thetas)), self._linear, self._points
        thetas[:, linear] = 0
        size = BULK_CELLS // (points.size * (len(linear) + 1)) + 1
        for start in range(0, len(thetas), size):
            part = thetas[start : start + size]
            system = points.weighted(self._curve.linearise(part, points, linear))
            columns, residuals = system[:, :-1], self._target - system[:, -1]
            if linear:
                solved = _damped_steps(columns, residuals, np.full((1, len(linear)), 1e-14))
                part[:, linear] = solved.clip(*(own[linear] for own in self._bounds))
                residuals -= (part[:, None, linear] @ columns)[:, 0]
            losses[start : start + size] = np.einsum("sn,sn->s", residuals, residuals)
        return thetas, np.where(np.isfinite(losses), losses, np.inf)

    def _improve(self, thetas: Floats) -> tuple[Floats, Floats]:
        thetas, losses = self._ranked(*self._project(thetas))
        # The best draws often share one basin, so some from further down take part as well.
        further = np.geomspace(CONTENDERS / 2, max(len(losses) / 3, CONTENDERS), CONTENDERS // 2)
        chosen = np.unique(np.r_[: CONTENDERS // 2, further.astype(int)])
        chosen = chosen[chosen < len(losses)]
        thetas, losses, damping = thetas[chosen], losses[chosen], np.full(len(chosen), 1e-2)
        slots, points = self._others + self._linear, self._points
        is_damped, moving = np.arange(len(slots)) < len(self._others), np.arange(len(chosen))
        for step in range(60):
            if not len(moving):
                break
            system = points.weighted(self._curve.linearise(thetas[moving], points, slots))
            trials = thetas[moving]
            amounts = damping[moving, None] * is_damped + 1e-14
            trials[:, slots] += _damped_steps(system[:, :-1], self._target - system[:, -1], amounts)
            trials, theirs = self._project(trials.clip(*self._bounds))
            better, gain = theirs < losses[moving], 1 - theirs / losses[moving]
            thetas[moving[better]], losses[moving[better]] = trials[better], theirs[better]
            damping[moving] *= np.where(better, 0.15, 8)
            settled = (np.abs(gain) < 1e-9) | (damping[moving] > 1e6)
            moving = moving[~settled]
            if step in {15, 30}:
                moving = moving[np.argsort(losses[moving])[: len(moving) // 2 + 1]]
        return self._ranked(thetas, losses)

    def _ranked(self, thetas: Floats, losses: Floats) -> tuple[Floats, Floats]:
        """Best first, one for each loss: the one with parameters nearest their natural size."""
        order = np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]
        thetas, losses = thetas[order], losses[order]
        ties = np.cumsum(np.diff(losses, prepend=-np.inf) > SAME_LOSS * losses + self._exact)
        natural = self._draws.sizes[1][self._curve.owners[self._others]]
        strangeness = np.abs(np.log(np.abs(thetas[:, self._others]) / natural)).sum(axis=1)
        order = np.lexsort([strangeness, ties])
        order = order[np.diff(ties[order], prepend=0) > 0]
        return thetas[order], losses[order]


def _damped_steps(columns: Floats, residuals: Floats, damping: Floats) -> Floats:
    """Many small least-squares problems at once. `columns` is (S, k, rows)."""
    largest = np.abs(columns).max(axis=2, keepdims=True)
    scales = np.where(largest > 1e-300, largest, np.inf)
    scaled = columns / scales
    gram, pull = scaled @ scaled.transpose(0, 2, 1), scaled @ residuals[:, :, None]
    diagonal = np.arange(columns.shape[1])
    gram[:, diagonal, diagonal] = gram[:, diagonal, diagonal].clip(min=1) * (1 + damping)
    broken = ~np.isfinite(gram.sum(axis=(1, 2)))
    gram[broken] = np.eye(len(diagonal))
    steps: Floats = (np.linalg.solve(gram, pull) / scales)[:, :, 0]
    return steps
