"""Give a candidate a stable name, for callers who should not need to know its run."""

import re
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from app.core.spec import Strict
from app.errors import InputError, NotFoundError, SpecError
from app.services.models import OpenCandidate, open_candidate
from app.services.workspace import Listing, Workspace
from app.store import names
from app.store.schema import NameRecord


class NameRequest(Strict):
    run: str
    candidate: int | None = Field(None, ge=0, description="By default, the selected one.")


class NamedModel(BaseModel):
    name: str
    run: str
    candidate: int
    updated_at: datetime


def _describe(record: NameRecord) -> NamedModel:
    moment = datetime.fromtimestamp(record.updated_at, UTC)
    return NamedModel(
        name=record.name, run=record.run_id, candidate=record.candidate, updated_at=moment
    )


def point_name(workspace: Workspace, name: str, request: NameRequest) -> NamedModel:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        rule = "up to 100 letters, digits, `_`, `-` and `.`, starting with a letter or a digit"
        raise InputError(f"name: {name!r:.120} is no name for a model; use {rule}.")
    try:
        opened = open_candidate(workspace, request.run, request.candidate)
    except NotFoundError as fault:
        raise SpecError("run", fault.detail) from None
    opened.require_model()
    with workspace.database.session() as session:
        return _describe(names.point(session, name, opened.run_id, opened.index))


def get_name(workspace: Workspace, name: str) -> NamedModel:
    with workspace.database.session() as session:
        return _describe(names.find(session, name))


def list_names(workspace: Workspace, run_id: str | None = None) -> Listing[NamedModel]:
    with workspace.database.session() as session:
        return Listing(items=list(map(_describe, names.listed(session, run_id))), next=None)


def delete_name(workspace: Workspace, name: str) -> None:
    with workspace.database.session() as session:
        names.remove(session, name=names.find(session, name).name)


def open_named(workspace: Workspace, name: str) -> OpenCandidate:
    named = get_name(workspace, name)
    while True:
        try:
            return open_candidate(workspace, named.run, named.candidate, known_to_exist=True)
        except NotFoundError:  # since it was looked up, the name has moved and its old run has gone
            if (moved := get_name(workspace, name)) == named:
                raise
            named = moved
