"""Which rows are resets: those that the user names, those beside a flag, timeouts at regular times, and jumps."""

import math

import numpy as np

from symfactor.data.consistency import CONVINCING, FEWEST_ROWS, Moves, Sample, joint, repeats, surprise
from symfactor.data.episodes.timeline import Timeline
from symfactor.data.notes import Notes
from symfactor.data.options import RESET_OFFSETS
from symfactor.data.text import counted

_PLACES = {0: "with a flag", 1: "after a flag", -1: "before a flag"}


def reset_rows(log: Timeline, choice: str, documented: bool, notes: Notes) -> np.ndarray:
    """(N,) the resets, by the user's `choice` or by what the log shows. A `documented` log hides none."""
    flagged = log.flags > 0
    if choice in RESET_OFFSETS:
        return _told(log.shifted(flagged, RESET_OFFSETS[choice]), choice, notes)
    resets = flagged & (not log.has_next)
    if choice.isdecimal():
        return resets | _told(log.ages(flagged) % int(choice) == 0, choice, notes)
    if choice == "jumps":
        return resets | _told(_any_jumps(log) & ~resets, choice, notes)
    if choice == "none" or documented:
        return resets
    if flagged.any():
        resets = _beside_flags(log, log.is_chained, notes)
    # A log that keeps a true final observation at any unflagged end keeps them all.
    if log.is_chained and not (log.breaks & ~flagged[: len(log.sample)]).any() and len(log.sample) > 20:
        resets = resets | _unmarked_resets(log, resets, notes)
    return resets


def _told(resets: np.ndarray, choice: str, notes: Notes) -> np.ndarray:
    notes.append(f"As --resets {choice} asks, {counted(resets.sum(), 'row')} went as resets.")
    return resets


def _beside_flags(log: Timeline, is_chained: bool, notes: Notes) -> np.ndarray:
    """Of the flagged rows, those before and those after, the ones that the rest of the log contradicts."""
    size = len(log.sample)
    flags = log.flags[:size]
    # Each flag is judged alone: some tools keep the final observation of a timeout, but not of a termination.
    kinds = [kind for kind in np.unique(flags[flags > 0]) if not is_chained or log.runs_on(flags == kind)]
    flagged = np.isin(log.flags, kinds) if log.has_next else log.flags > 0
    readings = {offset: log.shifted(flagged, offset) for offset in ((0, 1, -1) if is_chained else (0,))}
    if not flagged.any():
        return flagged
    others = ~np.any([rows[:size] for rows in readings.values()], axis=0)
    strange = log.strange
    if (states := log.sample.states) is not None:
        # An episode may end by a slip into a hole. But nothing starts in a hole, and no other row comes by it.
        strange = strange & np.isin(states[1], [states[0, 0], *np.unique(states[:, others])])
    scores = {offset: surprise(strange, rows[:size], others) for offset, rows in readings.items()}
    if not is_chained:
        # Rows in no order: only a leap tells a reset from an unusual last step.
        scores[0] *= log.sample.leaps(others)[flagged[:size]].mean() > 0.3 if others.any() else 0
    elif max(scores.values()) < CONVINCING and not log.sample.is_table(log.moves):
        # Where steps are long, no single reset stands out, but together they miss by more than other rows.
        errors = log.sample.misses(log.moves, np.arange(size), by_table=False)
        is_worse = errors > np.quantile(errors, 0.7)
        scores = {offset: surprise(is_worse, rows[:size], others) for offset, rows in readings.items()}
    best, *rest = sorted(scores, key=lambda offset: -scores[offset])
    if scores[best] < CONVINCING:
        if log.has_next and is_chained and flagged[~log.last][: size - 1].any():
            notes.warn(
                "The rows run on through the flags, and none near them looks like a reset, so all were kept. "
                "If the environment was reset there, give --resets same-step or --resets next-step."
            )
        if not (log.has_next or log.marks.has_starts) and size >= FEWEST_ROWS:
            notes.warn(
                "The steps do not show which row beside a flag is the reset, so the flagged rows were dropped. If "
                "resets come a step later or earlier, give --resets next-step or --resets previous-step."
            )
        return flagged & (not log.has_next)
    names = {offset: name for name, offset in RESET_OFFSETS.items()}
    close = [offset for offset in rest if scores[offset] > max(CONVINCING, scores[best] / 3)]
    # Something odd often ends an episode, and seldom begins one. So of two odd rows, the later is the reset.
    best, *close = sorted([best, *close], reverse=True)
    resets = readings[best]
    if close:
        notes.warn(
            f"The rows {_PLACES[best]} look like resets, and {resets.sum():,} were dropped. Those "
            f"{_PLACES[close[0]]} are odd too; if they are the resets, give --resets {names[close[0]]}."
        )
    elif log.has_next or best:
        notes.append(
            f"The rows {_PLACES[best]} lead to a fresh episode, so {resets.sum():,} were dropped as resets "
            f"(--resets {names[best]}). Another value of --resets overrules this."
        )
    return resets


def _unmarked_resets(log: Timeline, known: np.ndarray, notes: Notes) -> np.ndarray:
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
            notes.warn(
                f"One row in every {period:,} disagrees with the rest, but the world may do that, and it was "
                f"kept. If episodes time out there, give --resets {period}."
            )
            return resets
        resets, usable = timed, others
        notes.append(
            f"Nothing marks it, but one row in every {period:,} leaps where no action leads. "
            f"{counted(resets.sum(), 'row')} went as timeouts; --resets none keeps them."
        )
    if (left := _other_jumps(log.sample, log.moves, usable) & usable & _is_no_flicker(log.sample)).any():
        notes.warn(
            f"Some rows jump where no action leads, the first being row {left.argmax():,} (counted from 0). "
            "They were kept, as the world may do that. If they are resets, mark them or give --resets jumps."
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


def _any_jumps(log: Timeline) -> np.ndarray:
    """(N,) for a user who knows that every jump is a reset: to a start, or against the other rows."""
    sample, moves = Sample(log.before, log.after), Moves.of(log.all_actions[log.rows.action])
    jumps = _jumps_to_the_start(sample, moves, np.ones(len(sample), bool))
    if sample.states is None or moves.labels is None:
        return jumps | (sample.strange(moves) & _is_long(sample))
    pairs = joint(sample.states[0], moves.labels)
    return jumps | (2 * repeats(pairs, sample.states[1]) <= repeats(pairs))
