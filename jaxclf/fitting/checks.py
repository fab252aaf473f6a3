"""What the front door settles before anything is compiled."""

import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision, on_device
from jaxclf.core import Batch, Classifier, Coder, Hyperparameters, Model
from jaxclf.data import Data, listed, respelled, tidy
from jaxclf.fitting.procedure import Procedure
from jaxclf.numerics import Quantizer

Key = int | np.integer | jax.Array | np.ndarray

MOST_BYTES = 8 << 30
MOST_VISITS = 1_000_000_000
MOST_VISITS_PER_ROW = 1000


def key_bits(key: Key) -> np.ndarray:
    """Two 32-bit words. The integer k gives those of `jax.random.key(k)`."""
    if isinstance(key, jax.Array) and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.key_data(key)
    bits = np.asarray(key)
    if bits.ndim == 0 and (bits.dtype.kind in "iu" or type(key) is int):
        return np.array(divmod(int(bits) % 2**64, 2**32), np.uint32)
    if bits.ndim == 1 and bits.dtype == np.uint32:
        return bits[-2:]
    raise TypeError(f"The key must be an integer or one JAX key, not {key!r}.")


def as_key(bits: Any) -> jax.Array:
    """The JAX key with these bits."""
    return jax.random.wrap_key_data(bits, impl="threefry2x32")


def require_data(data: Any) -> Data:
    """Refuse anything but a `Data`."""
    if not isinstance(data, Data):
        raise TypeError(f"Expected a Data, not {type(data).__name__}. Use jaxclf.Data(x, y).")
    return data


def require_count(what: str, value: Any, least: int) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, not {value!r}.")


def require_model(model: Any) -> Any:
    """Refuse anything but a model, or a procedure that chooses one."""
    if not isinstance(model, Model | Procedure):
        raise TypeError(f"Expected a model, such as jaxclf.LDA(), not {model!r}.")
    return model


def makes_codes(model: Any) -> bool:
    """Whether a model is judged by what its codes lose, without labels."""
    final = getattr(model, "final", None)
    return isinstance(final, Coder) and not isinstance(final, Classifier)


def numbers(data: Any, weight: Any = None) -> Data:
    """A `Data`, or what makes one, whose live rows are numbers without gaps."""
    if isinstance(data, Data) and weight is not None:
        raise TypeError("A Data has its own weights. Give them as Data(x, weight=...).")
    data = data if isinstance(data, Data) else Data(data, weight=weight)
    for column in data.columns:
        if column.levels or column.missing:
            fault = "holds categories" if column.levels else f"has a gap in {column.missing}"
            raise ValueError(
                f"This needs numbers, and column {column.name} {fault}. "
                "Leave it out, or transform it with OneHot or Impute."
            )
    return data


def require_labels(data: Data) -> np.ndarray:
    """The class index of each row, from data that must have labels."""
    require_data(data)
    if data.codes is None:
        raise ValueError("These data have no labels, and a classifier needs them. Use Data(x, y).")
    return data.codes


def require_two_classes(data: Data) -> None:
    """Refuse data in which there is nothing to tell apart."""
    codes = require_labels(data)[data.weight > 0]
    if codes.min() == codes.max():
        raise ValueError(
            f"All the rows are of one class, {data.classes.tolist()[codes[0]]!r}, and at least "
            "two classes are needed. Check the labels; a stream declares Data(classes=...)."
        )


def bind(model: Model, data: Data) -> Model:
    """Check a model against the data, and put its per-class values in class order."""
    require_model(model)
    require_data(data)
    if isinstance(model.final, Classifier):
        require_labels(data)
    model.check(data.columns)
    require_room(model, data)
    if isinstance(model, Coder):
        _require_squares(model, data)
    if model.is_random:
        limit = min(MOST_VISITS, MOST_VISITS_PER_ROW * len(data))
        if (visits := data.weight.sum()) > limit:
            raise ValueError(
                f"Weights are repeat counts, so each epoch would visit {visits:,.0f} rows, and "
                f"the limit for this table is {limit:,}. Divide the weights by their mean."
            )
    return _in_class_order(model, data.classes.tolist())


