"""Write `api.md` from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jaxclf as jc
import jaxclf.sklearn
from jaxclf.study.cross_validation import CrossValidation
from jaxclf.study.estimates import Estimate
from jaxclf.study.setting import Options, Resources
from jaxclf.study.winner import Selected

PAGE = Path(__file__).with_name("api.md")
OF_ALL_STUDIES = Resources, Options, Estimate, CrossValidation, Selected
SECTIONS = {
    "fitting": "Fitting",
    "io": "Files and images",
    "bayes": "Bayes classifiers",
    "linear": "Linear rules",
    "networks": "Networks",
    "prototypes": "Prototypes",
    "components": "Components",
    "preprocessing": "Preprocessing",
    "study": "Studies",
    "theory": "Laws, boundaries and diagnostics",
    "plot": "Plots",
    "sklearn": "scikit-learn",
    "core": "Pipelines, schedules and the pure layer",
}


def _signature(item: Any) -> str:
    function = item.__init__ if inspect.isclass(item) else item
    if not inspect.isfunction(function):
        return ""
    given = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature([p for p in given if p.name != "self"]))


def _text(item: Any) -> str:
    """The docstring, less its examples, with its arguments as a list."""
    text = inspect.cleandoc(item.__doc__ or "").split(">>>")[0].strip()
    text = re.sub(r"\n {8}", " ", text)
    text = re.sub(r"(?m)^(Args|Attributes|Raises):$", r"*\1*\n", text)
    return re.sub(r"(?m)^ {4}([\w, ]+): ", r"- `\1`: ", text)


def _entry(name: str, item: Any, level: str = "###") -> Iterator[str]:
    constructed = level == "###"
    yield f"{level} `{name}{_signature(item) if constructed else ''}`\n\n{_text(item)}"
    members = []
    for member, value in vars(item).items() if inspect.isclass(item) else ():
        own = getattr(value, "fget", None) or getattr(value, "func", value)
        if member[0] != "_" and inspect.isfunction(own) and own.__doc__:
            called = _signature(own) if own is value else ""
            members.append(f"- `.{member}{called}`: {own.__doc__.splitlines()[0]}")
    if members:
        yield "\n".join(members)


def page() -> str:
    """The reference."""
    public = {name: getattr(jc, name) for name in sorted(jc.__all__, key=str.lower)}
    public |= {f"plot.{name}": getattr(jc.plot, name) for name in jc.plot.__all__}
    public |= {"sklearn.Estimator": jaxclf.sklearn.Estimator, "Hebbian": jc.Oja.__base__}
    public |= {"SeveralOutputs": jc.Sanger.__base__}
    public = {name: item for name, item in public.items() if not inspect.ismodule(item)}
    parts, shown = (
        ["# Reference\n\n`docs/make_api.py` writes this page from the docstrings."],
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
