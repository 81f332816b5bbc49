"""The distances between the actions, with their dendrogram."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure

from symfactor.data.text import abridged, columns
from symfactor.errors import InputError
from symfactor.report.figures.canvas import CHARACTER, INK, MUTED, Canvas, colour_of
from symfactor.report.scene import Scene

MOST_ACTIONS = 512
MOST_NAMED = 48
MOST_NUMBERED = 6
TREE_WIDTH = 0.55
SHADES = LinearSegmentedColormap.from_list("distance", ["#16335f", "#5b8bc7", "#c9dbee", "#f6f9fc"])


def draw_distances(scene: Scene) -> Figure:
    from scipy.cluster.hierarchy import leaves_list, linkage

    measured = scene.model.record.evidence.distances
    chosen = np.setdiff1d(scene.some_actions(MOST_ACTIONS), scene.identities + scene.others, assume_unique=True)
    count = len(chosen)
    if count < 2:
        raise InputError(f"With fewer than two {scene.noun}s to compare, there are no distances to show.")
    if measured is None or not measured.size:
        raise InputError(f"This run measured no distances between its {scene.noun}s.")
    distances = np.asarray(measured, np.float64)[np.ix_(chosen, chosen)]
    known = np.isfinite(distances)
    # Both measures are relative, so a floor on the scale keeps rounding error from looking like structure.
    largest = float(distances[known].max(initial=1.0 if scene.model.continuous else 0.1))
    levels = np.where(known, distances / largest, 1).clip(0)
    # Columns belong together where their bracket is large.
    apart = 1 - levels if scene.model.continuous else levels
    merges = linkage(np.maximum(apart, apart.T)[np.triu_indices(count, 1)], "complete")
    order = leaves_list(merges)

    names = [scene.title(position, 18) for position in chosen[order]] if count <= MOST_NAMED else []
    side = max(1.95, 0.17 * count) if names else 3.0
    cell = side / count
    margin = 0.15 + CHARACTER * max(map(columns, names), default=0)
    corner = complex(TREE_WIDTH + 0.25, 0.1)
    canvas = Canvas(corner.real + side + margin, side + 0.5 + (0.72 * margin if names else 0))
    shades = np.where(known[..., None], SHADES(apart, bytes=True), 255).astype(np.uint8)
    canvas.picture(corner + side * (0.5 + 0.5j), side * (1 + 1j), shades[np.ix_(order, order)])
    colours = [colour_of(scene.factor_of.get(position)) for position in chosen[order]]
    strip = to_rgba_array(colours)[:, None]
    canvas.picture(corner + complex(-0.09, side / 2), complex(0.1, side), strip, "none")
    _draw_tree(canvas, merges, corner.imag + cell * (np.argsort(order) + 0.5))
    for row, name in enumerate(names):
        middle = cell * (row + 0.5)
        canvas.text(corner + complex(side + 0.08, middle), name, ha="left", colour=colours[row])
        below = corner + complex(middle, side + 0.1)
        canvas.text(below, name, ha="right", colour=colours[row], rotation=45)
    if count <= MOST_NUMBERED:
        for row, column in zip(*np.nonzero(known[np.ix_(order, order)]), strict=True):
            pair, centre = (order[row], order[column]), corner + cell * complex(column + 0.5, row + 0.5)
            canvas.text(centre, f"{distances[pair]:.2f}", colour=_legible_on(shades[pair]))
    _draw_scale(canvas, complex(corner.real, canvas.figure.get_figheight() - 0.15), largest, scene.model.continuous)

    meaning = (
        "The relative size of the Lie bracket of two columns. Dark pairs do not commute, so share a factor."
        if scene.model.continuous
        else "The distance between two actions. Dark pairs differ by a power of an action: a hint of a shared factor."
    )
    return canvas.finish(
        meaning,
        "The tree is their complete linkage, and the colours are the factors found.",
        f"The {scene.noun}s that do nothing are near every other, and are left out." if scene.identities else "",
        "Other actions are left out." if scene.others else "",
        abridged(count, len(scene.labels) - len(scene.identities + scene.others), scene.noun),
        "" if names else f"There are too many {scene.noun}s to name.",
    )


def _draw_tree(canvas: Canvas, merges: np.ndarray, leaves: np.ndarray) -> None:
    """A linkage (m - 1, 4), growing leftwards from its leaves at the heights `leaves` (m,)."""
    root = merges[:, 2].max() or 1.0
    nodes = list(TREE_WIDTH + 0.11 + 1j * leaves)
    forks = []
    for first, second, height, _ in merges:
        one, other, x = nodes[int(first)], nodes[int(second)], (TREE_WIDTH - 0.06) * (1 - height / root) + 0.1
        forks.append([one, complex(x, one.imag), complex(x, other.imag), other])
        nodes.append(complex(x, (one.imag + other.imag) / 2))
    canvas.lines(forks, INK, 0.9 if len(leaves) <= MOST_NAMED else 0.4)


def _draw_scale(canvas: Canvas, left: complex, largest: float, reverse: bool) -> None:
    ramp = np.linspace(1, 0, 64) if reverse else np.linspace(0, 1, 64)
    canvas.picture(left + 0.85, 1.3 + 0.11j, SHADES(ramp, bytes=True)[None])
    canvas.text(left + 0.14, "0", ha="right", colour=MUTED)
    canvas.text(left + 1.56, f"{largest:.3g}", ha="left", colour=MUTED)


def _legible_on(shade: np.ndarray) -> str:
    """One of black and white has a contrast of 4.5:1 on any colour (4,) of bytes: they tie at this luminance."""
    luminance = (((shade[:3] / 255 + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]
    return "black" if luminance > 0.179 else "white"
