"""Diagnostics and learning curves, against statsmodels and plain refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from app.core.checks.learning_curve import CurveMaker
from tests.fitting import BY_FOLD, BY_SPLIT, THREADS, Fitted, fit, in_memory, mixed_table

KINDS = [
    ("y ~ g*x + z", {}),
    ("log(y) ~ spline(x, 3) + C(k)", {"weights": {"value": "w"}}),
    ("y ~ g*x + z", {"penalty": {"kind": "ridge", "lambda": [30, 1]}}),
    ("y ~ g*x + z", {"penalty": {"kind": "lasso", "lambda": [0.3, 0]}}),
    ("y = a[g]*x^b + c", {}),
    ("y ~ x + z", {"solver": {"method": "adam"}}),
    ("y ~ 1", {}),
]


def test_row_measures_match_statsmodels():
    data = mixed_table()
    points = Fitted(data, "y ~ g*x + z").diagnostics().points
    peer = smf.ols("y ~ g*x + z", data).fit()
    influence = peer.get_influence()
    assert points.row == list(range(1, 121))
    assert points.residual == pytest.approx(peer.resid.tolist())
    assert points.leverage == pytest.approx(influence.hat_matrix_diag)
    assert points.standardised == pytest.approx(influence.resid_studentized_internal)
    assert points.cooks_distance == pytest.approx(influence.cooks_distance[0])
    quantiles = stats.norm.ppf((stats.rankdata(points.standardised) - 0.5) / 120)
    assert points.normal_quantile == pytest.approx(quantiles)
    assert points.inputs["g"] == data.g.tolist()


@pytest.mark.parametrize(("formula", "spec"), KINDS)
@pytest.mark.parametrize("cv", [BY_FOLD, {"kind": "loo"}, {"kind": "time", "column": "z"}])
def test_held_out_points_give_the_run_s_own_scores(formula, spec, cv):
    data = mixed_table(70).assign(split=["test"] * 10 + ["train"] * 60)
    run = Fitted(data, formula, cv=cv, test=BY_SPLIT, **spec)
    index = len(run.candidates) - 1
    found = run.diagnostics(index)
    assert [own.part for own in found.held_out] == ["cv", "test"]
    for own in found.held_out:
        errors, rows = np.subtract(own.actual, own.predicted), np.array(own.row) - 1
        weights = data.w[rows] if "weights" in spec else None
        wanted = run.candidates[index].score(own.part).mse
        assert np.average(errors**2, weights=weights) == pytest.approx(wanted, 1e-6)
        assert found.mae[own.part] == pytest.approx(np.average(abs(errors), weights=weights))


@pytest.mark.parametrize(("formula", "spec"), KINDS)
def test_leverages_add_up_to_the_effective_parameters(formula, spec):
    run = fit(mixed_table(), formula, **spec)
    assert sum(run.diagnostics().points.leverage) == pytest.approx(
        run.candidates[0].n_parameters, 1e-3
    )


def test_errors_by_category_and_mae():
    data = mixed_table()
    found, errors = fit(data, "y ~ x + h").diagnostics(), smf.ols("y ~ x + h", data).fit().resid
    assert found.mae["train"] == pytest.approx(errors.abs().mean())
    assert [(own.name, own.in_model) for own in found.categories] == [("h", True), ("g", False)]
    by_level = errors.groupby(data.g).agg(["size", "mean", lambda e: e.abs().mean()]).to_numpy()
    levels = found.categories[1].levels
    assert np.array([[own.n, own.mean_error, own.mae] for own in levels]) == pytest.approx(by_level)


def test_effects_match_statsmodels():
    data = mixed_table()
    effects = {own.input: own for own in fit(data, "y ~ g*x + z").diagnostics().effects}
    typical = {"x": data.x.median(), "z": data.z.median(), "g": data.g.mode()[0]}
    for name, own in effects.items():
        rows = pd.DataFrame(typical | {name: own.x})
        band = smf.ols("y ~ g*x + z", data).fit().get_prediction(rows).conf_int()
        assert np.c_[own.lower, own.upper] == pytest.approx(band)
    assert effects.keys() == typical.keys()


def test_a_large_table_is_sampled_and_keeps_its_extremes():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_t(5, (150_000, 3)), columns=["a", "b", "y"])
    found = fit(in_memory(data), "y ~ a + b").diagnostics()
    influence = smf.ols("y ~ a + b", data).fit().get_influence()
    residuals = influence.resid_studentized_internal
    assert 2_000 < len(found.points.row) < 2_400
    assert [note.code for note in found.notes] == ["sampled"]
    for measure in residuals, -residuals, influence.hat_matrix_diag, influence.cooks_distance[0]:
        assert set(np.argsort(measure)[-50:] + 1) <= set(found.points.row)
    true = stats.norm.ppf((stats.rankdata(residuals) - 0.5) / len(data))
    true, drawn = true[np.array(found.points.row) - 1], np.array(found.points.normal_quantile)
    assert drawn[abs(true) > 3.45] == pytest.approx(true[abs(true) > 3.45])
    assert drawn[abs(true) < 2] == pytest.approx(true[abs(true) < 2], abs=0.15)


def learning_curve(run):
    return CurveMaker(run.subject(), THREADS).curve()


@pytest.mark.parametrize(("formula", "spec"), KINDS[:5])
def test_a_learning_curve_ends_at_the_run_s_own_score(formula, spec):
    run = fit(mixed_table(), formula, cv=BY_FOLD, **spec)
    points = learning_curve(run).points
    assert (points[-1].rows, len(points)) == (90, 8)
    assert points[-1].held_out == pytest.approx(run.candidates[0].cv.rmse, 1e-6)


@pytest.mark.parametrize(("n", "code"), [(200, "more_rows_help"), (50_000, "enough_rows")])
def test_a_learning_curve_follows_theory(n, code):
    """With p normal inputs and noise of 1, the MSEs are 1 - (p + 1)/n and about n/(n - p - 2)."""
    x = np.random.default_rng(3).normal(size=(21, n))
    run = Fitted(in_memory({f"x{j}": own for j, own in enumerate(x)}), "x0 ~ .")
    curve = learning_curve(run)
    for point in curve.points[3:]:
        mse = np.square([point.train, point.held_out]) / x[0].var()
        assert mse == pytest.approx([1 - 21 / point.rows, point.rows / (point.rows - 22)], 0.2)
    assert [note.code for note in curve.notes] == [code]
