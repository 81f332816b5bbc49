"""Step 1 for continuous actions: search a space of functions for lines, circles, rotations and poses."""

from collections.abc import Iterable
from itertools import chain, combinations, islice

import numpy as np

from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Shift, Still, Stopped, lines_apart, mixture, stacked
from symfactor.kinds.continuous.estimators import (
    LEAST_SHARE,
    NEW_DIRECTION,
    SAME_DIRECTION,
    SLIGHT,
    cut_where_rare,
    outside,
)
from symfactor.kinds.continuous.moves import Motion
from symfactor.kinds.continuous.rates import refit
from symfactor.kinds.continuous.search.bodies import find_poses, find_rotation, plain_headings
from symfactor.kinds.continuous.search.lines import find_lines, without
from symfactor.kinds.continuous.search.space import (
    CLEAN,
    GOOD,
    POOR,
    ROUGH,
    SHARP,
    FunctionSpace,
    directions,
    is_function_of,
    unturned,
)
from symfactor.kinds.continuous.search.waves import (
    FASTEST_RATE,
    GENTLE_RATE,
    cut_open,
    follow,
    headings_among,
    separated,
    spectral_peaks,
    with_fundamentals,
)

PATIENCE = 300
"""The work of a `FunctionSpace` after which the search for waves, or for rotations, gives up if it finds no more."""
MOST_ROTATION_TRIALS, MOST_STATIC = 24, 6


