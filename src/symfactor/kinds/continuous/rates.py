"""How far each column moves a block, once the block's latents are known."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.optimize import least_squares

from symfactor.core.clock import check_time
from symfactor.kinds.continuous.blocks import Block, Free, Pose, Still, Stopped, chords
from symfactor.kinds.continuous.moves import Moves

LEAST_STANDARD_ERRORS = 5.0
LEAST_REAL_SHARE, LEAST_DRIFT = 0.02, 0.003

AnyBlock = TypeVar("AnyBlock", bound=Block)


def refit(block: AnyBlock, moves: Moves, least_share: float | None) -> AnyBlock:
    """The block at the rates that fit the moves best, by robust least squares.

    Given a `least_share` of the strongest column's effect, a column below it, or one that cannot be told from noise or
    from the latents' own error, gets rates of exactly 0.
    """
    if isinstance(block, Pose):
        return replace(block, rates=_pose_rates(block, moves, least_share or 0.0))
    if isinstance(block, Stopped):
        block = replace(block, limits=_limits(block, moves))
    used = np.count_nonzero(moves.steps, 0) > 0
    block, missed = _solved(block, moves, used)
    if least_share is None:
        return block
    change = np.square(block.latents[moves.targets] - block.latents[moves.sources]).sum(1).mean()
    strengths = np.linalg.norm(block.rates, axis=1)
    errors = np.sqrt(missed * np.diag(np.linalg.pinv(moves.steps.T @ moves.steps)).clip(0))
    least = strengths.max() * np.clip(0.5 * np.sqrt(missed / (change or 1.0)), least_share, 0.2)
    is_sure = used & (strengths > LEAST_STANDARD_ERRORS * errors)
    sparse, sparse_missed = _solved(block, moves, is_sure & (strengths > least))
    # A weak effect is real if half of the error goes with it.
    weak = is_sure & (strengths > min(least, LEAST_REAL_SHARE * strengths.max()))
    is_real = sparse_missed > 2 * missed and (weak & (strengths <= least)).any()
    return _solved(block, moves, weak)[0] if is_real else sparse


def steady_drift(block: Block, moves: Moves) -> np.ndarray:
    """(m,) by how much the block falls short of its moves in every step, as a bias in the actions makes it; or 0."""
    moves, none = moves[:8000], np.zeros(len(block.basis))
    if isinstance(block, Free | Still | Stopped):
        return none
    predicted = block.predicted(moves.sources, moves.steps)
    tangents = np.einsum("aij,nj->nia", block.basis, predicted)
    # A wrong rate must not pass for a drift where the steps go one way.
    slopes = tangents[..., None] * np.pad(moves.steps, ((0, 0), (1, 0)), constant_values=1)[:, None, None]
    slopes, missed = slopes.reshape(predicted.size, -1), (predicted - block.latents[moves.targets]).ravel()
    inverse = np.linalg.pinv(slopes.T @ slopes, 1e-10)
    weights, own = inverse @ (slopes.T @ missed), slice(None, None, 1 + moves.steps.shape[1])
    errors = np.sqrt(np.diag(inverse).clip(0)) * (missed - slopes @ weights).std()
    least = np.maximum(LEAST_STANDARD_ERRORS * errors[own], LEAST_DRIFT * np.abs(block.rates).max())
    return weights[own] if (np.abs(weights[own]) > least).any() else none


def significant(velocities: np.ndarray, least_share: float) -> np.ndarray:
    """The complex velocities (n,), without the real and imaginary parts below a share of the greatest."""
    parts = np.stack([velocities.real, velocities.imag])
    return [1, 1j] @ (parts * (np.abs(parts) > least_share * np.abs(velocities).max()))


def _limits(joint: Stopped, moves: Moves) -> tuple[float, float]:
    """Where the rows end that push hardest against each stop."""
    ends, after = joint.latents[moves.sources, 0] + moves.steps @ joint.rates[:, 0], joint.latents[moves.targets, 0]
    limits = []
    for limit, side in zip(joint.limits, (-1, 1), strict=True):
        past = side * (ends - limit)
        limits.append(float(np.median(after[past >= np.median(past[past > 0])])) if (past > 0).any() else limit)
    return limits[0], limits[1]


def _pose_rates(pose: Pose, moves: Moves, least_share: float) -> np.ndarray:
    """(n, 3). The heading moves alone, and given its turns, the place moves in proportion to the steps."""
    heading = refit(pose.heading, moves, least_share)
    turns = heading.rates[:, 0]
    changes = (pose.places[moves.targets] - pose.places[moves.sources]) * np.exp(-1j * heading.angles[moves.sources])
    drives = chords(moves.steps @ turns)[:, None] * moves.steps
    kept = significant(np.linalg.lstsq(drives, changes)[0], least_share)
    causes = np.concatenate([drives * (kept.real != 0), 1j * drives * (kept.imag != 0)], 1)
    rates = np.linalg.lstsq((causes.conj().T @ causes).real, (causes.conj().T @ changes).real)[0].reshape(2, -1).T
    return np.column_stack([rates * (np.column_stack([kept.real, kept.imag]) != 0), turns])


def _solved(block: AnyBlock, moves: Moves, columns: np.ndarray) -> tuple[AnyBlock, float]:
    """The best rates that use only the `columns` (n,), and the mean squared error that they leave."""
    check_time()
    before, after, steps = block.latents[moves.sources], block.latents[moves.targets], moves.steps[:, columns]
    rates = np.where(columns[:, None], block.rates, 0.0)

    def errors(flat: np.ndarray) -> np.ndarray:
        return (block.moved(before, steps @ flat.reshape(-1, rates.shape[1])) - after).ravel()

    start = rates[columns].ravel()
    if start.size:
        scale = np.sqrt(np.square(errors(start)).mean()) + 1e-9
        fit = least_squares(errors, start, loss="soft_l1", f_scale=scale, ftol=1e-5, gtol=None, max_nfev=12)
        rates[columns] = fit.x.reshape(-1, rates.shape[1])
    return replace(block, rates=rates), float(np.square(errors(rates[columns].ravel())).sum() / len(moves))


def refitted(blocks: list[Block], latents: np.ndarray, moves: Moves) -> list[Block]:
    """The blocks at an encoder's latents (F, d), with the rates that suit those."""
    parts = np.split(latents.astype(float), np.cumsum([block.size for block in blocks])[:-1], 1)
    blocks = [replace(block, latents=part) for block, part in zip(blocks, parts, strict=True)]
    return [one if isinstance(one, Free | Still) else refit(one, moves[:8000], LEAST_REAL_SHARE) for one in blocks]
