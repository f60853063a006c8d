"""The expression tree, and its canonical text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from app.errors import FormulaError

# Anything beyond ASCII counts as a letter, so that vowel signs and symbols such as ℃ do too.
NAME_PATTERN = r"(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[A-Za-z0-9_.]|[^\x00-\x7f\s])*"


@dataclass(frozen=True, kw_only=True)
class Node:
    span: tuple[int, int]
    children: tuple["Node", ...] = ()


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Text(Node):
    value: str


@dataclass(frozen=True)
class Name(Node):
    name: str


@dataclass(frozen=True)
class Indexed(Node):
    """`Vm[state]`: a parameter for each level of its child."""

    name: str


@dataclass(frozen=True)
class Dot(Node):
    """Every other column."""


@dataclass(frozen=True)
class Call(Node):
    function: str


@dataclass(frozen=True)
class Group(Node):
    """Brackets, kept because they matter to what a term means."""


@dataclass(frozen=True)
class Unary(Node):
    operator: str


@dataclass(frozen=True)
class Power(Node):
    """Children: base, exponent."""


@dataclass(frozen=True)
class Chain(Node):
    """Operands joined by operators of one precedence. Flat, so that long sums are not deep."""

    operators: tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """Text from a spec and the field that held it, for errors that point at a place."""

    field: str
    text: str

    def error(self, node: Node, message: str) -> FormulaError:
        return FormulaError(self.field, message, self.text, node.span)

    def written(self, node: Node) -> str:
        return self.text[slice(*node.span)]


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from walk(child)


def names_in(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def unwrap(node: Node) -> Node:
    """The node inside any brackets and `I()`."""
    while isinstance(node, Group) or (isinstance(node, Call) and node.function == "I"):
        node = node.children[0]
    return node


def substitute(text: str, replacements: list[tuple[Node, str]]) -> str:
    """`text`, with other text in place of some nodes of its tree."""
    pieces, position = [], 0
    for node, replacement in sorted(replacements, key=lambda pair: pair[0].span):
        pieces += [text[position : node.span[0]], replacement]
        position = node.span[1]
    return "".join(pieces) + text[position:]


def quote(name: str) -> str:
    """A column's name as a formula must spell it."""
    if re.fullmatch(NAME_PATTERN, name) and name != "not":
        return name
    return "`" + name.replace("`", "``") + "`"


def quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def render(node: Node) -> str:
    """Canonical text: it identifies an expression, and parses back to the same tree."""
    parts = [render(child) for child in node.children]
    match node:
        case Number(value):
            return repr(value).removesuffix(".0")
        case Text(value):
            return quote_text(value)
        case Name(name):
            return quote(name)
        case Indexed(name):
            return f"{quote(name)}[{parts[0]}]"
        case Call(function):
            return f"{function}({', '.join(parts)})"
        case Group():
            return f"({parts[0]})"
        case Unary(operator):
            return f"not {parts[0]}" if operator == "not" else operator + parts[0]
        case Power():
            return "^".join(parts)
        case Chain(operators):
            rest = (f" {op} {part}" for op, part in zip(operators, parts[1:], strict=True))
            return parts[0] + "".join(rest)
    return "."
