"""Waves: complex functions with u(x') = exp(i ω·θ) u(x). A basis of their rates' lattice gives the circles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.search.space import FunctionSpace

LEAST_GAIN = 0.3
GENTLE_RATE = 0.01
FASTEST_RATE = 8.0
"""In radians a typical step: jumps of up to two full turns either way are covered."""
LADDER = [0.1, 0.3, *np.arange(0.8, FASTEST_RATE, 0.8)]
MOST_HARMONIC = 6


@dataclass(frozen=True)
class CircleCharacter:
    """The rates (n,), each frame's angle (F,), and the gain on held-out transitions."""

    rates: np.ndarray
    angles: np.ndarray
    gain: float

    def rivals(self, other: "CircleCharacter") -> bool:
        """Whether it fits about as well as the other, or better. A poor wave must never be mixed into a good one."""
        return 1 - self.gain < 3 * (1 - other.gain) + 0.1


def follow(space: FunctionSpace, rates: np.ndarray, within: float = np.inf) -> CircleCharacter | None:
    """The wave `within` a distance of the rates (n,), reached by solving in turn for the function and for its rates."""
    fitted, held, start = space.fitted, space.held, rates
    for attempt in range(6):
        # At a gentle rate the best function is the one that turns slowest: the fundamental, not a harmonic. The
        # constant would pass for a still slower one.
        values = _function(space, rates, constant=attempt > 0 or np.abs(rates).max() > GENTLE_RATE)
        previous, rates = rates, _rates(values[fitted.targets] * values[fitted.sources].conj(), fitted.steps, rates)
        gain = _gain(held, values, rates)
        if gain < LEAST_GAIN / 3 or np.linalg.norm(rates - start) > within:
            return None
        if np.linalg.norm(rates - previous) < 0.02 * min(1.0, float(np.linalg.norm(rates))):
            break
    return CircleCharacter(rates, np.angle(values), gain) if gain > LEAST_GAIN else None


def purified(space: FunctionSpace, wave: CircleCharacter) -> CircleCharacter:
    """The wave of the one best function, if that is better. `follow` blends the near best, and slow places too."""
    fitted = space.fitted
    for _ in range(0 if wave.gain > 0.999 else 4):
        values = np.exp(1j * np.angle(_function(space, wave.rates, constant=True, within=0.0)))
        rates = _rates(values[fitted.targets] * values[fitted.sources].conj(), fitted.steps, wave.rates)
        if 1 - (gain := _gain(space.held, values, rates)) > 0.9 * (1 - wave.gain):
            break
        wave = CircleCharacter(rates, np.angle(values), gain)
    return wave


def subharmonics(space: FunctionSpace, wave: CircleCharacter) -> Iterator[CircleCharacter]:
    """The best waves at fractions of its rates. In small steps a harmonic gives truer rates than a fundamental does."""
    for order in range(2, MOST_HARMONIC + 1):
        values = np.exp(1j * np.angle(_function(space, wave.rates / order, constant=True, within=0.0)))
        yield CircleCharacter(wave.rates / order, np.angle(values), _gain(space.held, values, wave.rates / order))


def _function(space: FunctionSpace, rates: np.ndarray, constant: bool, within: float = 0.05) -> np.ndarray:
    """(F,) the best wave at these rates, made of the functions whose gains lie `within` a share of the best."""
    turns = space.fitted.steps @ rates
    used = slice(None if constant else -1)
    gains = (space.moment(np.cos(turns) - 1) - 1j * space.moment(np.sin(turns)))[used, used]
    vectors = space.best(gains, 6).conj()
    quality = np.einsum("ik,ik->k", vectors, gains @ vectors.conj()).real
    near = vectors[:, quality >= quality[0] - within * abs(quality[0])]
    functions = space.values[:, used] @ near.real + 1j * (space.values[:, used] @ near.imag)
    # A wave times anything static is a wave too. Of those, take the one whose size varies least.
    values, inverse = functions[:, 0], np.linalg.pinv(functions)
    for _ in range(20 if near.shape[1] > 1 else 0):
        values = functions @ (inverse @ np.exp(1j * np.angle(values)))
    return values.astype(complex)


