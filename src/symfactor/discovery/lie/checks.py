"""Checks on a continuous model: is what it misses noise, its own error, or something that no group action does?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from symfactor.algebra.lie_blocks import Block, Circle, Free, Shift
from symfactor.discovery.lie.search import closes
from symfactor.discovery.lie.space import Moves
from symfactor.record import Check, Contradiction
from symfactor.structure import quoted

MOST_MISSED_STATE = 0.02
MOST_NOISE = 0.3
MOST_ACTION_NOISE = 0.05
"""Shares of a variance: the observations' for the first two, and that of a block's steps for the third."""

OUTLIER_STEPS = 0.4
OUTLIER_MEDIANS = 10.0
MOST_DOUBTFUL_ROWS = 0.01
EXAMPLES = 5


@dataclass(frozen=True)
class Fitted:
    """A trained model on the log's F frames. `encode` and `decode` go between features (·, q) and latents (·, d)."""

    blocks: list[Block]
    features: np.ndarray
    encode: Callable[[np.ndarray], np.ndarray]
    decode: Callable[[np.ndarray], np.ndarray]


@dataclass
class Findings:
    """`doubts` say why the model is not confirmed, `contradictions` why no model can be, and `notes` neither.

    `sound` says which blocks passed their own checks. `is_refuted` is for contradictions that no retry would clear.
    """

    checks: list[Check] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sound: list[bool] = field(default_factory=list)
    misses_state: bool = False
    is_refuted: bool = False

    @property
    def passed(self) -> bool:
        return not self.doubts and not self.contradictions

    @property
    def badness(self) -> tuple[bool, bool, float]:
        """Sorts attempts, the best first."""
        excess = sum(np.log(check.value / (check.limit or 0.5)) for check in self.checks if not check.passed)
        return not self.passed, self.misses_state, float(excess)

    def protest(self, contradiction: Contradiction, *, is_clear: bool, is_final: bool) -> None:
        """Record a contradiction, or only a doubt where the model itself may be at fault."""
        if is_clear and not self.misses_state:
            self.contradictions.append(contradiction)
            self.is_refuted |= is_final
        else:
            self.doubts.append(contradiction.message)

    def measure(self, name: str, value: float, limit: float) -> bool:
        """Record a check, and say whether it failed."""
        self.checks.append(Check(name, float(value), float(limit)))
        return not self.checks[-1].passed


def examine(model: Fitted, moves: Moves, held: Moves) -> Findings:
    """Judge the model by its held-out moves on average, and by every move of the log for the worst."""
    findings, latents = Findings(), np.concatenate([block.latents for block in model.blocks], 1)
    left = model.features - model.decode(latents)
    _check_separation(findings, model, left, held)
    predicted = [block.predicted(moves.sources, moves.steps) for block in model.blocks]
    # What is left of one transition's change, added to another's frame, shows what sensor noise does to the latents.
    noise = np.roll(left[held.targets] - left[held.sources], 1, 0)
    shaken = model.encode(model.features[held.sources] + noise) - latents[held.sources]
    jitters = np.split(np.square(shaken).mean(0), np.cumsum([block.size for block in model.blocks])[:-1])

    def seen_to_miss(rows: np.ndarray) -> np.ndarray:
        """Whether the observation that is predicted is far worse than the model's grasp of either frame."""
        some = moves[rows]
        missed = model.decode(np.concatenate([part[rows] for part in predicted], 1)) - model.features[some.targets]
        errors = np.square(left).sum(1)
        return np.square(missed).sum(1) > 4 * (errors[some.sources] + errors[some.targets] + np.median(errors))

    for block, expected, jitter in zip(model.blocks, predicted, jitters, strict=True):
        earlier = len(findings.checks)
        _check_block(findings, block, expected, float(jitter.sum()), moves, held, seen_to_miss)
        findings.sound.append(all(check.passed for check in findings.checks[earlier:]))
    return findings


