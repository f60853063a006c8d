"""Least squares against statsmodels, exact arithmetic and known answers."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.interpolate import CubicSpline

from tests.fitting import CASES, expected, fit, mixed_table

DATA = mixed_table()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ x + z", None),
        ("y ~ 0 + x", None),
        ("y ~ g + x - 1", None),
        ("y ~ g*x", None),
        ("y ~ g*h*x", None),
        ("y ~ g + g:x", None),
        ("y ~ x + g:x", None),
        ("y ~ g:x", None),
        ("y ~ 0 + g:h + x", None),
        ("y ~ x*z", None),
        ("y ~ x:z", None),
        ("y ~ x + x:z", None),
        ("y ~ C(k) + x", None),
        ("y ~ (g + h)*x - h:x", None),
        ("y ~ x^3 + x^2 + x", "y ~ I(x**3) + I(x**2) + x"),
        ("y ~ x^2 + x^4", "y ~ I(x**2) + I(x**4)"),
        ("y ~ x:x", "y ~ I(x**2)"),
        ("y ~ 0 + g + poly(x, 2)", "y ~ 0 + g + x + I(x**2)"),
        ("y ~ g*poly(x, 2) + z", "y ~ g*(x + I(x**2)) + z"),
        ("y ~ poly(log(x), 2) + I(x/z)", "y ~ np.log(x) + I(np.log(x)**2) + I(x/z)"),
        ("y ~ I(x > 5) + max(z - 20, 0)", "y ~ I(1.0*(x > 5)) + np.maximum(z - 20, 0)"),
        ("y ~ x^0.5 + e^(-x)", "y ~ np.sqrt(x) + np.exp(-x)"),
        ('y ~ I(g == "b" or x < 2)', 'y ~ I(1.0*((g == "b") | (x < 2)))'),
        ("y ~ . - w - fold - k", "y ~ x + z + g + h"),
        ("y ~ 1", None),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_statsmodels(ours, theirs, weighted):
    run = fit(DATA, ours, weights={"value": "w"} if weighted else None)
    peer = smf.wls(theirs or ours, DATA, weights=DATA.w if weighted else 1).fit()
    order, peer_order = np.argsort(run.values()), np.argsort(peer.params.to_numpy())
    bounds = peer.conf_int()
    wanted = {"estimate": peer.params, "se": peer.bse, "t": peer.tvalues, "p": peer.pvalues}
    for field, values in {**wanted, "lower": bounds[0], "upper": bounds[1]}.items():
        assert np.array(run.values(field))[order] == approx(values.to_numpy()[peer_order], rel=1e-7)
    statistics = run.statistics()
    assert statistics.df_residual == peer.df_resid
    assert statistics.sigma == approx(peer.scale**0.5)
    assert statistics.aic == approx(peer.aic + 2)  # statsmodels does not count sigma
    assert statistics.bic == approx(peer.bic + np.log(len(DATA)))
    assert run.scores("train", "r2") == approx([1 - peer.ssr / peer.centered_tss], abs=1e-12)
    band = peer.get_prediction().summary_frame(0.1)
    for interval, column in ("prediction", "obs_ci_upper"), ("confidence", "mean_ci_upper"):
        found = run.predict(DATA, level=0.9, interval=interval)
        assert [p.upper for p in found] == approx(band[column].tolist())


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ x*h", "Intercept|x|h[yes]|x:h[yes]"),
        ("y ~ h:x + z", "Intercept|z|h[no]:x|h[yes]:x"),
        ("y ~ x^2 + x", "Intercept|x^2|x"),
        ("y ~ 0 + C(k) + h", "k[2]|k[10]|k[30]|h[yes]"),
        ("y ~ I(x**2) + log(z)^2 + I(x/z)", "Intercept|x^2|log(z)^2|I(x/z)"),
        ("y ~ h + h:poly(x, 2)", "Intercept|h[yes]|h[no]:x|h[yes]:x|h[no]:x^2|h[yes]:x^2"),
        ("y ~ spline(x, 2)", "Intercept|spline(x, 2)[1]|spline(x, 2)[2]"),
    ],
)
def test_coefficient_names(formula, names):
    assert list(fit(DATA, formula).coefficients()) == names.split("|")


def exact_polynomial(x, y, degree):
    with mpmath.workdps(900):
        design = mpmath.matrix([[mpmath.mpf(v) ** k for k in range(degree + 1)] for v in x])
        inverse = (design.T * design) ** -1
        beta = inverse * design.T * mpmath.matrix(y)
        variance = mpmath.norm(mpmath.matrix(y) - design * beta) ** 2 / (len(x) - degree - 1)
        errors = [float(mpmath.sqrt(variance * inverse[k, k])) for k in range(degree + 1)]
        return [float(b) for b in beta], errors


@given(
    origin=st.sampled_from([0, -7, 2000, 1.7e9]),
    unit=st.sampled_from([1e-9, 1, 1e10]),
    degree=st.integers(1, 10),
    noise=st.sampled_from([1e-4, 1, 1e6]),
    seed=st.integers(0, 99),
)
def test_polynomials_keep_13_digits_in_any_units(origin, unit, degree, noise, seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 20, 30)
    x, y = (
        ((origin + t) * unit).tolist(),
        (np.polyval([1] * 4, t) + noise * rng.normal(size=30)).tolist(),
    )
    run = fit({"x": x, "y": y}, f"y ~ poly(x, {degree})")
    estimates, errors = exact_polynomial(x, y, degree)
    assert run.values() == approx(estimates, rel=1e-13, abs=0)
    assert run.values("se") == approx(errors, rel=1e-6, abs=0)


def test_training_loss_never_rises_with_degree_on_years():
    run = fit("poly-years", "y ~ poly(year, k)", sweep={"k": list(range(1, 21))})
    sse = run.scores("train", "sse")
    assert sse[:8] == approx(expected("poly-years")["rss_degree_1_to_8"])
    assert sse == sorted(sse, reverse=True)
    assert [c.n_parameters for c in run.candidates] == list(range(2, 22))


def test_a_date_counts_in_days():
    hours = np.arange(40) * 7
    stamps = pd.Timestamp("2024-02-20") + pd.to_timedelta(hours, "h")
    run = fit({"at": stamps, "y": 3 + 2 * hours / 24}, "y ~ at")
    assert run.coefficients()["at"] == approx(2)
    assert run.predicted([{"at": "2024-02-21T12:00:00+12:00"}]) == approx([5])


def test_a_spline_is_the_natural_cubic_with_knots_at_quantiles():
    knots = np.quantile(DATA.x, np.linspace(0, 1, 5))
    cardinal = CubicSpline(knots, np.eye(5), bc_type="natural")
    curve = np.linalg.lstsq(cardinal(DATA.x), DATA.y)[0]
    run = fit(DATA, "y ~ spline(x, 4)")
    assert run.predicted(DATA) == approx(cardinal(DATA.x) @ curve)
    beyond = (cardinal(knots[-1]) + 5 * cardinal(knots[-1], 1)) @ curve
    assert run.predicted([{"x": knots[-1] + 5}]) == approx([beyond])


def test_a_repeated_column_is_named_and_guards_predictions():
    run, wanted = fit("rank-deficient", "y ~ online + store + total"), expected("rank-deficient")
    assert (run.values(), run.values("se")) == (approx(wanted["coef"]), approx(wanted["se"]))
    assert run.statistics().df_residual == wanted["df_resid"]
    assert "`total` = `online + store`" in run.notes(0)["aliased"]
    kept, broken = run.predict([{"online": 10, "store": 10, "total": total} for total in (20, 5)])
    assert kept.value == approx(wanted["prediction_10_10_20"])
    assert (broken.value, broken.status) == (None, "not_estimable")


def test_the_square_of_a_repeated_column_is_reported_in_raw_units():
    data = DATA.assign(total=DATA.x + DATA.z)
    peer = smf.ols("y ~ x + z + I(total**2)", data).fit()
    run = fit(data, "y ~ x + z + total + total^2")
    for field, wanted in ("estimate", peer.params), ("se", peer.bse):
        assert run.values(field) == approx([*wanted[:3], None, wanted.iloc[3]])


def test_more_columns_than_rows_keeps_the_first():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(6, 12)), columns=list("yabcdfgijklm"))
    run = fit(data, "y ~ .")
    assert run.values() == approx(
        [*smf.ols("y ~ a + b + c + d + f", data).fit().params, *[None] * 6]
    )


def test_figures_that_do_not_exist_are_null_with_a_note():
    saturated, flat = fit("nan-in-json", "y ~ poly(x, 3)"), fit("nan-in-json", "flat ~ x")
    assert saturated.values() == approx(expected("nan-in-json")["saturated"]["raw_coef"])
    assert (saturated.values("se"), saturated.statistics().aic) == ([None] * 4, None)
    assert "no_residual_df" in saturated.notes(0)
    assert (flat.values(), flat.scores("train", "r2")) == ([5, 0], [None])
    assert "constant_target" in flat.notes()


@pytest.mark.parametrize(("kind", "key"), [("precision", "precision"), ("count", "counts")])
def test_weights_of_zero_drop_rows_and_counts_add_them(kind, key):
    run = fit("weights-and-df", "y ~ x", weights={"value": "w", "kind": kind})
    wanted = expected("weights-and-df")[key]
    assert (run.statistics().n, run.statistics().df_residual) == (wanted["n"], wanted["df"])
    assert run.values("se") == approx(wanted["se"])
    assert "zero_weight" in run.notes()


def test_counts_equal_repeated_rows():
    data = DATA.assign(w=np.ceil(DATA.w).astype(int))
    counted = fit(data, "log(y) ~ x", weights={"value": "w", "kind": "count"})
    repeated = fit(data.loc[data.index.repeat(data.w)], "log(y) ~ x")
    assert dict(counted.statistics()) == approx(dict(repeated.statistics()))
    assert dict(counted.candidates[0].train) == approx(dict(repeated.candidates[0].train))


def test_known_errors_are_absolute():
    run = fit("known-sigma", "y ~ x", weights={"value": "sd", "kind": "sd"})
    assert run.values("se") == approx(expected("known-sigma")["se_absolute"])


def test_the_weight_rule_applies_to_a_new_row():
    run = fit("weighted-calibration", "area ~ conc", weights={"value": "1/conc^2"})
    (found,) = run.predict([{"conc": 500}])
    assert [found.lower, found.upper] == approx(expected("weighted-calibration")["pi95_at_500"])


def test_a_log_target_is_judged_in_its_own_units():
    run, wanted = fit("log-target", ["y ~ x", "log(y) ~ x"]), expected("log-target")["log_model"]
    assert run.scores("train", "rmse")[1] == approx(wanted["rmse_original_units"])
    assert run.statistics(1).aic == approx(wanted["aic_corrected"])
    (found,) = run.predict([{"x": 8}], index=1)
    assert [found.value, found.lower, found.upper] == approx(
        [wanted["median_at_8"], *wanted["pi95_at_8"]]
    )
    assert run.summary.selected == 0


@pytest.mark.parametrize(
    ("target", "forward", "back"),
    [
        ("sqrt(y)", np.sqrt, np.square),
        ("1/y", np.reciprocal, np.reciprocal),
        ("log10(2*y + 1)", lambda y: np.log10(2 * y + 1), lambda z: (10**z - 1) / 2),
        ("I(100 - y^2)", lambda y: 100 - y**2, lambda z: np.sqrt(100 - z)),
        ("-log1p(y/3)", lambda y: -np.log1p(y / 3), lambda z: 3 * np.expm1(-z)),
    ],
)
def test_transformed_targets(target, forward, back):
    run, peer = fit(DATA, f"{target} ~ x"), smf.ols("t ~ x", DATA.assign(t=forward(DATA.y))).fit()
    assert run.scores("train") == approx([np.mean((DATA.y - back(peer.fittedvalues)) ** 2)])
    slopes = (forward(DATA.y + 1e-5) - forward(DATA.y - 1e-5)) / 2e-5
    assert run.statistics().aic == approx(peer.aic + 2 - 2 * np.log(np.abs(slopes)).sum())


def test_headers_in_any_script():
    run = fit("column-names-and-gbk", "吸光度 ~ `浓度（mg/L）` + `Room Temp ℃` + class")
    assert run.scores("train", "sse") == approx([expected("column-names-and-gbk")["rss"]])
    assert (
        list(fit({"उम्र": [1, 2, 4], "a`b": [3, 1, 2]}, "`a``b` ~ उम्र").coefficients())[1] == "उम्र"
    )


@pytest.mark.parametrize(
    ("source", "formula"),
    [
        (pd.read_csv(CASES / "rounded-equation/data.csv"), "y ~ poly(year, 3)"),
        (pd.read_csv(CASES / "poly-years/data.csv"), "y ~ poly(year, 14)"),
        (DATA, "y ~ g*poly(x, 2) + C(k)"),
    ],
)
def test_the_equation_as_shown_reproduces_the_curve(source, formula):
    run = fit(source, formula)
    typed = source.eval(run.equation().split(" = ", 1)[1].replace("^", "**"), engine="python")
    assert typed.to_numpy() == approx(run.predicted(source), abs=1e-3 * source.y.std())


def test_one_known_error_for_all_rows():
    known, plain = fit(DATA, "y ~ x", weights={"value": "0.5", "kind": "sd"}), fit(DATA, "y ~ x")
    assert known.values("se") == approx(
        np.array(plain.values("se")) * 0.5 / plain.statistics().sigma
    )


def test_a_missing_interval_is_explained():
    (found,) = fit(DATA, "y ~ x", weights={"value": "w"}).predict([{"x": 3}])
    assert (found.status, found.lower) == ("ok", None)
    assert "positive value of `w`" in found.message


def test_a_power_that_rounds_to_a_line_is_named_as_one():
    run = fit(DATA.assign(t=1.7e9 + 400 * DATA.x), "y ~ t + t^3")
    assert "Intercept + " in run.notes(0)["aliased"] and "*t`" in run.notes(0)["aliased"]


@pytest.mark.parametrize("unit", [1e-200, 1e150])
def test_a_repeated_power_that_floats_cannot_hold_still_predicts(unit):
    x, y = np.tile([1.0, 2, 3], 4), np.tile([5.0, 1, 4], 4) + np.repeat([-1, 1, 2, -2], 3)
    run = fit({"x": x * unit, "y": y}, "y ~ poly(x, 3)")
    assert "`x^3` is a combination of earlier terms" in run.notes(0)["aliased"]
    assert run.predicted([{"x": 2 * unit}]) == approx([1])
    assert run.values() == [None] * 4