def _rates(products: np.ndarray, steps: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The rates that best explain the phases of u(x') ū(x): a scan along each column, then Gauss–Newton."""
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
        missed = np.sin(np.angle(products) - steps @ rates)
        rates += np.linalg.lstsq(weighted @ steps, weighted @ missed)[0]
    return rates


def spectral_peaks(column: int, moves: Moves, likeness: np.ndarray) -> Iterator[np.ndarray]:
    """Rates worth following for a column whose steps are large, given how alike (E,) each transition's frames are.

    Likeness rises and falls with every wave in the observation, so they are the peaks of its Fourier transform over
    θ: along the column, and in the planes and spaces that it spans with others.
    """
    steps, count = moves.steps[:4000], moves.steps.shape[1]
    signal = likeness[:4000] - likeness[:4000].mean()
    grid = np.linspace(-FASTEST_RATE, FASTEST_RATE, 33)
    own_grid, own = grid[17:], signal * np.exp(-1j * grid[17:, None] * steps[:, column])
    others = [other for other in range(count) if other != column]
    phases = {other: np.exp(-1j * grid[:, None] * steps[:, other]).astype(np.complex64) for other in others}
    peaks = []
    for partners in (chosen for size in range(3 if count <= 8 else 2) for chosen in combinations(others, size)):
        terms = own.astype(np.complex64)
        if len(partners) == 2:
            terms = terms[:, None] * phases[partners[0]]
        spectrum = (terms @ phases[partners[-1]].T if partners else terms.sum(1)).real
        first, *rest = np.unravel_index(spectrum.argmax(), spectrum.shape)
        rates = np.zeros(count)
        rates[[column, *partners]] = [own_grid[first], *grid[rest]]
        if rates[list(partners)].all() and spectrum.max() > 3 * np.linalg.norm(signal):
            peaks.append((-spectrum.max(), rates.tolist()))
    yield from (np.array(rates) for _, rates in sorted(peaks)[:3])


def with_fundamentals(space: FunctionSpace, waves: list[CircleCharacter]) -> list[CircleCharacter]:
    """Replace each wave that is a harmonic by its fundamental, so that the waves, best first, span the lattice."""
    waves = list(waves)
    for _ in range(4 * len(waves)):
        fractions = [(i, waves[i].rates / parts) for parts in (2, 3, 5) for i in range(len(waves))]
        pairs = [(i, j) for i, j in combinations(range(len(waves)), 2) if waves[j].rivals(waves[i])]
        fractions += [(j, (waves[i].rates + waves[j].rates) / 2) for i, j in pairs]
        for place, rates in fractions:
            gap = float(np.linalg.norm(rates - waves[place].rates))
            found = follow(space, rates, within=0.3 * gap)
            if (
                found
                and found.gain > 0.5 * waves[place].gain
                and np.linalg.norm(found.rates - rates) < max(0.06, (1 - found.gain) / 3) * gap
            ):
                waves[place] = found
                break
        else:
            break
    return waves


def separated(waves: list[CircleCharacter], held: Moves) -> list[CircleCharacter]:
    """A basis of the same lattice that is as short as pairwise reduction makes it.

    If the lattice splits between sets of columns, each vector of this basis lies in one set.
    """
    waves, changed = list(waves), True
    while changed:
        changed = False
        for i, j in np.ndindex(len(waves), len(waves)):
            one, other = waves[i], waves[j]
            overlap = one.rates @ other.rates / (other.rates @ other.rates)
            if i != j and abs(overlap) > 0.51 and other.rivals(one):
                times, changed = round(overlap), True
                rates, values = one.rates - times * other.rates, np.exp(1j * (one.angles - times * other.angles))
                # The other's motion may have flattered it, so what remains is scored anew.
                waves[i] = CircleCharacter(rates, np.angle(values), _gain(held, values, rates))
    return waves


def _gain(moves: Moves, values: np.ndarray, rates: np.ndarray) -> float:
    return moves.r_squared(values, values[moves.sources] * np.exp(1j * moves.steps @ rates))
