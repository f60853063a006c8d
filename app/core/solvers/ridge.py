"""Ridge for every λ from one singular value decomposition."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from app.core.arrays import Floats, column_norms

GRADED = 1e5  # columns whose lengths differ by more than this need the slower, Jacobi SVD


@dataclass
class RidgePath:
    """Shapes, for q columns, r singular values and K values of λ: (q, K), (K,), (q, r), (r, K),
    and the singular values themselves.

    A row z has leverage Σ (z·directions)² damping.
    """

    coefficients: Floats
    df: Floats
    directions: Floats
    damping: Floats
    values: Floats


def ridge_path(columns: Floats, target: Floats, strengths: Floats) -> RidgePath:
    """Minimise ‖y - Zβ‖² + λ‖β‖². With Z = UΣVᵀ, β = V Σ/(Σ² + λ) Uᵀy."""
    left, values, right = decompose(columns)
    damping = 1 / (values[:, None] ** 2 + strengths)
    coefficients = right @ (damping * (values * (target @ left))[:, None])
    return RidgePath(coefficients, values**2 @ damping, right, damping, values)


def ridge_range(columns: Floats) -> tuple[float, float]:
    """From a λ that shrinks nearly nothing to one that leaves nearly nothing."""
    values = decompose(columns)[1]
    if not len(values):
        return 1e-3, 1e3
    real = values[values > 1e-10 * values[0]]
    return float(real[-1] ** 2 / 1e3), float(real[0] ** 2 * 1e3)


def decompose(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """U, Σ and V, without the singular values that are rounding error."""
    norms = column_norms(columns)
    if not norms.any():
        return np.zeros((len(columns), 0)), np.zeros(0), np.zeros((len(norms), 0))
    if norms.max() <= GRADED * norms[norms > 0].min():
        left, values, right_rows = np.linalg.svd(columns, full_matrices=False)
        right, floor = right_rows.T, 1e-14 * values[0]
    else:
        # Raw powers differ hugely in size, and the usual SVD would lose the small directions.
        wide = len(columns) < len(norms)
        values, left, right, work, _, _ = lapack.dgejsv(
            columns.T if wide else columns, joba=2, jobr=0, jobp=0
        )
        left, right = (right, left) if wide else (left, right)
        values = values * (work[0] / work[1])
        floor = 1e-15 * (norms @ np.abs(right))
    keep = values > floor
    return left[:, keep], values[keep], right[:, keep]
