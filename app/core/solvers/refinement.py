"""Iterative refinement: recover the digits that rounding costs an ill-conditioned fit.

Residuals are computed in double-double arithmetic, where a number is an unevaluated sum of two
floats (Dekker, 1971). NumPy's `longdouble` would be simpler, and is not portable.
"""

from typing import Any

import numpy as np

from app.core.arrays import Floats
from app.core.features import Basis, Power, scale_of
from app.core.sample import Block

Pair = tuple[Any, Any]  # the high and low parts


def refine(
    basis: Basis, block: Block, target: Floats, coefficients: Floats, inverse_factor: Floats
) -> Pair:
    """Two steps of β += (XᵀWX)⁻¹ XᵀW(y - Xβ). Returns β in two parts, or as given if that fails."""
    zeros = np.zeros_like(coefficients)
    beta: Pair = (coefficients, zeros)
    sizes = []
    with np.errstate(all="ignore"):
        columns = _exact_matrix(basis, block)
        for _ in range(2):
            fitted = _total(_multiply(columns, (beta[0][:, None], beta[1][:, None])), axis=0)
            residual = _add((target, 0.0), (-fitted[0], -fitted[1]))
            if block.weights is not None:
                residual = _multiply(residual, (block.weights, 0.0))
            whitened = sum(_total(_multiply(columns, residual), axis=1)) @ inverse_factor
            beta = _add(beta, (inverse_factor @ whitened, 0.0))
            sizes.append(float(np.linalg.norm(whitened)))
        settled = 1e-18 * float(np.sqrt(block.total(target**2)))
    return beta if sizes[1] <= max(sizes[0], settled) else (coefficients, zeros)


def _exact_matrix(basis: Basis, block: Block) -> Pair:
    known: dict[Power, Pair] = {}

    def exact(power: Power) -> Pair:
        if power not in known:
            if power.exponent > 1:
                lower = exact(power._replace(exponent=power.exponent - 1))
                known[power] = _multiply(lower, exact(power._replace(exponent=1)))
            else:
                shift = basis.frames[power.variable.text].shift if power.centred else 0.0
                high, low = _two_sum(basis.uncentred(power.variable, block), -shift)
                scale = scale_of(power, basis.frames)
                known[power] = high / scale, low / scale
        return known[power]

    matrix = np.zeros((2, len(basis.features), block.size))
    for i, feature in enumerate(basis.features):
        value, *others = [exact(power) for power in feature.powers] or [(1.0, 0.0)]
        for other in others:
            value = _multiply(value, other)
        matrix[0, i], matrix[1, i] = value
        if feature.cell:
            matrix[:, i] *= basis.in_cell(feature.cell, block)
    return matrix[0], matrix[1]


def _two_sum(a: Any, b: Any) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Any) -> Pair:
    """Two parts of 26 bits, whose products are exact."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _add(a: Pair, b: Pair) -> Pair:
    high, low = _two_sum(a[0], b[0])
    return _two_sum(high, low + a[1] + b[1])


def _multiply(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    (a1, a2), (b1, b2) = _halves(a[0]), _halves(b[0])
    lost = ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2
    return high, lost + (a[0] * b[1] + a[1] * b[0])


def _total(a: Pair, axis: int) -> Pair:
    """Rounding the terms to one coarse grid makes their sum exact; what is cut off is tiny."""
    bound = np.abs(a[0]).sum(axis=axis, keepdims=True)
    grid = np.ldexp(1.0, np.frexp(bound)[1] + 1)
    coarse = (a[0] + grid) - grid
    return _two_sum(coarse.sum(axis=axis), ((a[0] - coarse) + a[1]).sum(axis=axis))
