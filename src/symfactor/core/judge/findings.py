"""What the checks have found about one model."""

import math
from dataclasses import dataclass, field

import numpy as np

from symfactor.core.record import Check, Contradiction
from symfactor.structure import Exceptions, Label


@dataclass(frozen=True)
class Explanation:
    """Every row that departs from a model's group: counted, and located."""

    exceptions: Exceptions
    reasons: list[Contradiction]


@dataclass
class Findings:
    """A model passes if there is neither a doubt nor a refutation. With no gap and no explanation, it is verified.

    Attributes:
        checks: each measurement by its name, the worst where there were several.
        doubts: why the model is not confirmed.
        gaps: why the log could confirm no model.
        refutations: why no model can be right. `examples` are rows that break this one, and may be its own fault.
        explanation: the exceptions with which the group holds, if the model passes.
        refuted_actions: the labels that permute no states.
        unsound: the latent dimensions of the blocks that failed their own checks.
        notes: remarks for a model that passes.
        misses_state: whether the latent leaves out something that is not noise.
        is_final: whether another attempt would be wasted.
    """

    checks: dict[str, Check] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    refutations: list[Contradiction] = field(default_factory=list)
    examples: list[Contradiction] = field(default_factory=list)
    explanation: Explanation | None = None
    refuted_actions: set[Label] = field(default_factory=set)
    unsound: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    misses_state: bool = False
    is_final: bool = False

    @property
    def passed(self) -> bool:
        return not self.doubts and not self.refutations

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys([found.message for found in self.refutations] or [*self.gaps, *self.doubts]))

    @property
    def shortfall(self) -> float:
        """How far the model is from passing: each doubt counts 1, and each failed check the logarithm of its excess."""
        failed = [check for check in self.checks.values() if not check.passed]
        return len(self.doubts) + sum(max(0.0, math.log(check.value / (check.limit or 0.5))) for check in failed)

    def fails(self, name: str, value: float, limit: float) -> bool:
        """Record a check, and say whether it failed."""
        check = Check(name, float(np.nan_to_num(value, nan=1e300, posinf=1e300)), float(limit))
        self.checks[name] = max(self.checks.get(name, check), check, key=lambda one: (not one.passed, one.value))
        return not check.passed

    def require(self, name: str, value: float, limit: float, doubt: str = "") -> bool:
        """Record a check, with a doubt if it failed, and say whether it passed."""
        if failed := self.fails(name, value, limit):
            self.doubts.append(
                doubt or f"The check of {name} failed: {value:.2g}, where at most {limit:.2g} is allowed."
            )
        return not failed

    def protest(self, contradiction: Contradiction, *, is_clear: bool = False, is_final: bool = False) -> None:
        """Record a refutation, or only a doubt where the model itself may be at fault."""
        if is_clear and not self.misses_state:
            self.refutations.append(contradiction)
            self.is_final |= is_final
        else:
            self.examples.append(contradiction)
            self.doubts.append(contradiction.message)
