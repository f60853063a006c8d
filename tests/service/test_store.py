"""What is stored stays: in both databases, through backups, upgrades, kills and a full disk."""

import contextlib
import json
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest

from tests.fitting import mixed_table
from tests.server import command, serve

STORED = Path(__file__).parent.parent / "stored"
BULKY = ["y ~ g*h*C(k)*spline(x, 5)"] * 70  # several megabytes of models
ROW = {"x": 4, "g": "b"}


def assert_within(old, new):
    """Everything that was answered is answered still. Answers may have gained fields."""
    if isinstance(old, dict):
        for name in old.keys() - {"message"}:
            assert_within(old[name], new[name])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert new == (pytest.approx(old, 1e-9) if isinstance(old, float) else old)


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_every_stored_format_opens_whole(tmp_path, folder, store):
    stored = json.loads((folder / "answers.json").read_text(encoding="utf-8"))
    data = shutil.copytree(folder / "data", tmp_path / "data")
    if store:
        command(data, "backup", tmp_path / "backup.tar")
        command(data, "restore", tmp_path / "backup.tar", **store)
    with serve(data, workers=1, **store) as server:
        for path, old in stored["answers"].items():
            if not path.endswith("/predict"):
                assert_within(old, server.get(path))
                continue
            run = {"id": path.split("/")[3]}
            assert_within(old, server.predict(run, stored["row"])[0])
            for tab in "result", "check", "use", "edit":
                assert server.http.get(f"/runs/{run['id']}?tab={tab}").status_code == 200
            held = server.get(f"/api/runs/{run['id']}/diagnostics", candidate=0)["held_out"][-1]
            if not server.get(f"/api/runs/{run['id']}")["spec"]["weights"]:
                errors = np.subtract(held["actual"], held["predicted"])
                score = stored["answers"][f"/api/runs/{run['id']}"]["candidates"][0]["test"]
                assert np.mean(errors**2) == pytest.approx(score["mse"])
        assert len(server.get("/api/runs", q="GROWTH 品种")["items"]) == 3


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_deleting_asks_first_and_frees_the_disk(tmp_path, store):
    with serve(data := tmp_path / "data", workers=1, **store) as server:
        table = mixed_table(20_000).to_csv(index=False).encode()
        dataset, held = server.upload(table, name="a\0b"), server.upload(table)
        run = server.run(dataset, "y ~ g*x", test={"dataset": held["id"]})
        wanted = server.predict(run, ROW)
        for own in dataset, held:
            assert server.json("DELETE", f"/api/datasets/{own['id']}", 409)["runs"] == 1
            assert server.http.delete(f"/api/datasets/{own['id']}?force=true").status_code == 204
        assert (server.predict(run, ROW), size_of(data / "datasets")) == (wanted, 0)

        wide = server.upload(mixed_table(300).to_dict("list"))
        large = server.run(wide, BULKY, cv=None)
        before = size_of(data)
        assert server.http.delete(f"/api/runs/{large['id']}").status_code == 204
        server.run(wide, "y ~ x")
    assert store or size_of(data) < before / 4


def test_odd_text_and_paging_are_the_same_in_both_databases(tmp_path, store):
    with serve(tmp_path / "data", workers=1, **store) as server:
        dataset = server.upload(mixed_table().to_dict("list"), name="é\0%")
        runs = [server.run(dataset, "y ~ x")["id"] for _ in range(5)]
        first = server.get("/api/runs", limit=3, q="É\0%")
        rest = server.get("/api/runs", cursor=first["next"], dataset=dataset["id"])
        assert [own["id"] for own in first["items"] + rest["items"]] == runs[::-1]
        assert server.get("/api/runs", cursor="\0", dataset="\0")["items"] == []
        for run in runs[:2]:
            server.json("PUT", "/api/models/m", json={"run": run})
        assert server.get("/api/models/m")["run"] == runs[1]
        server.json("GET", "/api/models/%00", 404)
        server.json("DELETE", f"/api/runs/{runs[1]}", 409)


def test_backup_and_restore_work_beside_live_servers(tmp_path, store):
    file, table = tmp_path / "backup.tar", mixed_table().to_dict("list")
    with serve(source := tmp_path / "source", workers=1, **store) as server:
        run = server.run(dataset := server.upload(table), "y ~ g*x")
        server.json("PUT", "/api/models/m", json={"run": run["id"]})
        with ThreadPoolExecutor() as thread:
            backing_up = thread.submit(command, source, "backup", file, **store)
            while not backing_up.done():
                other = server.upload(table)
                server.run(other, "y ~ x")
                server.http.delete(f"/api/datasets/{other['id']}?force=true")
        assert backing_up.result().startswith("Backed up")
        assert "exists already" in command(source, "backup", file, status=1, **store)

        server.http.delete(f"/api/runs/{run['id']}?force=true")
        assert "1 run, 1 named model" in command(source, "restore", file, **store)
        assert server.get(f"/api/runs/{run['id']}") == run

    with serve(target := tmp_path / "target", workers=1) as server:
        own = server.run(server.upload(table), "y ~ z")
        command(target, "restore", file)
        assert command(target, "restore", file) == "Restored 0 datasets, 0 runs, 0 named models."
        assert [server.get(f"/api/runs/{r['id']}") for r in (run, own)] == [run, own]
        assert (
            server.json("POST", "/api/models/m/predict", json={"rows": [ROW]})["run"] == run["id"]
        )
        assert server.run(dataset, "y ~ g*x")["verdict"] == run["verdict"]
        for listed in server.get("/api/datasets")["items"]:
            assert len(server.get(f"/api/datasets/{listed['id']}/rows")["items"]) == 100
    file.write_bytes(file.read_bytes()[:20_000])
    assert "backup" in command(target, "restore", file, status=1)


