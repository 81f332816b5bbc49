"""A model may ignore what moves by itself, but nothing that an action affects, however faintly."""

import numpy as np
from scipy.linalg import eigh

from symfactor.algebra.product import group_means
from symfactor.core.free_columns import ColumnSteps
from symfactor.core.independence import SIGNIFICANT, lagged_surprise
from symfactor.core.judge import limits
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.loops import Loops, Walk
from symfactor.core.judge.trial import Trial
from symfactor.core.statistics import SAMPLE_VALUES, affordable, whitening, within
from symfactor.core.steering import LEAST_STEERED, steered_directions
from symfactor.data.frames import distinct
from symfactor.structure import Label, quoted

MOST_DIMS = 16
SHORT_LOOP, LONG_LOOP, ROLLED_DIRECTIONS = 8, 64, 48
ROWS_A_STATE = 40
"""With fewer rows for each state, moves are grouped by their action alone."""
ROUNDED, BADLY_DRAWN = 1e-10, 1e-4
"""Shares of variance that are no change: of the features, and of their largest move."""
LATE_FOR_SURE = 3.0
"""The multiple of a significant surprise at which a late effect ends the search."""
_AFFECTED = "The model ignores something that the actions affect, so it is no mere distractor: "


def check_ignored(findings: Findings, trial: Trial) -> None:
    """The columns that were masked before any model saw them, now on these rows too."""
    mask, whole = trial.rows.mask, trial.rows.unmasked
    if not (mask and findings.passed):
        return
    steps = ColumnSteps.of(whole, trial.data.context.rng("ignored columns"))
    surprises = np.maximum(steps.surprise_by_actions(mask.ignored), steps.surprise_by_the_rest(mask.ignored))
    column = int(np.flatnonzero(mask.ignored)[surprises.argmax()])
    doubt = f"{_AFFECTED}the column {whole.column_names[column] if whole.column_names else column!r}."
    name = "surprise that the actions foretell the ignored columns"
    findings.misses_state |= not findings.require(name, surprises.max(), SIGNIFICANT, doubt)


def check_unaffected(findings: Findings, trial: Trial) -> None:
    """If the rest moves by itself, the frames at the two ends of a loop differ alike whichever actions made the loop.

    The controlled part has no share in that difference, however the two are mixed in the observation.
    """
    walk = Walk.of(trial)
    rng, short = trial.data.context.rng("ignored"), walk.loops(SHORT_LOOP, apart=True)
    changes = _unexplained_changes(walk)
    tests = {
        "in a step": _in_steps(walk, changes),
        "on arrival": _on_arrival(walk, changes),
        "later": _later(walk, changes),
    }
    if len(short.starts) >= limits.LEAST_LOOPS:
        tests["round a short loop"] = _in_short_loops(walk, short)
        tests["round a long loop"] = _in_long_loops(walk, walk.loops(LONG_LOOP, apart=False), rng)
    else:
        tests["next"] = _in_the_next_frame(walk, rng)
    doubts = [
        f"what happens to it {when} depends on them"
        for when, excess in tests.items()
        if findings.fails(f"influence of the actions on what is ignored, {when}", excess, 1)
    ]
    if busy := _busy_identities(walk, trial):
        doubts.insert(0, f"{quoted(busy)} change it more than other actions do")
    elif tests["later"] > LATE_FOR_SURE and tests["in a step"] <= 1:
        # A missed factor would answer its action at once. No model of single frames can hold what is yet to come.
        doubts.insert(
            0, "an action's effect on it comes some steps late, so that one observation does not show the state"
        )
        findings.is_final = True
    if doubts:
        findings.misses_state = True
        findings.doubts.append(f"{_AFFECTED}{doubts[0]}.{_where(walk, trial)}")


