"""One sheet of an xlsx, xls or ods workbook."""

from datetime import date, time, timedelta
from itertools import pairwise
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.errors import TableError, TooLargeError, listing, suggestion
from app.tables.cells import cell_text, kind_of
from app.tables.receipt import Receipt
from app.tables.sources.base import HEAD_ROWS, Row, Sheet


def read_sheet(path: Path, wanted: str | None, receipt: Receipt) -> Sheet:
    try:
        with path.open("rb") as file:
            merges = b"opendocument" not in file.read(100)  # not to be had from ods
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        sheet = _choose(book, wanted, merges)
        cells = [[_text(value) for value in row] for row in sheet.to_python()]
    except CalamineError as fault:
        if "Cell limit exceeded" in str(fault):
            raise TooLargeError(f"{fault}; delete stray cells far from the table.") from None
        raise TableError(
            f"The file cannot be opened as a workbook ({fault}); unzip it if it is an archive, "
            "and remove any password."
        ) from None
    if wanted is None and (others := [name for name in book.sheet_names if name != sheet.name]):
        receipt.add("sheet", f"Read the sheet `{sheet.name}`; set `sheet` for {listing(others)}.")
    top, left = sheet.start or (0, 0)
    for (first, column), (last, last_column) in (merges and sheet.merged_cell_ranges) or []:
        if column == last_column and first >= top and 0 <= column - left < sheet.width:
            covered = cells[first - top : last - top + 1]
            for row in covered[1:]:
                row[column - left] = covered[0][column - left]
                receipt.add("merged_cells", "Cells merged over several rows count for each row.")
    return Sheet([Row(line, row) for line, row in enumerate(cells, top + 1)])


def _choose(book: CalamineWorkbook, wanted: str | None, merges: bool) -> CalamineSheet:
    """The sheet that is named or numbered, or else the first visible one that holds a table."""
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if wanted not in names and wanted not in by_number:
            raise TableError(f"sheet: no sheet `{wanted}`; {suggestion(wanted, names)}")
        return book.get_sheet_by_name(
            wanted if wanted in names else by_number[wanted], load_merged_cells=merges
        )
    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    filled = None
    for own in sorted(sheets, key=lambda own: own.visible != SheetVisibleEnum.Visible):
        sheet = book.get_sheet_by_name(own.name, load_merged_cells=merges)
        rows = sheet.to_python(nrows=HEAD_ROWS)
        if _holds_a_table([[_text(value).strip() for value in row] for row in rows]):
            return sheet
        filled = filled or (sheet if rows else None)
    if filled is None:
        raise TableError("The workbook is empty.")
    return filled


def _holds_a_table(rows: list[list[str]]) -> bool:
    """A cover sheet has only lines of prose, or entries such as `Author:` and a name."""
    filled = [[cell for cell in row if cell] for row in rows]
    is_wide = [len(cells) > 1 and not cells[0].endswith(":") for cells in filled]
    if any(upper and lower for upper, lower in pairwise(is_wide)):
        return True
    alone = [cells[0] for cells in filled if len(cells) == 1]
    is_list = len(alone) == len(rows) > 1 and all(len(cell.split()) < 3 for cell in alone[1:])
    return is_list or sum(kind_of(cell) == "value" for cell in alone) > 1


def _text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(value).upper() if isinstance(value, bool) else cell_text(value)
