"""A partition of the actions that the user already knows."""

import numbers
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from symfactor.data.files import read_json
from symfactor.data.notes import listed, located
from symfactor.errors import InputError
from symfactor.structure import Label

_FORM = 'Give a list of lists of action labels, such as [["left", "right"], ["up", "down"]].'


def read_groups(path: str | os.PathLike[str], labels: Sequence[Label]) -> list[list[Label]]:
    """The groups in a JSON file, checked, and with each label spelt as in `labels`."""
    with located(path := Path(path).expanduser()):
        return [[labels[position] for position in group] for group in check_groups(read_json(path, _FORM), labels)]


def check_groups(groups: Any, labels: Sequence[Label]) -> list[list[int]]:
    """The groups as positions in `labels`. Actions may be left out, but none may be unknown or stand twice."""
    if not _is_list(groups) or not all(map(_is_list, groups)) or not len(groups):
        raise InputError(f"The groups have another form. {_FORM}")
    exact = {label: position for position, label in enumerate(labels)}
    spelt = Counter(map(_spelling, labels))
    alike = {_spelling(label): position for label, position in exact.items() if spelt[_spelling(label)] == 1}
    positions: list[list[int]] = []
    for number, group in enumerate(groups, start=1):
        given = list(map(_as_label, group))
        if not given:
            raise InputError(f"Group {number} is empty. Remove it.")
        if odd := [label for label in given if label not in exact and _spelling(label) not in alike]:
            raise InputError(f"Group {number} names {odd[0]!r:.60}, but the actions are {listed(map(repr, labels))}.")
        positions.append([exact[label] if label in exact else alike[_spelling(label)] for label in given])
    position, count = Counter(chain(*positions)).most_common(1)[0]
    if count > 1:
        raise InputError(f"The action {labels[position]!r} stands twice in the groups. Put it in one group, once.")
    return positions


def _spelling(label: Label) -> str:
    return unicodedata.normalize("NFC", str(label)).strip()


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | set | frozenset) or getattr(value, "ndim", 0) > 0


def _as_label(value: Any) -> Label:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"A group holds {value!r:.60}, which is no label. {_FORM}")
    return int(value) if value % 1 == 0 else str(value)  # type: ignore[call-overload]
