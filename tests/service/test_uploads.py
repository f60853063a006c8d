"""Reading options, limits and prediction files, over HTTP."""

import csv
import io

import openpyxl
import pytest

from tests.server import serve
from tests.tables.writers import workbook

AMBIGUOUS = b"day,y\n01/02/2024,1\n03/04/2024,2\n05/06/2024,4\n"


def first_row(server, dataset):
    return server.get(f"/api/datasets/{dataset['id']}/rows")["items"][0]


def test_an_ambiguous_file_is_kept_only_on_request(server):
    incoming = server.data_dir / "incoming"
    before = set(incoming.iterdir())
    assert "source" not in server.upload(AMBIGUOUS, status=422)
    assert set(incoming.iterdir()) == before
    question = server.upload(AMBIGUOUS, status=422, hold=True)
    dataset = server.upload(b"", source=question["source"], **question["choices"][1]["options"])
    assert (first_row(server, dataset)["day"], dataset["options"]) == (
        "2024-01-02",
        {"date_order": "mdy"},
    )
    assert set(incoming.iterdir()) == before

    again = server.upload(b"", source=dataset["id"], date_order="dmy", category="y")
    assert first_row(server, again) == {"day": "2024-02-01", "y": "1"}
    assert first_row(server, dataset)["y"] == 1


@pytest.mark.parametrize(
    ("options", "detail"),
    [
        ({"date_ordr": "dmy"}, "did you mean `date_order`?"),
        ({"decimal": ";"}, "decimal: should be"),
        ({"encoding": "rot13"}, "encoding: should be"),
        ({"delimiter": "ab"}, "delimiter: should be"),
        ({"source": "../datasets"}, "no file is kept"),
    ],
)
def test_a_wrong_option_is_explained(server, options, detail):
    assert detail in server.upload(AMBIGUOUS, status=422, **options)["detail"]


def test_options_in_a_form_are_not_ignored(server):
    sent = {"files": {"file": AMBIGUOUS}, "data": {"date_order": "dmy"}}
    assert "in the query" in server.json("POST", "/api/datasets", 422, **sent)["detail"]


def test_stray_cells_are_named_again_when_a_run_drops_them(server):
    dataset = server.upload(b"x,y,z\n1,2,1\n2,4.1,<0.01\n3,5.9,2\n4,8,5\n5,9,3\n")
    assert "`<0.01` (line 3)" in dataset["notes"][0]["message"]
    assert server.run(dataset, "y ~ x")["notes"] == []
    assert "stray text in `z`" in server.run(dataset, "y ~ z")["notes"][0]["message"]


def test_reading_is_held_to_its_limits(tmp_path):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["ZZ40000"] = "x", 1
    book.save(file)
    with serve(tmp_path / "memory", max_read_bytes=400_000_000) as server:
        assert "MAX_READ_BYTES" in server.upload(file.getvalue(), status=413)["detail"]
        assert not list((server.data_dir / "incoming").iterdir())
        assert server.upload(b"x\n1\n")["n_rows"] == 1
    with serve(tmp_path / "time", max_read_seconds=0.001) as server:
        assert (
            "MAX_READ_SECONDS" in server.upload(b"x,y\n" + b"a,1\n" * 10**6, status=413)["detail"]
        )


@pytest.fixture(scope="module")
def line(server):
    days = ["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-05", "2024-01-09"]
    x, g = [1000, 2000, 4000, 3000, 1500], ["Oak", "Ash", "Oak", "Ash", "Oak"]
    y = [v / 1000 + 10 * (k == "Oak") for v, k in zip(x, g, strict=True)]
    return server.run(
        server.upload({"day": days, "x": x, "g": g, "y": y}), "y ~ day + x + g", cv=None
    )


@pytest.fixture(scope="module")
def line_in_x(server):
    return server.run(server.upload({"x": [1, 2, 3, 4], "y": [2, 4, 7, 8]}), "y ~ x", cv=None)


def predict_file(server, run, content, **options):
    response = server.http.post(
        f"/api/runs/{run['id']}/predict", files={"file": content}, params=options
    )
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


def test_a_file_for_prediction_is_read_by_the_same_rules(server, line):
    text = "Orders\n\nG;x;day;=note\n oak ;1.500,0;03.01.2024;=1+1\n"
    text += "elm;2.000;03.01.2024;-2\nAsh;n.d.;03.01.2024;é\nAsh;;03.01.2024;\n"
    rows = predict_file(server, line, text.encode("utf-16"))
    assert [row["prediction_status"] for row in rows] == [
        "ok",
        "unseen_category",
        "invalid_input",
        "missing_input",
    ]
    assert float(rows[0]["prediction_value"]) == pytest.approx(11.5)
    assert [row["'=note"] for row in rows] == ["'=1+1", "-2", "é", ""]
    assert rows[0]["x"] == "1.500,0"
    (row,) = predict_file(
        server, line, workbook([["x", "g", "day"], [2500, "Ash", "01/03/2024"]]), date_order="mdy"
    )
    assert float(row["prediction_value"]) == pytest.approx(2.5)
    missing = server.json(
        "POST", f"/api/runs/{line['id']}/predict", 422, files={"file": b"x,g\n1,a\n"}
    )
    assert "needs a column `day`" in missing["detail"]


