"""A finite factor's Cayley graph."""

import math

import numpy as np
from scipy.sparse.csgraph import shortest_path

from symfactor.algebra.orbits import Orbit
from symfactor.algebra.permutations import spanning_tree
from symfactor.data.text import abridged, counted
from symfactor.errors import InputError
from symfactor.report.figures.canvas import INK, Canvas, Plot, colour_of
from symfactor.report.orbits import exact_orbit, group_orbit
from symfactor.report.scene import FEW, MANY, MOST_NODES, Scene

MOST_STEPS = 4
SECOND_COLOURS = ("#39424f", "#d4a514", "#e37fb4", "#58b7d8", "#8fb339", "#9b7653", "#a995e0")


def draw_cayley_graph(scene: Scene, factor: int) -> Plot:
    if scene.model.continuous:
        raise InputError("A continuous group has no Cayley graph. plot_flows shows its columns.")
    canvas, (graph, meaning) = Canvas(), _graph(scene, factor)
    table, drawn = graph.table, generators(graph.table)
    places = (1.4 if table.shape[1] > 2 else 0.9) * _layout(table[drawn])
    draw_edges(canvas, scene, factor, places, {row: table[row] for row in drawn})
    size = float(np.clip(55 / np.sqrt(len(places)), 3.5, 12))
    canvas.marks(places, "white", size, mec=INK, mew=0.9)
    canvas.marks(places[:1], INK, size)
    canvas.key()
    rest = abridged(len(drawn), len(table), "action")
    if graph.permuted and _reach(table[drawn]) == len(places) == scene.structure.factors[factor].order:
        rest = rest and "The actions not drawn are products of those drawn."
    elif all(any(_repeats(row, other) for other in table[drawn]) for row in np.delete(table, drawn, 0)):
        rest = rest and "The actions not drawn repeat or undo those drawn."
    has_swaps = any(_undoes(row, row) for row in table[drawn])
    return Plot([canvas], [meaning, "A line without an arrow goes both ways." * has_swaps, rest])


def generators(table: np.ndarray) -> list[int]:
    """The rows of `table` (m, n) worth drawing: none that repeats or undoes another; of many, enough to join all."""
    rows: list[int] = []
    for row in sorted(range(len(table)), key=lambda row: -len(_cycle(table[row], 0))):
        if not any(_repeats(table[row], table[other]) for other in rows[:FEW]):
            rows.append(row)
    if len(rows) <= 3:
        return rows
    needed: list[int] = []
    joined = 0
    for row in rows[:64]:
        reach = _reach(table[[*needed, row]])
        if reach > joined and len(needed) < FEW:
            needed, joined = [*needed, row], reach
    return needed


def generator_colours(factor: int) -> list[str]:
    return [colour_of(factor), *SECOND_COLOURS]


def draw_edges(canvas: Canvas, scene: Scene, factor: int, places: np.ndarray, rows: dict[int, np.ndarray]) -> None:
    """For some of the factor's actions, by number, arrows from the `places` (n,) to where their `rows` (n,) lead."""
    width, tip = (1.3, 0.095) if len(places) <= 30 else (0.7, 0.055)
    for (member, row), colour in zip(rows.items(), generator_colours(factor), strict=False):
        ends = np.column_stack([places, places[row]])[row >= 0]
        canvas.lines(ends, colour, width, scene.title(scene.members[factor][member], 30))
        if not _undoes(row, row):
            tails, heads = ends[np.abs(ends[:, 1] - ends[:, 0]) > tip].T
            canvas.tips((tails + heads + tip * np.sign(heads - tails)) / 2, heads - tails, colour, tip)


def _graph(scene: Scene, factor: int) -> tuple[Orbit, str]:
    """The group's elements where they can be told apart, or else the states; and a sentence that says which."""
    found, dims = scene.structure.factors[factor], scene.blocks[factor]
    matrices = scene.model.dynamics.matrices[np.ix_(scene.members[factor], dims, dims)]
    cayley = "Cayley graph: one node per element, with the identity filled."
    if "Z" in (found.group, *(part.group for part in found.parts)):
        return _near_identity(matrices), f"{cayley} The group goes on without end; only the world has ends."
    order = found.order or 0
    orbit = elements = scene.orbit(factor)
    if scene.chart:
        # A chart lacks the points that lie inside walls.
        orbit = elements = group_orbit(matrices, scene.start[dims], MOST_NODES + 1, found.states)
    if order and len(orbit.points) != order and not orbit.rounded:
        # Only the identity fixes a generic mixture of the orbit's points, so the mixture's own orbit is the group.
        mixture = np.random.default_rng(0).normal(size=len(orbit.points)) @ orbit.points
        elements = exact_orbit(matrices, mixture, min(order, MOST_NODES), found.states)
    if elements.permuted and len(elements.points) == order <= MOST_NODES:
        return elements, cayley
    if orbit.permuted and len(orbit.points) <= MOST_NODES:
        why = f"its {counted(order, 'element')} are not drawn" if order else "its elements are not known"
        return orbit, f"Schreier graph: one node per state that the group moves; {why}."
    if order > MOST_NODES:
        nearest = elements.first(MANY)
        return nearest, f"{cayley} {abridged(len(nearest.points), order, 'element')} These are nearest the identity."
    raise InputError("This factor's matrices were not seen to close into a group, so it has no Cayley graph.")


