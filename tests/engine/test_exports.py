"""Each export is really run, and must give the server's predictions, or refuse the same rows."""

import json
import math
import operator
import shutil
import sqlite3
import subprocess
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest

from app.errors import ConflictError, SpecError
from tests.fitting import fit, mixed_table

ODD_NAME = 'it\'s "x"; --\\ 量'
ODD_LEVELS = ["O'Neil", 'say "hi"', "=1+1\\", "'); DROP TABLE t; --", '"""+str(1)+"""']
LASSO = {"penalty": {"kind": "lasso", "lambda": 0.05}}
MODELS = [
    ("y ~ 1", {}),
    ("y ~ g*poly(x, 3) + I(k/year) + log(z):h", {}),
    ("y ~ poly(year, 6)", {}),
    ("y ~ 0 + x:z + C(k):g", {}),
    ("log(y) ~ spline(x, 5)*h + spline(skewed, 6) + spline(z, 2):spline(x, 1)", {}),
    ("sqrt(y - 1) ~ poly(day, 2) + I(day > '2020-03-01') + C(x > 5)", {}),
    ("1/y ~ min(x, z/4, 6) + max(x - 3, 0)^2 + abs(-x^2 + 9) + I(-x^2) + I(2^-x)", {}),
    ("log10(y/3) ~ I(x > 3 and not g == 'a' or 18 < z < 21) + I(g != h) + I((x > 2)/(1 + k))", {}),
    ("y^3 ~ sin(pi*x) + cos(x) + tan(x/9) + arctan(z) + tanh(x/5) + log2(x) + log1p(x)", {}),
    ("y ~ g*x*h + poly(z, 2)", LASSO),
    ("y ~ x + z + I(x + z) + g", {}),
    (f"y ~ `{ODD_NAME}`*odd + class + value", {}),
    ("y ~ x*flag + I(other == 'True')", {}),
    ("y = a[g]*x^b/(c^b + x^b) + d*e^(-z/10)", {}),
    ("y = a + b*exp(-(x - m)^2*200)", {"start": {"a": 20, "b": 5, "m": 5}}),
    ("decay = a*exp(-b*year) + c", {}),
    ("y ~ x + z", {"solver": {"method": "guess", "at": {"x": -2, "z": 0.5}}}),
]


def table(n, seed):
    rng, data = np.random.default_rng(seed), mixed_table(n, seed)
    data["year"], data["skewed"] = rng.integers(1990, 2025, n), rng.lognormal(0, 3, n)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9000, n), "h")
    data[ODD_NAME], data["odd"] = rng.normal(size=n), rng.choice(ODD_LEVELS, n)
    data["class"], data["value"] = rng.normal(size=(2, n))
    data["flag"], data["other"] = rng.random((2, n)) < 0.5  # stored as the texts True and False
    data["decay"] = 9 * np.exp(0.3 * (1990 - data.year)) + data.y / 100
    return data


@pytest.fixture(scope="module")
def rows():
    """New rows: some beyond the range, one with unseen levels, and one with nothing in it."""
    data = table(12, seed=1).assign(day=lambda own: own.day.astype(str)).astype(object)
    data.loc[0, ["x", "skewed"]], data.loc[1, ["x", "skewed"]] = (0.2, 1e6), (12.5, 1e-9)
    data.loc[2, ["g", "h", "k", "odd"]] = "d", "maybe", 7, "o'neill"
    data.loc[3] = None
    return data.to_dict("records")


@pytest.fixture(scope="module")
def runs():
    return [fit(table(200, seed=0), formula, **spec) for formula, spec in MODELS]


each_model = pytest.mark.parametrize("index", range(len(MODELS)), ids=[own for own, _ in MODELS])


def assert_same(found, run, rows):
    wanted = run.predicted(rows)
    assert np.isfinite(wanted).sum() >= 8
    np.testing.assert_allclose(np.array(found, dtype=float), wanted, rtol=1e-9, equal_nan=True)


@each_model
def test_python(runs, rows, index, tmp_path):
    """In an isolated interpreter, which has only the standard library."""
    driver = """
import json, sys
def attempt(row):
    try:
        return predict(row)
    except ValueError:
        return None
print(json.dumps([attempt(row) for row in json.load(sys.stdin)]))
"""
    (script := tmp_path / "model.py").write_text(runs[index].export("python") + driver, "utf-8")
    output = subprocess.check_output(
        [sys.executable, "-I", "-S", script], input=json.dumps(rows).encode()
    )
    assert_same(json.loads(output), runs[index], rows)


def query(connection, rows, expression, marker):
    kinds = {str: "TEXT", bool: "BOOLEAN", int: "INTEGER", float: "DOUBLE PRECISION"}
    columns = (
        f'"{name.replace(chr(34), chr(34) * 2)}" {"TIMESTAMP" if name == "day" else kinds[type(v)]}'
        for name, v in rows[4].items()
    )
    connection.execute(f"CREATE TEMPORARY TABLE t (place INTEGER, {', '.join(columns)})")
    for place, row in enumerate(rows):
        values = place, *row.values()
        connection.execute(f"INSERT INTO t VALUES ({', '.join([marker] * len(values))})", values)
    return [value for (value,) in connection.execute(f"SELECT {expression} FROM t ORDER BY place")]


