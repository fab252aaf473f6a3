"""How well a partition fits its rows, and how well two partitions agree."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import in_threads, padded, workers
from jaxclf.data import Data, as_vector, cells
from jaxclf.fitting import checks
from jaxclf.numerics import squared_distances


def class_codes(labels: Any, rows: int | None = None) -> np.ndarray:
    """Labels of any type, as indices among the sorted ones."""
    return cells.encode_labels(as_vector(labels, "labels", rows), None, cells.array_row)[1]


def partition_of(data: Any, labels: Any) -> tuple[Data, np.ndarray]:
    """Rows of numbers without gaps, and their classes: the given ones, or the data's own."""
    data = checks.numbers(data)
    return data, checks.require_labels(data) if labels is None else class_codes(labels, len(data))


def rand_index(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> float:
    """The adjusted Rand index of two vectors of class indices."""
    both = first.astype(np.intp) * (int(second.max()) + 1) + second
    if both.max() > 16 * len(both):
        both = np.unique(both, return_inverse=True)[1]
    weight = weight / min(weight[weight > 0].min(), 1)  # no row may count as less than one
    sizes = (np.bincount(each, weight) for each in (both, first, second, 0 * first))
    together, a, b, pairs = (size @ (size - 1) for size in sizes)
    expected = a * b / pairs if pairs else 0
    return 1.0 if a == b == together else float((together - expected) / ((a + b) / 2 - expected))


def adjusted_rand(first: Any, second: Any, weight: Any = None) -> float:
    """Hubert and Arabie's agreement of two partitions: 1 if they are the same, 0 by chance.

    >>> adjusted_rand(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    codes = class_codes(first)
    return rand_index(codes, class_codes(second, len(codes)), Data(codes, weight=weight).weight)


@jax.jit
def _distance_sums(rows: Array, x: Array, members: Array) -> Array:
    return jnp.matmul(jnp.sqrt(squared_distances(rows, x)), members, precision="highest")


def silhouette_widths(
    x: np.ndarray, partitions: Sequence[np.ndarray], weight: np.ndarray
) -> np.ndarray:
    """[partitions, n] widths, from one pass over the distances."""
    x, weight = np.where(weight[:, None] > 0, x, 0), weight / min(weight[weight > 0].min(), 1)
    members = [
        (each[:, None] == np.arange(each.max() + 1)) * weight[:, None] for each in partitions
    ]
    table, size = np.hstack(members).astype(x.dtype), int(np.clip(2**18 // len(x), 16, 256))

    def block(start: int) -> np.ndarray:
        return np.asarray(_distance_sums(padded(x[start : start + size], size), x, table))

    sums = np.vstack(list(in_threads(block, range(0, len(x), size), workers())))[: len(x)]
    ends, rows, widths = np.cumsum([each.shape[1] for each in members]), np.arange(len(x)), []
    for own, member, total in zip(partitions, members, np.hsplit(sums, ends[:-1]), strict=True):
        sizes = member.sum(axis=0)
        within = total[rows, own] / np.where(sizes[own] > 1, sizes[own] - 1, np.inf)
        means = np.where(sizes > 0, total / np.where(sizes > 0, sizes, 1), np.inf)
        means[rows, own] = np.inf
        between = means.min(axis=1) if np.count_nonzero(sizes) > 1 else np.full(len(x), np.nan)
        larger = np.maximum(within, between)
        widths.append((between - within) / np.where(larger > 0, larger, 1) * (sizes[own] > 1))
    return np.array(widths)


def silhouettes(data: Any, labels: Any = None) -> np.ndarray:
    """[n] Rousseeuw's (b - a) / max(a, b) for each row; 0 if it is alone in its class.

    a is its mean distance to the rest of its class, and b that to the nearest other class.
    The time grows as n². By default the labels are the data's own.
    """
    data, codes = partition_of(data, labels)
    if len(np.unique(codes[data.weight > 0])) < 2:
        raise ValueError("Silhouettes need at least two classes.")
    return np.where(data.weight > 0, silhouette_widths(data.x, [codes], data.weight)[0], np.nan)
