"""What the page's player needs: where each button leads in each block, and the predictions that there is room for.

The page cannot run the decoder, so each picture is decoded here. A state is one point of each block; the blocks' tables
are small even where their product has millions of states, so the latent goes on moving where the pictures run out.
"""

import math
from typing import Any

import numpy as np

from symfactor.core.words import overview
from symfactor.data.frames import chunks
from symfactor.data.text import abridged, counted, spans
from symfactor.kinds.lattice.chart import Source
from symfactor.report.figures.canvas import colour_of
from symfactor.report.figures.pieces import Board
from symfactor.report.orbits import clearest_plane, distinct_points
from symfactor.report.pictures import sheet_of
from symfactor.report.player.rules import rules_data
from symfactor.report.player.states import Block, blocks_of, outcomes, pictured_states, whereabouts
from symfactor.report.scene import MOST_NODES, MOST_PICTURES, VALUE_BUDGET, Scene, spread
from symfactor.structure import group_name

MOST_ACTIONS, MOST_BARS = 160, 64
MOST_STORED, MOST_NUMBERED = 2500, 12_000
"""The states that get a picture, or a number."""

Json = dict[str, Any]
Buttons = dict[int, list[Json]]


def player_data(scene: Scene) -> Json:
    """The JSON that assets/player.js reads, or assets/rules.js."""
    if scene.has_rules:
        return rules_data(scene)
    offered = scene.some_actions(MOST_ACTIONS)
    sizes = np.abs(scene.chart.latents if scene.chart else scene.latents).max(0, initial=0)
    # What a full bar stands for. An axis of 100 positions would dwarf a dial, so each block has its own unit.
    units = np.full(len(sizes), sizes.max(initial=0) or 1.0)
    for row in overview.rows(scene.structure):
        # A block that the log leaves near 0 must not magnify its rounding error.
        units[row.dims] = max(sizes[row.dims].max(initial=0), 1e-3 * sizes.max(initial=0)) or 1.0
    data, sentences = (_on_a_board if scene.has_pieces else _in_blocks)(scene, offered, units)
    sentences.append(abridged(len(offered), len(scene.labels), scene.noun))
    return {"states": [], "numbers": [], "caption": " ".join(filter(None, sentences))} | data


