"""The player's rows: each factor's buttons, its bars and its dial."""

from typing import Any

import numpy as np

from symfactor.core.words import overview
from symfactor.core.words.groups import in_words, meaning
from symfactor.data.text import spans
from symfactor.kinds.lattice.chart import Kind
from symfactor.report.figures.canvas import colour_of
from symfactor.report.orbits import clearest_plane, distinct_points
from symfactor.report.player.states import Block
from symfactor.report.player.walk import Walk, outcomes
from symfactor.report.scene import Move, Scene, spread
from symfactor.structure import group_name

MOST_BARS = 64
MOST_DOTS = 120
CUT_SHORT = 9
"""A digit beside those of `Kind`: the move ends at a stop."""


def units_of(scene: Scene) -> np.ndarray:
    """(d,) what a full bar stands for. An axis of 100 positions would dwarf a dial, so each block has its own."""
    sizes = np.abs(scene.chart.latents if scene.chart else scene.latents).max(0, initial=0)
    units = np.full(len(sizes), sizes.max(initial=0) or 1.0)
    for row in overview.rows(scene.structure):
        # A block that the log leaves near 0 must not magnify its rounding error.
        units[row.dims] = max(sizes[row.dims].max(initial=0), 1e-3 * sizes.max(initial=0)) or 1.0
    return units


def buttons_of(
    scene: Scene, offered: list[int], blocks: list[Block], walk: Walk | None
) -> dict[int, list[dict[str, Any]]]:
    """Each offered action's buttons. One that moves no block has no table."""
    buttons: dict[int, list[dict[str, Any]]] = {position: [] for position in offered}
    for index, block in enumerate(blocks):
        for move, targets in zip(block.moves, block.orbit.table, strict=True):
            if move.position in buttons:
                button = {"name": move.name, "block": index, "targets": targets.tolist()}
                kinds = outcomes(scene, walk, move.position) if walk else _stops(scene, block, move, targets)
                buttons[move.position].append(button | kinds)
    return {at: some or [{"name": scene.name(at), "block": None}] for at, some in buttons.items()}


def _stops(scene: Scene, block: Block, move: Move, targets: np.ndarray) -> dict[str, str]:
    """As `outcomes`, for a joint with end stops."""
    if not np.isfinite(bounds := scene.bounds[:, block.dims]).any():
        return {}
    free = block.orbit.points @ move.matrix[np.ix_(block.dims, block.dims)].T
    is_cut = ~np.isclose(free, free.clip(*bounds)).all(1)
    kinds = is_cut * np.where(targets == np.arange(len(targets)), Kind.BLOCKED, CUT_SHORT)
    return {"kinds": "".join(map(str, kinds.tolist()))}


def rows_of(
    scene: Scene, buttons: dict[int, list[dict[str, Any]]], blocks: list[Block], units: np.ndarray
) -> list[dict[str, Any]]:
    """A row a factor and a part, then one for whatever else the model has: each with its buttons and its bars."""

    def row(name: str, about: str, factor: int | None, positions: list[int], dims: list[int]) -> dict[str, Any]:
        return {
            "name": name,
            "about": about,
            "colour": colour_of(factor),
            "dims": dims,
            "bars": min(len(dims), MOST_BARS),
            "where": f"z[{spans(dims)}]" if dims else "",
            "buttons": [button for position in positions for button in buttons.get(position, [])],
            "dial": None if factor is None else _dial(blocks, dims, units),
        }

    structure, rows = scene.structure, []
    for index, (factor, members) in enumerate(zip(structure.factors, scene.members, strict=True)):
        # The parts show the factor's dimensions, and it shows only those that they leave.
        own = [dim for dim in factor.dims if not any(dim in part.dims for part in factor.parts)]
        rows.append(row(_name(scene, index), meaning(factor), index, members, own))
        rows += [row(part.name, in_words(part), index, [], part.dims) | {"part": True} for part in factor.parts]
    placed = {dim for factor in structure.factors for dim in factor.dims} | set(structure.static_dims)
    rows.append(row(overview.OTHER_ACTIONS, "", None, scene.others, []))
    rows.append(row(overview.NO_FACTOR, "", None, scene.strays, sorted(set(range(structure.latent_dim)) - placed)))
    rows.append(row(overview.IDENTITY, "", None, scene.identities, []))
    rows.append(row(overview.static_name(structure), "", None, [], list(structure.static_dims)))
    return [row for row in rows if row["buttons"] or row["dims"]]


def _name(scene: Scene, index: int) -> str:
    """The words beneath it say how many positions a puzzle has."""
    factor = scene.structure.factors[index]
    return "pieces" if scene.is_giant(index) and not factor.group else group_name(factor)


def _dial(blocks: list[Block], dims: list[int], units: np.ndarray) -> dict[str, Any] | None:
    """The points that `dims` take, as `dots` in the unit disc. A latent's own is at `latent[dims] @ plane - middle`."""
    block = next((block for block in blocks if dims and set(dims) <= set(block.dims)), None)
    if block is None:
        return None
    points = distinct_points(block.orbit.points[:, [block.dims.index(dim) for dim in dims]] / units[dims])
    if len(points) > MOST_DOTS and len(dims) > 2:
        return None
    plane = clearest_plane(points)
    flat = points @ plane
    # An axis is (position, 1), which does not go round the origin.
    middle = (flat.min(0) + flat.max(0)) / 2 * (np.ptp(flat, axis=0).min() < 1e-6)
    radius = np.linalg.norm(flat - middle, axis=1).max() or 1.0
    return {
        "plane": rounded(plane / radius),
        "middle": rounded(middle / radius),
        "dots": rounded((flat[spread(len(flat), MOST_DOTS)] - middle) / radius),
    }


def rounded(values: np.ndarray) -> list[Any]:
    """Five places tell apart the neighbouring points of the longest axis."""
    return np.round(values, 5).tolist()
