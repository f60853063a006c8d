"""Charts of a candidate's rows: residuals, influence, held-out predictions and effects."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from app.core.arrays import Floats
from app.core.checks.diagnostics import Diagnostics
from app.core.checks.effects import Effect
from app.web.charts import theme
from app.web.charts.axes import ColumnAxis
from app.web.charts.plot import Axis, Chart, Key, Plot
from app.web.charts.scatter import ROW_TOOLTIPS
from app.web.charts.theme import PART_COLOURS, PART_MARKERS
from app.web.measures import PART_NAMES

HEIGHT = 270
CURVE_COLOUR = theme.LEVEL_COLOURS[0]
FLAGGED_COLOUR = theme.DIAGNOSIS_COLOURS["overfitting"]
FLAGGED_DISTANCE = 0.5
TREND_ROWS = 30  # fewer are read better without a line through them


def _numbers(values: Any) -> Floats:
    return np.array(values, dtype=float)


@dataclass
class DiagnosticCharts:
    found: Diagnostics
    response: str
    has_several_inputs: bool

    def overall(self) -> list[Chart]:
        charts = [self._held_out()] if self.found.held_out else []
        charts.append(self._residuals())
        if any(own is not None for own in self.found.points.standardised):
            charts += [self._quantiles(), self._influence()]
        return charts

    def by_input(self) -> list[Chart]:
        return [c for own in self.found.effects for c in (self._effect(own), self._against(own))]

    def _held_out(self) -> Chart:
        plot = Plot(
            Axis(f"Predicted {self.response}"), Axis(f"Actual {self.response}"), HEIGHT, guide=1
        )
        legend = []
        for own in self.found.held_out:
            colour, marker = PART_COLOURS[own.part], PART_MARKERS[own.part]
            _points(plot, own.row, own.predicted, own.actual, color=colour, marker=marker)
            legend.append(Key(PART_NAMES[own.part], colour, marker))
        caption = "Each row is predicted by a fit that did not see it. On the line, it is exact."
        return Chart("Predicted against actual", plot, legend, caption)

    def _residuals(self) -> Chart:
        plot = Plot(Axis(f"Fitted {self.found.scale.replace('`', '')}"), Axis("Residual"), HEIGHT)
        legend = self._add_residuals(plot, _numbers(self.found.points.fitted), with_trend=True)
        caption = "A sound fit leaves a level band of even width."
        return Chart("Residuals against fitted values", plot, legend, caption)

    def _against(self, effect: Effect) -> Chart:
        values, levels = self.found.points.inputs[effect.input], []
        if effect.type == "category":
            found = np.unique(np.array(values, dtype=object), return_inverse=True)
            levels, values = (own.tolist() for own in found)
        across = ColumnAxis(effect.input, effect.type, levels)
        plot, x = Plot(across.axis(), Axis("Residual"), HEIGHT), across.spread(_numbers(values))
        legend = self._add_residuals(plot, x, with_trend=effect.type != "category")
        return Chart(f"Residuals against {effect.input}", plot, legend)

    def _add_residuals(self, plot: Plot, x: Floats, with_trend: bool) -> list[Key]:
        residuals = _numbers(self.found.points.residual)
        _points(plot, self.found.points.row, x, residuals)
        plot.guide = 0
        if not with_trend or len(x) < TREND_ROWS or len(np.unique(x)) < 3:
            return []
        order, width = np.argsort(x), len(x) // (3 if len(x) < 500 else 10)
        bins = [order[at : at + width] for at in np.linspace(0, len(x) - width, 30).astype(int)]
        medians = np.array([[np.median(x[own]), np.median(residuals[own])] for own in bins])
        plot.add("line", x=medians[:, 0], y=medians[:, 1], color=FLAGGED_COLOUR, line_width=2)
        return [Key("Running median", FLAGGED_COLOUR, "line")]

    def _quantiles(self) -> Chart:
        plot = Plot(Axis("Normal quantile"), Axis("Standardised residual"), HEIGHT, guide=1)
        points = self.found.points
        _points(plot, points.row, points.normal_quantile, points.standardised)
        caption = "Normal errors follow the line. Intervals assume that they do."
        return Chart("Q–Q plot", plot, [], caption)

    def _influence(self) -> Chart:
        plot, points = Plot(Axis("Leverage"), Axis("Cook's distance"), HEIGHT), self.found.points
        rows, leverage, distance = map(
            _numbers, (points.row, points.leverage, points.cooks_distance)
        )
        flagged, legend = distance > FLAGGED_DISTANCE, []
        _points(plot, rows[~flagged], leverage[~flagged], distance[~flagged])
        if flagged.any():
            _points(plot, rows[flagged], leverage[flagged], distance[flagged], color=FLAGGED_COLOUR)
            legend.append(Key(f"Distance over {FLAGGED_DISTANCE}", FLAGGED_COLOUR))
        caption = "Rows to the right have unusual inputs. Rows high up move the fit."
        if lone := int(np.isnan(distance).sum()):
            caption += f" Rows of leverage 1 ({lone:,}) have no distance."
        return Chart("Leverage and Cook's distance", plot, legend, caption)

    def _effect(self, effect: Effect) -> Chart:
        levels = [str(own) for own in effect.x if effect.type == "category"]
        across = ColumnAxis(effect.input, effect.type, levels)
        plot = Plot(across.axis(), Axis(self.response), HEIGHT)
        x = across.place(_numbers(range(len(levels)) or effect.x))
        value, lower, upper = map(_numbers, (effect.value, effect.lower, effect.upper))
        add, tooltips = partial(plot.add, color=CURVE_COLOUR), {"Value": "@y"}
        if effect.is_continuous:
            known = np.isfinite(lower + upper)
            add("varea", x=x[known], y1=lower[known], y2=upper[known], alpha=0.18)
            add("line", x=x, y=value, tooltips=tooltips, line_width=2.5)
        else:
            add("segment", x0=x, y0=lower, x1=x, y1=upper, alpha=0.35, line_width=7)
            add("scatter", x=x, y=value, tooltips=tooltips, size=9)
            plot.x.padding = 0.4
        legend = [Key("95% confidence band", CURVE_COLOUR, "band")] * bool(np.isfinite(lower).any())
        caption = "Other inputs are held at typical values." * self.has_several_inputs
        return Chart(f"Effect of {effect.input}", plot, legend, caption)


def _points(plot: Plot, rows: Any, x: Any, y: Any, **style: Any) -> None:
    sparseness = min(math.sqrt(100 / max(len(rows), 1)), 1)
    style.setdefault("color", PART_COLOURS["train"])
    style |= {"size": 3.5 + 4 * sparseness, "alpha": 0.3 + 0.45 * sparseness}
    plot.add("scatter", x=x, y=y, facts={"row": rows}, tooltips=ROW_TOOLTIPS, **style)
