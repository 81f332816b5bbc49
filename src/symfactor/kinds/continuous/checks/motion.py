"""Continuous factors, block by block: is what a model misses noise, its own error, or what no group action does?"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import ROWS_AT_ONCE, Trial
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.kinds.continuous.checks import limits
from symfactor.kinds.continuous.checks.encoded import BlockMotion, EncodedMoves
from symfactor.kinds.continuous.checks.patterns import check_commuting, check_patterns, path_terms
from symfactor.kinds.continuous.checks.relations import check_generators, check_relations

PLACE_OVER_HEADING = 3.0
"""A pose's place is scaled to move so much further than its heading, which would otherwise hide its errors."""
NEIGHBOURS = 8


def check_motion(findings: Findings, trial: Trial, encoded: EncodedMoves, jitters: np.ndarray) -> None:
    """`jitters` (d,) is the mean square by which sensor noise moves each latent dimension."""
    idle = [int(column) for column in trial.claims.identity_actions]
    doubted = set(findings.unsound)
    paths = path_terms(encoded, [factor.dims[:2] for factor in trial.claims.factors if factor.group == "SE(2)"])
    for block in _blocks(trial, encoded, jitters):
        objections = len(findings.doubts) + len(findings.refutations)
        # Generators or stops that fail by themselves cannot convict the world.
        may_convict = check_generators(findings, block) and doubted.isdisjoint(block.dims)
        check_patterns(findings, block, may_convict, _check_steps(findings, block, trial, may_convict))
        check_relations(findings, block, encoded.before, idle)
        if block.columns and len(block.dims) == 2:
            check_commuting(findings, block, *paths)
        if len(findings.doubts) + len(findings.refutations) > objections:
            findings.unsound.update(block.dims)


def _blocks(trial: Trial, encoded: EncodedMoves, jitters: np.ndarray) -> Iterator[BlockMotion]:
    """Each set of dimensions that the generators mix, and so each joint. A heading also comes without its place."""
    generators, is_held = encoded.generators, np.isin(encoded.moves.rows, trial.held.rows)
    links = np.abs(generators).sum(0) > 0
    owners = np.where(links.any(0) | links.any(1), connected_components(links, directed=False)[1], len(links))
    sets, scales = [np.flatnonzero(owners == owner).tolist() for owner in np.unique(owners)], np.ones(len(links))
    for pose in (factor for factor in trial.claims.factors if factor.group == "SE(2)"):
        place, heading = pose.dims[:2], pose.dims[2:4]
        sets.insert(0, heading)
        scales[place] = (
            PLACE_OVER_HEADING * np.linalg.norm(generators[:, heading]) / np.linalg.norm(generators[:, place])
        )
    bounds = encoded.stops.within(np.outer([-np.inf, np.inf], scales))
    for dims in sets:
        own, scale = generators[:, dims][:, :, dims], scales[dims]
        before, after = encoded.before[:, dims] * scale, encoded.after[:, dims] * scale
        jitter = float(jitters[dims] @ scale**2)
        own = own * scale[:, None] / scale
        yield BlockMotion(dims, own, encoded.moves, before, after, is_held, jitter, bounds[:, dims])


def _check_steps(findings: Findings, block: BlockMotion, trial: Trial, may_convict: bool) -> bool:
    """One step at a time, on average and at worst. Returns whether the model is sharp enough to convict a row."""
    name, misses = block.name, np.linalg.norm(block.after - block.predicted, axis=1)
    moved = block.moves.steps[:, block.columns].any(1) | (not block.columns)
    motions = np.linalg.norm(block.predicted - block.before, axis=1)
    step = np.sqrt(np.square(motions[moved]).mean()) if block.columns else limits.STATIC_STEP
    typical, missed, scale = np.median(misses[moved]), np.square(misses[block.is_held]).mean(), step**2 * moved.mean()
    share, beyond_noise = missed / scale, max(0, missed - block.jitter) / scale
    is_sharp = typical < limits.SHARP_STEPS * step
    failed = findings.fails(f"{name}: motion missed, beyond sensor noise", beyond_noise, limits.MOST_ACTION_NOISE)
    if findings.fails(f"{name}: motion missed", share, limits.MOST_MOTION_MISSED) or failed:
        findings.doubts.append(f"On held-out rows the model misses {share:.1%} of the motion of {name}.")
    elif typical > 0.01 * step and beyond_noise > 1e-3 and block.columns:
        findings.notes.append(
            f"The motion of {name} scatters by {np.sqrt(beyond_noise):.0%} of a typical step round what was logged. "
            "No pattern was found in that, so it was taken for action noise or the encoder's own error."
        )
    far = np.flatnonzero(misses > max(limits.FAR_STEPS * step, limits.FAR_MEDIANS * typical))
    tried = far[:: len(far) // (8 * ROWS_AT_ONCE) + 1]
    usual = np.median(np.square(next(trial.usual_leftovers())).sum(1)) if len(far) else 0.0
    wrong = tried[trial.break_the_frames(tried, lambda own: np.tile(4 * (own.sum(0) + usual), (2, 1)))]
    count = round(len(wrong) * len(far) / max(1, len(tried)))
    if findings.fails(f"{name}: rows that end far from the prediction", count, 0):
        is_short = np.linalg.norm(block.after - block.before, axis=1)[wrong] < motions[wrong]
        falls_short = is_short.mean() > limits.MOSTLY_SHORT
        rows = block.moves.rows[wrong[np.argsort(-misses[wrong])[:EXAMPLES]]].tolist()
        message = (
            f"In {count} of {len(misses)} transitions, such as row {rows[0]}, {name} did not move as logged, though "
            f"the others fit.{' A joint may stop at a limit.' if falls_short else ''}"
        )
        # A limit takes at most a row's own motion away. A few huge misses may be a seam in the encoder instead.
        is_no_seam = share < limits.SEAM_SHARE or count < 3
        # An encoder that loses track of many rows may have lost these too.
        is_no_lapse = 2 * count > len(far) or _stand_out(block, misses, wrong)
        is_clear = may_convict and is_sharp and (falls_short or (is_no_seam and is_no_lapse))
        is_common = count > limits.RARE_FAR_ROWS * len(misses)
        findings.protest(Contradiction(message, rows), is_clear=bool(is_clear), is_final=is_common)
    else:
        doubt = f"The encoder loses track of {name} in {len(far)} of {len(misses)} transitions."
        findings.require(
            f"{name}: rows that are encoded badly", len(far) / len(misses), limits.MOST_BADLY_ENCODED, doubt
        )
    return bool(is_sharp)


def _stand_out(block: BlockMotion, misses: np.ndarray, edges: np.ndarray) -> bool:
    """Whether most of these moves miss by far more than those that start near their ends, by the `misses` (E,) of all.

    Where a log thins out, the encoder and the decoder may be bent alike, and every move there misses a little.
    """
    ends = np.stack([block.before[edges], block.after[edges]])
    nearest = KDTree(block.before).query(ends, min(NEIGHBOURS + 1, len(misses)))[1]
    return bool((misses[edges] > limits.FAR_MEDIANS * np.median(misses[nearest], 2).max(0)).mean() > 0.5)
