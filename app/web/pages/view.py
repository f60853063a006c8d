"""What a run's page shows. It all lives in the address, so a link opens on the same view."""

from typing import Literal

from pydantic import BaseModel, Field

from app.web.measures import MeasureName

Tab = Literal["result", "check", "use", "edit"]
TABS: dict[Tab, str] = {"result": "Result", "check": "Check", "use": "Use", "edit": "Edit"}


class View(BaseModel):
    """`x` is the input across the curve's chart; `p` and `q` are the loss surface's parameters."""

    tab: Tab = "result"
    candidate: int | None = Field(None, ge=0)
    measure: MeasureName = "rmse"
    x: str | None = None
    hands_on: bool = False
    p: str | None = None
    q: str | None = None
    input: str | None = None
    learning: bool = False
