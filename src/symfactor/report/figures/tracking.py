"""A noisy model's coordinates along a stretch of its log: from single frames, and as `track` follows them."""

import numpy as np
from matplotlib.figure import Figure

from symfactor.data.text import abridged, shown
from symfactor.errors import InputError
from symfactor.report.figures.canvas import LABEL_SIZE, MUTED, PANEL_WIDTH, RULE, blank_figure, captioned, colour_of
from symfactor.report.scene import MOST_FACTORS, Scene


def draw_tracking(scene: Scene) -> list[Figure]:
    """A figure for each coordinate."""
    model, structure = scene.model, scene.structure
    if (walk := model.record.evidence.tracked) is None or not structure.factors:
        raise InputError("This model reads each frame by itself, so there is nothing to track.")
    read, tracked = (model.dynamics.coordinates(structure, latents, model.reader.anchors) for latents in walk)
    owners = [
        index for index, one in enumerate(structure.factors) for _ in range(len(one.parts) or one.group_dimension or 1)
    ]
    caption = (
        "Along one stretch of the log: grey dots are read from single frames, and the line is tracked with the actions."
    )
    figures = []
    for column, name in enumerate(structure.coordinate_names[:MOST_FACTORS]):
        figure = blank_figure(PANEL_WIDTH, 2.2)
        axes, values = figure.add_axes((0.17, 0.2, 0.8, 0.68), facecolor="white"), tracked[:, column]
        axes.plot(read[:, column], ".", color="#b4bdc9", markersize=2.5)
        # A dial's line is broken where it wraps round.
        wraps = np.abs(np.diff(values, prepend=values[0])) > np.ptp(values) / 2
        axes.plot(np.where(wraps, np.nan, values), color=colour_of(owners[column]), linewidth=1.2)
        axes.set_title(shown(name, 40), size=LABEL_SIZE + 1, color=colour_of(owners[column]), parse_math=False)
        axes.set_xlabel("step", size=LABEL_SIZE, color=MUTED)
        axes.tick_params(labelsize=LABEL_SIZE, color=RULE, labelcolor=MUTED)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(RULE)
        figures.append(captioned(figure, caption, abridged(MOST_FACTORS, len(owners), "coordinate")))
    return figures
