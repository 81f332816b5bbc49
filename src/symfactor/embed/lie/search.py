"""Step 1 for continuous actions: search a space of functions for lines, circles, spins and poses."""

from collections.abc import Iterable, Sequence
from itertools import chain, combinations, islice
from typing import TypeVar

import numpy as np

from symfactor.algebra.lie_blocks import Block, Circle, Pose, Still
from symfactor.algebra.lie_partition import WIDEST_GAP, widest_gap
from symfactor.discovery.rates import refit
from symfactor.embed.lie.lines import Line, by_columns, find_lines
from symfactor.embed.lie.poses import find_pose, plain_headings
from symfactor.embed.lie.space import FunctionSpace, half_whitened, is_function_of, unturned
from symfactor.embed.lie.spins import FoundSpin, find_spin
from symfactor.embed.lie.stops import cut_at_a_gap, find_stopped, without
from symfactor.embed.lie.waves import (
    GENTLE_RATE,
    LADDER,
    LEAST_GAIN,
    Wave,
    best_of_its_winding,
    follow,
    purified,
    separated,
    spectral_peaks,
    subharmonics,
    with_fundamentals,
)
from symfactor.problem.moves import Moves

EXACT_GAIN = 0.998
CLEAN_GAIN = 0.99
SHARP_GAIN = 0.97
GOOD_GAIN = 0.85
ROUGH_GAIN = 0.6
MOST_SPIN_TRIALS = 24
PATIENCE = 300
"""The work of a `FunctionSpace` after which the search for waves, or for spins, gives up if it has found no more."""
MOST_STATIC = 6
ONE_WAY = 0.5
"""A mean step, in typical steps."""
LEAST_SHARE = 0.08
"""A weaker effect of a column is left for the trained encoder to find."""


Found = TypeVar("Found", Line, Wave)


