"""What the page's player needs: where each button leads in each block, and the predictions that there is room for.

The page cannot run the decoder, so each picture is decoded here. A state is one point of each block; the blocks' tables
are small even where their product has millions of states, so the latent goes on moving where the pictures run out.
"""

import base64
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from symfactor.algebra.orbits import Orbit
from symfactor.data.frames import chunks
from symfactor.dynamics.chart import Kind
from symfactor.report.board import board_data, board_of, move_data
from symfactor.report.figures.observations import spelt
from symfactor.report.orbits import clearest_plane, distinct_points, exact_orbit
from symfactor.report.pictures import mosaic
from symfactor.report.scene import ORBIT_BUDGET, Move, Scene, orbit_limit, spread
from symfactor.report.walk import Walk, outcomes, walk_of, whereabouts
from symfactor.structure import group_name
from symfactor.words import overview
from symfactor.words.groups import in_words, meaning
from symfactor.words.text import abridged, counted, spans

MOST_ACTIONS = 160
MOST_BARS = 64
MOST_DOTS = 120
MOST_NUMBERS = 16
MOST_PICTURES, MOST_NUMBERED = 2500, 12_000
PICTURE_VALUES = 18_000_000
SHEET_PIXELS = 6_000_000
SHEET_BYTES = 1_600_000
CUT_SHORT = 9
"""A digit beside those of `Kind`: the move ends at a stop."""

State = tuple[int, ...]


@dataclass(frozen=True)
class Block:
    """Dimensions of the latent that move together. Row i of the orbit's table belongs to `moves[i]`."""

    dims: list[int]
    moves: list[Move]
    orbit: Orbit


