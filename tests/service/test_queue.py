"""Runs against real worker processes, which these tests stop and kill."""

import numpy as np
import psutil
import pytest

from tests.server import serve, wait_until

ENDLESS = {"penalty": {"kind": "elastic_net"}, "cv": {"kind": "loo"}, "test": None}
BRIEF = {"penalty": {"kind": "lasso"}, "cv": {"kind": "kfold", "folds": 30}}


@pytest.fixture(scope="module")
def columns():
    return {f"x{j}": np.random.default_rng(j).normal(size=900).tolist() for j in range(150)}


def start(server, dataset, spec):
    address = f"/api/runs/{server.submit(dataset, 'x0 ~ .', status=202, wait=0, **spec)['id']}"
    wait_until(lambda: server.get(address)["status"] == "running")
    return address


def test_a_long_run_blocks_nothing_and_can_be_cancelled(server, plant, columns):
    address = start(server, server.upload(columns), ENDLESS)
    server.run(plant, "height ~ year")
    assert "Fitting" in server.http.get(address.removeprefix("/api")).text
    server.json("POST", f"{address}/predict", 409, json={"rows": []})
    wait_until(lambda: server.get(address)["progress"] > 0)

    workers = set(server.workers())
    assert server.json("POST", f"{address}/cancel")["status"] == "cancelled"
    wait_until(lambda: workers - set(server.workers()))
    assert server.run(plant, "height ~ year")["status"] == "done"
    assert server.get(address)["status"] == "cancelled"


def test_a_run_survives_its_worker_but_not_for_ever(tmp_path, columns):
    with serve(tmp_path / "data", workers=1) as server:
        dataset = server.upload(columns)
        address = start(server, dataset, BRIEF)
        server.workers()[0].kill()
        assert server.get(address, wait=120)["status"] == "done"

        address = start(server, dataset, ENDLESS)
        for _ in range(3):
            wait_until(lambda: server.get(address)["progress"] > 0)
            server.workers()[0].kill()
            wait_until(lambda: server.get(address)["progress"] == 0)
        assert "stopped its worker 3 times" in server.get(address, wait=60)["error"]


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_runs_outlast_the_server(tmp_path, columns, signal):
    with serve(tmp_path / "data", workers=1) as server:
        dataset = server.upload(columns)
        done = server.run(dataset, "x0 ~ x1")
        address, (worker,) = start(server, dataset, BRIEF), server.workers()
        getattr(server.process, signal)()
        wait_until(lambda: has_ended(worker))
    with serve(tmp_path / "data") as server:
        assert server.get(f"/api/runs/{done['id']}") == done
        assert server.get(address, wait=120)["status"] == "done"
        assert "Traceback" not in server.log


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