def test_cells_of_json_rows_are_read_by_the_same_rules(server, line):
    cells = [
        ("$1,500.00", "3 Jan 2024"),
        ("1,500", "2024-01-03"),
        (1500, "01/03/2024"),
        ("3 kg", "2024-01-03"),
    ]
    found = server.predict(line, *({"x": x, "day": day, "g": "OAK"} for x, day in cells))
    assert [p["status"] for p in found] == ["ok"] + ["invalid_input"] * 3
    assert found[0]["value"] == pytest.approx(11.5)


@pytest.mark.parametrize(
    ("content", "statuses"),
    [
        (b"x,y\n1,\nabc,\n3,\n", "ok invalid_input ok"),
        (b"x,y\n1,\n3,\nabc,\n", "ok ok invalid_input"),
        (b"x,y\n1,\n,\n3,\n", "ok missing_input ok"),
        (b'x\n1\n""\n3\n\n', "ok missing_input ok"),
        (b'[{"x":1},{"x":null},{"x":3},{"x":null}]', "ok missing_input ok missing_input"),
        (b"New values of x\nx z\n2 1\n3 1\n", "ok ok"),
        (b"x\nabc\n2\n3\n", "invalid_input ok ok"),
        (b"New rows\nX\n2\n3\n\nSource: our survey\n", "ok ok"),
        (b"g,x\na,1\nb,2\nSubtotal,3\nc,4\nTotal,7\n\nNote: new\n", "ok ok ok ok"),
        (b"x,y\n1,a\n2,b,c\n3,d\n", "ok invalid_input ok"),
        (b"x,y\n1,2,3,4,5,6,7\n2,1\n3,1\n", "invalid_input ok ok"),
        (b"x,y\n1,1\n2,1\n3,1,1\n", "ok ok invalid_input"),
        (b"x,y\n1,1,1\n", "invalid_input"),
        (b"x\n1\n2,3,4\n3\n", "ok invalid_input ok"),
        (b"g,x\na,1\n\nb,2,3\nc,3\n", "ok missing_input invalid_input ok"),
        (b"g,x\na,1\nb,2\n\nChecked by Ann, Bob, and Cy\n", "ok ok"),
        (b"z x\n1 1\n2\n3 3\n4 4 4\n5 2\n", "ok invalid_input ok invalid_input ok"),
        (b'x,t\n1,"a\n2,b\n3,c\n', "ok ok ok"),
        (b'x,t\n1,a\n"2,b\n3,"c, d"\n4,e\n', "ok invalid_input ok ok"),
        (b'{"columns":["x"],"data":[[1],[2,3],[3]]}', "ok invalid_input ok"),
    ],
)
def test_each_row_of_a_file_gets_an_answer(server, line_in_x, content, statuses):
    rows = predict_file(server, line_in_x, content)
    assert [row["prediction_status"] for row in rows] == statuses.split()


def test_cells_for_prediction_keep_their_meaning_and_spelling(server, line):
    rows = predict_file(server, line, b"day,x,g\n2024-01-05,2000,Oak\n45300,2000,Oak\n")
    assert [row["prediction_status"] for row in rows] == ["ok", "invalid_input"]
    (row,) = predict_file(server, line, workbook([["x", "g", "day"], [1.234, "Ash", "2024-01-05"]]))
    assert (row["x"], row["prediction_status"]) == ("1.234", "extrapolation")


def test_a_ragged_row_is_explained_and_settles_nothing_for_the_rest(server, line):
    text = b"day,x,g\n01/13/2024,2,000,Ash\n03/01/2024,2000,Oak\n13/01/2024,3000,Ash\n"
    ragged, *others = predict_file(server, line, text)
    assert (ragged["day"], ragged["prediction_value"]) == ("01/13/2024", "")
    assert "has 4 cells" in ragged["prediction_message"]
    assert [float(row["prediction_value"]) for row in others] == pytest.approx([12, 3])


@pytest.mark.parametrize("bad", ["2024-01-03,2,000,Oak", '2024-01-03,"2000,Oak'])
def test_bad_rows_keep_their_places_in_a_long_file(server, line, bad):
    rows = [bad if i in {5, 4000} else f"2024-01-03,{1000 + i},Ash" for i in range(9000)]
    found = predict_file(server, line, "\n".join(["day,x,g", *rows]).encode())
    values = [float(row["prediction_value"] or 0) for row in found]
    assert values == pytest.approx([0 if i in {5, 4000} else 1 + i / 1000 for i in range(9000)])


@pytest.mark.parametrize(("name", "header"), [("start time", "start time"), ("day", "day hour")])
def test_the_models_names_settle_whether_spaces_divide_cells(server, name, header):
    days = ["2024-01-01", "2024-01-02", "2024-01-04"]
    run = server.run(server.upload({name: days, "y": [1, 2, 4]}), f"y ~ `{name}`", cv=None)
    (row,) = predict_file(server, run, f"{header}\n2024-01-03 12:00\n".encode())
    assert float(row["prediction_value"]) == pytest.approx(3 if name == "day" else 3.5)
