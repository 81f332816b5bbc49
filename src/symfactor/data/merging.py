"""Several logs of one world as one log."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from symfactor.data.notes import listed
from symfactor.data.rows import MappedRows, Rows, StackedRows, concatenated
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def merged(logs: Sequence[Transitions], names: Sequence[str] = ()) -> Transitions:
    """The rows of the logs, one after another. Named columns are matched by name. Errors call the logs by `names`."""
    if not logs or not all(isinstance(log, Transitions) for log in logs):
        raise InputError("fit takes Transitions, or a list of them. For a file, pass symfactor.read(path).")
    if len(logs) == 1:
        return logs[0]
    first, names = logs[0], names or [f"log {number}" for number in range(len(logs))]
    for log, name in zip(logs, names, strict=True):
        others = _traits(log)
        for trait, value in _traits(first).items():
            if (other := others.get(trait, value)) != value:
                difference = f"{names[0]} has {trait} {value}, and {name} has {trait} {other}"
                raise InputError(f"The logs do not match: {difference}.")
    before, after = (
        StackedRows([in_order(getattr(log, role), log.column_names, first.column_names) for log in logs])
        for role in ("observations", "next_observations")
    )
    actions = concatenated([actions_in_order(log, first.action_names) for log in logs])
    data = Transitions(before, actions, after, action_kind="continuous" if first.continuous else "discrete")
    starts = np.cumsum([0, *map(len, logs)])[:-1]
    data.notes = list(dict.fromkeys(note for log in logs for note in log.notes))
    data.notes.append(f"Rows are counted through all {len(logs)} logs, which start at {listed(starts.tolist())}.")
    data.column_names, data.source_fields, data.fields = first.column_names, first.source_fields, first.fields
    data.one_hot, data.from_rates = first.one_hot, first.from_rates
    data.from_grid, data.from_video = (any(getattr(log, flag) for log in logs) for flag in ("from_grid", "from_video"))
    meanings = {label: name for log in logs[::-1] for label, name in zip(log.labels, log.action_names, strict=False)}
    data.action_names = [meanings[label] for label in data.labels] if len(meanings) == len(data.labels) else []
    if any(log.allowed is not None for log in logs):
        data.allowed = np.ones((len(data), len(data.labels)), bool)
        for log, start in zip(logs, starts, strict=True):
            if log.allowed is not None:
                data.allowed[start : start + len(log), [data.labels.index(label) for label in log.labels]] = log.allowed
    return data


def in_order(rows: Rows, names: Sequence[str], wanted: Sequence[str]) -> Rows:
    """Rows (N, D) with their named columns in the wanted order, if both have names."""
    if not (names and wanted) or list(names) == list(wanted):
        return rows
    if missing := [name for name in wanted if name not in names]:
        raise InputError(f"It lacks the columns {listed(missing)}; it has {listed(names)}.")
    return MappedRows(partial(np.take, indices=[names.index(name) for name in wanted], axis=1), rows)


def actions_in_order(log: Transitions, wanted: Sequence[str]) -> np.ndarray:
    """The log's actions. Several continuous columns are matched by name."""
    has_columns = log.continuous and len(log.labels) > 1
    return in_order(log.actions, log.action_names, wanted)[:] if has_columns else log.actions


def _traits(log: Transitions) -> dict[str, str]:
    """What must be alike in all logs that say it."""
    kinds = {"words" if isinstance(label, str) else "numbers" for label in log.labels}
    traits = {"actions that are": f"rows of {len(log.labels)} displacements" if log.continuous else "labels"}
    if log.continuous and "time" in log.fields:
        multiplied = "multiplied by their intervals (--time does so for all)"
        traits["actions that were"] = multiplied if log.from_rates else "not"
    if log.column_names:
        traits["the columns"] = listed(sorted(log.column_names), 10_000)
    traits["observations of shape"] = str(log.observation_shape)
    if len(kinds) == 1:
        traits["action labels that are"] = kinds.pop()
    if log.continuous and len(log.action_names) > 1:
        traits["the action columns"] = listed(sorted(log.action_names), 10_000)
    if len(log.observation_shape) > 1:
        is_bytes = log.observations.dtype == np.uint8 and log.observations[:100].max() > 1
        traits["pictures of"] = "bytes" if is_bytes else "other numbers"
    for field in log.source_fields:
        traits[f"{field.name or 'observations'} coded as"] = repr(replace(field, name="", columns=()))
    for label, name in zip(log.labels, [] if log.continuous else log.action_names, strict=False):
        traits[f"for action {label} the name"] = repr(name)
    return traits
