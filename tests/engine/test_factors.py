"""The pass over many rows: blocks, partitions and both kernels."""

import numpy as np
import pytest
from pytest import approx

from app.core import factor
from app.core.by_level import ByLevel
from app.core.engine import execute
from app.core.sample import Passes
from tests.fitting import BY_FOLD, BY_SPLIT, fit, mixed_table, table_from


@pytest.fixture(scope="module")
def large():
    data = mixed_table(70_000)
    data["near"] = data.x + 1e-5 * np.random.default_rng(5).normal(size=len(data))
    data.loc[::97, "z"] = np.nan
    return data, table_from(data)


@pytest.mark.parametrize(("inputs", "by_gram"), [(["x", "z"], True), (["x", "near", "z"], False)])
def test_a_large_fit_equals_dense_least_squares(large, inputs, by_gram, monkeypatch):
    data, table = large
    found, kernel = [], factor._by_gram
    monkeypatch.setattr(factor, "_by_gram", lambda *a: found.append(kernel(*a)) or dict(found[-1]))
    run = fit(table, "y ~ " + " + ".join(inputs), cv=BY_FOLD, weights={"value": "w"})
    assert {bool(factors) for factors in found} == {by_gram}

    data = data.dropna()
    root = np.sqrt(data.w.to_numpy())
    x, y = np.c_[np.ones(len(data)), data[inputs]] * root[:, None], data.y.to_numpy() * root
    assert run.values() == approx(np.linalg.lstsq(x, y)[0], rel=1e-8)
    folds = [(data.fold == fold).to_numpy() for fold in range(4)]
    sse = sum(((y[f] - x[f] @ np.linalg.lstsq(x[~f], y[~f])[0]) ** 2).sum() for f in folds)
    assert run.scores("cv", "sse") == approx([sse], rel=1e-10)


@pytest.mark.parametrize("cv", [{"kind": "kfold"}, {"kind": "loo"}])
def test_results_do_not_depend_on_partitions(large, cv):
    run = fit(large[1], ["y ~ g*poly(x, 3) + z", "log(y) ~ x"], cv=cv, test={"fraction": 0.3})
    other = execute(run.plan, Passes(threads=1000))
    for ours, theirs in zip(run.candidates, other.candidates, strict=True):
        assert (ours.cv.sse, ours.test.sse) == approx((theirs.cv.sse, theirs.test.sse), rel=1e-11)


@pytest.mark.parametrize("rows", [2, 9, 5000])
def test_leaving_each_out_gives_the_factor_of_the_rest(rows):
    parts = list(np.random.default_rng(0).normal(size=(7, rows, 20)))
    for i, rest in enumerate(factor.leave_each_out([factor.merge(part) for part in parts])):
        others = np.vstack(parts[:i] + parts[i + 1 :])
        assert rest.T @ rest == approx(others.T @ others, abs=1e-8)
        assert not np.tril(rest, -1).any()
    assert i == 6


@pytest.mark.parametrize("spec", [{}, {"penalty": {"kind": "ridge", "lambda": 3}}])
def test_many_levels_are_reduced_to_the_same_fit(monkeypatch, spec):
    data = mixed_table(12_000).assign(shop=lambda own: [f"s{i % 70}" for i in own.index])
    data["split"] = np.where(data.index % 9, "train", "test")
    data.loc[9, "shop"] = "unseen"
    spec |= {"weights": {"value": "w"}, "cv": BY_FOLD, "test": BY_SPLIT}
    expansions, expand = [], ByLevel.expanded
    monkeypatch.setattr(ByLevel, "expanded", lambda *own: expansions.append(1) or expand(*own))
    reduced = fit(data, "log(y) ~ shop*x + h:z", **spec)
    assert expansions
    monkeypatch.setattr("app.core.by_level.LEAST_COLUMNS", 10**9)
    dense = fit(data, "log(y) ~ shop*x + h:z", **spec)
    for part in "train", "cv", "test":
        assert reduced.scores(part) == pytest.approx(dense.scores(part), 1e-10)
    assert reduced.values() == pytest.approx(dense.values(), rel=1e-8, abs=1e-10)
