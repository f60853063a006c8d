"""What a kind of model must offer in order to be scored."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

import numpy as np

from app.core.arrays import Floats, Integers, Mask
from app.core.sample import Block

NO_ROWS: Integers = np.zeros(0, dtype=np.intp)


class Part(NamedTuple):
    """Some groups of rows, and their factor. A fit that is not `reported` is only scored."""

    groups: Collection[int]
    factor: Floats
    reported: bool = False


class Fit(Protocol):
    """K candidates, fitted to one part. Errors and predictions are in the response's units."""

    def sse(self, factor: Floats) -> Floats | None:
        """Shape (K,), or None if the rows themselves are needed."""

    def fitted_sse(self, factor: Floats) -> Floats:
        """As `sse`, before a transformed target is turned back. NaN if the factor cannot tell."""

    def may_refuse(self, factor: Floats) -> bool:
        """False if it is certain that each row behind `factor` can be predicted."""

    def refuses(self, block: Block) -> Mask: ...

    def predict(self, block: Block) -> Floats:
        """Shape (K, rows)."""


class Learner(Protocol):
    def fit(self, part: Part) -> Fit: ...


class Errors(NamedTuple):
    sse: Floats  # (K, folds)
    refused: Integers  # row numbers
    fitted_sse: Floats  # (K,), before a transformed target is turned back; NaN if not known


def squared_errors(predictions: Floats, actual: Floats) -> Floats:
    """Overwrites `predictions`."""
    with np.errstate(all="ignore"):
        predictions -= actual
        return np.square(predictions, out=predictions)
