"""What each column of a table means: a row a step, or a row a transition with `next_<column>`."""

import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from symfactor.data import limits
from symfactor.data.containers import cells
from symfactor.data.containers.contents import MISSING, Table
from symfactor.data.containers.images import SUFFIXES, ImageFiles
from symfactor.data.conventions import ACTION_COLUMN, BOOKKEEPING, RUNS, USUAL, convention_of
from symfactor.data.fields import MAX_ONE_HOT, Field, spelt_out, text_field
from symfactor.data.layouts.arrays import Layout
from symfactor.data.names import plain_name
from symfactor.data.notes import listed
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows, is_last
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.structure import Label

_MASK_COLUMN = re.compile(rf"({USUAL['allowed'].replace(' ', '|')})([_.\[]\d+\]?)?")
_ACTION_NAMES = ("name", "label", "id", "index", "idx", "taken", "type")
_OBSERVED = ("observations", "next_observations")


class TableLayout(Layout):
    """The paths of images start at `folder`."""

    is_table = True

    def __init__(self, folder: Path, table: Table, options: ReadOptions) -> None:
        self._table, self._images = table.arrays, ImageFiles(folder, table.place)
        self._text_field = cache(self._field_of_text)
        openers = {name: partial(self._column, name) for name in self._table}
        super().__init__(replace(table, arrays=openers), options, convention_of(self._table))  # type: ignore[arg-type]
        if not any(map(len, self._table.values())):
            raise InputError("There are no transitions: the table has no rows below its header.")
        if not (self._find_actions() or options.factors or options.grid):
            self.roles.require("actions")
        for role in ("environment", "ends", "starts"):
            self.roles.find(role)
        named = self.roles.find("episode")
        if not options.episode and named and not _never_falls(self._table[named[0]]):
            # These may be episodes that take turns, or a dial of that name.
            self.roles.take("episode", [])
            self.roles.take("episode", [] if self._changed(named, []) else named)
        if not named:
            self.roles.take("episode", [name for name in self.roles.matching(RUNS) if _never_falls(self._table[name])])
        self._find_observations()

    def field(self, name: str) -> Rows:
        return cells.numbers(name, self._table[name], self.place)

    def described(self, data: Transitions) -> Transitions:
        worded = (name for name in self.roles.find("observations") if not self._is_images(name))
        self.source_fields = [field for name in worded if (field := self._text_field(name))]
        names = self.roles.taken.get("actions", [])
        if len(names) > 1 and not data.continuous and all(isinstance(label, int) for label in data.labels):
            # One-hot columns carry their labels in their names.
            labels = np.array([_suffix(name) for name in names], object)
            named = Transitions(data.observations, labels[data.actions], data.next_observations)
            if data.allowed is not None:
                named.allowed = data.allowed[:, data.action_index[np.unique(named.action_index, return_index=True)[1]]]
            data = named
        elif data.continuous and len(names) > 1:
            data.notes.append(f"The action coordinates, from 0, are the columns {listed(names)}.")
        return super().described(data)

    def settle_arrays(self) -> None:
        """The columns have their roles. A row may still hold a whole episode, as lists."""
        names = [self.roles.find(role)[0] for role in ("actions", "observations")]
        if self._table[names[0]].ndim > 1 and self._table[names[1]].ndim > 2:
            self._unroll()

    def actions(self, frames: int) -> np.ndarray:
        """A word such as NA stands for no action, if it stands only where an episode begins or ends."""
        actions = super().actions(frames)
        if actions.dtype != object or actions.ndim > 1 or "next_observations" in self.roles.taken:
            return actions
        spelt = {cell for cell in set(actions) if isinstance(cell, str) and cell.lower() in MISSING}
        if len(spelt) != 1 or None in set(actions):
            return actions
        marks, is_blank = self.marks, actions == (word := spelt.pop())
        last = np.arange(len(actions)) == len(actions) - 1
        last |= False if marks.episode is None else np.roll(marks.episode, -1) != marks.episode
        last |= False if marks.step is None else np.roll(marks.step, -1) < marks.step
        last |= False if marks.ends is None else marks.ends > 0
        if not (is_blank & ~last).any() or not (is_blank != np.roll(last, 1)).any():
            return np.where(is_blank, np.array(None), actions)
        if word.lower() not in ("none", "-"):
            self.notes.warn(f"{word!r} is read as an action. If it means none was logged, empty its cells.")
        return actions

    def _column(self, name: str) -> Rows:
        column, role = self._table[name], self.roles.role_of.get(name, "")
        if role == "actions" and len(self.roles.taken[role]) == 1:
            return cells.labels_or_numbers(name, column, self.place)
        if role in _OBSERVED and self._is_images(name):
            return self._images.rows(name, column)
        if role in _OBSERVED and (field := self._text_field(name)):
            return cells.encoded(field, column, self.place)
        if role in ("actions", "observations", "next_observations", "factors"):
            return cells.numbers(name, column, self.place, blanks=role == "actions")
        if role in ("step", "time") and column.dtype == object and cells.holds_numbers(column):
            return cells.numbers(name, column, self.place, blanks=True)
        return column

    def _field_of_text(self, name: str) -> Field | None:
        """For a column of text and its partner; none if they hold numbers."""
        place = self.roles.taken[self.roles.role_of[name]].index(name)
        pair = [self._table[names[place]] for role in _OBSERVED if len(names := self.roles.taken.get(role, [])) > place]
        if any(column.dtype != object for column in pair):
            return None
        if not any(map(cells.holds_numbers, pair)):
            return text_field(name, [column[np.not_equal(column, np.array(None))] for column in pair])
        texts = {cell for column in pair for cell in set(column) if cell}
        return spelt_out(name, texts) if all(map(str.isalnum, texts)) else None

    def _is_images(self, name: str) -> bool:
        column = self._table[name]
        return column.dtype == object and next((cell for cell in column if cell), "").lower().endswith(SUFFIXES)

    def _find_actions(self) -> list[str]:
        """The column `action`, or one such as `action_name`, or else all of `action_0`, `action_1`, …"""
        self.roles.take("allowed", self.roles.matching(_MASK_COLUMN))
        if found := self.roles.find("actions"):
            return found
        names = self.roles.matching(ACTION_COLUMN)
        single = [name for suffix in _ACTION_NAMES for name in names if str(_suffix(name)).lower() == suffix]
        return self.roles.take("actions", single[:1] or names)

    def _find_observations(self) -> None:
        roles = self.roles
        chosen = roles.taken.get("observations")
        names = chosen or self._candidates()
        if "next_observations" in roles.taken:
            roles.take("observations", names)
            return
        partners = roles.partners(names)
        paired = {*partners, *partners.values()}
        rest = [name for name in names if name not in paired]
        if partners and rest and chosen:
            raise InputError(f"There is no next_{rest[0]} for {rest[0]}. Name the columns with --next-observations.")
        if partners and rest:
            influence = self.influence([self._table[name] for name in partners])
            few = [name for name in rest if _has_few_values(self._table[name])]
            if state := [name for name in few if influence.changes(self._table[name])]:
                raise InputError(
                    f"The actions change {listed(state)}, but no next_ column holds the next value. "
                    f"Add next_{state[0]}, or leave it out with --ignore."
                )
            self.notes.left_out(rest, "because no next_ column matches")
        if not (partners or chosen):
            self._warn_of_next_values(names)
        roles.take("observations", partners or names)
        roles.take("next_observations", partners.values())

    def _warn_of_next_values(self, names: list[str]) -> None:
        """A column that always shows another's next value is likelier a next observation than a part of this one."""
        columns = {name: self._table[name][:300] for name in names[:200]}
        columns = {name: values for name, values in columns.items() if values.ndim == 1 and values.dtype != object}
        moving = {name: values for name, values in columns.items() if (values[1:] != values[:-1]).sum() >= 60}
        for name, values in moving.items():
            if earlier := next((other for other in moving if (moving[other][1:] == values[:-1]).mean() > 0.9), None):
                cure = "If these are two observations, name them with --observations and --next-observations."
                self.notes.warn(f"{name} shows the next row's {earlier}, and both were used. {cure}")
                return

    def _candidates(self) -> list[str]:
        """The columns of images; or else what the actions change, and the numbers that are no bookkeeping."""
        table, free = self._table, self.roles.free
        marks = {*USUAL["step"].split(), *USUAL["time"].split()}
        names = [name for name in free if not (BOOKKEEPING.fullmatch(plain := plain_name(name)) or plain in marks)]
        varying = [name for name in names if _varies(table[name]) and not _counts_rows(name, table[name])]
        if images := [name for name in free if self._is_images(name)]:
            self.notes.left_out([name for name in varying if name not in images], "because there are images")
            return images
        numeric = [name for name in names if cells.holds_numbers(table[name])]
        counters = [name for name in numeric if _counts_rows(name, table[name])]
        numeric = [name for name in numeric if name not in counters]
        changed = self._changed([name for name in self.roles.doubtful if name not in (*numeric, *counters)], numeric)
        if not (chosen := {*(numeric or varying), *changed} or set(counters)):
            raise InputError(
                f"No column holds observations, as numbers or as paths of images; found {listed(self.roles.names)}. "
                "Name them with --observations."
            )
        self.notes.left_out([name for name in varying if name not in chosen], "as text that the actions do not change")
        if counters and not chosen.issuperset(counters):
            self.notes.append(f"Left out, because it only counts the rows: {listed(counters)}.")
        return [name for name in free if name in chosen]

    def _changed(self, names: list[str], observed: list[str]) -> list[str]:
        """Of these columns, the ones that the actions change, and those of their next values."""
        table, changed = self._table, []
        names = [name for name in names if _varies(table[name][: limits.SAMPLE_ROWS])]
        if not names or not self.roles.find("actions") or table[self.roles.find("actions")[0]].ndim > 2:
            return []
        partners = self.roles.partners([*names, *observed])
        influence = self.influence([table[name] for name in observed if name not in partners.values()])
        for name in [name for name in names if name not in partners.values()]:
            pair = [name, partners[name]] if name in partners else [name]
            # Where the others have a next value, a column without one was not meant as state.
            if (name in partners or not partners) and influence.changes(*(table[own] for own in pair)):
                changed += pair
        return changed


