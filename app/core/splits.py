"""Turn a spec's `test` and `cv` into a group for each row, and fill in their defaults."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from app.core import dealing
from app.core.arrays import Integers, Mask
from app.core.families import Family
from app.core.formula.expressions import evaluate
from app.core.formula.grammar import expression
from app.core.limits import Limits
from app.core.notes import Note, counted
from app.core.rows import scan
from app.core.spec import (
    ColumnFolds,
    ColumnHoldout,
    CrossValidation,
    FractionHoldout,
    Holdout,
    LeaveOneOut,
    RandomFolds,
    RunSpec,
)
from app.core.table import Table, days_from_iso, level_label
from app.core.units import WINDOW, Reader, Units, follow_twins, windows
from app.errors import SpecError, suggestion

SMALL_TABLE = 50  # under this many rows: no default test set, and leave-one-out by refitting
DEFAULT_FOLDS = 10
DEFAULT_TIME_FOLDS = 5  # early folds train on little, so fewer and longer ones judge better
UNUSED = -1

Scheme = Literal["none", "folds", "forward", "shortcut"]


@dataclass
class Split:
    """Training rows are in groups 0 to `n_training - 1`, and test rows in the next.

    Under "folds", each training group is held out in turn. Under "forward", each but the first is
    predicted from those before it. Under "shortcut", leave-one-out is computed from one fit, and
    `units`, if given, numbers each row's set of copies.
    """

    group: Integers
    n_training: int
    scheme: Scheme
    has_test: bool
    refit_on_all: bool
    units: Integers | None = None

    @property
    def digest(self) -> str:
        return f"{zlib.crc32(self.group.data, zlib.crc32(self.scheme.encode())):08x}"

    @property
    def training(self) -> range:
        return range(self.n_training)

    @property
    def test(self) -> range:
        return range(self.n_training, self.n_training + self.has_test)

    @property
    def final(self) -> range:
        """The groups that the reported model sees."""
        return range(self.n_training + self.refit_on_all)


def marked_rows(table: Table, holdout: ColumnHoldout) -> Mask:
    column, value = table.column(holdout.column, "test.column"), holdout.value
    wanted: float = np.nan
    if column.type == "category":
        label = level_label(value)
        if isinstance(value, bool):
            label = next((level for level in column.levels if level.lower() == label), label)
        if label not in column.levels:
            message = f'`{holdout.column}` never holds "{label}"'
            raise SpecError("test.value", f"{message}; {suggestion(label, column.levels)}")
        wanted = column.levels.index(label)
    else:
        try:
            wanted = days_from_iso(str(value)) if column.type == "date" else float(value)
        except (ValueError, OverflowError):
            message = f"`{holdout.column}` holds {column.type}s, and {value!r} is not one"
            raise SpecError("test.value", message) from None
    return scan(table, lambda rows: column.read(rows) == wanted)


@dataclass
class Splitter:
    """`named_test` marks the test rows that the user chose by column or dataset."""

    spec: RunSpec
    table: Table
    families: list[Family]
    usable: Mask
    named_test: Mask | None
    limits: Limits
    check_only: bool
    notes: list[Note] = field(default_factory=list)

    def split(self) -> tuple[Split, Holdout | None, CrossValidation | None]:
        """The split, and `test` and `cv` as they were carried out."""
        given, test, cv = self.spec.model_fields_set, self.spec.test, self.spec.cv
        is_watched = any(family.solver.method != "exact" for family in self.families)
        if "cv" not in given and not is_watched:
            cv = self._time_default()
        if "test" not in given and np.count_nonzero(self.usable) >= SMALL_TABLE:
            test = FractionHoldout()
        is_test = self._test_rows(test, cv)
        training = self.usable & ~is_test
        if test and "test" not in given and not self._can_spare(is_test, cv):
            test, is_test, training = None, np.zeros_like(is_test), self.usable
        if not training.any() or (test and not is_test.any()):
            side = "test" if training.any() else "training"
            raise SpecError("test", f"this leaves no usable {side} row; hold out other rows")
        if "cv" not in given and not is_watched and (cv is None or self._count(cv, training) < 3):
            cv = self._random_default(training)
        split = Split(
            group=np.where(self.usable, np.int16(0), np.int16(UNUSED)),
            n_training=1,
            scheme="none",
            has_test=test is not None,
            refit_on_all=isinstance(test, FractionHoldout),
        )
        if cv is not None:
            cv = self._assign_folds(split, cv, training)
        split.group[is_test] = split.n_training
        return split, test, cv

    def _can_spare(self, is_test: Mask, cv: CrossValidation | None) -> bool:
        training = self.usable & ~is_test
        if not (is_test.any() and training.any()):
            return False
        if not isinstance(cv, ColumnFolds) or "cv" not in self.spec.model_fields_set:
            return True
        return self._count(cv, training) >= (cv.folds or 2) + (cv.kind == "time")

    def _time_default(self) -> ColumnFolds | None:
        for name in dict.fromkeys(name for family in self.families for name in family.inputs):
            if self.table.columns[name].type == "date":
                cv = ColumnFolds(kind="time", column=name)
                if self._count(cv, self.usable) >= 3:
                    return cv
        return None

    def _random_default(self, training: Mask) -> CrossValidation | None:
        n_units = self._count(None, training)
        if n_units < 3:
            return None
        small = np.count_nonzero(training) < SMALL_TABLE
        return LeaveOneOut(kind="loo") if small else RandomFolds(kind="kfold")

    def _test_rows(self, test: Holdout | None, cv: CrossValidation | None) -> Mask:
        if self.named_test is not None:
            return self.named_test & self.usable
        is_test = np.zeros_like(self.usable)
        if not isinstance(test, FractionHoldout):
            return is_test
        if isinstance(cv, ColumnFolds) and cv.kind == "time":
            times = dealing.time_sample(self._units(cv, self.usable))
            start, column = dealing.test_start(times, test.fraction), self.table.columns[cv.column]
            return self.usable & scan(self.table, lambda rows: column.read(rows) >= start)
        by_group = isinstance(cv, ColumnFolds) and cv.kind == "group"
        units = self._units(cv if by_group else None, self.usable)
        labels = dealing.random_test(units, test.fraction, test.seed, self._categories)
        self._spread(units, labels, is_test)
        return is_test

    def _assign_folds(self, split: Split, cv: CrossValidation, training: Mask) -> CrossValidation:
        units, n_units = self._units(cv, training), self._count(cv, training)
        noun = f"distinct `{cv.column}` value" if isinstance(cv, ColumnFolds) else "distinct row"
        if n_units < 2:
            raise SpecError("cv", f"training has only one {noun}; set `cv` to null")
        split.scheme, split.n_training = "folds", n_units
        if isinstance(cv, LeaveOneOut):
            if n_units >= SMALL_TABLE and not self._must_refit(n_units):
                split.scheme, split.n_training = "shortcut", 1
                if self.table.twins is not None and (units.keys or units.n_rows > WINDOW):
                    split.units = np.zeros(self.table.n_rows, dtype=np.intp)
                    self._spread(units, np.arange(units.count), split.units)
            else:
                units.spread(np.arange(n_units), split.group)
            return cv
        available = n_units - (cv.kind == "time")
        usual = {"time": DEFAULT_TIME_FOLDS, "column": n_units}.get(cv.kind, DEFAULT_FOLDS)
        folds = cv.folds or min(usual, available)
        self._check_folds(cv, folds, available, counted(n_units, noun))
        split.n_training = 1 if self.check_only else folds + (cv.kind == "time")
        if not self.check_only:
            self._deal(split, cv, folds, units)
        return cv.model_copy(update={"folds": folds})

    def _deal(self, split: Split, cv: RandomFolds | ColumnFolds, folds: int, units: Units) -> None:
        if cv.kind == "column":
            units.spread(np.arange(folds), split.group)
        elif cv.kind == "time" and units.keys:
            split.scheme = "forward"
            starts = dealing.block_starts(dealing.time_sample(units), folds)
            for window in windows(self.table.n_rows):
                blocks = np.searchsorted(starts, units.keys(window), side="right")
                np.copyto(split.group[window], blocks, "unsafe", where=units.rows[window])
        else:
            labels = dealing.random_folds(units, folds, cv.seed, self._categories)
            self._spread(units, labels, split.group)

    def _check_folds(self, cv: RandomFolds | ColumnFolds, folds: int, most: int, has: str) -> None:
        if cv.kind == "column" and folds != most:
            message = f"training has {has}, each a fold; leave `folds` out, or use kind `group`"
            raise SpecError("cv.folds", message)
        if folds > most or folds < 2:
            remedy = f"ask for at most {most:,}" if most > 1 else "choose another kind of `cv`"
            message = f"{max(folds, 2):,} folds cannot be made from {has}; {remedy}"
            raise SpecError("cv.folds", message)
        if folds > self.limits.max_folds:
            message = f"{folds:,} folds is over the limit of {self.limits.max_folds:,}"
            raise SpecError("cv", f"{message}; ask for fewer, with kind `kfold` or `group`")

    def _must_refit(self, n_units: int) -> bool:
        """Leave-one-out has an exact shortcut only for fits that are linear in the target."""
        penalties = [family.penalty for family in self.families if family.penalty]
        are_direct = all(not f.program and f.solver.method == "exact" for f in self.families)
        if are_direct and all(p.kind == "ridge" and not p.standardize for p in penalties):
            return False
        if n_units > self.limits.max_folds:
            raise SpecError(
                "cv",
                f"this model must be refitted for each row left out, and {n_units:,} rows is "
                f"over the limit of {self.limits.max_folds:,}; use kind `kfold`",
            )
        return True

    def _units(self, cv: CrossValidation | None, rows: Mask) -> Units:
        """By the column of `cv` if it has one, and else by the rows' copies."""
        if isinstance(cv, ColumnFolds):
            return Units(rows, self.table.columns[cv.column].read)
        alone, twins = Units(rows), self.table.twins
        if twins is None:
            return alone
        if alone.n_rows > WINDOW:
            # Too many to list: they are dealt alone, and then brought together.
            later = alone.values(lambda own: twins[own] != np.arange(*own.indices(len(twins))))
            units, copies = alone, sum(map(np.count_nonzero, later))
        else:
            units = Units(rows, twins.__getitem__)
            copies = units.n_rows - units.count
        if copies and all(note.code != "duplicate_rows" for note in self.notes):
            message = (
                f"Found {counted(int(copies), 'row')} identical to an earlier one; "
                "copies are held out together, so that they cannot vouch for each other."
            )
            self.notes.append(Note(code="duplicate_rows", message=message))
        return units if copies else alone

    def _count(self, cv: CrossValidation | None, rows: Mask) -> int:
        units = self._units(cv, rows)
        if cv and cv.kind == "time":
            return len(np.unique(dealing.time_sample(units))) if units.n_rows else 0
        return units.count

    def _spread(self, units: Units, labels: NDArray[Any], into: NDArray[Any]) -> None:
        units.spread(labels, into)
        if self.table.twins is not None and not units.keys:
            follow_twins(into, self.table.twins, units.rows)

    @cached_property
    def _categories(self) -> list[Reader]:
        factors = (factor for family in self.families for factor in family.factors)
        texts = sorted({factor.text for factor in factors if factor.kind == "category"})
        return [partial(evaluate, expression(text), self.table) for text in texts]
