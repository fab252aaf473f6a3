"""The conformance suite: the contract that every model keeps, as checks to run on yours.

`check_model(model)` runs them all. With pytest, one test each::

    @pytest.mark.parametrize("check", jaxclf.testing.checks_for(MyModel()))
    def test_my_model(check):
        check(MyModel())
"""

from jaxclf.core.model import Model
from jaxclf.testing.contract import CHECKS, checks_for

__all__ = ["CHECKS", "check_model", "checks_for"]


def check_model(model: Model) -> None:
    """Raise an `AssertionError` at the first rule that the model breaks."""
    for check in CHECKS:
        check(model)
