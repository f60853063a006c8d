"""Terms back to the text of a formula, for models that the program proposes."""

from collections.abc import Iterable
from dataclasses import replace

from app.core.formula import tree
from app.core.formula.expressions import is_category
from app.core.formula.grammar import expression
from app.core.formula.terms import INTERCEPT, Factor, Term
from app.core.table import Table


def write_formula(target: str, terms: Iterable[Term], table: Table) -> str:
    """Powers from the first upward are written as one `poly`."""
    waiting = {frozenset(term): term for term in terms}
    parts = [] if waiting.pop(frozenset(INTERCEPT), None) is not None else ["0"]
    while waiting:
        term = waiting.pop(next(iter(waiting)))
        texts = [write_factor(factor, table) for factor in term]
        for place, factor in enumerate(term):
            if (factor.kind, factor.order) != ("number", 1):
                continue
            others, degree = frozenset(term) - {factor}, 1
            while waiting.pop(others | {replace(factor, order=degree + 1)}, None):
                degree += 1
            if degree > 1:
                texts[place] = f"poly({factor.text}, {degree})"
                break
        parts.append(":".join(texts))
    return f"{target} ~ {' + '.join(parts) or 1}"


def write_factor(factor: Factor, table: Table) -> str:
    node = expression(factor.text)
    if factor.kind == "category":
        return factor.text if is_category(node, table) else f"C({factor.text})"
    if factor.kind == "spline":
        return f"spline({factor.text}, {factor.order})"
    base = factor.text if isinstance(node, tree.Name | tree.Call) else f"I({factor.text})"
    return base if factor.order == 1 else f"{base}^{factor.order}"
