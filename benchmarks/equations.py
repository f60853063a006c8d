"""Equations, and the grid solver."""

import statistics
import time
from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from benchmarks.harness import Measurement, Race, as_csv
from tests.server import Server

ROWS = 1_000_000
NO_FOLDS = {"cv": None, "test": None}
AXIS = {"from": -2, "to": 2, "step": 0.01}
GRID = {"method": "grid", "ranges": {"a": AXIS, "b": AXIS}}


def races(server: Server, rng: np.random.Generator) -> Iterator[Race | Measurement]:
    x = rng.uniform(0, 10, ROWS)
    y = 2.5 * np.exp(-0.7 * x) + 0.5 + rng.normal(0, 0.1, ROWS)
    large = server.upload(as_csv({"x": x, "y": y}))

    def estimates(run):
        found = server.get(f"/api/runs/{run['id']}/candidates/0")["coefficients"]
        return [own["estimate"] for own in found]

    yield Race(
        f"an equation from a start, {ROWS:,} rows",
        "`curve_fit`",
        1.5,
        lambda: server.run(large, "y = a*exp(-b*x) + c", start=dict.fromkeys("abc", 1), **NO_FOLDS),
        lambda: curve_fit(lambda x, a, b, c: a * np.exp(-b * x) + c, x, y, [1, 1, 1]),
        lambda run, peer: assert_allclose(estimates(run), peer[0], rtol=1e-6),
    )

    years, heights = [1, 1.5, 2, 2.5, 3], [1, 1.2, 2, 2.2, 2.5]
    plant = server.upload({"x": years, "y": heights})
    yield Race(
        "a grid of 160,000 points, 5 rows",
        "a plain Python loop",
        10,
        lambda: server.run(plant, "y = a*x + b", solver=GRID),
        lambda: plain_grid(years, heights),
        lambda run, peer: assert_allclose(estimates(run), peer),
        repeats=15,
    )
    yield Race(
        f"a grid of 160,000 points, {ROWS:,} rows",
        "our exact fit",
        0.5,
        lambda: server.run(large, "y = a*x + b", solver=GRID, **NO_FOLDS),
        lambda: server.run(large, "y = a*x + b", **NO_FOLDS),
        lambda grid, exact: assert_allclose(estimates(grid), estimates(exact), atol=0.05),
    )

    x = np.linspace(1, 250, 250)
    y = (
        99 * np.exp(-x / 91)
        + 100 * np.exp(-(((x - 112) / 23) ** 2))
        + 74 * np.exp(-(((x - 148) / 20) ** 2))
    )
    peaks = server.upload(as_csv({"x": x, "y": y + rng.normal(0, 2.5, 250)}))
    formula = "y = a*exp(-k*x) + b*exp(-((x - m)/s)^2) + c*exp(-((x - n)/t)^2)"

    def seconds():
        start = time.perf_counter()
        assert server.run(peaks, formula, **NO_FOLDS)["candidates"][0]["train"]["rmse"] < 3
        return time.perf_counter() - start

    work = "two blended peaks on a decay, 8 parameters, no start"
    yield Measurement(work, statistics.median(seconds() for _ in range(3)), 2, " s")


def plain_grid(xs: list[float], ys: list[float]) -> tuple[float, float]:
    best, lowest = (0.0, 0.0), float("inf")
    for i in range(400):
        for j in range(400):
            a, b = -2 + i * 0.01, -2 + j * 0.01
            sse = sum((a * x + b - y) ** 2 for x, y in zip(xs, ys, strict=True))
            if sse < lowest:
                best, lowest = (a, b), sse
    return best
