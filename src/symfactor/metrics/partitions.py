"""Comparing two partitions of the actions."""

from collections.abc import Iterable

from sklearn.metrics import adjusted_rand_score

from symfactor.errors import InputError
from symfactor.structure import Label

Partition = Iterable[Iterable[Label]]


def adjusted_rand_index(found: Partition, true: Partition) -> float:
    """1 when the same labels stand together in both, and about 0 by chance.

    A label that one partition lacks, such as an identity action, counts there as a part of its own.
    """
    parts = [_part_numbers(partition) for partition in (found, true)]
    labels = list(parts[0] | parts[1])
    return float(adjusted_rand_score(*([part.get(label, -1 - n) for n, label in enumerate(labels)] for part in parts)))


def _part_numbers(partition: Partition) -> dict[Label, int]:
    numbers: dict[Label, int] = {}
    for number, part in enumerate(partition):
        for label in part:
            if numbers.setdefault(label, number) != number:
                raise InputError(f"The action {label!r} stands in two parts of one partition.")
    return numbers
