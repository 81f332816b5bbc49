"""The kinds of figure that suites declare: a panel a world, with medians and the range over seeds."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from symfactor.experiments.jobs import Result
from symfactor.experiments.suite import Plot
from symfactor.experiments.summaries import grouped, title_of, values_of

_FLOOR, _CEILING = 1e-9, 1e3

Size = tuple[float, float]
DrawPanel = Callable[[Any, list], None]
"""Takes the axes, and each method's results with its colour."""


def bars(name: str, metrics: Sequence[str], *, log: bool = False) -> Plot:
    """For each metric, a bar a method."""

    def panel(axes: Any, methods: list) -> None:
        for place, (seeds, colour) in enumerate(methods):
            low, middle, high = _spread(seeds, metrics, _FLOOR if log else -np.inf)
            at = np.arange(len(metrics)) + 0.8 * ((place + 0.5) / len(methods) - 0.5)
            spread = [middle - low, high - middle]
            axes.bar(at, middle, 0.8 / len(methods), yerr=spread, color=colour, error_kw={"lw": 0.7})
        axes.set_xticks(range(len(metrics)), [metric.replace("_", " ") for metric in metrics])
        axes.set_yscale("log" if log else "linear")

    return Plot(name, lambda results: _panels(results, metrics, panel, 1, (max(7, 1.7 * len(metrics)), 2.3)))


def curves(name: str, metrics: Mapping[str, float], x_label: str, y_label: str) -> Plot:
    """A line a method on logarithmic axes, through the metrics, each at its place along the x axis."""

    def panel(axes: Any, methods: list) -> None:
        for seeds, colour in methods:
            low, middle, high = _spread(seeds, [*metrics], _FLOOR).clip(max=_CEILING)
            axes.loglog([*metrics.values()], middle, ".-", color=colour)
            axes.fill_between([*metrics.values()], low, high, color=colour, alpha=0.15, lw=0)
        axes.set(xlabel=x_label, ylabel=y_label)

    return Plot(name, lambda results: _panels(results, [*metrics], panel, 3, (3.8, 3)))


def distance_maps(results: list[Result]) -> Figure:
    """The distances between actions, from the first seed of each world and method that recorded them."""
    chosen = [result for result in results if result.job.case == "complete" and "distances" in result.measures.details]
    firsts = [runs[0] for runs in grouped(chosen, lambda r: (r.job.world, r.job.method)).values()]
    figure = _grid(len(firsts), columns=4, size=(3.8, 3.3))
    for axes, result in zip(figure.axes, firsts, strict=True):
        labels = result.measures.details["labels"]
        figure.colorbar(axes.imshow(result.measures.details["distances"], vmin=0), ax=axes, shrink=0.8)
        axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=7)
        axes.set_yticks(range(len(labels)), labels, fontsize=7)
        axes.set_title(f"{result.job.world}\n{title_of(result)}", fontsize=9, parse_math=False)
    return figure


def _spread(results: list[Result], metrics: Sequence[str], floor: float) -> np.ndarray:
    """The least, the median and the greatest (3, metrics). Neither 0 nor infinity fits on a logarithmic axis."""
    columns = (np.array(values_of(results, metric) or [np.nan]) for metric in metrics)
    limited = [np.where(np.isinf(values), _CEILING, values.clip(floor)) for values in columns]
    return np.array([np.quantile(values, [0, 0.5, 1]) for values in limited]).T


def _panels(results: list[Result], metrics: Sequence[str], draw: DrawPanel, columns: int, size: Size) -> Figure:
    """A panel for each world and case that has any of the metrics, with a colour for each method."""
    results = [result for result in results if any(values_of([result], metric) for metric in metrics)]
    groups = grouped(results, lambda r: r.job.world if r.job.case == "complete" else f"{r.job.world}, {r.job.case}")
    figure, palette = _grid(len(groups), columns, size), colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    colours = {method: palette[place % 20] for place, method in enumerate(grouped(results, title_of))}
    for axes, (title, runs) in zip(figure.axes, groups.items(), strict=True):
        axes.set_title(title, parse_math=False)
        draw(axes, [(seeds, colours[method]) for method, seeds in grouped(runs, title_of).items()])
    figure.set_size_inches(figure.get_figwidth() + 2.6, max(figure.get_figheight(), 0.24 * len(colours) + 0.4))
    handles = [Patch(color=colour) for colour in colours.values()]
    for text in figure.legend(handles, list(colours), loc="outside right upper", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def _grid(count: int, columns: int, size: Size) -> Figure:
    rows = math.ceil(count / columns) or 1
    columns = math.ceil(count / rows) or 1
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    for place in range(count):
        figure.add_subplot(rows, columns, place + 1)
    return figure
