"""Lines and waves as rivals for the same directions of the action: how good each is, and which are new."""

from typing import TypeVar

import numpy as np

from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.partition import WIDEST_GAP, outside, widest_gap
from symfactor.kinds.continuous.search.lines import Line
from symfactor.kinds.continuous.search.waves import LEAST_GAIN, CircleCharacter

EXACT_GAIN = 0.998
CLEAN_GAIN = 0.99
SHARP_GAIN = 0.97
GOOD_GAIN = 0.85
ROUGH_GAIN = 0.6

Found = TypeVar("Found", Line, CircleCharacter)


def independent(candidates: list[Found], known: list[np.ndarray]) -> list[Found]:
    """The best candidates whose rates lie outside the span of the known ones and of one another."""
    kept: list[Found] = []
    # A high harmonic moves so far that even a large error is a small share, so the error itself counts too.
    for candidate in sorted(candidates, key=lambda one: (1 - one.gain) * min(1.0, float(np.linalg.norm(one.rates)))):
        if candidate.gain > LEAST_GAIN and is_new(candidate, [*known, *(other.rates for other in kept)]):
            kept.append(candidate)
    return kept


def is_new(candidate: Line | CircleCharacter, known: list[np.ndarray]) -> bool:
    """Whether its rates leave the span of the known ones by more than its own error."""
    return outside(candidate.rates, known) > max(0.1, np.sqrt(max(0.0, 1 - candidate.gain)))


def cut_open(wave: CircleCharacter, moves: Moves, held: Moves) -> Line | CircleCharacter:
    """The wave if it closes, and else the line that it bends."""
    width, middle = widest_gap(wave.angles[moves.sources], moves.steps @ wave.rates)
    if width < WIDEST_GAP:
        return wave
    return Line.scored(wave.rates, (wave.angles - 2 * np.pi * middle) % (2 * np.pi), moves, held)
