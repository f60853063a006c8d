"""Loss against formula, against one swept setting, and against two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, TapTool
from bokeh.models.annotations.legends import ColorBar
from bokeh.palettes import Viridis256

from app.core.results import Candidate, PartName
from app.core.verdict import describe_settings, setting_name
from app.web.charts import theme
from app.web.charts.axes import LossAxis, SettingAxis
from app.web.charts.theme import INK, PART_COLOURS, PART_MARKERS, Chart, Key
from app.web.measures import PART_NAMES, Measure
from app.web.rendering import figure
from app.web.slices import Slices

SELECTED_COLOUR = "#009e73"
MARKER_SIZES = {"train": 9, "cv": 8, "test": 13}


@dataclass
class LossCharts:
    """`titles` name the candidates, where they stand for runs that have names."""

    slices: Slices
    measure: Measure
    titles: Sequence[str | None] = ()

    def all(self) -> list[Chart]:
        swept = self.slices.swept
        title = "The search, step by step" if self.slices.run.spec.search else "Loss by formula"
        charts = [self.by_formula(self.slices.overview, title)] if self.slices.overview else []
        if len(swept) > 1:
            charts.append(self._heat_map(swept[-1], swept[0]))
        return [*charts, self._by_setting(swept[-1])] if swept else charts

    def _by_setting(self, name: str) -> Chart:
        indices = self.slices.along(name)
        across = SettingAxis.of(name, [self._at(i).settings[name] for i in indices])
        losses = self._loss_axis(indices)
        plot = theme.new_plot(
            across.title,
            self._axis_label(losses),
            x_range=across.bounds,
            y_range=(losses.low, losses.high),
            y_axis_type=losses.kind,
        )
        across.label(plot.xaxis, plot.xgrid)
        losses.label(plot.yaxis, plot.ygrid)
        lanes = {"left": across.edges[:-1], "right": across.edges[1:]}
        self._add_lanes(plot, indices, lanes, bottom=losses.low, top=losses.high)
        for part in self._parts(indices):
            places, markers = self._marks(indices, part, losses)
            plot.line(across.places, places, color=PART_COLOURS[part], line_width=2)
            usual = MARKER_SIZES[part] if len(indices) <= 30 else 0
            size = [usual if marker == PART_MARKERS[part] else usual or 5 for marker in markers]
            plot.scatter(across.places, places, marker=markers, size=size, color=PART_COLOURS[part])
        if self.slices.run.selected in indices:
            place = across.places[indices.index(self.slices.run.selected)]
            plot.vspan(x=[place], line_color=SELECTED_COLOUR, line_dash="dashed", line_width=2)
        fixed = {k: v for k, v in self.slices.candidate.settings.items() if k != name}
        title = f"Loss against {setting_name(name)}" + (
            f", at {describe_settings(fixed)}" * bool(fixed)
        )
        return theme.finish(plot, title, self._legend(indices), self._caption(indices, losses))

    def by_formula(self, indices: list[int], title: str) -> Chart:
        losses, rows = self._loss_axis(indices), list(range(len(indices)))
        plot = theme.new_plot(
            self._axis_label(losses),
            "",
            height=70 + 42 * len(indices),
            x_range=(losses.low, losses.high),
            y_range=(len(indices) - 0.5, -0.5),
            x_axis_type=losses.kind,
        )
        plot.yaxis.visible = plot.ygrid.visible = False
        losses.label(plot.xaxis, plot.xgrid)
        lanes = {"top": [row - 0.48 for row in rows], "bottom": [row + 0.48 for row in rows]}
        self._add_lanes(plot, indices, lanes, left=losses.low, right=losses.high)
        selected = [i == self.slices.run.selected for i in indices]
        plot.text(
            [losses.low] * len(rows),
            [row - 0.2 for row in rows],
            text=[
                self._name(i) + "  ✓ selected" * own
                for i, own in zip(indices, selected, strict=True)
            ],
            text_color=[SELECTED_COLOUR if own else INK for own in selected],
            text_font={"value": "system-ui"},
            text_font_size="12px",
            text_baseline="middle",
            x_offset=6,
        )
        for part in self._parts(indices):
            places, markers = self._marks(indices, part, losses)
            heights = [row + 0.22 for row in rows]
            if self._at(indices[0]).step:
                plot.line(places, heights, color=PART_COLOURS[part], alpha=0.35, line_width=1.5)
            plot.scatter(
                places,
                heights,
                marker=markers,
                size=MARKER_SIZES[part] + 2,
                color=PART_COLOURS[part],
                alpha=0.9,
            )
        legend = [key for key in self._legend(indices) if key.shape != "dashed"]
        return theme.finish(plot, title, legend, self._caption(indices, losses))

    def _heat_map(self, x_name: str, y_name: str) -> Chart:
        indices, part = self.slices.along(y_name, x_name), self.slices.judge
        xs, ys = ([self._at(i).settings[name] for i in indices] for name in (x_name, y_name))
        columns, rows = ({v: i for i, v in enumerate(sorted(set(own)))} for own in (xs, ys))
        across, up = SettingAxis.of(x_name, list(columns)), SettingAxis.of(y_name, list(rows))
        plot = theme.new_plot(across.title, up.title, x_range=across.bounds, y_range=up.bounds)
        across.label(plot.xaxis, plot.xgrid)
        up.label(plot.yaxis, plot.ygrid)
        values = [self.measure.of(self._at(i), part) for i in indices]
        low = min((value for value in values if value), default=1.0)
        high = min(max(value or low for value in values), low * self.measure.reach**0.4)
        high = max(high, 1.01 * low)

        def shade(value: float) -> float:
            # The root spends most colours near the best loss, where differences matter.
            return math.sqrt(max(math.log(max(value, low) / low), 0) / math.log(high / low))

        cells = {
            "left": [across.edges[columns[x]] for x in xs],
            "right": [across.edges[columns[x] + 1] for x in xs],
            "bottom": [up.edges[rows[y]] for y in ys],
            "top": [up.edges[rows[y] + 1] for y in ys],
            "shade": [math.nan if value is None else shade(value) for value in values],
        }
        colours = LinearColorMapper(palette=Viridis256[::-1], low=0, high=1, nan_color="#88888833")
        fill = {"field": "shade", "transform": colours}
        self._add_targets(plot, indices, cells, fill_color=fill, line_color=fill)
        for index, marker in (self.slices.shown, "circle"), (self.slices.run.selected, "star"):
            if index in indices:
                at = indices.index(index)
                x, y = across.places[columns[xs[at]]], up.places[rows[ys[at]]]
                plot.scatter(
                    [x], [y], marker=marker, size=14, fill_color="white", line_color="black"
                )
        bar: Any = ColorBar(color_mapper=colours, width=10, background_fill_color=None)
        bar.update(major_label_text_color=INK, major_tick_line_color=None)
        steps = [0, 0.25, 0.5, 0.75, 1]
        theme.set_ticks(bar, steps, [figure(low * (high / low) ** (s * s)) for s in steps])
        plot.add_layout(bar, "right")
        settings = f"{setting_name(y_name)} and {setting_name(x_name)}"
        title = f"{PART_NAMES[part]} {self.measure.label} by {settings}"
        caption = "Yellow is lowest; the darkest colour also stands for anything worse."
        return theme.finish(plot, title, [], f"{caption} ★ is selected, and ● is open.")

    def _add_lanes(
        self, plot: Any, indices: list[int], lanes: dict[str, Any], **edges: float
    ) -> None:
        """A strip behind each candidate: tinted by its diagnosis, and easy to click."""
        diagnoses = [self._at(i).diagnosis for i in indices]
        is_open = [i == self.slices.shown for i in indices]
        lanes["tint"] = [theme.DIAGNOSIS_COLOURS.get(own or "", INK) for own in diagnoses]
        lanes["strength"] = [
            0.1 * bool(d) + 0.1 * o for d, o in zip(diagnoses, is_open, strict=True)
        ]
        lanes["outline"] = [0.7 * own for own in is_open]
        style = {"fill_color": "tint", "fill_alpha": "strength", "hover_fill_alpha": 0.28}
        self._add_targets(
            plot, indices, lanes, line_color=INK, line_alpha="outline", **style, **edges
        )

    def _add_targets(
        self, plot: Any, indices: list[int], data: dict[str, Any], **style: Any
    ) -> None:
        """Rectangles that show scores on hover. The page opens the `candidate` that is clicked."""
        parts = self._parts(indices)
        data |= {"candidate": indices, "name": [self._name(i) for i in indices]}
        data |= {p: [figure(self.measure.of(self._at(i), p)) for i in indices] for p in parts}
        sides = {side: side for side in ("left", "right", "top", "bottom") if side in data}
        targets = plot.quad(source=ColumnDataSource(data), **sides, **style)
        targets.selection_glyph = targets.nonselection_glyph = None
        tooltips = [("Candidate", "@name"), *((PART_NAMES[part], f"@{part}") for part in parts)]
        plot.add_tools(
            HoverTool(renderers=[targets], tooltips=tooltips, point_policy="follow_mouse")
        )
        plot.add_tools(TapTool(renderers=[targets]))

    def _at(self, index: int) -> Candidate:
        return self.slices.run.candidates[index]

    def _name(self, index: int) -> str:
        candidate = self._at(index)
        if candidate.step:
            return theme.shorten(candidate.step.replace("`", ""), 84)
        if self.titles and (title := self.titles[index]):
            return theme.shorten(title, 64)
        name = theme.shorten(candidate.formula, 64)
        if (method := candidate.spec["solver"]["method"]) != "exact":
            name = f"{method}: {name}"
        if penalty := candidate.spec["penalty"]:
            return f"{penalty['kind'].replace('_', ' ')} λ = {figure(penalty['lambda'], 3)}: {name}"
        return name

    def _parts(self, indices: list[int]) -> list[PartName]:
        return [part for part in PART_NAMES if any(self._at(i).score(part) for i in indices)]

    def _values(self, indices: list[int], *parts: PartName) -> list[float]:
        values = (self.measure.of(self._at(i), part) for part in parts for i in indices)
        return [value for value in values if value is not None]

    def _loss_axis(self, indices: list[int]) -> LossAxis:
        values = self._values(indices, *PART_NAMES)
        best = min(self._values(indices, "cv", "test") or [max(values, default=1.0)])
        return LossAxis.fitting(values, best, self.measure.reach)

    def _axis_label(self, losses: LossAxis) -> str:
        return self.measure.label + (" (log scale)" if losses.is_log else "")

    def _marks(
        self, indices: list[int], part: PartName, losses: LossAxis
    ) -> tuple[list[float], list[str]]:
        values = [self.measure.of(self._at(i), part) for i in indices]
        places = [math.nan if value is None else losses.place(value) for value in values]
        off_scale = [
            value is not None and not losses.low <= value <= losses.high for value in values
        ]
        return places, ["triangle" if off else PART_MARKERS[part] for off in off_scale]

    def _legend(self, indices: list[int]) -> list[Key]:
        keys = [Key(PART_NAMES[p], PART_COLOURS[p], PART_MARKERS[p]) for p in self._parts(indices)]
        found = {self._at(i).diagnosis for i in indices}
        tints = theme.DIAGNOSIS_COLOURS.items()
        keys += [Key(name.capitalize(), colour, "band") for name, colour in tints if name in found]
        if self.slices.run.selected in indices:
            keys.append(Key("Selected", SELECTED_COLOUR, "dashed"))
        return keys

    def _caption(self, indices: list[int], losses: LossAxis) -> str:
        if all(losses.low <= value <= losses.high for value in self._values(indices, *PART_NAMES)):
            return ""
        return "▲ marks a loss that lies off the scale; the table has its value."
