"""The factors of a group that is known by how it permutes marks, and never by its states."""

from dataclasses import dataclass

import numpy as np

from symfactor.algebra.abelian import as_torus
from symfactor.algebra.decomposition import is_abelian
from symfactor.algebra.permutations import components, embeddings, is_identity, orbit_labels, orbit_tables
from symfactor.core.codecs.lookup import one_hot_rows
from symfactor.kinds.pieces.group.puzzle import Cell, Moving, Puzzle, Turning
from symfactor.kinds.pieces.group.shifts import Dials


@dataclass(frozen=True, eq=False)
class Pieces:
    """The D columns of an observation as S sites with a few values each. A value of a site is one of A marks.

    Attributes:
        owners: (D,) each column's site, or -1.
        looks: (K, D) every site at each of its values.
        sizes: (S,) how many values each site has.
        values: (·, S) in a spread of the frames.
        moves: (m, A) the mark that each action makes of each.
        open: the actions whose moves are guesses.
        is_drawn: whether the look of every mark is known.
    """

    owners: np.ndarray
    looks: np.ndarray
    sizes: np.ndarray
    values: np.ndarray
    moves: np.ndarray
    open: list[int]
    is_drawn: bool


def puzzle_of(pieces: Pieces) -> Puzzle:
    """Actions that move no marks in common are independent. Among those that do, commuting ones may be too."""
    moves, is_shown = pieces.moves, one_hot_rows(pieces.values, pieces.sizes.tolist())
    marks, site_of = np.arange(moves.shape[1]), np.arange(len(pieces.sizes)).repeat(pieces.sizes)
    orbits, (actions, moved) = orbit_labels(moves), np.nonzero(moves != marks)
    sets = components(len(moves) + len(marks), actions, len(moves) + orbits[moved])
    parts: list[Moving | Turning] = []
    for number in np.unique(sets[: len(moves)][~is_identity(moves)]):
        own, members = np.flatnonzero(sets[: len(moves)] == number), np.flatnonzero(sets[len(moves) + orbits] == number)
        subject = _Subject(own.tolist(), members, np.searchsorted(members, moves[np.ix_(own, members)]), is_shown)
        parts.append(_turning(subject) or _moving(subject, site_of))
    is_still = ~np.isin(marks, moved)
    statics = [_cell(marks[is_still & (site_of == site)], is_shown) for site in np.unique(site_of[is_still])]
    return Puzzle(parts, [cell for cell in statics if len(cell.patterns) > 1 or cell.patterns.any()])


@dataclass(frozen=True)
class _Subject:
    """Some actions, the `marks` (k,) that they move, their `table` (m, k), and the marks (F, A) of every frame."""

    actions: list[int]
    marks: np.ndarray
    table: np.ndarray
    is_shown: np.ndarray


def _cell(marks: np.ndarray, is_shown: np.ndarray) -> Cell:
    return Cell(marks, _distinct_rows(is_shown[:, marks]))


def _distinct_rows(bits: np.ndarray) -> np.ndarray:
    """The different rows, first those that have the first bit set."""
    packed = np.ascontiguousarray(np.packbits(~bits, axis=1))
    return bits[np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]]


def _turning(subject: _Subject) -> Turning | None:
    """Commuting actions turn each orbit of marks as a few dials, unless the log shows patterns that no turn joins."""
    if not is_abelian(subject.table):
        return None
    cells, tori = [], []
    for members, table in orbit_tables(subject.table):
        logged, gathers = _cell(subject.marks[members], subject.is_shown).patterns, np.argsort(table, axis=1)
        patterns, numbers = [logged[0]], {logged[0].tobytes(): 0}
        for pattern in patterns:
            for image in pattern[gathers]:
                if numbers.setdefault(image.tobytes(), len(patterns)) == len(patterns):
                    patterns.append(image)
        turned = np.array([[numbers[pattern[gather].tobytes()] for pattern in patterns] for gather in gathers])
        if any(pattern.tobytes() not in numbers for pattern in logged) or (torus := as_torus(turned)) is None:
            return None
        order = np.argsort(torus.index(torus.points))
        cells.append(Cell(subject.marks[members], np.array(patterns)[order], torus.sizes.tolist()))
        tori.append(torus)
    dials = Dials(np.concatenate([torus.sizes for torus in tori]), np.hstack([torus.shifts for torus in tori]))
    return Turning(subject.actions, cells, dials) if (dials.action_orders > 1).all() else None


def _moving(subject: _Subject, site_of: np.ndarray) -> Moving:
    """Orbits that move alike, such as the red and the green marks of the same sites, are one orbit of points."""
    kinds: list[tuple[np.ndarray, list[np.ndarray]]] = []
    sites = site_of[subject.marks]
    for members, table in orbit_tables(subject.table):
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
    cells: list[Cell] = []
    tables = []
    for table, copies in kinds:
        marks = subject.marks[np.transpose(copies)]
        colours = _distinct_rows(subject.is_shown[:, marks].reshape(-1, len(copies)))
        tables.append(len(cells) + table)
        cells += [Cell(point, colours) for point in marks]
    return Moving(subject.actions, cells, np.argsort(np.hstack(tables), axis=1))
