"""Past each default limit comes a refusal that names it, from a server that is short of memory."""

import os
import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.server import serve

GRID = {name: {"from": 0, "to": 1, "step": 1e-5} for name in ("Intercept", "x")}
PAST_LIMITS = {
    "200,000": {"formula": "y ~ x" + " + x" * 60_000},
    "50 levels": {"formula": "y ~ " + "(" * 5_000 + "x" + ")" * 5_000},
    "limit of 100": {"formula": "y ~ poly(x, 1e9)"},
    "terms, over": {"formula": "y ~ " + "*".join(f"I(x + {j})" for j in range(60))},
    "model columns": {"formula": "y ~ C(a):C(b):poly(x, 9)"},
    "more levels": {"formula": "y ~ C(x)"},
    "candidates": {"formula": "y ~ I(x + p + q + r)", "sweep": {n: [*range(999)] for n in "pqr"}},
    "folds is over": {"formula": "y ~ x", "cv": {"kind": "kfold", "folds": 100_000}},
    "refitted": {"formula": "y ~ x", "cv": {"kind": "loo"}, "penalty": {"kind": "lasso"}},
    "parameters is over": {"formula": "y = k[a]*x"},
    "100,000,000": {"formula": "y ~ x", "solver": {"method": "grid", "ranges": GRID}},
    "1,000,000": {"formula": "y ~ x", "solver": {"method": "adam", "max_steps": 10**12}},
    "LEASTWISE_MAX_RUN_BYTES": {"formula": "y ~ C(a)*poly(x, 8)"},
}
HEADROOM = 400_000_000


def limit_table():
    rng, n = np.random.default_rng(0), 200_000
    table = pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n)})
    table = table.assign(a=rng.integers(0, 1_000, n), b=rng.integers(0, 1_000, n))
    return table.to_csv(index=False).encode()


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("capped") / "data", workers=1) as server:
        dataset = server.upload(limit_table())
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + HEADROOM,) * 2)
        yield server, dataset
        server.run(dataset, "y ~ x")
        assert "Traceback" not in server.log


@pytest.mark.parametrize("words", PAST_LIMITS)
def test_a_run_past_a_limit_is_refused_and_never_stored(capped, words):
    server, dataset = capped
    assert words in server.submit(dataset, status=422, **PAST_LIMITS[words])["detail"]
    assert server.get("/api/runs")["items"] == []


def test_a_table_past_a_limit_is_refused(capped):
    server, _ = capped
    wide = "\n".join(",".join(f"{start}{j}" for j in range(10_001)) for start in "x1")
    assert "10,000" in server.upload(wide.encode(), status=413)["detail"]
    connection = server.connect()
    connection.request("POST", "/api/datasets", headers={"Content-Length": str(2**31 + 1)})
    assert connection.getresponse().status == 413


def test_threads_follow_a_container_s_quota(tmp_path, lacking):
    """In a private mount, the kernel's file says half a core."""
    script = (
        'mount -t tmpfs none /sys/fs/cgroup && echo "50000 100000" >/sys/fs/cgroup/cpu.max && "$@"'
    )
    wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    code = "from app.settings import Settings; print(Settings().threads)"
    done = subprocess.run([*wrapper, sys.executable, "-c", code], capture_output=True, text=True)
    if done.returncode:
        lacking("a private file system cannot be mounted")
    assert int(done.stdout) == 1 < len(os.sched_getaffinity(0))
