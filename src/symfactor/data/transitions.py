"""The log that every learner receives: observations, actions and next observations."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import action_array, parse_actions
from symfactor.data.fields import Field
from symfactor.data.notes import listed
from symfactor.data.observations import as_array, check_finite, column_names, observed
from symfactor.data.options import ActionKind
from symfactor.data.rows import Rows, SelectedRows, StackedRows, concatenated, episode_rows
from symfactor.errors import InputError

__all__ = ["ActionKind", "Rows", "Transitions"]


class Transitions:
    """N rows of (observation, action, next observation).

    Observations are arrays, torch tensors, lists, or mappings of these, whose numeric fields are joined. A large
    `np.memmap` or `h5py.Dataset` stays on disk. Actions are integers, whole floats, strings or one-hot rows, or else
    displacements (N, n); `action_kind` decides where the values leave doubt.

    Attributes:
        observations, next_observations: (N, …), in the dtype and units given; scalars become (N, 1), booleans uint8.
        actions: (N,) labels, or (N, n) float64 displacements when `continuous`.
        labels: the distinct labels, sorted; the column numbers when `continuous`.
        action_index: (N,) each row's position in `labels`; zeros when `continuous`.
        one_hot: whether the actions came as one-hot rows.
        from_grid: whether the rows were made from a factor grid, and so were never observed.
        from_video: whether the frames were decoded from a video, whose codec draws one scene in several ways.
        from_rates: whether a reader multiplied the actions by their intervals.
        notes: what a reader chose or left out, in sentences. The commands print some as warnings.
        column_names: a name for each column of observations (N, D): a header's, or a field's, with `[i]` where the
            field has several columns. Empty for other shapes, and where the source names nothing.
        source_fields: the observations as an environment gave them, and a table's columns of words.
        allowed: (N, m) whether each of the labels was legal in a row's observation, or None without an action mask.
        action_names: what the source calls each of the labels, where those are numbers; or else empty.
        fields: the arrays or columns of a file, by the role that they were given.

    Raises:
        InputError: for no rows, unequal lengths or shapes, NaN, infinity, or values that are not real numbers.
    """

    def __init__(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        *,
        action_kind: ActionKind = "auto",
        notes: Sequence[str] = (),
    ) -> None:
        self.notes = list(notes)
        self.from_grid = self.from_video = self.from_rates = False
        self.fields: dict[str, list[str]] = {}
        self.observations, widths = observed(observations, "observations", self.notes)
        self.column_names: list[str] = column_names(widths)
        self.source_fields: list[Field] = []
        self.allowed: np.ndarray | None = None
        self.action_names: list[str] = []
        self.next_observations, next_widths = observed(next_observations, "next_observations", [])
        _check_order(widths, next_widths, "next_observations")
        actions = action_array(actions)
        if not len(self.observations) == len(actions) == len(self.next_observations):
            raise InputError(
                "observations, actions and next_observations must have the same number of rows, but their lengths are "
                f"{len(self.observations):,}, {len(actions):,} and {len(self.next_observations):,}."
            )
        if len(actions) == 0:
            raise InputError("There are no transitions: the data have no rows. Log at least one step.")
        if self.observations.shape != self.next_observations.shape:
            raise InputError(
                "observations and next_observations must have the same shape, but have "
                f"{self.observations.shape} and {self.next_observations.shape}."
            )
        self.actions, self.labels, self.action_index, self.one_hot = parse_actions(actions, action_kind, self.notes)
        self.continuous = self.actions.ndim == 2

    @classmethod
    def from_episodes(cls, episodes: Iterable[Any], actions: Any = None, *, action_kind: ActionKind = "auto") -> Self:
        """The transitions within episodes, each of T + 1 observations and T actions.

        An episode is a pair (observations, actions), or has these two as keys or attributes. With `actions` given,
        `episodes` holds only each episode's observations. An episode of T observations loses its last action.
        """
        episodes = list(episodes)
        if actions is not None and len(actions) != len(episodes):
            raise InputError(f"There are observations of {len(episodes):,} episodes, and actions of {len(actions):,}.")
        pairs = map(_episode_pair, episodes) if actions is None else zip(episodes, actions, strict=True)
        notes: list[str] = []
        parts: list[Rows] = []
        steps: list[np.ndarray] = []
        widths: dict[str, int] = {}
        cut = 0
        for number, (frames, taken) in enumerate(pairs):
            frames, fields = observed(frames, f"episode {number}'s observations", [] if number else notes)
            taken = action_array(taken, f"episode {number}'s actions")
            if len(frames) - len(taken) not in (0, 1):
                raise InputError(
                    f"Episode {number} has {len(frames):,} observations and {len(taken):,} actions. "
                    "Give T + 1 observations for T actions."
                )
            cut += len(frames) == len(taken) > 0
            if len(frames) < 2:
                continue
            if parts and (frames.shape[1:], taken.shape[1:]) != (parts[0].shape[1:], steps[0].shape[1:]):
                raise InputError(f"The observations or actions of episode {number} differ in shape from those before.")
            parts.append(frames)
            _check_order(widths := widths or fields, fields, f"episode {number}")
            steps.append(taken[: len(frames) - 1])
        if not parts:
            raise InputError("There are no transitions: no episode has two observations.")
        if cut:
            notes.append(dropped_actions_note(cut))
        stacked = StackedRows(parts)
        rows = episode_rows([len(part) for part in parts])
        before, after = SelectedRows(stacked, rows), SelectedRows(stacked, rows + 1)
        data = cls(before, concatenated(steps), after, action_kind=action_kind, notes=notes)
        data.column_names = column_names(widths)
        return data

    @classmethod
    def from_factor_grid(cls, images: Any, factors: Any, names: Sequence[str] | None = None) -> Self:
        """Images (N, …) with their factors (N, k), each factor wrapped into a cycle.

        The actions `<name>+1` and `<name>-1` step one factor to its next or previous value. A factor of two values
        has only the first, and a constant one has none. The grid may have holes and repeats.
        """
        notes = ["The transitions are the steps of a factor grid, with each factor wrapped into a cycle."]
        (frames, widths), factors = observed(images, "images", notes), as_array(factors, "factors")
        if factors.shape[:1] != (len(frames),):
            raise InputError(f"There are {len(frames):,} images, but the factors have the shape {factors.shape}.")
        rows, labels, targets = _grid_moves(factors, names)
        data = cls(SelectedRows(frames, rows), labels, SelectedRows(frames, targets), notes=notes)
        data.from_grid, data.column_names = True, column_names(widths)
        return data

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        actions = f"{len(self.labels)} {'action coordinates' if self.continuous else 'actions'}"
        return f"<Transitions: {len(self):,} rows, observations of shape {self.observation_shape}, {actions}>"

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return tuple(self.observations.shape[1:])


def dropped_actions_note(episodes: int) -> str:
    which = "an episode" if episodes == 1 else f"each of {episodes:,} episodes"
    return f"The last action of {which} was dropped, because no observation follows it."


def _check_order(first: dict[str, int], other: dict[str, int], name: str) -> None:
    """Columns go by position, so a data frame with the same ones in another order would be misread."""
    if first == other and list(first) != list(other):
        raise InputError(f"The columns of {name} are {listed(other)}. Put them in the order {listed(first)}.")


def _episode_pair(episode: Any) -> tuple[Any, Any]:
    if isinstance(episode, Mapping) and {"observations", "actions"} <= episode.keys():
        return episode["observations"], episode["actions"]
    if hasattr(episode, "observations") and hasattr(episode, "actions"):
        return episode.observations, episode.actions
    if isinstance(episode, list | tuple) and len(episode) == 2:
        return episode[0], episode[1]
    raise InputError("An episode must be a pair (observations, actions), or have these two as keys or attributes.")


def _grid_moves(factors: np.ndarray, names: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, labels and target rows, each (E,), of every step between two rows of `factors` (N, k).

    A factor's distinct values, in order, form its cycle. A step whose end the grid lacks is left out.
    """
    factors = factors[:, None] if factors.ndim == 1 else factors
    if factors.ndim != 2 or factors.dtype.kind not in "biuf":
        raise InputError(f"The factors must be numbers of shape (N, k), not {factors.dtype} of shape {factors.shape}.")
    check_finite(factors, "factors", range(len(factors)))
    names = [f"factor{column}" for column in range(factors.shape[1])] if names is None else list(names)
    if not len(set(names)) == len(names) == factors.shape[1]:
        raise InputError(f"There are {factors.shape[1]} factors. Give each a name of its own.")
    places = [np.unique(column, return_inverse=True)[1] for column in factors.T]
    sizes = [int(place.max(initial=0)) + 1 for place in places]
    if math.prod(sizes) >= 2**62 or 2 * len(factors) * len(sizes) > limits.MAX_ROWS:
        raise InputError(f"A grid of {len(factors):,} rows with factors of sizes {sizes} is too large. Use a slice.")
    strides = [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]
    cells = sum((place * stride for place, stride in zip(places, strides, strict=True)), np.zeros(len(factors), int))
    known, first_rows = np.unique(cells, return_index=True)
    moves = []
    for name, place, size, stride in zip(names, places, sizes, strides, strict=True):
        for step in (1, -1)[: size - 1]:
            ends = cells + ((place + step) % size - place) * stride
            found = np.minimum(np.searchsorted(known, ends), len(known) - 1)
            rows = np.flatnonzero(known[found] == ends)
            moves.append((rows, np.full(len(rows), f"{name}{step:+d}"), first_rows[found[rows]]))
    if not any(len(rows) for rows, _, _ in moves):
        raise InputError("No two rows of the factors differ by one step of one factor, so they form no grid.")
    sources, labels, targets = map(np.concatenate, zip(*moves, strict=True))
    order = np.argsort(sources, kind="stable")  # neighbours on disk are then read together
    return sources[order], labels[order], targets[order]