def search(
    functions: np.ndarray, features: np.ndarray, moves: Moves, fitted: Moves, held: Moves, *, stops: bool = True
) -> list[Block]:
    """The blocks in the span of the `functions` (F, p), or of their products with the circles that those give.

    `features` (F, q) are the frames' principal components. `fitted` and `held` divide the log's `moves`.
    Without `stops`, every line is endless.
    """

    def explained(blocks: list[Block]) -> float:
        """How many directions of the action the blocks account for, each by its gain."""
        return sum(np.linalg.matrix_rank(block.rates) * gain_of(block, held) for block in blocks if block.columns)

    blocks = _blocks(FunctionSpace(functions, fitted, held), features, moves, stops)
    for _ in range(2):
        circles = [block.heading if isinstance(block, Pose) else block for block in blocks]
        angles = [block.angles for block in circles if isinstance(block, Circle) and gain_of(block, held) > 0.95]
        hinges = [b for b in blocks if isinstance(b, Circle) and gain_of(b, held) < CLEAN_GAIN]
        more = [positions for hinge in hinges for positions in cut_at_a_gap(hinge.angles)]
        if angles and not _spans([r for b in blocks if gain_of(b, held) > SHARP_GAIN for r in b.rates.T], moves):
            more.append(unturned(features, angles, functions.shape[1] // 2))
        if not more:
            break
        others = _blocks(FunctionSpace(np.concatenate([functions, *more], 1), fitted, held), features, moves, stops)
        if explained(others) < explained(blocks) + 0.01:
            break
        blocks = others
    return blocks


def _spans(rates: list[np.ndarray], moves: Moves) -> bool:
    """Whether the rates, each (n,), leave no direction of the action open."""
    return all(_outside(column, rates) < 0.1 for column in np.eye(moves.steps.shape[1])[moves.steps.any(0)])


def gain_of(block: Block, held: Moves) -> float:
    """That of a pose is the lesser of its place's and its heading's."""
    predicted = block.predicted(held.sources, held.steps)
    pieces = [slice(2), slice(2, 4)] if isinstance(block, Pose) else [slice(None)]
    return min(held.gain(block.latents[:, piece], predicted[:, piece]) for piece in pieces)


def _blocks(space: FunctionSpace, features: np.ndarray, moves: Moves, stops: bool) -> list[Block]:
    points = half_whitened(features[:, :64])
    distances = np.square(points[space.fitted.targets] - points[space.fitted.sources]).sum(1)
    likeness = np.exp(-distances / (distances.mean() or 1.0))
    if not len(space.slowness):
        return []
    stopped, lines = _lines(space, moves, stops)
    found, rough, spins = _waves_and_clear_spins(space, [*stopped, *lines], likeness, moves)
    lines += [line for line in found if isinstance(line, Line)]
    lines = [*stopped, *_independent(lines, [line.rates for line in stopped])]
    # A line carries waves at any rate, which must not be mixed into the true ones.
    waves = [wave for wave in found if isinstance(wave, Wave)]
    waves = separated(_independent(waves, [line.rates for line in lines if line.gain > EXACT_GAIN]), space.held)
    known: list[Line | Wave] = [*lines, *waves]
    headings = plain_headings(features, space.fitted, space.held)
    sharp = [one.rates for one in known if one.gain > SHARP_GAIN]
    if not _spans([*sharp, *(rates for spin in spins for rates in spin.block.rates.T)], moves):
        headings += _headings(space, [wave for wave in found if isinstance(wave, Wave)])
    if _may_be_laps(space.fitted):
        best = _independent([wave for wave in found if isinstance(wave, Wave)], [])
        headings += [best_of_its_winding(space, wave) for wave in best[:1]]
    poses = _poses(space, [wave for wave in headings if _cut_open(wave, moves, space.held) is wave], known)
    for pose in poses:
        lines = [line for line in lines if not _is_inside(line, pose) or _counts_turns(line, pose)]
        waves = [wave for wave in waves if not _is_inside(wave, pose)]
    taken = [column for pose in poses for column in pose.columns]
    spins = [spin for spin in spins if not _claims(spin, taken).any()]
    spins += _spins(space, [*lines, *waves], rough, likeness, [*taken, *_claimed(spins)], MOST_SPIN_TRIALS)
    for spin in spins:
        lines = [line for line in lines if not _outdone(line, spin)]
        waves = [wave for wave in waves if not _outdone(wave, spin)]
    lines, waves = _lines_or_circles(space, lines, waves)
    blocks: list[Block] = [*_abelian_blocks(space, lines, waves), *(spin.block for spin in spins), *poses]
    blocks = [refit(block, space.fitted[:4000], LEAST_SHARE) for block in blocks]
    blocks = [block for block in blocks if gain_of(block, space.held) > LEAST_GAIN]
    return [*blocks, *_static_blocks(space, features, blocks)]


def _lines(space: FunctionSpace, moves: Moves, stops: bool) -> tuple[list[Line], list[Line]]:
    """The lines with stops, and the others."""
    rough, fitted = find_lines(space, moves), space.fitted
    stopped = find_stopped(space, [line for line in rough if line.gain > LEAST_GAIN / 2], moves) if stops else []
    stopped = _independent([line for line in stopped if line.gain > ROUGH_GAIN], [])
    lines = []
    for line in rough if stopped else []:
        missed = line.positions[fitted.targets] - line.positions[fitted.sources] - fitted.steps @ line.rates
        lines.append(Line.scored(*without(stopped, line.rates, line.positions, missed, fitted), moves, space.held))
    return stopped, _independent(lines or rough, [line.rates for line in stopped])


def _may_be_laps(moves: Moves) -> bool:
    """Whether a few columns mostly move one way."""
    return 1 < moves.steps.shape[1] <= 3 and float(np.linalg.norm(moves.steps.mean(0))) > ONE_WAY


def _headings(space: FunctionSpace, waves: list[Wave]) -> list[Wave]:
    """The good waves, as exact as they can be made, and those of which they may be harmonics."""
    waves = [purified(space, wave) for wave in _independent(waves, []) if wave.gain > ROUGH_GAIN]
    good = separated([wave for wave in waves if wave.gain > GOOD_GAIN], space.held)
    return [*good, *(slower for wave in good for slower in subharmonics(space, wave))]


def _poses(space: FunctionSpace, headings: list[Wave], rivals: list[Line | Wave]) -> list[Pose]:
    """The best poses with columns of their own, whose places no line or wave explains far better."""
    good = (Circle.at(wave.rates, wave.angles) for wave in headings if wave.gain > ROUGH_GAIN)
    circles = (refit(circle, space.fitted[:4000], LEAST_SHARE) for circle in good)
    found = (find_pose(space, circle, LEAST_SHARE) for circle in circles if circle.columns)
    poses: list[Pose] = []
    for pose in sorted(filter(None, found), key=lambda pose: -pose.gain - gain_of(pose.block.heading, space.held)):
        turns = pose.block.rates[:, 2]
        driven = [one for one in rivals if _is_inside(one, pose.block) and _outside(one.rates, [turns]) > 0.5]
        is_apart = all(set(other.columns).isdisjoint(pose.block.columns) for other in poses)
        # Along a lap that is always driven alike, the distance passes for a circle of its own.
        if is_apart and all(1 - pose.gain < 2 * (1 - rival.gain) for rival in driven):
            poses.append(pose.block)
    return poses


def _is_inside(rival: Line | Wave, pose: Pose) -> bool:
    return _outside(rival.rates, list(pose.rates.T)) < 0.3


def _counts_turns(line: Line, pose: Pose) -> bool:
    """Whether it is the heading, never wrapped. No function of the pose alone is a line along that."""
    return line.gain > SHARP_GAIN and not line.has_stops and _outside(line.rates, [pose.rates[:, 2]]) < 0.1


def _cut_open(wave: Wave, moves: Moves, held: Moves) -> Line | Wave:
    """The wave if it closes, and else the line that it bends."""
    width, middle = widest_gap(wave.angles[moves.sources], moves.steps @ wave.rates)
    if width < WIDEST_GAP:
        return wave
    return Line.scored(wave.rates, (wave.angles - 2 * np.pi * middle) % (2 * np.pi), moves, held)


def _independent(candidates: list[Found], known: list[np.ndarray]) -> list[Found]:
    """The best candidates whose rates lie outside the span of the known ones and of one another."""
    kept: list[Found] = []
    # A high harmonic moves so far that even a large error is a small share, so the error itself counts too.
    for candidate in sorted(candidates, key=lambda one: (1 - one.gain) * min(1.0, float(np.linalg.norm(one.rates)))):
        if candidate.gain > LEAST_GAIN and _is_new(candidate, [*known, *(other.rates for other in kept)]):
            kept.append(candidate)
    return kept


def _waves_and_clear_spins(
    space: FunctionSpace, lines: list[Line], likeness: np.ndarray, moves: Moves
) -> tuple[list[Line | Wave], np.ndarray, list[FoundSpin]]:
    """The waves, cut open where they do not close, each column's rough rate (n,) or else 0, and spins that are plain.

    The columns of a spin have no good wave, so the long search for one is spared them.
    """
    count = space.fitted.steps.shape[1]
    known = [line.rates for line in lines if line.gain > CLEAN_GAIN]
    found: list[Line | Wave] = []
    rough = np.zeros(count)

    def is_open(column: int) -> bool:
        return _outside(np.eye(count)[column], known) >= 0.05

    def follow_all(starts: Iterable[tuple[int, np.ndarray]]) -> None:
        last_find = space.work
        for column, rates in starts:
            if space.work > last_find + PATIENCE:
                break
            if is_open(column) and _outside(rates, known) > 0.05 and (wave := follow(space, rates)):
                rough[column] = rough[column] or abs(wave.rates[column])
                found.append(_cut_open(wave, moves, space.held))
                if found[-1].gain > GOOD_GAIN and _is_new(wave, known):
                    known.append(wave.rates)
                    last_find = space.work

    # Every column's likeliest rates come before any column's long shots.
    columns = np.flatnonzero(space.fitted.steps.any(0)).tolist()
    follow_all((column, GENTLE_RATE * np.eye(count)[column]) for column in columns)
    settled = [column for column in range(count) if not (rough[column] and is_open(column))]
    spins = [spin for spin in _spins(space, [*lines, *found], rough, likeness, settled, 1) if spin.gain > GOOD_GAIN]
    known += list(np.eye(count)[_claimed(spins)])
    peaks = ((c, rates) for c in columns if is_open(c) for rates in spectral_peaks(c, space.fitted, likeness))
    ladder = ((column, rate * np.eye(count)[column]) for column in columns for rate in LADDER)
    follow_all(chain(peaks, ladder))
    return found, rough, spins


def _spins(
    space: FunctionSpace,
    rivals: list[Line | Wave],
    rough: np.ndarray,
    likeness: np.ndarray,
    taken: list[int],
    most: int,
) -> list[FoundSpin]:
    """Spins among the columns that no line or wave explains cleanly. A spin must explain them clearly better."""
    gains = np.isin(range(len(rough)), taken).astype(float)
    for rival in rivals:
        gains = np.where(np.abs(rival.rates) > 0.3 * np.abs(rival.rates).max(), np.maximum(gains, rival.gain), gains)
    open_columns = [int(i) for i in np.argsort(gains) if gains[i] < CLEAN_GAIN and space.fitted.steps[:, i].any()]
    # Columns with neither a rate nor a gain are most likely dead, and so come last.
    open_columns.sort(key=lambda column: not rough[column])
    spins: list[FoundSpin] = []
    trials = chain(combinations(open_columns, 3), combinations(open_columns, 2))
    unclaimed = (list(trial) for trial in trials if not any(_claims(spin, trial).any() for spin in spins))
    last_find = space.work
    for columns in islice(unclaimed, most):
        if space.work > last_find + PATIENCE:
            break
        spin = find_spin(space, columns, rough[columns] if rough[columns].all() else None, likeness)
        if spin and 1 - spin.gain < 0.5 * (1 - gains[_claims(spin, range(len(gains)))].mean()):
            spins.append(spin)
            last_find = space.work
    return spins


def _claimed(spins: list[FoundSpin]) -> list[int]:
    return [int(column) for spin in spins for column in np.flatnonzero(_claims(spin, range(len(spin.block.rates))))]


def _claims(spin: FoundSpin, columns: Sequence[int]) -> np.ndarray:
    strengths = np.linalg.norm(spin.block.rates, axis=1)
    return strengths[list(columns)] > 0.1 * strengths.max()


def _outdone(rival: Line | Wave, spin: FoundSpin) -> bool:
    inside = np.square(rival.rates[_claims(spin, range(len(rival.rates)))]).sum() / np.square(rival.rates).sum()
    return inside > 0.3 and rival.gain < spin.gain


def _lines_or_circles(space: FunctionSpace, lines: list[Line], waves: list[Wave]) -> tuple[list[Line], list[Wave]]:
    """Settle the directions that have both: a line carries waves at any rate, and a cut circle is a rough line."""
    for line in sorted(lines, key=lambda line: line.gain):
        others = [other.rates for other in lines if other is not line]
        along = [
            wave for wave in waves if _outside(wave.rates, [*others, line.rates]) < 0.3 < _outside(wave.rates, others)
        ]
        # Where columns drive several dials, a rough line may lie along none of them, and only in the span of all.
        better = [wave.rates for wave in waves if 1 - wave.gain < 0.3 * (1 - line.gain)]
        is_spanned = line.gain < GOOD_GAIN and _outside(line.rates, [*others, *better]) < 0.1
        if is_spanned or any(1 - wave.gain < 0.3 * (1 - line.gain) for wave in along):
            lines = [other for other in lines if other is not line]
    return lines, _independent(waves, [line.rates for line in lines])


def _abelian_blocks(space: FunctionSpace, lines: list[Line], waves: list[Wave]) -> list[Block]:
    """Lines and circles that each involve as few columns as they can. A joint with stops is mixed with nothing."""
    stopped, fitted = [line for line in lines if line.has_stops], space.fitted
    lines = [line for line in lines if not line.has_stops]
    waves = with_fundamentals(space, waves)
    for place, wave in enumerate(waves if stopped else []):
        missed = np.sin(wave.angles[fitted.targets] - wave.angles[fitted.sources] - fitted.steps @ wave.rates)
        waves[place] = Wave(*without(stopped, wave.rates, wave.angles, missed, fitted), wave.gain)
    if lines:
        pivots, rates, positions = by_columns(lines)
        waves = [Wave(w.rates - w.rates[pivots] @ rates, w.angles - w.rates[pivots] @ positions, w.gain) for w in waves]
        lines = [Line(rate, position, 1.0) for rate, position in zip(rates, positions, strict=True)]
    circles = [Circle.at(wave.rates, wave.angles) for wave in separated(waves, space.held)]
    return [*(line.block() for line in [*stopped, *lines]), *circles]


def _static_blocks(space: FunctionSpace, features: np.ndarray, blocks: list[Block]) -> list[Block]:
    """The fewest functions that tell orbits apart: they change far less than any block does."""
    held = space.held

    def slowness(values: np.ndarray) -> np.ndarray:
        return np.square(values[held.targets] - values[held.sources]).mean(0) / (values.var(0) + 1e-30)

    pieces = [block.latents[:, :2] if isinstance(block, Pose) else block.latents for block in blocks]
    limit = 0.05 * min([1.0, *(np.nanmax(slowness(latents)) for latents in pieces)])
    slow = space.values[:, :-1][:, :48].astype(float)
    slow = slow[:, slowness(slow) < limit]
    if not slow.size:
        return []
    # Ordered by how much of the observation they show, the smooth functions come first.
    slow = np.linalg.qr(slow - slow.mean(0))[0] * np.sqrt(len(slow))
    mixes, shown, _ = np.linalg.svd(slow.T @ features / len(slow), full_matrices=False)
    kept: list[np.ndarray] = []
    for values in (slow @ mixes[:, shown**2 > 1e-3]).T:
        if len(kept) < MOST_STATIC and not (kept and is_function_of(values, np.stack(kept, 1))):
            kept.append(values)
    return [Still(np.zeros((held.steps.shape[1], 0)), np.stack(kept, 1))] if kept else []


def _is_new(candidate: Line | Wave, known: list[np.ndarray]) -> bool:
    """Whether its rates leave the span of the known ones by more than its own error."""
    return _outside(candidate.rates, known) > max(0.1, np.sqrt(max(0.0, 1 - candidate.gain)))


def _outside(vector: np.ndarray, span: list[np.ndarray]) -> float:
    """The sine of the angle between a vector (n,) and the span of others."""
    basis = np.reshape(span, (-1, len(vector))).T
    return float(np.linalg.norm(vector - basis @ np.linalg.lstsq(basis, vector)[0]) / (np.linalg.norm(vector) or 1.0))
