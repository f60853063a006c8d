"""Every error that Leastwise reports to a user.

LeastwiseError
├── InputError          422
│   ├── SpecError
│   │   └── FormulaError
│   └── TableError
│       └── AmbiguousTableError
├── TooLargeError       413
├── NotFoundError       404
├── ConflictError       409
├── ForbiddenError      403
├── UnauthorizedError   401
├── QueueFullError      429
├── NotReadyError       503
│   └── DatabaseAwayError
└── DiskFullError       507
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class LeastwiseError(Exception):
    """`detail` names the field, the value and the remedy; `extra` joins the problem document."""

    status = 500
    code = "internal_error"

    def __init__(self, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.extra = extra


class InputError(LeastwiseError):
    status = 422
    code = "invalid_input"


class SpecError(InputError):
    code = "invalid_spec"

    def __init__(self, field: str, message: str, **extra: Any) -> None:
        super().__init__(f"{field}: {message}", field=field, **extra)


class FormulaError(SpecError):
    """A fault at one place in a formula or an expression."""

    code = "invalid_formula"

    def __init__(self, field: str, message: str, text: str, span: tuple[int, int]) -> None:
        super().__init__(
            field, f"{message} (at character {span[0] + 1})", text=text, span=list(span)
        )


class TableError(InputError):
    code = "invalid_table"


class AmbiguousTableError(TableError):
    """The file can be read in several ways. `choices` lists the options that settle it."""

    code = "ambiguous_table"


class TooLargeError(LeastwiseError):
    status = 413
    code = "too_large"


class NotFoundError(LeastwiseError):
    status = 404
    code = "not_found"


class ConflictError(LeastwiseError):
    status = 409
    code = "conflict"


class ForbiddenError(LeastwiseError):
    status = 403
    code = "forbidden"


class UnauthorizedError(LeastwiseError):
    status = 401
    code = "unauthorized"


class NotReadyError(LeastwiseError):
    status = 503
    code = "not_ready"


class DatabaseAwayError(NotReadyError):
    def __init__(self) -> None:
        super().__init__("The database cannot be reached or written to; try again.")


class QueueFullError(LeastwiseError):
    status = 429
    code = "queue_full"


class DiskFullError(LeastwiseError):
    status = 507
    code = "disk_full"

    def __init__(self) -> None:
        super().__init__("The disk is full, so nothing was stored; free some room and try again.")


def is_disk_full(fault: BaseException) -> bool:
    """Polars and the databases pass on only the words of the system's error."""
    cause = getattr(fault, "orig", fault)  # without the statement, which may quote anything
    return any(words in str(cause) for words in ("No space left", "disk is full", "Disk quota"))


def as_code(text: str) -> str:
    """Mark text as code in a message, as Markdown does. A formula may hold backticks itself."""
    if "`" not in text:
        return f"`{text}`"
    return text if re.fullmatch("`[^`]+`", text) else f"`` {text} ``"


def listing(names: Iterable[str], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    shown = [as_code(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """The remedy for a name that is not among `choices`."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(wrong[:200].casefold(), by_folded, n=1):
        return f"did you mean `{by_folded[close[0]]}`?"
    return f"choose from {listing(by_folded.values())}"
