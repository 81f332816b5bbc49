"""The log's own observations: the rows that no group gives, the moves that are missing, and what the model ignores."""

import numpy as np

from symfactor.core.record import Contradiction
from symfactor.data.frames import digests_of, distinct
from symfactor.data.text import abridged, counted, listed, shown
from symfactor.errors import InputError
from symfactor.kinds.lattice.chart import Chart, Source
from symfactor.kinds.lattice.doubts import terminal_states
from symfactor.report.figures.canvas import (
    MUTED,
    NARROW_CARD,
    RULE,
    WIDE_CARD,
    WRONG,
    Canvas,
    Plot,
    colour_of,
    rectangle,
    table,
    wrapped,
)
from symfactor.report.scene import FEW, MANY, MOST_PICTURES, Scene, spread


def draw_contradiction(scene: Scene, contradiction: Contradiction) -> Plot:
    """A panel for each of its rows."""
    sample, size = scene.sample, scene.painter.size(0.85, 1.3)
    edge_of = {row: edge for edge, row in enumerate(sample.rows.tolist())}
    edges = [edge_of[row] for row in contradiction.rows if row in edge_of][:FEW]
    ends = np.stack([sample.sources[edges], sample.targets[edges]], axis=1)
    # A frame that stands twice is the point of most contradictions, and small differences are hard to see.
    _, letters, counts = distinct(ends.ravel())
    panels = []
    for edge, frames, pair in zip(edges, sample.frames[ends], letters.reshape(-1, 2), strict=True):
        panels.append(canvas := Canvas())
        for side, card, letter in zip((-1, 1), scene.painter.cards(frames, exactly=True), pair, strict=True):
            centre, twice = side * (NARROW_CARD + size.real) / 2, counts[letter] > 1
            canvas.card(centre, size, card, WRONG if twice else RULE)
            canvas.text(centre + 1j * (size.imag / 2 + 0.13), chr(ord("A") + letter), WRONG if twice else MUTED)
            canvas.hold(side * (NARROW_CARD / 2 + size.real + 0.12))
        canvas.lines([[-0.38, 0.36]], MUTED)
        canvas.tips(np.array([0.4]), np.ones(1), MUTED, 0.085)
        canvas.text(-0.08j, wrapped(scene.logged_action(edge), NARROW_CARD - 0.1), va="bottom")
        canvas.text(0.17j, f"row {sample.rows[edge]}", MUTED)
    return Plot(panels or [Canvas()], [contradiction.message, abridged(len(edges), len(contradiction.rows), "row")])


def untried(chart: Chart) -> np.ndarray:
    """(m, n) the moves that the log lacks, from the states that it visits and that end no episode."""
    return (chart.sources < Source.LOGGED) & (chart.visits > 0) & ~terminal_states(chart)


def draw_gaps(scene: Scene) -> Plot:
    """A panel for each state that lacks a move, those that lack most first, and for each that was only deduced."""
    if (chart := scene.table) and (untried(chart).any() or not chart.visits.all()):
        lacks, unseen = untried(chart).T, np.flatnonzero(chart.visits == 0)
        lacking, left = int(lacks.any(1).sum()), int(np.sum((chart.visits > 0) & ~terminal_states(chart)))
        states = np.append(np.argsort(-lacks.sum(1), kind="stable")[: min(MOST_PICTURES, lacking)], unseen[:FEW])
        caption = [
            f"The log lacks {lacks.sum():,} of the {left * lacks.shape[1]:,} moves from its {counted(left, 'state')}.",
            "They may lead to states that the log never shows.",
            f"It never shows {len(unseen):,} more that the model deduces." if len(unseen) else "",
            abridged(len(states), lacking + len(unseen), "state"),
        ]
        frames, actions = scene.observed(states), list(map(np.flatnonzero, lacks[states]))
    elif not (chart or scene.has_rules) and (kept := scene.model.record.untried) and len(kept.actions):
        # A verified group lists no states, and keeps a few of the moves.
        firsts, states, _ = distinct(digests_of(kept.frames, kept.frames.dtype))
        caption = [f"The log lacks at least {counted(len(states), 'move')}, whose outcome the group foretells."]
        caption.append(abridged(MOST_PICTURES, len(firsts), "state"))
        frames = kept.frames[firsts[:MOST_PICTURES]]
        actions = [np.unique(kept.actions[states == state]) for state in range(len(frames))]
    else:
        raise InputError("No move of a listed state is missing from the log.")
    names = [listed([scene.title(action, 12) for action in some.tolist()], 4) or "never visited" for some in actions]
    caption += ["Above each state are the actions that were never tried there.", scene.painter.exact_legend]
    titles = [(wrapped(text, WIDE_CARD), MUTED) for text in names]
    return table({"": scene.painter.cards(frames, exactly=True)}, titles, scene.painter.size(0.85, 1.3), *caption)


def draw_ignored(scene: Scene) -> Plot:
    if (shares := scene.model.record.evidence.ignored) is None:
        raise InputError("This model ignores nothing.")
    if shares.ndim == 1 and not scene.has_rules:
        return _draw_shares(scene, shares)
    frames = scene.sample.frames[spread(len(scene.sample.frames), scene.affordable(FEW, 2))]
    kept = scene.decode(scene.model.dynamics.controlled(scene.model.reader.encode(frames)))
    rows, caption = {"logged": frames, "kept": kept}, ["Logged observations, and what the model keeps of each."]
    if not scene.has_rules:
        rows["ignored"] = frames - kept + frames.mean()
        caption.append("The difference stands on a plain ground. What moves by itself is drawn as its average.")
    cards = {name: scene.painter.cards(values) for name, values in rows.items()}
    return table(cards, [("", MUTED)] * len(frames), scene.painter.size(1.1, WIDE_CARD), *caption)


def _draw_shares(scene: Scene, shares: np.ndarray) -> Plot:
    """A bar for each column, of which the `shares` (size,) are ignored."""
    names = scene.model.record.config.get("column_names") or [f"column {number}" for number in range(len(shares))]
    canvas, columns, length = Canvas(), np.sort(np.argsort(-shares, kind="stable")[:MANY]), 2 * NARROW_CARD
    for place, column in enumerate(columns):
        canvas.text(0.2j * place - 0.08, shown(names[column], 20), ha="right")
        for colour, width in enumerate(length * np.array([1 - shares[column], shares[column]])):
            middle = length - width / 2 if colour else width / 2
            canvas.shapes([rectangle(middle + 0.2j * place, width + 0.14j)], colour_of(colour))
    for colour, label in enumerate(("kept", "ignored")):
        canvas.marks([], colour_of(colour), 0, label, marker="s")
    canvas.key()
    return Plot([canvas], ["Each column's variance, kept and ignored.", abridged(len(columns), len(shares), "column")])
