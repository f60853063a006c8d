"""What the reader makes of some text, in forms that are easy to compare."""

from tests.fitting import read
from tests.tables.writers import delimited


def cells_of(content, **options):
    table, _ = read(content.encode() if isinstance(content, str) else content, **options)
    return {name: column.cells(slice(None)) for name, column in table.columns.items()}


def shape_of(content, **options):
    """The names joined by commas, and the number of rows."""
    found = cells_of(content, **options)
    return ",".join(found), len(next(iter(found.values())))


def column(*cells, delimiter=",", **options):
    """How a column `v` is read beside a plain one, and the notes by code."""
    rows = [["n", "v"], *([str(7 * i % 11), cell] for i, cell in enumerate(cells))]
    table, notes = read(delimited(rows, delimiter).encode(), **options)
    return table.columns["v"].cells(slice(None)), {note.code: note for note in notes}
