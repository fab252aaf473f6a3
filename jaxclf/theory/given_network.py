"""Networks whose weights are given, not learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxclf.data import Data
from jaxclf.fitting import Fitted, fit
from jaxclf.networks.mlp import MLP


def network(
    layers: Sequence[Any],
    activation: Any = "heaviside",
    classes: Sequence[Any] | None = None,
    loss: str = "cross_entropy",
) -> Fitted:
    """An `MLP` with these weights, ready to predict. `MLP(initial=layers)` trains them.

    Args:
        layers: a matrix for each layer, with a row for each unit and its bias last.
        classes: the label of each output. A lone output takes two, and is positive for
            the second.
        loss: decides the posteriors, as in `MLP`. They assume equal priors.

    >>> xor = network([[[1, 1, -0.5], [1, 1, -1.5]], [[1, -1, -0.5]]])
    >>> xor.predict([[0, 0], [0, 1], [1, 0], [1, 1]])
    array([0, 1, 1, 0])
    """
    matrices = [np.array(layer, float, ndmin=2) for layer in layers]
    if not matrices or matrices[0].shape[1] < 2:
        raise ValueError("Give a list of layers, each with a row of weights and a bias per unit.")
    last, k = matrices[-1], max(len(matrices[-1]), 2)
    data = Data(
        np.zeros((k, matrices[0].shape[1] - 1)), np.arange(k) if classes is None else classes
    )
    if len(data.classes) != k:
        raise ValueError(f"These outputs need {k} different classes, not {len(data.classes)}.")
    order = np.argsort(np.asarray(data.codes))
    matrices[-1] = last[order] if len(last) > 1 else last * (order[1] - order[0])
    hidden = tuple(map(len, matrices[:-1]))
    return fit(MLP(hidden, activation, loss, epochs=0, initial=matrices), data)
