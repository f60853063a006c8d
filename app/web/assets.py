"""Static files: our own, and Bokeh's scripts from its installed package."""

import re
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from markupsafe import Markup

from app.resources import resource_dir


def mount(app: FastAPI) -> None:
    app.mount("/static/bokeh", StaticFiles(directory=_bokeh_scripts()))
    app.mount("/static", StaticFiles(directory=resource_dir("static")))


def inline_assets() -> dict[str, Markup]:
    """What a page needs in order to open with no server."""
    static, bokeh = resource_dir("static"), _bokeh_scripts()
    modules = _joined(static / "plot.js", static / "charts.js")
    return {
        "style": Markup(_joined(static / "style.css")),
        "charts": Markup(re.sub("(?m)^import .*", "", modules)),  # the two become one
        "bokeh": Markup(_joined(bokeh / "bokeh.min.js", bokeh / "bokeh-api.min.js")),
    }


def _joined(*paths: Path) -> str:
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    # In a script, these would end the element or change how it is parsed.
    return re.sub("<(?=/script|!--)", r"\\x3C", text)


def _bokeh_scripts() -> Path:
    bokeh = find_spec("bokeh")  # importing it would take over a second
    assert bokeh and bokeh.origin
    return Path(bokeh.origin).parent / "server" / "static" / "js"
