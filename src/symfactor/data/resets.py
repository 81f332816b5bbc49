"""Which rows are no transitions, because the environment was reset between their two observations.

Dropping a true row could turn a world with a flaw into a verified one. So a row goes only for where it stands: beside
a flag, at a timeout, or on its way to the start. Walls and slips stay.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.data.consistency import Moves, Sample, joint, repeats, surprise
from symfactor.data.notes import Caution, counted
from symfactor.data.options import RESET_OFFSETS
from symfactor.data.rows import Rows

_CONVINCING = 6.0
"""The surprise, in nats, from which a reading is believed."""
_CHAINED = 0.9
"""In a log that runs on through its resets, at least this share of rows start where the one before ended."""
_KEEP = "--resets none keeps them."
_PLACES = {0: "with a flag", 1: "after a flag", -1: "before a flag"}


@dataclass(frozen=True)
class Run:
    """A log's N transitions in the order of time.

    Attributes:
        last: (N,) whether the next row belongs to another environment or episode.
        flags: (N,) 0, or a number for the combination of flags that a row has.
        has_next: whether the next observations were logged, and so may be true final ones.
    """

    before: Rows
    actions: np.ndarray
    after: Rows
    last: np.ndarray
    flags: np.ndarray
    has_next: bool

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.before, self.after)

    @cached_property
    def moves(self) -> Moves:
        return Moves.of(self.actions[: len(self.sample)])

    @cached_property
    def strange(self) -> np.ndarray:
        return self.sample.strange(self.moves)

    @cached_property
    def breaks(self) -> np.ndarray:
        """(n,) whether the next row of the same environment starts elsewhere, so that this one's outcome is true."""
        if not self.has_next:
            return np.zeros(len(self.sample), bool)
        return self.gaps & ~self.last[: len(self.sample)]

    @cached_property
    def gaps(self) -> np.ndarray:
        """(n,) whether the next row starts elsewhere, whichever episode it belongs to."""
        frames = self.sample.frames
        return np.append(frames[1, :-1] != frames[0, 1:], False)

    def runs_on(self, rows: np.ndarray) -> bool:
        """Whether these `rows` (n,) end where the next begin: those within a lane, if there are any."""
        inside = rows & ~self.last[: len(rows)]
        return bool(self.gaps[inside if inside.any() else rows].mean() <= 1 - _CHAINED)

    def shifted(self, rows: np.ndarray, offset: int) -> np.ndarray:
        """(N,) the rows after, or with -1 before, those marked in `rows` (N,), within their episodes."""
        if offset > 0:
            return np.append(False, (rows & ~self.last)[:-1])
        return np.append(rows[1:], False) & ~self.last if offset else rows

    def ages(self, ends: np.ndarray) -> np.ndarray:
        """(N,) the number of rows since the last of the `ends` (N,), counting from 1."""
        rows = np.arange(1, len(ends) + 1)
        return rows - np.append(0, np.maximum.accumulate(np.where(ends | self.last, rows, 0))[:-1])


def reset_rows(run: Run, choice: str, documented: bool, notes: list[str]) -> np.ndarray:
    """(N,) the resets, by the user's `choice` or by what the log shows. A `documented` log hides none."""
    flagged = run.flags > 0
    if choice in RESET_OFFSETS:
        return _told(run.shifted(flagged, RESET_OFFSETS[choice]), choice, notes)
    resets = flagged & (not run.has_next)
    if choice.isdecimal():
        return resets | _told(run.ages(flagged) % int(choice) == 0, choice, notes)
    if choice == "jumps":
        return resets | _told(_any_jumps(run) & ~resets, choice, notes)
    if choice == "none" or documented:
        return resets
    is_chained = run.breaks[~flagged[: len(run.sample)]].sum() <= (1 - _CHAINED) * len(run.sample)
    if flagged.any():
        resets = _beside_flags(run, is_chained, notes)
    # A log that keeps a true final observation at any unflagged end keeps them all.
    if is_chained and not (run.breaks & ~flagged[: len(run.sample)]).any() and len(run.sample) > 20:
        resets = resets | _unmarked(run, resets, notes)
    return resets


def _told(resets: np.ndarray, choice: str, notes: list[str]) -> np.ndarray:
    notes.append(f"As --resets {choice} asks, {counted(resets.sum(), 'row')} went as resets.")
    return resets


