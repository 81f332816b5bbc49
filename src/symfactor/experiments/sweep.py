"""A sweep from start to end: plan the jobs, run those that have no result yet, and write the summaries."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from joblib import cpu_count

from symfactor.errors import InputError
from symfactor.experiments import cluster, pool
from symfactor.experiments.jobs import Files, Job, Result
from symfactor.experiments.registry import suites_named
from symfactor.experiments.store import Store
from symfactor.experiments.suite import Choices, Suite
from symfactor.experiments.summaries import Summary, summarise, tidy_csv
from symfactor.worlds.registry import find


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
                client = stack.enter_context(closing(cluster.connect(scheduler)))
                results = cluster.run_on_cluster(client, jobs, self.files)
            else:
                workers = 1 if alone else workers or cpu_count()
                results = pool.run_locally(jobs, self.files, workers, None if alone else 1)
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
                if figure := plot.draw([result for result in results if not result.error]):
                    picture = io.BytesIO()
                    figure.savefig(picture, format="png", dpi=120)
                    self.store.write(f"{plot.name}.png", picture.getvalue())
            summaries += tables
        return summaries

    def _keep(self, wanted: Callable[[Job], bool]) -> None:
        self.jobs = {name: [job for job in jobs if wanted(job)] for name, jobs in self.jobs.items()}

    def _drop_worlds_without_files(self, required: Sequence[str]) -> None:
        missing: dict[str, str] = {}
        needs = {job.world: entry.needs for job in self.distinct if (entry := find(job.world)) and entry.needs}
        for job in {job.world: job for job in self.pending() if job.world in needs}.values():
            try:
                if needs[job.world] not in missing:
                    self.files.world(job)
            except InputError as error:
                if job.world in required:
                    raise
                missing[needs[job.world]] = str(error)
        self._keep(lambda job: needs.get(job.world) not in missing)
        self.notes += [f"The worlds that need {need} are left out. {reason}" for need, reason in missing.items()]
