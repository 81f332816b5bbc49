"""What a fit found: the content of `structure.json`, typed."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, Literal

FORMAT_VERSION = 1

Label = int | str
Verdict = Literal["verified", "not-a-group", "inconclusive"]


@dataclass(frozen=True)
class Factor:
    """One subgroup of the direct product, and the block of the latent that it moves.

    `action_orders`, `inverses` and `periods` run parallel to `actions`, and are empty where they are unknown. An
    inverse is a list of actions that undoes the action. A period is in the units of the log, and None for a
    coordinate that was not seen to close. `states` counts the points that the group moves.
    """

    actions: list[Label]
    dims: list[int]
    group: str | None = None
    order: int | None = None
    states: int | None = None
    action_orders: list[int] = field(default_factory=list)
    inverses: list[list[Label]] = field(default_factory=list)
    periods: list[float | None] = field(default_factory=list)
    group_dimension: int | None = None


@dataclass(frozen=True)
class Coupling:
    """Without the actions `without`, their factor would split into `parts`."""

    without: list[Label]
    parts: list[list[Label]]


@dataclass(frozen=True)
class Structure:
    """The verdict and the decomposition. `reasons` explain a verdict other than `verified`; `notes` never do.

    `explained` says that the factors account for the log, and passed the judge. `verified` implies it.
    """

    verdict: Verdict
    reasons: list[str]
    latent_dim: int
    factors: list[Factor]
    identity_actions: list[Label] = field(default_factory=list)
    static_dims: list[int] = field(default_factory=list)
    couplings: list[Coupling] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION
    explained: bool = False

    def __post_init__(self) -> None:
        # A run may have been saved without the key.
        if self.verdict == "verified":
            object.__setattr__(self, "explained", True)

    def to_dict(self) -> dict[str, Any]:
        """The content of `structure.json`."""
        return {"format_version": self.format_version} | asdict(self)

    def summary(self) -> str:
        """The verdict and the structure in one sentence."""
        actions = sum(len(factor.actions) for factor in self.factors)
        runs = [(name, len(list(run))) for name, run in groupby(map(group_name, self.factors))]
        product = " × ".join(f"{name}^{count}" if count > 4 else " × ".join([name] * count) for name, count in runs)
        factors = "one factor" if len(self.factors) == 1 else f"{len(self.factors)} independent factors"
        found = f"{'1 action forms' if actions == 1 else f'{actions} actions form'} {factors}, {product}"
        if self.verdict == "verified":
            return f"Verified: {found}." if self.factors else "Verified: no action changes anything."
        if self.verdict == "not-a-group":
            rest = f"; on their own, {found}" if self.factors else ""
            return f"Not a group: the transitions contradict a group action{rest}."
        return f"Inconclusive: {f'the best guess is that {found}' if self.factors else 'no structure was confirmed'}."


def group_name(factor: Factor) -> str:
    """The factor's name, or what is known of a group without one."""
    if factor.group:
        return factor.group
    if factor.order:
        return f"(order {factor.order})"
    return f"(dimension {factor.group_dimension})" if factor.group_dimension else "(unidentified)"


def quoted(labels: Iterable[Label], most: int = 8) -> str:
    """Labels as they stand in a sentence, the first `most` of them."""
    names = [repr(label) for label in labels]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
