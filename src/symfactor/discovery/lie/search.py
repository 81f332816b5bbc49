"""Step 1 for continuous actions: search a space of functions for lines, circles and spins, with no training."""

from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np
from scipy.linalg import eigh, qr
from scipy.spatial import KDTree

from symfactor.algebra.lie_blocks import Block, Circle, Shift, Still
from symfactor.discovery.lie.rates import refit
from symfactor.discovery.lie.space import FunctionSpace, Moves, half_whitened
from symfactor.discovery.lie.spins import FoundSpin, find_spin
from symfactor.discovery.lie.waves import (
    GENTLE_RATE,
    LEAST_GAIN,
    Wave,
    follow,
    probes,
    separated,
    with_fundamentals,
)

CLEAN_GAIN = 0.99
WIDEST_GAP = 0.02
MOST_SPIN_TRIALS = 24
MOST_STATIC = 6


@dataclass(frozen=True)
class Line:
    """A real function with u(x') = u(x) + rates·θ: its rates (n,), its positions (F,) and its gain."""

    rates: np.ndarray
    positions: np.ndarray
    gain: float


def search(space: FunctionSpace, features: np.ndarray, moves: Moves) -> list[Block]:
    """The blocks that the space holds. `features` (F, q) are the frames' principal components, `moves` the whole log."""
    points = half_whitened(features[:, :64])
    distances = np.square(points[space.fitted.targets] - points[space.fitted.sources]).sum(1)
    likeness = np.exp(-distances / (distances.mean() or 1.0))
    lines = _lines(space)
    waves, rough = _waves(space, lines, likeness, moves)
    spins = _spins(space, [*lines, *waves], rough, likeness)
    for spin in spins:
        lines = [line for line in lines if not _outdone(line, spin)]
        waves = [wave for wave in waves if not _outdone(wave, spin)]
    lines, waves = _lines_or_circles(space, lines, waves)
    blocks: list[Block] = [*_abelian_blocks(space, lines, waves), *(spin.block for spin in spins)]
    blocks = [refit(block, space.fitted[:4000]) for block in blocks]
    blocks = [block for block in blocks if block.columns]
    return [*blocks, *_static_blocks(space, features, blocks)]


def closes(block: Circle, moves: Moves) -> bool:
    """Whether the moves sweep the whole circle. If they leave a gap, a line would explain them as well."""
    turns = (moves.steps @ block.rates)[:, 0] / (2 * np.pi)
    starts = (block.angles[moves.sources] / (2 * np.pi) + turns.clip(None, 0)) % 1
    order = np.argsort(starts)
    starts, ends = starts[order], (starts + np.abs(turns))[order]
    reached = np.maximum.accumulate(np.concatenate([[ends.max() - 1], ends[:-1]]))
    return bool((starts - reached).max() < WIDEST_GAP)


def _lines(space: FunctionSpace) -> list[Line]:
    """Canonical correlation of the functions' changes with the steps. On a closed circle there is none."""
    steps, held = space.fitted.steps, space.held
    spreads, axes = eigh(steps.T @ steps / len(steps))
    white = axes[:, spreads > 1e-9] / np.sqrt(spreads[spreads > 1e-9])
    weights, _, mixes = np.linalg.svd((space.after - space.before).T @ (steps @ white), full_matrices=False)
    lines = []
    for weight, rates in zip(weights.T, mixes @ white.T, strict=True):
        positions = space.values @ weight
        motions = steps @ rates
        positions *= motions @ motions / (motions @ (positions[space.fitted.targets] - positions[space.fitted.sources]))
        lines.append(Line(rates, positions, held.gain(positions, positions[held.sources] + held.steps @ rates)))
    return [line for line in lines if line.gain > LEAST_GAIN]


def _waves(
    space: FunctionSpace, lines: list[Line], likeness: np.ndarray, moves: Moves
) -> tuple[list[Wave], np.ndarray]:
    """Independent waves that close, and each column's rough rate (n,), which is 0 where it has none."""
    count = space.fitted.steps.shape[1]
    known = [line.rates for line in lines if line.gain > CLEAN_GAIN]
    waves: list[Wave] = []
    rough = np.zeros(count)
    for gently in (True, False):
        for column, unit in enumerate(np.eye(count)):
            if not space.fitted.steps[:, column].any():
                continue
            for rates in [GENTLE_RATE * unit] if gently else probes(column, space.fitted, likeness):
                if _outside(unit, known) < 0.05:
                    break
                wave = follow(space, rates) if _outside(rates, known) > 0.05 else None
                if wave and not rough[column]:
                    rough[column] = abs(wave.rates[column])
                if wave and _outside(wave.rates, known) > 0.1 and closes(Circle.at(wave.rates, wave.angles), moves):
                    waves.append(wave)
                    known.append(wave.rates)
    return waves, rough


