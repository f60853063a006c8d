"""Ordinary tables that resemble odd ones keep their header, their rows and their values."""

import random

import pandas as pd
import pytest

from app.errors import TableError
from tests.fitting import read
from tests.tables.readers import cells_of, column, shape_of
from tests.tables.writers import workbook


def lines(pattern, count):
    return "".join(pattern.format(i=i + 1) + "\n" for i in range(count))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("city,pop\nRome,3\nOslo,1\nWashington, DC,5\nBern,2\nLima,9\n", 4),
        ("city,pop\n" + lines("c{i},{i}", 100) + "Washington, DC,5\nBern,2\n", 102),
        ("city,pop\nRome,3\nSaint Vincent and the Grenadines, The,5\nBern,2\n", 3),
        ("x,y\n1,1\n2,2\nfoo,3,4\n4,4\n", 4),
    ],
)
def test_a_row_with_too_many_cells_is_refused(text, line):
    with pytest.raises(TableError, match=f"Line {line} has 3 cells"):
        read(text.encode())


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("id,tags,y\n" + lines("{i},a;b,{i}", 24), "id,tags,y", 24),
        ("id,tags,y\n" + lines('{i},"a; b",{i}', 500), "id,tags,y", 500),
        ("id,tags,y\n" + lines("{i},gi|12,{i}", 30), "id,tags,y", 30),
        ("name,tags\n" + lines("Ann,a;b", 30), "name,tags", 30),
        ("x\n" + "1,5\n" * 24, "x", 24),
        ("when\n" + lines("2024-01-{i:02} 10:00", 28), "when", 28),
        ("when\n" + lines("{i} Jan 2024", 28), "when", 28),
        ("mass\n" + lines("{i} kg", 30), "mass", 30),
        ("plot\n" + lines("Plot {i}", 30), "plot", 30),
        ("g x\n" + "A 1,25\n" * 30, "g,x", 30),
        ("x\n1,5\n2,5\nNA\n3,5\n", "x", 4),
        ("My data\nx\n1,5\n2,5\n3,25\n", "x", 3),
        (lines("Setting {i}: on", 15) + "x,y\n1,2\n2,3\n3,5\n", "x,y", 3),
        (lines("Setting {i} is on", 15) + "x,y\n1,2\n2,3\n3,5\n", "x,y", 3),
        (lines("Setting {i}: on", 15) + "x y\n1 2\n2 3\n3 5\n", "x,y", 3),
        (lines("k{i},{i}", 8) + "\nsample,v\nA,2\nB,3\nC,5\n", "sample,v", 3),
        ("x,y\n1,2\n2,3\n3,5\n" + lines("Note {i}: see the manual", 15), "x,y", 3),
        ("x y\n1 2\n2 3\n3 5\n" + "See the manual for more\n" * 30, "x,y", 3),
        ("Some words here\n" * 15 + "name,city\nAnn,Rome\nBob,Oslo\n", "name,city", 2),
        ("name,city\nAnn,Rome\nBob,Oslo\n" + "See the manual\n" * 15, "name,city", 2),
        ("Table 1\nx\n1,5\n2,5\n3,25\n", "x", 3),
        ("place\nRome\nNew York\nRoute 66\n", "place", 3),
        ("Time (s)   Temp (C)\n0.0 20.1\n1.0 20.5\n2.0 21.5\n", "Time (s),Temp (C)", 3),
        ('id,addr\n1,"12 Main St,\nSpringfield,12345"\n2,"x"\n3,y\n', "id,addr", 3),
        ('{"x":{"0":1,"1":2},"y":{"0":3,"1":4}}', "x,y", 2),
        ('{"0":{"x":1,"y":2},"1":{"x":3,"y":4},"2":{"x":5,"y":6}}', "x,y", 3),
    ],
)
def test_cells_are_split_as_the_header_is(text, names, n_rows):
    assert shape_of(text) == (names, n_rows)


