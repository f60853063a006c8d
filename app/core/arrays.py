"""Array types, and the form in which a stored model holds an array."""

import base64
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]


def _encode(array: Floats) -> dict[str, Any]:
    data = base64.b64encode(array.astype("<f8", copy=False).tobytes())
    return {"shape": array.shape, "float64": data.decode()}


def _decode(value: Floats | dict[str, Any]) -> Floats:
    if isinstance(value, np.ndarray):
        return value
    return np.frombuffer(base64.b64decode(value["float64"]), "<f8").reshape(value["shape"])


StoredFloats = Annotated[Floats, PlainValidator(_decode), PlainSerializer(_encode)]


def column_norms(matrix: Floats) -> Floats:
    norms: Floats = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    return norms


def lengths(matrix: Floats) -> Floats:
    """As `column_norms`, slower, for columns whose squares could overflow."""
    norms: Floats = np.hypot.reduce(matrix, axis=0, initial=0)
    return norms


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity: a value that does not exist is None."""
    return float(value) if np.isfinite(value) else None
