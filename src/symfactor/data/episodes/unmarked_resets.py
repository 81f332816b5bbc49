"""Resets that nothing marks: timeouts at regular times, and jumps to a start."""

import math

import numpy as np

from symfactor.data.consistency import CONVINCING, Moves, Sample, joint, repeats, surprise
from symfactor.data.episodes.timeline import Timeline
from symfactor.data.notes import Caution
from symfactor.data.text import counted


def unmarked_resets(log: Timeline, known: np.ndarray, notes: list[str]) -> np.ndarray:
    """(N,) the timeouts among the rows that are not `known` (N,) to be resets. Other jumps stay, and are named."""
    size, resets = len(log.sample), np.zeros(len(known), bool)
    usable = ~known[:size]
    if not (log.strange & usable).any():
        return resets
    ages = log.ages(known if known.any() else log.flags > 0)
    if not log.marks.has_timeouts and (timeouts := _timeouts(log, ages[:size], usable)):
        period, phase = timeouts
        timed = (ages % period == phase) & ~known
        others = usable & ~timed[:size]
        leaps = log.sample.leaps(others)
        is_leap = leaps[timed[:size]].mean() >= 0.2 and surprise(leaps, timed[:size], others) >= CONVINCING
        if not is_leap or log.sample.obeys(log.moves, timed[:size], others):
            notes.append(
                Caution(
                    f"One row in every {period:,} disagrees with the rest, but the world may do that, and it was "
                    f"kept. If episodes time out there, give --resets {period}."
                )
            )
            return resets
        resets, usable = timed, others
        notes.append(
            f"Nothing marks it, but one row in every {period:,} leaps where no action leads. "
            f"{counted(resets.sum(), 'row')} went as timeouts; --resets none keeps them."
        )
    if (left := _other_jumps(log.sample, log.moves, usable) & usable & _is_no_flicker(log.sample)).any():
        notes.append(
            Caution(
                f"Some rows jump where no action leads, the first being row {left.argmax():,} (counted from 0). "
                "They were kept, as the world may do that. If they are resets, mark them or give --resets jumps."
            )
        )
    return resets


