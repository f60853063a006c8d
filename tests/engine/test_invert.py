"""Reading curves backwards."""

import numpy as np
import pytest

from app.errors import SpecError
from tests.fitting import expected, fit, in_memory, mixed_table

FOUR_PL = "od = lo + (hi - lo)*conc^h/(c^h + conc^h)"


def statuses(found):
    return [own.status for own in found]


def test_a_weighted_line():
    wanted = expected("weighted-calibration")
    run = fit("weighted-calibration", "area ~ conc", weights={"value": "1/conc^2"})
    (found,) = run.invert([50])
    assert found.value == pytest.approx(wanted["conc_for_area_50"])
    assert [found.lower, found.upper] == pytest.approx(wanted["conc_interval"])


def test_a_dose_response_curve():
    first, second, *_ = expected("4pl-inverse")["inverse"]
    found = fit("4pl-inverse", FOUR_PL).invert([1.2, 2.341, 2.6, 0.01, 0.1, np.nan])
    assert [found[0].value, found[1].value] == pytest.approx([first["conc"], second["conc"]], 1e-4)
    assert [found[0].lower, found[0].upper] == pytest.approx(first["interval"], 1e-4)
    assert statuses(found) == [
        "ok",
        "extrapolation",
        "no_solution",
        "no_solution",
        "ok",
        "missing_input",
    ]
    assert "no higher than 2.39" in found[2].message
    assert (found[1].upper, found[4].lower) == (None, None)
    assert "no lower limit" in found[4].message


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x",
        "log(y) ~ log(x)",
        "1/y ~ x",
        "y ~ spline(x, 3)",
        "y = a*x/(k + x)",
        "y ~ I(-1/(x + 30))",
    ],
)
def test_inverting_undoes_predicting(formula):
    rng = np.random.default_rng(0)
    x = np.geomspace(1, 30, 40)
    run = fit({"x": x, "y": 20 + 50 * x / (40 + x) + rng.normal(0, 0.01, 40)}, formula)
    places = [1.5, 4.0, 9.0]
    found = run.invert(run.predicted([{"x": own} for own in places]))
    assert [own.value for own in found] == pytest.approx(places, 1e-9)
    wanted = run.predicted([{"x": 4}])[0]
    for end in found[1].lower, found[1].upper:
        (band,) = run.predict([{"x": end}])
        assert wanted in (pytest.approx(band.lower), pytest.approx(band.upper))


def test_turns_steps_poles_and_plateaus():
    x = np.linspace(-2, 3, 21)
    parabola = fit({"x": x, "y": x**2}, "y ~ poly(x, 2)").invert([1, 6.25, -1, 16])
    assert statuses(parabola) == ["ambiguous", "ok", "no_solution", "ambiguous"]
    assert (parabola[1].value, parabola[1].upper) == pytest.approx((2.5, 2.5))
    step = fit({"x": x, "y": x + 5 * (x > 0.1)}, "y ~ x + I(x > 0.1)")
    assert statuses(step.invert([-1, 3, 6])) == ["ok", "no_solution", "ok"]
    plateau = fit({"x": x, "y": np.minimum(x, 1)}, "y ~ min(x, 1)")
    level = plateau.predicted([{"x": 2}])[0]
    assert statuses(plateau.invert([0, level, 2])) == ["ok", "ambiguous", "no_solution"]
    saturating = fit({"x": x + 3, "y": 9 * (x + 3) / (x + 5)}, "y = a*x/(k + x)")
    assert statuses(saturating.invert([8, 10])) == ["extrapolation", "no_solution"]


def test_other_inputs_are_given():
    run = fit(mixed_table(), "y ~ g*x")
    (found,) = run.invert([25], {"g": "b"})
    assert run.predicted([{"g": "b", "x": found.value}]) == pytest.approx([25])
    with pytest.raises(SpecError, match="to solve for `x`, give `g`"):
        run.invert([25])


@pytest.mark.parametrize("replicates", [1, 3])
def test_intervals_cover_the_true_input(replicates):
    rng, x, hits = np.random.default_rng(2), np.linspace(0, 10, 12), []
    for _ in range(150):
        run = fit(in_memory({"x": x, "y": 2 * x + rng.normal(size=12)}), "y ~ x")
        true = rng.uniform(1, 9, 20)
        readings = 2 * true + rng.normal(size=(replicates, 20)).mean(axis=0)
        found = run.invert(readings, replicates=replicates)
        hits += [own.lower <= t <= own.upper for own, t in zip(found, true, strict=True)]
    assert 0.93 <= np.mean(hits) <= 0.97


def test_a_solution_is_an_extrapolation_wherever_its_prediction_is():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 60)
    z = x + rng.normal(0, 0.3, 60)
    run = fit({"x": x, "z": z, "y": 2 * x + z + rng.normal(0, 0.1, 60)}, "y ~ x + z")
    for row, status, remark in [
        ({"x": 5, "z": 5}, "ok", ""),
        ({"x": 5, "z": 40}, "extrapolation", "`z` is outside"),
        ({"x": 1, "z": 9}, "extrapolation", "together they are far"),
    ]:
        (found,) = run.invert(run.predicted([row]), {"z": row["z"]})
        assert (found.value, found.status) == (pytest.approx(row["x"]), status)
        assert remark in (found.message or "")
