"""A sweep from start to end: plan the jobs, run those that have no result in its folder, and write the summaries."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from joblib import cpu_count
from pydantic import TypeAdapter

from symfactor.data.files import written_whole
from symfactor.errors import InputError, RunError
from symfactor.experiments import suites_named
from symfactor.experiments.jobs import Files, Job, Result
from symfactor.experiments.suite import Choices, Suite
from symfactor.experiments.summaries import Summary, summarise, tidy_csv
from symfactor.experiments.workers import connect, run_locally, run_on_cluster

_MARKER = "bench.json"
_RESULT = TypeAdapter(Result)


class Store:
    """A sweep's folder. Each job's result is a file of its own, written whole as the job ends."""

    def __init__(self, folder: Path) -> None:
        """Refuses a folder that holds other files than a sweep's, and creates nothing yet."""
        self.folder = folder
        if folder.exists() and not folder.is_dir():
            raise RunError(f"{folder} is a file. Give a folder for the results.")
        if folder.exists() and not (folder / _MARKER).exists() and any(folder.glob("[!.]*")):
            raise RunError(f"{folder} holds files that are not a sweep's. Give a new or empty folder.")

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.write(_MARKER, b'{"format_version": 1}\n')
        (self.folder / "jobs").mkdir(exist_ok=True)

    def save(self, result: Result) -> None:
        self.write(f"jobs/{result.job.key}.json", json.dumps(asdict(result), indent=1).encode())

    def load(self, job: Job) -> Result | None:
        return _read(self.folder / "jobs" / f"{job.key}.json")

    def everything(self) -> list[Result]:
        """The results of this sweep and of earlier ones in the folder."""
        return [result for path in self.folder.glob("jobs/*.json") if (result := _read(path))]

    def write(self, name: str, content: bytes) -> None:
        with written_whole(self.folder / name) as file:
            file.write(content)


def _read(path: Path) -> Result | None:
    """None for a result that is missing or damaged, whose job then runs again."""
    try:
        return _RESULT.validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


@dataclass
class Sweep:
    """The suites' jobs and their folder. `notes` says what was left out."""

    suites: dict[str, Suite]
    jobs: dict[str, list[Job]]
    store: Store
    files: Files
    notes: list[str] = field(default_factory=list)

    @classmethod
    def plan(cls, name: str, folder: Path, choices: Choices, files: Files) -> "Sweep":
        """Check the choices and list the jobs. Nothing is written."""
        suites, store = suites_named(name), Store(folder)
        jobs = {part: list(suite.jobs(choices)) for part, suite in suites.items()}
        cases = list(dict.fromkeys(job.case for part in jobs.values() for job in part))
        if unknown := [case for case in choices.cases if case not in cases]:
            raise InputError(f"With these choices, {name} has no case {unknown[0]!r}. It has: {', '.join(cases)}.")
        sweep = cls(suites, jobs, store, files)
        sweep._keep(lambda job: job.case in (choices.cases or cases))
        sweep._drop_worlds_without_files(required=choices.worlds)
        if not sweep.distinct:
            raise InputError(" ".join([f"{name} has no job for these methods and worlds.", *sweep.notes]))
        return sweep

    @property
    def distinct(self) -> list[Job]:
        return list({job.key: job for part in self.jobs.values() for job in part}.values())

    def pending(self) -> list[Job]:
        """The jobs that have not run, or that failed."""
        return [job for job in self.distinct if (result := self.store.load(job)) is None or result.error]

    def run(self, workers: int | None = None, scheduler: str | None = None) -> Iterator[Result]:
        """Run the pending jobs in `workers` local processes (by default one a core), or on a Dask `scheduler`.

        Each result is on disk before it is yielded.
        """
        jobs, alone = self.pending(), any(suite.alone for suite in self.suites.values())
        if scheduler and workers:
            raise InputError("--workers counts local processes, and a cluster has its own. Give only --scheduler.")
        if alone and (scheduler or (workers or 1) > 1):
            raise InputError("This suite times its jobs, so they run here one at a time. Give no workers or scheduler.")
        with ExitStack() as stack:
            if scheduler:
                client = stack.enter_context(closing(connect(scheduler)))
                results = run_on_cluster(client, jobs, self.files)
            else:
                workers = 1 if alone else workers or cpu_count()
                results = run_locally(jobs, self.files, workers, None if alone else 1)
            self.store.create()
            for result in stack.enter_context(closing(results)):
                self.store.save(result)
                yield result

    def write_summaries(self) -> list[Summary]:
        """Write `results.csv` for the whole folder, and each suite's tables and figures for this sweep's jobs."""
        self.store.write("results.csv", tidy_csv(self.store.everything()).encode())
        summaries = []
        for name, suite in self.suites.items():
            results = [result for job in self.jobs[name] if (result := self.store.load(job))]
            tables = [summary for table in suite.tables if (summary := summarise(table, results))]
            legend = f"# {name}\n\nMedian [least, greatest] over seeds.\n"
            self.store.write(f"{name}.md", "\n".join([legend, *(table.markdown() for table in tables)]).encode())
            for plot in suite.plots:
                if (figure := plot.draw([result for result in results if not result.error])) and figure.axes:
                    picture = io.BytesIO()
                    figure.savefig(picture, format="png", dpi=120)
                    self.store.write(f"{plot.name}.png", picture.getvalue())
            summaries += tables
        return summaries

    def _keep(self, wanted: Callable[[Job], bool]) -> None:
        self.jobs = {name: [job for job in jobs if wanted(job)] for name, jobs in self.jobs.items()}

    def _drop_worlds_without_files(self, required: Sequence[str]) -> None:
        missing: dict[str, str] = {}
        for job in {job.world: job for job in self.pending() if job.needs}.values():
            try:
                if job.needs not in missing:
                    self.files.world(job)
            except InputError as error:
                if job.world in required:
                    raise
                missing[job.needs] = str(error)
        self._keep(lambda job: job.needs not in missing)
        self.notes += [f"The worlds that need {need} are left out. {reason}" for need, reason in missing.items()]
