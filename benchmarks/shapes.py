"""Awkward shapes, each beside the fastest peer that gives the same outputs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from benchmarks.fitting import FIVE_FOLDS, NO_FOLDS, Regression, fit_with_errors
from benchmarks.harness import Race, as_csv
from tests.server import Server

SCORED = {"cv": 5, "scoring": "neg_mean_squared_error", "return_train_score": True}
PEER = '`Ridge(solver="cholesky")`'


def plain() -> Ridge:
    return Ridge(1e-9, solver="cholesky")


def races(server: Server, rng: np.random.Generator) -> Iterator[Race]:
    tall = Regression(server, rng, 1_000_000, 20)
    yield single(tall)
    yield leave_one_out(tall)
    yield from variations(server, rng, 1_000_000)
    for p in 100, 1_000:
        broad = Regression(server, rng, 100_000, p)
        yield single(broad, repeats=5)
        yield cross_validated(broad, target=2)
    wide = Regression(server, rng, 20_000, 2_000)
    yield single(wide, repeats=3)
    yield with_errors(server, wide.dataset, "y ~ .", wide.shape, sm.add_constant(wide.x), wide.y)
    yield cross_validated(wide, repeats=1)
    del broad, wide
    both = Regression(server, rng, 100_000, 2_000)
    yield single(both, repeats=1)
    yield cross_validated(both, target=2, repeats=1)
    yield from many_levels(server, rng, 200_000, 500)


def single(made: Regression, repeats: int = 9) -> Race:
    return Race(
        f"one fit, no folds, {made.shape}",
        PEER,
        1,
        lambda: made.server.run(made.dataset, "y ~ .", **NO_FOLDS),
        lambda: plain().fit(made.x, made.y),
        lambda run, peer: made.same_slopes(run, 0, peer, 1e-8),
        repeats=repeats,
    )


def with_errors(server: Server, dataset, formula: str, shape: str, design, y) -> Race:
    return Race(
        f"one fit with standard errors, no folds, {shape}",
        "statsmodels' `OLS`",
        2,
        lambda: fit_with_errors(server, dataset, formula),
        lambda: sm.OLS(y, design).fit().bse,
        lambda own, peer: assert_allclose(own, peer, 1e-8),
        repeats=1,
    )


def cross_validated(made: Regression, target: float | None = None, repeats: int = 3) -> Race:
    def agree(run, peer):
        train, held = (run["candidates"][0][part]["mse"] for part in ("train", "cv"))
        assert_allclose(held, -peer["test_score"].mean(), 0.03)
        # With many rows, training errors would pass that too.
        assert 0.1 < (held - train) / (peer["train_score"] - peer["test_score"]).mean() < 10

    return Race(
        f"five folds, {made.shape}",
        f"{PEER}, cross-validated",
        target,
        lambda: made.server.run(made.dataset, "y ~ .", **FIVE_FOLDS),
        lambda: cross_validate(plain(), made.x, made.y, **SCORED),
        agree,
        repeats=repeats,
    )


def leave_one_out(made: Regression) -> Race:
    return Race(
        f"leave-one-out, {made.shape}",
        "`RidgeCV`",
        2,
        lambda: made.server.run(made.dataset, "y ~ .", cv={"kind": "loo"}, test=None),
        lambda: RidgeCV([1e-6]).fit(made.x, made.y),
        lambda run, peer: assert_allclose(
            run["candidates"][0]["cv"]["mse"], -peer.best_score_, 1e-6
        ),
        repeats=9,
    )


def _same_errors(run, peer) -> None:
    """The two deal their folds differently, so held-out errors agree only roughly."""
    found = [run["candidates"][0][part]["mse"] for part in ("train", "cv")]
    assert_allclose(found, [-peer["train_score"].mean(), -peer["test_score"].mean()], 0.01)


def variations(server: Server, rng: np.random.Generator, n: int) -> Iterator[Race]:
    x, w = rng.normal(size=(n, 10)), rng.uniform(0.5, 2, n)
    y = np.exp(x.sum(axis=1) / 8 + np.sin(x[:, 0]) / 3 + rng.normal(0, 0.1, n))
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, w=w, gappy=np.where(w < 0.65, np.nan, w))
    dataset, terms = server.upload(as_csv(dict(table))), " + ".join(table.columns[:10])

    def race(work, formula, peer, **spec):
        def ours():
            return server.run(dataset, formula, **FIVE_FOLDS, **spec)

        return Race(
            f"{work}, {n:,} × 10", f"{PEER}, cross-validated", 2, ours, peer, _same_errors, 3
        )

    def without_gaps():
        complete = table.dropna()
        return cross_validate(plain(), complete.drop(columns=["y", "w"]), complete.y, **SCORED)

    def weighted():
        return cross_validate(plain(), x, y, params={"sample_weight": w}, **SCORED)

    logged = TransformedTargetRegressor(plain(), func=np.log, inverse_func=np.exp)
    curved = make_pipeline(SplineTransformer(5, knots="quantile", include_bias=False), plain())
    yield race("weights", f"y ~ {terms}", weighted, weights={"value": "w"})
    yield race("missing values", f"y ~ {terms} + gappy", without_gaps)
    yield race("a log target", f"log(y) ~ {terms}", lambda: cross_validate(logged, x, y, **SCORED))
    splines = " + ".join(f"spline(x{j}, 6)" for j in range(2))
    spline_race = race(
        "two splines", f"y ~ {splines}", lambda: cross_validate(curved, x[:, :2], y, **SCORED)
    )
    spline_race.work, spline_race.repeats = f"two splines, {n:,} rows", 1
    yield spline_race


def many_levels(server: Server, rng: np.random.Generator, n: int, levels: int) -> Iterator[Race]:
    codes, x = rng.integers(0, levels, n), rng.normal(size=n)
    y = rng.normal(size=levels)[codes] + rng.normal(size=levels)[codes] * x + rng.normal(size=n)
    dataset = server.upload(as_csv({"g": [f"g{code:04}" for code in codes], "x": x, "y": y}))

    def peer():
        places = np.arange(n), codes
        design = sparse.hstack([sparse.csr_array((own, places)) for own in (np.ones(n), x)], "csr")
        return cross_validate(LinearRegression(fit_intercept=False), design, y, **SCORED)

    shape, dummies = f"a slope for each of {levels} levels, {n:,} rows", np.eye(levels)[codes, 1:]
    dense = np.c_[np.ones(n), dummies, x, dummies * x[:, None]]
    yield with_errors(server, dataset, "y ~ g*x", shape, dense, y)
    yield Race(
        shape,
        "sparse `LinearRegression`, with no standard errors",
        None,
        lambda: server.run(dataset, "y ~ g*x", **FIVE_FOLDS),
        peer,
        _same_errors,
        repeats=1,
    )
