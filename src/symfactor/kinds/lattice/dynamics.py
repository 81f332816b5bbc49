"""The dynamics of a group with exceptions: its matrices, and a chart of what each action really does in each state."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self, final

import numpy as np

from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.core.planning.graph import MoveGraph
from symfactor.kinds.lattice.chart import Chart, Kind
from symfactor.kinds.lattice.doubts import move_doubts, terminal_states
from symfactor.structure import Label, Structure

LAYER = "layer"


@dataclass(frozen=True, kw_only=True)
class ChartedDynamics(LabelledDynamics):
    chart: Chart

    def follow(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Each step has its likeliest outcome."""
        states = self.chart.locate(latents)
        for step in actions:
            states = self.chart.likeliest[step, states]
        return self.chart.latents[states]

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        return self.chart.kinds.T[self.chart.locate(latents)] != Kind.BLOCKED

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """With the layer, if the structure has that among its variables."""
        states, has_layer = self.chart.locate(latents), any(one.name == LAYER for one in structure.variables[:1])
        return np.column_stack([self.chart.coordinates[states], *[self.chart.layers[states]] * has_layer])

    def listed_moves(self, *, infers: bool) -> tuple[MoveGraph, np.ndarray]:
        doubts = move_doubts(self.chart, self.matrices, infers=infers)
        return MoveGraph.of_table(
            self.labels, self.chart.moves, doubts, terminal_states(self.chart)
        ), self.chart.latents

    def with_more_actions(self, labels: Sequence[Label], matrices: np.ndarray) -> Self:
        return replace(self, labels=labels, matrices=matrices, chart=self.chart.with_more_actions(matrices))

    def arrays(self) -> dict[str, np.ndarray]:
        return asdict(self.chart)


@final
@dataclass(frozen=True, kw_only=True)
class TabularDynamics(ChartedDynamics):
    """Each observation shows its state."""

    kind = "lattice"

    @classmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(labels, matrices, chart=Chart(**arrays))
