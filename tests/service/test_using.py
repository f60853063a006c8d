"""Checking, calibrating, naming, comparing and taking away, over HTTP."""

import csv
import io
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from tests.fitting import CASES, expected, mixed_table
from tests.server import serve


@pytest.fixture(scope="module")
def mixed(server):
    return server.upload(mixed_table().to_dict("list"), name="Übersicht")


def sheet(server, run, name, **query):
    response = server.http.get(f"/api/runs/{run['id']}/tables/{name}.csv", params=query)
    assert response.status_code == 200, response.text
    return pd.read_csv(io.BytesIO(response.content))


def point(server, name, run, status=200, **fields):
    return server.json("PUT", f"/api/models/{name}", status, json={"run": run["id"], **fields})


def test_a_finding_s_refit_can_be_posted_as_it_is(server, mixed):
    run = server.run(mixed, "y ~ x + z")
    note = next(note for note in run["notes"] if note["code"] == "hidden_category")
    assert note in server.get(f"/api/runs/{run['id']}/diagnostics")["findings"]
    refit = server.json("POST", "/api/runs", 201, json=note["refit"]["spec"])
    assert refit["candidates"][refit["selected"]]["formula"] == "y ~ x + z + g + g:x"


@pytest.mark.parametrize(
    ("formula", "spec"),
    [
        ("y ~ g*x", {"cv": None, "test": None}),
        ("y ~ 1", {"cv": {"kind": "loo"}}),
        ("log(y) ~ . - fold", {"penalty": {"kind": "elastic_net"}}),
        ("y = a[g]*x^b", {"standard_errors": {"kind": "cluster", "column": "k"}}),
        ("y ~ C(k) + h", {"weights": {"value": "w", "kind": "sd"}}),
        ("y ~ x", {"solver": {"method": "guess", "at": {"x": 3}}}),
        ("I(2*x) ~ I(w/w*k) + I(g == 'a')", {"where": "z > 20", "exclude_rows": [3]}),
    ],
)
def test_every_tab_and_table_works_for_every_kind_of_model(server, mixed, formula, spec):
    run = server.run(mixed, formula, **spec)
    for path in [f"/runs/{run['id']}?tab={tab}" for tab in ("result", "check", "use", "edit")]:
        assert server.http.get(path).status_code == 200
    n = run["rows"]["train"] + run["rows"]["test"]
    assert len(server.get(f"/api/runs/{run['id']}/diagnostics")["points"]["row"]) == n
    assert len(sheet(server, run, "rows")) == n
    assert len(sheet(server, run, "candidates")) == len(run["candidates"])
    assert sheet(server, run, "learning_curve").held_out.iloc[-1] > 0
    assert sheet(server, run, "categories").groupby("category").n.sum().unique().tolist() == [n]
    detail = server.get(f"/api/runs/{run['id']}/candidates/{run['selected']}")
    wanted = [own["estimate"] for own in detail["coefficients"]]
    assert sheet(server, run, "coefficients").estimate.tolist() == pytest.approx(wanted)


def test_checks_on_a_test_dataset_and_after_its_deletion(server):
    train, test = (server.upload(mixed_table(60, seed).to_dict("list")) for seed in (0, 1))
    run = server.run(train, "y ~ x", test={"dataset": test["id"]})
    path = f"/api/runs/{run['id']}"
    held = server.get(f"{path}/diagnostics", input="x")["held_out"][-1]
    assert (held["part"], held["actual"]) == ("test", pytest.approx(mixed_table(60, 1).y))
    assert "did you mean" in server.json("GET", f"{path}/diagnostics?input=X", 422)["detail"]
    server.http.delete(f"/api/datasets/{train['id']}?force=true")
    assert "deleted" in server.json("GET", f"{path}/diagnostics", 409)["detail"]
    assert "deleted" in server.http.get(f"/runs/{run['id']}?tab=check").text
    for route in "report", "export?format=sql":
        assert server.http.get(f"{path}/{route}").status_code == 200


def test_text_in_a_table_is_never_a_formula(server):
    columns = {"=g": ["=1+1", "@a", "-x"] * 4, "residual": list(range(12)), "y": [1, 4, 2, 8] * 3}
    run = server.run(server.upload(columns), "y ~ `=g` + residual")
    for name in "rows", "coefficients", "categories", "recovery":
        text = server.http.get(f"/api/runs/{run['id']}/tables/{name}.csv").text
        cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
        assert any(cell.startswith("'=") for cell in cells)
        assert not any(cell.startswith(("=", "@", "-x")) for cell in cells)


def test_calibration(server):
    wanted = expected("weighted-calibration")
    dataset = server.upload(CASES / "weighted-calibration/data.csv")
    run = server.run(dataset, "area ~ conc", weights={"value": "1/conc^2"})
    values = {"values": [50, "50", "fifty", None, [1]]}
    found = server.json("POST", f"/api/runs/{run['id']}/invert", json=values)["predictions"]
    assert [own["value"] for own in found[:2]] == pytest.approx([wanted["conc_for_area_50"]] * 2)
    assert [own["status"] for own in found[2:]] == [
        "invalid_input",
        "missing_input",
        "invalid_input",
    ]
    standards = server.get(f"/api/runs/{run['id']}/recovery")["standards"]
    lowest = [own["recovery"] for own in standards[:2]]
    assert lowest == pytest.approx(wanted["recovery_percent_lowest_standard"])


def test_inverting_needs_the_other_inputs(server, mixed):
    path = f"/api/runs/{server.run(mixed, 'y ~ g*x')['id']}/invert"
    assert "give `g`" in server.json("POST", path, 422, json={"values": [20]})["detail"]
    for level, status in ("a", "ok"), ("d", "unseen_category"):
        found = server.json("POST", path, json={"values": [20], "given": {"g": level}})
        assert found["predictions"][0]["status"] == status


