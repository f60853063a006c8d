"""The region that a model's rows cover, to notice a new row that lies outside it.

Each input can be in range while their combination is not. Such a row has a larger reach than any
fitted row would have had, if it had been new itself.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Integers
from app.core.features import level_codes
from app.core.model import AnyModel, Envelope
from app.core.sample import Sample
from app.core.shrinkage import ridge_equivalents
from app.core.survey import Levels

MEASURED_ROWS = 4_000  # a pass over more would cost as much as the fit
WHOLE_CELLS = 1_000_000  # a table up to this size is measured whole
SAMPLED_CELLS = 200_000
SAMPLE_MARGIN = 2.0  # for the rows that were not measured
MOST_LEVERAGE = 0.9  # a lone row would otherwise stretch the region without end


@dataclass
class EnvelopeMaker:
    sample: Sample
    groups: Collection[int]
    levels: Mapping[str, Levels]
    width: int

    def make(self, model: AnyModel) -> Envelope | None:
        """With one input, its range says it all."""
        if len(model.inputs) < 2:
            return None
        strength = 0.0
        if shrinkage := model.final.shrinkage:
            # As little penalty as leaves the rows enough to say where they lie.
            strength = float(ridge_equivalents(shrinkage.values, np.array([model.n / 3]))[0])
        block = self.sample.block_of(self._rows)
        reach = model.final.reach_under(model.slopes(model.final, block), strength)
        if reach is None or not np.isfinite(reach).all():
            return None
        as_new = reach / (1 - np.minimum(reach * block.precisions, MOST_LEVERAGE))
        margin = SAMPLE_MARGIN if self._is_sampled else 1 + 1e-6
        return Envelope(most=margin * float(as_new.max()), strength=strength)

    def _rows_in(self, cells: int) -> int:
        return int(np.clip(cells // max(self.width, 1), MEASURED_ROWS // 8, MEASURED_ROWS))

    @cached_property
    def _is_sampled(self) -> bool:
        return self.sample.count(self.groups) > self._rows_in(WHOLE_CELLS)

    @cached_property
    def _rows(self) -> Integers:
        """A sample, and a row of each level, since a rare level's rows have the most reach."""
        most = self._rows_in(SAMPLED_CELLS if self._is_sampled else WHOLE_CELLS)
        rows = [self.sample.some_rows(self.groups, most)]
        for text, levels in self.levels.items() if self._is_sampled else []:
            examples = np.full(len(levels.labels), rows[0][0])
            for block in self.sample.blocks(self.groups, 1):
                examples[level_codes(text, self.levels, block)] = block.row_numbers
            rows.append(examples)
        return np.unique(np.concatenate(rows))
