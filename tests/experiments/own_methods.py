"""A user's module of methods: one that works, and one that raises."""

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