def _check_separation(findings: Findings, model: Fitted, left: np.ndarray, held: Moves) -> None:
    """What the decoder leaves (F, q) must be small, or else white noise that does not outlast a step."""
    before, after = left[held.sources].astype(float), left[held.targets].astype(float)
    spreads, axes = np.linalg.eigh((before.T @ before + after.T @ after) / (2 * len(held)))
    free = max(1, min(len(spreads), len(held)) - sum(block.size for block in model.blocks) // 2)
    uneven = (spreads - 4 * spreads[::-1][2 * free // 3]).clip(0).sum()
    lasting = _explained(before @ axes[:, -16:], after @ axes[:, -16:])[0]
    missed, total = max(uneven, lasting), spreads.sum()
    failed = findings.measure("variance that the latent misses, beyond noise", missed, MOST_MISSED_STATE)
    if findings.measure("variance that the latent misses", total, MOST_NOISE) or failed:
        findings.misses_state = True
        findings.doubts.append(
            f"The latent does not tell the states apart: it misses {min(total, 1):.1%} of the observations' variance. "
            "Something may move by itself, or the log may be too short."
        )
    elif total > MOST_MISSED_STATE:
        findings.notes.append(f"{total:.1%} of the observations' variance was taken for sensor noise.")


def _check_block(
    findings: Findings,
    block: Block,
    predicted: np.ndarray,
    jitter: float,
    moves: Moves,
    held: Moves,
    seen_to_miss: Callable[[np.ndarray], np.ndarray],
) -> None:
    name = "the static dimensions" if not block.columns else _named(block.columns)
    misses = np.linalg.norm(block.latents[moves.targets] - predicted, axis=1)
    moved = moves.steps[:, block.columns].any(1) | (not block.columns)
    step = np.sqrt(np.square(predicted - block.latents[moves.sources])[moved].sum(1).mean())
    step = 0.25 if not block.columns else step
    # A model that is poor on most rows cannot convict the rest.
    typical = np.median(misses[moved])
    is_sharp = typical < 0.2 * step

    held_misses = np.square(block.latents[held.targets] - block.predicted(held.sources, held.steps)).sum(1)
    scale = step**2 * moved.mean()
    share, beyond_noise = held_misses.mean() / scale, max(0, held_misses.mean() - jitter) / scale
    failed = findings.measure(f"{name}: motion missed, beyond sensor noise", beyond_noise, MOST_ACTION_NOISE)
    if findings.measure(f"{name}: motion missed", share, 0.5) or failed:
        findings.doubts.append(f"On held-out rows the model misses {share:.1%} of the motion of {name}.")
    elif typical > 0.01 * step and beyond_noise > 1e-3 and block.columns:
        findings.notes.append(
            f"The motion of {name} scatters by {np.sqrt(beyond_noise):.0%} of a typical step round what was logged. "
            "No pattern was found in that, so it was taken for action noise or the encoder's own error."
        )

    far = np.flatnonzero(misses > max(OUTLIER_STEPS * step, OUTLIER_MEDIANS * typical))
    wrong = far[seen_to_miss(far)] if len(far) else far
    if findings.measure(f"{name}: rows that end far from the prediction", len(wrong), 0):
        rows = moves.rows[wrong[np.argsort(-misses[wrong])[:EXAMPLES]]].tolist()
        message = (
            f"In {len(wrong)} of {len(moves)} transitions, such as row {rows[0]}, {name} did not move as logged, though "
            f"the others fit. {'A joint may stop at a limit.' if _fall_short(block, predicted, moves, wrong) else ''}"
        ).strip()
        findings.protest(Contradiction(message, rows), is_clear=is_sharp, is_final=len(wrong) > 0.003 * len(moves))
    elif findings.measure(f"{name}: share of rows that are encoded badly", len(far) / len(moves), MOST_DOUBTFUL_ROWS):
        findings.doubts.append(f"The encoder loses track of {name} in {len(far)} of {len(moves)} transitions.")

    if (
        isinstance(block, Circle)
        and block.columns
        and findings.measure(f"{name}: circles left open", not closes(block, moves), 0)
    ):
        findings.doubts.append(f"The period of {name} was not seen to close.")
    if block.columns:
        _check_patterns(findings, name, block, predicted, moves, is_sharp)


def _check_patterns(
    findings: Findings, name: str, block: Block, predicted: np.ndarray, moves: Moves, is_sharp: bool
) -> None:
    """Noise in the actions or the sensor cannot be foreseen. Whatever can be is part of the world's law."""
    before = block.latents[moves.sources]
    slips = block.slip(predicted, block.latents[moves.targets])
    motions = predicted - before if isinstance(block, Free) else moves.steps @ block.rates
    step = np.sqrt(np.square(motions).sum(1).mean())
    # The encoder's own error enters as a difference between the two frames, and a wrong rate as a multiple of the step.
    harmless = np.concatenate([moves.steps, predicted - before], 1)
    slips = slips - harmless @ np.linalg.lstsq(harmless, slips)[0]
    scatter = np.sqrt(np.square(slips).sum(1).mean()) / step
    for label, meaning, least, causes in _causes(block, before, predicted, moves):
        size, foreseen = _explained(causes - harmless @ np.linalg.lstsq(harmless, causes, rcond=1e-8)[0], slips)
        if findings.measure(f"{name}: {label}", np.sqrt(size) / step, np.clip(0.3 * scatter, least, 0.03)):
            message = f"The motion of {name} {meaning}, by {np.sqrt(size) / step:.1%} of a typical step."
            rows = moves.rows[np.argsort(-(foreseen * slips).sum(1))[:EXAMPLES]].tolist()
            is_clear = (is_sharp or size > 0.5 * (scatter * step) ** 2) and np.sqrt(size) > 2 * least * step
            findings.protest(Contradiction(message, rows), is_clear=is_clear, is_final=size > (0.05 * step) ** 2)
            return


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
    # Rows stand in the order of the log, so the step before is in the row before.
    follows = (moves.sources == np.roll(moves.targets, 1))[:, None]
    earlier = np.roll(moves.steps, 1, 0) * follows
    yield "memory", "depends on the action before, as with a hidden velocity or backlash", 0.01, earlier
    steps = moves.steps[:, block.columns]
    bends = np.concatenate([np.sign(steps), np.abs(steps), steps * np.abs(steps)], 1)
    yield "proportion", "is not in proportion to the action, as with friction or saturation", 0.01, bends


def _explained(causes: np.ndarray, effects: np.ndarray) -> tuple[float, np.ndarray]:
    """The variance of the effects (E, ·) that is linear in the causes, well beyond chance, and that part itself."""
    weights, _, rank, _ = np.linalg.lstsq(causes, effects, rcond=1e-8)
    foreseen = causes @ weights
    chance = np.square(effects - foreseen).sum(1).mean() * (2 * rank + 25) / len(effects)
    return max(0.0, float(np.square(foreseen).sum(1).mean() - chance)), foreseen


def _fall_short(block: Block, predicted: np.ndarray, moves: Moves, rows: np.ndarray) -> bool:
    before, after = block.latents[moves.sources[rows]], block.latents[moves.targets[rows]]
    return bool(
        np.mean(np.linalg.norm(after - before, axis=1) < np.linalg.norm(predicted[rows] - before, axis=1)) > 0.9
    )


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
        f"predictably, while {_named(list(range(moves.steps.shape[1])))} of the action is close to 0."
    )
    return Contradiction(message, rows)


def _named(columns: list[int]) -> str:
    return f"column{'s' * (len(columns) != 1)} {quoted(columns)}"
