"""From positions to a product: which shifts form a factor together, and each factor's own coordinates."""

from dataclasses import replace

import numpy as np

from symfactor.algebra.lattice import Grid, quotient, tied_generators, wrap
from symfactor.algebra.permutations import components
from symfactor.algebra.product import FactorTable, Product, group_means, split_finest
from symfactor.algebra.representation import MOST_CIRCLE_POINTS
from symfactor.kinds.finite.parts.axes import short_axes
from symfactor.kinds.finite.parts.split import split
from symfactor.kinds.lattice.geometry import Geometry
from symfactor.kinds.lattice.placement import Placement
from symfactor.structure import Label


def with_relations(free: Geometry, relations: np.ndarray) -> Geometry:
    """The geometry in which the relations (·, g) hold. Each coordinate belongs to one factor, and has short steps."""
    owners, sizes, steps = _owners(free, relations), [np.zeros(0, np.int64)], [free.steps[:, :0]]
    for own in (owners == owner for owner in np.unique(owners)):
        own_sizes, own_steps = quotient(relations[:, own])
        own_steps[:, own_sizes == 0] @= short_axes(own_steps[:, own_sizes == 0])
        sizes, steps = [*sizes, own_sizes], [*steps, free.steps[:, own] @ own_steps]
    return replace(free, steps=np.hstack(steps), sizes=np.concatenate(sizes))


def product_of(geometry: Geometry, placement: Placement, looks: np.ndarray, labels: list[Label]) -> Product | None:
    """`looks` (n, p) decide between equal coordinates, and which way an axis counts. None if a factor is too odd."""
    positions, pieces = placement.positions, list[tuple[FactorTable, np.ndarray]]()
    for column, table in enumerate(geometry.tables):
        if column and not set(table.actions) & set(geometry.shifting):
            finest = split_finest(Product([table], positions[:, [column]], placement.layers))
            pieces += zip(finest.factors, finest.coordinates.T, strict=True)
    generators, columns = np.nonzero(geometry.steps)
    count, actions = len(geometry.columns), geometry.generator_actions[generators]
    # The shifts of one heading belong with its turns.
    leaders = np.array([table.actions[0] if table.actions else 0 for table in geometry.tables])[geometry.columns]
    driven = np.flatnonzero(geometry.columns)
    sets = components(
        count + len(geometry.sizes), np.append(actions, driven), np.append(count + columns, leaders[driven])
    )
    for label in np.unique(sets[count:]):
        own, used = np.flatnonzero(sets[:count] == label).tolist(), np.flatnonzero(sets[count:] == label)
        if (piece := _shifted(geometry, own, used, positions, looks, labels)) is None:
            return None
        pieces.append(piece)
    pieces.sort(key=lambda piece: piece[0].actions)
    coordinates = np.array([points for _, points in pieces], np.int64).reshape(len(pieces), len(positions)).T
    return Product([factor for factor, _ in pieces], coordinates, placement.layers)


def _owners(free: Geometry, relations: np.ndarray) -> np.ndarray:
    """(g,) each generator's factor."""
    count, columns = len(free.steps), free.columns[free.generator_actions]
    driven = np.flatnonzero(columns)
    ends = (
        np.append(np.arange(count), driven),
        np.append(count + tied_generators(relations), 2 * count + columns[driven]),
    )
    return components(2 * count + free.finite, *ends)[:count]


def _shifted(
    geometry: Geometry,
    actions: list[int],
    used: np.ndarray,
    positions: np.ndarray,
    looks: np.ndarray,
    labels: list[Label],
) -> tuple[FactorTable, np.ndarray] | None:
    """The factor of the coordinates `used`, and each state's point (n,) in it."""
    column, sizes = geometry.columns[actions[0]], geometry.sizes[used]
    slots = geometry.first_slots[actions, None] + np.arange(geometry.tables[column].points)
    steps, points = geometry.shifts[slots][..., used], positions[:, geometry.finite + used]
    if column:
        turns = geometry.turns[0, slots[:, :1], None] * np.ones((*slots.shape, 1), np.int64)
        steps, points = np.concatenate([steps, turns], 2), np.column_stack([points, positions[:, column]])
        sizes = np.append(sizes, slots.shape[1])
    if np.prod(sizes.clip(1), dtype=float) > MOST_CIRCLE_POINTS:
        return None
    if sizes.all():
        numbers = np.ravel_multi_index(tuple(points.T), sizes.tolist())
        every = Grid(sizes, np.indices(sizes.tolist()).reshape(len(sizes), -1).T, steps)
        return FactorTable(actions, every.table()), numbers
    # No matrix lets a heading drive a dial from outside its block.
    if column and sizes[:-1].any():
        return None
    points, numbers = np.unique(points, axis=0, return_inverse=True)
    grid = split(Grid(sizes, points, steps), group_means(looks, numbers.ravel()), [labels[a] for a in actions])
    grid = replace(grid, points=wrap(grid.points, grid.sizes))
    return FactorTable(actions, grid.table(), grid), numbers.ravel()
