"""What the reader tells the user: notes on what it decided, and questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from app.errors import AmbiguousTableError, listing
from app.tables.options import Choice, ReadingNote


@dataclass
class Receipt:
    """Notes that say the same of several columns are merged into one."""

    _entries: dict[tuple[str, str], tuple[list[str], Choice | None]] = field(default_factory=dict)

    def add(self, code: str, message: str, fix: Choice | None = None) -> None:
        self._entries[code, message] = [], fix

    def about(self, column: str, code: str, message: str, fix: Choice | None = None) -> None:
        """The message is given the columns' names as its subject."""
        columns, first = self._entries.setdefault((code, message), ([], fix))
        if columns and first and fix:
            for name, values in fix.options.items():
                if values == [column]:
                    first.options[name].append(column)
        columns.append(column)

    @property
    def notes(self) -> list[ReadingNote]:
        return [
            ReadingNote(code=code, message=f"{listing(names)}: {text}" if names else text, fix=fix)
            for (code, text), (names, fix) in self._entries.items()
        ]


def choice(label: str, **options: Any) -> Choice:
    return Choice(label=label, options=options)


def question(detail: str, *choices: Choice) -> AmbiguousTableError:
    return AmbiguousTableError(detail, choices=[own.model_dump() for own in choices])


def name_lines(lines: Sequence[int], most: int = 8) -> str:
    """Such as "lines 1–3, 9"."""
    runs: list[list[int]] = []
    for line in sorted(lines):
        if runs and line == runs[-1][1] + 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    shown = ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in runs[:most])
    rest = sum(b - a + 1 for a, b in runs[most:])
    return f"line{'s' * (len(lines) > 1)} {shown}" + (f" and {rest:,} more" if rest else "")


def excerpt(cell: str) -> str:
    """A cell, short enough to quote in a message."""
    text = " ".join(cell.replace("`", "'").split())
    return f"`{text[:40]}{'…' * (len(text) > 40)}`"
