"""Predictions and diagnostics from a model that both sides have already fitted."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from benchmarks.fitting import Regression
from benchmarks.harness import Race
from tests.server import Server

COLUMNS = {"value": "mean", "lower": "obs_ci_lower", "upper": "obs_ci_upper"}


def races(server: Server, rng: np.random.Generator) -> Iterator[Race]:
    for n, p in (1_000, 1), (1_000, 20):
        yield from Fitted(server, rng, n, p).one_row()
    yield next(Fitted(server, rng, 1_000, 5).one_row(name="timed"))
    large = Fitted(server, rng, 1_000_000, 20)
    yield from large.diagnostics()
    with tempfile.TemporaryDirectory() as folder:
        yield large.whole_file(Path(folder), rng)


class Fitted:
    def __init__(self, server: Server, rng: np.random.Generator, n: int, p: int) -> None:
        made = Regression(server, rng, n, p)
        self.server, self.shape, self.names = server, made.shape, [f"x{j}" for j in range(p)]
        self.table = pd.DataFrame(made.x, columns=self.names).assign(y=made.y)
        self.peer = smf.ols(f"y ~ {' + '.join(self.names)}", self.table).fit()
        self.dataset = made.dataset
        self.run_id = server.run(made.dataset, "y ~ .")["id"]
        self.path = f"/api/runs/{self.run_id}"

    def one_row(self, name: str | None = None) -> Iterator[Race]:
        """With a `name`, through a named model."""
        path = f"/api/models/{name}" if name else self.path
        if name:
            self.server.http.put(path, json={"run": self.run_id}).raise_for_status()
        row = self.table.iloc[7][self.names].to_dict()
        connection = self.server.connect()

        def ask():
            connection.request("POST", f"{path}/predict", json.dumps({"rows": [row]}).encode())
            return json.load(connection.getresponse())["predictions"][0]

        def agree(ours, peer):
            assert_allclose([ours[own] for own in COLUMNS], peer[[*COLUMNS.values()]].iloc[0])

        work = f"predict one row of {len(row)} with its interval{', by name' * bool(name)}"
        frame = pd.DataFrame([row])
        coded = np.array([[1.0, *row.values()]])
        peers = {
            "`get_prediction`": (1, lambda: self.peer.get_prediction(frame)),
            "the same, given a coded row": (None, lambda: self.peer.get_prediction(coded, False)),
        }
        for peer_name, (target, peer) in peers.items():
            yield Race(
                work, peer_name, target, ask, lambda p=peer: p().summary_frame(), agree, calls=200
            )

    def diagnostics(self) -> Iterator[Race]:
        """The peer's fit keeps a pseudo-inverse the size of the data, which is most of leverage."""

        def influence(fit):
            found = fit.get_influence()
            return found.hat_matrix_diag, found.cooks_distance[0]

        def fit_and_diagnose():
            return self.server.get(
                f"/api/runs/{self.server.run(self.dataset, 'y ~ .')['id']}/diagnostics"
            )

        def agree(ours, peer):
            points, rows = ours["points"], np.array(ours["points"]["row"]) - 1
            assert_allclose(
                [points["leverage"], points["cooks_distance"]], np.array(peer)[:, rows], 1e-6
            )
            assert peer[1].argmax() in rows

        arrays = self.peer.model.endog, self.peer.model.exog
        yield Race(
            f"fit with default validation, then all diagnostics, {self.shape}",
            "`OLS`, then leverage and Cook's distance",
            2,
            fit_and_diagnose,
            lambda: influence(sm.OLS(*arrays).fit()),
            agree,
        )
        yield Race(
            f"all diagnostics of a finished fit, {self.shape}",
            "leverage and Cook's distance alone",
            None,
            lambda: self.server.get(f"{self.path}/diagnostics"),
            lambda: influence(self.peer),
            agree,
        )

    def whole_file(self, folder: Path, rng: np.random.Generator) -> Race:
        rows = rng.normal(size=(len(self.table), len(self.names))).round(5)
        pl.DataFrame(rows, self.names).write_csv(given := folder / "rows.csv")

        def ours():
            with given.open("rb") as file, (folder / "ours.csv").open("wb") as answer:
                request = "POST", f"{self.path}/predict"
                with self.server.http.stream(*request, files={"file": file}) as response:
                    answer.writelines(response.iter_bytes())

        def peer():
            table = pd.read_csv(given)
            found = self.peer.get_prediction(table).summary_frame()[[*COLUMNS.values()]]
            table.join(found).to_csv(folder / "peer.csv", index=False)

        def agree(*_):
            found = pl.read_csv(folder / "ours.csv", columns=[f"prediction_{n}" for n in COLUMNS])
            wanted = pl.read_csv(folder / "peer.csv", columns=[*COLUMNS.values()])
            assert_allclose(found.to_numpy(), wanted.to_numpy(), atol=1e-9)

        work = f"predict a file, {self.shape}"
        return Race(work, "pandas with `get_prediction`", 2, ours, peer, agree, repeats=2)
