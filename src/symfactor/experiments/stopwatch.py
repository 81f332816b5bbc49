"""Wall time and peak memory of a command.

A new process starts with its parent's peak memory on record, so this small module is run in between.
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Timing:
    """`errors` is the end of what the command wrote to standard error."""

    seconds: float
    peak_mib: float
    status: int
    errors: str


def time_module(module: str, arguments: Sequence[object]) -> Timing:
    """Run `python -m module arguments…` to its end."""
    command = [sys.executable, "-m", __name__, sys.executable, "-m", module, *map(str, arguments)]
    return Timing(**json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def _time(command: Sequence[str]) -> Timing:
    import resource

    start = time.perf_counter()
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(seconds, peak, ended.returncode, ended.stderr[-1000:])


if __name__ == "__main__":
    json.dump(asdict(_time(sys.argv[1:])), sys.stdout)