@pytest.mark.parametrize(
    "text",
    [
        # Last rows that are labelled like summaries
        "name,born,score\nAnna,1990,65\nBob,1985,80\nCara,1970,70\nMax,1979,91\n",
        "state,year,y\nND,2020,10\nOH,2020,20\nRI,2020,35\nSD,2020,12.6\n",
        "firm,year,y\nShell,2020,180\nBP,2020,105\nExxon,2020,178\nTotal,2020,119\n",
        "film,year,y\nAlien,1989,10\nHeat,1991,20\nTotal Recall,1990,261\n",
        "test,day,y\nHDL,1,50\nLDL,1,100\nTG,1,140\nTotal cholesterol,1,190\n",
        # Stray text
        "name,age\nAnn,unknown\nRobert,31\nCy,30\nDiana,40\n",
        "name,age\nAnn,not known\nRobert,31\nCy,30\nDiana,40\n",
        "id,x,y\nS1,ERR,ERR\nS2,1,2\nS3,2,3\nS4,4,4\n",
        "plant,dose\n" + lines("P{i},control", 10) + lines("Q{i},{i}", 20),
        "id,x,y\nAnn,low,high\nBob,1,2\nCy,2,3\n",
        "x\nerror\n1\n2\n3\n4\n",
        "make,model\nFord,Focus\nVW,Golf\nFiat,500\nKia,Rio\nPeugeot,208\nAudi,A4\n",
        "make,model\nFord,Focus RS\nVW,Golf GTI\nFiat,500\nKia,Rio\n",
        # Labels that are worded like notes
        "country,gdp,pop\nPeru,10,3\nSaint Vincent and the Grenadines,,\nChad,30,4\nMali,40,5\n",
        "origin,y\nSource A: well,1\nSource B: river,2\nTap,3\nRain,4\n",
        "course,room\nCopyright Law,a\nTort,b\n",
        "title,year\nEmma,1996\nDune,2021\nCopyright Law,2020\n",
        # Names that are worded like values
        "gene,0h,6h,24h\nA,2,3,4\nB,4,6,9\nC,6,7,8\n",
        "sample,0,5,10,25\nA,2.1,3.3,4.2,5\nB,4.4,6.1,9.2,4\nC,6.3,7.2,8.8,3\n",
        "country,2020-01-01,2020-01-02\nA,2,3\nB,4,6\nC,6,7\n",
        "country,code,2020\nA,aa,2\nB,bb,4\nC,cc,6\n",
        "sample,400.0,400.3,400.7\nS1,0.41,0.2,0.3\nS2,0.5,0.61,0.2\n",
        "sample,Na\nA,30\nB,40\nC,50\n",
        "site,Nd\nA,3.2\nB,4.1\nC,5.5\n",
        "school,missing\nA,30\nB,40\nC,50\n",
    ],
)
def test_the_first_line_is_the_header_and_the_rest_is_data(text):
    header, *rows = text.splitlines()
    assert shape_of(text) == (header, len(rows))


@pytest.mark.parametrize("seed", range(4))
def test_random_clean_tables_are_read_plainly(seed):
    rng = random.Random(seed)
    words = ["Anna", "Bob", "red", "blue", "north", "ctrl", "A", "B", "C", "M", "F", "low"]
    makers = [
        lambda: str(rng.randint(0, 9)),
        lambda: f"{rng.uniform(-5, 50):.2f}",
        lambda: str(rng.randint(1880, 2024)),
        lambda: rng.choice(words),
        lambda: f"2024-03-{rng.randint(1, 28):02}",
    ]
    for _ in range(40):
        kinds, mark = rng.choices(makers, k=rng.randint(1, 4)), rng.choice(",;\t")
        names = rng.sample(["x", "y", "t", "m", "age", "year", "group", "N", "d"], len(kinds))
        rows = [
            [kinds[0](), *(own() if rng.random() > 0.12 else "" for own in kinds[1:])]
            for _ in range(rng.choice([1, 2, 3, 5, 30]))
        ]
        text = "".join(mark.join(row) + "\n" for row in [names, *rows])
        assert shape_of(text) == (",".join(names), len(rows)), text


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("id,x,y\nA,1,2\nB,2,3\n,,\nC,ERR,ERR\nD,4,5\nE,5,6\n", "id,x,y", 5),
        ("id,x,y\nA,1,2\nB,2,3\n,,\nC,wet,torn\nD,4,5\nE,5,6\n", "id,x,y", 5),
        ("id,y\nA,1\nB,2\n\nC,lost\nD,4\nE,5\nF,6\n", "id,y", 6),
        ("id,y\nA,1\nB,2\n\nC,wet\nD,4\nE,5\nF,6\n", "id,y", 6),
        (",city,colour\nAnn,Rome,red\nBob,Oslo,blue\nCy,Bern,red\n", "column_1,city,colour", 3),
        (",born,died\nA,1901,1980\nB,1850,1920\nC,1870,1944\n", "column_1,born,died", 3),
        ("id,age,bp,hr\n,years,mmHg,bpm\n1,2,3,4\n2,3,5,7\n", "id,age,bp,hr", 2),
        ("Temp,Pressure,Flow\ndegC,mbar,sccm\n1,2,3\n2,3,5\n", "Temp,Pressure,Flow", 2),
        ("time,voltage\nseconds,volts\n1,2\n2,3\n", "time,voltage", 2),
        ("height,weight\ninches,pounds\n1,2\n2,3\n", "height,weight", 2),
        ("time,signal\nms,Ohm\n1,2\n2,3\n", "time,signal", 2),
        ("speed,force\nknots,kgf\n1,2\n2,3\n", "speed,force", 2),
        ("mass\nkg\n1\n2\n3\n", "mass", 3),
        ("Operator,Jane\nname,y\nA,2\nB,3\n", "name,y", 2),
        ("Sales Report, North Region\nx,y\n1,2\n2,3\n", "x,y", 2),
        ("Plant growth, spring 2024\nx,y\n1,2\n2,3\n", "x,y", 2),
        ("name,x,y\nA,2,1\nB,3,1\nC,5,2\n\nData as of March 3, 2024\n", "name,x,y", 3),
        ("name,x,y\nA,2,1\nB,3,1\nC,5,2\n\nChecked on March 3, 2024\n", "name,x,y", 3),
        ("name,y\nA,2\nB,3\nC,5\n\nCopyright ACME, 2024\n", "name,y", 3),
        ("x,y,z\n1,2,1\n2,3,1\n3,5,2\n(3 rows)\n", "x,y,z", 3),
        ("name,x,y\nA,2,1\nB,3,1\nC,5,2\nn = 3,,\n", "name,x,y", 3),
        ("name,y\nA,2\nB,3\nC,5\nValues are means, rounded to one place, see text\n", "name,y", 3),
        ("id,y\nA,10\nB,20\nC,35\nMedian,20\nSD,12.6\n", "id,y", 3),
        ("film,y\nAlien,10\nHeat,20\nTotal Recall,261\nTotal,291\n", "film,y", 3),
    ],
)
def test_only_what_is_not_data_is_left_out(text, names, n_rows):
    assert shape_of(text) == (names, n_rows)


