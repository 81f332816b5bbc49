"""From a layout's arrays to transitions: pair the rows, drop what is no transition, and say what the actions are."""

from typing import cast

import numpy as np

from symfactor.data.actions import as_controls, missing_actions, parse_actions
from symfactor.data.consistency import Sample
from symfactor.data.conventions import KIND_KEY, ROBOT_STATES
from symfactor.data.episodes.defects import respelt
from symfactor.data.episodes.marks import words
from symfactor.data.episodes.padding import filled_rows
from symfactor.data.episodes.pairing import Pairing
from symfactor.data.episodes.timeline import Pairs
from symfactor.data.layouts import targets
from symfactor.data.layouts.annotations import action_names, allowed_actions
from symfactor.data.layouts.arrays import Layout
from symfactor.data.layouts.factors import factor_grid
from symfactor.data.layouts.lanes import follows_its_actions
from symfactor.data.layouts.velocities import over_intervals
from symfactor.data.notes import listed
from symfactor.data.observations import check_finite, joined_fields
from symfactor.data.options import ActionKind, as_list
from symfactor.data.rows import Rows, StackedRows, is_last, selected
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def assemble(layout: Layout) -> Transitions:
    is_grid = layout.options.grid or (not layout.is_log() and layout.roles.find("factors"))
    return layout.described(factor_grid(layout) if is_grid else _logged(layout))


def _logged(layout: Layout) -> Transitions:
    layout.settle_arrays()
    before = layout.frames("observations")
    after = layout.frames("next_observations") if "next_observations" in layout.roles.taken else before
    actions = layout.actions(len(before))
    if not len(actions) or (after is not before and (len(before), before.shape) != (len(actions), after.shape)):
        return Transitions(before, actions, after)  # which names the fault
    after, pairs = _pairs(layout, before, actions, after)
    if not len(pairs.action):
        raise InputError("There are no transitions: every row is a reset. Check --resets.")
    actions = _present(layout, actions[pairs.action], pairs.action)
    frames = selected(before, pairs.before), selected(after, pairs.after)
    actions = respelt(actions, *frames, layout.notes)
    kind = _action_kind(layout, actions, *frames)
    moves = actions if layout.options.time else _displacements(layout, actions, kind, pairs, *frames)
    timed = None
    if moves is not actions:
        kind = "continuous" if kind == "auto" or layout.options.action_kind == "auto" else kind
    elif kind != "discrete" and (timed := over_intervals(actions, layout, pairs, *frames)):
        moves, known = timed
        pairs, moves, kind = pairs[known], moves[known], "continuous"
        frames = selected(before, pairs.before), selected(after, pairs.after)
    data = Transitions(frames[0], moves, frames[1], action_kind=kind)
    data.from_rates = timed is not None
    data.allowed = allowed_actions(layout, data, pairs, len(before))
    data.action_names = action_names(layout, data, pairs)
    return data


def _pairs(layout: Layout, before: Rows, actions: np.ndarray, after: Rows) -> tuple[Rows, Pairs]:
    """The next observations, with any final ones that were logged apart, and the rows of the transitions."""
    steps, marks, options = np.arange(len(actions)), layout.marks, layout.options
    documented = layout.roles.convention.documented
    is_longer = len(before) > len(actions)
    seen = _rows_with_one_more(layout, len(before), len(actions)) if is_longer else steps
    filled = np.ones(len(actions), bool)
    if options.resets != "none":
        frames = [selected(after, seen + 1)] if is_longer else [before, after]
        filled = filled_rows(layout.arrays, layout.roles, frames, actions, layout.lengths, layout.notes)
    pairing = Pairing(actions, marks, filled, options, documented, layout.notes)
    if after is before and not is_longer:
        if marks.episode is None and marks.ends is None and not options.one_episode:
            _allow_no_marks(layout, before, actions)
        return after, pairing.of_steps(before)
    after, rows, finals = _with_final_observations(layout, after, Pairs(seen, steps, seen + is_longer))
    return after, pairing.of_transitions(before, after, rows, finals, layout.column_names)


def _allow_no_marks(layout: Layout, frames: Rows, actions: np.ndarray) -> None:
    is_doubtful = layout.needs_marks and layout.options.resets == "auto" and layout.marks.time is None
    if is_doubtful and not follows_its_actions(frames, actions):
        raise InputError(
            f"There are no next_observations, and no terminals to say where episodes end; found "
            f"{listed(layout.roles.names)}. Name them with --next-observations, --ends or --episode, or give "
            "--one-episode if each row follows the one before."
        )
    layout.notes.append("No column marks episodes, so each row is taken to follow the one before.")


