"""A model's prediction as one expression, at full precision and in the shifted form."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from app.core.arrays import Floats
from app.core.features import Cell, Feature, Power, Variable, scale_of
from app.core.formula.grammar import expression, long_expression
from app.core.formula.tree import Node, quote
from app.core.model import AnyModel, Input, LinearModel
from app.core.splines import cubic_pieces
from app.core.written import is_level, operand, signed_sum, with_parameters

LONGEST_SUM = 100  # SQLite and Python both limit how deep a chain of additions may go


@dataclass
class Recipe:
    """`value` holds only for rows whose levels are known, and that meet each of `conditions`."""

    model: AnyModel
    position: int

    @cached_property
    def text(self) -> str:
        """In the formula language, and in the response's units."""
        model = self.model
        if isinstance(model, LinearModel):
            text = _Combination(model).text(model.final.coefficients[:, self.position])
        else:
            text = with_parameters(model, repr)
        for step in reversed(model.transform.steps):
            text = step.undone.format(text)
        return text

    @cached_property
    def value(self) -> Node:
        return long_expression(self.text)

    @cached_property
    def known_levels(self) -> list[tuple[Node, list[str] | list[float]]]:
        """Each category, with the texts or the numbers that it may be."""
        pairs = self.model.levels.items()
        return [(expression(text), levels.values or levels.labels) for text, levels in pairs]

    def truths(self, own: Input) -> dict[str, str]:
        """How an input of only `true` and `false` spells them, for places where they are typed."""
        levels = self.model.levels.get(quote(own.name))
        labels = set(levels.labels if levels else own.compared_with)
        spelled = {label.lower(): label for label in sorted(labels)}
        is_truth = len(spelled) == len(labels) and spelled.keys() <= {"true", "false"}
        return spelled if is_truth and own.type == "category" else {}

    @cached_property
    def conditions(self) -> list[Node]:
        """The dependencies among aliased terms, outside which the data say nothing."""
        model, solution = self.model, self.model.final
        if not isinstance(model, LinearModel):
            return []
        combination, conditions = _Combination(model), []
        for dependency, slack in zip(solution.null_space.T, solution.slack.tolist(), strict=True):
            weights = np.where(np.abs(dependency) > slack / 1e6, dependency, 0)
            # As in the server, there is more room where the terms are large.
            sizes = [
                combination.text(np.eye(1, len(weights), i)[0])
                for i in np.flatnonzero(weights).tolist()
            ]
            room = _sum(["1", *(f"abs({size})" for size in sizes)])
            text = f"abs({combination.text(weights)}) <= {slack!r}*({room})"
            conditions.append(long_expression(text))
        return conditions


@dataclass
class _Combination:
    """Writes a weighted sum of a model's features, gathered by cell."""

    model: LinearModel

    def text(self, weights: Floats) -> str:
        terms: dict[Cell, list[str]] = defaultdict(list)
        # The functions of one spline, with the same factors beside them, add up to one curve.
        curves: dict[tuple[Feature, Variable], dict[int, float]] = defaultdict(dict)
        for i in self.model.written_order:
            feature, weight = self.model.features[i], float(weights[i])
            spline = next((own for own in feature.powers if own.variable.knots), None)
            if weight and spline:
                others = tuple(own for own in feature.powers if own is not spline)
                whole = spline.variable._replace(position=0)
                curves[Feature(others, feature.cell), whole][spline.variable.position] = weight
            elif weight:
                terms[feature.cell].append(self._product(weight, feature.powers))
        for (feature, variable), own in curves.items():
            curve = f"({_spline(variable, own)})"
            product = self._product(1.0, feature.powers)
            terms[feature.cell].append(curve if product == "1.0" else f"{product}*{curve}")
        parts = terms.pop((), [])
        for cell, own_terms in terms.items():
            tests = [is_level(self.model, category, level) for category, level in cell]
            size = own_terms[0] if len(own_terms) == 1 else f"({_sum(own_terms)})"
            parts.append("*".join([size, *tests]))
        return _sum(parts)

    def _product(self, weight: float, powers: tuple[Power, ...]) -> str:
        """Scales are powers of two, so they move into the weight exactly, if it can hold them."""
        frames = self.model.final.frames
        exponents = [own.exponent * round(math.log2(scale_of(own, frames))) for own in powers]
        is_folded = sum(map(abs, exponents)) < 300 and 1e-200 < abs(weight) < 1e200
        factors = [repr(math.ldexp(weight, -sum(exponents)) if is_folded else weight)]
        for power in powers:
            variable, exponent, centred = power
            if variable.knots:
                base = f"({_spline(variable, {variable.position: 1.0})})"
            else:
                base = _moved(variable.text, frames[variable.text].shift * centred)
                base = base if is_folded else f"({base}/{scale_of(power, frames)!r})"
            factors.append(base if exponent == 1 else f"{base}^{exponent}")
        return "*".join(factors)


def _spline(variable: Variable, weights: dict[int, float]) -> str:
    """A sum over the stretches between knots, each as far as x has come through it.

    Unlike truncated powers, these terms do not cancel, however close the knots or far out x is.
    """
    x, knots = operand(variable.text), variable.knots
    if (width := knots[-1] - knots[0]) == 0:
        return "0"
    pieces = cubic_pieces(knots, np.array([weights.get(i, 0) for i in range(len(knots) - 1)]))
    pieces /= width ** np.arange(4)
    parts = [f"{float(pieces[0, 1])!r}*min({_moved(x, knots[0])}, 0)"]
    for (start, end), piece in zip(pairwise(knots), pieces.tolist(), strict=False):
        way = f"min(max({_moved(x, start)}, 0), {end - start!r})"
        powers = [way, f"{way}^2", f"{way}^3"] if end > start else []
        parts += [f"{size!r}*{power}" for size, power in zip(piece[1:], powers, strict=False)]
    return _sum([*parts, f"{float(pieces[-1, 1])!r}*max({_moved(x, knots[-1])}, 0)"])


def _moved(text: str, shift: float) -> str:
    return f"({signed_sum([operand(text), repr(-shift)])})" if shift else operand(text)


def _sum(parts: list[str]) -> str:
    if len(parts) <= LONGEST_SUM:
        return signed_sum(parts)
    starts = range(0, len(parts), LONGEST_SUM)
    return _sum([f"({signed_sum(parts[start : start + LONGEST_SUM])})" for start in starts])
