"""A source's named arrays, and which of them are its observations, actions and marks."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from symfactor.data.actions import action_array
from symfactor.data.consistency import SAMPLE_ROWS, joint, numbered, sample_size
from symfactor.data.containers import cameras
from symfactor.data.containers.contents import Contents, Place, row_place
from symfactor.data.conventions import BUFFER_STATE, FIELDS_KEY, NAMES_KEY, USUAL, Convention, convention_of
from symfactor.data.episodes.influence import Influence
from symfactor.data.episodes.marks import Marks, clocks, loaded, read_marks
from symfactor.data.fields import Field, named_fields, stored_fields_of, text_field
from symfactor.data.layouts import lanes
from symfactor.data.layouts.joining import joined_episodes
from symfactor.data.names import Roles, plain_name
from symfactor.data.notes import Caution, left_out, listed
from symfactor.data.observations import column_names, joined_fields
from symfactor.data.options import ReadOptions, as_list
from symfactor.data.rows import Rows, is_last
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def array_layout(contents: Contents, options: ReadOptions, preview: bool) -> "Layout":
    """The layout of the arrays of any container."""
    convention = convention_of(contents.arrays)
    if convention.refusal:
        raise InputError(convention.refusal)
    contents, options = joined_episodes(contents, options, convention, preview)
    convention = convention if convention.tool else convention_of(contents.arrays)
    contents = _with_slices(contents, options)
    layout = Layout(contents, options, convention, list(contents.notes))
    roles = layout.roles
    # A buffer that was saved whole has a few single numbers too, and one is named like a position.
    counts = [name for name in BUFFER_STATE if name in roles.free and len(layout.arrays[name]()) == 1]
    roles.take("ignore", [*roles.taken.get("ignore", []), *counts])
    if roles.find("actions") and not roles.find("observations"):
        layout.take_unnamed_observations()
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


class Layout:
    """Builds transitions from arrays, by the roles of their names."""

    # Arrays without next observations or episode marks more likely lack a key than hold one long episode.
    needs_marks = True
    may_hold_factors = True

    def __init__(self, contents: Contents, options: ReadOptions, convention: Convention, notes: list[str]) -> None:
        self.arrays = {name: cache(opener) for name, opener in contents.arrays.items()}
        self.lengths, self.share = contents.lengths, contents.share
        self.place: Place = row_place
        self.videos: set[str] = set()
        self.part_names: dict[str, list[str]] = {}
        self.column_names: list[str] = []
        self.source_fields: list[Field] = []
        self.roles, self.options, self.notes = Roles(list(self.arrays), options, convention), options, notes

    def described(self, data: Transitions) -> Transitions:
        """The transitions of these arrays, with what the source says about them."""
        stored_names, stored_fields = self._stored_text(NAMES_KEY), self._stored_text(FIELDS_KEY)
        unused = self.roles.unexplained
        if self.needs_marks and unused and not (self.options.observations or data.from_grid):
            self.notes.append(left_out(unused, f"in favour of {listed(self.roles.find('observations'), 3)}"))
        tool = self.roles.convention.tool
        data.notes[:0] = [*self.notes, *[f"The layout is that of {tool}."] * bool(tool)]
        data.fields = self.roles.report()
        data.from_video = not self.videos.isdisjoint(data.fields["observations"])
        fits = data.observation_shape == (len(stored_names),)
        data.column_names = self.column_names or (stored_names if fits else [])
        data.source_fields = stored_fields_of(stored_fields, data.observation_shape) or self.source_fields
        return data

    def influence(self, observed: list[np.ndarray]) -> Influence:
        """For asking which columns the actions change, beside those that are `observed` beyond doubt."""
        roles, names = self.roles, self.roles.require("actions")
        actions = self.columns(names)[:SAMPLE_ROWS]
        count = len(actions)
        ids = [self.arrays[name]()[:count] for name in (*roles.find("environment"), *roles.taken.get("episode", ()))]
        if self.lengths is not None:
            ids.append(np.repeat(np.arange(len(self.lengths)), self.lengths)[:count])
        episodes = joint(np.zeros(count, int), *(numbered(values) for values in ids if len(values) == count))
        order = np.argsort(episodes, kind="stable")
        followed = np.flatnonzero(~is_last(episodes[order]))
        return Influence(
            actions, [part for part in observed if len(part) >= count], order[followed], order[followed + 1]
        )

    def take_unnamed_observations(self) -> None:
        """Where nothing is named so: the arrays that are no bookkeeping, or that the actions change."""
        roles, count = self.roles, len(self.arrays[self.roles.find("actions")[0]]())
        names = [name for name in roles.unexplained if len(self.arrays[name]()) >= count]
        vectors = [rows[:SAMPLE_ROWS] for name in names if len((rows := self.arrays[name]()).shape) <= 2]
        roles.find("episode")
        influence = self.influence(vectors)
        for name in [name for name in roles.doubtful if name not in names]:
            with suppress(InputError):
                if (rows := self.arrays[name]()).shape in ((count,), (count + 1,), (count, 1)):
                    partner = [self.arrays[other]()[:SAMPLE_ROWS] for other in roles.partners([name]).values()]
                    names += [name] * influence.changes(rows[:SAMPLE_ROWS], *partner)
        partners = roles.partners(names).values()
        if names := roles.take("observations", [name for name in roles.free if name in names and name not in partners]):
            self.notes.append(f"Nothing is named observations, so these are taken for them: {listed(names)}.")

    def _stored_text(self, key: str) -> list[str]:
        if key not in self.roles.free or not self.needs_marks:
            return []
        self.roles.take(key, [key])
        try:
            names = self.arrays[key]()
        except InputError:
            return []
        return names[:].tolist() if names.dtype.kind in "UT" and len(names.shape) == 1 else []

    def frames(self, role: str) -> Rows:
        fields = {name: self.arrays[name]() for name in self.roles.find(role)}
        if len(fields) == 1 and (texts := next(iter(fields.values()))).dtype.kind in "SUT" and len(texts.shape) == 1:
            return self._from_text(listed(fields), texts[:])
        is_robot = self.roles.convention.robot
        if size := self.options.image_size or (is_robot and cameras.IMAGE_SIZE):
            fields = {
                name: cameras.scaled_down(rows, size) if cameras.is_camera(rows) else rows
                for name, rows in fields.items()
            }
        if is_robot and cameras.can_stand_together(list(fields.values())):
            fields = {listed(fields): cameras.SideBySide(list(fields.values()))}
        if role != "observations":
            return joined_fields(fields, listed(fields), []).rows
        rows, widths = joined_fields(fields, listed(fields), self.notes)
        # One array that is called `obs` says nothing of its columns. A table's header always does.
        is_nameless = self.needs_marks and len(fields) == 1 and plain_name(*fields) in USUAL[role].split()
        self.column_names = [] if is_nameless else column_names(widths)
        if self.part_names.keys() & widths.keys():
            self.source_fields = named_fields(widths, self.part_names)
            self.column_names = [column for field in self.source_fields for column in field.column_names]
        return rows

    def _from_text(self, name: str, texts: np.ndarray) -> Rows:
        """Observations that are one string each."""
        if not self.source_fields:
            partners = [self.arrays[other]()[:] for other in self.roles.taken.get("next_observations", [])]
            self.source_fields = [replace(text_field(name, [texts, *partners]), name="")]
        return self.source_fields[0].encoded(texts)

    def is_log(self) -> bool:
        return bool(self.roles.find("actions") or self.roles.find("next_observations"))

    def settle_arrays(self) -> None:
        """Unroll a buffer's environments, and settle which arrays are the observations and the next ones."""
        roles = self.roles
        if roles.convention.robot and not self.options.observations:
            self._prefer_the_state()
        if "next_observations" not in roles.taken:
            names = roles.find("observations")
            partners = roles.partners(names)
            if len(partners) == len(names) or (partners and roles.convention.tool and not self.options.observations):
                roles.release("observations")
                roles.take("observations", list(partners))
                roles.take("next_observations", list(partners.values()))
            elif not roles.convention.tool:
                roles.find("next_observations")
        if not roles.convention.robot or self.options.env_axis != "auto":
            self._unroll()

    def _unroll(self) -> None:
        contents = lanes.unrolled(Contents(self.arrays, self.lengths), self.roles, self.options.env_axis, self.notes)
        self.arrays, self.lengths = dict(contents.arrays), contents.lengths  # type: ignore[arg-type]

    def _prefer_the_state(self) -> None:
        """Pixels joined to a few numbers would drown them, and a state is quicker to read."""
        names = self.roles.find("observations")
        filming = [name for name in names if re.search("images[./]", name) or cameras.is_camera(self.arrays[name]())]
        states = [name for name in names if name not in filming]
        firsts = (self.arrays[name]()[: sample_size(self.arrays[name]())] for name in states)
        moves = any((values != values[:1]).any() for values in firsts)
        if filming and states:
            self.roles.release("observations")
            self.roles.take("observations", states if moves else filming)

    def actions(self, frames: int) -> np.ndarray:
        names = self.roles.require("actions")
        if (count := len(self.arrays[names[0]]())) > frames:
            raise InputError(
                f"There are {count:,} actions for {frames:,} observations. They must have the same number of rows."
            )
        return action_array(self.columns(names), listed(names))

    def columns(self, names: list[str]) -> np.ndarray:
        columns = [loaded(name, self.arrays[name]()) for name in names]
        if len(columns) == 1:
            return columns[0]
        if len({len(column) for column in columns}) > 1 or any(column.ndim > 2 for column in columns):
            raise InputError(f"{listed(names)} must be columns with the same number of rows.")
        return np.column_stack(columns)

    @cached_property
    def marks(self) -> Marks:
        count = len(self.arrays[self.roles.require("actions")[0]]())
        if self.options.one_episode:
            return Marks(time=next(clocks(self.arrays, self.roles, count), None))
        try:
            return read_marks(self.arrays, self.roles, self.lengths, count, self.place)
        except InputError as error:
            # With next observations, or episodes that are kept apart, a log is whole without its marks.
            is_whole = "next_observations" in self.roles.taken or self.lengths is not None
            if not is_whole or self.options.ends or self.options.episode or self.roles.find("end_rows"):
                raise
            self.notes.append(Caution(f"No episode marks were used. {error}"))
            return Marks(None if self.lengths is None else np.repeat(np.arange(len(self.lengths)), self.lengths))

    def field(self, name: str) -> Rows:
        """An array as numbers, whether or not it has a role."""
        return self.arrays[name]()
