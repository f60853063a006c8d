"""Choose the columns that a search may use, and say which it leaves out and why."""

import re
from dataclasses import dataclass, field

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.checks.giveaways import Giveaway, find_giveaway, near_copies
from app.core.checks.probe import Probe, indicators, powers, ranks
from app.core.families import unfit_as_input
from app.core.notes import Note, Refit
from app.core.spec import ColumnFolds, ColumnHoldout, RunSpec, Search
from app.core.table import Column, Table
from app.errors import SpecError, as_code, listing

ID_NAME = re.compile(
    r"(?<![a-z])(id|index|idx|key|no|nr|number|row|rownames|serial|instant|unnamed)"
    r"(?![a-z])(?![ ._]+of(?![a-z]))|编号|序号|番号",
    re.IGNORECASE,
)
UNNAMED = re.compile(r"column_\d+|#|obs(ervation)?|case|record", re.IGNORECASE)
TIME_NAME = re.compile(
    r"^[tx]$|time|year|month|week|day|hour|min|sec|step|cycle|age|[年月日时]", re.I
)
IDENTIFIER = "most likely an identifier"
FREE_LOSS = 0.05  # of the rows: gaps up to this, over all columns, are simply dropped
MOST_LOSS = 0.45
MOST_GIVEAWAYS = 8
CAUSE_SHARE = 0.3
MOST_WEIGHED = 30
PROBED_ROWS = 3_000


