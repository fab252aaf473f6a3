"""Images as tables, and their compression by components or by a codebook."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxclf.core import Classifier, Coder
from jaxclf.data import Data
from jaxclf.fitting import Fitted, checks, fit


@dataclass(frozen=True)
class Tiling:
    """How an image becomes rows: a grey one by square blocks, and one with bands by pixel.

    Attributes:
        shape: the image's.
        block: the side of a block; None by pixel.
        axis: that of the bands; None by blocks.
    """

    shape: tuple[int, ...]
    block: int | None
    axis: int | None

    @classmethod
    def of(cls, shape: tuple[int, ...], block: int | None, axis: int | None) -> Self:
        """Check an image's shape against the user's options."""
        if len(shape) not in (2, 3) or 0 in shape:
            raise ValueError(
                "An image has the shape (height, width) or (height, width, bands), and a stack "
                f"is a list of grey images. This has the shape {shape}."
            )
        if len(shape) == 2:
            checks.require_count("The side of a block", block := 8 if block is None else block, 1)
            if axis is not None:
                raise ValueError(f"A grey image, of shape {shape}, has no axis of bands.")
            if block > (most := min(max(*shape, 8), 256)):
                raise ValueError(f"For the shape {shape} a block's side is at most {most}.")
            return cls(shape, block, None)
        if block is not None:
            raise ValueError(
                f"Blocks are for a grey image, and the shape {shape} has bands, which go by "
                "pixel. Leave `block` out, or give one band."
            )
        if axis not in (None, *range(-3, 3)) or (axis is None and shape[2] > max(min(shape), 4)):
            raise ValueError(
                f"It is not clear which axis of the shape {shape} has the bands. Give axis=0 "
                "for a stack of images, or axis=2 for bands last."
            )
        return cls(shape, None, 2 if axis is None else axis % 3)

    @property
    def grid(self) -> tuple[int, ...]:
        """The blocks, or the pixels, down and across."""
        if self.block is None:
            return tuple(size for i, size in enumerate(self.shape) if i != self.axis)
        return tuple(-(-size // self.block) for size in self.shape)

    def rows(self, image: np.ndarray) -> np.ndarray:
        """The table. Blocks that overhang the image repeat its edge."""
        if (side := self.block) is None:
            return np.moveaxis(image, self.axis or 0, 2).reshape(math.prod(self.grid), -1)
        whole = np.pad(image, [(0, -size % side) for size in self.shape], "edge")
        return whole.reshape(self.grid[0], side, -1, side).swapaxes(1, 2).reshape(-1, side**2)

    def image(self, rows: np.ndarray) -> np.ndarray:
        """The image again."""
        if (side := self.block) is None:
            return np.moveaxis(rows.reshape(*self.grid, -1), 2, self.axis or 0)
        whole = rows.reshape(*self.grid, side, side).swapaxes(1, 2).reshape(self.grid[0] * side, -1)
        return whole[: self.shape[0], : self.shape[1]]


@dataclass(frozen=True, repr=False, eq=False)
class Compression:
    """An image, its codes, and what they give back.

    Attributes:
        original: the image.
        image: its reconstruction, neither rounded nor clipped.
        codes: on the grid of blocks or pixels, each one's coordinates or its center's index.
        fitted: the model.
        peak: the largest value that the image could hold.
    """

    original: np.ndarray
    image: np.ndarray
    codes: np.ndarray
    fitted: Fitted
    tiling: Tiling
    peak: float

    @property
    def psnr(self) -> float:
        """10 log₁₀(peak² / mean squared error), in decibels."""
        error = np.mean((self.image - self.original) ** 2, dtype=float)
        return float(10 * np.log10(self.peak**2 / error)) if error else np.inf

    @property
    def ratio(self) -> float:
        """The image's size over that of the codes and the model.

        Every number takes the room of one sample: each coordinate, the basis and the mean, or
        the codebook, and two for each column of a scaler. An index takes log₂ k bits, where
        a sample has 16 in an image of that type, and otherwise 8.
        """
        state, columns = self.fitted.final_state, len(self.fitted.center)
        stored = 2 * columns * (self.fitted.model.final is not self.fitted.model)
        if self.codes.ndim == 3:
            return self.original.size / (
                stored + self.codes.size + state.components.size + state.mean.size
            )
        bits = 16 if self.original.dtype in (np.uint16, np.int16) else 8
        indices = self.codes.size * math.ceil(math.log2(len(state.centers))) / bits
        return self.original.size / (stored + indices + state.centers.size)

    def __repr__(self) -> str:
        return f"PSNR {self.psnr:.2f} dB at a ratio of {self.ratio:.2f} to 1"


def compress(
    image: Any,
    model: Any,
    key: checks.Key = 0,
    *,
    block: int | None = None,
    axis: int | None = None,
    peak: float | None = None,
) -> Compression:
    """Encode an image and decode it again.

    Args:
        image: (height, width) grey values of any size, which go by square blocks; or
            (height, width, bands), or a list of grey images, which go by pixel.
        model: `PCA`, a Hebbian rule or a quantizer; or its `Fitted` from another image.
        block: the side of a block; by default 8.
        axis: that of the bands, if it is not the last.
        peak: for the PSNR. By default that of an 8- or 16-bit type; or else 1 or 255, if the
            values lie between 0 and that; or else their range.
    """
    if (
        isinstance(image, list | tuple)
        and axis is None
        and all(np.ndim(each) == 2 and not isinstance(each, list) for each in image)
    ):
        if len({np.shape(each) for each in image}) > 1:
            raise ValueError("The images of a stack must all have one shape.")
        axis = 0
    if (image := np.asarray(image)).dtype.kind not in "biuf" or not np.isfinite(image).all():
        raise ValueError("An image is an array of finite numbers. Read a file with Pillow first.")
    tiling, fitted = Tiling.of(image.shape, block, axis), model
    final = checks.require_model(getattr(model, "model", model)).final
    if not isinstance(final, Coder) or isinstance(final, Classifier):
        raise TypeError(
            f"{type(final).__name__} cannot compress. Use PCA, a Hebbian rule or KMeans."
        )
    data = Data(tiling.rows(image))
    if not isinstance(model, Fitted):
        fitted = fit(model, data, key)
    codes = fitted.encode(data)
    back = tiling.image(fitted.decode(codes))
    on_grid = codes.reshape(*tiling.grid, *codes.shape[1:])
    return Compression(image, back, on_grid, fitted, tiling, peak or _peak(image))


def _peak(image: np.ndarray) -> float:
    if image.dtype.kind in "iu" and image.itemsize <= 2:
        return 2.0 ** (8 * image.itemsize) - 1
    low, high = float(image.min()), float(image.max())
    return next((top for top in (1.0, 255.0) if low >= 0 and high <= top), high - low or 1)
