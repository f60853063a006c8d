"""Shapes that are drawn anew on each run, so that no code can have been tuned to them."""

from collections.abc import Iterator

import numpy as np

from benchmarks import shapes, using
from benchmarks.fitting import Regression
from benchmarks.harness import Measurement, Race, typical_seconds
from tests.server import Server

ROWS = (100_000, 300_000), (300_000, 1_200_000)
COLUMNS = (5, 20), (20, 80), (80, 300)
MOST_CELLS = 100_000_000


def races(server: Server, rng: np.random.Generator) -> Iterator[Race | Measurement]:
    def draw(band: tuple[int, int]) -> int:
        return round(np.exp(rng.uniform(*np.log(band))))

    for rows in ROWS:
        for p in map(draw, COLUMNS):
            made = Regression(server, rng, round(min(draw(rows), MOST_CELLS // p), -3), p)
            yield shapes.single(made, repeats=7)
            yield shapes.leave_one_out(made)
            yield shapes.cross_validated(made, target=2)
    fitted = using.Fitted(server, rng, round(draw(ROWS[1]), -3), draw((5, 40)))
    yield next(fitted.one_row())
    yield from fitted.diagnostics()
    seconds = typical_seconds(lambda: server.run(fitted.dataset, None, search={"target": "y"}))
    yield Measurement(f"search, {fitted.shape}", seconds, 60, " s")
