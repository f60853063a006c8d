"""Equations, from a start and from none."""

from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from benchmarks.fitting import NO_FOLDS, estimates
from benchmarks.harness import Measurement, Race, as_csv, typical_seconds
from tests.server import Server

ROWS = 1_000_000


def races(server: Server, rng: np.random.Generator) -> Iterator[Race | Measurement]:
    x = rng.uniform(0, 10, ROWS)
    y = 2.5 * np.exp(-0.7 * x) + 0.5 + rng.normal(0, 0.1, ROWS)
    large = server.upload(as_csv({"x": x, "y": y}))

    yield Race(
        f"an equation from a start, {ROWS:,} rows",
        "`curve_fit`",
        1.5,
        lambda: server.run(large, "y = a*exp(-b*x) + c", start=dict.fromkeys("abc", 1), **NO_FOLDS),
        lambda: curve_fit(lambda x, a, b, c: a * np.exp(-b * x) + c, x, y, [1, 1, 1]),
        lambda run, peer: assert_allclose(estimates(server, run), peer[0], rtol=1e-6),
    )

    x = np.linspace(1, 250, 250)
    y = (
        99 * np.exp(-x / 91)
        + 100 * np.exp(-(((x - 112) / 23) ** 2))
        + 74 * np.exp(-(((x - 148) / 20) ** 2))
    )
    peaks = server.upload(as_csv({"x": x, "y": y + rng.normal(0, 2.5, 250)}))
    formula = "y = a*exp(-k*x) + b*exp(-((x - m)/s)^2) + c*exp(-((x - n)/t)^2)"

    def fit():
        assert server.run(peaks, formula, **NO_FOLDS)["candidates"][0]["train"]["rmse"] < 3

    work = "two blended peaks on a decay, 8 parameters, no start"
    yield Measurement(work, typical_seconds(fit), 2, " s")
