"""Check the right side of an equation against its table."""

from difflib import get_close_matches

import numpy as np

from app.core.arrays import Mask
from app.core.equations.program import Program, parameter_nodes
from app.core.formula import expressions, tree
from app.core.formula.grammar import backtick_remedy, expression
from app.core.formula.tree import Node, Source
from app.core.notes import Note
from app.core.table import Column, ColumnSummary, Table
from app.errors import suggestion


def read_equation(node: Node, source: Source, table: Table) -> Program:
    found = list(parameter_nodes(node, table.columns))
    if not found:
        message = "this has no parameter to fit; add one, as in `y = a*x`, or write `y ~ x`"
        raise source.error(node, message)
    if remedy := backtick_remedy(source.text, table.columns):
        spelled = remedy.split("`")[1]
        for own, _ in found:
            if 0 <= own.span[0] - source.text.find(spelled) < len(spelled):
                raise source.error(own, f"`{source.written(own)}` is no column; {remedy}")
    by_name: dict[str, str | None] = {}
    for own, (name, by) in found:
        if name in table.columns:
            raise source.error(own, f"`{name}` is a column; give the parameter another name")
        if name in expressions.FUNCTIONS.keys() - {"I", "min", "max"}:
            raise source.error(own, f"`{name}` is a function; write `{name}(x)`")
        if by_name.setdefault(name, by) != by:
            raise source.error(
                own, f"write `{name}` with the same category each time, or with none"
            )
        if by and not expressions.column_of(own.children[0], table):
            remedy = suggestion(by, table.columns)
            raise source.error(own.children[0], f"no column `{by}`; {remedy}")
    # A parameter is checked as if it were a column of numbers.
    numbers = {n: Column(ColumnSummary(name=n, type="number"), np.zeros(0)) for n in by_name}
    expressions.check(node, source, Table(0, numbers | table.columns))
    return Program(tree.render(node), table.columns.keys())


def mistyped_columns(program: Program, unused: list[str]) -> list[Note]:
    by_folded = {name.casefold(): name for name in unused}
    notes = []
    for name, _ in program.parameters:
        close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7)
        if close and (len(name) > 2 or not program.inputs):
            column = by_folded[close[0]]
            message = f"`{name}` is fitted as a parameter; did you mean the column `{column}`?"
            notes.append(Note(code="mistyped_column", message=message))
    return notes


def undefined_rows(program: Program, table: Table, rows: slice) -> Mask:
    """Rows where a part such as `log(x)` has no value, and the rest does not make up for it."""
    inputs = [expressions.evaluate(expression(text), table, rows) for text in program.inputs]
    undefined: Mask = np.asarray(~np.isfinite(inputs).all(axis=0))
    for probe in (0.7, 1.3) if undefined.any() else ():
        values = probe + 0.01 * np.arange(len(program.parameters))
        undefined &= ~np.isfinite(program.run(list(values), inputs)[0])
    return undefined