def _where(walk: Walk, trial: Trial) -> str:
    """A sentence that names the column which holds most of what a model of a vector leaves, if one does."""
    graph = trial.graph
    variances = walk.leftover(walk.sources[:: len(walk.sources) // 200 + 1]).var(0)
    if variances.shape != graph.shape or variances.max() < variances.sum() / 2:
        return ""
    column = int(variances.argmax())
    return f" It shows most in column {graph.column_names[column] if graph.column_names else column!r}."


def _unexplained_changes(walk: Walk) -> np.ndarray:
    """(N, k) what each step does to the ignored part, in directions of unit variance."""
    changes = (walk.features[walk.targets] - walk.features[walk.sources]).astype(float)
    moves = changes - (walk.left[walk.targets] - walk.left[walk.sources])
    # The drawn moves are taken out by regression: what changes slowly leaves its mark on a state's picture.
    changes -= changes.mean(0)
    changes -= moves @ np.linalg.lstsq(moves, changes, rcond=1e-4)[0]
    return changes @ whitening(changes, _floor(walk) + BADLY_DRAWN * moves.var(0).max())


def _on_arrival(walk: Walk, changes: np.ndarray) -> float:
    """As when a key is picked up. What only shows through a state changes as much on leaving it as on reaching it."""
    squares, size = np.square(changes), walk.states.max() + 1
    arriving, leaving, fourth = (
        group_means(values, walk.states[ends], size) * np.bincount(walk.states[ends], minlength=size)[:, None]
        for values, ends in ((squares, walk.targets), (squares, walk.sources), (squares**2, walk.targets))
    )
    is_often = arriving**2 >= limits.LEAST_ARRIVALS * fourth
    return float(((arriving - leaving) * is_often).max(initial=0) / len(changes) / limits.MOST_ON_ARRIVAL)


def _later(walk: Walk, changes: np.ndarray) -> float:
    """Given the state and the action, the actions before must say nothing of a change or its size."""
    chosen, is_few = walk.chosen, walk.states.max() < len(changes) / ROWS_A_STATE
    moves = distinct(walk.states[walk.sources] * is_few * chosen.shape[1] + walk.actions)[1]
    effects = within(np.hstack([changes, np.abs(changes)]), moves)
    return float(lagged_surprise(chosen, effects, least=limits.LEAST_PUSH).max(initial=0) / SIGNIFICANT)


def _in_steps(walk: Walk, changes: np.ndarray) -> float:
    """No action may push what is left one way, as when moving drains a battery."""
    surprises = lagged_surprise(walk.chosen, changes, lags=False, least=limits.LEAST_PUSH)
    return float(surprises.max(initial=0) / SIGNIFICANT)


def _in_short_loops(walk: Walk, loops: Loops) -> float:
    """By how often a loop has each action, where it goes, and how it begins: in each direction and in every value."""
    first, last = walk.ends(loops)
    changes = (walk.features[last] - walk.features[first]).astype(float)
    changes = changes @ whitening(changes, _floor(walk))
    size = walk.leftover(first[:1]).shape[1]
    # In a large frame, neighbouring values are summed.
    stride = 3 * size * len(first) // SAMPLE_VALUES + 1
    starts, parts = np.arange(0, size, stride), (np.array_split(ends, stride) for ends in (first, last))
    pixels = np.vstack(
        [np.add.reduceat(walk.leftover(b) - walk.leftover(a), starts, 1) for a, b in zip(*parts, strict=True)]
    )
    courses = [loops.sums(walk.chosen), loops.sums(walk.latents[walk.targets, :MOST_DIMS]), walk.chosen[loops.starts]]
    causes, origins = within(np.hstack(courses), loops.kinds), within(walk.latents[first, :MOST_DIMS], loops.kinds)
    # A loop stays near its origin, and how much a distractor shows depends on the state: a jitter shows at edges.
    for length in np.unique(loops.lengths):
        own = loops.lengths == length
        causes[own] -= origins[own] @ np.linalg.lstsq(origins[own], causes[own], rcond=1e-6)[0]
    effects = np.hstack([changes, np.abs(changes), pixels, np.abs(pixels)]).astype(np.float32)
    surprises = lagged_surprise(causes, within(effects, loops.kinds), lags=False)
    return float(surprises.max(initial=0) / SIGNIFICANT)


def _steered(walk: Walk, rng: np.random.Generator, caution: float) -> tuple[np.ndarray, np.ndarray]:
    """What is left (F, k) in the directions that the actions help to foretell, and by how much (k,)."""
    left = walk.left - walk.left.mean(0)
    directions, gains = steered_directions(
        left[walk.sources], left[walk.targets], walk.actions, rng, _floor(walk), caution
    )
    return left @ directions[:, :ROLLED_DIRECTIONS], gains


def _in_the_next_frame(walk: Walk, rng: np.random.Generator) -> float:
    """Without loops, whatever the actions steer may be a missed factor."""
    return float(_steered(walk, rng, limits.BEYOND_SHUFFLES)[1].max(initial=0)) / LEAST_STEERED


def _in_long_loops(walk: Walk, loops: Loops, rng: np.random.Generator) -> float:
    """A missed factor has a matrix for each action. So has a distractor that shows through the controlled part.

    The matrices of that one give the same round every loop.
    """
    steered, gains = _steered(walk, rng, limits.SUSPECTED)
    if not len(gains):
        return 0.0
    values = np.column_stack([steered, np.ones(len(steered))])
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

    errors, unit = missed(loops.starts), np.eye(values.shape[1] - 1)
    saved = missed(loops.starts[loops.swapped(rng)]) - errors
    # Few loops go all the way round a large dial, so a small gain counts where the matrices are nearly exact.
    allowances = limits.MOST_STEERED * unit, limits.BEYOND_SHUFFLES * errors + LEAST_STEERED * unit
    gain = max(eigh(saved, allowance, eigvals_only=True)[-1] for allowance in allowances)
    # What flips at every step could be a clock, or the last bit of a dial with an even number of positions.
    is_odd = loops.lengths % 2 == 1
    turned = (before * after)[is_odd, :-1].mean(0).min() if is_odd.any() else 0.0
    return float(max(gain, -turned / limits.MOST_FLIPPED))


def _busy_identities(walk: Walk, trial: Trial) -> list[Label]:
    """The actions that are said to do nothing, but change some value far more than the others do."""
    idle, labels = trial.claims.identity_actions, trial.graph.labels
    if not idle or trial.claims.has_exceptions:
        return []
    most = affordable((3, len(labels), walk.leftover(walk.sources[:1]).size), 30, 500)
    means, variances = [], []
    for action in range(len(labels)):
        rows = np.flatnonzero(walk.actions == action)[:most]
        before, after = (walk.leftover(ends[rows]) for ends in (walk.sources, walk.targets))
        means.append(np.abs(after - before).sum(0) / max(1, len(rows)))
        variances.append(np.abs(after - before).var(0) / len(rows) if len(rows) > 1 else np.inf)
    is_idle = np.array([label in idle for label in labels])
    busy = []
    for action in np.flatnonzero(is_idle).tolist():
        others = np.flatnonzero(~is_idle if not is_idle.all() else np.arange(len(labels)) != action)
        usual = np.mean([means[other] for other in others], 0)
        spread = np.sqrt(variances[action] + sum(variances[other] for other in others) / len(others) ** 2)
        if (means[action] > limits.IDLE_STEP[1] * usual + limits.BEYOND_ERRORS * spread + 1e-6).any():
            busy.append(labels[action])
    return busy


def _floor(walk: Walk) -> float:
    """The variance of the features' rounding errors."""
    return float(ROUNDED * walk.features.var(0).sum())
