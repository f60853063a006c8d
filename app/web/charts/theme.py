"""The colours that all charts share, and the labels of their ticks."""

import math

from app.core.verdict import number

INK = "#737b87"  # grey, to suit light and dark pages
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
PART_COLOURS = {"train": "#0072b2", "cv": "#e69f00", "test": "#cc79a7"}
PART_MARKERS = {"train": "circle", "cv": "square", "test": "diamond"}
LEVEL_COLOURS = [
    "#009e73",
    "#d55e00",
    "#7b61c9",
    "#56b4e9",
    "#a6761d",
    "#e7298a",
    "#8a9a00",
    "#1b6f8a",
]
DIAGNOSIS_COLOURS = {"underfitting": "#56b4e9", "overfitting": "#d55e00"}


def log_ticks(low: float, high: float, most: int = 7) -> list[float]:
    """Round values between two positive ones, as dense as fits."""
    decades = range(math.floor(math.log10(low)), min(math.ceil(math.log10(high)), 307) + 1)
    for steps in (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,):
        ticks = [v for d in decades for s in steps if low <= (v := float(f"{s}e{d}")) <= high]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most) or 1] or [low]


def tick_label(value: float) -> str:
    return f"{value:.2g}".replace("e+0", "e").replace("e+", "e") if value >= 1e6 else number(value)


def shorten(text: str, most: int) -> str:
    """Cut the middle, since formulas often differ at their end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - most // 2 + 1 :]}"
