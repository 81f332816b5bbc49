"""Observations of any shape, dtype and range, as small RGB pictures or as text."""

import base64
import io
import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from symfactor.data.actions import is_one_hot
from symfactor.report.figures.canvas import Card, picture_size

LONGEST_SIDE = 192
MOST_PIXELS, SHEET_BYTES = 128 * 128, 2_140_000
WIDEST_ASPECT = 4
MOST_VALUES, MOST_WRITTEN = 16, 5
"""So few values are no image, and fit in a line of text; and so few fit in a box, one under another."""
BAR_HEIGHT = 48
# The gap between bars, then a bar's colour by its height, which lets small pictures be told apart at a glance.
BAR_COLOURS = np.vstack([[250, 251, 253], colormaps["viridis"](np.linspace(0.85, 0.05, BAR_HEIGHT), bytes=True)[:, :3]])


class Painter:
    """Paints observations on one scale, which it takes from the logged `frames` (F, …).

    A subclass that paints square cells in its own way gives its `legend`.

    Attributes:
        bars: whether an observation is drawn as a bar a value.
        numbered: whether an observation is one whole number or one-hot, which is better written than drawn.
        is_short: whether it is so few other values that they can be written out.
        shape: the pictures' height and width in pixels.
        aspect: the width over the height at which to show them.
        legend: a sentence on how to read them; empty for ordinary images.
    """

    def __init__(self, frames: np.ndarray, legend: str = "") -> None:
        self._axes = [size for size in frames.shape[1:] if size > 1] or [1]
        size, is_vector = math.prod(self._axes), len(self._axes) == 1
        values = frames.reshape(len(frames), size)
        self.bars = not legend and (size <= MOST_VALUES or (is_vector and size <= LONGEST_SIDE))
        self._is_one_hot = is_vector and size > 4 and is_one_hot(values)
        is_whole = size == 1 and (np.abs(values.astype(np.float64)) < 1e9).all() and not (values % 1).any()
        self.numbered = not legend and bool(self._is_one_hot or is_whole)
        self.is_short = self.bars and size <= MOST_WRITTEN and not self.numbered
        low, high = values.min(0).astype(np.float64), values.max(0).astype(np.float64)
        self._has_alpha = self._axes[2:] == [4] and low[3::4].min() == high[3::4].max() and not self.bars
        if self._has_alpha:
            low, high = low.reshape(-1, 4)[:, :3], high.reshape(-1, 4)[:, :3]
        whole = float(high.max() - low.min()) or 1.0
        self.low, self.span = low.min(keepdims=True).ravel(), np.array([whole])
        if is_vector or self.bars:
            # A vector's columns have units of their own; a constant one must not magnify the decoder's error.
            self.low, self.span = low, np.where(high > low, high - low, whole)
        self.shape = height, width = self.paint(frames[:1]).shape[1:3]
        self.aspect = float(np.clip(width / height, 1 / 2, 1.5 if self.bars else WIDEST_ASPECT))
        self.legend = legend
        if legend:
            self.aspect = width / height
        elif self.numbered:
            kind = "one-hot: the number is the place of its 1" if self._is_one_hot else "one number"
            self.aspect, self.legend = 1.5, f"Each box holds an observation, which is {kind}."
        elif self.bars:
            self.legend = "An observation is drawn as one bar a value, each from its lowest to its highest in the log."
        elif self._axes not in ([height, width], [height, width, 3], [3, height, width]) and not self._has_alpha:
            shape = ", ".join(map(str, frames.shape[1:]))
            self.legend = f"Observations of shape ({shape}) are scaled or laid flat to fit; brighter is higher."

    @property
    def exact_legend(self) -> str:
        return "Each box lists an observation's values, from the first down." if self.is_short else self.legend

    def size(self, area: float, widest: float) -> complex:
        """As `picture_size`. A number needs less room."""
        return picture_size(self.aspect, 0.4 * area if self.numbered else area, widest)

    def cards(self, observations: np.ndarray, *, exactly: bool = False) -> list[Card]:
        """Pictures, or the numbers that they are. A short vector that is wanted `exactly` is written out too."""
        if exactly and self.is_short:
            return ["\n".join(f"{value:z.4g}" for value in one.ravel().tolist()) for one in observations]
        return [*(self.written if self.numbered else self.paint)(observations)]

    def written(self, observations: np.ndarray) -> list[str]:
        """Each one's number, or its few values to about a thousandth of their ranges; nothing for larger ones."""
        if self.numbered:
            # A poor model's prediction is no whole number.
            values = self.numbers(observations).tolist()
            return [f"{x:z.0f}" if abs(x) < 1e9 and abs(x - round(x)) < 0.05 else f"{x:z.3g}" for x in values]
        if not self.bars or len(self.span) > MOST_VALUES:
            return []
        digits = (2 - np.floor(np.log10(self.span))).astype(int).tolist()
        rows = observations.reshape(len(observations), -1).tolist()
        return ["  ".join(f"{round(x, n) + 0:.12g}" for x, n in zip(row, digits, strict=True)) for row in rows]

    def numbers(self, observations: np.ndarray) -> np.ndarray:
        """(N, …) to (N,), where they are `numbered`."""
        values = observations.reshape(len(observations), -1)
        return (values.argmax(1) if self._is_one_hot else values[:, 0]).astype(np.float64)

    def paint(self, observations: np.ndarray) -> np.ndarray:
        """(N, …) to (N, height, width, 3) uint8."""
        dtype = np.float32 if observations.itemsize <= 2 or observations.dtype == np.float32 else np.float64
        levels = np.subtract(observations.reshape(len(observations), -1), self.low.astype(dtype), dtype=dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            levels *= (255 / self.span).astype(dtype)
            levels += 0.5
            levels = levels.clip(0, 255, out=levels).astype(np.uint8)
        return _bars(levels) if self.bars else _shrunk(self._flattened(levels))

    def _flattened(self, levels: np.ndarray) -> np.ndarray:
        """(N, size) to (N, height, width, 3), with any channels that are not colours side by side."""
        count, axes = len(levels), self._axes
        if len(axes) == 1:
            return _grey(_mosaic(levels.T[:, :, None, None], math.ceil(math.sqrt(axes[0])), gap=0))
        array = levels.reshape(count, *axes)
        if self._has_alpha:
            array = array[..., :3]
        elif len(axes) > 2 and axes[-1] != 3:
            if axes[-3] == 3:
                array = np.moveaxis(array, -3, -1)
            else:
                array = _grey(np.moveaxis(array, -1, 1) if axes[-1] < axes[0] and len(axes) == 3 else array)
        elif len(axes) == 2:
            array = _grey(array)
        panels = array.reshape(count, -1, *array.shape[-3:]).swapaxes(0, 1)
        if len(panels) > 1:
            across = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
            return _mosaic(panels, across, gap=1)
        return panels[0].swapaxes(1, 2) if panels.shape[2] > 8 * panels.shape[3] else panels[0]


def sheet_of(pictures: np.ndarray, aspect: float, *, lossless: bool) -> dict[str, Any]:
    """The first `count` pictures (N, height, width, 3) as one image in rows of `across`, within `SHEET_BYTES`."""
    height, width = pictures.shape[1:3]
    # Drawings are sharper and smaller as PNG, and photographs much smaller as JPEG.
    is_drawing = (pictures[0, 1:] == pictures[0, :-1]).sum() > 0.7 * pictures[0].size or height * width <= 32 * 32
    if not (lossless := lossless or is_drawing):
        # JPEG works on squares of 8 pixels, and one across two pictures would blur them together.
        pictures = np.pad(pictures, ((0, 0), (0, -height % 8), (0, -width % 8), (0, 0)), "edge")
    while True:
        across = math.ceil(math.sqrt(len(pictures)))
        source = data_url(_mosaic(pictures[:, None], across, gap=0)[0], "png" if lossless else "jpeg")
        if len(source) <= SHEET_BYTES:
            sizes = {"size": [width, height], "pitch": pictures.shape[2:0:-1], "aspect": aspect}
            return {"source": source, "count": len(pictures), "across": across} | sizes
        pictures = pictures[: int(0.9 * len(pictures) * SHEET_BYTES / len(source))]


def data_url(picture: np.ndarray, kind: str = "png") -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), kind, quality=85, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _mosaic(panels: np.ndarray, across: int, gap: int) -> np.ndarray:
    """(P, N, height, width, …) to N pictures that each hold their P panels in rows of `across`, on white."""
    total, count, height, width, *rest = panels.shape
    down = math.ceil(total / across)
    cells = np.full((down * across, count, height + gap, width + gap, *rest), 255, np.uint8)
    cells[:total, :, :height, :width] = panels
    rows = cells.reshape(down, across, count, height + gap, width + gap, -1).transpose(2, 0, 3, 1, 4, 5)
    joined = rows.reshape(count, down * (height + gap), across * (width + gap), *rest)
    return joined[:, : joined.shape[1] - gap, : joined.shape[2] - gap]


