"""The log. It names requests and runs, and never holds a token or the value of a cell."""

import logging
import traceback
from contextvars import ContextVar
from typing import Any

CONCERNING = ContextVar("concerning", default="-")  # such as `request=ID` or `run=ID`


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.concerning = CONCERNING.get()
        return super().format(record)

    def formatException(self, details: Any) -> str:
        """Where and what kind, without the message, which may quote a user's data."""
        lines, fault = [], details[1]
        while fault:
            frames = traceback.format_tb(fault.__traceback__)
            lines += ["Traceback:\n", *frames, f"{type(fault).__module__}.{type(fault).__name__}\n"]
            fault = fault.__cause__ or fault.__context__
        return "".join(lines).rstrip()


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter("%(asctime)s %(levelname)s %(concerning)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in "app", "uvicorn.error":
        logging.getLogger(name).setLevel(level.upper())