def _require_squares(model: Model, data: Data) -> None:
    """Refuse rows so close together that their squared distances would all be zero."""
    rows = slice(None, None, max(len(data) // 256, 1))
    x = data.x[rows][data.weight[rows] > 0]
    if len(x) and 0 < np.ptp(x, axis=0).max() < 1e3 * np.finfo(x.dtype).tiny ** 0.5:
        raise ValueError(
            f"The rows differ too little for {type(model).__name__} to square their distances in "
            f"{x.dtype}. Multiply them by a constant, or put Standardize in a Pipeline."
        )


def require_room(model: Model, data: Data) -> None:
    """Refuse a model whose state, or whose table of indicators, would be too large to hold."""
    name, (n, p) = type(model.final).__name__, data.x.shape
    width = sum(column.levels or 1 for column in data.columns) if any(data.levels) else p
    if (size := n * (width - p) * data.x.itemsize) > MOST_BYTES:
        raise ValueError(
            f"The categories' levels would fill {size / 2**30:,.0f} GiB as indicators, and the "
            f"limit is {MOST_BYTES >> 30} GiB. Leave out the columns with the most levels."
        )
    largest = max(_whole_numbers(model), default=1)
    if max(len(data.classes) * width**2, largest * max(largest, width)) < MOST_BYTES // 256:
        return
    with data_precision():
        state = jax.eval_shape(model.init, jax.eval_shape(jax.random.key, 0), data.batch(False))
    if (
        size := sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
    ) > MOST_BYTES:
        raise ValueError(
            f"On {width:,} columns this {name} would hold {size / 2**30:,.0f} GiB, and the limit "
            f"is {MOST_BYTES >> 30} GiB. Make it smaller, or put PCA before it in a Pipeline."
        )


def _whole_numbers(value: Any) -> list[int]:
    if isinstance(value, Hyperparameters):
        value = tuple(item for name, item in value._fields().items() if name != "steps")
    if isinstance(value, tuple):
        return [number for item in value for number in _whole_numbers(item)]
    return [value] if type(value) is int else []


def require_rows(model: Model, data: Data) -> None:
    """Refuse a codebook with more centers than there are rows, and warn if rows repeat."""
    if not isinstance(model.final, Quantizer) or not (needed := getattr(model.final, "k", 0)):
        return
    name, live = type(model.final).__name__, np.flatnonzero(data.weight > 0)
    if needed > (rows := max(len(live), data.weight.sum())):
        raise ValueError(
            f"{name} has {needed:,} centers, which is more than the {rows:,.0f} rows. "
            "Ask for fewer; or, if more rows will follow, fit with stream=True."
        )
    for some in live[:: max(len(live) // (4 * needed), 1)], live:
        if (distinct := len(np.unique(data.x[some], axis=0))) >= needed:
            return
    message = (
        f"There are only {distinct} distinct rows, so some of {name}'s {needed} centers have none."
    )
    warnings.warn(message, RuntimeWarning, stacklevel=3)


def _in_class_order(model: Any, classes: list[Any]) -> Any:
    changes = {}
    for name, value in model.hyperparameters().items():
        if isinstance(value, Hyperparameters):
            if (ordered := _in_class_order(value, classes)) is not value:
                changes[name] = ordered
        elif name == "priors" and value is not None:
            changes[name] = priors_in_order(value, classes)
        elif name in model._scalars() and np.ndim(value):
            raise ValueError(
                f"{type(model).__name__}'s {name} must be one number. To try several, use "
                f"jaxclf.sweep(model, {{{name!r}: values}}, data)."
            )
    return model.replace(**changes) if changes else model


def as_class(name: Any, classes: Sequence[Any]) -> Any:
    """The class that a name stands for, as "1" in a file does for 1; else the name itself."""
    name = name if name in classes else respelled([tidy(name)], classes)[0]
    if name in classes or not isinstance(name, str):
        return name
    spelled = (c for c in classes if str(c).lower() == name.lower())
    return next((c for c in spelled if not isinstance(c, str)), name)


def class_index(name: Any, classes: Sequence[Any]) -> int:
    """The position of a named class; for None, of the last."""
    label = classes[-1] if name is None else as_class(name, classes)
    if label not in classes:
        raise ValueError(f"There is no class {name!r}. The classes are {listed(classes)}.")
    return classes.index(label)


def by_name(given: Any, classes: Sequence[Any], what: str) -> list[Any]:
    """The values of a mapping from class names, in the order of the classes."""
    named = {as_class(name, classes): value for name, value in given.items()}
    if unknown := [name for name in named if name not in classes]:
        raise ValueError(
            f"The {what} name the unknown class {unknown[0]!r}. The classes are {listed(classes)}."
        )
    if absent := [name for name in classes if name not in named]:
        raise ValueError(f"The {what} lack the class {absent[0]!r}. Give a value for each class.")
    return [named[name] for name in classes]


def priors_in_order(priors: Any, classes: Sequence[Any]) -> np.ndarray:
    """[K] priors that sum to one, from a sequence or a mapping by class name."""
    values = np.asarray(by_name(priors, classes, "priors") if hasattr(priors, "keys") else priors)
    if values.shape != (len(classes),):
        raise ValueError(
            f"There must be one prior for each of the {len(classes)} classes "
            f"({listed(classes)}), not {values.size}."
        )
    if values.dtype.kind not in "iuf" or not (np.all(values >= 0) and 0 < values.sum() < np.inf):
        raise ValueError(
            f"The priors must be finite, not negative and not all zero, not {values.tolist()}."
        )
    return values / values.sum()


def host_batch(data: Data) -> Batch:
    """The data's batch as NumPy arrays, with the promises that hold."""
    complete = data.weight.all() and not any(column.missing for column in data.columns)
    ones = bool(np.all(data.weight == 1))
    return data.batch(False).replace(binary=ones, full=ones, complete=bool(complete))


def training_batch(data: Data) -> Batch:
    """The same on the device, unless each call can take it there in less time than that."""
    return on_device(host_batch(data)) if data.x.nbytes > 2**18 else host_batch(data)
