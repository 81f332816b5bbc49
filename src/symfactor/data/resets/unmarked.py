"""Resets that nothing marks: timeouts at regular times, and jumps to a start."""

import math

import numpy as np

from symfactor.data.consistency import CONVINCING, Moves, Sample, joint, repeats, surprise
from symfactor.data.notes import Caution
from symfactor.data.resets.timeline import Timeline
from symfactor.data.text import counted

_KEEP = "--resets none keeps them."


def unmarked_resets(log: Timeline, known: np.ndarray, notes: list[str]) -> np.ndarray:
    """(N,) the timeouts, or else the jumps to a start, among the rows that are not `known` (N,) to be resets."""
    size, resets = len(log.sample), np.zeros(len(known), bool)
    usable = ~known[:size]
    if not (log.strange & usable).any():
        return resets
    ends = known if known.any() else log.flags > 0
    ages = log.ages(ends)
    if timeouts := _timeouts(log, ages[:size], usable):
        period, phase = timeouts
        timed = (ages % period == phase) & ~known
        others = usable & ~timed[:size]
        leaps = log.sample.leaps(others)
        if leaps[timed[:size]].mean() < 0.2 or surprise(leaps, timed[:size], others) < CONVINCING:
            notes.append(
                Caution(
                    f"One row in every {period:,} disagrees with the rest, but could be a wall or a slip, and was "
                    f"kept. If episodes time out there, give --resets {period}."
                )
            )
            return resets
        resets = timed
        notes.append(
            f"Nothing marks it, but one row in every {period:,} leaps where no action leads. "
            f"{counted(resets.sum(), 'row')} went as timeouts; {_KEEP}"
        )
    # A log that marks the ends of its episodes would have marked these.
    elif not (ends.any() or log.last[:-1].any()) and _jumps_to_the_start(log.sample, log.moves, usable)[1]:
        whole = (
            (log.sample, log.moves) if size == len(known) else (Sample(log.before, log.after), Moves.of(log.actions))
        )
        resets = _jumps_to_the_start(*whole, ~known)[0]
        notes.append(
            f"Nothing marks them, but rows jump to a start from all over, whatever the action. "
            f"{counted(resets.sum(), 'row')} went as resets; {_KEEP}"
        )
    usable = usable & ~resets[:size]
    left = (_jumps_to_the_start(log.sample, log.moves, usable)[0] | _lone_leaps(log.sample, log.moves, usable)) & usable
    if left.any():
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


def _jumps_to_the_start(sample: Sample, moves: Moves, usable: np.ndarray) -> tuple[np.ndarray, bool]:
    """(n,) the rows that jump to a start, and whether they can only be resets."""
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
    if not is_start[sources[0]] or is_start.mean() > 0.25:
        return np.zeros(len(sample), bool), False
    is_terminal = np.bincount(sources, usable & (~arrives | (sources == targets)))[sources] == 0
    is_terminal &= usable & (np.bincount(sources, usable)[sources] > tried + 1)
    is_usual = (2 * alike > tried) & ((alike > 1) | (sources == targets))
    contradicted = arrives & ~is_terminal & ~is_usual & (tried > alike)
    moving = arrives & is_usual & ~is_terminal & (sources != targets)
    teleports = moving & (repeats(np.where(moving, joint(targets, moves.labels) + 1, 0)) > alike)
    # A jump that was tried only once is a reset, unless the world is seen to make such jumps itself.
    jumps = is_terminal | contradicted | (arrives & ~is_usual & ~teleports.any())
    others = usable & ~arrives
    elsewhere = np.where(others, pairs + 1, 0)
    slips = (repeats(elsewhere, targets) < repeats(elsewhere))[others].any()
    if not slips and _falls_anywhere(sources, contradicted):
        return jumps, True
    if is_terminal.any():
        return is_terminal if slips else jumps & ~contradicted, True
    leaps, leaves = jumps & sample.leaps(others), usable & is_start[sources]
    return (leaps & contradicted) | _one_way(leaps | teleports, leaves, sample.states, moves.labels), False


def _one_way(arrives: np.ndarray, leaves: np.ndarray, states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,) the rows that arrive at a start from states that it never leads to, unless its untried actions might.

    A diagonal that slides along the walls also enters a corner from several cells, but a step leads back to each.
    """
    sources, targets = states
    one_way = arrives & ~np.isin(sources, targets[leaves])
    return one_way & (len(np.unique(sources[one_way])) > len(np.setdiff1d(labels, labels[leaves])))


def _falls_anywhere(sources: np.ndarray, jumps: np.ndarray) -> bool:
    """A trap springs in its own places. A reset by the clock is no likelier where another was seen."""
    again, visits = np.bincount(sources, jumps)[sources[jumps]] - 1, repeats(sources)[jumps] - 1
    return len(np.unique(sources[jumps])) >= 3 and again.sum() <= 3 * jumps.mean() * visits.sum()


def _leaps_to_one_place(sample: Sample, moves: Moves, usable: np.ndarray) -> tuple[np.ndarray, bool]:
    """The same where states do not repeat: long strange steps from far apart that end near the first frame."""
    strange, (here, there) = sample.strange(moves) & usable, sample.points
    leaps = strange & _is_long(sample)
    if leaps.sum() >= 3:
        start = np.median(there[leaps], axis=0)
        radius = np.median(np.square(there[leaps] - start).sum(1))
        scatter = np.median(np.square(here[leaps] - np.median(here[leaps], axis=0)).sum(1))
        reach = 9 * radius + 1e-9
        if radius < 0.1 * scatter and np.square(here[0] - start).sum() <= reach:
            return strange & (np.square(there - start).sum(1) <= reach), True
    return np.zeros(len(sample), bool), False


def _is_long(sample: Sample) -> np.ndarray:
    """(n,) the steps that are far longer than most."""
    return sample.step_lengths > 3 * np.quantile(sample.step_lengths, 0.75)


def _lone_leaps(sample: Sample, moves: Moves, usable: np.ndarray) -> np.ndarray:
    """(n,) the rows that alone go where they do, while others with their state and action go elsewhere."""
    if sample.states is None or moves.labels is None:
        return np.zeros(len(sample), bool)
    pairs = np.where(usable, joint(sample.states[0], moves.labels) + 1, 0)
    alike = repeats(pairs, sample.states[1])
    forks = usable & (alike < repeats(pairs))
    # Where most actions have several outcomes, a rare one is just that.
    is_telling = (np.bincount(pairs, alike > 2)[pairs] > 0) | (forks.mean() < 0.25)
    return forks & sample.leaps(usable) & is_telling


def any_jumps(log: Timeline) -> np.ndarray:
    """(N,) for a user who knows that every jump is a reset: to a start, or against the other rows."""
    sample, moves = Sample(log.before, log.after), Moves.of(log.actions)
    jumps = _jumps_to_the_start(sample, moves, np.ones(len(sample), bool))[0]
    if sample.states is None or moves.labels is None:
        return jumps | (sample.strange(moves) & _is_long(sample))
    pairs = joint(sample.states[0], moves.labels)
    return jumps | (2 * repeats(pairs, sample.states[1]) <= repeats(pairs))
