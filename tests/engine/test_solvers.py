"""Watched solvers, against loops written out the plain way."""

from itertools import product

import numpy as np
import pytest
from pytest import approx

from app.errors import SpecError
from tests.fitting import BY_SPLIT, Fitted, fit, mixed_table, plan_for

DATA = mixed_table().assign(split=lambda d: np.where(d.fold == 0, "test", "train"))
PLANT = {"year": np.array([1, 1.5, 2, 2.5, 3]), "height": np.array([1, 1.2, 2, 2.2, 2.5])}
STEPPING = ["coordinate", "gradient", "adagrad", "adam", "sgd"]


def span(low, high, step):
    return {"from": low, "to": high, "step": step}


def report(run):
    return run.model()[0].solvers[0]


@pytest.mark.parametrize(
    ("formula", "at"), [("height = a*year + b", {"a": 1, "b": 0}), ("height ~ year", {"year": 1})]
)
def test_a_guess_is_scored_as_given(formula, at):
    run = Fitted(PLANT, formula, solver={"method": "guess", "at": at})
    assert run.scores("train", "sse") == approx([0.43])
    assert (sorted(run.values()), run.values("se"), run.plan.spec.cv) == ([0, 1], [None] * 2, None)
    assert report(run).gap == approx(0.43 - 0.088)
    assert run.predicted([{"year": 2.25}]) == approx([2.25])


@pytest.mark.parametrize(
    ("formula", "curve"),
    [
        ("height = a*year + b", lambda a, b: a * PLANT["year"] + b),
        ("height = a*year^b", lambda a, b: a * PLANT["year"] ** b),
    ],
)
@pytest.mark.parametrize("tolerance", [None, 0.3])
def test_a_grid_equals_a_plain_loop(formula, curve, tolerance):
    points = list(product(np.arange(-10, 20) / 10, np.arange(-20, 40) / 20))
    losses = np.array([((curve(*point) - PLANT["height"]) ** 2).sum() for point in points])
    best = (losses <= tolerance).argmax() if tolerance else losses.argmin()
    ranges = {"a": span(-1, 2, 0.1), "b": span(-1, 2, 0.05)}
    run = fit(PLANT, formula, solver={"method": "grid", "ranges": ranges, "tolerance": tolerance})
    assert run.values() == list(points[best])
    assert report(run).evaluations == (best + 1 if tolerance else len(points))
    assert report(run).trace[-1].step == best + 1


def test_too_large_a_grid_is_refused_with_a_step_that_fits():
    def grid(step):
        return {"method": "grid", "ranges": {"a": span(-2, 2, step), "b": span(0, 1, 0.1)}}

    with pytest.raises(SpecError, match=r"40,000,000,000 points.*4e-07 for `a` would fit"):
        plan_for(PLANT, "height = a*year + b", solver=grid(1e-9))
    assert plan_for(PLANT, "height = a*year + b", solver=grid(4e-7))


@pytest.mark.parametrize("method", STEPPING)
@pytest.mark.parametrize(
    ("formula", "spec"),
    [
        ("y ~ g + x + z", {"weights": {"value": "w"}}),
        ("log(y) ~ poly(x, 2)", {}),
        ("y ~ x + z", {"penalty": {"kind": "ridge", "lambda": 30}}),
        ("y = a*exp(r*x)", {}),
        ("y = a[h]*x/(K + x)", {"start": {"a": 10, "K": 5}}),
        ("y = a*x + b", {"bounds": {"a": [0, 1]}}),
    ],
)
def test_the_defaults_reach_the_optimum(method, formula, spec):
    run = fit(DATA, formula, solver={"method": method}, test=BY_SPLIT, **spec)
    exact = fit(DATA, formula, test=BY_SPLIT, **spec)
    assert run.predicted(DATA) == approx(
        exact.predicted(DATA), rel=2e-2 if method == "sgd" else 1e-4
    )
    found = report(run)
    assert found.stop == "converged" or (method == "sgd" and "not_converged" in run.notes(0))
    first, *_, last = found.trace
    assert (first.step, len(found.trace) <= 1000, first.train_mse > last.train_mse) == (
        0,
        True,
        True,
    )
    assert [last.train_mse, last.test_mse] == approx(run.scores("train") + run.scores("test"))
    assert last.parameters == run.coefficients()


