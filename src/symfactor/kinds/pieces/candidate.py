"""The model of a world of pieces, and the checks of its claims, which cannot list and compare its states.

The latent has a dimension for each place that pieces move among, and a wave for each dial.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import final

import numpy as np
from scipy.linalg import block_diag

from symfactor.algebra.abelian import invariant_factors
from symfactor.algebra.decomposition import commuting_clusters
from symfactor.algebra.naming import identify, is_giant
from symfactor.algebra.permutations import UNKNOWN, orbit_tables
from symfactor.algebra.representation import MOST_POINTS
from symfactor.core.candidate import Candidate
from symfactor.core.claims import Claims, ask_for_more, identity_actions
from symfactor.core.codecs.codec import apply
from symfactor.core.judge import limits
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.log import check_each_action_is_tested
from symfactor.core.judge.rows import check_rows
from symfactor.core.judge.trial import Trial
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.states.noise import ROUNDING
from symfactor.core.statistics import affordable, evenly, outlier_limit
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.finite.blocks import described
from symfactor.kinds.finite.grids import dial_points, dial_turn
from symfactor.kinds.pieces.codec import Coordinates, PieceCodec, Sites
from symfactor.kinds.pieces.dynamics import PieceDynamics
from symfactor.kinds.pieces.factors import Cell, Mechanism
from symfactor.kinds.pieces.group.colourings import Colourings, UndecidedError
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.kinds.pieces.reading.reading import Reading
from symfactor.structure import Factor, Label, quoted

MOST_CLUSTERS = 6


@final
@dataclass(frozen=True, eq=False)
class PieceCandidate(Candidate):
    codec: PieceCodec
    dynamics: PieceDynamics

    def check(self, findings: Findings, trial: Trial) -> None:
        _check_pieces(findings, trial, self.dynamics)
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


def piece_candidate(
    mechanisms: list[Mechanism], statics: list[Cell], reading: Reading, data: TrainingData
) -> Candidate:
    labels, pieces = data.labels, reading.pieces
    cells = [*(cell for mechanism in mechanisms for cell in mechanism.cells), *statics]
    coordinates, blocks = _coordinates(mechanisms, cells)
    sites = _nearest_look([(site.columns, site.looks) for site in pieces.sites], reading.usual, data.train.shape)
    # Reading a cell's pattern among the marks is like reading a site's value among the columns.
    unmarked = np.zeros(pieces.sizes.sum())
    codec = PieceCodec(
        sites, _nearest_look([(c.marks, c.patterns) for c in cells], unmarked, [len(unmarked)]), coordinates
    )
    codec = replace(codec, reach=_reach(codec, data.train))
    example = codec.latents_of(pieces.values[:1])
    sources, moduli, width = coordinates.sources, coordinates.moduli, len(coordinates.cells)
    factors, matrices = [], np.tile(np.eye(len(sources)), (len(labels), 1, 1))
    for block in blocks:
        dims = np.flatnonzero(np.isin(sources, block.numbers)).tolist()
        own = _turning_matrices(block.group) if isinstance(block.group, Dials) else np.eye(len(dims))[block.group]
        matrices[np.ix_(block.actions, dims, dims)] = own
        is_known = not pieces.is_open[block.actions].any()
        factors.append(_describe(block, labels, dims, example[0, dims].astype(np.int64), is_known))
    counts = np.concatenate([coordinates.basis.diagonal(), moduli[width:]])
    points = [
        (np.flatnonzero(sources == source).tolist(), _points(counts[source], source >= width))
        for source in np.unique(sources)
    ]
    static_dims = sorted(set(range(len(sources))).difference(*(factor.dims for factor in factors)))
    dynamics = PieceDynamics(
        labels, matrices, cycles=moduli[sources] * (sources >= width), sizes=pieces.sizes, marks=pieces.moves
    )
    notes = dynamics.notes(factors)
    claims = Claims(factors, identity_actions(labels, [b.actions for b in blocks]), static_dims, [], notes, points)
    return PieceCandidate(codec, dynamics, claims)


def _nearest_look(sites: list[tuple[np.ndarray, np.ndarray]], usual: np.ndarray, shape: Sequence[int]) -> Sites:
    """For each site's columns (c,) and looks (k, c), and the `usual` (D,) look of the other columns."""
    sizes = [len(own) for _, own in sites]
    owners, looks = np.full(len(usual), UNKNOWN), np.tile(usual, (max(sizes), 1))
    for number, (columns, own) in enumerate(sites):
        owners[columns], looks[: len(own), columns] = number, own
    return Sites(shape, sizes, owners, looks)


