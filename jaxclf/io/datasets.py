"""Public data sets that ship with the library: tables under CC BY 4.0, and two images.

Their credits are in each function's docstring, and in `data/README.md`.
"""

import csv
import gzip
from importlib import resources
from typing import Literal

import numpy as np

from jaxclf.data import Data

Part = Literal["train", "test", "all"]


def iris() -> Data:
    """150 flowers of 3 species, 4 sizes each. Measured by Anderson (1935); R's copy."""
    return _load("iris")


def wdbc() -> Data:
    """569 breast biopsies, benign or malignant, 30 measurements of their cell nuclei.

    By William Wolberg, Nick Street and Olvi Mangasarian, University of Wisconsin.
    """
    return _load("wdbc")


def housevotes() -> Data:
    """435 members of the 1984 US House in 2 parties, and 16 votes, some missing.

    From the Congressional Quarterly Almanac (1985), by way of Jeff Schlimmer.
    """
    return _load("housevotes")


def vowel(part: Part = "all") -> Data:
    """11 spoken vowels, 10 log area ratios: 528 training and 462 test rows.

    Each speaker has 66 consecutive rows, which are not independent: cross-validate with
    `groups=np.arange(len(data)) // 66`. Recorded by David Deterding, and prepared by
    Mahesan Niranjan and Tony Robinson.
    """
    return _published(_load("vowel_train", "vowel_test"), 528, part)


def satellite(part: Part = "all") -> Data:
    """Landsat patches of 6 land covers, 36 values each: 4435 training and 2000 test rows.

    Patches overlap, so use this split rather than cross-validation. Labelled on site by
    Karen Hall for John A. Richards; prepared by Ashwin Srinivasan and Alistair Sutherland.
    """
    return _published(_load("satellite"), 4435, part)


def letter(part: Part = "all") -> Data:
    """26 capital letters, 16 features: 16,000 training and 4000 test rows. By David J. Slate."""
    return _published(_load("letter"), 16_000, part)


def camera() -> np.ndarray:
    """A 512 × 512 grey photograph of a man at a camera. By Lav Varshney, under CC0."""
    return _image("camera")


def landsat() -> np.ndarray:
    """352 × 349 pixels of Olinda, Brazil, in 6 bands, from blue to short-wave infrared.

    Public-domain Landsat 7 data from NASA and the US Geological Survey, as cropped by the
    authors of the R package stars.
    """
    return _image("landsat")


def _image(name: str) -> np.ndarray:
    with resources.files(__package__).joinpath("data", f"{name}.npz").open("rb") as file:
        return np.load(file)["image"]


def _published(data: Data, training_rows: int, part: Part) -> Data:
    parts = {"train": slice(training_rows), "test": slice(training_rows, None), "all": slice(None)}
    if part not in parts:
        raise ValueError(f"The part is 'train', 'test' or 'all', not {part!r}.")
    return data[parts[part]]


def _load(*files: str) -> Data:
    rows = []
    for name in files:
        packed = resources.files(__package__).joinpath("data", f"{name}.csv.gz").read_bytes()
        header, *body = csv.reader(gzip.decompress(packed).decode().splitlines())
        rows += body
    *columns, labels = np.array(rows).T
    y = labels.astype(int) if labels[0].isdigit() else labels
    return Data(dict(zip(header[:-1], columns, strict=True)), y)
