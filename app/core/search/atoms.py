"""The pieces that the search builds terms from, and which terms each one rests on."""

from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

Kind = Literal["power", "spline", "above", "below", "step", "category", "level"]
Form = Literal["plain", "log", "trimmed"]
HINGES: tuple[Kind, Kind] = "above", "below"


class Atom(NamedTuple):
    """One function of one column.

    `value` is a power's exponent, a spline's df, the cut of a hinge or a step, or a level's code.
    A power or a spline is of the column in some `form`; `trimmed` holds it back from its outliers.
    """

    column: str
    kind: Kind
    value: float = 1
    form: Form = "plain"

    @property
    def is_line(self) -> bool:
        return self.kind == "power" and self.value == 1

    @property
    def is_grouping(self) -> bool:
        return self.kind in {"category", "level"}


Term = tuple[Atom, ...]  # one atom, or two of different columns
Terms = tuple[Term, ...]  # a model, without its intercept


def pair(one: Atom, other: Atom) -> Term:
    """In one order, with a category first, as people write it."""
    return tuple(sorted((one, other), key=lambda atom: (not atom.is_grouping, atom)))


@cache
def parents(term: Term, whole: frozenset[str]) -> Terms:
    """The terms that must be in a model with `term`, lowest first.

    `whole` names the categories that enter with all their levels, and not level by level.
    """
    lower: list[Term] = []
    for place, atom in enumerate(term):
        others = term[:place] + term[place + 1 :]
        if atom.kind == "power" and atom.value > 1:
            less = atom._replace(value=atom.value - 1)
            lower.append(pair(less, others[0]) if others else (less,))
        if others and atom.kind == "level" and atom.column in whole:
            lower.append((Atom(atom.column, "category"),))
        elif others:
            lower.append((atom,))
    return tuple(dict.fromkeys(t for own in lower for t in (*parents(own, whole), own)))


def with_terms(terms: Terms, added: Iterable[Term], whole: frozenset[str]) -> Terms:
    """A spline stands in for the powers of its column and for an earlier spline of it, and a
    category for its column's numbers."""
    joined = dict.fromkeys([*terms, *(t for own in added for t in (*parents(own, whole), own))])
    mains = [term[0] for term in joined if len(term) == 1]
    splined = {(atom.column, atom.form) for atom in mains if atom.kind == "spline"}
    newest = {atom.column: atom for atom in mains if atom.kind == "spline"}
    multiplied = {atom for term in joined if len(term) == 2 for atom in term}
    outdated = {a for a in mains if a.kind == "spline"} - set(newest.values()) - multiplied
    coded = {atom.column for atom in mains if atom.kind == "category"}

    def is_covered(term: Term) -> bool:
        atom = term[-1]
        if len(term) == 1:
            is_power = atom.kind == "power" and (atom.column, atom.form) in splined
            is_coded = atom.column in coded and atom.kind != "category"
            return is_power or is_coded or atom in outdated
        covering = term[0], atom._replace(kind="spline")
        return atom.kind == "power" and any(
            len(t) == 2 and (t[0], t[1]._replace(value=atom.value)) == covering for t in joined
        )

    return tuple(term for term in joined if not is_covered(term))


def is_codable(terms: Terms) -> bool:
    """A formula gives `g:x` a slope for every level unless `x` is a term, and one would repeat."""
    products = (term for term in terms if len(term) == 2 and term[0].kind == "category")
    return all(term[1:] in terms for term in products)


def removable(terms: Terms, whole: frozenset[str]) -> list[Term]:
    """Those that no other term rests on."""
    needed = {parent for term in terms for parent in parents(term, whole)}
    standing_in = {parent[0].column for parent in needed - set(terms) if len(parent) == 1}
    return [
        term
        for term in terms
        if term not in needed and not (len(term) == 1 and term[0].column in standing_in)
    ]
