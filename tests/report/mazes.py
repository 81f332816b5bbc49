"""Groups with exceptions, made by hand from a drawing, so that every wall is known."""

import itertools
from dataclasses import replace

import numpy as np
from report import toys
from scipy.linalg import block_diag

from symfactor.kinds.lattice.chart import Chart, Kind, Source
from symfactor.kinds.lattice.dynamics import TabularDynamics
from symfactor.structure import Exceptions, Factor, Part, Structure

# `#` is solid, `T` terminal, `J` sends whoever enters it to the first cell, and `D` opens when the dial is at 0.
ROOM = ["..#.", ".D..", "J..T"]
SQUARE = [(1, 0), (0, 1), (-1, 0), (0, -1)]
HEXAGON = [(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]


def maze(drawing=ROOM, dial=3, names=("right", "down", "left", "up"), shape=(12,)):
    """Two axes beside a dial. The latent is (y, 1, x, 1, cos, sin), so the coordinates are y, x and the dial."""
    matrices = {
        name: block_diag([[1, y], [0, 1]], [[1, x], [0, 1]], np.eye(2))
        for name, (x, y) in zip(names, SQUARE, strict=True)
    }
    matrices["turn"] = block_diag(np.eye(4), toys.turn(1 / dial))
    factors = [
        Factor(list(names[1::2]), [0, 1], "Z", None, len(drawing)),
        Factor(list(names[::2]), [2, 3], "Z", None, len(drawing[0])),
        Factor(["turn"], [4, 5], f"C{dial}", dial, dial),
    ]
    shifts = {name: [(y, x, 0)] * dial for name, (x, y) in zip(names, SQUARE, strict=True)} | {
        "turn": [(0, 0, 1)] * dial
    }
    return _charted(drawing, factors, matrices, shifts, lambda y, x, k: [y, 1, x, 1, *toys.turn(k / dial)[:, 0]], shape)


def steered(drawing=ROOM, ways=SQUARE):
    """An agent that turns and goes forward. The latent is (y, x) and the heading, one-hot."""
    count = len(ways)
    forward = np.eye(2 + count)
    forward[:2, 2:] = np.transpose(ways)[::-1]
    matrices = {"forward": forward, "turn": block_diag(np.eye(2), np.roll(np.eye(count), 1, 0))}
    parts = [
        Part("y", "Z", [0], len(drawing), [0, 0], [[y, 0] for _, y in ways]),
        Part("x", "Z", [1], len(drawing[0]), [1, 0], [[x, 0] for x, _ in ways]),
        Part("heading", f"C{count}", list(range(2, 2 + count)), count, [0, 1]),
    ]
    factor = Factor(list(matrices), list(range(2 + count)), f"ZxZ:C{count}", parts=parts)
    shifts = {"forward": [(y, x, 0) for x, y in ways], "turn": [(0, 0, 1)] * count}
    return _charted(drawing, [factor], matrices, shifts, lambda y, x, k: [y, x, *np.eye(count)[k]], (12,))


def _charted(drawing, factors, matrices, shifts, latent, shape):
    signs = {(y, x): sign for y, line in enumerate(drawing) for x, sign in enumerate(line)}
    count = len(shifts["turn"])
    states = [(*cell, k) for cell, k in itertools.product(signs, range(count)) if signs[cell] not in "#J"]
    number, labels = {state: index for index, state in enumerate(states)}, sorted(matrices, key=str)

    def outcome(label, y, x, k):
        down, across, turn = shifts[label][k]
        sign = signs.get((y + down, x + across), "#")
        if sign == "#" or (sign == "D" and k and not turn):
            return number[y, x, k], Kind.BLOCKED
        if sign == "J":
            return number[0, 0, k], Kind.JUMP
        return number[y + down, x + across, (k + turn) % count], Kind.GROUP

    moves, kinds = np.array([[outcome(label, *state) for state in states] for label in labels]).transpose(2, 0, 1)
    is_end = np.array([signs[state[:2]] == "T" for state in states])
    sources = np.where(is_end, Source.ASSUMED, Source.LOGGED) * np.ones_like(moves)
    kinds[:, is_end] = np.where(kinds[:, is_end] == Kind.GROUP, Kind.GROUP, Kind.UNCHARTED)
    zeros, latents = np.zeros(len(states), int), np.array([latent(*state) for state in states], float)
    slips = np.eye(len(labels), len(labels) + 1)
    chart = Chart(
        latents, np.array(states), zeros, zeros + 1, zeros > 0, moves, kinds, sources, 0 * moves - is_end, slips
    )
    dynamics = TabularDynamics(labels, np.stack([matrices[label] for label in labels]).astype(float), chart=chart)
    exceptions = Exceptions(int((kinds == Kind.BLOCKED).sum()), int((kinds == Kind.JUMP).sum()))
    structure = Structure("not-a-group", ["Some moves are blocked."], latents.shape[1], factors)
    actions = np.random.default_rng(0).integers(len(labels), size=(20, 4))
    return toys.around(replace(structure, explained=True, exceptions=exceptions), dynamics, latents[0], actions, shape)
