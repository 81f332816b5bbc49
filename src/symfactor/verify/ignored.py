"""A model may ignore what moves by itself, but nothing that an action affects, however faintly."""

import math
from dataclasses import dataclass

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.data.frames import FrameGraph, distinct
from symfactor.networks.projection import encode_frames
from symfactor.problem.influence import SHUFFLES, STRETCHES, logged_edges, steered_directions, whitening
from symfactor.structure import quoted
from symfactor.verify import limits
from symfactor.verify.clashes import latent_keys
from symfactor.verify.findings import Findings
from symfactor.verify.trial import Trial

MOST_ROWS, MOST_VALUES = 40_000, 5 * 10**7
MOST_DIMS = 16
SHORT_LOOP, LONG_LOOP, ROLLED_DIRECTIONS = 8, 64, 48
ROUNDED, BADLY_DRAWN = 1e-10, 1e-4
_AFFECTED = "The model ignores something that the actions affect, so it is no mere distractor: "


def check_ignored(findings: Findings, trial: Trial) -> None:
    """If the rest moves by itself, the frames at the two ends of a loop differ alike whichever actions made the loop.

    The controlled part has no share in that difference, however the two are mixed in the observation.
    """
    rng, walk = trial.problem.context.rng("ignored"), _Walk.of(trial)
    if findings.fails("rows short of those that ignoring needs", limits.LEAST_ROWS_TO_IGNORE - len(walk.actions), 0):
        findings.doubts.append("The log is too short to show that the actions do not affect what the model ignores.")
        return
    tests = {"a step": _in_steps(walk)}
    short, every = walk.loops(SHORT_LOOP, apart=True), walk.loops(LONG_LOOP, apart=False)
    if len(short.starts) >= limits.LEAST_LOOPS:
        tests["a short loop"] = _in_short_loops(walk, short, trial, rng)
    tests["a long loop" if len(short.starts) >= limits.LEAST_LOOPS else "the next value"] = _in_what_is_steered(
        walk, every if len(short.starts) >= limits.LEAST_LOOPS else None, rng
    )
    for name, excess in tests.items():
        if findings.fails(f"influence of the actions on what is ignored, over {name}", excess, 1):
            findings.misses_state = True
            findings.doubts.append(f"{_AFFECTED}what happens to it in {name} depends on them.")
    if busy := _busy_identities(walk, trial):
        findings.misses_state = True
        findings.doubts.append(f"{_AFFECTED}{quoted(busy)} change it more than other actions do.")


@dataclass(frozen=True)
class _Loops:
    """L stretches of rows that end in the state where they began. Those of one `kind` (L,) should be alike."""

    starts: np.ndarray
    lengths: np.ndarray
    kinds: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(L, c) of the rows' values (N, c)."""
        totals = np.pad(values.cumsum(0), ((1, 0), (0, 0)))
        return (totals[self.starts + self.lengths] - totals[self.starts]).round(9)

    def swapped(self, rng: np.random.Generator) -> np.ndarray:
        """(L,) for each loop, a random one of its kind."""
        order = np.empty(len(self.kinds), int)
        order[np.argsort(self.kinds, kind="stable")] = np.lexsort([rng.random(len(order)), self.kinds])
        return order


