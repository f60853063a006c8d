"""The API reference, made from the server's own schema, so that it is never out of date."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.web.commands import curl
from app.web.rendering import render

router = APIRouter()
Schema = dict[str, Any]

TABLE = {"year": [1, 1.5, 2, 2.5, 3], "height": [1, 1.2, 2, 2.2, 2.5]}
RUN = {"dataset": "DATASET_ID", "formula": "height ~ poly(year, d)", "sweep": {"d": [1, 2]}}
# By the last part of a route's path.
BODIES: dict[str, object] = {
    "datasets": TABLE,
    "runs": RUN,
    "{run_id}": {"name": "First try"},
    "try": {"parameters": {"year": 1}},
    "predict": {"rows": [{"year": 4}]},
    "invert": {"values": [2.1]},
    "{name}": {"run": "RUN_ID"},
}
QUERIES = {"export": "?format=python", "comparison": "?run=RUN_ID&run=OTHER_RUN_ID"}
STAND_INS = {"{name}.csv": "coefficients.csv", "{name}": "height", "{index}": "0"}


@router.get("/docs")
def reference(request: Request) -> HTMLResponse:
    schema, sections = request.app.openapi(), dict[str, list[Schema]]()
    for path, methods in schema["paths"].items():
        for method, route in methods.items():
            described = _describe(request, method.upper(), path, route)
            sections.setdefault(route.get("tags", ["server"])[0], []).append(described)
    shapes = {
        name: {"about": own.get("description"), "fields": _fields(own)}
        for name, own in schema["components"]["schemas"].items()
        if "properties" in own and "Validation" not in name
    }
    ordered = sorted(sections.items(), key=lambda own: (own[0] != "datasets", own[0] != "runs"))
    return render("reference.html", twin="/api/openapi.json", sections=ordered, shapes=shapes)


def _describe(request: Request, method: str, path: str, route: Schema) -> Schema:
    query = [own for own in route.get("parameters", []) if own["in"] == "query"]
    body = _json_of(route.get("requestBody", {}))
    parts = [
        STAND_INS.get(own) or own.upper()[1:-1] if "{" in own else own for own in path.split("/")
    ]
    last = path.rpartition("/")[2]
    example = BODIES.get(last) if method in {"POST", "PUT", "PATCH"} else None
    answer = _json_of(next(iter(route["responses"].values())))
    return {
        "method": method,
        "path": path,
        "about": route.get("description") or f"{route['summary'].capitalize()}.",
        "query": _fields({"properties": {own["name"]: own["schema"] for own in query}}),
        "body": _fields(body),
        "takes": "$ref" in body and _kinds(body),
        "gives": answer and _kinds(answer),
        "example": curl(request, "/".join(parts) + QUERIES.get(last, ""), example, method),
    }


def _json_of(message: Schema) -> Schema:
    found: Schema = message.get("content", {}).get("application/json", {}).get("schema", {})
    return found


def _fields(schema: Schema) -> list[Schema]:
    return [
        {
            "name": name,
            "kinds": _kinds(own),
            "default": own.get("default"),
            "about": own.get("description", ""),
        }
        for name, own in schema.get("properties", {}).items()
    ]


def _kinds(schema: Schema) -> list[tuple[str, str | None]]:
    """What a value may be: some words, each with the name of a shape to link to, if it has one."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [kind for own in choices for kind in _kinds(own)]
    if "$ref" in schema:
        return [("", schema["$ref"].rpartition("/")[2])]
    if "enum" in schema or "const" in schema:
        return [(f'"{own}"', None) for own in schema.get("enum") or [schema["const"]]]
    if schema.get("type") == "array" and schema.get("items"):
        return [(f"list of {words}", shape) for words, shape in _kinds(schema["items"])]
    return [(schema.get("type", "any"), None)]
