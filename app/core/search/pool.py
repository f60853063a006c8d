"""Every term that has been thought of, with the Gram matrix that screens them all at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from app.core.arrays import Floats, Integers
from app.core.scoring import MOST_REFUSED
from app.core.search.atoms import Term, Terms
from app.core.search.inputs import SearchInput

MOST_COLUMNS = 3_000
MOST_CELLS = 36_000_000
LEAST_LEFT = 1e-8  # of a column's squared length, once the model's columns are taken from it


class Solved(NamedTuple):
    """A least-squares fit. `lower` is the Cholesky factor of its columns' Gram matrix."""

    places: Integers
    lower: Floats
    coefficients: Floats
    residuals: Floats  # weighted

    @property
    def sse(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def df(self) -> int:
        return len(self.residuals) - len(self.places)


@dataclass
class Pool:
    """Rows are sorted by fold. With `forward`, each fold is predicted from earlier ones only.

    Columns are weighted, centred and of length 1. They only guide the search, so a Gram matrix is
    exact enough: the steps that it finds are then fitted as any run's are.
    """

    inputs: Mapping[str, SearchInput]
    root_weights: Floats
    folds: Integers
    forward: bool

    def __post_init__(self) -> None:
        self.n_rows = len(self.folds)
        room = min(MOST_COLUMNS, MOST_CELLS // self.n_rows)
        self._columns, self._gram = np.empty((room, self.n_rows)), np.empty((room, room))
        self._columns[0] = self.root_weights / np.linalg.norm(self.root_weights)
        self._gram[0, 0], self._size = 1, 1
        self._places: dict[Term, range] = {}
        edges = [0, *(np.flatnonzero(np.diff(self.folds)) + 1).tolist(), self.n_rows]
        self._slices = [slice(*ends) for ends in pairwise(edges)]
        self.scored = np.arange(self.n_rows) >= (edges[1] if self.forward else 0)

    def __contains__(self, term: Term) -> bool:
        return term in self._places

    def width(self, terms: Iterable[Term]) -> int:
        return sum(len(self._places[term]) for term in terms)

    def add(self, terms: Iterable[Term]) -> None:
        """Terms that there is no room for are left out."""
        start = self._size
        for term in terms:
            if term in self._places:
                continue
            first, *others = (self.inputs[atom.column].columns(atom) for atom in term)
            own = (first[:, None] * others[0]).reshape(-1, self.n_rows) if others else first
            if self._size + len(own) <= len(self._columns):
                self._places[term] = range(self._size, self._size + len(own))
                self._columns[self._size : self._size + len(own)] = own
                self._size += len(own)
        new, ones = self._columns[start : self._size], self._columns[0]
        for column in new:
            column *= self.root_weights
            column -= (column @ ones) * ones
            column /= np.linalg.norm(column) or 1
        products = np.dot(new, self._columns[: self._size].T)
        self._gram[start : self._size, : self._size] = products
        self._gram[: self._size, start : self._size] = products.T

    def solve(self, terms: Terms, target: Floats) -> Solved | None:
        """None if some column repeats others."""
        places = np.array([0, *(place for term in terms for place in self._places[term])])
        try:
            lower = np.linalg.cholesky(self._gram[np.ix_(places, places)])
        except np.linalg.LinAlgError:
            return None
        if lower.diagonal().min() ** 2 < LEAST_LEFT:
            return None
        columns, weighted = self._columns[places], target * self.root_weights
        coefficients = cho_solve((lower, True), columns @ weighted, check_finite=False)
        return Solved(places, lower, coefficients, weighted - coefficients @ columns)

    def gains(self, fit: Solved, additions: Sequence[Terms]) -> tuple[Floats, Integers]:
        """For each set of further terms: the fall in SSE, and the columns that it really adds."""
        within = solve_triangular(fit.lower, self._gram[fit.places, : self._size], lower=True).T
        scores = self._columns[: self._size] @ fit.residuals
        by_width = defaultdict(list)
        for number, terms in enumerate(additions):
            places = [place for term in terms for place in self._places[term]]
            by_width[len(places)].append([number, *places])
        gains, ranks = np.zeros(len(additions)), np.zeros(len(additions), dtype=int)
        for rows in by_width.values():
            numbers, own = (table := np.array(rows))[:, 0], table[:, 1:]
            left = self._gram[own[:, :, None], own[:, None]] - within[own] @ within[own].mT
            sizes, directions = np.linalg.eigh(left)
            along = (scores[own][:, None] @ directions)[:, 0]
            gains[numbers] = (along**2 / np.where(sizes > LEAST_LEFT, sizes, np.inf)).sum(axis=1)
            ranks[numbers] = (sizes > LEAST_LEFT).sum(axis=1)
        return gains, ranks

    def losses(self, fit: Solved, terms: Sequence[Term]) -> Floats:
        """The rise in SSE if each of the fit's terms were dropped."""
        inverse = cho_solve((fit.lower, True), np.eye(len(fit.places)), check_finite=False)
        where, losses = {place: i for i, place in enumerate(fit.places.tolist())}, []
        for term in terms:
            own = [where[place] for place in self._places[term]]
            values = fit.coefficients[own]
            losses.append(values @ np.linalg.solve(inverse[np.ix_(own, own)], values))
        return np.array(losses)

    def forgive(self, fit: Solved) -> None:
        """Stop scoring the rows that this fit cannot predict, if they are few, as a run does."""
        refused = np.isnan(self.held_out(fit, np.zeros(self.n_rows))) & self.scored
        if refused.sum() <= MOST_REFUSED * self.scored.sum():
            self.scored &= ~refused

    def held_out(self, fit: Solved, target: Floats) -> Floats:
        """Each row's value from the other folds, and NaN where they cannot tell."""
        weighted, values = target * self.root_weights, np.full(self.n_rows, np.nan)
        folds = [(self._columns[fit.places, rows], rows) for rows in self._slices]
        # In these coordinates the columns are orthonormal, so a fold's gaps show as small pivots.
        whiten = solve_triangular(fit.lower, np.eye(len(fit.places)), lower=True)
        grams = whiten @ np.array([np.dot(own, own.T) for own, _ in folds]) @ whiten.T
        pulls = np.array([own @ weighted[rows] for own, rows in folds]) @ whiten.T
        if self.forward:
            trained = zip(grams.cumsum(axis=0), pulls.cumsum(axis=0), folds[1:], strict=False)
        else:
            trained = zip(grams.sum(0) - grams, pulls.sum(0) - pulls, folds, strict=False)
        for gram, pull, (own, rows) in trained:
            factor, failed = lapack.dpotrf(gram)
            if not failed and factor.diagonal().min() ** 2 > LEAST_LEFT:
                values[rows] = lapack.dpotrs(factor, pull)[0] @ whiten @ own
                continue
            sizes, directions = np.linalg.eigh(gram)
            known, along = sizes > LEAST_LEFT, directions.T @ whiten @ own
            is_new = (along[~known] ** 2).sum(axis=0) > LEAST_LEFT
            found = (pull @ directions[:, known] / sizes[known]) @ along[known]
            values[rows] = np.where(is_new, np.nan, found)
        values /= self.root_weights
        return values
