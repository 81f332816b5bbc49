"""A figure laid out in inches. Matplotlib's own layout engines and ticks would take most of a report's time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from symfactor.words.text import columns

INK, MUTED, RULE, WRONG = "#1c2430", "#5f6b7a", "#cfd6df", "#c9304f"
PAGE_WIDTH = 10.4
# The width of an average character of the labels' font.
CHARACTER = 0.068


class Canvas:
    """Points are complex numbers, x + iy, in inches from the top left corner with y downwards."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = blank_figure(width, height)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()

    def text(self, at: complex, text: str, *, size: float = 8.5, colour: str = INK, **style: Any) -> None:
        style = {"ha": "center", "va": "center", "rotation_mode": "anchor"} | style
        self.axes.text(at.real, at.imag, text, size=size, color=colour, parse_math=False, usetex=False, **style)

    def picture(self, centre: complex, size: complex, pixels: np.ndarray, frame: str = RULE) -> None:
        """`pixels` (height, width, 3 or 4), stretched to `size`."""
        low, high = centre - size / 2, centre + size / 2
        extent = (low.real, high.real, high.imag, low.imag)
        image = AxesImage(self.axes, interpolation="none", origin="upper", extent=extent, zorder=3)
        image.set_data(pixels)
        if pixels.shape[1] > 40 * size.real:
            # The page smooths these, as pixels that small would alias if they kept their sharp edges.
            image.set_gid(f"fine{len(self.axes.images)}")
        image.set_transform(self.axes.transData)
        self.axes.add_image(image)
        self.box(low, size, edgecolor=frame, linewidth=0.6 if frame == RULE else 1.3)

    def box(self, corner: complex, size: complex, **style: Any) -> None:
        self.axes.add_artist(Rectangle((corner.real, corner.imag), size.real, size.imag, fill=False, zorder=4, **style))

    def lines(self, paths: Any, colour: str, width: float = 1.1, **style: Any) -> None:
        """Each row of `paths` (n, p) as a line through its p points."""
        lines = LineCollection(list(_pairs(paths)), colors=colour, linewidths=width, **style)
        self.axes.add_collection(lines, autolim=False)

    def dots(self, points: np.ndarray, colour: str, size: float, **style: Any) -> None:
        style = {"markeredgewidth": 0, "zorder": 2.5} | style
        self.axes.plot(points.real, points.imag, "o", color=colour, markersize=size, **style)

    def arrows(self, tails: Any, heads: Any, colour: str, *, tip: float = 0.085, **style: Any) -> None:
        """Lines from `tails` (n,) to `heads` (n,), each with an arrowhead of length `tip` half way along."""
        self.lines(np.stack([tails, heads], axis=1), colour, **style)
        lengths = np.abs(heads - tails)
        visible = lengths > tip
        if tip and visible.any():
            along = ((heads - tails)[visible] / lengths[visible])[:, None]
            corners = ((tails + heads)[visible] / 2)[:, None] + tip * along * np.array(
                [0.5, -0.5 + 0.38j, -0.5 - 0.38j]
            )
            tips = PolyCollection(list(_pairs(corners)), facecolors=colour, linewidths=0, zorder=2)
            self.axes.add_collection(tips, autolim=False)

    def key(self, centre: complex, entries: Sequence[tuple[str, str]]) -> None:
        """A row of (name, colour), each name after a stroke in its colour."""
        widths = [0.4 + CHARACTER * columns(name) for name, _ in entries]
        at = centre - sum(widths) / 2
        for (name, colour), width in zip(entries, widths, strict=True):
            self.lines([[at + 0.05, at + 0.23]], colour, 2)
            self.text(at + 0.29, name, ha="left")
            at += width

    def finish(self, *caption: str) -> Figure:
        return captioned(self.figure, *caption)


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), facecolor="white")
    figure.set_layout_engine("none")
    return figure


def captioned(figure: Figure, *sentences: str) -> Figure:
    figure.set_label(" ".join(filter(None, sentences)))
    return figure


def picture_size(aspect: float, area: float) -> complex:
    """The width + i · height of a picture that covers `area` square inches."""
    return complex(np.sqrt(area * aspect), np.sqrt(area / aspect))


def _pairs(points: Any) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], axis=-1)