def test_a_large_file_comes_back_in_order(server, mixed):
    run, n = server.run(mixed, "y ~ g + x"), 400_000
    rows = pd.DataFrame(
        {"id": np.arange(n), "g": np.resize(list("abcd"), n), "x": np.arange(n) % 9}
    )
    answer = server.http.post(
        f"/api/runs/{run['id']}/predict", files={"file": rows.to_csv(index=False).encode()}
    )
    found = pd.read_csv(io.BytesIO(answer.content))
    wanted = [own["value"] for own in server.predict(run, *rows[:36].to_dict("records"))]
    assert (found.id == rows.id).all()
    np.testing.assert_allclose(found.prediction_value, np.resize(np.array(wanted, float), n))
    assert answer.headers["leastwise-run"] == run["id"]


def test_a_name_moves_under_load_and_guards_its_run(server, plant):
    first, second = (server.run(plant, formula) for formula in ("height ~ year", "height ~ 1"))
    values = {first["id"]: 3.38, second["id"]: 1.78}
    point(server, "身高", first)

    def ask(_):
        return server.json("POST", "/api/models/身高/predict", json={"rows": [{"year": 4}]})

    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(ask, range(300))
        for turn in range(40):
            point(server, "身高", (first, second)[turn % 2])
        for answer in answers:
            assert answer["predictions"][0]["value"] == pytest.approx(values[answer["run"]])
    assert ask(0)["run"] == second["id"]
    assert server.json("DELETE", f"/api/runs/{second['id']}", 409)["names"] == ["身高"]
    assert server.http.delete(f"/api/runs/{first['id']}").status_code == 204
    server.json("POST", f"/api/runs/{first['id']}/predict", 404, json={"rows": []})
    assert server.http.delete(f"/api/runs/{second['id']}?force=true").status_code == 204
    server.json("POST", "/api/models/身高/predict", 404, json={"rows": []})


def test_wrong_names_are_refused(server, plant):
    run = server.run(plant, "height ~ year")
    point(server, "a b", run, 422)
    point(server, "a", run, 422, candidate=3)
    point(server, "a", {"id": "none"}, 422)
    point(server, "a", run)
    server.json("POST", "/api/models/a/predict", 422, json={"rows": [], "candidate": 0})
    assert [own["name"] for own in server.get("/api/models", run=run["id"])["items"]] == ["a"]
    assert server.http.delete("/api/models/a").status_code == 204
    server.json("GET", "/api/models/a", 404)


def test_the_predict_token_uses_named_models_and_nothing_else(tmp_path):
    with serve(tmp_path / "data", token="main", predict_token="caller", workers=1) as own:
        own.http.headers["Authorization"] = "Bearer main"
        run = own.run(own.upload({"x": [1, 2, 3], "y": [2, 4, 7]}), "y ~ x")
        point(own, "m", run)
        command = own.http.get(f"/api/runs/{run['id']}/curl").text
        environment = os.environ | {"LEASTWISE_TOKEN": "main", "no_proxy": "127.0.0.1"}
        repeated = json.loads(subprocess.check_output(command, shell=True, env=environment))
        assert repeated["spec"] == run["spec"]
        assert "main" not in command

        paths = own.get("/api/openapi.json")["paths"]
        own.http.headers["Authorization"] = "Bearer caller"
        bodies = {"predict": {"rows": [{"x": 1}]}, "invert": {"values": [3]}}
        for path, method in [(route, verb) for route in paths for verb in paths[route]]:
            address = path.format(name="m", run_id=run["id"], dataset_id="d", index=0)
            body = bodies.get(path.removeprefix("/api/models/{name}/"))
            status = own.http.request(method, address, json=body).status_code
            assert status == (200 if body or path == "/healthz" else 403), address
        assert own.http.get("/").status_code == 403
        assert own.http.post("/signin", data={"token": "caller"}).status_code == 401


def test_runs_are_named_and_found(server, mixed):
    spec = {"dataset": mixed["id"], "formula": "y ~ log(x)"}
    run = server.json("POST", "/api/runs?name=First 100%", 201, json=spec)

    def found(words):
        return run["id"] in [own["id"] for own in server.get("/api/runs", q=words)["items"]]

    assert all(map(found, ["first", "100%", "ÜBER log(x)"]))
    assert not any(map(found, ["f_rst", "first second", "kfold"]))
    renamed = server.json("PATCH", f"/api/runs/{run['id']}", json={"name": " Second "})
    assert (renamed["name"], found("second"), found("first")) == ("Second", True, False)


def test_comparing_runs(server):
    data = mixed_table()
    data.loc[:9, "z"] = None
    dataset = server.upload(data.to_csv(index=False).encode())
    line, curve = server.run(dataset, "y ~ x"), server.run(dataset, "log(y) ~ poly(x, 2)")

    def compared(other):
        return server.get("/api/comparison", run=[line["id"], other["id"]])

    assert (compared(curve)["comparable"], compared(curve)["notes"]) == (True, [])
    assert compared(server.run(dataset, "z ~ x"))["notes"][0]["code"] == "different_targets"
    for spec, noun in ({"cv": {"kind": "kfold", "seed": 1}}, "folds"), ({}, "rows"):
        formula = "y ~ x + z" if noun == "rows" else "y ~ x + g"
        other = server.run(dataset, formula, penalty={"kind": "ridge"}, **spec)
        (note,) = compared(other)["notes"]
        assert f"different {noun}," in note["message"]
        together = server.json("POST", "/api/runs", 201, json=note["refit"]["spec"])
        kinds = [(own["formula"], bool(own["spec"]["penalty"])) for own in together["candidates"]]
        assert kinds == [("y ~ x", False), (formula, True)]
