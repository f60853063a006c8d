"""A huge table is dealt a window at a time. Here the window is made small instead."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting import BY_FOLD, mixed_table, plan_for


@pytest.fixture(autouse=True)
def small_window(monkeypatch):
    for module in "units", "dealing", "splits":
        monkeypatch.setattr(f"app.core.{module}.WINDOW", 700)


@pytest.fixture(scope="module")
def table():
    data = mixed_table(5_000).assign(site=np.arange(5_000) % 83)
    data.loc[::9, "x"] = None
    data.loc[[10, 2_000, 4_999], "g"] = "rare"
    return data


def groups(table, formula, **spec):
    return pd.Series(plan_for(table, formula, **spec).split.group)


@pytest.mark.parametrize("seed", range(4))
def test_folds_are_even_and_rare_levels_are_spread(table, seed):
    found = groups(table, "y ~ x + g", cv={"kind": "kfold", "folds": 2, "seed": seed})
    assert ((found < 0) == table.x.isna()).all()
    assert found.value_counts()[[0, 1, 2]].tolist() == pytest.approx([1778, 1778, 889], abs=5)
    assert {0, 1} <= set(found[table.g == "rare"])


def test_copies_stay_together(table):
    found = groups(pd.concat([table, table[:1_000]]), "y ~ x")
    assert (found[:1_000].to_numpy() == found[5_000:].to_numpy()).all()
    assert found.max() == 10


def test_groups_stay_whole_and_a_column_gives_folds(table):
    found = groups(table, "y ~ z + g", cv={"kind": "group", "column": "site"})
    assert set(found.groupby(table.site).nunique()) == {1}
    assert (groups(table, "y ~ z", cv=BY_FOLD, test=None) == table.fold).all()


def test_time_runs_forward(table):
    found = groups(table, "y ~ w", cv={"kind": "time", "column": "z"})
    assert found[table.z.argsort()].is_monotonic_increasing
    assert found.value_counts().sort_index().tolist() == pytest.approx([667] * 6 + [1000], 0.25)
