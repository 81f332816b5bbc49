"""The actions' matrices, before and after disentangling."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from symfactor.core.words.overview import has_exceptions
from symfactor.data.text import abridged
from symfactor.errors import InputError
from symfactor.report.figures.canvas import CHARACTER, MUTED, PAGE_WIDTH, Canvas, colour_of
from symfactor.report.scene import Scene

MOST_ACTIONS = 12
MOST_DIMS = 96
MARGIN = 0.27
SHADES = LinearSegmentedColormap.from_list("signed", ["#b3392f", "#eba593", "#ffffff", "#8fb3dc", "#16335f"], N=255)


def draw_matrices(scene: Scene) -> Figure:
    chosen = _chosen(scene)
    return _draw(scene, chosen, len(chosen), min(1.6, (PAGE_WIDTH - MARGIN) / len(chosen)))


def draw_matrix_panels(scene: Scene) -> list[Figure]:
    """The same in pieces that fit a phone."""
    chosen = _chosen(scene)
    across = len(chosen) if len(chosen) <= 3 else 2 if len(chosen) == 4 else 3
    return [_draw(scene, chosen[first : first + across], across, 1.15) for first in range(0, len(chosen), across)]


def _chosen(scene: Scene) -> list[int]:
    """An other action has a table, and its matrix means nothing."""
    if not scene.model.dynamics.matrices.size:
        raise InputError("No action moves the latent by a matrix.")
    some = scene.some_actions(MOST_ACTIONS + len(scene.others))
    return [position for position in some if position not in scene.others][:MOST_ACTIONS] or some[:MOST_ACTIONS]


def _draw(scene: Scene, chosen: list[int], across: int, pitch: float) -> Figure:
    evidence, structure = scene.model.record.evidence, scene.structure
    stages = {"fitted": scene.model.dynamics.matrices}
    if structure.factors and evidence.entangled is not None and evidence.entangled.size:
        stages = {"before": evidence.entangled, "after": scene.model.dynamics.matrices}
    # The paper's recipe scatters a factor's dimensions over the latent.
    order = list(
        dict.fromkeys(
            [
                *(dim for factor in structure.factors for dim in factor.dims),
                *range(scene.model.dynamics.matrices.shape[1]),
            ]
        )
    )
    side = pitch - 0.1
    canvas = Canvas(MARGIN + pitch * across, 0.3 + pitch * len(stages))
    for column, position in enumerate(chosen):
        factor = scene.factor_of.get(position)
        colour, left = colour_of(factor), MARGIN + 0.02 + pitch * column
        canvas.text(left + side / 2 + 0.13j, scene.title(position, int(pitch / CHARACTER)), colour=colour)
        for row, (stage, matrices) in enumerate(stages.items()):
            kept = (np.arange(matrices.shape[1]) if stage == "before" else np.array(order))[:MOST_DIMS]
            corner = complex(left, 0.3 + pitch * row)
            matrix = np.nan_to_num(matrices[position][np.ix_(kept, kept)].astype(np.float64))
            pixels = SHADES(0.5 + 0.5 * (matrix / (np.abs(matrix).max() or 1.0)), bytes=True)
            canvas.picture(corner + side * (0.5 + 0.5j), side * (1 + 1j), pixels)
        blocks = (
            []
            if factor is None
            else [structure.factors[factor].dims, *(part.dims for part in structure.factors[factor].parts)]
        )
        for count, block in enumerate(blocks):
            if (dims := [order.index(dim) for dim in block]) and max(dims) < MOST_DIMS:
                cell, width = side / len(matrix) * (1 + 1j), 0.6 if count else 1.5
                canvas.box(corner + cell * min(dims), cell * (max(dims) - min(dims) + 1), colour, linewidth=width)
    for row, (stage, matrices) in enumerate(stages.items()):
        middle = 0.14 + 1j * (0.3 + pitch * row + side / 2)
        canvas.text(middle, f"{stage}, d = {matrices.shape[1]}", colour=MUTED, rotation=90)

    basis = evidence.entangled_basis or "the first latent learnt"
    widest = max(matrices.shape[1] for matrices in stages.values())
    parts = [part for factor in structure.factors for part in factor.parts]
    return canvas.finish(
        "The generator of each column." if scene.model.continuous else "The matrix of each action.",
        f"Before disentangling: in {basis}. After: in the model's latent." if "before" in stages else "",
        f"The factor's block is outlined{', and its parts thinly' * bool(parts)}." if structure.factors else "",
        "Entries outside the parts are the heading, which steers." * any(part.steps_by_heading for part in parts),
        "The matrices are the group alone, without its exceptions." if has_exceptions(structure) else "",
        "Other actions have no matrix." if scene.others else "",
        "The latent's dimensions are sorted by factor." if order != sorted(order) else "",
        "Blue is positive and red negative, each matrix on its own scale.",
        abridged(len(_chosen(scene)), len(scene.labels) - len(scene.others), scene.noun),
        abridged(MOST_DIMS, widest, "dimension"),
    )
