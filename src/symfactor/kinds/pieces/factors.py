"""The factors of a group that is known by how it permutes marks, and never by its states."""

from dataclasses import dataclass, field

import numpy as np

from symfactor.algebra.abelian import as_torus
from symfactor.algebra.decomposition import is_abelian
from symfactor.algebra.permutations import components, embeddings, is_identity, orbit_labels, orbit_tables
from symfactor.core.codecs.lookup import one_hot_rows
from symfactor.kinds.pieces.group.shifts import Dials
from symfactor.kinds.pieces.reading.unseen import Pieces


@dataclass(frozen=True, eq=False)
class Cell:
    """Some `marks` (k,), of which a frame shows one of a few `patterns` (p, k).

    With `sizes`, the patterns are the points of a torus, in order.
    """

    marks: np.ndarray
    patterns: np.ndarray
    sizes: list[int] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Mechanism:
    """Actions that share no mark with any others.

    Either each leaves in cell i the pattern that was in cell `group[action, i]`, or they commute and shift the tori of
    their cells, which are the dials one after another. Those may split further.
    """

    actions: list[int]
    cells: list[Cell]
    group: np.ndarray | Dials


def mechanisms_of(pieces: Pieces) -> tuple[list[Mechanism], list[Cell]]:
    """Also the cells that no action changes."""
    moves, is_shown = pieces.moves, one_hot_rows(pieces.values, pieces.sizes.tolist())
    marks, site_of = np.arange(moves.shape[1]), np.arange(len(pieces.sizes)).repeat(pieces.sizes)
    orbits, (actions, moved) = orbit_labels(moves), np.nonzero(moves != marks)
    sets, mechanisms = components(len(moves) + len(marks), actions, len(moves) + orbits[moved]), []
    for number in np.unique(sets[: len(moves)][~is_identity(moves)]):
        own, members = np.flatnonzero(sets[: len(moves)] == number), np.flatnonzero(sets[len(moves) + orbits] == number)
        table = np.searchsorted(members, moves[np.ix_(own, members)])
        cells, group = _turning(table, members, is_shown) or _moving(table, members, is_shown, site_of[members])
        mechanisms.append(Mechanism(own.tolist(), cells, group))
    is_still = ~np.isin(marks, moved)
    statics = [_cell(marks[is_still & (site_of == site)], is_shown) for site in np.unique(site_of[is_still])]
    return mechanisms, [cell for cell in statics if len(cell.patterns) > 1 or cell.patterns.any()]


def _cell(marks: np.ndarray, is_shown: np.ndarray) -> Cell:
    return Cell(marks, _distinct_rows(is_shown[:, marks]))


def _distinct_rows(bits: np.ndarray) -> np.ndarray:
    """The different rows, first those that have the first bit set."""
    packed = np.ascontiguousarray(np.packbits(~bits, axis=1))
    return bits[np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]]


def _turning(moves: np.ndarray, marks: np.ndarray, is_shown: np.ndarray) -> tuple[list[Cell], Dials] | None:
    """Commuting moves (m, k) turn each orbit of their marks (k,) as a few dials.

    None if the frames, which show the marks (F, A), have patterns that no turn joins.
    """
    if not is_abelian(moves):
        return None
    cells, tori = [], []
    for members, table in orbit_tables(moves):
        logged, gathers = _cell(marks[members], is_shown).patterns, np.argsort(table, axis=1)
        patterns, numbers = [logged[0]], {logged[0].tobytes(): 0}
        for pattern in patterns:
            for image in pattern[gathers]:
                if numbers.setdefault(image.tobytes(), len(patterns)) == len(patterns):
                    patterns.append(image)
        turned = np.array([[numbers[pattern[gather].tobytes()] for pattern in patterns] for gather in gathers])
        if any(pattern.tobytes() not in numbers for pattern in logged) or (torus := as_torus(turned)) is None:
            return None
        order = np.argsort(torus.index(torus.points))
        cells.append(Cell(marks[members], np.array(patterns)[order], torus.sizes.tolist()))
        tori.append(torus)
    dials = Dials(np.concatenate([torus.sizes for torus in tori]), np.hstack([torus.shifts for torus in tori]))
    return (cells, dials) if (dials.action_orders > 1).all() else None


def _moving(
    moves: np.ndarray, marks: np.ndarray, is_shown: np.ndarray, sites: np.ndarray
) -> tuple[list[Cell], np.ndarray]:
    """Orbits that move alike, such as the red and the green marks of the same sites, are one orbit of points."""
    kinds: list[tuple[np.ndarray, list[np.ndarray]]] = []
    for members, table in orbit_tables(moves):
        for first, copies in kinds:
            if first.shape == table.shape:
                maps, fits = embeddings(first, table, 0, np.arange(len(members)))
                if fits.any():
                    # The stickers of a corner also move alike. The match that stays at its site is the one to take.
                    strays = np.abs(sites[members[maps[:, fits]]] - sites[copies[0], None]).sum(0)
                    copies.append(members[maps[:, fits][:, strays.argmin()]])
                    break
        else:
            kinds.append((table, [members]))
    cells, tables = list[Cell](), []
    for table, copies in kinds:
        points = marks[np.transpose(copies)]
        colours = _distinct_rows(is_shown[:, points].reshape(-1, len(copies)))
        tables.append(len(cells) + table)
        cells += [Cell(point, colours) for point in points]
    return cells, np.argsort(np.hstack(tables), axis=1)
