"""Noise in the actions or the sensor cannot be foreseen. Whatever can be is part of the world's law."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.lie_blocks import Block, Free, Shift
from symfactor.discovery.lie.space import Moves
from symfactor.record import Contradiction
from symfactor.structure import quoted

STATIC_STEP = 0.25
"""What stands in for a typical step of static dimensions, which have unit variance."""

EXAMPLES = 5


@dataclass(frozen=True)
class Pattern:
    """A part of a block's errors that can be foreseen. `size` and `limit` are shares of a typical step.

    `share` is its share of the errors' variance, and `rows` are those of the log that show it best.
    """

    name: str
    meaning: str
    size: float
    limit: float
    share: float
    rows: list[int]


def patterns(block: Block, predicted: np.ndarray, moves: Moves) -> Iterator[Pattern]:
    """Each kind of pattern in the errors of the predicted latents (E, size), however faint."""
    before, after = block.latents[moves.sources], block.latents[moves.targets]
    slips = block.slip(predicted, after) if block.columns else after - before
    motions = predicted - before if isinstance(block, Free) else moves.steps @ block.rates
    step = np.sqrt(np.square(motions).sum(1).mean()) if block.columns else STATIC_STEP
    # The encoder's own error enters as a difference between the two frames, and a wrong rate as a multiple of the step.
    harmless = np.concatenate([moves.steps, predicted - before], 1)
    slips = slips - harmless @ np.linalg.lstsq(harmless, slips)[0]
    scatter = np.square(slips).sum(1).mean() + 1e-30
    for name, meaning, least, causes in _causes(block, before, predicted if block.columns else after, moves):
        variance, foreseen = explained(causes - harmless @ np.linalg.lstsq(harmless, causes, rcond=1e-8)[0], slips)
        rows = moves.rows[np.argsort(-(foreseen * slips).sum(1))[:EXAMPLES]].tolist()
        limit = float(np.clip(0.3 * np.sqrt(scatter) / step, least, 0.03))
        yield Pattern(name, meaning, float(np.sqrt(variance) / step), limit, variance / scatter, rows)


def _causes(
    block: Block, before: np.ndarray, predicted: np.ndarray, moves: Moves
) -> Iterator[tuple[str, str, float, np.ndarray]]:
    """A check's name, what failing it means, the least effect that counts, and regressors (E, ·)."""
    if isinstance(block, Shift):
        low, high = np.quantile(block.latents[:, :-1], [0.002, 0.998], axis=0)
        beyond = [(predicted[:, :-1] - high).clip(0), (low - predicted[:, :-1]).clip(0)]
        yield "limits", "stops short at the end of its range", 0.02, np.concatenate(beyond, 1)
    places = np.concatenate([np.ones((len(moves), 1)), before + predicted], 1)
    yield "drift", "has a part that no action causes, as in a world that moves by itself", 0.004, places
    if not block.columns:
        return
    # Rows stand in the order of the log, so the step before is in the row before.
    follows = (moves.sources == np.roll(moves.targets, 1))[:, None]
    earlier = np.roll(moves.steps, 1, 0) * follows
    yield "memory", "depends on the action before, as with a hidden velocity or backlash", 0.01, earlier
    steps = moves.steps[:, block.columns]
    bends = np.concatenate([np.sign(steps), np.abs(steps), steps * np.abs(steps)], 1)
    yield "proportion", "is not in proportion to the action, as with friction or saturation", 0.01, bends


def explained(causes: np.ndarray, effects: np.ndarray) -> tuple[float, np.ndarray]:
    """The variance of the effects (E, ·) that is linear in the causes, well beyond chance, and that part itself."""
    weights, _, rank, _ = np.linalg.lstsq(causes, effects, rcond=1e-8)
    foreseen = causes @ weights
    chance = np.square(effects - foreseen).sum(1).mean() * (2 * rank + 25) / len(effects)
    return max(0.0, float(np.square(foreseen).sum(1).mean() - chance)), foreseen


def moves_by_itself(features: np.ndarray, moves: Moves) -> Contradiction | None:
    """With no model: do the rows with almost no action change as much as any, in a way that the state foretells?"""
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


def named(columns: list[int]) -> str:
    return f"column{'s' * (len(columns) != 1)} {quoted(columns)}"
