"""Stream a request's file to disk."""

from pathlib import Path
from typing import Any, BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from app.errors import TableError


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def receive_file(request: Request, path: Path) -> str | None:
    """Write the raw body, or the multipart field `file`. Returns the file's name, if it has one."""
    with path.open("wb") as target:
        if not is_multipart(request):
            async for chunk in request.stream():
                target.write(chunk)
            return None
        form = _Form(target)
        boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary", b"")
        try:
            parser = MultipartParser(boundary, form.callbacks())
            async for chunk in request.stream():
                parser.write(chunk)
        except FormParserError as fault:
            raise TableError(f"The multipart body is malformed: {fault}") from None
    if not form.complete:
        raise TableError("Send the table, whole, in the multipart field `file`.")
    return form.file_name


class _Form:
    """Takes the one field `file`. Starlette's forms would spool it to the system's temp folder."""

    def __init__(self, target: BinaryIO) -> None:
        self._target, self._header = target, bytearray()
        self.file_name: str | None = None
        self.complete = False

    def callbacks(self) -> Any:
        def write(data: bytes, start: int, end: int) -> None:
            self._target.write(memoryview(data)[start:end])

        return {
            "on_header_value": lambda data, start, end: self._header.extend(data[start:end]),
            "on_header_end": self._read_header,
            "on_part_data": write,
            "on_part_end": lambda: setattr(self, "complete", True),
        }

    def _read_header(self) -> None:
        kind, values = parse_options_header(bytes(self._header))
        self._header.clear()
        if kind == b"form-data":
            field = values.get(b"name", b"").decode(errors="replace")
            if field != "file" or self.complete:
                message = f"The form has a further field `{field:.80}`; send one field, `file`"
                raise TableError(f"{message}, and put options in the query, as in `?name=…`.")
            self.file_name = values.get(b"filename", b"").decode(errors="replace")[:200]
