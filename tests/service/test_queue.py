"""Runs against real worker processes, which these tests stop and kill."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.server import PROGRAM, environment_for, serve, wait_until

ENDLESS = {"penalty": {"kind": "elastic_net"}, "cv": {"kind": "loo"}, "test": None}
BRIEF = {"penalty": {"kind": "lasso"}, "cv": {"kind": "kfold", "folds": 200}}  # a few seconds


@pytest.fixture(scope="module")
def columns():
    return {f"x{j}": np.random.default_rng(j).normal(size=900).tolist() for j in range(150)}


def start(server, dataset, spec):
    address = f"/api/runs/{server.submit(dataset, 'x0 ~ .', status=202, wait=0, **spec)['id']}"
    wait_until(lambda: server.get(address)["status"] == "running")
    return address


def kill_workers(server):
    for worker in server.workers() + server.workers("quick"):
        worker.kill()


def test_a_long_run_blocks_nothing_and_can_be_cancelled(server, plant, columns):
    address = start(server, server.upload(columns), ENDLESS)
    server.run(plant, "height ~ year")
    assert "Fitting" in server.http.get(address.removeprefix("/api")).text
    server.json("POST", f"{address}/predict", 409, json={"rows": []})
    wait_until(lambda: server.get(address)["progress"] > 0)

    workers = set(server.workers())
    assert server.json("POST", f"{address}/cancel")["status"] == "cancelled"
    wait_until(lambda: workers - set(server.workers()))
    server.run(plant, "height ~ year")
    assert server.get(address)["status"] == "cancelled"


def test_small_runs_pass_a_queue_of_long_ones(tmp_path, columns, store):
    with serve(tmp_path / "data", workers=1, max_queue=3, **store) as server:
        dataset = server.upload(columns)
        small = server.run(dataset, "x0 ~ x1")
        long = [start(server, dataset, ENDLESS) for _ in range(2)]  # both look quick at first
        server.run(dataset, "x0 ~ x2")
        assert server.predict(small, {"x1": 0})[0]["status"] == "ok"
        assert sorted(server.get(own)["status"] for own in long) == ["queued", "running"]

        wide = {"formula": "x0 ~ poly(x1, 9)*(.)", "dataset": dataset["id"]}
        answers = [server.http.post("/api/runs?wait=0", json=wide) for _ in range(3)]
        assert [own.status_code for own in answers] == [202, 202, 429]
        assert "LEASTWISE_MAX_QUEUE" in answers[2].json()["detail"]


@pytest.mark.parametrize(
    ("limit", "spec", "words"),
    [
        ({"max_run_seconds": 4}, {"formula": "x0 ~ .", **ENDLESS}, "takes longer"),
        ({"max_run_bytes": 3 * 10**8}, {"formula": ["x0 ~ spline(x1, 4)*(. - x1)"] * 40}, "memory"),
    ],
)
def test_a_run_is_stopped_at_its_limits(tmp_path, columns, limit, spec, words):
    with serve(tmp_path / "data", workers=1, **limit) as server:
        dataset = server.upload(columns)
        run = server.submit(dataset, **spec)
        assert (run["status"], words in run["error"]) == ("failed", True)
        server.run(dataset, "x0 ~ x1")


def test_workers_elsewhere_share_the_queue(tmp_path, columns, store):
    environment = environment_for(tmp_path / "data", workers=1, **store)
    with serve(tmp_path / "data", workers=0, **store) as server:
        dataset = server.upload(columns)
        runs = [server.submit(dataset, f"x0 ~ x{j}", 202, wait=0) for j in range(1, 41)]
        logs = [tmp_path / f"worker-{number}.log" for number in range(2)]
        workers = [
            subprocess.Popen([PROGRAM, "worker"], env=environment, stderr=log.open("w"))
            for log in logs
        ]
        try:
            assert {server.get(f"/api/runs/{r['id']}", wait=120)["status"] for r in runs} == {
                "done"
            }
            started = re.findall(r"run=(\w+) Started", "".join(log.read_text() for log in logs))
            assert sorted(started) == [run["id"] for run in runs]  # each exactly once

            address = start(server, dataset, BRIEF)
            run_id = address.removeprefix("/api/runs/")
            log = wait_until(lambda: [own for own in logs if run_id in own.read_text()])[0]
            workers[logs.index(log)].kill()
            assert server.get(address, wait=120)["status"] == "done"
        finally:
            for worker in workers:
                worker.terminate()
        assert sorted(worker.wait(30) for worker in workers) == [-9, 0]


def test_a_run_survives_its_worker_but_not_for_ever(tmp_path, columns, store):
    with serve(tmp_path / "data", workers=1, **store) as server:
        dataset = server.upload(columns)
        address = start(server, dataset, BRIEF)
        kill_workers(server)
        assert server.get(address, wait=120)["status"] == "done"

        address = start(server, dataset, ENDLESS)
        for _ in range(3):
            wait_until(lambda: server.get(address)["progress"] > 0)
            kill_workers(server)
            wait_until(lambda: server.get(address)["progress"] == 0)
        assert "stopped its worker 3 times" in server.get(address, wait=60)["error"]
        server.run(dataset, "x0 ~ x1")


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_runs_outlast_the_server(tmp_path, columns, signal, store):
    with serve(tmp_path / "data", workers=1, **store) as server:
        dataset = server.upload(columns)
        done = server.run(dataset, "x0 ~ x1")
        address, (worker,) = start(server, dataset, BRIEF), server.workers()
        with ThreadPoolExecutor() as thread:
            waiting = thread.submit(server.get, address, wait=100)
            wait_until(lambda: server.get(address)["progress"] > 0)
            getattr(server.process, signal)()
        wait_until(lambda: has_ended(worker))
        if signal == "terminate":
            assert (server.process.wait(30), waiting.result()["status"]) == (0, "running")
    with serve(tmp_path / "data", **store) as server:
        assert server.get(f"/api/runs/{done['id']}") == done
        assert server.get(address, wait=120)["status"] == "done"
        assert "Traceback" not in server.log


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
