"""Which rows of a table are copies of each other, and whether chance can have made them so.

In a table of counts, equal rows are separate cases. Measurements do not recur by chance, so
their copies come from oversampling or a double export, and are one case.
"""

import numpy as np

_CROWDED = 0.25  # from this `crowding` up, any count of copies is plausible
_SAMPLE_CELLS = 2**19
_BLOCK_CELLS = 2**15


def numbered(values: np.ndarray) -> np.ndarray:
    """[n] a number for each distinct value, from 0 up in the order in which they first occur."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def first_members(numbers: np.ndarray) -> np.ndarray:
    """The position at which each of such numbers first occurs."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def _words(x: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each cell and its column. Those of a row add up to the row's."""
    words = np.fmin(x + 0.0, np.inf).astype(float).view(np.uint64)  # one zero, and one gap
    words += np.arange(1, x.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for factor in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        words ^= words >> np.uint64(31)
        words *= np.uint64(factor)
    return words ^ words >> np.uint64(29)


def equal_rows(x: np.ndarray) -> np.ndarray | None:
    """[n] a number that equal rows share, or None if all differ. A gap equals a gap."""
    if np.all(np.diff(np.sort(x[:, 0])) > 0):
        return None
    for part in (x[:, :: x.shape[1] // 8], x) if x.shape[1] >= 16 else (x,):  # most differ in a few
        blocks = np.array_split(part, part.size // _BLOCK_CELLS + 1)
        hashes = np.concatenate([_words(block).sum(axis=1) for block in blocks])
        if np.diff(np.sort(hashes)).all():
            return None
    return numbered(hashes)


def _without_indicators(x: np.ndarray) -> np.ndarray:
    """With each run of 0/1 columns that exclude each other as one column of levels."""
    columns: list[np.ndarray] = []
    levels = 0
    for column, binary in zip(x.T, np.all((x == 0) | (x == 1), axis=0), strict=True):
        if binary and levels and not np.any(columns[-1] * column):
            levels += 1
            columns[-1] = columns[-1] + levels * column
        else:
            columns.append(column)
            levels = int(binary)
    return np.array(columns).T


def _tied_pairs(words: np.ndarray) -> np.ndarray:
    """[p] the share of the pairs of rows that agree in each column."""
    ordered, (n, p) = np.sort(words.T), words.shape
    new = np.ones((p, n), bool)
    new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(new)
    sizes = np.diff(starts, append=new.size)
    return np.bincount(starts // n, sizes * (sizes - 1.0), p) / (n * (n - 1.0))


def crowding(x: np.ndarray) -> float:
    """How many of some distinct rows would, by chance, equal one more row of their kind.

    It is the larger of two estimates. One takes the columns to be independent. The other allows
    for their dependence: it counts the pairs of rows that differ in a single column, and weighs
    them by the odds of a tie in that column.
    """
    if (count := len(x)) < 2:
        return np.inf
    x = _without_indicators(x[:: -(-count // max(_SAMPLE_CELLS // x.shape[1], 256))])
    words, steps = _words(x), np.nan_to_num(np.diff(np.sort(x.T)))
    # A column with few levels has room for ties, even if no two distinct rows share a level.
    levels = 1 + steps.sum(axis=1) / np.where(steps > 0, steps, np.inf).min(axis=1)
    tie = np.maximum(_tied_pairs(words), np.where(levels > 1, 1 / levels, 0))
    near = _tied_pairs(words.sum(axis=1, keepdims=True) - words)
    return (count - 1) * max(tie.prod(), np.max(near * tie / np.where(tie < 1, 1 - tie, 1)))


def recur_by_chance(x: np.ndarray, counts: np.ndarray) -> bool:
    """Whether chance explains so many copies of these distinct rows.

    `crowding` is too low where rows gather in clusters, so it is given some slack: more while
    the copies are few, and a mistake would matter little.
    """
    expected, extra = crowding(x), counts.mean() - 1
    return bool(expected >= _CROWDED or extra <= max(5 * expected, min(20 * expected, 0.1)))
