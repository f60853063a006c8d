"""Fit growth in a far-off input, such as a year, as if it were measured from nearby.

b·exp(k·x) is b'·exp(k·(x - x₀)), with b = b' / exp(k·x₀). As written, b can be 1e200, and changes
by decades with the least change in k, so no draw finds it and descent crawls. b' is of plain size.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats
from app.core.equations.curve import Curve
from app.core.equations.program import Program, parameter_nodes
from app.core.formula import tree
from app.core.formula.expressions import evaluate
from app.core.formula.grammar import expression
from app.core.formula.tree import Node
from app.core.table import Column, ColumnSummary, Table

FAR = 5  # times an input's range, from zero; nearer in, the equation as written fits faster


class Growth(NamedTuple):
    """`factor` is exponential in `column`, and the parameter `scale` can absorb any multiple of it.

    `power` is -1 if one of the two divides and the other multiplies, and else 1.
    """

    scale: str
    factor: Program
    column: tree.Name
    power: int


def growths(program: Program) -> list[Growth]:
    root, columns = expression(program.text), program.columns
    uses = Counter(own for _, own in parameter_nodes(root, columns))
    found: dict[tuple[int, int], Growth] = {}
    for node in tree.walk(root):
        parts = list(_factors(node))
        scales = [
            (own, power)
            for part, power in parts
            for leaf, own in parameter_nodes(part, columns)
            if leaf is part and uses[own] == 1
        ]
        for part, power in parts if scales else []:
            if column := _grows_with(part, columns):
                factor = Program(tree.render(part), columns)
                for scale, theirs in scales:
                    if factor.parameters and all(
                        by in {None, scale.by} for _, by in factor.parameters
                    ):
                        growth = Growth(scale.name, factor, column, power * theirs)
                        found.setdefault(column.span, growth)
    return list(found.values())


def far_origin(values: Floats) -> float | None:
    """The end nearest zero, if the values are far off."""
    nearest = float(values[np.abs(values).argmin()])
    return nearest if abs(nearest) > FAR * np.ptp(values) > 0 else None


class Recentred:
    """`origins` has one for each column of `moved`. `nearby` has the same slots as `curve`."""

    def __init__(self, curve: Curve, moved: list[Growth], origins: Mapping[str, float]) -> None:
        self._moved, self._origins, program = moved, origins, curve.program
        changes: list[tuple[Node, str]] = [
            (own.column, f"({tree.quote(own.column.name)} - {origins[own.column.name]!r})")
            for own in moved
        ]
        text = tree.substitute(program.text, changes)
        self.nearby = Curve(Program(text, program.columns), curve.levels)

    def as_written(self, theta: Floats) -> Floats:
        """The parameters that give the same curve in the user's equation."""
        slots, written = self.nearby.slots, theta.copy()
        for scale, factor, column, power in self._moved:
            origin = Table(1, {column.name: _number(column.name, self._origins[column.name])})
            inputs = [evaluate(expression(text), origin, slice(None)) for text in factor.inputs]
            value, _ = factor.run([theta[slots(name)] for name, _ in factor.parameters], inputs)
            written[slots(scale)] /= value**power
        return written


def _number(name: str, value: float) -> Column:
    return Column(ColumnSummary(name=name, type="number"), np.array([value]))


def _factors(node: Node, power: int = 1) -> Iterator[tuple[Node, int]]:
    """The parts of a product, each with -1 if it divides. Signs are ignored."""
    match node := tree.unwrap(node):
        case tree.Unary("-" | "+"):
            yield from _factors(node.children[0], power)
        case tree.Chain(operators) if operators[0] in "*/":
            for sign, child in zip(("*", *operators), node.children, strict=True):
                yield from _factors(child, power if sign == "*" else -power)
        case _:
            yield node, power


def _grows_with(node: Node, columns: Collection[str]) -> tree.Name | None:
    """The only column in `node`, if `node` is a power whose exponent is a multiple of it."""
    if not (
        isinstance(node, tree.Power) or (isinstance(node, tree.Call) and node.function == "exp")
    ):
        return None
    indexes = [own.children[0] for own in tree.walk(node) if isinstance(own, tree.Indexed)]
    match [
        n
        for n in tree.walk(node)
        if isinstance(n, tree.Name) and n.name in columns and n not in indexes
    ]:
        case [column] if (column, 1) in _factors(node.children[-1]):
            return column
    return None
