"""From named arrays to transitions: a row a transition, a row a step, or a factor grid."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import cast

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import action_array, missing_actions
from symfactor.data.names import Roles, listed
from symfactor.data.observations import check_finite, joined_fields
from symfactor.data.options import ActionKind, ReadOptions
from symfactor.data.rows import Rows, SelectedRows, total_bytes
from symfactor.data.steps import Marks, step_rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

# An array is opened only when it gets a role, so what else a file holds does no harm.
Arrays = Mapping[str, Callable[[], Rows]]

KIND_KEY = "action_kind"
_YES, _NO = {"true", "t", "yes", "y", "1", "1.0"}, {"false", "f", "no", "n", "0", "0.0", "", "none"}


def array_layout(arrays: Arrays, options: ReadOptions) -> "Layout":
    """The layout of the arrays of an .npz, an HDF5 file or a folder."""
    roles = Roles(list(arrays), options)
    roles.require("observations")
    return Layout(arrays, roles, options, [])


class Layout:
    """Builds transitions from arrays whose observations and actions have been given their roles."""

    # Arrays without next observations or episode marks more likely lack a key than hold one long episode.
    needs_marks = True

    def __init__(self, arrays: Arrays, roles: Roles, options: ReadOptions, notes: list[str]) -> None:
        self.arrays = {name: cache(opener) for name, opener in arrays.items()}
        self.roles, self.options, self.notes = roles, options, notes

    def transitions(self) -> Transitions:
        if self.options.grid or (not self._is_log() and self.roles.find("factors")):
            return self._factor_grid()
        before = self.frames("observations")
        actions = self._actions(len(before))
        if self.roles.find("next_observations"):
            after = self.frames("next_observations")
            self._present(actions, np.arange(len(actions)))
        elif len(before) and len(actions):
            rows, action_rows, next_rows = self._pairs(len(before), actions)
            before, after = SelectedRows(before, rows), SelectedRows(before, next_rows)
            actions = self._present(actions[action_rows], action_rows)
        else:
            after = before
        kind = self.options.action_kind
        if KIND_KEY in self.roles.free and kind == "auto" and self.needs_marks:
            kind = cast(ActionKind, "".join(_words(self._loaded(self.roles.take(KIND_KEY, [KIND_KEY])[0]))))
        return self._finished(Transitions(before, actions, after, action_kind=kind))

    def true_factors(self) -> tuple[Rows, np.ndarray] | None:
        """The observations (N, …) with their factors (N, k), where the file has some."""
        names = self.roles.find("factors")
        # Beside actions, an array named `labels` could be anything.
        if not self.options.grid and (
            not names or (names == ["labels"] and self._is_log() and not self.options.factors)
        ):
            return None
        frames = self.frames("observations")
        factors = _full_grid(self.options, len(frames)) if self.options.grid else self._factor_columns(len(frames))
        return frames, factors

    def _is_log(self) -> bool:
        return bool(self.roles.find("actions") or self.roles.find("next_observations"))

    def _factor_columns(self, count: int) -> np.ndarray:
        names = self.roles.find("factors")
        factors = self._columns(names)
        if len(factors) != count or factors.ndim > 2 or factors.dtype.kind not in "biuf":
            raise InputError(
                f"The factors ({listed(names)}) must be numbers, a row for each of {count:,} observations."
            )
        check_finite(factors, listed(names), range(count))
        return factors[:, None] if factors.ndim == 1 else factors

    def _factor_grid(self) -> Transitions:
        images, factors = self.true_factors() or ((), np.empty((0, 0)))
        names = self.roles.taken.get("factors", [])
        named = len(names) == factors.shape[1] > 1
        return self._finished(Transitions.from_factor_grid(images, factors, names if named else None))

    def frames(self, role: str) -> Rows:
        fields = {name: self.arrays[name]() for name in self.roles.find(role)}
        return joined_fields(fields, listed(fields), self.notes if role == "observations" else [])

    def _actions(self, frames: int) -> np.ndarray:
        names = self.roles.require("actions")
        if (count := len(self.arrays[names[0]]())) > frames:
            raise InputError(
                f"There are {count:,} actions for {frames:,} observations. They must have the same number of rows."
            )
        return action_array(self._columns(names), listed(names))

    def _loaded(self, name: str) -> np.ndarray:
        rows = self.arrays[name]()
        limits.check_bytes(name, total_bytes(rows), limits.MAX_LOADED_BYTES, "Use a part of the log.")
        return rows[:]

    def place(self, row: int) -> str:
        return f"row {row} (counted from 0)"

    def _columns(self, names: list[str]) -> np.ndarray:
        columns = [self._loaded(name) for name in names]
        if len(columns) == 1:
            return columns[0]
        if len({len(column) for column in columns}) > 1 or any(column.ndim > 2 for column in columns):
            raise InputError(f"{listed(names)} must be columns with the same number of rows.")
        return np.column_stack(columns)

    def _finished(self, data: Transitions) -> Transitions:
        data.notes[:0] = self.notes
        data.fields = self.roles.report()
        return data

    def _present(self, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        name = listed(self.roles.find("actions"))
        if (missing := missing_actions(actions)).any():
            raise InputError(
                f"{name} is empty or NaN in {self.place(rows[missing][0])}, where a next observation follows. "
                "Fill it in, remove the row, or end the episode there."
            )
        check_finite(actions, name, rows)
        return actions

    def _pairs(self, count: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        steps = np.arange(len(actions))
        marks = Marks() if self.options.one_episode else self._marks(len(actions), count)
        unmarked = marks.episode is None and marks.ends is None
        if count == len(actions):
            if unmarked and self.needs_marks and not self.options.one_episode:
                raise InputError(
                    f"There are no next_observations, and no terminals to say where episodes end; found "
                    f"{listed(self.roles.names)}. Name them with --next-observations, --ends or --episode, or give "
                    "--one-episode if each row follows the one before."
                )
            if unmarked and not self.options.one_episode:
                self.notes.append("No column marks episodes, so each row is taken to follow the one before.")
            return step_rows(actions, marks, self.notes)
        # Otherwise every episode must end with an observation that has no action.
        ends = np.zeros(len(actions), bool) if marks.ends is None else marks.ends
        if marks.episode is not None:
            ends = np.append(marks.episode[1:] != marks.episode[:-1], True)
        rows = steps + np.append(0, np.cumsum(ends[:-1]))
        if count != rows[-1] + 2:
            raise InputError(
                f"There are {count:,} observations for {len(actions):,} actions in {ends[:-1].sum() + 1:,} episodes, "
                "and no next_observations. Give an observation for each action, or one more in each episode."
            )
        return rows, steps, rows + 1

    def _marks(self, count: int, frames: int) -> Marks:
        def column(name: str) -> np.ndarray:
            shape = self.arrays[name]().shape
            if not shape[0] == math.prod(shape) == count:
                raise InputError(
                    f"{name} has the shape {shape}. Give it a value for each of {count:,} actions, or --ignore it."
                )
            return self._loaded(name).ravel()

        flags = [self._flags(column(name), name) for name in self.roles.find("ends")]
        flags += [np.roll(self._flags(column(name), name), -1) for name in self.roles.find("starts")]
        ids = [self._episode_ids(column(name), name) for name in self.roles.find("episode")]
        steps = [column(name) for name in self.roles.find("step") if self.arrays[name]().shape[0] == count == frames]
        return Marks(
            episode=np.unique(ids, axis=1, return_inverse=True)[1].ravel() if len(ids) > 1 else next(iter(ids), None),
            ends=np.any(flags, axis=0) if flags else None,
            step=next((s.astype(float) for s in steps if s.dtype.kind in "iuf" and np.isfinite(s).all()), None),
        )

    def _episode_ids(self, values: np.ndarray, name: str) -> np.ndarray:
        if (missing := missing_actions(values)).any():
            raise InputError(f"{name} is empty in {self.place(int(missing.argmax()))}. Give every row its episode.")
        return np.unique(values.astype("T") if values.dtype == object else values, return_inverse=True)[1]

    def _flags(self, values: np.ndarray, name: str) -> np.ndarray:
        if values.dtype.kind in "biuf":
            values = np.nan_to_num(values)
            known, flags = (values == 0) | (values == 1), values == 1
        else:
            words = _words(values)
            flags = np.array([word in _YES for word in words], bool)
            known = flags | [word in _NO for word in words]
        if not known.all():
            row = int(known.argmin())
            raise InputError(f"{name} has {values[row]!s:.40} in {self.place(row)}. A flag is true or false, 1 or 0.")
        return flags


def _words(values: np.ndarray) -> list[str]:
    words = (value.decode("latin-1") if isinstance(value, bytes) else str(value) for value in values.flat)
    return [word.strip().lower() for word in words]


def _full_grid(options: ReadOptions, count: int) -> np.ndarray:
    """The factors (count, k) of a complete grid whose last factor runs fastest."""
    given = options.grid.split(",") if isinstance(options.grid, str) else options.grid or ()
    sizes = [int(size) if str(size).strip().isdecimal() else 0 for size in given]
    if math.prod(sizes) != count or len(sizes) > 32:
        raise InputError(f"--grid must be whole numbers whose product is {count:,}, the number of images.")
    return np.stack(np.unravel_index(np.arange(count), sizes), axis=1)
