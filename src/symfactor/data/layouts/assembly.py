"""From a layout's arrays to transitions: pair the rows and say what the actions are, or step along a grid."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial

import numpy as np

from symfactor.data.actions import as_controls, missing_actions, parse_actions
from symfactor.data.consistency import Sample, joint, numbered
from symfactor.data.conventions import ROBOT_STATES
from symfactor.data.episodes.defects import filled_rows, respelt
from symfactor.data.episodes.pairing import Pairing
from symfactor.data.episodes.timeline import Pairs
from symfactor.data.layouts.arrays import Layout
from symfactor.data.layouts.displacements import chosen_displacements, found_displacements, over_intervals
from symfactor.data.layouts.lanes import follows_its_actions
from symfactor.data.names import plain_name
from symfactor.data.notes import listed
from symfactor.data.observations import check_finite, joined_fields
from symfactor.data.options import ActionKind, as_list
from symfactor.data.rows import Rows, StackedRows, flat, is_last, loaded, selected
from symfactor.data.stored import merged_axes
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def assemble(layout: Layout) -> Transitions:
    if not (layout.options.grid or (not layout.is_log() and layout.roles.find("factors"))):
        return layout.described(_logged(layout))
    images, factors = true_factors(layout) or ((), np.empty((0, 0)))
    names = layout.roles.taken.get("factors", [])
    is_named = len(names) == factors.shape[1] > 1
    return layout.described(Transitions.from_factor_grid(images, factors, names if is_named else None))


def true_factors(layout: Layout) -> tuple[Rows, np.ndarray] | None:
    """The observations (N, …) with their factors (N, k), where the file has some."""
    options, names = layout.options, layout.roles.find("factors")
    # In a table or beside actions, `labels` could be anything.
    is_doubtful = layout.is_table or not names or (names == ["labels"] and layout.is_log())
    if is_doubtful and not (options.grid or options.factors):
        return None
    if layout.is_log():
        layout.settle_arrays()
    elif names and (axes := len(layout[names[0]].shape) - 1) > 1:
        # disentanglement_lib keeps an axis for each factor.
        chosen = (*names, *layout.roles.find("observations"))
        layout.arrays = {**layout.arrays, **{name: cache(partial(merged_axes, layout[name], axes)) for name in chosen}}
    count = len(frames := layout.frames("observations"))
    factors = _full_grid(options.grid, count) if options.grid else layout.columns(names)
    if len(factors) != count or factors.ndim > 2 or factors.dtype.kind not in "biuf":
        raise InputError(f"The factors ({listed(names)}) must be numbers, a row for each of {count:,} observations.")
    check_finite(factors, listed(names), range(count))
    return frames, flat(factors)


def _full_grid(grid: str | Sequence[int], count: int) -> np.ndarray:
    """The factors (count, k) of a complete grid whose last factor runs fastest."""
    sizes = [int(size) if size.strip().isdecimal() else 0 for size in as_list(grid)]
    if math.prod(sizes) != count or len(sizes) > 32:
        raise InputError(f"--grid must be whole numbers whose product is {count:,}, the number of images.")
    return np.stack(np.unravel_index(np.arange(count), sizes), axis=1)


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
        kind = "discrete" if layout.options.action_kind == "discrete" else "continuous"
    elif kind != "discrete" and (timed := over_intervals(actions, layout, pairs, *frames)):
        moves, known = timed
        pairs, moves, kind = pairs[known], moves[known], "continuous"
        frames = selected(before, pairs.before), selected(after, pairs.after)
    data = Transitions(frames[0], moves, frames[1], action_kind=kind)
    data.from_rates = timed is not None
    data.allowed = _allowed_actions(layout, data, pairs, len(before))
    data.action_names = _action_names(layout, data, pairs)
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
    # Arrays without next observations or episode marks more likely lack a key than hold one long episode.
    is_doubtful = not layout.is_table and layout.options.resets == "auto" and layout.marks.time is None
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
        fields = {name: layout[name] for name in names}
        # Where no episode ends, such an array may hold anything.
        fields = {name: rows[ending] if len(rows) == len(ending) else rows for name, rows in fields.items()}
        finals = joined_fields(fields, listed(names), [])[0]
    except InputError:
        finals = after[:0]
    if finals.shape != (ending.sum(), *after.shape[1:]) or not len(finals):
        layout.roles.take("final_observations", [])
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
        state = joined_fields({name: layout.field(name) for name in names}, listed(names), [])[0]
        following = pairs.after if "next_observations" not in roles.taken else pairs.before + 1
        before, after = selected(state, pairs.before), selected(state, following.clip(max=len(state) - 1))
        return chosen_displacements(actions, before, after, listed(names), layout.notes)
    if actions.dtype.kind not in "fiu" or kind == "discrete" or parse_actions(actions[:1000], kind, []).values.ndim < 2:
        return actions
    name = next((name for name in ROBOT_STATES.split() if name in roles.free), None)
    if name and "next_observations" not in roles.taken and len(layout.field(name)) > pairs.after.max():
        state = joined_fields({name: layout.field(name)}, name, [])[0]
        before, after = selected(state, pairs.before), selected(state, pairs.after)
    else:
        name = listed(roles.find("observations"), 3)
    return found_displacements(actions, before, after, name, layout.notes)


def _action_kind(layout: Layout, actions: np.ndarray, before: Rows, after: Rows) -> ActionKind:
    if layout.options.action_kind != "auto":
        return layout.options.action_kind
    if as_controls(actions) and Sample.of(before, after).states is not None:
        layout.notes.append(
            "The actions are rows of small whole numbers, and the observations repeat, so each row is taken for "
            "one setting of several controls. If they are displacements, give --action-kind continuous."
        )
        return "discrete"
    return "auto"


def _allowed_actions(layout: Layout, data: Transitions, pairs: Pairs, frames: int) -> np.ndarray | None:
    """(N, m) from an action mask that the rows bear out. It has a row for each action, or for each of the `frames`."""
    names = layout.roles.find("allowed") or layout.roles.within_groups("allowed")[:1]
    if data.continuous or not names:
        return None
    columns = np.arange(len(data.labels))
    if all(isinstance(label, int) and label >= 0 for label in data.labels):
        columns = np.array(data.labels)
    with suppress(InputError):
        mask = np.column_stack([loaded(name, layout.field(name)) for name in names])
        rows = pairs.before if len(mask) == frames else pairs.action
        if mask.ndim == 2 and len(mask) > rows.max() and mask.shape[1] > columns.max() and np.isin(mask, (0, 1)).all():
            sample, mask = Sample.of(data.observations, data.next_observations), mask[:, columns] == 1
            if _is_borne_out(mask[rows], data, sample):
                return mask[rows]
            if _is_borne_out(allowed := _by_arrival(mask[rows], data), data, sample):
                return allowed
    reason = "since it is no mask of 0 and 1 with a column for each action, or the log makes moves that it forbids"
    layout.notes.warn(f"{listed(names)} was not used, {reason}.")
    return None


def _by_arrival(masks: np.ndarray, data: Transitions) -> np.ndarray:
    """A loop that logs the info of its step has the masks (N, m) of the next observations."""
    sources, targets = Sample(data.observations, data.next_observations).frames
    by_frame = np.ones((max(sources.max(), targets.max()) + 1, masks.shape[1]), bool)
    by_frame[targets] = masks
    return by_frame[sources]


def _is_borne_out(allowed: np.ndarray, data: Transitions, sample: Sample) -> bool:
    """Whether a forbidden action is never taken, or does nothing. An unmarked reset may stand in a few rows."""
    states = sample.frames if sample.states is None else sample.states
    actions = data.action_index[: len(sample)]
    return bool((~allowed[np.arange(len(actions)), actions] & (states[0] != states[1])).mean() < 0.01)


def _action_names(layout: Layout, data: Transitions, pairs: Pairs) -> list[str]:
    """From a list of names, a name in every row, or the columns that hold the coordinates."""
    if any(isinstance(label, str) for label in data.labels):
        return []
    numbers = np.array(data.labels)
    for name in layout.roles.find("action_names"):
        with suppress(InputError):
            if (texts := layout[name]).dtype.kind not in "OUT" or len(texts.shape) > 1:
                break
            if not plain_name(name).endswith("s") and len(texts) > pairs.action.max() and not data.continuous:
                texts = texts[pairs.action]
                if joint(data.action_index, numbered(texts)).max() < len(numbers):
                    return [str(text) for text in texts[np.unique(data.action_index, return_index=True)[1]]]
            elif numbers.min() >= 0 and numbers.max() < len(texts):
                return [str(text) for text in texts[numbers]]
    columns = layout.roles.find("actions")
    names = layout.part_names.get(columns[0], columns)
    return list(names) if data.continuous and len(names) == len(numbers) > 1 else []
