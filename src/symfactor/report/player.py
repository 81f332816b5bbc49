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
from symfactor.report.orbits import clearest_plane, exact_orbit
from symfactor.report.pictures import mosaic
from symfactor.report.scene import ORBIT_BUDGET, Move, Scene, orbit_limit
from symfactor.structure import group_name
from symfactor.words.text import abridged, counted, spans

MOST_ACTIONS = 160
MOST_BARS = 64
MOST_DOTS = 120
MOST_NUMBERS = 16
MOST_PICTURES = 2500
PICTURE_VALUES = 18_000_000
SHEET_PIXELS = 6_000_000
SHEET_BYTES = 1_600_000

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
    blocks, separate = _blocks(scene, offered)
    height, width = scene.painter.shape
    room = min(scene.affordable(MOST_PICTURES, 12, PICTURE_VALUES), SHEET_PIXELS // (height * width))
    states = _pictured_states(blocks, room)
    latents = np.tile(scene.start, (len(states), 1))
    for block, points in zip(blocks, np.transpose(states), strict=True):
        latents[:, block.dims] = block.orbit.points[points]
    sheet = _sheet(scene.decoded_pictures(latents), scene.painter.bars)
    states = states[: sheet["count"]]
    unit = float(np.abs(scene.latents).max(initial=0)) or 1.0
    return {
        "start": _rounded(scene.start / unit),
        "blocks": [{"dims": block.dims, "points": _rounded(block.orbit.points / unit)} for block in blocks],
        "rows": _rows(scene, offered, blocks, separate),
        "states": [",".join(map(str, state)) for state in states],
        "sheet": sheet | {"aspect": scene.painter.aspect},
        "numbers": _numbers(scene, latents[: len(states)]),
        "caption": _caption(scene, offered, blocks, len(states)),
    }


def _blocks(scene: Scene, offered: list[int]) -> tuple[list[Block], bool]:
    """A block a factor if each action keeps to its own, or else the whole latent as one; and which of the two it is."""
    dims = [dim for block in scene.blocks for dim in block]
    if len(dims) == len(set(dims)) and scene.keeps_to(scene.strays + scene.identities, []):
        moves = [scene.moves(members) for members in scene.members]
        return [Block(scene.blocks[index], some, scene.orbit(index)) for index, some in enumerate(moves)], True
    every = scene.moves(offered)
    matrices = np.stack([move.matrix for move in every])
    orbit = exact_orbit(matrices, scene.start, orbit_limit(matrices, ORBIT_BUDGET))
    return [Block(list(range(len(scene.start))), every, orbit)], False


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


def _rows(scene: Scene, offered: list[int], blocks: list[Block], separate: bool) -> list[dict[str, Any]]:
    """A row a factor, then one for whatever else the model has: each with its buttons and its bars."""
    buttons: dict[int, list[dict[str, Any]]] = {position: [] for position in offered}
    for index, block in enumerate(blocks):
        for move, targets in zip(block.moves, block.orbit.table, strict=True):
            if move.position in buttons:
                buttons[move.position].append({"name": move.name, "block": index, "targets": targets.tolist()})

    def row(name: str, factor: int | None, positions: list[int], dims: list[int]) -> dict[str, Any]:
        idle = {position: [{"name": scene.name(position), "block": None}] for position in positions}
        return {
            "name": name,
            "colour": scene.colour(factor),
            "dims": dims,
            "bars": min(len(dims), MOST_BARS),
            "where": f"z[{spans(dims)}]" if dims else "",
            "buttons": [button for at in positions if at in buttons for button in buttons[at] or idle[at]],
        }

    structure, rows = scene.structure, []
    for index, (factor, members) in enumerate(zip(structure.factors, scene.members, strict=True)):
        rows.append(row(group_name(factor), index, members, list(factor.dims)))
        if separate and len(points := blocks[index].orbit.points) <= MOST_DOTS:
            flat = points @ clearest_plane(points)
            rows[-1] |= {"block": index, "dots": _rounded(flat / (np.linalg.norm(flat, axis=1).max() or 1.0))}
    placed = {dim for factor in structure.factors for dim in factor.dims} | set(structure.static_dims)
    rows.append(row("no factor", None, scene.strays, sorted(set(range(structure.latent_dim)) - placed)))
    rows.append(row("identity", None, scene.identities, []))
    rows.append(row("static", None, [], list(structure.static_dims)))
    return [row for row in rows if row["buttons"] or row["dims"]]


def _sheet(pictures: np.ndarray, bars: bool) -> dict[str, Any]:
    """The first `count` pictures (N, height, width, 3) as one image in rows of `across`, within `SHEET_BYTES`."""
    height, width = pictures.shape[1:3]
    # Drawings are sharper and smaller as PNG, and photographs much smaller as JPEG.
    flat = (pictures[0, 1:] == pictures[0, :-1]).sum() > 0.7 * pictures[0].size
    lossless = bars or flat or height * width <= 32 * 32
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
    if not scene.painter.bars or len(scene.painter.span) > MOST_NUMBERS:
        return []
    digits = (2 - np.floor(np.log10(scene.painter.span))).astype(int).tolist()
    rows = scene.decode(latents).reshape(len(latents), -1).tolist()
    return ["  ".join(f"{round(x, n) + 0:.12g}" for x, n in zip(row, digits, strict=True)) for row in rows]


def _caption(scene: Scene, offered: list[int], blocks: list[Block], pictured: int) -> str:
    states = math.prod(len(block.orbit.points) for block in blocks)
    closed = all(block.orbit.closed for block in blocks)
    sentences = ["Every picture is decoded from the latent beside it, which only the matrices have moved."]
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
    if scene.structure.static_dims:
        sentences.append("No action changes the static dimensions, so this is one orbit of several.")
    return " ".join([*sentences, abridged(len(offered), len(scene.labels), "action")]).strip()


def _rounded(values: np.ndarray) -> list[Any]:
    return np.round(values, 4).tolist()
