"""Write an expression tree in another language. Each format fills in only its spellings."""

from abc import ABC, abstractmethod
from enum import IntEnum
from functools import reduce
from itertools import pairwise
from typing import ClassVar, NamedTuple

from app.core.export.recipe import Recipe
from app.core.formula import tree
from app.core.formula.expressions import COMPARISONS, CONSTANTS
from app.core.formula.tree import Node
from app.core.model import Input
from app.core.table import days_from_iso
from app.errors import ConflictError

LONGEST = 20_000_000  # characters; some languages repeat an argument, which nesting multiplies


class Binding(IntEnum):
    """How tightly a piece of code holds together. A sign binds differently in each language."""

    SIGNED = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Code(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM


class Language(ABC):
    """`functions` has a template for each function of one argument. Truth values are 1 and 0."""

    functions: ClassVar[dict[str, str]]
    brackets = "({})"
    times = " * "
    space = line_break = " "

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.inputs = {own.name: own for own in recipe.model.inputs}

    @abstractmethod
    def document(self) -> str: ...

    @abstractmethod
    def column(self, own: Input) -> Code:
        """Its text, its number, or its date in days since 1970."""

    @abstractmethod
    def text(self, value: str) -> str: ...

    @abstractmethod
    def compare(self, symbol: str, left: str, right: str, as_text: bool) -> Code: ...

    @abstractmethod
    def power(self, base: Code, exponent: Code) -> Code: ...

    @abstractmethod
    def extreme(self, function: str, parts: list[Node]) -> Code:
        """`min` or `max`."""

    def number(self, value: float) -> str:
        return repr(value)

    def call(self, function: str, argument: Code) -> Code:
        return Code(self.functions[function].format(argument.text))

    def divide(self, top: Code, bottom: Code) -> Code:
        parts = self.bracketed(top, Binding.PRODUCT), self.bracketed(bottom, Binding.POWER)
        return Code(f"{self.space}/{self.space}".join(parts), Binding.PRODUCT)

    def negate(self, code: Code) -> Code:
        return Code(f"-{self.bracketed(code, Binding.ATOM)}", Binding.SIGNED)

    def add(self, first: Code, others: list[tuple[str, Code]]) -> Code:
        gap = self.line_break if len(others) > 2 else self.space
        rest = (
            f"{gap}{sign}{self.space}{self.bracketed(own, Binding.PRODUCT)}" for sign, own in others
        )
        return Code(first.text + "".join(rest), Binding.SUM)

    def multiply(self, first: Code, second: Code) -> Code:
        # A leading sign means the same whether it is applied first or last.
        binding = Binding.SIGNED if first.binding == Binding.SIGNED else Binding.PRODUCT
        return Code(
            self.bracketed(first, binding) + self.times + self.bracketed(second, Binding.POWER),
            binding,
        )

    def bracketed(self, code: Code, least: Binding) -> str:
        return code.text if code.binding >= least else self.brackets.format(code.text)

    def literal(self, value: str | float) -> str:
        return self.text(value) if isinstance(value, str) else self.number(value)

    def write(self, node: Node) -> Code:
        code = self._write(tree.unwrap(node))
        self.check_length(code.text)
        return code

    def check_length(self, text: str) -> None:
        if len(text) > LONGEST:
            raise ConflictError("The model is too large to write in this format; try `json`.")

    def _write(self, node: Node) -> Code:
        match node:
            case tree.Number(value):
                return Code(self.number(value))
            case tree.Text(value):
                days = days_from_iso(value)
                return Code(self.number(days), Binding.SIGNED if days < 0 else Binding.ATOM)
            case tree.Name(name) if name in self.inputs:
                return self.column(self.inputs[name])
            case tree.Name(name):
                return Code(self.number(CONSTANTS[name]))
            case tree.Power(children=(tree.Name("e"), exponent)) if "e" not in self.inputs:
                return self.call("exp", self.write(exponent))
            case tree.Power(children=(base, exponent)):
                return self.power(self.write(base), self.write(exponent))
            case tree.Call("min" | "max" as function):
                return self.extreme(function, list(node.children))
            case tree.Call(function):
                return self.call(
                    "log" if function == "ln" else function, self.write(*node.children)
                )
            case tree.Unary("not"):
                return self._is_zero("==", self.write(*node.children))
            case tree.Unary("-"):
                return self.negate(self.write(*node.children))
            case tree.Chain(operators):
                return self._chain(operators, node.children)
        return self.write(*node.children)

    def _chain(self, operators: tuple[str, ...], children: tuple[Node, ...]) -> Code:
        if operators[0] in COMPARISONS:
            pairs = zip(operators, pairwise(children), strict=True)
            return self._product([self._comparison(symbol, *pair) for symbol, pair in pairs])
        first, *others = parts = list(map(self.write, children))
        if operators[0] == "and":
            return self._product([self._is_zero("!=", part) for part in parts])
        if operators[0] == "or":
            return self._is_zero("==", self._product([self._is_zero("==", own) for own in parts]))
        if operators[0] in "+-":
            return self.add(first, list(zip(operators, others, strict=True)))
        for sign, other in zip(operators, others, strict=True):
            first = self.multiply(first, other) if sign == "*" else self.divide(first, other)
        return first

    def _product(self, parts: list[Code]) -> Code:
        return reduce(self.multiply, parts)

    def _comparison(self, symbol: str, left: Node, right: Node) -> Code:
        sides = tree.unwrap(left), tree.unwrap(right)
        named = (self.inputs.get(own.name) for own in sides if isinstance(own, tree.Name))
        as_text = any(own and own.type == "category" for own in named)
        first, second = (
            self.text(own.value) if as_text and isinstance(own, tree.Text) else self.write(own).text
            for own in sides
        )
        return self.compare(symbol, first, second, as_text)

    def _is_zero(self, symbol: str, code: Code) -> Code:
        return self.compare(symbol, code.text, self.number(0.0), as_text=False)


def refuse_text_order(symbol: str, as_text: bool, place: str) -> None:
    if as_text and symbol not in {"==", "!="}:
        message = f"The model compares text with `{symbol}`, and {place} sorts text another way"
        raise ConflictError(f"{message}; compare with `==`, or export to `python`.")
