"""The latent of a world of pieces: a dimension for each place that pieces move among, and a wave for each dial."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import block_diag

from symfactor.algebra.abelian import invariant_factors
from symfactor.algebra.giants import is_giant
from symfactor.algebra.naming import identify
from symfactor.algebra.permutations import UNKNOWN, orbit_tables
from symfactor.algebra.puzzles.colourings import Colourings, UndecidedError
from symfactor.algebra.puzzles.powers import inverses_of
from symfactor.algebra.puzzles.puzzle import Cell, Moving, Puzzle, Turning
from symfactor.algebra.puzzles.shifts import Dials
from symfactor.algebra.representation import MOST_POINTS
from symfactor.candidate import Candidate, Claims
from symfactor.data.frames import FrameGraph, chunks
from symfactor.discovery.action import GroupAction
from symfactor.discovery.embedding import Pieces
from symfactor.dynamics.pieces import PieceDynamics
from symfactor.networks.codec import Chain, apply
from symfactor.networks.pieces import Coordinates, Marks, PieceCodec, Sites
from symfactor.problem.prepared import Problem
from symfactor.realise.blocks import identity_actions
from symfactor.realise.grids import dial_points, dial_turn
from symfactor.structure import Factor, Label

REACH_VALUES, LEAST_REACH_FRAMES = 10**7, 200


@dataclass(frozen=True)
class _Block:
    """A factor. Its latent shows the `numbers` (k,) of `Coordinates`: places, or the dials of the `group`."""

    actions: list[int]
    numbers: np.ndarray
    group: np.ndarray | Dials


def piece_candidate(action: GroupAction, puzzle: Puzzle, pieces: Pieces, problem: Problem) -> Candidate:
    labels, sizes = problem.log.data.labels, pieces.sizes.tolist()
    sites = Sites(problem.log.data.observation_shape, sizes)
    sites.owners, sites.looks = torch.from_numpy(pieces.owners), torch.from_numpy(pieces.looks)
    cells = [*(cell for part in puzzle.mechanisms for cell in part.cells), *puzzle.statics]
    coordinates, blocks = _coordinates(puzzle, cells)
    codec = PieceCodec(sites, _reader(cells, sum(sizes)), coordinates)
    codec.reach = _reach(codec, problem.train)
    example = Chain([Marks(sizes), codec.cells, coordinates]).encode(torch.from_numpy(pieces.values[:1]))
    sources, moduli, width = coordinates.sources.numpy(), coordinates.moduli.numpy(), len(coordinates.cells)
    factors, matrices = [], np.tile(np.eye(len(sources)), (len(labels), 1, 1))
    for block in blocks:
        dims = np.flatnonzero(np.isin(sources, block.numbers)).tolist()
        own = _turning_matrices(block.group) if isinstance(block.group, Dials) else np.eye(len(dims))[block.group]
        matrices[np.ix_(block.actions, dims, dims)] = own
        is_known = set(pieces.open).isdisjoint(block.actions)
        factors.append(_describe(block, labels, dims, example[0, dims].numpy().astype(np.int64), is_known))
    counts = np.concatenate([coordinates.basis.diagonal(), moduli[width:]])
    points = [
        (np.flatnonzero(sources == source).tolist(), _points(counts[source], source >= width))
        for source in np.unique(sources)
    ]
    statics = sorted(set(range(len(sources))).difference(*(factor.dims for factor in factors)))
    dynamics = PieceDynamics(
        labels, matrices, cycles=moduli[sources] * (sources >= width), sizes=pieces.sizes, marks=pieces.moves
    )
    notes = dynamics.notes(factors)
    claims = Claims(factors, identity_actions(labels, [b.actions for b in blocks]), statics, [], notes, points)
    return Candidate(codec, dynamics, claims, action)


def _reader(cells: Sequence[Cell], marks: int) -> Sites:
    """Reading a cell's pattern among the marks is like reading a site's value among the columns."""
    reader = Sites([marks], [len(cell.patterns) for cell in cells])
    reader.owners.fill_(UNKNOWN)
    for number, cell in enumerate(cells):
        reader.owners[cell.marks] = number
        reader.looks[: len(cell.patterns), cell.marks] = torch.from_numpy(cell.patterns).double()
    return reader


def _coordinates(puzzle: Puzzle, cells: Sequence[Cell]) -> tuple[Coordinates, list[_Block]]:
    """Factors that turn the same cells, as the presses of Lights Out do, need coordinates that each moves alone."""
    shapes = [cell.sizes or [len(cell.patterns)] for cell in cells]
    sizes = np.concatenate(shapes)
    basis, blocks, first = np.diag(sizes), [], 0
    turns, lifts = np.zeros((len(sizes), 0), np.int64), np.zeros((0, len(sizes)), np.int64)
    for part in puzzle.mechanisms:
        own = first + np.arange(len(part.dials.sizes) if isinstance(part, Turning) else len(part.cells))
        first += len(own)
        if isinstance(part, Moving):
            blocks.append(_Block(part.actions, own, part.moves))
            continue
        basis[np.ix_(own, own)], counts = np.hsplit(part.dials.echelon()[: len(own)], [len(own)])
        for actions, dials in part.dials.factors():
            count = len(dials.sizes)
            blocks.append(_Block([part.actions[a] for a in actions], len(sizes) + len(lifts) + np.arange(count), dials))
            turns, lifts = np.pad(turns, ((0, 0), (0, count))), np.pad(lifts, ((0, count), (0, 0)))
            turns[own, -count:] = counts[:, actions] @ dials.steps % dials.sizes
            lifts[-count:, own] = dials.counts(np.eye(count))[0] @ part.dials.steps[actions] % part.dials.sizes
    moduli = np.concatenate([sizes, *(block.group.sizes for block in blocks if isinstance(block.group, Dials))])
    blocks.sort(key=lambda block: block.actions)
    moving = np.concatenate([block.numbers for block in blocks])
    shown = np.concatenate([moving, np.setdiff1d(np.flatnonzero(basis.diagonal() > 1), moving)])
    sources = shown.repeat(1 + ((shown >= len(sizes)) & (moduli[shown] > 2)))
    arrays = {
        "cells": np.arange(len(cells)).repeat([len(shape) for shape in shapes]),
        "strides": np.concatenate([np.prod(shape) // np.cumprod(shape) for shape in shapes]),
        "basis": np.hstack([basis, turns]),
        "moduli": moduli,
        "lifts": lifts,
        "sources": sources,
        "is_sine": np.diff(sources, prepend=-1) == 0,
    }
    coordinates = Coordinates(len(sizes), len(lifts), len(sources))
    coordinates.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return coordinates, blocks


def _points(count: int, is_dial: bool) -> np.ndarray:
    return dial_points(np.arange(count), count, [1]) if is_dial else np.arange(float(count))[:, None]


def _turning_matrices(dials: Dials) -> np.ndarray:
    """(m, k, k): a rotation for each dial, or a sign for one of two positions."""
    return np.array([block_diag(*map(dial_turn, steps, dials.sizes, dials.sizes == 2)) for steps in dials.steps])


def _describe(block: _Block, labels: Sequence[Label], dims: list[int], example: np.ndarray, is_known: bool) -> Factor:
    """A wrong guess at one move makes quite another group, so none is named unless it `is_known`."""
    actions, group = [labels[action] for action in block.actions], block.group
    if not is_known:
        return Factor(actions, dims)
    states: int | None = None
    if isinstance(group, Dials):
        name: str | None = "x".join(f"C{size}" for size in invariant_factors(group.sizes.tolist()))
        order = states = group.order
        moves = group.moves()
    else:
        colourings, moves = Colourings(group, example), group
        name = _name(moves, order := colourings.chain.order)
        with suppress(UndecidedError):
            states = colourings.count(example)
    orders, words = inverses_of(moves)
    return Factor(actions, dims, name, order, states, orders, [[actions[step] for step in word] for word in words])


def _name(moves: np.ndarray, order: int) -> str | None:
    if order <= MOST_POINTS:
        return identify(moves)[0]
    named = (identify(table) for _, table in orbit_tables(moves) if is_giant(table))
    return next((name for name, size in named if size == order), None)


def _reach(codec: PieceCodec, graph: FrameGraph) -> torch.Tensor:
    shape = graph.data.observation_shape
    frames = np.arange(
        0, graph.frame_count, graph.frame_count // max(LEAST_REACH_FRAMES, REACH_VALUES // math.prod(shape)) + 1
    )
    sizes = [
        apply(lambda some: codec.sizes_of(codec.leftover(some)), graph.frames(frames[part]))
        for part in chunks(len(frames), shape)
    ]
    # By quantiles, as a frame of an illegal row must not widen it.
    usual, high = np.quantile(np.concatenate(sizes), [0.5, 0.99], axis=0)
    return torch.from_numpy(high + 2 * (high - usual))