def _beside_flags(run: Run, is_chained: bool, notes: list[str]) -> np.ndarray:
    """Of the flagged rows, those before and those after, the ones that the rest of the log contradicts."""
    size = len(run.sample)
    flags = run.flags[:size]
    # Each flag is judged alone: some tools keep the final observation of a timeout, but not of a termination.
    kinds = [kind for kind in np.unique(flags[flags > 0]) if not is_chained or run.runs_on(flags == kind)]
    flagged = np.isin(run.flags, kinds) if run.has_next else run.flags > 0
    readings = {offset: run.shifted(flagged, offset) for offset in ((0, 1, -1) if is_chained else (0,))}
    if not flagged.any():
        return flagged
    others = ~np.any([rows[:size] for rows in readings.values()], axis=0)
    strange = run.strange
    if (states := run.sample.states) is not None:
        # An episode may end by a slip into a hole. But nothing starts in a hole, and no other row comes by it.
        strange = strange & np.isin(states[1], [states[0, 0], *np.unique(states[:, others])])
    scores = {offset: surprise(strange, rows[:size], others) for offset, rows in readings.items()}
    if not is_chained:
        # Rows in no order: only a leap tells a reset from an unusual last step.
        scores[0] *= run.sample.leaps(others)[flagged[:size]].mean() > 0.3 if others.any() else 0
    best, *rest = sorted(scores, key=lambda offset: -scores[offset])
    if scores[best] < _CONVINCING:
        if run.has_next and is_chained and flagged[~run.last][: size - 1].any():
            notes.append(
                Caution(
                    "The rows run on through the flags, and none near them looks like a reset, so all were kept. "
                    "If the environment was reset there, give --resets same-step or --resets next-step."
                )
            )
        return flagged & (not run.has_next)
    names = {offset: name for name, offset in RESET_OFFSETS.items()}
    close = [offset for offset in rest if scores[offset] > max(_CONVINCING, scores[best] / 3)]
    # Something odd often ends an episode, and seldom begins one. So of two odd rows, the later is the reset.
    best, *close = sorted([best, *close], reverse=True)
    resets = readings[best]
    if close:
        notes.append(
            Caution(
                f"The rows {_PLACES[best]} look like resets, and {resets.sum():,} were dropped. Those "
                f"{_PLACES[close[0]]} are odd too; if they are the resets, give --resets {names[close[0]]}."
            )
        )
    elif run.has_next or best:
        notes.append(
            f"The rows {_PLACES[best]} lead to a fresh episode, so {resets.sum():,} were dropped as resets "
            f"(--resets {names[best]}). Another value of --resets overrules this."
        )
    return resets


def _unmarked(run: Run, known: np.ndarray, notes: list[str]) -> np.ndarray:
    size, none = len(run.sample), np.zeros(len(known), bool)
    usable = ~known[:size]
    if not (run.strange & usable).any():
        return none
    ends = known if known.any() else run.flags > 0
    ages = run.ages(ends)
    if timeouts := _timeouts(run, ages[:size], usable):
        period, phase = timeouts
        resets = (ages % period == phase) & ~known
        leaps = run.sample.leaps(usable & ~resets[:size])
        if leaps[resets[:size]].mean() > 0.2 and surprise(leaps, resets[:size], usable & ~resets[:size]) > _CONVINCING:
            notes.append(
                f"Nothing marks it, but one row in every {period:,} leaps where no action leads. "
                f"{counted(resets.sum(), 'row')} went as timeouts; {_KEEP}"
            )
            return resets
        notes.append(
            Caution(
                f"One row in every {period:,} disagrees with the rest, but could be a wall or a slip, and was kept. "
                f"If episodes time out there, give --resets {period}."
            )
        )
        return none
    jumps, are_resets = _jumps_to_the_start(run.sample, run.moves, usable)
    # A log that marks the ends of its episodes would have marked these.
    if are_resets and not ends.any() and not run.last[:-1].any():
        if size < len(known):
            jumps = _jumps_to_the_start(Sample(run.before, run.after), Moves.of(run.actions), ~known)[0]
        notes.append(
            f"Nothing marks them, but rows jump to a start from all over, whatever the action. "
            f"{counted(jumps.sum(), 'row')} went as resets; {_KEEP}"
        )
        return jumps
    jumps = jumps | _lone_leaps(run.sample, run.moves, usable)
    if jumps.any():
        notes.append(
            Caution(
                f"Some rows jump where no action leads, the first being row {jumps.argmax():,} (counted from 0). "
                "They were kept, as the world may do that. If they are resets, mark them or give --resets jumps."
            )
        )
    return none


