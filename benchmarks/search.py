"""The search's speed, and its held-out error beside a linear model and gradient boosting."""

import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman2, make_friedman3
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from benchmarks.harness import Measurement
from tests.server import Server

# Public tables, which are read from the folder in BENCHMARK_TABLES: each one's target, and the
# columns that no side is given.
REAL_TABLES = {
    "insurance.csv": ("charges", []),
    "Auto.csv": ("mpg", ["name"]),
    "Credit.csv": ("Balance", ["Unnamed: 0"]),
    "diamonds.csv": ("price", []),
    "penguins.csv": ("body_mass_g", []),
    "Advertising.csv": ("Sales", ["Unnamed: 0"]),
    "Hitters.csv": ("Salary", ["Unnamed: 0"]),
    "bike-day.csv": ("cnt", ["instant", "dteday", "casual", "registered"]),
    "winequality-red.csv": ("quality", []),
    "winequality-white.csv": ("quality", []),
}
SPLITS = 3


def races(server: Server, rng: np.random.Generator) -> Iterator[Measurement]:
    for n, p, limit in (1_000, 10, 2), (1_000_000, 20, 60):
        _, seconds = _search(server, _marked(_planted(rng, n, p), rng), "y")
        yield Measurement(f"search, {n:,} × {p}", seconds, limit, " s")
    yield from _quality(server, rng, "made-up and bundled", _bundled(rng), None)
    if folder := os.environ.get("BENCHMARK_TABLES"):
        yield from _quality(server, rng, "real", _real(Path(folder)), 0.92)


def _planted(rng: np.random.Generator, n: int, p: int) -> pd.DataFrame:
    x = rng.uniform(0.5, 5, (p, n)).round(4)
    signal = x[0] * x[1] + 4 * np.log(x[2]) + (x[3] - 2) ** 2 + 3 * (x[4] > 3) + np.sin(3 * x[5])
    y = (5 + signal + x[6:].sum(axis=0) / 2) * np.exp(rng.normal(0, 0.03, n))
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y.round(4))


def _bundled(rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame, str]]:
    yield "diabetes", load_diabetes(as_frame=True, scaled=False).frame, "target"
    for number, (make, noise) in enumerate(
        [(make_friedman1, 1), (make_friedman2, 125), (make_friedman3, 0.1)], 1
    ):
        x, y = make(1_000, noise=noise, random_state=rng.integers(2**31))
        yield f"Friedman {number}", pd.DataFrame(x).add_prefix("x").assign(y=y), "y"


def _real(folder: Path) -> Iterator[tuple[str, pd.DataFrame, str]]:
    for name, (target, unused) in REAL_TABLES.items():
        table = pd.read_csv(folder / name, sep=None, engine="python")
        yield name, table.drop(columns=unused, errors="ignore").dropna(), target


def _quality(server, rng, kind, tables, limit) -> Iterator[Measurement]:
    """Each ratio is a geometric mean over random splits that hold out a fifth of the rows."""
    to_better = []
    for name, table, target in tables:
        trials = [_trial(server, _marked(table, rng), target) for _ in range(SPLITS)]
        linear, boosted, better, seconds = np.exp(np.log(trials).mean(axis=0))
        to_better.append(better)
        work = f"search of {name}: RMSE over the linear model's ({boosted:.2f}× boosting's)"
        yield Measurement(work, linear, 1.1, "×")
        if name == "diamonds.csv":
            yield Measurement(f"search of {name}", seconds, 15, " s")
    work = f"search of the {kind} tables: RMSE over the better peer's"
    yield Measurement(work, statistics.geometric_mean(to_better), limit, "×")


def _trial(server: Server, table: pd.DataFrame, target: str) -> list[float]:
    ours, seconds = _search(server, table, target)
    x = pd.get_dummies(table.drop(columns=[target, "split"]), drop_first=True).astype(float)
    y, test, peers = table[target], table.split == "test", []
    for peer in LinearRegression(), HistGradientBoostingRegressor(random_state=0):
        errors = peer.fit(x[~test], y[~test]).predict(x[test]) - y[test]
        peers.append(np.sqrt(np.mean(errors**2)))
    return [ours / peers[0], ours / peers[1], ours / min(peers), seconds]


def _marked(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return table.assign(split=np.where(rng.permutation(len(table)) % 5, "train", "test"))


def _search(server: Server, table: pd.DataFrame, target: str) -> tuple[float, float]:
    dataset = server.upload(table.to_csv(index=False).encode())
    test = {"column": "split", "value": "test"}
    time.sleep(0.2)
    started = time.perf_counter()
    run = server.run(dataset, None, search={"target": target}, test=test)
    return run["candidates"][run["selected"]]["test"]["rmse"], time.perf_counter() - started
