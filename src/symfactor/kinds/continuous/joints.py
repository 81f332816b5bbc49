"""The joints behind columns that each drive several.

Lines and circles that commute can be mixed without loss: a sum of two dials' angles is a dial too, and so is an angle
plus any multiple of a position. The actions cannot tell which mixtures are the joints. The observations may.
"""

import warnings
from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from symfactor.core.clock import check_time
from symfactor.core.statistics import whitening
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.continuous.blocks import Block, Circle, Shift, Stopped, mixture, stacked
from symfactor.kinds.continuous.estimators import FAINT_SHARE, LEAST_SHARE, SAMPLE, SLIGHT, outside, strongest
from symfactor.kinds.continuous.moves import MOST_CHANNELS, motion_of
from symfactor.kinds.continuous.partition import Subgroup, subgroups
from symfactor.kinds.continuous.rates import refit

MOST_DIALS, WIDEST_SUM, COMPONENTS = 6, 4, 12
SHEARS, PEAK_WIDTH = (0.0, 24.0, 9.0, 3.6), 2.4
"""By the number of sliders, how far an angle is tried mixed with them, and how wide a peak there is. Both are in
radians a standard deviation."""
MOST_WAVES, LEAST_SHOWN = 600, 0.002
"""A dial must show this share of the observations, and twice as much as any wave that could take its place."""
FLAT, CELLS, LEAST_FILLED = -0.85, 4, 0.6
"""An even spread has an excess kurtosis of −1.2, and the sum of two has −0.6. Each cell of a box holds its share."""


def product_of_joints(blocks: list[Block], data: TrainingData) -> tuple[list[Block], set[int]]:
    """The blocks factor by factor, as joints where the log decides which those are, and then the static ones.

    Also the columns whose joints could be told apart in several ways that are equally good.
    """
    ordered, undecided = list[Block](), set[int]()
    for factor in subgroups(blocks):
        joints = _joints(factor, data) if factor.is_mixture else None
        undecided.update(factor.columns if factor.is_mixture and not joints else [])
        # Lines that are not told apart share a single constant.
        lines = [block for block in factor.blocks if type(block) is Shift]
        merged = [Shift.at(*stacked(lines))] if lines else []
        ordered += joints or [*(block for block in factor.blocks if block not in lines), *merged]
    return [*ordered, *(block for block in blocks if not block.columns)], undecided


def _joints(factor: Subgroup, data: TrainingData) -> list[Block] | None:
    motion = data.shared(motion_of)
    frames = np.unique(motion.fitted.sources[:SAMPLE])
    sliders = _sliders([block for block in factor.blocks if type(block) is Shift], frames, data.train)
    if sliders is None:
        return None
    circles: list[Block] = [block for block in factor.blocks if isinstance(block, Circle)]
    dials = _dials(circles, sliders, frames, motion.features[frames, :COMPONENTS]) if circles else []
    if dials is None:
        return None
    joints = [refit(joint, motion.fitted, LEAST_SHARE) for joint in [*dials, *sliders]]
    # Stops have set their joints apart already.
    joints += [block for block in factor.blocks if isinstance(block, Stopped)]
    return sorted(joints, key=lambda joint: strongest(joint.rates[:, 0])[0])


def _sliders(shifts: list[Block], frames: np.ndarray, log: FrameGraph) -> list[Block] | None:
    """The mixtures that channels of some frames (N,) read alone, or whose ranges make a box. Or else None."""
    if sum(shift.size - 1 for shift in shifts) < 2:
        return shifts
    positions = stacked(shifts)[1][frames]
    white = whitening(positions - positions.mean(0), floor=1e-12, negligible=0)
    positions = (positions - positions.mean(0)) @ white
    has_channels = len(log.shape) == 1 and log.shape[0] <= MOST_CHANNELS
    mixes = _read_alone(positions, log.frames(frames).astype(float)) if has_channels else []
    if len(mixes) != len(white) or np.linalg.cond(mixes) > 10:
        mixes = _sides_of_a_box(positions)
    return [mixture(shifts, white @ mix) for mix in mixes] or None


