"""An equation with its levels known: a function of one vector θ, with a slot for each value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, Integers
from app.core.equations.program import Program
from app.core.features import level_codes
from app.core.sample import Block
from app.core.survey import Levels


class Points(NamedTuple):
    """Some rows, as an equation reads them. `root_weights` are the square roots of the weights."""

    size: int
    inputs: list[Floats]
    codes: dict[str, Integers]
    target: Floats
    root_weights: Floats | None

    def weighted(self, values: Floats) -> Floats:
        return values if self.root_weights is None else values * self.root_weights


class Curve:
    """`owners` gives each slot its parameter."""

    def __init__(self, program: Program, levels: Mapping[str, Levels]) -> None:
        self.program, self.levels = program, levels
        self.names: list[str] = []
        self._starts, owners = [], []
        for j, (name, by) in enumerate(program.parameters):
            names = [f"{name}[{label}]" for label in levels[by].labels] if by else [name]
            self._starts.append(len(self.names))
            self.names += names
            owners += [j] * len(names)
        self.owners = np.array(owners)

    def slots(self, name: str) -> list[int]:
        """`Vm[a]` is one slot, and `Vm` all of that parameter's."""
        bare = [self.program.parameters[j].name for j in self.owners]
        return [i for i, own in enumerate(self.names) if name in (own, bare[i])]

    def read(self, block: Block, target: str | None = None) -> Points:
        categories = {by for _, by in self.program.parameters if by}
        weights = block.weights if target else None
        return Points(
            block.size,
            [block.values(text) for text in self.program.inputs],
            {by: level_codes(by, self.levels, block) for by in categories},
            block.values(target) if target else np.zeros(0),
            None if weights is None else np.sqrt(weights),
        )

    def values(self, thetas: Floats, points: Points) -> Floats:
        """Shape (S, rows), for `thetas` of shape (S, slots)."""
        value, _ = self.program.run(self.parameters(thetas, points), points.inputs)
        shape = len(thetas), points.size
        full: Floats = value if np.shape(value) == shape else value + np.zeros(shape)
        return full

    def linearise(self, thetas: Floats, points: Points, slots: Sequence[int]) -> Floats:
        """Shape (S, len(slots) + 1, rows): the derivative by each of `slots`, then the value."""
        wanted = set(self.owners[list(slots)].tolist())
        value, slopes = self.program.run(self.parameters(thetas, points), points.inputs, wanted)
        found = np.empty((len(thetas), len(slots) + 1, points.size))
        for row, slot in enumerate(slots):
            owner = self.owners[slot]
            found[:, row] = slopes.get(owner, 0.0)
            if by := self.program.parameters[owner].by:
                found[:, row, points.codes[by] != slot - self._starts[owner]] = 0
        if not np.isfinite(found[:, :-1].sum()):
            # Infinity times zero, where a saturated curve is flat.
            np.nan_to_num(found[:, :-1], copy=False, posinf=0, neginf=0)
        found[:, -1] = value
        return found

    def slopes(self, theta: Floats, block: Block) -> Floats:
        """Shape (slots, rows)."""
        found: Floats = self.linearise(theta[None], self.read(block), range(len(theta)))[0, :-1]
        return found

    def parameters(self, thetas: Floats, points: Points) -> list[Floats]:
        """Each one's values, of shape (S, 1), or (S, rows) if it goes by level."""
        pairs = zip(self._starts, self.program.parameters, strict=True)
        return [
            thetas[:, start + points.codes[by].clip(min=0)] if by else thetas[:, start, None]
            for start, (_, by) in pairs
        ]
