"""Columns that change by themselves, such as a clock or a battery. The log is read without them."""

import copy

import numpy as np

from symfactor.algebra.product import group_means
from symfactor.data.frames import FrameGraph, distinct, frame_graph
from symfactor.data.rows import LazyRows, Rows, loaded_if_small
from symfactor.neighbours import nearest
from symfactor.networks.mask import Mask
from symfactor.problem.influence import DELAYS, correlation, influence, steered_directions
from symfactor.problem.moves import typical_steps
from symfactor.problem.walks import walk_numbers

MOST_COLUMNS = 512
LEAST_ROWS, FIRST_ROWS, MOST_VALUES, MOST_ROWS, RARE_ROWS = 200, 2000, 10**7, 100_000, 200
LEAST_CHANGES, LEAST_MOVEMENT = 12, 0.2
ROWS_A_CELL, MOST_CELLS, OWN_CELLS = 40, 512, 32
LEAST_KEPT, LEAST_DRIFT = 0.1, 1.5
"""What sets a column apart from noise: the share that its last value foretells, and its spread over that of a step."""
LONG_WALK, MOST_CAUSES = 8, 2048
FLIPPING, ACTIONS_OF_TWO_DIALS = 0.8, 4
CAUTION, FAINT = 4.0, 0.03


def without_free_columns(log: FrameGraph, rng: np.random.Generator) -> tuple[FrameGraph, Mask | None]:
    """The log with such columns held still, and the mask that does that to an observation."""
    data, shape = log.data, log.data.observation_shape
    is_vector = len(shape) == 1 and 1 < shape[0] <= MOST_COLUMNS
    if not is_vector or len(data) < LEAST_ROWS or data.from_grid or not (data.continuous or len(data.labels) > 1):
        return log, None
    # Most logs have none, which their first rows show at little cost.
    first = _Steps(log, np.arange(min(len(data), FIRST_ROWS)), rng)
    if not first.unaffected(first.changes > 0).any():
        return log, None
    rows = np.arange(0, len(data), len(data) // min(MOST_ROWS, MOST_VALUES // shape[0]) + 1)
    rare = [] if data.continuous else [log.rows[own[:RARE_ROWS]] for own in log.by_action()]
    steps = _Steps(log, np.unique(np.concatenate([rows, *rare])), rng)
    if not (is_free := steps.unaffected(steps.keep_changing())).any():
        return log, None
    mask = Mask.of(is_free, np.quantile(data.observations[steps.rows], 0.5, axis=0, method="lower"))
    masked = copy.copy(data)
    masked.observations, masked.next_observations = (
        loaded_if_small(_MaskedRows(part, mask)) for part in (data.observations, data.next_observations)
    )
    return frame_graph(masked), mask


class _Steps:
    """Some `rows` of a log: the columns (N, D) before and after, their `changes` (D,) counted, and labels (N,)."""

    def __init__(self, log: FrameGraph, rows: np.ndarray, rng: np.random.Generator) -> None:
        data, self.rows, self.rng = log.data, rows, rng
        before, after = data.observations[rows], data.next_observations[rows]
        self.precision = np.finfo(before.dtype).eps if before.dtype.kind == "f" else 0.0
        before, after = before.astype(float), after.astype(float)
        unit = np.maximum(np.abs(before).max(0), np.abs(after).max(0)).clip(1e-300)
        self.before, self.after, self.actions = before / unit, after / unit, data.action_index[rows]
        if data.continuous:
            moves = data.actions[rows]
            self.actions = _cells(moves / typical_steps(moves), 4 + 4 * moves.shape[1])
        self.data, self.changes = data, np.count_nonzero(self.after != self.before, axis=0)
        self.walks = walk_numbers(log, np.searchsorted(log.rows, log.sequence[: rows[-1] + 1]))[rows]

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
        columns = np.flatnonzero(is_free)
        effects = self._effects(columns)
        by_action = influence(self.actions, effects.reshape(len(effects), -1), self.rng)
        is_free[columns] = (by_action.reshape(effects.shape[1:]) < 1).all(1)
        effects, columns = effects[:, is_free[columns]], np.flatnonzero(is_free)
        is_free[columns] = ~self._follow_the_actions(effects)
        effects, columns = effects[:, is_free[columns]], np.flatnonzero(is_free)
        for column, own in zip(columns.tolist(), effects.swapaxes(0, 1), strict=True):
            values = _levels(self.before[:, column])
            # What a column's own value foretells, as when a clock starts again, is nobody's doing.
            own -= group_means(own, values)[values]
            is_free[column] = self._is_no_noise(column, values) and (
                influence(self.actions, own, self.rng, values).max() < 1
            )
        count = int(np.clip(len(self.rows) // ROWS_A_CELL, 4, MOST_CELLS))
        while is_free.any() and self.changes[~is_free].any():
            states, others = (_cells(self.before[:, some], count) for some in (~is_free, is_free))
            moves, flat = distinct(states * len(self.rows) + self.actions)[1], effects.reshape(len(effects), -1)
            tests = (states, None), (moves, None), (self.actions, others)
            found = np.max([influence(causes, flat, self.rng, given) for causes, given in tests], 0)
            is_affected = (found.reshape(effects.shape[1:]) >= 1).any(1) & is_free[columns]
            if not is_affected.any():
                return is_free & (not self._hide_a_factor(is_free))
            is_free[columns[is_affected]] = False
        return np.zeros_like(is_free)

    def _follow_the_actions(self, effects: np.ndarray) -> np.ndarray:
        """(C,) for effects (N, C, 3): by an action's size, its product with a column, or a recent action."""
        data, width = self.data, len(self.data.labels) * (self.before.shape[1] + DELAYS + 3)
        if not effects.size:
            return np.zeros(0, bool)
        some = slice(None, None, len(self.rows) * min(width, MOST_CAUSES) // MOST_VALUES + 1)

        def taken(delay: int) -> np.ndarray:
            rows = (self.rows[some] - delay).clip(0)
            return data.actions[rows] if data.continuous else np.eye(len(data.labels))[data.action_index[rows]]

        now = taken(0) - taken(0).mean(0)
        now /= np.abs(now).max(0).clip(1e-300)
        causes = [now, np.abs(now), *map(taken, range(1, DELAYS + 1))]
        if width <= MOST_CAUSES:
            levels = self.before[some] - self.before[some].mean(0)
            causes.append((now[:, :, None] * levels[:, None]).reshape(len(now), -1))
        found = correlation(np.hstack(causes), effects[some].reshape(len(now), -1), self.rng)
        return found.reshape(effects.shape[1:]).max(1) > 1

    def _may_be_a_parity(self) -> np.ndarray:
        """(D,) Under a few actions, what flips at every step is as likely the last bit of a dial as a clock."""
        before, after = (ends - self.before.mean(0) for ends in (self.before, self.after))
        flips = (before * after).sum(0) < -FLIPPING * np.square(before).sum(0)
        return flips & (len(self.data.labels) < ACTIONS_OF_TWO_DIALS)

    def _hide_a_factor(self, columns: np.ndarray) -> bool:
        """Each column (D,) may hold so little of a factor that only their combination shows it."""
        before, after = (ends[:, columns] - self.before[:, columns].mean(0) for ends in (self.before, self.after))
        return bool(
            steered_directions(before, after, self.actions, self.rng, caution=CAUTION)[1].max(initial=0) > FAINT
        )

    def _effects(self, columns: np.ndarray) -> np.ndarray:
        """(N, C, 3) the changes, their ranks and the ranks of their sizes, standardised."""
        changes = (self.after - self.before)[:, columns]
        # A steady change varies by rounding alone, which this drowns.
        blur = 4 * self.precision + 1e-3 * np.median(np.abs(changes), axis=0) + 1e-15
        changes = changes + blur * self.rng.standard_normal(changes.shape)
        ranks = [values.argsort(0).argsort(0) for values in (changes, np.abs(changes - np.median(changes, axis=0)))]
        effects = np.stack([changes, *ranks], 2)
        return (effects - effects.mean(0)) / effects.std(0)

    def _is_no_noise(self, column: int, values: np.ndarray) -> bool:
        """Noise is new in every frame, round a level that stays for the whole walk. The strategies know about that."""
        before, after = self.before[:, column], self.after[:, column, None]
        if group_means(after, values)[values].var() < (LEAST_KEPT + values.max() / len(values)) * after.var():
            return False
        walks = distinct(self.walks)[1]
        if len(walks) < LONG_WALK * (walks.max() + 1) or values.max() < OWN_CELLS / 2:
            return True
        spread = np.square(after - group_means(after, walks)[walks]).sum() / (len(walks) - walks.max() - 1)
        return bool(abs(np.log(2 * spread / np.square(after[:, 0] - before).mean() + 1e-30)) > np.log(LEAST_DRIFT))


def _levels(values: np.ndarray) -> np.ndarray:
    """(N,) a label for each of the values (N,) if they are few, and otherwise for each of a few ranges."""
    kinds, labels = np.unique(values, return_inverse=True)
    return labels if len(kinds) <= max(OWN_CELLS, len(values) // ROWS_A_CELL) else labels * OWN_CELLS // len(kinds)


def _cells(points: np.ndarray, count: int) -> np.ndarray:
    """(N,) which of `count` evenly chosen points each one (N, p) is nearest to."""
    points = (points - points.mean(0)) / points.std(0).clip(1e-12)
    return nearest(points, points[np.linspace(0, len(points) - 1, count).astype(int)])[0]


class _MaskedRows(LazyRows):
    def __init__(self, rows: Rows, mask: Mask) -> None:
        super().__init__(rows.shape, rows.dtype)
        self._rows, self._mask = rows, mask

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self._mask.applied(self._rows[rows]).astype(self.dtype)
