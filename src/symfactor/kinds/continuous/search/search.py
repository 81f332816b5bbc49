"""Step 1 for continuous actions: search a space of functions for lines, circles, spins and poses."""

import numpy as np

from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Still
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.partition import outside
from symfactor.kinds.continuous.rates import refit
from symfactor.kinds.continuous.search.candidates import (
    CLEAN_GAIN,
    EXACT_GAIN,
    GOOD_GAIN,
    ROUGH_GAIN,
    SHARP_GAIN,
    cut_open,
    independent,
)
from symfactor.kinds.continuous.search.lines import Line, by_columns, find_lines
from symfactor.kinds.continuous.search.poses import find_pose, plain_headings
from symfactor.kinds.continuous.search.scan import claimed, more_spins, waves_and_clear_spins
from symfactor.kinds.continuous.search.space import FunctionSpace, half_whitened, is_function_of, unturned
from symfactor.kinds.continuous.search.spins import FoundSO3Block
from symfactor.kinds.continuous.search.stops import cut_at_a_gap, find_stopped, without
from symfactor.kinds.continuous.search.waves import (
    LEAST_GAIN,
    CircleCharacter,
    purified,
    separated,
    subharmonics,
    with_fundamentals,
)

MOST_SPIN_TRIALS = 24
MOST_STATIC = 6
LEAST_SHARE = 0.08
"""A weaker effect of a column is left for the trained encoder to find."""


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
    return all(outside(column, rates) < 0.1 for column in np.eye(moves.steps.shape[1])[moves.steps.any(0)])


def gain_of(block: Block, held: Moves) -> float:
    """That of a pose is the lesser of its place's and its heading's."""
    predicted = block.predicted(held.sources, held.steps)
    pieces = [slice(2), slice(2, 4)] if isinstance(block, Pose) else [slice(None)]
    return min(held.r_squared(block.latents[:, piece], predicted[:, piece]) for piece in pieces)


def _blocks(space: FunctionSpace, features: np.ndarray, moves: Moves, stops: bool) -> list[Block]:
    """Lines and waves first. Then poses and spins, each of which displaces those that it explains better."""
    points = half_whitened(features[:, :64])
    distances = np.square(points[space.fitted.targets] - points[space.fitted.sources]).sum(1)
    likeness = np.exp(-distances / (distances.mean() or 1.0))
    if not len(space.slowness):
        return []
    stopped, lines = _lines(space, moves, stops)
    found, rough, spins = waves_and_clear_spins(space, [*stopped, *lines], likeness, moves)
    lines += [line for line in found if isinstance(line, Line)]
    lines = [*stopped, *independent(lines, [line.rates for line in stopped])]
    # A line carries waves at any rate, which must not be mixed into the true ones.
    every_wave = [wave for wave in found if isinstance(wave, CircleCharacter)]
    waves = separated(independent(every_wave, [line.rates for line in lines if line.gain > EXACT_GAIN]), space.held)
    known: list[Line | CircleCharacter] = [*lines, *waves]
    headings = plain_headings(features, space.fitted, space.held)
    sharp = [one.rates for one in known if one.gain > SHARP_GAIN]
    if not _spans([*sharp, *(rates for spin in spins for rates in spin.block.rates.T)], moves):
        headings += _headings(space, every_wave)
    poses = _poses(space, [wave for wave in headings if cut_open(wave, moves, space.held) is wave], known)
    for pose in poses:
        lines = [line for line in lines if not _is_inside(line, pose) or _counts_turns(line, pose)]
        waves = [wave for wave in waves if not _is_inside(wave, pose)]
    taken = [column for pose in poses for column in pose.columns]
    spins = [spin for spin in spins if not spin.claims[taken].any()]
    spins += more_spins(space, [*lines, *waves], rough, likeness, [*taken, *claimed(spins)], MOST_SPIN_TRIALS)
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
    stopped = independent([line for line in stopped if line.gain > ROUGH_GAIN], [])
    lines = []
    for line in rough if stopped else []:
        missed = line.positions[fitted.targets] - line.positions[fitted.sources] - fitted.steps @ line.rates
        lines.append(Line.scored(*without(stopped, line.rates, line.positions, missed, fitted), moves, space.held))
    return stopped, independent(lines or rough, [line.rates for line in stopped])


