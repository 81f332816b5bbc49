"""The name and order of the group that a complete table generates."""

import math
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from symfactor.algebra.giants import is_affordable, is_even, is_giant
from symfactor.algebra.permutations import commutation, inverse_table, orbit_labels, permutation_order

if TYPE_CHECKING:
    from sympy.combinatorics import PermutationGroup

SAMPLED_ELEMENTS = 80
MOST_DIGITS = 4000
"""Python neither writes nor reads a JSON integer of more than 4,300 digits."""


def identify(table: np.ndarray) -> tuple[str | None, int | None]:
    """The first name that fits of C<n>, C<a>xC<b>…, S<n>, A<n>, D<n> and Q8, or None; and the order.

    The order is None for a group too large to count in seconds, and for one of more than MOST_DIGITS digits.
    """
    points, abelian = table.shape[1], _central(table).all()
    if abelian and (len(table) == 1 or (not orbit_labels(table).any() and _exponent(table) == points)):
        return f"C{_exponent(table)}", _exponent(table)
    if not abelian and is_giant(table):
        letter, index = ("A", 2) if all(map(is_even, table)) else ("S", 1)
        order = math.factorial(points) // index
        return f"{letter}{points}", order if order < 10**MOST_DIGITS else None
    if not is_affordable(table):
        return None, None
    from sympy.core.random import rng

    # SymPy's searches draw from its global generator, which is the caller's.
    state = rng.getstate()
    try:
        return _by_sympy(table, bool(abelian))
    finally:
        rng.setstate(state)


def _by_sympy(table: np.ndarray, abelian: bool) -> tuple[str | None, int]:
    group = _sympy_group(table)
    order = int(group.order())
    if abelian:
        return "x".join(f"C{size}" for size in _invariant_factors(group.abelian_invariants())), order
    degree = next(n for n in count(3) if math.factorial(n) >= order)
    if order == math.factorial(degree) and _is_symmetric(group, degree):
        return f"S{degree}", order
    if 2 * order == math.factorial(degree) and _is_alternating(group, degree):
        return f"A{degree}", order
    if _is_dihedral(table, order):
        return f"D{order // 2}", order
    return "Q8" if order == 8 else None, order


def _sympy_group(table: np.ndarray) -> "PermutationGroup":
    from sympy.combinatorics import Permutation, PermutationGroup

    group = PermutationGroup(Permutation(table[0].tolist()))
    for row in table[1:]:
        if not group.contains(element := Permutation(row.tolist())):
            group = PermutationGroup(*group.generators, element)
    return group


def _central(table: np.ndarray) -> np.ndarray:
    everyone = np.arange(len(table))
    return np.array([not commutation(table, action, everyone)[1].any() for action in range(len(table))])


def _exponent(commuting: np.ndarray) -> int:
    return math.lcm(*map(permutation_order, commuting))


def _invariant_factors(prime_powers: list[int]) -> list[int]:
    """C2 × C2 × C3 becomes [2, 6]: each factor divides the next."""
    factors: list[int] = []
    for power in sorted(prime_powers, reverse=True):
        free = next((i for i, factor in enumerate(factors) if math.gcd(factor, power) == 1), None)
        if free is None:
            factors.append(int(power))
        else:
            factors[free] *= int(power)
    return factors[::-1]


def _is_symmetric(group: "PermutationGroup", degree: int) -> bool:
    """For a non-abelian group of order degree!."""
    if degree == 3 or _permutes_freely(group, degree):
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
    from sympy import primefactors

    order = int(group.order())
    rng = np.random.default_rng(0)
    elements = [group.coset_unrank(int(share * order)) for share in rng.random(SAMPLED_ELEMENTS)]
    if group.center().order() > 1 or (degree == 8 and all(element.order() != 15 for element in elements)):
        return False
    powers = (e ** (e.order() // prime) for e in elements[:10] for prime in primefactors(e.order()))
    return all(group.normal_closure(power).order() == order for power in powers)


def _is_dihedral(table: np.ndarray, order: int) -> bool:
    """For a non-abelian group: whether a flip inverts a cyclic subgroup of half its order."""
    inverses = inverse_table(table)
    is_flip = (table == inverses).all(1) & ~_central(table)
    if not is_flip.any():
        return False
    flip = table[is_flip][0]
    turns = np.vstack([table[~is_flip], flip[table[is_flip]]])
    inverted = (flip[turns[:, flip]] == inverse_table(turns)).all()
    return bool(inverted and _central(turns).all() and 2 * _exponent(turns) == order)
