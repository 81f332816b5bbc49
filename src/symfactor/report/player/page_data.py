"""The player's data, put together."""

import math
from typing import Any

import numpy as np

from symfactor.core.words import overview
from symfactor.data.text import abridged, counted
from symfactor.kinds.lattice.chart import Source
from symfactor.report.board import board_of
from symfactor.report.player.controls import buttons_of, rounded, rows_of, units_of
from symfactor.report.player.pieces import board_data, move_data
from symfactor.report.player.predictions import numbers_of, sheet_of
from symfactor.report.player.states import Block, blocks_of, pictured_states
from symfactor.report.player.walk import Walk, walk_of, whereabouts
from symfactor.report.scene import Scene

MOST_ACTIONS = 160
FEWEST_PICTURES, MOST_PICTURES, MOST_NUMBERED = 12, 2500, 12_000
PICTURE_VALUES, CHARTED_VALUES = 18_000_000, 72_000_000
"""The values that the player may decode. A charted state is decoded by look-up, which is quicker."""
SHEET_PIXELS = 6_000_000


def player_data(scene: Scene) -> dict[str, Any]:
    """The JSON that assets/player.js reads."""
    offered = scene.some_actions(MOST_ACTIONS)
    if scene.has_pieces:
        return _on_a_board(scene, offered)
    walk = walk_of(scene.table, offered) if scene.table else None
    blocks = (
        [Block(list(range(len(scene.start))), scene.moves(offered), walk.orbit)] if walk else blocks_of(scene, offered)
    )
    states = pictured_states(blocks, _room(scene))
    latents = np.tile(scene.start, (len(states), 1))
    for block, points in zip(blocks, np.transpose(states), strict=True):
        latents[:, block.dims] = block.orbit.points[points]
    show, shown = (scene.observed, walk.states[np.ravel(states)]) if walk else (scene.decode, latents)
    pictures = map(scene.painter.paint, scene.in_parts(show, shown))
    sheet = None if scene.painter.numbered else sheet_of(scene, np.concatenate([*pictures]))
    states = states[: sheet["count"]] if sheet else states
    units = units_of(scene)
    return {
        "start": rounded(scene.start / units),
        "blocks": [{"dims": block.dims, "points": rounded(block.orbit.points / units[block.dims])} for block in blocks],
        "rows": rows_of(scene, buttons_of(scene, offered, blocks, walk), blocks, units),
        "states": [",".join(map(str, state)) for state in states],
        "sheet": sheet,
        "numbers": numbers_of(scene, scene.in_parts(show, shown[: len(states)])),
        "board": None,
        "map": whereabouts(scene, walk) if walk and scene.chart and scene.structure.factors else None,
        "followsLog": bool(walk and not scene.chart),
        "caption": _caption(scene, offered, blocks, len(states), walk),
    }


def _room(scene: Scene) -> int:
    """How many states get a prediction."""
    values = CHARTED_VALUES if scene.table else PICTURE_VALUES
    if scene.painter.numbered:
        return scene.affordable(MOST_NUMBERED, FEWEST_PICTURES, values)
    return min(scene.affordable(MOST_PICTURES, FEWEST_PICTURES, values), SHEET_PIXELS // math.prod(scene.painter.shape))


def _on_a_board(scene: Scene, offered: list[int]) -> dict[str, Any]:
    """Pieces need no stored states: the page applies the matrices itself, and paints each site from its value."""
    board, units = scene.once(board_of), units_of(scene)
    buttons = {at: [{"name": scene.name(at), **move_data(board, at, units)}] for at in offered}
    small = [index for index in range(len(scene.members)) if not scene.is_giant(index)]
    caption = (
        "The matrices move the latent, and the picture is painted piece by piece, so it follows any number of presses."
    )
    return {
        "start": (scene.start / units).tolist(),
        "board": board_data(board),
        "rows": rows_of(scene, buttons, [Block(scene.blocks[index], [], scene.orbit(index)) for index in small], units),
        "states": [],
        "sheet": sheet_of(scene, board.pictures),
        "numbers": [],
        "map": None,
        "caption": f"{caption} {abridged(len(offered), len(scene.labels), scene.noun)}".strip(),
    }


def _caption(scene: Scene, offered: list[int], blocks: list[Block], pictured: int, walk: Walk | None) -> str:
    states = math.prod(len(block.orbit.points) for block in blocks)
    closed = walk.is_whole if walk else all(block.orbit.closed for block in blocks)
    movers = "the matrices and the exceptions" if overview.has_exceptions(scene.structure) else "the matrices"
    sentences = [f"Every observation is decoded from the latent beside it, which only {movers} have moved."]
    if walk and not scene.chart:
        sentences = ["Each button makes the move that the log shows most often from this state."]
    if closed and pictured == states:
        sentences.append(f"The page holds every state that these buttons reach, {states:,} in all.")
    else:
        total = f"the {states:,}" if closed else "the"
        sentences.append(
            f"Abridged: the page holds {counted(pictured, 'picture')} of {total} states that these buttons reach."
            " A dashed button leads to a state without a picture."
        )
    if not closed:
        sentences.append("A button is disabled where the stored rollouts end or diverge.")
    if any(block.orbit.rounded for block in blocks):
        sentences.append(
            "The matrices are approximate: each step is rounded to the nearest stored state, so none drifts."
        )
    if scene.structure.exceptions.blocked:
        sentences.append("A grey button that is struck through is blocked here.")
    if walk and (walk.chart.sources < Source.LOGGED)[:, ~walk.chart.is_terminal].any():
        sentences.append("A question mark is on each move that the log lacks.")
    if scene.structure.exceptions.slip_rate:
        sentences.append("Here an action never slips.")
    if scene.structure.static_dims and not walk:
        sentences.append(f"No {scene.noun} changes the static dimensions, so this is one orbit of several.")
    return " ".join([*sentences, abridged(len(offered), len(scene.labels), scene.noun)]).strip()
