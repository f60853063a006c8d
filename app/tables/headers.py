"""Turn the rows of a header into one distinct name for each column."""

from collections import Counter
from itertools import chain, zip_longest

from app.tables.cells import kind_of
from app.tables.receipt import Receipt, choice, excerpt, name_lines
from app.tables.wording import UNIT


def _is_units_row(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return sum(bool(UNIT.fullmatch(cell)) for cell in filled) >= 0.6 * len(filled)


def column_names(
    rows: list[list[str]], lines: list[int], values: list[int], receipt: Receipt
) -> list[str]:
    """The lowest row that is not units or years gives the names; the others fill in its gaps."""
    if len(rows) == 1:
        return rows[0]
    main = len(rows) - 1
    while main and _describes_names_above(rows[main], rows[main - 1]):
        main -= 1
    if main == 1 and _has_all_names(rows[0], rows[1], values):
        main = 0
    width = len(rows[main])
    rows = [(row + [""] * width)[:width] for row in rows]
    names = list(rows[main])
    others = rows[main + 1 :] + [_spread(row) for row in reversed(rows[:main])]
    # A name over several columns, each with a year or a unit of its own.
    if main < len(rows) - 1 and any(
        not names[j] and rows[main + 1][j] and any(names[:j]) for j in values if j < width
    ):
        names = _spread(names)
    for step, row in enumerate(others):
        repeats, is_below = Counter(names), step < len(rows) - 1 - main
        for j, (name, extra) in enumerate(zip(names, row, strict=True)):
            if name and repeats[name] > 1 and extra != name:
                names[j] = (f"{name} {extra}" if is_below else f"{extra} {name}").strip()
            elif not name and (is_below or j in values or j == 0):
                names[j] = extra
    unused = list(dict.fromkeys(filter(None, chain(*rows[:main], *rows[main + 1 :]))))
    receipt.add(
        "header_rows",
        f"The header takes {name_lines(lines)}. Names come from line {lines[main]}, and the rest "
        f"({', '.join(map(excerpt, unused[:8]))}) only fills gaps and tells repeats apart.",
        choice(f"Use line {lines[-1]} as the header", header_row=lines[-1])
        if main < len(rows) - 1
        else None,
    )
    return names


def _describes_names_above(row: list[str], above: list[str]) -> bool:
    """Whether a row says something about the names above it, and so is not the names."""
    names = [cell for cell in above if cell]
    if not "".join(row).strip("-–—"):
        return True
    if sum(kind_of(cell) == "value" for cell in row) > sum(map(bool, row)) / 2:
        return len(names) > 1
    if 2 * sum(cell[:1] in "([（" for cell in row if cell) >= sum(map(bool, row)):
        return True
    return (
        _is_units_row(row)
        and len(names) >= sum(map(bool, row)) - 2
        and len(set(names)) == len(names) >= min(len(row), 2)
    )


def _has_all_names(row: list[str], below: list[str], values: list[int]) -> bool:
    """Whether a row names every column, over words that may be the units of its values."""
    used = [name for name, under in zip_longest(row, below) if name or under]
    are_words = all(
        not cell or UNIT.fullmatch(cell) or (j in values and " " not in cell)
        for j, cell in enumerate(below)
    )
    return bool(row[0]) and all(used) and len(set(used)) == len(used) and are_words


def _spread(cells: list[str]) -> list[str]:
    """A cell merged across columns is saved in the first of them."""
    spread = list(cells)
    for j in range(1, len(spread)):
        spread[j] = spread[j] or spread[j - 1]
    return spread


def distinct_names(header: list[str], positions: list[int], receipt: Receipt) -> list[str]:
    """`positions` count the file's columns from 1."""
    names: dict[str, None] = {}
    given, repeats = set(header), Counter[str]()
    for position, written in zip(positions, header, strict=True):
        name = base = written or f"column_{position}"
        while name in names or (name != written and name in given):
            repeats[base] += 1
            name = f"{base}_{repeats[base] + 1}"
        if name != written and any(header):
            receipt.about(
                name, "renamed_column", "named so because the header was blank or repeated."
            )
        names[name] = None
    return list(names)
