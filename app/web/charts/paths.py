"""Coefficients along a λ path."""

import numpy as np

from app.core.features import ONES
from app.core.inference import standardised_paths
from app.core.model import LinearModel
from app.web.charts.axes import SettingAxis
from app.web.charts.plot import Axis, Chart, Key, Plot
from app.web.charts.theme import INK, LEVEL_COLOURS, shorten

MOST_PATHS = 200


def path_chart(model: LinearModel, position: int) -> Chart:
    strengths = np.array(model.strengths)
    order = np.argsort(strengths)
    paths = standardised_paths(model)[:, order]
    sizes = np.abs(paths).max(axis=1)
    shown = [i for i in np.argsort(-sizes, kind="stable")[:MOST_PATHS] if model.features[i] != ONES]
    across = SettingAxis.of("lambda", strengths[order].tolist())
    plot = Plot(across.axis(), Axis("Coefficient × SD of its term"), 300)
    colours = (LEVEL_COLOURS + [INK] * len(shown))[: len(shown)]
    plot.add(
        "multi_line",
        xs=[across.places] * len(shown),
        ys=paths[shown],
        facts={"term": [model.names[i] for i in shown]},
        tooltips={"Term": "@term"},
        color=colours,
        alpha=[0.35 if colour == INK else 1 for colour in colours],
        line_width=2,
    )
    place = across.places[order.tolist().index(position)]
    plot.add("vspan", x=[place], line_color=INK, line_dash="dashed")
    named = zip(shown, LEVEL_COLOURS, strict=False)
    legend = [Key(shorten(model.names[i], 40), colour, "line") for i, colour in named]
    if len(shown) > len(legend):
        legend.append(Key("Smaller terms", INK, "line"))
    return Chart("Coefficient paths", plot, legend, "The dashed line is the open candidate.")
