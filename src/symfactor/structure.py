"""What a fit found: the content of `structure.json`, typed."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from itertools import groupby
from typing import Any, Literal

FORMAT_VERSION = 3
OUT_OF_TIME = "The time limit was reached"

Label = int | str
Verdict = Literal["verified", "not-a-group", "inconclusive"]


@dataclass(frozen=True)
class Part:
    """One coordinate of a factor whose actions move several, with its own block of the latent.

    `steps` runs parallel to the factor's actions, and says what each adds to this coordinate. Where that depends on the
    factor's heading, `steps_by_heading` holds such a list for each heading, and `steps` is the first of them.
    `states` counts the positions, and is None for a continuous part, which may have a `period` or `limits`.
    """

    name: str
    group: str
    dims: list[int]
    states: int | None
    steps: list[int | float]
    steps_by_heading: list[list[int]] = field(default_factory=list)
    period: float | None = None
    limits: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class Factor:
    """One subgroup of the direct product, and the block of the latent that it moves.

    `action_orders`, `inverses` and `periods` run parallel to `actions`, and are empty where they are unknown. An
    inverse is a list of actions that undoes the action. A period is in the units of the log, and None for a
    coordinate that was not seen to close. `states` counts the points that the group moves. An axis with
    two ends is the group `Z`, and has no `order`. A continuous joint with end stops is `R`, and its `limits` are the
    coordinates of the lower and the upper stop, or None for an end at which the log met none. `biases` are what each
    column reads in a step that moves nothing, and are empty where that is 0.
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
    parts: list[Part] = field(default_factory=list)
    limits: list[float | None] = field(default_factory=list)
    biases: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Variable:
    """A coordinate that is no factor: the `values` that it has in the log, and the `actions` that change it."""

    name: str
    values: list[int]
    actions: list[Label]


@dataclass(frozen=True)
class Coupling:
    """Without the actions `without`, their factor would split into `parts`."""

    without: list[Label]
    parts: list[list[Label]]


@dataclass(frozen=True)
class Exceptions:
    """Where the log departs from the group.

    Attributes:
        blocked: logged (state, action) pairs where the group would move and nothing happens; or, in a log of legal
            moves, those that it avoids.
        jumps: logged pairs that lead somewhere else than the group says.
        slip_rate: the share of rows whose outcome is that of another action, or of none.
        other_actions: labels that belong to no group, and are kept as a table or as rules.
        changes: logged pairs in which local rules change something other than the agent.
    """

    blocked: int = 0
    jumps: int = 0
    slip_rate: float = 0.0
    other_actions: list[Label] = field(default_factory=list)
    changes: int = 0

    def __str__(self) -> str:
        counts = {"blocked move": self.blocked, "jump": self.jumps, "other action": len(self.other_actions)}
        counts["other change"] = self.changes
        items = [f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
        items += [f"slips in {100 * self.slip_rate:.2g}% of the rows"] * (self.slip_rate > 0)
        return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]])) or "the ends of its walks"


