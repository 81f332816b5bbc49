"""For a model of any other kind: the log's names for its coordinates, and the variables that its factors leave out."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import members_of
from symfactor.core.candidate import Candidate
from symfactor.core.codes import Codes, codes_of, one_hot_runs
from symfactor.core.reading.reader import Reader
from symfactor.core.split import thinned
from symfactor.core.statistics import affordable
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.data.text import sentence
from symfactor.errors import InputError
from symfactor.kinds.lattice.chart import Source
from symfactor.kinds.lattice.dynamics import LAYER, ChartedDynamics
from symfactor.kinds.rules.reading import MOST_CODES, has_columns
from symfactor.kinds.rules.tree import NOTHING, Examples
from symfactor.kinds.rules.words import action_names, either, where
from symfactor.structure import Structure, Variable

MOST_FRAMES, MOST_COLUMNS = 50_000, 1024
MOST_OUTCOMES, MOST_EXCEPTIONS, MOST_VALUES = 8, 40, 1000
"""A sentence spells out so many new values of a variable, and so many cases that follow no pattern."""


class _Table(NamedTuple):
    """n states with their factors' `coordinates` (n, K), `codes` (n, V) and `layers` (n, 0 or 1), and E moves."""

    coordinates: np.ndarray
    codes: np.ndarray
    layers: np.ndarray
    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray


def described(
    structure: Structure, candidate: Candidate, data: TrainingData, log: FrameGraph, reader: Reader
) -> tuple[Structure, Codes | None]:
    """With the codes that the last of the variables are read from, if any."""
    if data.continuous or candidate.claims.rules:
        return structure, None
    log = thinned(log, affordable(log.shape, 1, MOST_FRAMES if data.is_table else 2000), data.context.rng("codes"))
    codes = _codes(log) if not (candidate.claims.ignores_rest or candidate.claims.hidden_state) else None
    with suppress(InputError):
        if table := _table(structure, candidate, log, reader, codes):
            return _described(structure, table, log, codes, data)
    return structure, None


def _codes(log: FrameGraph) -> Codes | None:
    if not has_columns(log) or log.shape[0] > MOST_COLUMNS:
        return None
    codes = codes_of(log.frames(slice(None)), log.column_names, one_hot_runs(log.fields))
    return codes if 1 < len(codes.names) <= MOST_CODES else None


def _table(
    structure: Structure, candidate: Candidate, log: FrameGraph, reader: Reader, codes: Codes | None
) -> _Table | None:
    dynamics = candidate.dynamics
    if isinstance(dynamics, ChartedDynamics) and structure.explained:
        chart = dynamics.chart
        values = codes.encode(reader.decode(chart.latents)) if codes else chart.coordinates[:, :0]
        actions, sources = np.nonzero(chart.sources == Source.LOGGED)
        return _Table(chart.coordinates, values, chart.layers[:, None], sources, actions, chart.moves[actions, sources])
    is_unnamed = any(factor.group is None for factor in structure.factors) and candidate.frame_states is not None
    if not codes or (structure.explained and not (log.column_names or is_unnamed)):
        return None
    frames = log.frames(slice(None))
    coordinates = dynamics.coordinates(structure, reader.encode(frames), reader.anchors)
    return _Table(coordinates, codes.encode(frames), coordinates[:, :0], log.sources, log.actions, log.targets)


def _described(
    structure: Structure, table: _Table, log: FrameGraph, codes: Codes | None, data: TrainingData
) -> tuple[Structure, Codes | None]:
    names = codes.names if codes else []
    same = [[code for code, own in enumerate(table.codes.T) if _are_same(own, one)] for one in table.coordinates.T]
    own_names = [names[found[0]] if found and log.column_names else "" for found in same]
    chosen = _variable_codes(structure, table, data)
    values, titles = table.codes[:, chosen], [_title(names[code]) for code in chosen]
    if table.layers.size and not _settles(np.hstack([table.coordinates, values]), table.layers[:, 0]):
        values, titles = np.hstack([table.layers, values]), [LAYER, *titles]
    changes = values[table.sources] != values[table.targets]
    variables = [
        Variable(title, np.unique(own).tolist(), [log.labels[action] for action in np.unique(table.actions[changed])])
        for title, own, changed in zip(titles, values.T, changes.T, strict=True)
    ]
    structure = replace(structure, variables=variables, names=own_names if any(own_names) else [])
    rules = _sentences(structure, np.hstack([table.coordinates, values]), table, log) if variables else []
    return replace(structure, rules=list(rules)), codes.only(chosen) if codes and chosen else None


def _variable_codes(structure: Structure, table: _Table, data: TrainingData) -> list[int]:
    """The codes that say more than the factors do. One that says everything is only the state's number."""
    codes = [code for code, own in enumerate(table.codes.T) if not _settles(own[:, None], keys(table.codes))]
    # The number of a point of an unnamed group says nothing, so the columns that it settles are still worth having.
    if data.is_table and any(factor.group is None for factor in structure.factors):
        return codes
    if structure.verdict == "verified":
        return []
    return [code for code in codes if not _settles(table.coordinates, table.codes[:, code])]


def _title(name: str) -> str:
    """The layer's own name stays its own."""
    return f"column {name}" if name == LAYER else name


def _settles(given: np.ndarray, values: np.ndarray) -> bool:
    """Whether the values (n,) follow from those `given` (n, k)."""
    return len(np.unique(keys(given))) == len(np.unique(keys(np.column_stack([given, values]))))


def _are_same(first: np.ndarray, second: np.ndarray) -> bool:
    return _settles(first[:, None], second) and _settles(second[:, None], first)


def _sentences(structure: Structure, values: np.ndarray, table: _Table, log: FrameGraph) -> Iterator[str]:
    """When each action changes each variable, by the coordinates (n, K) of the states."""
    names, subjects = structure.coordinate_names, action_names(log.labels, log.action_names)
    is_small = (values.min(0) >= 0) & (values.max(0) < MOST_VALUES)
    costs = np.full(len(names), math.log(len(names)))

    def clause(feature: int, own: list[int]) -> str:
        return f"{names[feature]} is {either(own)}"

    for subject, rows in zip(subjects, members_of(table.actions), strict=False):
        before, after = values[table.sources[rows]], values[table.targets[rows]]
        for column in range(table.coordinates.shape[1], len(names)):
            if not (is_change := before[:, column] != after[:, column]).any():
                continue
            is_spelt = len(np.unique(after[is_change, column])) <= MOST_OUTCOMES and is_small[column]
            outcomes = is_change * (after[:, column] + 1 if is_spelt else 1)
            tree = Examples(before * is_small, outcomes, np.ones(len(rows)), costs, few=MOST_EXCEPTIONS).tree()
            if any((outcomes[leaf.rows] != leaf.outcome).any() for _, leaf in tree.leaves()):
                yield sentence(
                    f"{subject} changes {names[column]} in {is_change.mean():.0%} of the states that were logged"
                )
                continue
            for outcome in np.setdiff1d(outcomes, NOTHING).tolist():
                effect = f"sets {names[column]} to {outcome - 1}" if is_spelt else f"changes {names[column]}"
                yield sentence(f"{subject} {effect}{where(tree, outcome, clause)}")