def _coordinates(mechanisms: list[Mechanism], cells: Sequence[Cell]) -> tuple[Coordinates, list[_Block]]:
    """Factors that turn the same cells, as the presses of Lights Out do, need coordinates that each moves alone."""
    shapes = [cell.sizes or [len(cell.patterns)] for cell in cells]
    sizes = np.concatenate(shapes)
    basis, blocks, first = np.diag(sizes), [], 0
    turns, lifts = np.zeros((len(sizes), 0), np.int64), np.zeros((0, len(sizes)), np.int64)
    for part in mechanisms:
        own = first + np.arange(len(part.group.sizes) if isinstance(part.group, Dials) else len(part.cells))
        first += len(own)
        if not isinstance(part.group, Dials):
            blocks.append(_Block(part.actions, own, part.group))
            continue
        basis[np.ix_(own, own)], counts = np.hsplit(part.group.echelon()[: len(own)], [len(own)])
        for actions, dials in part.group.factors():
            count = len(dials.sizes)
            blocks.append(_Block([part.actions[a] for a in actions], len(sizes) + len(lifts) + np.arange(count), dials))
            turns, lifts = np.pad(turns, ((0, 0), (0, count))), np.pad(lifts, ((0, count), (0, 0)))
            turns[own, -count:] = counts[:, actions] @ dials.steps % dials.sizes
            lifts[-count:, own] = dials.counts(np.eye(count))[0] @ part.group.steps[actions] % part.group.sizes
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
    return described(moves, actions, dims, name, order, states)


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


def _check_pieces(findings: Findings, trial: Trial, dynamics: PieceDynamics) -> None:
    """The rows bear out the matrices. These must make the groups that are stated, and each action must be tested."""
    data, labels = trial.data, dynamics.labels
    counts = np.bincount(data.train.actions, minlength=len(labels))
    if thin := np.flatnonzero(counts < limits.LEAST_TRANSITIONS).tolist():
        findings.doubts.append(ask_for_more(labels, thin, "shows too little of what they do"))
    if not data.is_table:
        check_each_action_is_tested(findings, trial)
    _check_frames(findings, trial)
    latent = trial.encode(data.train.frames(slice(1)))[0]
    for factor in trial.claims.factors:
        if factor.order is None:
            continue
        group, colouring = dynamics.group_of(factor), np.rint(latent[factor.dims]).astype(np.int64)
        order = group.order if isinstance(group, Dials) else Colourings(group, colouring).chain.order
        doubt = f"The matrices of {quoted(factor.actions)} do not make a group of the stated order."
        findings.require("orders that the matrices do not give", order != factor.order, 0, doubt)
        if len(group.factors()) > 1 if isinstance(group, Dials) else _may_split(factor, group, colouring):
            findings.misses_state = True
            findings.doubts.append(
                f"{quoted(factor.actions)} may be several factors that move the same pieces, and this model does not "
                "separate them."
            )


def _check_frames(findings: Findings, trial: Trial) -> None:
    """Any frame is read as some pieces. One that is drawn far worse than the rest shows none, and excuses no row."""
    graph = trial.graph
    errors = np.concatenate([np.square(trial.leftover(frames)).sum(1) for frames in graph.frame_chunks()])
    # One false alarm among all the frames would refuse the log.
    is_strange = errors > 2 * outlier_limit(errors) - np.median(errors) + ROUNDING**2
    rows = graph.rows[is_strange[graph.sources] | is_strange[graph.targets]].tolist()
    if findings.fails("transitions with a frame that shows no known pieces", len(rows), 0):
        message = (
            f"In {len(rows):,} of {len(graph.rows):,} different transitions (rows {quoted(rows[:EXAMPLES])}), an "
            "observation shows something that no other does, such as a piece that does not exist."
        )
        findings.protest(Contradiction(message, rows[:EXAMPLES]))


def _may_split(factor: Factor, moves: np.ndarray, colouring: np.ndarray) -> bool:
    """Whether the states are the product of those of two sets of actions that commute, or that is not ruled out."""
    if len(clusters := commuting_clusters(moves)) == 1:
        return False
    if len(clusters) > MOST_CLUSTERS:
        return True
    for size in range(1, len(clusters) // 2 + 1):
        for chosen in combinations(clusters, size):
            halves = moves[np.concatenate(chosen)], np.delete(moves, np.concatenate(chosen), 0)
            try:
                states = math.prod(Colourings(half, colouring).count(colouring) for half in halves)
            except UndecidedError:
                return True
            if factor.states in (None, states):
                return True
    return False
