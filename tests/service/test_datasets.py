import pytest


def test_a_csv_with_gaps(server):
    file = b"x,when,g,\n1.5,2024-01-31, a,1\nNA,2024-02-01T06:30:00,,2\n,,b,3\n"
    dataset = server.json("POST", "/api/datasets", 201, files={"file": ("gaps.csv", file)})
    assert (dataset["name"], dataset["n_rows"]) == ("gaps.csv", 3)
    assert [(c["name"], c["type"], c["missing"]) for c in dataset["columns"]] == [
        ("x", "number", 2),
        ("when", "date", 1),
        ("g", "category", 1),
        ("column_4", "number", 0),
    ]
    assert server.get(f"/api/datasets/{dataset['id']}") == dataset
    page = server.get(f"/api/datasets/{dataset['id']}/rows", offset=1, limit=1)
    assert page == {
        "items": [{"x": None, "when": "2024-02-01T06:30:00", "g": None, "column_4": 2}],
        "next": "2",
    }


@pytest.mark.parametrize(
    "body",
    [
        b'[{"x": 0.1, "g": "a"}, {"x": 1e-300}]',
        b'{"x": [0.1, 1e-300], "g": ["a", null]}',
        b'{"x": 0.1, "g": "a"}\n{"x": 1e-300, "g": null}\n',
    ],
)
def test_each_shape_of_json(server, body):
    rows = server.get(f"/api/datasets/{server.upload(body)['id']}/rows")["items"]
    assert rows == [{"x": 0.1, "g": "a"}, {"x": 1e-300, "g": None}]


@pytest.mark.parametrize(
    "body", [b"", b"x,y\n", b"x,y\n1,2\n1,2,3\n", b'{"x": [1], "y": []}', b'[{"x": [1]}]', b"[1,"]
)
def test_a_bad_file_leaves_nothing_behind(server, body):
    before = set((server.data_dir / "datasets").iterdir())
    assert server.upload(body, status=422)["code"] == "invalid_table"
    assert set((server.data_dir / "datasets").iterdir()) == before


def test_lists_page_from_the_newest(server):
    ids = [server.upload({"x": [i]})["id"] for i in range(3)]
    first = server.get("/api/datasets", limit=2)
    second = server.get("/api/datasets", limit=1, cursor=first["next"])
    assert [dataset["id"] for dataset in first["items"] + second["items"]] == ids[::-1]


def test_a_model_outlives_its_dataset(server):
    dataset = server.upload({"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]})
    run = server.run(dataset, "y ~ x")
    assert server.http.delete(f"/api/datasets/{dataset['id']}?force=true").status_code == 204
    assert not (server.data_dir / "datasets" / dataset["id"]).exists()
    assert server.json("GET", f"/api/datasets/{dataset['id']}", 404)["code"] == "not_found"
    assert server.predict(run, {"x": 2.5})[0]["value"] == pytest.approx(6)
    assert "has been deleted" in server.http.get(f"/runs/{run['id']}").text
