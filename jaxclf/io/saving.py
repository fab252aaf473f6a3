"""Fitted models in files: an uncompressed zip of one JSON document and NumPy arrays."""

import io
import json
import math
import os
import zipfile
from importlib.metadata import version
from typing import Any

import numpy as np

from jaxclf.core import Model
from jaxclf.data import Schema
from jaxclf.fitting import MOST_BYTES, Fitted, serialization
from jaxclf.io.durable import replacing
from jaxclf.results.history import History

VERSION = 1
MOST_TEXT = 256 << 20
_FORMAT, _DOCUMENT = "jaxclf model", "model.json"


def save(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, with its labels, names and levels. If that fails, an old file stays."""
    if not isinstance(fitted, Fitted):
        raise TypeError(f"Expected the result of jaxclf.fit and then a path, not {fitted!r}.")
    arrays: list[np.ndarray] = []
    content = {
        "model": fitted.model,
        "state": fitted.state,
        "classes": fitted.classes.tolist(),
        "class_type": fitted.classes.dtype.str if fitted.classes.dtype.kind in "biuf" else None,
        "names": fitted.schema.names,
        "levels": fitted.schema.levels,
        "center": fitted.center.astype(fitted.schema.dtype),
        "earlier": fitted.earlier,
        "origin": fitted.schema.origin,
    }
    document = {"format": _FORMAT, "version": VERSION, "written_by": version("jaxclf")}
    document |= {name: serialization.describe(value, arrays) for name, value in content.items()}
    text = json.dumps(document | {"arrays": len(arrays)}, separators=(",", ":"))
    _require_within(sum(array.nbytes + 256 for array in arrays), len(text), "This model")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for number, array in enumerate(arrays):
            with archive.open(
                zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=array.nbytes > 2**30
            ) as member:
                np.lib.format.write_array(
                    member, np.asarray(array, order="C"), (1, 0), allow_pickle=False
                )


def _require_within(arrays: int, text: int, what: str) -> None:
    if arrays > MOST_BYTES or text > MOST_TEXT:
        raise _Refusal(
            f"{what} holds {arrays / 2**30:,.1f} GiB of arrays and {text / 2**20:,.0f} MiB of "
            f"text, and the limits are {MOST_BYTES >> 30} GiB and {MOST_TEXT >> 20} MiB."
        )


class _Refusal(ValueError):
    """An error that already says all that there is to say."""


def load(path: str | os.PathLike[str]) -> Fitted:
    """Read what `save` wrote. No function that a file names is called.

    Raises:
        ValueError: if the file is damaged, is no model, or comes from a newer format.
    """
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not a jaxclf model. Give a file that jaxclf.save wrote.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _fitted(*_contents(archive, os.fspath(path)))
        except _Refusal as refusal:
            raise ValueError(*refusal.args) from None
        except serialization.Unknown as error:
            raise ValueError(f"{path} needs {error}, or upgrade jaxclf.") from None
        except Exception as error:  # damage can surface as nearly any error
            raise ValueError(
                f"{path} is damaged ({error}). Get another copy, or fit again."
            ) from error


def _contents(archive: zipfile.ZipFile, path: str) -> tuple[dict[str, Any], list[np.ndarray]]:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    foreign = _Refusal(f"{path} is not a jaxclf model. Give a file that jaxclf.save wrote.")
    if _DOCUMENT not in sizes:
        raise foreign
    _require_within(sum(sizes.values()) - sizes[_DOCUMENT], sizes[_DOCUMENT], path)
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("its parts have been compressed")
    if sum(sizes.values()) > os.path.getsize(path):
        raise ValueError("its parts claim more bytes than it has")
    document = json.loads(archive.read(_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise foreign
    if document["version"] > VERSION:
        raise _Refusal(
            f"{path} has the newer format {document['version']}, and this jaxclf reads up to "
            f"{VERSION}. Upgrade jaxclf."
        )
    return document, [_array(archive.read(f"{i}.npy")) for i in range(document["arrays"])]


def _array(member: bytes) -> np.ndarray:
    """A view of the bytes, so that no header can ask for more memory than the file has."""
    np.lib.format.read_magic(header := io.BytesIO(member))
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(header)
    if (
        by_column
        or dtype.kind not in "biuf"
        or math.prod(shape) * dtype.itemsize != len(member) - header.tell()
    ):
        raise ValueError("an array is not what its header says")
    return np.frombuffer(member, dtype, offset=header.tell()).reshape(shape)


def _fitted(document: dict[str, Any], arrays: list[np.ndarray]) -> Fitted:
    model, state, classes, names, levels, center, earlier = (
        serialization.rebuild(document[name], arrays)
        for name in ("model", "state", "classes", "names", "levels", "center", "earlier")
    )
    if not isinstance(model, Model) or center.shape != (len(levels),):
        raise ValueError("its parts do not belong together")
    classes = np.array(classes, document["class_type"] and np.dtype(document["class_type"]).type)
    schema = Schema(
        names, levels, center.dtype, serialization.rebuild(document.get("origin"), arrays)
    )
    fitted = Fitted(model, state, classes, schema, center, earlier and History(earlier))
    fitted.status  # noqa: B018 (it raises if the state is none)
    return fitted