def _near_identity(matrices: np.ndarray) -> Orbit:
    """The elements of an infinite group within a few steps of the identity, as the orbit of a generic point."""
    generic = np.random.default_rng(0).normal(size=matrices.shape[1:2])
    orbit = exact_orbit(matrices, generic, MANY)
    count = 1
    for _ in range(MOST_STEPS):
        if (orbit.table[:, :count] < 0).any() and count > 1:
            break
        count = max(count, int(orbit.table[:, :count].max()) + 1)
    return orbit.first(count)


def _repeats(row: np.ndarray, other: np.ndarray) -> bool:
    """Whether two rows would draw the same lines."""
    return np.array_equal(row, other) or _undoes(row, other)


def _undoes(row: np.ndarray, other: np.ndarray) -> bool:
    tails = np.flatnonzero(row >= 0)
    back = other[row[tails]]
    return bool((back == tails).any() and ((back == tails) | (back < 0)).all())


def _cycle(row: np.ndarray, first: int) -> list[int]:
    cycle = {first: None}
    while (first := int(row[first])) >= 0 and first not in cycle:
        cycle[first] = None
    return list(cycle)


def _reach(table: np.ndarray) -> int:
    """How many points the rows lead to from the first."""
    return len(spanning_tree(table, 0)[0])


def _layout(table: np.ndarray) -> np.ndarray:
    """(n,) places in the unit disc: rings where the first row has few cycles, as in a textbook, or else by stress."""
    count = table.shape[1]
    length = len(_cycle(table[0], 0))
    if count <= 2:
        return np.array([-1, 1][:count], complex)
    if length > 2 and count <= 3 * length and (np.sort(table[0]) == np.arange(count)).all():
        return _rings(table, math.ceil(count / length))
    places = _by_stress(table)
    if (table < 0).any():
        # An open graph has a long side, which is laid level.
        places = places * np.exp(-0.5j * np.angle(np.square(places).sum()))
        places = places * (-1 if table[0, 0] >= 0 and (places[table[0, 0]] - places[0]).real < 0 else 1)
    if len(table) == 1 and (table < 0).any():
        places = np.argsort(np.argsort(places.real)) - (count - 1) / 2 + 0j
    return places / np.abs(places).max()


def _rings(table: np.ndarray, rings: int) -> np.ndarray:
    """Each cycle of the first row on a circle, turned and mirrored to keep the other edges short."""
    places = np.full(table.shape[1] + 1, np.nan, complex)  # the last stands for -1
    radius = 1.0
    for first in range(table.shape[1]):
        if not np.isnan(places[first]):
            continue
        cycle = _cycle(table[0], first)
        circle = -1j * radius * np.exp(2j * np.pi * np.arange(len(cycle)) / len(cycle))
        options = np.array([np.roll(way, turn) for way in (circle, circle[::-1]) for turn in range(len(cycle))])
        lengths = np.nansum(np.abs(options[:, None] - places[table[:, cycle]]), axis=(1, 2))
        places[cycle] = options[lengths.argmin()]
        radius *= 0.42 if len(cycle) == 3 else 1 - 0.9 / max(rings, 2)
    return places[:-1]


def _by_stress(table: np.ndarray) -> np.ndarray:
    """Places whose distances are near those in the graph (stress majorisation), the best of a few starts."""
    count = table.shape[1]
    joined = np.zeros((count + 1, count + 1))  # the last stands for -1
    joined[np.arange(count), table] = 1
    hops = shortest_path(joined[:count, :count], directed=False)
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solve = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    places = np.random.default_rng(0).normal(size=(4 if count <= 30 else 1, count, 2)) @ np.array([1, 1j])
    for _ in range(150):
        offsets = places[:, :, None] - places[:, None]
        places = (weights * hops * offsets / (np.abs(offsets) + 1e-9)).sum(2) @ solve
    return places[(weights * (np.abs(offsets) - hops) ** 2).sum((1, 2)).argmin()]
