"""Notes: what was decided or noticed, in one plain sentence."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Refit(BaseModel):
    """A run that deals with what a note found."""

    label: str
    spec: dict[str, Any]


class Note(BaseModel):
    model_config = ConfigDict(frozen=True)

    code: str
    message: str
    refit: Refit | None = Field(None, exclude_if=lambda refit: refit is None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
