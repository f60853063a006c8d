"""Run the engine in process, on tables that are read and stored as uploads are."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from app.core import inference
from app.core.checks import findings
from app.core.checks.diagnostics import Examiner
from app.core.checks.subject import Subject
from app.core.engine import execute
from app.core.export.formats import ExportOptions, export
from app.core.invert import Inverter, unknown_input
from app.core.limits import Limits
from app.core.model import STORED_MODEL
from app.core.plan import make_plan
from app.core.predict import predict
from app.core.sample import Passes
from app.core.search.ground import Ground
from app.core.search.run import Searcher
from app.core.spec import RunSpec
from app.core.table import Column, ColumnSummary, Table, category_column
from app.core.written import equation
from app.tables.new_rows import read_new_rows
from app.tables.options import ReadOptions
from app.tables.reading import store_table
from app.tables.storage import open_table

CASES = Path(__file__).parent / "cases"
BY_FOLD = {"kind": "column", "column": "fold"}
BY_SPLIT = {"column": "split", "value": "test"}
THREADS = Passes(ThreadPoolExecutor(2), threads=2)
_SCRATCH = tempfile.TemporaryDirectory()


def expected(case):
    return json.loads((CASES / case / "expected.json").read_text(encoding="utf-8"))


def read(content, **options):
    """The table and the notes that a file's bytes give."""
    path = Path(tempfile.mkdtemp(dir=_SCRATCH.name)) / "original"
    path.write_bytes(content)
    stored = store_table(path, ReadOptions(**options), max_columns=10_000)
    return open_table(path.parent, stored.n_rows, stored.columns), stored.notes


def table_from(source):
    """`source` is the name of a case, a path, or columns."""
    if isinstance(source, str):
        source = CASES / source / "data.csv"
    if isinstance(source, Path):
        return read(source.read_bytes())[0]
    return read(pd.DataFrame(source).to_csv(index=False).encode())[0]


def in_memory(columns):
    """A table with no file behind it, for simulations that need thousands."""
    made = {
        name: Column(ColumnSummary(name=name, type="number"), np.asarray(values, dtype=float))
        if np.asarray(values).dtype.kind in "fiub"
        else category_column(name, list(values))
        for name, values in columns.items()
    }
    for column in made.values():
        column.summary.n_levels = len(column.levels) or None
    return Table(len(next(iter(made.values())).values), made)


def plan_for(source, formula, test_table=None, **spec):
    spec = RunSpec.model_validate({"dataset": "", "formula": formula, **spec})
    table = source if hasattr(source, "n_rows") else table_from(source)
    test_table = None if test_table is None else table_from(test_table)
    # As in the service: the request is planned, and the worker plans again from the stored spec.
    stored = make_plan(spec, table, test_table, Limits(), check_only=True).spec.model_dump_json()
    return make_plan(RunSpec.model_validate_json(stored), table, test_table, Limits())


class Fitted:
    """A finished run, with the default validation."""

    def __init__(self, source, formula, **spec):
        self.plan = plan_for(source, formula, **spec)
        self._take(execute(self.plan, THREADS))

    def _take(self, outcome):
        self.outcome = outcome
        self.summary, self.candidates = self.outcome.summary, self.outcome.candidates

    @property
    def chosen(self):
        return self.candidates[self.summary.selected]

    def scores(self, part, name="mse"):
        return [
            score and getattr(score, name) for score in (c.score(part) for c in self.candidates)
        ]

    def model(self, index=0):
        """The model as it comes back from storage, and the candidate's place along its path."""
        model, position = self.outcome.places[index]
        stored = self.outcome.models[model].model_dump_json()
        return STORED_MODEL.validate_json(stored), position

    def coefficients(self, field="estimate", index=0):
        return {c.name: getattr(c, field) for c in inference.coefficients(*self.model(index))}

    def values(self, field="estimate", index=0):
        return list(self.coefficients(field, index).values())

    def statistics(self, index=0):
        return inference.fit_statistics(*self.model(index))

    def equation(self, index=0):
        return equation(*self.model(index))

    def predict(self, rows, index=0, level=0.95, interval="prediction"):
        model, position = self.model(index)
        rows = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
        return predict(model, position, *read_new_rows(rows, model), level, interval).rows()

    def predicted(self, rows, index=0):
        return np.array([p.value for p in self.predict(rows, index)], dtype=float)

    def notes(self, index=None):
        notes = self.summary.notes if index is None else self.candidates[index].notes
        return {note.code: note.message for note in notes if note.code not in findings.CODES}

    def findings(self):
        return {note.code: note for note in self.summary.notes if note.code in findings.CODES}

    def refit(self, code):
        return Fitted(self.plan.sample.table, **self.findings()[code].refit.spec)

    def subject(self, index=0):
        is_selected = index == self.summary.selected
        return Subject(self.plan, self.candidates[index], *self.model(index), is_selected)

    def diagnostics(self, index=0):
        return Examiner(self.subject(index), THREADS).diagnose()

    def invert(self, values, given=None, **options):
        model, position = self.model()
        unknown = unknown_input(model, set(given or {}))
        row, _ = read_new_rows([given or {}], model)
        return Inverter(model, position, unknown, row, **options).invert(np.array(values)).rows()

    def export(self, kind, index=0, **options):
        return export(*self.model(index), ExportOptions(format=kind, **options))


class Searched(Fitted):
    def __init__(self, source, target, columns=None, seconds=None, **spec):
        search = {"target": target, "columns": columns, "seconds": seconds}
        spec = RunSpec.model_validate({"dataset": "", "search": search, **spec})
        self.table = source if hasattr(source, "n_rows") else table_from(source)
        stored = Ground(spec, self.table, None, Limits()).checked_spec().model_dump_json()
        ground = Ground(RunSpec.model_validate_json(stored), self.table, None, Limits())
        self._take(Searcher(ground, THREADS).run())


def fit(source, formula, **spec):
    """Nothing is held out unless asked for."""
    return Fitted(source, formula, **{"test": None, "cv": None, **spec})


def mixed_table(n=120, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(1, 9, n), "z": rng.normal(20, 4, n)})
    data["g"], data["h"] = rng.choice(list("abc"), n), rng.choice(["no", "yes"], n)
    data["k"], data["w"] = rng.choice([2, 10, 30], n), rng.uniform(0.3, 3, n)
    slope = data.g.map({"a": 1, "b": 2, "c": 0.5})
    data["y"] = 8 + slope * data.x + 0.1 * data.x**2 + 0.3 * data.z + rng.normal(size=n)
    data["fold"] = np.arange(n) % 4
    return data
