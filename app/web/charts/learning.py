"""Loss against the number of training rows."""

import math

from app.core.checks.learning_curve import LearningCurve
from app.core.results import PartName
from app.web.charts.axes import LossAxis
from app.web.charts.plot import Axis, Chart, Key, Plot
from app.web.charts.theme import PART_COLOURS, PART_MARKERS
from app.web.measures import PART_NAMES
from app.web.rendering import figure

REACH = 12


def learning_chart(curve: LearningCurve) -> Chart:
    rows = [max(point.rows, 1) for point in curve.points]
    series: dict[PartName, list[float | None]] = {
        "train": [point.train for point in curve.points],
        "cv": [point.held_out for point in curve.points],
    }
    values = [value for own in series.values() for value in own if value is not None]
    losses = LossAxis.fitting(values, series["cv"][-1] or max(values, default=1.0), REACH)
    bounds, ticks = (rows[0] / 1.15, rows[-1] * 1.15), [(float(n), f"{n:,}") for n in rows]
    across = Axis("Training rows (log scale)", "log", bounds, ticks, has_grid=False)
    plot = Plot(across, losses.axis("RMSE"), 270)
    for part, own in series.items():
        places = [math.nan if value is None else losses.place(value) for value in own]
        plot.add("line", x=rows, y=places, color=PART_COLOURS[part], line_width=2)
        plot.add(
            "scatter",
            x=rows,
            y=places,
            facts={"loss": [*map(figure, own)]},
            tooltips={"Rows": "@x{0,0}", PART_NAMES[part]: "@loss"},
            color=PART_COLOURS[part],
            marker=PART_MARKERS[part],
            size=8,
        )
    legend = [Key(PART_NAMES[part], PART_COLOURS[part], PART_MARKERS[part]) for part in series]
    return Chart("Learning curve", plot, legend, " ".join(n.message for n in curve.notes))
