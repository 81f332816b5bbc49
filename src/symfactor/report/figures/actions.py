"""The actions themselves: the distances between them, and their matrices."""

from itertools import chain

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array

from symfactor.core.words.overview import has_exceptions
from symfactor.data.text import abridged
from symfactor.errors import InputError
from symfactor.report.figures.canvas import (
    CHARACTER,
    INK,
    MUTED,
    NARROW_CARD,
    Canvas,
    Plot,
    colour_of,
    rectangle,
    table,
    wrapped,
)
from symfactor.report.scene import MANY, MOST_PICTURES, Scene

MOST_COMPARED, MOST_DIMS = 512, 96
DISTANCES = LinearSegmentedColormap.from_list("distance", ["#16335f", "#5b8bc7", "#c9dbee", "#f6f9fc"])
SIGNED = LinearSegmentedColormap.from_list("signed", ["#b3392f", "#eba593", "#ffffff", "#8fb3dc", "#16335f"], N=255)


def draw_distances(scene: Scene) -> Plot:
    from scipy.cluster.hierarchy import dendrogram, linkage

    measured, is_continuous = scene.model.record.evidence.distances, scene.model.continuous
    chosen = np.setdiff1d(scene.some_actions(MOST_COMPARED), scene.identities + scene.others, assume_unique=True)
    if (count := len(chosen)) < 2:
        raise InputError(f"With fewer than two {scene.noun}s to compare, there are no distances to show.")
    if measured is None or not measured.size:
        raise InputError(f"This run measured no distances between its {scene.noun}s.")
    distances = np.asarray(measured, np.float64)[np.ix_(chosen, chosen)]
    known = np.isfinite(distances)
    # Both measures are relative, so a floor on the scale keeps rounding error from looking like structure.
    largest = float(distances[known].max(initial=1.0 if is_continuous else 0.1))
    levels = np.where(known, distances / largest, 1).clip(0)
    # Columns belong together where their bracket is large.
    apart = 1 - levels if is_continuous else levels
    tree = dendrogram(linkage(np.maximum(apart, apart.T)[np.triu_indices(count, 1)], "complete"), no_plot=True)
    order, pairs = chosen[tree["leaves"]], np.ix_(tree["leaves"], tree["leaves"])

    canvas, is_named = Canvas(), count <= MANY
    side = max(1.95, 0.17 * count) if is_named else 3.0
    shades = np.where(known[..., None], DISTANCES(apart, bytes=True), 255).astype(np.uint8)[pairs]
    canvas.card(side * (0.5 + 0.5j), side * (1 + 1j), shades)
    colours, middles = [scene.colour(position) for position in order], side / count * (np.arange(count) + 0.5)
    canvas.card(complex(-0.09, side / 2), complex(0.1, side), to_rgba_array(colours)[:, None], "none")
    # SciPy sets the leaves 10 apart.
    heights, leaves = np.divide(tree["dcoord"], np.max(tree["dcoord"]) or 1), np.divide(tree["icoord"], 10 * count)
    canvas.lines(-0.15 - heights / 2 + 1j * side * leaves, INK, 0.9 if is_named else 0.4)
    for position, colour, middle in zip(order, colours, middles, strict=True) if is_named else ():
        canvas.text(complex(side + 0.08, middle), scene.title(position, 18), colour, ha="left")
        canvas.text(complex(middle, side + 0.1), scene.title(position, 18), colour, ha="right", rotation=45)
    for row, column in np.argwhere(known[pairs]) if side / count > CHARACTER * len("0.00") else ():
        number, colour = f"{distances[pairs][row, column]:.2f}", _legible_on(shades[row, column])
        canvas.text(complex(middles[column], middles[row]), number, colour)
    scale, ramp = 1j * (canvas.bounds.y1 + 0.15), np.linspace(is_continuous, not is_continuous, 64)
    canvas.card(scale + 0.85, 1.3 + 0.11j, DISTANCES(ramp, bytes=True)[None])
    canvas.text(scale + 0.14, "0", MUTED, ha="right")
    canvas.text(scale + 1.56, f"{largest:.3g}", MUTED, ha="left")

    caption = [
        "The relative size of the Lie bracket of two columns. Dark pairs do not commute, so share a factor."
        if is_continuous
        else "The distance between two actions. Dark pairs differ by a power of an action: a hint of a shared factor.",
        "The tree is their complete linkage, and the colours are the factors found.",
        f"The {scene.noun}s that do nothing are near every other, and are left out." if scene.identities else "",
        "Other actions are left out." if scene.others else "",
        abridged(count, len(scene.labels) - len(scene.identities + scene.others), scene.noun),
        "" if is_named else f"There are too many {scene.noun}s to name.",
    ]
    return Plot([canvas], caption)


