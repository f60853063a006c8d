"""Starting the server, and each page in a real browser, until its last chart is drawn."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright
from sqlalchemy import insert, select

from app.store.database import Database
from app.store.schema import RunRecord, new_id
from benchmarks.fitting import Regression
from benchmarks.harness import Measurement
from tests.server import Server, serve

DRAWN = "!document.querySelector('[aria-busy], .chart:not([data-drawn])')"
SWITCH = """async (id) => {
    const started = performance.now();
    const drawn = new Promise((done) => document.addEventListener("charts-drawn", done));
    document.getElementById(id).click();
    await drawn;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));  // on screen
    return (performance.now() - started) / 1000;
}"""
STORED_RUNS = 10_000


def races(_: Server, rng: np.random.Generator) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            with serve(Path(folder, "data")):
                seconds.append(time.perf_counter() - started)
        yield Measurement("from start until fits can run", statistics.median(seconds), 2, " s")
        with serve(Path(folder, "data")) as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(base_url=server.url, viewport={"width": 1300, "height": 950})
            yield from _pages(server, page, rng)


def _pages(server: Server, page: Page, rng: np.random.Generator) -> Iterator[Measurement]:
    for n, p in (1_000_000, 20), (int(rng.integers(50, 2_000)), int(rng.integers(2, 12))):
        made = Regression(server, rng, n, p)
        other = server.run(made.dataset, "y ~ x1")
        run = server.run(made.dataset, "y ~ . + poly(x1, d)", sweep={"d": [1, 2, 3, 4, 5]})
        path = f"/runs/{run['id']}"
        if page.url == "about:blank":
            work = f"the first run page after a start, {made.shape}"
            yield Measurement(work, _load(page, path), None, " s")
        for name, own, limit in (
            ("a run's page", path, 1),
            ("its Check tab", f"{path}?tab=check", None),
            ("its Use tab", f"{path}?tab=use", None),
            ("its Edit tab", f"{path}?tab=edit", None),
            ("comparing two runs", f"/compare?run={run['id']}&run={other['id']}", None),
            ("a dataset's page", f"/datasets/{made.dataset['id']}", None),
        ):
            yield Measurement(f"{name}, {made.shape}", _typical(page, own), limit, " s")
        _load(page, path)
        switches = (page.evaluate(SWITCH, f"candidate-{i % 5}") for i in range(1, 10))
        work = f"switching candidate, {made.shape}"
        yield Measurement(work, statistics.median(switches), 0.1, " s")
    yield Measurement("the API reference", _typical(page, "/docs"), None, " s")

    _copy_run(server, run["id"])
    lists = {"the home page": "/", "all runs": "/runs", "a search that finds none": "/runs?q=none"}
    for name, own in lists.items():
        yield Measurement(f"{name}, with {STORED_RUNS:,} runs", _typical(page, own), None, " s")


def _typical(page: Page, path: str) -> float:
    return statistics.median(_load(page, path) for _ in range(3))


def _load(page: Page, path: str) -> float:
    started = time.perf_counter()
    assert page.goto(path).ok
    while not page.evaluate(DRAWN):
        time.sleep(0.005)
    return time.perf_counter() - started


def _copy_run(server: Server, run_id: str) -> None:
    """Lists read only the runs' own records, so copies of one stand in for many fits."""
    with Database(server.data_dir / "leastwise.db").session() as session:
        table = RunRecord.__table__
        row = session.execute(select(table).where(table.c.id == run_id)).mappings().one()
        session.execute(insert(table), [{**row, "id": new_id()} for _ in range(STORED_RUNS)])
