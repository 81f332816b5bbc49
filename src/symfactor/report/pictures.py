"""Observations of any shape, dtype and range, as small RGB pictures."""

import math

import numpy as np
from matplotlib import colormaps
from PIL import Image

from symfactor.data.actions import is_one_hot

LONGEST_SIDE = 192
MOST_PIXELS = 128 * 128
WIDEST_ASPECT = 4
BAR_HEIGHT, MOST_WRITTEN = 48, 5
# The gap between bars, then a bar's colour by its height, which lets small pictures be told apart at a glance.
BAR_COLOURS = np.vstack([[250, 251, 253], colormaps["viridis"](np.linspace(0.85, 0.05, BAR_HEIGHT), bytes=True)[:, :3]])


class Painter:
    """Paints observations on one scale, which it takes from the logged `frames` (F, …).

    Attributes:
        bars: whether an observation is drawn as a bar a value.
        numbered: whether an observation is one whole number or one-hot, which is better written than drawn.
        is_short: whether it is so few other values that they can be written out.
        shape: the pictures' height and width in pixels.
        aspect: the width over the height at which to show them.
        legend: a sentence on how to read them; empty for ordinary images.
    """

    def __init__(self, frames: np.ndarray) -> None:
        self._axes = [size for size in frames.shape[1:] if size > 1] or [1]
        size = math.prod(self._axes)
        values = frames.reshape(len(frames), size)
        self.bars = size <= 16 or (len(self._axes) == 1 and size <= LONGEST_SIDE)
        self._is_one_hot = len(self._axes) == 1 and size > 4 and is_one_hot(values)
        is_whole = size == 1 and (np.abs(values.astype(np.float64)) < 1e9).all() and not (values % 1).any()
        self.numbered = bool(self._is_one_hot or is_whole)
        self.is_short = size <= MOST_WRITTEN and not self.numbered
        low, high = values.min(0).astype(np.float64), values.max(0).astype(np.float64)
        self._has_alpha = self._axes[2:] == [4] and low[3::4].min() == high[3::4].max() and not self.bars
        if self._has_alpha:
            low, high = low.reshape(-1, 4)[:, :3], high.reshape(-1, 4)[:, :3]
        whole = float(high.max() - low.min()) or 1.0
        if len(self._axes) == 1 or self.bars:
            # A vector's columns have units of their own; a constant one must not magnify the decoder's error.
            self.low, self.span = low, np.where(high > low, high - low, whole)
        else:
            self.low, self.span = low.min(keepdims=True).ravel(), np.array([whole])
        self.legend = ""
        height, width = self.paint(frames[:1]).shape[1:3]
        self.shape = (height, width)
        self.aspect = float(np.clip(width / height, 1 / 2, 1.5 if self.bars else WIDEST_ASPECT))
        if self.numbered:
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
            return _grey(mosaic(levels.T[:, :, None, None], math.ceil(math.sqrt(axes[0])), gap=0))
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
            return mosaic(panels, across, gap=1)
        return panels[0].swapaxes(1, 2) if panels.shape[2] > 8 * panels.shape[3] else panels[0]


def mosaic(panels: np.ndarray, across: int, gap: int) -> np.ndarray:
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
