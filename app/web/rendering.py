"""Templates, and the filters that they format values with. Everything is escaped."""

import json
import re
from datetime import datetime
from functools import partial
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from app.core.families import items_of
from app.core.formula.tree import quote
from app.core.notes import counted
from app.core.spec import CrossValidation, RunSpec
from app.core.table import date_label
from app.core.verdict import describe, number
from app.resources import resource_dir
from app.web.addresses import ROOT


def figure(value: float | str | None, digits: int = 4) -> str:
    if value is None:
        return "–"
    return value if isinstance(value, str) else number(value, digits)


def with_code(text: str) -> Markup:
    """Shows the parts of a message between backticks as code."""
    parts = re.split(r"`` (.+?) ``|`([^`]+)`", text)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(p) if i % 3 else p for i, p in enumerate(parts) if p)


def headline(spec: RunSpec) -> str:
    if spec.search:
        return f"search for {spec.search.target}"
    first, *others = items_of(spec)
    text = first.formula if len(first.formula) <= 120 else first.formula[:120] + "…"
    if others:
        return f"{text} and {counted(len(others), 'other formula')}"
    return f"{text}, {first.penalty.kind.replace('_', ' ')}" if first.penalty else text


def validation(cv: CrossValidation) -> str:
    if cv.kind == "loo":
        return "leave-one-out"
    if cv.kind == "kfold":
        return f"{cv.folds} random folds"
    how = {"column": "from", "group": "that keep whole each", "time": "forward in"}[cv.kind]
    return f"{cv.folds} folds {how} {cv.column}"


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


templates = Environment(
    loader=FileSystemLoader(resource_dir("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.policies["json.dumps_kwargs"] = {}  # a spec's keys keep their order
templates.globals["root"] = ROOT.get
templates.filters |= {
    "counted": counted,
    "date": date_label,
    "figure": figure,
    "formulas": lambda spec: [" ".join(item.formula.splitlines()) for item in items_of(spec)],
    "headline": headline,
    "indented": partial(json.dumps, indent=2, ensure_ascii=False),
    "moment": moment,
    "quoted": quote,
    "short_name": describe,
    "validation": validation,
    "with_code": with_code,
}


def render(
    template: str, status: int = 200, twin: str | None = None, **values: Any
) -> HTMLResponse:
    """`twin` is the address of the page's JSON."""
    headers = (
        {"Link": f'<{ROOT.get()}{twin}>; rel="alternate"; type="application/json"'}
        if twin
        else None
    )
    page = templates.get_template(template).render(twin=twin, **values)
    return HTMLResponse(page, status, headers)
