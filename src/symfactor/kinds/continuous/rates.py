"""How far each column moves a block, once the block's latents are known."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.optimize import least_squares

from symfactor.core.clock import check_time
from symfactor.kinds.continuous.blocks import Block, Free, Pose, Still, Stopped
from symfactor.kinds.continuous.estimators import FAINT_SHARE, SAMPLE, STANDARD_ERRORS, with_constant
from symfactor.kinds.continuous.moves import Moves

LEAST_DRIFT = 0.003
"""The share of a typical step below which a bias does no harm."""

AnyBlock = TypeVar("AnyBlock", bound=Block)


def refit(block: AnyBlock, moves: Moves, least_share: float) -> AnyBlock:
    """The block at the rates that fit the moves best.

    A column below a share of the strongest one's effect, or that cannot be told from noise or from the latents' own
    error, gets rates of exactly 0.
    """
    moves = moves[:SAMPLE]
    if isinstance(block, Pose):
        turns = refit(block.heading, moves, least_share).rates
        is_free = np.outer(moves.steps.any(0), [True, True, False]) | (turns * [0, 0, 1] != 0)
        pose = solved(replace(block, rates=np.hstack([block.rates[:, :2], turns])), moves, is_free)[0]
        return solved(pose, moves, pose.driving(least_share))[0]
    if isinstance(block, Stopped):
        block = replace(block, limits=_limits(block, moves))
    block, missed, is_sure = solved(block, moves)
    change = np.square(block.latents[moves.targets] - block.latents[moves.sources]).sum(1).mean()
    strengths = np.linalg.norm(block.rates, axis=1) * is_sure
    least = strengths.max() * np.clip(0.5 * np.sqrt(missed / (change or 1.0)), least_share, 0.2)
    sparse, sparse_missed, _ = solved(block, moves, strengths[:, None] > least)
    # A weak effect is real if half of the error goes with it.
    if sparse_missed > 2 * missed:
        return solved(block, moves, strengths[:, None] > FAINT_SHARE * strengths.max())[0]
    return sparse


def refitted(blocks: list[Block], latents: np.ndarray, moves: Moves) -> list[Block]:
    """The blocks at an encoder's latents (F, d), with the rates that suit those."""
    parts = np.split(latents.astype(float), np.cumsum([block.size for block in blocks])[:-1], 1)
    blocks = [replace(block, latents=part) for block, part in zip(blocks, parts, strict=True)]
    return [block if isinstance(block, Free | Still) else refit(block, moves, FAINT_SHARE) for block in blocks]


def steady_drift(block: Block, moves: Moves) -> np.ndarray:
    """(m,) by how much the block falls short of its moves in every step, as a bias in the actions makes it; or 0."""
    none = np.zeros(len(block.basis))
    if isinstance(block, Free | Still | Stopped):
        return none
    # It is the rate of one more column that is always 1. A wrong rate of the others does not then pass for it.
    moves = replace(moves[:SAMPLE], steps=with_constant(moves.steps[:SAMPLE]))
    wider, _, is_sure = solved(replace(block, rates=np.vstack([block.rates, none])), moves)
    drift = -wider.rates[-1]
    return drift if is_sure[-1] and np.abs(drift).max() > LEAST_DRIFT * np.abs(block.rates).max() else none


def solved(block: AnyBlock, moves: Moves, free_rates: np.ndarray | bool = True) -> tuple[AnyBlock, float, np.ndarray]:
    """The block at the best rates by robust least squares, of which only the `free_rates` (n, m) are not 0.

    Also the mean squared error that they leave, and whether each column's effect (n,) is beyond chance.
    """
    check_time()
    before, after, steps = block.latents[moves.sources], block.latents[moves.targets], moves.steps
    rates = np.zeros(block.rates.shape)
    is_free = np.broadcast_to(np.count_nonzero(steps, 0)[:, None] > 0, rates.shape) & free_rates

    def errors(free: np.ndarray) -> np.ndarray:
        rates[is_free] = free
        return (block.moved(before, steps @ rates) - after).ravel()

    free = block.rates[is_free]
    if free.size:
        scale = np.sqrt(np.square(errors(free)).mean()) + 1e-9
        free = least_squares(errors, free, loss="soft_l1", f_scale=scale, ftol=1e-5, gtol=None, max_nfev=12).x
    missed = float(np.square(errors(free)).sum() / len(moves))
    standard_errors = np.sqrt(missed * np.diag(np.linalg.pinv(steps.T @ steps)).clip(0))
    return replace(block, rates=rates), missed, np.linalg.norm(rates, axis=1) > STANDARD_ERRORS * standard_errors


def _limits(joint: Stopped, moves: Moves) -> np.ndarray:
    """(2,) where the rows end that push hardest against each stop."""
    ends, after = joint.latents[moves.sources, 0] + moves.steps @ joint.rates[:, 0], joint.latents[moves.targets, 0]
    limits = joint.limits.copy()
    for side, past in enumerate([limits[0] - ends, ends - limits[1]]):
        if (past > 0).any():
            limits[side] = np.median(after[past >= np.median(past[past > 0])])
    return limits
