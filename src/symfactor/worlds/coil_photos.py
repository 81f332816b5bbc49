"""Finding and reading the photographs of COIL-100 (Nene, Nayar and Murase, Columbia University, 1996)."""

import os
from pathlib import Path

import numpy as np

from symfactor.errors import InputError

URL = "http://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-100/coil-100.zip"
CHECKSUM = "sha1:402d86b63cf3ace831f2af03bc9889e5e5c3dd1a"
SIDE = 64
OBJECTS = (74, 85, 21, 8)
PHOTOS = 72
"""Each object was photographed every 5°."""

_CURE = (
    f"Download {URL}, unpack it, and give the folder with --coil-dir or SYMFACTOR_COIL_DIR. "
    "COIL-100 is offered for non-commercial research."
)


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
