"""The tables. Documents are stored as the JSON text of their pydantic models."""

import secrets
import time
from typing import Literal

from sqlalchemy import (
    BigInteger,
    Dialect,
    Double,
    ForeignKey,
    MetaData,
    String,
    Text,
    TypeDecorator,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Status = Literal["queued", "running", "done", "failed", "cancelled"]
UNFINISHED = ("queued", "running")


def new_id() -> str:
    """Ids sort by age, so one index serves both lookups and lists."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(3)}"


class Words(TypeDecorator[str]):
    """Text without the one character that PostgreSQL cannot hold."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention={"ix": "ix_%(column_0_label)s"})
    type_annotation_map = {str: Words, float: Double}  # noqa: RUF012


class DatasetRecord(Base):
    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    created_at: Mapped[float]  # seconds since 1970, since SQLite's datetimes lose their zone
    name: Mapped[str]
    n_rows: Mapped[int] = mapped_column(BigInteger)
    columns: Mapped[str]
    notes: Mapped[str]
    options: Mapped[str]


class RunRecord(Base):
    """Also the queue. A run outlives its dataset, so `dataset_id` is no foreign key."""

    __tablename__ = "runs"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    created_at: Mapped[float]
    dataset_id: Mapped[str] = mapped_column(String(32), index=True)
    dataset_name: Mapped[str]
    spec: Mapped[str]
    status: Mapped[Status] = mapped_column(String(16), index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None] = mapped_column(String(32))
    lease_until: Mapped[float | None]
    error: Mapped[str | None]
    summary: Mapped[str | None]
    shown_rows: Mapped[str | None] = mapped_column(deferred=True)
    is_quick: Mapped[bool] = mapped_column(server_default=false())
    name: Mapped[str | None]
    # What a search looks in, in lower case: SQLite ignores case only in ASCII.
    keywords: Mapped[str] = mapped_column(deferred=True, server_default="")


class CandidateRecord(Base):
    """`model` and `path_position` say where its coefficients are, if it was fitted."""

    __tablename__ = "candidates"

    run_id: Mapped[str] = mapped_column(
        String(32), ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    model: Mapped[int | None]
    path_position: Mapped[int | None]
    body: Mapped[str]


class ModelRecord(Base):
    __tablename__ = "models"

    run_id: Mapped[str] = mapped_column(
        String(32), ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[str]


class NameRecord(Base):
    """The foreign key stops a run from being deleted while a name points at it."""

    __tablename__ = "named_models"

    name: Mapped[str] = mapped_column(String(100), primary_key=True)
    run_id: Mapped[str] = mapped_column(String(32), ForeignKey("runs.id"), index=True)
    candidate: Mapped[int]
    updated_at: Mapped[float]