def _timeouts(log: Timeline, ages: np.ndarray, usable: np.ndarray) -> tuple[int, int] | None:
    """The period and the phase at which strange rows recur, if they do."""
    strange = log.strange & usable
    by_age = np.bincount(ages, strange - strange[usable].mean() * usable)
    echoes = np.fft.irfft(np.abs(np.fft.rfft(by_age, 2 * len(by_age))) ** 2)[: len(by_age)]
    longest = np.sort(ages[np.argsort(-log.sample.step_lengths * strange)[:8]])
    lags = np.r_[np.argsort(-echoes[2:])[:12] + 2, np.argsort(-by_age)[:3], np.diff(longest, prepend=0)]
    best, found = 0.0, None
    for period in sorted({lag // parts for lag in lags.tolist() for parts in range(1, 9) if lag % parts == 0} - {0, 1}):
        phases = ages % period
        for phase in {0, int(np.bincount(phases, strange).argmax())}:
            suspects = (phases == phase) & usable
            if strange[suspects].sum() < 2 + bool(phase) or not _are_all_odd(log, suspects, usable):
                continue
            # Each period and phase that might have been tried is a chance to be fooled.
            score = surprise(strange, suspects, usable & ~suspects) - math.log(len(ages)) * (1 + bool(phase))
            if score > max(best, CONVINCING / 2):
                best, found = score, (period, phase)
    return found


def _are_all_odd(log: Timeline, suspects: np.ndarray, usable: np.ndarray) -> bool:
    """Whether as few `suspects` (n,) look like true steps as chance allows. An end at a goal would shift the clock."""
    states, labels = log.sample.states, log.moves.labels
    if states is None or labels is None:
        return bool(log.strange[suspects].mean() >= 0.6)
    steps = joint(states[0], labels, states[1])
    is_borne_out = np.bincount(steps, usable & ~suspects)[steps[suspects]] > 0
    outcomes = (steps.max() + 1 - suspects.sum()) / (joint(states[0], labels).max() + 1)
    return bool(is_borne_out.mean() <= 0.2 + 1.5 * max(1, outcomes) / (states.max() + 1))


def _jumps_to_the_start(sample: Sample, moves: Moves, usable: np.ndarray) -> np.ndarray:
    """(n,) the rows that jump to a start. A portal or a fall looks just like a reset."""
    if sample.states is None or moves.labels is None:
        return _leaps_to_one_place(sample, moves, usable)
    sources, targets = sample.states
    # Known resets are no evidence of what an action does.
    pairs = np.where(usable, joint(sources, moves.labels) + 1, 0)
    tried, alike = repeats(pairs), repeats(pairs, targets)
    # A start is entered from more states than there are actions.
    first = np.unique(joint(pairs, targets), return_index=True)[1]
    first = first[usable[first] & (sources[first] != targets[first])]
    entries = repeats(targets[first], moves.labels[first])
    surplus = np.bincount(targets[first], 1 - 1 / entries, minlength=sample.states.max() + 1)
    is_start = surplus >= max(3, surplus.max(initial=0) / 4)
    is_start[sources[0]] |= surplus[sources[0]] >= 1.5
    arrives = is_start[targets] & usable
    # Where moves merge everywhere, as in a random graph, a start must stand out from a Poisson count of merges.
    own, usual = max(surplus[sources[0]], 1), (surplus.sum() - surplus[sources[0]] + 1) / len(surplus)
    stands_out = own > usual and own * math.log(own / usual) - own + usual > CONVINCING / 2
    if not (is_start[sources[0]] and stands_out) or is_start.mean() > 0.25:
        return np.zeros(len(sample), bool)
    is_usual = (2 * alike > tried) & ((alike > 1) | (sources == targets))
    moving = arrives & is_usual & (sources != targets)
    # One action takes several states there, as off a cliff.
    teleports = moving & (repeats(np.where(moving, joint(targets, moves.labels) + 1, 0)) > alike)
    leaps = arrives & ~is_usual & sample.leaps(usable & ~arrives)
    leaves = usable & is_start[sources]
    return (leaps & (tried > alike)) | _one_way(leaps | teleports, leaves, sample.states, moves.labels)


def _one_way(arrives: np.ndarray, leaves: np.ndarray, states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,) the rows that arrive at a start from states that it never leads to, unless its untried actions might.

    A diagonal that slides along the walls also enters a corner from several cells, but a step leads back to each.
    """
    sources, targets = states
    one_way = arrives & ~np.isin(sources, targets[leaves])
    return one_way & (len(np.unique(sources[one_way])) > len(np.setdiff1d(labels, labels[leaves])))


def _leaps_to_one_place(sample: Sample, moves: Moves, usable: np.ndarray) -> np.ndarray:
    """The same where states do not repeat: long strange steps from far apart that end near the first frame."""
    strange, (here, there) = sample.strange(moves) & usable, sample.points
    leaps = strange & _is_long(sample) & _is_no_flicker(sample)
    if leaps.sum() >= 3:
        start = np.median(there[leaps], axis=0)
        radius = np.median(np.square(there[leaps] - start).sum(1))
        scatter = np.median(np.square(here[leaps] - np.median(here[leaps], axis=0)).sum(1))
        reach = 9 * radius + 1e-9
        if radius < 0.1 * scatter and np.square(here[0] - start).sum() <= reach:
            return strange & (np.square(there - start).sum(1) <= reach)
    return np.zeros(len(sample), bool)


def _is_no_flicker(sample: Sample) -> np.ndarray:
    """(n,) the steps that go further than a sensor at rest flickers, which is always back to its first frame."""
    return sample.step_lengths > sample.points[0].var(0).sum() / 100


def _is_long(sample: Sample) -> np.ndarray:
    """(n,) the steps that are far longer than most."""
    return sample.step_lengths > 3 * np.quantile(sample.step_lengths, 0.75)


def _other_jumps(sample: Sample, moves: Moves, usable: np.ndarray) -> np.ndarray:
    """(n,) the jumps to a start, and the rows that alone go where they do while their move goes elsewhere in others."""
    jumps = _jumps_to_the_start(sample, moves, usable)
    if sample.states is None or moves.labels is None:
        return jumps
    pairs, targets = np.where(usable, joint(sample.states[0], moves.labels) + 1, 0), sample.states[1]
    alike, tried = repeats(pairs, targets), repeats(pairs)
    if not (again := usable & (tried > 1)).any():
        return jumps
    differs = np.mean((tried - alike)[again] / (tried[again] - 1))
    # If two tries of a move end apart nearly as often as any two rows do, no action leads anywhere in particular.
    if differs > 0.9 * (1 - repeats(targets).mean() / len(sample)):
        return np.zeros(len(sample), bool)
    # Where moves have several outcomes, one is often alone by chance, unless the move was tried many times.
    is_telling = (differs < 0.2) | (differs ** (tried - 1) * len(sample) < math.exp(-CONVINCING))
    return jumps | ((alike < tried) & sample.leaps(usable) & is_telling)


def any_jumps(log: Timeline) -> np.ndarray:
    """(N,) for a user who knows that every jump is a reset: to a start, or against the other rows."""
    sample, moves = Sample(log.before, log.after), Moves.of(log.all_actions[log.rows.action])
    jumps = _jumps_to_the_start(sample, moves, np.ones(len(sample), bool))
    if sample.states is None or moves.labels is None:
        return jumps | (sample.strange(moves) & _is_long(sample))
    pairs = joint(sample.states[0], moves.labels)
    return jumps | (2 * repeats(pairs, sample.states[1]) <= repeats(pairs))