@pytest.mark.parametrize("method", ["gradient", "adagrad", "adam"])
def test_raw_steps_are_the_textbook_ones(method):
    solver = {"method": method, "learning_rate": 0.05, "standardize": False, "max_steps": 3}
    x, theta, mean, squares, total = np.c_[np.ones(5), PLANT["year"]], np.zeros(2), 0, 0, 0
    for t in 1, 2, 3:
        g = 2 * x.T @ (x @ theta - PLANT["height"]) / 5
        mean, squares, total = 0.9 * mean + 0.1 * g, 0.999 * squares + 0.001 * g**2, total + g**2
        adam = mean / (1 - 0.9**t) / np.sqrt(squares / (1 - 0.999**t))
        theta = theta - 0.05 * {"gradient": g, "adagrad": g / np.sqrt(total), "adam": adam}[method]
    run = fit(PLANT, "height ~ year", solver=solver)
    assert (run.values(), report(run).stop) == (approx(theta), "max_steps")


def test_a_long_trace_is_thinned_but_keeps_its_ends():
    solver = {"method": "gradient", "learning_rate": 1e-5, "max_steps": 4321}
    steps = [own.step for own in report(fit(PLANT, "height ~ year", solver=solver)).trace]
    assert (steps[0], steps[-1], steps == sorted(set(steps))) == (0, 4321, True)
    assert 400 < len(steps) <= 1000


@pytest.mark.parametrize("formula", ["y ~ x", "y = a*exp(r*x)"])
def test_divergence_is_a_result(formula):
    run = fit(
        DATA, formula, solver={"method": "gradient", "learning_rate": 50, "standardize": False}
    )
    assert (report(run).stop, "diverged" in run.notes(0)) == ("diverged", True)
    assert np.isfinite(run.values()).all()


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"solver": {"method": "guess", "at": {"intercept": 1}}}, "did you mean `Intercept`?"),
        ({"solver": {"method": "adam"}, "penalty": {"kind": "lasso"}}, "only `exact`"),
        ({"solver": {"method": "adam", "max_steps": 10**9}}, "over the limit"),
    ],
)
def test_a_wrong_solver_is_explained(spec, advice):
    with pytest.raises(SpecError) as caught:
        plan_for(DATA, "y ~ x", **spec)
    assert advice in caught.value.detail


@pytest.mark.parametrize("method", ["gradient", "adam", "sgd"])
def test_a_terrible_start_is_no_excuse_for_stopping(method):
    x = np.arange(41.0)
    data = {"x": x, "y": 2 * np.exp(0.1 * x) + np.sin(x * x)}
    solver = {"method": method, "at": {"a": 1, "k": 1}, "max_steps": 1500}
    found = report(fit(data, "y = a*exp(k*x)", solver=solver))
    assert found.gap >= 0
    assert found.stop != "converged" or found.gap < 0.01


def test_each_model_of_a_list_takes_its_own_values_and_keeps_its_bounds():
    run = fit(DATA, ["y = a[h]*x", "y ~ x"], solver={"method": "guess", "at": {"a": 2, "x": 3}})
    assert (run.values(index=0), run.values(index=1)) == ([2, 2], [0, 3])
    with pytest.raises(SpecError, match="outside its `bounds`"):
        plan_for(
            DATA,
            "y = a*x",
            bounds={"a": [0, 0.4]},
            solver={"method": "grid", "ranges": {"a": span(0, 1, 0.1)}},
        )
