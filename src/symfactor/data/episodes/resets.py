"""The resets that the user names, and those that stand beside a flag."""

import numpy as np

from symfactor.data.consistency import CONVINCING, FEWEST_ROWS, surprise
from symfactor.data.episodes.timeline import Timeline
from symfactor.data.episodes.unmarked_resets import any_jumps, unmarked_resets
from symfactor.data.notes import Caution
from symfactor.data.options import RESET_OFFSETS
from symfactor.data.text import counted

_PLACES = {0: "with a flag", 1: "after a flag", -1: "before a flag"}


def reset_rows(log: Timeline, choice: str, documented: bool, notes: list[str]) -> np.ndarray:
    """(N,) the resets, by the user's `choice` or by what the log shows. A `documented` log hides none."""
    flagged = log.flags > 0
    if choice in RESET_OFFSETS:
        return _told(log.shifted(flagged, RESET_OFFSETS[choice]), choice, notes)
    resets = flagged & (not log.has_next)
    if choice.isdecimal():
        return resets | _told(log.ages(flagged) % int(choice) == 0, choice, notes)
    if choice == "jumps":
        return resets | _told(any_jumps(log) & ~resets, choice, notes)
    if choice == "none" or documented:
        return resets
    if flagged.any():
        resets = _beside_flags(log, log.is_chained, notes)
    # A log that keeps a true final observation at any unflagged end keeps them all.
    if log.is_chained and not (log.breaks & ~flagged[: len(log.sample)]).any() and len(log.sample) > 20:
        resets = resets | unmarked_resets(log, resets, notes)
    return resets


def _told(resets: np.ndarray, choice: str, notes: list[str]) -> np.ndarray:
    notes.append(f"As --resets {choice} asks, {counted(resets.sum(), 'row')} went as resets.")
    return resets


def _beside_flags(log: Timeline, is_chained: bool, notes: list[str]) -> np.ndarray:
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
            notes.append(
                Caution(
                    "The rows run on through the flags, and none near them looks like a reset, so all were kept. "
                    "If the environment was reset there, give --resets same-step or --resets next-step."
                )
            )
        if not (log.has_next or log.marks.has_starts) and size >= FEWEST_ROWS:
            notes.append(
                Caution(
                    "The steps do not show which row beside a flag is the reset, so the flagged rows were dropped. If "
                    "resets come a step later or earlier, give --resets next-step or --resets previous-step."
                )
            )
        return flagged & (not log.has_next)
    names = {offset: name for name, offset in RESET_OFFSETS.items()}
    close = [offset for offset in rest if scores[offset] > max(CONVINCING, scores[best] / 3)]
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
    elif log.has_next or best:
        notes.append(
            f"The rows {_PLACES[best]} lead to a fresh episode, so {resets.sum():,} were dropped as resets "
            f"(--resets {names[best]}). Another value of --resets overrules this."
        )
    return resets
