"""A noisy model must forecast held-out stretches better than simpler ones, and as well as a richer one."""

from collections.abc import Iterator

import numpy as np

from symfactor.core.judge.findings import Findings
from symfactor.core.judge.limits import MOST_NOISE, NOTABLE_NOISE
from symfactor.core.judge.trial import Trial
from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Shift, SO3Block
from symfactor.kinds.continuous.checks import limits
from symfactor.kinds.continuous.checks.curvature import check_areas, check_sphere
from symfactor.kinds.continuous.checks.encoded import named
from symfactor.kinds.continuous.checks.forecasts import Forecasts
from symfactor.kinds.continuous.checks.log import check_exploration
from symfactor.kinds.continuous.checks.patterns import MEANINGS
from symfactor.kinds.continuous.codecs import Tuning
from symfactor.kinds.continuous.coordinates import read_blocks
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.continuous.windows.recording import recording_of

LEAST_MISSED = "motion missed over a window by the best block"


def follows_nothing(findings: Findings) -> bool:
    return LEAST_MISSED in findings.checks and not findings.checks[LEAST_MISSED].passed


def check_likelihood(findings: Findings, trial: Trial, dynamics: LieDynamics) -> None:
    recording, tuning = trial.data.shared(recording_of), trial.codec.stage(Tuning)
    assert recording is not None
    assert tuning is not None
    forecasts = Forecasts.of(trial, dynamics, recording)
    if min(forecasts.is_held.sum(), (~forecasts.is_held).sum()) < limits.LEAST_FORECASTS:
        findings.doubts.append("The walks are too few or too short to test a model of so noisy a sensor.")
        return
    is_thin = check_exploration(findings, trial, is_linear=len(tuning.sizes) == 1 and not len(tuning.centres))
    ahead, first, misses = forecasts.ahead, 0, list[float]()
    own, idle = forecasts.nats(latents=ahead), [int(column) for column in trial.claims.identity_actions]
    gain = forecasts.means(own - forecasts.nats())
    doubt = "On held-out stretches the model forecasts little better than standing still does."
    least = max(limits.LEAST_NATS, gain[1] / 4)
    findings.require("likelihood of standing still, over the model's", np.exp(-gain[0]), np.exp(-least), doubt)
    blocks = read_blocks(dynamics.matrices * recording.units[:, None, None], ahead)
    for block in blocks:
        dims = slice(first, first := first + block.size)
        misses += _check_motion(findings, forecasts, block, dims)
        _check_patterns(findings, forecasts, block, dims)
        _check_simpler(findings, forecasts, block, dims, own)
        if isinstance(block, SO3Block):
            check_sphere(findings, forecasts, block, dims, own)
    check_areas(findings, forecasts, blocks)
    doubt = "The actions move something that the model has not learnt: free generators forecast clearly better."
    most = float(np.clip(limits.MOST_RICHER_SHARE * gain[1], limits.LEAST_NATS, limits.MOST_RICHER))
    findings.require("nats that free generators add", _richer(forecasts, slice(None), own), most, doubt)
    for column in idle:
        doubt = f"{named([column]).capitalize()} does something that the model has not learnt."
        findings.require(
            "nats that an idle column adds", _richer(forecasts, [column], own), limits.LEAST_NATS / 2, doubt
        )

    noise = forecasts.noise
    findings.fails(LEAST_MISSED, min(misses), limits.NOTHING_FOLLOWED)
    # No model of single steps passes with so much noise, or in a log that does not explore.
    is_hopeless = is_thin or (noise > MOST_NOISE and recording.is_noisy)
    findings.is_final |= is_hopeless and max(misses) < limits.MOST_WINDOW_MISSED
    if noise > NOTABLE_NOISE:
        findings.notes.append(
            f"The model leaves {noise:.0%} of the observations' variance, which the actions do not move. That counts "
            "as noise, and `track` reads the state through it."
        )


def _check_motion(findings: Findings, forecasts: Forecasts, block: Block, dims: slice) -> list[float]:
    """The steps must give most of the block's motion over a window. Returns the share they miss of each piece."""
    name, seen = named(block.columns), forecasts.readings[forecasts.ends, dims]
    guesses = np.stack([forecasts.latest[:, dims], block.latents, forecasts.starts[:, dims]])
    # A pose's heading would hide the errors of its place.
    pieces = np.split(np.square(guesses - seen).mean(1), block.pieces, axis=1)
    errors = (piece.sum(1) for piece in pieces)
    shares = [max(0.0, missed - noise) / max(moved - noise, 1e-30) for noise, missed, moved in errors]
    doubt = f"Over {forecasts.lag} steps the model misses {min(max(shares), 1):.0%} of the motion of {name}."
    findings.require(f"{name}: motion missed over a window", max(shares), limits.MOST_WINDOW_MISSED, doubt)
    return shares


