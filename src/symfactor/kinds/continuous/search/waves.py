"""Waves: complex functions with u(x') = exp(i ω·θ) u(x). A basis of their rates' lattice gives the circles."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from symfactor.kinds.continuous.blocks import Block, Circle, Shift, mixture, stacked
from symfactor.kinds.continuous.estimators import SAMPLE, SLIGHT, WIDEST_GAP, widest_gap
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.search.space import GOOD, POOR, ROUGH, FunctionSpace

MOST_HARMONIC = 6
GENTLE_RATE, FASTEST_RATE = 0.01, 8.0
"""In radians a typical step. Jumps of up to two full turns either way are covered."""


def follow(space: FunctionSpace, rates: np.ndarray, within: float = np.inf) -> Block | None:
    """The wave `within` a distance of the rates (n,), reached by solving in turn for the function and for its rates."""
    start = rates
    for attempt in range(6):
        # At a gentle rate the best function is the one that turns slowest: the fundamental, not a harmonic. The
        # constant would pass for a still slower one.
        functions = _functions(space, rates, constant=attempt > 0 or np.abs(rates).max() > GENTLE_RATE)
        wave = min((_at_best_rates(values, space.fitted, rates) for values in functions), key=space.error)
        previous, rates = rates, wave.rates[:, 0]
        if space.error(wave) > 1 - SLIGHT or np.linalg.norm(rates - start) > within:
            return None
        if np.linalg.norm(rates - previous) < 0.02 * min(1.0, float(np.linalg.norm(rates))):
            break
    return wave if space.error(wave) < POOR else None


def headings_among(space: FunctionSpace, waves: list[Block]) -> Iterator[Block]:
    """The good waves, as exact as they can be made, and those of which they may be harmonics.

    In small steps a harmonic gives truer rates than its fundamental does.
    """
    pure = (_purified(space, wave) for wave in space.independent(waves, []) if space.error(wave) < ROUGH)
    for wave in separated(space, [wave for wave in pure if space.error(wave) < GOOD]):
        yield wave
        for rates in wave.rates.T / np.arange(2, MOST_HARMONIC + 1)[:, None]:
            yield Circle.at(rates, np.angle(next(_functions(space, rates, constant=True)).astype(complex)))


def _purified(space: FunctionSpace, wave: Block) -> Block:
    """The wave of the one best function, if that is better. `follow` blends the near best, and slow places too."""
    for _ in range(4):
        rates = wave.rates[:, 0]
        pure = _at_best_rates(next(_functions(space, rates, constant=True)), space.fitted, rates)
        if space.error(pure) > 0.9 * space.error(wave):
            break
        wave = pure
    return wave


def _functions(space: FunctionSpace, rates: np.ndarray, constant: bool) -> Iterator[np.ndarray]:
    """(F,) the best wave at these rates, and then the blend of the near best whose size varies least."""
    turns, used = space.fitted.steps @ rates, slice(None if constant else -1)
    gains = (space.moment(np.cos(turns) - 1) - 1j * space.moment(np.sin(turns)))[used, used]
    vectors = space.best(gains, 6).conj()
    quality = np.einsum("ik,ik->k", vectors, gains @ vectors.conj()).real
    near = vectors[:, quality >= quality[0] - 0.05 * abs(quality[0])]
    functions = space.values[:, used] @ near.real + 1j * (space.values[:, used] @ near.imag)
    yield (values := functions[:, 0])
    # A wave times anything static is a wave too, and nearly so times anything slow.
    if near.shape[1] > 1:
        inverse = np.linalg.pinv(functions)
        for _ in range(20):
            values = functions @ (inverse @ np.exp(1j * np.angle(values)))
        yield values


def _at_best_rates(values: np.ndarray, moves: Moves, start: np.ndarray) -> Circle:
    """The circle of a wave (F,), at the rates that best explain its turns: by a scan, and then by Gauss–Newton."""
    values, steps = values.astype(complex), moves.steps
    products = values[moves.targets] * values[moves.sources].conj()
    rates, grid = start.copy(), np.linspace(-FASTEST_RATE, FASTEST_RATE, 65)
    few, few_steps = products[:1500], steps[:1500]
    for column in np.argsort(-np.abs(start)):
        others = few_steps @ rates - few_steps[:, column] * rates[column]
        phases = (np.angle(few) - others - grid[:, None] * few_steps[:, column]).astype(np.float32)
        agreement = np.cos(phases) @ np.abs(few)
        # Steps on a grid make far-off rates fit as well as the true one.
        rates[column] = grid[np.argmax(agreement - 0.01 * np.ptp(agreement) * np.abs(grid))]
    weighted = steps.T * np.abs(products)
    for _ in range(6):
        rates += np.linalg.lstsq(weighted @ steps, weighted @ np.sin(np.angle(products) - steps @ rates))[0]
    return Circle.at(rates, np.angle(values))


def spectral_peaks(space: FunctionSpace, column: int) -> list[np.ndarray]:
    """Rates (n,) worth following for a column whose steps are large.

    The frames' likeness rises and falls with every wave in the observation, so they are the peaks of its Fourier
    transform over θ: along the column, and in the planes and spaces that it spans with others.
    """
    steps, signal, count = space.fitted.steps[:SAMPLE], space.likeness[:SAMPLE], len(space.motion.units)
    grid = np.linspace(-FASTEST_RATE, FASTEST_RATE, 33)
    phases = np.exp(-1j * (grid[:, None] * steps.T[:, None]).astype(np.float32))
    own, others = (signal * phases[column, grid > 0]).astype(np.complex64), sorted(set(range(count)) - {column})
    peaks = []
    for partners in (chosen for size in range(3 if count <= 8 else 2) for chosen in combinations(others, size)):
        terms = own[:, None] * phases[partners[0]] if len(partners) == 2 else own
        spectrum = (terms @ phases[partners[-1]].T if partners else terms.sum(1)).real
        first, *rest = np.unravel_index(spectrum.argmax(), spectrum.shape)
        rates = np.zeros(count)
        rates[[column, *partners]] = [grid[grid > 0][first], *grid[rest]]
        if rates[list(partners)].all() and spectrum.max() > 3 * np.linalg.norm(signal):
            peaks.append((-spectrum.max(), rates.tolist()))
    return [np.array(rates) for _, rates in sorted(peaks)[:3]]


def cut_open(wave: Block, moves: Moves) -> Block:
    """The wave if it closes, and else the line that it bends."""
    rates, angles = stacked([wave])
    width, middle = widest_gap(angles[moves.sources, 0], moves.steps @ rates[:, 0])
    return wave if width < WIDEST_GAP else Shift.at(rates, (angles - 2 * np.pi * middle) % (2 * np.pi))


def with_fundamentals(space: FunctionSpace, waves: list[Block]) -> list[Block]:
    """Replace each wave that is a harmonic by its fundamental, so that the waves, best first, span the lattice."""
    waves = list(waves)
    for _ in range(4 * len(waves)):
        fractions = [(i, wave.rates / parts) for parts in (2, 3, 5) for i, wave in enumerate(waves)]
        pairs = [(i, j) for i, j in combinations(range(len(waves)), 2) if _rivals(space, waves[j], waves[i])]
        for place, rates in fractions + [(j, (waves[i].rates + waves[j].rates) / 2) for i, j in pairs]:
            gap = float(np.linalg.norm(rates - waves[place].rates))
            found = follow(space, rates[:, 0], within=0.3 * gap)
            is_there = found and np.linalg.norm(found.rates - rates) < max(0.06, space.error(found) / 3) * gap
            if found and is_there and 2 * space.error(found) < 1 + space.error(waves[place]):
                waves[place] = found
                break
        else:
            break
    return waves


def separated(space: FunctionSpace, waves: list[Block]) -> list[Block]:
    """A basis of the same lattice that is as short as pairwise reduction makes it.

    If the lattice splits between sets of columns, each vector of this basis lies in one set.
    """
    for i, j in permutations(range(len(waves)), 2):
        one, other = waves[i], waves[j]
        overlap = np.vdot(one.rates, other.rates) / np.vdot(other.rates, other.rates)
        if abs(overlap) > 0.51 and _rivals(space, other, one):
            return separated(
                space, [*waves[:i], mixture([one, other], np.array([1, -round(overlap)])), *waves[i + 1 :]]
            )
    return waves


def _rivals(space: FunctionSpace, wave: Block, other: Block) -> bool:
    """Whether a wave fits about as well as the other, or better. A poor one must never be mixed into a good one."""
    return space.error(wave) < 3 * space.error(other) + SLIGHT
