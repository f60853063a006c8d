"""The left side of a formula: a response, and the transform that it is fitted under."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.core.arrays import Floats
from app.core.formula import tree
from app.core.formula.expressions import ARITHMETIC, columns_in, evaluate
from app.core.formula.tree import Node
from app.core.table import Table

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Step:
    """`undone` is the inverse in the formula language, with `{}` for its argument."""

    forward: Function
    inverse: Function
    slope: Function
    undone: str


_LOG = Step(np.log, np.exp, lambda y: 1 / y, "exp({})")
INVERTIBLE = {
    "log": _LOG,
    "ln": _LOG,
    "log10": Step(np.log10, lambda z: 10.0**z, lambda y: 1 / (y * np.log(10)), "10^({})"),
    "log2": Step(np.log2, np.exp2, lambda y: 1 / (y * np.log(2)), "2^({})"),
    "log1p": Step(np.log1p, np.expm1, lambda y: 1 / (1 + y), "exp({}) - 1"),
    "exp": Step(np.exp, np.log, np.exp, "log({})"),
    "sqrt": Step(
        np.sqrt, lambda z: np.maximum(z, 0) ** 2, lambda y: 0.5 / np.sqrt(y), "max({}, 0)^2"
    ),
}


@dataclass(frozen=True)
class Target:
    """`text` is what least squares fits. Scores and predictions are in units of `response`."""

    text: str
    response: str
    steps: tuple[Step, ...]  # from the response outwards

    def back_transform(self, fitted: Floats) -> Floats:
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                fitted = step.inverse(fitted)
        return fitted

    def transform(self, response: Floats) -> Floats:
        """NaN where the transform is undefined, or could not be undone."""
        with np.errstate(all="ignore"):
            for step in self.steps:
                response = step.forward(response)
        return response

    def log_jacobian(self, response: Floats) -> Floats:
        """log |d transform / d response| for each row."""
        total = np.zeros(len(response))
        with np.errstate(all="ignore"):
            for step in self.steps:
                total += np.log(np.abs(step.slope(response)))
                response = step.forward(response)
        return total


def read_target(node: Node, table: Table) -> Target:
    """Peel invertible steps off `node`. What is left, usually one column, is the response."""
    text = tree.render(tree.unwrap(node))
    steps: list[Step] = []
    while peeled := _peel(node := tree.unwrap(node), table):
        node, inner_steps = peeled
        steps = inner_steps + steps
    return Target(text, tree.render(node), tuple(steps))


def _peel(node: Node, table: Table) -> tuple[Node, list[Step]] | None:
    varying = [i for i, child in enumerate(node.children) if columns_in(child, table)]
    if len(varying) != 1:
        return None
    position = varying[0]
    inner = node.children[position]

    def constant(part: Node) -> Any:
        return np.float64(evaluate(part, table, slice(0)))

    match node:
        case tree.Call(function) if function in INVERTIBLE:
            return inner, [INVERTIBLE[function]]
        case tree.Unary("-"):
            return inner, [_arithmetic("*", -1.0)]
        case tree.Power(children=(_, exponent)) if position == 0:
            return inner, [_power(constant(exponent))]
        case tree.Chain(operators) if operators[0] in ARITHMETIC:
            symbols = ("+" if operators[0] in "+-" else "*", *operators)
            own = {"-": [_arithmetic("*", -1.0)], "/": [_power(-1.0)]}.get(symbols[position], [])
            others = (i for i in range(len(symbols)) if i != position)
            return inner, own + [
                _arithmetic(symbols[i], constant(node.children[i])) for i in others
            ]
    return None


def _arithmetic(symbol: str, constant: float) -> Step:
    opposite = {"+": "-", "-": "+", "*": "/", "/": "*"}[symbol]
    return Step(
        lambda y: ARITHMETIC[symbol](y, constant),
        lambda z: ARITHMETIC[opposite](z, constant),
        lambda y: 1.0 if symbol in "+-" else ARITHMETIC[symbol](1.0, constant),
        f"({{}}) {opposite} ({float(constant)!r})",
    )


def _power(exponent: float) -> Step:
    def slope(y: Any) -> Any:
        return exponent * y ** (exponent - 1)

    root = np.divide(1.0, exponent) if exponent else np.nan
    power = f"({float(root)!r})"
    if exponent % 2 == 1:
        undone = f"(2*(({{0}}) > 0) - 1)*abs({{0}})^{power}" if exponent != -1 else "1/({})"
        return Step(lambda y: y**exponent, lambda z: np.sign(z) * np.abs(z) ** root, slope, undone)
    # Any other power can be undone only for values that are not negative.
    return Step(
        lambda y: np.where(y < 0, np.nan, y) ** exponent,
        lambda z: np.maximum(z, 0) ** root,
        slope,
        f"max({{}}, 0)^{power}",
    )
