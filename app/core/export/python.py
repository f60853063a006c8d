"""A module that needs only the standard library."""

import keyword
import re
from functools import cached_property
from typing import ClassVar

from app.core.export.language import Binding, Code, Language
from app.core.formula.tree import Node
from app.core.model import Input

HEAD = '''"""A fitted model, exported from Leastwise. Call `predict` with a dict of its inputs."""

import math
'''

# Infinities pass through, as in the server, so that a curve still has a value at a dose of 0.
HELPERS = {
    "_number": """
def _number(row, name):
    if row.get(name) is None or not math.isfinite(value := float(row[name])):
        raise ValueError(f"{name} is missing")
    return value
""",
    "_days": """
def _days(row, name):
    from datetime import datetime, timezone

    moment = datetime.fromisoformat(str(row.get(name)).replace("Z", "+00:00"))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400
""",
    "_level": """
def _level(row, name):
    value = row.get(name)
    if value is None or value != value or value == "":
        raise ValueError(f"{name} is missing")
    if isinstance(value, (bool, float)):
        return str(value).lower().removesuffix(".0")
    return str(value).strip()
""",
    "_exp": """
def _exp(x):
    return math.inf if x > 709.78 else math.exp(x)
""",
    "_log": """
def _log(x):
    return -math.inf if x == 0 else math.log(x)
""",
    "_divide": """
def _divide(top, bottom):
    return top / bottom if bottom else top * math.inf
""",
    "_power": """
def _power(base, exponent):
    try:
        return math.inf if base == 0 and exponent < 0 else math.pow(base, exponent)
    except OverflowError:
        return math.inf
""",
}
TAKEN = {"ValueError", "abs", "float", "math", "max", "min", "repr", "row", "value"}


class Python(Language):
    functions: ClassVar = {
        "abs": "abs({})",
        "arctan": "math.atan({})",
        "exp": "_exp({})",
        "log": "_log({})",
        "log10": "(_log({}) / math.log(10))",
        "log2": "(_log({}) / math.log(2))",
    } | {name: f"math.{name}({{}})" for name in ("log1p", "sqrt", "sin", "cos", "tan", "tanh")}
    line_break = "\n        "

    def document(self) -> str:
        readers = {"number": "_number", "date": "_days", "category": "_level"}
        lines = [
            f"{self._variables[name]} = {readers[own.type]}(row, {name!r})"
            for name, own in self.inputs.items()
        ]
        for name, variable in self._variables.items():
            if truths := self.recipe.truths(self.inputs[name]):
                lines.append(f"{variable} = {truths!r}.get({variable}.lower(), {variable})")
        for node, known in self.recipe.known_levels:
            subject = self.write(node).text
            message = f'"the model has no level " + repr({subject})'
            lines += [f"if {subject} not in {known!r}:", f"    raise ValueError({message})"]
        for condition in self.recipe.conditions:
            message = '"the inputs break a dependency that held in training"'
            lines += [f"if not {self.write(condition).text}:", f"    raise ValueError({message})"]
        lines += ["value = (", f"    {self.write(self.recipe.value).text}", ")"]
        lines += ["if not math.isfinite(value):", '    raise ValueError("the model has no value")']
        body = "".join(f"    {line}\n" for line in [*lines, "return float(value)"])
        helpers = "".join(f"\n{code}" for name, code in HELPERS.items() if f"{name}(" in body)
        return f"{HEAD}\n\ndef predict(row: dict) -> float:\n{body}{helpers}"

    @cached_property
    def _variables(self) -> dict[str, str]:
        """Users' names appear only in string literals, unless they are plain words."""
        return {
            name: name
            if re.fullmatch("[a-zA-Z][a-zA-Z0-9_]*", name)
            and not (keyword.iskeyword(name) or name in TAKEN)
            else f"_input_{place}"
            for place, name in enumerate(self.inputs, 1)
        }

    def column(self, own: Input) -> Code:
        return Code(self._variables[own.name])

    def text(self, value: str) -> str:
        return repr(value)

    def compare(self, symbol: str, left: str, right: str, as_text: bool) -> Code:
        return Code(f"({left} {symbol} {right})")

    def power(self, base: Code, exponent: Code) -> Code:
        if re.fullmatch(r"\d+\.0", exponent.text):
            return Code(
                f"{self.bracketed(base, Binding.ATOM)} ** {exponent.text[:-2]}", Binding.POWER
            )
        return Code(f"_power({base.text}, {exponent.text})")

    def divide(self, top: Code, bottom: Code) -> Code:
        return Code(f"_divide({top.text}, {bottom.text})")

    def extreme(self, function: str, parts: list[Node]) -> Code:
        return Code(f"{function}({', '.join(self.write(own).text for own in parts)})")
