"""The latent of a world of pieces: a dimension for each place that pieces move among, and a wave for each dial."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import final

import numpy as np
from scipy.linalg import block_diag

from symfactor.algebra.abelian import invariant_factors
from symfactor.algebra.giants import is_giant
from symfactor.algebra.naming import identify
from symfactor.algebra.permutations import UNKNOWN, orbit_tables
from symfactor.algebra.representation import MOST_POINTS
from symfactor.core.candidate import Candidate
from symfactor.core.claims import Claims, identity_actions
from symfactor.core.codecs.codec import apply
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.rows import check_rows
from symfactor.core.judge.trial import Trial
from symfactor.core.statistics import affordable, evenly
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.finite.grids import dial_points, dial_turn
from symfactor.kinds.pieces.checks import check_pieces
from symfactor.kinds.pieces.codec import Coordinates, PieceCodec, Sites
from symfactor.kinds.pieces.dynamics import PieceDynamics
from symfactor.kinds.pieces.factors import Pieces
from symfactor.kinds.pieces.group.colourings import Colourings, UndecidedError
from symfactor.kinds.pieces.group.powers import inverses_of
from symfactor.kinds.pieces.group.puzzle import Cell, Moving, Puzzle, Turning
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.structure import Factor, Label


@final
@dataclass(frozen=True, eq=False)
class PieceCandidate(Candidate):
    codec: PieceCodec
    dynamics: PieceDynamics

    def check(self, findings: Findings, trial: Trial) -> None:
        check_pieces(findings, trial, self.dynamics)
        check_rows(findings, trial)
        # With every site read and every factor apart, what is left is a fault of the log, which no training mends.
        findings.is_final |= not findings.misses_state

    def partitions(self, latents: np.ndarray) -> list[np.ndarray]:
        """By the value of each site."""
        return list(apply(lambda part: self.codec.values_of(self.codec.coordinates.decode(part)), latents).T)


@dataclass(frozen=True)
class _Block:
    """A factor. Its latent shows the `numbers` (k,) of `Coordinates`: places, or the dials of the `group`."""

    actions: list[int]
    numbers: np.ndarray
    group: np.ndarray | Dials


def piece_candidate(puzzle: Puzzle, pieces: Pieces, data: TrainingData) -> Candidate:
    labels, sizes = data.labels, pieces.sizes.tolist()
    sites = Sites(data.train.shape, sizes, pieces.owners, pieces.looks.astype(float))
    cells = [*(cell for part in puzzle.mechanisms for cell in part.cells), *puzzle.statics]
    coordinates, blocks = _coordinates(puzzle, cells)
    codec = PieceCodec(sites, _reader(cells, sum(sizes)), coordinates)
    codec = replace(codec, reach=_reach(codec, data.train))
    example = codec.latents_of(pieces.values[:1])
    sources, moduli, width = coordinates.sources, coordinates.moduli, len(coordinates.cells)
    factors, matrices = [], np.tile(np.eye(len(sources)), (len(labels), 1, 1))
    for block in blocks:
        dims = np.flatnonzero(np.isin(sources, block.numbers)).tolist()
        own = _turning_matrices(block.group) if isinstance(block.group, Dials) else np.eye(len(dims))[block.group]
        matrices[np.ix_(block.actions, dims, dims)] = own
        is_known = set(pieces.open).isdisjoint(block.actions)
        factors.append(_describe(block, labels, dims, example[0, dims].astype(np.int64), is_known))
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
    return PieceCandidate(codec, dynamics, claims)


def _reader(cells: Sequence[Cell], marks: int) -> Sites:
    """Reading a cell's pattern among the marks is like reading a site's value among the columns."""
    sizes = [len(cell.patterns) for cell in cells]
    owners, looks = np.full(marks, UNKNOWN), np.zeros((max(sizes), marks))
    for number, cell in enumerate(cells):
        owners[cell.marks], looks[: len(cell.patterns), cell.marks] = number, cell.patterns
    return Sites([marks], sizes, owners, looks)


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
    return Coordinates(**{name: array.astype(np.int64) for name, array in arrays.items()}), blocks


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


def _reach(codec: PieceCodec, graph: FrameGraph) -> np.ndarray:
    frames = graph.frames(evenly(graph.frame_count, affordable((3, *graph.shape), 200, graph.frame_count)))
    # By quantiles, as a frame of an illegal row must not widen it.
    usual, high = np.quantile(apply(lambda some: codec.sizes_of(codec.leftover(some)), frames), [0.5, 0.99], axis=0)
    return high + 2 * (high - usual)
