"""What stands where a model does, but picks one on the host before it fits."""

from typing import Any

from jaxclf.core import Model


class Procedure:
    """A way to choose among variants of `model`, using the training rows alone."""

    model: Any

    @property
    def final(self) -> Model:
        """The kind of model that answers `predict`."""
        return self.model.final

    @property
    def is_random(self) -> bool:
        """Whether the model's fit is."""
        return self.model.is_random

    def fit(self, data: Any, key: Any, **options: Any) -> Any:
        """Choose on all the rows, and fit the choice."""
        raise NotImplementedError

    def check(self, study: Any) -> None:
        """Raise if a variant cannot use the study's data."""
        raise NotImplementedError

    def choose(self, study: Any, plan: Any, numbers: Any) -> tuple[list[Any], Any]:
        """Some models, and for each of these splits the position of the one that it picks."""
        raise NotImplementedError
