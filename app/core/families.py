"""Expand a spec's formulas and sweeps into families of candidates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from app.core.equations.program import Program
from app.core.equations.reading import mistyped_columns, read_equation
from app.core.formula import expressions, tree
from app.core.formula.grammar import Sides, expression, parse_expression, parse_formula
from app.core.formula.target import Target, read_target
from app.core.formula.terms import Factor, Term, TermReader
from app.core.formula.tree import Node, Source, substitute
from app.core.limits import Limits
from app.core.notes import Note
from app.core.spec import Bounds, Item, Penalty, RunSpec, Solver, Sweep
from app.core.table import ColumnSummary, Table
from app.errors import SpecError, listing, suggestion

AUTO_PATH_LENGTH = 100
YARDSTICK = -1  # its item


@dataclass
class Family:
    """One formula with its sweep values filled in. It has a candidate for each λ."""

    item: int
    formula: str
    settings: dict[str, float]
    target: Target
    terms: list[Term]
    inputs: list[str]
    target_columns: list[str]
    penalty: Penalty | None
    solver: Solver
    start: dict[str, float]
    bounds: Bounds
    program: Program | None = None  # for an equation, which has no terms
    notes: list[Note] = field(default_factory=list)
    exempt: list[Term] = field(default_factory=list)
    exempt_as_written: list[str] = field(default_factory=list)

    @cached_property
    def factors(self) -> list[Factor]:
        if self.program:
            categories = dict.fromkeys(by for _, by in self.program.parameters if by)
            return [Factor("category", by, label=by) for by in categories]
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def expressions(self) -> list[str]:
        """Everything that is evaluated for a row, the target included."""
        texts = [self.target.text, self.target.response, *(f.text for f in self.factors)]
        return list(dict.fromkeys(texts))


def items_of(spec: RunSpec) -> list[Item]:
    """Each formula of `spec`, with the run's values where it has none of its own."""
    listed = [spec.formula] if isinstance(spec.formula, str) else spec.formula or []
    items = [Item(formula=item) if isinstance(item, str) else item for item in listed]
    inherited = {name: getattr(spec, name) for name in Item.model_fields.keys() - {"formula"}}
    return [Item(**inherited | {k: getattr(i, k) for k in i.model_fields_set}) for i in items]


def path_length(penalty: Penalty | None) -> int:
    if penalty is None or isinstance(penalty.strength, float):
        return 1
    return AUTO_PATH_LENGTH if penalty.strength == "auto" else len(penalty.strength)


