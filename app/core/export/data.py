"""The expression tree itself, as JSON, for programs in any language."""

import json
from typing import ClassVar

from app.core.export.language import Code, Language
from app.core.formula.expressions import FUNCTIONS
from app.core.formula.tree import Node
from app.core.inference import coefficients
from app.core.model import Input


class Json(Language):
    """A node is a number, a text, or a list of an operation and its operands."""

    functions: ClassVar = {name: f'["{name}", {{}}]' for name in FUNCTIONS}

    def document(self) -> str:
        recipe, model = self.recipe, self.recipe.model
        fields = {
            "version": 1,
            "response": model.transform.response,
            "inputs": [
                own.model_dump(include={"name", "type", "low", "high"}) for own in model.inputs
            ],
            "expression": recipe.text,
            "tree": self._tree(recipe.value),
            "levels": [{"of": self._tree(of), "known": own} for of, own in recipe.known_levels],
            "conditions": list(map(self._tree, recipe.conditions)),
            "coefficients": [own.model_dump() for own in coefficients(model, recipe.position)],
        }
        return json.dumps(fields, ensure_ascii=False, allow_nan=False)

    def _tree(self, node: Node) -> object:
        return json.loads(self.write(node).text)

    def column(self, own: Input) -> Code:
        return _node("column", self.text(own.name))

    def text(self, value: str) -> str:
        return json.dumps(value)

    def compare(self, symbol: str, left: str, right: str, as_text: bool) -> Code:
        return _node(symbol, left, right)

    def negate(self, code: Code) -> Code:
        return _node("negate", code.text)

    def add(self, first: Code, others: list[tuple[str, Code]]) -> Code:
        terms = (own if sign == "+" else self.negate(own) for sign, own in others)
        return _node("+", first.text, *(term.text for term in terms))

    def multiply(self, first: Code, second: Code) -> Code:
        return _node("*", first.text, second.text)

    def divide(self, top: Code, bottom: Code) -> Code:
        return _node("/", top.text, bottom.text)

    def power(self, base: Code, exponent: Code) -> Code:
        return _node("^", base.text, exponent.text)

    def extreme(self, function: str, parts: list[Node]) -> Code:
        return _node(function, *(self.write(own).text for own in parts))


def _node(operation: str, *operands: str) -> Code:
    return Code(f'["{operation}", {", ".join(operands)}]')
