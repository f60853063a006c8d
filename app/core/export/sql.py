"""One SQL expression over the column names. Only dates differ between SQLite and PostgreSQL."""

import math
from functools import cached_property
from typing import ClassVar, Literal

from app.core.export.language import Code, Language, refuse_text_order
from app.core.export.recipe import Recipe
from app.core.formula import tree
from app.core.formula.tree import Node
from app.core.model import Input

Dialect = Literal["sqlite", "postgresql"]
DAYS: dict[Dialect, str] = {
    "sqlite": "(STRFTIME('%s', {0}) + (STRFTIME('%f', {0}) - STRFTIME('%S', {0}))) / 86400.0",
    "postgresql": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION) / 86400.0",
}


class Sql(Language):
    functions: ClassVar = {
        "arctan": "ATAN({})",
        "log": "LN({})",
        "log1p": "LN(1.0 + ({}))",
        "log2": f"(LN({{}}) / {math.log(2)!r})",
    } | {
        name: f"{name.upper()}({{}})"
        for name in ("abs", "log10", "sqrt", "sin", "cos", "tan", "tanh")
    }
    line_break = "\n  "

    def __init__(self, recipe: Recipe, dialect: Dialect) -> None:
        super().__init__(recipe)
        self._dialect = dialect

    def document(self) -> str:
        tests = [f"{_quoted(name)} IS NOT NULL" for name in self.inputs]
        for node, known in self.recipe.known_levels:
            tests.append(f"{self.write(node).text} IN ({', '.join(map(self.literal, known))})")
        tests += [f"{self.write(condition).text} = 1" for condition in self.recipe.conditions]
        value = self.write(self.recipe.value).text
        return f"CASE WHEN {_all(tests)} THEN\n  {value}\nEND" if tests else value

    def column(self, own: Input) -> Code:
        name = _quoted(own.name)
        if own.type == "date":
            return Code(f"({DAYS[self._dialect].format(name)})")
        if truths := self.recipe.truths(own):  # SQLite keeps them as 1 and 0
            text = f"CAST({name} AS TEXT)"
            cases = (
                f"WHEN LOWER({text}) IN ('{truth}', '{truth == 'true':d}') THEN {self.text(label)}"
                for truth, label in truths.items()
            )
            return Code(f"CASE {' '.join(cases)} ELSE {text} END")
        # Without the cast, dividing whole numbers would drop the remainder.
        return Code(f"CAST({name} AS {'TEXT' if own.type == 'category' else 'DOUBLE PRECISION'})")

    def call(self, function: str, argument: Code) -> Code:
        if function != "exp":
            return super().call(function, argument)
        # PostgreSQL calls underflow and overflow errors, where a curve has merely levelled off.
        x, least = argument.text, self._least_exponent
        return Code(f"CASE WHEN {x} < {least} THEN 0.0 WHEN {x} > 700 THEN 1e304 ELSE EXP({x}) END")

    @cached_property
    def _least_exponent(self) -> int:
        """It leaves room for small factors, unless a huge one may bring the result back to size."""
        numbers = (own for own in tree.walk(self.recipe.value) if isinstance(own, tree.Number))
        return -708 if any(own.value > 1e100 for own in numbers) else -500

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def compare(self, symbol: str, left: str, right: str, as_text: bool) -> Code:
        refuse_text_order(symbol, as_text, "a database")
        symbol = {"==": "=", "!=": "<>"}.get(symbol, symbol)
        return Code(f"(1.0 * CAST({left} {symbol} {right} AS INTEGER))")

    def power(self, base: Code, exponent: Code) -> Code:
        return Code(f"POWER({base.text}, {exponent.text})")

    def extreme(self, function: str, parts: list[Node]) -> Code:
        """The two databases have no such function in common."""
        sign, opposite = ("<", ">=") if function == "min" else (">", "<=")
        best, *others = sorted(parts, key=lambda own: isinstance(own, tree.Number))
        text = self.write(best).text
        for node in others:
            other = self.write(node).text
            # If either side is NULL, so is the result.
            rest = (
                "ELSE" if isinstance(node, tree.Number) else f"WHEN {other} {opposite} {text} THEN"
            )
            text = f"CASE WHEN {other} {sign} {text} THEN {other} {rest} {text} END"
            self.check_length(text)
        return Code(text)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _all(tests: list[str], most: int = 100) -> str:
    """In brackets of `most`, since SQLite limits the depth of an expression."""
    if len(tests) > most:
        tests = [f"({_all(tests[at : at + most])})" for at in range(0, len(tests), most)]
    return " AND ".join(tests)
