"""Whether what the agent does bears on something: if it does not, other stretches of the log foretell it as well."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csc_array

from symfactor.clock import check_time

SHUFFLES, STRETCHES = 32, 60
BEYOND_CHANCE = 8.0
"""Standard deviations. Sums of squares have a long tail, and many are tested."""
BEYOND_SHUFFLES = 1.8
DELAYS = 3
"""The steps by which an effect may follow its action."""
LEAST_SHARE = 3e-4
"""The share of an effect's variance that counts as an influence."""
LEAST_GAIN = 0.005
NEGLIGIBLE = 1e-10


def shuffles(count: int, rng: np.random.Generator, times: int = SHUFFLES) -> Iterator[np.ndarray]:
    """Orders (count,) made of random stretches of the rows, so that whatever lasts in them still does."""
    length = -(-count // STRETCHES)
    for _ in range(times):
        check_time()
        yield (rng.integers(count, size=(STRETCHES, 1)) + np.arange(length)).ravel()[:count] % count


def influence(
    causes: np.ndarray, effects: np.ndarray, rng: np.random.Generator, given: np.ndarray | None = None
) -> np.ndarray:
    """(k,) how well the causes (N,), which are labels, foretell effects (N, k) of about unit variance: 1 is the limit.

    `given` (N,) are labels that belong to the effects, within which the causes may act in different ways.
    """
    given = np.zeros_like(causes) if given is None else given
    size, ones, rows = (causes.max() + 1) * (given.max() + 1), np.ones(len(causes)), np.arange(len(causes) + 1)

    def share(labels: np.ndarray) -> np.ndarray:
        groups = labels * (given.max() + 1) + given
        sums = csc_array((ones, groups, rows), (size, len(groups))) @ effects
        return np.einsum("gk,gk,g->k", sums, sums, 1 / np.bincount(groups, minlength=size).clip(1)) / len(groups)

    by_chance = [share(causes[order]) for order in shuffles(len(causes), rng)]
    return (share(causes) - np.mean(by_chance, 0)) / np.maximum(BEYOND_CHANCE * np.std(by_chance, 0), LEAST_SHARE)


def correlation(causes: np.ndarray, effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(k,) as `influence`, for the best of the causes (N, c), which are numbers."""
    causes, effects = (part - part.mean(0) for part in (causes, effects))
    causes, effects = (
        (part / np.linalg.norm(part, axis=0).clip(1e-9)).astype(np.float32) for part in (causes, effects)
    )
    real, *by_chance = (
        np.square(causes.T @ effects[order]).max(0)
        for order in (slice(None), *shuffles(len(causes), rng, SHUFFLES // 2))
    )
    return real / np.maximum(BEYOND_SHUFFLES * np.max(by_chance, 0), LEAST_SHARE)


def whitening(values: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """(p, k) the map that gives the values (N, p) unit variance along their axes, after `floor` is added to each."""
    variances, axes = np.linalg.eigh(values.T.astype(float) @ values / max(1, len(values)))
    real = variances + floor > NEGLIGIBLE * variances.max(initial=0)
    return axes[:, real] / np.sqrt(variances[real] + floor)


def steered_directions(
    before: np.ndarray,
    after: np.ndarray,
    actions: np.ndarray,
    rng: np.random.Generator,
    floor: float = 0.0,
    caution: float = 1.3,
) -> tuple[np.ndarray, np.ndarray]:
    """The directions (p, k) of centred features (E, p) whose next value is better foretold if the action is known.

    Each has unit variance, and its gain (k,) is the share of that which the action adds. Only what two halves of the
    log agree on is a gain: they do not share their errors. It must be `caution` times what shuffled actions give.
    """
    white = whitening(np.vstack([before, after]), floor)
    causes, effects = np.column_stack([before @ white, np.ones(len(before))]), after @ white
    effects -= causes @ np.linalg.lstsq(causes, effects, rcond=None)[0]
    causes, effects = causes.astype(np.float32), effects.astype(np.float32)
    halves = np.arange(len(actions)) * STRETCHES // len(actions) % 2

    def gains(labels: np.ndarray) -> np.ndarray:
        agreed = np.zeros((white.shape[1],) * 2)
        for action in np.unique(labels):
            rows = [np.flatnonzero((labels == action) & (halves == half)) for half in (0, 1)]
            first, second = (effects[own].T @ causes[own] / max(1, len(own)) for own in rows)
            agreed += first @ second.T * sum(map(len, rows)) / len(labels)
        return (agreed + agreed.T) / 2

    by_chance = max(
        np.linalg.eigvalsh(gains(actions[order])).max(initial=0) for order in shuffles(len(actions), rng, 3)
    )
    sizes, axes = np.linalg.eigh(gains(actions))
    least = max(caution * by_chance, LEAST_GAIN)
    return (white @ axes[:, sizes > least])[:, ::-1], sizes[sizes > least][::-1]
