"""Routes that manage named models."""

from fastapi import APIRouter

from app.services import names
from app.services.names import NamedModel, NameRequest
from app.services.workspace import Listing
from app.web.api.json_route import JsonRoute
from app.web.dependencies import CurrentWorkspace

router = APIRouter(prefix="/api/models", tags=["named models"], route_class=JsonRoute)


@router.get("")
def list_models(workspace: CurrentWorkspace, run: str | None = None) -> Listing[NamedModel]:
    return names.list_names(workspace, run)


@router.put("/{name}")
def name_model(workspace: CurrentWorkspace, name: str, request: NameRequest) -> NamedModel:
    """Create the name, or move it. Each prediction comes whole from the old model or the new."""
    return names.point_name(workspace, name, request)


@router.get("/{name}")
def get_model(workspace: CurrentWorkspace, name: str) -> NamedModel:
    return names.get_name(workspace, name)


@router.delete("/{name}", status_code=204)
def delete_model(workspace: CurrentWorkspace, name: str) -> None:
    """The run stays."""
    names.delete_name(workspace, name)
