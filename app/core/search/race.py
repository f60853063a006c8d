"""Climb with the target as it is, with its log and with its root, and see which goes furthest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from app.core.formula.grammar import expression
from app.core.formula.target import read_target
from app.core.search.atoms import Terms
from app.core.search.climb import EXACT, MOST_STEPS, Climb, Place
from app.core.search.ground import Ground
from app.core.search.moves import Moves
from app.core.search.pool import Pool

HEAD_START = 8  # steps, before a climb that is far behind stops
# What each must gain, as a share of the squared error, to be worth its harder reading.
TRANSFORMS = {"{}": 0.0, "log({})": 0.02, "sqrt({})": 0.04}


@dataclass
class Race:
    """`linear` has the plain linear model's terms. The first climb is of the plain target."""

    ground: Ground
    has_time: Callable[[], bool]

    def __post_init__(self) -> None:
        ground = self.ground
        self.pool = Pool(ground.inputs, ground.root_weights, ground.folds, ground.is_forward)
        moves = Moves(ground.inputs, len(ground.rows))
        self.pool.add(moves.plain)
        self.linear = self._independent(tuple(own for own in moves.plain if own in self.pool))
        if fit := self.pool.solve(self.linear, ground.response):
            self.pool.forgive(fit)
        self._costs, self.climbs = [], []
        for form in self._transforms():
            target = read_target(expression(form.format(ground.target)), ground.table)
            self.climbs.append(Climb(self.pool, moves, target, ground.response, self.has_time))
            self._costs.append(TRANSFORMS[form] * max(1, 200 / len(ground.rows)))

    def run(self, report: Callable[[float], None]) -> tuple[Climb, list[Place]]:
        """The winner, and its way. The climbs step in turn, so that a time limit is fair to all."""
        ways: list[list[Place]] = [[] for _ in self.climbs]
        going = {number: climb.places(self.linear) for number, climb in enumerate(self.climbs)}
        for turn in range(MOST_STEPS + 2):
            for number, places in list(going.items()):
                if place := next(places, None):
                    ways[number].append(place)
                else:
                    del going[number]
            losses = [min(place.loss for place in way) for way in ways]
            if turn >= HEAD_START:
                allowed = min(losses) * (1 + HEAD_START**2 / turn**2 / 2)
                going = {number: own for number, own in going.items() if losses[number] <= allowed}
            report(turn / (MOST_STEPS + 2))
        winner = int(np.argmin(np.add([self._priced(way) for way in ways], self._costs)))
        return self.climbs[winner], ways[winner]

    def _priced(self, way: list[Place]) -> float:
        end = min(way, key=lambda place: place.loss)
        loss = max(end.loss, EXACT * way[0].loss)
        return float(np.log(loss)) + end.size * max(1 / self.pool.n_rows, 1e-3)

    def _transforms(self) -> Iterator[str]:
        ground, response = self.ground, self.ground.response
        blocks = ground.plan.sample.blocks(ground.plan.split.final, 1)
        lowest = min(block.values(ground.target).min() for block in blocks)
        is_spread = response.max() > 1.5 * response.min()
        allowed = True, is_spread and lowest > 0, is_spread and lowest >= 0
        return (form for form, is_allowed in zip(TRANSFORMS, allowed, strict=True) if is_allowed)

    def _independent(self, terms: Terms) -> Terms:
        """Without those that repeat others, unless there are more terms than rows."""
        pool, response = self.pool, self.ground.response
        if pool.width(terms) >= pool.n_rows - 1 or pool.solve(terms, response):
            return terms
        kept: Terms = ()
        for term in terms:
            kept += (term,) if pool.solve((*kept, term), response) else ()
        return kept