def player_data(scene: Scene) -> dict[str, Any]:
    """The JSON that assets/player.js reads."""
    offered = scene.some_actions(MOST_ACTIONS)
    if scene.has_pieces:
        return _on_a_board(scene, offered)
    walk = walk_of(scene, scene.chart, offered) if scene.chart else None
    blocks = (
        [Block(list(range(len(scene.start))), scene.moves(offered), walk.orbit)] if walk else _blocks(scene, offered)
    )
    height, width = scene.painter.shape
    # A charted state is decoded by look-up, which is quick.
    values = PICTURE_VALUES * (4 if walk else 1)
    room = min(scene.affordable(MOST_PICTURES, 12, values), SHEET_PIXELS // (height * width))
    room = scene.affordable(MOST_NUMBERED, 12, values) if scene.painter.numbered else room
    states = _pictured_states(blocks, room)
    latents = np.tile(scene.start, (len(states), 1))
    for block, points in zip(blocks, np.transpose(states), strict=True):
        latents[:, block.dims] = block.orbit.points[points]
    sheet = None if scene.painter.numbered else _sheet(scene.decoded_pictures(latents), scene.painter.bars)
    states = states[: sheet["count"]] if sheet else states
    units = _units(scene)
    return {
        "start": _rounded(scene.start / units),
        "blocks": [
            {"dims": block.dims, "points": _rounded(block.orbit.points / units[block.dims])} for block in blocks
        ],
        "rows": _rows(scene, _buttons(scene, offered, blocks, walk), blocks, units),
        "states": [",".join(map(str, state)) for state in states],
        "sheet": sheet and sheet | {"aspect": scene.painter.aspect},
        "numbers": _numbers(scene, latents[: len(states)]),
        "board": None,
        "map": whereabouts(scene, walk) if walk and scene.structure.factors else None,
        "caption": _caption(scene, offered, blocks, len(states), walk),
    }


def _on_a_board(scene: Scene, offered: list[int]) -> dict[str, Any]:
    """Pieces need no stored states: the page applies the matrices itself, and paints each site from its value."""
    board, units = scene.once(board_of), _units(scene)
    buttons = {at: [{"name": scene.name(at), **move_data(board, at, units)}] for at in offered}
    small = [index for index in range(len(scene.members)) if not scene.is_giant(index)]
    caption = (
        "The matrices move the latent, and the picture is painted piece by piece, so it follows any number of presses."
    )
    return {
        "start": (scene.start / units).tolist(),
        "board": board_data(board),
        "rows": _rows(scene, buttons, [Block(scene.blocks[index], [], scene.orbit(index)) for index in small], units),
        "states": [],
        "sheet": _sheet(board.pictures, is_exact=True) | {"aspect": scene.painter.aspect},
        "numbers": [],
        "map": None,
        "caption": f"{caption} {abridged(len(offered), len(scene.labels), scene.noun)}".strip(),
    }


def _units(scene: Scene) -> np.ndarray:
    """(d,) what a full bar stands for. An axis of 100 positions would dwarf a dial, so each block has its own."""
    sizes = np.abs(scene.chart.latents if scene.chart else scene.latents).max(0, initial=0)
    units = np.full(len(sizes), sizes.max(initial=0) or 1.0)
    for row in overview.rows(scene.structure):
        # A block that the log leaves near 0 must not magnify its rounding error.
        units[row.dims] = max(sizes[row.dims].max(initial=0), 1e-3 * sizes.max(initial=0)) or 1.0
    return units


def _blocks(scene: Scene, offered: list[int]) -> list[Block]:
    """A block a factor if each action keeps to its own, or else the whole latent as one."""
    dims = [dim for block in scene.blocks for dim in block]
    if len(dims) == len(set(dims)) and scene.keeps_to(scene.strays + scene.identities, []):
        moves = [scene.moves(members) for members in scene.members]
        return [Block(scene.blocks[index], some, scene.orbit(index)) for index, some in enumerate(moves)]
    every = scene.moves(offered)
    matrices = np.stack([move.matrix for move in every])
    orbit = exact_orbit(matrices, scene.start, orbit_limit(matrices, ORBIT_BUDGET))
    return [Block(list(range(len(scene.start))), every, orbit)]


def _pictured_states(blocks: list[Block], room: int) -> list[State]:
    """Each block's own orbit in up to half of the room, then the states fewest presses from the start."""
    start = (0,) * len(blocks)
    sizes = [len(block.orbit.points) for block in blocks]
    alone = (
        (*start[:index], point, *start[index + 1 :])
        for point in range(1, max(sizes, default=0))
        for index, size in enumerate(sizes)
        if point < size
    )
    states = dict.fromkeys([start, *islice(alone, room // 2)])
    for state in _nearest_first(blocks, start):
        if len(states) >= min(room, math.prod(sizes)):
            break
        states[state] = None
    return list(states)


def _nearest_first(blocks: list[Block], start: State) -> Iterator[State]:
    neighbours = [block.orbit.table.T.tolist() for block in blocks]
    queue, seen = [start], {start}
    for state in queue:
        for index, point in enumerate(state):
            for target in neighbours[index][point]:
                if target >= 0 and (reached := (*state[:index], target, *state[index + 1 :])) not in seen:
                    seen.add(reached)
                    queue.append(reached)
                    yield reached


def _buttons(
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


def _rows(
    scene: Scene, buttons: dict[int, list[dict[str, Any]]], blocks: list[Block], units: np.ndarray
) -> list[dict[str, Any]]:
    """A row a factor and a part, then one for whatever else the model has: each with its buttons and its bars."""

    def row(name: str, about: str, factor: int | None, positions: list[int], dims: list[int]) -> dict[str, Any]:
        return {
            "name": name,
            "about": about,
            "colour": scene.colour(factor),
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
    rows.append(row(overview.STATIC, "the layer" if scene.chart else "", None, [], list(structure.static_dims)))
    return [row for row in rows if row["buttons"] or row["dims"]]


def _name(scene: Scene, index: int) -> str:
    """An order of twenty digits is no name for a row."""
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
        "plane": _rounded(plane / radius),
        "middle": _rounded(middle / radius),
        "dots": _rounded((flat[spread(len(flat), MOST_DOTS)] - middle) / radius),
    }


def _sheet(pictures: np.ndarray, is_exact: bool) -> dict[str, Any]:
    """The first `count` pictures (N, height, width, 3) as one image in rows of `across`, within `SHEET_BYTES`."""
    height, width = pictures.shape[1:3]
    # Drawings are sharper and smaller as PNG, and photographs much smaller as JPEG.
    flat = (pictures[0, 1:] == pictures[0, :-1]).sum() > 0.7 * pictures[0].size
    lossless = is_exact or flat or height * width <= 32 * 32
    if not lossless and (height % 8 or width % 8):
        # JPEG works on squares of 8 pixels, and one across two pictures would blur them together.
        pictures = np.pad(pictures, ((0, 0), (0, -height % 8), (0, -width % 8), (0, 0)), "edge")
    while True:
        across, file = math.isqrt(len(pictures) - 1) + 1, io.BytesIO()
        image = Image.fromarray(mosaic(pictures[:, None], across, gap=0)[0])
        image.save(file, **({"format": "PNG"} if lossless else {"format": "JPEG", "quality": 85, "subsampling": 0}))
        if file.tell() <= SHEET_BYTES:
            break
        pictures = pictures[: int(0.9 * len(pictures) * SHEET_BYTES / file.tell())]
    return {
        "source": f"data:image/{'png' if lossless else 'jpeg'};base64,{base64.b64encode(file.getvalue()).decode()}",
        "count": len(pictures),
        "across": across,
        "size": [width, height],
        "pitch": [pictures.shape[2], pictures.shape[1]],
    }


def _numbers(scene: Scene, latents: np.ndarray) -> list[str]:
    """The values of each prediction of a short vector, to about a thousandth of each column's range."""
    if scene.painter.numbered:
        parts = chunks(len(latents), scene.model.record.observation_shape)
        return [spelt(value) for part in parts for value in scene.painter.numbers(scene.decode(latents[part])).tolist()]
    if not scene.painter.bars or len(scene.painter.span) > MOST_NUMBERS:
        return []
    digits = (2 - np.floor(np.log10(scene.painter.span))).astype(int).tolist()
    rows = scene.decode(latents).reshape(len(latents), -1).tolist()
    return ["  ".join(f"{round(x, n) + 0:.12g}" for x, n in zip(row, digits, strict=True)) for row in rows]


def _caption(scene: Scene, offered: list[int], blocks: list[Block], pictured: int, walk: Walk | None) -> str:
    states = math.prod(len(block.orbit.points) for block in blocks)
    closed = walk.is_whole if walk else all(block.orbit.closed for block in blocks)
    movers = "the matrices and the exceptions" if overview.has_exceptions(scene.structure) else "the matrices"
    sentences = [f"Every observation is decoded from the latent beside it, which only {movers} have moved."]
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
    if scene.structure.exceptions.slip_rate:
        sentences.append("Here an action never slips.")
    if scene.structure.static_dims and not walk:
        sentences.append(f"No {scene.noun} changes the static dimensions, so this is one orbit of several.")
    return " ".join([*sentences, abridged(len(offered), len(scene.labels), scene.noun)]).strip()


def _rounded(values: np.ndarray) -> list[Any]:
    """Five places tell apart the neighbouring points of the longest axis."""
    return np.round(values, 5).tolist()
