"""Rollouts along the log's own walks: their pictures, and their error against the horizon."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from symfactor.errors import InputError
from symfactor.report.figures.canvas import (
    CHARACTER,
    INK,
    MUTED,
    PAGE_WIDTH,
    RULE,
    WRONG,
    Canvas,
    blank_figure,
    captioned,
    picture_size,
)
from symfactor.report.scene import FACTOR_COLOURS, VALUE_BUDGET, Scene, spread
from symfactor.words.text import abridged, counted

MOST_WALKS = 32
MOST_STEPS = 1000
HORIZONS = 8
# Shares of the variance beyond which the plot has nothing more to tell.
SMALLEST_ERROR, LARGEST_ERROR = 1e-12, 1e4


def draw_predictions(scene: Scene) -> Figure:
    sample, size = scene.sample, picture_size(scene.painter.aspect, 0.62 if scene.painter.aspect < 2 else 0.8)
    across = scene.affordable(int((PAGE_WIDTH - 0.8) / (size.real + 0.08)), 4)
    walks = _walks(scene)
    steps = int(min((walks[0] >= 0).sum(), across - 1))
    walks = walks[(walks[:, :steps] >= 0).all(1), :steps]
    # Short walks stand side by side.
    walks = walks[spread(len(walks), max(1, across // (steps + 1)))]
    pitch = size.real + 0.08
    stride = pitch * (steps + 1) + 0.12
    canvas = Canvas(0.72 + stride * len(walks), 0.45 + 2 * size.imag)
    rows = 1j * (0.3 + size.imag / 2), 1j * (0.38 + 1.5 * size.imag)
    for row, name in zip(rows, ("logged", "predicted"), strict=True):
        canvas.text(0.72 + row, name, ha="right", weight="bold")
    rolled = np.stack(list(_roll(scene, walks)), axis=1)
    for number, (walk, latents) in enumerate(zip(walks, rolled, strict=True)):
        logged = scene.painter.paint(sample.frames[[sample.sources[walk[0]], *sample.targets[walk]]])
        titles = ["start", *(scene.logged_action(edge, int(1.2 * pitch / CHARACTER)) for edge in walk)]
        for step, pictures in enumerate(zip(logged, scene.decoded_pictures(latents), strict=True)):
            middle = 0.78 + stride * number + pitch * (step + 0.5)
            canvas.text(middle + 0.15j, titles[step], colour=INK if step else MUTED, size=7.2)
            for row, picture in zip(rows, pictures, strict=True):
                canvas.picture(middle + row, size, picture)
    return canvas.finish(
        "Only the start is encoded. Every later prediction comes from the matrices of the actions above it.",
        scene.painter.legend,
    )


def draw_horizon(scene: Scene) -> Figure:
    walks = _walks(scene)
    longest = int((walks[0] >= 0).sum())
    walks = walks[: scene.affordable(MOST_WALKS * HORIZONS, 2 * HORIZONS, VALUE_BUDGET // 2) // HORIZONS]
    cost = len(walks) * scene.structure.latent_dim ** (3 if scene.model.continuous else 2) + 1
    reach = min(longest, MOST_STEPS, max(8, 10**8 // cost))
    horizons = np.unique(np.geomspace(1, reach, HORIZONS).round().astype(int))
    errors = horizon_errors(scene, walks[:, :reach], horizons)

    figure = blank_figure(7.2, 2.7)
    axes = figure.add_axes((0.11, 0.18, 0.6, 0.77), xscale="log", yscale="log", facecolor="white")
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
        axis.set_label_text(name, size=8.5, color=MUTED)
    axes.tick_params(labelsize=8, color=RULE, labelcolor=MUTED)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    figure.legend(loc="center left", bbox_to_anchor=(0.72, 0.57), frameon=False, fontsize=8.5, labelcolor=INK)
    return captioned(
        figure,
        "Mean squared error as a share of the observations' variance,",
        f"over {counted(len(walks), 'walk')} through the log that was fitted.",
        "The matrices' own error is the gap between the prediction and encoding and decoding.",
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
            guesses = scene.decode(latents[going]), scene.decode(scene.model.encode(truth)), first
            errors.append([np.square(np.subtract(x, truth, dtype=np.float64) / unit).mean() for x in guesses])
    return np.nan_to_num(np.transpose(errors) / variance, nan=np.inf)


def _walks(scene: Scene) -> np.ndarray:
    """(W, T) the sample's walks, longest first; its single transitions if it has none."""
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
    latents = scene.model.encode(sample.frames[sample.sources[walks[:, 0]]])
    yield latents
    for edges in walks.T:
        with np.errstate(all="ignore"):
            latents = scene.model.dynamics.step(latents, sample.actions[edges])
        yield latents
