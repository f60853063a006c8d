"""Random tables, and the many ways in which people save one."""

import csv
import io
import json
import random
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import openpyxl
import pandas as pd
import polars as pl
import xlwt

WORDS = {
    "utf-8": ["Zoë", "北京", "Москва", "oak, old", 'the "big" one', "plain"],
    "ascii": ["oak", "ash tree", "elm", "birch", "Douglas fir"],
    "gbk": ["北京", "上海", "广州", "深圳", "处理组", "对照组"],
    "big5": ["臺北", "高雄", "實驗組", "對照組", "豐原"],
    "shift_jis": ["東京", "おおさか", "サンプル", "対照群", "試験区"],
    "cp1252": ["Müller", "Café", "Größe", "São Paulo", "Besançon"],
}


@dataclass
class Sample:
    names: list[str]
    columns: list[list]

    @property
    def rows(self):
        return [list(row) for row in zip(*self.columns, strict=True)]

    def as_read(self):
        def cell(value):
            return value.isoformat().removesuffix("T00:00:00") if isinstance(value, date) else value

        return {name: [*map(cell, own)] for name, own in zip(self.names, self.columns, strict=True)}


def random_table(seed, language="ascii"):
    """Has a column of fractions, and a day past the 12th, so that it is never ambiguous."""
    rng, words = random.Random(seed), WORDS[language]
    n = rng.choice([4, 7, 30])

    def days():
        return [
            date(2023, 5, 17),
            *(date(2020, 1, 1) + timedelta(rng.randrange(1500)) for _ in range(n - 1)),
        ]

    makers = {
        "count": lambda: [rng.randrange(-50, 90_000) for _ in range(n)],
        "price": lambda: [round(rng.uniform(-3000, 3e6), 2) for _ in range(n)],
        "signal": lambda: [
            float(f"{rng.gauss(0, 1) * 10 ** rng.randrange(-12, 12):.14e}") for _ in range(n)
        ],
        "group": lambda: [rng.choice(words) for _ in range(n)],
        "when": days,
        "stamp": lambda: [
            datetime(d.year, d.month, d.day, rng.randrange(24), 30, 15) for d in days()
        ],
    }
    kinds = rng.sample(sorted(makers), rng.randrange(1, 5))
    kinds += ["group"] * (language != "ascii" and "group" not in kinds)
    columns = {kind: makers[kind]() for kind in kinds}
    for values in columns.values():
        if rng.random() < 0.4:
            values[rng.randrange(1, n)] = None
    columns[f"{words[0]} dose"] = [0.5, *(round(rng.uniform(0, 99), 2) for _ in range(n - 1))]
    names = rng.sample(list(columns), len(columns))
    return Sample(names, [columns[name] for name in names])


def texts(sample, number=str, day=str, missing=""):
    def text(value):
        if value is None or isinstance(value, str):
            return value or missing
        return day(value) if isinstance(value, date) else number(value)

    return [sample.names, *([*map(text, row)] for row in sample.rows)]