def _varies(column: np.ndarray) -> bool:
    if column.dtype == object:
        return len(set(column)) > 1
    return bool((np.nan_to_num(column) != np.nan_to_num(column[:1])).any())


def _never_falls(column: np.ndarray) -> bool:
    """Whether numbers only rise. Text does if each value has one stretch of rows."""
    if column.dtype == object:
        return int(is_last(column).sum()) == len(set(column))
    return column.dtype.kind in "iuf" and column.ndim == 1 and bool((np.diff(column) >= 0).all())


def _has_few_values(column: np.ndarray) -> bool:
    return column.ndim == 1 and len(set(column[: limits.SAMPLE_ROWS].tolist())) <= min(MAX_ONE_HOT, len(column) / 4)


def _suffix(name: str) -> Label:
    match = re.fullmatch(ACTION_COLUMN.pattern, re.sub(r"[\s-]", "_", name, count=1) if "_" not in name else name, re.I)
    suffix = (match and (match["suffix"] or match["number"])) or name
    return int(suffix) if re.fullmatch(r"0|[1-9][0-9]{0,8}", suffix) else suffix


def _counts_rows(name: str, column: np.ndarray) -> bool:
    """Whether a column goes up by 1 in every row. In a short table that may be chance, unless it is named so."""
    telling = len(column) > 100 or plain_name(name) == "row"
    return telling and column.dtype.kind in "iuf" and column.ndim == 1 and bool((np.diff(column) == 1).all())
