"""Dials by what the observations show: moving one thing changes a frame less than moving another with it."""

import numpy as np

GAP, LEAST_GAP = 3.0, 0.05
"""How much less, as a logarithm: in standard deviations for shuffled frames, and at least."""
ONE_DIAL = 0.5
"""How much less one step must change than any other, to show that the whole group is one dial."""
TRIED = 400


def least_changing_split(grid: np.ndarray, powers: np.ndarray, freedom: float) -> np.ndarray | None:
    """The characters (d, r) of the dials of a group with these sizes (r,), if the observations show them.

    `powers` (N,) are the observations' variance in each character's wave, with so many degrees of `freedom`.
    """
    overlaps = np.fft.ifftn(powers.reshape(grid)).real.ravel()
    changes = np.log((1 - overlaps / (overlaps[0] or 1)).clip(1e-9))
    elements = np.indices(grid.tolist()).reshape(len(grid), -1).T
    orders = np.lcm.reduce(grid // np.gcd(elements, grid), 1)
    spanned, sizes = elements[:1], list[int]()
    # Where a mix changes as little as its dial does, the dial is the one of lower order.
    ranked = np.lexsort((orders, changes.round(6)))[1:]
    while len(spanned) < len(elements):
        for element in ranked[len(elements) // len(spanned) % orders[ranked] == 0][:TRIED]:
            wider = (spanned[:, None] + np.arange(orders[element])[:, None] * elements[element]).reshape(-1, len(grid))
            if (wider[1:] % grid).any(1).all():
                spanned, sizes = wider % grid, [*sizes, int(orders[element])]
                ranked = ranked[~np.isin(ranked, np.ravel_multi_index(tuple(spanned.T), grid.tolist()))]
                break
        else:
            return None
    numbers, steps = np.ravel_multi_index(tuple(spanned.T), grid.tolist()), np.indices(sizes).reshape(len(sizes), -1)
    if not (_is_one_dial(changes[numbers]) if len(sizes) == 1 else _stand_apart(changes[numbers], steps, freedom)):
        return None
    units = np.argsort(numbers)[len(elements) // np.cumprod(grid) * (grid > 1)]
    return steps[:, units] * grid // np.array(sizes)[:, None]


def _is_one_dial(changes: np.ndarray) -> bool:
    """For the changes (N,) by each number of steps."""
    return bool(changes[2:-1].min(initial=np.inf) - changes[1] >= ONE_DIAL)


def _stand_apart(changes: np.ndarray, steps: np.ndarray, freedom: float) -> bool:
    """For the changes (N,) by the elements that take these steps (d, N) on the dials."""
    is_mixed, sizes = np.count_nonzero(steps, axis=0) > 1, steps.max(1) + 1
    gaps = np.array([changes[own & is_mixed].min() - changes[own & ~is_mixed].min() for own in steps > 0])
    least = max(LEAST_GAP, GAP * np.sqrt(2 / freedom / len(changes)))
    # One dial may change the whole frame, as a colour does, if its size alone sets it apart from the rest.
    is_alone = np.gcd(sizes, len(changes) // sizes) == 1
    return bool((gaps < least).sum() < 2 and is_alone[gaps < least].all() and (gaps >= -least).all())
