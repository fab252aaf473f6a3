"""Write `api.md` from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxclf as jc
import jaxclf.sklearn
from jaxclf.study.cross_validation import CrossValidation
from jaxclf.study.inference.estimates import Estimate
from jaxclf.study.inference.winner import Selected
from jaxclf.study.study import Options, Resources

PAGE = Path(__file__).with_name("api.md")
OPENING = """# Reference

This is the public API. Any other name may change without notice.
`docs/make_api.py` writes the page from the docstrings."""
OF_ALL_STUDIES = Resources, Options, Estimate, CrossValidation, Selected
SECTIONS = {
    "data": "Data",
    "fitting": "Fitting",
    "io": "Files and images",
    "bayes": "Bayes classifiers",
    "linear": "Linear rules",
    "networks": "Networks",
    "prototypes": "Prototypes",
    "components": "Components",
    "preprocessing": "Preprocessing",
    "compose": "Models of models",
    "study": "Studies",
    "theory": "Laws, boundaries and statistics",
    "inspection": "Looking into a fit",
    "plot": "Plots",
    "sklearn": "scikit-learn",
    "core": "The pure layer: batches, roles and schedules",
    "loops": "The pure layer: loops",
    "numerics": "The pure layer: codebooks, axes and optimizers",
    "backend": "Short cuts",
    "testing": "The conformance suite",
}
METHODS = {
    "Data": "y labels names levels batch",
    "Fitted": "status final_state history with_weights predict posterior decide risk actions "
    "scores transform encode decode residual squared_error distances evaluate update",
    "Compression": "psnr ratio",
    "LDA": "mahalanobis transform",
    "QDA": "mahalanobis",
    "RDA": "mahalanobis",
    "GLVQ": "cost",
    "GMLVQ": "transform",
    "SOM": "positions neighborhood",
    "Estimate": "classes error errors mean_error cost costs score scores loss standard_error "
    "interval failures not_converged",
    "CrossValidation": "log_loss confusion predictions decisions",
    "Bootstrap": "apparent optimism optimism_corrected no_information e632 e632_plus",
    "ChoiceOfK": "provenance criteria best",
    "Comparison": "best errors scores selected copies p_values paired_test",
    "Ranking": "provenance mean_ranks statistic p_value p_values groups",
    "FiveByTwo": "provenance differences t t_p_value f p_value",
    "Curve": "provenance held_out training",
    "PermutationTest": "provenance p_value",
    "Selection": "selected error",
    "Stability": "mean",
    "Sweep": "provenance errors costs scores best_index best selected copies best_model fitted "
    "refit one_standard_error",
    "Tuned": "replace",
    "Boundary": "classes b c is_linear roots shifted",
    "Discrete": "evidence",
    "Inertia": "lost",
    "Separability": "separable",
    "DiscriminantAxes": "shares",
    "FisherScore": "contributions",
    "Pruning": "fitted",
    "Sensitivity": "ranking",
    "Estimator": "get_params set_params fit partial_fit",
    "Batch": "replace take masked unlabeled present_classes shares class_weights indicators",
    "Model": "replace hyperparameters validate init step finish predict fit resume reopen loop "
    "batches end_pass final check",
    "Classifier": "scores predict",
    "Probabilistic": "posterior training_priors",
    "Transformer": "transform output",
    "Schedule": "at exponent",
    "Status": "code cause",
    "MomentModel": "features estimate",
    "Online": "default_rate rate judge observe first_state",
    "Projector": "predict",
    "Quantizer": "distances encode",
}
"""The public methods of each class, besides `to_frame` and a model's own `step`."""


def _signature(item: Any) -> str:
    function = item.__init__ if inspect.isclass(item) else inspect.unwrap(item)
    if not inspect.isfunction(function):
        return ""
    given = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature([p for p in given if p.name != "self"]))


def _text(item: Any) -> str:
    """The docstring, with its arguments as a list and its example as a block of code."""
    text, prompt, example = inspect.cleandoc(item.__doc__ or "").partition(">>>")
    text = re.sub(r"\n {8}", " ", text.strip())
    text = re.sub(r"(?m)^(Args|Attributes|Raises):$", r"*\1*\n", text)
    text = re.sub(r"(?m)^ {4}([\w, ]+): ", r"- `\1`: ", text)
    return f"{text}\n\n```python\n{prompt}{example}\n\n```" if prompt else text


def _methods(cls: type) -> Iterator[str]:
    names = METHODS.get(cls.__name__, "").split()
    names += [name for name in ("step", "to_frame") if getattr(vars(cls).get(name), "__doc__", "")]
    for name in dict.fromkeys(names):
        value = inspect.getattr_static(cls, name)
        own = getattr(value, "fget", None) or getattr(value, "func", value)
        yield f"- `.{name}{_signature(own) if own is value else ''}`: {own.__doc__.splitlines()[0]}"


def _entry(name: str, item: Any, level: str = "###") -> Iterator[str]:
    constructed = level == "###"
    yield f"{level} `{name}{_signature(item) if constructed else ''}`\n\n{_text(item)}"
    if inspect.isclass(item) and (methods := "\n".join(_methods(item))):
        yield methods


def page() -> str:
    """The reference."""
    public = {name: getattr(jc, name) for name in sorted(jc.__all__, key=str.lower)}
    public |= {f"plot.{name}": getattr(jc.plot, name) for name in jc.plot.__all__}
    public |= {"sklearn.Estimator": jaxclf.sklearn.Estimator, "Hebbian": jc.Oja.__base__}
    public |= {"SeveralOutputs": jc.Sanger.__base__}
    public |= {
        f"testing.{name}": getattr(jc.testing, name) for name in ("check_model", "checks_for")
    }
    public = {name: item for name, item in public.items() if not inspect.ismodule(item)}
    parts, shown = (
        [OPENING],
        set(public.values()),
    )
    for package, title in SECTIONS.items():
        parts.append(f"## {title}")
        for shared in OF_ALL_STUDIES if package == "study" else ():
            parts += _entry(shared.__name__, shared, "####")
        for name, item in public.items():
            if item.__module__.split(".")[1] != package:
                continue
            parts += _entry(name, item)
            result = getattr(item, "__annotations__", {}).get("return")
            if inspect.isclass(result) and "jaxclf" in result.__module__ and result not in shown:
                shown.add(result)
                parts += _entry(result.__name__, result, "####")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
