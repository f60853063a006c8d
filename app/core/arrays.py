"""Array types, and the form in which a stored model holds an array."""

import base64
import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator
from scipy.linalg import bandwidth

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
PACKED_FROM = 4096  # cells
PANELS_FROM = 256  # columns


def _encode(array: Floats) -> dict[str, Any]:
    """A large triangle is stored without its zeros, row by row."""
    is_upper = array.size >= PACKED_FROM and is_triangle(array)
    kept = array[_upper(len(array))] if is_upper else array
    data = base64.b64encode(kept.astype("<f8", copy=False).tobytes())
    return {"shape": array.shape, "upper" if is_upper else "float64": data.decode()}


def _decode(value: Floats | dict[str, Any]) -> Floats:
    if isinstance(value, np.ndarray):
        return value
    if "float64" in value:
        return np.frombuffer(base64.b64decode(value["float64"]), "<f8").reshape(value["shape"])
    array = np.zeros(value["shape"])
    array[_upper(len(array))] = np.frombuffer(base64.b64decode(value["upper"]), "<f8")
    return array


def _upper(size: int) -> Mask:
    return ~np.tri(size, k=-1, dtype=bool)


StoredFloats = Annotated[Floats, PlainValidator(_decode), PlainSerializer(_encode)]


def is_triangle(array: Floats) -> bool:
    """Square, with zeros below its diagonal."""
    return array.shape == (len(array),) * 2 and not bandwidth(array)[0]


def column_norms(matrix: Floats) -> Floats:
    norms: Floats = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    return norms


def components(directions: Floats, matrix: Floats) -> Floats:
    """directionsᵀ·matrix. They are often triangular, so a long product skips their zeros."""
    found = np.empty((directions.shape[1], matrix.shape[1]))
    if matrix.shape[1] < PANELS_FROM:
        return np.dot(directions.T, matrix, out=found)
    step = max(24, len(found) // 12)
    for start in range(0, len(found), step):
        panel = directions[:, start : start + step]
        used = 1 + np.flatnonzero(panel.any(axis=1)).max(initial=0)
        np.dot(panel[:used].T, matrix[:used], out=found[start : start + step])
    return found


def lengths(matrix: Floats) -> Floats:
    """As `column_norms`, slower, for columns whose squares could overflow."""
    norms: Floats = np.hypot.reduce(matrix, axis=0, initial=0)
    return norms


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity: a value that does not exist is None."""
    return float(value) if math.isfinite(value) else None