@each_model
def test_sqlite(runs, rows, index):
    found = query(sqlite3.connect(":memory:"), rows, runs[index].export("sql"), "?")
    assert_same(found, runs[index], rows)


@each_model
def test_postgresql(runs, rows, index, postgres):
    options = {"dialect": "postgresql"} if "day" in MODELS[index][0] else {}
    with psycopg.connect(postgres) as connection:
        found = query(connection, rows, runs[index].export("sql", **options), "%s")
    assert_same(found, runs[index], rows)


@pytest.fixture(scope="module")
def calculated(runs, rows, lacking, tmp_path_factory):
    """Each formula, filled down beside the rows, as LibreOffice works it out."""
    if not (office := shutil.which("soffice")):
        lacking("LibreOffice is not installed")
    folder, book = tmp_path_factory.mktemp("sheet"), openpyxl.Workbook()
    book.active.append(list(rows[0]))
    for line, row in enumerate(rows, 2):
        book.active.append(
            [*(row | {"day": row["day"] and datetime.fromisoformat(row["day"])}).values()]
        )
        for cell in book.active[line]:
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        for column, run in enumerate(runs, len(row) + 1):
            formula = openpyxl.formula.translate.Translator(run.export("excel"), "A2")
            book.active.cell(line, column, formula.translate_formula(f"A{line}"))
    book.save(folder / "rows.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    convert = ["--convert-to", "xlsx", "--outdir", folder / "out", folder / "rows.xlsx"]
    subprocess.run([office, profile, "--headless", *convert], check=True, capture_output=True)
    sheet = openpyxl.load_workbook(folder / "out" / "rows.xlsx", data_only=True).active
    return list(sheet.iter_cols(len(rows[0]) + 1, min_row=2, values_only=True))


@each_model
def test_spreadsheet(runs, rows, index, calculated):
    assert_same([None if own == "#N/A" else own for own in calculated[index]], runs[index], rows)


OPERATIONS = {
    **{"+": lambda *terms: sum(terms), "*": operator.mul, "/": operator.truediv, "^": math.pow},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt, "<=": operator.le},
    **{"negate": operator.neg, "abs": abs, "min": min, "max": max, "arctan": math.atan},
}


@each_model
def test_json(runs, rows, index):
    document = json.loads(runs[index].export("json"))

    def value(node, row):
        if not isinstance(node, list):
            return node
        name, *operands = node
        if name == "column":
            return row[operands[0]]
        return (OPERATIONS.get(name) or getattr(math, name))(*(value(own, row) for own in operands))

    def predict(row):
        if any(row[own["name"]] is None for own in document["inputs"]):
            return None
        row = row | {"day": row["day"] and pd.Timestamp(row["day"]).timestamp() / 86400}
        row |= {name: str(row[name]) for name in ("flag", "other")}
        known = all(value(own["of"], row) in own["known"] for own in document["levels"])
        holds = known and all(value(own, row) for own in document["conditions"])
        return value(document["tree"], row) if holds else None

    assert_same([predict(row) for row in rows], runs[index], rows)


def test_a_broken_dependency_is_refused_everywhere():
    run = fit("rank-deficient", "y ~ online + store + total")
    rows = [{"online": 10, "store": 10, "total": total} for total in (20, 5, 20, 20, 20)]
    found = query(sqlite3.connect(":memory:"), rows, run.export("sql"), "?")
    assert found[:2] == [pytest.approx(run.predicted(rows)[0]), None]
    module = {}
    exec(run.export("python"), module)
    with pytest.raises(ValueError, match="dependency"):
        module["predict"](rows[1])


def test_thousands_of_terms_are_not_too_deep():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 1_300))).add_prefix("x")
    run = fit(data, "x0 ~ .", penalty={"kind": "ridge", "lambda": 1})
    rows, module = data.to_dict("records"), {}
    exec(run.export("python"), module)
    assert_same([module["predict"](row) for row in rows], run, rows)
    assert_same(query(sqlite3.connect(":memory:"), rows, run.export("sql"), "?"), run, rows)
    with pytest.raises(ConflictError, match="Excel takes 8,192"):
        run.export("excel")


def test_spreadsheet_cells_can_be_chosen():
    run = fit({"x": [1, 2, 3], "y": [5, 7, 9]}, "y ~ 0 + x")
    assert run.export("excel", cell=["$c$7"]).startswith("=IF(ISNUMBER($C$7),3.28571428571428")
    with pytest.raises(SpecError, match="one cell"):
        run.export("excel", cell=["A1)+cmd("])


def test_latex_keeps_names_as_text():
    data = {"a_b$": [1, 2, 3, 4], "g": ["}\\x", "50%"] * 2, "y": [1, 4, 3, 6]}
    text = fit(data, "log(y) ~ I(1/`a_b$`) + g").export("latex")
    assert text.startswith(r"\widehat{y} = \exp\left(")
    assert r"\frac{1}{\text{a\_b\$}}" in text
    assert r"\left[g = \text{\}\textbackslash{}x}\right]" in text
