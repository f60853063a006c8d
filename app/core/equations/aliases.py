"""Waves that are too fast for their points.

If a wave's argument moves by s between evenly spaced points, so might it by ±s plus any number of
periods. The points cannot tell these apart, and the one under half a period is meant.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.equations.curve import Curve, Points
from app.core.equations.program import PERIODS


class Alias(NamedTuple):
    """A wave's parameters, and the share of its speed that would give the same points."""

    parameters: set[int]
    share: float


def aliases(curve: Curve, theta: Floats, points: Points) -> Iterator[Alias]:
    parameters = curve.parameters(theta[None], points)
    for wave in (op for op in curve.program.root.walk() if op.kind in PERIODS):
        (argument,), period = wave.parts, PERIODS[wave.kind]
        for place in argument.leaves("input"):
            gaps = np.diff(np.unique(points.inputs[place]))
            if not len(gaps):
                continue
            moved = [own + gaps.min() * (i == place) for i, own in enumerate(points.inputs)]
            here, there = (argument.run(parameters, own)[0] for own in (points.inputs, moved))
            turns = np.abs(there - here) / period
            # Each level of a category may have a speed of its own.
            for own in np.unique(turns[turns > 0.5].round(6))[: len(theta)].tolist():
                if (slowest := abs(own - np.round(own))) > 0:
                    yield Alias(argument.leaves("parameter"), slowest / own)
