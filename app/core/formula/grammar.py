"""Text to expression tree. Formula text is never run as code."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from app.core.formula import tree
from app.core.formula.tree import Node, Source
from app.core.limits import Limits
from app.errors import FormulaError, SpecError

GRAMMAR = rf"""
formula: expression (TILDE | EQUALS) expression
bare: expression

?expression: conjunction | conjunction (OR conjunction)+ -> chain
?conjunction: negation | negation (AND negation)+ -> chain
?negation: comparison | NOT negation -> unary
?comparison: sum | sum (COMPARE sum)+ -> chain
?sum: product | product (SIGN product)+ -> chain
?product: signed | signed (TIMES signed)+ -> chain
?signed: interaction | SIGN signed -> unary
?interaction: raised | raised (COLON raised)+ -> chain
?raised: atom | atom _CARET exponent -> power
?exponent: raised | SIGN exponent -> unary
?atom: NUMBER -> number
     | TEXT -> text
     | (NAME | QUOTED) -> name
     | NAME "[" expression CLOSE_INDEX -> indexed
     | DOT -> dot
     | NAME OPEN expression ("," expression)* CLOSE -> call
     | OPEN expression CLOSE -> group

TILDE: "~"
EQUALS: "="
OR: /or\b|\|\|?/
AND: /and\b|&&?/
NOT.2: /not(?=[\s(`])|!(?!=)/
COMPARE.2: /[<>=!]=|[<>]/
SIGN: /[+-]/
TIMES: /[*\/]/
COLON: ":"
_CARET.2: /\^|\*\*/
OPEN: "("
CLOSE: ")"
CLOSE_INDEX: "]"
DOT: "."
NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
TEXT: /"([^"]|"")*"|'([^']|'')*'/
QUOTED: /`([^`]|``)+`/
NAME: /{tree.NAME_PATTERN}/
%ignore /\s+/
"""
SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}


def _span(first: Node | Token, last: Node | Token) -> tuple[int, int]:
    start = first.span[0] if isinstance(first, Node) else first.start_pos
    end = last.span[1] if isinstance(last, Node) else last.end_pos
    return start or 0, end or 0


def _unquote(token: Token) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def formula(self, left: Node, relation: Token, right: Node) -> Node:
        return tree.Chain((str(relation),), span=_span(left, right), children=(left, right))

    def bare(self, node: Node) -> Node:
        return node

    def chain(self, *items: Any) -> Node:
        operators = tuple(SPELLINGS.get(token, str(token)) for token in items[1::2])
        return tree.Chain(operators, span=_span(items[0], items[-1]), children=items[::2])

    def unary(self, token: Token, operand: Node) -> Node:
        operator = SPELLINGS.get(token, str(token))
        return tree.Unary(operator, span=_span(token, operand), children=(operand,))

    def power(self, base: Node, exponent: Node) -> Node:
        return tree.Power(span=_span(base, exponent), children=(base, exponent))

    def number(self, token: Token) -> Node:
        return tree.Number(float(token), span=_span(token, token))

    def text(self, token: Token) -> Node:
        return tree.Text(_unquote(token), span=_span(token, token))

    def name(self, token: Token) -> Node:
        name = _unquote(token) if token.type == "QUOTED" else str(token)
        return tree.Name(name, span=_span(token, token))

    def indexed(self, name: Token, category: Node, closing: Token) -> Node:
        return tree.Indexed(str(name), span=_span(name, closing), children=(category,))

    def dot(self, token: Token) -> Node:
        return tree.Dot(span=_span(token, token))

    def call(self, name: Token, _: Token, *rest: Any) -> Node:
        return tree.Call(str(name), span=_span(name, rest[-1]), children=rest[:-1])

    def group(self, opening: Token, inner: Node, closing: Token) -> Node:
        return tree.Group(span=_span(opening, closing), children=(inner,))


_PARSER: Any = Lark(GRAMMAR, start=["formula", "bare"], parser="lalr", transformer=_Builder())


@lru_cache(maxsize=32_768)
def expression(text: str) -> Node:
    """The tree of text that is known to be valid, such as `render` gives."""
    return long_expression(text)


def long_expression(text: str) -> Node:
    """As `expression`, for text that is not worth keeping."""
    node: Node = _PARSER.parse(text, start="bare")
    return node


def parse_expression(source: Source, columns: Iterable[str], limits: Limits) -> Node:
    return _parse(source, "bare", columns, limits)


class Sides(NamedTuple):
    left: Node
    right: Node
    is_equation: bool  # `=` between them, not `~`


def parse_formula(source: Source, columns: Iterable[str], limits: Limits) -> Sides:
    node = _parse(source, "formula", columns, limits)
    left, right = node.children
    return Sides(left, right, isinstance(node, tree.Chain) and node.operators == ("=",))


def _parse(source: Source, start: str, columns: Iterable[str], limits: Limits) -> Node:
    if len(source.text) > limits.max_formula_length:
        size, limit = len(source.text), limits.max_formula_length
        raise SpecError(source.field, f"{size:,} characters is over the limit of {limit:,}")
    try:
        node: Node = _PARSER.parse(source.text, start=start)
    except (UnexpectedCharacters, UnexpectedToken) as fault:
        raise _syntax_error(source, fault, columns) from None
    _check_size(node, source, limits.max_nesting)
    return node


def _check_size(root: Node, source: Source, limit: int) -> None:
    """Bounds the depth without recursion, so that everything after this may recurse."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > limit:
            raise source.error(node, f"nesting goes over the limit of {limit} levels")
        if isinstance(node, tree.Number) and math.isinf(node.value):
            raise source.error(node, f"`{source.written(node)}` is too large for a number")
        for child in node.children:
            # `a + b*c` is not nested; brackets, calls, signs and powers are.
            pending.append((child, depth + (not isinstance(node, tree.Chain))))


def _syntax_error(
    source: Source, fault: UnexpectedCharacters | UnexpectedToken, columns: Iterable[str]
) -> FormulaError:
    text = source.text
    start = fault.pos_in_stream or 0
    if isinstance(fault, UnexpectedCharacters):
        found, expected = text[start], set()
    else:
        found, expected = str(fault.token), fault.accepts or fault.expected
    if not found:
        start = len(text)
    remedy = backtick_remedy(text, columns) or _remedy(found, expected)
    problem = f"unexpected `{found[:40]}`" if found else "the text ends too early"
    return FormulaError(source.field, f"{problem}; {remedy}", text, (start, start + len(found)))


def _remedy(found: str, expected: set[str]) -> str:
    if found in {"`", '"', "'"}:
        return "close the quotation"
    if found == "=":
        return "compare with `==`, and give arguments without names"
    if "NAME" in expected:
        return "a column, a number or a function must come here"
    if not found and "CLOSE" in expected:
        return "close the bracket"
    if not found and "TILDE" in expected:
        return "write `target ~ terms`, such as `y ~ x`"
    return "join terms with `+`, and put backticks round a header that has spaces or signs"


def backtick_remedy(text: str, columns: Iterable[str]) -> str | None:
    """The remedy if `text` spells, without backticks, a header that needs them."""
    unquoted = [
        name
        for name in columns
        if len(name) > 1 and name in text and tree.quote(name) not in text and not name.isdigit()
    ]
    if not unquoted:
        return None
    return f"write the header in backticks: {tree.quote(max(unquoted, key=len))}"