def delimited(rows, delimiter=",", end="\n", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


def aligned(rows, side):
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "".join("".join(map(side, row, widths)).rstrip() + "\n" for row in rows)


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def old_workbook(rows):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet, dated = book.add_sheet("Data"), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm:ss")
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            sheet.write(i, j, value, *[dated] * isinstance(value, date))
    book.save(file)
    return file.getvalue()


def open_document(sample):
    file = io.BytesIO()
    pd.DataFrame(sample.rows, columns=sample.names).to_excel(file, engine="odf", index=False)
    return file.getvalue()


def parquet(sample):
    file = io.BytesIO()
    pl.DataFrame(dict(zip(sample.names, sample.columns, strict=True))).write_parquet(file)
    return file.getvalue()


def records(sample):
    return [dict(zip(sample.names, row, strict=True)) for row in sample.rows]


def with_total(sample):
    def total(values):
        numbers = [v for v in values if isinstance(v, int | float)]
        return f"{sum(numbers):.12g}" if numbers else ""

    sums = [total(column) for column in sample.columns]
    sums[sums.index("") if "" in sums[:3] else 0] = "Total"
    return [*texts(sample), sums]


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def spelled(pattern):
    return lambda d: d.strftime(pattern + (" %I:%M:%S %p" if isinstance(d, datetime) else ""))


def padded(rows):
    return [["", *row, "", ""] for row in rows]


def units(sample):
    is_number = (any(isinstance(v, int | float) for v in own) for own in sample.columns)
    return ["[mg/L]" if number else "" for number in is_number]


PREAMBLE = [["Instrument", "UV-1800"], ["Serial", "10442"], ["Scans", "3"], []]
FOOTNOTES = "\nSource: field survey, 2024\n* Provisional figures, to be revised in May, or later\n"
WIDE_DIGITS = str.maketrans("0123456789.-", "０１２３４５６７８９．−")

WRITERS = {
    "csv": lambda s: delimited(texts(s)),
    "crlf": lambda s: delimited(texts(s), end="\r\n"),
    "cr": lambda s: delimited(texts(s), end="\r"),
    "no last line end": lambda s: delimited(texts(s))[:-1],
    "all quoted": lambda s: delimited(texts(s), quoting=csv.QUOTE_ALL),
    "tabs": lambda s: delimited(texts(s), "\t"),
    "semicolons": lambda s: delimited(texts(s), ";"),
    "sep line": lambda s: "sep=|\r\n" + delimited(texts(s), "|"),
    "padded cells": lambda s: delimited([[f" {c} " for c in row] for row in texts(s)]),
    "markdown": lambda s: "".join(
        f"| {' | '.join(r)} |\n" for r in [s.names, ["---"] * len(s.names), *texts(s)[1:]]
    ),
    "left aligned": lambda s: aligned(texts(s, missing="NA"), str.ljust),
    "right aligned": lambda s: aligned(texts(s, missing="NaN"), str.rjust),
    "title": lambda s: "Results, spring 2024\n\n" + delimited(texts(s)),
    "title without a gap": lambda s: "Table 1\n" + delimited(texts(s), ";"),
    "comments": lambda s: "# made by logger 2.1\n# rate: 10, gain: 2\n" + delimited(texts(s)),
    "preamble": lambda s: delimited(PREAMBLE + texts(s), "\t"),
    "group row": lambda s: delimited(
        [["Inputs", *[""] * (len(s.names) - 2), "Outputs"], *texts(s)]
    ),
    "units row": lambda s: delimited([s.names, units(s), *texts(s)[1:]]),
    "empty rows and columns": lambda s: delimited(
        padded([[""] * len(s.names), *texts(s)[:3], [], *texts(s)[3:], [], []])
    ),
    "total": lambda s: delimited(with_total(s)),
    "footnotes": lambda s: delimited(texts(s)) + FOOTNOTES,
    "repeated header": lambda s: delimited([*texts(s)[:3], s.names, *texts(s)[3:]]),
    "decimal commas": lambda s: delimited(texts(s, lambda v: str(v).replace(".", ",")), ";"),
    "decimal commas in quotes": lambda s: delimited(texts(s, lambda v: str(v).replace(".", ","))),
    "thousands commas": lambda s: delimited(texts(s, "{:,}".format)),
    "thousands points": lambda s: delimited(texts(s, european), ";"),
    "thousands spaces": lambda s: delimited(
        texts(s, lambda v: european(v).replace(".", "\u202f")), "\t"
    ),
    "accounting": lambda s: delimited(texts(s, lambda v: f" $({-v:,})" if v < 0 else f" ${v:,} ")),
    "euros": lambda s: delimited(texts(s, lambda v: european(v) + " €"), ";"),
    "full-width digits": lambda s: delimited(texts(s, lambda v: str(v).translate(WIDE_DIGITS))),
    "spreadsheet errors": lambda s: delimited(texts(s, missing="#DIV/0!")),
    "day first": lambda s: delimited(texts(s, day=spelled("%d/%m/%Y"))),
    "month first": lambda s: delimited(texts(s, day=spelled("%m/%d/%y"))),
    "dotted dates": lambda s: delimited(texts(s, day=spelled("%d.%m.%Y")), ";"),
    "month names": lambda s: delimited(texts(s, day=spelled("%A, %B %d, %Y"))),
    "short month names": lambda s: delimited(texts(s, day=spelled("%d-%b-%y"))),
    "chinese dates": lambda s: delimited(texts(s, day=spelled("%Y年%m月%d日"))),
    "xlsx": lambda s: workbook([s.names, *s.rows]),
    "xlsx with a title": lambda s: workbook(
        [
            [],
            [None, "Results"],
            [],
            *([None, *r] for r in [s.names, *s.rows]),
            [],
            [None, "Checked in May"],
        ]
    ),
    "xls": lambda s: old_workbook([s.names, *s.rows]),
    "ods": open_document,
    "parquet": parquet,
    "json rows": lambda s: json.dumps(records(s), default=str, indent=1),
    "json columns": lambda s: json.dumps(dict(zip(s.names, s.columns, strict=True)), default=str),
    "json lines": lambda s: "\n".join(json.dumps(row, default=str) for row in records(s)),
}
