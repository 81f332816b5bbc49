"""A space of smooth functions of the observation, in which equivariant ones are found by eigenproblems."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import eigh
from scipy.spatial import KDTree

from symfactor.core.clock import check_time
from symfactor.core.neighbours import square_distances
from symfactor.core.statistics import whitening
from symfactor.data.frames import chunks
from symfactor.kinds.continuous.blocks import Block, Shift
from symfactor.kinds.continuous.estimators import RIDGE, SAMPLE, SLIGHT, outside
from symfactor.kinds.continuous.moves import Motion

CLEAN, SHARP, GOOD, ROUGH, POOR = 0.01, 0.03, 0.15, 0.4, 0.7
"""Grades of a block's `Moves.error`. One that is worse than poor is no block."""
MOST_LINEAR, ROWS_A_FUNCTION, FEW_FUNCTIONS = 160, 10, 16


class FunctionSpace:
    """The span of some features (F, p), solved on some `fitted` moves and scored on some `held` ones.

    Attributes:
        values: (F, p) a basis whose changes along the transitions are uncorrelated and of unit size. The slowest
            function comes first, and the constant last.
        slowness: (p − 1,) each function's mean squared change over its variance.
        likeness: (E,) how much more alike than usual the two frames of each fitted move are.
        work: the moments taken so far, in those of a space of 400 functions. It lets a fruitless search give up.
    """

    def __init__(self, features: np.ndarray, motion: Motion) -> None:
        self.motion, self.fitted, self.held = motion, motion.fitted[: 2 * SAMPLE], motion.held[:SAMPLE]
        self.work, self._errors = 0.0, WeakKeyDictionary[Block, float]()
        before, after = features[self.fitted.sources].astype(float), features[self.fitted.targets].astype(float)
        mean, unit = (before.mean(0) + after.mean(0)) / 2, before.std(0) + 1e-12
        before, after = (before - mean) / unit, (after - mean) / unit
        white = whitening(np.vstack([before, after]), negligible=1e-7)
        change = after - before
        changes = change.T @ change / len(before)
        # A handful of functions cannot learn a log by heart, and a ridge would only bend them.
        ridge = RIDGE * (1.0 if features.shape[1] > FEW_FUNCTIONS else 0.003)
        self.slowness, turn = eigh(white.T @ (changes + 2 * ridge * np.diag(np.diag(changes))) @ white)
        # Without the floor, a function that never changes would fit any rates at all.
        floor = ridge * np.quantile(np.diag(changes), 0.25) + 1e-12
        basis = white @ turn / np.sqrt(self.slowness.clip(0) + floor) / unit[:, None]
        self.values = np.full((len(features), basis.shape[1] + 1), floor**-0.5, np.float32)
        for part in chunks(len(features), features.shape[1:]):
            self.values[part, :-1] = (features[part] - mean) @ basis
        self.before, self.after = self.values[self.fitted.sources], self.values[self.fitted.targets]
        points = half_whitened(motion.features)
        distances = np.square(points[self.fitted.targets] - points[self.fitted.sources]).sum(1)
        likeness = np.exp(-distances / (distances.mean() or 1.0))
        self.likeness = likeness - likeness.mean()

    def error(self, block: Block) -> float:
        """On the held moves. A line must hold on all, as the few that close a circle may be among the others."""
        if block not in self._errors:
            on_all = self.motion.moves.error(block) if isinstance(block, Shift) else 0.0
            self._errors[block] = max(self.held.error(block), on_all)
        return self._errors[block]

    def is_new(self, joint: Block, known: list[np.ndarray]) -> bool:
        """Whether the rates of a line or a circle leave the span of the known ones by more than its own error."""
        return outside(joint.rates, known) > max(SLIGHT, np.sqrt(self.error(joint)))

    def independent(self, joints: list[Block], beside: list[Block]) -> list[Block]:
        """The best lines or circles whose rates lie outside the span of those `beside` them and of one another."""
        kept: list[Block] = []
        # A high harmonic moves so far that even a large miss is a small share, so the miss itself counts too.
        for joint in sorted(joints, key=lambda one: self.error(one) * min(1.0, float(np.linalg.norm(one.rates)))):
            if self.error(joint) < POOR and self.is_new(joint, directions([*beside, *kept])):
                kept.append(joint)
        return kept

    def moment(self, weights: np.ndarray) -> np.ndarray:
        """(p, p): E[w φ(x') φ(x)ᵀ] for real weights (E,) on the fitted transitions."""
        check_time()
        self.work += (self.values.shape[1] / 400) ** 2 * len(weights) / (2 * SAMPLE)
        used = slice(None) if weights.all() else weights != 0
        return (self.after[used] * (weights[used, None] / len(weights)).astype(np.float32)).T @ self.before[used]

    def best(self, gains: np.ndarray, count: int) -> np.ndarray:
        """The `count` leading eigenvectors (·, count) of `gains` plus its adjoint, the best first."""
        size = len(gains)
        return eigh(gains + gains.conj().T, subset_by_index=(max(0, size - count), size - 1))[1][:, ::-1]


def directions(blocks: list[Block]) -> list[np.ndarray]:
    """The rates (n,) of the blocks along each of their generators."""
    return [rates for block in blocks for rates in block.rates.T]


def kernel_features(features: np.ndarray, rows: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """(F, p): the leading features (F, q), beside Gaussian bumps round random frames; few enough for the `rows`."""
    budget = int(np.clip(rows // ROWS_A_FUNCTION, 8, most))
    linear = features[:, : min(MOST_LINEAR, budget // 2)]
    count = budget - linear.shape[1]
    # Bumps over the leading components are smooth; those over many, half whitened, notice what is faint.
    smooth = _bumps(features[:, :14], count - count // 3, rng)
    return np.hstack([linear, smooth, _bumps(half_whitened(features), count // 3, rng)])


def _bumps(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    centres = points[rng.choice(len(points), min(count, len(points)), replace=False)]
    bumps = square_distances(points, centres)
    bumps /= -(np.median(bumps[:: max(1, len(bumps) // 1000)]) or 1.0) / 2
    return np.exp(bumps, out=bumps)


def unturned(features: np.ndarray, angles: list[np.ndarray], count: int) -> np.ndarray:
    """(F, at most `count`): the leading features (F, q) times low harmonics of the known angles, each (F,).

    A forearm's pixels turn with the shoulder too. These products take that turn out, and leave the elbow's own.
    """
    waves = np.stack([part(order * angle) for angle in angles for order in (1, 2, 3) for part in (np.cos, np.sin)], 1)
    leading = features[:, : count // waves.shape[1], None]
    return (leading * waves[:, None].astype(np.float32)).reshape(len(features), -1)


def half_whitened(features: np.ndarray) -> np.ndarray:
    """Each of the leading features (F, q) over the root of its spread."""
    leading = features[:, :64]
    return leading / np.sqrt(leading.std(0) + 1e-9)


def is_function_of(values: np.ndarray, known: np.ndarray) -> bool:
    """Whether the values (F, …) are a function of the known ones (F, k), even when those are a little blurred."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(values))[: SAMPLE // 2]
    blurred = known[chosen] + 0.03 * rng.standard_normal(known[chosen].shape)
    nearest = KDTree(blurred).query(blurred, 2)[1][:, 1]
    return bool(np.square(values[chosen] - values[chosen[nearest]]).mean() < 0.1)
