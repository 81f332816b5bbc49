"""From a drawn walk to a table of states. A move that is blocked only at times may hang on a hidden switch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symfactor.algebra.permutations import UNKNOWN, spanning_tree
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import distinct
from symfactor.kinds.hidden.walk import END, Walk

LEAST_RARE, RARE_SHARE = 4, 0.03
"""A second outcome needs a cause if it has so many rows, and this share of them beyond twice the noise."""
MOST_TRIALS, MOST_ERRORS = 2000, 0.03


@dataclass(frozen=True, eq=False)
class StateMap:
    """n states with their usual moves. Each has one of the `views`, and is a `cell` with the switch in a `layer`.

    `by_cell` holds the moves between the cells, with every door open.
    """

    table: TransitionTable
    by_cell: TransitionTable
    views: np.ndarray
    cells: np.ndarray
    layers: np.ndarray


class _Switch(NamedTuple):
    """Which of the (E,) moves, or of the (N,) steps, turn it on and off. One that does both toggles it."""

    on: np.ndarray
    off: np.ndarray


def state_map(walk: Walk, path: np.ndarray, labels: list, noise: float) -> tuple[StateMap, np.ndarray]:
    """For the cell (N,) of each moment, or UNKNOWN. With the cells (c,) that were kept, as the path numbers them."""
    kept = np.unique(path[path != UNKNOWN])
    everything = _table(walk, _renumbered(path, kept), labels)
    # A cell that only a stray move led to is a mistake of the survey.
    usual = everything.select(everything.is_usual() | _is_mixed(everything, noise))
    opened = usual.select(usual.sources != usual.targets).outcomes()
    kept = kept[np.sort(spanning_tree(opened, int(np.bincount(usual.sources, usual.counts).argmax()))[0])]
    path = _renumbered(path, kept)
    table, looks = _table(walk, path, labels), _tallies(path, walk.views, len(kept))
    is_mixed, cells = _is_mixed(table, noise), np.arange(len(kept))
    plain = StateMap(usual := table.select(table.is_usual()), usual, looks.argmax(1), cells, 0 * cells)
    trials = _trials(walk, path, table.select(is_mixed), looks, noise)
    return (trials and _with_switch(plain, walk, path, table.select(is_mixed), trials, noise)) or plain, kept


def _renumbered(path: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.where(np.isin(path, kept), np.searchsorted(kept, path), UNKNOWN)


def _is_step(walk: Walk, path: np.ndarray) -> np.ndarray:
    return (walk.actions != END) & (path != UNKNOWN) & (np.roll(path, -1) != UNKNOWN)


def _table(walk: Walk, path: np.ndarray, labels: list, size: int = 0) -> TransitionTable:
    steps, size = np.flatnonzero(_is_step(walk, path)), size or int(path.max()) + 1
    firsts, _, counts = distinct((path[steps] * size + path[steps + 1]) * walk.count + walk.actions[steps])
    steps = steps[firsts]
    return TransitionTable(labels, size, path[steps], walk.actions[steps], path[steps + 1], walk.rows[steps], counts)


def _tallies(states: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """(size, values) among the moments whose state (N,) is known."""
    tallies = np.zeros((size, values.max() + 1), np.int32)
    np.add.at(tallies, (states[states != UNKNOWN], values[states != UNKNOWN]), 1)
    return tallies


def _is_mixed(table: TransitionTable, noise: float) -> np.ndarray:
    """(E,) the moves of a state and an action that has two outcomes, both too common for mistakes."""
    pairs = distinct(table.sources * len(table.labels) + table.actions)[1]
    is_common = (table.counts >= LEAST_RARE) & (
        table.counts > (RARE_SHARE + 2 * noise) * np.bincount(pairs, table.counts)[pairs]
    )
    return is_common & (np.bincount(pairs, is_common)[pairs] > 1)


def _trials(
    walk: Walk, path: np.ndarray, mixed: TransitionTable, looks: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The moments (k,) at which a switch would show, and how (k,): at the likeliest door, or else in a cell's view."""
    if len(mixed.rows):
        door = mixed.counts.argmin() if len(mixed.rows) == 2 else mixed.counts.argmax()
        is_door = np.isin(path * walk.count + walk.actions, mixed.sources[door] * walk.count + mixed.actions[door])
        moments = np.flatnonzero(is_door & _is_step(walk, path))
        return moments, path[moments] != path[moments + 1]
    second = np.sort(looks, axis=1)[:, -2] if looks.shape[1] > 1 else 0 * looks[:, 0]
    second = second * (second > (RARE_SHARE + 2 * noise) * looks.sum(1))
    moments = np.flatnonzero(path == second.argmax())
    return (moments, walk.views[moments] != looks[second.argmax()].argmax()) if second.max() >= LEAST_RARE else None