def _timeouts(run: Run, ages: np.ndarray, usable: np.ndarray) -> tuple[int, int] | None:
    """The period and the phase at which strange rows recur, if they do."""
    strange = run.strange & usable
    by_age = np.bincount(ages, strange - strange[usable].mean() * usable)
    echoes = np.fft.irfft(np.abs(np.fft.rfft(by_age, 2 * len(by_age))) ** 2)[: len(by_age)]
    longest = np.sort(ages[np.argsort(-run.sample.step_lengths * strange)[:8]])
    lags = np.r_[np.argsort(-echoes[2:])[:12] + 2, np.argsort(-by_age)[:3], np.diff(longest, prepend=0)]
    best, found = 0.0, None
    for period in sorted({lag // parts for lag in lags.tolist() for parts in range(1, 9) if lag % parts == 0} - {0, 1}):
        phases = ages % period
        for phase in {0, int(np.bincount(phases, strange).argmax())}:
            suspects = (phases == phase) & usable
            if strange[suspects].sum() < 2 + bool(phase) or strange[suspects].mean() < 0.3:
                continue
            # Each period and phase that might have been tried is a chance to be fooled.
            score = surprise(strange, suspects, usable & ~suspects) - math.log(len(ages)) * (1 + bool(phase))
            if score > max(best, _CONVINCING / 2):
                best, found = score, (period, phase)
    return found


def _jumps_to_the_start(sample: Sample, moves: Moves, usable: np.ndarray) -> tuple[np.ndarray, bool]:
    """(n,) the rows that jump to a start, and whether they can only be resets."""
    if sample.states is None or moves.labels is None:
        return _leaps_to_one_place(sample, moves, usable)
    sources, targets = sample.states
    pairs = joint(sources, moves.labels)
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
    is_terminal = np.bincount(sources, ~arrives | (sources == targets))[sources] == 0
    is_terminal &= repeats(sources) > tried
    is_usual = (2 * alike > tried) & ((alike > 1) | (sources == targets))
    contradicted = arrives & ~is_terminal & ~is_usual & (tried > alike)
    moving = arrives & is_usual & ~is_terminal & (sources != targets)
    teleports = moving & (repeats(np.where(moving, joint(targets, moves.labels) + 1, 0)) > alike)
    # A jump that was tried only once is a reset, unless the world is seen to make such jumps itself.
    jumps = is_terminal | contradicted | (arrives & ~is_usual & ~teleports.any())
    others = usable & ~arrives
    elsewhere = np.where(others, pairs + 1, 0)
    slips = (repeats(elsewhere, targets) < repeats(elsewhere))[others].any()
    if not slips and (_falls_anywhere(sources, contradicted) if contradicted.any() else is_terminal.any()):
        return jumps, True
    return (jumps & sample.leaps(others)) | teleports, False


def _falls_anywhere(sources: np.ndarray, jumps: np.ndarray) -> bool:
    """A trap springs in its own places. A reset by the clock is no likelier where another was seen."""
    again, visits = np.bincount(sources, jumps)[sources[jumps]] - 1, repeats(sources)[jumps] - 1
    return len(np.unique(sources[jumps])) >= 3 and again.sum() <= 3 * jumps.mean() * visits.sum()


def _leaps_to_one_place(sample: Sample, moves: Moves, usable: np.ndarray) -> tuple[np.ndarray, bool]:
    """The same where states do not repeat: long strange steps from far apart that end near the first frame."""
    strange, (here, there) = sample.strange(moves) & usable, sample.points
    leaps = strange & (sample.step_lengths > 3 * np.quantile(sample.step_lengths, 0.75))
    if leaps.sum() >= 3:
        start = np.median(there[leaps], axis=0)
        radius = np.median(np.square(there[leaps] - start).sum(1))
        scatter = np.median(np.square(here[leaps] - np.median(here[leaps], axis=0)).sum(1))
        reach = 9 * radius + 1e-9
        if radius < 0.1 * scatter and np.square(here[0] - start).sum() <= reach:
            return strange & (np.square(there - start).sum(1) <= reach), True
    return np.zeros(len(sample), bool), False


def _lone_leaps(sample: Sample, moves: Moves, usable: np.ndarray) -> np.ndarray:
    """(n,) the rows that alone go where they do, against several that agree on another outcome."""
    if sample.states is None or moves.labels is None:
        return np.zeros(len(sample), bool)
    pairs = np.where(usable, joint(sample.states[0], moves.labels) + 1, 0)
    agreeing = np.bincount(pairs, repeats(pairs, sample.states[1]) > 2)[pairs]
    return usable & sample.leaps(usable) & (agreeing > 0)


def _any_jumps(run: Run) -> np.ndarray:
    """(N,) for a user who knows that every jump is a reset: to a start, or against the other rows."""
    sample, moves = Sample(run.before, run.after), Moves.of(run.actions)
    jumps = _jumps_to_the_start(sample, moves, np.ones(len(sample), bool))[0]
    if sample.states is None or moves.labels is None:
        return jumps | (sample.strange(moves) & (sample.step_lengths > 3 * np.quantile(sample.step_lengths, 0.75)))
    pairs = joint(sample.states[0], moves.labels)
    return jumps | (2 * repeats(pairs, sample.states[1]) <= repeats(pairs))
