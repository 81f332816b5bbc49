"""From named arrays to transitions: a row a transition, a row a step, or a factor grid."""

import math
import re
from functools import cache, cached_property
from typing import cast

import numpy as np

from symfactor.data import cameras, lanes, targets
from symfactor.data.actions import action_array, as_controls, missing_actions
from symfactor.data.consistency import Sample, sample_size
from symfactor.data.conventions import BUFFER_STATE, ROBOT_STATES, Convention, convention_of
from symfactor.data.episodes import Contents, joined_episodes
from symfactor.data.marks import Marks, loaded, read_marks, words
from symfactor.data.names import Roles
from symfactor.data.notes import Caution, left_out, listed
from symfactor.data.observations import check_finite, joined_fields
from symfactor.data.options import ActionKind, ReadOptions, as_list
from symfactor.data.padding import filled_rows
from symfactor.data.pairing import Pairing, Pairs
from symfactor.data.rows import Rows, StackedRows, selected
from symfactor.data.stored import merged_axes
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

KIND_KEY = "action_kind"


def array_layout(contents: Contents, options: ReadOptions, preview: bool) -> "Layout":
    """The layout of the arrays of any container."""
    convention = convention_of(contents.arrays)
    contents, options = joined_episodes(contents, options, convention, preview)
    convention = convention if convention.tool else convention_of(contents.arrays)
    layout = Layout(contents, options, convention, [])
    roles = layout.roles
    if roles.find("actions") and not roles.find("observations") and (rest := roles.unexplained):
        partners = roles.partners(rest).values()
        names = roles.take("observations", [name for name in rest if name not in partners])
        layout.notes.append(f"Nothing is named observations, so these are taken for them: {listed(names)}.")
    roles.require("observations")
    return layout


