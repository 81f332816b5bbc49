"""Try a few guesses at the actions' roles, and keep the group that leaves the least to be listed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from symfactor.algebra.lattice import wrap
from symfactor.algebra.permutations import UNKNOWN, components, is_regular
from symfactor.core.transition_table import TransitionTable
from symfactor.kinds.lattice.chart import Layout
from symfactor.kinds.lattice.factors import product_of
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.layers import align
from symfactor.kinds.lattice.limits import check_size
from symfactor.kinds.lattice.links import LIKELY, SURE, Links, links_of
from symfactor.kinds.lattice.loops import Loops, arrivals_of
from symfactor.kinds.lattice.placement import Placement, place
from symfactor.kinds.lattice.repair import repair
from symfactor.kinds.lattice.roles import Roles, guesses
from symfactor.kinds.lattice.shifts import with_shifts
from symfactor.kinds.lattice.tables import heading, permuted_points

MOST_WORDS = 10**8
MOST_DRIVEN = 64
"""Headings, times the actions whose moves depend on them."""
MOST_JUMPING = 0.5
"""An action that jumps in a larger share of its moves is no member of the group."""
MOST_STRAY = 0.1
DOUBTED = 0.6
"""What is left of the odds of a link that a short loop speaks against."""
JUMP, WALL = 1.5, 0.3
"""What it costs to state one, against a move of an other action."""
MOST_GUESSES, HUB = 8, 3
LEAST_ALIKE = 8
"""The moves, all by one step, that show an action to be a shift however often it is refused."""


@dataclass(frozen=True)
class _Fit:
    """`listed` counts the moves that have to be written down one by one, and `jumping` the actions with too many."""

    roles: Roles
    geometry: Geometry
    links: Links
    firm: Links
    placement: Placement
    listed: float
    jumping: frozenset[int]


def explain(log: TransitionTable, looks: np.ndarray, rng: np.random.Generator) -> Layout | None:
    """For states with these `looks` (n, p). Raises `TooLargeError` past a limit.

    Ties go to the action that the log takes first, so that the actions' names change nothing.
    """
    order = np.lexsort([np.arange(len(log.labels)), _first_rows(log)])
    renamed = replace(log, labels=[log.labels[action] for action in order], actions=np.argsort(order)[log.actions])
    if (layout := _best_layout(renamed, looks, rng)) is None:
        return None
    return Layout(layout.product.renumbered(order), sorted(order[layout.other_actions].tolist()), layout.is_guessed)


def _first_rows(log: TransitionTable) -> np.ndarray:
    first = np.full(len(log.labels), np.inf)
    np.minimum.at(first, log.actions, log.rows)
    return first


def _best_layout(log: TransitionTable, looks: np.ndarray, rng: np.random.Generator) -> Layout | None:
    count = len(log.labels)
    parts = components(log.size, log.sources, log.targets)
    # Where most states are joined to one other at most, the log is a list of single steps and no map.
    if (log.sources == log.targets).all() or np.median(np.bincount(parts)[parts]) <= 2 < log.size:
        return None
    check_size(log)
    links = links_of(log)
    likely, moving = links.likely(), log.select(log.sources != log.targets)
    is_placed = np.isin(moving.sources * log.size + moving.targets, likely.ends)
    if np.average(is_placed, weights=moving.counts) < 1 - MOST_JUMPING:
        return None
    loops = Loops.of(links.table(), links.stays)
    best = min(islice(_fits(links, loops, looks, rng), MOST_GUESSES), key=lambda fit: fit.listed, default=None)
    if best is None:
        return None
    geometry, is_member = best.geometry, np.isin(links.actions, best.roles.actions)
    members, others = links.select(is_member), links.select(~is_member).likely()
    placement = align(geometry, best.placement, members, others, looks)
    if placement.is_guessed.all():
        return None
    if placement.is_guessed.any():
        # The sure states of all layers show where the axes end, which settles many a guess.
        is_sure = best.placement.agrees(geometry, best.firm)
        again = repair(
            geometry, place(geometry, best.links, best.firm.select(is_sure), looks, placement), best.links.likely()
        )
        placement = align(geometry, again, members, others, looks) if again.separates_states() else placement
    if not placement.separates_states():
        return None
    if (product := product_of(geometry, placement, looks, list(log.labels))) is None or not product.factors:
        return None
    # An action with random outcomes has no likely link. One that does nothing only slips along those of others.
    strays, rows = (np.bincount(one.actions, one.counts, count) for one in (moving.select(~is_placed), log))
    busy = np.union1d(likely.actions, np.flatnonzero(strays > MOST_STRAY * rows))
    outside = sorted(set(busy.tolist()).difference(*product.parts))
    return Layout(product, outside, placement.is_guessed)


def _fits(links: Links, loops: Loops, looks: np.ndarray, rng: np.random.Generator) -> Iterator[_Fit]:
    """One for each guess that works, until no later guess can list less."""
    made, tried, least = (loops.table != UNKNOWN).sum(1), set[Roles](), np.inf
    waiting = list(guesses(loops))
    while waiting:
        roles = waiting.pop(0)
        if roles.actions and roles not in tried and np.delete(made, roles.actions).sum() < least:
            tried.add(roles)
            if fit := _fit(roles, links, loops, looks, rng):
                waiting[:0] = islice(guesses(loops, fit.jumping), 2 * bool(fit.jumping))
                if not fit.jumping and fit.placement.separates_states():
                    least = min(least, fit.listed)
                    waiting.insert(0, _with_more_shifts(fit, links))
                    yield fit


def _fit(roles: Roles, links: Links, loops: Loops, looks: np.ndarray, rng: np.random.Generator) -> _Fit | None:
    count, made = len(loops.table), (loops.table != UNKNOWN).sum(1)
    # A square of shifts closes unless one of its four moves jumps.
    closed, broken = (votes[np.ix_(roles.shifts, roles.shifts)].sum() for votes in (loops.closed, loops.broken))
    if closed < (1 - MOST_JUMPING) ** 4 * (closed + broken):
        return None
    confirmed, doubted = loops.judge(roles.actions, roles.commute(count))
    ends, is_member = links.ends, np.isin(links.actions, roles.actions)
    # A link that an other action makes is no sign that a member slipped.
    is_taken = np.isin(ends, ends[~is_member & (links.chances >= LIKELY)]) & (links.chances < LIKELY)
    links = links.select(is_member & ~is_taken & ~_is_to_a_hub(links, loops))
    is_likely = loops.table[links.actions, links.sources] == links.targets
    is_confirmed, is_doubted = (is_likely & marks[links.actions, links.sources] for marks in (confirmed, doubted))
    links = replace(links, odds=links.odds * np.where(is_doubted, DOUBTED, 1))
    is_firm = is_likely & ~is_doubted & (is_confirmed | (links.chances >= SURE))
    free = _free_geometry(roles, links.select(is_firm), loops, rng)
    if free is None or not is_likely.any() or len(free.steps) * links.size > MOST_WORDS:
        return None
    is_firm &= ~_is_one_way(free, links, is_likely, is_firm)
    likely, distrust = links.select(is_likely), (2 * is_doubted + ~is_firm + 0.5 * ~is_confirmed)[is_likely]
    geometry = None
    # A jump in the forest can hide a relation, so the search is repeated without the links that turn out to be jumps.
    for _ in range(2):
        earlier = geometry
        geometry, forest = with_shifts(free, likely, distrust, loops.undoes)
        if earlier and np.array_equal(np.sort(earlier.sizes), np.sort(geometry.sizes)):
            geometry = earlier
            break
        reckoned = Placement(forest.positions(geometry, links.stays), forest.trees, np.zeros(links.size, bool))
        is_reckoned = reckoned.agrees(geometry, links)
        if is_reckoned[is_likely].mean() < 1 - MOST_JUMPING:
            return None
        firm = links.select(is_firm & is_reckoned)
        placement = repair(geometry, place(geometry, links, firm, looks), likely)
        agrees = placement.agrees(geometry, likely)
        if agrees[forest.used].all():
            break
        distrust = distrust + 4 * ~agrees
    assert geometry is not None
    if geometry.has_idle_heading():
        return None
    jumps = np.bincount(likely.actions[~agrees], minlength=count)
    listed = JUMP * jumps.sum() + np.delete(made, roles.actions).sum() + _stated(geometry, placement, links)
    jumping = frozenset(np.flatnonzero(jumps > MOST_JUMPING * made).tolist())
    return _Fit(roles, geometry, links, firm, placement, listed, jumping)


def _with_more_shifts(fit: _Fit, links: Links) -> Roles:
    """A long move in a small room is mostly refused, as picking up is. But it takes one step wherever it does go."""
    geometry, positions, layers = fit.geometry, fit.placement.positions, fit.placement.layers
    others = links.select(~np.isin(links.actions, fit.roles.actions)).likely()
    changes = wrap(positions[others.targets] - positions[others.sources], geometry.all_sizes)
    is_shift = (layers[others.sources] == layers[others.targets]) & ~changes[:, : geometry.finite].any(1)
    actions, firsts, own, counts = np.unique(others.actions, True, True, True)
    is_shift &= (changes == changes[firsts][own]).all(1)
    more = actions[(np.bincount(own, is_shift) == counts) & (counts >= LEAST_ALIKE)]
    return replace(fit.roles, shifts=tuple(sorted([*fit.roles.shifts, *more.tolist()])))


def _is_to_a_hub(links: Links, loops: Loops) -> np.ndarray:
    """(E,) the moves to a state that their action reaches from several, as from pits to a start, and not back."""
    arrivals = arrivals_of(loops.table)[links.actions, links.targets]
    actions, states = np.nonzero(loops.table != UNKNOWN)
    return (arrivals >= HUB) & ~np.isin(links.ends, loops.table[actions, states] * links.size + states)


def _is_one_way(free: Geometry, links: Links, is_likely: np.ndarray, is_firm: np.ndarray) -> np.ndarray:
    """(E,) the moves along a heading that no move leads back from, where most have one. They close no short loop."""
    is_driven = np.isin(links.actions, free.shifting) & (free.columns[links.actions] > 0)
    turns = links.select(is_firm & ~np.isin(links.actions, free.shifting))
    places = components(links.size, turns.sources, turns.targets)
    before, after = places[links.sources], places[links.targets]
    is_two_way = np.isin(after * links.size + before, (before * links.size + after)[is_driven & is_likely])
    return is_driven & ~is_two_way & (2 * (is_two_way & is_driven & is_likely).sum() > (is_driven & is_likely).sum())


def _stated(geometry: Geometry, placement: Placement, links: Links) -> float:
    """The cost, in listed moves, of the finite tables and of the walls in their way."""
    cost = 0.0
    for column, factor in enumerate(geometry.tables[1:], 1):
        points = placement.positions[:, column]
        cost += WALL * (links.stays[factor.actions] & (factor.table[:, points] != points)).sum()
        cost += (not is_regular(factor.table)) * factor.table[1:].size * np.log(factor.points) / np.log(links.size)
    is_dial = ~geometry.steps[:, geometry.sizes == 0].any(1) & geometry.steps.any(1)
    return cost + WALL * links.stays[np.unique(geometry.generator_actions[is_dial])].sum()


def _free_geometry(roles: Roles, firm: Links, loops: Loops, rng: np.random.Generator) -> Geometry | None:
    tables, shifting = [], list(roles.shifts)
    for cluster in map(list, roles.clusters):
        turning = heading(cluster, loops)
        # Few states may be folded into a table that closes by chance, where the moves have ends.
        has_ends = turning and loops.returning[turning[1]].max() < MOST_JUMPING
        if not has_ends and (table := permuted_points(cluster, firm, rng)):
            tables.append(table)
        elif turning and turning[0].points * len(turning[1]) <= MOST_DRIVEN:
            tables, shifting = [*tables, turning[0]], [*shifting, *turning[1]]
        else:
            return None
    return Geometry.free(tables, sorted(shifting), len(loops.table))
