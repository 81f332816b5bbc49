"""The kinds of figure that suites declare: a panel a world, with medians and the range over seeds."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symfactor.experiments.jobs import Result
from symfactor.experiments.suite import Plot
from symfactor.experiments.summaries import grouped, title_of, values_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FLOOR, _CEILING = 1e-9, 1e3


def bars(name: str, metrics: Sequence[str], *, log: bool = False) -> Plot:
    """For each metric, a bar a method."""

    def draw(results: list[Result]) -> "Figure | None":
        results = _having(results, metrics)
        figure, panels, colours = _panels(results, columns=1, size=(max(7, 1.7 * len(metrics)), 2.3))
        for axes, runs in panels:
            methods = grouped(runs, title_of)
            for place, (method, seeds) in enumerate(methods.items()):
                low, middle, high = _spread(seeds, metrics, _FLOOR if log else -np.inf)
                at = np.arange(len(metrics)) + 0.8 * ((place + 0.5) / len(methods) - 0.5)
                spread = [middle - low, high - middle]
                axes.bar(at, middle, 0.8 / len(methods), yerr=spread, color=colours[method], error_kw={"lw": 0.7})
            axes.set_xticks(range(len(metrics)), [metric.replace("_", " ") for metric in metrics])
            axes.set_yscale("log" if log else "linear")
        return figure

    return Plot(name, draw)


def curves(name: str, prefix: str, x_label: str, y_label: str) -> Plot:
    """A line a method on logarithmic axes, through the metrics named `prefix` and a number."""

    def draw(results: list[Result]) -> "Figure | None":
        found = {metric for result in results for metric in result.measures.values if metric.startswith(prefix)}
        metrics = sorted(found, key=lambda metric: float(metric.removeprefix(prefix)))
        xs = [float(metric.removeprefix(prefix)) for metric in metrics]
        figure, panels, colours = _panels(_having(results, metrics), columns=3, size=(3.8, 3))
        for axes, runs in panels:
            for method, seeds in grouped(runs, title_of).items():
                low, middle, high = _spread(seeds, metrics, _FLOOR).clip(max=_CEILING)
                axes.loglog(xs, middle, ".-", color=colours[method])
                axes.fill_between(xs, low, high, color=colours[method], alpha=0.15, lw=0)
            axes.set(xlabel=x_label, ylabel=y_label)
        return figure

    return Plot(name, draw)


def distance_maps(name: str) -> Plot:
    """The distances between actions, from the first seed of each world and method that recorded them."""

    def draw(results: list[Result]) -> "Figure | None":
        chosen = [
            result for result in results if result.job.case == "complete" and "distances" in result.measures.details
        ]
        firsts = [runs[0] for runs in grouped(chosen, lambda r: (r.job.world, r.job.method)).values()]
        figure, panels = _grid(len(firsts), columns=4, size=(3.8, 3.3))
        for axes, result in zip(panels, firsts, strict=True):
            labels = result.measures.details["labels"]
            axes.figure.colorbar(axes.imshow(result.measures.details["distances"], vmin=0), ax=axes, shrink=0.8)
            axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=7)
            axes.set_yticks(range(len(labels)), labels, fontsize=7)
            axes.set_title(f"{result.job.world}\n{title_of(result)}", fontsize=9, parse_math=False)
        return figure

    return Plot(name, draw)


def _having(results: list[Result], metrics: Sequence[str]) -> list[Result]:
    return [result for result in results if any(values_of([result], metric) for metric in metrics)]


def _spread(results: list[Result], metrics: Sequence[str], floor: float) -> np.ndarray:
    """The least, the median and the greatest (3, metrics). Neither 0 nor infinity fits on a logarithmic axis."""
    columns = (np.array(values_of(results, metric) or [np.nan]) for metric in metrics)
    limited = [np.where(np.isinf(values), _CEILING, values.clip(floor)) for values in columns]
    return np.array([np.quantile(values, [0, 0.5, 1]) for values in limited]).T


def _panels(results: list[Result], columns: int, size: tuple[float, float]) -> tuple["Figure | None", list[Any], dict]:
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    groups = grouped(results, lambda r: r.job.world if r.job.case == "complete" else f"{r.job.world}, {r.job.case}")
    figure, panels = _grid(len(groups), columns, size)
    palette = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    colours = {method: palette[place % 20] for place, method in enumerate(grouped(results, title_of))}
    for axes, title in zip(panels, groups, strict=True):
        axes.set_title(title, parse_math=False)
    if figure:
        figure.set_figwidth(figure.get_figwidth() + 2.6)
        figure.set_figheight(max(figure.get_figheight(), 0.24 * len(colours) + 0.4))
        handles = [Patch(color=colour) for colour in colours.values()]
        for text in figure.legend(handles, list(colours), loc="outside right upper", frameon=False).get_texts():
            text.set_parse_math(False)
    return figure, list(zip(panels, groups.values(), strict=True)), colours


def _grid(count: int, columns: int, size: tuple[float, float]) -> tuple["Figure | None", list[Any]]:
    from matplotlib.figure import Figure

    if not count:
        return None, []
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
