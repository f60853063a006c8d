"""From request to stored dataset, for a clean CSV file and for one ten times its size."""

import contextlib
import http.client
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
from numpy.testing import assert_allclose

from app.services.children import own_memory
from benchmarks.harness import Measurement, Race
from tests.server import Server

ROWS, COLUMNS = 1_000_000, 20


def races(server: Server, rng: np.random.Generator) -> Iterator[Race | Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        numbers = {f"x{j}": rng.normal(0, 10 ** (j % 4), ROWS) for j in range(COLUMNS)}
        pl.DataFrame(numbers).write_csv(path)
        yield race(server, path, "17 digits")

        mixed = {name: values.round(2) for name, values in list(numbers.items())[:12]}
        mixed |= {f"n{j}": rng.integers(0, 10**j, ROWS) for j in range(1, 6)}
        mixed |= {f"g{j}": rng.choice(["north", "south", "east", "west"], ROWS) for j in range(2)}
        mixed["day"] = np.datetime64("2020-01-01") + rng.integers(0, 2000, ROWS)
        pl.DataFrame(mixed).write_csv(path)
        yield race(server, path, "numbers, text and dates")

        measured = {1: time_and_memory(server, path)}
        for millions in range(2, 11):
            with path.open("ab") as file:
                more = {name: rng.permutation(values) for name, values in mixed.items()}
                pl.DataFrame(more).write_csv(file, include_header=False)
            if millions in {5, 10}:
                measured[millions] = time_and_memory(server, path)
        (one, _), (five, _), (ten, peak) = measured.values()
        yield Measurement("the same with 10M rows, against 1M", ten / one, None, "× as long")
        yield Measurement("the same with 10M rows, against 5M", ten / five, 2.4, "× as long")
        yield Measurement("the same with 10M rows: memory", peak / 1e9, 1, " GB")


def upload(server: Server, path: Path) -> dict:
    """With sendfile, since a client that copies in Python takes a core from the server."""
    connection = http.client.HTTPConnection(server.http.base_url.netloc.decode())
    connection.request("POST", "/api/datasets", headers={"Content-Length": path.stat().st_size})
    with contextlib.closing(connection), path.open("rb") as file:
        connection.sock.sendfile(file)
        response = connection.getresponse()
        assert response.status == 201
        return json.load(response)


def delete_all(server: Server) -> None:
    for dataset in server.get("/api/datasets")["items"]:
        server.http.delete(f"/api/datasets/{dataset['id']}?force=true")


def race(server: Server, path: Path, kind: str) -> Race:
    def agree(dataset, frame):
        means = [column["mean"] for column in dataset["columns"] if column["type"] == "number"]
        assert_allclose(means, frame.mean(numeric_only=True), rtol=1e-9)

    work = f"upload a CSV, {ROWS:,} × {COLUMNS}, {kind}"
    ours, peer = (lambda: upload(server, path)), (lambda: pd.read_csv(path))
    return Race(
        work,
        "`pandas.read_csv`",
        1 / 2.5,
        ours,
        peer,
        agree,
        repeats=7,
        tidy=lambda: delete_all(server),
    )


def time_and_memory(server: Server, path: Path) -> tuple[float, int]:
    """Median seconds for an upload, and the most memory of its own that any process held."""
    parent, peak, done = psutil.Process(server.process.pid), [0], threading.Event()

    def watch():
        while not done.wait(0.05):
            peak.append(max(own_memory(own.pid) for own in [parent, *parent.children()]))

    def seconds():
        delete_all(server)
        time.sleep(1)  # a reader that grew large is being replaced
        start = time.perf_counter()
        upload(server, path)
        return time.perf_counter() - start

    threading.Thread(target=watch).start()
    try:
        return statistics.median(seconds() for _ in range(3)), max(peak)
    finally:
        done.set()
