"""Loss against formula, against one swept setting, and against two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from app.core.results import Candidate, PartName
from app.core.verdict import describe_settings, setting_name
from app.web.charts import theme
from app.web.charts.axes import LossAxis, SettingAxis
from app.web.charts.plot import Axis, Chart, Key, Plot
from app.web.charts.theme import INK, PART_COLOURS, PART_MARKERS
from app.web.measures import PART_NAMES, Measure
from app.web.rendering import figure
from app.web.slices import Slices

SELECTED_COLOUR = "#009e73"
MARKER_SIZES = {"train": 9, "cv": 8, "test": 13}
HEAT = np.array([[253, 231, 37], [94, 201, 98], [33, 145, 140], [59, 82, 139], [68, 1, 84]])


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
        plot = Plot(across.axis(), losses.axis(self.measure.label))
        lanes = {"left": across.edges[:-1], "right": across.edges[1:]}
        self._add_lanes(plot, indices, **lanes, bottom=losses.low, top=losses.high)
        for part in self._parts(indices):
            places, markers = self._marks(indices, part, losses)
            colour = PART_COLOURS[part]
            plot.add("line", x=across.places, y=places, color=colour, line_width=2)
            usual = MARKER_SIZES[part] if len(indices) <= 30 else 0
            size = [usual if marker == PART_MARKERS[part] else usual or 5 for marker in markers]
            plot.add("scatter", x=across.places, y=places, marker=markers, size=size, color=colour)
        if self.slices.run.selected in indices:
            place = across.places[indices.index(self.slices.run.selected)]
            plot.add(
                "vspan", x=[place], line_color=SELECTED_COLOUR, line_dash="dashed", line_width=2
            )
        fixed = {k: v for k, v in self.slices.candidate.settings.items() if k != name}
        title = f"Loss against {setting_name(name)}" + (
            f", at {describe_settings(fixed)}" * bool(fixed)
        )
        return Chart(title, plot, self._legend(indices), self._caption(indices, losses))

    def by_formula(self, indices: list[int], title: str) -> Chart:
        losses, rows = self._loss_axis(indices), list(range(len(indices)))
        down = Axis(None, bounds=(len(indices) - 0.5, -0.5), has_grid=False)
        plot = Plot(losses.axis(self.measure.label), down, height=70 + 42 * len(indices))
        lanes = {"top": [row - 0.48 for row in rows], "bottom": [row + 0.48 for row in rows]}
        self._add_lanes(plot, indices, **lanes, left=losses.low, right=losses.high)
        selected = [i == self.slices.run.selected for i in indices]
        plot.add(
            "text",
            x=[losses.low] * len(rows),
            y=[row - 0.2 for row in rows],
            text=[
                self._name(i) + "  ✓ selected" * own
                for i, own in zip(indices, selected, strict=True)
            ],
            text_color=[SELECTED_COLOUR if own else INK for own in selected],
            text_font="system-ui",
            text_font_size="12px",
            text_baseline="middle",
            x_offset=6,
        )
        for part in self._parts(indices):
            places, markers = self._marks(indices, part, losses)
            heights = [row + 0.22 for row in rows]
            add = partial(plot.add, x=places, y=heights, color=PART_COLOURS[part])
            if self._at(indices[0]).step:
                add("line", alpha=0.35, line_width=1.5)
            add("scatter", marker=markers, size=MARKER_SIZES[part] + 2, alpha=0.9)
        legend = [key for key in self._legend(indices) if key.shape != "dashed"]
        return Chart(title, plot, legend, self._caption(indices, losses))

    def _heat_map(self, x_name: str, y_name: str) -> Chart:
        indices, part = self.slices.along(y_name, x_name), self.slices.judge
        xs, ys = ([self._at(i).settings[name] for i in indices] for name in (x_name, y_name))
        columns, rows = ({v: i for i, v in enumerate(sorted(set(own)))} for own in (xs, ys))
        across, up = SettingAxis.of(x_name, list(columns)), SettingAxis.of(y_name, list(rows))
        plot = Plot(across.axis(), up.axis())
        values = [self.measure.of(self._at(i), part) for i in indices]
        low = min((value for value in values if value), default=1.0)
        high = min(max(value or low for value in values), low * self.measure.reach**0.4)
        high = max(high, 1.01 * low)

        def colour(value: float | None) -> str:
            if value is None:
                return "#88888833"
            # The root spends most colours near the best loss, where differences matter.
            shade = math.sqrt(math.log(max(value, low) / low) / math.log(high / low))
            channels = (np.interp(shade, np.linspace(0, 1, len(HEAT)), own) for own in HEAT.T)
            return "#" + "".join(f"{round(own):02x}" for own in channels)

        cells: dict[str, Any] = {
            "left": [across.edges[columns[x]] for x in xs],
            "right": [across.edges[columns[x] + 1] for x in xs],
            "bottom": [up.edges[rows[y]] for y in ys],
            "top": [up.edges[rows[y] + 1] for y in ys],
        }
        self._add_targets(plot, indices, color=[*map(colour, values)], **cells)
        for index, marker in (self.slices.shown, "circle"), (self.slices.run.selected, "star"):
            if index in indices:
                at = indices.index(index)
                x, y = across.places[columns[xs[at]]], up.places[rows[ys[at]]]
                plot.add(
                    "scatter",
                    x=[x],
                    y=[y],
                    marker=marker,
                    size=14,
                    color="white",
                    line_color="black",
                )
        steps = low * (high / low) ** (np.linspace(0, 1, len(HEAT)) ** 2)
        legend = [Key(figure(step), colour(step), "square") for step in steps.tolist()]
        settings = f"{setting_name(y_name)} and {setting_name(x_name)}"
        title = f"{PART_NAMES[part]} {self.measure.label} by {settings}"
        caption = "Yellow is lowest; the darkest colour also stands for anything worse."
        return Chart(title, plot, legend, f"{caption} ★ is selected, and ● is open.")

    def _add_lanes(self, plot: Plot, indices: list[int], **sides: Any) -> None:
        """A strip behind each candidate: tinted by its diagnosis, and easy to click."""
        diagnoses = [self._at(i).diagnosis for i in indices]
        is_open = np.equal(indices, self.slices.shown)
        self._add_targets(
            plot,
            indices,
            fill_color=[theme.DIAGNOSIS_COLOURS.get(own or "", INK) for own in diagnoses],
            fill_alpha=0.1 * is_open + [0.1 * bool(own) for own in diagnoses],
            hover_fill_alpha=0.28,
            line_color=INK,
            line_alpha=0.7 * is_open,
            **sides,
        )

    def _add_targets(self, plot: Plot, indices: list[int], **attributes: Any) -> None:
        """Rectangles that show scores on hover, and open their candidate on a click."""
        parts = self._parts(indices)
        facts: dict[str, Any] = {"candidate": indices, "name": [self._name(i) for i in indices]}
        facts |= {p: [figure(self.measure.of(self._at(i), p)) for i in indices] for p in parts}
        tooltips = {"Candidate": "@name"} | {PART_NAMES[part]: f"@{part}" for part in parts}
        plot.add("quad", facts=facts, tooltips=tooltips, **attributes)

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
