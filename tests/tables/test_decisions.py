"""Cases where the reader must decide, say so, or ask."""

import io
from datetime import datetime

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from app.errors import AmbiguousTableError, TableError
from tests.fitting import read
from tests.tables.readers import cells_of, column


@pytest.mark.parametrize(
    ("cells", "values", "code"),
    [
        (["7%", "12.5 %", "-0.1%"], [0.07, 0.125, -0.001], "unit"),
        (["1,234", "12,345,678", "5"], [1234, 12345678, 5], "thousands"),
        (["1,234", "0,5"], [1.234, 0.5], "decimal_comma"),
        (["1.5", "2,5", "3.25"], [1.5, 2.5, 3.25], "mixed_decimals"),
        (["1'234.5", "12,34,567"], [1234.5, 1234567], "thousands"),
        (["(1.5)", "2-", "−3", "$ -", "-$4"], [-1.5, -2, -3, 0, -4], "brackets"),
        (["1.5 kg", "2 kg", "3kg", "4 kg", "500 g"], [1.5, 2, 3, 4, None], "stray_text"),
        (["$1", "$2.50", "€3", "4"], [1, 2.5, None, 4], "stray_text"),
        (["5%", "6%", "7"], [0.05, 0.06, None], "stray_text"),
        (["1.0D+02", "n/a", "-", "Inf", "2"], [100, None, None, None, 2], "missing_markers"),
        (["0.5", "<0.01", "n.d.", "0.7", "1.2"], [0.5, None, None, 0.7, 1.2], "stray_text"),
        (["007", "12", "NA"], ["007", "12", None], "codes"),
        (['="007"', '="010"'], ["007", "010"], "codes"),
        (["2", "4", "5more"] * 4, ["2", "4", "5more"] * 4, "mixed_column"),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"], "na_is_level"),
        (["male", "NA", "female"], ["male", None, "female"], "missing_markers"),
        (["YES", "NA", "NO"], ["YES", None, "NO"], "missing_markers"),
        (
            ["New York", "new  york", "New York", "None"],
            ["New York"] * 3 + ["None"],
            "merged_levels",
        ),
        (["18:30", "6:15:00 am", "12:00 AM"], [18.5, 6.25, 0], "clock_times"),
        (
            ["2024-03-01T01:00:00+02:00", "2024-03-01 00:00Z"],
            ["2024-02-29T23:00:00", "2024-03-01"],
            "time_zones",
        ),
        (
            ["1/2/2024", "13/2/2024", "soon", "2/3/2024"],
            ["2024-02-01", "2024-02-13", None, "2024-03-02"],
            "stray_text",
        ),
        (
            ["Jan 2024", "2024-02", "3/2024", "1. März 2024"],
            ["2024-01-01", "2024-02-01", "2024-03-01", "2024-03-01"],
            None,
        ),
        (["2009-10", "2010-11"], ["2009-10", "2010-11"], "mixed_column"),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], None),
        (["May", "June", "May"], ["May", "June", "May"], None),
        (["1.5", "2.25"], [1.5, 2.25], None),
    ],
)
def test_values(cells, values, code):
    found, notes = column(*cells)
    assert found == values
    assert code in notes if code else not notes


@pytest.mark.parametrize(
    ("cells", "delimiter", "option", "answers"),
    [
        (["1,234", "5,678"], ";", "decimal", {".": 1234, ",": 1.234}),
        (["1.234", "560"], ";", "decimal", {".": 1.234, ",": 1234}),
        (["1,234", "560"], "\t", "decimal", {".": 1234, ",": 1.234}),
        (
            ["01/02/2024", "03/04/2024"],
            ",",
            "date_order",
            {"dmy": "2024-02-01", "mdy": "2024-01-02"},
        ),
        (
            ["01/02/2024", "13/04/2024", "04/13/2024"],
            ",",
            "date_order",
            {"dmy": "2024-02-01", "mdy": "2024-01-02"},
        ),
        (
            ["24/01/31", "24/02/01", "24/02/15"],
            ",",
            "date_order",
            {"dmy": "2031-01-24", "ymd": "2024-01-31"},
        ),
    ],
)
def test_what_is_truly_ambiguous_is_asked(cells, delimiter, option, answers):
    with pytest.raises(
        AmbiguousTableError, match=f"`v` has .* on line 2.*set `{option}`"
    ) as caught:
        column(*cells, delimiter=delimiter)
    choices = [choice["options"] for choice in caught.value.extra["choices"]]
    assert {
        own[option]: column(*cells, delimiter=delimiter, **own)[0][0] for own in choices
    } == answers


