"""Linear and penalised fits on stored datasets, with 5 folds and no test rows."""

import io
import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy.linalg import LinAlgWarning
from sklearn.linear_model import ElasticNetCV, LassoCV, LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.harness import Race, as_csv
from tests.server import Server

FIVE_FOLDS = {"cv": {"kind": "kfold", "folds": 5}, "test": None}
NO_FOLDS = {"cv": None, "test": None}
warnings.filterwarnings("ignore", category=LinAlgWarning)


def races(server: Server, rng: np.random.Generator) -> Iterator[Race]:
    yield degree_sweep(server, rng, 1_000_000, 10, target=25)
    tall = Regression(server, rng, 1_000_000, 20)
    yield tall.ridge(target=20)
    yield tall.lasso(target=4)
    yield Regression(server, rng, 200_000, 100).lasso(target=2)
    yield tall.lasso(target=2, l1_ratio=0.5)
    yield Regression(server, rng, 200, 10).lasso(target=None, l1_ratio=0.5)
    yield tall.single_fit(target=3)
    yield degree_sweep(server, rng, 75, 5, target=1)


def degree_sweep(server: Server, rng: np.random.Generator, n: int, top: int, target: float) -> Race:
    x = rng.uniform(0, 10, n)
    y = np.sin(x) + 0.2 * x + rng.normal(0, 0.3, n)
    degrees, dataset = list(range(1, top + 1)), server.upload(as_csv({"x": x, "y": y}))
    steps = (
        StandardScaler(),
        PolynomialFeatures(include_bias=False),
        Ridge(1e-10, solver="cholesky"),
    )
    options = {"param_name": "polynomialfeatures__degree", "param_range": degrees, "cv": 5}

    def agree(run, curve):
        # The two deal their folds differently, so the check is on the fit to all rows.
        exact = [np.mean((y - np.polynomial.Polynomial.fit(x, y, d)(x)) ** 2) for d in degrees]
        assert_allclose([c["train"]["mse"] for c in run["candidates"]], exact, rtol=1e-9)
        assert_allclose(-curve[0].mean(axis=1), exact, rtol=5 / n**0.5)

    return Race(
        f"degrees 1–{top}, {n:,} rows",
        "`validation_curve`",
        target,
        lambda: server.run(dataset, "y ~ poly(x, d)", sweep={"d": degrees}, **FIVE_FOLDS),
        lambda: validation_curve(
            make_pipeline(*steps), x[:, None], y, scoring="neg_mean_squared_error", **options
        ),
        agree,
        repeats=3 if n > 1000 else 15,
    )


def fit_with_errors(server: Server, dataset, formula: str, **spec) -> list[float]:
    """One fit with no folds, and then its standard errors."""
    return estimates(server, server.run(dataset, formula, **NO_FOLDS, **spec), field="se")


def estimates(server: Server, run, index: int = 0, field: str = "estimate") -> list[float]:
    found = server.get(f"/api/runs/{run['id']}/candidates/{index}")["coefficients"]
    return [own[field] for own in found]


class Regression:
    """Correlated inputs, half of which matter."""

    def __init__(self, server: Server, rng: np.random.Generator, n: int, p: int) -> None:
        self.server, self.shape = server, f"{n:,} × {p}"
        self.x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
        self.y = self.x @ (rng.normal(size=p) * (np.arange(p) % 2)) + rng.normal(0, 2, n)
        columns = {f"x{j}": self.x[:, j] for j in range(p)}
        file = io.BytesIO()  # as text, the widest would be over the limit on uploads
        pl.DataFrame({**columns, "y": self.y}).write_parquet(file, compression="uncompressed")
        self.dataset = server.upload(file.getvalue())

    def ridge(self, target: float) -> Race:
        strengths = np.geomspace(1e-2, 1e8, 100)
        penalty = {"kind": "ridge", "lambda": strengths.tolist(), "standardize": False}

        def agree(run, peer):
            self.same_slopes(run, np.abs(strengths - peer.alpha_).argmin(), peer, 1e-8)

        return Race(
            f"ridge, 100 λ, {self.shape}",
            "`RidgeCV`",
            target,
            lambda: self.server.run(self.dataset, "y ~ .", penalty=penalty, **FIVE_FOLDS),
            lambda: RidgeCV(strengths).fit(self.x, self.y),
            agree,
            repeats=3,
        )

    def lasso(self, target: float | None, l1_ratio: float = 1) -> Race:
        """Or, with a lower `l1_ratio`, the elastic net."""
        kind, peer_kind = ("lasso", LassoCV) if l1_ratio == 1 else ("elastic_net", ElasticNetCV)
        mix = {} if l1_ratio == 1 else {"l1_ratio": l1_ratio}
        penalty = {"kind": kind, "standardize": False, **mix}

        def agree(run, peer):
            own = self.server.run(self.dataset, "y ~ .", penalty={**penalty, "lambda": peer.alpha_})
            assert_allclose(run["candidates"][0]["settings"]["lambda"], peer.alphas_[0])
            self.same_slopes(own, 0, peer, 2e-2)  # the peer stops at a loose tolerance

        return Race(
            f"{kind.replace('_', ' ')}, 100 λ, {self.shape}",
            f"`{peer_kind.__name__}(precompute=True)`",
            target,
            lambda: self.server.run(self.dataset, "y ~ .", penalty=penalty, **FIVE_FOLDS),
            lambda: peer_kind(precompute=True, cv=5, **mix).fit(self.x, self.y),
            agree,
        )

    def single_fit(self, target: float) -> Race:
        def fit_and_read_errors():
            run = self.server.run(self.dataset, "y ~ .", **NO_FOLDS)
            assert all(estimates(self.server, run, field="se"))
            return run

        return Race(
            f"one fit with standard errors, no folds, {self.shape}",
            "`LinearRegression`",
            target,
            fit_and_read_errors,
            lambda: LinearRegression().fit(self.x, self.y),
            lambda run, peer: self.same_slopes(run, 0, peer, 1e-10),
            repeats=9,
        )

    def slopes(self, run, index):
        return estimates(self.server, run, index)[1:]

    def same_slopes(self, run, index, peer, tolerance):
        assert_allclose(self.slopes(run, index), peer.coef_, atol=tolerance)
