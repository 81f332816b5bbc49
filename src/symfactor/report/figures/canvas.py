"""A figure laid out in inches. Matplotlib's own layout engines and ticks would take most of a report's time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from symfactor.data.text import columns

INK, MUTED, RULE, WRONG = "#1c2430", "#566170", "#cfd6df", "#bd2846"
# These also colour text, so each has a contrast of 4.5:1 on its own tint.
FACTOR_COLOURS = ("#2360c4", "#ab4b00", "#087453", "#9a38ad", "#bd2846", "#066f88", "#796405", "#6151cc")
POINTS_AN_INCH = 72
LABEL_SIZE = 8.5
"""In points. No label is smaller, as the page shrinks a figure only as far as these stay legible."""
PAGE_WIDTH, PANEL_WIDTH = 10.4, 4.1
"""In inches: the widest figure for a desktop, and for a phone."""
# The width of an average character of the labels' font.
CHARACTER = 0.068


class Canvas:
    """Points are complex numbers, x + iy, in inches from the top left corner with y downwards."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = blank_figure(width, height)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()

    def text(self, at: complex, text: str, *, size: float = LABEL_SIZE, colour: str = INK, **style: Any) -> None:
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
        self.box(low, size, frame)

    def box(self, corner: complex, size: complex, frame: str, **style: Any) -> None:
        box = Rectangle((corner.real, corner.imag), size.real, size.imag, edgecolor=frame, fill=False, zorder=4)
        box.set(**{"linewidth": 0.6 if frame == RULE else 1.3} | style)
        self.axes.add_artist(box)

    def lines(self, paths: Any, colour: str, width: float = 1.1, **style: Any) -> None:
        """Each row of `paths` (n, p) as a line through its p points."""
        lines = LineCollection(list(_pairs(paths)), colors=colour, linewidths=width, **style)
        self.axes.add_collection(lines, autolim=False)

    def strokes(self, paths: np.ndarray, colour: str, width: float, **style: Any) -> None:
        """As `lines`, but as one path, which thousands of lines need to keep an SVG small."""
        self._add_path(paths, fill=False, edgecolor=colour, linewidth=width, **{"zorder": 1.5} | style)

    def shapes(self, corners: np.ndarray, colour: str, **style: Any) -> None:
        """Each row of `corners` (n, p) as a filled polygon."""
        self._add_path(corners, facecolor=colour, linewidth=0, **style)

    def _add_path(self, points: np.ndarray, **style: Any) -> None:
        if len(points):
            codes = np.tile([Path.MOVETO, *[Path.LINETO] * (points.shape[1] - 1)], len(points))
            self.axes.add_artist(PathPatch(Path(_pairs(points.ravel()), codes), snap=False, **style))

    def marks(self, points: Any, marker: str, colour: str, size: float, **style: Any) -> None:
        style = {"markeredgewidth": 0, "zorder": 2.5} | style
        self.axes.plot(
            np.real(points), np.imag(points), marker=marker, linestyle="", color=colour, markersize=size, **style
        )

    def dots(self, points: np.ndarray, colour: str, size: float, **style: Any) -> None:
        self.marks(points, "o", colour, size, **style)

    def arrows(self, tails: Any, heads: Any, colour: str, *, tip: float = 0.085, **style: Any) -> None:
        """Lines from `tails` (n,) to `heads` (n,), each with an arrowhead of length `tip` half way along."""
        self.lines(np.stack([tails, heads], axis=1), colour, **style)
        if tip:
            visible = np.abs(heads - tails) > tip
            along = (heads - tails)[visible]
            self.tips((tails + heads)[visible] / 2 + tip / 2 * along / np.abs(along), along, colour, tip, zorder=2)

    def tips(self, points: np.ndarray, along: np.ndarray, colour: str, length: float, **style: Any) -> None:
        """Arrowheads that end at `points` (n,), and point `along` (n,)."""
        corners = length * np.outer(along / np.abs(along), [0, -1 + 0.38j, -1 - 0.38j])
        self.shapes(points[:, None] + corners, colour, **style)

    def key(self, centre: complex, entries: Sequence[tuple[str, str]]) -> None:
        """A row of (name, colour), each name after a stroke in its colour."""
        widths = [0.4 + CHARACTER * columns(name) for name, _ in entries]
        at = centre - sum(widths) / 2
        for (name, colour), width in zip(entries, widths, strict=True):
            self.lines([[at + 0.05, at + 0.23]], colour, 2)
            self.text(at + 0.29, name, ha="left")
            at += width

    @contextmanager
    def named(self, prefix: str) -> Iterator[None]:
        """Whatever is drawn meanwhile gets an SVG id that starts with `prefix`."""
        before = set(self.axes.get_children())
        yield
        for count, artist in enumerate(self.axes.get_children()):
            if artist not in before:
                artist.set_gid(f"{prefix}{count}")

    def lengthen(self, height: float) -> None:
        """Make room at the bottom. What was drawn stays where it is."""
        self.figure.set_figheight(height)
        self.axes.set_ylim(height, 0)

    def finish(self, *caption: str) -> Figure:
        return captioned(self.figure, *caption)


def colour_of(factor: int | None) -> str:
    """Grey stands for no factor."""
    return MUTED if factor is None else FACTOR_COLOURS[factor % len(FACTOR_COLOURS)]


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), facecolor="white")
    figure.set_layout_engine("none")
    return figure


def captioned(figure: Figure, *sentences: str) -> Figure:
    figure.set_label(" ".join(filter(None, sentences)))
    return figure


def picture_size(aspect: float, area: float, widest: float) -> complex:
    """The width + i · height of a picture that covers `area` square inches, or less if it would be too wide."""
    width = min(np.sqrt(area * aspect), widest)
    return complex(width, width / aspect)


def _pairs(points: Any) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], axis=-1)
