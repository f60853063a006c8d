"""Answers that are files."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fastapi.responses import StreamingResponse


def attachment(file_name: str) -> dict[str, str]:
    """`file_name` must be our own text, and never a user's."""
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}


def csv_download(path: Path, headers: dict[str, str]) -> StreamingResponse:
    """The file is opened now, and stays readable once its folder is gone."""
    return StreamingResponse(_chunks(path.open("rb")), media_type="text/csv", headers=headers)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1 << 20), b"")