def _spins(space: FunctionSpace, rivals: list[Line | Wave], rough: np.ndarray, likeness: np.ndarray) -> list[FoundSpin]:
    """Spins among the columns that no line or wave explains cleanly. A spin must explain them clearly better."""
    gains = np.zeros(len(rough))
    for rival in rivals:
        gains = np.where(np.abs(rival.rates) > 0.3 * np.abs(rival.rates).max(), np.maximum(gains, rival.gain), gains)
    open_columns = [int(i) for i in np.argsort(gains) if gains[i] < CLEAN_GAIN and space.fitted.steps[:, i].any()]
    # Columns with neither a rate nor a gain are most likely dead, and so come last.
    open_columns.sort(key=lambda column: not rough[column])
    spins: list[FoundSpin] = []
    trials = chain(combinations(open_columns, 3), combinations(open_columns, 2))
    unclaimed = (list(trial) for trial in trials if not any(_claims(spin, trial).any() for spin in spins))
    for columns in islice(unclaimed, MOST_SPIN_TRIALS):
        spin = find_spin(space, columns, rough[columns] if rough[columns].all() else None, likeness)
        if spin and 1 - spin.gain < 0.5 * (1 - gains[_claims(spin, range(len(gains)))].mean()):
            spins.append(spin)
    return spins


def _claims(spin: FoundSpin, columns: range | tuple[int, ...]) -> np.ndarray:
    strengths = np.linalg.norm(spin.block.rates, axis=1)
    return strengths[list(columns)] > 0.1 * strengths.max()


def _outdone(rival: Line | Wave, spin: FoundSpin) -> bool:
    inside = np.square(rival.rates[_claims(spin, range(len(rival.rates)))]).sum() / np.square(rival.rates).sum()
    return inside > 0.3 and rival.gain < spin.gain


def _lines_or_circles(space: FunctionSpace, lines: list[Line], waves: list[Wave]) -> tuple[list[Line], list[Wave]]:
    """Settle the directions that have both: a line carries waves at every rate, and a circle cut open is a rough line."""
    for line in sorted(lines, key=lambda line: line.gain):
        others = [other.rates for other in lines if other is not line]
        along = [
            wave for wave in waves if _outside(wave.rates, [*others, line.rates]) < 0.3 < _outside(wave.rates, others)
        ]
        if any(1 - wave.gain < 0.3 * (1 - line.gain) for wave in along):
            lines = [other for other in lines if other is not line]
    known, kept = [line.rates for line in lines], []
    for wave in sorted(waves, key=lambda wave: -wave.gain):
        if _outside(wave.rates, known) > 0.1:
            known.append(wave.rates)
            kept.append(wave)
    return lines, kept


def _abelian_blocks(space: FunctionSpace, lines: list[Line], waves: list[Wave]) -> list[Block]:
    """Lines and circles that each involve as few columns as they can."""
    blocks: list[Block] = []
    waves = with_fundamentals(space, waves)
    if lines:
        rates, positions = np.stack([line.rates for line in lines]), np.stack([line.positions for line in lines])
        pivots = qr(rates, pivoting=True)[2][: len(lines)]
        positions, rates = np.linalg.solve(rates[:, pivots], positions), np.linalg.solve(rates[:, pivots], rates)
        waves = [Wave(w.rates - w.rates[pivots] @ rates, w.angles - w.rates[pivots] @ positions, w.gain) for w in waves]
        for rate, position in zip(rates, positions, strict=True):
            blocks.append(
                Shift.at(rate[:, None] / position.std(), (position - position.mean())[:, None] / position.std())
            )
    return [*blocks, *(Circle.at(wave.rates, wave.angles) for wave in separated(waves))]


def _static_blocks(space: FunctionSpace, features: np.ndarray, blocks: list[Block]) -> list[Block]:
    """The fewest functions that tell orbits apart: they change far less than any block does."""
    held = space.held

    def slowness(values: np.ndarray) -> np.ndarray:
        return np.square(values[held.targets] - values[held.sources]).mean(0) / (values.var(0) + 1e-30)

    limit = 0.05 * min([1.0, *(np.nanmax(slowness(block.latents)) for block in blocks)])
    slow = space.values[:, np.flatnonzero(space.slowness < limit)].astype(float)
    slow = slow[:, slowness(slow) < limit]
    if not slow.size:
        return []
    # Ordered by how much of the observation they show, the smooth functions come first.
    slow = np.linalg.qr(slow - slow.mean(0))[0] * np.sqrt(len(slow))
    mixes, shown, _ = np.linalg.svd(slow.T @ features / len(slow), full_matrices=False)
    kept: list[np.ndarray] = []
    for values in (slow @ mixes[:, shown**2 > 1e-3]).T:
        if len(kept) < MOST_STATIC and not (kept and _follows(values, np.stack(kept, 1))):
            kept.append(values)
    return [Still(np.zeros((held.steps.shape[1], 0)), np.stack(kept, 1))] if kept else []


def _follows(values: np.ndarray, known: np.ndarray) -> bool:
    """Whether the values (F,) are a function of the known ones (F, k), even when those are a little blurred."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(values))[:2000]
    blurred = known[chosen] + 0.03 * rng.standard_normal(known[chosen].shape)
    nearest = KDTree(blurred).query(blurred, 2)[1][:, 1]
    return bool(np.square(values[chosen] - values[chosen[nearest]]).mean() < 0.1)


def _outside(vector: np.ndarray, span: list[np.ndarray]) -> float:
    """The sine of the angle between a vector (n,) and the span of others."""
    basis = np.reshape(span, (-1, len(vector))).T
    return float(np.linalg.norm(vector - basis @ np.linalg.lstsq(basis, vector)[0]) / (np.linalg.norm(vector) or 1.0))
