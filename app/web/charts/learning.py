"""Loss against the number of training rows."""

import math

from bokeh.models import HoverTool

from app.core.checks.learning_curve import LearningCurve
from app.core.results import PartName
from app.web.charts import theme
from app.web.charts.axes import LossAxis
from app.web.charts.theme import PART_COLOURS, PART_MARKERS, Chart, Key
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
    plot = theme.new_plot(
        "Training rows (log scale)",
        "RMSE (log scale)" if losses.is_log else "RMSE",
        270,
        x_axis_type="log",
        x_range=(rows[0] / 1.15, rows[-1] * 1.15),
        y_axis_type=losses.kind,
        y_range=(losses.low, losses.high),
    )
    losses.label(plot.yaxis, plot.ygrid)
    theme.set_ticks(plot.xaxis, rows, [f"{count:,}" for count in rows])
    plot.xgrid.visible = False
    for part, own in series.items():
        places = [math.nan if value is None else losses.place(value) for value in own]
        source = {"rows": rows, "place": places, "loss": [*map(figure, own)]}
        style = {"source": source, "color": PART_COLOURS[part]}
        plot.line("rows", "place", line_width=2, **style)
        marks = plot.scatter("rows", "place", marker=PART_MARKERS[part], size=8, **style)
        tooltips = [("Rows", "@rows{0,0}"), (PART_NAMES[part], "@loss")]
        plot.add_tools(HoverTool(renderers=[marks], tooltips=tooltips))
    legend = [Key(PART_NAMES[part], PART_COLOURS[part], PART_MARKERS[part]) for part in series]
    return theme.finish(plot, "Learning curve", legend, " ".join(n.message for n in curve.notes))
