"""The right side of a formula, expanded into a list of terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from app.core.formula import expressions, tree
from app.core.formula.grammar import backtick_remedy
from app.core.formula.tree import Node, Source
from app.core.limits import Limits
from app.core.table import Table


@dataclass(frozen=True)
class Factor:
    """`text` is the canonical expression; `order` is a number's power or a spline's df."""

    kind: Literal["number", "category", "spline"]
    text: str
    order: int = 1
    label: str = field(default="", compare=False)


Term = tuple[Factor, ...]  # in the order written; the intercept has no factors
INTERCEPT: Term = ()


def _unique(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Factor], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return list(found.values())


@dataclass
class TermReader:
    """`dot_columns` are the columns that `.` stands for."""

    source: Source
    table: Table
    limits: Limits
    dot_columns: list[str]

    def read(self, node: Node) -> list[Term]:
        """Terms in R's order: the intercept, main effects, then interactions by size."""
        terms = sorted(self._sum(node, [INTERCEPT]), key=len)
        if not terms:
            raise self.source.error(node, "no terms are left; add a column, or `1` for the mean")
        return terms

    def expand(self, node: Node) -> list[Term]:
        match node:
            case tree.Dot():
                return [(self._column(name),) for name in self.dot_columns]
            case tree.Number(1):
                return [INTERCEPT]
            case tree.Group(children=(inner,)):
                return self.expand(inner)
            case tree.Chain(operators) if operators[0] in "+-":
                return self._sum(node, [])
            case tree.Chain(operators) if operators[0] in "*/:":
                return self._interactions(node)
            case tree.Call("poly"):
                base, degree = self._with_order(node, "degree", lowest=0)
                return [(replace(base, order=power),) for power in range(1, degree + 1)]
            case tree.Call("spline"):
                base, df = self._with_order(node, "df", lowest=1)
                label = self.source.written(node)
                return [(Factor("spline", base.text, df, label),)]
            case tree.Call("C"):
                return [(self._category(node),)]
            case tree.Power(children=(tree.Group(children=(tree.Chain() as inner,)), _)):
                self._refuse_ambiguous_power(node, inner)
            case tree.Chain() | tree.Unary():
                raise self._needs_identity(node)
        return [(self._factor(node),)]

    def _sum(self, node: Node, terms: list[Term]) -> list[Term]:
        items = [("+", node)]
        if isinstance(node, tree.Chain) and node.operators[0] in "+-":
            items = list(zip(("+", *node.operators), node.children, strict=True))
        found = {frozenset(term): term for term in terms}
        for sign, item in items:
            if isinstance(item, tree.Unary) and item.operator in "+-":
                sign, item = "+" if item.operator == sign else "-", item.children[0]
            if isinstance(item, tree.Number) and item.value == 0:
                sign, item = "+" if sign == "-" else "-", replace(item, value=1)
            for term in self.expand(item):
                if sign == "+":
                    found.setdefault(frozenset(term), term)
                elif found.pop(frozenset(term), None) is None and term:
                    self._check_removal(node, item)
            self._check_count(node, len(found))
        return list(found.values())

    def _check_removal(self, whole: Node, item: Node) -> None:
        # `.` may have left the column out already; elsewhere, `a - b` was meant as arithmetic.
        if not any(isinstance(part, tree.Dot) for part in tree.walk(whole)):
            name = self.source.written(item)
            message = f"`-` removes a term, and `{name}` is not one of those before it"
            raise self.source.error(item, f"{message}; to subtract, write `I(a - b)`")

    def _interactions(self, node: tree.Chain) -> list[Term]:
        if "/" in node.operators or any(isinstance(c, tree.Number) for c in node.children):
            raise self._needs_identity(node)
        terms = self.expand(node.children[0])
        for symbol, child in zip(node.operators, node.children[1:], strict=True):
            others = self.expand(child)
            self._check_count(node, len(terms) * len(others))
            products = [self._multiply(node, a, b) for a in terms for b in others]
            terms = _unique(terms + others + products if symbol == "*" else products)
        return terms

    def _multiply(self, node: Node, left: Term, right: Term) -> Term:
        factors = list(left)
        for factor in right:
            same = [i for i, f in enumerate(factors) if (f.kind, f.text) == ("number", factor.text)]
            if same and factor.kind == "number":
                power = self._check_order(node, factors[same[0]].order + factor.order, "power")
                factors[same[0]] = replace(factor, order=power)
            elif factor not in factors:
                factors.append(factor)
        return tuple(factors)

    def _column(self, name: str) -> Factor:
        is_text = self.table.columns[name].type == "category"
        label = f"`{name}`" if name == "Intercept" else name
        return Factor("category" if is_text else "number", tree.quote(name), label=label)

    def _factor(self, node: Node) -> Factor:
        if isinstance(node, tree.Name) and node.name in self.table.columns:
            return self._column(node.name)
        variable = self._variable(node)
        inner = tree.unwrap(node)
        if isinstance(inner, tree.Power):
            base, exponent = inner.children[0], tree.unwrap(inner.children[1])
            whole = isinstance(exponent, tree.Number) and exponent.value.is_integer()
            if isinstance(exponent, tree.Number) and whole and exponent.value >= 1:
                power = self._check_order(node, int(exponent.value), "power")
                if not isinstance(base, tree.Group) or node is inner:
                    return replace(self._variable(base), order=power)
        return variable

    def _variable(self, node: Node) -> Factor:
        expressions.check(node, self.source, self.table)
        if not expressions.columns_in(node, self.table):
            written = self.source.written(node)
            message = f"`{written}` names no column; of numbers, only 1 and 0 are terms"
            if written in self.table.columns:
                message = f"`{written}` reads as a number; put backticks round the header"
            raise self.source.error(node, message)
        inner = tree.unwrap(node)
        if isinstance(inner, tree.Name):
            return self._column(inner.name)
        label = self.source.written(node)
        if isinstance(node, tree.Chain | tree.Unary):
            label = f"I({label})"
        return Factor("number", tree.render(inner), label=label)

    def _category(self, node: Node) -> Factor:
        if len(node.children) != 1:
            raise self.source.error(node, "`C` takes one column, as in `C(store)`")
        (inner,) = node.children
        if isinstance(inner, tree.Name) and inner.name in self.table.columns:
            return replace(self._column(inner.name), kind="category")
        return replace(self._variable(inner), kind="category", label=self.source.written(inner))

    def _with_order(self, node: tree.Call, noun: str, lowest: int) -> tuple[Factor, int]:
        usage = f"write `{node.function}(x, 3)`, or give the {noun} a name and list it in `sweep`"
        if len(node.children) != 2:
            raise self.source.error(node, f"`{node.function}` takes two arguments; {usage}")
        order = tree.unwrap(node.children[1])
        if not (isinstance(order, tree.Number) and order.value % 1 == 0 and order.value >= lowest):
            wanted = f"the {noun} must be a whole number from {lowest}"
            raise self.source.error(order, f"{wanted}, not `{self.source.written(order)}`; {usage}")
        return self._variable(node.children[0]), self._check_order(order, int(order.value), noun)

    def _check_order(self, node: Node, order: int, noun: str) -> int:
        if order > self.limits.max_degree:
            message = f"a {noun} of {order:g} is over the limit of {self.limits.max_degree}"
            raise self.source.error(node, message)
        return order

    def _check_count(self, node: Node, count: int) -> None:
        if count > self.limits.max_terms:
            message = f"this makes {count:,} terms, over the limit of {self.limits.max_terms:,}"
            raise self.source.error(node, message)

    def _refuse_ambiguous_power(self, node: Node, inner: tree.Chain) -> None:
        parts = [child for child in inner.children if expressions.columns_in(child, self.table)]
        if len(parts) > 1 and inner.operators[0] in "+-*":
            written = self.source.written(node)
            names = [self.source.written(part) for part in parts]
            pairs = [f"{a}:{b}" for i, a in enumerate(names[:5]) for b in names[i + 1 : 5]]
            interactions = "*".join(names) if len(names) == 2 else " + ".join(names + pairs)
            raise self.source.error(
                node,
                f"`{written}` has two readings; write `I({written})` for the arithmetic power, "
                f"or `{interactions}` for the terms and their interactions",
            )

    def _needs_identity(self, node: Node) -> Exception:
        written = self.source.written(node)
        remedy = backtick_remedy(written, self.table.columns) or f"write `I({written})`"
        return self.source.error(node, f"`{written}` is a calculation, not a term; {remedy}")