@dataclass
class Screening:
    """`names` narrows step by step. Columns that the user lists are trusted where they can be."""

    spec: RunSpec
    search: Search
    table: Table
    names: list[str] = field(init=False)
    gappy: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        search, table = self.search, self.table
        if table.column(search.target, "search.target").type == "category":
            raise SpecError("search.target", f"`{search.target}` holds text; predict a number")
        for name in search.columns or []:
            table.column(name, "search.columns")
        rules = (self.spec.test, self.spec.cv)
        taken = {own.column for own in rules if isinstance(own, ColumnHoldout | ColumnFolds)}
        # A date that orders the folds is still an input, as it is when that order is the default.
        if isinstance(cv := self.spec.cv, ColumnFolds) and cv.kind == "time":
            taken -= {cv.column} if table.column(cv.column, "cv.column").type == "date" else set()
        usual = (name for name in table.columns if name not in taken)
        listed = dict.fromkeys(usual if search.columns is None else search.columns)
        self.names = [name for name in listed if name != search.target]

    def reserve(self, names: list[str]) -> None:
        """With a note, since weights such as `1/x^2` take away an input."""
        if self.search.columns is None:
            self._leave_out([name for name in self.names if name in names], "used for the weights")

    def by_looks(self, rows: Mask) -> None:
        """Uses no value of the target. `rows` are those that could train."""
        for reason, names in self._unfit_by_reason(rows).items():
            self._leave_out(names, reason)
        gaps = {
            n: self.table.columns[n] for n in self.names if self.table.columns[n].summary.missing
        }
        shares = {name: own.is_missing()[: len(rows)][rows].mean() for name, own in gaps.items()}
        complete = rows.copy()
        for name in sorted(shares, key=shares.__getitem__):
            fewer = complete & ~gaps[name].is_missing()[: len(rows)]
            if fewer.sum() >= (1 - FREE_LOSS) * rows.sum():
                complete = fewer
            else:
                self.gappy.append(name)
        self.names = [name for name in self.names if name not in self.gappy]

    def weigh_gaps(self, training: Integers) -> None:
        """Take back each column with gaps that explains more than its missing rows would."""
        rows = _thinned(training)
        n, waiting = len(rows), self.gappy[:MOST_WEIGHED]
        while waiting:
            worths = {name: self._worth(name, rows, n) for name in waiting}
            if worths[best := max(waiting, key=worths.__getitem__)] <= 0:
                break
            rows = rows[~self.table.columns[best].is_missing(rows)]
            for own in waiting, self.gappy:
                own.remove(best)
            self.names.append(best)
        self.names = [name for name in self.table.columns if name in self.names]
        self._leave_out(self.gappy, "too many gaps for what the rest would add")

    def drop_counters(self, training: Integers) -> None:
        """1, 2, 3 and so on may be a dose or a size, so it stays if the target moves with it."""
        if self.search.columns is not None or len(self.names) < 2:
            return
        rows, idle = _thinned(training), []
        for name in self.names:
            if _counts_rows(self.table.columns[name]) and not TIME_NAME.search(name):
                rest = [other for other in self.names if other != name][: len(rows) // 8]
                gain = self._probe(rest, rows).gain(self._columns([name], rows))
                idle += [name] * (gain.p > 0.01)
        self._leave_out(idle, IDENTIFIER)

    def drop_giveaways(self, training: Integers) -> None:
        """A precise law looks the same as a leak, so doubtful ones stay unless other inputs can
        take their place. A plain total or copy is no law, and always goes."""
        rows, everything = _thinned(training), list(self.names)
        target = self.table.columns[self.search.target].read(rows)
        for _ in range(MOST_GIVEAWAYS if self.search.columns is None else 0):
            columns = ((name, self.table.columns[name]) for name in self.names[:500])
            numbers = {name: own.read(rows) for name, own in columns if own.type == "number"}
            exact = find_giveaway(numbers, target)
            names = exact.names if exact else self._copies(near_copies(numbers, target), rows)
            rest = [name for name in self.names if name not in names]
            if not (names and rest):
                return
            gain = self._probe([], rows).gain(self._columns(rest[: len(rows) // 8], rows))
            if not ((exact and exact.is_bookkeeping) or (gain.p < 1e-3 and gain.share > 0.05)):
                return
            self._note_giveaway(names, exact, everything)
            self.names = rest

    def _note_giveaway(self, names: list[str], exact: Giveaway | None, allowed: list[str]) -> None:
        them, are = ("it", "it is") if len(names) == 1 else ("them", "they are")
        sign = f"rises and falls with {them} almost exactly"
        sign = f"equals {as_code(exact.relation)}" if exact else sign
        message = (
            f"Left out {listing(names)}, which would give the target away: "
            f"{as_code(self.search.target)} {sign}. "
            f"If {are} known before the target is, search with {them}: "
            "columns listed in `search.columns` are kept."
        )
        again = self.search.model_copy(update={"columns": allowed})
        spec = self.spec.model_dump() | {"search": dict(again)}
        refit = Refit(label=f"Search with {them}", spec=spec)
        self.notes.append(Note(code="gives_target_away", message=message, refit=refit))

    def _copies(self, suspects: list[str], rows: Integers) -> list[str]:
        """A copy is the target and some error. If other inputs explain that, it is a cause."""
        if not suspects:
            return []
        target = self.table.columns[self.search.target].read(rows)
        shapes = np.vstack([np.ones(len(rows)), powers(target, 3), powers(ranks(target), 6)])
        rest = [name for name in self.names if name not in suspects][: len(rows) // 8]
        others, copies = self._columns(rest, rows), []
        for name in suspects:
            gain = Probe.of(shapes, self.table.columns[name].read(rows), shapes[0]).gain(others)
            copies += [name] * (gain.p > 1e-3 or gain.share < CAUSE_SHARE)
        return copies

    def _unfit_by_reason(self, rows: Mask) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            if reason := self._unfit(name, rows):
                found.setdefault(reason, []).append(name)
        return found

    def _unfit(self, name: str, rows: Mask) -> str | None:
        column = self.table.columns[name]
        if reason := unfit_as_input(column.summary, len(column.values)):
            return reason.removeprefix("is ").replace("looks like", "most likely")
        values = column.read()[: len(rows)][rows & ~column.is_missing()[: len(rows)]]
        if not len(values) or values.min() == values.max():
            return "the same in every row"
        is_free = self.search.columns is None and len(self.names) > 1
        return IDENTIFIER if is_free and _is_identifier(column) else None

    def _worth(self, name: str, rows: Integers, n: int) -> float:
        known = rows[~self.table.columns[name].is_missing(rows)]
        if len(known) < max((1 - MOST_LOSS) * n, 6):
            return 0.0
        gain = self._probe(self.names[: len(known) // 8], known).gain(self._columns([name], known))
        lost = 1 - len(known) / len(rows)
        return 1.0 if not lost else (gain.p < 0.01) * (gain.share - lost / 3)

    def _probe(self, names: list[str], rows: Integers) -> Probe:
        target, ones = self.table.columns[self.search.target].read(rows), np.ones((1, len(rows)))
        return Probe.of(np.vstack([ones, self._columns(names, rows)]), target, ones[0])

    def _columns(self, names: list[str], rows: Integers) -> Floats:
        parts = [np.zeros((0, len(rows)))]
        for column in (self.table.columns[name] for name in names[:100]):
            values = column.read(rows)
            parts.append(
                indicators(values)[:30] if column.type == "category" else powers(values, 2)
            )
        return np.vstack(parts)

    def _leave_out(self, names: list[str], reason: str) -> None:
        if names:
            message = f"Left out {listing(names)}: {reason}."
            self.notes.append(Note(code="column_left_out", message=message))
            self.names = [name for name in self.names if name not in names]


def _is_identifier(column: Column) -> bool:
    """Whole numbers that never repeat, and are named as an identifier or have no real name."""
    values, name = column.values, re.sub("(?<=[a-z])(?=[A-Z])", " ", column.summary.name)
    if column.type != "number" or column.summary.missing or (values[:1000] % 1).any():
        return False
    if ID_NAME.search(name):
        return len(np.unique(values)) == len(values)
    return bool(UNNAMED.fullmatch(name)) and _counts_rows(column)


def _counts_rows(column: Column) -> bool:
    values = column.values
    return column.type == "number" and values[0] in {0, 1} and bool((np.diff(values) == 1).all())


def _thinned(rows: Integers) -> Integers:
    return rows[:: -(-len(rows) // PROBED_ROWS)]