def _rows_with_one_more(layout: Layout, frames: int, count: int) -> np.ndarray:
    """Each action's observation, where every episode, or else every lane, ends with one that has no action."""
    marks = layout.marks
    changes = [is_last(ids) for ids in (marks.episode, marks.lane) if ids is not None]
    ends = [*changes[:1], *([] if marks.ends is None else [marks.ends > 0]), *changes[1:], np.zeros(count, bool)]
    for last in ends if marks.lane is None else ends[:-1]:
        if frames == count + last[:-1].sum() + 1:
            return np.arange(count) + np.append(0, np.cumsum(last[:-1]))
    raise InputError(
        f"There are {frames:,} observations for {count:,} actions in {ends[0][:-1].sum() + 1:,} episodes, "
        "and no next_observations. Give an observation for each action, or one more in each episode."
    )


def _with_final_observations(layout: Layout, after: Rows, rows: Pairs) -> tuple[Rows, Pairs, np.ndarray | None]:
    if layout.marks.ends is None or not (names := layout.roles.find("final_observations")):
        return after, rows, None
    ending = layout.marks.ends > 0
    try:
        fields = {name: layout.arrays[name]() for name in names}
        # Where no episode ends, such an array may hold anything.
        fields = {name: rows[ending] if len(rows) == len(ending) else rows for name, rows in fields.items()}
        finals = joined_fields(fields, listed(names), []).rows
    except InputError:
        finals = after[:0]
    if finals.shape != (ending.sum(), *after.shape[1:]) or not len(finals):
        layout.roles.release("final_observations")
        return after, rows, None
    places = rows.after.copy()
    places[ending] = len(after) + np.arange(len(finals))
    layout.notes.append(f"At the end of an episode, the next observation is taken from {listed(names)}.")
    return StackedRows([after, finals]), Pairs(rows.before, rows.action, places), ending


def _present(layout: Layout, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    name = listed(layout.roles.find("actions"))
    if (missing := missing_actions(actions)).any():
        raise InputError(
            f"{name} is empty or NaN in {layout.place(rows[missing][0])}, where a next observation follows. "
            "Fill it in, remove the row, or end the episode there."
        )
    check_finite(actions, name, rows)
    return actions


def _displacements(
    layout: Layout, actions: np.ndarray, kind: ActionKind, pairs: Pairs, before: Rows, after: Rows
) -> np.ndarray:
    chosen, roles = as_list(layout.options.targets), layout.roles
    if chosen == ["none"]:
        return actions
    if chosen and chosen != ["auto"]:
        names = roles.named("targets", layout.options.targets, [*roles.find("observations"), *roles.free])
        state = joined_fields({name: layout.field(name) for name in names}, listed(names), []).rows
        following = pairs.after if "next_observations" not in roles.taken else pairs.before + 1
        before, after = selected(state, pairs.before), selected(state, following.clip(max=len(state) - 1))
        return targets.chosen_displacements(actions, before, after, listed(names), layout.notes)
    if actions.dtype.kind not in "fiu" or kind == "discrete" or not parse_actions(actions[:1000], kind).continuous:
        return actions
    name = next((name for name in ROBOT_STATES.split() if name in roles.free), None)
    if name and "next_observations" not in roles.taken and len(layout.field(name)) > pairs.after.max():
        state = joined_fields({name: layout.field(name)}, name, []).rows
        before, after = selected(state, pairs.before), selected(state, pairs.after)
    else:
        name = listed(roles.find("observations"), 3)
    return targets.found_displacements(actions, before, after, name, layout.notes)


def _action_kind(layout: Layout, actions: np.ndarray, before: Rows, after: Rows) -> ActionKind:
    if layout.options.action_kind != "auto":
        return layout.options.action_kind
    if KIND_KEY in layout.roles.free and layout.needs_marks:
        return cast(ActionKind, "".join(words(layout.arrays[layout.roles.take(KIND_KEY, [KIND_KEY])[0]]()[:])))
    if as_controls(actions) and Sample.of(before, after).states is not None:
        layout.notes.append(
            "The actions are rows of small whole numbers, and the observations repeat, so each row is taken for "
            "one setting of several controls. If they are displacements, give --action-kind continuous."
        )
        return "discrete"
    return "auto"
