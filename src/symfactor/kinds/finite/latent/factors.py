"""The factors of a learnt latent: each one's block falls into clusters, and its actions permute them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations

import numpy as np
from scipy.linalg import eigh

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.orbits import close_orbit
from symfactor.algebra.product import FactorTable, Product, group_means, share_points, split_finest
from symfactor.core.neighbours import cuts_at_gaps, k_means, square_distances
from symfactor.core.record import Evidence
from symfactor.core.statistics import within
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.discovery.distance import action_distances
from symfactor.kinds.finite.latent.blocking import TOLERANCES, Blocking
from symfactor.kinds.finite.latent.closure import FEW_DIRECTIONS, ClosedLatent, best_directions, closed_latent
from symfactor.kinds.finite.table import too_large

MOST_ERRORS = (0.25, 0.02)
"""Shares of a direction's variance that the matrices may miss, tried after the widest gap in the errors."""
SAMPLES = (600, 3000)
CLEAN, BLURRED, LEAST_AGREEMENT = 0.95, 0.8, 0.1
"""Shares of transitions that must agree with a factor's clusters, with its orbit instead, and with all factors."""
SHARP_ENOUGH = 0.975
MOST_ORBIT = 400


@dataclass(frozen=True, eq=False)
class LatentReading:
    """A product with a state for each of F frames, and `statics` (F, s) that vary freely and that no action changes.

    `agreement` is the share of the transitions that agree with a factor's table, as a geometric mean.
    """

    product: Product
    statics: np.ndarray
    agreement: float
    evidence: Callable[[], Evidence]

    @property
    def rank(self) -> tuple[float, float]:
        """A reading that tells more states apart is better, and then one that more transitions agree with."""
        return round(float(np.log(self.product.sizes).sum()), 6), self.agreement


def best_latent(latents: Iterable[np.ndarray], data: TrainingData, *, has_statics: bool) -> LatentReading | None:
    """The best product that these latents (F, d) show at any precision. Once one is sharp, no later latent is made."""
    best = None
    for one in latents:
        data.context.announce("Step 2, finding the factors")
        rng = data.context.rng("clusters")
        # Where the given groups give nothing, the judge tells the user what the log says instead.
        for groups in [None] if data.groups is None else [data.groups, None]:
            reading = _best_reading(one, has_statics, data.train, groups, rng)
            if reading and reading.product.parts:
                if too_large(reading.product, data.labels):
                    return reading
                best = reading if best is None or reading.rank >= best.rank else best
                break
        if best and best.agreement > SHARP_ENOUGH:
            break
    return best


def _best_reading(
    latents: np.ndarray, has_statics: bool, graph: FrameGraph, groups: Partition | None, rng: np.random.Generator
) -> LatentReading | None:
    best, best_dim, tried, is_complete = None, 0, {0}, False
    others = (closed_latent(latents, graph, most) for most in MOST_ERRORS)
    for closed in chain([best_directions(latents, graph)], others):
        # The best directions may be a dial's second harmonic, which shows only half of its points.
        if closed.dim in tried or (is_complete and not best_dim < closed.dim <= FEW_DIRECTIONS):
            continue
        for tolerance in TOLERANCES:
            if tolerance**2 < np.trace(closed.errors) / closed.dim / 4 and tolerance != TOLERANCES[0]:
                break
            blocking = Blocking(closed, tolerance)
            parts = blocking.partition() if groups is None else groups
            reading = _read(has_statics, blocking, parts, graph, rng, groups is None)
            if reading and (best is None or reading.rank > best.rank):
                best, best_dim = reading, closed.dim
                is_complete = sum(map(len, reading.product.parts)) == len(graph.labels)
            if is_complete:
                break
        tried.add(closed.dim)
    return best


def _read(
    has_statics: bool,
    blocking: Blocking,
    parts: Partition,
    graph: FrameGraph,
    rng: np.random.Generator,
    may_regroup: bool,
) -> LatentReading | None:
    found = []
    for number, part in enumerate(parts):
        if (factor := _factor(blocking.block(parts, [number]), part, graph, rng)) is None:
            return None
        found.append(factor)
    if may_regroup and (pair := _hidden_tie(blocking, parts, found)):
        rest = [part for number, part in enumerate(parts) if number not in pair]
        return _read(has_statics, blocking, sorted([*rest, sorted(parts[pair[0]] + parts[pair[1]])]), graph, rng, True)
    statics = blocking.block(parts, [])[:, : None if has_statics else 0]
    orbits = np.zeros(graph.frame_count, np.int64)
    if statics.size and (discrete := _factor(statics, [], graph, rng)) and _tight(statics, discrete[1], 0.02):
        orbits, statics = discrete[1], statics[:, :0]
    coordinates = np.array([points for _, points in found], np.int64).reshape(len(found), graph.frame_count).T
    product = Product([table for table, _ in found], coordinates, orbits)
    product = share_points(split_finest(product) if may_regroup else product, blocking.closed.latents)
    agreeing = float(product.agrees(product.labels, graph.sources, graph.actions, graph.targets).mean())
    if agreeing < LEAST_AGREEMENT:
        return None
    agreement = agreeing ** (1 / max(1, len(product.factors)))
    return LatentReading(product, statics / statics.std(0), agreement, partial(_evidence, blocking.closed))


