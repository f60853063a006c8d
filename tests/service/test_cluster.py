"""The pass over the rows on a real Dask cluster of two processes, on loopback."""

import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster

from tests.fitting import mixed_table
from tests.server import free_port, serve, wait_until

SPECS = [
    {"formula": "y ~ g*poly(x, d) + C(k)", "sweep": {"d": [1, 4]}, "weights": {"value": "w"}},
    {"formula": "log(y) ~ spline(x, 4) + h", "penalty": {"kind": "ridge", "lambda": [1, 1e4]}},
]
SLOW = {"formula": "y ~ g*h*spline(x, 20)"}


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local, Client(local) as own:
        yield own


def figures(server, run):
    detail = server.get(f"/api/runs/{run['id']}/candidates/0")
    scores = [own[part]["sse"] for own in run["candidates"] for part in ("train", "cv", "test")]
    return np.array([*scores, *(own["estimate"] for own in detail["coefficients"])])


def test_results_equal_the_local_ones_even_if_a_worker_dies(tmp_path, cluster, server):
    def done_there():
        return sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def busy_worker():
        states = cluster.run(lambda dask_worker: dask_worker.state.executing_count and os.getpid())
        return max(states.values())

    tables = [
        mixed_table(n, seed).to_csv(index=False).encode() for seed, n in enumerate((200_000, 900))
    ]
    address = cluster.scheduler.address
    with serve(tmp_path / "data", workers=1, dask_scheduler=address, threads=8) as shared:
        here, there = ([own.upload(table) for table in tables] for own in (server, shared))
        for spec, has_test_dataset in zip([*SPECS, SLOW], (False, True, False), strict=True):
            before, runs = done_there(), []
            for own, (dataset, test) in (server, here), (shared, there):
                held = {"test": {"dataset": test["id"]}} if has_test_dataset else {}
                run = own.submit(dataset, status=202, wait=0, **spec, **held)
                if own is shared and spec is SLOW:
                    os.kill(wait_until(busy_worker), signal.SIGKILL)
                runs.append(figures(own, own.get(f"/api/runs/{run['id']}", wait=200)))
            # The two partition differently, and a coefficient near 0 shares the others' rounding.
            np.testing.assert_allclose(*runs, rtol=1e-10, atol=1e-12)
            assert spec is SLOW or done_there() > before
        assert "attempt 2" not in shared.log


def test_a_scheduler_that_is_away_fails_only_large_runs(tmp_path):
    nobody = f"tcp://127.0.0.1:{free_port()}"
    with serve(tmp_path / "data", workers=1, dask_scheduler=nobody) as server:
        dataset = server.upload(mixed_table(40_000).to_csv(index=False).encode())
        assert "scheduler cannot be reached" in server.submit(dataset, "y ~ x")["error"]
        server.run(server.upload(mixed_table().to_dict("list")), "y ~ x")
