"""Check an expression against a table, and evaluate it on rows.

Truth values are 1 and 0. A missing or undefined value is NaN, and stays NaN in comparisons.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from app.core.formula import tree
from app.core.formula.grammar import backtick_remedy
from app.core.formula.tree import Node, Source
from app.core.table import Column, RowSelection, Table, days_from_iso
from app.errors import suggestion

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "log": np.log,
    "ln": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "arctan": np.arctan,
    "tanh": np.tanh,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
TERM_FUNCTIONS = ("poly", "spline", "C")
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CONSTANTS = {"pi": np.pi, "e": np.e}


def columns_in(node: Node, table: Table) -> list[str]:
    return [name for name in tree.names_in(node) if name in table.columns]


def column_of(node: Node, table: Table) -> Column | None:
    """The column, if `node` is nothing more than a column."""
    node = tree.unwrap(node)
    return table.columns.get(node.name) if isinstance(node, tree.Name) else None


def is_category(node: Node, table: Table) -> bool:
    column = column_of(node, table)
    return column is not None and column.type == "category"


def check(node: Node, source: Source, table: Table) -> None:
    """Raise unless `node` gives a number for each row of `table`."""
    children = node.children
    match node:
        case tree.Name(name):
            _check_name(node, name, source, table)
        case tree.Text(value):
            raise source.error(node, f'"{value}" is text; to name a column, use backticks')
        case tree.Indexed(name):
            if name not in table.columns or len(table.columns[name].values):
                raise source.error(node, "only a parameter of an equation, with `=`, takes `[…]`")
            children = ()
        case tree.Dot():
            raise source.error(node, "`.` stands only as a term, as in `y ~ .`")
        case tree.Call():
            _check_call(node, source)
        case tree.Power(children=(tree.Name("e"), exponent)) if "e" not in table.columns:
            children = (exponent,)
        case tree.Chain(operators) if operators[0] == ":":
            raise source.error(node, "`:` joins terms; inside an expression, multiply with `*`")
        case tree.Chain(operators) if operators[0] in COMPARISONS:
            for left, right in pairwise(children):
                _check_comparison(left, right, source, table)
            children = ()
    for child in children:
        check(child, source, table)


def _check_name(node: Node, name: str, source: Source, table: Table) -> None:
    if name not in table.columns and name != "pi":
        remedy = backtick_remedy(source.text, table.columns) or suggestion(name, table.columns)
        raise source.error(node, f"no column `{name}`; {remedy}")
    if is_category(node, table):
        examples = table.columns[name].summary.common_levels or ["a"]
        example = f"{tree.quote(name)} == {tree.quote_text(examples[0])}"
        raise source.error(
            node, f"`{name}` holds text, and a number is needed here; compare it, as in {example}"
        )


def _check_call(node: tree.Call, source: Source) -> None:
    name, count = node.function, len(node.children)
    if name in TERM_FUNCTIONS:
        raise source.error(node, f"`{name}` makes terms, so it cannot be inside an expression")
    if name not in FUNCTIONS:
        remedy = suggestion(name, [*FUNCTIONS, *TERM_FUNCTIONS])
        raise source.error(node, f"no function `{name}`; {remedy}")
    if (name in {"min", "max"}) == (count == 1):
        wanted = "two or more arguments" if count == 1 else "one argument"
        raise source.error(node, f"`{name}` takes {wanted}, not {count}")


def _check_comparison(left: Node, right: Node, source: Source, table: Table) -> None:
    if is_category(left, table) and is_category(right, table):
        return
    for subject, other in (left, right), (right, left):
        column = column_of(subject, table)
        if column is None or column.type == "number":
            continue
        if column.type == "date" and isinstance(other, tree.Text):
            try:
                days_from_iso(other.value)
            except ValueError:
                message = f'"{other.value}" is not a date; write it as "2024-01-31"'
                raise source.error(other, message) from None
            return
        if column.type == "date" and isinstance(other, tree.Number):
            raise source.error(other, 'compare a date with a date in quotes, such as "2024-01-31"')
        if column.type == "category":
            if isinstance(other, tree.Text):
                return
            wanted = tree.quote_text(source.written(other))
            raise source.error(other, f"`{column.summary.name}` holds text; write {wanted}")
    for subject, other in (left, right), (right, left):
        if isinstance(other, tree.Text):
            check(subject, source, table)
            message = f"`{source.written(subject)}` is a number; compare it with a number"
            raise source.error(other, f"{message}, without quotes")
    check(left, source, table)
    check(right, source, table)


def unknown_levels(node: Node, table: Table) -> list[tuple[tree.Text, Column]]:
    """Text that a category is tested for equality with, and never holds: most likely a typo."""
    found = []
    for part in tree.walk(node):
        if isinstance(part, tree.Chain) and part.operators in {("==",), ("!=",)}:
            for subject, other in part.children, part.children[::-1]:
                column = column_of(subject, table)
                if not (column and column.type == "category" and isinstance(other, tree.Text)):
                    continue
                if other.value not in column.levels:
                    found.append((other, column))
    return found


def evaluate(node: Node, table: Table, rows: RowSelection) -> Any:
    """An array with a value for each row, or one number if `node` names no column."""
    if isinstance(node, tree.Name):  # by far the most common, and `match` is slow
        column = table.columns.get(node.name)
        return column.read(rows) if column else CONSTANTS[node.name]
    match node:
        case tree.Number(value):
            return np.float64(value)
        case tree.Text(value):
            return np.float64(days_from_iso(value))
        case tree.Chain(operators) if operators[0] in COMPARISONS:
            pairs = zip(operators, pairwise(node.children), strict=True)
            return reduce(_both, (_compare(op, *pair, table, rows) for op, pair in pairs))
    values = (evaluate(child, table, rows) for child in node.children)
    with np.errstate(all="ignore"):
        match node:
            case tree.Call(function):
                return FUNCTIONS[function](*values)
            case tree.Power():
                return np.power(*values)
            case tree.Unary("not"):
                return _negate(next(values))
            case tree.Unary("-"):
                return -next(values)
            case tree.Chain(operators):
                total = next(values)
                for symbol, value in zip(operators, values, strict=True):
                    total = (ARITHMETIC.get(symbol) or LOGIC[symbol])(total, value)
                return total
    return next(values)


def _compare(symbol: str, left: Node, right: Node, table: Table, rows: RowSelection) -> Any:
    if is_category(left, table) or is_category(right, table):
        first, second = _text_ranks(left, right, table, rows)
    else:
        first, second = evaluate(left, table, rows), evaluate(right, table, rows)
    return np.where(np.isnan(first) | np.isnan(second), np.nan, COMPARISONS[symbol](first, second))


def _text_ranks(left: Node, right: Node, table: Table, rows: RowSelection) -> list[Any]:
    """Each side's place in the sorted texts of both, so that text compares as numbers do."""
    sides: list[tuple[list[str], Any]] = []
    for node in left, right:
        if isinstance(node, tree.Text):
            sides.append(([node.value], 0))
        elif column := column_of(node, table):
            sides.append((column.levels, column.read(rows)))
    ranks = {text: rank for rank, text in enumerate(sorted({*sides[0][0], *sides[1][0]}))}
    return [np.array([*map(ranks.get, texts), np.nan])[codes] for texts, codes in sides]


def _negate(value: Any) -> Any:
    return 1 - np.abs(np.sign(value))


def _both(first: Any, second: Any) -> Any:
    """False if either is false, even where the other is missing."""
    return np.where((first == 0) | (second == 0), 0.0, np.abs(np.sign(first) * np.sign(second)))


def _either(first: Any, second: Any) -> Any:
    return _negate(_both(_negate(first), _negate(second)))


LOGIC = {"and": _both, "or": _either}
