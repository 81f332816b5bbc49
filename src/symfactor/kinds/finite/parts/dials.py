"""The best dials of an abelian group. Each character is a candidate: a dial of as many positions as its order."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import fdtri

from symfactor.algebra.abelian import prime_factors
from symfactor.algebra.lattice import shortest
from symfactor.kinds.finite.parts.changes import least_changing_split
from symfactor.kinds.finite.parts.steps import FOLLOWING, followed_control, step_costs

MOST_CHARACTERS, MOST_STEPS = 300_000, 2 * 10**7
CANDIDATES, SEARCH_WORK = 48, 2 * 10**7
SHORTER = 1.22
"""How much dearer one dial's steps must be than those of two that it could be cut into. King moves on 4 × 3 positions
reach 1.32, and a clock's +1, +5 and +15 only 1.15."""
STRONGER, CHANCE = 1.5, 1e-3
"""How much more of the observations a dial's wave must carry than any mixed one, and how seldom luck may do that."""

Split = tuple[int, ...]


def best_dials(
    sizes: np.ndarray, steps: np.ndarray, points: np.ndarray, looks: np.ndarray, controls: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, bool]:
    """For steps (k, r) and points (n, r) with looks (n, p): a basis (r, d), its sizes (d,), and if it is in doubt."""
    unchanged = np.eye(len(sizes), dtype=np.int64)[:, sizes > 0], sizes[sizes > 0]
    # A dial may also count along an axis, as far as its own size.
    grid = np.where(sizes > 0, sizes, math.lcm(*sizes[sizes > 0].tolist()))
    count = math.prod(grid.tolist())
    if count == 1 or count > MOST_CHARACTERS or count * len(steps) > MOST_STEPS:
        return *unchanged, count > 1 and len(sizes) > 1
    characters = _Characters(grid, sizes > 0, steps, controls)
    cheapest = characters.cheapest_splits()
    if not cheapest:
        return *unchanged, len(sizes) > 1
    if characters.follow_controls(cheapest[0]):
        chosen, is_tied = cheapest[0], False
    else:
        chosen, is_tied = _by_looks_or_steps(characters, cheapest, _powers(grid, points, looks) * sizes.all(), looks)
    chosen = tuple(sorted(chosen, key=lambda one: (characters.followed[one], -characters.orders[one], one)))
    return characters.basis(chosen), characters.orders[[*chosen]], is_tied


def _by_looks_or_steps(
    characters: "_Characters", cheapest: list[Split], powers: np.ndarray, looks: np.ndarray
) -> tuple[Split, bool]:
    """The split that the observations show, or else the `cheapest` if it is clear; and whether it is in doubt."""
    freedom, chosen = _freedom(looks), cheapest[0]
    if powers.any() and (vectors := least_changing_split(characters.grid, powers, freedom)) is not None:
        return tuple(characters.numbers(vectors).tolist()), False
    for split in [*cheapest, characters.strongest_split(powers)]:
        if characters.lead(split, powers, freedom) > 0:
            return split, False
    if len(cheapest) == 1 and characters.are_small(chosen) and characters.lead(chosen, powers, freedom) >= 0:
        return chosen, False
    whole = np.flatnonzero(characters.orders == characters.size)
    chosen = (int(whole[characters.costs[whole].argmin()]),) if len(whole) else chosen
    return chosen, len(chosen) > 1 or (len(cheapest) > 1 and len(cheapest[0]) > 1)


