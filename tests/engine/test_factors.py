"""The pass over many rows: blocks, partitions and both kernels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import TypeAdapter
from pytest import approx
from scipy.linalg import hadamard
from sklearn.linear_model import Ridge

from app.core import factor, first_pass
from app.core.arrays import StoredFloats
from app.core.by_level import ByLevel
from app.core.engine import execute
from app.core.gram import factor_of
from app.core.lineup import Lineup
from app.core.sample import Passes
from tests.fitting import BY_FOLD, BY_SPLIT, fit, in_memory, mixed_table, plan_for, table_from


def held_out_sse(x, y, fold):
    folds = (np.asarray(fold) == own for own in np.unique(fold))
    return sum(((y[f] - x[f] @ np.linalg.lstsq(x[~f], y[~f])[0]) ** 2).sum() for f in folds)


@pytest.fixture(scope="module")
def large():
    data = mixed_table(70_000)
    data["near"] = data.x + 1e-5 * np.random.default_rng(5).normal(size=len(data))
    data.loc[::97, "z"] = np.nan
    return data, table_from(data)


@pytest.fixture
def by_qr(monkeypatch):
    """The groups whose rows have gone through QR."""
    seen, kernel = set(), first_pass._partition_factors
    monkeypatch.setattr(
        first_pass, "_partition_factors", lambda *a: seen.update(a[1]) or kernel(*a)
    )
    return seen


@pytest.mark.parametrize(("inputs", "by_gram"), [(["x", "z"], True), (["x", "near", "z"], False)])
def test_a_large_fit_equals_dense_least_squares(large, inputs, by_gram, by_qr):
    data, table = large
    run = fit(table, "y ~ " + " + ".join(inputs), cv=BY_FOLD, weights={"value": "w"})
    assert bool(by_qr) != by_gram

    data = data.dropna()
    root = np.sqrt(data.w.to_numpy())
    x, y = np.c_[np.ones(len(data)), data[inputs]] * root[:, None], data.y.to_numpy() * root
    assert run.values() == approx(np.linalg.lstsq(x, y)[0], rel=1e-8)
    assert run.scores("cv", "sse") == approx([held_out_sse(x, y, data.fold)], rel=1e-10)


def test_only_a_poorly_conditioned_fold_goes_without_its_gram_matrix(large, by_qr):
    data = large[0].fillna(20).assign(near=lambda own: np.where(own.fold == 2, own.near, own.w))
    run = fit(in_memory(data), "y ~ x + near", cv=BY_FOLD)
    assert by_qr == {2}
    x, y = np.c_[np.ones(len(data)), data.x, data.near], data.y.to_numpy()
    assert run.scores("cv", "sse") == approx([held_out_sse(x, y, data.fold)], rel=1e-10)


@pytest.mark.parametrize("cv", [{"kind": "kfold"}, {"kind": "loo"}])
def test_results_do_not_depend_on_partitions(large, cv):
    run = fit(large[1], ["y ~ g*poly(x, 3) + z", "log(y) ~ x"], cv=cv, test={"fraction": 0.3})
    other = execute(run.plan, Passes(threads=1000))
    for ours, theirs in zip(run.candidates, other.candidates, strict=True):
        assert (ours.cv.sse, ours.test.sse) == approx((theirs.cv.sse, theirs.test.sse), rel=1e-11)


@pytest.mark.parametrize("near", [False, True])
def test_a_wide_fit_equals_dense_least_squares(near, monkeypatch):
    """Without the last fold, two columns are `near`ly the same, which a Gram matrix would blur."""
    rng, n, p = np.random.default_rng(0), 1_200, 300
    x, fold = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)), np.arange(n) % 4
    x[:, 1] = np.where(near & (fold < 3), x[:, 0] + 1e-6 * x[:, 1], x[:, 1])
    y = x @ rng.normal(size=p) + rng.normal(size=n)
    found, kernel = [], factor.factor_of
    monkeypatch.setattr(factor, "factor_of", lambda gram: found.append(kernel(gram)) or found[-1])
    run = fit(pd.DataFrame(x).add_prefix("x").assign(y=y, fold=fold), "y ~ .", cv=BY_FOLD)
    assert [own is None for own in found] == [False] * 4 + [near]

    x = np.c_[np.ones(n), x]
    assert run.values() == approx(np.linalg.lstsq(x, y)[0], abs=1e-9)
    sse = held_out_sse(x, y, fold)
    assert run.scores("cv", "sse") == approx([sse], rel=1e-7 if near else 1e-10)


@pytest.mark.parametrize("n", [200, 900, 2_500])
@pytest.mark.parametrize("strength", [1e-3, 40])
@pytest.mark.parametrize("kind", ["column", "time"])
def test_wide_folds_score_alike_however_few_their_rows(n, strength, kind, monkeypatch):
    monkeypatch.setattr("app.core.sample.PARTITION_ROWS", (64, 1 << 20))
    rng, p = np.random.default_rng(n), 260
    x, w, fold = rng.normal(size=(n, p)) + 3, rng.uniform(0.5, 2, n), np.arange(n) % 5
    y = x @ rng.normal(size=p) + rng.normal(size=n)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, w=w, fold=fold)
    run = fit(
        in_memory(table.assign(split=np.where(fold == 4, "test", "train"))),
        "y ~ .",
        weights={"value": "w"},
        penalty={"kind": "ridge", "lambda": strength, "standardize": False},
        cv={"kind": kind, "column": "fold"} | ({"folds": 3} if kind == "time" else {}),
        test=BY_SPLIT,
    )

    def sse(train, held):
        peer = Ridge(strength, solver="svd").fit(x[train], y[train], w[train])
        return w[held] @ (y[held] - peer.predict(x[held])) ** 2

    rests = {k: (fold < k) if kind == "time" else (fold < 4) & (fold != k) for k in range(4)}
    held = sum(sse(rest, fold == k) for k, rest in rests.items() if rest.any())
    assert run.scores("cv", "sse") == approx([held], rel=1e-7)
    tested = fold == 4
    assert run.scores("test", "sse") == approx([sse(fold < 4, tested)], rel=1e-7)
    total = w[tested] @ (y[tested] - np.average(y[tested], weights=w[tested])) ** 2
    assert run.scores("test", "r2") == approx([1 - sse(fold < 4, tested) / total], rel=1e-7)


def test_a_partition_of_many_folds_needs_about_the_room_of_its_rows(monkeypatch):
    """Every thread holds one, so a Gram matrix for each fold would be many times the table."""
    monkeypatch.setattr("app.core.sample.PARTITION_ROWS", (64, 1 << 20))
    x = np.random.default_rng(0).normal(size=(8_000, 100))
    table = in_memory(pd.DataFrame(x).add_prefix("x").assign(fold=np.arange(8_000) % 50))
    plan, passes = plan_for(table, "x0 ~ .", cv=BY_FOLD, test=None), Passes(threads=16)
    sizes, map_parts = [], passes.map_parts

    def measured(work, sample):
        for part in map_parts(work, sample):
            sizes.append(sum(own.size for own in part.values()))
            yield part

    monkeypatch.setattr(passes, "map_parts", measured)
    first_pass.group_factors(plan.sample, Lineup(plan, passes).basis, plan.split.training, passes)
    assert 0 < sum(sizes) < 3 * x.size


def test_wide_folds_whose_weights_overflow_get_no_score():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 300))).add_prefix("x")
    spec = {"weights": {"value": "1e307"}, "penalty": {"kind": "ridge", "lambda": 1}}
    assert fit(in_memory(table), "x0 ~ .", cv={"kind": "kfold"}, **spec).scores("cv") == [None]


@pytest.mark.parametrize("shape", [(70, 70), (5000, 1), (1, 5000), (90, 60), (5000,), (0, 3)])
@pytest.mark.parametrize("corner", [0, 1, np.nan])
@pytest.mark.parametrize("order", "CF")
def test_any_array_comes_back_from_storage(shape, corner, order):
    array = np.arange(1.0, 1 + np.prod(shape)).reshape(shape)
    if array.ndim == 2 and array.size:
        array = np.triu(array)
        array[-1, 0] = corner
    adapter = TypeAdapter(StoredFloats)
    stored = adapter.dump_json(np.asarray(array, order=order))
    assert np.array_equal(adapter.validate_json(stored), array, equal_nan=True)
    assert (b'"upper"' in stored) == (shape == (70, 70) and corner == 0)


@pytest.mark.parametrize("repeats_one", [False, True])
def test_a_wide_model_is_stored_whole_and_gives_each_row_its_leverage(repeats_one):
    x = np.random.default_rng(0).normal(size=(400, 90))
    x[:, 40] = x[:, 3] if repeats_one else x[:, 40]
    table = pd.DataFrame(x).add_prefix("x").assign(y=np.sin(np.arange(400)))
    run = fit(in_memory(table), "y ~ .", cv={"kind": "loo"})
    made, stored = run.outcome.models[0].final, run.model()[0].final
    for name in "inverse_factor", "coefficients", "null_space":
        assert np.array_equal(getattr(stored, name), getattr(made, name))

    peer = sm.OLS(table.y, sm.add_constant(np.unique(x, axis=1))).fit().get_influence()
    found = run.subject().measure(run.plan.sample.block_of(np.arange(400)))
    assert found.leverage == approx(peer.hat_matrix_diag, rel=1e-9)
    assert run.scores("cv", "sse") == approx([peer.ess_press], rel=1e-9)


@pytest.mark.parametrize(("condition", "is_taken"), [(5e5, True), (3e6, False)])
def test_a_wide_gram_matrix_is_judged_by_its_true_condition(condition, is_taken):
    turn = hadamard(128) / 128**0.5  # keeps the diagonal level, so that scaling changes nothing
    gram = turn * np.geomspace(1, condition, 128) @ turn.T
    assert (factor_of(gram) is not None) == is_taken


@pytest.mark.parametrize(("rows", "width"), [(2, 20), (9, 20), (5000, 20), (100, 260)])
def test_leaving_each_out_gives_the_factor_of_the_rest(rows, width):
    parts = list(np.random.default_rng(0).normal(size=(7, rows, width)))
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
        assert reduced.scores(part) == approx(dense.scores(part), 1e-10)
    assert reduced.values() == approx(dense.values(), rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("sweeps", [1, 32, 64, 96])
def test_repeated_sweeps_keep_a_high_degree_accurate(sweeps):
    x = np.tile(np.linspace(0, 10, 160_000 // sweeps), sweeps)
    y = np.sin(2 * x) + 0.01 * np.random.default_rng(0).normal(size=len(x))
    mse = np.mean((np.polynomial.Legendre.fit(x, y, 20)(x) - y) ** 2)
    fitted = fit(in_memory({"x": x, "y": y}), "y ~ poly(x, 20)")
    assert fitted.notes(0) == {}
    assert fitted.scores("train") == approx([mse], rel=1e-9, abs=0)
