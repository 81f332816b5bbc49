"""Running jobs on Dask distributed. Workers need symfactor installed, and none of this machine's files."""

import sys
import threading
import uuid
import warnings
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from symfactor.data.containers.faults import needing_extra
from symfactor.errors import InputError
from symfactor.experiments.jobs import Files, Job, Result, execute
from symfactor.worlds import FiniteWorld, World
from symfactor.worlds.registry import find

_CONNECT_SECONDS = 10
# The threads of one worker share torch's random state, so two jobs at once would not repeat from their seeds.
_ONE_AT_A_TIME = threading.Lock()


def connect(address: str) -> Any:
    """A client of the scheduler at the address."""
    with needing_extra("cluster", "--scheduler"):
        from distributed import Client
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def run_on_cluster(client: Any, jobs: Sequence[Job], files: Files) -> Generator[Result, None, None]:
    """Results as they come. Dask gives the job of a worker that dies to another."""
    from distributed import as_completed

    _send_modules(client, jobs)
    sent: dict[Any, Any] = {}
    # Keys of this sweep's own, so that the scheduler never answers from an earlier one.
    sweep = uuid.uuid4().hex
    futures = {
        client.submit(partial(_execute_alone, job), _source(client, job, files, sent), key=f"job-{job.key}{sweep}"): job
        for job in jobs
    }
    for future in as_completed(futures, loop=client.loop):
        try:
            result = future.result()
        except Exception as error:
            result = Result(futures[future], error=f"{type(error).__name__}: {error}")
        yield result


def _execute_alone(job: Job, source: World | None) -> Result:
    with _ONE_AT_A_TIME:
        return execute(job, Files() if source is None else source)


def _source(client: Any, job: Job, files: Files, sent: dict[Any, Any]) -> Any:
    """A world that needs files is built here and sent once. As a task, it outlives the worker that holds it."""
    entry = find(job.world)
    if entry is None or not entry.needs:
        return None
    key = job.world if job.world in sent else (job.world, job.seed, job.count)
    if key not in sent:
        world = files.world(job)
        key = job.world if isinstance(world, FiniteWorld) else key
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent[key] = client.submit(partial(_same, world), key=f"world-{uuid.uuid4().hex}")
    return sent[key]


def _same(world: World) -> World:
    return world


def _send_modules(client: Any, jobs: Sequence[Job]) -> None:
    """Upload each user's method that is a single file. One inside a package must be installed on the workers."""
    for name in {job.method.partition(":")[0] for job in jobs if ":" in job.method}:
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file).name == f"{name}.py":
            client.upload_file(file)