@dataclass(frozen=True)
class Structure:
    """The verdict and the decomposition. `reasons` explain a verdict other than `verified`; `notes` never do.

    `explained` says that the factors account for the log, with the `exceptions`, and passed the judge. `verified`
    implies it, with none. Both speak for the controlled part: `uncontrolled` is the share of the observations' variance
    that changes by itself and is ignored, and `uncontrolled_columns` names the columns of a vector that hold only that.
    `names` are the log's own for the factors' coordinates, or empty strings. `rules` are sentences on the `variables`.
    With `hidden_state`, one observation does not show the state, so coordinates need `track`.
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
    exceptions: Exceptions = field(default_factory=Exceptions)
    uncontrolled: float = 0.0
    uncontrolled_columns: list[Label] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    hidden_state: bool = False

    def __post_init__(self) -> None:
        # A run may have been saved without the key.
        if self.verdict == "verified":
            object.__setattr__(self, "explained", True)

    def to_dict(self) -> dict[str, Any]:
        """The content of `structure.json`."""
        return {"format_version": self.format_version} | asdict(self)

    @property
    def coordinate_names(self) -> list[str]:
        """A name for each factor, or for each part where there are parts, and then for each variable.

        SO(3) and SE(2) take three.
        """
        names = []
        for factor in self.factors:
            own = f"{group_name(factor)}[{','.join(map(str, factor.actions[:4]))}{',…' * (len(factor.actions) > 4)}]"
            if factor.parts:
                names += [f"{own}.{part.name}" if len(self.factors) > 1 else part.name for part in factor.parts]
            else:
                count = factor.group_dimension or 1
                names += [own] if count == 1 else [f"{own}.{number}" for number in range(count)]
        names = [own or name for name, own in zip(names, self.names or names, strict=True)]
        return names + [variable.name for variable in self.variables]

    def summary(self) -> str:
        """The verdict and the structure in one sentence, and in another what is ignored."""
        if not self.uncontrolled:
            return self._finding()
        share = f"{100 * self.uncontrolled:.2g}%" if self.uncontrolled < 0.995 else "over 99%"
        count = len(self.uncontrolled_columns)
        columns = f" (column{'s' * (count > 1)} {quoted(self.uncontrolled_columns)})" * (count > 0)
        return f"{self._finding()} Ignored, as it changes by itself: {share} of the observations' variance{columns}."

    def _finding(self) -> str:
        actions = sum(len(factor.actions) for factor in self.factors)
        runs = [(name, len(list(run))) for name, run in groupby(map(group_name, self.factors))]
        product = " × ".join(f"{name}^{count}" if count > 4 else " × ".join([name] * count) for name, count in runs)
        factors = "one factor" if len(self.factors) == 1 else f"{len(self.factors)} independent factors"
        noun = action_noun(self)
        found = f"{f'1 {noun} forms' if actions == 1 else f'{actions} {noun}s form'} {factors}, {product}"
        if self.verdict == "verified":
            return f"Verified: {found}." if self.factors else "Verified: no action changes anything."
        if self.explained and self.hidden_state:
            unless = f", except for {self.exceptions}" * (self.exceptions != Exceptions())
            return f"A map from views that look alike passed every check: {found}{unless}."
        if self.explained and not self.factors:
            names = quoted(variable.name for variable in self.variables)
            return f"Rules, with no group, passed every check: the actions change {names}."
        if self.explained:
            return f"A group with exceptions passed every check: {found}, except for {self.exceptions}."
        if self.verdict == "not-a-group":
            rest = f"; on their own, {found}" if self.factors else ""
            return f"Not a group: the transitions contradict a group action{rest}."
        guess = f"the best guess is that {found}" if self.factors else "no structure was confirmed"
        return f"Inconclusive{', as the time limit was reached' * is_cut_off(self)}: {guess}."


def is_cut_off(structure: Structure) -> bool:
    """Whether the time limit left the run without an answer."""
    return structure.verdict == "inconclusive" and any(reason.startswith(OUT_OF_TIME) for reason in structure.reasons)


def is_continuous(structure: Structure) -> bool:
    """Whether the actions are columns of displacements, as far as the factors show."""
    return any(factor.periods or factor.group_dimension for factor in structure.factors)


def action_noun(structure: Structure) -> str:
    return "column" if is_continuous(structure) else "action"


def group_name(factor: Factor) -> str:
    """The factor's name, or what is known of a group without one."""
    if factor.group:
        first, *rest = factor.group.split("x")
        return f"({first}^{len(rest) + 1})" if len(rest) > 3 and set(rest) == {first} else factor.group
    if factor.order:
        # Only a world of pieces has more states than a table could list.
        is_puzzle = (factor.states or 0) >= 10**6
        count = Decimal(factor.states or 0 if is_puzzle else factor.order)
        rough = f"{count:.1e}".replace("e+", " × 10^") if count >= 10**6 else count
        return f"a puzzle with {rough} positions" if is_puzzle else f"(order {rough})"
    if factor.parts:
        return f"({' × '.join(part.group for part in factor.parts)})"
    return f"(dimension {factor.group_dimension})" if factor.group_dimension else "(unidentified)"


def coordinate_groups(factor: Factor) -> list[str | None]:
    """The group of each of a finite factor's columns in `Model.coordinates`: its parts', or else its own."""
    return [part.group for part in factor.parts] or [factor.group]


def quoted(labels: Iterable[Label], most: int = 8) -> str:
    """Labels as they stand in a sentence, the first `most` of them."""
    names = [repr(label) for label in labels]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
