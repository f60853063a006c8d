"""Which of a run's candidates each chart shows, given the one that is open."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from app.core.results import Candidate, PartName
from app.services.runs import Run

LISTED_IN_FULL = 10  # a formula with more candidates than this is listed by its best one
MOST_LISTED = 60


@dataclass
class Slices:
    run: Run
    shown: int

    @property
    def candidate(self) -> Candidate:
        return self.run.candidates[self.shown]

    @cached_property
    def judge(self) -> PartName:
        return "cv" if self.run.spec.cv else "test" if self.run.spec.test else "train"

    @cached_property
    def swept(self) -> list[str]:
        """The settings that vary among the candidates of the open one's formula."""
        own = [c for c in self.run.candidates if c.item == self.candidate.item]
        return [name for name in own[0].settings if len({c.settings[name] for c in own}) > 1]

    @property
    def compares_solvers(self) -> bool:
        return len({str(candidate.spec["solver"]) for candidate in self.run.candidates}) > 1

    def along(self, *names: str) -> list[int]:
        """The candidates that differ from the open one only in these settings, in their order."""
        candidates, shown = self.run.candidates, self.candidate
        fixed = {name: value for name, value in shown.settings.items() if name not in names}
        found = {
            tuple(c.settings[name] for name in names): i
            for i, c in enumerate(candidates)
            if c.item == shown.item and fixed.items() <= c.settings.items()
        }
        found[tuple(shown.settings[name] for name in names)] = self.shown
        return [found[key] for key in sorted(found)]

    @cached_property
    def overview(self) -> list[int]:
        """The candidates to compare formula by formula. Empty if one sweep says it all."""
        candidates = self.run.candidates
        if candidates[0].item == candidates[-1].item and self.swept:
            return []
        listed: set[int] = set()
        for _, group in groupby(range(len(candidates)), key=lambda i: candidates[i].item):
            own = list(group)
            listed.update(own if len(own) <= LISTED_IN_FULL else [min(own, key=self._loss)])
        marked = {self.shown, self.run.selected} - {None}
        return sorted({*sorted(listed, key=self._loss)[:MOST_LISTED], *(i or 0 for i in marked)})

    @cached_property
    def tabled(self) -> list[int]:
        """Every candidate of a small run; of a large one, those on a line or in the overview."""
        if len(self.run.candidates) <= MOST_LISTED:
            return list(range(len(self.run.candidates)))
        return sorted({*self.overview, *(i for name in self.swept for i in self.along(name))})

    def _loss(self, index: int) -> float:
        score = self.run.candidates[index].score(self.judge)
        return score.mse if score else float("inf")
