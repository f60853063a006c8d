"""Robust errors against statsmodels, coverage by simulation, and extrapolation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from app.errors import SpecError
from tests.fitting import Fitted, expected, fit, in_memory, mixed_table

HC3 = {"kind": "hc3"}
BY_SITE = {"kind": "cluster", "column": "site"}


@pytest.fixture(scope="module")
def data():
    return mixed_table(20_000).assign(site=np.arange(20_000) // 7 % 300)


@pytest.mark.parametrize("rows", [120, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rule", [HC3, BY_SITE])
def test_robust_errors_match_statsmodels(data, rows, weighted, rule):
    data = data[:rows]
    weights = {"value": "w"} if weighted else None
    ours = fit(data, "y ~ g*x + x^2", standard_errors=rule, weights=weights)
    roots = np.sqrt(data.w.to_numpy()) if weighted else np.ones(rows)
    plain = smf.ols("y ~ g*x + I(x**2)", data)
    design = pd.DataFrame(plain.exog * roots[:, None], columns=plain.exog_names)
    options = {"cov_type": "HC3"}
    if rule is BY_SITE:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": data.site}}
    peer = sm.OLS(plain.endog * roots, design).fit(use_t=True, **options)
    names = [name.replace("T.", "").replace("I(x ** 2)", "x^2") for name in plain.exog_names]
    for field, wanted in ("se", peer.bse), ("upper", peer.conf_int()[1]):
        assert ours.coefficients(field) == pytest.approx(dict(zip(names, wanted, strict=True)))


@pytest.mark.parametrize("rule", [HC3, BY_SITE])
def test_robust_errors_of_counts_and_equations(data, rule):
    data = data[:120].assign(times=np.arange(120) % 3 + 1)
    counts = {"value": "times", "kind": "count"}
    repeated = fit(data.loc[data.index.repeat(data.times)], "y ~ x", standard_errors=rule)
    for formula in "y ~ x", "y = a + b*x":
        counted = fit(data, formula, standard_errors=rule, weights=counts)
        assert counted.values("se") == pytest.approx(repeated.values("se"))


def test_a_row_of_leverage_one_has_no_robust_error():
    run = fit("leverage-one", "y ~ x + g", standard_errors=HC3)
    errors = run.coefficients("se")
    assert (errors["x"], errors["g[b]"]) == (
        pytest.approx(expected("leverage-one")["hc3_se_x"]),
        None,
    )
    assert "leverage_one" in run.notes(0)


def test_clusters_must_exist(data):
    for column, words in ("sit", "did you mean `site`"), ("one", "one value"):
        with pytest.raises(SpecError, match=words):
            fit(data[:50].assign(one=1), "y ~ x", standard_errors={**BY_SITE, "column": column})


def draw(rng, n, p):
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    table = {f"x{j}": x[:, j] for j in range(p)}
    u, noise, signal = rng.uniform(1, 10, n), rng.normal(size=n), x[:, :3].sum(axis=1)
    return table | {
        "u": u,
        "plain": signal + noise,
        "skewed": np.exp(0.3 * (signal + noise)),
        "widening": 3 * u * (1 + 0.1 * noise),
        "saturating": 20 * u / (3 + u) + noise,
    }


def inputs(p):
    return " + ".join(f"x{j}" for j in range(p))


RIDGE, LASSO = {"kind": "ridge"}, {"kind": "lasso"}
FOLDS = {"kind": "kfold", "folds": 5}


@pytest.mark.parametrize(
    ("formula", "n", "spec"),
    [
        (f"plain ~ {inputs(3)}", 15, {}),
        (f"plain ~ {inputs(3)}", 40, {"standard_errors": HC3}),
        (f"log(skewed) ~ {inputs(3)}", 20, {}),
        ("widening ~ u", 20, {"weights": {"value": "1/u^2"}}),
        ("widening ~ u", 30, {"weights": {"value": "1/widening^2"}}),
        ("saturating = a*u/(k + u)", 20, {"start": {"a": 20, "k": 3}}),
        (f"plain ~ {inputs(20)}", 50, {"penalty": RIDGE, "cv": FOLDS}),
        (
            f"plain ~ {inputs(20)}",
            50,
            {"penalty": {**LASSO, "lambda": [1, 0.2, 0.05]}, "cv": FOLDS},
        ),
        (f"plain ~ {inputs(60)}", 40, {"penalty": {**RIDGE, "lambda": 30}}),
        (f"log(skewed) ~ {inputs(10)}", 40, {"penalty": {**RIDGE, "lambda": 20}, "cv": FOLDS}),
    ],
)
def test_95_percent_intervals_cover_93_to_97_percent(formula, n, spec):
    rng, hits = np.random.default_rng(1), []
    target, p = formula.split()[0].removeprefix("log(").strip(")"), max(formula.count("x"), 3)
    for _ in range(150):
        run, new = fit(in_memory(draw(rng, n, p)), formula, **spec), pd.DataFrame(draw(rng, 30, p))
        found = run.predict(new.drop(columns=target), run.summary.selected)
        hits += [own.lower <= y <= own.upper for own, y in zip(found, new[target], strict=True)]
    assert 0.93 <= np.mean(hits) <= 0.97


def test_a_ridge_band_is_its_posterior():
    data, strength = mixed_table(), 40
    run = fit(data, "y ~ x + z", penalty={**RIDGE, "lambda": strength, "standardize": False})
    design, row = sm.add_constant(data[["x", "z"]]).to_numpy(), np.array([1, 12, 5])
    covariance = np.linalg.inv(design.T @ design + np.diag([0, strength, strength]))
    bands = (
        run.predict([{"x": 12, "z": 5}], interval=own)[0] for own in ("confidence", "prediction")
    )
    narrow, wide = (band.upper - band.value for band in bands)
    reach = row @ covariance @ row
    assert (narrow / wide) ** 2 == pytest.approx(reach / (1 + reach))
    assert set(run.values("p")) == {None}


@pytest.mark.parametrize(
    ("formula", "spec"),
    [
        ("price ~ area + rooms", {}),
        ("price ~ area + rooms", {"penalty": {**RIDGE, "lambda": 50}}),
        ("price ~ area + rooms", {"penalty": {**LASSO, "lambda": 5}}),
        ("price ~ area + rooms", {"solver": {"method": "gradient"}}),
        ("price = a*area^b + c*rooms", {}),
    ],
)
def test_a_combination_far_from_all_rows_is_extrapolation(formula, spec):
    run = fit("hidden-extrapolation", formula, **spec)
    rows = [{"area": 100, "rooms": 4}, {"area": 40, "rooms": 1.3}, {"area": 50, "rooms": 5.5}]
    found = run.predict(rows)
    assert [own.status for own in found] == ["ok", "ok", "extrapolation"]
    assert all(own.lower < own.value < own.upper for own in found)


def test_a_large_table_s_own_rows_are_no_extrapolation(data):
    data = data.assign(z=data.z + 3 * data.x, h=np.where(data.index % 5000 == 17, "rare", data.h))
    run = Fitted(data, "y ~ x + z + g + h")
    assert {own.status for own in run.predict(data)} == {"ok"}
    run = Fitted(data.assign(z=data.z / 20 + 3 * data.x), "y ~ x + z")
    assert run.predict([{"x": 2, "z": 25}])[0].status == "extrapolation"


def test_no_row_of_a_broad_table_that_is_measured_whole_is_extrapolation():
    x = np.random.default_rng(0).normal(size=(3_000, 100))
    for row in range(5):
        table = pd.DataFrame(x * np.where(np.arange(3_000) == row, 3, 1)[:, None]).add_prefix("x")
        run = fit(in_memory(table.assign(y=np.sin(table.index))), "y ~ .")
        assert run.predict(table.iloc[[row]])[0].status == "ok"
