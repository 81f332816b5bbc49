"""The actions' matrices, before and after disentangling."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from symfactor.report.figures.canvas import CHARACTER, MUTED, PAGE_WIDTH, Canvas
from symfactor.report.scene import Scene
from symfactor.words.text import abridged

MOST_ACTIONS = 12
MOST_DIMS = 96
SHADES = LinearSegmentedColormap.from_list("signed", ["#b3392f", "#eba593", "#ffffff", "#8fb3dc", "#16335f"], N=255)


def draw_matrices(scene: Scene) -> Figure:
    evidence, structure = scene.model.record.evidence, scene.structure
    stages = {"fitted": scene.model.dynamics.matrices}
    if structure.factors and evidence.entangled is not None and evidence.entangled.size:
        stages = {"before": evidence.entangled, "after": scene.model.dynamics.matrices}
    # The paper's recipe scatters a factor's dimensions over the latent.
    order = list(
        dict.fromkeys([*(dim for factor in structure.factors for dim in factor.dims), *range(structure.latent_dim)])
    )
    chosen = scene.some_actions(MOST_ACTIONS)
    pitch = min(1.6, (PAGE_WIDTH - 0.7) / len(chosen))
    side = pitch - 0.1
    canvas = Canvas(0.7 + pitch * len(chosen), 0.3 + pitch * len(stages))
    for column, position in enumerate(chosen):
        factor = scene.factor_of.get(position)
        colour, left = scene.colour(factor), 0.72 + pitch * column
        canvas.text(left + side / 2 + 0.13j, scene.name(position, int(pitch / CHARACTER)), colour=colour)
        for row, (stage, matrices) in enumerate(stages.items()):
            kept = (np.arange(matrices.shape[1]) if stage == "before" else np.array(order))[:MOST_DIMS]
            corner = complex(left, 0.3 + pitch * row)
            matrix = np.nan_to_num(matrices[position][np.ix_(kept, kept)].astype(np.float64))
            pixels = SHADES(0.5 + 0.5 * (matrix / (np.abs(matrix).max() or 1.0)), bytes=True)
            canvas.picture(corner + side * (0.5 + 0.5j), side * (1 + 1j), pixels)
        dims = [] if factor is None else [order.index(dim) for dim in structure.factors[factor].dims]
        if dims and max(dims) < MOST_DIMS:
            cell = side / len(matrix) * (1 + 1j)
            canvas.box(corner + cell * min(dims), cell * (max(dims) - min(dims) + 1), edgecolor=colour, linewidth=1.5)
    for row, (stage, matrices) in enumerate(stages.items()):
        middle = 0.62 + 1j * (0.3 + pitch * row + side / 2)
        canvas.text(middle - 0.08j, stage, ha="right", weight="bold")
        canvas.text(middle + 0.08j, f"d = {matrices.shape[1]}", ha="right", colour=MUTED, size=7.5)

    basis = evidence.entangled_basis or "the first latent learnt"
    widest = max(matrices.shape[1] for matrices in stages.values())
    return canvas.finish(
        "The generator of each coordinate." if scene.model.continuous else "The matrix of each action.",
        f"Before disentangling: in {basis}. After: in the model's latent." if "before" in stages else "",
        "The factor's block is outlined." if structure.factors else "",
        "The latent's dimensions are sorted by factor." if order != sorted(order) else "",
        "Blue is positive and red negative, each matrix on its own scale.",
        abridged(len(chosen), len(scene.labels), "action"),
        abridged(MOST_DIMS, widest, "dimension"),
    )
