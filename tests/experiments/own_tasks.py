"""A user's tasks that need no torch, so that a worker starts in a moment."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from symfactor.experiments.jobs import Measures


def counts_states(job, world):
    return Measures({"states": len(world.table)})


def dies_once(job, world):
    """Kills the process that first runs it."""
    with suppress(FileExistsError):
        Path(os.environ["DEATH_MARKER"]).touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)
    return counts_states(job, world)


def outlasts_the_death(job, world):
    while not Path(os.environ["DEATH_MARKER"]).exists():
        time.sleep(0.01)
    time.sleep(0.1)
    return counts_states(job, world)
