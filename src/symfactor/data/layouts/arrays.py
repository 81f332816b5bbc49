"""A source's named arrays, and which of them are its observations, actions and marks."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import cast

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import action_array
from symfactor.data.consistency import sample_size
from symfactor.data.containers.contents import Arrays, Contents
from symfactor.data.containers.images import IMAGE_SIZE, is_camera, scaled_down, side_by_side
from symfactor.data.conventions import BUFFER_STATE, FIELDS_KEY, KIND_KEY, NAMES_KEY, USUAL, Convention, convention_of
from symfactor.data.episodes.influence import Influence
from symfactor.data.episodes.marks import Marks, read_marks, read_time
from symfactor.data.fields import Field, named_fields, text_field
from symfactor.data.layouts.joining import joined_episodes
from symfactor.data.layouts.lanes import unrolled
from symfactor.data.names import Roles, plain_name
from symfactor.data.notes import Notes, listed, refusing
from symfactor.data.observations import column_names, joined_fields
from symfactor.data.options import ActionKind, ReadOptions, as_list
from symfactor.data.rows import Rows, loaded, stretch_numbers
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def array_layout(contents: Contents, options: ReadOptions, preview: bool) -> "Layout":
    """The layout of the arrays of any container."""
    convention = convention_of(contents.arrays)
    if convention.refusal:
        raise InputError(convention.refusal)
    contents, options = joined_episodes(contents, options, convention, preview)
    convention = convention if convention.tool else convention_of(contents.arrays)
    layout = Layout(_with_slices(contents, options), options, convention)
    roles = layout.roles
    # A buffer that was saved whole has a few single numbers too, and one is named like a position.
    roles.add("ignore", [name for name in BUFFER_STATE if name in roles.free and len(layout[name]) == 1])
    layout.stated_names = _stored_text(layout, NAMES_KEY)
    with refusing((ValueError, TypeError, AttributeError), "Its list of the observations' fields is damaged"):
        fields = (Field.of(json.loads(text)) for text in _stored_text(layout, FIELDS_KEY))
        layout.source_fields = [field for field in fields if field.width > 0]
    if options.action_kind == "auto" and (kind := _stored_text(layout, KIND_KEY)):
        layout.options = replace(options, action_kind=cast(ActionKind, kind[0]))
    if roles.find("actions") and not roles.find("observations"):
        _take_unnamed_observations(layout)
    roles.require("observations")
    return layout


def _with_slices(contents: Contents, options: ReadOptions) -> Contents:
    """An option may name some columns of an array, as `vals[3:6]` or `vals[1]`. They then stand in its place."""

    def columns(name: str, whole: str, first: int, last: int) -> np.ndarray:
        if len((rows := contents.arrays[whole]()).shape) != 2 or not first < last <= rows.shape[1]:
            raise InputError(f"{name} names columns that are not there: {whole} has the shape {rows.shape}.")
        return loaded(whole, rows)[:, first:last]

    arrays = dict(contents.arrays)
    for name in (name for role in USUAL for name in as_list(getattr(options, role, None))):
        found = re.fullmatch(r"(.+)\[([0-9]{1,9})(?::([0-9]{1,9}))?\]", name)
        if found and found[1] in contents.arrays and name not in contents.arrays:
            arrays.pop(found[1], None)
            arrays[name] = partial(columns, name, found[1], int(found[2]), int(found[3] or int(found[2]) + 1))
    return replace(contents, arrays=arrays)


def _stored_text(layout: "Layout", key: str) -> list[str]:
    """What one of our own files says about its transitions."""
    with suppress(InputError):
        if layout.roles.take(key, [key] * (key in layout.roles.free)) and len(layout[key].shape) == 1:
            return layout[key][:].tolist() if layout[key].dtype.kind in "UT" else []
    return []


def _take_unnamed_observations(layout: "Layout") -> None:
    """Where nothing is named so: the arrays that are no bookkeeping, or that the actions change."""
    roles, count = layout.roles, len(layout[layout.roles.find("actions")[0]])
    names = [name for name in roles.unexplained if len(layout[name]) >= count]
    roles.find("episode")
    influence = layout.influence([layout[name] for name in names if len(layout[name].shape) <= 2])
    for name in [name for name in roles.doubtful if name not in names]:
        with suppress(InputError):
            if layout[name].shape in ((count,), (count + 1,), (count, 1)):
                names += [name] * influence.changes(*(layout[own] for own in (name, *roles.partners([name]).values())))
    partners = roles.partners(names).values()
    if names := roles.take("observations", [name for name in roles.free if name in names and name not in partners]):
        layout.notes.append(f"Nothing is named observations, so these are taken for them: {listed(names)}.")


class Layout:
    """A source's arrays by name, with the roles of those names, and whatever else it says about them.

    Attributes:
        part_names: for some vectors, the names of their numbers.
        stated_names, source_fields: the columns and fields of the observations, which count only if they fit.
        stated_roles: what to report in the place of the arrays' own names.
    """

    is_table = False

    def __init__(self, contents: Contents, options: ReadOptions, convention: Convention) -> None:
        self.arrays: Arrays = {name: cache(opener) for name, opener in contents.arrays.items()}
        self.lengths, self.share, self.place = contents.lengths, contents.share, contents.place
        self.roles, self.options = Roles(list(self.arrays), options, convention), options
        self.notes, self.videos = Notes(contents.notes), set[str]()
        self.part_names: dict[str, list[str]] = {}
        self.column_names: list[str] = []
        self.stated_names: list[str] = []
        self.source_fields: list[Field] = []
        self.stated_roles: dict[str, list[str]] = {}

    def __getitem__(self, name: str) -> Rows:
        return self.arrays[name]()

    def field(self, name: str) -> Rows:
        """An array as numbers, whether or not it has a role."""
        return self[name]

    def described(self, data: Transitions) -> Transitions:
        """The transitions of these arrays, with what the source says about them."""
        if not (self.is_table or self.options.observations or data.from_grid):
            self.notes.left_out(self.roles.unexplained, f"in favour of {listed(self.roles.find('observations'), 3)}")
        tool = self.roles.convention.tool
        data.notes[:0] = [*self.notes, *[f"The layout is that of {tool}."] * bool(tool)]
        data.fields = self.roles.report() | self.stated_roles
        data.from_video = not self.videos.isdisjoint(data.fields["observations"])
        fits = data.observation_shape == (len(self.stated_names),)
        data.column_names = self.column_names or (self.stated_names if fits else [])
        if self.is_table or sum(field.width for field in self.source_fields) == math.prod(data.observation_shape):
            data.source_fields = self.source_fields
        return data

    def influence(self, observed: list[Rows]) -> Influence:
        """For asking which columns the actions change, beside those that are `observed` beyond doubt."""
        roles, actions = self.roles, self.columns(self.roles.require("actions"))[: limits.SAMPLE_ROWS]
        ids = [self[name] for name in (*roles.find("environment"), *roles.taken.get("episode", ()))]
        return Influence(actions, observed, ids if self.lengths is None else [*ids, stretch_numbers(self.lengths)])

    def frames(self, role: str) -> Rows:
        fields, names = {name: self[name] for name in self.roles.find(role)}, listed(self.roles.find(role))
        first, *others = fields.values()
        if not others and first.dtype.kind in "SUT" and len(first.shape) == 1:
            if role == "observations":
                partners = [self[name][:] for name in self.roles.taken.get("next_observations", [])]
                self.source_fields = [replace(text_field(names, [first[:], *partners]), name="")]
            return (self.source_fields or [text_field(names, [first[:]])])[0].encoded(first[:])
        is_robot = self.roles.convention.robot
        if size := self.options.image_size or (is_robot and IMAGE_SIZE):
            fields = {name: scaled_down(rows, size) if is_camera(rows) else rows for name, rows in fields.items()}
        if is_robot and (pictures := side_by_side(list(fields.values()))) is not None:
            fields = {names: pictures}
        rows, widths = joined_fields(fields, names, self.notes if role == "observations" else [])
        # One array that is called `obs` says nothing of its columns. A table's header always does.
        if role == "observations" and (self.is_table or plain_name(names) not in USUAL[role].split()):
            self.column_names = column_names(widths)
            if self.part_names.keys() & widths.keys():
                self.source_fields = named_fields(widths, self.part_names)
                self.column_names = [column for field in self.source_fields for column in field.column_names]
        return rows

    def is_log(self) -> bool:
        return bool(self.roles.find("actions") or self.roles.find("next_observations"))

    def settle_arrays(self) -> None:
        """Settle which arrays are the observations and the next ones, and unroll a buffer's environments."""
        roles = self.roles
        if roles.convention.robot and not self.options.observations:
            self._prefer_the_state()
        if "next_observations" not in roles.taken:
            partners = roles.partners(names := roles.find("observations"))
            if len(partners) == len(names) or (partners and roles.convention.tool and not self.options.observations):
                roles.take("observations", partners)
                roles.take("next_observations", partners.values())
            elif not roles.convention.tool:
                roles.find("next_observations")
        if not roles.convention.robot or self.options.env_axis != "auto":
            self._unroll()

    def _unroll(self) -> None:
        if (choice := self.options.env_axis) != "none" and self.roles.find("actions"):
            self.arrays, self.lengths = unrolled(self.arrays, self.lengths, self.roles, choice, self.notes)

    def _prefer_the_state(self) -> None:
        """Pixels joined to a few numbers would drown them, and a state is quicker to read."""
        names = self.roles.find("observations")
        filming = [name for name in names if re.search("images[./]", name) or is_camera(self[name])]
        if filming and (states := [name for name in names if name not in filming]):
            firsts = (self[name][: sample_size(self[name])] for name in states)
            self.roles.take("observations", states if any((own != own[:1]).any() for own in firsts) else filming)

    def actions(self, frames: int) -> np.ndarray:
        names = self.roles.require("actions")
        if (count := len(self[names[0]])) > frames:
            counts = f"{count:,} actions for {frames:,} observations"
            raise InputError(f"There are {counts}. They must have the same number of rows.")
        return action_array(self.columns(names), listed(names))

    def columns(self, names: list[str]) -> np.ndarray:
        columns = [loaded(name, self[name]) for name in names]
        if len(columns) == 1:
            return columns[0]
        if len({len(column) for column in columns}) > 1 or any(column.ndim > 2 for column in columns):
            raise InputError(f"{listed(names)} must be columns with the same number of rows.")
        return np.column_stack(columns)

    @cached_property
    def marks(self) -> Marks:
        count = len(self[self.roles.require("actions")[0]])
        if self.options.one_episode:
            return Marks(time=read_time(self.arrays, self.roles, count))
        try:
            return read_marks(self.arrays, self.roles, self.lengths, count, self.place)
        except InputError as error:
            # With next observations, or episodes that are kept apart, a log is whole without its marks.
            is_whole = "next_observations" in self.roles.taken or self.lengths is not None
            if not is_whole or self.options.ends or self.options.episode or self.roles.find("end_rows"):
                raise
            self.notes.warn(f"No episode marks were used. {error}")
            return Marks(None if self.lengths is None else stretch_numbers(self.lengths))
