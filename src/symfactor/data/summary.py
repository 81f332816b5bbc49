"""What a log holds, and what in it will make discovery hard. Only the start of a large log is looked at."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symfactor.data.consistency import sample_size
from symfactor.data.frames import FrameGraph, frame_graph
from symfactor.data.notes import Caution, listed
from symfactor.data.transitions import Transitions
from symfactor.structure import Label

FEW_TRANSITIONS = 10


@dataclass(frozen=True)
class Summary:
    """`value_range`, `distinct_observations` and the warnings about observations speak of the first `rows_examined`.

    `action_counts` runs parallel to `actions`: the rows with each label, or those that move each coordinate.
    Where `transitions_read` is below `transitions`, that is an estimate, and counts and notes are of the rows read.
    """

    transitions: int
    transitions_read: int
    observation_shape: list[int]
    observation_dtype: str
    action_kind: str
    actions: list[Label]
    action_names: list[str]
    action_counts: list[int]
    action_ranges: list[list[float]] | None
    rows_examined: int
    value_range: list[float]
    distinct_observations: int
    fields: dict[str, list[str]]
    notes: list[str]
    warnings: list[str]


def summarise(data: Transitions, share: float = 1.0) -> Summary:
    """`data` are this `share` of their source."""
    rows = slice(sample_size(data.observations))
    before, after = data.observations[rows], data.next_observations[rows]
    steps = data.actions[rows] if data.continuous else data.action_index[rows]
    graph = frame_graph(Transitions(before, steps, after, action_kind="continuous" if data.continuous else "discrete"))
    counts = np.count_nonzero(data.actions, axis=0) if data.continuous else np.bincount(data.action_index)
    ranges = np.stack([data.actions.min(axis=0), data.actions.max(axis=0)], 1).tolist() if data.continuous else None
    cautions = [str(note) for note in data.notes if isinstance(note, Caution)]
    return Summary(
        transitions=round(len(data) / share),
        transitions_read=len(data),
        observation_shape=list(data.observation_shape),
        observation_dtype=str(data.observations.dtype),
        action_kind="continuous" if data.continuous else "discrete",
        actions=data.labels,
        action_names=data.action_names,
        action_counts=counts.tolist(),
        action_ranges=ranges,
        rows_examined=len(before),
        value_range=[min(before.min(), after.min()).item(), max(before.max(), after.max()).item()],
        distinct_observations=graph.frame_count,
        fields=data.fields,
        notes=[note for note in data.notes if not isinstance(note, Caution)],
        warnings=[*cautions, *_action_warnings(data, counts), *_observation_warnings(data, graph)],
    )


def _action_warnings(data: Transitions, counts: np.ndarray) -> list[str]:
    warnings = []
    if rare := [label for label, count in zip(data.labels, counts, strict=True) if count < FEW_TRANSITIONS]:
        warnings.append(f"Fewer than {FEW_TRANSITIONS} transitions show: {listed(rare)}. That may be too few.")
    spellings: dict[str, list[Any]] = {}
    for label in data.labels:
        spellings.setdefault(str(label).strip().casefold(), []).append(label)
    if twins := [label for alike in spellings.values() if len(alike) > 1 for label in alike]:
        warnings.append(
            f"These labels differ only in case or spaces, and count as different: {listed(map(repr, twins))}."
        )
    if not data.continuous and len(data.labels) > 50 and all(isinstance(label, int) for label in data.labels):
        warnings.append("Each of many numbers is an action. If they are displacements, give --action-kind continuous.")
    return warnings


def _observation_warnings(data: Transitions, graph: FrameGraph) -> list[str]:
    if graph.frame_count == 1:
        return ["All observations are the same, so there is nothing to learn. Check which array or columns were used."]
    warnings = []
    if len(graph.sequence) > 100 and graph.frame_count > len(graph.sequence):
        warnings.append(
            "Observations hardly ever repeat, as with noise or a large world. The structure must then be learnt, "
            "which takes longer and needs more transitions."
        )
    if data.continuous or data.from_video:
        return warnings
    actions = data.action_index[graph.rows]
    count = len(data.labels)

    def names(which: np.ndarray) -> str:
        return listed(data.labels[action] for action in np.unique(which))

    def shared(frames: np.ndarray) -> np.ndarray:
        keys, repeats = np.unique(frames * count + actions, return_counts=True)
        return keys[repeats > 1] % count

    if len(forks := shared(graph.sources)):
        warnings.append(
            f"One observation leads to different ones under: {names(forks)}. The world is random, or partly hidden, "
            "or a row crosses the end of an episode (see --resets)."
        )
    if len(merges := shared(graph.targets)):
        warnings.append(
            f"Different observations lead to the same one under: {names(merges)}. A wall does that; no group does."
        )
    if len(idle := np.setdiff1d(actions, actions[graph.sources != graph.targets])):
        warnings.append(f"The observation never changes under: {names(idle)}.")
    if graph.frame_count <= len(graph.sequence) and (share := len(actions) / (graph.frame_count * count)) < 0.5:
        warnings.append(f"Only {share:.0%} of the pairs of an observation and an action were tried.")
    return warnings
