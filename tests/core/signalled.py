"""The command line in a process of its own, which signals itself just before a chosen change to the disk."""

import multiprocessing
import os
import signal
import sys
from itertools import count

from symfactor.cli import main

CHANGES = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def run_until(number, file, occurrence, arguments, errors):
    """The exit status, when signal `number` comes at that `occurrence` of a change to a path ending in `file`."""
    # Forks of one server, so that torch is imported once.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["symfactor.cli", "symfactor.recipes.fitting", "symfactor.report", "sympy.combinatorics"]
    )
    process = context.Process(target=_run, args=(number, file, occurrence, list(map(str, arguments)), errors))
    process.start()
    process.join()
    return process.exitcode


def _run(number, file, occurrence, arguments, errors):
    from symfactor.training import loop

    loop.CHECKPOINT_SECONDS, seen = 0, count(1)

    def watch(event, details):
        if event in CHANGES and str(details[0]).endswith(file) and next(seen) == occurrence:
            signal.raise_signal(number)

    os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(watch)
    main(arguments)
