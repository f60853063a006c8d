"""How a solver went: the loss surface with its path, and the loss at each step."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource
from bokeh.palettes import Blues9

from app.core.arrays import Floats
from app.core.results import PartName, SolverReport
from app.core.spec import GridSolver, Solver
from app.errors import listing
from app.services.hands_on import Bench
from app.web.charts import theme
from app.web.charts.axes import LossAxis
from app.web.charts.theme import INK, PART_COLOURS, Chart, Key
from app.web.measures import PART_NAMES

RESOLUTION = 70
PATH_COLOUR, OPTIMUM_COLOUR, HERE_COLOUR = "#d55e00", "#009e73", "#e7298a"
KEYS = [
    Key("Solver's path", PATH_COLOUR, "line"),
    Key("Exact optimum", OPTIMUM_COLOUR, "diamond"),
    Key("Values tried here", HERE_COLOUR),
]


@dataclass
class SearchCharts:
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
        plot = theme.new_plot(
            across, up, x_range=tuple(self.windows[i]), y_range=tuple(self.windows[j])
        )
        caption, seen = "", heights[np.isfinite(heights)]
        if len(seen) and np.ptp(seen) > 1e-9:
            levels = np.linspace(seen.min(), min(seen.max(), seen.min() + 6), len(Blues9) + 1)
            heights = np.where(np.isnan(heights), np.nan, heights.clip(levels[0], levels[-1]))
            plot.contour(
                x,
                y,
                heights,
                levels,
                fill_color=Blues9,
                fill_alpha=0.55,
                line_color=INK,
                line_alpha=0.4,
            )
            ratio = 10 ** (levels[1] - levels[0])
            caption = f"Darker is lower: each line is {ratio:.3g} times the SSE of the next. "
        self._mark(
            plot,
            self.path[:, [i, j]],
            self.optimum[[i, j]],
            self.bench.fitted[[i, j]],
            [across, up],
        )
        if others := [name for name in self.bench.model.names if name not in (across, up)]:
            caption += f"Held at the optimum: {listing(others, 4)}."
        return theme.finish(plot, "Loss surface", KEYS[not len(self.path) :], caption)

    def _scan(self, name: str) -> Chart:
        i, held = self.bench.model.names.index(name), self.bench.fitted
        x = self._across(i, 4 * RESOLUTION)
        thetas = np.tile(held, (len(x), 1))
        thetas[:, i] = x
        losses = self.bench.sse(thetas)
        plot = theme.new_plot(name, "SSE", 280, x_range=tuple(self.windows[i]))
        plot.line(
            x,
            np.where(np.isfinite(losses), losses, np.nan),
            color=PART_COLOURS["train"],
            line_width=2,
        )
        path, ends = self.path[1:], np.array([self.optimum, held])
        best, here = np.c_[ends[:, i], self.bench.sse(ends)]
        self._mark(plot, np.c_[path[:, i], self.bench.sse(path)], best, here, [name, None])
        return theme.finish(plot, f"Loss along {name}", KEYS[not len(path) :])

    @staticmethod
    def _mark(
        plot: Any, path: Floats, optimum: Floats, here: Floats, axes: list[str | None]
    ) -> None:
        """The page moves the `here` marker, by its `tags`: a parameter, or None for the SSE."""
        plot.line(path[:, 0], path[:, 1], color=PATH_COLOUR, line_width=2)
        plot.scatter(path[:60, 0], path[:60, 1], color=PATH_COLOUR, size=5)
        plot.scatter(
            [optimum[0]],
            [optimum[1]],
            marker="diamond",
            size=20,
            color=OPTIMUM_COLOUR,
            line_color="white",
        )
        source = ColumnDataSource({"x": [here[0]], "y": [here[1]]}, name="here", tags=axes)
        plot.scatter("x", "y", source=source, size=9, color=HERE_COLOUR, line_color="white")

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
        plot = theme.new_plot(
            "Step",
            "RMSE" + " (log scale)" * axis.is_log,
            260,
            y_range=(axis.low, axis.high),
            y_axis_type=axis.kind,
        )
        axis.label(plot.yaxis, plot.ygrid)
        for part, own in losses.items():
            plot.step(
                [s.step for s in trace],
                [axis.place(v) for v in own],
                mode="after",
                color=PART_COLOURS[part],
                line_width=2,
            )
        source = ColumnDataSource({"x": [trace[-1].step]}, name="step")
        plot.vspan("x", source=source, line_color=HERE_COLOUR, line_dash="dashed")
        return theme.finish(
            plot, "Loss by step", [Key(PART_NAMES[p], PART_COLOURS[p], "line") for p in losses]
        )
