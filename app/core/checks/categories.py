"""A model's errors on the rows of each level of a category, in or out of the model."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from app.core.arrays import Floats, Integers
from app.core.checks.subject import Subject
from app.core.features import level_codes
from app.core.formula.tree import quote
from app.core.sample import Block

MOST_CATEGORIES = 8
MOST_LEVELS = 30


class LevelErrors(BaseModel):
    """An error is the actual value less the fitted one, in the response's units."""

    level: str
    n: int
    mean_error: float | None
    mae: float | None
    rmse: float | None


class CategoryErrors(BaseModel):
    """Of many levels, `levels` has those that add most to the squared error."""

    name: str
    in_model: bool
    n_levels: int
    levels: list[LevelErrors]


@dataclass
class CategoryTally:
    subject: Subject

    def __post_init__(self) -> None:
        self._levels, table = self.subject.model.levels, self.subject.plan.sample.table
        self._labels = {text: levels.labels for text, levels in self._levels.items()}
        self._columns = {
            quote(name): own
            for name, own in table.columns.items()
            if 1 < (own.summary.n_levels or 0) <= min(MOST_LEVELS, self.subject.model.n / 2)
        }
        texts = list(self._labels | self._columns)[:MOST_CATEGORIES]
        self._labels = {t: self._labels.get(t) or [*self._columns[t].levels, ""] for t in texts}

    def sums(self, block: Block, errors: Floats) -> list[Floats]:
        """For each category, (5, levels): rows, weight, and the sums of e, |e| and e²."""
        if not self._labels:
            return []
        weights = np.ones(block.size) if block.weights is None else block.weights
        parts = None, weights, weights * errors, weights * np.abs(errors), weights * errors**2
        codes = {text: self._codes(text, block) for text in self._labels}
        return [
            np.array([np.bincount(codes[text], own, len(labels)) for own in parts])
            for text, labels in self._labels.items()
        ]

    def report(self, by_block: list[list[Floats]]) -> list[CategoryErrors]:
        found = []
        for (text, labels), *sums in zip(self._labels.items(), *by_block, strict=True):
            n, weight, *totals = np.sum(sums, axis=0)
            mean, mae, mse = np.array(totals) / weight
            worst = [i for i in np.argsort(-totals[2], kind="stable") if n[i]]
            levels = [
                LevelErrors(
                    level=labels[i], n=n[i], mean_error=mean[i], mae=mae[i], rmse=mse[i] ** 0.5
                )
                for i in sorted(worst[:MOST_LEVELS])
            ]
            name = self._columns[text].summary.name if text in self._columns else text
            in_model = text in self._levels
            if len(worst) > 1:
                found.append(
                    CategoryErrors(name=name, in_model=in_model, n_levels=len(worst), levels=levels)
                )
        return found

    def _codes(self, text: str, block: Block) -> Integers:
        if text in self._levels:
            return level_codes(text, self._levels, block)
        codes: Integers = block.values(text)
        return codes % len(self._labels[text])  # a missing value, -1, comes last
