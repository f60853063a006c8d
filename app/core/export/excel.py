"""A formula for a spreadsheet cell. It gives #N/A for a blank input or an unknown level."""

import re
from collections.abc import Sequence
from typing import ClassVar

from app.core.export.language import Binding, Code, Language, refuse_text_order
from app.core.export.recipe import Recipe
from app.core.formula.tree import Node
from app.core.model import AnyModel, Input
from app.errors import ConflictError, SpecError, listing

LONGEST_FORMULA = 8192
LONGEST_TEXT = 100  # Excel allows 255 UTF-16 units in one literal
SERIAL_OF_1970 = 25569
CELL = re.compile(r"\$?[A-Z]{1,3}\$?[1-9][0-9]{0,6}")


def usual_cells(model: AnyModel) -> list[str]:
    """Where each input lies in the first row of data, if the table starts in A1."""
    cells = []
    for order, own in enumerate(model.inputs):
        letters, rest = "", (order if own.place is None else own.place) + 1
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        cells.append(f"{letters}2")
    return cells


class Excel(Language):
    functions: ClassVar = {
        "arctan": "ATAN({})",
        "exp": "EXP(MIN({},700))",  # beyond that is an error, where a curve has levelled off
        "log": "LN({})",
        "log1p": "LN(1+({}))",
        "log2": "LOG({},2)",
    } | {
        name: f"{name.upper()}({{}})"
        for name in ("abs", "log10", "sqrt", "sin", "cos", "tan", "tanh")
    }
    space = line_break = ""
    times = "*"

    def __init__(self, recipe: Recipe, cells: Sequence[str]) -> None:
        super().__init__(recipe)
        cells = [cell.strip().upper() for cell in cells] or usual_cells(recipe.model)
        if len(cells) != len(self.inputs) or not all(map(CELL.fullmatch, cells)):
            message = (
                f"give one cell, such as B2, for each of {listing(self.inputs)}, in that order"
            )
            raise SpecError("cell", message)
        self._cells = dict(zip(self.inputs, cells, strict=True))

    def document(self) -> str:
        tests = [
            f'({cell}<>"")' if self.inputs[name].type == "category" else f"ISNUMBER({cell})"
            for name, cell in self._cells.items()
        ]
        for node, known in self.recipe.known_levels:
            subject, as_text = self.write(node).text, isinstance(known[0], str)
            matches = (self.compare("==", subject, self.literal(own), as_text) for own in known)
            tests.append(f"({'+'.join(match.text for match in matches)})")
        tests += [self.write(condition).text for condition in self.recipe.conditions]
        value = self.write(self.recipe.value).text
        formula = f"=IF({'*'.join(tests)},{value},NA())" if tests else f"={value}"
        if len(formula) > LONGEST_FORMULA:
            raise ConflictError(
                f"The formula has {len(formula):,} characters, and Excel takes "
                f"{LONGEST_FORMULA:,}; choose a smaller model, or predict the whole file here."
            )
        return formula

    def column(self, own: Input) -> Code:
        cell = text = self._cells[own.name]
        for truth, label in self.recipe.truths(own).items():
            text = f"IF({cell}={truth.upper()}(),{self.text(label)},{text})"
        return Code(f"({cell}-{SERIAL_OF_1970})" if own.type == "date" else text)

    def number(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def text(self, value: str) -> str:
        pieces = (value[at : at + LONGEST_TEXT] for at in range(0, len(value) or 1, LONGEST_TEXT))
        quoted = "&".join('"' + piece.replace('"', '""') + '"' for piece in pieces)
        # Pasted as they are, these would end the cell.
        return re.sub("[\t\n\r]", lambda found: f'"&CHAR({ord(found[0])})&"', quoted)

    def compare(self, symbol: str, left: str, right: str, as_text: bool) -> Code:
        refuse_text_order(symbol, as_text, "a spreadsheet")
        if as_text:  # `=` would ignore case
            return Code(
                f"N(EXACT({left},{right}))" if symbol == "==" else f"(1-EXACT({left},{right}))"
            )
        return Code(f"N({left}{({'==': '=', '!=': '<>'}).get(symbol, symbol)}{right})")

    def power(self, base: Code, exponent: Code) -> Code:
        parts = (self.bracketed(own, Binding.ATOM) for own in (base, exponent))
        return Code("^".join(parts), Binding.POWER)

    def extreme(self, function: str, parts: list[Node]) -> Code:
        return Code(f"{function.upper()}({','.join(self.write(own).text for own in parts)})")
