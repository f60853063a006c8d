"""The formats that a model can be exported in."""

from typing import Literal, NamedTuple

from pydantic import Field

from app.core.export.data import Json
from app.core.export.excel import Excel
from app.core.export.latex import Latex
from app.core.export.python import Python
from app.core.export.recipe import Recipe
from app.core.export.sql import Dialect, Sql
from app.core.model import AnyModel
from app.core.spec import Strict

FormatName = Literal["excel", "python", "sql", "latex", "json"]


class Format(NamedTuple):
    label: str
    file_name: str
    media_type: str = "text/plain"


FORMATS: dict[FormatName, Format] = {
    "excel": Format("Excel", "formula.txt"),
    "python": Format("Python", "model.py"),
    "sql": Format("SQL", "model.sql"),
    "latex": Format("LaTeX", "model.tex"),
    "json": Format("JSON", "model.json", "application/json"),
}


class ExportOptions(Strict):
    format: FormatName
    cell: list[str] = Field([], description="For Excel: each input's cell, in the model's order.")
    dialect: Dialect = Field(
        "sqlite", description="For SQL. It matters only if an input is a date."
    )


def export(model: AnyModel, position: int, options: ExportOptions) -> str:
    recipe = Recipe(model, position)
    match options.format:
        case "excel":
            return Excel(recipe, options.cell).document()
        case "sql":
            return Sql(recipe, options.dialect).document()
        case "python":
            return Python(recipe).document()
        case "latex":
            return Latex(recipe).document()
    return Json(recipe).document()
