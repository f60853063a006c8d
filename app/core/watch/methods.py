"""Guess, grid, coordinate search and gradient descent."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Floats, column_norms
from app.core.results import Stop
from app.core.spec import CoordinateSolver, DescentSolver, GridSolver, GuessSolver
from app.core.watch.surfaces import Landscape, Quadratic

MOST_KEPT = 1_000
DIVERGED = 1e12  # times the loss at the start
GRID_CHUNK = 1 << 18

Watched = GuessSolver | GridSolver | CoordinateSolver | DescentSolver


@dataclass
class Walk:
    """The way so far. As it grows it is thinned evenly, keeping the first and last steps."""

    steps: list[tuple[int, Floats]]
    evaluations: int = 0
    stop: Stop = "max_steps"
    _seen: int = 0
    _stride: int = 1
    _last_is_extra: bool = field(default=False)

    def add(self, step: int, theta: Floats) -> None:
        if self._last_is_extra:
            self.steps.pop()
        if len(self.steps) >= MOST_KEPT - 1:
            self.steps, self._stride = self.steps[:50] + self.steps[51::2], 2 * self._stride
        self._seen += 1
        self._last_is_extra = self._seen % self._stride != 0
        self.steps.append((step, theta))


def solve(solver: Watched, land: Landscape) -> Walk:
    start = land.start.copy()
    for name, value in solver.at.items():
        start[land.names.index(name)] = value
    walk = Walk([(0, start)])
    if isinstance(solver, GuessSolver):
        walk.evaluations, walk.stop = 1, "exhausted"
    elif isinstance(solver, GridSolver):
        _grid(solver, land, walk)
    elif isinstance(solver, CoordinateSolver):
        _coordinate(solver, land, walk)
    else:
        _descend(solver, land, walk)
    return walk


def _grid(solver: GridSolver, land: Landscape, walk: Walk) -> None:
    """The last range varies fastest. The steps kept are those that beat all before them."""
    *slots, last = (land.names.index(name) for name in solver.ranges)
    *ranges, inner = solver.ranges.values()
    shape, best = [own.count for own in ranges], math.inf
    chunk = GRID_CHUNK if isinstance(land.objective, Quadratic) else GRID_CHUNK // land.n_rows + 16
    height = max(chunk // inner.count, 1)
    for top in range(0, math.prod(shape), height):
        rows = np.arange(top, min(top + height, math.prod(shape)))
        thetas = np.tile(walk.steps[0][1], (len(rows), 1))
        for slot, own, places in zip(
            slots, ranges, np.unravel_index(rows, shape or 1), strict=False
        ):
            thetas[:, slot] = own.values(places)
        for left in range(0, inner.count, chunk):
            values = inner.values(np.arange(left, min(left + chunk, inner.count)))
            losses = land.objective.along(thetas, last, values)
            reached = None
            if solver.tolerance is not None:
                errors = land.errors.along(thetas, last, values).ravel()
                hits = np.flatnonzero(errors <= solver.tolerance * (1 + 1e-12))
                if len(hits):
                    reached = int(hits[0])
                    losses.flat[reached], losses.flat[reached + 1 :] = -np.inf, np.inf
            # A long line keeps each improvement; a plane keeps the best of each of its lines.
            places = (
                np.arange(len(rows)) * len(values) + losses.argmin(axis=1)
                if slots
                else np.arange(losses.size)
            )
            found = losses.ravel()[places]
            places = places[found < np.minimum.accumulate(np.r_[best, found[:-1]])]
            places = places[::-1][:: len(places) // MOST_KEPT + 1][::-1]
            best = losses.flat[places].min(initial=best)
            better = thetas[places // len(values)]
            better[:, last] = values[places % len(values)]
            for step, theta in zip((walk.evaluations + places + 1).tolist(), better, strict=True):
                walk.add(step, theta)
            walk.evaluations += losses.size if reached is None else reached + 1
            if reached is not None:
                walk.stop = "tolerance"
                return
    walk.stop = "exhausted"


def _within_tolerance(tolerance: float | None, land: Landscape, theta: Floats) -> bool:
    return tolerance is not None and land.errors.loss(theta[None])[0] <= tolerance


def _coordinate(solver: CoordinateSolver, land: Landscape, walk: Walk) -> None:
    theta = walk.steps[0][1]
    jacobian, residuals = land.objective.linearise(theta)
    loss, walk.evaluations = float(residuals @ residuals), 1
    effects = np.maximum(
        column_norms(jacobian), column_norms(land.objective.linearise(land.optimum)[0])
    )
    movable = np.flatnonzero((effects > 0) & (land.bounds[0] < land.bounds[1])).tolist()
    steps = np.full(len(theta), solver.step) if solver.step else loss**0.5 / effects / 4
    settled = 1e-10 * loss**0.5
    if not math.isfinite(loss):
        walk.stop = "diverged"
        return
    for step in range(1, solver.max_steps + 2):
        if _within_tolerance(solver.tolerance, land, theta):
            walk.stop = "tolerance"
        elif (np.abs(steps * effects)[movable] <= settled).all():
            walk.stop = "converged"
        if walk.stop != "max_steps" or step > solver.max_steps:
            return
        slot, trial = movable[(step - 1) % len(movable)], theta.copy()
        trial[slot] = min(
            max(trial[slot] + steps[slot], land.bounds[0][slot]), land.bounds[1][slot]
        )
        found, walk.evaluations = float(land.objective.loss(trial[None])[0]), walk.evaluations + 1
        if found < loss:
            theta, loss = trial, found
            steps[slot] *= 1.5
            walk.add(step, theta)
        else:
            steps[slot] *= -0.6


def _descend(solver: DescentSolver, land: Landscape, walk: Walk) -> None:
    """Descends the mean squared error, in coordinates z where θ moves by `frame @ z`."""
    theta, free = walk.steps[0][1], land.bounds[0] < land.bounds[1]
    curvature = land.objective.linearise(land.optimum)[0] * free / land.weight**0.5
    white = _whitening(curvature)
    frame = white if solver.standardize else np.diag(1.0 * free)
    if solver.standardize and np.isfinite(np.array(land.bounds)[:, free]).any():
        # Clipping to a bound is a true projection only if parameters are not mixed.
        frame = np.diag(1 / np.where(column_norms(curvature) > 0, column_norms(curvature), np.inf))
    rate = solver.learning_rate or _default_rate(
        solver, land, curvature @ frame, np.linalg.lstsq(frame, land.optimum - theta)[0]
    )
    move = _update_rule(solver.method)
    batch = solver.batch_size or (min(32, land.n_rows // 2 + 1) if solver.method == "sgd" else None)
    batches = land.batch_pulls(batch) if batch else None
    jacobian, residuals = land.objective.linearise(theta)
    first = lowest = float(residuals @ residuals)
    fitted_size = land.weight * float(np.sum((curvature * land.optimum) ** 2)) or first
    walk.evaluations, patience, is_bounded = 1, 0, np.isfinite(land.bounds).any()
    for step in range(1, solver.max_steps + 2):
        pull, loss = residuals @ jacobian, float(residuals @ residuals)
        open_pull = _off_bounds(pull, theta, land) if is_bounded else pull
        whitened = open_pull @ white
        excess = float(whitened @ whitened) / land.weight
        if not loss <= DIVERGED * first + 1e-300:
            walk.stop = "diverged"
        elif _within_tolerance(solver.tolerance, land, theta):
            walk.stop = "tolerance"
        elif excess <= (1e-5 if batch else 1e-14) * loss + 1e-24 * fitted_size:
            walk.stop = "converged"
        elif step > solver.max_steps and loss > 10 * first:
            walk.stop = "diverged"
        if walk.stop != "max_steps" or step > solver.max_steps:
            return
        gradient = -2 * (next(batches)(theta) if batches else pull) @ frame / land.weight
        trial = (theta - frame @ (rate * move(gradient))).clip(*land.bounds)
        found, walk.evaluations = land.objective.linearise(trial), walk.evaluations + 1
        new_loss = float(found[1] @ found[1])
        if solver.learning_rate is None:
            # A rate that nobody chose adapts: it halves on an overshoot, or when progress stalls.
            allowed = loss * (1 + 1e-12) if solver.method == "gradient" and not batch else 4 * first
            patience = 0 if new_loss < lowest else patience + 1
            if not new_loss <= allowed or patience > 100:
                rate, patience = rate / 2, 0
            if not new_loss <= allowed:
                continue
        if not math.isfinite(new_loss):
            walk.stop = "diverged"
            return
        theta, (jacobian, residuals), lowest = trial, found, min(lowest, new_loss)
        walk.add(step, theta)


def _off_bounds(pull: Floats, theta: Floats, land: Landscape) -> Floats:
    """Without the parts that only press on a bound."""
    low, high = land.bounds
    return np.where(((theta <= low) & (pull < 0)) | ((theta >= high) & (pull > 0)), 0, pull)


def _whitening(jacobian: Floats) -> Floats:
    """W such that the columns of J·W have length 1 and are uncorrelated."""
    norms = np.where(column_norms(jacobian) > 0, column_norms(jacobian), np.inf)
    _, values, right = np.linalg.svd(jacobian / norms, full_matrices=False)
    firm = values > 1e-13 * values.max(initial=0)
    white: Floats = right[firm].T / values[firm] / norms[:, None]
    return white


def _default_rate(
    solver: DescentSolver, land: Landscape, curvature: Floats, distance: Floats
) -> float:
    if solver.method in {"adagrad", "adam"}:  # their steps are in the parameters' own units
        return float(np.abs(distance).max(initial=0) or 1) * (
            0.5 if solver.method == "adagrad" else 0.05
        )
    steepest = 2 * float(np.linalg.norm(curvature, 2)) ** 2 if curvature.any() else 1.0
    caution = 0.2 if solver.standardize else 1.0
    return caution / steepest / (1 if solver.method == "gradient" else max(len(land.names) / 2, 1))


def _update_rule(method: str) -> Callable[[Floats], Floats]:
    """From each gradient in turn to the direction to move against."""
    count, mean, squares = 0, np.zeros(1), np.zeros(1)

    def update(gradient: Floats) -> Floats:
        nonlocal count, mean, squares
        count += 1
        if method == "adagrad":
            squares = squares + gradient**2
            return gradient / np.sqrt(squares + 1e-300)
        if method == "adam":
            mean, squares = 0.9 * mean + 0.1 * gradient, 0.999 * squares + 0.001 * gradient**2
            return mean / (1 - 0.9**count) / np.sqrt(squares / (1 - 0.999**count) + 1e-300)
        return gradient

    return update
