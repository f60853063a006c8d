"""Equations against SciPy, exact derivatives, and curves whose parameters are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import curve_fit

from app.core.equations.catalogue import CATALOGUE, catalogue
from app.core.equations.program import Program
from app.errors import SpecError
from tests.fitting import BY_FOLD, Fitted, expected, fit, mixed_table, plan_for

DATA = mixed_table()
DECAY = "y = a*exp(-k*x) + c"

# For x from 0.2 to 10. Each formula is fitted with no start, in several units.
TRUTHS = {
    "Straight line": {"a": 2, "b": -3},
    "Exponential growth": {"a": 2, "k": 0.4},
    "Exponential decay": {"a": 5, "k": 0.7, "c": 1},
    "Two-phase decay": {"a1": 6, "k1": 2.5, "a2": 3, "k2": 0.3, "c": 1},
    "Rise to a plateau": {"a": 4, "k": 0.5},
    "Power law": {"a": 3, "b": -0.6},
    "Logarithm": {"a": 2, "b": 1},
    "Logistic": {"top": 8, "k": 1.5, "mid": 6},
    "Gompertz": {"top": 8, "k": 0.9, "mid": 3},
    "Michaelis–Menten": {"Vmax": 9, "Km": 1.5},
    "Hill": {"top": 3, "h": 2.5, "ec50": 4},
    "Four-parameter logistic (4PL)": {"bottom": 5, "top": 1, "h": 3, "ec50": 2},
    "Five-parameter logistic (5PL)": {"top": 4, "bottom": 1, "c": 2, "h": 3, "g": 0.6},
    "Gaussian peak": {"a": -4, "mid": 7, "s": 0.25, "c": 9},
    "Lorentzian peak": {"a": 4, "mid": 3, "w": 0.3, "c": 1},
    "Sine": {"a": 2, "period": 0.7, "phase": 2.5, "c": 1},
    "Damped oscillation": {"a": 3, "k": 0.3, "period": 1.3, "phase": -1, "c": 0.5},
    "Arrhenius": {"a": 50, "b": 9},
    "Broken line": {"a": 1, "b": 0.5, "c": -2, "knot": 6.5},
}
OTHERS = {
    "A*k1/(k2 - k1)*(exp(-k1*x) - exp(-k2*x))": {"A": 5, "k1": 2, "k2": 0.4},
    "V*x/(K + x*(1 + x/Ki))": {"V": 9, "K": 1, "Ki": 4},
    "a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2) + c + d*x": {
        "a": 4,
        "m": 3,
        "s": 0.5,
        "b": 2,
        "n": 4.5,
        "t": 0.8,
        "c": 1,
        "d": 0.1,
    },
    "a*sin(u*x + p) + b*sin(v*x + q)": {"a": 2, "u": 3, "p": 1, "b": 1, "v": 7.7, "q": -2},
    "a/sqrt((w^2 - x^2)^2 + (g*x)^2)": {"a": 20, "w": 6, "g": 0.8},
    "a*(1 - exp(-(x/tau)^beta))": {"a": 3, "tau": 4, "beta": 1.7},
    "a*exp(-(log(x) - log(m))^2/(2*s^2))": {"a": 3, "m": 2, "s": 0.4},
    "lo + (hi - lo)/(1 + 10^((le - log10(x))*h))": {"lo": 1, "hi": 5, "le": 0.3, "h": 2},
    "a + b*tanh((x - m)/w)": {"a": 1, "b": 2, "m": 4, "w": 0.7},
}
CURVES = {**{CATALOGUE[name]: truth for name, truth in TRUTHS.items()}, **OTHERS}


def by_numpy(text, values):
    return pd.eval(
        text.replace("^", "**").replace("max(x - knot, 0)", "(x - knot)*(x > knot)"),
        local_dict={"pi": np.pi, **values},
        engine="python",
    )


def noisy(text, truth, seed=0, n=120):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0.2, 10, n))
    curve = by_numpy(text, {"x": x, **truth})
    return x, curve, curve + rng.normal(0, 0.01 * np.ptp(curve), n)


def test_the_catalogue_is_covered_and_avoids_column_names():
    assert TRUTHS.keys() == CATALOGUE.keys()
    assert catalogue("`t 1`", "a", {"a", "t 1"})[1].formula == "a = a_*exp(k*`t 1`)"


@pytest.mark.parametrize("text", CURVES)
@settings(max_examples=3)
@given(
    seed=st.integers(0, 999),
    x_unit=st.sampled_from([1e-9, 1e10, 1]),
    y_unit=st.sampled_from([1e6, 1e-12, 1]),
)
def test_no_start_is_needed_in_any_units(text, seed, x_unit, y_unit):
    x, curve, y = noisy(text, CURVES[text], seed)
    run = fit({"x": x * x_unit, "y": y * y_unit}, f"y = {text}")
    assert run.scores("train", "sse")[0] / y_unit**2 <= ((y - curve) ** 2).sum()


@pytest.mark.parametrize(
    "name",
    [
        "Gaussian peak",
        "Lorentzian peak",
        "Sine",
        "Damped oscillation",
        "Four-parameter logistic (4PL)",
    ],
)
def test_among_equivalent_optima_the_usual_one_is_given(name):
    x, _, y = noisy(CATALOGUE[name], TRUTHS[name])
    assert fit({"x": x, "y": y}, f"y = {CATALOGUE[name]}").coefficients() == approx(
        TRUTHS[name], rel=0.06
    )


@pytest.mark.parametrize(
    ("text", "speed"),
    [
        ("a*sin(w*t + p) + c", lambda w: w),
        ("a*sin(w*(t - p)) + c", lambda w: w),
        ("a*cos(2*pi*t/w + p) + c", lambda period: 2 * np.pi / period),
        ("a*sin(2*pi*w*t) + b*cos(2*pi*w*t) + c", lambda frequency: 2 * np.pi * frequency),
    ],
)
@pytest.mark.parametrize(("n", "gap", "w"), [(10, 0.1, 28.3), (10, 0.1, 14.2), (24, 1, 1.9)])
def test_the_slowest_of_equivalent_waves_is_given(text, speed, n, gap, w):
    t = 1990 + gap * np.arange(n)
    y = 2 * np.sin(w * t + 1) + 3 + np.random.default_rng(0).normal(0, 1e-4, n)
    assert speed(fit({"t": t, "y": y}, f"y = {text}").coefficients()["w"]) == approx(w, rel=1e-3)


def test_uneven_rows_can_show_a_wave_faster_than_their_gaps():
    rng = np.random.default_rng(0)
    t = np.cumsum(rng.uniform(0.9, 1.1, 40))
    run = fit({"t": t, "y": np.sin(3.6 * t + 1) + rng.normal(0, 0.01, 40)}, "y = a*sin(w*t + p)")
    assert run.coefficients()["w"] == approx(3.6, rel=1e-3)


def test_a_start_is_not_swapped_for_an_equivalent_optimum():
    x, _, y = noisy(CATALOGUE["Gaussian peak"], TRUTHS["Gaussian peak"])
    run = fit({"x": x, "y": y}, f"y = {CATALOGUE['Gaussian peak']}", start={"s": -0.3})
    assert run.coefficients()["s"] == approx(-0.25, rel=0.05)


@pytest.mark.parametrize(
    "text",
    [
        *CURVES,
        "abs(a - x)^b + min(a, x, b*x) + tan(a/9)*arctan(b*x) + log1p(a*x)/log2(b + 2) - -a + e^b",
    ],
)
def test_derivatives_are_those_of_the_value(text):
    program = Program(text, {"x"})
    x = np.linspace(0.35, 9.9, 9)
    inputs = [by_numpy(own, {"x": x}) for own in program.inputs]
    theta = np.array(
        [CURVES.get(text, {}).get(name, 1.3 + j) for j, (name, _) in enumerate(program.parameters)],
        float,
    )
    _, slopes = program.run(theta, inputs, range(len(theta)))
    for j, step in enumerate(1e-6 * np.eye(len(theta))):
        change = program.run(theta + step, inputs)[0] - program.run(theta - step, inputs)[0]
        assert slopes[j] + 0 * x == approx(change / 2e-6, rel=1e-5, abs=1e-7)


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def scipy_fit(data, **options):
    return curve_fit(
        decay, data.x, data.y, [5, 0.7, 1], data.w**-0.5, xtol=1e-14, ftol=1e-14, **options
    )


@pytest.mark.parametrize("n", [60, 40_000])
def test_agrees_with_scipy_with_weights_and_folds(n):
    x, _, y = noisy(CATALOGUE["Exponential decay"], TRUTHS["Exponential decay"], n=n)
    data = pd.DataFrame({"x": x, "y": y, "w": 1 + x, "fold": np.arange(n) % 4})
    run = fit(data, [DECAY, "y ~ x"], weights={"value": "w"}, cv=BY_FOLD)
    theta, covariance = scipy_fit(data)
    assert run.values() == approx(theta, rel=1e-6)
    assert run.values("se") == approx(np.sqrt(np.diag(covariance)), rel=1e-5)
    held = [data[data.fold == k] for k in range(4)]
    sse = sum(
        own.w @ (own.y - decay(own.x, *scipy_fit(data.drop(own.index))[0])) ** 2 for own in held
    )
    assert run.scores("cv", "sse")[0] == approx(sse, rel=1e-6)
    assert (run.summary.selected, run.candidates[0].parameters) == (0, ["a", "k", "c"])
    (found,) = run.predict([{"x": 2}], interval="confidence")
    slope = np.array([np.exp(-2 * theta[1]), -2 * theta[0] * np.exp(-2 * theta[1]), 1])
    assert found.upper - found.value == approx(2 * np.sqrt(slope @ covariance @ slope), rel=0.03)

    bounded = fit(data, DECAY, weights={"value": "w"}, bounds={"k": [None, 0.6], "a": [0, None]})
    wanted = curve_fit(lambda x, a, c: decay(x, a, 0.6, c), x, y, [5, 1], data.w**-0.5)
    fixed = fit(data, DECAY, weights={"value": "w"}, bounds={"k": [0.6, 0.6]})
    for own in bounded, fixed:
        assert own.values() == approx([wanted[0][0], 0.6, wanted[0][1]], rel=1e-6)
        assert own.candidates[0].solver.stop == "converged"
    first, last = (approx(error, rel=1e-5) for error in np.sqrt(np.diag(wanted[1])))
    assert fixed.values("se") == [first, None, last]
    assert fixed.statistics().df_residual == n - 2


@pytest.mark.parametrize("cv", [{"kind": "loo"}, {"kind": "kfold"}])
def test_a_linear_equation_equals_its_formula_under_every_rule(cv):
    data = DATA[:70].copy()
    data.loc[3, "g"], data.loc[5, "x"] = "lone", 0
    formulas = ["log(y) = a[g] + b*log(x) + c*z^p", "log(y) ~ 0 + g + log(x) + z^p"]
    run = Fitted(data, formulas, sweep={"p": [2]}, where="z > 14", cv=cv)
    equation, linear = run.candidates
    for part in "train", "cv", "test":
        assert dict(equation.score(part)) == approx(dict(linear.score(part)))
    assert dict(run.statistics(0)) == approx(dict(run.statistics(1)))
    assert run.values("se", 0) == approx(run.values("se", 1))
    assert [p.status for p in run.predict([{"g": "new", "x": 1, "z": 20}])] == ["unseen_category"]


def test_a_parameter_for_each_level_with_a_zero_dose():
    x, g = np.tile(np.r_[0, np.geomspace(0.01, 100, 9)], 2), np.repeat(["a", "b"], 10)
    y = 1 + 4 * x**0.8 / (np.where(g == "a", 0.5, 6) ** 0.8 + x**0.8)
    for text in "lo + (hi - lo)*x^h/(c[g]^h + x^h)", "lo + (hi - lo)/(1 + (c[g]/x)^h)":
        run = fit({"x": x, "g": g, "y": y}, f"y = {text}")
        assert run.coefficients() == approx({"lo": 1, "hi": 5, "h": 0.8, "c[a]": 0.5, "c[b]": 6})
        assert '(0.5*(g == "a") + 6*(g == "b"))' in run.equation()


def test_parameters_that_cannot_be_told_apart():
    run, wanted = (
        Fitted("nls-unidentifiable", "y = a*exp(-k*(t - c))"),
        expected("nls-unidentifiable"),
    )
    assert run.values("se") == [None, approx(wanted["se_k"], rel=1e-5), None]
    assert "`a`, `c`" in run.notes(0)["not_identifiable"]
    assert (run.statistics().df_residual, run.scores("cv", "n")) == (wanted["df"], [10])


def test_a_fit_that_cannot_start_or_finish_says_so():
    run = fit(DATA, ["y ~ x", {"formula": "y = a*log(b - x)", "start": {"a": 1, "b": 2}}])
    assert (run.scores("train")[1], run.summary.selected) == (None, 0)
    assert "no_finite_start" in run.notes(1)
    line = {"x": np.arange(20.0), "y": np.arange(20.0) ** 1.5}
    assert "not_converged" in fit(line, "y = a*(1 - exp(-k*x))", bounds={"a": [0, None]}).notes(0)


def test_a_mistyped_column_is_noted():
    run = fit({"year": [1, 2, 3], "height": [1, 2, 4]}, "height = a*yaer + b")
    assert "did you mean the column `year`?" in run.notes(0)["mistyped_column"]


@pytest.mark.parametrize(
    ("formula", "spec", "advice"),
    [
        ("y = x + z", {}, "no parameter to fit"),
        ("y = a*exp", {}, "is a function"),
        ("y = a*g", {}, "holds text"),
        ("y = a[gg]*x", {}, "did you mean `g`?"),
        ("y = a[g]*x + a", {}, "same category"),
        ("y = a*y", {}, "also an input"),
        ("y ~ x[g]", {}, "only a parameter"),
        ("y = amp*x", {"start": {"apm": 1}}, "did you mean `amp`?"),
        ("y = a*x", {"start": {"a": 1}, "bounds": {"a": [2, 3]}}, "outside its bounds"),
        ("y = a*x", {"bounds": {"a": [3, 2]}}, "lower one first"),
        ("y = a*x", {"penalty": {"kind": "ridge"}}, "takes none"),
        ("y ~ x", {"start": {"x": 1}}, "for equations"),
    ],
)
def test_a_wrong_equation_is_explained(formula, spec, advice):
    with pytest.raises(SpecError) as caught:
        plan_for(DATA, formula, **spec)
    assert advice in caught.value.detail


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n", [4_000, 30_000])
def test_a_narrow_peak_in_a_long_spectrum(seed, n):
    rng, x = np.random.default_rng(seed), np.arange(float(n))
    truth = {"a": 5, "m": rng.uniform(100, n - 100), "s": 1.5, "c": 2}
    y = by_numpy("a*exp(-(x - m)^2/(2*s^2)) + c", {"x": x, **truth}) + rng.normal(0, 0.1, n)
    run = fit({"x": x, "y": y}, "y = a*exp(-(x - m)^2/(2*s^2)) + c")
    assert run.coefficients() == approx(truth, rel=0.1)


def test_far_off_inputs_give_the_errors_of_near_ones():
    rng, t = np.random.default_rng(0), np.arange(60.0)
    y = 3 * np.exp(0.02 * t) + rng.normal(0, 0.1, 60)
    near, far = (fit({"x": t + origin, "y": y}, "y = a*exp(k*x)") for origin in (0, 18_262))
    assert (far.coefficients("se")["k"], far.notes(0)) == (
        approx(near.coefficients("se")["k"], rel=1e-5),
        {},
    )
    y = 4 / (1 + ((t - 30) / 5) ** 2) + rng.normal(0, 1e-6, 60)
    assert fit({"x": t + 1e10, "y": y}, "y = a/(1 + ((x - m)/w)^2)").notes(0) == {}
    run = fit({"x": 1.7e9 + 60 * t, "y": y}, ["y = a + b*x + c*x^2", "y ~ poly(x, 2)"])
    assert run.scores("train")[0] == approx(run.scores("train")[1], rel=1e-3)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("a*exp(k*x) + c", {"a": 5, "k": 0.3, "c": 9}),
        ("K*exp(-b*exp(-c*x))", {"K": 100, "b": 5, "c": 0.2}),
        ("K/(1 + b*exp(-c*x))", {"K": 100, "b": 20, "c": 0.25}),
        ("K/(1 + b/r^x)", {"K": 100, "b": 20, "r": 1.3}),
        ("K*(1 - exp(-(x/tau))/b)", {"K": 5, "b": 1.2, "tau": 7}),
    ],
)
def test_growth_on_calendar_years_equals_growth_from_zero(text, truth):
    x = np.arange(24.0)
    curve = by_numpy(text, {"x": x, **truth})
    y = curve + np.random.default_rng(0).normal(0, 0.01 * np.ptp(curve), 24)
    near, far = (Fitted({"x": x + origin, "y": y}, f"y = {text}") for origin in (0, 1996))
    assert far.scores("train", "sse")[0] <= ((y - curve) ** 2).sum()
    for part in "train", "cv":
        assert far.scores(part) == approx(near.scores(part), rel=1e-6)
    assert far.predicted([{"x": 2021}]) == approx(near.predicted([{"x": 25}]), rel=1e-6)
    assert far.notes(0) == {}


def test_growth_on_calendar_years_by_level_and_within_bounds():
    x, g = np.tile(np.arange(20.0), 2), np.repeat(["p", "q"], 20)
    y = 100 / (1 + np.where(g == "p", 20 * np.exp(-0.3 * x), 8 * np.exp(-0.2 * x)))
    data, formula = {"x": x + 2000, "g": g, "y": y}, "y = K/(1 + b[g]*exp(-c[g]*x))"
    run = fit(data, formula, bounds={"b": [0, None]})
    assert run.values() == approx([100, 20 * np.exp(600), 8 * np.exp(400), 0.3, 0.2], rel=1e-6)
    assert max(fit(data, formula, bounds={"b": [1, 1e9]}).values()) <= 1e9


def test_growth_that_floats_cannot_hold_is_explained():
    x = np.arange(12.0)
    run = fit({"x": x + 2000, "y": np.exp(0.6 * x)}, "y = a*exp(k*x)")
    assert "measured from nearby" in run.notes(0)["no_finite_start"]


def test_a_start_on_a_plateau_has_not_converged():
    x = np.linspace(500, 600, 50)
    data = {"x": x, "y": np.exp(-(((x - 550) / 9) ** 2))}
    run = fit(data, "y = a*exp(-((x - m)/s)^2)", start={"a": 1, "m": 1, "s": 1})
    assert "not_converged" in run.notes(0)
