"""Sweeps over methods, worlds and seeds: the work of `symfactor bench`. Listing the suites imports none."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from symfactor.errors import InputError

if TYPE_CHECKING:
    from symfactor.experiments.suite import Suite

SUITES = {
    "discovery": "paper:DISCOVERY",
    "disentanglement": "paper:DISENTANGLEMENT",
    "long-horizon": "paper:LONG_HORIZON",
    "generalisation": "generalisation:SUITE",
    "weights": "weights:SUITE",
    "exceptions": "exceptions:SUITE",
    "plans": "plans:SUITE",
    "puzzles": "puzzles:SUITE",
    "distractors": "cameras:DISTRACTORS",
    "encoder": "cameras:ENCODER",
    "continuous": "continuous:SUITE",
    "speed": "speed:SUITE",
}
"""Each value is "module:name" within `symfactor.experiments.suites`."""

COLLECTIONS = {"paper": ("discovery", "disentanglement", "long-horizon", "generalisation")}


def suites_named(name: str) -> dict[str, "Suite"]:
    """The suite of that name, or those of a collection, or the user's own as `module:NAME`."""
    if ":" in name:
        try:
            return {name.partition(":")[0].rpartition(".")[2]: resolve_name(name)}
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"Cannot import the suite {name!r}: {error}.") from None
    key = name.strip().casefold().replace("_", "-").replace("generalization", "generalisation")
    if key not in SUITES and key not in COLLECTIONS:
        raise InputError(f"There is no suite {name!r}. The suites are {', '.join([*SUITES, *COLLECTIONS])}.")
    return {part: resolve_name(f"{__package__}.suites.{SUITES[part]}") for part in COLLECTIONS.get(key, (key,))}
