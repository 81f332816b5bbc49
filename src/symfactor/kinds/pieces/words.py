"""A world of pieces in plain words."""

from collections.abc import Mapping, Sequence

from symfactor.data.text import counted, joined
from symfactor.structure import Label, quoted


def orbit_in_words(pieces: int, sites: int) -> str:
    """As "8 pieces of 3 sites"."""
    return counted(pieces, "piece") + f" of {sites} sites" * (sites > 1)


def what_moves(actions: Sequence[Label], orbits: Mapping[tuple[int, int], int]) -> str:
    """`orbits` counts those with so many pieces of so many sites."""
    kinds = [f"{count} sets of " * (count > 1) + orbit_in_words(*kind) for kind, count in orbits.items()]
    return f"{quoted(actions)} move {joined(kinds)}."


def may_be_long(actions: Sequence[Label]) -> str:
    return f"The factor of {quoted(actions)} is too large to search, so a long plan may not be the shortest."
