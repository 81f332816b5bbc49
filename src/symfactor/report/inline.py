"""Figures as SVG inside a page."""

import io
import re
from dataclasses import dataclass

from markupsafe import Markup, escape
from matplotlib.figure import Figure

from symfactor.report.figures.canvas import LABEL_SIZE, POINTS_AN_INCH

PIXELS_AN_INCH = 100
SMALLEST_TEXT = 10.2
"""In pixels. A figure that would have to shrink its labels further scrolls sideways instead."""
# Text stays text, in the reader's fonts, and a fixed salt makes the same page from the same model.
SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "symfactor"}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Panel:
    """An SVG that is `width` pixels wide at its natural size, and legible down to `least`."""

    svg: Markup
    width: int
    least: int


@dataclass(frozen=True)
class Drawing:
    """Panels that stand side by side where there is room, above one caption."""

    panels: list[Panel]
    caption: str


def inline(name: str, figures: Figure | list[Figure]) -> Drawing:
    """`name` is what a screen reader says."""
    figures = [figures] if isinstance(figures, Figure) else figures
    names = [name if len(figures) == 1 else f"{name}, {k + 1} of {len(figures)}" for k in range(len(figures))]
    captions = list(dict.fromkeys(str(figure.get_label()) for figure in figures))
    if len(captions) > 1:
        captions = list(dict.fromkeys(sentence for text in captions for sentence in re.split(r"(?<=\.) ", text)))
    return Drawing(list(map(_panel, names, figures)), " ".join(captions))


def _panel(name: str, figure: Figure) -> Panel:
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=NO_METADATA)
    # Matplotlib has escaped every piece of text, so these patterns match only its own elements.
    svg = re.sub(r'<path d="[^"]*"', _shortened, file.getvalue().partition("<svg ")[2])
    width = PIXELS_AN_INCH * figure.get_figwidth()
    least = width * SMALLEST_TEXT / (LABEL_SIZE * PIXELS_AN_INCH / POINTS_AN_INCH)
    return Panel(Markup(f'<svg role="img" aria-label="{escape(name)}" {svg}'), round(width), round(least))


def _shortened(path: re.Match[str]) -> str:
    """A path to a hundredth of a point, which halves the size of a large map."""
    return re.sub(r"(\.\d\d)\d+", r"\1", path[0]).replace(" \n", "")
