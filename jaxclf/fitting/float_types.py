"""The host's part in keeping digits: float64 where float32 fails, and centering without float64."""

import copy
import dataclasses
from typing import Any

import numpy as np

from jaxclf.backend import has_float64
from jaxclf.data import Data

_FAR = 100  # mean deviations from zero


def needs_float64(state: Any) -> bool:
    """Whether a fit in float32 should be made again in float64."""
    return state.rough is not None and bool(state.rough) and has_float64()


def as_float64(data: Data) -> Data:
    """The rows in float64."""
    wide = copy.copy(data)
    wide.x, wide.on_disk = np.asarray(data.x, float), False
    wide.schema = dataclasses.replace(data.schema, dtype=wide.x.dtype)
    return wide


def centered_on_host(data: Data) -> Data:
    """Where the device will round float64 rows, with the columns that lie far out moved to zero.

    The schema keeps the `origin`, so that later rows are moved too.
    """
    if has_float64() or data.x.dtype != np.float64 or data.schema.origin is not None:
        return data
    live = np.flatnonzero(data.weight)
    some = np.ma.masked_invalid(data.x[live[:: len(live) // 1024 + 1]])
    middle = np.ma.median(some, axis=0).filled(0)
    spread = np.ma.abs(some - middle).mean(axis=0).filled(0)
    far = (np.abs(middle) > _FAR * spread) & np.array([each is None for each in data.levels])
    origin = tuple(np.where(far, middle, 0).tolist())
    return data.conform(dataclasses.replace(data.schema, origin=origin)) if far.any() else data
