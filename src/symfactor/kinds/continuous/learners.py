"""The learners for continuous actions: a search for the groups with names, and generators learnt by gradient."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.core.candidate import Candidate
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import Block, Pose, Still
from symfactor.kinds.continuous.candidate import lie_candidate
from symfactor.kinds.continuous.moves import Motion, motion_of
from symfactor.kinds.continuous.search.search import gain_of, search
from symfactor.kinds.continuous.search.space import FEW_FUNCTIONS, kernel_features

STEPS = 1_500
LEAST_GAIN, MOST_UNEXPLAINED = 0.9, 0.1
"""What free numbers must explain of their own change, and may miss of the frames, to be worth training for."""
PLAIN_GAIN, MOST_NOT_PLAIN = 0.98, 1e-3


@dataclass(frozen=True)
class Eigenfunctions:
    """The search. A second one takes more functions, the blocks of an `earlier` model among them, and trains longer."""

    earlier: list[Block] | None = None
    stops: bool = True

    @property
    def title(self) -> str:
        wider, endless = ", in a wider search" * bool(self.earlier), ", with no end stops" * (not self.stops)
        return f"eigenfunctions of the transitions{wider}{endless}"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        motion, earlier = data.shared(motion_of), self.earlier or []
        data.context.announce("Step 1, looking for generators")
        if not earlier and (plain := _plain_pose(motion)):
            yield lie_candidate(plain, 0, data, self.title)
            return
        rng = data.context.rng(self.title)
        functions = kernel_features(motion.features, len(motion.fitted), 700 if earlier else 400, rng)
        functions = np.concatenate([functions, *(block.latents.astype(functions.dtype) for block in earlier)], 1)
        blocks = search(functions, motion.features, motion.moves, motion.fitted, motion.held, stops=self.stops)
        if not blocks:
            # The leading components stand in, so that the judge can say whether anything changes at all.
            leading = motion.features[:, :2].astype(float)
            blocks = [Still(np.zeros((len(motion.units), 0)), leading / (leading.std(0) + 1e-12))]
        # A short log has little to teach, and more steps would only learn it by heart.
        steps = int(np.clip(len(motion.moves) // 2, STEPS // 5, STEPS))
        yield lie_candidate(blocks, 2 * steps if earlier else steps, data, self.title)


def _plain_pose(motion: Motion) -> list[Block]:
    """The blocks of a log that holds a pose as plain numbers, and else none.

    A robot keeps to its routes. Along those many curved functions fit, and only linear ones hold off them as well.
    """
    features, held = motion.features, motion.held
    if not 4 <= features.shape[1] <= FEW_FUNCTIONS or len(motion.units) < 2:
        return []
    blocks = search(features, features, motion.moves, motion.fitted, held)
    if not any(isinstance(block, Pose) for block in blocks):
        return []
    latents = np.column_stack([*(block.latents for block in blocks), np.ones(len(features))])
    missed = np.square(features - latents @ np.linalg.lstsq(latents, features)[0]).sum(1).mean()
    is_sharp = all(gain_of(block, held) > PLAIN_GAIN for block in blocks if block.columns)
    return blocks if is_sharp and missed < MOST_NOT_PLAIN else []


@dataclass(frozen=True)
class FreeGenerators:
    """The `known` blocks with `size` new numbers, if those complete the state and the actions move them linearly."""

    known: list[Block]
    size: int

    @property
    def title(self) -> str:
        return f"generators learnt by gradient for {self.size} more number{'s' * (self.size > 1)}"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        from symfactor.kinds.continuous.search.free import learnt_blocks

        motion, stage = data.shared(motion_of), f"Step 1, {self.title}"
        (free, *others), unexplained = learnt_blocks(motion, self.known, self.size, STEPS * 2 // 3, data.context, stage)
        held, own = motion.held, slice(self.size)
        r_squared = held.r_squared(free.latents[:, own], free.predicted(held.sources, held.steps)[:, own])
        if r_squared > LEAST_GAIN and unexplained < MOST_UNEXPLAINED:
            yield lie_candidate([free, *others], STEPS, data, self.title)
