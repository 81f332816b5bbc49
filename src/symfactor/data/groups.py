"""A partition of the actions that the user already knows."""

import json
import numbers
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from symfactor.data import limits
from symfactor.data.notes import listed
from symfactor.errors import InputError
from symfactor.structure import Label

MAX_GROUPS_BYTES = 2**24

_FORM = 'Give a list of lists of action labels, such as [["left", "right"], ["up", "down"]].'


def read_groups(path: str | os.PathLike[str], labels: Sequence[Label]) -> list[list[Label]]:
    """The groups in a JSON file, checked, and with each label spelt as in `labels`."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_GROUPS_BYTES + 1)
        if len(content) > MAX_GROUPS_BYTES:
            raise InputError(f"It is larger than the limit of {limits.size_text(MAX_GROUPS_BYTES)}. {_FORM}")
        return [[labels[position] for position in group] for group in check_groups(json.loads(content), labels)]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: The groups cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: The groups are not Unicode text. Save the file as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: The groups are not valid JSON ({error}). {_FORM}") from error


def check_groups(groups: Any, labels: Sequence[Label]) -> list[list[int]]:
    """The groups as positions in `labels`. Actions may be left out, but none may be unknown or stand twice."""
    if not _is_list(groups) or not all(map(_is_list, groups)) or not len(groups):
        raise InputError(f"The groups have another form. {_FORM}")
    exact = {label: position for position, label in enumerate(labels)}
    spelt = Counter(map(_spelling, labels))
    alike = {_spelling(label): position for label, position in exact.items() if spelt[_spelling(label)] == 1}
    seen: set[int] = set()
    positions: list[list[int]] = []
    for number, group in enumerate(groups, start=1):
        if not len(group):
            raise InputError(f"Group {number} is empty. Remove it.")
        positions.append([])
        for label in map(_as_label, group):
            position = exact.get(label, alike.get(_spelling(label)))
            if position is None:
                raise InputError(
                    f"Group {number} names {label!r:.60}, but the actions are {listed(map(repr, labels))}."
                )
            if position in seen:
                raise InputError(f"The action {label!r} stands twice in the groups. Put it in one group, once.")
            seen.add(position)
            positions[-1].append(position)
    return positions


def _spelling(label: Label) -> str:
    return unicodedata.normalize("NFC", str(label)).strip()


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | set | frozenset) or getattr(value, "ndim", 0) > 0


def _as_label(value: Any) -> Label:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(
            f"A group holds {'a list' if _is_list(value) else f'{value!r:.60}'}, which is no label. {_FORM}"
        )
    return int(value) if value % 1 == 0 else str(value)  # type: ignore[call-overload]