def _grey(levels: np.ndarray) -> np.ndarray:
    return np.repeat(levels[..., None], 3, -1)


def _shrunk(pictures: np.ndarray) -> np.ndarray:
    height, width = pictures.shape[1:3]
    scale = min(1, math.sqrt(MOST_PIXELS / (height * width)))
    size = tuple(max(1, min(round(side * scale), 2 * LONGEST_SIDE)) for side in (width, height))
    if size == (width, height):
        return pictures
    resized = (Image.fromarray(picture).resize((size[0], size[1]), Image.Resampling.BOX) for picture in pictures)
    return np.stack([np.asarray(image) for image in resized])


def _bars(levels: np.ndarray) -> np.ndarray:
    count = levels.shape[1]
    pitch = max(BAR_HEIGHT // count, 3 if count <= 32 else 1)
    gap = math.ceil(pitch / 5) if pitch > 1 else 0
    heights = (1 + (levels.astype(np.int32) * (BAR_HEIGHT - 1) + 127) // 255).astype(np.uint8)
    filled = np.arange(BAR_HEIGHT, 0, -1)[:, None] <= heights[:, None, :]
    kinds = np.repeat(filled * heights[:, None, :], pitch, axis=2) * (np.arange(count * pitch) % pitch >= gap)
    return BAR_COLOURS.astype(np.uint8).take(np.pad(kinds, ((0, 0), (0, 0), (0, gap))), axis=0)