def _read_alone(positions: np.ndarray, channels: np.ndarray) -> list[np.ndarray]:
    """The distinct directions (k,) in the white positions (N, k) of which one of the channels (N, c) is a function."""
    directions: list[np.ndarray] = []
    for channel in (channels - channels.mean(0)).T:
        if (slope := positions.T @ channel).any():
            direction = slope / np.linalg.norm(slope)
            # A curve's slope over a finite sample is off its direction. What the curve leaves says by how much.
            for _ in range(3):
                curve = np.polynomial.Polynomial.fit(positions @ direction, channel, 5)
                left, steepness = channel - curve(positions @ direction), curve.deriv()(positions @ direction)
                direction = direction + np.linalg.lstsq(steepness[:, None] * positions, left)[0]
                direction /= np.linalg.norm(direction)
            is_new = all(outside(direction, [other]) > SLIGHT for other in directions)
            if is_new and left @ left < FAINT_SHARE * channel @ channel:
                directions.append(direction)
    return directions


def _sides_of_a_box(positions: np.ndarray) -> list[np.ndarray]:
    """The directions (k,) in which the white positions (N, k) are even and independent, if there are such."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixes = FastICA(whiten=False, fun="cube", random_state=0).fit(positions).components_
    along = positions @ mixes.T
    cells = along.argsort(0).argsort(0) * CELLS // len(along)
    pairs = (cells[:, i] * CELLS + cells[:, j] for i in range(len(mixes)) for j in range(i))
    filled = min(np.bincount(pair, minlength=CELLS**2).min() for pair in pairs) * CELLS**2 / len(along)
    return list(mixes) if ((along**4).mean(0) - 3).max() < FLAT and filled > LEAST_FILLED else []


def _dials(circles: list[Block], lines: list[Block], frames: np.ndarray, features: np.ndarray) -> list[Block] | None:
    """The basis of waves that show most of the features (N, q) of some frames (N,), if it has no close rival."""
    if len(circles) > MOST_DIALS or len(lines) >= len(SHEARS):
        return None
    count, features = len(circles), features - features.mean(0)
    angles, positions = np.hsplit(stacked([*circles, *lines])[1][frames], [count])
    sums, axis = _primitive_sums(count), np.arange(-SHEARS[len(lines)], SHEARS[len(lines)] + 1e-9, PEAK_WIDTH / 4)
    shears = np.array(list(product(axis, repeat=len(lines))))
    turned, sheared = (np.exp(1j * phases.astype(np.float32)) for phases in (angles @ sums.T, positions @ shears.T))
    powers = np.zeros((len(sums), len(shears)))
    for feature in features.T:
        check_time()
        powers += 2 * np.abs((turned.T * feature) @ sheared / len(feature)) ** 2

    chosen: list[int] = []
    for candidate in np.argsort(-powers.max(1)):
        if len(chosen) < count and _extends_to_a_basis(sums[[*chosen, candidate]]):
            chosen.append(int(candidate))
    if len(chosen) < count:
        return None
    dials: list[Block] = []
    for own, shares in zip(chosen, np.linalg.solve(sums[chosen].T, sums.T).round(), strict=True):
        shear, rivals = shears[powers[own].argmax()], powers * (np.abs(shares) == 1)[:, None]
        # The slopes of its own peak are no rival.
        rivals[own, np.linalg.norm(shears - shear, axis=1) < PEAK_WIDTH + 1e-9] = 0
        if powers[own].max() < max(LEAST_SHOWN, 2 * rivals.max()):
            return None
        shear = _best_shear(angles @ sums[own], positions, features, shear)
        dials.append(mixture([*circles, *lines], np.append(sums[own], shear)))
    return dials


def _primitive_sums(count: int) -> np.ndarray:
    """(W, count) the small vectors of whole numbers that are no multiple of another, up to their sign."""
    reach = int(np.clip(((2 * MOST_WAVES) ** (1 / count) - 1) // 2, 1, WIDEST_SUM))
    sums = np.array(list(product(range(-reach, reach + 1), repeat=count)))
    sums = sums[len(sums) // 2 + 1 :]
    return sums[np.abs(np.gcd.reduce(sums, 1)) == 1]


def _extends_to_a_basis(rows: np.ndarray) -> bool:
    minors = [round(np.linalg.det(rows[:, some])) for some in combinations(range(rows.shape[1]), len(rows))]
    return bool(abs(np.gcd.reduce(minors)) == 1)


def _best_shear(angles: np.ndarray, positions: np.ndarray, features: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(k,) the multiples of the positions (N, k) with which the wave of the angles (N,) best explains the features."""

    def missed(shear: np.ndarray) -> float:
        phases = angles + positions @ shear
        causes = np.column_stack([np.cos(phases), np.sin(phases), positions, positions**2, np.ones(len(phases))])
        return float(np.square(features - causes @ np.linalg.lstsq(causes, features)[0]).sum() / len(features))

    return minimize(missed, start).x if len(start) else start