@dataclass(frozen=True)
class _Walk:
    """N rows in the log's order. For their F frames: `states`, `latents`, `features`, and what is `left` of those."""

    graph: FrameGraph
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    states: np.ndarray
    latents: np.ndarray
    features: np.ndarray
    left: np.ndarray

    @staticmethod
    def of(trial: Trial) -> "_Walk":
        most = min(MOST_ROWS, max(5000, 4 * MOST_VALUES // math.prod(trial.graph.data.observation_shape)))
        kept, edges = np.unique(logged_edges(trial.graph, most), return_inverse=True)
        graph, projection = trial.graph.subgraph(kept), trial.problem.compressed.projection
        latents = encode_frames(trial.candidate.codec, graph).astype(np.float64)
        first, states, _ = distinct(latent_keys(latents))
        features, axes = encode_frames(projection, graph), projection.axes.numpy()
        drawn = np.vstack([trial.drawn(part) @ axes for part in np.array_split(latents[first], len(first) // 500 + 1)])
        sources, actions, targets = (part[edges] for part in (graph.sources, graph.actions, graph.targets))
        return _Walk(graph, sources, actions, targets, states, latents, features, features - drawn[states])

    def loops(self, longest: int, *, apart: bool) -> _Loops:
        """With `apart`, no two share a row."""
        walks = np.cumsum(np.append(False, self.sources[1:] != self.targets[:-1]))
        before, after, found = self.states[self.sources], self.states[self.targets], []
        is_taken = np.zeros(len(walks), bool)
        for length in range(1, min(longest, len(walks)) + 1):
            ends = np.arange(length - 1, len(walks))
            starts = np.flatnonzero((after[ends] == before[: len(ends)]) & (walks[ends] == walks[: len(ends)]))
            for start in starts[:: 1 if apart else len(starts) // 200 + 1].tolist():
                if not (apart and is_taken[start : start + length].any()):
                    is_taken[start : start + length] = True
                    found.append((start, length))
        starts, lengths = np.array(found, int).reshape(-1, 2).T
        # With few states, only loops from the same one are compared: near a wall, other words close.
        places = before[starts] * (4 * len(np.unique(before)) <= len(starts))
        return _Loops(starts, lengths, distinct(places * (longest + 1) + lengths)[1])

    def ends(self, loops: _Loops) -> tuple[np.ndarray, np.ndarray]:
        return self.sources[loops.starts], self.targets[loops.starts + loops.lengths - 1]


def _excess(causes: np.ndarray, effects: np.ndarray, loops: _Loops, rng: np.random.Generator) -> float:
    """How well centred causes (L, c) foretell the best of the effects (L, k), where 1 is well beyond swapped ones."""
    causes, effects = (
        (part / np.linalg.norm(part, axis=0).clip(1e-6)).astype(np.float32) for part in (causes, effects)
    )
    real, *swapped = (
        np.square(causes[order].T @ effects).sum(0).max()
        for order in (slice(None), *(loops.swapped(rng) for _ in range(SHUFFLES // 2)))
    )
    return float(real / (limits.BEYOND_SHUFFLES * max(swapped) + 1e-30))


def _in_steps(walk: _Walk) -> float:
    """No action may push what is left one way, as when moving drains a battery, in stretch after stretch of the log."""
    changes = (walk.features[walk.targets] - walk.features[walk.sources]).astype(float)
    moves = changes - (walk.left[walk.targets] - walk.left[walk.sources])
    # The drawn moves are taken out by regression: what changes slowly leaves its mark on a state's picture.
    changes -= changes.mean(0)
    changes -= moves @ np.linalg.lstsq(moves, changes, rcond=1e-4)[0]
    changes = changes @ whitening(changes, _floor(walk) + BADLY_DRAWN * moves.var(0).max())
    stretches, chosen = (
        np.arange(len(changes)) * STRETCHES // len(changes),
        np.eye(walk.actions.max() + 1)[walk.actions],
    )
    pushes = np.array(
        [
            group_means(changes * own[:, None], stretches)
            for own in ((chosen - chosen.mean(0)) / chosen.std(0).clip(1e-9)).T
        ]
    )
    errors = np.maximum(limits.BEYOND_SPREAD / 2 * pushes.std(1) / STRETCHES**0.5, limits.LEAST_INFLUENCE**0.5 / 2)
    return float((np.abs(pushes.mean(1)) / errors).max(initial=0))


def _in_short_loops(walk: _Walk, loops: _Loops, trial: Trial, rng: np.random.Generator) -> float:
    """By how often a loop has each action, where it goes, and how it begins: in each direction and in every value."""
    first, last = walk.ends(loops)
    changes = (walk.features[last] - walk.features[first]).astype(float)
    changes = changes @ whitening(changes, _floor(walk))
    some = slice(MOST_VALUES // 8 // len(first) + 1)
    pixels = (
        trial.standardised(walk.graph.frames(last))[:, some] - trial.standardised(walk.graph.frames(first))[:, some]
    )
    counts, places = (
        _within(loops.sums(values), loops.kinds)
        for values in (np.eye(walk.actions.max() + 1)[walk.actions], walk.latents[walk.targets, :MOST_DIMS])
    )
    effects = _within(np.hstack([changes, np.abs(changes), pixels, np.abs(pixels)]).astype(np.float32), loops.kinds)
    by_sums = max(_excess(causes, effects, loops, rng) for causes in (counts, places))
    effects = effects[:, : 2 * changes.shape[1]]
    openings, sizes = walk.actions[loops.starts], np.square(effects).sum(0).clip(1e-30)

    def by_opening(actions: np.ndarray) -> np.ndarray:
        groups = distinct(loops.kinds * (openings.max() + 1) + actions)[1]
        return np.square(effects - _within(effects, groups)).sum(0) / sizes

    by_chance = [by_opening(openings[loops.swapped(rng)]) for _ in range(SHUFFLES)]
    spread = np.maximum(limits.BEYOND_SPREAD * np.std(by_chance, 0), limits.LEAST_INFLUENCE)
    return max(by_sums, float(((by_opening(openings) - np.mean(by_chance, 0)) / spread).max(initial=0)))


def _in_what_is_steered(walk: _Walk, loops: _Loops | None, rng: np.random.Generator) -> float:
    """A missed factor has a matrix for each action. So has a distractor that shows through the controlled part.

    The matrices of that one give the same round every loop. Without loops, the two cannot be told apart.
    """
    left = walk.left - walk.left.mean(0)
    directions, gains = steered_directions(left[walk.sources], left[walk.targets], walk.actions, rng, _floor(walk))
    if loops is None or not len(gains):
        return float(gains.max(initial=0)) / limits.MOST_STEERED
    values = np.column_stack([left @ directions[:, :ROLLED_DIRECTIONS], np.ones(len(left))])
    own = [np.flatnonzero(walk.actions == action) for action in range(walk.actions.max() + 1)]
    matrices = [np.linalg.lstsq(values[walk.sources[rows]], values[walk.targets[rows]], rcond=1e-3)[0] for rows in own]
    before, after = (values[ends] for ends in walk.ends(loops))

    def missed(starts: np.ndarray) -> np.ndarray:
        rolled = before.copy()
        for step in range(loops.lengths.max()):
            going = np.flatnonzero(loops.lengths > step)
            for action in np.unique(taken := walk.actions[starts[going] + step]):
                rolled[going[taken == action]] @= matrices[action]
        errors = (rolled.clip(-10, 10) - after)[:, :-1]
        return errors.T @ errors / len(errors)

    gain = np.linalg.eigvalsh(missed(loops.starts[loops.swapped(rng)]) - missed(loops.starts))[-1]
    # What flips at every step could be a clock, or the last bit of a dial with an even number of positions.
    is_odd = loops.lengths % 2 == 1
    turned = (before * after)[is_odd, :-1].mean(0).min() if is_odd.any() else 0.0
    return float(max(gain / limits.MOST_STEERED, -turned / limits.MOST_FLIPPED))


def _busy_identities(walk: _Walk, trial: Trial) -> list[object]:
    """The actions that are said to do nothing, but change some value far more than the others do."""
    idle, labels = trial.candidate.claims.identity_actions, walk.graph.data.labels
    if not idle:
        return []
    most = int(np.clip(MOST_VALUES // 4 // len(labels) // math.prod(walk.graph.data.observation_shape), 30, 500))
    means, variances = [], []
    for action in range(len(labels)):
        rows = np.flatnonzero(walk.actions == action)[:most]
        before, after = (trial.leftover(walk.graph.frames(ends[rows])) for ends in (walk.sources, walk.targets))
        means.append(np.abs(after - before).sum(0) / max(1, len(rows)))
        variances.append(np.abs(after - before).var(0) / len(rows) if len(rows) > 1 else np.inf)
    is_idle = np.array([label in idle for label in labels])
    busy = []
    for action in np.flatnonzero(is_idle):
        others = np.flatnonzero(~is_idle if not is_idle.all() else np.arange(len(labels)) != action)
        usual = np.mean([means[other] for other in others], 0)
        spread = np.sqrt(variances[action] + sum(variances[other] for other in others) / len(others) ** 2)
        if (means[action] > limits.IDLE_STEP[1] * usual + limits.BEYOND_SPREAD / 2 * spread + 1e-6).any():
            busy.append(labels[action])
    return busy


def _within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - group_means(values, groups)[groups]


def _floor(walk: _Walk) -> float:
    """The variance of the features' rounding errors."""
    return float(ROUNDED * walk.features.var(0).sum())
