"""How a solver went: the loss surface with its path, and the loss at each step."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from contourpy import contour_generator

from app.core.arrays import Floats
from app.core.results import PartName, SolverReport
from app.core.spec import GridSolver, Solver
from app.errors import listing
from app.services.hands_on import Bench
from app.web.charts.axes import LossAxis
from app.web.charts.plot import Axis, Chart, Key, Plot
from app.web.charts.theme import INK, PART_COLOURS
from app.web.measures import PART_NAMES

RESOLUTION = 70
BANDS = 9
SURFACE_COLOUR = "#2171b5"
PATH_COLOUR, OPTIMUM_COLOUR, HERE_COLOUR = "#d55e00", "#009e73", "#e7298a"
KEYS = [
    Key("Solver's path", PATH_COLOUR, "line"),
    Key("Exact optimum", OPTIMUM_COLOUR, "diamond"),
    Key("Values tried here", HERE_COLOUR),
]


@dataclass
class SolverCharts:
    bench: Bench
    solver: Solver
    report: SolverReport

    @cached_property
    def optimum(self) -> Floats:
        return self.bench.vector(self.report.optimum)

    @cached_property
    def path(self) -> Floats:
        steps = [self.bench.vector(step.parameters) for step in self.report.trace]
        return np.array(steps).reshape(-1, len(self.optimum))

    @cached_property
    def windows(self) -> Floats:
        """(parameters, 2): for each, a range that holds the path, any grid and the optimum."""
        path = self.path[:6] if self.report.stop == "diverged" else self.path
        points = np.vstack(
            [
                path,
                self.optimum,
                self.bench.fitted if self.report.stop != "diverged" else self.optimum,
            ]
        )
        low, high = points.min(axis=0), points.max(axis=0)
        for name, own in self.solver.ranges.items() if isinstance(self.solver, GridSolver) else ():
            slot = self.bench.model.names.index(name)
            low[slot], high[slot] = min(low[slot], own.start), max(high[slot], own.to)
        margin = np.where(high - low > 1e-3 * np.abs(high), (high - low) / 4, np.abs(high) / 2)
        margin[margin == 0] = 1
        return np.column_stack([low - margin, high + margin])

    def default_pair(self) -> list[str]:
        model = self.bench.model
        scanned = list(self.solver.ranges) if isinstance(self.solver, GridSolver) else []
        return list(dict.fromkeys(scanned + [model.names[i] for i in model.written_order]))[:2]

    def all(self, pair: list[str]) -> list[Chart]:
        scanned = list(self.solver.ranges) if isinstance(self.solver, GridSolver) else []
        charts = (
            [self._scan((scanned or pair)[0])] if len(scanned) == 1 or len(set(pair)) == 1 else []
        )
        charts += [self._surface(*pair)] if len(set(pair)) == 2 else []
        return charts + ([self._by_step()] if len(self.path) > 1 else [])

    def _axis(self, slot: int) -> Axis:
        low, high = self.windows[slot].tolist()
        return Axis(self.bench.model.names[slot], bounds=(low, high))

    def _across(self, slot: int, count: int) -> Floats:
        low, high = self.windows[slot].tolist()
        return np.linspace(float(low), float(high), count)

    def _surface(self, across: str, up: str) -> Chart:
        i, j = map(self.bench.model.names.index, (across, up))
        x, y = (self._across(k, RESOLUTION) for k in (i, j))
        thetas = np.tile(self.optimum, (RESOLUTION**2, 1))
        thetas[:, i], thetas[:, j] = (own.ravel() for own in np.meshgrid(x, y))
        with np.errstate(all="ignore"):
            heights = np.log10(self.bench.sse(thetas)).reshape(RESOLUTION, -1)
        plot = Plot(self._axis(i), self._axis(j))
        caption, seen = "", heights[np.isfinite(heights)]
        if len(seen) and np.ptp(seen) > 1e-9:
            levels = np.linspace(seen.min(), min(seen.max(), seen.min() + 6), BANDS + 1)
            heights = np.where(np.isnan(heights), np.nan, heights.clip(levels[0], levels[-1]))
            _add_bands(plot, x, y, heights, levels)
            ratio = 10 ** (levels[1] - levels[0])
            caption = f"Bluer is lower: each line is {ratio:.3g} times the SSE of the next. "
        self._mark(
            plot,
            self.path[:, [i, j]],
            self.optimum[[i, j]],
            self.bench.fitted[[i, j]],
            [across, up],
        )
        if others := [name for name in self.bench.model.names if name not in (across, up)]:
            caption += f"Held at the optimum: {listing(others, 4)}."
        return Chart("Loss surface", plot, KEYS[not len(self.path) :], caption)

    def _scan(self, name: str) -> Chart:
        i, held = self.bench.model.names.index(name), self.bench.fitted
        x = self._across(i, 4 * RESOLUTION)
        thetas = np.tile(held, (len(x), 1))
        thetas[:, i] = x
        losses = self.bench.sse(thetas)
        plot = Plot(self._axis(i), Axis("SSE"), 280)
        plot.add("line", x=x, y=losses, color=PART_COLOURS["train"], line_width=2)
        path, ends = self.path[1:], np.array([self.optimum, held])
        best, here = np.c_[ends[:, i], self.bench.sse(ends)]
        self._mark(plot, np.c_[path[:, i], self.bench.sse(path)], best, here, [name, None])
        return Chart(f"Loss along {name}", plot, KEYS[not len(path) :])

    @staticmethod
    def _mark(
        plot: Plot, path: Floats, optimum: Floats, here: Floats, axes: list[str | None]
    ) -> None:
        """The page moves the `here` marker along its `axes`: a parameter, or None for the SSE."""
        plot.add("line", x=path[:, 0], y=path[:, 1], color=PATH_COLOUR, line_width=2)
        plot.add("scatter", x=path[:60, 0], y=path[:60, 1], color=PATH_COLOUR, size=5)
        mark = partial(plot.add, "scatter", line_color="white")
        mark(x=optimum[:1], y=optimum[1:], marker="diamond", size=20, color=OPTIMUM_COLOUR)
        mark(x=here[:1], y=here[1:], name="here", facts={"axes": [axes]}, size=9, color=HERE_COLOUR)

    def _by_step(self) -> Chart:
        trace = self.report.trace
        series: dict[PartName, list[float | None]] = {
            "train": [s.train_mse for s in trace],
            "test": [s.test_mse for s in trace],
        }
        losses = {
            p: [math.nan if v is None else v**0.5 for v in own]
            for p, own in series.items()
            if any(own)
        }
        values = [value for own in losses.values() for value in own if value > 0] or [1.0]
        axis = LossAxis.fitting(values, min(values), 1e9)
        plot, steps = Plot(Axis("Step"), axis.axis("RMSE"), 260), [own.step for own in trace]
        for part, own in losses.items():
            places = [axis.place(value) for value in own]
            plot.add(
                "step", x=steps, y=places, mode="after", color=PART_COLOURS[part], line_width=2
            )
        plot.add("vspan", name="step", x=steps[-1:], line_color=HERE_COLOUR, line_dash="dashed")
        legend = [Key(PART_NAMES[part], PART_COLOURS[part], "line") for part in losses]
        return Chart("Loss by step", plot, legend)


def _add_bands(plot: Plot, x: Floats, y: Floats, heights: Floats, levels: Floats) -> None:
    """Bokeh wants each band as polygons, and each polygon as its outline and its holes."""
    generator = contour_generator(x, y, np.ma.masked_invalid(heights), fill_type="OuterOffset")
    bands = []
    for low, high in pairwise([-np.inf, *levels[1:]]):
        polygons: Any = zip(*generator.filled(low, high), strict=True)
        bands.append([np.split(points, starts[1:-1]) for points, starts in polygons])
    xs, ys = ([[[ring[:, k] for ring in own] for own in band] for band in bands] for k in (0, 1))
    shades = np.linspace(0.6, 0.02, len(bands))
    style: dict[str, Any] = {"fill_color": SURFACE_COLOUR, "line_color": INK, "line_alpha": 0.25}
    plot.add("multi_polygons", xs=xs, ys=ys, fill_alpha=shades, **style)
