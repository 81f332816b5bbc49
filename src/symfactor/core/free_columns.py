"""Columns that change by themselves, such as a clock or a battery. The log is read without them."""

import copy
from collections.abc import Iterator
from functools import partial

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.core.codecs.simple import Mask
from symfactor.core.displacements import typical_steps
from symfactor.core.independence import (
    SIGNIFICANT,
    cell_surprise,
    lagged_surprise,
    quantile_bins,
    strongest_lagged_cause,
)
from symfactor.core.neighbours import nearest, square_distances
from symfactor.core.statistics import affordable, within
from symfactor.core.steering import LEAST_STEERED, steered_directions
from symfactor.core.walks import walk_numbers, walked_edges
from symfactor.data.actions import is_one_hot
from symfactor.data.frames import FrameGraph
from symfactor.data.rows import LazyRows, Rows, loaded_if_small
from symfactor.data.transitions import Transitions

MOST_COLUMNS, LEAST_ROWS, FIRST_ROWS = 512, 180, 2000
LEAST_CHANGES, LEAST_MOVEMENT = 12, 0.2
ROWS_A_CELL, OWN_CELLS = 40, 32
LEAST_KEPT, LEAST_DRIFT = 0.1, 1.5
"""What sets a column apart from noise: the share that its last value foretells, and its spread over that of a step."""
CHANGE_BINS = (0.02, 0.15, 0.5, 0.85, 0.98)
SUSPICIOUS = SIGNIFICANT / 2
"""A column is kept on less evidence than the judge, who sees more rows, needs to refuse a model that ignores it."""

_surprise = partial(cell_surprise, may_last=True)


def free_columns(log: FrameGraph, rng: np.random.Generator) -> Mask | None:
    """The mask that holds such columns still, if the log has any."""
    is_vector = len(log.shape) == 1 and 1 < log.shape[0] <= MOST_COLUMNS
    if not is_vector or log.counts.sum() < LEAST_ROWS or log.from_grid or not (log.continuous or len(log.labels) > 1):
        return None
    # Most logs have none, which their first rows show at little cost.
    first = ColumnSteps(log, walked_edges(log)[:FIRST_ROWS], rng)
    if is_one_hot(first.frames) or (log.continuous and first.are_mostly_noise()):
        return None
    is_rare, is_steady = (first.changes > 0) & (first.changes < LEAST_CHANGES), first.keep_changing()
    if not is_rare.any() and (first.surprise_by_actions(is_steady) > SUSPICIOUS).all():
        return None
    steps = ColumnSteps.of(log, rng)
    among = steps.keep_changing() & (is_rare | is_steady | (first.changes == 0))
    if not (among.any() and (is_free := steps.unaffected(among)).any()):
        return None
    return Mask(is_free, np.quantile(steps.frames, 0.5, axis=0, method="lower").astype(float))


def masked(transitions: Transitions, mask: Mask) -> Transitions:
    held_still = copy.copy(transitions)
    held_still.observations, held_still.next_observations = (
        loaded_if_small(_MaskedRows(part, mask)) for part in (transitions.observations, transitions.next_observations)
    )
    return held_still


