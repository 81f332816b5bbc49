"""Noise in the actions or the sensor cannot be foreseen. Whatever can be is part of the world's law."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import expm
from scipy.spatial import KDTree

from symfactor.core.judge.findings import Findings
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.statistics import evenly, explained_variance
from symfactor.kinds.continuous.checks import limits
from symfactor.kinds.continuous.checks.encoded import BlockMotion, EncodedMoves, named
from symfactor.kinds.continuous.estimators import SAMPLE, applied, bilinear, with_constant
from symfactor.kinds.continuous.moves import Motion
from symfactor.kinds.continuous.partition import LEARNT, lie_algebra

MEANINGS = {
    "limits": "stops short at the end of its range",
    "drift": "has a part that no action causes, as in a world that moves by itself",
    "memory": "depends on the action before, as with a hidden velocity or backlash",
    "proportion": "is not in proportion to the action, as with friction or saturation",
}


def check_patterns(findings: Findings, block: BlockMotion, may_convict: bool, is_sharp: bool) -> None:
    """Each kind of pattern in a block's errors, however faint."""
    moves, slips = block.moves, _slips(block)
    speeds = np.einsum("en,nij,ej->ei", moves.steps, block.generators, block.before, optimize=True)
    step = np.sqrt(np.square(speeds).sum(1).mean()) if block.columns else limits.STATIC_STEP
    # The encoder's own error enters as a difference between the two frames, and a wrong rate as a multiple of the step.
    harmless = np.concatenate([moves.steps, block.predicted - block.before], 1)
    slips = slips - harmless @ np.linalg.lstsq(harmless, slips)[0]
    scatter = np.square(slips).sum(1).mean() + 1e-30
    noise = limits.PATTERN_IN_SCATTER * np.sqrt(scatter) / step
    for kind, causes in _causes(block):
        variance, foreseen = explained_variance(
            causes - harmless @ np.linalg.lstsq(harmless, causes, rcond=1e-8)[0], slips
        )
        size = float(np.sqrt(variance) / step)
        limit = float(np.clip(noise, limits.LEAST_PATTERNS[kind], limits.MOST_PATTERN))
        if findings.fails(f"{block.name}: {kind}", size, limit):
            message = f"The motion of {block.name} {MEANINGS[kind]}, by {size:.1%} of a typical step."
            rows = moves.rows[np.argsort(-(foreseen * slips).sum(1))[:EXAMPLES]].tolist()
            is_clear = may_convict and (is_sharp or variance > scatter / 2) and size > max(0.01, 1.3 * limit)
            findings.protest(Contradiction(message, rows), is_clear=is_clear, is_final=size > limits.MOST_PATTERN)
            return


def path_terms(encoded: EncodedMoves, places: list[list[int]]) -> tuple[slice, np.ndarray]:
    """S of the moves, and terms (S, k) of theirs whose sum along a path depends on more than its two ends.

    They are the steps times the latents, and the areas that poses' `places` sweep, less any change of a function of
    the state. An encoder's error is such a change, so it cannot mimic them.
    """
    some, size = evenly(len(encoded.moves), SAMPLE), encoded.before.shape[1]
    before, steps = encoded.before[some], encoded.moves.steps[some]
    after = encoded.stops.within(applied(expm(np.tensordot(steps, encoded.generators, 1)), before))
    areas = [before[:, x] * after[:, y] - before[:, y] * after[:, x] for x, y in places]
    terms = np.column_stack([bilinear(steps, before + after), *areas])
    first, second = np.triu_indices(size)
    squares = after[:, first] * after[:, second] - before[:, first] * before[:, second]
    changes = with_constant(np.hstack([steps, before, after, squares]))
    return some, terms - changes @ np.linalg.lstsq(changes, terms, rcond=1e-8)[0]


def check_commuting(findings: Findings, joint: BlockMotion, some: slice, terms: np.ndarray) -> None:
    """A dial or a slider must not depend on the path. In small moves, columns that do not commute nearly do."""
    slips = _slips(joint)[some]
    step = np.sqrt(np.square(joint.predicted - joint.before).sum(1).mean())
    size = np.sqrt(explained_variance(terms, slips)[0]) / step
    limit = np.clip(limits.PATTERN_IN_SCATTER * slips.std() / step, limits.LEAST_PATTERNS["path"], limits.MOST_PATTERN)
    doubt = f"The motion of {joint.name} depends on the other coordinates, by {size:.1%} of a typical step."
    findings.require(f"{joint.name}: path", size, limit, f"{doubt} The columns may not commute: log wider movements.")


def _slips(block: BlockMotion) -> np.ndarray:
    """(E, m) the further motion of the block that takes each prediction to what was seen, to first order."""
    errors = block.after - block.predicted
    if not block.columns:
        return errors
    tangents = np.einsum("aij,nj->nai", lie_algebra(block.generators, block.before, LEARNT), block.predicted)
    tangents = np.linalg.inv(np.linalg.cholesky((tangents @ tangents.swapaxes(1, 2)).mean(0))) @ tangents
    gram = tangents @ tangents.swapaxes(1, 2) + 1e-6 * np.eye(tangents.shape[1])
    return np.linalg.solve(gram, tangents @ errors[..., None])[..., 0]


def _causes(block: BlockMotion) -> Iterator[tuple[str, np.ndarray]]:
    """Each kind of pattern, with its regressors (E, ·)."""
    moves, ends = block.moves, block.predicted if block.columns else block.after
    if block.columns and not (block.generators[:, None] @ block.generators).any():
        low, high = np.quantile(block.after, [0.002, 0.998], axis=0)
        yield "limits", np.concatenate([(ends - high).clip(0), (low - ends).clip(0)], 1)
    yield "drift", np.concatenate([np.ones((len(moves), 1)), block.before + ends], 1)
    if block.columns:
        # Moves stand in the order in which they were walked.
        yield "memory", np.roll(moves.steps, 1, 0) * (moves.sources == np.roll(moves.targets, 1))[:, None]
        steps = moves.steps[:, block.columns]
        yield "proportion", np.concatenate([np.sign(steps), np.abs(steps), steps * np.abs(steps)], 1)


def moves_by_itself(motion: Motion) -> Contradiction | None:
    """With no model: do the rows with almost no action change as much as any, in a way that the state foretells?"""
    features, moves = motion.features, motion.moves
    sizes = np.linalg.norm(moves.steps, axis=1)
    quiet = moves[np.argsort(sizes)[: min(len(moves) // 10, int((sizes < 0.25).sum()), 2000)]]
    if len(quiet) < 30:
        return None
    points = features[:, :16].astype(float)
    changes, middles = points[quiet.targets] - points[quiet.sources], points[quiet.targets] + points[quiet.sources]
    # An action is as likely one way as the other, and so is noise: seen from between the two frames, both average to 0.
    nearest = KDTree(middles).query(middles, 4)[1][:, 1:]
    agreement = (changes * changes[nearest].mean(1)).sum(1)
    if agreement.mean() <= 0.4 * np.square(points[moves.targets] - points[moves.sources]).sum(1).mean():
        return None
    rows = quiet.rows[np.argsort(-agreement)[:EXAMPLES]].tolist()
    message = (
        f"The world moves by itself: in rows such as {rows[0]}, the observation changes as much as ever, and "
        f"predictably, while {named(list(range(moves.steps.shape[1])))} of the action is close to 0."
    )
    return Contradiction(message, rows)
