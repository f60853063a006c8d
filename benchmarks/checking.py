"""Robust errors, learning curves, calibration and take-aways, on small and large tables."""

from collections.abc import Iterator

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from sklearn.model_selection import ShuffleSplit, learning_curve

from benchmarks.fitting import Regression, fit_with_errors
from benchmarks.harness import Measurement, Race, as_csv, route_seconds
from benchmarks.shapes import plain
from tests.server import Server

TAKE_AWAYS = {
    "the slowest export": [
        f"export?format={f}" for f in ("python", "sql", "excel", "latex", "json")
    ],
    "the report": ["report"],
    "every row's measures as CSV": ["tables/rows.csv"],
}


def races(server: Server, rng: np.random.Generator) -> Iterator[Race | Measurement]:
    for n in 1_000_000, 200:
        made, target = Regression(server, rng, n, 20), 2 if n > 1_000 else None
        yield from robust_errors(made, rng, target)
        path = f"/api/runs/{server.run(made.dataset, 'y ~ .')['id']}"
        yield learning(made, path, target)
        for work, routes in TAKE_AWAYS.items():
            seconds = max(route_seconds(server, f"{path}/{route}") for route in routes)
            yield Measurement(f"{work}, {made.shape}", seconds, None, " s")
    yield calibration(server, rng, 1_000)


def robust_errors(made: Regression, rng: np.random.Generator, target) -> Iterator[Race]:
    server, n = made.server, len(made.y)
    sites, design = rng.integers(0, n // 10, n), sm.add_constant(made.x)
    columns = {f"x{j}": own for j, own in enumerate(made.x.T)}
    dataset = server.upload(as_csv(columns | {"y": made.y, "site": sites}))

    def race(name, rule, *covariance):
        def ours():
            return fit_with_errors(server, dataset, "y ~ . - site", standard_errors=rule)

        def peer():
            return sm.OLS(made.y, design).fit("pinv", *covariance).bse

        return Race(f"{name} errors, {made.shape}", "statsmodels", target, ours, peer, _agree, 3)

    yield race("HC3", {"kind": "hc3"}, "HC3")
    yield race("clustered", {"kind": "cluster", "column": "site"}, "cluster", {"groups": sites})


def _agree(ours, peer) -> None:
    assert_allclose(ours, peer, 1e-6)


def learning(made: Regression, path: str, target) -> Race:
    def ours():
        return made.server.get(f"{path}/learning_curve")["points"]

    # The same sizes, with as many splits: one for a large table, and 25 for a small one.
    sizes, is_large = [own["rows"] for own in ours()], len(made.y) > 1_000
    splits = ShuffleSplit(1 if is_large else 25, train_size=sizes[-1], test_size=sizes[-1] // 8)
    options = {"train_sizes": sizes, "cv": splits, "scoring": "neg_root_mean_squared_error"}
    return Race(
        f"a learning curve, {made.shape}",
        "`learning_curve`",
        target,
        ours,
        lambda: learning_curve(plain(), made.x, made.y, **options),
        lambda own, peer: assert_allclose(
            own[-1]["train"], -peer[1][-1].mean(), 0.01 if is_large else 0.15
        ),
        repeats=3,
    )


def calibration(server: Server, rng: np.random.Generator, unknowns: int) -> Race:
    def curve(x, bottom, top, h, middle):
        return bottom + (top - bottom) * x**h / (middle**h + x**h)

    x = np.repeat([0, 1, 2, 4, 8, 16, 32, 64, 128], 3)
    y = curve(x, 0.1, 2.3, 1.4, 12) + rng.normal(0, 0.02, len(x))
    formula = "y = bottom + (top - bottom)*x^h/(middle^h + x^h)"
    path = f"/api/runs/{server.run(server.upload(as_csv({'x': x, 'y': y})), formula)['id']}"
    theta = {c["name"]: c["estimate"] for c in server.get(f"{path}/candidates/0")["coefficients"]}
    values = rng.uniform(0.3, 2, unknowns).tolist()
    return Race(
        f"read {unknowns:,} values off a 4PL, with intervals",
        "`brentq`, with no intervals",
        None,
        lambda: server.json("POST", f"{path}/invert", json={"values": values})["predictions"],
        lambda: [brentq(lambda x, v=value: curve(x, **theta) - v, 0, 128) for value in values],
        lambda ours, peer: _agree([own["value"] for own in ours], peer),
    )
