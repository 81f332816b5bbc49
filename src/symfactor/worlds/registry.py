"""The built-in worlds by name. Listing them builds nothing."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from symfactor.errors import InputError
from symfactor.worlds.base import World, WorldOptions


@dataclass(frozen=True)
class Entry:
    """`builder` is "module:function" within this package; the function takes `WorldOptions` and gives a `World`."""

    name: str
    builder: str
    group: str
    summary: str
    aliases: tuple[str, ...] = ()
    needs: str = ""


WORLDS = [
    Entry(
        "flatland-cyclic", "flatland:flatland_cyclic", "C5 × C5 × C3", "a disc that moves and changes colour", ("FLC",)
    ),
    Entry(
        "flatland-permutation",
        "flatland:flatland_permutation",
        "C5 × C5 × S3",
        "the disc's channels are permuted",
        ("FLP",),
    ),
    Entry(
        "flatland-backgrounds", "flatland:flatland_backgrounds", "C5 × C5 × C3", "the disc on three fixed backgrounds"
    ),
    Entry("coil2", "coil:coil2", "C7 × C5 × C2", "two photographed objects that turn and swap", needs="COIL-100"),
    Entry("coil3", "coil:coil3", "C5 × C5 × C3 × S3", "three objects that turn and change places", needs="COIL-100"),
    Entry(
        "coil-irregular-a", "coil:coil_irregular_a", "C7 × C5 × C3 × C2", "one-way shifts and a no-op", needs="COIL-100"
    ),
    Entry(
        "coil-irregular-b", "coil:coil_irregular_b", "C7 × C3 × C5 × C2", "other shifts and a no-op", needs="COIL-100"
    ),
]


def find(name: str) -> Entry | None:
    """The entry for a name or an alias, in any letter case."""
    wanted = _key(name)
    return next((entry for entry in WORLDS if wanted in map(_key, (entry.name, *entry.aliases))), None)


def is_world(name: str) -> bool:
    """Whether `make` knows the name."""
    return find(name) is not None


def make(
    name: str,
    coil_dir: str | os.PathLike[str] | None = None,
    *,
    data_file: str | os.PathLike[str] | None = None,
    seed: int = 0,
    count: int | None = None,
) -> World:
    """Build a world by its name or the paper's.

    `coil_dir` and `data_file` say where the pictures of a world that needs some are. `seed` and `count`, the number
    of transitions, matter to the worlds that sample theirs.
    """
    entry = find(name)
    if entry is None:
        raise InputError(f"There is no world {name!r}. The worlds are {', '.join(entry.name for entry in WORLDS)}.")
    if seed < 0 or (count is not None and count < 1):
        raise InputError("A world's seed must be 0 or more, and its number of transitions 1 or more.")
    module, function = entry.builder.split(":")
    options = WorldOptions(Path(coil_dir) if coil_dir else None, Path(data_file) if data_file else None, seed, count)
    return getattr(import_module(f"symfactor.worlds.{module}"), function)(options)


def _key(name: str) -> str:
    return name.strip().casefold().replace("_", "-")