@dataclass
class FamilyReader:
    """`reserved` are the columns used for splits, folds or weights, which `.` leaves out."""

    spec: RunSpec
    table: Table
    limits: Limits
    reserved: set[str]
    notes: list[Note] = field(default_factory=list)

    def read(self) -> list[Family]:
        items = items_of(self.spec)
        self._check_count(len(items))
        sweeps = self._sweeps(items)
        sizes = (math.prod(map(len, sweep.values())) for sweep in sweeps)
        self._check_count(
            sum(n * path_length(i.penalty) for n, i in zip(sizes, items, strict=True))
        )
        families = [
            family
            for index, item in enumerate(items)
            for family in self._expand(index, item, sweeps[index])
        ]
        if text := self.spec.yardstick:
            families.append(
                self._family(YARDSTICK, Source("yardstick", text), {}, Item(formula=text))
            )
        self._check_one_response(families)
        self._resolve_exempt(families)
        return families

    def keeping(self, column: str, index: int, formula: str) -> str:
        """`formula`, such that its `.` would mean the same if `column` were reserved."""
        left, right, _ = self._parse(Source(self._field(index), formula))
        columns = self._dot_columns(left, right)
        if column not in columns:
            return formula
        named = " + ".join(map(tree.quote, columns[: columns.index(column) + 1]))
        dots = [node for node in tree.walk(right) if isinstance(node, tree.Dot)]
        return substitute(formula, [(dot, f"({named} + .)") for dot in dots])

    def _field(self, index: int) -> str:
        if index == YARDSTICK:
            return "yardstick"
        return "formula" if isinstance(self.spec.formula, str) else f"formula[{index}]"

    def _parse(self, source: Source) -> Sides:
        return parse_formula(source, self.table.columns, self.limits)

    def _names(self, index: int, item: Item) -> list[tree.Name]:
        sides = self._parse(Source(self._field(index), item.formula))
        return [
            node for side in sides[:2] for node in tree.walk(side) if isinstance(node, tree.Name)
        ]

    def _check_count(self, count: int) -> None:
        if count > self.limits.max_candidates:
            limit = self.limits.max_candidates
            message = f"this makes {count:,} candidates, over the limit of {limit:,}"
            raise SpecError("sweep", f"{message}; list fewer values")

    def _sweeps(self, items: list[Item]) -> list[Sweep]:
        """For each item, the part of its sweep that its formula uses."""
        sweeps = []
        for index, item in enumerate(items):
            names = {node.name for node in self._names(index, item)} if item.sweep else set()
            sweeps.append({k: v for k, v in (item.sweep or {}).items() if k in names})
        used = {name for sweep in sweeps for name in sweep}
        for item in items:
            for name in item.sweep or {}:
                if name == "lambda" and (item.penalty or name not in used):
                    raise SpecError("sweep.lambda", "list the values of λ in `penalty.lambda`")
                if name in self.table.columns:
                    message = f"`{name}` is a column; give the sweep another name"
                    raise SpecError(f"sweep.{name}", message)
                if name not in used:
                    message = f"no formula uses `{name}`; use it, as in `poly(x, {name})`"
                    raise SpecError(f"sweep.{name}", f"{message}, or remove it")
        return sweeps

    def _expand(self, index: int, item: Item, sweep: Sweep) -> Iterator[Family]:
        names = self._names(index, item) if sweep else []
        for values in product(*sweep.values()):
            settings = dict(zip(sweep, values, strict=True))
            text = _filled_in(item.formula, names, settings)
            yield self._family(index, Source(self._field(index), text), settings, item)

    def _family(self, index: int, source: Source, settings: dict[str, float], item: Item) -> Family:
        left, right, is_equation = self._parse(source)
        target_columns = self._check_target(left, source)
        written = expressions.columns_in(right, self.table)
        terms, program, inputs, notes = [], None, written, []
        if is_equation:
            program = read_equation(right, source, self.table)
            if item.penalty:
                message = (
                    "an equation takes none; use `bounds`, or give the item a `penalty` of null"
                )
                raise SpecError("penalty", message)
            unused = [name for name in self.table.columns if name not in inputs + target_columns]
            notes = mistyped_columns(program, unused)
        else:
            reader = TermReader(source, self.table, self.limits, self._dot_columns(left, right))
            terms = reader.read(right)
            inputs = self._inputs_of(terms, written)
        if set(target_columns) <= set(inputs):
            message = f"the target {listing(target_columns)} is also an input; remove it here"
            raise source.error(right, message)
        return Family(
            item=index,
            formula=source.text,
            settings=settings,
            target=read_target(left, self.table),
            terms=terms,
            inputs=inputs,
            target_columns=target_columns,
            penalty=item.penalty,
            solver=item.solver,
            start=item.start or {},
            bounds=item.bounds or {},
            program=program,
            notes=notes,
        )

    def _inputs_of(self, terms: list[Term], written: list[str]) -> list[str]:
        """In the order written, and then those that `.` stands for."""
        texts = dict.fromkeys(factor.text for term in terms for factor in term)
        used = (name for t in texts for name in expressions.columns_in(expression(t), self.table))
        place = {name: i for i, name in enumerate(written)}
        return sorted(dict.fromkeys(used), key=lambda name: place.get(name, len(place)))

    def _check_target(self, node: Node, source: Source) -> list[str]:
        written = source.written(node)
        if expressions.is_category(node, self.table):
            raise source.error(node, f"the target `{written}` holds text; predict a number")
        expressions.check(node, source, self.table)
        columns = expressions.columns_in(node, self.table)
        if not columns:
            raise source.error(node, f"the target `{written}` names no column")
        return columns

    def _dot_columns(self, left: Node, right: Node) -> list[str]:
        if not any(isinstance(node, tree.Dot) for node in tree.walk(right)):
            return []
        taken = self.reserved | set(expressions.columns_in(left, self.table))
        mentioned = set(expressions.columns_in(right, self.table))
        kept = []
        for name, column in self.table.columns.items():
            if name in taken:
                continue
            reason = unfit_as_input(column.summary, len(column.values))
            if reason is None:
                kept.append(name)
            elif name not in mentioned:
                message = f"`.` leaves out `{name}`, which {reason}; name it to use it."
                self.notes.append(Note(code="column_left_out", message=message))
        return kept

    def _check_one_response(self, families: list[Family]) -> None:
        first = families[0].target.response
        for family in families:
            if (other := family.target.response) != first:
                message = f"this predicts `{other}`, and the first formula predicts `{first}`"
                raise SpecError(self._field(family.item), f"{message}; give each its own run")

    def _resolve_exempt(self, families: list[Family]) -> None:
        """Give each family the exempt terms that it has. Each must be in some formula."""
        meanings: dict[str, set[frozenset[Factor]]] = {}
        matched: dict[str, bool] = {}
        for family in families:
            for written in family.penalty.exempt if family.penalty else []:
                text = self._with_settings(written, family.settings)
                if text not in meanings:
                    meanings[text] = self._exempt_terms(text)
                if terms := [term for term in family.terms if frozenset(term) in meanings[text]]:
                    family.exempt += terms
                    family.exempt_as_written.append(text)
                matched[written] = matched.get(written) or bool(terms)
        for text in (written for written, found in matched.items() if not found):
            names = (":".join(f.label for f in term) for term in families[0].terms if term)
            message = f"`{text}` is not a term of the formula; {suggestion(text, names)}"
            raise SpecError("penalty.exempt", message)

    def _with_settings(self, term: str, settings: dict[str, float]) -> str:
        if not settings or term in self.table.columns:
            return term
        node = parse_expression(Source("penalty.exempt", term), self.table.columns, self.limits)
        return _filled_in(term, [n for n in tree.walk(node) if isinstance(n, tree.Name)], settings)

    def _exempt_terms(self, text: str) -> set[frozenset[Factor]]:
        if text == "Intercept" and text not in self.table.columns:
            return {frozenset()}
        source = Source("penalty.exempt", tree.quote(text) if text in self.table.columns else text)
        node = parse_expression(source, self.table.columns, self.limits)
        terms = TermReader(source, self.table, self.limits, []).expand(node)
        # `store` also names the term `C(store)`, whose coefficients are called `store[…]`.
        as_categories = [(Factor("category", t[0].text),) for t in terms if len(t) == 1]
        return {frozenset(term) for term in terms + as_categories}


def _filled_in(text: str, names: list[tree.Name], settings: dict[str, float]) -> str:
    """`text`, with a number for each of its `names` that is swept."""
    numbers = {name: f"({own!r})" if own < 0 else repr(own) for name, own in settings.items()}
    return substitute(text, [(node, numbers[node.name]) for node in names if node.name in numbers])


def unfit_as_input(column: ColumnSummary, n_rows: int) -> str | None:
    """Why a column is a poor input unless someone asks for it by name."""
    present = n_rows - column.missing
    if column.missing > present:
        return "is mostly empty"
    levels = column.n_levels or 0
    if levels == present > 1 or levels > max(present / 2, 10):
        return "looks like an identifier or free text"
    if levels > max(present / 10, 10) and (column.mean_length or 0) > 40:
        return "looks like free text"
    return None
