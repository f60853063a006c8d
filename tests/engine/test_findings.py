"""Each finding appears when its fault is planted, its refit cures it, and sound fits stay quiet."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from app.core.checks.giveaways import SAME_ORDER, near_copies
from app.core.checks.probe import Probe, powers
from tests.fitting import Fitted, fit, in_memory


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def sound_run(rng):
    """A model of the right form, with even, normal errors, in one of many shapes."""
    n, kind = rng.choice([8, 15, 30, 60, 200, 1000]), rng.integers(6)
    table = {f"x{j}": rng.normal(size=n) + 0.5 * rng.normal() for j in range(4)}
    table |= {"u": rng.uniform(1, 10, n), "count": rng.integers(0, 6, n)}
    table |= {"g": np.resize(["a", "b", "c"], n), "unused": rng.choice(list("pqrs"), n)}
    x0, u, noise = table["x0"], table["u"], rng.normal(size=n)
    formula, table["y"] = [
        ("y ~ u", 2 + u + noise),
        ("y ~ poly(u, 2)", 0.3 * (u - 5) ** 2 + noise),
        ("y ~ x0 + x1 + x2 + count", x0 - table["x1"] + table["count"] + noise),
        ("y ~ g + x0", x0 + 2 * (table["g"] == "b") + noise),
        ("log(y) ~ u + x0", np.exp(0.2 * u + 0.2 * noise)),
        ("y = a*u/(k + u)", 20 * u / (3 + u) + 0.5 * noise),
    ][kind]
    return Fitted(in_memory(table), formula)


def test_sound_fits_raise_few_false_alarms(rng):
    assert np.mean([bool(sound_run(rng).findings()) for _ in range(400)]) < 0.1


def test_curvature(rng):
    x = rng.uniform(0, 10, 80)
    run = Fitted({"x": x, "y": (x - 3) ** 2 + rng.normal(size=80)}, "y ~ x")
    assert list(run.findings()) == ["curvature"]
    refit = run.refit("curvature")
    assert (refit.chosen.formula, refit.findings()) == ("y ~ poly(x, 2)", {})


def test_curvature_is_found_in_one_input_of_many(rng):
    table = {f"x{j}": rng.normal(size=5_000) for j in range(60)}
    table["y"] = sum(table.values()) + 0.3 * table["x31"] ** 2 + rng.normal(size=5_000)
    found = Fitted(in_memory(table), "y ~ . + x5^2").findings()
    assert list(found) == ["curvature"]
    assert "`x31`" in found["curvature"].message


def test_the_quick_bound_on_a_gain_is_what_least_squares_explains(rng):
    """Among the inputs are two-valued ones, and one whose square is nearly in the model."""
    n = 300
    inputs = np.r_[rng.lognormal(size=(4, n)), rng.integers(0, 2, (2, n))]
    wobble, root = rng.normal(size=n), rng.uniform(0.2, 3, n)
    slopes = np.r_[np.ones((1, n)), inputs, [inputs[0] ** 2 + 1e-3 * wobble]]
    y = wobble + inputs[1] ** 2 / 50 + rng.normal(size=n)

    def left(columns):
        weighted = (columns * root).T
        return np.sum((y * root - weighted @ np.linalg.lstsq(weighted, y * root)[0]) ** 2)

    probe, trials = Probe.of(slopes, y, root), powers(inputs, 3)
    exact = [1 - left(np.r_[slopes, own]) / left(slopes) for own in trials]
    assert probe.most_shares(trials) == pytest.approx(exact, abs=1e-4)
    assert (probe.most_shares(trials) >= [probe.gain(own).share for own in trials]).all()


@pytest.mark.parametrize("n", [31, 100, 2_000])
@pytest.mark.parametrize("zeros", [0, 0.8])
def test_near_copies_are_those_with_nearly_the_same_ranks(rng, n, zeros):
    target = np.r_[np.zeros(int(n * zeros / (1 - zeros))), rng.lognormal(0, 3, n)]
    inputs = {f"{k}": -np.log1p(target * rng.lognormal(0, 2.0**-k, len(target))) for k in range(9)}
    inputs |= {"rounded": target.round(3), "noise": rng.normal(size=len(target))}
    wanted = [name for name, own in inputs.items() if abs(spearmanr(own, target)[0]) > SAME_ORDER]
    assert near_copies(inputs, target) == wanted
    assert 0 < len(wanted) < len(inputs)


def test_a_wave_gets_a_spline(rng):
    x, z = rng.uniform(0, 12, (2, 300))
    run = Fitted({"x": x, "z": z, "y": np.sin(x) + z + rng.normal(0, 0.3, 300)}, "y ~ .")
    assert run.refit("curvature").chosen.formula == "y ~ z + spline(x, 6)"


def test_an_equation_of_the_wrong_shape(rng):
    x = np.linspace(1, 10, 40)
    run = Fitted({"x": x, "y": np.sqrt(x) + rng.normal(0, 0.02, 40)}, "y = a*exp(k*x)")
    assert run.findings()["curvature"].refit is None


@pytest.mark.parametrize(("slopes", "formula"), [(0, "y ~ x + `the kind`"), (1, "`the kind`:x")])
def test_a_category_that_explains_the_residuals(rng, slopes, formula):
    x, kind = rng.uniform(0, 10, 90), rng.choice(list("abc"), 90)
    y = x + (kind == "b") * (x if slopes else 4) + rng.normal(size=90)
    run = Fitted({"x": x, "the kind": kind, "junk": rng.choice(list("pq"), 90), "y": y}, "y ~ x")
    assert "the kind" in run.findings()["hidden_category"].message
    refit = run.refit("hidden_category")
    assert refit.chosen.formula.endswith(formula)
    assert refit.chosen.cv.rmse < 1.3


def test_an_equation_gets_a_curve_for_each_level(rng):
    x, state = rng.uniform(0.1, 5, 40), np.resize(["on", "off"], 40)
    y = np.where(state == "on", 12, 9) * x / (1 + x) + rng.normal(0, 0.2, 40)
    refit = Fitted({"x": x, "state": state, "y": y}, "y = a*x/(k + x)").refit("hidden_category")
    assert refit.chosen.formula == "y = a[state] * x / (k[state] + x)"


def test_test_rows_suggest_nothing(rng):
    x, split = rng.uniform(0, 10, 200), np.resize(["train", "test"], 200)
    y = x + np.where(split == "test", (x - 5) ** 2, 0) + rng.normal(size=200)
    run = Fitted(
        {"x": x, "y": y, "split": split}, "y ~ x", test={"column": "split", "value": "test"}
    )
    assert run.findings() == {}


@pytest.mark.parametrize(
    ("inputs", "offset", "label"),
    [("x", 0, "Weight by 1/x^2"), ("x + z", 0, "Try log(y)"), ("x + z", -50, "Use robust errors")],
)
def test_uneven_spread(rng, inputs, offset, label):
    x, z = rng.uniform(1, 20, 300), rng.normal(size=300)
    table = {"x": x, "z": z, "y": offset + 5 * x * (1 + rng.normal(0, 0.1, 300))}
    run = Fitted(table, f"y ~ {inputs}")
    assert list(run.findings()) == ["uneven_spread"]
    assert run.findings()["uneven_spread"].refit.label == label
    assert run.refit("uneven_spread").summary.selected is not None


def test_weights_cure_uneven_spread(rng):
    x = rng.uniform(1, 20, 300)
    run = Fitted({"x": x, "y": 5 * x * (1 + rng.normal(0, 0.1, 300))}, "y ~ x")
    assert run.refit("uneven_spread").findings() == {}


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_slipped_decimal_is_influential(rng, column):
    table = {"x": rng.uniform(1, 10, 30)}
    table["y"] = 2 * table["x"] + rng.normal(size=30)
    table[column][6] *= 10
    run = Fitted(table, "y ~ x")
    assert run.findings()["influential_rows"].message.startswith("Row 7 pulls")
    refit = run.refit("influential_rows")
    slope = np.polyfit(*(np.delete(table[name], 6) for name in "xy"), 1)[0]
    assert refit.coefficients()["x"] == pytest.approx(slope)
    assert (refit.summary.rows.filtered, refit.findings()) == (1, {})


def test_diagnostics_find_the_influential_row_of_a_large_table(rng):
    x, y = rng.normal(size=(2, 100_000))
    x[77_777], y[77_777] = 300, 200
    found = fit(in_memory({"x": x, "y": y}), "y ~ x").diagnostics().findings
    assert [note.refit.spec["exclude_rows"] for note in found] == [[77_778]]


def test_collinearity_is_between_inputs_and_not_powers(rng):
    a, c = rng.uniform(10, 11, (2, 100))
    table = {"a": a, "b": a + rng.normal(0, 0.02, 100), "c": c, "y": a + rng.normal(0, 0.1, 100)}
    run = Fitted(table, "y ~ a + b + c")
    assert {*run.findings()["collinearity"].message.split("`")[1::2]} == {"a", "b"}
    assert len(run.refit("collinearity").candidates) == 101
    assert Fitted(table, "y ~ poly(a, 3) + log(a) + c").findings() == {}


def test_overfitting(rng):
    table = {f"x{j}": rng.normal(size=30) for j in range(22)}
    run = Fitted(table | {"y": table["x0"] + rng.normal(size=30)}, "y ~ .")
    assert run.refit("overfitting").chosen.cv.mse < run.chosen.cv.mse / 1.5


@pytest.mark.parametrize(
    ("total", "relation"),
    [(lambda a, b: a + b, "`a + b`"), (lambda a, b: np.round(1.2 * a * b, 2), "`1.2*a*b`")],
)
def test_inputs_that_give_the_target_away(rng, total, relation):
    z, a, b = rng.integers(10, 500, (3, 200))
    run = Fitted({"z": z, "a": a + z, "b": b, "y": total(a + z, b)}, "y ~ . + z:a")
    assert relation in run.findings()["gives_target_away"].message
    assert run.refit("gives_target_away").chosen.formula == "y ~ z"


def test_a_transformed_copy_gives_the_target_away(rng):
    a, b, noise = rng.normal(size=(3, 200))
    table = {"a": a, "b": b, "y": np.exp(a + noise), "log_y": np.round(a + noise, 2)}
    assert Fitted(table, "y ~ .").findings()["gives_target_away"].message.startswith("`log_y`")


def test_a_precise_calibration_gives_nothing_away(rng):
    x = np.linspace(1, 100, 40)
    assert Fitted({"x": x, "y": 3 * x + rng.normal(0, 1e-4, 40)}, "y ~ x").findings() == {}


def test_numbers_that_are_codes(rng):
    shop, x = rng.integers(1, 7, 200), rng.normal(size=200)
    y = np.array([0, 3, -2, 4, 0, -3, 2])[shop] + x + rng.normal(size=200)
    run = Fitted({"shop": shop, "x": x, "y": y}, "y ~ x + shop")
    assert list(run.findings()) == ["category_codes"]
    assert run.refit("category_codes").chosen.formula == "y ~ x + C(shop)"
    smooth = Fitted({"dose": shop, "y": shop**2 + rng.normal(size=200)}, "y ~ dose")
    assert list(smooth.findings()) == ["curvature"]


def test_error_bars_that_do_not_match_the_scatter():
    run = fit("known-sigma", "y ~ x", weights={"value": "sd", "kind": "sd"})
    assert run.statistics().reduced_chi2 == pytest.approx(7.730062400336856)
    assert run.refit("error_bars").values("se") == pytest.approx([0.562311573778, 0.17890929602])


@pytest.mark.parametrize("formula", ["y ~ 0 + x", "y ~ x^3", "y = a*x"])
def test_a_category_gets_no_credit_for_a_term_that_the_model_lacks(rng, formula):
    x, junk = rng.uniform(1, 10, 120), rng.choice(list("abc"), 120)
    run = Fitted({"x": x, "junk": junk, "y": 20 + 3 * x + rng.normal(size=120)}, formula)
    assert "hidden_category" not in run.findings()


@pytest.mark.parametrize("levels", ["a", "ab"])
def test_blanks_are_no_level_since_a_refit_would_drop_them(rng, levels):
    x, is_blank = rng.uniform(1, 10, 120), np.arange(120) % 4 == 0
    flag = np.where(is_blank, "", rng.choice(list(levels), 120))
    run = Fitted({"x": x, "flag": flag, "y": x + 5 * is_blank + rng.normal(size=120)}, "y ~ x")
    assert run.findings() == {}


def test_no_weight_or_log_is_offered_that_would_hardly_vary(rng):
    year = rng.uniform(2000, 2020, 300)
    run = Fitted({"year": year, "y": year + (year - 1999) * rng.normal(size=300)}, "y ~ year")
    assert run.findings()["uneven_spread"].refit.label == "Use robust errors"


def test_a_slowly_growing_spread_is_not_overcorrected(rng):
    x = np.geomspace(0.01, 100, 400)
    run = Fitted({"x": x, "y": x + x**0.25 * rng.normal(size=400)}, "y ~ x")
    assert run.findings()["uneven_spread"].refit.label == "Weight by 1/sqrt(x)"
    assert run.refit("uneven_spread").findings() == {}


@pytest.mark.parametrize("sd", [0.1, 30])
def test_the_size_of_the_error_bars_does_not_decide_what_is_influential(rng, sd):
    table = {"x": np.linspace(1, 10, 40), "sd": np.full(40, sd), "y": rng.normal(size=40)}
    weights = {"value": "sd", "kind": "sd"}
    assert list(Fitted(table, "y ~ x", weights=weights).findings()) == ["error_bars"]
    table["y"][2] += 15
    found = Fitted(table, "y ~ x", weights=weights).findings()
    assert found["influential_rows"].refit.spec["exclude_rows"] == [3]


@pytest.mark.parametrize(
    ("term", "shown"), [("`dose mg`", "`dose mg`"), ("log(`dose mg`)", "`` log(`dose mg`) ``")]
)
def test_names_in_backticks_are_marked_as_code_once(rng, term, shown):
    x = rng.uniform(1, 10, 80)
    run = Fitted({"dose mg": x, "y": (x - 3) ** 2 + rng.normal(size=80)}, f"y ~ {term}")
    assert f"curve with {shown};" in run.findings()["curvature"].message
