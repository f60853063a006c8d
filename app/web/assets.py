"""Static files: our own, and Bokeh's script from its installed package."""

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
    static = resource_dir("static")
    paths = {
        "style": static / "style.css",
        "charts": static / "charts.js",
        "bokeh": _bokeh_scripts() / "bokeh.min.js",
    }
    # In a script, these would end the element or change how it is parsed.
    return {
        name: Markup(re.sub("<(?=/script|!--)", r"\\x3C", path.read_text(encoding="utf-8")))
        for name, path in paths.items()
    }


def _bokeh_scripts() -> Path:
    bokeh = find_spec("bokeh")  # importing it would take over a second
    assert bokeh and bokeh.origin
    return Path(bokeh.origin).parent / "server" / "static" / "js"
