"""What a file says about its actions: which were legal, and what they are called."""

from contextlib import suppress

import numpy as np

from symfactor.data.consistency import Sample, joint, numbered
from symfactor.data.episodes.marks import loaded
from symfactor.data.episodes.timeline import Pairs
from symfactor.data.layouts.arrays import Layout
from symfactor.data.names import plain_name
from symfactor.data.notes import Caution, listed
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def allowed_actions(layout: Layout, data: Transitions, pairs: Pairs, frames: int) -> np.ndarray | None:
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
    layout.notes.append(Caution(f"{listed(names)} was not used, {reason}."))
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


def action_names(layout: Layout, data: Transitions, pairs: Pairs) -> list[str]:
    """From a list of names, a name in every row, or the columns that hold the coordinates."""
    if any(isinstance(label, str) for label in data.labels):
        return []
    numbers = np.array(data.labels)
    for name in layout.roles.find("action_names"):
        with suppress(InputError):
            if (texts := layout.arrays[name]()).dtype.kind not in "OUT" or len(texts.shape) > 1:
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
