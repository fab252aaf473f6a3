"""What a result was computed from."""

import functools
import hashlib
import json
import platform
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from jaxclf.data import Data


def digest(described: Any, *arrays: np.ndarray) -> str:
    """The SHA-256 of a JSON value and some arrays."""
    shapes = [(array.dtype.str, array.shape) for array in arrays]
    hashed = hashlib.sha256(json.dumps([described, shapes], default=str).encode())
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


@functools.cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("jaxclf", "jax", "jaxlib", "numpy")}
    return packages | {"python": platform.python_version()}


@dataclass(frozen=True)
class Provenance:
    """What it takes to repeat a study.

    Attributes:
        key: as an integer that gives the same splits.
        data_hash: the SHA-256 of the rows, their labels and weights, and the columns' levels.
        versions: of jaxclf, JAX, NumPy and Python.
    """

    key: int
    data_hash: str
    versions: dict[str, str]

    @classmethod
    def of(cls, data: Data, seed: np.ndarray) -> Self:
        """From the data and the key's bits."""
        labels = () if data.codes is None else (data.codes.astype(np.int32),)
        hashed = digest([data.levels, data.classes.tolist()], data.x, data.weight, *labels)
        return cls(int(seed[0]) << 32 | int(seed[1]), hashed, dict(_versions()))
