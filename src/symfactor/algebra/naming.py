"""The name and order of the group that a complete table generates."""

import math
from itertools import count, islice
from typing import TYPE_CHECKING

import numpy as np

from symfactor.algebra.abelian import abelian_invariants, dihedral_parts, prime_factors
from symfactor.algebra.decomposition import is_abelian
from symfactor.algebra.giants import is_affordable, is_even, is_giant
from symfactor.algebra.permutations import cycle_labels, embeddings, is_regular, permutation_order, random_elements

if TYPE_CHECKING:
    from sympy.combinatorics import PermutationGroup

SAMPLED_ELEMENTS = 80
LARGE_GROUP = 100
MOST_DIGITS = 4000
"""Python neither writes nor reads a JSON integer of more than 4,300 digits."""


def identify(table: np.ndarray) -> tuple[str | None, int | None]:
    """The first name that fits of C<n>, C<a>xC<b>…, S<n>, A<n>, D<n> and Q8, or None; and the order.

    The order is None for a group too large to count in seconds, and for one of more than MOST_DIGITS digits.
    """
    points = table.shape[1]
    if is_abelian(table):
        sizes = abelian_invariants(table) or [1]
        return "x".join(f"C{size}" for size in sizes), math.prod(sizes)
    if dihedral := dihedral_parts(table):
        return "S3" if dihedral[2] == 3 else f"D{dihedral[2]}", 2 * dihedral[2]
    if is_giant(table):
        letter, index = ("A", 2) if all(map(is_even, table)) else ("S", 1)
        order = math.factorial(points) // index
        return f"{letter}{points}", order if order < 10**MOST_DIGITS else None
    if not is_affordable(table):
        return None, None
    from sympy.core.random import rng

    # SymPy's searches draw from its global generator, which is the caller's.
    state = rng.getstate()
    try:
        return _by_sympy(table)
    finally:
        rng.setstate(state)


def _by_sympy(table: np.ndarray) -> tuple[str | None, int]:
    group = _sympy_group(cosets := _on_cosets(table))
    if cosets is not table and group.order() != table.shape[1]:
        group = _sympy_group(table)
    order = int(group.order())
    degree = next(n for n in count(3) if math.factorial(n) >= order)
    if order == math.factorial(degree) and _is_symmetric(group, degree):
        return f"S{degree}", order
    if 2 * order == math.factorial(degree) and _is_alternating(group, degree):
        return f"A{degree}", order
    return "Q8" if order == 8 else None, order


def _on_cosets(table: np.ndarray) -> np.ndarray:
    """A large regular group's table on the cosets of a cyclic subgroup, as SymPy's work grows with points squared."""
    if table.shape[1] < LARGE_GROUP or not is_regular(table):
        return table
    element = max(islice(random_elements(table), SAMPLED_ELEMENTS), key=permutation_order)
    symmetry = embeddings(table, table, 0, element[:1])[0][:, 0]
    firsts, cosets = np.unique(cycle_labels(symmetry), return_inverse=True)
    return cosets[table[:, firsts]]


def _sympy_group(table: np.ndarray) -> "PermutationGroup":
    from sympy.combinatorics import Permutation, PermutationGroup

    group = PermutationGroup(Permutation(table[0].tolist()))
    for row in table[1:]:
        if not group.contains(element := Permutation(row.tolist())):
            group = PermutationGroup(*group.generators, element)
    return group


def _is_symmetric(group: "PermutationGroup", degree: int) -> bool:
    """For a group of order degree! that is neither abelian nor dihedral."""
    if _permutes_freely(group, degree):
        return True
    derived = group.derived_subgroup()
    if 2 * derived.order() != group.order() or not _is_alternating(derived, degree) or group.center().order() > 1:
        return False
    # A6 has two more extensions, PGL(2, 9) and M10, and neither has an element of order 6.
    return degree != 6 or any(element.order() == 6 for element in group.generate())


def _is_alternating(group: "PermutationGroup", degree: int) -> bool:
    """For a group of order degree! / 2."""
    if degree == 4:
        return bool(group.derived_subgroup().order() == 4)
    if _permutes_freely(group, degree):
        return True
    if not group.is_perfect:
        return False
    # The only perfect groups of orders 60, 360 and 2,520 are A5, A6 and A7.
    return degree <= 7 or _samples_like_alternating(group, degree)


def _permutes_freely(group: "PermutationGroup", degree: int) -> bool:
    """Whether the group moves just `degree` points, so that its order alone identifies it."""
    return sum(len(orbit) for orbit in group.orbits() if len(orbit) > 1) == degree


def _samples_like_alternating(group: "PermutationGroup", degree: int) -> bool:
    """A simple group of this order is alternating, but for PSL(3, 4), which unlike A8 has no element of order 15."""
    order = int(group.order())
    rng = np.random.default_rng(0)
    elements = [group.coset_unrank(int(share * order)) for share in rng.random(SAMPLED_ELEMENTS)]
    if group.center().order() > 1 or (degree == 8 and all(element.order() != 15 for element in elements)):
        return False
    powers = (e ** (e.order() // prime) for e in elements[:10] for prime in prime_factors(int(e.order())))
    return all(group.normal_closure(power).order() == order for power in powers)
