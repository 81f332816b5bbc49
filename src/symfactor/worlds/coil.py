"""Worlds of objects from COIL-100 (Nene, Nayar and Murase, Columbia University, 1996), which turn and change places."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from symfactor.errors import InputError
from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, arrangements, cyclic, permutations, regular, symmetric
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.recording import SIDE, Render

URL = "http://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-100/coil-100.zip"
CHECKSUM = "sha1:402d86b63cf3ace831f2af03bc9889e5e5c3dd1a"
OBJECTS = (74, 85, 21, 8)
PHOTOS = 72
"""Each object was photographed every 5°."""

_CURE = (
    f"Download {URL}, unpack it, and give the folder with --coil-dir or SYMFACTOR_COIL_DIR. "
    "COIL-100 is offered for non-commercial research."
)
_REGULAR = {"coil2": (7, 5), "coil3": (5, 5, 3)}
"""The number of views of each object."""
_IRREGULAR = {
    "coil-irregular-a": [(7, (1, 3)), (5, (3, 4)), (3, (1,))],
    "coil-irregular-b": [(7, (2, 6)), (3, (2,)), (5, (1,))],
    "coil-irregular-c": [(7, (1, 3)), (5, (3, 4)), (3, (1,)), (3, (2,))],
}
"""The same, each with its one-way shifts."""


def coil_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The folder of photographs: the one given, else SYMFACTOR_COIL_DIR, else a download that is cached."""
    given = given or os.environ.get("SYMFACTOR_COIL_DIR")
    folder = Path(given).expanduser() if given else _download()
    if not folder.is_dir():
        raise InputError(f"The COIL-100 folder {folder} does not exist, or is not a folder. {_CURE}")
    # The archive unpacks into a folder of its own, and people name either.
    return folder / "coil-100" if (folder / "coil-100").is_dir() else folder


def views(folder: Path, number: int, count: int) -> np.ndarray:
    """`count` evenly spaced views (count, 64, 64, 3) of one object: view k is the photo nearest 360 k / count°."""
    from PIL import Image

    photos = np.empty((count, SIDE, SIDE, 3), np.uint8)
    for view in range(count):
        path = folder / f"obj{number}__{360 // PHOTOS * round(PHOTOS * view / count) % 360}.png"
        try:
            with Image.open(path) as photo:
                photos[view] = np.asarray(photo.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BOX))
        except OSError as error:
            raise InputError(f"Cannot read the COIL-100 photo {path}: {error.strerror or error}. {_CURE}") from None
    return photos


def _download() -> Path:
    import pooch

    cache = Path(pooch.os_cache("symfactor"))
    try:
        unzip = pooch.Unzip(extract_dir="coil-100")
        pooch.retrieve(URL, CHECKSUM, fname="coil-100.zip", path=cache, processor=unzip)
    except (OSError, ValueError) as error:
        raise InputError(f"COIL-100 is not on this machine, and the download failed ({error}). {_CURE}") from None
    return cache / "coil-100"


def coil(options: WorldOptions) -> FiniteWorld:
    return product_world(options.name, *shelf(options, _REGULAR[options.name]))


def shelf(options: WorldOptions, orders: Sequence[int]) -> tuple[list[Component], Render]:
    """The components and the drawing of objects that turn both ways, and stand in any order."""
    places = symmetric("places", len(orders), every=True) if len(orders) > 2 else permutations({"swap": [1, 0]})
    return _side_by_side(options, [(order, None) for order in orders], places)


def irregular(options: WorldOptions) -> FiniteWorld:
    """Three objects have one swap and a no-op. Four have a 4-cycle of their places, and its inverse."""
    objects, places = _IRREGULAR[options.name], permutations({"swap": [1, 0, 2], "wait": [0, 1, 2]})
    if len(objects) == 4:
        places = permutations({f"places-{number}": arrangements(4)[number] for number in (17, 22)})
    return product_world(options.name, *_side_by_side(options, objects, places))


def _side_by_side(options: WorldOptions, objects: Sequence[tuple], places: Component) -> tuple[list[Component], Render]:
    """`objects` holds each one's number of views and its shifts. A turn belongs to an object, not to a place."""
    folder, arranged = coil_folder(options.coil_dir), regular(places)
    dials = [cyclic(f"obj{number}", *turns) for number, turns in zip(OBJECTS, objects, strict=False)]
    photos = np.concatenate([views(folder, number, dial.size) for number, dial in zip(OBJECTS, dials, strict=False)])
    firsts, layouts = np.cumsum([0, *(dial.size for dial in dials[:-1])]), arranged.features.astype(int)

    def render(factors: np.ndarray) -> np.ndarray:
        shown = np.take_along_axis(factors[:, :-1] + firsts, layouts[factors[:, -1]], axis=1)
        return photos[shown].swapaxes(1, 2).reshape(len(factors), SIDE, SIDE * len(dials), 3)

    return [*dials, arranged], render