def test_neighbours_settle_what_a_column_cannot():
    found = cells_of(
        "a;b;from;to\n1.234;0,5;01/02/2024;25/02/2024\n5.678;1,5;03/04/2024;26/04/2024\n"
    )
    assert (found["a"][0], found["from"][0]) == (1234, "2024-02-01")


@pytest.mark.parametrize(
    ("last", "second"), [("007", "1"), ("1.000,5", 1), ("n.d.", 1), ("2.5", 1), ("NA", 1)]
)
def test_a_late_cell_counts_in_a_large_file(last, second):
    found = cells_of("a;b\n" + "".join(f"{i % 500};{i}.5\n" for i in range(40_000)) + f"{last};1\n")
    assert (found["a"][1], found["a"][-1]) == (
        second,
        {"007": "007", "1.000,5": 1000.5, "2.5": 2.5}.get(last),
    )


def test_a_column_is_decided_by_all_of_its_rows():
    rows = "".join(f"{i % 7}.250;{i % 9 + 1}/3/2024;{i % 5}\n" for i in range(3000))
    found = cells_of("a;d;c\n" + rows.replace("0.250", "9.250") + "1.000,5;3/31/2024;007\n")
    assert (found["a"][1], found["d"][1], found["c"][1]) == (1250, "2024-02-03", "1")


@pytest.mark.parametrize(
    ("cells", "code", "values"),
    [
        (["0.5", "<0.01", "0.7"], "stray_text", ["0.5", "<0.01", "0.7"]),
        (["007", "012"], "codes", [7, 12]),
        (["AA", "Aa", "aa"], "merged_levels", ["AA", "Aa", "aa"]),
        (["EU", "NA"], "na_is_level", ["EU", None]),
        (["-99", "1", "-99", "-99"], "maybe_missing", [None, 1, None, None]),
    ],
)
def test_a_note_offers_its_fix(cells, code, values):
    assert column(*cells, **column(*cells)[1][code].fix.options)[0] == values


