"""Carry out a search, and then score its steps as an ordinary run."""

import time
from dataclasses import dataclass

import numpy as np

from app.core.engine import add_findings, score
from app.core.formula.writing import write_factor
from app.core.outcome import Outcome
from app.core.sample import Passes
from app.core.search import road
from app.core.search.climb import is_better_than_chance
from app.core.search.extras import Extras
from app.core.search.ground import Ground
from app.core.search.race import Race
from app.core.search.road import Step
from app.core.search.writer import Writer, held_inputs

EXPLORING = 0.6  # of the time limit and of the progress bar; scoring the steps takes the rest
TESTABLE_ROWS = 10  # fewer can never pass a test, so there cross-validation alone decides
WEIGHED_ALREADY = {"hidden_category", "curvature", "category_codes", "collinearity"}


@dataclass
class Searcher:
    ground: Ground
    passes: Passes

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + EXPLORING * (self.ground.search.seconds or np.inf)
        self._ran_out, self._holds_inputs = False, False
        self._yardstick_terms: list[str] = []

    @np.errstate(all="ignore")
    def run(self) -> Outcome:
        ground = self.ground
        ground.settle()
        steps = self._steps()
        plan = ground.plan_of([step.item for step in steps], self._yardstick_terms)
        vouched = [place for place, step in enumerate(steps) if step.vouched]
        if plan.spec.cv is None:  # the test rows must not choose
            vouched = [min(vouched, key=lambda place: steps[place].loss)]
        outcome = score(plan, self.passes.within(EXPLORING, 1), vouched)

        summary = outcome.summary
        summary.chosen_by = "cv" if plan.spec.cv else "search"
        road.tell(steps, outcome.candidates)
        summary.verdict = road.verdict(outcome.candidates, summary, ground.search.target)
        remarks = [road.OPTIMISTIC, *[road.OUT_OF_TIME] * self._ran_out]
        summary.notes = remarks + ground.notes + summary.notes
        for candidate in outcome.candidates[2:]:
            is_held = self._holds_inputs and not candidate.parameters
            candidate.notes = candidate.notes + [road.OPTIMISTIC] + [road.HELD] * is_held
        add_findings(plan, outcome, without=WEIGHED_ALREADY)
        return outcome

    def _steps(self) -> list[Step]:
        ground = self.ground
        mean = Step({"formula": f"{ground.target} ~ 1"}, ["the mean alone"], np.inf, 1)
        if not ground.inputs or len(np.unique(ground.folds)) < 2 or not np.ptp(ground.response):
            return [mean]
        race = Race(ground, self._has_time)
        plain, writer = race.climbs[0], Writer(ground.inputs, ground.plan.sample.table, set())
        bare, full = plain.visit(()), plain.visit(race.linear)
        assert bare
        mean.loss = bare.loss
        item = {"formula": writer.formula(plain.target, race.linear)}
        loss, size = full.loss if full else np.inf, 1 + race.pool.width(race.linear)
        linear = Step(item, ["the plain linear model"], loss, size, mean)
        is_real = bool(full and is_better_than_chance(bare, full))
        linear.vouched = is_real or len(ground.rows) < TESTABLE_ROWS

        climb, way = race.run(self.passes.within(0, EXPLORING).report)
        end = min(way, key=lambda place: place.loss).terms
        # The yardstick must refuse each row that any step does, so that each scores the same alone.
        mains = {term[0] for place in way for term in place.terms if len(term) == 1}
        atoms = [
            *(term[0] for term in race.linear),
            *sorted(a for a in mains if a.kind == "category"),
        ]
        self._yardstick_terms = [write_factor(writer.factor(own), ground.table) for own in atoms]
        writer.held = held_inputs(end, climb.target, ground.inputs)
        self._holds_inputs = bool(writer.held)
        start = (linear, race.linear) if is_real and linear.loss < mean.loss else (mean, ())
        steps = [mean, linear, *road.steps_along(climb, way[1:], *start, writer)]
        extras = Extras(ground, self.passes.silent(), self._has_time)
        return steps + extras.after(steps, end)

    def _has_time(self) -> bool:
        self._ran_out |= time.monotonic() > self._deadline
        return not self._ran_out
