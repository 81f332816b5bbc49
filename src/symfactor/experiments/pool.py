"""Running jobs in local processes. A process that dies takes only its own job with it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from symfactor.experiments.jobs import Files, Job, Result, execute


def run_locally(jobs: Sequence[Job], files: Files, workers: int, threads: int | None) -> Generator[Result, None, None]:
    """Results as they come. `threads` limits each process, and None leaves the libraries' own settings.

    The standard pools end every job when one process is killed, so each process here has a pipe of its own.
    """
    waiting = deque(jobs)
    busy: dict[Any, tuple[_Worker, Job]] = {}
    idle: list[_Worker] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                worker, job = idle.pop() if idle else _Worker(files, threads), waiting.popleft()
                busy[worker.pipe] = worker, job
                with suppress(OSError):
                    worker.pipe.send(job)
            for pipe in wait(list(busy)):
                worker, job = busy.pop(pipe)
                try:
                    result = worker.pipe.recv()
                    idle.append(worker)
                except (EOFError, OSError):
                    result = Result(job, error=f"Its process died with exit code {worker.stop()}. Was memory short?")
                yield result
    finally:
        for worker in [*idle, *(worker for worker, _ in busy.values())]:
            worker.stop()


class _Worker:
    def __init__(self, files: Files, threads: int | None) -> None:
        # A forked process would inherit thread pools and CUDA state that do not survive a fork.
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, files, threads))
        self._process.start()
        far_end.close()

    def stop(self) -> int | None:
        self._process.kill()
        self._process.join()
        self.pipe.close()
        return self._process.exitcode


def _serve(pipe: Connection, files: Files, threads: int | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.stdout = sys.stderr
    if threads:
        from threadpoolctl import threadpool_limits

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
