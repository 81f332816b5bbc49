"""A chart whose states cannot be told apart by one view, with the codec that reads the views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self, final

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.codecs.lookup import NearestState
from symfactor.core.dynamics.base import Tracker
from symfactor.kinds.hidden.belief import Belief, Filter
from symfactor.kinds.lattice.chart import Chart
from symfactor.kinds.lattice.dynamics import ChartedDynamics
from symfactor.structure import Label


@dataclass(frozen=True, eq=False)
class Views(NearestState, kind="views"):
    """A frame is read as the first state that shows it. Each state decodes to its own view."""

    is_exact = True


@final
@dataclass(frozen=True, kw_only=True)
class HiddenDynamics(ChartedDynamics):
    """`views` (n,) numbers what each state shows, from 0, and `noise` is the chance that it is misread."""

    kind = "hidden"

    views: np.ndarray
    noise: float

    @cached_property
    def filter(self) -> Filter:
        return Filter(self.chart, self.matrices, self.views, self.noise)

    def views_of(self, latents: np.ndarray, is_familiar: np.ndarray) -> np.ndarray:
        """(N,) for the latents (N, d) of single frames; UNKNOWN for one that is not familiar."""
        return np.where(is_familiar, self.views[self.chart.locate(latents)], UNKNOWN)

    def shows_state(self, latents: np.ndarray) -> np.ndarray:
        return (np.bincount(self.views) == 1)[self.views[self.chart.locate(latents)]] & (not self.noise)

    def tracker(self) -> Tracker:
        return _Tracker(self)

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"views": self.views, "noise": np.array(self.noise)}

    @classmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        chart = Chart(*(arrays[item.name] for item in fields(Chart)))
        return cls(labels, matrices, chart=chart, views=arrays["views"], noise=arrays["noise"].item())


class _Tracker(Tracker):
    def __init__(self, dynamics: HiddenDynamics) -> None:
        self.dynamics, self.belief, self.view = dynamics, Belief(), UNKNOWN

    def follow(
        self, latents: np.ndarray, is_familiar: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """An unknown state has the mean of the latents that it may have."""
        own, chart, steps = self.dynamics.filter, self.dynamics.chart, iter(actions.tolist())
        estimates, is_known = np.zeros(latents.shape), np.zeros(len(latents), bool)
        for moment, view in enumerate(self.dynamics.views_of(latents, is_familiar).tolist()):
            self.belief = (
                own.updated(own.moved(self.belief, next(steps)), view, self.view) if self.belief else own.start(view)
            )
            self.view = view
            if (state := own.known_state(self.belief)) != UNKNOWN:
                estimates[moment], is_known[moment] = chart.latents[state], True
            elif charted := {state: chance for state, chance in self.belief.items() if 0 <= state < own.size}:
                estimates[moment] = np.average(chart.latents[list(charted)], 0, list(charted.values()))
        return estimates, is_known
