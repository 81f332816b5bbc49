"""One unit of a sweep: what to run, and what came of it. Both are plain JSON, so that they can travel and be kept."""

import json
import math
import time
import traceback
import warnings
from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from typing import Any

import xxhash

from symfactor.worlds import World, make
from symfactor.worlds.registry import find
from symfactor.worlds.variants import Variant

OWN = "env:"
"""A job whose world's name begins so makes its own data, and its task is given None for the world."""

Values = dict[str, float | None]


@dataclass(frozen=True)
class Job:
    """`task` is "module:function". It is called with the job and its world, and returns `Measures`.

    Suites that ask for equal jobs share one result. `case` says in words what the variant and the settings do.
    """

    task: str
    world: str
    method: str
    seed: int
    case: str = "complete"
    variant: Variant = field(default_factory=Variant)
    count: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """A file name that holds none of the user's text."""
        return xxhash.xxh3_64_hexdigest(json.dumps(asdict(self), sort_keys=True).encode())

    @property
    def needs(self) -> str:
        """The data set whose files the world needs, if any."""
        return entry.needs if (entry := find(self.world)) else ""

    def __str__(self) -> str:
        return f"{self.method} on {self.world} ({self.case}), seed {self.seed}"


@dataclass(frozen=True)
class Measures:
    """What a task found.

    Attributes:
        values: numbers by name; None where one could not be measured, and infinity for a rollout that diverged.
        told: what the method was told beyond the transitions, in words.
        title: the method's name in tables, where that is not the job's.
        details: any JSON for figures and for reading, such as a matrix or a verdict's reasons.
    """

    values: Values
    told: str = "nothing"
    title: str = ""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """A job with its measures, or with the error that ended it."""

    job: Job
    measures: Measures = field(default_factory=lambda: Measures({}, told=""))
    error: str | None = None


@dataclass(frozen=True)
class Files:
    """Where the pictures of the worlds that need some are, on the machine that starts the sweep."""

    coil_dir: str | None = None
    data_file: str | None = None

    def world(self, job: Job) -> World:
        return make(job.world, self.coil_dir, data_file=self.data_file, seed=job.seed, count=job.count)


def execute(job: Job, source: Files | World) -> Result:
    """Run a job. Whatever it raises becomes its result, so that the other jobs go on."""
    start = time.process_time()
    try:
        world = None
        if not (isinstance(source, Files) and job.world.startswith(OWN)):
            world = job.variant.apply(source.world(job) if isinstance(source, Files) else source, job.seed)
        with warnings.catch_warnings(record=True) as caught:
            measures = resolve_name(job.task)(job, world)
        values = {"job_cpu_seconds": time.process_time() - start} | measures.values
        numbers = {name: None if value is None or math.isnan(value) else float(value) for name, value in values.items()}
        details = measures.details | {"warnings": list(dict.fromkeys(str(item.message) for item in caught))}
        return Result(job, Measures(numbers, measures.told, measures.title, json.loads(json.dumps(details))))
    except (Exception, SystemExit) as error:
        details = {"traceback": traceback.format_exc()}
        return Result(job, Measures({}, told="", details=details), f"{type(error).__name__}: {error}")
