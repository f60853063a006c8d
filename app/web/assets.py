"""Static files: our own, and Bokeh's script from its installed package."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from app.resources import resource_dir


def mount(app: FastAPI) -> None:
    bokeh = find_spec("bokeh")  # importing it would take over a second
    assert bokeh and bokeh.origin
    scripts = Path(bokeh.origin).parent / "server" / "static" / "js"
    app.mount("/static/bokeh", StaticFiles(directory=scripts))
    app.mount("/static", StaticFiles(directory=resource_dir("static")))
