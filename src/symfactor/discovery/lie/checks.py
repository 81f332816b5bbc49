"""Checks on a continuous model: is what it misses noise, its own error, or something that no group action does?"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from symfactor.algebra.lie_blocks import Block, Circle
from symfactor.discovery.lie.patterns import EXAMPLES, STATIC_STEP, explained, named, patterns
from symfactor.discovery.lie.search import closes
from symfactor.discovery.lie.space import Moves
from symfactor.record import Check, Contradiction

MOST_MISSED_STATE = 0.02
MOST_NOISE = 0.3
MOST_ACTION_NOISE = 0.05
"""Shares of a variance: the observations' for the first two, and that of a block's steps for the third."""

OUTLIER_STEPS = 0.4
OUTLIER_MEDIANS = 10.0
MOST_DOUBTFUL_ROWS = 0.01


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
    # The white part of what is left of a change, added to a frame, shows what sensor noise does to the latents.
    changes = (left[held.targets] - left[held.sources]).astype(float)
    level = _white_level(np.linalg.eigvalsh(changes.T @ changes / len(held)), len(held), latents.shape[1])
    noise = np.sqrt(level) * np.random.default_rng(0).standard_normal(changes.shape)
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
    if not any(block.columns for block in model.blocks) and (moves.sources != moves.targets).any():
        findings.doubts.append("The observations change, but not in a way that any column was seen to cause.")
    if not findings.passed:
        findings.notes.clear()
    return findings


def _check_separation(findings: Findings, model: Fitted, left: np.ndarray, held: Moves) -> None:
    """What the decoder leaves (F, q) must be small, or else white noise that does not outlast a step."""
    before, after = left[held.sources].astype(float), left[held.targets].astype(float)
    spreads, axes = np.linalg.eigh((before.T @ before + after.T @ after) / (2 * len(held)))
    level = _white_level(spreads, len(held), sum(block.size for block in model.blocks))
    uneven = (spreads - 3 * level).clip(0).sum()
    lasting = explained(before @ axes[:, -16:], after @ axes[:, -16:])[0]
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


def _white_level(spreads: np.ndarray, samples: int, latent_dim: int) -> float:
    """The white noise's variance a direction, from a residual's rising eigenvalues. A decoder absorbs a few."""
    free = spreads[::-1][: max(1, min(len(spreads), samples) - latent_dim // 2)].clip(0)
    return float(free.clip(None, 3 * free[2 * len(free) // 3]).mean())


def _check_block(
    findings: Findings,
    block: Block,
    predicted: np.ndarray,
    jitter: float,
    moves: Moves,
    held: Moves,
    seen_to_miss: Callable[[np.ndarray], np.ndarray],
) -> None:
    name = "the static dimensions" if not block.columns else named(block.columns)
    misses = np.linalg.norm(block.latents[moves.targets] - predicted, axis=1)
    moved = moves.steps[:, block.columns].any(1) | (not block.columns)
    step = np.sqrt(np.square(predicted - block.latents[moves.sources])[moved].sum(1).mean())
    step = step if block.columns else STATIC_STEP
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
        falls_short = _fall_short(block, predicted, moves, wrong)
        rows = moves.rows[wrong[np.argsort(-misses[wrong])[:EXAMPLES]]].tolist()
        message = (
            f"In {len(wrong)} of {len(moves)} transitions, such as row {rows[0]}, {name} did not move as logged, "
            f"though the others fit. {'A joint may stop at a limit.' if falls_short else ''}"
        ).strip()
        # A limit takes at most a row's own motion away. A few huge misses may be a seam in the encoder instead.
        is_clear = is_sharp and (falls_short or share < 0.35 or len(wrong) < 3)
        findings.protest(Contradiction(message, rows), is_clear=is_clear, is_final=len(wrong) > 0.003 * len(moves))
    elif findings.measure(f"{name}: share of rows that are encoded badly", len(far) / len(moves), MOST_DOUBTFUL_ROWS):
        findings.doubts.append(f"The encoder loses track of {name} in {len(far)} of {len(moves)} transitions.")

    if (
        isinstance(block, Circle)
        and block.columns
        and findings.measure(f"{name}: circles left open", not closes(block, moves), 0)
    ):
        findings.doubts.append(f"The period of {name} was not seen to close.")
    for pattern in patterns(block, predicted, moves):
        if findings.measure(f"{name}: {pattern.name}", pattern.size, pattern.limit):
            message = f"The motion of {name} {pattern.meaning}, by {pattern.size:.1%} of a typical step."
            is_clear = (is_sharp or pattern.share > 0.5) and pattern.size > max(0.01, 1.3 * pattern.limit)
            findings.protest(Contradiction(message, pattern.rows), is_clear=is_clear, is_final=pattern.size > 0.03)
            break


def _fall_short(block: Block, predicted: np.ndarray, moves: Moves, rows: np.ndarray) -> bool:
    before, after = block.latents[moves.sources[rows]], block.latents[moves.targets[rows]]
    return bool(
        np.mean(np.linalg.norm(after - before, axis=1) < np.linalg.norm(predicted[rows] - before, axis=1)) > 0.7
    )
