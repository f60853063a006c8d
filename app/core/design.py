"""Code a formula's terms as features: R's contrasts, and centring wherever it changes nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod

from app.core.features import Feature, Power, Variable
from app.core.formula.terms import INTERCEPT, Factor, Term
from app.core.span import Span
from app.core.survey import Levels

Knots = Mapping[tuple[str, int], tuple[float, ...]]  # by a spline's expression and df


@dataclass
class Design:
    """Each feature comes after the lower-order ones that its centring rests on.

    `written_order` lists their positions as the formula has them.
    """

    features: list[Feature]
    names: list[str]
    free: list[bool]  # True where a penalty does not apply
    written_order: list[int]


def count_features(terms: Iterable[Term], levels: Mapping[str, Levels]) -> int:
    """An upper bound on the columns that the terms make, not counting the intercept."""

    def width(factor: Factor) -> int:
        if factor.kind == "category":
            return len(levels[factor.text].labels)
        return factor.order if factor.kind == "spline" else 1

    return sum(prod(map(width, term)) for term in terms if term)


def build_design(
    terms: list[Term], levels: Mapping[str, Levels], knots: Knots, exempt: list[Term] | None
) -> Design:
    """`exempt` is None without a penalty. Under one, penalised categories keep every level."""
    features: list[Feature] = []
    names: list[str] = []
    free: list[bool] = []
    free_terms = terms if exempt is None else [t for t in terms if t in exempt or not t]
    contrasted = dict(zip(free_terms, _contrasted(free_terms), strict=True))
    for term in terms:
        for feature, name in _term_features(term, contrasted.get(term, set()), levels, knots):
            features.append(feature)
            names.append(name)
            free.append(term in contrasted)
    span = Span(features, levels)
    order = span.lower_first()
    return Design(
        features=[span.centre(features[i]) for i in order],
        names=[names[i] for i in order],
        free=[free[i] for i in order],
        written_order=sorted(range(len(order)), key=order.__getitem__),
    )


def _contrasted(terms: list[Term]) -> Iterator[set[Factor]]:
    """For each term, the categories that lose their first level.

    R's rule: those whose removal leaves something that an earlier term contains.
    """
    has_constant = INTERCEPT in terms
    earlier: list[frozenset[Factor]] = []
    for term in terms:
        factors = frozenset(term)
        categories = [factor for factor in term if factor.kind == "category"]
        if len(term) == 1:
            yield set(categories) if has_constant else set()
            has_constant |= bool(categories)
        else:
            yield {c for c in categories if any(map((factors - {c}).issubset, earlier))}
        earlier.append(factors)


def _term_features(
    term: Term, contrasted: set[Factor], levels: Mapping[str, Levels], knots: Knots
) -> Iterator[tuple[Feature, str]]:
    def parts(factor: Factor) -> list[tuple[Power | tuple[str, int], str]]:
        text, label = factor.text, factor.label
        if factor.kind == "category":
            numbered = list(enumerate(levels[text].labels))[factor in contrasted :]
            return [((text, i), f"{label}[{level}]") for i, level in numbered]
        if factor.kind == "spline":
            own = knots[text, factor.order]
            return [
                (Power(Variable(text, own, i)), f"{label}[{i + 1}]") for i in range(len(own) - 1)
            ]
        name = label if factor.order == 1 else f"{label}^{factor.order}"
        return [(Power(Variable(text), factor.order), name)]

    # As in R, the first factor varies fastest.
    for backwards in product(*map(parts, reversed(term))):
        powers = sorted(part for part, _ in backwards if isinstance(part, Power))
        cell = sorted(part for part, _ in backwards if not isinstance(part, Power))
        name = ":".join(name for _, name in reversed(backwards)) or "Intercept"
        yield Feature(tuple(powers), tuple(cell)), name
