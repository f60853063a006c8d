"""The search's terms as an ordinary formula, and in words."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.core.formula.target import Target
from app.core.formula.terms import INTERCEPT, Factor
from app.core.formula.tree import quote, quote_text
from app.core.formula.writing import write_formula
from app.core.search.atoms import HINGES, Atom, Term, Terms
from app.core.search.inputs import SearchInput
from app.core.table import Table, level_label
from app.errors import listing

WINDING = 6  # the df of a spline whose last slope is only that of its last turn


def held_inputs(terms: Terms, target: Target, inputs: Mapping[str, SearchInput]) -> set[str]:
    """Those along which the model could run away faster than a line, if a new row lay far out.

    A lone trend is left free, since following it a little further is what it is for, unless it
    winds. A product of lines is a line along each, and holding it would flatten their trends too.
    """
    atoms = [atom for term in terms for atom in term if inputs[atom.column].may_bend]
    atoms = [atom for atom in atoms if atom.kind not in {"category", "step"}]
    if len({atom.column for atom in atoms}) < 2:
        return {atom.column for atom in atoms if atom.kind == "spline" and atom.value >= WINDING}

    is_plain = not target.steps
    return {a.column for a in atoms if not (a.is_line and (is_plain or a.form == "log"))}


@dataclass
class Writer:
    """Inputs in `held` are kept near their training range, which changes no training row."""

    inputs: Mapping[str, SearchInput]
    table: Table
    held: set[str]

    def formula(self, target: Target, terms: Terms) -> str:
        order = {name: place for place, name in enumerate(self.table.columns)}
        terms = tuple(sorted(terms, key=lambda t: (len(t), [(order[a.column], a) for a in t])))
        factors = [INTERCEPT, *(tuple(map(self.factor, term)) for term in terms)]
        return write_formula(target.text, factors, self.table)

    def factor(self, atom: Atom) -> Factor:
        own, name = self.inputs[atom.column], quote(atom.column)
        match atom.kind:
            case "category":
                return Factor("category", name)
            case "level":
                return Factor(
                    "number", f"{name} == {quote_text(own.column.levels[int(atom.value)])}"
                )
            case "step":
                return Factor("number", f"{name} > {level_label(atom.value)}")
        low, high = own.bounds(atom.form)
        is_held = atom.column in self.held or atom.form == "trimmed"
        # A test row may have no logarithm, though every training row has one.
        has_floor = is_held or (atom.form == "log" and bool((own.column.read() <= 0).any()))
        if atom.kind == "above":
            low, has_floor = atom.value, True
        text = f"max({name}, {level_label(low)})" if has_floor else name
        if is_held or atom.kind == "below":
            text = f"min({text}, {level_label(atom.value if atom.kind == 'below' else high)})"
        text = f"log({text})" if atom.form == "log" else text
        if atom.kind == "spline":
            return Factor("spline", text, int(atom.value))
        return Factor("number", text, 1 if atom.kind in HINGES else int(atom.value))

    def added(self, term: Term) -> str:
        """Such as "a separate slope in `cp` for each `species`"."""
        first, last = term[0], term[-1]
        if len(term) == 1:
            return self._main(last)
        if not first.is_grouping or last.is_grouping:
            return f"an interaction of {self._noun(first)} and {self._noun(last)}"
        what = "slope in" if last.is_line or last.kind in HINGES else "curve in"
        what = "jump at" if last.kind == "step" else what
        where = "each " * (first.kind == "category") + self._noun(first)
        return f"a separate {what} {self._noun(last)} for {where}"

    def dropped(self, before: Terms, after: Terms) -> str | None:
        names = dict.fromkeys(atom.column for term in before for atom in term)
        gone = [name for name in names if all(a.column != name for term in after for a in term)]
        return f"leaving out {listing(gone, 4)}" if gone else None

    def _main(self, atom: Atom) -> str:
        name, cut = f"`{atom.column}`", level_label(atom.value)
        if atom.kind == "category" and self.inputs[atom.column].is_number:
            return f"treating {name} as a category"
        if atom.kind == "step" or atom.kind in HINGES:
            return f"a {'jump' if atom.kind == 'step' else 'bend'} at {name} = {cut}"
        if atom.is_line and atom.form == "trimmed":
            return f"holding {name} back from its outliers"
        if atom.is_line or atom.is_grouping:
            return f"adding {self._noun(atom)}"
        shape = "spline" if atom.kind == "spline" else "parabola" if atom.value == 2 else "cubic"
        return f"a {shape} in {self._noun(atom)}"

    def _noun(self, atom: Atom) -> str:
        name = atom.column
        if atom.kind == "level":
            return f"`{name}` = {self.inputs[name].column.levels[int(atom.value)]:.40}"
        if atom.kind == "step" or atom.kind in HINGES:
            return (
                f"`{name}` {'below' if atom.kind == 'below' else 'above'} {level_label(atom.value)}"
            )
        return f"`log({name})`" if atom.form == "log" else f"`{name}`"
