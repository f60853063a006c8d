"""The search finds planted structure, is honest about it, and is safe at the edges."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from app.errors import SpecError
from tests.fitting import BY_SPLIT, Fitted, Searched, in_memory, mixed_table


def inputs(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(1, 10, (n, 4)).round(3), columns=list("abcd"))
    table = table.assign(g=rng.choice(list("pqr"), n), shop=rng.integers(1, 7, n))
    return table.assign(split=np.resize(["train"] * 3 + ["test"], n)), rng.normal(size=n)


def used(run):
    model, _ = run.model(run.summary.selected)
    return {own.name for own in model.inputs}


PLANTED = {
    "a + 2*c": ("y ~ a + c", "ac"),
    "(a - 4)**2 + b": ("poly(", "ab"),
    "20*log(a) + b": ("log(a)", "ab"),
    "a*b + c": (":", "abc"),
    "3*(a - 5.5)*(b - 5.5)": (":", "ab"),
    "a*(1 + 2*(g == 'q') - (g == 'r'))": ("g:a", "ag"),
    "b + 8*(a > 6.5)": ("I(a > 6.5)", "ab"),
    "b + 9*(g == 'p')*(a > 3)": ("I(a > 3)", "abg"),
    "b + 4*(a - 3.8)*(a > 3.8)": ("3.8)", "ab"),
    "b + 5*sin(1.3*a)": ("spline(", "ab"),
    "b + 5*(shop % 2) + 3*(shop == 4)": ("C(shop)", ["b", "shop"]),
}


@pytest.mark.parametrize("truth", PLANTED)
def test_planted_structure_is_found(truth):
    table, noise = inputs(800)
    run = Searched(table.assign(y=table.eval(truth, engine="python") + noise), "y", test=BY_SPLIT)
    sign, names = PLANTED[truth]
    assert sign in run.chosen.formula
    assert used(run) == set(names)
    assert run.chosen.test.rmse < 1.15 * noise[3::4].std()
    assert run.chosen.n_parameters <= 12


def test_a_log_target_is_found():
    table, noise = inputs(600)
    run = Searched(table.assign(y=table.a**2 * np.sqrt(table.b) * np.exp(noise / 30)), "y")
    assert run.chosen.formula == "log(y) ~ log(a) + log(b)"


def test_many_weak_inputs_get_a_penalty():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(130, 90)) + rng.normal(size=(130, 1))
    table = pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1) + rng.normal(0, 12, 130))
    run = Searched(table, "y")
    assert run.chosen.spec["penalty"]["kind"] == "ridge"
    assert run.chosen.test.rmse < run.candidates[1].test.rmse / 1.5


@pytest.mark.parametrize(
    ("truth", "name"),
    [("9*x/(1.5 + x)", "Michaelis–Menten"), ("2 + 3*sin(7*x)", "Sine"), ("8*exp(-x) + 2", "decay")],
)
def test_one_input_gets_an_equation(truth, name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 8, 60)})
    run = Searched(table.assign(y=table.eval(truth) + rng.normal(0, 0.05, 60)), "y")
    assert name in run.chosen.step


@pytest.mark.parametrize(("n", "width"), [(15, 3), (40, 10), (200, 5), (60, 80), (30, 1)])
def test_noise_gives_the_mean(n, width):
    def is_mean(seed):
        rng = np.random.default_rng(seed)
        table = {f"x{j}": rng.lognormal(size=n) for j in range(width)} | {
            "y": 5 + rng.normal(size=n)
        }
        table |= {"g": rng.choice(list("ab"), n)} if width > 1 else {}
        return Searched(in_memory(table), "y").summary.selected == 0

    assert sum(map(is_mean, range(10))) >= 9


def test_copied_rows_do_not_make_noise_look_real():
    def is_mean(seed):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 6))).add_prefix("x")
        return Searched(pd.concat([table] * 3), "x0").summary.selected == 0

    assert sum(map(is_mean, range(10))) >= 9


def test_each_step_reruns_alone_to_the_same_numbers():
    table, noise = inputs(240)
    table["y"] = table.eval("a*b + 9*(g == 'p')*c + 4*(shop % 2) + 50", engine="python") + noise
    table.loc[[3, 40, 77], "d"], table.loc[[5, 6], "g"], table.loc[9, "g"] = None, "rare", "lone"
    run = Searched(table.drop(columns="split"), "y")
    assert len(run.candidates) > 3
    assert [own.formula for own in run.candidates[:2]] == ["y ~ 1", "y ~ a + b + c + d + g + shop"]
    for step in run.candidates:
        (alone,) = Fitted(run.table, **step.spec).candidates
        for part in "train", "cv", "test":
            assert dict(alone.score(part)) == pytest.approx(dict(step.score(part)))
    cut = 1 - run.candidates[1].cv.rmse / run.candidates[0].cv.rmse
    assert run.candidates[1].step == f"The plain linear model cut the error by {cut:.0%}."
    assert Searched(run.table, "y").candidates[-1].cv == run.candidates[-1].cv


@pytest.mark.parametrize("cv", [{}, {"cv": None}])
def test_test_rows_never_steer(cv):
    table, noise = inputs(400)
    table["y"] = table.a**2 * np.sqrt(table.b) * np.exp(noise / 30)
    spoiled, is_test = table.copy(), table.split == "test"
    spoiled.loc[is_test, "y"], spoiled.loc[is_test, "a"] = -7.0, spoiled.a[is_test] - 3
    clean, other = (Searched(own, "y", test=BY_SPLIT, **cv) for own in (table, spoiled))
    assert other.chosen.formula.startswith("log(y)")
    assert other.chosen.test.n == 100
    rows = table[~is_test]
    wanted = clean.predicted(rows, clean.summary.selected)
    assert other.predicted(rows, other.summary.selected) == pytest.approx(wanted)
    assert clean.summary.verdict.startswith(
        f"The typical error (RMSE) is {clean.chosen.test.rmse:.4g} on 100 test rows"
    )
    assert "optimistic" in clean.notes()["searched"]


def test_a_stray_test_row_cannot_send_a_curve_far_off():
    table, noise = inputs(400)
    table["y"] = table.eval("(a - 5)**3/9 + b**2/3 + c*d/3") + noise
    table.loc[3, "a"], table.loc[7, "b"] = 300, -80
    run = Searched(table, "y", test=BY_SPLIT)
    assert run.chosen.test.rmse < run.candidates[1].test.rmse / 5


def test_a_lone_winding_curve_is_not_followed_far_past_its_rows():
    x = np.arange(300.0)
    y = 9 * np.sin(x**1.5 / 180) + np.random.default_rng(0).normal(size=300)
    run = Searched({"x": x, "y": y}, "y")
    splines = [i for i, own in enumerate(run.candidates) if "spline" in own.formula]
    near, far = run.predicted([{"x": 400}, {"x": 4_000}], splines[-1])
    assert near == far


def test_useless_and_leaking_columns_are_left_out():
    table, noise = inputs(300)
    table = table.assign(
        RowID=np.arange(300) * 7,
        count=np.arange(1, 301),
        label=[f"item {i}" for i in range(300)],
        same=4,
        empty=np.where(np.arange(300) % 5, np.nan, 1 + noise),
        patchy=np.where(np.arange(300) % 3, table.d**2, np.nan),
        cash=(table.a * 10 + noise).round(2),
        card=(table.b * 5).round(2),
    )
    table["y"] = table.cash + table.card
    run = Searched(table.assign(log_y=np.log(table.y)), "y", test=BY_SPLIT)
    told = " ".join(note.message for note in run.summary.notes)
    for name in "RowID", "count", "label", "same", "empty", "patchy", "cash", "card", "log_y":
        assert f"`{name}`" in told
    assert (used(run), run.summary.rows.dropped) == ({"a", "b"}, 0)
    assert used(Searched(table, "y", columns=["cash", "card", "d"])) == {"cash", "card"}


@pytest.mark.parametrize("seed", range(6))
def test_the_parts_of_a_total_are_left_out_until_asked_for(seed):
    table = inputs(200, seed)[0][list("abcd")]
    run = Searched(table.assign(y=table.a + table.b), "y")
    note = run.findings()["gives_target_away"]
    assert (run.chosen.formula, note.refit.label) == ("y ~ 1", "Search with them")
    assert "`y` equals `a + b`" in note.message
    assert "`search.columns`" in note.message
    again = Searched(run.table, **note.refit.spec["search"])
    assert again.chosen.formula == "y ~ a + b"
    assert again.chosen.step.endswith("left the error as it was, with fewer parameters.")


def test_a_column_with_gaps_stays_if_it_is_worth_its_rows():
    table, noise = inputs(300)
    table["y"] = 3 * table.a + table.b + noise
    table.loc[table.index % 5 == 1, "a"] = None
    run = Searched(table, "y", test=BY_SPLIT)
    assert (used(run), run.summary.rows.dropped) == ({"a", "b"}, 60)


def test_a_precise_law_is_no_leak():
    table, noise = inputs(200)
    assert used(Searched(table.assign(y=table.a**2 + noise / 1e3), "y", test=BY_SPLIT)) == {"a"}


def test_a_category_of_many_rare_levels_enters_level_by_level():
    table, noise = inputs(500)
    table["town"] = [f"t{i % 3}" if i % 4 else f"t{i}" for i in range(500)]
    run = Searched(table.drop(columns="split").assign(y=6 * (table.town == "t1") + noise), "y")
    assert run.chosen.formula == 'y ~ I(town == "t1")'
    assert run.chosen.cv.n == 400


def test_a_date_makes_folds_go_forward():
    table, noise = inputs(300)
    table = table.drop(columns="split").assign(day=pd.date_range("2020-01-01", periods=300))
    run = Searched(table.assign(y=np.arange(300) / 10 + (table.a - 5) ** 2 + noise), "y")
    assert (run.chosen.spec["cv"]["kind"], used(run)) == ("time", {"day", "a"})
    assert run.chosen.test.rmse < 1.3


def test_no_equation_is_tried_for_each_date(monkeypatch):
    monkeypatch.delattr("app.core.search.extras.for_each_level")
    table, noise = inputs(200)
    day = pd.date_range("2020-01-01", periods=100).repeat(2)
    y = 9 * np.exp(-table.a / 2) + np.arange(200) / 100 + noise / 10
    assert used(Searched({"a": table.a, "day": day, "y": y}, "y")) == {"a", "day"}


def test_a_product_of_lines_keeps_its_trend_beyond_the_range():
    table, noise = inputs(400)
    table.loc[table.split == "test", "a"] += 8
    run = Searched(table.assign(y=table.a * (5 + table.b / 4) + noise), "y", test=BY_SPLIT)
    assert run.chosen.formula == "y ~ a + b + a:b"
    assert run.chosen.test.rmse < 1.3


def test_a_product_does_not_ride_in_on_its_parts():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 80))).add_prefix("x")
    run = Searched(table.assign(y=table.x1 + table.x7 + rng.normal(size=150) / 3), "y")
    assert run.chosen.formula == "y ~ x1 + x7"


def ratios_to_linear(make, n):
    """For ten tables, each with `n` training rows."""
    for seed in range(10):
        x, y = make(np.random.default_rng(seed), n + 200)
        table = pd.DataFrame(x).add_prefix("x").assign(y=y, split=["train"] * n + ["test"] * 200)
        run = Searched(in_memory(table), "y", test=BY_SPLIT)
        yield run.chosen.test.rmse / run.candidates[1].test.rmse


def test_a_small_table_keeps_its_modest_inputs():
    def make(rng, n):
        x = rng.normal(size=(n, 6))
        return x, x @ [3, 0.35, 0.35, 0.35, 0.35, 0.35] + rng.normal(size=n)

    assert np.mean([*ratios_to_linear(make, 35)]) < 1.06


@pytest.mark.parametrize(("n", "skew", "uneven"), [(60, 1.5, 0), (80, 1, 0.25)])
def test_a_few_far_rows_do_not_bend_a_straight_model(n, skew, uneven):
    def make(rng, n):
        x = rng.lognormal(0, skew, (n, 5))
        signal, noise = x @ [3, 2, 1, 0.5, 0], rng.normal(size=n)
        return x, signal * np.exp(uneven * noise) if uneven else 5 + signal + noise

    assert max(ratios_to_linear(make, n)) < 1.1


@pytest.mark.parametrize(
    ("name", "is_input"),
    [("dose", True), ("number of visitors", True), ("NumberOfBeds", True), ("rownames", False)],
)
def test_a_quantity_that_never_repeats_is_no_identifier(name, is_input):
    table, noise = inputs(60)
    table[name] = np.arange(1, 61)
    run = Searched(table.assign(y=table[name] + 5 * noise), "y", test=BY_SPLIT)
    assert (name in used(run)) == is_input


def test_a_dominant_input_is_no_leak():
    table, noise = inputs(200)
    table["rough_a"] = table.a + 3 * noise[::-1]
    table["y"] = 100 * table.a + 2 * table.b + noise / 10
    assert used(Searched(table, "y", test=BY_SPLIT)) == {"a", "b"}


@pytest.mark.parametrize("leak", ["y + noise/9", "y*1.1//0.5", "exp(y/9)", "1/y", "log(y)"])
def test_a_near_copy_is_left_out(leak):
    table, noise = inputs(200)
    table["y"] = 5 * table.a + 2 * table.b + noise
    table["leak"] = table.assign(noise=noise[::-1]).eval(leak, engine="python")
    assert used(Searched(table, "y", test=BY_SPLIT)) == {"a", "b"}


def test_an_exact_fit_ends_the_search(monkeypatch):
    monkeypatch.delattr("app.core.search.extras.catalogue")
    x = np.arange(40.0) / 4
    assert Searched({"x": x, "y": x**2 - x + 1}, "y").candidates[-1].formula == "y ~ poly(x, 2)"


def test_a_step_that_gains_nothing_says_what_it_is_for():
    table, noise = inputs(8000)
    run = Searched(table.assign(y=table.a + noise), "y", columns=["a", "b", "c"])
    assert run.chosen.step.endswith("left the error as it was, with fewer parameters.")


def test_an_input_taken_for_the_weights_is_named():
    run = Searched(mixed_table(), "y", weights={"value": "1/x^2"})
    assert run.notes()["column_left_out"] == "Left out `x`: used for the weights."


@pytest.mark.parametrize("seed", range(3))
def test_an_input_gets_one_spline(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(1, 30, (2, 600))
    y = 9 * np.sin(3 * np.log(x)) + np.sin(x / 2) + z + rng.normal(size=600) / 5
    assert Searched({"x": x, "z": z, "y": y}, "y").chosen.formula.count("spline(") == 1


def test_a_time_limit_ends_it_with_a_result():
    table, noise = inputs(400)
    run = Searched(table.assign(y=table.a * table.b + noise), "y", seconds=1e-9, test=BY_SPLIT)
    assert "out_of_time" in run.notes()
    assert run.chosen.cv.r2 > 0.7


@settings(max_examples=25)
@example(n=6, columns=["z"], spec={}, scale=1e-12)
@given(
    n=st.sampled_from([3, 4, 6, 11, 30, 70]),
    columns=st.lists(st.sampled_from(["x", "z", "g", "h", "k", "w"]), unique=True),
    spec=st.sampled_from(
        [
            {},
            {"cv": None, "test": None},
            {"cv": {"kind": "loo"}},
            {"cv": {"kind": "group", "column": "fold"}},
            {"cv": {"kind": "time", "column": "z"}},
            {"weights": {"value": "w", "kind": "count"}, "standard_errors": {"kind": "hc3"}},
        ]
    ),
    scale=st.sampled_from([1, -1e12, 1e-12, 0]),
)
def test_any_small_table_gets_a_model(n, columns, spec, scale):
    table = mixed_table(n)
    run = Searched(table.assign(y=table.y * scale, x=table.x.round()), "y", [*columns, "k"], **spec)
    assert run.chosen.train


@pytest.mark.parametrize(
    ("search", "spec", "words"),
    [
        ({"target": "Y"}, {}, "search.target: no column `Y`; did you mean `y`"),
        ({"target": "g"}, {}, "holds text"),
        ({"target": "y", "columns": ["q"]}, {}, "search.columns: no column `q`"),
        ({"target": "y"}, {"formula": "y ~ x"}, "formula: a search chooses this itself"),
        ({"target": "y"}, {"penalty": {"kind": "ridge"}}, "penalty: a search chooses"),
    ],
)
def test_wrong_searches_are_refused(search, spec, words):
    with pytest.raises(SpecError, match=words):
        Searched(mixed_table(), **search, **spec)


def test_a_straight_line_is_not_dressed_up_as_an_equation():
    def chosen(seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0.2, 10, 60)
        return Searched(pd.DataFrame({"x": x, "y": 2 * x + rng.normal(size=60)}), "y").chosen

    assert [own.formula for own in map(chosen, range(6)) if own.parameters] == []
