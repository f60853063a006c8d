"""What a model leaves in a sample of rows, ready to be tested against further columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Floats
from app.core.checks.probe import Gain, Probe, ranks
from app.core.checks.refits import Refits
from app.core.checks.subject import Subject
from app.core.formula.tree import quote
from app.core.sample import Block

ALPHA = 0.01  # for each kind of finding, shared among the columns that are tried
LEAST_SHARE = 0.04  # a smaller pattern may be real, and is not worth a refit
MOST_TRIED = 40
MOST_LEVELS = 60


@dataclass
class Residuals:
    subject: Subject
    block: Block

    def __post_init__(self) -> None:
        slopes, self.fitted = self.subject.model.linearise(self.subject.position, self.block)
        residuals = self.block.values(self.subject.model.target) - self.fitted
        root_weights = np.sqrt(self.block.precisions * np.ones(self.block.size))
        self.probe, self.refits = Probe.of(slopes, residuals, root_weights), Refits(self.subject)
        self.terms = self.subject.family.terms

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The numeric expressions that the model reads."""
        family, model = self.subject.family, self.subject.model
        texts = [own.text for own in family.factors if own.kind != "category"]
        if family.program:
            texts = [quote(own.name) for own in model.inputs if not model.is_category(own)]
        return {text: self.block.values(text) for text in list(dict.fromkeys(texts))[:MOST_TRIED]}

    @cached_property
    def ranks(self) -> dict[str, Floats]:
        """Of the fitted values, under "", and of each number."""
        return {text: ranks(own) for text, own in ({"": self.fitted} | self.numbers).items()}


def is_found(gain: Gain, tried: int) -> bool:
    return gain.p < ALPHA / tried and gain.share >= LEAST_SHARE


def percent(gain: Gain) -> str:
    return "over 99%" if gain.share > 0.99 else f"{gain.share:.0%}"
