"""Inputs that give the target away, because it was worked out from them or they from it."""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from app.core.arrays import Floats, column_norms
from app.core.checks.probe import ranks
from app.core.formula.tree import quote
from app.core.written import signed_sum

EXACT = 1e-7  # of the target's variance; leaves room for values rounded to cents
SAME_ORDER = 0.9995
TRIED_PAIRS = 64
MOST_PARTS = 10
SPARE_ROWS = 8  # with fewer, an exact fit may be luck


class Giveaway(NamedTuple):
    """`relation` is what the target equals. A total or a copy is bookkeeping, and surely no law."""

    names: list[str]
    relation: str
    is_bookkeeping: bool = False


def find_giveaway(inputs: Mapping[str, Floats], target: Floats) -> Giveaway | None:
    """A few inputs whose weighted sum, or product of powers, is the target to rounding."""
    if parts := _exact_parts(inputs, target):
        weights, constant = parts
        terms = [_times(weight, quote(name)) for name, weight in weights.items()]
        terms += [f"{constant:.4g}"] * bool(abs(constant) > 1e-3 * target.std())
        is_total = len(weights) == 1 or np.allclose(np.abs([*weights.values()]), 1, rtol=1e-3)
        return Giveaway(list(weights), signed_sum(terms), is_total)
    if not (target > 0).all():
        return None
    logs = {name: np.log(values) for name, values in inputs.items() if (values > 0).all()}
    if parts := _exact_parts(logs, np.log(target)):
        factors = (f"{quote(name)}^{power:.4g}" for name, power in parts[0].items())
        product = "*".join(factor.removesuffix("^1") for factor in factors)
        return Giveaway(list(parts[0]), _times(np.exp(parts[1]), product))
    return None


def near_copies(inputs: Mapping[str, Floats], target: Floats) -> list[str]:
    """Inputs that put the rows in the target's own order, as its log or its rounding would."""
    if len(np.unique(target)) < 30:
        return []
    # Ranking is slow, and a few pairs of rows with far-apart targets rule most inputs out.
    by_target, order = np.argsort(target), ranks(target)
    low = np.linspace(0, len(target) // 2 - 1, TRIED_PAIRS).astype(np.intp)
    pairs = by_target[[low, low + len(target) // 2]]
    pairs = pairs[:, target[pairs[1]] > target[pairs[0]]]
    tried = np.array([values[pairs] for values in inputs.values()]).reshape(
        len(inputs), *pairs.shape
    )
    against = np.minimum((tried[:, 1] < tried[:, 0]).sum(1), (tried[:, 1] > tried[:, 0]).sum(1))
    hopeful = compress(inputs, against <= TRIED_PAIRS // 8)
    return [name for name in hopeful if abs(ranks(inputs[name]) @ order) > SAME_ORDER]


def _times(weight: float, text: str) -> str:
    number = f"{weight:.4g}"
    return {"1": text, "-1": f"-{text}"}.get(number, f"{number}*{text}")


def _exact_parts(
    inputs: Mapping[str, Floats], target: Floats
) -> tuple[dict[str, float], float] | None:
    """Forward selection on correlations, and then the parts that turn out to matter."""
    table = np.array([*inputs.values(), target])
    varies = np.ptp(table, axis=1) > 0
    if not (names := list(compress(inputs, varies))) or not varies[-1]:
        return None
    table = table if varies.all() else table[varies]
    means = table.mean(axis=1)
    table -= means[:, None]
    sizes = column_norms(table.T)
    if not ((sizes > 0) & (sizes < np.inf)).all():
        return None
    table /= sizes[:, None]
    left, chosen = np.dot(table, table.T), []
    for _ in range(min(MOST_PARTS, len(target) - SPARE_ROWS)):
        gains = left[-1, :-1] ** 2 / np.maximum(left.diagonal()[:-1], 1e-10)
        chosen.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best] / max(left[best, best], 1e-10))
        if left[-1, -1] < EXACT:
            shares = np.linalg.lstsq(table[chosen].T, table[-1])[0]
            kept = {j: share for j, share in zip(chosen, shares, strict=True) if abs(share) > 1e-3}
            weights = {j: float(kept[j] * sizes[-1] / sizes[j]) for j in sorted(kept)}
            constant = means[-1] - sum(weight * means[j] for j, weight in weights.items())
            return {names[j]: weight for j, weight in weights.items()}, float(constant)
    return None