def _in_blocks(scene: Scene, offered: list[int], units: np.ndarray) -> tuple[Json, list[str]]:
    blocks, painter = blocks_of(scene, offered), scene.painter
    walk = blocks[0].states if blocks else None
    # The player has the budget of a few figures. A listed state is decoded by look-up, which is quicker.
    most = MOST_NUMBERED if painter.numbered else min(MOST_STORED, VALUE_BUDGET // math.prod(painter.shape))
    states = pictured_states(blocks, scene.affordable(most, MOST_PICTURES, VALUE_BUDGET * (3 if walk is None else 12)))
    latents = np.tile(scene.start, (len(states), 1))
    for block, points in zip(blocks, np.transpose(states), strict=True):
        latents[:, block.dims] = block.orbit.points[points]
    pictures, numbers = [], []
    # Parts of a quarter of the usual size stay in the processor's cache.
    for part in chunks(len(states), (4, *scene.model.record.observation_shape)):
        frames = scene.decode(latents[part]) if walk is None else scene.observed(walk[np.ravel(states[part])])
        numbers += painter.written(frames)
        pictures += [] if painter.numbered else [painter.paint(frames)]
    # Thin bars would blur.
    sheet = sheet_of(np.concatenate(pictures), painter.aspect, lossless=painter.bars) if pictures else None
    states = states[: sheet["count"]] if sheet else states

    buttons: Buttons = {}
    for index, block in enumerate(blocks):
        for move, targets in zip(block.moves, block.orbit.table, strict=True):
            button = {"name": move.name, "block": index, "targets": targets.tolist()}
            buttons.setdefault(move.position, []).append(button | outcomes(scene, block, move, targets))
    buttons = {position: buttons.get(position, [{"name": scene.name(position), "block": None}]) for position in offered}
    return {
        "start": _rounded(scene.start / units),
        "blocks": [{"dims": one.dims, "points": _rounded(one.orbit.points / units[one.dims])} for one in blocks],
        "rows": _rows(scene, buttons, blocks, units),
        "states": [",".join(map(str, state)) for state in states],
        "sheet": sheet,
        "numbers": numbers[: len(states)],
        "map": whereabouts(scene, walk) if walk is not None and scene.has_map else None,
        "followsLog": bool(scene.table and not scene.chart),
    }, _caption(scene, blocks, len(states))


def _caption(scene: Scene, blocks: list[Block], pictured: int) -> list[str]:
    states, is_whole = math.prod(len(block.orbit.points) for block in blocks), all(block.is_whole for block in blocks)
    structure, table = scene.structure, scene.table
    movers = "the matrices and the exceptions" if overview.has_exceptions(structure) else "the matrices"
    how = f"Every observation is decoded from the latent beside it, which only {movers} have moved."
    if table and not scene.chart:
        how = "Each button makes the move that the log shows most often from this state."
    held = f"The page holds every state that these buttons reach, {states:,} in all."
    if not is_whole or pictured < states:
        held = f"Abridged: the page holds {counted(pictured, 'picture')} of the {f'{states:,} ' * is_whole}states that"
        held += " these buttons reach. A dashed button leads to a state without a picture."
    is_rounded = any(block.orbit.rounded for block in blocks)
    has_gaps = table and (table.sources < Source.LOGGED)[:, ~table.is_terminal].any()
    static = f"No {scene.noun} changes the static dimensions, so this is one orbit of several."
    return [
        how,
        held,
        "" if is_whole else "A button is disabled where the stored rollouts end or diverge.",
        "The matrices are approximate: each step is rounded to the nearest stored state, so none drifts." * is_rounded,
        "A grey button that is struck through is blocked here." if structure.exceptions.blocked else "",
        "A question mark is on each move that the log lacks." if has_gaps else "",
        "Here an action never slips." if structure.exceptions.slip_rate else "",
        static if structure.static_dims and not table else "",
    ]


def _on_a_board(scene: Scene, offered: list[int], units: np.ndarray) -> tuple[Json, list[str]]:
    """Pieces need no stored states: assets/board.js applies the matrices, and paints each site from its value."""
    board, buttons, runs = scene.once(Board), Buttons(), []
    for position in offered:
        matrix = board.dynamics.matrices[position] * units / units[:, None]
        entries = [[row, column, matrix[row, column]] for row, column in np.argwhere(np.abs(matrix) > 1e-12).tolist()]
        marks = board.dynamics.marks[position].tolist()
        buttons[position] = [{"name": scene.name(position), "marks": marks, "entries": entries}]
    for channel in board.owners.reshape(-1, 3).T:
        starts = np.flatnonzero(np.diff(channel, prepend=-2))
        runs.append(np.column_stack([channel[starts], np.diff(starts, append=len(channel))]).ravel().tolist())
    sizes, small = board.dynamics.sizes, [index for index in range(len(scene.members)) if not scene.is_giant(index)]
    how = "The matrices move the latent, and the picture is painted piece by piece,"
    return {
        "start": (scene.start / units).tolist(),
        "board": {"sizes": sizes.tolist(), "marks": (sizes.cumsum() - sizes + board.values).tolist(), "runs": runs},
        "rows": _rows(scene, buttons, [Block(scene.blocks[index], [], scene.orbit(index)) for index in small], units),
        "sheet": sheet_of(board.pictures, scene.painter.aspect, lossless=True),
    }, [how, "so it follows any number of presses."]


def _rows(scene: Scene, buttons: Buttons, blocks: list[Block], units: np.ndarray) -> list[Json]:
    """A row a factor and a part, then one for whatever else the model has: each with its buttons and its bars."""

    def row(name: str, positions: list[int], dims: list[int], about: str = "", factor: int | None = None) -> Json:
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
        # The words beneath the name say how many positions a puzzle has.
        name = "pieces" if scene.is_giant(index) and not factor.group else group_name(factor)
        # The parts show the factor's dimensions, and it shows only those that they leave.
        own = [dim for dim in factor.dims if not any(dim in part.dims for part in factor.parts)]
        rows.append(row(name, members, own, overview.meaning(factor), index))
        for part in factor.parts:
            rows.append(row(part.name, [], part.dims, overview.in_words(part), index) | {"part": True})
    placed = {dim for factor in structure.factors for dim in factor.dims} | set(structure.static_dims)
    rows.append(row(overview.OTHER_ACTIONS, scene.others, []))
    rows.append(row(overview.NO_FACTOR, scene.strays, sorted(set(range(structure.latent_dim)) - placed)))
    rows.append(row(overview.IDENTITY, scene.identities, []))
    rows.append(row(overview.static_name(structure), [], list(structure.static_dims)))
    return [row for row in rows if row["buttons"] or row["dims"]]


def _dial(blocks: list[Block], dims: list[int], units: np.ndarray) -> Json | None:
    """The points that `dims` take, as `dots` in the unit disc. A latent's own is at `latent[dims] @ plane - middle`."""
    if not (block := next((block for block in blocks if dims and set(dims) <= set(block.dims)), None)):
        return None
    points = distinct_points(block.orbit.points[:, [block.dims.index(dim) for dim in dims]] / units[dims])
    if len(points) > MOST_NODES and len(dims) > 2:
        return None
    flat = points @ (plane := clearest_plane(points))
    # An axis is (position, 1), which does not go round the origin.
    middle = (flat.min(0) + flat.max(0)) / 2 * (np.ptp(flat, axis=0).min() < 1e-6)
    radius = np.linalg.norm(flat - middle, axis=1).max() or 1.0
    dial = {"plane": plane, "middle": middle, "dots": flat[spread(len(flat), MOST_NODES)] - middle}
    return {name: _rounded(values / radius) for name, values in dial.items()}


def _rounded(values: np.ndarray) -> list[Any]:
    """Five places tell apart the neighbouring points of the longest axis."""
    return np.round(values, 5).tolist()
