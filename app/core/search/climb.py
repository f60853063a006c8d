"""From the plain linear model, add the term that helps most and drop those that no longer do."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from app.core.arrays import Floats, Integers
from app.core.formula.target import Target
from app.core.search.atoms import (
    HINGES,
    Atom,
    Term,
    Terms,
    is_codable,
    parents,
    removable,
    with_terms,
)
from app.core.search.moves import Moves
from app.core.search.pool import Pool, Solved

MOST_STEPS = 40
MOST_PARAMETERS = 160
ROWS_FOR_A_PARAMETER = 4
LINEAR_ALPHA = 0.01  # for the plain linear model as a whole
FIRST_ALPHA = 0.003  # for each kind of move, until something is known to be there
FIRST_SHAPE_ALPHA = 0.01  # until a straight model is known to fall short
LATER_ALPHA = 0.07
CUTS_TRIED = 60  # about how many separate chances a scan along one input has
LEAST_GAIN = 0.002  # of the squared error
GAIN_FOR_A_PARAMETER = 0.0002
MOST_GIVEN_UP = 0.03  # of the squared error, to be rid of a parameter that beats chance
VERIFIED = 6
ROWS_TO_WEIGH_UNITS = 3_000
PRICE = 0.0006  # of a parameter, as a share of the squared error, however many rows there are
EXACT = 1e-18  # of the variance: what is left is rounding, which nothing should chase
STEADY = 0.5  # standard errors
STEADY_SHAPE = 1.3  # for the first curve, cut or product: one row alone comes to 1
EVIDENT = 0.4  # of the squared error, without the row that gains most


class Place(NamedTuple):
    """A model on the way. `errors` are its held-out squared errors, on the fitted scale.

    `loss` is their mean in the response's units. `added` is the term that led here.
    """

    terms: Terms
    fit: Solved
    errors: Floats
    loss: float
    added: Term | None = None

    @property
    def is_straight(self) -> bool:
        return all(map(_is_plain, self.terms))

    @property
    def size(self) -> int:
        return len(self.fit.places)


@dataclass
class Climb:
    pool: Pool
    moves: Moves
    target: Target
    response: Floats
    has_time: Callable[[], bool]

    def __post_init__(self) -> None:
        values = self.target.transform(self.response)
        self._shift, self._scale = float(values.mean()), float(np.ptp(values)) or 1.0
        self._values = (values - self._shift) / self._scale
        self._most = min(MOST_PARAMETERS, max(self.pool.n_rows / ROWS_FOR_A_PARAMETER, 3))

    def places(self, linear: Terms) -> Iterator[Place]:
        """The first is the mean."""
        mean = self.visit(())
        assert mean
        yield (here := mean)
        full = self.visit(linear) if self.pool.width(linear) < self.pool.n_rows / 2 else None
        if full and is_better_than_chance(mean, full):
            yield (here := self._pruned(full))
        for _ in range(MOST_STEPS):
            if not self.has_time() or here.fit.sse < 1e-20 * mean.fit.sse:
                return
            if (ahead := self._step(here)) is None:
                return
            yield (here := self._pruned(ahead))

    def visit(self, terms: Terms, added: Term | None = None) -> Place | None:
        pool, scored = self.pool, self.pool.scored
        fit = pool.solve(terms, self._values)
        if fit is None or np.isnan(values := pool.held_out(fit, self._values)[scored]).any():
            return None
        weights = pool.root_weights[scored] ** 2
        predicted = self.target.back_transform(self._shift + self._scale * values)
        loss = float(np.average((predicted - self.response[scored]) ** 2, weights=weights))
        errors = weights * (values - self._values[scored]) ** 2
        return Place(terms, fit, errors, loss if np.isfinite(loss) else np.inf, added)

    def _step(self, here: Place) -> Place | None:
        """Of the terms that screen best, the first that also helps on held-out rows.

        Screening is on the fitted scale. Where rows are many enough to tell, the response's own
        units decide among several.
        """
        models = ((t, with_terms(here.terms, [t], self.moves.whole)) for t in self._promising(here))
        codable = islice((own for own in models if is_codable(own[1])), 4 * VERIFIED)
        tried = islice((own for own in codable if self._earns_its_place(here, *own)), VERIFIED)
        visited = (self.visit(terms, term) for term, terms in tried)
        most = max(self._most, here.size)
        sound = (own for own in visited if own and own.size <= most and _holds_up(here, own))
        if self.target.steps and self.pool.n_rows >= ROWS_TO_WEIGH_UNITS:
            ahead = min(sound, key=lambda own: np.log(own.loss) + PRICE * own.size, default=None)
        else:
            ahead = next(sound, None)
        return ahead and self._with_best_cut(here, ahead)

    def _promising(self, here: Place) -> list[Term]:
        pool, present, fit = self.pool, set(here.terms), here.fit
        terms, additions, chances = [], [], []
        for kind, own in self.moves.all(here.terms, fit.residuals * pool.root_weights).items():
            own = [term for term in own if term not in present]
            needs = [(*parents(term, self.moves.whole), term) for term in own]
            pool.add(term for needed in needs for term in needed)
            count = CUTS_TRIED * len(self.moves.inputs) if kind == "cut" else len(own)
            for term, needed in zip(own, needs, strict=True):
                if all(part in pool for part in needed):
                    terms.append(term)
                    additions.append(tuple(part for part in needed if part not in present))
                    chances.append(count)
        if not terms:
            return []
        gains, sizes = pool.gains(fit, additions)
        share, df = np.clip(gains / fit.sse, 0, 1 - 1e-12), np.maximum(fit.df - sizes, 1)
        p = special.fdtrc(np.maximum(sizes, 1), df, share / (1 - share) * df / np.maximum(sizes, 1))
        shaped = FIRST_SHAPE_ALPHA if here.is_straight else LATER_ALPHA
        later = np.where([_is_plain(term) for term in terms], LATER_ALPHA, shaped)
        alpha = later if here.terms else FIRST_ALPHA
        passes = (p * chances < alpha) & (share > _least_share(sizes)) & (fit.df - sizes >= 3)
        price = np.maximum(math.log(pool.n_rows), PRICE * pool.n_rows)
        merit = -pool.n_rows * np.log1p(-share) - price * sizes - 2 * np.log(chances)
        return [terms[i] for i in np.argsort(-merit, kind="stable") if passes[i]]

    def _earns_its_place(self, here: Place, term: Term, terms: Terms) -> bool:
        """A term is screened with the lower ones that it brings, which may do all the work."""
        if term not in terms or len(set(terms) - set(here.terms)) < 2:
            return True
        if (fit := self.pool.solve(terms, self._values)) is None or fit.df < 1:
            return False
        size, loss = self.pool.width([term]), self.pool.losses(fit, [term])[0]
        ratio = loss / max(fit.sse, 1e-20) * fit.df / size
        return bool(special.fdtrc(size, fit.df, ratio) < FIRST_ALPHA)

    def _with_best_cut(self, here: Place, ahead: Place) -> Place:
        """Hinges are screened at a few cuts, so look between those for a clearly better one."""
        term = ahead.added or ()
        if len(term) != 1 or term[0].kind not in HINGES:
            return ahead
        own, n = self.pool.inputs[term[0].column], self.pool.n_rows
        for reach in 0.1, 0.04, 0.015, 0.005:
            share = float((own.values < term[0].value).mean())
            for cut in (
                own.cut_near(share - reach, reach / 3),
                own.cut_near(share + reach, reach / 3),
            ):
                self.pool.add([moved := (term[0]._replace(value=cut),)])
                if not (moved in self.pool and self.moves.has_rows(own, cut)):
                    continue
                terms = with_terms(here.terms, [moved], self.moves.whole)
                fit = self.pool.solve(terms, self._values)
                is_clear = fit and fit.sse < ahead.fit.sse * (1 - max(4 / n, LEAST_GAIN))
                if is_clear and (other := self.visit(terms, moved)):
                    ahead, term = other, moved
        return ahead

    def _pruned(self, place: Place) -> Place:
        terms, fit = place.terms, place.fit
        while spare := [t for t in removable(terms, self.moves.whole) if t != place.added]:
            sizes = np.array([self.pool.width([term]) for term in spare])
            sse = max(fit.sse, 1e-20)
            bars = sse * np.maximum((2 * sizes + 1) / fit.df, _least_share(sizes) / 3)
            # With few rows, a real term often looks this weak, and losing it is costly.
            bars = np.minimum(bars, sse * sizes * max(1 / fit.df, MOST_GIVEN_UP))
            worth = self.pool.losses(fit, spare) / bars
            fewer = tuple(term for term in terms if term != spare[int(worth.argmin())])
            if worth.min() >= 1 or (smaller := self.pool.solve(fewer, self._values)) is None:
                break
            terms, fit = fewer, smaller
        return place if terms == place.terms else self.visit(terms, place.added) or place


def is_better_than_chance(mean: Place, place: Place) -> bool:
    """The F test of a model that was not chosen by looking at the rows."""
    size, fit = place.size - 1, place.fit
    if size < 1 or fit.df < 1:
        return False
    ratio = (mean.fit.sse - fit.sse) / max(fit.sse, 1e-200)
    return bool(special.fdtrc(size, fit.df, ratio * fit.df / size) < LINEAR_ALPHA)


def _least_share(sizes: Integers) -> Floats:
    return LEAST_GAIN + GAIN_FOR_A_PARAMETER * sizes


def _holds_up(here: Place, ahead: Place) -> bool:
    """The gain must not rest on a few rows."""
    gains, total = here.errors - ahead.errors, here.errors.sum()
    top = int(gains.argmax())
    is_evident = gains.sum() - gains[top] > EVIDENT * (total - here.errors[top])
    is_first_shape = here.is_straight and not ahead.is_straight
    steady = STEADY_SHAPE if is_first_shape and not is_evident else STEADY
    return bool(gains.sum() > max(LEAST_GAIN / 2 * total, steady * np.linalg.norm(gains)))


def _is_plain(term: Term) -> bool:
    return len(term) == 1 and (term[0].is_grouping or term[0] == Atom(term[0].column, "power"))
