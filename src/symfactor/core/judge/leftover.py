"""Injectivity: what the decoder leaves of a frame must be small, or else be noise."""

import numpy as np

from symfactor.core.judge import limits
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.ignored import check_unaffected
from symfactor.core.judge.trial import Trial
from symfactor.core.states.noise import ROUNDING
from symfactor.core.statistics import affordable, explained_variance
from symfactor.data.frames import FrameGraph
from symfactor.structure import quoted

NOT_NOISE = "unexplained variance that is not noise"
ENOUGH_HELD = 500
"""Fewer held-out rows could hide a faint factor in their noise, so the other rows are measured as well."""


class Residuals:
    """What a model misses (F, size) of the frames of a spread of the graph's transitions, at unit total variance."""

    def __init__(self, trial: Trial, graph: FrameGraph) -> None:
        sets = [np.arange(len(graph.rows))] if graph.continuous else graph.by_action()
        rows = affordable((len(sets), *graph.shape), 4, 2000 if graph.continuous else 500)
        self.graph = graph.subgraph(np.sort(np.concatenate([own[:: len(own) // rows + 1] for own in sets])))
        self.left = np.concatenate([trial.leftover(frames) for frames in self.graph.frame_chunks()])
        self.total = float(np.einsum("ij,ij->", self.left, self.left) / len(self.left))

    def ends(self, edges: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        return self.left[self.graph.sources[edges]], self.left[self.graph.targets[edges]]

    def structured_share(self) -> float:
        """The share of variance that carries over a transition, as it is or turned by the action.

        Two standard errors are taken off, as the mean of noise alone would pass for a signal.
        """
        carried, scatter, turned = [], [], []
        for before, after in (self.ends(edges) for edges in self.graph.by_action() if len(edges)):
            products = np.einsum("ij,ij->i", before, after)
            carried.append(products.mean())
            scatter.append(products.var() / (len(products) - 1) if len(products) > 1 else products.item() ** 2)
            products = ((before @ before.T) * (after @ after.T))[np.triu_indices(len(before), 1)]
            turned.append((products.sum() - 2 * np.linalg.norm(products)) / max(1, len(products)))
        as_it_is = abs(np.mean(carried)) - 2 * np.sqrt(np.sum(scatter)) / len(carried)
        return float(np.max([as_it_is, np.sqrt(np.mean(turned).clip(0))]))


def check_leftover(findings: Findings, trial: Trial) -> None:
    """What the decoder leaves must be noise. If it is said to move by itself, no action may affect it."""
    if trial.claims.is_noisy:
        # Single frames cannot show it, so such a model's own checks ask it of windows.
        return
    if trial.data.continuous:
        _check_spectrum(findings, trial)
    elif trial.claims.ignores_rest:
        check_unaffected(findings, trial)
    elif not trial.claims.hidden_state:
        # A map reads the views of its states exactly, and its own checks count any other as not foretold.
        _check_noise(findings, trial)


def _check_noise(findings: Findings, trial: Trial) -> None:
    is_scant = len(trial.held.rows) < min(ENOUGH_HELD, len(trial.graph.rows))
    graphs = [trial.held, trial.graph] if is_scant else [trial.held]
    samples = [Residuals(trial, graph) for graph in graphs]
    # Where the same frames come back again and again, nothing is noise. Those that share a state differ in a facing.
    has_facing = trial.data.is_table and trial.claims.sorts_frames and trial.claims.has_exceptions
    is_exact = trial.data.is_table and not has_facing
    missed = float(np.max([one.total if is_exact else one.structured_share() for one in samples]))
    findings.misses_state |= not findings.require(NOT_NOISE, missed, limits.MOST_MISSED)
    # With exceptions, an action that does nothing may still slip, and the chart has compared the states at its ends.
    if trial.claims.identity_actions and not trial.claims.has_exceptions:
        _check_identities(findings, trial, samples[-1] if graphs[-1] is trial.graph else Residuals(trial, trial.graph))
    if has_facing and samples[-1].total > ROUNDING**2:
        findings.notes.append(
            "The frames show the last action, as a sprite faces the way that it went. Nothing follows from that, so it "
            "is not predicted."
        )
    elif samples[-1].total > limits.NOTABLE_NOISE:
        findings.notes.append(
            f"{samples[-1].total:.0%} of the observations' variance is new in every frame. It counts as noise, and is "
            "not predicted."
        )


def _check_identities(findings: Findings, trial: Trial, residuals: Residuals) -> None:
    """An action that moves no block may change a frame by fresh noise only, and by as much as noise does."""
    graph, idle = residuals.graph, set(trial.claims.identity_actions)
    steps, noises, sizes = {}, [], []
    for label, edges in zip(graph.labels, graph.by_action(), strict=True):
        if len(edges) and label in idle:
            before, after = (trial.standardised(graph.frames(ends[edges])) for ends in (graph.sources, graph.targets))
            steps[label] = np.square(after - before).sum(1)
        elif len(edges):
            before, after = residuals.ends(edges)
            noises.append(np.square(after - before).sum(1))
            sizes.append(np.square(before).sum(1).mean())
    noise = min(noises, key=np.mean, default=np.zeros(1))
    low, high = np.multiply(limits.IDLE_STEP, noise.mean() * (noise.mean() > min(sizes, default=0)))

    def is_noise(step: np.ndarray) -> bool:
        chance = 3 * noise.std() * np.sqrt(1 / len(step) + 1 / len(noise)) * bool(high)
        return bool(step.mean() <= ROUNDING**2 or low - chance < step.mean() < high + chance)

    if moving := [label for label, step in steps.items() if not is_noise(step)]:
        findings.doubts.append(f"{quoted(moving)} change the observation in a way that the model has not learnt.")


def _check_spectrum(findings: Findings, trial: Trial) -> None:
    """For continuous actions, which may turn a missed factor by any amount: what is left must be white noise."""
    residuals, compressed = Residuals(trial, trial.held), trial.data.detailed
    axes, latent_dim = compressed.projection.axes, trial.dynamics.matrices.shape[1]
    before, after = ((ends @ axes).astype(float) for ends in residuals.ends(slice(None)))
    spreads, directions = np.linalg.eigh((before.T @ before + after.T @ after) / (2 * len(before)))
    uneven, total = (spreads - 3 * _white_level(spreads, len(before), latent_dim)).clip(0).sum(), spreads.sum()
    lasting = explained_variance(before @ directions[:, -16:], after @ directions[:, -16:])[0]
    failed = findings.fails(NOT_NOISE, max(uneven, lasting), limits.MOST_UNEVEN)
    if findings.fails("unexplained variance", total, limits.MOST_NOISE) or failed:
        findings.misses_state = True
        findings.doubts.append(
            f"The latent does not tell the states apart: it misses {min(total, 1):.1%} of the observations' variance. "
            "Something may move by itself, or the log may be too short."
        )
    elif total > limits.MOST_UNEVEN:
        findings.notes.append(f"{total:.1%} of the observations' variance was taken for sensor noise.")
    if findings.fails("variance that compression drops", compressed.lost, limits.MOST_COMPRESSED):
        findings.gaps.append(f"Compression drops {compressed.lost:.0%} of the observations' variance, unchecked.")


def sensor_jitter(trial: Trial) -> np.ndarray:
    """(d,) the mean square by which white noise in the frames moves each latent dimension in a transition."""
    residuals, compressed = Residuals(trial, trial.held), trial.data.detailed
    latent_dim = trial.dynamics.matrices.shape[1]
    axes, (before, after) = compressed.projection.axes, residuals.ends(slice(None))
    changes = ((after - before) @ axes).astype(float)
    level = _white_level(np.linalg.eigvalsh(changes.T @ changes / len(changes)), len(changes), latent_dim)
    frames = residuals.graph.frames(residuals.graph.sources)
    noise = np.sqrt(level) * np.random.default_rng(0).standard_normal(changes.shape, np.float32) @ axes.T
    shaken = frames + (noise * compressed.projection.scale).reshape(frames.shape)
    return np.square(trial.encode(shaken) - trial.encode(frames)).mean(0)


def _white_level(spreads: np.ndarray, samples: int, latent_dim: int) -> float:
    """The white noise's variance a direction, from a residual's rising eigenvalues. A decoder absorbs a few."""
    free = spreads[::-1][: max(1, min(len(spreads), samples) - latent_dim // 2)].clip(0)
    return float(free.clip(None, 3 * free[2 * len(free) // 3]).mean())