def _powers(grid: np.ndarray, points: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """(N,) the variance of the looks (n, p) that each character's wave carries."""
    powers, field = np.zeros(grid), np.zeros(grid)
    for column in (looks - looks.mean(0)).T:
        field[tuple((points % grid).T)] = column
        powers += np.abs(np.fft.fftn(field)) ** 2
    return powers.ravel()


def _freedom(looks: np.ndarray) -> float:
    """The degrees of freedom of a wave's power, were the looks (n, p) shuffled."""
    spreads = np.linalg.svd(looks - looks.mean(0), compute_uv=False) ** 2
    return 2 * max(1.0, spreads.sum() ** 2 / (np.square(spreads).sum() + 1e-300))


class _Characters:
    """The N characters of a `grid` (r,), by their numbers. A split is some whose dials tell the finite part apart."""

    def __init__(self, grid: np.ndarray, is_dial: np.ndarray, steps: np.ndarray, controls: np.ndarray | None) -> None:
        self.grid, self.is_dial, self.size = grid, is_dial, math.prod(grid[is_dial].tolist())
        self.vectors = np.indices(grid.tolist()).reshape(len(grid), -1).T
        orders = grid // np.gcd(self.vectors, grid)
        self.orders = np.lcm.reduce(orders, 1)
        self.is_usable = (self.orders > 1) & (self.orders == np.lcm.reduce(orders[:, is_dial], 1))
        self.steps = shortest(self.vectors * self.orders[:, None] // grid @ steps.T, self.orders[:, None])
        self.followed, self.costs = followed_control(self.steps, controls), step_costs(self.steps)

    def basis(self, split: Split) -> np.ndarray:
        """(r, d), with each dial counted in the unit of its shortest steps, and its first step forward."""
        chosen = []
        for character in split:
            units = self._generators(character)
            chosen.append(units[np.lexsort((*-self.steps[units].T[::-1], self.costs[units].round(9)))[0]])
        return (self.vectors[chosen] * self.orders[chosen, None] // self.grid).T

    def cheapest_splits(self) -> list[Split]:
        """Those of the least cost, if no two of their dials would do nearly as well as one."""
        costs = self.costs * np.where(self.followed < 0, 1, FOLLOWING)
        rates = costs / np.log(self.orders.clip(2))
        candidates, found = sorted(self._candidates(rates), key=lambda one: rates[one]), list[Split]()
        least, nodes = math.inf, SEARCH_WORK // max(self.size, 5000)

        def extend(split: Split, start: int, spanned: np.ndarray, cost: float) -> None:
            nonlocal least, nodes, found
            if len(spanned) == self.size:
                found, least = [*found, split] if math.isclose(cost, least) else [split], cost
                return
            for place, one in enumerate(candidates[start:], start + 1):
                if nodes <= 0 or cost + rates[one] * math.log(self.size / len(spanned)) > least * (1 + 1e-9):
                    break
                nodes -= 1
                if (wider := self._span(spanned, one)) is not None and all(self._differ(one, two) for two in split):
                    extend((*split, one), place, wider, cost + costs[one])

        extend((), 0, self.vectors[:1], 0.0)
        return found

    def strongest_split(self, powers: np.ndarray) -> Split:
        """The characters that carry the most of the observations, taken greedily. It may stop short of a split."""
        split, spanned = list[int](), self.vectors[:1]
        # Of equally strong waves, the one of the highest order holds the others.
        order = np.lexsort((-self.orders, -(powers / (powers.max() or 1)).round(6)))
        for one in order[self.is_usable[order]][: 8 * CANDIDATES].tolist():
            if len(spanned) < self.size and (wider := self._span(spanned, one)) is not None:
                split, spanned = [*split, one], wider
        return tuple(split) if len(spanned) == self.size else ()

    def lead(self, split: Split, powers: np.ndarray, freedom: float) -> int:
        """1 if the observations show each dial apart from the others, -1 if they clearly mix two, and otherwise 0."""
        if len(split) < 2 or not powers.any():
            return 0
        multiples = np.indices(self.orders[[*split]].tolist()).reshape(len(split), -1).T
        powers, used = powers[self.numbers(multiples @ self.vectors[[*split]])], multiples > 0
        is_mixed = used.sum(1) > 1
        own, rivals = (np.array([powers[uses & kind].max() for uses in used.T]) for kind in (~is_mixed, is_mixed))
        # The median of a few waves is itself a matter of luck. Each has a twin, its conjugate.
        luck = 1.4 * fdtri(freedom, freedom * max(1, is_mixed.sum() / 3), 1 - CHANCE / len(powers))
        floor = 1e-6 * powers.max()
        if (own > np.maximum(STRONGER * rivals, luck * np.median(powers[is_mixed]) + floor)).all():
            return 1
        # In a small group, the strong waves are half of all.
        usual = np.quantile(powers[1:], 0.5 if len(powers) > 8 else 0.25)
        return -1 if (rivals > np.maximum(2 * STRONGER * own, luck * usual + floor)).any() else 0

    def follow_controls(self, split: Split) -> bool:
        followed = self.followed[[*split]]
        return bool((followed >= 0).all() and np.ptp(followed))

    def are_small(self, split: Split) -> bool:
        longest_steps = np.abs(self.steps[[*split]]).max(1)
        return len(split) == 1 or bool((longest_steps <= (self.orders[[*split]] / 4).clip(1)).all())

    def _candidates(self, rates: np.ndarray) -> Iterator[int]:
        """The cheapest few of each order, one for each dial."""
        orders = np.unique(self.orders[self.is_usable])
        for order in orders:
            left = np.where(self.is_usable & (self.orders == order), rates, np.inf)
            for _ in range(max(2, CANDIDATES // len(orders)) + len(self.grid)):
                if np.isinf(left[best := int(left.argmin())]):
                    break
                yield best
                left[self._generators(best)] = np.inf

    def _differ(self, one: int, other: int) -> bool:
        """Whether two dials are better apart than as the one dial that they may form."""
        followed = self.followed[[one, other]]
        if math.gcd(self.orders[one], self.orders[other]) > 1 or (followed.min() >= 0 and np.ptp(followed)):
            return True
        joined = self._generators(int(self.numbers(self.vectors[one] + self.vectors[other])))
        return bool(self.costs[joined].min() > SHORTER * (self.costs[one] + self.costs[other]))

    def _span(self, spanned: np.ndarray, character: int) -> np.ndarray | None:
        """All sums of those `spanned` (·, r) and multiples of the character, if it is independent of them."""
        order, vector = int(self.orders[character]), self.vectors[character] * self.is_dial
        of_prime_order = np.outer(order // np.array(prime_factors(order)), vector)
        if np.isin(self.numbers(of_prime_order), self.numbers(spanned)).any():
            return None
        return (spanned + np.arange(order)[:, None, None] * vector).reshape(-1, len(self.grid))

    def _generators(self, character: int) -> np.ndarray:
        """The characters that give the same dial in other units."""
        multiples = np.arange(self.orders[character])
        return self.numbers(np.outer(multiples[np.gcd(multiples, len(multiples)) == 1], self.vectors[character]))

    def numbers(self, vectors: np.ndarray) -> np.ndarray:
        return vectors % self.grid @ (len(self.vectors) // np.cumprod(self.grid))
