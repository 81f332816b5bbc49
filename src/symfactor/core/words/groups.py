"""What a group's name means."""

import re

from symfactor.data.text import joined, large
from symfactor.structure import Factor, Part, group_name

_NAMED = {
    "C1": "a single position",
    "C2": "a switch with 2 positions",
    "Z": "an axis with two ends",
    "Q8": "the 8 unit quaternions",
    "R": "a slider",
    "SO(2)": "a continuous dial",
    "SO(3)": "all rotations in space",
    "SE(2)": "a position and a heading in the plane",
}
_FAMILIES = {
    "C": "a dial with {:,} positions",
    "S": "all orderings of {:,} things",
    "A": "the even orderings of {:,} things",
    "D": "the turns and flips of a shape with {:,} corners",
}


def in_words(found: Factor | Part) -> str:
    """As "a dial with 5 positions (C5)"."""
    name = group_name(found) if isinstance(found, Factor) else found.group
    return f"{meaning(found)} ({name[1:-1] if name[0] == '(' else name})" if found.group else meaning(found)


def meaning(found: Factor | Part) -> str:
    """As "a dial with 5 positions"."""
    name = found.group or ""
    if isinstance(found, Factor) and found.parts and name not in ("SE(2)", "SO(3)"):
        return _of_parts(found.parts)
    if found.limits:
        return "a joint with an end stop" if None in found.limits else "a joint with two end stops"
    if isinstance(found, Part) and name == "R" and found.name in ("x", "y"):
        return "a position on a line"
    if name in _NAMED:
        return _NAMED[name]
    if family := re.fullmatch(r"([CSAD])(\d+)", name):
        return _FAMILIES[family[1]].format(int(family[2]))
    if re.fullmatch(r"(C\d+|Z)(x(C\d+|Z))+", name):
        return f"{_kinds(name.split('x'))} that move together"
    if isinstance(found, Factor) and found.order:
        own = group_name(found)
        return own if own.startswith("a ") else f"a group of {large(found.order)} elements"
    if isinstance(found, Factor) and found.group_dimension:
        return f"a continuous group of dimension {found.group_dimension}"
    return "a group" if name else "an unidentified group"


def _of_parts(parts: list[Part]) -> str:
    if driven := [part.group for part in parts if part.steps_by_heading]:
        others = [part.group for part in parts if not part.steps_by_heading and part.name != "heading"]
        return f"a heading that steers {_kinds(driven)}" + (f", with {_kinds(others)}" if others else "")
    return f"{_kinds([part.group for part in parts])} that move together"


def _kinds(groups: list[str]) -> str:
    """As "2 axes and a dial"."""
    kinds = [{"Z": ("an axis", "axes"), "R": ("a slider", "sliders")}.get(name, ("a dial", "dials")) for name in groups]
    counts = {kind: kinds.count(kind) for kind in kinds}
    return joined([one if count == 1 else f"{count} {many}" for (one, many), count in counts.items()])
