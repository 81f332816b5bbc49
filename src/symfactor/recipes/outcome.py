"""What a recipe hands back to the pipeline."""

from dataclasses import dataclass

import numpy as np

from symfactor.dynamics import Dynamics
from symfactor.networks.codec import Codec
from symfactor.record import Evidence
from symfactor.structure import Structure


@dataclass(frozen=True)
class Outcome:
    """`codec` maps observations in the user's units to the latent and back.

    `states` (F,) says which of the graph's frames show the same state, where the recipe knows.
    """

    structure: Structure
    codec: Codec
    dynamics: Dynamics
    evidence: Evidence
    states: np.ndarray | None = None
