"""Charts of a candidate's rows: residuals, influence, held-out predictions and effects."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh.models import HoverTool
from bokeh.models.annotations.geometry import Slope

from app.core.arrays import Floats
from app.core.checks.diagnostics import Diagnostics
from app.core.checks.effects import Effect
from app.web.charts import theme
from app.web.charts.scatter import MILLISECONDS_A_DAY, label_levels
from app.web.charts.theme import INK, PART_COLOURS, PART_MARKERS, Chart, Key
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
        plot = theme.new_plot(f"Predicted {self.response}", f"Actual {self.response}", HEIGHT)
        legend = []
        for own in self.found.held_out:
            colour, marker = PART_COLOURS[own.part], PART_MARKERS[own.part]
            _points(plot, own.row, own.predicted, own.actual, color=colour, marker=marker)
            legend.append(Key(PART_NAMES[own.part], colour, marker))
        _guide(plot, 1)
        caption = "Each row is predicted by a fit that did not see it. On the line, it is exact."
        return theme.finish(plot, "Predicted against actual", legend, caption)

    def _residuals(self) -> Chart:
        plot = theme.new_plot(f"Fitted {self.found.scale.replace('`', '')}", "Residual", HEIGHT)
        legend = self._add_residuals(plot, _numbers(self.found.points.fitted), with_trend=True)
        caption = "A sound fit leaves a level band of even width."
        return theme.finish(plot, "Residuals against fitted values", legend, caption)

    def _against(self, effect: Effect) -> Chart:
        plot, values = _plot_along(effect, "Residual"), self.found.points.inputs[effect.input]
        if effect.type == "category":
            levels, places = np.unique(np.array(values, dtype=object), return_inverse=True)
            label_levels(plot, levels.tolist())
            x = places + np.random.default_rng(0).uniform(-0.18, 0.18, len(places))
        else:
            x = _numbers(values) * _unit(effect)
        legend = self._add_residuals(plot, x, with_trend=effect.type != "category")
        return theme.finish(plot, f"Residuals against {effect.input}", legend)

    def _add_residuals(self, plot: Any, x: Floats, with_trend: bool) -> list[Key]:
        residuals = _numbers(self.found.points.residual)
        _points(plot, self.found.points.row, x, residuals)
        _guide(plot, 0)
        if not with_trend or len(x) < TREND_ROWS or len(np.unique(x)) < 3:
            return []
        order, width = np.argsort(x), len(x) // (3 if len(x) < 500 else 10)
        bins = [order[at : at + width] for at in np.linspace(0, len(x) - width, 30).astype(int)]
        medians = np.array([[np.median(x[own]), np.median(residuals[own])] for own in bins])
        plot.line(*medians.T, color=FLAGGED_COLOUR, line_width=2)
        return [Key("Running median", FLAGGED_COLOUR, "line")]

    def _quantiles(self) -> Chart:
        plot = theme.new_plot("Normal quantile", "Standardised residual", HEIGHT)
        points = self.found.points
        _points(plot, points.row, points.normal_quantile, points.standardised)
        _guide(plot, 1)
        caption = "Normal errors follow the line. Intervals assume that they do."
        return theme.finish(plot, "Q–Q plot", [], caption)

    def _influence(self) -> Chart:
        plot, points = theme.new_plot("Leverage", "Cook's distance", HEIGHT), self.found.points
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
        return theme.finish(plot, "Leverage and Cook's distance", legend, caption)

    def _effect(self, effect: Effect) -> Chart:
        plot = _plot_along(effect, self.response)
        value, lower, upper = map(_numbers, (effect.value, effect.lower, effect.upper))
        if effect.type == "category":
            label_levels(plot, [str(own) for own in effect.x])
        x = (
            np.arange(len(value))
            if effect.type == "category"
            else _numbers(effect.x) * _unit(effect)
        )
        if effect.is_continuous:
            known = np.isfinite(lower + upper)
            plot.varea(x[known], lower[known], upper[known], color=CURVE_COLOUR, alpha=0.18)
            marks = plot.line(x, value, color=CURVE_COLOUR, line_width=2.5)
        else:
            plot.segment(x, lower, x, upper, color=CURVE_COLOUR, alpha=0.35, line_width=7)
            marks = plot.scatter(x, value, color=CURVE_COLOUR, size=9)
            plot.x_range.range_padding = 0.4
        plot.add_tools(HoverTool(renderers=[marks], tooltips=[("Value", "@y")], limit=1))
        legend = [Key("95% confidence band", CURVE_COLOUR, "band")] * bool(np.isfinite(lower).any())
        caption = "Other inputs are held at typical values." * self.has_several_inputs
        return theme.finish(plot, f"Effect of {effect.input}", legend, caption)


def _plot_along(effect: Effect, y_label: str) -> Any:
    kind = "datetime" if effect.type == "date" else "linear"
    return theme.new_plot(effect.input, y_label, HEIGHT, x_axis_type=kind)


def _unit(effect: Effect) -> int:
    return MILLISECONDS_A_DAY if effect.type == "date" else 1


def _points(plot: Any, rows: Any, x: Any, y: Any, **style: Any) -> None:
    source = {"row": _numbers(rows), "x": _numbers(x), "y": _numbers(y)}
    sparseness = min(math.sqrt(100 / max(len(rows), 1)), 1)
    style = {"color": PART_COLOURS["train"], "size": 3.5 + 4 * sparseness} | style
    points = plot.scatter("x", "y", source=source, alpha=0.3 + 0.45 * sparseness, **style)
    tooltips = [("Row", "@row{0,0}"), ("Value", "@y")]
    plot.add_tools(HoverTool(renderers=[points], tooltips=tooltips, limit=3))


def _guide(plot: Any, gradient: float) -> None:
    plot.add_layout(Slope(gradient=gradient, y_intercept=0, line_color=INK, line_dash="dashed"))
