"""Panels drawn in inches, and tiled into figures. Matplotlib's own layout would take most of a report's time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

from symfactor.data.text import columns, on_two_lines

INK, MUTED, FAINT, RULE, WRONG = "#1c2430", "#566170", "#b4bdc9", "#cfd6df", "#bd2846"
# These also colour text, so each has a contrast of 4.5:1 on its own tint.
FACTOR_COLOURS = ("#2360c4", "#ab4b00", "#087453", "#9a38ad", "#bd2846", "#066f88", "#796405", "#6151cc")
POINTS_AN_INCH = 72
LABEL_SIZE = 8.5
"""In points. No label is smaller, as the page shrinks a figure only as far as these stay legible."""
PHONE_WIDTH, WIDE_CARD, NARROW_CARD = 4.1, 1.6, 1.15
"""In inches: the widest figure for a phone, or a third of a desktop; and pictures of which two or three fit in it."""
GAP, CHARACTER = 0.08, 0.068
"""The space between pictures, and the width of an average character of a label."""
ANCHORS = {"left": 0.5, "top": 0.5, "center": 0, "right": -0.5, "bottom": -0.5}

Card = np.ndarray | str
"""A picture (height, width, 3 or 4), or the text that stands in its place."""


class Canvas:
    """Points are complex numbers, x + iy, in inches with y downwards. The `bounds` grow to hold whatever is drawn."""

    def __init__(self) -> None:
        self.artists: list[Artist] = []
        self.bounds = Bbox([[-GAP, -GAP], [GAP, GAP]])
        self._labelled: list[tuple[str, dict[str, Any]]] = []

    def hold(self, points: Any, margin: float = 0) -> None:
        corners = np.add.outer(np.ravel(points), margin * np.array([-1 - 1j, 1 + 1j]))
        self.bounds.update_from_data_xy(_pairs(corners.ravel()), ignore=False)

    def text(self, at: complex, text: str, colour: str = INK, size: float = LABEL_SIZE, **style: Any) -> None:
        style = dict[str, Any](ha="center", va="center", rotation=0, rotation_mode="anchor", size=size) | style
        lines = text.split("\n")
        box = CHARACTER * size / LABEL_SIZE * complex(max(map(columns, lines)), 2.2 * len(lines))
        centre = complex(box.real * ANCHORS[style["ha"]], box.imag * ANCHORS[style["va"]])
        self.hold(at + rectangle(centre, box) * np.exp(-1j * np.radians(style["rotation"])))
        self.artists.append(Text(at.real, at.imag, text, color=colour, parse_math=False, usetex=False, **style))

    def card(self, centre: complex, size: complex, card: Card, frame: str = RULE) -> None:
        """Stretched to `size`, in a frame of that colour."""
        corners, is_text = rectangle(centre, size), isinstance(card, str)
        self.hold(corners, GAP / 2)
        width = 0.6 if frame == RULE else 1.3
        self.shapes([corners], "white" if is_text else "none", edgecolor=frame, linewidth=width, zorder=4)
        if isinstance(card, str):
            fitting = 0.8 * LABEL_SIZE * size.real / (CHARACTER * len(card))
            self.text(centre, card, size=float(np.clip(fitting, LABEL_SIZE, 12)), zorder=5)
            return
        (left, top), (right, bottom) = _pairs(corners[::2])
        image = AxesImage(cast(Any, None), interpolation="none", origin="upper", extent=(left, right, bottom, top))
        # The page smooths fine pictures, as pixels that small would alias if they kept their sharp edges.
        image.set(data=card, zorder=3, gid=f"fine{len(self.artists)}" if card.shape[1] > 40 * size.real else None)
        self.artists.append(image)

    def shapes(self, corners: Any, colour: str, **style: Any) -> None:
        """Each row of `corners` (n, p) as a filled polygon."""
        if len(corners):
            self.hold(corners)
            path = Path.make_compound_path_from_polys(_pairs(corners))
            self.artists.append(PathPatch(path, facecolor=colour, snap=False, **{"linewidth": 0} | style))

    def lines(self, paths: Any, colour: str, width: float = 1.1, label: str = "", **style: Any) -> None:
        """Each row of `paths` (n, p) as a line through its p points. One broken path keeps the SVG small."""
        broken = np.column_stack([paths, np.full(len(paths), np.nan)])
        self._plot(broken, label, {"color": colour, "lw": width, "solid_capstyle": "round", "zorder": 1.5} | style)

    def marks(self, points: Any, colour: str, size: float, label: str = "", **style: Any) -> None:
        """Dots, unless the style has another `marker`."""
        self.hold(points, size / POINTS_AN_INCH / 2)
        style = {"marker": "o", "ls": "", "mew": 0, "zorder": 2.5} | style
        self._plot(points, label, style | {"color": colour, "ms": size})

    def _plot(self, points: Any, label: str, style: dict[str, Any]) -> None:
        self.hold(points)
        if np.size(points):
            self.artists.append(Line2D(*_pairs(np.ravel(points)).T, snap=False, **style))
        if label:
            self._labelled.append((label, style))

    def tips(self, points: np.ndarray, along: np.ndarray, colour: str, length: float, zorder: float = 2.3) -> None:
        """Arrowheads that end at `points` (n,), and point `along` (n,)."""
        corners = length * np.outer(along / np.abs(along), [0, -1 + 0.38j, -1 - 0.38j])
        self.shapes(points[:, None] + corners, colour, zorder=zorder)

    def key(self) -> None:
        """Under all that is drawn, each label after a sample of its line or mark, in centred rows."""
        widths = np.array([0.4 + CHARACTER * columns(label) for label, _ in self._labelled])
        middle, room, first = self.bounds.intervalx.mean(), max(self.bounds.width, 0.85 * PHONE_WIDTH), 0
        while first < len(widths):
            row = slice(first, first + max(1, int(np.sum(widths[first:].cumsum() <= room))))
            at, first = complex(middle - widths[row].sum() / 2, self.bounds.y1 + (0.12 if first else 0.2)), row.stop
            for (label, style), width in zip(self._labelled[row], widths[row], strict=True):
                self._plot(at + np.array([0.05, 0.14, 0.23]), "", style | {"lw": 2.2, "ms": 7.5, "markevery": [1]})
                self.text(at + 0.3, label, ha="left")
                at += width


@dataclass(frozen=True)
class Plot:
    """Panels that share a caption, of which empty sentences are left out. Each can go into one figure only.

    `labels` stand at the left of each row of panels, at their heights.
    """

    panels: Sequence[Canvas]
    caption: Sequence[str]
    labels: Mapping[str, float] = field(default_factory=dict)

    def figure(self) -> Figure:
        return self._tiled(self.panels, self._across(3 * PHONE_WIDTH))

    def rows(self) -> list[Figure]:
        """The same in pieces that fit a phone."""
        across = self._across(PHONE_WIDTH)
        firsts = range(0, len(self.panels), across)
        return [self._tiled(self.panels[first : first + across], across) for first in firsts]

    @property
    def _pitch(self) -> Bbox:
        return Bbox.union([panel.bounds for panel in self.panels])

    def _across(self, width: float) -> int:
        """The panels in a row: as few as need no further row."""
        most = max(1, int((width - 4 * GAP) / self._pitch.width))
        return math.ceil(len(self.panels) / math.ceil(len(self.panels) / most))

    def _tiled(self, panels: Sequence[Canvas], across: int) -> Figure:
        wide, tall = self._pitch, Bbox.union([panel.bounds for panel in panels]).padded(GAP)
        left, right = wide.x0 - GAP * (3 if self.labels else 1), wide.x0 + across * wide.width + GAP
        height = tall.height * math.ceil(len(panels) / across)
        figure = blank_figure(right - left, height, self.caption)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(tall.y0 + height, tall.y0))
        axes.set_axis_off()
        for number, panel in enumerate(panels):
            (row, column), margin = divmod(number, across), Canvas()
            for label, y in self.labels.items() if column == 0 else ():
                margin.text(complex(wide.x0 - GAP, y), label, MUTED, rotation=90)
            shift = Affine2D().translate(column * wide.width, row * tall.height) + axes.transData
            for artist in (*panel.artists, *margin.artists):
                axes.add_artist(artist).set(transform=shift, clip_on=False)
        return figure


def table(rows: Mapping[str, Sequence[Card]], titles: Sequence[tuple[str, str]], size: complex, *caption: str) -> Plot:
    """A panel for each title, a text and its colour, above that column's card from each of the named `rows`."""
    pitch = max(size.imag, CHARACTER * max(map(len, rows))) + GAP
    labels, panels = {name: pitch * (place + 0.5) for place, name in enumerate(rows)}, []
    for column, (title, colour) in enumerate(titles):
        panels.append(canvas := Canvas())
        canvas.hold([0, 1j * pitch * len(rows)])
        canvas.text(-0.02j, title, colour, va="bottom")
        for name, cards in rows.items():
            canvas.card(1j * labels[name], size, cards[column])
    return Plot(panels, caption, labels)


def wrapped(text: str, width: float) -> str:
    """On at most two lines, above a picture so many inches wide."""
    return on_two_lines(text, int((width + GAP) / CHARACTER))


def colour_of(factor: int | None) -> str:
    """Grey stands for no factor."""
    return MUTED if factor is None or factor < 0 else FACTOR_COLOURS[factor % len(FACTOR_COLOURS)]


def blank_figure(width: float, height: float, caption: Sequence[str]) -> Figure:
    figure = Figure(figsize=(width, height), facecolor="white", label=" ".join(filter(None, caption)))
    figure.set_layout_engine("none")
    return figure


def picture_size(aspect: float, area: float, widest: float) -> complex:
    """The width + i · height of a picture that covers `area` square inches, or less if it would be too wide."""
    width = min(np.sqrt(area * aspect), widest)
    return complex(width, width / aspect)


def rectangle(centre: complex, size: complex) -> np.ndarray:
    """(4,) its corners, clockwise from the top left."""
    return centre + np.array([-size, size.conjugate(), size, -size.conjugate()]) / 2


def _pairs(points: Any) -> np.ndarray:
    return np.stack([np.real(points), np.imag(points)], axis=-1)
