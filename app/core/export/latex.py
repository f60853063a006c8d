"""The equation for a paper, to go inside a math environment. It needs amsmath."""

import re
from typing import ClassVar

from app.core.export.language import Binding, Code, Language
from app.core.formula.grammar import expression
from app.core.formula.tree import Node
from app.core.model import Input

ESCAPES = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
SYMBOLS = {"==": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq"}
NAMED = {"log": r"\ln", "log10": r"\log_{{10}}", "log2": r"\log_2"} | {
    name: f"\\{name}" for name in ("exp", "sin", "cos", "tan", "arctan", "tanh")
}


class Latex(Language):
    functions: ClassVar = {
        "abs": r"\left|{}\right|",
        "log1p": r"\ln\left(1 + {}\right)",
        "sqrt": r"\sqrt{{{}}}",
    } | {name: command + r"\left({}\right)" for name, command in NAMED.items()}
    brackets = r"\left({}\right)"
    times = r" \cdot "
    line_break = "\n  "

    def document(self) -> str:
        model, value = self.recipe.model, self.write(self.recipe.value).text
        self.inputs |= {name: Input(name=name, type="number") for name in model.target_columns}
        return rf"\widehat{{{self.write(expression(model.transform.response)).text}}} = {value}"

    def column(self, own: Input) -> Code:
        name = own.name if re.fullmatch("[a-zA-Z]", own.name) else self.text(own.name)
        return Code(rf"\operatorname{{days}}\left({name}\right)" if own.type == "date" else name)

    def number(self, value: float) -> str:
        digits, _, exponent = repr(value).removesuffix(".0").partition("e")
        return rf"\left({digits} \times 10^{{{int(exponent)}}}\right)" if exponent else digits

    def text(self, value: str) -> str:
        plain = " ".join(value.split())
        escaped = re.sub(r"[\\^~{}$&#%_]", lambda c: ESCAPES.get(c[0], f"\\{c[0]}"), plain)
        return rf"\text{{{escaped}}}"

    def compare(self, symbol: str, left: str, right: str, as_text: bool) -> Code:
        return Code(rf"\left[{left} {SYMBOLS.get(symbol, symbol)} {right}\right]")

    def power(self, base: Code, exponent: Code) -> Code:
        return Code(f"{self.bracketed(base, Binding.ATOM)}^{{{exponent.text}}}", Binding.POWER)

    def divide(self, top: Code, bottom: Code) -> Code:
        return Code(rf"\frac{{{top.text}}}{{{bottom.text}}}", Binding.POWER)

    def extreme(self, function: str, parts: list[Node]) -> Code:
        arguments = ", ".join(self.write(own).text for own in parts)
        return Code(f"\\{function}{self.brackets.format(arguments)}")
