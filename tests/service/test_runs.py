import pytest
from pytest import approx

from tests.fitting import CASES, expected, mixed_table


def test_a_run_from_request_to_deletion(server, plant):
    run = server.run(plant, "height ~ poly(year, d)", sweep={"d": [1, 4]})
    address = f"/api/runs/{run['id']}"
    assert run["spec"]["cv"] == {"kind": "loo"}
    assert (run["selected"], run["progress"], run["rows"]["train"]) == (0, 1, 5)
    assert run["candidates"][0]["train"]["sse"] == approx(0.088)
    assert run["candidates"][1]["cv"] is None
    assert server.get(address) == run
    assert server.get("/api/runs", dataset=plant["id"])["items"][0]["id"] == run["id"]

    line = server.get(f"{address}/candidates/0")
    assert (line["equation"], line["fitted_on"]) == ("height = 0.18 + 0.8*year", "all")
    assert server.predict(run, {"year": 4})[0]["value"] == approx(3.38)
    assert server.predict(run, {"year": 2}, candidate=1)[0]["value"] == approx(2)
    assert "0 to 1" in server.json("GET", f"{address}/candidates/2", 404)["detail"]
    assert server.http.delete(address).status_code == 204
    server.json("GET", f"{address}/candidates/0", 404)


def test_curl_needs_no_content_type(server, plant):
    body = f'{{"dataset": "{plant["id"]}", "formula": "height ~ year"}}'
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.json("POST", "/api/runs", 201, content=body, headers=headers)["status"] == "done"


def test_a_second_dataset_as_test_rows(server, plant):
    later = server.upload({"height": [3.48], "year": [4]})
    run = server.run(plant, "height ~ year", test={"dataset": later["id"]})
    assert run["candidates"][0]["test"]["rmse"] == approx(0.1)
    assert server.get(f"/api/runs/{run['id']}/candidates/0")["fitted_on"] == "train"
    assert server.http.get(f"/runs/{run['id']}").status_code == 200


@pytest.mark.parametrize(
    ("spec", "detail"),
    [
        (
            {"formula": "height ~ yaer"},
            "formula: no column `yaer`; did you mean `year`? (at character 10)",
        ),
        ({"penalti": {}}, "penalti: no such field; did you mean `penalty`?"),
        ({"penalty": {"kind": "ridge", "lambda": [1, -1]}}, "penalty.lambda[1]: should be greater"),
        ({"penalty": {"kind": "rigde"}}, "penalty.kind: should be 'ridge'"),
        (
            {"cv": {"kind": "kfold", "folds": 1}},
            "cv.folds: should be greater than or equal to 2, not 1",
        ),
        ({"cv": {"kind": "random"}}, "cv: should have a `kind` of kfold"),
        ({"cv": {"kind": "time"}}, "cv.column: this is required"),
        ({"test": {"fraction": 20}}, "test.fraction: should be less than 1, not 20"),
        ({"test": {"dataset": "gone"}}, "test.dataset: No dataset"),
        (
            {"formula": ["height ~ year", {"formula": 3}]},
            "formula[1].formula: should be a valid string",
        ),
        ({"formula": []}, "formula: List should have at least 1 item"),
        (
            {"formula": "height ~ year^d", "sweep": {"d": ["two"]}},
            "sweep.d[0]: should be a valid number",
        ),
        ({"formula": "height ~ year^d", "sweep": {"d": [10**400]}}, "formula: `1000"),
    ],
)
def test_a_wrong_spec_is_explained_and_leaves_nothing(server, plant, spec, detail):
    before = server.get("/api/runs", limit=1)
    response = server.http.post(
        "/api/runs", json={"dataset": plant["id"], "formula": "height ~ year", **spec}
    )
    assert (response.status_code, response.headers["content-type"]) == (
        422,
        "application/problem+json",
    )
    assert response.json()["detail"].startswith(detail)
    assert server.get("/api/runs", limit=1) == before


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        b'{"dataset": "\\ud800"}',
        b'{"dataset": "a", "formula": "y ~ x", "test": {"fraction": NaN}}',
    ],
    ids=range(7),
)
def test_a_body_that_is_no_spec(server, body):
    assert server.json("POST", "/api/runs", 422, content=body)["detail"]


def test_one_bad_row_never_fails_a_batch(server):
    run = server.run(server.upload(CASES / "unseen-category/data.csv"), "y ~ x + species")
    rows = [{"species": species, "x": 2} for species in ("cedar", "oak", "birch")]
    rows += [{"species": "ash", "x": x} for x in (None, "two", [2], "1e999", " 200 ")]
    found = server.predict(run, *rows)
    assert [p["value"] for p in found[:3]] == approx(expected("unseen-category")["predictions"])
    assert [p["status"] for p in found] == [
        "ok",
        "unseen_category",
        "ok",
        "missing_input",
        *["invalid_input"] * 3,
        "extrapolation",
    ]
    assert [server.predict(run, row)[0]["value"] for row in rows] == [p["value"] for p in found]
    assert server.predict(run) == []


def test_a_number_names_its_level_however_it_is_spelled(server):
    data = mixed_table().assign(code=lambda d: d.k.astype(str).replace("30", "other"))
    dataset = server.upload(data.to_dict("list"))
    for name, formula in ("k", "y ~ C(k)"), ("code", "y ~ code"):
        found = server.predict(
            server.run(dataset, formula), *({name: v} for v in (2, 2.0, "2", "2.0", 3))
        )
        assert [p["value"] for p in found] == approx([data.y[data.k == 2].mean()] * 4 + [None])


def test_the_orchard_tells_its_story(server):
    address = server.http.post("/examples/orchard").headers["location"]
    run = server.get(f"/api{address}", wait=60)
    *degrees, by_variety, everything = run["candidates"][:7]
    ridge = min(run["candidates"][7:], key=lambda c: c["cv"]["mse"])
    assert "synthetic" in run["dataset_name"]
    assert (degrees[-1]["diagnosis"], everything["diagnosis"]) == ("overfitting", "overfitting")
    for part in "cv", "test":
        assert degrees[-1][part]["rmse"] > degrees[1][part]["rmse"] > 1.5 * by_variety[part]["rmse"]
        assert everything[part]["rmse"] > 1.5 * ridge[part]["rmse"]