def test_what_was_acknowledged_survives_a_kill_at_any_moment(tmp_path, store):
    rng, acknowledged = random.Random(0), []
    table = mixed_table(2_000).to_csv(index=False).encode()

    def work(server):
        with contextlib.suppress(httpx.TransportError):
            while True:
                acknowledged.append(f"/api/datasets/{(dataset := server.upload(table))['id']}/rows")
                spec = {"dataset": dataset["id"], "formula": "y ~ g*x"}
                run = server.http.post("/api/runs?wait=0.02", json=spec).json()
                acknowledged.append(f"/api/runs/{run['id']}?wait=60")

    for _ in range(3):
        with (
            serve(tmp_path / "data", workers=1, **store) as server,
            ThreadPoolExecutor() as threads,
        ):
            family = psutil.Process(server.process.pid)
            clients, before = [threads.submit(work, server) for _ in range(3)], len(acknowledged)
            while len(acknowledged) < before + 6:
                time.sleep(rng.uniform(0, 0.3))
            for process in [family, *family.children()]:
                process.kill()
            assert not any(client.exception() for client in clients)
    with serve(tmp_path / "data", **store) as server:
        for path in acknowledged:
            answer = server.json("GET", path)
            assert answer.get("status") == "done" or len(answer["items"]) == 100
        for listed in server.get("/api/datasets", limit=1000)["items"]:
            assert server.get(f"/api/datasets/{listed['id']}/rows", offset=1999)["items"]


def test_a_full_disk_gives_a_clear_error_and_leaves_nothing(tmp_path, lacking):
    """The server has a real disk of 6 MB to itself."""
    (data := tmp_path / "data").mkdir()
    script = 'mount -t tmpfs -o size=6m small "$0" && exec "$@"'
    wrapper = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, data]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode:
        lacking("a private file system cannot be mounted")
    with serve(data, wrapper, workers=1) as server:
        disk = Path(f"/proc/{server.process.pid}/root{data}")
        small = server.upload(mixed_table().to_dict("list"))
        run = server.run(small, "y ~ g*x")
        # The first is too large to receive. The second fits, and its typed columns do not.
        for content in b"x\n" + b"1.5\n" * 2_000_000, b"x\n" + b"1\n" * 900_000:
            assert server.upload(content, status=507)["code"] == "disk_full"
        assert [path.name for path in disk.glob("*/*")] == [small["id"]]

        assert "disk is full" in server.submit(small, BULKY, cv=None)["error"]
        assert server.predict(run, ROW)[0]["status"] == "ok"
        server.run(server.upload(mixed_table().to_dict("list")), "y ~ x")
        assert "Traceback" not in server.log


def test_import_takes_a_file_or_a_folder_of_parquet(tmp_path):
    table, data = mixed_table(300), tmp_path / "data"
    table.to_csv(file := tmp_path / "table.csv", index=False, sep=";", decimal=",")
    for level, part in table.groupby("g"):
        (folder := tmp_path / "parts" / f"g={level}").mkdir(parents=True)
        pl.DataFrame(part.drop(columns="g").to_dict("list")).write_parquet(folder / "0.parquet")
    (tmp_path / "parts" / "_SUCCESS").touch()
    with serve(data, workers=1, max_upload_bytes=10) as server:
        ids = [
            command(data, "import", file, "--read", "category=k", "--read", "category=fold"),
            command(data, "import", tmp_path / "parts", "--name", "Parts"),
        ]
        file.unlink()
        scores = [
            server.run({"id": own}, "y ~ g*x", cv=None, test=None)["candidates"][0]["train"]["sse"]
            for own in ids
        ]
        design = pd.get_dummies(table.g).to_numpy(float)
        wanted = np.linalg.lstsq(np.c_[design, design * table[["x"]].to_numpy()], table.y)[1][0]
        assert scores == pytest.approx([wanted] * 2)
        assert server.get(f"/api/datasets/{ids[0]}")["columns"][4]["type"] == "category"
        for source in ids[0], str(tmp_path / "parts"):
            assert "no file is kept" in server.upload(b"", status=422, source=source)["detail"]
    assert "no files that end" in command(data, "import", data, status=1)
