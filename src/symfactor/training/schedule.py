"""How long a stage trains, and at what rates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

WARM_UP_SHARE = 0.15
FIRST_FACTOR = 1 / 25


@dataclass(frozen=True)
class Schedule:
    """`steps` of Adam at `rate`, which is the peak of a one-cycle schedule unless `one_cycle` is off.

    `rates` and `betas` give some parameters their own. A key is a parameter's name, or the name of a module above it.
    """

    steps: int
    rate: float = 3e-3
    one_cycle: bool = True
    rates: Mapping[str, float] = field(default_factory=dict)
    betas: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def factor(self, step: int) -> float:
        """What every rate is multiplied by: up from FIRST_FACTOR and down to 0, along cosines."""
        if not self.one_cycle:
            return 1.0
        share = step / self.steps
        if share < WARM_UP_SHARE:
            return 1 - (1 - FIRST_FACTOR) * math.cos(share / WARM_UP_SHARE * math.pi / 2) ** 2
        return math.cos((share - WARM_UP_SHARE) / (1 - WARM_UP_SHARE) * math.pi / 2) ** 2
