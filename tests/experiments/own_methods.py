"""A user's module of methods: one that works, one that raises, and ones that kill their process."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from symfactor.methods import Method


class Plain(Method):
    title = "=plain $x_$"

    def __init__(self, setup, weight=None):
        super().__init__(setup, weight)
        self.codec = setup.networks(3)

    def losses(self, batch, progress):
        return {"reconstruction": self.reconstruction(self.encode(batch.frames), batch.frames)}


class Raises(Plain):
    def losses(self, batch, progress):
        raise RuntimeError("out of luck")


class DiesOnce(Plain):
    """Kills the process that first trains it."""

    title = "dies once"

    def losses(self, batch, progress):
        with suppress(FileExistsError):
            Path(os.environ["DEATH_MARKER"]).touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().losses(batch, progress)