def _legible_on(shade: np.ndarray) -> str:
    """One of black and white has a contrast of 4.5:1 on any colour (4,) of bytes: they tie at this luminance."""
    luminance = (((shade[:3] / 255 + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]
    return "black" if luminance > 0.179 else "white"


def draw_matrices(scene: Scene) -> Plot:
    evidence, factors, matrices = scene.model.record.evidence, scene.structure.factors, scene.model.dynamics.matrices
    if not matrices.size:
        raise InputError("No action moves the latent by a matrix.")
    # An other action has a table, and its matrix means nothing.
    some = scene.some_actions(MOST_PICTURES + len(scene.others))
    chosen = ([position for position in some if position not in scene.others] or some)[:MOST_PICTURES]
    # The paper's recipe scatters a factor's dimensions over the latent.
    order = list(dict.fromkeys(chain(*(factor.dims for factor in factors), range(matrices.shape[1]))))
    stages = {"fitted": matrices[np.ix_(chosen, order, order)]}
    if factors and evidence.entangled is not None and evidence.entangled.size:
        stages = {"before": evidence.entangled[chosen], "after": stages["fitted"]}

    side, parts = NARROW_CARD, [part for factor in factors for part in factor.parts]
    basis = evidence.entangled_basis or "the first latent learnt"
    plot = table(
        {f"{name}, d = {stage.shape[1]}": list(map(_shaded, stage)) for name, stage in stages.items()},
        [(wrapped(scene.title(position), side), scene.colour(position)) for position in chosen],
        side * (1 + 1j),
        "The generator of each column." if scene.model.continuous else "The matrix of each action.",
        f"Before disentangling: in {basis}. After: in the model's latent." if "before" in stages else "",
        f"The factor's block is outlined{', and its parts thinly' * bool(parts)}." if factors else "",
        "Entries outside the parts are the heading, which steers." * any(part.steps_by_heading for part in parts),
        "The matrices are the group alone, without its exceptions." if has_exceptions(scene.structure) else "",
        "Other actions have no matrix." if scene.others else "",
        "The latent's dimensions are sorted by factor." if order != sorted(order) else "",
        "Blue is positive and red negative, each matrix on its own scale.",
        abridged(len(chosen), len(scene.labels) - len(scene.others), scene.noun),
        abridged(MOST_DIMS, max(stage.shape[1] for stage in stages.values()), "dimension"),
    )
    corner = 1j * max(plot.labels.values()) - side * (0.5 + 0.5j)
    cell = side / min(len(order), MOST_DIMS) * (1 + 1j)
    for canvas, position in zip(plot.panels, chosen, strict=True):
        factor = scene.factor_of.get(position)
        blocks = [] if factor is None else [factors[factor].dims, *(part.dims for part in factors[factor].parts)]
        for count, block in enumerate(blocks):
            if (dims := [order.index(dim) for dim in block]) and max(dims) < MOST_DIMS:
                outline = rectangle(corner + cell * (min(dims) + max(dims) + 1) / 2, cell * (np.ptp(dims) + 1))
                canvas.shapes([outline], "none", edgecolor=colour_of(factor), linewidth=0.6 if count else 1.5, zorder=5)
    return plot


def _shaded(matrix: np.ndarray) -> np.ndarray:
    shown = np.nan_to_num(matrix[:MOST_DIMS, :MOST_DIMS].astype(np.float64))
    return SIGNED(0.5 + 0.5 * (shown / (np.abs(shown).max() or 1.0)), bytes=True)
