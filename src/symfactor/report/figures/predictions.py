"""Rollouts along the log's own walks: their pictures, and their error against the horizon."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from symfactor.core.words.overview import has_exceptions
from symfactor.data.text import abridged, counted
from symfactor.errors import InputError
from symfactor.report.figures.canvas import (
    CHARACTER,
    FACTOR_COLOURS,
    INK,
    LABEL_SIZE,
    MUTED,
    PAGE_WIDTH,
    PANEL_WIDTH,
    RULE,
    WRONG,
    Canvas,
    blank_figure,
    captioned,
    picture_size,
)
from symfactor.report.figures.observations import draw_observations
from symfactor.report.scene import VALUE_BUDGET, Scene, spread

MOST_WALKS = 32
ROLLOUT_BUDGET = 10**8
"""The multiplications that the walks may take together."""
HORIZONS = 8
PANELS, GAP = 3, 0.08
# Shares of the variance beyond which the plot has nothing more to tell.
SMALLEST_ERROR, LARGEST_ERROR = 1e-12, 1e4


@dataclass(frozen=True)
class _Steps:
    """n steps of some walks: the action that led to each, or None at a start, and the observations (n, …)."""

    titles: list[str | None]
    logged: np.ndarray
    predicted: np.ndarray


def draw_predictions(scene: Scene) -> Figure:
    steps = _steps(scene)
    return _draw_steps(scene, steps, 0, len(steps.titles))


def draw_prediction_panels(scene: Scene) -> list[Figure]:
    """The same in pieces that fit a phone."""
    steps = _steps(scene)
    count = min(_in_a_panel(scene), len(steps.titles))
    return [_draw_steps(scene, steps, first, count) for first in range(0, len(steps.titles), count)]


def _size(scene: Scene) -> complex:
    painter = scene.painter
    return picture_size(painter.aspect, 0.4 if painter.numbered else 0.62 if painter.aspect < 2 else 0.8, 1.65)


def _in_a_panel(scene: Scene) -> int:
    return int((PAGE_WIDTH / PANELS + 0.1) / (_size(scene).real + GAP))


def _steps(scene: Scene) -> _Steps:
    sample, walks, across = scene.sample, _walks(scene), scene.affordable(PANELS * _in_a_panel(scene), 4)
    length = int(min((walks[0] >= 0).sum(), across - 1))
    walks = walks[(walks[:, :length] >= 0).all(1), :length]
    # Short walks stand side by side.
    walks = walks[spread(len(walks), max(1, across // (length + 1)))]
    logged = np.column_stack([sample.sources[walks[:, 0]], sample.targets[walks]]).ravel()
    rolled = np.stack(list(_roll(scene, walks)), axis=1).reshape(len(logged), -1)
    width = int((_size(scene).real + GAP) / CHARACTER)
    titles = [name for walk in walks for name in (None, *(scene.logged_action(edge, width) for edge in walk))]
    return _Steps(titles, sample.frames[logged], scene.decode(rolled))


def _draw_steps(scene: Scene, steps: _Steps, first: int, count: int) -> Figure:
    size, some = _size(scene), slice(first, first + count)
    pitch, height = size.real + GAP, max(size.imag, 0.6)
    top = 0.4 if any("\n" in title for title in steps.titles if title) else 0.26
    canvas = Canvas(0.27 + pitch * count, top + 0.15 + 2 * height)
    middles = 0.25 + pitch * (np.arange(len(steps.titles[some])) + 0.5)
    for middle, title in zip(middles, steps.titles[some], strict=True):
        canvas.text(middle + 1j * (top - 0.05), title or "start", colour=INK if title else MUTED, va="bottom")
    for name, row, values in (
        ("logged", 1j * (top + height / 2), steps.logged),
        ("predicted", 1j * (top + GAP + 1.5 * height), steps.predicted),
    ):
        canvas.text(0.14 + row, name, colour=MUTED, rotation=90)
        draw_observations(canvas, scene, middles + row, size, values[some])
    return canvas.finish(_how_predicted(scene), _about_slips(scene), scene.painter.legend)


def _how_predicted(scene: Scene) -> str:
    rule = "group and its exceptions, by" if has_exceptions(scene.structure) else "matrices of"
    return f"Only the start is encoded. Every later prediction comes from the {rule} the actions above it."


def _about_slips(scene: Scene) -> str:
    sentence = "Each step is predicted as its likeliest outcome, so a prediction parts from the log at the first slip."
    return sentence if scene.structure.exceptions.slip_rate else ""


def draw_horizon(scene: Scene) -> Figure:
    walks = _walks(scene)
    longest = int((walks[0] >= 0).sum())
    walks = walks[: scene.affordable(MOST_WALKS * HORIZONS, 2 * HORIZONS, VALUE_BUDGET // 2) // HORIZONS]
    dims = scene.structure.latent_dim
    # A step searches the chart, applies a matrix, or first takes its exponential.
    cost = len(walks) * dims * (len(scene.chart.latents) if scene.chart else dims ** (1 + scene.model.continuous)) + 1
    reach = min(longest, max(HORIZONS, ROLLOUT_BUDGET // cost))
    horizons = np.unique(np.geomspace(1, reach, HORIZONS).round().astype(int))
    errors = horizon_errors(scene, walks[:, :reach], horizons)

    figure = blank_figure(PANEL_WIDTH, 2.9)
    axes = figure.add_axes((0.18, 0.32, 0.8, 0.64), xscale="log", yscale="log", facecolor="white")
    clipped = errors.clip(SMALLEST_ERROR, LARGEST_ERROR)
    curves = (
        ("prediction", FACTOR_COLOURS[0], "o-", 5),
        ("encode and decode only", INK, "x--", 4),
        ("predicting no change", "#9aa5b3", "s:", 3),
    )
    for values, (name, colour, style, size) in zip(clipped, curves, strict=True):
        axes.plot(horizons, values, style, color=colour, label=name, linewidth=size / 3.5, markersize=size)
    if (diverged := errors[0] >= LARGEST_ERROR).any():
        axes.plot(horizons[diverged], clipped[0, diverged], "^", color=WRONG, markersize=7, label="diverged")
    low, high = int(np.floor(np.log10(clipped.min()))), int(np.floor(np.log10(clipped.max()))) + 1
    powers = range(high, low - 1, -(1 + (high - low) // 5))
    axes.set_yticks([10.0**power for power in powers], [f"{10.0**power:g}".replace("e-0", "e-") for power in powers])
    axes.set_xticks(horizons, [str(horizon) for horizon in horizons])
    axes.set(ylim=(10.0**low / 2, 10.0**high), xlim=(0.85, reach / 0.85))
    for axis, name in ((axes.xaxis, "steps predicted"), (axes.yaxis, "error / variance")):
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(name, size=LABEL_SIZE, color=MUTED)
    axes.tick_params(labelsize=LABEL_SIZE, color=RULE, labelcolor=MUTED)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    figure.legend(loc="lower center", ncols=2, borderaxespad=0, frameon=False, fontsize=LABEL_SIZE, labelcolor=INK)
    return captioned(
        figure,
        "Mean squared error as a share of the observations' variance,",
        f"over {counted(len(walks), 'walk')} through the log that was fitted.",
        "The error of the moves alone is the gap between the prediction and encoding and decoding.",
        _about_slips(scene),
        "These walks are one step long." if longest == 1 else abridged(reach, longest, "step"),
        f"The plot stops at {SMALLEST_ERROR:g}." if errors.min() < SMALLEST_ERROR else "",
    )


def horizon_errors(scene: Scene, walks: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    """(3, H) the error of the prediction, of encoding and decoding, and of the first frame, at each of the horizons."""
    sample, frames = scene.sample, scene.sample.frames
    some = frames[spread(len(frames), scene.affordable(1000, 8, VALUE_BUDGET // 3))]
    # The squares of observations near 1e200 or 1e-200 are no floats, so they are taken in units of the range.
    unit = float(np.subtract(some.max(0), some.min(0), dtype=np.float64).max()) or 1.0
    variance = float(np.divide(some, unit, dtype=np.float64).var(0).mean()) or 1.0
    errors = []
    for step, latents in enumerate(_roll(scene, walks)):
        if step in horizons:
            going = walks[:, step - 1] >= 0
            truth = frames[sample.targets[walks[going, step - 1]]]
            first = frames[sample.sources[walks[going, 0]]]
            guesses = scene.decode(latents[going]), scene.decode(scene.model.reader.encode(truth)), first
            errors.append([np.square(np.subtract(x, truth, dtype=np.float64) / unit).mean() for x in guesses])
    return np.nan_to_num(np.transpose(errors) / variance, nan=np.inf)


def _walks(scene: Scene) -> np.ndarray:
    """(W, T) the sample's walks, longest first; its single transitions if it has none."""
    if scene.structure.hidden_state and scene.structure.explained:
        raise InputError("One observation does not show the state, so no prediction starts from one.")
    walks = scene.sample.walks
    if not (walks >= 0).any():
        walks = np.arange(len(scene.sample.rows))[:, None]
    if not len(walks):
        raise InputError("This run kept no transitions to predict.")
    lengths = (walks >= 0).sum(1)
    return walks[np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]]


def _roll(scene: Scene, walks: np.ndarray) -> Iterator[np.ndarray]:
    """The latents (W, d) at the start of the walks (W, T) and after each step; they mean nothing past a walk's end."""
    sample = scene.sample
    latents = scene.model.reader.encode(sample.frames[sample.sources[walks[:, 0]]])
    yield latents
    for edges in walks.T:
        with np.errstate(all="ignore"):
            latents = scene.model.dynamics.advance(latents, sample.actions[edges])
        yield latents
