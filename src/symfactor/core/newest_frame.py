"""An observation may repeat the past: a stack of frames, or the last action. The model is fitted to the rest."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from symfactor.data.consistency import CONVINCING, FEWEST_ROWS, Comparison, Moves, Sample, code_length, sample_size
from symfactor.data.rows import LazyRows, Rows, loaded_if_small
from symfactor.data.transitions import Transitions

MOST_FRAMES, MOST_COLUMNS = 32, 4096
GLANCED_ROWS, EXAMINED_ROWS = 48, 10_000
MOSTLY = 0.9
"""The share of rows in which a copy must hold. The others may be resets that nothing marks."""


@dataclass(frozen=True)
class Stack:
    """An `axis` of an observation holds `count` frames, one after another, of which the `newest` is at one end."""

    axis: int
    count: int
    newest: int

    def frames(self, observations: np.ndarray) -> list[np.ndarray]:
        """Each of the frames (N, …) of observations (N, …), from the newest back."""
        parts = np.split(observations, self.count, self.axis + 1)
        return parts[::-1] if self.newest else parts


@dataclass(frozen=True)
class NewestFrame:
    """From observations of the logged `shape` to their newest frame, and back.

    `sources` (D,) is for a vector that is left once the `stack` is undone: for each of its columns the one that holds
    its newest value, or −1 for a column of the last action.
    """

    shape: tuple[int, ...]
    stack: Stack | None = None
    sources: tuple[int, ...] = ()

    @staticmethod
    def of(stored: dict[str, Any]) -> "NewestFrame":
        """From JSON."""
        return NewestFrame(
            tuple(stored["shape"]), stored["stack"] and Stack(**stored["stack"]), tuple(stored["sources"])
        )

    @property
    def kept(self) -> np.ndarray:
        """In the shape of a newest frame, the place of each of its values in a flattened observation."""
        places = np.arange(math.prod(self.shape)).reshape(1, *self.shape)
        if self.stack:
            places = self.stack.frames(places)[0]
            if len(self.shape) > 1 and places.shape[self.stack.axis + 1] == 1:
                places = places.squeeze(self.stack.axis + 1)
        return places[0, np.equal(self.sources, range(len(self.sources)))] if self.sources else places[0]

    def reduced(self, observations: np.ndarray) -> np.ndarray:
        return observations.reshape(len(observations), math.prod(self.shape))[:, self.kept]

    def restored(self, frames: np.ndarray) -> np.ndarray:
        """As at the start of an episode: the frames (N, …) repeated, and zeros for the last action."""
        if self.sources:
            sources = np.array(self.sources)
            frames = np.where(sources < 0, 0, frames[:, np.searchsorted(np.unique(sources[sources >= 0]), sources)])
        if not self.stack:
            return frames
        shape = list(self.shape)
        shape[self.stack.axis] //= self.stack.count
        return np.concatenate([frames.reshape(len(frames), *shape)] * self.stack.count, self.stack.axis + 1)

    def of_log(self, log: Transitions) -> Transitions:
        newest, kept = copy.copy(log), self.kept
        newest.observations, newest.next_observations = (
            loaded_if_small(_KeptValues(rows, kept)) for rows in (log.observations, log.next_observations)
        )
        newest.column_names = [log.column_names[place] for place in kept.flat] if log.column_names else []
        return newest

    @property
    def note(self) -> str:
        found = [f"a stack of {self.stack.count} frames"] if self.stack else []
        found += ["earlier values"] * any(0 <= source != column for column, source in enumerate(self.sources))
        found += ["the last action"] * (-1 in self.sources)
        return (
            f"An observation holds {' and '.join(found)}, and the past adds nothing to the newest frame. The factors "
            "are those of that frame. The model takes observations as they were logged."
        )


class _KeptValues(LazyRows):
    def __init__(self, base: Rows, kept: np.ndarray) -> None:
        super().__init__((len(base), *kept.shape), base.dtype)
        self._base, self._kept = base, kept

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self._base[rows].reshape(len(rows), -1)[:, self._kept]


def newest_frame(log: Transitions) -> NewestFrame | None:
    """If the observations repeat the past, and it tells nothing about the next step."""
    if log.from_grid or len(log) < FEWEST_ROWS:
        return None
    size = min(EXAMINED_ROWS, sample_size(log.observations))
    glanced = np.unique(np.linspace(0, size - 1, GLANCED_ROWS).astype(int))
    found = NewestFrame(log.observation_shape, _stack(log.observations[glanced], log.next_observations[glanced]))
    if not found.stack and (len(found.shape) > 1 or found.shape[0] > MOST_COLUMNS):
        return None
    before, after = log.observations[:size], log.next_observations[:size]
    actions = log.actions[:size] if log.continuous else log.action_index[:size]
    past = found.stack.frames(before)[1:] if found.stack else []
    if found.kept.ndim == 1 and len(found.kept) <= MOST_COLUMNS:
        names = [log.column_names[place] for place in found.kept] if log.column_names else []
        here = found.reduced(before)
        sources = _sources(here, found.reduced(after), actions, names, glanced)
        if (is_past := sources != np.arange(len(sources))).any():
            found, past = replace(found, sources=tuple(sources.tolist())), [*past, here[:, is_past]]
    if not past or not found.kept.size:
        return None
    sample = Sample(found.reduced(before), found.reduced(after))
    return None if _needs_the_past(sample, Moves.of(actions), past) else found


def _stack(before: np.ndarray, after: np.ndarray) -> Stack | None:
    """The deepest stack in which each step moves every frame back by one."""
    is_moving = (before != after).reshape(len(before), -1).any(1)
    before, after = before[is_moving], after[is_moving]
    for stack in _stacks(before.shape[1:]) if len(before) >= FEWEST_ROWS // 3 else ():
        old, new = stack.frames(before), stack.frames(after)
        # Most guesses fail at the first frame, so the others are not looked at.
        shifts = zip(old[:-1], new[1:], strict=True)
        if all((a == b).reshape(len(a), -1).all(1).mean() >= MOSTLY for a, b in shifts) and (old[0] != new[0]).any():
            return stack
    return None


def _stacks(shape: Sequence[int]) -> Iterator[Stack]:
    for count in range(MOST_FRAMES, 1, -1):
        for axis in {0, len(shape) - 1}:
            if shape[axis] % count == 0:
                yield from (Stack(axis, count, newest) for newest in (count - 1, 0))


def _sources(
    before: np.ndarray, after: np.ndarray, actions: np.ndarray, names: list[str], glanced: np.ndarray
) -> np.ndarray:
    """`NewestFrame.sources` of vectors (n, D): without the last action, the rest may be a stack, or each field."""
    sources = np.arange(before.shape[1])
    sources[_shows_last_action(after, actions)] = -1
    rest = np.flatnonzero(sources >= 0)
    fields = groupby(rest.tolist(), lambda column: names[column].partition("[")[0]) if names else ()
    for columns in (rest, *(np.array(list(own)) for _, own in fields)):
        is_new = len(columns) > 1 and (sources[columns] == columns).all()
        if is_new and (stack := _stack(before[glanced][:, columns], after[glanced][:, columns])):
            sources[columns] = np.tile(stack.frames(columns[None])[0][0], stack.count)
    return sources


def _shows_last_action(after: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """(D,) the columns of next observations (n, D) that spell the labels (n,) out, or copy displacements (n, k)."""
    varies = (after != after[0]).any(0)
    if actions.ndim == 2:
        copies = [np.isclose(after[:GLANCED_ROWS], own[:GLANCED_ROWS, None], 1e-5, 0).all(0) for own in actions.T]
        is_shown = np.any(copies, axis=0) & varies
        return is_shown & (is_shown.sum() >= (actions != actions[0]).any(0).sum())
    _, firsts, labels = np.unique(actions, return_index=True, return_inverse=True)
    is_shown = (after == after[firsts[labels]]).all(0) & varies
    # A lamp that some actions switch on and the others off is a part of the world, and tells few of them apart.
    is_spelt = is_shown.any() and len(np.unique(after[firsts][:, is_shown], axis=0)) == len(firsts)
    return is_shown & is_spelt & (varies & ~is_shown).any()


def _needs_the_past(sample: Sample, moves: Moves, past: list[np.ndarray]) -> bool:
    """Whether any of the `past` (n, …) helps to foretell the next frame, as the one before does where speed counts."""
    whole = np.concatenate([part.reshape(len(part), -1) for part in past], 1)
    earlier = [Sample(part, part) for part in (past if len(past) == 1 else [*past, whole])]
    if sample.states is not None and moves.labels is not None:
        (here, there), labels = sample.states, moves.labels
        states = [(one.frames if one.states is None else one.states)[0] for one in earlier]
        helped = min(code_length(there, here, labels, known) for known in states)
        if helped < code_length(there, here, labels) - CONVINCING:
            return True
        if np.nanmean(sample.misses(moves, np.arange(len(sample)), by_table=True)) < 1 - MOSTLY:
            return False
    rows = np.arange(min(len(sample), EXAMINED_ROWS // 4))
    plain = sample.misses(moves, rows, by_table=False)
    for one in (earlier[0], earlier[-1]):
        helped_by = sample.misses(moves, rows, by_table=False, context=one.points[0])
        # Where the newest frame leaves next to nothing open, half of that is no gain.
        floor = sample.step_lengths.mean() / 1000
        if Comparison.of(np.array([helped_by, plain, plain]) + floor).halves_the_misses:
            return True
    return False