def search(functions: np.ndarray, motion: Motion, *, stops: bool = True) -> list[Block]:
    """The blocks in the span of the `functions` (F, p), or of their products with the circles that those give.

    Without `stops`, every line is endless.
    """
    error = motion.held.error

    def explained(blocks: list[Block]) -> float:
        """How many directions of the action the blocks account for, each less its error."""
        return sum(np.linalg.matrix_rank(block.rates) * (1 - error(block)) for block in blocks if block.columns)

    blocks = _blocks(FunctionSpace(functions, motion), stops)
    for _ in range(2):
        hinges = [block for block in blocks if isinstance(block, Circle) and error(block) > CLEAN]
        more = [positions.astype(np.float32) for hinge in hinges for positions in cut_where_rare(hinge.angles)]
        circles = [block.heading if isinstance(block, Pose) else block for block in blocks]
        angles = [block.angles for block in circles if isinstance(block, Circle) and error(block) < 2 * SHARP]
        if angles and not _are_enough(blocks, motion):
            more.append(unturned(motion.features, angles, functions.shape[1] // 2))
        if not more:
            break
        others = _blocks(FunctionSpace(np.column_stack([functions, *more]), motion), stops)
        if explained(others) < explained(blocks) + CLEAN:
            break
        blocks = others
    return blocks


def _blocks(space: FunctionSpace, stops: bool) -> list[Block]:
    """Lines and waves first. Then poses and rotations, each of which displaces those that it explains better."""
    if not len(space.slowness):
        return []
    lines = find_lines(space, stops=stops)
    found, first_rates, rotations = _scan(space, lines)
    stopped: list[Block] = [line for line in lines if isinstance(line, Stopped)]
    lines = [*stopped, *space.independent([line for line in [*lines, *found] if type(line) is Shift], stopped)]
    every_wave: list[Block] = [wave for wave in found if isinstance(wave, Circle)]
    # A line carries waves at any rate, which must not be mixed into the true ones.
    waves = space.independent(every_wave, [line for line in lines if space.error(line) < CLEAN])
    joints = [*lines, *separated(space, waves)]

    is_settled = _are_enough([*joints, *rotations], space.motion)
    poses = _poses(space, [*plain_headings(space), *(() if is_settled else headings_among(space, every_wave))], joints)
    joints = [joint for joint in joints if not any(_is_part_of(space, joint, pose) for pose in poses)]
    rotations = [rotation for rotation in rotations if _columns(poses).isdisjoint(rotation.columns)]
    rotations += _rotations(space, joints, first_rates, _columns([*poses, *rotations]), MOST_ROTATION_TRIALS)
    joints = [joint for joint in joints if not any(_is_outdone(space, joint, rotation) for rotation in rotations)]

    blocks = [*(refit(joint, space.fitted, LEAST_SHARE) for joint in _settled(space, joints)), *rotations, *poses]
    blocks = [block for block in blocks if space.held.error(block) < POOR]
    return [*blocks, *_static_blocks(space, blocks)]


def _are_enough(blocks: list[Block], motion: Motion) -> bool:
    """Whether the sharp ones leave no direction of the action open."""
    sharp = directions([block for block in blocks if motion.held.error(block) < SHARP])
    return all(outside(column, sharp) < SLIGHT for column in np.eye(len(motion.units))[motion.used])


def _columns(blocks: list[Block]) -> set[int]:
    return {column for block in blocks for column in block.columns}


def _scan(space: FunctionSpace, lines: list[Block]) -> tuple[list[Block], np.ndarray, list[Block]]:
    """The waves, cut open where they do not close; each column's first rate (n,), or 0; and any plain rotation.

    The columns of a rotation have no good wave, so the long search for one is spared them.
    """
    axes, columns = np.eye(len(space.motion.units)), space.motion.used
    known = directions([line for line in lines if space.error(line) < CLEAN])
    found, first_rates = list[Block](), np.zeros(len(axes))

    def is_open(rates: np.ndarray) -> bool:
        return outside(rates, known) > SAME_DIRECTION

    def follow_all(starts: Iterable[tuple[int, np.ndarray]]) -> None:
        last_find = space.work
        for column, rates in starts:
            if space.work > last_find + PATIENCE:
                break
            if is_open(axes[column]) and is_open(rates) and (wave := follow(space, rates)):
                first_rates[column] = first_rates[column] or abs(wave.rates[column, 0])
                found.append(cut_open(wave, space.motion.moves))
                if space.error(found[-1]) < GOOD and space.is_new(wave, known):
                    known.append(wave.rates[:, 0])
                    last_find = space.work

    # Every column's likeliest rates come before any column's long shots.
    follow_all((column, GENTLE_RATE * axes[column]) for column in columns)
    settled = {column for column in columns if not (first_rates[column] and is_open(axes[column]))}
    rotations = [one for one in _rotations(space, [*lines, *found], first_rates, settled, 1) if space.error(one) < GOOD]
    known.extend(axes[column] for column in _columns(rotations))
    peaks = ((column, rates) for column in columns if is_open(axes[column]) for rates in spectral_peaks(space, column))
    ladder = [0.1, 0.3, *np.arange(0.8, FASTEST_RATE, 0.8)]
    follow_all(chain(peaks, ((column, rate * axes[column]) for column in columns for rate in ladder)))
    return found, first_rates, rotations


def _rotations(
    space: FunctionSpace, joints: list[Block], first_rates: np.ndarray, taken: set[int], most: int
) -> list[Block]:
    """In at `most` so many trials, among the columns that no joint explains cleanly. One must do clearly better."""
    errors = np.array([float(column not in taken) for column in range(len(first_rates))])
    for joint in joints:
        strengths = np.abs(joint.rates[:, 0])
        errors = np.where(strengths > 0.3 * strengths.max(), errors.clip(max=space.error(joint)), errors)
    # Columns that never gave a wave are most likely dead, and so come last.
    columns = [column for column in space.motion.used if errors[column] > CLEAN]
    columns.sort(key=lambda column: (not first_rates[column], -errors[column]))
    found, last_find = list[Block](), space.work
    trials = map(list, chain(combinations(columns, 3), combinations(columns, 2)))
    for trial in islice((trial for trial in trials if _columns(found).isdisjoint(trial)), most):
        if space.work > last_find + PATIENCE:
            break
        rotation = find_rotation(space, trial, first_rates[trial])
        if rotation and rotation.columns and space.error(rotation) < errors[rotation.columns].mean() / 2:
            found.append(rotation)
            last_find = space.work
    return found


def _is_outdone(space: FunctionSpace, joint: Block, rotation: Block) -> bool:
    inside = np.square(joint.rates[rotation.columns]).sum() / np.square(joint.rates).sum()
    return inside > 0.3 and space.error(joint) > space.error(rotation)


def _poses(space: FunctionSpace, waves: list[Block], joints: list[Block]) -> list[Block]:
    """The best poses along the waves that have columns of their own, and whose places no joint explains far better."""
    closed = (wave for wave in waves if space.error(wave) < ROUGH and cut_open(wave, space.motion.moves) is wave)
    headings = (refit(wave, space.fitted, LEAST_SHARE) for wave in closed)
    found = (pose for heading in headings if heading.columns for pose in find_poses(space, heading))
    good = [refit(pose, space.fitted, LEAST_SHARE) for pose in found if space.error(pose) < ROUGH]
    poses: list[Block] = []
    for pose in sorted(good, key=lambda pose: space.error(pose) + space.error(pose.heading)):
        inside = [joint for joint in joints if _is_part_of(space, joint, pose)]
        # Along a lap that is always driven alike, the distance passes for a circle of its own.
        rivals = [space.error(joint) for joint in inside if outside(joint.rates, [pose.heading.rates]) > 0.5]
        if _columns(poses).isdisjoint(pose.columns) and space.error(pose) < 2 * min(rivals, default=1):
            poses.append(pose)
    return poses


def _is_part_of(space: FunctionSpace, joint: Block, pose: Block) -> bool:
    """A heading that was never wrapped is more than the pose, since no function of that is a line along its turns."""
    counts_turns = type(joint) is Shift and outside(joint.rates, [pose.rates[:, 2]]) < SLIGHT
    return outside(joint.rates, directions([pose])) < NEW_DIRECTION and not (
        counts_turns and space.error(joint) < SHARP
    )


def _settled(space: FunctionSpace, joints: list[Block]) -> list[Block]:
    """One line or circle for each direction, with the fewest columns. A joint with stops is mixed with nothing."""
    lines: list[Block] = [joint for joint in joints if isinstance(joint, Shift)]
    waves = [joint for joint in joints if joint not in lines]
    # A line carries waves at any rate, and a cut circle is a rough line.
    for line in sorted(lines, key=space.error, reverse=True):
        others = directions([other for other in lines if other is not line])
        better = directions([wave for wave in waves if space.error(wave) < 0.3 * space.error(line)])
        is_along = any(
            outside(one, [*others, line.rates[:, 0]]) < NEW_DIRECTION < outside(one, others) for one in better
        )
        # Where columns drive several dials, a rough line may lie along none of them, and only in the span of all.
        if is_along or (space.error(line) > GOOD and outside(line.rates, [*others, *better]) < SLIGHT):
            lines.remove(line)
    stopped: list[Block] = [line for line in lines if isinstance(line, Stopped)]
    waves = [without(stopped, wave, space.fitted) for wave in with_fundamentals(space, space.independent(waves, lines))]
    if lines := lines_apart([line for line in lines if line not in stopped]):
        shears = np.linalg.pinv(stacked(lines)[0])
        waves = [mixture([wave, *lines], np.append(1, -shears @ wave.rates)) for wave in waves]
    return [*stopped, *lines, *separated(space, waves)]


def _static_blocks(space: FunctionSpace, blocks: list[Block]) -> list[Block]:
    """The fewest functions that tell orbits apart: they change far less than any block does."""
    held = space.held

    def slowness(values: np.ndarray) -> np.ndarray:
        return np.square(values[held.targets] - values[held.sources]).mean(0) / (values.var(0) + 1e-30)

    pieces = [np.hsplit(block.latents, block.pieces)[0] for block in blocks]
    limit = 0.05 * min([1.0, *(np.nanmax(slowness(latents)) for latents in pieces)])
    slow = space.values[:, :-1][:, :48].astype(float)
    slow = slow[:, slowness(slow) < limit]
    if not slow.size:
        return []
    # Ordered by how much of the observation they show, the smooth functions come first.
    slow = np.linalg.qr(slow - slow.mean(0))[0] * np.sqrt(len(slow))
    mixes, shown, _ = np.linalg.svd(slow.T @ space.motion.features / len(slow), full_matrices=False)
    kept: list[np.ndarray] = []
    for values in (slow @ mixes[:, shown**2 > 1e-3]).T:
        if len(kept) < MOST_STATIC and not (kept and is_function_of(values, np.stack(kept, 1))):
            kept.append(values)
    return [Still(np.zeros((held.steps.shape[1], 0)), np.stack(kept, 1))] if kept else []
