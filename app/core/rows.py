"""Choose the rows that all candidates of a run share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.equations.reading import undefined_rows
from app.core.families import Family
from app.core.formula import expressions
from app.core.formula.grammar import expression
from app.core.formula.tree import Name, Node, Source, render
from app.core.notes import Note, counted
from app.core.spec import Weights
from app.core.table import RowSelection, Table
from app.errors import SpecError, as_code, listing, suggestion

SCAN_ROWS = 1 << 17


def scan(table: Table, test: Callable[[slice], Mask]) -> Mask:
    """Apply a test to every row, a block at a time."""
    result = np.empty(table.n_rows, dtype=bool)
    for start in range(0, table.n_rows, SCAN_ROWS):
        rows = slice(start, start + SCAN_ROWS)
        result[rows] = test(rows)
    return result


def row_weights(weights: Weights, table: Table, rows: RowSelection) -> Floats:
    """The factor on each row's squared error. Negative or not finite where the rule fails."""
    values: Floats = expressions.evaluate(expression(weights.value), table, rows)
    if not np.ndim(values):  # the same for every row
        size = len(range(table.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        values = np.full(size, values)
    if weights.kind != "sd":
        return values
    with np.errstate(all="ignore"):
        return 1 / (values * np.abs(values))


def name_rows(mask: Mask) -> str:
    """Such as "3 rows (rows 2, 5, 9)", counting data rows from 1."""
    return name_numbers(np.flatnonzero(mask) + 1)


def name_numbers(rows: Integers) -> str:
    shown = ", ".join(map(str, rows[:5])) + (", …" if len(rows) > 5 else "")
    return f"row {shown}" if len(rows) == 1 else f"{len(rows):,} rows ({shown})"


@dataclass
class RowChooser:
    """Narrows `usable` step by step, with a note for each step that drops rows."""

    table: Table
    usable: Mask = field(init=False)
    filtered: int = 0
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.usable = np.ones(self.table.n_rows, dtype=bool)

    def keep_where(self, node: Node, source: Source) -> None:
        for text, column in expressions.unknown_levels(node, self.table):
            message = f'`{column.summary.name}` never holds "{text.value}"'
            raise source.error(text, f"{message}; {suggestion(text.value, column.levels)}")
        self.usable &= scan(
            self.table, lambda rows: np.abs(expressions.evaluate(node, self.table, rows)) > 0
        )
        self.filtered = self.table.n_rows - int(self.usable.sum())
        if not self.usable.any():
            raise SpecError("where", f"no row has {as_code(source.text)}; loosen the filter")

    def exclude(self, numbers: list[int]) -> None:
        """`numbers` count data rows from 1."""
        if not numbers:
            return
        if max(numbers) > self.table.n_rows:
            message = f"there is no row {max(numbers):,}; they run from 1 to {self.table.n_rows:,}"
            raise SpecError("exclude_rows", message)
        rows = np.zeros(self.table.n_rows, dtype=bool)
        rows[np.array(numbers) - 1] = True
        self.filtered += int((rows & self.usable).sum())
        self.usable &= ~rows
        if not self.usable.any():
            raise SpecError("exclude_rows", "this leaves no row; list fewer")
        self.notes.append(Note(code="excluded_rows", message=f"Left out {name_rows(rows)}."))

    def drop_missing(self, names: Iterable[str], among: Mask | None = None) -> None:
        missing = np.zeros(self.table.n_rows, dtype=bool)
        culprits = []
        for name in dict.fromkeys(names):
            column = self.table.columns[name]
            if not column.summary.missing:
                continue
            found = scan(self.table, column.is_missing) & self.usable
            if among is not None:
                found &= among
            if found.any():
                missing |= found
                culprits.append(name)
        reason = f"a missing value in {listing(culprits)}"
        if strays := [name for name in culprits if self.table.columns[name].summary.stray]:
            reason += (
                f" (stray text in {listing(strays)} counts as missing; see the dataset's notes)"
            )
        self._drop(missing, "missing_values", reason)

    def drop_weightless(self, weights: Weights) -> None:
        def unusable(rows: slice) -> Mask:
            values = row_weights(weights, self.table, rows)
            return ~(np.isfinite(values) & (values >= 0))

        if (faulty := scan(self.table, unusable) & self.usable).any():
            rule = as_code(weights.value)
            message = f"{rule} gives a negative or undefined weight to {name_rows(faulty)}"
            raise SpecError(
                "weights.value", f"{message}; change it, or leave them out with `where`"
            )
        zero = scan(self.table, lambda rows: row_weights(weights, self.table, rows) == 0)
        self._drop(zero & self.usable, "zero_weight", "a weight of zero")

    def drop_undefined(
        self, families: Mapping[int, Family], named_test: Mask | None
    ) -> dict[int, Note]:
        """Drop the rows that even the least demanding family cannot use.

        Returns, by position, the families that are undefined on rows that remain.
        """
        undefined: dict[str, Mask] = {}
        targets = {family.target.text: family.target for family in families.values()}
        for text in dict.fromkeys(
            text for family in families.values() for text in family.expressions
        ):
            if isinstance(node := expression(text), Name):
                continue

            def test(rows: slice, text: str = text, node: Node = node) -> Any:
                if target := targets.get(text):
                    response = expressions.evaluate(expression(target.response), self.table, rows)
                    return ~np.isfinite(target.transform(response))
                return ~np.isfinite(expressions.evaluate(node, self.table, rows))

            found = scan(self.table, test) & self.usable
            # Rows that are only ever predicted need the response, and not its transform.
            if named_test is not None and text in targets and targets[text].steps:
                found &= ~named_test
            if found.any():
                undefined[render(node)] = found

        programs = {f.program.text: f.program for f in families.values() if f.program}
        for text, program in programs.items():
            if all(isinstance(expression(own), Name) for own in program.inputs):
                continue
            if (
                found := scan(self.table, partial(undefined_rows, program, self.table))
                & self.usable
            ).any():
                undefined[text] = found

        def lost_by(texts: tuple[str, ...]) -> Mask:
            lost = np.zeros(self.table.n_rows, dtype=bool)
            for text in texts:
                lost |= undefined[text]
            return lost & self.usable

        if not undefined:
            return {}
        faults = {
            i: tuple(
                t for t in [*f.expressions, f.program.text if f.program else ""] if t in undefined
            )
            for i, f in families.items()
        }
        fewest = min(dict.fromkeys(faults.values()), key=lambda texts: lost_by(texts).sum())
        self._drop(lost_by(fewest), "undefined_values", f"no value for {listing(fewest)}")
        notes = {
            texts: Note(
                code="undefined_transform",
                message=f"Not fitted: {listing(texts)} has no value on {name_rows(lost)}, "
                "which other candidates use; leave them out with `where` to compare it.",
            )
            for texts in set(faults.values())
            if (lost := lost_by(texts)).any()
        }
        return {i: notes[texts] for i, texts in faults.items() if texts in notes}

    def _drop(self, rows: Mask, code: str, reason: str) -> None:
        if not rows.any():
            return
        self.usable &= ~rows
        if not self.usable.any():
            count = counted(int(rows.sum()), "row")
            raise SpecError("formula", f"no row is left after dropping {count} with {reason}")
        self.notes.append(Note(code=code, message=f"Dropped {name_rows(rows)} with {reason}."))
