"""The strategies for continuous actions: a search for the groups with names, and generators learnt by gradient."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.lie_blocks import Block, Pose, Still
from symfactor.discovery.embedding import Flows
from symfactor.embed.lie.free import FreeLoss
from symfactor.embed.lie.search import gain_of, search
from symfactor.embed.lie.space import FEW_FUNCTIONS, half_whitened, kernel_features
from symfactor.problem.moves import Motion
from symfactor.problem.prepared import Problem
from symfactor.training import Schedule, train
from symfactor.training.batches import row_numbers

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

    def embed(self, problem: Problem) -> Iterator[Flows]:
        motion, earlier = problem.motion, self.earlier or []
        problem.context.announce("Step 1, looking for generators")
        if not earlier and (plain := _plain_pose(motion)):
            yield Flows(plain, 0)
            return
        rng = problem.context.rng(self.title)
        functions = kernel_features(motion.features, len(motion.fitted), 700 if earlier else 400, rng)
        functions = np.concatenate([functions, *(block.latents.astype(functions.dtype) for block in earlier)], 1)
        blocks = search(functions, motion.features, motion.moves, motion.fitted, motion.held, stops=self.stops)
        if not blocks:
            # The leading components stand in, so that the judge can say whether anything changes at all.
            leading = motion.features[:, :2].astype(float)
            blocks = [Still(np.zeros((len(motion.units), 0)), leading / (leading.std(0) + 1e-12))]
        # A short log has little to teach, and more steps would only learn it by heart.
        steps = int(np.clip(len(motion.moves) // 2, STEPS // 5, STEPS))
        yield Flows(blocks, 2 * steps if earlier else steps)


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

    def embed(self, problem: Problem) -> Iterator[Flows]:
        context, stage = problem.context, f"Step 1, {self.title}"
        fitted, held = problem.motion.fitted, problem.motion.held
        with context.seeded(f"{stage} weights"):
            inputs, ends = half_whitened(problem.motion.features[:, :64]), np.stack([fitted.sources, fitted.targets])
            loss = FreeLoss(self.size, inputs, self.known, ends, fitted.steps)
        schedule = Schedule(STEPS * 2 // 3, 5e-3, rates={"entries": 2e-2})
        train(loss, row_numbers(len(fitted), context.device), schedule, context, stage)
        free, *others = loss.cpu().blocks()
        gain = held.gain(free.latents[:, : self.size], free.predicted(held.sources, held.steps)[:, : self.size])
        if gain > LEAST_GAIN and loss.unexplained(held.targets) < MOST_UNEXPLAINED:
            yield Flows([free, *others], STEPS)
