"""Running jobs in local processes, or on Dask distributed. A process that dies takes only its own job with it."""

import copy
import multiprocessing
import os
import signal
import sys
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, cast

from threadpoolctl import threadpool_limits

from symfactor.data.notes import needing_extra
from symfactor.errors import InputError
from symfactor.experiments.jobs import Files, Job, Result, execute
from symfactor.worlds import FiniteWorld, World

_CONNECT_SECONDS = 10
# The threads of one worker share torch's random state, so two jobs at once would not repeat from their seeds.
_ONE_AT_A_TIME = threading.Lock()


def run_locally(jobs: Sequence[Job], files: Files, workers: int, threads: int | None) -> Generator[Result, None, None]:
    """Results as they come. `threads` limits each process, and None leaves the libraries' own settings.

    The standard pools end every job when one process is killed, so each process here has a pipe of its own.
    """
    waiting, processes, busy = deque(jobs), dict[Any, BaseProcess](), dict[Any, Job]()
    # A forked process would inherit thread pools and CUDA state that do not survive a fork.
    context = multiprocessing.get_context("spawn")
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                if (pipe := next((pipe for pipe in processes if pipe not in busy), None)) is None:
                    pipe, far_end = context.Pipe()
                    (process := context.Process(target=_serve, args=(far_end, files, threads))).start()
                    processes[pipe] = process
                    far_end.close()
                busy[pipe] = waiting.popleft()
                with suppress(OSError):
                    pipe.send(busy[pipe])
            for pipe in wait(list(busy)):
                job = busy.pop(pipe)
                try:
                    result = cast(Connection, pipe).recv()
                except (EOFError, OSError):
                    code = _stop(processes.pop(pipe))
                    result = Result(job, error=f"Its process died with exit code {code}. Was memory short?")
                yield result
    finally:
        for running in processes.values():
            _stop(running)


def _stop(process: BaseProcess) -> int | None:
    process.kill()
    process.join()
    return process.exitcode


def _serve(pipe: Connection, files: Files, threads: int | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.stdout = sys.stderr
    if threads:
        # The variables reach the libraries that are still to be loaded.
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)))
        threadpool_limits(threads)
    with suppress(EOFError):
        while True:
            pipe.send(execute(pipe.recv(), files))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def connect(address: str) -> Any:
    """A client of the scheduler at the address."""
    with needing_extra("cluster", "--scheduler"):
        from distributed import Client
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def run_on_cluster(client: Any, jobs: Sequence[Job], files: Files) -> Generator[Result, None, None]:
    """Results as they come. Dask gives the job of a worker that dies to another. Workers need none of our files."""
    from distributed import as_completed

    # A user's method that is a single file is uploaded. One inside a package must be installed on the workers.
    for name in {job.method.partition(":")[0] for job in jobs if ":" in job.method}:
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and Path(file).name == f"{name}.py":
            client.upload_file(file)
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
    if not job.needs:
        return None
    key = job.world if job.world in sent else (job.world, job.seed, job.count)
    if key not in sent:
        world = files.world(job)
        key = job.world if isinstance(world, FiniteWorld) else key
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent[key] = client.submit(partial(copy.copy, world), key=f"world-{uuid.uuid4().hex}")
    return sent[key]
