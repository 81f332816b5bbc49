"""How well the rows of a log bear each other out. A reader asks this where names leave two readings open.

Where states repeat, a row is held against the others with its state and action. Elsewhere it is held against a linear
model of the step. Neither knows anything of groups.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import FEW_LABELS
from symfactor.data.frames import chunks, digests_of
from symfactor.data.rows import Rows, SelectedRows, distinct_texts, row_bytes, runs

FEWEST_ROWS = 30
"""A shorter log is read as its names say."""
CONVINCING = 6.0
"""In nats, the evidence from which a reading is believed."""
_SIGNIFICANT = 4.0
"""The same in standard errors."""
CLEARLY_LESS = 0.8
"""A reading that has less than this share of its rival's misses cannot be passed over."""
EXAMINED_ROWS, EXAMINED_COLUMNS = 3000, 32
"""Of the sample, what a costly test looks at: a regression, or one that takes a column at a time."""
_SKETCH, _COMPONENTS = 251, 24
_MOST_COORDINATES = 12
_PROBED_FRAMES = 600
_CLEAR_GAP = 1.5
"""Frames fall into states where no distance between two of them lies within a range of this ratio."""


def sample_size(rows: Rows) -> int:
    return min(len(rows), limits.SAMPLE_ROWS, max(8, limits.SMALL_BYTES // 2 // row_bytes(rows)))


def repeats(*keys: np.ndarray) -> np.ndarray:
    """(n,) for each row, how many rows share all its keys."""
    ids = joint(*keys)
    return np.bincount(ids)[ids]


def joint(*keys: np.ndarray) -> np.ndarray:
    """(n,) a number for each distinct combination of the keys, which are whole numbers from 0."""
    ids = keys[0]
    for key in keys[1:]:
        ids = np.unique(ids * (key.max(initial=0) + 1) + key, return_inverse=True)[1]
    return ids


def surprise(marked: np.ndarray, suspects: np.ndarray, others: np.ndarray) -> float:
    """In nats, how unlikely it is that so many `suspects` are `marked`, if they are like the `others`. All are (n,)."""
    count, hits = int(suspects.sum()), int(marked[suspects].sum())
    usual = (marked[others].sum() + 1) / (others.sum() + 2)
    if hits <= usual * count:
        return 0.0
    parts = ((hits, usual), (count - hits, 1 - usual))
    return sum(part * math.log(part / count / chance) for part, chance in parts if part)


def numbered(values: np.ndarray) -> np.ndarray:
    """(n,) a number from 0 for each distinct row of numbers or text (n, …)."""
    if values.dtype.kind not in "biuf":
        return distinct_texts(values)[1]
    return np.unique(digests_of(values, values.dtype) if values.ndim > 1 else values, return_inverse=True)[1]


def code_length(outcomes: np.ndarray, *keys: np.ndarray) -> float:
    """In nats, what it takes to write down the `outcomes` (n,) one by one, each foretold by the earlier rows with its
    keys (n,). A key that tells nothing makes this longer, so two lengths can be compared as they are."""
    contexts, seen = joint(0 * outcomes, *keys), np.arange(len(outcomes))
    totals, hits = (np.append(0, np.log(seen + prior).cumsum()) for prior in (1, 1 / (outcomes.max(initial=0) + 1)))
    return float(totals[np.bincount(contexts)].sum() - hits[np.bincount(joint(contexts, outcomes))].sum())


class Comparison(NamedTuple):
    """How badly a reading, its rival, and a guess without any action predict the same rows."""

    ours: float = 1.0
    theirs: float = 1.0
    blind: float = 1.0
    is_significant: bool = False

    @classmethod
    def of(cls, misses: np.ndarray) -> "Comparison":
        """From the three's misses (3, n), which are NaN where a row could not be judged."""
        misses = misses[:, ~np.isnan(misses).any(0)]
        if misses.shape[1] < FEWEST_ROWS // 3:
            return cls()
        # A few resets would outweigh all other rows.
        misses = np.minimum(misses, np.quantile(misses, 0.95) or np.inf)
        lead = misses[1] - misses[0]
        ours, theirs, blind = misses.mean(1).tolist()
        return cls(ours, theirs, blind, bool(lead.mean() * np.sqrt(len(lead)) > _SIGNIFICANT * lead.std()))

    @property
    def explained(self) -> float:
        return 1 - self.ours / self.blind if self.blind else 0.0

    @property
    def halves_the_misses(self) -> bool:
        return self.is_significant and self.ours < self.theirs / 2

    @property
    def is_far_better(self) -> bool:
        """Whether it misses half as much as its rival, or explains three times as much."""
        explains_more = self.blind - self.ours > 3 * max(self.blind - self.theirs, 0)
        return self.halves_the_misses or (self.is_significant and explains_more)


@dataclass(frozen=True)
class Moves:
    """Actions as numbers from 0, or None where they take too many values; and as coordinates (n, k)."""

    labels: np.ndarray | None
    values: np.ndarray

    @classmethod
    def of(cls, actions: np.ndarray) -> "Moves":
        is_numeric = actions.dtype.kind in "biuf"
        values = np.nan_to_num(actions.astype(float), posinf=0, neginf=0) if is_numeric else actions
        labels = numbered(values)
        count = labels.max(initial=0) + 1
        if not is_numeric or (values == np.round(values)).all() or count <= min(FEW_LABELS, len(labels) // 4):
            return cls(labels, (labels[:, None] == np.arange(min(count, _MOST_COORDINATES))).astype(float))
        return cls(None, _components(_standardised(values.reshape(len(values), -1)), _MOST_COORDINATES))

    def __getitem__(self, rows: np.ndarray) -> "Moves":
        return Moves(None if self.labels is None else self.labels[rows], self.values[rows])

    @property
    def classes(self) -> list[np.ndarray]:
        """The labels (n,), or for each coordinate whether it is above its median."""
        if self.labels is not None:
            return [self.labels]
        return list((self.values > np.median(self.values, axis=0)).T.astype(int))


@dataclass(frozen=True)
class Sample:
    """The first n transitions of a log."""

    before: Rows
    after: Rows

    @classmethod
    def of(cls, before: Rows, after: Rows, most: int | None = None) -> "Sample":
        rows = np.arange(sample_size(before))[:most]
        return cls(SelectedRows(before, rows), SelectedRows(after, rows))

    def __len__(self) -> int:
        return len(self.before)

    @cached_property
    def frames(self) -> np.ndarray:
        """(2, n) a number for each distinct frame, before and after."""
        dtype = np.result_type(self.before.dtype, self.after.dtype)
        digests = [digests_of(self.before, dtype), digests_of(self.after, dtype)]
        return np.unique(digests, return_inverse=True)[1].reshape(2, -1)

    @cached_property
    def points(self) -> np.ndarray:
        """(2, n, k) the frames in a few coordinates."""
        sketch = np.concatenate([_sketched(self.before), _sketched(self.after)])
        sketch = _standardised(sketch, together=math.prod(self.before.shape[1:]) > _SKETCH)
        return _components(sketch, _COMPONENTS).reshape(2, len(self), -1)

    @cached_property
    def states(self) -> np.ndarray | None:
        """(2, n) a number for each state, if most rows start in a state that another starts in, exactly or nearly."""
        states = self.frames
        if (repeats(states[0]) > 1).mean() < 0.5:
            states = _clusters(self.points.reshape(2 * len(self), -1), states.ravel()).reshape(2, -1)
        return states if (repeats(states[0]) > 1).mean() >= 0.5 else None

    @cached_property
    def steps(self) -> np.ndarray:
        """(n, k). A coordinate that often falls by its whole range is an angle, and has gone the short way round."""
        steps, ranges = self.points[1] - self.points[0], np.ptp(self.points, axis=(0, 1))
        whole, half = (np.abs(steps) > 0.8 * ranges).sum(0), (np.abs(np.abs(steps) - ranges / 2) < 0.1 * ranges).sum(0)
        is_angle = (whole > half) & ((steps != 0) & (np.abs(steps) < 0.4 * ranges)).any(0)
        return np.where(is_angle & (np.abs(steps) > ranges / 2), steps - np.sign(steps) * ranges, steps)

    @cached_property
    def step_lengths(self) -> np.ndarray:
        """(n,) squared."""
        return np.square(self.steps).sum(1)

    def misses(
        self, moves: Moves | None, rows: np.ndarray, by_table: bool, context: np.ndarray | None = None
    ) -> np.ndarray:
        """(len(rows),) how badly the others among `rows` predict each one: from its action too, if `moves` are given.

        In a table this is the share of them that lead elsewhere, and NaN where there are none. Otherwise they may also
        draw on a `context` (n, c).
        """
        if by_table and self.states is not None:
            keys = [self.states[0, rows], *([] if moves is None or moves.labels is None else [moves.labels[rows]])]
            return _disagreement(keys, self.states[1, rows])
        inputs, steps = np.c_[np.ones(len(rows)), self.points[0, rows]], self.steps[rows]
        if context is not None:
            inputs = np.hstack([inputs, context[rows]])
        if moves is None:
            return left_out_errors(inputs, steps)
        if moves.labels is None:
            return left_out_errors(_products(inputs, moves.values[rows]), steps)
        errors, order = np.empty(len(rows)), np.argsort(moves.labels[rows], kind="stable")
        for part in (order[own] for own in runs(moves.labels[rows][order])):
            errors[part] = left_out_errors(inputs[part], steps[part])
        return errors

    def is_table(self, moves: Moves) -> bool:
        return moves.labels is not None and self.states is not None

    def compare(self, one: Moves, other: Moves, rows: np.ndarray) -> Comparison:
        """Two readings of the actions, on some `rows`."""
        by_table = self.is_table(one) and self.is_table(other)
        rows = rows if by_table else rows[:EXAMINED_ROWS]
        if len(rows) < FEWEST_ROWS:
            return Comparison()
        return Comparison.of(np.array([self.misses(moves, rows, by_table) for moves in (one, other, None)]))

    def is_chosen_from_the_outcome(self, moves: Moves, rows: np.ndarray) -> bool:
        """Whether these actions follow from the next observation, with little help from the one before.

        A policy's next action does. It then gives that observation away, though it was not the cause.
        """
        if moves.labels is not None and self.states is not None:
            here, there = self.states[:, rows]
            alone, both = (_disagreement(keys, moves.labels[rows]) for keys in ([there], [there, here]))
            alone, both = alone[~np.isnan(both)], both[~np.isnan(both)]
            spread = _disagreement([0 * here], moves.labels[rows]).mean()
        else:
            values, there = moves.values[rows], np.c_[np.ones(len(rows)), self.points[1, rows]]
            alone, both = (left_out_errors(known, values) for known in (there, np.c_[there, self.steps[rows]]))
            spread = values.var(0).sum()
        return bool(len(alone) and alone.mean() <= min(spread / 2, 2 * both.mean() + spread / 1000))

    def obeys(self, moves: Moves, suspects: np.ndarray, others: np.ndarray) -> bool:
        """Whether in the `suspects` (n,) the action still does some of what it does in the `others` (n,).

        A reset pays no heed to the action. Where only a car moves on at the same time, the agent still does.
        """
        taught, tested = (np.flatnonzero(rows)[:EXAMINED_ROWS] for rows in (others, suspects))
        inputs = np.c_[np.ones(len(self)), self.points[0]]
        known = _products(inputs[taught], moves.values[taught])
        weights = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ self.steps[taught])
        right, *wrong = (
            np.square(self.steps[tested] - _products(inputs[tested], moves.values[np.roll(tested, by)]) @ weights)
            for by in range(5)
        )
        lead = (np.mean(wrong, axis=0) - right).sum(1)
        return bool(len(lead) >= FEWEST_ROWS // 3 and lead.mean() * np.sqrt(len(lead)) > _SIGNIFICANT * lead.std())

    def strange(self, moves: Moves) -> np.ndarray:
        """(n,) whether a row's outcome is not what its action does elsewhere in the log."""
        if moves.labels is None or self.states is None:
            errors = self.misses(moves, np.arange(len(self)), by_table=False)
            # A model that is nearly exact still misses more at the edges, but by much less than a step.
            is_far = errors > max(4 * np.median(errors), np.quantile(errors, 0.9), self.step_lengths.mean() / 4)
            from_first, to_first = np.square(self.points - self.points[0, 0]).sum(2)
            return is_far | (to_first < from_first / 100)
        (sources, targets), pairs = self.states, joint(self.states[0], moves.labels)
        alike, commonest = repeats(pairs, targets), np.zeros(pairs.max() + 1, int)
        np.maximum.at(commonest, pairs, alike)
        is_rare = (4 * alike <= commonest[pairs]) | ((alike == 1) & (repeats(pairs) > 1))
        # No action that can be undone leads from two states to one. A reset to the first frame does.
        arrives = (targets == sources[0]) & (sources != targets)
        return is_rare | (arrives & (repeats(arrives * (moves.labels + 1)) > alike))

    def leaps(self, ordinary: np.ndarray) -> np.ndarray:
        """(n,) whether a row goes further than any action goes in the `ordinary` rows (n,). No wall or slip does."""
        if self.states is None:
            return self.step_lengths > np.quantile(self.step_lengths[ordinary], 0.9)
        edges = joint(*self.states)
        others = np.bincount(edges, ordinary)[edges] - ordinary
        return (others == 0) & (self.states[0] != self.states[1])


def _disagreement(keys: list[np.ndarray], outcomes: np.ndarray) -> np.ndarray:
    others = repeats(*keys) - 1.0
    return 1 - (repeats(*keys, outcomes) - 1) / np.where(others > 0, others, np.nan)


def _products(inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The inputs (n, p), alone and times each coordinate of the actions (n, k)."""
    return np.hstack([inputs, *(inputs * value[:, None] for value in values.T)])


def left_out_errors(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(n,) each row's squared error under the ridge regression of the other rows, less the tenth that fit worst."""
    used = np.ones(len(inputs), bool)
    for _ in range(3):
        gram = inputs[used].T @ inputs[used]
        weights = inputs @ np.linalg.inv(gram + (1e-4 * gram.diagonal().mean() + 1e-9) * np.eye(len(gram)))
        leverage = np.minimum((weights * inputs).sum(1), 0.9) * used
        errors = np.square(outputs - weights @ (inputs[used].T @ outputs[used])).sum(1) / np.square(1 - leverage)
        used = errors <= np.quantile(errors, 0.9)
    return errors


def _sketched(rows: Rows) -> np.ndarray:
    """(n, at most `_SKETCH`): large frames are folded with random signs, which nearly keeps their distances."""
    width = math.prod(rows.shape[1:])
    if width <= _SKETCH:
        return rows[:].reshape(len(rows), -1).astype(float)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), width)
    parts = (rows[chunk].reshape(-1, width) * signs for chunk in chunks(len(rows), rows.shape[1:]))
    padded = (np.pad(part, ((0, 0), (0, -width % _SKETCH))) for part in parts)
    return np.concatenate([part.reshape(len(part), -1, _SKETCH).sum(1, dtype=float) for part in padded])


def _standardised(values: np.ndarray, together: bool = False) -> np.ndarray:
    """Each column in its own units, or all `together`, as pixels are."""
    axis = None if together else 0
    values = values / np.maximum(np.abs(values).max(axis), 1e-300)
    values = values - values.mean(0)
    return values / np.maximum(values.std(axis), 1e-12)


def _components(values: np.ndarray, count: int) -> np.ndarray:
    """Centred values on their leading principal axes, with unit RMS entries."""
    if len(values) <= count < values.shape[1]:
        values = np.linalg.qr(values.T).R.T
    elif values.shape[1] > count:
        values = values @ np.linalg.eigh(values.T @ values)[1][:, -count:]
    return values / (values.std() or 1)


def _clusters(points: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(N,) the clusters of noisy frames, if they lie clearly apart, or else the `frames` themselves."""
    distinct = np.unique(frames, return_index=True)[1]
    probed = points[np.random.default_rng(0).permutation(distinct)[:_PROBED_FRAMES]]
    lengths = np.square(probed).sum(1)
    distances = np.sort((lengths + lengths[:, None] - 2 * probed @ probed.T)[np.triu_indices(len(probed), 1)])
    # With fewer close pairs than frames, there would be too many states to list.
    distances = np.maximum(distances[len(probed) // 4 : 2 * len(distances) // 3], 1e-12)
    if len(distances) < 2 or (ratios := distances[1:] / distances[:-1]).max() < _CLEAR_GAP**2:
        return frames
    radius = math.sqrt(distances[ratios.argmax()] * distances[ratios.argmax() + 1])
    clusters, left = frames + len(points), np.arange(len(points))
    for number in range(4 * _PROBED_FRAMES):
        if not len(left):
            break
        near = np.square(points[left] - points[left[0]]).sum(1) < radius
        clusters[left[near]], left = number, left[~near]
    return np.unique(clusters, return_inverse=True)[1]
