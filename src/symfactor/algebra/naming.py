"""The name and order of the group that a complete table generates."""

import math
import sys
from itertools import count, islice

import numpy as np

from symfactor.algebra.abelian import abelian_invariants, dihedral_parts, prime_factors
from symfactor.algebra.decomposition import is_abelian
from symfactor.algebra.permutations import cycle_lengths, is_regular, orbit_labels, permutation_order, random_elements
from symfactor.algebra.stabilisers import StabiliserChain, TooLargeError
from symfactor.core.clock import check_time

TRIALS = 300
"""Random elements. About one of S<n> in 1.5 ln n is a witness, so this many miss with a chance under 1e-10."""
SCHREIER_SIMS_WORK = 1.5e10


def identify(table: np.ndarray) -> tuple[str | None, int | None]:
    """The first name that fits of C<n>, C<a>xC<b>…, S<n>, A<n>, D<n> and Q8, or None; and the order.

    The order is None for a group too large to count in seconds, and for one too long for Python to write in JSON.
    """
    points = table.shape[1]
    if is_abelian(table):
        sizes = abelian_invariants(table) or [1]
        return "x".join(f"C{size}" for size in sizes), math.prod(sizes)
    if dihedral := dihedral_parts(table):
        return "S3" if dihedral[2] == 3 else f"D{dihedral[2]}", 2 * dihedral[2]
    if is_giant(table):
        is_even = all((points - len(cycle_lengths(row))) % 2 == 0 for row in table)
        letter, order = "A" if is_even else "S", math.factorial(points) // (2 if is_even else 1)
        return f"{letter}{points}", order if order < 10**sys.int_info.default_max_str_digits else None
    try:
        order = points if is_regular(table) else StabiliserChain(table, most_work=SCHREIER_SIMS_WORK).order
    except TooLargeError:
        return None, None
    degree = next(n for n in count(3) if math.factorial(n) >= order)
    for letter, index, cycle in (("S", 1, 2), ("A", 2, 3)):
        if index * order == math.factorial(degree) and _has_generating_cycles(table, degree, cycle):
            return f"{letter}{degree}", order
    return "Q8" if order == 8 else None, order


def is_giant(table: np.ndarray) -> bool:
    """Whether a complete table (m, n) provably generates A<n> or S<n>. Always False below 8 points.

    By Jordan's theorem a transitive group does if it holds a cycle of prime length p with n / 2 < p < n − 2.
    """
    n = table.shape[1]
    if n < 8 or orbit_labels(table).any():
        return False
    longest = (cycle_lengths(element).max() for element in islice(random_elements(table), TRIALS))
    return any(n < 2 * p < 2 * n - 4 and prime_factors(p) == [p] for p in longest)


def _has_generating_cycles(table: np.ndarray, degree: int, length: int) -> bool:
    """Whether the group provably holds S<degree>, for the `length` 2, or A<degree>, for 3.

    It does if some elements multiply as the swaps (k, k + 1) do, or the cycles (0, 1, k): those relations are Coxeter's
    and Carmichael's presentations. Any two have a product of order 2, except that neighbouring swaps have one of 3.
    """
    elements, order_with_next = np.array([*islice(random_elements(table), TRIALS)]), 3 if length == 2 else 2
    for element in elements:
        check_time()
        if (order := permutation_order(element)) % length:
            continue
        powers = [_power(element, k * order // length) for k in range(1, length)]
        options = _conjugates(powers, elements[:10], math.perm(degree, length) // length)
        following = powers
        for _ in range(degree - length):
            if following:
                orders = np.array([permutation_order(following[0][other]) for other in options])
                following, options = list(options[orders == order_with_next]), options[orders == 2]
        if following:
            return True
    return False


def _conjugates(elements: list[np.ndarray], generators: np.ndarray, most: int) -> np.ndarray:
    """(c, n) all conjugates of the elements (n,) under the generators; none if there are more than `most`."""
    seen, inverses = {element.tobytes() for element in elements}, np.argsort(generators)
    for element in (queue := list(elements)):
        for image in np.take_along_axis(generators, element[inverses], 1):
            if image.tobytes() not in seen:
                seen.add(image.tobytes())
                queue.append(image)
        if len(queue) > most:
            return inverses[:0]
    return np.array(queue)


def _power(element: np.ndarray, exponent: int) -> np.ndarray:
    if exponent == 1:
        return element
    even = _power(element[element], exponent // 2)
    return even[element] if exponent % 2 else even
