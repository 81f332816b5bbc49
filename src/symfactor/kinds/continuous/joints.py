"""The joints behind columns that each drive several.

Lines and circles that commute can be mixed without loss: a sum of two dials' angles is a dial too, and so is an angle
plus any multiple of a position. The actions cannot tell which mixtures are the joints. The observations may.
"""

from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from symfactor.core.clock import check_time
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import Block, Circle, Shift, Stopped
from symfactor.kinds.continuous.moves import motion_of
from symfactor.kinds.continuous.partition import LieProduct, Subgroup, merged_shifts, subgroups
from symfactor.kinds.continuous.parts import strongest
from symfactor.kinds.continuous.rates import refit
from symfactor.kinds.continuous.sliders import unmixed_sliders

FRAMES, COMPONENTS, MOST_WAVES, WIDEST_SUM = 4000, 12, 600, 4
MOST_DIALS, SHEARS = 6, {0: 0.0, 1: 24.0, 2: 9.0, 3: 3.6}
"""By the number of sliders, how far an angle is tried mixed with them, in radians a standard deviation."""
SHEAR_STEP, OTHER_SHEAR = 0.6, 2.5
MOST_RIVAL, LEAST_SHOWN = 0.5, 0.002
"""A dial must show twice as much of the observations as any wave that could take its place, and this share of them."""
LEAST_SHARE = 0.04
"""A weaker effect of a column is left for the trained encoder to find."""


def product_of_joints(blocks: list[Block], data: TrainingData) -> LieProduct:
    """The blocks factor by factor, as joints where the log decides which those are, and then the static ones."""
    ordered: list[Block] = []
    undecided: list[int] = []
    for factor in subgroups(blocks):
        joints = _joints(factor, data) if factor.is_mixture else None
        ordered += joints or merged_shifts(factor.blocks)
        undecided += factor.columns * (factor.is_mixture and not joints)
    return LieProduct([*ordered, *(block for block in blocks if not block.columns)], data.groups, undecided)


def _joints(factor: Subgroup, data: TrainingData) -> list[Block] | None:
    motion = data.shared(motion_of)
    frames = np.unique(motion.fitted.sources[:FRAMES])
    # Stops have set their joints apart already.
    stopped: list[Block] = [block for block in factor.blocks if isinstance(block, Stopped)]
    sliders = unmixed_sliders([block for block in factor.blocks if type(block) is Shift], frames, data)
    if sliders is None:
        return None
    circles = [block for block in factor.blocks if isinstance(block, Circle)]
    dials = _dials(circles, sliders, frames, motion.features[frames, :COMPONENTS]) if circles else []
    if dials is None:
        return None
    joints = [refit(joint, motion.fitted[:4000], LEAST_SHARE) for joint in [*dials, *sliders]]
    return sorted([*joints, *stopped], key=lambda joint: strongest(joint.rates[:, 0])[0])


def _dials(circles: list[Circle], lines: list[Shift], frames: np.ndarray, looks: np.ndarray) -> list[Circle] | None:
    """The basis of waves that show most of the `looks` (N, q) of some frames (N,), if it has no close rival."""
    if len(circles) > MOST_DIALS or len(lines) not in SHEARS:
        return None
    values = np.column_stack([*(circle.angles for circle in circles), *(line.latents[:, 0] for line in lines)])
    rates, count = np.column_stack([block.rates for block in [*circles, *lines]]), len(circles)
    angles, positions, looks = values[frames, :count], values[frames, count:], looks - looks.mean(0)
    sums, axis = _primitive_sums(count), np.arange(-SHEARS[len(lines)], SHEARS[len(lines)] + 1e-9, SHEAR_STEP)
    shears = np.array(list(product(axis, repeat=len(lines))))
    turned, sheared = (np.exp(1j * phases.astype(np.float32)) for phases in (angles @ sums.T, positions @ shears.T))
    powers = np.zeros((len(sums), len(shears)))
    for look in looks.T:
        check_time()
        powers += 2 * np.abs((turned.T * look) @ sheared / len(look)) ** 2

    chosen: list[int] = []
    for candidate in np.argsort(-powers.max(1)):
        if len(chosen) < count and _extends_to_a_basis(sums[[*chosen, candidate]]):
            chosen.append(int(candidate))
    if len(chosen) < count:
        return None
    dials = []
    for own, shares in zip(chosen, np.linalg.solve(sums[chosen].T, sums.T).round(), strict=True):
        shear, rivals = shears[powers[own].argmax()], powers * (np.abs(shares) == 1)[:, None]
        rivals[own, np.linalg.norm(shears - shear, axis=1) < OTHER_SHEAR] = 0
        if powers[own].max() < max(LEAST_SHOWN, rivals.max() / MOST_RIVAL):
            return None
        mix = np.concatenate([sums[own], _best_shear(angles @ sums[own], positions, looks, shear)])
        dials.append(Circle.at(rates @ mix, values @ mix))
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


def _best_shear(angles: np.ndarray, positions: np.ndarray, looks: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(k,) the multiples of the positions (N, k) with which the wave of the angles (N,) best explains the looks."""

    def missed(shear: np.ndarray) -> float:
        phases = angles + positions @ shear
        causes = np.column_stack([np.cos(phases), np.sin(phases), positions, positions**2, np.ones(len(phases))])
        return float(np.square(looks - causes @ np.linalg.lstsq(causes, looks)[0]).sum() / len(looks))

    return minimize(missed, start).x if len(start) else start
