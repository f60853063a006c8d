"""The solvers that go step by step, each beside the nearest method that a peer has."""

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDRegressor
from sklearn.neural_network import MLPRegressor

from benchmarks.fitting import NO_FOLDS, Regression, estimates
from benchmarks.harness import Race, as_csv
from tests.server import Server

AXIS = {"from": -2, "to": 2, "step": 0.01}
GRID = {"method": "grid", "ranges": {"a": AXIS, "b": AXIS}}
NEAR = 1.01  # of the least squared error
warnings.filterwarnings("ignore", category=ConvergenceWarning)


def races(server: Server, rng: np.random.Generator) -> Iterator[Race]:
    yield from grids(server, rng, 1_000_000)
    yield from descents(Regression(server, rng, 500_000, 6), target=2)
    yield from descents(Regression(server, rng, 200, 3), target=None)


def grids(server: Server, rng: np.random.Generator, n: int) -> Iterator[Race]:
    xs = np.sort(rng.uniform(1, 3, 5)).tolist()
    ys = (0.8 * np.array(xs) + rng.normal(0.2, 0.1, 5)).tolist()
    small = server.upload({"x": xs, "y": ys})
    yield Race(
        "a grid of 160,000 points, 5 rows",
        "a plain Python loop",
        10,
        lambda: server.run(small, "y = a*x + b", solver=GRID),
        lambda: plain_grid(xs, ys),
        lambda run, peer: assert_allclose(estimates(server, run), peer, atol=1e-9),
        repeats=15,
    )
    x = rng.uniform(0, 10, n)
    large = server.upload(as_csv({"x": x, "y": 0.8 * x + rng.normal(0.2, 1, n)}))
    yield Race(
        f"a grid of 160,000 points, {n:,} rows",
        "our exact fit",
        0.5,
        lambda: server.run(large, "y = a*x + b", solver=GRID, **NO_FOLDS),
        lambda: server.run(large, "y = a*x + b", **NO_FOLDS),
        lambda *runs: assert_allclose(*(estimates(server, run) for run in runs), atol=0.05),
    )


def plain_grid(xs: list[float], ys: list[float]) -> tuple[float, float]:
    best, lowest = (0.0, 0.0), float("inf")
    for i in range(400):
        for j in range(400):
            a, b = -2 + i * 0.01, -2 + j * 0.01
            sse = sum((a * x + b - y) ** 2 for x, y in zip(xs, ys, strict=True))
            if sse < lowest:
                best, lowest = (a, b), sse
    return best


def descents(made: Regression, target: float | None) -> Iterator[Race]:
    """Both sides must end near the optimum. The peer's Adam is tuned by hand; the rest are not."""
    x, y = np.c_[np.ones(len(made.y)), made.x], made.y
    start, least = np.zeros(x.shape[1]), np.linalg.lstsq(x, y)[1][0] / len(y)

    def loss(theta):
        residuals = x @ theta - y
        return residuals @ residuals / len(y)

    def with_gradient(theta):
        residuals = x @ theta - y
        return residuals @ residuals / len(y), 2 * residuals @ x / len(y)

    def by_sgd():
        found = SGDRegressor(penalty=None).fit(made.x, y)
        return np.r_[found.intercept_, found.coef_]

    def by_adam():
        found = MLPRegressor(
            hidden_layer_sizes=(), learning_rate_init=rate, n_iter_no_change=patience
        )
        found.fit(made.x, y)
        return np.r_[found.intercepts_[0], found.coefs_[0].ravel()]

    def agree(run, theta):
        assert max(run["candidates"][0]["train"]["mse"], loss(theta)) < NEAR * least

    rate, patience = (0.003, 1) if len(y) > 10_000 else (0.05, 30)
    peers = {
        "coordinate": ("`minimize`, Powell", lambda: minimize(loss, start, method="Powell").x),
        "gradient": ("`minimize`, BFGS", lambda: minimize(with_gradient, start, jac=True).x),
        "sgd": ("`SGDRegressor`", by_sgd),
        "adagrad": ("`SGDRegressor`", by_sgd),
        "adam": ("`MLPRegressor`, with no layers", by_adam),
    }
    for method, (name, peer) in peers.items():

        def ours(method=method):
            return made.server.run(made.dataset, "y ~ .", solver={"method": method}, **NO_FOLDS)

        yield Race(f"`{method}`, {made.shape}", name, target, ours, peer, agree, repeats=3)
