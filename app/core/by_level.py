"""A category of many levels, without a column for each level on every row.

Within one level, a feature is zero or else the same as it is without that category. So the rows of
each level are first reduced in that small basis, and only those few rows are written out in full.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats
from app.core.features import Basis, Feature, level_codes
from app.core.sample import Sample

LEAST_COLUMNS = 40


@dataclass
class ByLevel:
    basis: Basis
    category: str

    @classmethod
    def if_worthwhile(cls, basis: Basis, n_rows: int, n_groups: int) -> "ByLevel | None":
        counts = Counter(category for feature in basis.features for category, _ in feature.cell)
        if not counts or max(counts.values()) < LEAST_COLUMNS:
            return None
        found = cls(basis, counts.most_common(1)[0][0])
        width = len(found.small.features)
        is_smaller = 3 * width <= len(basis.features)
        return found if is_smaller and n_rows >= 3 * width * found._slots * n_groups else None

    def __post_init__(self) -> None:
        basis, places = self.basis, dict[Feature, int]()
        self._slots = len(basis.levels[self.category].labels) + 1  # the first is for unseen levels
        stripped = (
            own._replace(cell=tuple(pair for pair in own.cell if pair[0] != self.category))
            for own in basis.features
        )
        self._sources = np.array([places.setdefault(own, len(places)) for own in stripped])
        self._owners = np.array(
            [dict(own.cell).get(self.category, -1) + 1 for own in basis.features]
        )
        optional = self._sources[list(basis.optional)].tolist()
        self.small = replace(basis, features=list(places), optional=optional)

    def regrouped(self, sample: Sample, groups: Collection[int]) -> tuple[Sample, range]:
        """With a group for each level within each of `groups`."""
        labels = np.full(sample.table.n_rows, -1, dtype=np.int32)
        for block in sample.blocks(groups, 1):
            codes = level_codes(self.category, self.basis.levels, block) + 1
            labels[block.rows] = sample.group[block.rows].astype(np.int32) * self._slots + codes
        return replace(sample, group=labels), range((max(groups) + 1) * self._slots)

    def expanded(self, factors: dict[int, Floats], group: int) -> Floats | None:
        """Rows in the whole basis that have the same Gram matrix as the group's own."""
        rows = [
            factor[:, self._sources] * ((self._owners == 0) | (self._owners == slot))
            for slot in range(self._slots)
            if (factor := factors.get(group * self._slots + slot)) is not None
        ]
        return np.concatenate(rows) if rows else None