def _headings(space: FunctionSpace, waves: list[CircleCharacter]) -> list[CircleCharacter]:
    """The good waves, as exact as they can be made, and those of which they may be harmonics."""
    waves = [purified(space, wave) for wave in independent(waves, []) if wave.gain > ROUGH_GAIN]
    good = separated([wave for wave in waves if wave.gain > GOOD_GAIN], space.held)
    return [*good, *(slower for wave in good for slower in subharmonics(space, wave))]


def _poses(space: FunctionSpace, headings: list[CircleCharacter], rivals: list[Line | CircleCharacter]) -> list[Pose]:
    """The best poses with columns of their own, whose places no line or wave explains far better."""
    good = (Circle.at(wave.rates, wave.angles) for wave in headings if wave.gain > ROUGH_GAIN)
    circles = (refit(circle, space.fitted[:4000], LEAST_SHARE) for circle in good)
    found = (find_pose(space, circle, LEAST_SHARE) for circle in circles if circle.columns)
    poses: list[Pose] = []
    for pose in sorted(filter(None, found), key=lambda pose: -pose.gain - gain_of(pose.block.heading, space.held)):
        turns = pose.block.rates[:, 2]
        driven = [one for one in rivals if _is_inside(one, pose.block) and outside(one.rates, [turns]) > 0.5]
        is_apart = all(set(other.columns).isdisjoint(pose.block.columns) for other in poses)
        # Along a lap that is always driven alike, the distance passes for a circle of its own.
        if is_apart and all(1 - pose.gain < 2 * (1 - rival.gain) for rival in driven):
            poses.append(pose.block)
    return poses


def _is_inside(rival: Line | CircleCharacter, pose: Pose) -> bool:
    return outside(rival.rates, list(pose.rates.T)) < 0.3


def _counts_turns(line: Line, pose: Pose) -> bool:
    """Whether it is the heading, never wrapped. No function of the pose alone is a line along that."""
    return line.gain > SHARP_GAIN and not line.has_stops and outside(line.rates, [pose.rates[:, 2]]) < 0.1


def _outdone(rival: Line | CircleCharacter, spin: FoundSO3Block) -> bool:
    inside = np.square(rival.rates[spin.claims]).sum() / np.square(rival.rates).sum()
    return inside > 0.3 and rival.gain < spin.gain


def _lines_or_circles(
    space: FunctionSpace, lines: list[Line], waves: list[CircleCharacter]
) -> tuple[list[Line], list[CircleCharacter]]:
    """Settle the directions that have both: a line carries waves at any rate, and a cut circle is a rough line."""
    for line in sorted(lines, key=lambda line: line.gain):
        others = [other.rates for other in lines if other is not line]
        along = [
            wave for wave in waves if outside(wave.rates, [*others, line.rates]) < 0.3 < outside(wave.rates, others)
        ]
        # Where columns drive several dials, a rough line may lie along none of them, and only in the span of all.
        better = [wave.rates for wave in waves if 1 - wave.gain < 0.3 * (1 - line.gain)]
        is_spanned = line.gain < GOOD_GAIN and outside(line.rates, [*others, *better]) < 0.1
        if is_spanned or any(1 - wave.gain < 0.3 * (1 - line.gain) for wave in along):
            lines = [other for other in lines if other is not line]
    return lines, independent(waves, [line.rates for line in lines])


def _abelian_blocks(space: FunctionSpace, lines: list[Line], waves: list[CircleCharacter]) -> list[Block]:
    """Lines and circles that each involve as few columns as they can. A joint with stops is mixed with nothing."""
    stopped, fitted = [line for line in lines if line.has_stops], space.fitted
    lines = [line for line in lines if not line.has_stops]
    waves = with_fundamentals(space, waves)
    for place, wave in enumerate(waves if stopped else []):
        missed = np.sin(wave.angles[fitted.targets] - wave.angles[fitted.sources] - fitted.steps @ wave.rates)
        waves[place] = CircleCharacter(*without(stopped, wave.rates, wave.angles, missed, fitted), wave.gain)
    if lines:
        pivots, rates, positions = by_columns(lines)
        waves = [
            CircleCharacter(w.rates - w.rates[pivots] @ rates, w.angles - w.rates[pivots] @ positions, w.gain)
            for w in waves
        ]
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
