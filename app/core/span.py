"""What a design's features span, worked out from their structure alone.

Shifting an input keeps a model the same only if the lower-order terms are in its span. This module
says where that holds, and converts coefficients from the shifted features back to the user's units.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import prod

from app.core.features import Feature, Power, scale_of
from app.core.survey import Frame, Levels

Combination = dict[int, int]  # a multiple of each of some features, by position


class Span:
    def __init__(self, features: Sequence[Feature], levels: Mapping[str, Levels]) -> None:
        self._features = [feature.raw for feature in features]
        self._positions = {feature: i for i, feature in enumerate(self._features)}
        self._sizes = {category: len(own.labels) for category, own in levels.items()}
        self._categories: dict[tuple[Power, ...], dict[frozenset[str], None]] = defaultdict(dict)
        for powers, cell in self._features:
            self._categories[powers][frozenset(category for category, _ in cell)] = None
        self._combinations: dict[Feature, Combination | None] = {}
        self._closed: dict[Feature, bool] = {}

    def centre(self, feature: Feature) -> Feature:
        """`feature` with as many of its variables centred as leaves the span unchanged."""
        for i, power in enumerate(feature.powers):
            if power.variable.knots:
                continue
            powers = (*feature.powers[:i], power._replace(centred=True), *feature.powers[i + 1 :])
            if self._is_closed(trial := Feature(powers, feature.cell)):
                feature = trial
        return feature

    def lower_first(self) -> list[int]:
        """Positions in their own order, except that lower-order terms come before their users."""
        order: dict[int, None] = {}

        def visit(position: int) -> None:
            if position not in order:
                for lower in _one_lower(self.centre(self._features[position])):
                    for needed in self._express(lower.raw) or {}:
                        visit(needed)
                order[position] = None

        for position in range(len(self._features)):
            visit(position)
        return list(order)

    def in_raw_units(self, feature: Feature, frames: Mapping[str, Frame]) -> dict[int, Fraction]:
        """A shifted and scaled feature as an exact combination of the unshifted, unscaled ones."""
        scale = prod(Fraction(scale_of(p, frames)) ** p.exponent for p in feature.powers)
        total: dict[int, Fraction] = defaultdict(Fraction)
        for lower, binomial, moved in feature.expansion():
            weight = Fraction(binomial) * prod(Fraction(-frames[t].shift) ** k for t, k in moved)
            for position, multiple in (self._express(lower.raw) or {}).items():
                total[position] += multiple * weight / scale
        return total

    def _is_closed(self, feature: Feature) -> bool:
        if feature not in self._closed:
            self._closed[feature] = all(
                self._express(lower.raw) is not None and self._is_closed(lower)
                for lower in _one_lower(feature)
            )
        return self._closed[feature]

    def _express(self, feature: Feature) -> Combination | None:
        if feature in self._positions:
            return {self._positions[feature]: 1}
        if feature not in self._combinations:
            self._combinations[feature] = self._as_sum(feature) or self._as_remainder(feature)
        return self._combinations[feature]

    def _as_sum(self, feature: Feature) -> Combination | None:
        """A feature is the sum of itself over all the cells of further categories."""
        own = {category for category, _ in feature.cell}
        for categories in self._categories.get(feature.powers, {}):
            if categories > own:
                extra = [[(c, i) for i in range(self._sizes[c])] for c in categories - own]
                cells = (tuple(sorted(feature.cell + more)) for more in product(*extra))
                positions = [self._positions.get(Feature(feature.powers, c), -1) for c in cells]
                if -1 not in positions:
                    return dict.fromkeys(positions, 1)
        return None

    def _as_remainder(self, feature: Feature) -> Combination | None:
        """A baseline level is the whole, less the other levels."""
        for i, (category, level) in enumerate(feature.cell):
            if level != 0:
                continue
            before, after = feature.cell[:i], feature.cell[i + 1 :]
            others = [(*before, (category, j), *after) for j in range(1, self._sizes[category])]
            total: Combination = defaultdict(int)
            for sign, cell in [(1, before + after), *((-1, other) for other in others)]:
                part = self._express(Feature(feature.powers, cell))
                if part is None:
                    break
                for position, multiple in part.items():
                    total[position] += sign * multiple
            else:
                return total
        return None


def _one_lower(feature: Feature) -> Iterator[Feature]:
    for i, power in enumerate(feature.powers):
        if power.centred:
            yield feature.with_exponents(
                [p.exponent - (j == i) for j, p in enumerate(feature.powers)]
            )
