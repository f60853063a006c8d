"""Penalised fits against scikit-learn, exact arithmetic and their optimality conditions."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from app.core.solvers.lasso import lasso_path
from tests.fitting import BY_FOLD, CASES, expected, fit, mixed_table

DATA = mixed_table()
KINDS = ["ridge", "lasso", "elastic_net"]


def peer(kind, strength):
    if kind == "ridge":
        return Ridge(strength, solver="svd")
    return ElasticNet(strength, l1_ratio=1 if kind == "lasso" else 0.5, tol=1e-14, max_iter=10**6)


def random_table(n, p):
    rng = np.random.default_rng(n + p)
    x = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * rng.uniform(0.5, 3, p) + 5
    y = x[:, :4] @ [2, -1, 0.5, 1] + rng.normal(size=n)
    return x, y, {**{f"x{j}": x[:, j] for j in range(p)}, "y": y, "fold": np.arange(n) % 4}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(80, 6), (24, 60)])
def test_agrees_with_scikit_learn_fold_by_fold(kind, standardize, weighted, shape):
    x, y, columns = random_table(*shape)
    w = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else np.ones(len(y))
    strengths = [0.05, 2.0, 0.4]
    penalty = {"kind": kind, "lambda": strengths, "standardize": standardize}
    run = fit(
        {**columns, "w": w},
        "y ~ . - w",
        penalty=penalty,
        cv=BY_FOLD,
        weights={"value": "w"} if weighted else None,
    )

    def trained(rows, strength):
        scaler = StandardScaler(with_std=standardize).fit(x[rows], sample_weight=w[rows])
        return scaler, peer(kind, strength).fit(scaler.transform(x[rows]), y[rows], w[rows])

    for index, strength in enumerate(strengths):
        scaler, model = trained(slice(None), strength)
        slopes = model.coef_ / (scaler.scale_ if standardize else 1)
        assert run.values(index=index)[1:] == approx(slopes, abs=1e-7)
        assert run.predicted(pd.DataFrame(columns), index) == approx(
            model.predict(scaler.transform(x))
        )
        held_out = np.empty(len(y))
        for fold in range(4):
            held = columns["fold"] == fold
            scaler, model = trained(~held, strength)
            held_out[held] = model.predict(scaler.transform(x[held]))
        assert run.scores("cv")[index] == approx(np.average((y - held_out) ** 2, weights=w))


@pytest.mark.parametrize("kind", KINDS)
def test_powers_and_products_are_centred_within_each_fold(kind):
    x, y, errors = DATA[["x", "z"]].to_numpy(), DATA.y.to_numpy(), []
    for fold in range(4):
        held = (DATA.fold == fold).to_numpy()
        steps = StandardScaler(), PolynomialFeatures(2, include_bias=False), StandardScaler()
        model = make_pipeline(*steps, peer(kind, 0.3)).fit(x[~held], y[~held])
        errors += list(y[held] - model.predict(x[held]))
    run = fit(
        DATA, "y ~ poly(x, 2) + poly(z, 2) + x:z", penalty={"kind": kind, "lambda": 0.3}, cv=BY_FOLD
    )
    assert run.scores("cv") == approx([np.mean(np.square(errors))])


@pytest.mark.parametrize("kind", KINDS)
def test_neither_origin_nor_units_nor_spelling_matters(kind):
    other = DATA.assign(x=1e3 * DATA.x + 1.7e9, g=DATA.g.map({"a": "z", "b": "m", "c": "d"}))
    spec = {"penalty": {"kind": kind, "lambda": [0.01, 1]}, "cv": BY_FOLD}
    one, two = (fit(data, "y ~ g*poly(x, 3) + h", **spec) for data in (DATA, other))
    assert two.scores("cv") == approx(one.scores("cv"))
    assert {"g[a]", "g[b]", "g[c]"} <= one.coefficients().keys()


def test_reported_coefficients_reproduce_the_predictions():
    run = fit(
        DATA,
        "y ~ 0 + g + poly(x, 2) + g:z",
        penalty={"kind": "ridge", "lambda": 3, "exempt": ["g"]},
    )
    b = run.coefficients()
    by_hand = [
        b[f"g[{r.g}]"] + b["x"] * r.x + b["x^2"] * r.x**2 + b[f"g[{r.g}]:z"] * r.z
        for r in DATA.itertuples()
    ]
    assert run.predicted(DATA) == approx(by_hand)
    assert set(run.values("p")) == {None}


@pytest.mark.parametrize("kind", KINDS)
def test_exempt_terms_survive_any_penalty(kind):
    run = fit(
        DATA, "y ~ C(k) + x + z", penalty={"kind": kind, "lambda": 1e14, "exempt": ["k", "x"]}
    )
    assert run.values() == approx([*fit(DATA, "y ~ C(k) + x").values(), 0], abs=1e-8)


def test_raw_powers_of_years_under_ridge_match_exact_arithmetic():
    data = pd.read_csv(CASES / "poly-years/data.csv")
    run = fit(
        data, "y ~ poly(year, 5)", penalty={"kind": "ridge", "lambda": 1, "standardize": False}
    )
    with mpmath.workdps(120):
        x = mpmath.matrix([[mpmath.mpf(int(v)) ** k for k in range(6)] for v in data.year])
        beta = mpmath.lu_solve(
            x.T * x + mpmath.diag([0] + [1] * 5), x.T * mpmath.matrix(data.y.tolist())
        )
    assert run.values() == approx([float(b) for b in beta], rel=1e-6, abs=0)


def test_known_answers():
    wanted = expected("ridge-conventions")
    for kind, standardize, key in (
        ("ridge", False, "ridge_raw_columns"),
        ("lasso", True, "lasso_standardised"),
    ):
        penalty = {"kind": kind, "lambda": 2, "standardize": standardize}
        assert fit("ridge-conventions", "y ~ x1 + x2", penalty=penalty).values() == approx(
            wanted[key]
        )
    penalty = {"kind": "ridge", "lambda": [0.01, 0.1, 1, 10]}
    run = fit("scaling-leak-in-cv", "y ~ x1 + x2", penalty=penalty, cv=BY_FOLD)
    assert run.scores("cv") == approx(expected("scaling-leak-in-cv")["cv_mse"])


def test_effective_parameters():
    x, y, columns = random_table(80, 6)
    z = StandardScaler().fit_transform(x)
    trace = np.trace(z @ np.linalg.solve(z.T @ z + 30 * np.eye(6), z.T))
    items = [
        {"formula": "y ~ . - fold", "penalty": {"kind": k, "lambda": v}}
        for k, v in [("ridge", 30), ("lasso", 1)]
    ]
    active = np.count_nonzero(peer("lasso", 1).fit(z, y).coef_)
    assert [c.n_parameters for c in fit(columns, items).candidates] == approx(
        [1 + trace, 1 + active]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_an_automatic_path_runs_from_the_mean_to_least_squares(kind):
    run = fit(DATA, "y ~ poly(x, d) + z", sweep={"d": [1, 2]}, penalty={"kind": kind})
    settings = [c.settings for c in run.candidates]
    assert [s["d"] for s in settings] == [1] * 100 + [2] * 100
    assert [s["lambda"] for s in settings[:100]] == [s["lambda"] for s in settings[100:]]
    ends = fit(DATA, ["y ~ 1", "y ~ poly(x, 2) + z"]).scores("train")
    assert [run.scores("train")[i] for i in (100, 199)] == approx(ends, rel=5e-3)


def test_a_lambda_of_zero_is_least_squares():
    run = fit(DATA, "y ~ g + x", penalty={"kind": "lasso", "lambda": [1, 0]})
    assert run.coefficients("se", index=1) == approx(fit(DATA, "y ~ g + x").coefficients("se"))


@given(
    n=st.integers(2, 30),
    p=st.integers(1, 60),
    seed=st.integers(0, 999),
    ratio=st.sampled_from([0, 0.3, 1]),
)
def test_the_lasso_meets_its_optimality_conditions_on_degenerate_columns(n, p, seed, ratio):
    rng = np.random.default_rng(seed)
    x = rng.integers(-1, 2, (n, p)) + rng.choice([0, 1e-3, 1]) * rng.normal(size=(n, p))
    x = x[:, rng.integers(0, p, p)] * 10.0 ** rng.integers(-1, 2, p)  # with repeats
    y = rng.normal(size=n)
    strengths = np.geomspace(30, 1e-3, 12)
    path = lasso_path(x, y, strengths * ratio, strengths * (1 - ratio), with_df=True)
    assert path.converged
    for beta, strength in zip(path.coefficients.T, strengths, strict=True):
        slope = x.T @ (y - x @ beta) - strength * (1 - ratio) * beta
        assert slope[beta != 0] == approx(strength * ratio * np.sign(beta[beta != 0]), abs=1e-8)
        assert (np.abs(slope) <= strength * ratio + 1e-8).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_an_automatic_path_reaches_least_squares_in_any_units(kind, standardize, unit):
    data = DATA.assign(y=DATA.y * unit, z=DATA.z * 1e4)
    run = fit(data, "y ~ x + z + g", penalty={"kind": kind, "standardize": standardize})
    assert run.scores("train")[-1] == approx(
        fit(data, "y ~ x + z + g").scores("train")[0], rel=1e-3, abs=0
    )


def test_an_exempt_term_may_use_a_sweep_name():
    penalty = {"kind": "lasso", "lambda": [1e308], "exempt": ["poly(x, d)"]}
    run = fit(DATA, "y ~ poly(x, d) + z", sweep={"d": [1, 2]}, penalty=penalty)
    assert run.scores("train") == approx(fit(DATA, ["y ~ x", "y ~ x + x^2"]).scores("train"))
