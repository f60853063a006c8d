"""How the server bears up: refusals, cancelling, restarts, a crowd, and a very large table."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from app.services.children import own_memory
from benchmarks.harness import Measurement
from tests.fitting import mixed_table
from tests.server import Server, command, serve, wait_until
from tests.service.test_limits import PAST_LIMITS, limit_table

LONG = {"penalty": {"kind": "elastic_net"}, "cv": {"kind": "loo"}, "test": None}
CLIENTS, CROWD_SECONDS = 32, 60
MILLION = 1_000_000


def races(server: Server, rng: np.random.Generator) -> Iterator[Measurement]:
    dataset = server.upload(limit_table())
    slowest = max(_timed(server.submit, dataset, status=422, **own) for own in PAST_LIMITS.values())
    yield Measurement("the slowest refusal of a run past a limit", slowest, 1, " s")
    with tempfile.TemporaryDirectory() as folder:
        yield from _long_runs(Path(folder, "long"), rng)
        yield from _crowd(Path(folder, "crowd"))


def _timed(work: Callable, *arguments, **options) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def _long_runs(data: Path, rng: np.random.Generator) -> Iterator[Measurement]:
    columns = {f"x{j}": rng.normal(size=900).tolist() for j in range(150)}
    with serve(data) as server:
        dataset = server.upload(columns)
        wait_until(lambda: len(server.workers()) == 3)
        runs = [server.submit(dataset, "x0 ~ .", 202, wait=1, **LONG) for _ in range(4)]
        paths = [f"/api/runs/{run['id']}" for run in runs]
        server.run(dataset, "x0 ~ x1")  # this one waits until the quick worker gives a long one up
        time.sleep(3)
        seconds = max(_timed(server.run, dataset, "x0 ~ x1") for _ in range(5))
        yield Measurement("a small run, while long ones fill every worker", seconds, 1, " s")

        workers = set(server.workers())
        running = next(path for path in paths if server.get(path)["status"] == "running")
        server.json("POST", f"{running}/cancel")
        seconds = _timed(wait_until, lambda: workers - set(server.workers()))
        yield Measurement("from cancel until the work stops", seconds, 1, " s")
        server.process.kill()
    started = time.perf_counter()
    with serve(data) as server:
        wait_until(lambda: "attempt 2" in server.log)
        seconds = time.perf_counter() - started
        yield Measurement("from a restart after `kill -9` until runs resume", seconds, 15, " s")


def _crowd(data: Path) -> Iterator[Measurement]:
    table = mixed_table(2_000).to_csv(index=False).encode()

    def client(deadline: float) -> int:
        turns = 0
        while time.monotonic() < deadline:
            turns += 1
            run = server.run(server.upload(table), "y ~ g*poly(x, d)", sweep={"d": [1, 2, 3]})
            for _ in range(5):
                assert server.predict(run, {"x": 4, "g": "a"})[0]["status"] == "ok"
        return turns

    def crowd(seconds: float) -> tuple[int, float]:
        """Any error ends the benchmark."""
        with ThreadPoolExecutor(CLIENTS) as threads:
            turns = sum(threads.map(client, [time.monotonic() + seconds] * CLIENTS))
        family = psutil.Process(server.process.pid)
        return turns, sum(own_memory(own.pid) for own in [family, *family.children()])

    with serve(data) as server:
        _, warm = crowd(CROWD_SECONDS / 2)
        turns, after = crowd(CROWD_SECONDS)
        assert "ERROR" not in server.log and "locked" not in server.log
    work = (
        f"{CLIENTS} clients for a minute, no error in {turns:,} rounds of upload, fit and predict"
    )
    yield Measurement(f"{work}: memory after, over that before", after / warm, 1.1, "×")


def large_races(_: Server, rng: np.random.Generator) -> Iterator[Measurement]:
    """Needs 12 GB of disk."""
    seconds = {}
    for millions in 10, 50:
        with tempfile.TemporaryDirectory() as name, serve(data := Path(name, "data")) as server:
            (parts := Path(name, "parts")).mkdir()
            for number in range(millions):
                columns = {f"x{j}": rng.normal(size=MILLION) for j in range(8)}
                columns |= {"y": columns["x0"] ** 2 + columns["x1"] + rng.normal(size=MILLION)}
                levels = pl.Series(["a", "b", "c"]).gather(rng.integers(0, 3, MILLION))
                frame = pl.DataFrame(columns).with_columns(g=levels)
                frame.write_parquet(parts / f"{number}.parquet", compression="uncompressed")
            dataset = {"id": command(data, "import", parts)}
            started, peak = time.perf_counter(), 0
            run = server.submit(
                dataset, "y ~ . + poly(x0, d)", 202, 0, sweep={"d": [1, 2, 3, 4, 5]}
            )
            while (run := server.get(f"/api/runs/{run['id']}", wait=0.02))["status"] != "done":
                assert run["error"] is None, run["error"]
                peak = max([peak, *(own_memory(own.pid) for own in server.workers())])
            seconds[millions] = time.perf_counter() - started
            assert abs(run["candidates"][run["selected"]]["cv"]["mse"] - 1) < 0.01  # the noise
    work = "a cross-validated sweep, 50,000,000 × 10"
    yield Measurement(work, seconds[50], None, " s")
    yield Measurement("the same: the worker's own memory", peak / 1e9, 1, " GB")
    yield Measurement("the same, against 10M rows", seconds[50] / seconds[10], 6, "× as long")