def _with_switch(
    plain: StateMap,
    walk: Walk,
    path: np.ndarray,
    mixed: TransitionTable,
    trials: tuple[np.ndarray, np.ndarray],
    noise: float,
) -> StateMap | None:
    size, count, usual = plain.table.size, walk.count, plain.table
    is_step = _is_step(walk, path)
    stretches = np.append(0, np.cumsum(~is_step)[:-1])
    events = np.where(is_step, _events(path, walk.actions, np.roll(path, -1), size, count), UNKNOWN)
    if (causes := _causes(events, stretches, *trials, noise)) is None:
        return None
    layers = _layers(_Switch(*((events == cause).any(0) & is_step for cause in causes)), stretches, *trials)
    states = np.where((path != UNKNOWN) & (layers != UNKNOWN), path + size * layers, UNKNOWN)
    seen = _table(walk, states, list(usual.labels), 2 * size)
    seen = seen.select(seen.is_usual())
    # What the switch was not seen to affect is the same in both layers.
    is_door = np.isin(usual.sources * count + usual.actions, mixed.sources * count + mixed.actions)
    shared = usual.select(~is_door)
    own = _Switch(
        *((_events(shared.sources, shared.actions, shared.targets, size, count) == cause).any(0) for cause in causes)
    )
    after = [own.on, ~own.off]
    doors = seen.select(np.isin(seen.sources % size * count + seen.actions, mixed.sources * count + mixed.actions))
    both = _joined(
        [
            doors,
            *(
                replace(shared, sources=shared.sources + size * layer, targets=shared.targets + size * after[layer])
                for layer in (0, 1)
            ),
        ]
    )
    both = replace(both, size=2 * size)
    visits = np.bincount(states[states != UNKNOWN], minlength=2 * size)
    starts = [layer * size + int(own.argmax()) for layer, own in enumerate(visits.reshape(2, -1))]
    kept = np.concatenate([spanning_tree(both.outcomes(), start)[0] for start in starts])
    kept = np.union1d(kept, np.flatnonzero(visits >= LEAST_RARE // 2))
    both = both.select(np.isin(both.sources, kept) & np.isin(both.targets, kept))
    both = replace(
        both, size=len(kept), sources=np.searchsorted(kept, both.sources), targets=np.searchsorted(kept, both.targets)
    )
    looks = _tallies(states, walk.views, 2 * size)[kept]
    views = np.where(looks.max(1) >= LEAST_RARE, looks.argmax(1), plain.views[kept % size])
    by_cell = _joined([shared, mixed.select(mixed.sources != mixed.targets)])
    return StateMap(both, by_cell, views, kept % size, kept // size)


def _events(sources: np.ndarray, actions: np.ndarray, targets: np.ndarray, size: int, count: int) -> np.ndarray:
    """(3, k) what each move is a case of: its action anywhere, entering a cell, and its action in a cell."""
    entries = np.where(sources != targets, count + targets, UNKNOWN)
    return np.stack([actions, entries, count + size + sources * count + actions])


def _causes(
    events: np.ndarray, stretches: np.ndarray, moments: np.ndarray, shown: np.ndarray, noise: float
) -> tuple[int, int] | None:
    """The events (3, N) that turn the switch on and off, by what happens between one trial and the next."""
    gaps = np.flatnonzero(stretches[moments[:-1]] == stretches[moments[1:]])[:MOST_TRIALS]
    before, after, nothing = shown[gaps], shown[gaps + 1], int(events.max()) + 1
    counts = np.zeros((len(gaps), nothing + 1), np.uint8)
    for row, gap in enumerate(gaps.tolist()):
        between = events[:, moments[gap] : moments[gap + 1]]
        totals = np.bincount(between[between != UNKNOWN], minlength=nothing + 1)
        counts[row] = np.minimum(totals, 2 + totals % 2)
    changes = (before != after)[:, None]
    toggling = ((counts % 2 == 1) != changes).sum(0)
    on, off = (_setter(counts[before != value], after[before != value] == value) for value in (True, False))
    has_both = (counts[:, on] > 0) & (counts[:, off] > 0)
    setting = (np.where(counts[:, on] > 0, True, before & (counts[:, off] == 0)) != after)[~has_both].sum()
    errors, causes = min(
        (toggling.min(), (int(toggling.argmin()),) * 2), (setting + (on == off) * len(gaps), (on, off))
    )
    is_clear = changes.sum() >= LEAST_RARE and errors <= (MOST_ERRORS + 2 * noise) * min(len(gaps), 4 * changes.sum())
    return (causes[0], causes[1]) if is_clear else None


def _setter(counts: np.ndarray, is_set: np.ndarray) -> int:
    """The event that comes before each change, and least often without one. The last one of (k, ·) never comes."""
    missing, idle = (counts[is_set] == 0).sum(0), (counts[~is_set] > 0).sum(0)
    return int((2 * missing + idle).argmin()) if is_set.any() else counts.shape[1] - 1


def _layers(switch: _Switch, stretches: np.ndarray, moments: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """(N,) the switch at each moment: as it was last set, or else as the trials of its stretch show; or UNKNOWN."""
    parities = np.append(0, np.cumsum(switch.on & switch.off)[:-1]) % 2
    votes = np.bincount(stretches[moments], 2 * (shown ^ parities[moments]) - 1, stretches[-1] + 1)
    layers = np.where(votes[stretches] == 0, UNKNOWN, (votes[stretches] > 0) ^ parities)
    is_set = switch.on ^ switch.off
    last = np.append(UNKNOWN, np.maximum.accumulate(np.where(is_set, np.arange(len(is_set)), UNKNOWN))[:-1])
    was_set = (last != UNKNOWN) & (stretches[last] == stretches)
    if was_set.any():
        early = ~was_set[moments]
        layers = _layers(_Switch(is_set & False, is_set & False), stretches, moments[early], shown[early])
    return np.where(was_set, switch.on[last], layers)


def _joined(tables: list[TransitionTable]) -> TransitionTable:
    parts = ("sources", "actions", "targets", "rows", "counts")
    joined = (np.concatenate([getattr(table, part) for table in tables]) for part in parts)
    return TransitionTable(tables[0].labels, tables[0].size, *joined)
