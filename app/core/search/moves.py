"""The terms that are worth trying next, given those in the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from app.core.arrays import Floats, Mask
from app.core.search.atoms import HINGES, Atom, Term, Terms, pair
from app.core.search.inputs import SearchInput, roundest

MOST_SHAPED = 24  # inputs that are tried with curves, cuts and interactions
MOST_LEVELS = 30
MOST_PAIR_COLUMNS = 60
ROWS_FOR_A_LEVEL = 5
ROWS_FOR_A_SLOPE = 4
ROWS_FOR_A_CURVE = 15
ROWS_FOR_A_CELL = 10
ROWS_FOR_A_TWIST = 300  # a product in which one input is squared
BEST_CUTS = 4
MOST_CONTEXTS = 8


@dataclass
class Moves:
    """`inputs` are in order of promise."""

    inputs: dict[str, SearchInput]
    n_rows: int
    _supported: dict[Term, bool] = field(default_factory=dict)

    @cached_property
    def whole(self) -> frozenset[str]:
        return frozenset(n for n, own in self.inputs.items() if not (own.is_number or own.by_level))

    @cached_property
    def plain(self) -> Terms:
        """The terms of the plain linear model."""
        return tuple((atom,) for own in self.inputs.values() for atom in self._plain_atoms(own))

    @property
    def least_rows(self) -> int:
        """On each side of a cut."""
        return int(np.clip(self.n_rows / 10, 8, 30))

    def all(self, terms: Terms, residuals: Floats) -> dict[str, list[Term]]:
        """By kind, since a kind with more members must clear a higher bar."""
        active = [term[0] for term in terms if len(term) == 1]
        return {
            "line": list(self.plain),
            "curve": self._curves,
            "pair": list(dict.fromkeys([*self._pairs(active), *self._first_pairs])),
            "cut": self._cuts(active, residuals),
        }

    def _plain_atoms(self, own: SearchInput) -> list[Atom]:
        if own.is_number:
            return [Atom(own.name, "power")]
        return self._levels(own, ROWS_FOR_A_LEVEL) if own.by_level else [Atom(own.name, "category")]

    def _levels(self, own: SearchInput, least: int) -> list[Atom]:
        codes, counts = own.distinct
        most = min(MOST_LEVELS, len(codes) - own.by_level)
        commonest = np.argsort(-counts, kind="stable")[:most]
        return [Atom(own.name, "level", int(codes[i])) for i in commonest if counts[i] >= least]

    @cached_property
    def _shaped(self) -> list[SearchInput]:
        return list(self.inputs.values())[:MOST_SHAPED]

    @cached_property
    def _curves(self) -> list[Term]:
        atoms = []
        for own in (own for own in self._shaped if own.may_bend):
            count = len(own.distinct[0])
            for form in own.forms:
                # A spline ends in lines, so it is the safer way to follow a second turn.
                top = min(count - 1, 2 if self.n_rows < 4 * ROWS_FOR_A_CURVE else 3)
                atoms += [Atom(own.name, "power", k, form) for k in range(1, top + 1)]
            sizes = (3, 4, 6, 9, 14) if len(self._shaped) <= 3 else (3, 6)
            most = min(count / 2, self.n_rows / 8)
            atoms += [
                Atom(own.name, "spline", df, f) for f in own.forms for df in sizes if df <= most
            ]
            atoms += [Atom(own.name, "category")] * own.may_be_codes
            atoms += self._hinges(own)
        return [(atom,) for atom in atoms if (atom,) not in self.plain]

    def _hinges(self, own: SearchInput) -> list[Atom]:
        cuts = dict.fromkeys(own.cut_near(share, 0.04) for share in (0.1, 0.3, 0.5, 0.7, 0.9))
        return [
            Atom(own.name, kind, cut) for cut in cuts if self.has_rows(own, cut) for kind in HINGES
        ]

    def has_rows(self, own: SearchInput, cut: float) -> bool:
        return int(min((own.values < cut).sum(), (own.values > cut).sum())) >= self.least_rows

    @cached_property
    def _first_pairs(self) -> list[Term]:
        """Two inputs can matter together, though neither does alone."""
        return list(self._pairs([a for own in self._shaped for a in self._plain_atoms(own)[:3]]))

    def _pairs(self, atoms: list[Atom]) -> Iterator[Term]:
        names = {own.name for own in self._shaped}
        atoms = [atom for atom in atoms if atom.column in names][: 2 * MOST_SHAPED]
        atoms += [a._replace(kind="power", value=1) for a in atoms if a.kind == "spline"]
        for one, other in (pair(*own) for own in combinations(dict.fromkeys(atoms), 2)):
            if one.column == other.column:
                continue
            groupings = [one]
            if one.kind == "category" and one.column in self.whole and not other.is_grouping:
                # One level may differ from the rest, which takes fewer parameters to say.
                levels = self._levels(self.inputs[one.column], self.least_rows)
                groupings += levels if 2 < len(self.inputs[one.column].distinct[0]) <= 6 else []
                groupings += levels[:6] if not self._is_supported((one, other)) else []
            yield from (t for own in groupings if self._is_supported(t := (own, other)))

    def _is_supported(self, term: Term) -> bool:
        if term not in self._supported:
            self._supported[term] = self._has_support(*term)
        return self._supported[term]

    def _has_support(self, one: Atom, other: Atom) -> bool:
        """Whether there are enough rows under each column of the product."""
        is_curve = [a.kind == "spline" or (a.kind == "power" and a.value > 1) for a in (one, other)]
        is_plain = all(a.kind == "power" and a.value <= 2 for a in (one, other))
        if any(is_curve) and not (
            one.is_grouping or (is_plain and self.n_rows >= ROWS_FOR_A_TWIST)
        ):
            return False
        if not one.is_grouping and "date" in {
            self.inputs[a.column].column.type for a in (one, other)
        }:
            return False
        first, second = self._sides(one), self._sides(other)
        columns = max(len(first) - 1, 1) * max(len(second) - 1, other.value if any(is_curve) else 1)
        least = ROWS_FOR_A_CELL if len(second) > 1 and len(first) > 1 else ROWS_FOR_A_SLOPE
        least = ROWS_FOR_A_CURVE * max(int(other.value) // 3, 1) if any(is_curve) else least
        cells = first.astype(np.float32) @ second.T.astype(np.float32)
        return columns <= MOST_PAIR_COLUMNS and bool(cells.min() >= least)

    def _sides(self, atom: Atom) -> Mask:
        """(sides, rows): the sets of rows that an atom treats apart."""
        own = self.inputs[atom.column]
        sides: Mask = np.ones((1, self.n_rows), dtype=bool)
        if atom.kind == "category" or own.is_switch:
            sides = own.values == own.distinct[0][:, None]
        elif atom.kind in {"level", "step", *HINGES}:
            inside = own.values == atom.value if atom.kind == "level" else own.values > atom.value
            sides = np.array([inside, ~inside])
        return sides

    def _cuts(self, active: list[Atom], residuals: Floats) -> list[Term]:
        """The sharpest jumps in the residuals along each input: overall, or within a level."""
        contexts: list[tuple[Atom | None, Mask]] = [(None, np.ones(self.n_rows, dtype=bool))]
        for atom in active:
            is_switch = self.inputs[atom.column].is_switch
            if (atom.is_grouping or is_switch) and len(sides := self._sides(atom)) <= 4:
                contexts += [(atom, side) for side in sides]
        masks = np.array([mask for _, mask in contexts[: MOST_CONTEXTS + 1]])
        found = [
            (score, own.name, cut, contexts[context][0])
            for own in self._shaped
            if own.may_bend
            for score, cut, context in self._jumps(own, masks, residuals)
        ]
        terms: list[Term] = []
        for _, name, cut, within in sorted(found, key=lambda own: -own[0])[:BEST_CUTS]:
            step = Atom(name, "step", cut)
            terms.append((step,))
            if within and within.column != name and self._is_supported(pair(within, step)):
                terms.append(pair(within, step))
        return terms

    def _jumps(
        self, own: SearchInput, masks: Mask, residuals: Floats
    ) -> Iterator[tuple[float, float, int]]:
        """The best over all rows, and the best within any other mask: its score, cut and mask."""
        ends = np.cumsum(own.distinct[1])[:-1] - 1
        inside = masks[:, own.order]
        counts, sums = inside.cumsum(axis=1), (inside * residuals[own.order]).cumsum(axis=1)
        total, below = counts[:, -1:], counts[:, ends]
        spread = np.where(
            np.minimum(below, total - below) >= self.least_rows, below * (total - below), np.inf
        )
        scores = (sums[:, ends] - below * sums[:, -1:] / total) ** 2 * total / spread
        for context in {0, int(scores.max(axis=1).argmax())}:
            best = int(scores[context].argmax())
            # Of the cuts next to the best that the noise cannot tell from it, take the roundest.
            worse = np.flatnonzero(scores[context] < scores[context, best] - residuals.var())
            first = worse[worse < best].max(initial=-1) + 1
            last = worse[worse > best].min(initial=len(ends))
            low, high = own.distinct[0][[first, last]].tolist()
            if scores[context, best] > 0:
                yield scores[context, best], roundest(low, float(np.nextafter(high, low))), context