def _check_patterns(findings: Findings, forecasts: Forecasts, block: Block, dims: slice) -> None:
    """Nothing may foretell, beyond chance, more than a little of what the block misses over a window."""
    name, errors = named(block.columns), forecasts.readings[forecasts.ends, dims] - block.latents
    tangents = np.einsum("aij,sj->sia", block.basis, block.latents)
    motion = np.square(block.latents - forecasts.starts[:, dims]).sum(1).mean()

    def left(causes: np.ndarray) -> np.ndarray:
        slopes = (tangents[..., None] * causes[:, None, None]).reshape(*errors.shape, -1)
        return forecasts.cross_validated(slopes, errors) / motion

    # A wrong rate or bias is the model's own error, and no law of the world.
    harmless = forecasts.summed(np.pad(forecasts.steps, ((0, 0), (0, 1)), constant_values=1))
    usual = left(harmless)
    for kind, causes in _causes(forecasts, block, dims):
        gains = usual - left(np.hstack([harmless, causes]))
        size = np.sqrt(max(0.0, gains.mean()))
        is_sure = gains.mean() > limits.SURE_PATTERN * gains.std(ddof=1) / np.sqrt(len(gains))
        least = limits.WINDOW_PATTERNS[kind] * (1 if is_sure else limits.UNSURE_PATTERN)
        limit = np.clip(np.sqrt(limits.PATTERN_IN_ERRORS * usual.mean()), limits.MOST_PATTERN, least)
        doubt = f"The motion of {name} {MEANINGS[kind]}, by {size:.0%} of that in {forecasts.lag} steps."
        if not findings.require(f"{name}: {kind}", size, limit, doubt):
            return


def _causes(forecasts: Forecasts, block: Block, dims: slice) -> Iterator[tuple[str, np.ndarray]]:
    """Each kind of pattern, with its regressors (S, ·)."""
    if isinstance(block, Shift | Pose):
        low, high = np.quantile(forecasts.estimates[:, dims], [0.02, 0.98], axis=0)
        yield "limits", np.hstack([(block.latents - high).clip(0), (low - block.latents).clip(0)])
    yield "drift", forecasts.starts[:, dims] + block.latents
    steps = forecasts.steps[:, block.columns]
    yield "proportion", forecasts.summed(np.hstack([np.sign(steps), np.abs(steps), steps * np.abs(steps)]))


def _check_simpler(findings: Findings, forecasts: Forecasts, block: Block, dims: slice, own: np.ndarray) -> None:
    """The block must beat standing still, and one that does not commute must beat sliders and each column alone."""
    name, frozen = named(block.columns), forecasts.ahead.copy()
    frozen[:, dims] = forecasts.starts[:, dims]
    rivals = {"no motion": forecasts.nats(latents=frozen)}
    if not isinstance(block, Circle | Shift):
        rivals["sliders that commute"] = forecasts.nats(forecasts.summed(forecasts.steps), latents=frozen)
        for column in block.columns:
            frozen[:, dims] = forecasts.ahead_by(column)[:, dims]
            rivals[f"column {column} alone"] = forecasts.nats(latents=frozen)
    for rival, nats in rivals.items():
        doubt = f"For {name}, the held-out stretches are as likely with {rival}. Log longer, or wider movements."
        ratio = np.exp(forecasts.means(nats - own)[0])
        findings.require(f"{name}: likelihood with {rival}, over the model's", ratio, np.exp(-limits.LEAST_NATS), doubt)


def _richer(forecasts: Forecasts, columns: slice | list[int], own: np.ndarray) -> float:
    """The nats that these columns add, in held-out rows and the others, when they may act by any generators."""
    sums, features = (
        forecasts.summed(forecasts.steps[:, columns]),
        forecasts.past[:, -1 - forecasts.features.shape[1] :],
    )
    causes = (sums[:, :, None] * features[:, None]).reshape(len(sums), -1)
    return float(forecasts.means(forecasts.nats(causes, latents=forecasts.ahead) - own).min())
