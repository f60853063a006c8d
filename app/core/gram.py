"""A factor from a Gram matrix, which is faster than QR, where that is provably harmless."""

from functools import reduce

import numpy as np
from scipy.linalg import blas, lapack

from app.core.arrays import Floats, is_triangle

# Rounding a Gram matrix moves every quadratic form by a relative eps x its condition number, and
# sums of such matrices keep that bound. So under this limit, ten digits are certain.
CONDITION_LIMIT = 1e6
LOOSE_FROM = 64  # columns
POWER_STEPS = 8
SMALL_RESULT = 500  # cells


def gram_of(rows: Floats) -> Floats:
    """`@` holds up other threads if its result is small, and `dot` copies a slice twice."""
    if is_triangle(rows):
        return _gram_of_triangle(rows)
    if rows.shape[1] ** 2 > SMALL_RESULT:
        gram: Floats = rows.T @ rows
    else:
        rows = rows if rows.flags.forc else np.asfortranarray(rows)
        gram = np.dot(rows.T, rows)
    return gram


def _gram_of_triangle(upper: Floats) -> Floats:
    """In a third of the steps, by skipping its zeros."""
    half = lapack.dlauum(upper[::-1, ::-1], lower=1)[0][::-1, ::-1]
    gram: Floats = half + half.T
    np.fill_diagonal(gram, half.diagonal())
    return gram


def total_of(*grams: Floats) -> Floats:
    return reduce(np.add, grams)


def factor_of(gram: Floats) -> Floats | None:
    """By Cholesky, or None if that could cost digits."""
    norms = np.sqrt(gram.diagonal())
    if not 0 < norms.sum() < np.inf:
        return None
    scales = np.where(norms > 0, norms, 1.0)  # a level may be absent here; its zero column is exact
    scaled = gram / scales
    scaled /= scales[:, None]
    np.fill_diagonal(scaled, 1.0)
    upper, failed = lapack.dpotrf(scaled.T)
    if failed or not _is_well_conditioned(scaled, upper):
        return None
    upper *= norms
    factor: Floats = upper
    return factor


def _is_well_conditioned(scaled: Floats, upper: Floats) -> bool:
    if len(scaled) < LOOSE_FROM:
        return bool(lapack.dpocon(upper, np.abs(scaled).sum(0).max())[0] * CONDITION_LIMIT > 1)
    # That bound grows with the width, so find the extreme eigenvalues, by power iteration.
    top = bottom = np.random.default_rng(0).normal(size=len(scaled))
    for _ in range(POWER_STEPS):
        top = np.dot(scaled, top / np.linalg.norm(top))
        bottom = blas.dtrsv(upper, blas.dtrsv(upper, bottom / np.linalg.norm(bottom), trans=1))
    return bool(np.linalg.norm(top) * np.linalg.norm(bottom) < CONDITION_LIMIT)
