"""A world's true decomposition. No learner receives it."""

from dataclasses import dataclass, field

from symfactor.structure import Label, Structure


@dataclass(frozen=True)
class TrueFactor:
    """One factor of the finest direct product.

    `group` is named as in a fitted structure. `order` and `states` are None for a continuous group. `dimension` is
    the size of the smallest block that separates the factor's states, and None where that is not known.
    """

    actions: list[Label]
    group: str | None
    order: int | None = None
    states: int | None = None
    dimension: int | None = None


@dataclass(frozen=True)
class Truth:
    """The finest direct-product partition of the actions. `orbits` counts the sets of states that no action joins."""

    factors: list[TrueFactor]
    identity_actions: list[Label] = field(default_factory=list)
    orbits: int = 1

    @property
    def groups(self) -> list[list[Label]]:
        """The partition, as `symfactor.fit` takes it."""
        return [list(factor.actions) for factor in self.factors]

    def differences(self, structure: Structure, *, sizes: bool = True) -> list[str]:
        """Where a fitted structure departs from the truth, in partition, names, orders or block `sizes`."""
        found = {frozenset(factor.actions): factor for factor in structure.factors}
        if set(found) != {frozenset(factor.actions) for factor in self.factors}:
            return [f"the partition is {[factor.actions for factor in structure.factors]}, not {self.groups}"]
        differences = []
        if set(structure.identity_actions) != set(self.identity_actions):
            differences.append(f"the identity actions are {structure.identity_actions}, not {self.identity_actions}")
        for true in self.factors:
            factor = found[frozenset(true.actions)]
            compared = {"group": (factor.group, true.group), "order": (factor.order, true.order)}
            if sizes and true.dimension is not None:
                # Dials that are parts have a block each, which together may be larger than the factor's smallest.
                smallest = sum(1 if part.states == 2 else 2 for part in factor.parts if part.states) or true.dimension
                compared["block size"] = (len(factor.dims), smallest)
            differences += [
                f"the {what} of {true.actions} is {value}, not {right}"
                for what, (value, right) in compared.items()
                if value != right
            ]
        return differences
