"""What each column of a table means: a row a step, or a row a transition with `next_<column>`."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from symfactor.data.formats import cells
from symfactor.data.formats.images import SUFFIXES, ImageFiles
from symfactor.data.layouts import Layout
from symfactor.data.names import Roles, listed, plain_name
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.structure import Label

ACTION_COLUMN = re.compile(r"(actions?|acts?)([_./\[]\W*(?P<suffix>.+?)\]?|(?P<number>\d+))?")
_ACTION_NAMES = ("name", "label", "id", "index", "idx", "taken", "type")
_BOOKKEEPING = re.compile(
    r"(next_|prev_|previous_|last_)?("
    r"(.*_)?(rewards?|returns?|time|timestamps?|date|datetime|done|seed)|(rewards?|time|timestamp|infos?|episode)[_./(].*"
    r"|(global_|total_|env_)steps?|(actions?|acts?)([_./\[].*|\d+)?|unnamed:.*|_?index(_level_\d+_)?|level_0|idx|id"
    r"|row_(id|number)|frame(_id|_number)?|rew|discount|log_prob|(is_)?success|elapsed(_.*)?|task_index|env_id|#)"
)


class TableLayout(Layout):
    """`columns` are numeric arrays (N, …), or text as `cells` describes it."""

    needs_marks = False

    def __init__(
        self, path: Path, columns: dict[str, np.ndarray], place: cells.Place, options: ReadOptions, notes: list[str]
    ) -> None:
        self._table, self._place, self._images = columns, place, ImageFiles(path.parent, place)
        arrays = {name: partial(self._column, name) for name in columns}
        super().__init__(arrays, Roles(list(columns), options), options, notes)
        if not len(next(iter(columns.values()), ())):
            raise InputError("There are no transitions: the table has no rows below its header.")
        if not (self._find_actions() or options.factors or options.grid):
            self.roles.require("actions")
        for role in ("episode", "ends", "starts", "step"):
            self.roles.find(role)
        if self._is_t_a_coordinate():
            self.roles.release("step")
        self._find_observations()

    def place(self, row: int) -> str:
        return self._place(row)

    def true_factors(self) -> tuple[Rows, np.ndarray] | None:
        return super().true_factors() if self.options.factors or self.options.grid else None

    def transitions(self) -> Transitions:
        data = super().transitions()
        names = self.roles.taken.get("actions", [])
        if len(names) > 1 and not data.continuous and all(isinstance(label, int) for label in data.labels):
            # One-hot columns carry their labels in their names.
            labels = np.array([_suffix(name) for name in names], object)
            named = Transitions(data.observations, labels[data.actions], data.next_observations, notes=self.notes)
            named.fields = data.fields
            return named
        if data.continuous and len(names) > 1:
            data.notes.append(f"The action coordinates, from 0, are the columns {listed(names)}.")
        return data

    def _column(self, name: str) -> Rows:
        column, role = self._table[name], self.roles.role_of[name]
        if role == "actions" and len(self.roles.taken[role]) == 1:
            return cells.labels_or_numbers(name, column, self._place)
        if role in ("observations", "next_observations") and self._is_images(name):
            return self._images.rows(name, column)
        if role in ("actions", "observations", "next_observations", "factors"):
            return cells.numbers(name, column, self._place, blanks=role == "actions")
        if role == "step" and column.dtype == object and cells.holds_numbers(column):
            return cells.numbers(name, column, self._place, blanks=True)
        return column

    def _is_images(self, name: str) -> bool:
        column = self._table[name]
        return column.dtype == object and next((cell for cell in column if cell), "").lower().endswith(SUFFIXES)

    def _is_t_a_coordinate(self) -> bool:
        """A counter falls only to its start, unless the rows are shuffled, and then no step of an episode repeats."""
        names = self.roles.find("step")
        if [plain_name(name) for name in names] != ["t"] or (values := self._table[names[0]]).dtype.kind not in "iuf":
            return False
        falls = (values[1:] < values[:-1]) & (values[1:] > values.min())
        steps = set(
            zip(values.tolist(), *(self._table[name].tolist() for name in self.roles.find("episode")), strict=True)
        )
        return bool(falls.sum() > 0.03 * len(values) and len(steps) < 0.8 * len(values))

    def _find_actions(self) -> list[str]:
        """The column `action`, or one such as `action_name`, or else all of `action_0`, `action_1`, …"""
        if found := self.roles.find("actions"):
            return found
        names = [name for name in self.roles.free if ACTION_COLUMN.fullmatch(plain_name(name))]
        single = [name for suffix in _ACTION_NAMES for name in names if str(_suffix(name)).lower() == suffix]
        return self.roles.take("actions", single[:1] or names)

    def _find_observations(self) -> None:
        roles = self.roles
        chosen = roles.taken.get("observations")
        names = chosen or self._candidates()
        if "next_observations" in roles.taken:
            roles.take("observations", names)
            return
        free = {plain_name(name): name for name in roles.free}
        partners = {name: partner for name in names if (partner := _partner(plain_name(name), free))}
        paired = {*partners, *partners.values()}
        rest = [name for name in names if name not in paired]
        if partners and rest and chosen:
            raise InputError(f"There is no next_{rest[0]} for {rest[0]}. Name the columns with --next-observations.")
        if partners and rest:
            self.notes.append(f"Left out, because no next_ column matches: {listed(rest)}.")
        roles.take("observations", list(partners) or names)
        roles.take("next_observations", list(partners.values()))

    def _candidates(self) -> list[str]:
        """The columns of images, or else the numeric ones that are no bookkeeping."""
        free = self.roles.free
        if images := [name for name in free if self._is_images(name)]:
            return images
        free = [name for name in free if not _BOOKKEEPING.fullmatch(plain_name(name))]
        text = [name for name in free if not cells.holds_numbers(self._table[name])]
        names = [name for name in free if name not in text]
        if text:
            self.notes.append(f"Left out, as text or empty: {listed(text)}.")
        if not names:
            raise InputError(
                f"No column holds observations, as numbers or as paths of images; found {listed(self.roles.names)}. "
                "Name them with --observations."
            )
        counters = [name for name in names if _counts_rows(name, self._table[name])]
        if counters and len(counters) < len(names):
            self.notes.append(f"Left out, because it only counts the rows: {listed(counters)}.")
            return [name for name in names if name not in counters]
        return names


def _partner(plain: str, free: dict[str, str]) -> str | None:
    head, slash, tail = plain.partition("/")
    spellings = (f"next_{plain}", f"{head}_next{slash}{tail}", f"next{plain}", f"next.{plain}", f"{plain}'")
    return next((free[spelling] for spelling in spellings if spelling in free), None)


def _suffix(name: str) -> Label:
    match = re.fullmatch(ACTION_COLUMN.pattern, re.sub(r"[\s-]", "_", name, count=1) if "_" not in name else name, re.I)
    suffix = (match and (match["suffix"] or match["number"])) or name
    return int(suffix) if re.fullmatch(r"0|[1-9][0-9]{0,8}", suffix) else suffix


def _counts_rows(name: str, column: np.ndarray) -> bool:
    """Whether a column goes up by 1 in every row. In a short table that may be chance, unless it is named so."""
    telling = len(column) > 100 or plain_name(name) == "row"
    return telling and column.dtype.kind in "iuf" and column.ndim == 1 and bool((np.diff(column) == 1).all())
