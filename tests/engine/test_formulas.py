"""The formula language: what it means, and what it says when it is misused."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from app.core.formula.expressions import evaluate
from app.core.formula.grammar import expression
from app.core.formula.tree import render
from app.errors import FormulaError, SpecError
from tests.fitting import CASES, Fitted, fit, mixed_table, plan_for, table_from

DATA = mixed_table(30).assign(**{"room temp": 1.0, "day": pd.date_range("2024-01-01", periods=30)})
TABLE = table_from(DATA)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2**-1", 0.5),
        ("(-2)^2 - (3 - 1)/(4/2)", 3),
        ("8/2/2 - 1 - 1", 0),
        ("1 < 2 < 2", 0),
        ("not 1 > 2 and 3 > 2", 1),
        ("1 or 0 and 0", 1),
        ("0 and log(-1)", 0),
        ("1 or log(-1)", 1),
        ("min(3, 1e-1, .5) + cos(pi)", -0.9),
    ],
)
def test_expressions(text, value):
    rendered = render(expression(text))
    for own in text, rendered:
        assert evaluate(expression(own), TABLE, slice(1)) == approx(value)
    assert render(expression(rendered)) == rendered


@pytest.mark.parametrize(
    ("where", "mask"),
    [
        ("g == 'a' & 2 < x <= 7", (DATA.g == "a") & DATA.x.between(2, 7)),
        ('not (g == "a" or h != "no")', (DATA.g != "a") & (DATA.h == "no")),
        ('day >= "2024-01-21"', DATA.index >= 20),
        ('g < "c"', DATA.g != "c"),
    ],
)
def test_row_filters(where, mask):
    assert fit(TABLE, "y ~ 1", where=where).values() == approx([DATA.y[mask].mean()])


@pytest.mark.parametrize(
    ("formula", "place", "advice"),
    [
        ("y ~ x + dya", "dya", "no column `dya`; did you mean `day`?"),
        ("y ~ room temp", "temp", "backticks: `room temp`"),
        ("y ~ sqr(x)", "sqr(x)", "did you mean `sqrt`?"),
        ("y ~ __import__(x)", "__import__(x)", "no function"),
        ("y ~ x +", "", "must come here"),
        ("y ~ log(x", "", "close the bracket"),
        ("y + x", "", "target ~ terms"),
        ("y ~ `x", "`", "close the quotation"),
        ("y ~ (x + z)^2", "(x + z)^2", "`I((x + z)^2)` for the arithmetic power, or `x*z`"),
        ("y ~ x/z", "x/z", "write `I(x/z)`"),
        ("y ~ 2*x", "2*x", "write `I(2*x)`"),
        ("y ~ x - z", "z", "to subtract"),
        ("y ~ poly(x, 101)", "101", "limit of 100"),
        ("y ~ poly(x, 1.5)", "1.5", "whole number"),
        ("y ~ poly(x, d)", "d", "list it in `sweep`"),
        ("y ~ poly(x)", "poly(x)", "two arguments"),
        ("y ~ log(g)", "g", "holds text"),
        ("y ~ log(poly(x, 2))", "poly(x, 2)", "makes terms"),
        ("y ~ I(g == 1)", "1", 'write "1"'),
        ('y ~ I(day > "soon")', '"soon"', "not a date"),
        ("g ~ x", "g", "predict a number"),
        ("y ~ x + y", "x + y", "also an input"),
        ("y ~ 0", "0", "no terms"),
        ("y ~ " + "(" * 3000 + "x" + ")" * 3000, None, "limit of 50"),
        ("y ~ poly(x, 99):poly(z, 99):poly(w, 99)", None, "limit of 10,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_formula_is_pointed_at(formula, place, advice):
    with pytest.raises(FormulaError) as caught:
        plan_for(TABLE, formula)
    assert advice in caught.value.detail
    assert place is None or formula[slice(*caught.value.extra["span"])] == place


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"formula": ["y ~ x", "z ~ x"]}, "formula[1]: this predicts `z`"),
        ({"sweep": {"d": [1]}}, "no formula uses `d`"),
        ({"sweep": {"x": [1]}}, "`x` is a column"),
        ({"sweep": {"lambda": [1]}}, "`penalty.lambda`"),
        ({"formula": "y ~ x^a + z^b", "sweep": {"a": [1] * 200, "b": [1] * 200}}, "40,000"),
        ({"penalty": {"kind": "ridge", "exempt": ["z"]}}, "`z` is not a term"),
        ({"where": 'h == "yse"'}, "did you mean `yes`?"),
        ({"where": "h = 1"}, "compare with `==`"),
        ({"where": "x > 99"}, "no row has"),
        ({"test": {"column": "h", "value": "Yes"}}, "did you mean `yes`?"),
        ({"test": {"column": "k", "value": 5}}, "no usable test row"),
        ({"cv": {"kind": "kfold", "folds": 31}}, "at most 30"),
        ({"cv": {"kind": "time", "column": "g"}}, "no order in time"),
        ({"cv": {"kind": "group", "column": "room temp"}}, "only one"),
        ({"weights": {"value": "x - 5"}}, "negative or undefined"),
    ],
)
def test_a_wrong_spec_names_its_remedy(spec, advice):
    with pytest.raises(SpecError) as caught:
        plan_for(TABLE, **{"formula": "y ~ x", **spec})
    assert advice in caught.value.detail


def test_a_sweep_takes_whole_numbers_of_any_size():
    """A browser writes 1e20 as one."""
    run = fit(TABLE, "y ~ I(x/unit)", sweep={"unit": [1, 10**20]})
    assert run.values(index=1) == approx(np.multiply(run.values(), [1, 1e20]))


def test_a_blank_standard_with_an_infinite_weight_is_named():
    with pytest.raises(SpecError, match="undefined weight to row 1;"):
        plan_for(
            CASES / "weighted-calibration/with-blank.csv",
            "area ~ conc",
            weights={"value": "1/conc^2"},
        )


def test_a_dot_leaves_out_what_is_no_input():
    data = DATA[["y", "x", "g", "w", "fold"]].assign(
        id=[f"r{i}" for i in range(30)], rare=[1] + [None] * 29
    )
    run = fit(data, "y ~ .", weights={"value": "w"}, cv={"kind": "column", "column": "fold"})
    assert list(run.coefficients()) == ["Intercept", "x", "g[b]", "g[c]"]
    assert [note.message.split("`")[3] for note in run.summary.notes[:2]] == ["id", "rare"]


def test_a_long_sum_is_not_deep():
    columns = {f"x{j}": np.random.default_rng(j).normal(size=5) for j in range(1500)}
    run = fit(
        columns, "x0 ~ " + " + ".join(list(columns)[1:]), penalty={"kind": "lasso", "lambda": 0.1}
    )
    assert len(run.coefficients()) == 1500


ATOMS = st.sampled_from(
    ["x", "z", "g", "h", "k", "day", "`room temp`", "0", "1", "2", "1e300", ".", '"a"', "pi"]
)
OPERATORS = st.sampled_from([" + ", " + ", " - ", "*", ":", "/", "^", " > ", " == ", " and "])
WRAPPERS = st.sampled_from(
    ["({})", "-{}", "I({})", "log({})", "exp({})", "C({})", "poly({}, 3)", "spline({}, 3)", "{}^2"]
)
TERMS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds(str.format, WRAPPERS, inner) | st.tuples(inner, OPERATORS, inner).map("".join)
    ),
    max_leaves=5,
)
TARGETS = st.sampled_from(
    ["y"] * 4 + ["log(y)", "y^0", "0*y", "1/(y - 20)", "exp(y^2)", "y > 20", "day"]
)
PENALTIES = st.sampled_from(
    [None, {"kind": "ridge", "standardize": False}, {"kind": "lasso", "lambda": [0, 1]}]
)


@settings(max_examples=400)
@given(target=TARGETS, terms=TERMS, penalty=PENALTIES)
def test_any_formula_is_fitted_or_explained(target, terms, penalty):
    with contextlib.suppress(SpecError):
        run = Fitted(
            TABLE, f"{target} ~ {terms}", penalty=penalty, cv={"kind": "kfold", "folds": 3}
        )
        for index, candidate in list(enumerate(run.candidates))[-2:]:
            assert (candidate.train and candidate.cv) or candidate.notes
            if index in run.outcome.places:
                assert run.equation(index) and len(run.predict([{"x": 1}, {}], index)) == 2
                run.coefficients(index=index)


PIECES = st.recursive(
    st.sampled_from(["a", "b", "c[g]", "x", "z", "day", "0", "2", "1e300", "e", '(h == "no")']),
    lambda inner: (
        st.builds(
            str.format,
            st.sampled_from(["({})", "-{}", "log({})", "exp({})", "sin({})", "max({}, 1)"]),
            inner,
        )
        | st.tuples(inner, st.sampled_from([" + ", " - ", "*", "/", "^", " > "]), inner).map(
            "".join
        )
    ),
    max_leaves=5,
)


@settings(max_examples=120)
@given(
    right=PIECES, method=st.sampled_from(["exact", "exact", "guess", "coordinate", "adam", "sgd"])
)
def test_any_equation_is_fitted_or_explained(right, method):
    solver = {"method": method} | ({} if method in {"exact", "guess"} else {"max_steps": 20})
    with contextlib.suppress(SpecError):
        run = Fitted(TABLE, f"y = {right}", solver=solver, cv={"kind": "kfold", "folds": 2})
        (candidate,) = run.candidates
        assert (candidate.train and candidate.cv) or candidate.notes
        if run.outcome.places:
            assert run.equation() and run.coefficients() and len(run.predict([{"x": 1}, {}])) == 2
