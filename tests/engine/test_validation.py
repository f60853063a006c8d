"""Splits, held-out scores and selection, against refitting the slow way."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.model_selection import TimeSeriesSplit

from app.core import splits
from app.errors import SpecError
from tests.fitting import BY_FOLD, BY_SPLIT, Fitted, expected, fit, mixed_table, plan_for

DATA = mixed_table()
LOO = {"kind": "loo"}


def refit_errors(data, formula, pairs, back=lambda fitted: fitted):
    return [
        data.y.iloc[np.array(test)]
        - back(
            smf.ols(formula, data.iloc[np.array(train)]).fit().predict(data.iloc[np.array(test)])
        )
        for train, test in pairs
    ]


def each_out(labels):
    return [(labels != label, labels == label) for label in np.unique(labels)]


def pooled(errors):
    return np.mean(np.concatenate(errors) ** 2)


def test_defaults_follow_the_size_of_the_table():
    small, large = (plan_for(DATA[:n], "y ~ x").spec.model_dump() for n in (49, 120))
    assert (small["test"], small["cv"]) == (None, LOO)
    assert large["test"] == {"fraction": 0.2, "seed": 0}
    assert large["cv"] == {"kind": "kfold", "folds": 10, "seed": 0}
    assert plan_for(DATA[:55], "y ~ x").spec.cv.kind == "loo"


def test_default_validation_scores_one_fit_and_reports_another():
    run = Fitted(DATA, ["y ~ g*x", "log(y) ~ g*x"])
    group = run.plan.split.group
    train, is_test = DATA[group < 10], group == 10
    assert np.bincount(group).tolist() == [10] * 6 + [9] * 4 + [24]
    for index, (formula, back) in enumerate([("y ~ g*x", np.asarray), ("np.log(y) ~ g*x", np.exp)]):
        folds = refit_errors(train, formula, each_out(group[~is_test]), back)
        held, seen = refit_errors(DATA, formula, [(~is_test, is_test), (~is_test, ~is_test)], back)
        candidate = run.candidates[index]
        assert candidate.cv.mse == approx(pooled(folds))
        assert candidate.cv.r2 == approx(1 - pooled(folds) / train.y.var(ddof=0))
        assert (candidate.test.mse, candidate.train.mse) == approx((pooled([held]), pooled([seen])))
    assert run.coefficients() == approx(fit(DATA, "y ~ g*x").coefficients())


def test_named_test_rows_never_enter_the_model():
    data = DATA.assign(split=np.where(DATA.fold == 0, "test", ""))
    data.loc[data.fold == 0, ["x", "y"]] *= 1e6
    formula, train, test = (
        "y ~ spline(x, 3) + poly(z, 3) + g",
        data[data.fold > 0],
        data[data.fold == 0],
    )
    by_column = Fitted(data, formula, test=BY_SPLIT)
    by_dataset = Fitted(train, formula, test={"dataset": ""}, test_table=test[["y", "g", "z", "x"]])
    alone = Fitted(train, formula, test=None)
    for run in by_column, by_dataset:
        assert run.coefficients() == approx(alone.coefficients())
        assert run.scores("cv") == approx(alone.scores("cv"))
        assert run.scores("test") == approx([np.mean((test.y - alone.predicted(test)) ** 2)])


def test_a_test_dataset_needs_no_fold_column_and_may_have_new_levels():
    test = DATA[100:].drop(columns="fold").assign(g=["aa"] + ["c"] * 19)
    run = fit(DATA[:100], "y ~ g", test={"dataset": ""}, test_table=test, cv=BY_FOLD)
    mean = DATA[:100].groupby("g").y.mean()["c"]
    assert run.scores("test", "n") == [19]
    assert run.scores("test") == approx([np.mean((test.y[1:] - mean) ** 2)])


@pytest.mark.parametrize("n", [30, 70])
def test_leave_one_out_equals_refitting(n):
    data = DATA[:n]
    run = fit(data, ["y ~ g*x", "log(y) ~ x"], cv=LOO)
    pairs = each_out(np.arange(n))
    wanted = (
        refit_errors(data, "y ~ g*x", pairs),
        refit_errors(data, "np.log(y) ~ x", pairs, np.exp),
    )
    assert run.scores("cv") == approx([pooled(errors) for errors in wanted])


@pytest.mark.parametrize(
    "penalty", [None, {"kind": "ridge", "lambda": [0.1, 40], "standardize": False, "exempt": ["h"]}]
)
def test_the_shortcut_equals_refitting_with_weights_copies_and_a_lone_level(penalty, monkeypatch):
    data = pd.concat([DATA, DATA[:9], DATA[:3]], ignore_index=True)
    data.loc[50, "g"] = "lone"
    spec = {"cv": LOO, "penalty": penalty, "weights": {"value": "w"}, "sweep": {"d": [1, 2, 3, 4]}}
    quick = fit(data, "y ~ g + poly(x, d) + h", **spec)
    monkeypatch.setattr(splits, "SMALL_TABLE", 1000)
    slow = fit(data, "y ~ g + poly(x, d) + h", **spec)
    assert (quick.plan.split.scheme, slow.plan.split.scheme) == ("shortcut", "folds")
    assert [dict(c.cv) for c in quick.candidates] == [approx(dict(c.cv)) for c in slow.candidates]
    assert (quick.candidates[0].cv.n, quick.summary.selected) == (131, slow.summary.selected)


def test_leave_one_out_without_a_shortcut_has_a_row_limit():
    with pytest.raises(SpecError, match="limit of 1,000; use kind `kfold`"):
        plan_for(mixed_table(1001), "y ~ x", cv=LOO, test=None, penalty={"kind": "lasso"})


def test_time_predicts_only_forwards():
    data = DATA.assign(day=pd.date_range("2024-01-01", periods=120)).sample(frac=1, random_state=0)
    run = Fitted(data[["day", "x", "y"]], "y ~ .")
    ordered = data.sort_values("day").assign(t=range(120))
    folds = refit_errors(ordered, "y ~ t + x", TimeSeriesSplit(5).split(ordered[:96]))
    assert run.scores("cv") == approx([pooled(folds)])
    assert run.scores("test") == approx(
        [pooled(refit_errors(ordered, "y ~ t + x", [(range(96), range(96, 120))]))]
    )
    again = Fitted(data[["day", "x", "y"]], **run.candidates[0].spec)
    assert again.scores("cv") == approx(run.scores("cv"))


@given(
    sizes=st.lists(st.integers(1, 25), min_size=6, max_size=25),
    kind=st.sampled_from(["time", "group"]),
)
def test_equal_times_and_groups_stay_whole(sizes, kind):
    key = np.repeat(np.arange(len(sizes)), sizes)
    data = {"key": key, "x": np.sin(np.arange(len(key))), "y": np.arange(len(key))}
    plan = plan_for(data, "y ~ x", cv={"kind": kind, "column": "key"}, test={"fraction": 0.1})
    by_key = pd.Series(plan.split.group).groupby(key)
    assert (by_key.nunique() == 1).all()
    assert np.bincount(plan.split.group).all()
    assert kind == "group" or by_key.first().is_monotonic_increasing


@given(seed=st.integers(0, 10_000), size=st.integers(2, 4))
def test_random_splits_spread_rare_levels(seed, size):
    data = DATA.copy()
    data.loc[: 5 * size - 1, "g"] = np.repeat(list("vwxyz"), size)
    run = Fitted(data, "y ~ g", test={"seed": seed}, cv={"kind": "kfold", "folds": 3, "seed": seed})
    assert (run.scores("cv", "n"), run.scores("test", "n")) == ([96], [24])


def test_copied_rows_stay_together_unless_the_table_is_coarse():
    once, thrice = (
        Fitted(pd.concat([DATA[:12][["x", "y"]]] * n), "y ~ poly(x, 3)") for n in (1, 3)
    )
    assert thrice.scores("cv") == approx(once.scores("cv"))
    assert "duplicate_rows" in thrice.notes()
    doubled = plan_for(pd.concat([DATA, DATA]), "y ~ x").split.group
    assert (doubled[:120] == doubled[120:]).all()
    rng = np.random.default_rng(0)
    dose = rng.integers(0, 40, 600)
    assert (
        "duplicate_rows"
        not in Fitted({"x": dose, "y": 2 * dose + rng.integers(0, 4, 600)}, "y ~ x").notes()
    )


@pytest.mark.parametrize("penalty", [None, {"kind": "ridge", "lambda": 1e-9}])
def test_a_row_that_one_candidate_cannot_score_is_left_out_for_all(penalty):
    run = fit("level-only-in-test-fold", ["y ~ x + g", "y ~ x"], cv=BY_FOLD, penalty=penalty)
    wanted = expected("level-only-in-test-fold")
    assert run.scores("cv", "n") == [12, 12]
    assert run.scores("cv") == approx([wanted["cv_mse_12_rows"], wanted["cv_mse_y_x_same_12_rows"]])
    assert "unscored_rows" in run.notes()


def test_a_row_of_leverage_one_is_left_out():
    run = fit("leverage-one", "y ~ x + g", cv=LOO)
    assert run.scores("cv") == approx([expected("leverage-one")["loo_mse_9_rows"]])


def test_one_candidate_never_spoils_the_rest():
    data = DATA.assign(name=[f"n{i}" for i in range(120)])
    run = Fitted(data, ["y ~ name", "y ~ log(x - 3)", "y ~ x", "y ~ I(z + 1e6)^100"])
    alone = approx(Fitted(data, "y ~ x").scores("cv")[0], rel=0.1)
    assert run.scores("cv") == [None, None, alone, None]
    assert (run.candidates[2].cv.n, run.summary.selected) == (96, 2)
    assert "cannot_score" in run.notes(0)
    assert "undefined_transform" in run.notes(1)
    assert "overflow" in run.notes(3)


def test_rows_are_dropped_for_all_and_counted():
    data = DATA.copy()
    data.loc[:4, "z"], data.loc[5, "y"] = np.nan, 0
    run = fit(data, ["log(y) ~ x", "log(y) ~ z"], where='fold < 3 or g != "a"')
    kept = (data.fold < 3) | (data.g != "a")
    assert run.scores("train", "n") == [run.summary.rows.train] * 2
    assert run.summary.rows.filtered == 120 - kept.sum()
    assert run.summary.rows.train == kept[6:].sum()
    assert run.notes().keys() == {"missing_values", "undefined_values"}


def test_selection_follows_the_paired_rule():
    outcomes = set()
    for seed in range(25):
        data = mixed_table(40, seed)
        formulas = [f"y ~ g:x + z + I(x**2) + {more}" for more in ("1", "g", "g + w", "g + w + k")]
        errors = np.array(
            [[np.mean(e**2) for e in refit_errors(data, f, each_out(data.fold))] for f in formulas]
        )
        best = errors.mean(axis=1).argmin()
        gaps = errors - errors[best]
        tied = gaps.mean(axis=1) <= np.minimum(
            gaps.std(axis=1, ddof=1) / 2, 0.1 * errors[best].mean()
        )
        summary = fit(data, formulas, cv=BY_FOLD).summary
        assert (summary.best, summary.selected) == (best, tied.argmax())
        assert fit(data, formulas, cv=BY_FOLD, select="lowest").summary.selected == best
        outcomes.add(summary.best == summary.selected)
    assert outcomes == {True, False}


@pytest.mark.parametrize("cv", [None, LOO])
def test_among_exact_fits_the_simplest_wins(cv):
    x = np.arange(15) / 7
    run = fit(
        {"x": x, "y": 1 + x - 0.3 * x**2}, "y ~ poly(x, d)", sweep={"d": [5, 4, 3, 2, 1]}, cv=cv
    )
    assert run.summary.selected == 3


def test_without_folds_the_test_rows_choose_and_a_note_says_so():
    data = DATA.assign(split=np.where(DATA.fold == 0, "test", "train"))
    run = fit(data, ["y ~ x", "y ~ g*x + z", "y ~ z"], test=BY_SPLIT)
    assert (run.summary.selected, run.summary.chosen_by) == (1, "test")
    assert "optimistic" in run.notes()["test_rows_chose"]


def test_each_candidate_reruns_alone_to_the_same_numbers():
    ridge = {"kind": "ridge", "lambda": [1, 5], "exempt": ["x"]}
    items = ["y ~ g", {"formula": "y ~ poly(x, d) + z^p", "penalty": ridge}]
    run = Fitted(DATA, items, sweep={"d": [0, 2], "p": [-1]})
    assert [c.settings for c in run.candidates] == [{}] + [
        {"d": d, "p": -1, "lambda": v} for d in (0, 2) for v in (1, 5)
    ]
    for candidate in run.candidates:
        (alone,) = Fitted(DATA, **candidate.spec).candidates
        assert (alone.cv.mse, alone.test.mse) == approx((candidate.cv.mse, candidate.test.mse))


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_refits_rows_of_extreme_leverage(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=100)
    data = {"x": x, "y": np.log(x) + rng.normal(0, 0.3, 100), "row": range(100)}
    data["split"] = ["train"] * 90 + ["test"] * 10
    spec = {"sweep": {"d": [1, 3, 5, 8]}, "test": BY_SPLIT}
    quick = fit(data, "y ~ poly(x, d)", cv=LOO, **spec)
    slow = fit(data, "y ~ poly(x, d)", cv={"kind": "column", "column": "row"}, **spec)
    assert quick.scores("cv", "n") == [90] * 4
    assert quick.scores("cv") + quick.scores("test") == approx(
        slow.scores("cv") + slow.scores("test")
    )
    assert quick.summary.selected == slow.summary.selected


@pytest.mark.parametrize("copied", [100, 150, 199, 200])
def test_rows_pasted_twice_into_a_coarse_table_stay_together(copied):
    rng = np.random.default_rng(copied)
    data = pd.DataFrame({"x": rng.integers(0, 40, 200), "y": rng.integers(0, 100, 200)})
    group = plan_for(pd.concat([data, data[:copied]]), "y ~ x").split.group
    assert (group[:copied] == group[200:]).all()


def test_the_default_test_rows_give_way_to_the_folds_asked_for():
    spec = plan_for(DATA, "y ~ x", cv={"kind": "group", "column": "g", "folds": 3}).spec
    assert (spec.test, spec.cv.folds) == (None, 3)


def test_a_candidate_that_is_not_fitted_costs_no_rows():
    run = fit(DATA.assign(z=DATA.z.where(DATA.fold == 0)), ["y ~ x", "y ~ z + log(-w)"])
    assert run.scores("train", "n") == [120, None]
