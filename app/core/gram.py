"""A factor from a Gram matrix, which is faster than QR, where that is provably harmless."""

import numpy as np
from scipy.linalg import lapack

from app.core.arrays import Floats

# Rounding a Gram matrix moves every quadratic form by a relative eps x its condition number, and
# sums of such matrices keep that bound. So under this limit, ten digits are certain.
CONDITION_LIMIT = 1e6
LOOSE_FROM = 64  # columns
POWER_STEPS = 8


def gram_of(rows: Floats) -> Floats:
    gram: Floats = np.dot(rows.T, rows)  # unlike `@`, always lets other threads run
    return gram


def factor_of(gram: Floats) -> Floats | None:
    """By Cholesky, or None if that could cost digits."""
    norms = np.sqrt(gram.diagonal())
    if not 0 < norms.sum() < np.inf:
        return None
    scales = np.where(norms > 0, norms, 1.0)  # a level may be absent here; its zero column is exact
    scaled = gram / scales / scales[:, None]
    np.fill_diagonal(scaled, 1.0)
    upper, failed = lapack.dpotrf(scaled.T)
    if failed or not _is_well_conditioned(scaled, upper):
        return None
    upper *= norms
    factor: Floats = upper
    return factor


def _is_well_conditioned(scaled: Floats, upper: Floats) -> bool:
    if lapack.dpocon(upper, np.abs(scaled).sum(0).max())[0] * CONDITION_LIMIT > 1:
        return True
    if len(scaled) < LOOSE_FROM:
        return False
    # That bound grows with the width, so find the extreme eigenvalues, by power iteration.
    top = bottom = np.random.default_rng(0).normal(size=len(scaled))
    for _ in range(POWER_STEPS):
        top = np.dot(scaled, top / np.linalg.norm(top))
        bottom = lapack.dpotrs(upper, bottom / np.linalg.norm(bottom))[0]
    return bool(np.linalg.norm(top) * np.linalg.norm(bottom) < CONDITION_LIMIT)