def test_options():
    assert column("-200,0", "1,5", "-200", "x", delimiter=";", missing=["-200", "x"])[0] == [
        None,
        1.5,
        None,
        None,
    ]
    assert column("1.50", "2", category=["v"])[0] == ["1.50", "2"]
    assert column("45322", "45323.5", date=["v"])[0] == ["2024-01-31", "2024-02-01T12:00:00"]
    assert cells_of("date,y\n20240131,1\n20240201,2\n")["date"] == ["2024-01-31", "2024-02-01"]
    assert cells_of("a,b\n1,2\n3,4\n5,6\n", header_row=2, skip_line=[3]) == {"1": [5], "2": [6]}
    assert cells_of("a,b\n1,2\n", header_row=0) == {"column_1": ["a", "1"], "column_2": ["b", "2"]}
    assert cells_of("a:b\né:2\n".encode("cp850"), delimiter=":", encoding="cp850") == {
        "a": ["é"],
        "b": [2],
    }


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("x,x,,x_2\n1,2,3,4\n", {"x": [1], "x_3": [2], "column_3": [3], "x_2": [4]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("mass\n1 200\n3 400\n", {"mass": [1200, 3400]}),
        ("x,y\n1,late\n2,5\n3,6\n", {"x": [1, 2, 3], "y": [None, 5, 6]}),
        (
            "when\n2024-01-31 10:00\n2024-02-01 11:00\n",
            {"when": ["2024-01-31T10:00:00", "2024-02-01T11:00:00"]},
        ),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("mass unit\n5 kg\n6 g\n", {"mass": [5, 6], "unit": ["kg", "g"]}),
        ("month n\nJan 2024\nFeb 1250\n", {"month": ["Jan", "Feb"], "n": [2024, 1250]}),
        ("x y\n1 2\n3 4.5\n", {"x": [1, 3], "y": [2, 4.5]}),
        ("x y\n1,5 2,5\n3,5 4\n", {"x": [1.5, 3.5], "y": [2.5, 4]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("# a run of 2 points\n1 2\n3 4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("Count: 2\nData:  y  x\n    1  2\n    3  4\n", {"y": [1, 3], "x": [2, 4]}),
        ("   x  y\na  1  2\nb  3  4\n", {"column_1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        (
            "a  b  c\n1  2  3\n4     6\n7  8  9\n",
            {"a": [1, 4, 7], "b": [2, None, 8], "c": [3, 6, 9]},
        ),
        ("#,hp\n1,45\n2,60\n", {"#": [1, 2], "hp": [45, 60]}),
        (
            "land,2019,2020\nA,1.5,2\nB,3,4\n",
            {"land": ["A", "B"], "2019": [1.5, 3], "2020": [2, 4]},
        ),
        (
            "id,400,410,420\nA,1,5,2\nB,3,4,9\n",
            {"id": ["A", "B"], "400": [1, 3], "410": [5, 4], "420": [2, 9]},
        ),
        ("1,2,3\n2,4,7\n", {"column_1": [1, 2], "column_2": [2, 4], "column_3": [3, 7]}),
        (
            "A,,B,\nmean,sd,mean,sd\n1,2,3,4\n",
            {"A mean": [1], "A sd": [2], "B mean": [3], "B sd": [4]},
        ),
        (
            "shop,Sales,,Cost\n,2019,2020,2020\nA,1,2,3\n",
            {"shop": ["A"], "Sales 2019": [1], "Sales 2020": [2], "Cost": [3]},
        ),
        ("time,volts\ns,V\n1,2\n", {"time": [1], "volts": [2]}),
        ("x,y\n,-\n1,2\n", {"x": [1], "y": [2]}),
        ('```json\n// made today\n[{"x": 1}]\n```', {"x": [1]}),
        ("Date,y\n45322,1\n", {"Date": ["2024-01-31"], "y": [1]}),
        ("g,y\nEU,1\nＥＵ,2\nEU.,3\nNA,4\n", {"g": ["EU", "EU", "EU", "NA"], "y": [1, 2, 3, 4]}),
        ("run,A\nm,s\n1,2\n", {"run": [1], "A": [2]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        (
            "name,v\nA,late\nB,1\nC,2\nD,late\nE,3\n",
            {"name": list("ABCDE"), "v": [None, 1, 2, None, 3]},
        ),
        (
            "name,v,w\nA,,\nB,1,2\nC,NA,NA\nD,,\n",
            {"name": list("ABCD"), "v": [None, 1, None, None], "w": [None, 2, None, None]},
        ),
        ("x,y\n1,2\n# paused\n3\n5,6\n", {"x": [1, 3, 5], "y": [2, None, 6]}),
        (
            'x,t\n1,5" pipe\n2,"two\nlines"\n3,c\n',
            {"x": [1, 2, 3], "t": ['5" pipe', "two lines", "c"]},
        ),
        ("x,y\n1,2\n3,4\n5,6\n\nslope,offset\n1,1\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        (
            "firm,v\nShell,90\nBP,70\nTotal,60\n",
            {"firm": ["Shell", "BP", "Total"], "v": [90, 70, 60]},
        ),
        (
            "g,v\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\nTotal,12\nSD,1.8\n",
            {"g": list("abcd"), "v": [1, 2, 4, 5]},
        ),
        ("g,v,w\na,1,5\nb,2,6\nc,4,1\n,7,12\n", {"g": list("abc"), "v": [1, 2, 4], "w": [5, 6, 1]}),
        (
            "stat,v\nmin,1\nmax,5\nmean,3\nmin,2\n",
            {"stat": ["min", "max", "mean", "min"], "v": [1, 5, 3, 2]},
        ),
    ],
)
def test_shapes(text, wanted):
    assert cells_of(text) == wanted


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"title\n\nx,y\n1,2\n3,4,5\n6,7\n", {}, "Line 5 has 3 cells"),
        (b'x,t\n1,"a\nb"\n2,b,c\n3,d\n', {}, "Line 4 has 3 cells"),
        (b"x,y\n1,2,5\n2,3,5\n", {}, "Line 2 has 3 cells"),
        (b"a b c\n1 2 3\n4 6\n7 8 9\n", {}, "Line 3 has 2 cells"),
        (b'x,t\n1,"a\n2,b\n3,c\n', {}, "quotation opens on line 2"),
        (b'x,t\n1,"a\n2,b\n3,c"\n4,d\n', {}, "quotation opens on line 2"),
        (b"x,y\n1,\xe9\n", {"encoding": "utf-8"}, "set `encoding`"),
        (b"x,y\n1,2\n", {"category": ["X1"]}, "did you mean `x`?"),
        (b"x,y\n1,2\n", {"header_row": 9}, "header_row"),
        (b'{"columns":["x"],"data":[[1],[2,3]]}', {}, "Line 2 has 2 cells"),
        (b'{"columns":["x"],"index":["a"],"data":[[1],[2]]}', {}, "one label for each row"),
        (b'{"columns":["x"],"index":[],"data":[]}', {}, "no rows"),
        (b"PK\x03\x04junk", {}, "workbook"),
        (b"PAR1\x15junk", {}, "damaged"),
        (b"%PDF-1.7", {}, "PDF"),
        (b"<html><table>", {}, "HTML"),
    ],
)
def test_refusals(content, options, message):
    with pytest.raises(TableError) as caught:
        read(content, **options)
    assert message in caught.value.detail


def test_sheets_epochs_and_merged_cells():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["Read me first"])
    data, other = book.create_sheet("Data"), book.create_sheet("Other")
    for row in (
        ["site", "day", "y"],
        ["A", datetime(2024, 1, 31), 1.5e-12],
        [None, datetime(2024, 2, 1), 1.234],
    ):
        data.append(row)
    data.merge_cells("A2:A3")
    for row in ["z"], [1], [2]:
        other.append(row)
    book.save(file)
    wanted = {"site": ["A", "A"], "day": ["2024-01-31", "2024-02-01"], "y": [1.5e-12, 1.234]}
    assert cells_of(file.getvalue()) == cells_of(file.getvalue(), decimal=",") == wanted
    assert (
        cells_of(file.getvalue(), sheet="Other")
        == cells_of(file.getvalue(), sheet="3")
        == {"z": [1, 2]}
    )


def reread(text, code):
    """The cells, once the fix that a note offers is taken."""
    (note,) = (own for own in read(text.encode())[1] if own.code == code)
    return cells_of(text, **note.fix.options)


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("start time", ["2024-01-01 10:00"], ["2024-01-01T10:00:00"]),
        (
            "start time",
            ["2024-01-01 10:00", "NA", "2024-01-02 11:30"],
            ["2024-01-01T10:00:00", None, "2024-01-02T11:30:00"],
        ),
        ("start time", ["10:00 AM", "1:30 PM"], [10, 13.5]),
        ("date of birth", ["31 Jan 2024", "2 Feb 2024"], ["2024-01-31", "2024-02-02"]),
        ("date of birth", ["Jan 31, 2024", "Feb 2, 2024"], ["2024-01-31", "2024-02-02"]),
        ("sale month", ["Jan 2024", "Feb 2024"], ["2024-01-01", "2024-02-01"]),
        ("body mass", ["5 kg", "6.5 kg"], [5, 6.5]),
        ("unit price", ["5,5 €", "6 €"], [5.5, 6]),
        ("net sales", ["1 200", "950", "13 400"], [1200, 950, 13400]),
        ("mass (kg)", ["1 200", "3 400"], [1200, 3400]),
        ('"net sales"', ["1 200", "3 400"], [1200, 3400]),
    ],
)
def test_one_column_stays_whole_though_its_name_splits_as_its_cells_do(name, cells, values):
    assert cells_of("\n".join([name, *cells])) == {name.strip('"'): values}


