"""How far each column moves a block, once the block's latents are known."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.optimize import least_squares

from symfactor.algebra.lie_blocks import Block
from symfactor.clock import check_time
from symfactor.problem.moves import Moves

LEAST_STANDARD_ERRORS = 5.0

AnyBlock = TypeVar("AnyBlock", bound=Block)


def refit(block: AnyBlock, moves: Moves, least_share: float | None) -> AnyBlock:
    """The block at the rates that fit the moves best, by robust least squares.

    Given a `least_share` of the strongest column's effect, a column below it, or one that cannot be told from noise or
    from the latents' own error, gets rates of exactly 0.
    """
    used = np.count_nonzero(moves.steps, 0) > 0
    block, missed = _solved(block, moves, used)
    if least_share is None:
        return block
    change = np.square(block.latents[moves.targets] - block.latents[moves.sources]).sum(1).mean()
    strengths = np.linalg.norm(block.rates, axis=1)
    errors = np.sqrt(missed * np.diag(np.linalg.pinv(moves.steps.T @ moves.steps)).clip(0))
    least = strengths.max() * np.clip(0.5 * np.sqrt(missed / (change or 1.0)), least_share, 0.2)
    kept = (strengths > least) & (strengths > LEAST_STANDARD_ERRORS * errors)
    return _solved(block, moves, kept & used)[0]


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
