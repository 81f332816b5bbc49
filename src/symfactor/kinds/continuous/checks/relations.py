"""In small steps nearly any model predicts one step well. These checks put a block's claims to the test themselves."""

import numpy as np
from scipy.linalg import expm, null_space

from symfactor.core.judge.findings import Findings
from symfactor.core.judge.limits import EQUIVARIANCE
from symfactor.core.statistics import explained_variance
from symfactor.kinds.continuous.blocks import SO3Block
from symfactor.kinds.continuous.checks import limits
from symfactor.kinds.continuous.checks.encoded import BlockMotion, EncodedMoves, named
from symfactor.kinds.continuous.coordinates import read_blocks
from symfactor.kinds.continuous.estimators import WIDEST_GAP, widest_gap
from symfactor.kinds.continuous.partition import LEARNT, lie_algebra, moment_root
from symfactor.structure import Factor

MOST_STEPS, LEAST_WALKS, MOST_WALKS = 256, 16, 1000
LEAST_TURNING = 0.3
"""A column turns if its rate is this share of the speed at which it moves the latent."""


def check_relations(findings: Findings, block: BlockMotion, latents: np.ndarray, idle: list[int]) -> None:
    """`latents` (E, d) are the whole latents before each move, and `idle` the columns that are said to do nothing."""
    name, steps, missed = block.name, *_rollout(block)
    if steps > 1:
        doubt = f"Over {steps} steps the model misses {missed:.0%} of the motion of {name}."
        findings.require(f"{name}: motion missed over many steps", missed, limits.MOST_ROLLOUT_MISSED, doubt)
    errors, places = block.after - block.predicted, np.pad(latents, ((0, 0), (0, 1)), constant_values=1)
    for column in idle:
        foreseen = explained_variance(block.moves.steps[:, [column]] * places, errors)[0]
        share = foreseen / (np.square(errors).sum(1).mean() + 1e-30)
        doubt = f"{named([column]).capitalize()} does something that the model has not learnt."
        findings.require("errors that an idle column foretells", share, limits.MOST_IDLE_EFFECT, doubt)


def check_parts(findings: Findings, factor: Factor, generators: np.ndarray) -> None:
    """Each joint must move alone, by the steps that it states. The generators (n, d, d) are in the log's units."""
    own = generators[[int(action) for action in factor.actions]]
    # A pose's x and y are driven by its heading, and are checked with it as one block.
    for part in factor.parts[2:] if factor.group == "SE(2)" else factor.parts:
        (first, second), steps = part.dims[:2], np.array(part.steps)
        rates, stated = own[:, first, second], np.zeros((len(own), 2, own.shape[1]))
        unit = np.copysign(2 * np.pi / part.period, rates @ steps) if part.period else rates @ steps / (steps @ steps)
        stated[:, 0, second], stated[:, 1, first] = unit * steps, -unit * steps * bool(part.period)
        missed = float(np.linalg.norm(own[:, [first, second]] - stated) / (np.linalg.norm(stated) or 1e-300))
        doubt = f"The matrices do not move {part.name} of {named([int(a) for a in factor.actions])} as its steps say."
        findings.require("difference between a part's steps and the matrices", missed, EQUIVARIANCE, doubt)


def check_curvature(findings: Findings, factor: Factor, encoded: EncodedMoves, jitters: np.ndarray) -> None:
    """SE(2) is the limit of SO(3) on an ever smaller cap. So a rotation must miss less than the two differ there.

    They differ by the tilt of a step times the cap's radius for an attitude, and times its square for a direction.
    """
    dims, steps = factor.dims, encoded.moves.steps
    (block,) = read_blocks(encoded.generators[:, dims][:, :, dims], encoded.before[:, dims])
    assert isinstance(block, SO3Block)
    vectors, pole = block.steadiest()
    across = null_space(pole[None])
    # The stereographic projection is the plane that fits a cap, and grows without end as that closes.
    projected = vectors @ across / (1 + vectors @ pole).clip(1e-9)[:, None]
    squared_radius = np.linalg.eigvalsh(np.cov(projected.T))[0]
    difference = np.square(steps @ block.rates @ across).sum(1).mean() * squared_radius ** (6 // block.size)
    errors = encoded.after[:, dims] - block.moved(block.latents, steps @ block.rates)
    share = max(0, np.square(errors).sum(1).mean() - jitters[dims].sum()) / (difference + 1e-30)
    name = named(block.columns)
    doubt = f"The log turns {name} too little to tell rotations in space from moves in a plane. Log wider ones."
    if not findings.require(f"{name}: miss over the curvature", share, limits.MOST_CURVATURE_MISSED, doubt):
        findings.unsound.update(dims)


def _rollout(block: BlockMotion) -> tuple[int, float]:
    """Follow walks from held-out rows until they are far: the steps, and the error over that of standing still."""
    moves, spread = block.moves, float(block.before.var(0).sum())
    goes_on = np.append(moves.sources[1:] == moves.targets[:-1], False)
    starts = np.flatnonzero(block.is_held)
    rows = starts = starts[:: len(starts) // MOST_WALKS + 1]
    step = np.square(block.predicted - block.before).sum(1).mean()
    latents, result = block.predicted[rows], (1, 0.0)
    for steps in range(2, MOST_STEPS + 1):
        going = goes_on[rows]
        if going.sum() < LEAST_WALKS:
            break
        starts, rows = starts[going], rows[going] + 1
        latents = block.moved(rows, latents[going])
        missed, gone = (np.square(block.after[rows] - one).sum(1).mean() for one in (latents, block.before[starts]))
        # Action noise adds up even where the steps cancel, and static dimensions go nowhere.
        baseline = max(gone, steps * step) if block.columns else spread / 2
        result = steps, max(0.0, missed - block.jitter) / (baseline + 1e-30)
        if block.columns and baseline > spread / 2:
            break
    return result


def check_generators(findings: Findings, block: BlockMotion) -> bool:
    """A circle must have been swept. Generators with errors span more than the group, and their turns do not close."""
    root, name, spread = moment_root(block.before), block.name, np.sqrt(block.before.var(0).sum())
    if np.array_equal(block.generators, -block.generators.swapaxes(1, 2)):
        if block.columns and len(block.dims) == 2:
            gap = widest_gap(np.arctan2(*block.before.T[::-1]), block.moves.steps @ block.generators[:, 1, 0])[0]
            doubt = f"The period of {name} was not seen to close."
            findings.require(f"{name}: share of the circle left open", max(gap, 0), WIDEST_GAP, doubt)
        return True
    coarse, fine = (len(lie_algebra(block.generators, block.before, tolerance)) for tolerance in (LEARNT, LEARNT / 2))
    # On k − 1 numbers and a constant, a group of more dimensions would have moves that the log cannot show.
    doubt = f"The generators of {name} are too rough to tell the dimension of their group."
    holds = findings.require(f"{name}: dimensions in doubt", fine - min(coarse, len(block.dims) - 1), 0, doubt)
    for column in block.columns:
        generator = block.generators[column]
        rate = np.abs(np.linalg.eigvals(generator).imag).max()
        if rate > LEAST_TURNING * np.linalg.norm(generator @ root) / spread:
            missed = np.linalg.norm(expm(2 * np.pi / rate * generator) @ root - root) / spread
            doubt = f"A full turn of column {column} does not come back to its start in this model."
            holds &= findings.require(f"{name}: miss of a full turn", missed, limits.MOST_TURN_MISSED, doubt)
    return holds
