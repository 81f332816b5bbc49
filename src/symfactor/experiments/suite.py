"""A suite, declared: the jobs that it asks for, and the tables and figures made from their results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from symfactor.errors import InputError
from symfactor.experiments.jobs import Job, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUICK_STEPS = 600


@dataclass(frozen=True)
class Choices:
    """What the user chose. None, or nothing, leaves the choice to the suite.

    Attributes:
        worlds: canonical names.
        steps: the training steps of the methods that have a fixed number of them.
        quick: the preset of few seeds, few worlds and short training.
    """

    methods: Sequence[str] = ()
    worlds: Sequence[str] = ()
    cases: Sequence[str] = ()
    seeds: Sequence[int] = ()
    recipe: str = "fast"
    steps: int | None = None
    device: str = "cpu"
    quick: bool = False

    @property
    def training_steps(self) -> int | None:
        """None leaves each method its full budget."""
        return self.steps or (QUICK_STEPS if self.quick else None)

    def methods_among(self, known: Sequence[str]) -> list[str]:
        """For a suite with methods of its own: the chosen ones, if any. Another is refused."""
        chosen = list(dict.fromkeys(map(str.casefold, self.methods)))
        if unknown := [method for method in chosen if method not in known]:
            raise InputError(f"This suite has no method {unknown[0]!r}. Its methods are {', '.join(known)}.")
        return chosen

    def seeds_or(self, count: int = 5, quick: int = 1) -> Sequence[int]:
        return self.seeds or range(quick if self.quick else count)

    def worlds_among(self, usual: Sequence[str], quick: Sequence[str] | None = None) -> Sequence[str]:
        """For a case that fits only its `usual` worlds: the chosen ones among them."""
        if self.worlds:
            return [world for world in self.worlds if world in usual]
        return quick if self.quick and quick is not None else usual

    def worlds_or(self, usual: Sequence[str], quick: Sequence[str] | None = None) -> Sequence[str]:
        """For a case that fits any world."""
        return self.worlds or self.worlds_among(usual, quick)


@dataclass(frozen=True)
class Table:
    """A row for each case, world and method; a column for each metric, as the median and range over seeds.

    The metrics in `counts` are 0 or 1, and shown as so many of so many. Those in `totals` are summed over the seeds.
    """

    title: str
    metrics: Sequence[str]
    counts: Sequence[str] = ()
    totals: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    """`draw` gives a figure of the suite's results, or None if they hold nothing for it. It is saved as `name`.png."""

    name: str
    draw: Callable[[list[Result]], "Figure | None"]


@dataclass(frozen=True)
class Suite:
    """With `alone`, the jobs run one at a time on this machine with every core, as timings need."""

    jobs: Callable[[Choices], Iterable[Job]]
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
    alone: bool = False
