"""An equation's right side, compiled, and evaluated with exact derivatives in forward mode."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from app.core.formula import tree
from app.core.formula.expressions import COMPARISONS, FUNCTIONS, LOGIC, evaluate
from app.core.formula.grammar import expression
from app.core.formula.tree import Node
from app.core.table import Table

Slopes = dict[int, Any]  # the derivative by each parameter that matters

# Each is given the argument and the function's value there.
DERIVATIVES: dict[str, Callable[[Any, Any], Any]] = {
    "log": lambda x, _: 1 / x,
    "ln": lambda x, _: 1 / x,
    "log10": lambda x, _: 1 / (x * np.log(10)),
    "log2": lambda x, _: 1 / (x * np.log(2)),
    "log1p": lambda x, _: 1 / (1 + x),
    "exp": lambda _, value: value,
    "sqrt": lambda _, value: 0.5 / value,
    "abs": lambda x, _: np.sign(x),
    "sin": lambda x, _: np.cos(x),
    "cos": lambda x, _: -np.sin(x),
    "tan": lambda _, value: 1 + value * value,
    "arctan": lambda x, _: 1 / (1 + x * x),
    "tanh": lambda _, value: 1 - value * value,
}
PERIODS = {"sin": 2 * np.pi, "cos": 2 * np.pi, "tan": np.pi}


class Parameter(NamedTuple):
    name: str
    by: str | None = None  # the category that it has one value for each level of


class Op(NamedTuple):
    """`kind` is number, input, parameter, sum, product, power, test, or a function's name.

    `detail` is the number, the input's or parameter's position, or the operators.
    """

    kind: str
    detail: Any = None
    parts: tuple["Op", ...] = ()

    def walk(self) -> Iterator["Op"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def leaves(self, kind: str) -> set[int]:
        """The positions of the inputs, or of the parameters, within it."""
        return {op.detail for op in self.walk() if op.kind == kind}

    def run(
        self, parameters: Sequence[Any], inputs: Sequence[Any], wanted: Collection[int] = ()
    ) -> tuple[Any, Slopes]:
        if self.kind == "parameter":
            return parameters[self.detail], {self.detail: 1.0} if self.detail in wanted else {}
        if not self.parts:
            return (inputs[self.detail] if self.kind == "input" else self.detail), {}
        return _apply(self, [part.run(parameters, inputs, wanted) for part in self.parts])


def parameter_nodes(node: Node, columns: Collection[str]) -> Iterator[tuple[Node, Parameter]]:
    """Every name that is not a column, `pi`, or `e` as the base of a power."""
    children = node.children
    match node:
        case tree.Name(name) if name not in columns and name != "pi":
            yield node, Parameter(name)
        case tree.Indexed(name):
            yield node, Parameter(name, tree.render(children[0]))
            return
        case tree.Power(children=(tree.Name("e"), exponent)):
            children = (exponent,)
    for child in children:
        yield from parameter_nodes(child, columns)


class Program:
    """`inputs` are the largest parts that have no parameter, which are worked out only once."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self.text, self.columns = text, columns
        found = dict.fromkeys(own for _, own in parameter_nodes(expression(text), columns))
        self.parameters = list(found)
        self.inputs: list[str] = []
        self.root = self._compile(expression(text))

    def _compile(self, node: Node) -> Op:
        node = tree.unwrap(node)
        first = next(parameter_nodes(node, self.columns), None)
        if first is None:
            if not any(name in self.columns for name in tree.names_in(node)):
                return Op("number", np.float64(evaluate(node, Table(0, {}), slice(0))))
            if (text := tree.render(node)) not in self.inputs:
                self.inputs.append(text)
            return Op("input", self.inputs.index(text))
        if first[0] is node:
            return Op("parameter", self.parameters.index(first[1]))
        match node:
            case tree.Power(children=(tree.Name("e"), exponent)) if "e" not in self.columns:
                return Op("exp", None, (self._compile(exponent),))
        parts = tuple(map(self._compile, node.children))
        match node:
            case tree.Call(function):
                return Op(function, None, parts)
            case tree.Unary("not"):
                return Op("test", ("==",), (*parts, Op("number", 0.0)))
            case tree.Unary(sign):
                return Op("sum", (sign,), parts)
            case tree.Chain(operators) if operators[0] in "+-":
                return Op("sum", ("+", *operators), parts)
            case tree.Chain(operators) if operators[0] in "*/":
                return Op("product", ("*", *operators), parts)
            case tree.Chain(operators):
                return Op("test", operators, parts)
        return Op("power", None, parts)

    def linear_parameters(self, among: Sequence[int]) -> list[int]:
        """The largest set found that the equation is linear in, jointly."""
        best: list[int] = []
        alone = [j for j in among if _degree(self.root, {j}) <= 1]
        for first in range(min(len(alone), 8)):
            chosen: list[int] = []
            for j in alone[first:] + alone[:first]:
                chosen += [j] if _degree(self.root, {*chosen, j}) <= 1 else []
            best = max(best, chosen, key=len)
        return sorted(best)

    def run(
        self, parameters: Sequence[Any], inputs: Sequence[Any], wanted: Collection[int] = ()
    ) -> tuple[Any, Slopes]:
        """The value, and its derivative by each `wanted` parameter. Arrays broadcast."""
        with np.errstate(all="ignore"):
            return self.root.run(parameters, inputs, wanted)