class ColumnSteps:
    """N transitions of a log of vectors, as they were walked: the columns (N, D) before and after, and labels (N,).

    `changes` (D,) counts the rows in which each column changes. `pushes` (N, c) are the actions as numbers.
    """

    def __init__(self, log: FrameGraph, edges: np.ndarray, rng: np.random.Generator) -> None:
        self.rng, self.labels, self.walks = rng, log.labels, walk_numbers(log, edges)
        self.frames, after = log.frames(log.sources[edges]), log.frames(log.targets[edges]).astype(float)
        self.precision = np.finfo(log.dtype).eps if log.dtype.kind == "f" else 0.0
        before = self.frames.astype(float)
        unit = np.maximum(np.abs(before).max(0), np.abs(after).max(0)).clip(1e-300)
        self.before, self.after, self.actions = before / unit, after / unit, log.actions[edges]
        self.changes = np.count_nonzero(self.after != self.before, axis=0)
        if log.continuous:
            moves = self.actions / typical_steps(self.actions)
            self.actions, self.pushes = _cells(moves, 4 + 4 * moves.shape[1]), np.hstack([moves, np.abs(moves)])
        else:
            self.pushes = self.actions[:, None] == np.arange(len(log.labels))

    @staticmethod
    def of(log: FrameGraph, rng: np.random.Generator) -> "ColumnSteps":
        """Long stretches from all through the log, and rows of every rare action."""
        edges, most = walked_edges(log), affordable((3, *log.shape), FIRST_ROWS, 100_000)
        if len(edges) > most:
            rare = [] if log.continuous else [own[:LEAST_ROWS] for own in log.by_action()]
            edges = edges[np.arange(len(edges)) // FIRST_ROWS % (len(edges) // most + 1) == 0]
            edges = np.concatenate([edges, *(np.setdiff1d(own, edges) for own in rare)])
        return ColumnSteps(log, edges, rng)

    def are_mostly_noise(self) -> bool:
        """Whether most columns are noise round a slow signal. No test of single steps could show what moves that."""
        goes_on = np.flatnonzero(np.diff(self.walks) == 0)
        ends = np.stack([self.before[goes_on], self.after[goes_on], self.after[goes_on + 1]])[..., self.changes > 0]
        if len(goes_on) < LEAST_ROWS or not ends.size:
            return False
        first, *later = ends - ends.mean((0, 1))
        near, far = ((first * one).sum(0) / np.square(first).sum(0).clip(1e-300) for one in later)
        return bool(np.median((far - near**2) / (1 - near).clip(1e-12)) > LEAST_KEPT)

    def keep_changing(self) -> np.ndarray:
        """(D,) under every action. A short log may be unable to show an influence, and that is no proof of none."""
        steps = self.after - self.before
        sizes = group_means(np.square(steps), self.actions)[np.bincount(self.actions) >= LEAST_CHANGES]
        is_steady = np.abs(np.sign(steps).mean(0)) > 0.5
        always_move = (sizes > LEAST_MOVEMENT * np.square(steps).mean(0)).all(0) & bool(len(sizes))
        return (self.changes >= LEAST_CHANGES) & (is_steady | always_move)

    def unaffected(self, among: np.ndarray) -> np.ndarray:
        """(D,) those of these columns (D,) that change alike whatever the action and whatever the others show."""
        is_free = among & ~self._may_be_a_parity()
        for column in np.flatnonzero(is_free).tolist():
            is_free[column] = self._is_no_noise(column)
        is_free[is_free] = self.surprise_by_actions(is_free) <= SUSPICIOUS
        while is_free.any() and self.changes[~is_free].any():
            is_affected = self._come_back_with_the_rest(is_free)
            if not is_affected.any():
                is_affected = self.surprise_by_the_rest(is_free) > SUSPICIOUS
            if not is_affected.any():
                return is_free & (not self._hide_a_factor(is_free))
            is_free[is_free] = ~is_affected
        return np.zeros_like(is_free)

    def surprise_by_actions(self, columns: np.ndarray) -> np.ndarray:
        """(C,) for some of the columns (D,): by an action, by its product with a column, or by any action before."""
        tries, whole = int(columns.sum()), np.zeros_like(self.actions)
        changes, surprises = self.after[:, columns] - self.before[:, columns], np.zeros(tries)
        for number, (change, levels) in enumerate(zip(changes.T, self._levels(columns), strict=True)):
            surprises[number] = _surprise(self.actions, outcomes := self._outcomes(change), whole, tries)
            if surprises[number] <= SIGNIFICANT:
                by_turn = _surprise(self.actions, self._outcomes(change, levels), levels, tries)
                # A rare push shows in too few stretches for their vote, but its rows stand out by themselves.
                push, pushes_tried = strongest_lagged_cause(self.pushes, change)
                by_push = _surprise(quantile_bins(push, CHANGE_BINS), outcomes, whole, tries * pushes_tried)
                surprises[number] = max(surprises[number], by_turn, by_push)
        if not len(left := np.flatnonzero(surprises <= SIGNIFICANT)):
            return surprises
        # A steady change varies by rounding alone, which a little noise drowns.
        changes = changes[:, left] + self._blur(changes[:, left]) * self.rng.standard_normal((len(changes), len(left)))
        ranks = [values.argsort(0).argsort(0) for values in (changes, np.abs(changes - np.median(changes, axis=0)))]
        effects = np.hstack([changes, *ranks])
        found = lagged_surprise(self.pushes, effects)
        if self.pushes.shape[1] * self.before.shape[1] <= 4 * MOST_COLUMNS:
            some = slice(affordable((3, self.pushes.shape[1], self.before.shape[1]), FIRST_ROWS, len(effects)))
            pushes, levels = (part[some] - part[some].mean(0) for part in (self.pushes, self.before))
            products = (pushes[:, :, None] * levels[:, None]).reshape(len(pushes), -1)
            found = np.maximum(found, lagged_surprise(products, effects[some], lags=False))
        surprises[left] = np.maximum(surprises[left], found.reshape(3, -1).max(0))
        return surprises

    def surprise_by_the_rest(self, columns: np.ndarray) -> np.ndarray:
        """(C,) for some of the columns (D,): by what the other columns show, alone or with the action."""
        count, surprises = int(np.clip(len(self.actions) // ROWS_A_CELL, 4, MOST_COLUMNS)), []
        states, own = (_cells(self.before[:, some], count) for some in (~columns, columns))
        moves, whole = states * (self.actions.max() + 1) + self.actions, np.zeros_like(states)
        for change, levels in zip((self.after - self.before)[:, columns].T, self._levels(columns), strict=True):
            # What a column's own value foretells, as when a clock starts again, is nobody's doing.
            noisy = change + self._blur(change) * self.rng.standard_normal(len(change))
            ranks, tests = (
                quantile_bins(noisy, CHANGE_BINS, levels),
                ((states, whole), (moves, whole), (self.actions, own)),
            )
            found = [_surprise(cause, ranks, given, 4 * columns.sum()) for cause, given in tests]
            surprises.append(max(*found, _surprise(moves, self._outcomes(change, levels), levels, 4 * columns.sum())))
        return np.array(surprises)

    def _come_back_with_the_rest(self, columns: np.ndarray) -> np.ndarray:
        """(C,) for some of the columns (D,): whether frames that are alike in the others differ less than a step does.

        What moves by itself has moved at least a step between any two frames. This shows in a log too short for a test.
        """
        frames, steps = self.before[:FIRST_ROWS], (self.after - self.before)[:FIRST_ROWS, columns]
        rest = frames[:, ~columns] / frames[:, ~columns].std(0).clip(1e-12)
        distances = square_distances(rest, rest).round(9)
        np.fill_diagonal(distances, np.inf)
        closest = np.argsort(distances.min(1), kind="stable")[: len(frames) // 2]
        differences = frames[closest][:, columns] - frames[distances.argmin(1)[closest]][:, columns]
        return np.abs(differences).mean(0) < np.abs(steps).mean(0) / 2

    def _blur(self, changes: np.ndarray) -> np.ndarray:
        return 4 * self.precision + 1e-3 * np.median(np.abs(changes), axis=0) + 1e-15

    def _outcomes(self, change: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        """(N,) a label for each of a column's changes (N,) if they are few, or else for its rank among its level's."""
        kinds, labels = np.unique(np.rint((change - np.median(change)) / self._blur(change) / 4), return_inverse=True)
        return labels if len(kinds) <= OWN_CELLS else quantile_bins(labels, CHANGE_BINS, levels)

    def _levels(self, columns: np.ndarray | list[int]) -> Iterator[np.ndarray]:
        """For each column, a label (N,) for each of its values if they are few, or else for each of a few ranges."""
        for values in self.before[:, columns].T:
            kinds, labels = np.unique(values, return_inverse=True)
            is_few = len(kinds) <= max(OWN_CELLS, len(values) // ROWS_A_CELL)
            yield labels if is_few else labels * OWN_CELLS // len(kinds)

    def _may_be_a_parity(self) -> np.ndarray:
        """(D,) Under fewer actions than two dials have, what flips at every step is as likely a dial's last bit."""
        before, after = (ends - self.before.mean(0) for ends in (self.before, self.after))
        flips = (before * after).sum(0) < -0.8 * np.square(before).sum(0)
        return flips & (len(self.labels) < 4)

    def _hide_a_factor(self, columns: np.ndarray) -> bool:
        """Each column (D,) may hold so little of a factor that only their combination shows it."""
        before, after = (ends[:, columns] - self.before[:, columns].mean(0) for ends in (self.before, self.after))
        return bool(
            steered_directions(before, after, self.actions, self.rng, caution=4)[1].max(initial=0) > LEAST_STEERED
        )

    def _is_no_noise(self, column: int) -> bool:
        """Noise is new in every frame, round a level that stays for the whole walk. The learners know about that."""
        before, after, (levels,) = self.before[:, column], self.after[:, column, None], self._levels([column])
        if group_means(after, levels)[levels].var() < (LEAST_KEPT + levels.max() / len(levels)) * after.var():
            return False
        walks = self.walks.max() + 1
        if len(after) < 8 * walks or levels.max() < OWN_CELLS / 2:
            return True
        spread = np.square(within(after, self.walks)).sum() / (len(after) - walks)
        return bool(abs(np.log(2 * spread / np.square(after[:, 0] - before).mean() + 1e-30)) > np.log(LEAST_DRIFT))


def _cells(points: np.ndarray, count: int) -> np.ndarray:
    """(N,) which of `count` evenly chosen points each one (N, p) is nearest to."""
    points = (points - points.mean(0)) / points.std(0).clip(1e-12)
    return nearest(points, points[np.linspace(0, len(points) - 1, count).astype(int)])[0]


class _MaskedRows(LazyRows):
    def __init__(self, rows: Rows, mask: Mask) -> None:
        super().__init__(rows.shape, rows.dtype)
        self._rows, self._mask = rows, mask

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self._mask.ignored, self._mask.values.astype(self.dtype), self._rows[rows])
