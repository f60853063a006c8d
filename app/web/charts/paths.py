"""Coefficients along a λ path."""

import numpy as np
from bokeh.models import HoverTool

from app.core.features import ONES
from app.core.inference import standardised_paths
from app.core.model import LinearModel
from app.web.charts import theme
from app.web.charts.axes import SettingAxis
from app.web.charts.theme import INK, LEVEL_COLOURS, Chart, Key

MOST_PATHS = 200


def path_chart(model: LinearModel, position: int) -> Chart:
    strengths = np.array(model.strengths)
    order = np.argsort(strengths)
    paths = standardised_paths(model)[:, order]
    sizes = np.abs(paths).max(axis=1)
    shown = [i for i in np.argsort(-sizes, kind="stable")[:MOST_PATHS] if model.features[i] != ONES]
    across = SettingAxis.of("lambda", strengths[order].tolist())
    plot = theme.new_plot(across.title, "Coefficient × SD of its term", 300, x_range=across.bounds)
    across.label(plot.xaxis, plot.xgrid)
    colours = (LEVEL_COLOURS + [INK] * len(shown))[: len(shown)]
    source = {
        "xs": [across.places] * len(shown),
        "ys": [paths[i] for i in shown],
        "term": [model.names[i] for i in shown],
        "colour": colours,
        "alpha": [0.35 if colour == INK else 1 for colour in colours],
    }
    lines = plot.multi_line("xs", "ys", color="colour", alpha="alpha", line_width=2, source=source)
    plot.add_tools(HoverTool(renderers=[lines], tooltips=[("Term", "@term")], line_policy="interp"))
    plot.vspan(x=[np.log10(strengths[position])], line_color=INK, line_dash="dashed")
    named = zip(shown, LEVEL_COLOURS, strict=False)
    legend = [Key(theme.shorten(model.names[i], 40), colour, "line") for i, colour in named]
    if len(shown) > len(legend):
        legend.append(Key("Smaller terms", INK, "line"))
    return theme.finish(plot, "Coefficient paths", legend, "The dashed line is the open candidate.")