@pytest.mark.parametrize(
    "text",
    [
        "g,y\nA,\nB,2\nC,3\n",
        "x,y\nN/A,N/A\n1,2\n2,3\n",
        "sex,unit\nM,kg\nF,g\nM,g\n",
        "grade\nA\nB\nC\n",
    ],
)
def test_a_given_header_row_keeps_the_row_under_it(text):
    assert shape_of(text, header_row=1) == (text.split()[0], 3)


@pytest.mark.parametrize("cell", ["£60", "60 €", "20°", "5 µm", "¥50"])
def test_a_lone_symbol_is_cp1252(cell):
    assert cells_of(f"t,p\n170,{cell}\n".encode("cp1252"), verbatim=["p"])["p"] == [cell]


@pytest.mark.parametrize(
    "cells",
    [
        ["control", "0.5", "1.5"] * 20,
        ["placebo", "2.5 mg", "5 mg", "10 mg"] * 15,
        ["control"] * 90 + [str(i) for i in range(10)],
        ["50:50", "70:30", "60:40"],
    ],
)
def test_levels_among_numbers_are_kept(cells):
    found, notes = column(*cells)
    assert found == cells
    assert "mixed_column" in notes


def test_values_are_not_taken_for_others():
    assert column(*["<0.01"] * 30, *(f"{i}.5" for i in range(70)))[0][29:31] == [None, 0.5]
    assert column("1.2k", "3.4k", "5k", "7k", "950")[0] == [1200, 3400, 5000, 7000, 950]
    assert column("1.2bn", "3bn", "5bn", "7bn", "950")[0] == [1.2, 3, 5, 7, None]
    assert cells_of("Year to date sales\n31000\n42000\n") == {"Year to date sales": [31000, 42000]}
    assert cells_of(workbook([["v"], [1.234], ["a"], ["b"], ["c"]]))["v"] == ["1.234", *"abc"]


def test_dates_at_the_ends_of_the_calendar():
    found, _ = column("9999-12-31 23:59:59.999999", "0001-01-01T00:00:00+01:00")
    assert found == ["9999-12-31T23:59:59.999000", "0001-01-01"]


@pytest.mark.parametrize(
    ("first", "names"),
    [
        ([["name", "city"], ["Ann", "Rome"], ["Bob", "Oslo"]], "name,city"),
        ([["x", "y"], [1, 2]], "x,y"),
        ([["Report"], ["Made for the yearly review"]], "k"),
        ([["Author:", "Jane"], ["Year:", 2024]], "k"),
    ],
)
def test_only_a_cover_sheet_is_passed_over(first, names):
    assert shape_of(workbook(first, [["k"], [1], [2]]))[0] == names


@pytest.mark.parametrize("orient", ["split", "columns", "index", "records"])
def test_json_as_pandas_writes_it(orient):
    wanted = {"x": [1.234, None, 5], "g": ["a", "b", None], "data": [1, 2, 3]}
    assert cells_of(pd.DataFrame(wanted, index=[0, 4, 7]).to_json(orient=orient)) == wanted


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        ({"columns": ["x", "x"]}, {"x": [1, 3], "x_2": [2, 4]}),
        ({"columns": [2020, 2021]}, {"2020": [1, 3], "2021": [2, 4]}),
        ({"columns": [["x", "x"], ["min", "max"]]}, {"x min": [1, 3], "x max": [2, 4]}),
        (
            {"columns": ["x", "y"], "index": ["a", "b"]},
            {"column_1": ["a", "b"], "x": [1, 3], "y": [2, 4]},
        ),
        (
            {"columns": ["x", "y"], "index": [["a", "b"], [5, 6]]},
            {"column_1": ["a", "b"], "column_2": [5, 6], "x": [1, 3], "y": [2, 4]},
        ),
    ],
)
def test_split_json_keeps_its_names_and_labels(labels, wanted):
    assert cells_of(pd.DataFrame([[1, 2], [3, 4]], **labels).to_json(orient="split")) == wanted
