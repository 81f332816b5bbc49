"""The learners on single steps: a search for the groups with names, and generators learnt by gradient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from symfactor.core.clock import is_late
from symfactor.core.codecs.codec import Chain, Codec
from symfactor.core.codecs.simple import Linear
from symfactor.core.record import Evidence
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Still, Stopped, dims_of, joint_generators
from symfactor.kinds.continuous.candidate import LieCandidate, claims_of, dynamics_of, joint_bias
from symfactor.kinds.continuous.codecs import UnitCircles
from symfactor.kinds.continuous.dynamics import SLACK, Stops
from symfactor.kinds.continuous.estimators import SLIGHT, with_constant
from symfactor.kinds.continuous.joints import product_of_joints
from symfactor.kinds.continuous.moves import Motion, Moves, motion_of
from symfactor.kinds.continuous.partition import relative_brackets, subgroups
from symfactor.kinds.continuous.rates import refitted, steady_drift
from symfactor.kinds.continuous.search.search import search
from symfactor.kinds.continuous.search.space import FEW_FUNCTIONS, SHARP, kernel_features
from symfactor.structure import quoted

STEPS = 1_500
LEAST_SLACK = 0.01
"""Within this share of a step, a joint rests at its stop however exact the encoder is."""
MOST_NOT_PLAIN = 1e-3
"""The share of the features that may not be linear in a pose which the log holds as plain numbers."""


@dataclass(frozen=True)
class Eigenfunctions:
    """The search. A second one takes more functions, the blocks of an `earlier` model among them, and trains longer."""

    earlier: Sequence[Block] = ()
    stops: bool = True

    @property
    def title(self) -> str:
        wider, endless = ", in a wider search" * bool(self.earlier), ", with no end stops" * (not self.stops)
        return f"eigenfunctions of the transitions{wider}{endless}"

    def propose(self, data: TrainingData) -> Iterator[LieCandidate]:
        motion, earlier = data.shared(motion_of), self.earlier
        data.context.announce("Step 1, looking for generators")
        if not earlier and (plain := _plain_pose(motion)):
            yield _candidate(plain, 0, data, self.title)
            return
        rng = data.context.rng(self.title)
        functions = kernel_features(motion.features, len(motion.fitted), 700 if earlier else 400, rng)
        functions = np.hstack([functions, *(block.latents for block in earlier)], dtype=functions.dtype)
        if not (blocks := search(functions, motion, stops=self.stops)):
            # The leading components stand in, so that the judge can say whether anything changes at all.
            leading = motion.features[:, :2].astype(float)
            blocks = [Still(np.zeros((len(motion.units), 0)), leading / (leading.std(0) + 1e-12))]
        # A short log has little to teach, and more steps would only learn it by heart.
        steps = int(np.clip(len(motion.moves) // 2, STEPS // 5, STEPS))
        yield _candidate(blocks, 2 * steps if earlier else steps, data, self.title)


def _plain_pose(motion: Motion) -> list[Block]:
    """The blocks of a log that holds a pose as plain numbers, and else none.

    A robot keeps to its routes. Along those many curved functions fit, and only linear ones hold off them as well.
    """
    features = motion.features
    blocks = search(features, motion) if 4 <= features.shape[1] <= FEW_FUNCTIONS and len(motion.units) > 1 else []
    if not any(isinstance(block, Pose) for block in blocks):
        return []
    latents = with_constant(np.hstack([block.latents for block in blocks]))
    missed = np.square(features - latents @ np.linalg.lstsq(latents, features)[0]).sum(1).mean()
    is_sharp = all(motion.held.error(block) < SHARP for block in blocks if block.columns)
    return blocks if is_sharp and missed < MOST_NOT_PLAIN else []


@dataclass(frozen=True)
class FreeGenerators:
    """The `known` blocks with `size` new numbers, if those complete the state and the actions move them linearly."""

    known: list[Block]
    size: int

    @property
    def title(self) -> str:
        return f"generators learnt by gradient for {self.size} more number{'s' * (self.size > 1)}"

    def propose(self, data: TrainingData) -> Iterator[LieCandidate]:
        from symfactor.kinds.continuous.search.free import learnt_blocks

        motion, stage = data.shared(motion_of), f"Step 1, {self.title}"
        blocks, unexplained = learnt_blocks(motion, self.known, self.size, STEPS * 2 // 3, data.context, stage)
        new, held = blocks[0].latents[:, : self.size], motion.held
        missed = np.square(held.missed(blocks[0])[:, : self.size]).sum()
        if missed < SLIGHT * np.square(new[held.targets] - new[held.sources]).sum() and unexplained < SLIGHT:
            yield _candidate(blocks, STEPS, data, self.title)


def _candidate(found: list[Block], steps: int, data: TrainingData, title: str) -> LieCandidate:
    """The factors of the blocks that were `found`, and a codec that is trained for them for so many steps."""
    motion, stage = data.shared(motion_of), f"Step 3, {title}"
    evidence = Evidence(
        distances=relative_brackets(found),
        entangled=joint_generators(found) / motion.units[:, None, None],
        entangled_basis="the functions that step 1 found, before networks were trained for them",
    )
    data.context.announce("Step 2, finding the factors")
    joints, undecided = product_of_joints(found, data)
    data.context.announce("Step 3, building the model")
    codec, blocks = _with_codec(joints, steps, data, stage)
    # Training may show a faint coupling that joins two factors, whose joints have then yet to be told apart.
    if _joined(joints, blocks) and not is_late():
        joints, undecided = product_of_joints(blocks, data)
        codec, blocks = _with_codec(joints, steps, data, f"{stage}, once more")
    bias = joint_bias(blocks, [steady_drift(block, motion.fitted) for block in blocks])
    dynamics = dynamics_of(blocks, data, motion.units, bias, stops=_stops(blocks, motion.fitted))
    claims = claims_of(blocks, data, motion.units, bias, undecided | _joined(joints, blocks))
    unsplit = [quoted(part.columns) for part in subgroups(blocks) if part.splits()]
    doubts = [f"The columns {columns} may split further, but no model of that fitted." for columns in unsplit]
    return LieCandidate(
        Chain([motion.front, codec]), dynamics, claims, blocks, doubts=doubts, evidence=lambda: evidence
    )


def _joined(before: list[Block], after: list[Block]) -> set[int]:
    """The columns of the factors of lines and circles that hold blocks which were in different ones before."""
    earlier = [set(dims_of(before, part.blocks)) for part in subgroups(before)]
    mixtures = (part for part in subgroups(after) if part.is_mixture)
    joined = (part for part in mixtures if not any(dims.issuperset(dims_of(after, part.blocks)) for dims in earlier))
    return {column for part in joined for column in part.columns}


def _stops(blocks: list[Block], moves: Moves) -> Stops:
    joints, slack = [block for block in blocks if isinstance(block, Stopped)], []
    for joint in joints:
        ends = joint.moved(joint.latents[moves.sources], moves.steps @ joint.rates)[:, 0]
        errors = np.abs(joint.latents[moves.targets, 0] - ends)[np.isin(ends, joint.limits)]
        # A row that only just meets a stop may have ended before it, through noise in its action.
        typical = 1.5 * np.median(errors) if len(errors) else 0.0
        slack.append(max(SLACK * typical, LEAST_SLACK * np.linalg.norm(joint.rates)))
    dims = np.array(dims_of(blocks, joints)[::2], np.int64)
    return Stops(dims, np.reshape([joint.limits for joint in joints], (-1, 2)), np.array(slack))


def _with_codec(blocks: list[Block], steps: int, data: TrainingData, stage: str) -> tuple[Codec, list[Block]]:
    """Networks that are trained for so many steps, or with none, the least-squares affine maps."""
    motion = data.shared(motion_of)
    if steps:
        from symfactor.kinds.continuous.training import trained_codec

        return trained_codec(blocks, steps, motion, data.context, stage)
    frames = np.union1d(motion.fitted.sources, motion.fitted.targets)
    features, latents = motion.features[frames], np.hstack([block.latents[frames] for block in blocks])
    forward, backward = (
        np.linalg.lstsq(with_constant(causes), effects, rcond=1e-6)[0].astype(np.float32)
        for causes, effects in ((features, latents), (latents, features))
    )
    circles = [dims_of(blocks, [block])[-2:] for block in blocks if isinstance(block, Circle | Pose)]
    codec = Chain([Linear(forward, backward), UnitCircles(circles)])
    return codec, refitted(blocks, codec.encode(motion.features), motion.fitted)