class Layout:
    """Builds transitions from arrays, by the roles of their names."""

    # Arrays without next observations or episode marks more likely lack a key than hold one long episode.
    needs_marks = True

    def __init__(self, contents: Contents, options: ReadOptions, convention: Convention, notes: list[str]) -> None:
        self.arrays = {name: cache(opener) for name, opener in contents.arrays.items()}
        self.lengths, self.share = contents.lengths, contents.share
        self.videos: set[str] = set()
        self._scalars = (
            {name for name in BUFFER_STATE if name in self.arrays and len(contents.arrays[name]()) == 1}
            if self.needs_marks
            else set()
        )
        self.roles, self.options, self.notes = Roles(list(self.arrays), options, convention), options, notes

    def transitions(self) -> Transitions:
        if self.options.grid or (not self._is_log() and self.roles.find("factors")):
            return self._factor_grid()
        self._settle_arrays()
        before = self.frames("observations")
        after = self.frames("next_observations") if self.roles.taken.get("next_observations") else before
        actions = self._actions(len(before))
        if not len(actions) or (after is not before and (len(before), before.shape) != (len(actions), after.shape)):
            return Transitions(before, actions, after)  # which names the fault
        after, pairs = self._pairs(before, actions, after)
        if not len(pairs.action):
            raise InputError("There are no transitions: every row is a reset. Check --resets.")
        actions = self._present(actions[pairs.action], pairs.action)
        before, after = selected(before, pairs.before), selected(after, pairs.after)
        actions, kind = self._displacements(actions, pairs, before, after), self._action_kind(actions, before, after)
        data = Transitions(before, actions, after, action_kind=kind)
        if self.needs_marks and not self.options.observations and (unused := self._unused()):
            reason = f"in favour of {listed(self.roles.find('observations'), 3)}"
            self.notes.append(left_out(unused, reason))
        return self._finished(data)

    def true_factors(self) -> tuple[Rows, np.ndarray] | None:
        """The observations (N, …) with their factors (N, k), where the file has some."""
        names = self.roles.find("factors")
        # Beside actions, an array named `labels` could be anything.
        if not self.options.grid and (
            not names or (names == ["labels"] and self._is_log() and not self.options.factors)
        ):
            return None
        if self._is_log():
            self._settle_arrays()
        elif names and (axes := len(self.arrays[names[0]]().shape) - 1) > 1:
            # disentanglement_lib keeps an axis for each factor.
            for name in (*names, *self.roles.find("observations")):
                self.arrays[name] = cache(lambda opener=self.arrays[name]: merged_axes(opener(), axes))
        frames = self.frames("observations")
        factors = _full_grid(self.options, len(frames)) if self.options.grid else self._factor_columns(len(frames))
        return frames, factors

    def frames(self, role: str) -> Rows:
        fields = {name: self.arrays[name]() for name in self.roles.find(role)}
        is_robot = self.roles.convention.robot
        if size := self.options.image_size or (is_robot and cameras.IMAGE_SIZE):
            fields = {
                name: cameras.scaled_down(rows, size) if cameras.is_camera(rows) else rows
                for name, rows in fields.items()
            }
        if is_robot and cameras.can_stand_together(list(fields.values())):
            fields = {listed(fields): cameras.SideBySide(list(fields.values()))}
        return joined_fields(fields, listed(fields), self.notes if role == "observations" else [])

    def place(self, row: int) -> str:
        return f"row {row} (counted from 0)"

    def _unused(self) -> list[str]:
        """A buffer saved whole has a few single numbers too, and one of them is named like a position."""
        return [name for name in self.roles.unexplained if name not in self._scalars]

    def _is_log(self) -> bool:
        return bool(self.roles.find("actions") or self.roles.find("next_observations"))

    def _settle_arrays(self) -> None:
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

    def _actions(self, frames: int) -> np.ndarray:
        names = self.roles.require("actions")
        if (count := len(self.arrays[names[0]]())) > frames:
            raise InputError(
                f"There are {count:,} actions for {frames:,} observations. They must have the same number of rows."
            )
        return action_array(self._columns(names), listed(names))

    def _columns(self, names: list[str]) -> np.ndarray:
        columns = [loaded(name, self.arrays[name]()) for name in names]
        if len(columns) == 1:
            return columns[0]
        if len({len(column) for column in columns}) > 1 or any(column.ndim > 2 for column in columns):
            raise InputError(f"{listed(names)} must be columns with the same number of rows.")
        return np.column_stack(columns)

    def _finished(self, data: Transitions) -> Transitions:
        tool = self.roles.convention.tool
        data.notes[:0] = [*self.notes, *[f"The layout is that of {tool}."] * bool(tool)]
        data.fields = self.roles.report()
        data.from_video = not self.videos.isdisjoint(data.fields["observations"])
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

    @cached_property
    def marks(self) -> Marks:
        count = len(self.arrays[self.roles.require("actions")[0]]())
        if self.options.one_episode:
            return Marks()
        try:
            return read_marks(self.arrays, self.roles, self.lengths, count, self.place)
        except InputError as error:
            # With next observations, or episodes that are kept apart, a log is whole without its marks.
            is_whole = "next_observations" in self.roles.taken or self.lengths is not None
            if not is_whole or self.options.ends or self.options.episode or self.roles.find("end_rows"):
                raise
            self.notes.append(Caution(f"No episode marks were used. {error}"))
            return Marks(None if self.lengths is None else np.repeat(np.arange(len(self.lengths)), self.lengths))

    def _pairs(self, before: Rows, actions: np.ndarray, after: Rows) -> tuple[Rows, Pairs]:
        """The next observations, with any final ones that were logged apart, and the rows of the transitions."""
        steps, marks, options = np.arange(len(actions)), self.marks, self.options
        documented = self.roles.convention.documented
        is_longer = len(before) > len(actions)
        seen = self._rows_with_one_more(len(before), len(actions)) if is_longer else steps
        filled = np.ones(len(actions), bool)
        if options.resets != "none" and (after is not before or not documented):
            frames = [selected(after, seen + 1)] if is_longer else [before, after]
            filled = filled_rows(self.arrays, self.roles, frames, actions, self.lengths, self.notes)
        pairing = Pairing(actions, marks, filled, options, documented, self.notes)
        if after is before and not is_longer:
            if marks.episode is None and marks.ends is None and not options.one_episode:
                self._allow_no_marks()
            return after, pairing.of_steps(before)
        after, rows, finals = self._with_final_observations(after, Pairs(seen, steps, seen + is_longer))
        return after, pairing.of_transitions(before, after, rows, finals)

    def _allow_no_marks(self) -> None:
        if self.needs_marks and self.options.resets == "auto" and not self._is_one_walk():
            raise InputError(
                f"There are no next_observations, and no terminals to say where episodes end; found "
                f"{listed(self.roles.names)}. Name them with --next-observations, --ends or --episode, or give "
                "--one-episode if each row follows the one before."
            )
        self.notes.append("No column marks episodes, so each row is taken to follow the one before.")

    def _is_one_walk(self) -> bool:
        """Whether the actions show that the rows are in the order of time."""
        return lanes.follows_its_actions(self.frames("observations"), self._columns(self.roles.find("actions")))

    def _rows_with_one_more(self, frames: int, count: int) -> np.ndarray:
        """Each action's observation, where every episode, or else every lane, ends with one that has no action."""
        marks = self.marks
        changes = [np.append(ids[1:] != ids[:-1], True) for ids in (marks.episode, marks.lane) if ids is not None]
        ends = [*changes[:1], *([] if marks.ends is None else [marks.ends > 0]), *changes[1:], np.zeros(count, bool)]
        for last in ends if marks.lane is None else ends[:-1]:
            if frames == count + last[:-1].sum() + 1:
                return np.arange(count) + np.append(0, np.cumsum(last[:-1]))
        raise InputError(
            f"There are {frames:,} observations for {count:,} actions in {ends[0][:-1].sum() + 1:,} episodes, "
            "and no next_observations. Give an observation for each action, or one more in each episode."
        )

    def _with_final_observations(self, after: Rows, rows: Pairs) -> tuple[Rows, Pairs, np.ndarray | None]:
        if self.marks.ends is None or not (names := self.roles.find("final_observations")):
            return after, rows, None
        ending = self.marks.ends > 0
        try:
            fields = {name: self.arrays[name]() for name in names}
            # Where no episode ends, such an array may hold anything.
            fields = {name: rows[ending] if len(rows) == len(ending) else rows for name, rows in fields.items()}
            finals = joined_fields(fields, listed(names), [])
        except InputError:
            finals = after[:0]
        if finals.shape != (ending.sum(), *after.shape[1:]) or not len(finals):
            self.roles.release("final_observations")
            return after, rows, None
        places = rows.after.copy()
        places[ending] = len(after) + np.arange(len(finals))
        self.notes.append(f"At the end of an episode, the next observation is taken from {listed(names)}.")
        return StackedRows([after, finals]), Pairs(rows.before, rows.action, places), ending

    def _displacements(self, actions: np.ndarray, pairs: Pairs, before: Rows, after: Rows) -> np.ndarray:
        chosen, roles = as_list(self.options.targets), self.roles
        if chosen == ["none"] or (chosen in ([], ["auto"]) and self.options.action_kind == "discrete"):
            return actions
        if chosen and chosen != ["auto"]:
            names = roles.named("targets", self.options.targets, [*roles.find("observations"), *roles.free])
            state = joined_fields({name: self.field(name) for name in names}, listed(names), [])
            return targets.chosen_displacements(actions, selected(state, pairs.before), listed(names), self.notes)
        name = next((name for name in ROBOT_STATES.split() if name in roles.free), None)
        if name and "next_observations" not in roles.taken and len(self.field(name)) > pairs.after.max():
            state = joined_fields({name: self.field(name)}, name, [])
            before, after = selected(state, pairs.before), selected(state, pairs.after)
        else:
            name = listed(roles.find("observations"), 3)
        return targets.found_displacements(actions, before, after, name, self.notes)

    def field(self, name: str) -> Rows:
        """An array as numbers, whether or not it has a role."""
        return self.arrays[name]()

    def _action_kind(self, actions: np.ndarray, before: Rows, after: Rows) -> ActionKind:
        if self.options.action_kind != "auto":
            return self.options.action_kind
        if KIND_KEY in self.roles.free and self.needs_marks:
            return cast(ActionKind, "".join(words(self.arrays[self.roles.take(KIND_KEY, [KIND_KEY])[0]]()[:])))
        if as_controls(actions) and Sample.of(before, after).states is not None:
            self.notes.append(
                "The actions are rows of small whole numbers, and the observations repeat, so each row is taken for "
                "one setting of several controls. If they are displacements, give --action-kind continuous."
            )
            return "discrete"
        return "auto"


def _full_grid(options: ReadOptions, count: int) -> np.ndarray:
    """The factors (count, k) of a complete grid whose last factor runs fastest."""
    given = options.grid.split(",") if isinstance(options.grid, str) else options.grid or ()
    sizes = [int(size) if str(size).strip().isdecimal() else 0 for size in given]
    if math.prod(sizes) != count or len(sizes) > 32:
        raise InputError(f"--grid must be whole numbers whose product is {count:,}, the number of images.")
    return np.stack(np.unravel_index(np.arange(count), sizes), axis=1)