def _degree(op: Op, parameters: set[int]) -> int:
    """0 if free of them, 1 if linear in them, and more otherwise."""
    degrees = [_degree(part, parameters) for part in op.parts]
    if op.kind == "parameter":
        return int(op.detail in parameters)
    if op.kind == "sum":
        return max(degrees)
    if op.kind == "product":
        return sum(
            d * (1 if sign == "*" else 2) for d, sign in zip(degrees, op.detail, strict=True)
        )
    return 2 * any(degrees)


def _apply(op: Op, parts: list[tuple[Any, Slopes]]) -> tuple[Any, Slopes]:
    (value, slopes), values = parts[0], [own for own, _ in parts]
    if op.kind == "sum":
        if op.detail[0] == "-":
            value, slopes = -value, _chain((slopes, -1.0))
        for sign, (other, theirs) in zip(op.detail[1:], parts[1:], strict=True):
            value = value + other if sign == "+" else value - other
            slopes = _chain((slopes, None), (theirs, None if sign == "+" else -1.0))
    elif op.kind == "product":
        for sign, (other, theirs) in zip(op.detail[1:], parts[1:], strict=True):
            if sign == "*":
                value, slopes = value * other, _chain((slopes, other), (theirs, value))
            else:
                value = value / other
                inverse = 1 / other if slopes or theirs else None
                slopes = _chain((slopes, inverse), (theirs, -value * inverse if theirs else None))
    elif op.kind == "power":
        value, slopes = _power(*parts)
    elif op.kind == "test":
        if op.detail[0] in LOGIC:
            return reduce(LOGIC[op.detail[0]], values), {}
        pairs = zip(op.detail, pairwise(values), strict=True)
        return reduce(np.multiply, (1.0 * COMPARISONS[sign](*pair) for sign, pair in pairs)), {}
    elif op.kind in {"min", "max"}:
        value, slopes, taken = FUNCTIONS[op.kind](*values), {}, np.False_
        for own, theirs in parts:
            slopes = _chain((slopes, None), (theirs, 1.0 * ((own == value) & ~taken)))
            taken = taken | (own == value)
    else:
        value = FUNCTIONS[op.kind](values[0])
        slopes = _chain((slopes, DERIVATIVES[op.kind](values[0], value))) if slopes else {}
    return value, slopes


def _power(base: tuple[Any, Slopes], exponent: tuple[Any, Slopes]) -> tuple[Any, Slopes]:
    (x, of_base), (k, of_exponent) = base, exponent
    value = x**k
    # At a base of zero, as with a zero dose, both derivatives tend to zero where they matter.
    by_base = np.where(x == 0, 1.0 * (k == 1), k * value / x) if of_base else None
    by_exponent = value * np.log(np.where(x == 0, 1.0, x)) if of_exponent else None
    return value, _chain((of_base, by_base), (of_exponent, by_exponent))


def _chain(*terms: tuple[Slopes, Any]) -> Slopes:
    """The sum of each set of slopes times its factor, where None stands for 1."""
    total: Slopes = {}
    for slopes, factor in terms:
        for j, slope in slopes.items():
            if factor is not None:
                slope = factor if isinstance(slope, float) and slope == 1 else slope * factor
            total[j] = total[j] + slope if j in total else slope
    return total
