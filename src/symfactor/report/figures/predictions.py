"""The model along the log's own walks: its predictions, their error against the horizon, and its tracking."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symfactor.core.words.overview import has_exceptions
from symfactor.data.text import abridged, counted, shown
from symfactor.errors import InputError
from symfactor.report.figures import canvas
from symfactor.report.figures.canvas import FAINT, GAP, INK, LABEL_SIZE, MUTED, PHONE_WIDTH, Plot, colour_of
from symfactor.report.scene import FEW, MANY, VALUE_BUDGET, Scene, spread

ROLLOUT_BUDGET = 10**8
"""The multiplications that the walks may take together."""
# Shares of the variance beyond which the plot has nothing more to tell.
SMALLEST_ERROR, LARGEST_ERROR = 1e-12, 1e4
SLIPS = "Each step is predicted as its likeliest outcome, so a prediction parts from the log at the first slip."


def draw_predictions(scene: Scene) -> Plot:
    sample, walks, size = scene.sample, _walks(scene), scene.painter.size(0.7, canvas.WIDE_CARD)
    across = scene.affordable(3 * int((PHONE_WIDTH - 4 * GAP) / (size.real + GAP)), 4)
    length = int(min((walks[0] >= 0).sum(), across - 1))
    walks = walks[(walks[:, :length] >= 0).all(1), :length]
    # Short walks stand side by side.
    walks = walks[spread(len(walks), max(1, across // (length + 1)))]
    logged = sample.frames[np.column_stack([sample.sources[walks[:, 0]], sample.targets[walks]]).ravel()]
    predicted = scene.decode(np.stack(list(_roll(scene, walks)), axis=1).reshape(len(logged), -1))
    titles = []
    for walk in walks:
        titles += [("start", MUTED), *((canvas.wrapped(scene.logged_action(edge), size.real), INK) for edge in walk)]
    rule = "group and its exceptions, by" if has_exceptions(scene.structure) else "matrices of"
    return canvas.table(
        {"logged": scene.painter.cards(logged), "predicted": scene.painter.cards(predicted)},
        titles,
        size,
        f"Only the start is encoded. Every later prediction comes from the {rule} the actions above it.",
        SLIPS if scene.structure.exceptions.slip_rate else "",
        scene.painter.legend,
    )


def draw_horizon(scene: Scene) -> Figure:
    walks, dims = _walks(scene), scene.structure.latent_dim
    walks = walks[: scene.affordable(MANY, 2, VALUE_BUDGET // (2 * FEW))]
    # A step searches the chart, applies a matrix, or first takes its exponential.
    cost = len(walks) * dims * (len(scene.chart.latents) if scene.chart else dims ** (1 + scene.model.continuous)) + 1
    longest = int((walks[0] >= 0).sum())
    reach = min(longest, max(FEW, ROLLOUT_BUDGET // cost))
    horizons = np.unique(np.geomspace(1, reach, FEW).round().astype(int))
    errors = horizon_errors(scene, walks[:, :reach], horizons)

    caption = [
        "Mean squared error as a share of the observations' variance,",
        f"over {counted(len(walks), 'walk')} through the log that was fitted.",
        "The error of the moves alone is the gap between the prediction and encoding and decoding.",
        SLIPS if scene.structure.exceptions.slip_rate else "",
        "These walks are one step long." if longest == 1 else abridged(reach, longest, "step"),
        f"The plot stops at {SMALLEST_ERROR:g}." if errors.min() < SMALLEST_ERROR else "",
    ]
    figure, clipped = canvas.blank_figure(PHONE_WIDTH, 2.9, caption), errors.clip(SMALLEST_ERROR, LARGEST_ERROR)
    axes = _axes(figure, (0.18, 0.32, 0.8, 0.64), "steps predicted", "error / variance")
    axes.loglog(horizons, clipped[0], "o-", color=colour_of(0), label="prediction", lw=1.4, ms=5)
    axes.plot(horizons, clipped[1], "x--", color=INK, label="encode and decode only", lw=1.1, ms=4)
    axes.plot(horizons, clipped[2], "s:", color="#9aa5b3", label="predicting no change", lw=0.9, ms=3)
    if (diverged := errors[0] >= LARGEST_ERROR).any():
        axes.plot(horizons[diverged], clipped[0, diverged], "^", color=canvas.WRONG, ms=7, label="diverged")
    axes.set(xticks=horizons, xlim=(0.85, reach / 0.85), ylim=(clipped.min() / 5, clipped.max() * 5))
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        # A raised exponent would be too small to read.
        axis.set_major_formatter(lambda value, _: f"{value:g}".replace("e-0", "e-"))
    figure.legend(loc="lower center", ncols=2, borderaxespad=0, frameon=False, fontsize=LABEL_SIZE, labelcolor=INK)
    return figure


def draw_tracking(scene: Scene) -> list[Figure]:
    """A figure for each of a noisy model's coordinates: from single frames, and as `track` follows it."""
    model, structure = scene.model, scene.structure
    if (walk := model.record.evidence.tracked) is None or not structure.factors:
        raise InputError("This model reads each frame by itself, so there is nothing to track.")
    read, tracked = (model.dynamics.coordinates(structure, latents, model.reader.anchors) for latents in walk)
    counts = [len(factor.parts) or factor.group_dimension or 1 for factor in structure.factors]
    caption = [
        "Along a stretch of the log: grey dots are read from single frames, and the line is tracked with the actions.",
        abridged(FEW, sum(counts), "coordinate"),
    ]
    figures = []
    for column, factor in enumerate(np.repeat(range(len(counts)), counts)[:FEW]):
        figures.append(figure := canvas.blank_figure(PHONE_WIDTH, 2.2, caption))
        axes, values = _axes(figure, (0.17, 0.2, 0.8, 0.68), "step", ""), tracked[:, column]
        axes.plot(read[:, column], ".", color=FAINT, ms=2.5)
        # A dial's line is broken where it wraps round.
        wraps = np.abs(np.diff(values, prepend=values[0])) > np.ptp(values) / 2
        axes.plot(np.where(wraps, np.nan, values), color=colour_of(factor), lw=1.2)
        name = shown(structure.coordinate_names[column], 40)
        axes.set_title(name, size=LABEL_SIZE + 1, color=colour_of(factor), parse_math=False)
    return figures


def _axes(figure: Figure, box: tuple[float, float, float, float], across: str, up: str) -> Axes:
    axes = figure.add_axes(box, facecolor="white")
    axes.set_xlabel(across, size=LABEL_SIZE, color=MUTED)
    axes.set_ylabel(up, size=LABEL_SIZE, color=MUTED)
    axes.tick_params(labelsize=LABEL_SIZE, color=canvas.RULE, labelcolor=MUTED)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(canvas.RULE)
    return axes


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