def test_spaces_in_doubt_get_a_note_with_the_other_reading():
    assert reread("day hour\n2024-01-01 10:00\n", "one_column") == {
        "day": ["2024-01-01"],
        "hour": [10],
    }
    assert cells_of("x y\n1 200\n3 400\n") == {"x": [1, 3], "y": [200, 400]}
    assert reread("net sales\n1 200\n3 400\n", "maybe_one_column") == {"net sales": [1200, 3400]}
    assert reread("plot name\nPlot 1\nPlot 2\n", "maybe_one_column") == {
        "plot name": ["Plot 1", "Plot 2"]
    }


NUMBERED = {"column_1": [1, 3, 5], "column_2": [2, 4, 7], "column_3": [3, 1, 2]}


@pytest.mark.parametrize(
    "title", ["My test run", "Run 12 results", "Calibration data", "Lab 4\n\nsecond growth curve\n"]
)
def test_a_title_that_could_be_the_header_gets_a_note(title):
    assert reread(f"{title}\n1 2 3\n3 4 1\n5 7 2\n", "maybe_title") == NUMBERED


@pytest.mark.parametrize("title", ["The measured values:", "Growth of the second batch"])
def test_a_title_that_cannot_be_the_header_is_skipped(title):
    assert cells_of(f"{title}\n1 2 3\n3 4 1\n5 7 2\n") == NUMBERED


@pytest.mark.parametrize("header", ["x y", "time_s mass_g", "# time mass"])
def test_a_header_unlike_a_title_raises_no_doubt(header):
    assert [note.code for note in read(f"{header}\n1 2\n3 4\n".encode())[1]] == ["delimiter"]