def _evidence(closed: ClosedLatent) -> Evidence:
    sample = np.pad(closed.latents[:512], ((0, 0), (0, 1)), constant_values=1) / np.sqrt(closed.dim)
    return Evidence(
        distances=action_distances(closed.matrices, sample),
        entangled=closed.matrices[:, :-1, :-1].astype(np.float32),
        entangled_basis="step 1's latent",
    )


def _factor(
    block: np.ndarray, actions: list[int], graph: FrameGraph, rng: np.random.Generator
) -> tuple[FactorTable, np.ndarray] | None:
    """The finest clustering (F,) of a block (F, b) that these actions permute and the others keep, with its table."""
    for size in SAMPLES if block.size else ():
        sample = block[rng.permutation(len(block))[:size]].astype(np.float64)
        # Stragglers between clusters would chain them together.
        crowding = np.partition(square_distances(sample, sample), min(3, len(sample) - 1), axis=1)[:, :4].max(1)
        sample = sample[crowding <= np.quantile(crowding, 0.85)]
        for groups, *_ in cuts_at_gaps(sample):
            if groups.max() > len(sample) / 4 or (block.shape[1] == 1 and actions and groups.max() > 8):
                continue
            points = k_means(block, group_means(sample, groups), 2)
            if (table := _majority_table(points, actions, graph, CLEAN)) is not None:
                return FactorTable(actions, table), points
        if size == SAMPLES[0] and actions and (centres := _orbit_centres(block, sample, actions, graph)) is not None:
            points = k_means(block, centres, 2)
            if (table := _majority_table(points, actions, graph, BLURRED)) is not None:
                return FactorTable(actions, table), points
    return None


def _orbit_centres(block: np.ndarray, starts: np.ndarray, actions: list[int], graph: FrameGraph) -> np.ndarray | None:
    """Where clusters run into each other: the orbit under the block's matrices that lies closest to the frames."""
    sample, logged = block[:: len(block) // 4000 + 1], graph.actions
    root = np.linalg.cholesky(np.atleast_2d(np.cov(sample.T)) + 1e-9 * np.eye(block.shape[1]))
    white = block @ np.linalg.inv(root).T
    # The nearest rotation to each action's cross-covariance, which errors shrink but do not turn.
    crosses = [white[graph.targets[logged == a]].T @ white[graph.sources[logged == a]] for a in actions]
    left, _, right = np.linalg.svd(np.stack(crosses))
    matrices, orbits = left @ right, []
    for start in starts[: min(12, 3 * block.shape[1] ** 2)] @ np.linalg.inv(root).T:
        steps = np.linalg.norm(matrices @ start - start, axis=1)
        if (orbit := close_orbit(matrices, start, MOST_ORBIT, 0.4 * steps.min())) is None:
            return None
        points = k_means(sample, orbit[0] @ root.T, 4)
        centres = group_means(sample, points)
        orbits.append((len(orbit[0]), np.square(sample - centres[points]).mean(), centres))
    return min(orbits, key=lambda orbit: orbit[:2])[2]


def _majority_table(points: np.ndarray, actions: list[int], graph: FrameGraph, share: float) -> np.ndarray | None:
    """(len(actions), n) if this share of the transitions agree on a permutation for each action."""
    n, logged = int(points.max()) + 1, graph.actions
    before, after = points[graph.sources], points[graph.targets]
    own = np.isin(logged, actions)
    if (before != after)[~own].sum() > (1 - share) * (~own).sum():
        return None
    places = np.searchsorted(actions, logged[own]) * n + before[own]
    steps, votes = np.unique(places * n + after[own], return_counts=True)
    order = np.argsort(votes, kind="stable")
    table = np.full((len(actions), n), -1)
    table.flat[steps[order] // n] = steps[order] % n
    agreeing = (table.flat[places] == after[own]).sum()
    for row in table:
        # One entry that the log does not show is forced.
        if (row == -1).sum() == 1 and len(unused := np.setdiff1d(np.arange(n), row)) == 1:
            row[row == -1] = unused
    permutes = (np.sort(table, axis=1) == np.arange(n)).all()
    return table if permutes and agreeing >= share * own.sum() else None


def _hidden_tie(
    blocking: Blocking, parts: Partition, found: list[tuple[FactorTable, np.ndarray]]
) -> tuple[int, int] | None:
    """Two parts that jointly move something which their own coordinates do not determine."""
    widths = [blocking.directions(parts, [number]).shape[1] for number in range(len(parts))]
    if sum(widths) + blocking.directions(parts, []).shape[1] >= blocking.closed.dim:
        return None
    for first, second in combinations(range(len(parts)), 2):
        if blocking.directions(parts, [first, second]).shape[1] > widths[first] + widths[second]:
            joint = found[first][1] * found[second][0].points + found[second][1]
            if not _tight(blocking.block(parts, [first, second]), joint, 0.6):
                return first, second
    return None


def _tight(values: np.ndarray, groups: np.ndarray, most: float) -> bool:
    """Whether the groups (F,) leave at most this share of the variance in every direction of the values (F, b)."""
    left = within(values, groups).astype(np.float64)
    total = np.atleast_2d(np.cov(values.T, bias=True))
    return bool(eigh(left.T @ left / len(values), total, eigvals_only=True)[-1] <= most)
