"""No request, however wrong, gets a 500 or fails a run."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fitting import mixed_table
from tests.server import serve

VALUES = ["x", "z", "g", "k", "y", "day", "a", "b[g]", ".", "0", "1", "2", "-1", "1e308", ".5"]
NAMES = ["pi", "e", "poly", "spline", "C", "I", "log", "max", "not", "and"]
SIGNS = [*"(()),++-*/:^", "**", "~", "=", "==", *'>`"[]\\;量\0']
WORDS = [*VALUES, *NAMES, *SIGNS, '"a"']


@pytest.fixture(scope="module")
def dataset(server):
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    return server.upload(mixed_table(30).assign(day=days).to_dict("list"))


@settings(max_examples=400)
@given(
    start=st.sampled_from(["y ~ ", "y ~ x + ", "y = a*", "log(y) ~ poly(", ""]),
    words=st.lists(st.sampled_from(WORDS), min_size=1, max_size=6),
    field=st.sampled_from(["formula", "formula", "where", "yardstick"]),
)
def test_any_text_is_fitted_or_refused(server, dataset, start, words, field):
    text = start * (field != "where") + " ".join(words)
    spec = {"dataset": dataset["id"], "formula": "y ~ x", "cv": None, field: text}
    answer = server.http.post("/api/runs", json=spec)
    assert answer.status_code == 422 or answer.json()["status"] == "done", answer.text


def test_schemathesis_finds_no_server_error(tmp_path, store):
    """It is given real ids, so that its requests get past the lookups."""
    with serve(tmp_path / "data", workers=1, **store) as server:
        dataset = server.upload(mixed_table().to_dict("list"))
        run = server.run(dataset, "y ~ g*x")
        server.json("PUT", "/api/models/m", json={"run": run["id"]})
        known = {"run_id": run["id"], "dataset_id": dataset["id"], "body.dataset": dataset["id"]}
        lines = ["[parameters]", *(f'"{name}" = "{value}"' for name, value in known.items())]
        (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
        program = Path(sys.executable).with_name("schemathesis")
        options = ["--checks=not_a_server_error", "--phases=fuzzing"]
        options += ["--max-examples=15", "--seed=1"]
        for chosen in "--exclude-method", "--include-method":
            command = [program, "run", f"{server.url}/api/openapi.json", *options, chosen, "DELETE"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout
        assert "Traceback" not in server.log
