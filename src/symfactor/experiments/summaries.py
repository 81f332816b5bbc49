"""Results as a tidy CSV, and as tables of medians and ranges over seeds."""

import csv
import io
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from symfactor.data.text import spreadsheet_text
from symfactor.experiments.jobs import Result
from symfactor.experiments.suite import Table

_COLUMNS = ("case", "world", "method", "told", "seed", "metric", "value", "status", "error", "settings", "job")


@dataclass(frozen=True)
class Summary:
    """A table with its cells filled in."""

    title: str
    headings: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *([_escaped(cell) for cell in row] for row in self.rows)]
        return f"## {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tidy_csv(results: Iterable[Result]) -> str:
    """A row for each job and metric, and one for each job that failed."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for result in sorted(results, key=lambda r: (r.job.case, r.job.world, r.job.method, r.job.seed, r.job.key)):
        job, status = result.job, "failed" if result.error else "done"
        settings = " ".join(f"{name}={value}" for name, value in job.settings.items())
        for metric, value in result.measures.values.items() or [("", None)]:
            row = (job.case, job.world, job.method, result.measures.told, job.seed, metric, value, status)
            writer.writerow(map(spreadsheet_text, (*row, result.error, settings, f"job-{job.key}")))
    return text.getvalue()


def summarise(table: Table, results: Sequence[Result]) -> Summary | None:
    """None where no result has any of the table's metrics."""
    names = (*table.counts, *table.totals, *table.metrics)
    metrics = [name for name in names if any(name in r.measures.values for r in results)]
    if not metrics:
        return None
    several_cases = len({result.job.case for result in results}) > 1
    rows = []
    for (case, world, _), runs in grouped(results, lambda r: (r.job.case, r.job.world, r.job.method)).items():
        done = [run for run in runs if not run.error]
        if done and not any(name in run.measures.values for run in done for name in metrics):
            continue
        first, failed = (done or runs)[0], len(runs) - len(done)
        seeds = str(len(done)) + (f", {failed} failed" if failed else "")
        cells = [_cell(values_of(done, name), len(done), name, table) for name in metrics]
        rows.append([case] * several_cases + [world, title_of(first), first.measures.told, seeds, *cells])
    return Summary(table.title, ["case"] * several_cases + ["world", "method", "is told", "seeds", *metrics], rows)


def grouped(results: Iterable[Result], key: Callable[[Result], Hashable]) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return dict(groups)


def values_of(results: Iterable[Result], metric: str) -> list[float]:
    return [value for result in results if (value := result.measures.values.get(metric)) is not None]


def title_of(result: Result) -> str:
    return result.measures.title or result.job.method


def _cell(values: list[float], runs: int, name: str, table: Table) -> str:
    if not values:
        return "–"
    if name in table.totals:
        return f"{sum(values):,.0f}"
    if name in table.counts:
        return f"{sum(values):.0f}/{len(values)}"
    low, middle, high = map(_number, (min(values), statistics.median(values), max(values)))
    return middle + (f" [{low}, {high}]" if low != high else "") + (f" (of {len(values)})" * (len(values) < runs))


def _number(value: float) -> str:
    if abs(value) < 1e6 and (value == round(value) or abs(value) >= 100):
        return f"{value:.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 100 else f"{value:.1e}"


def _escaped(cell: str) -> str:
    return re.sub(r"[\\|<>*`]|(?<=\])\(", lambda match: "\\" + match[0], " ".join(cell.split()))
