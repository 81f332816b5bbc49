"""A slice of 3DShapes (Burgess and Kim, 2018), and a rendered stand-in with the same six factors."""

import os
from pathlib import Path

import numpy as np

from symfactor.errors import InputError
from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, cyclic
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.room import SIZES, draw_rooms

URL = "https://storage.googleapis.com/3d-shapes/3dshapes.h5"
FACTORS = ("floor", "wall", "object", "scale", "shape", "orientation")

_CURE = (
    f"Download {URL} and give it with --data-file or SYMFACTOR_3DSHAPES. "
    "The world shapes-stand-in has the same factors and needs no file."
)


def stand_in(options: WorldOptions) -> FiniteWorld:
    """7,000 rendered rooms. These are not the pictures of 3DShapes."""
    return product_world("shapes-stand-in", _dials(SIZES), draw_rooms)


def shapes(options: WorldOptions) -> FiniteWorld:
    """Every second value of each factor of `3dshapes.h5`, wrapped into a cycle."""
    path = options.data_file or os.environ.get("SYMFACTOR_3DSHAPES")
    if not path:
        raise InputError(f"The world 3dshapes needs its file. {_CURE}")
    frames, sizes = read_slice(Path(path).expanduser())
    return product_world("3dshapes", _dials(sizes), lambda factors: frames)


def read_slice(path: Path) -> tuple[np.ndarray, tuple[int, ...]]:
    """The slice's images (S, 64, 64, 3) in grid order, and its size along each factor. No other image is loaded."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            images, labels = file.get("images"), file.get("labels")
            arrays = isinstance(images, h5py.Dataset) and isinstance(labels, h5py.Dataset)
            if not arrays or images.ndim != 4 or labels.shape != (len(images), len(FACTORS)):
                raise InputError(f"{path} is not 3DShapes, which has images (N, H, W, 3) and labels (N, 6). {_CURE}")
            rows, sizes = _slice_rows(path, labels[:])
            frames = np.empty((len(rows), *images.shape[1:]), images.dtype)
            # A chunk may hold a few pixels of thousands of images. Picking rows across such chunks takes minutes.
            for span, *pixels in images.iter_chunks() if images.chunks else [(slice(row, row + 1),) for row in rows]:
                first, last = np.searchsorted(rows, [span.start, span.stop])
                if first < last:
                    frames[first:last, *pixels] = images[span, *pixels][rows[first:last] - span.start]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}. {_CURE}") from None
    return frames, sizes


def _slice_rows(path: Path, labels: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in labels.T])
    grid = ranks.max(axis=1, initial=0) + 1
    whole = np.prod(grid, dtype=float) == len(labels) and (ranks == np.indices(grid).reshape(len(grid), -1)).all()
    if not whole or grid.min() < 2:
        raise InputError(f"The labels of {path} are not a whole grid with the last factor changing fastest. {_CURE}")
    sizes = tuple((grid // 2).tolist())
    rows = np.arange(len(labels)).reshape(grid)[tuple(slice(0, 2 * size, 2) for size in sizes)]
    return rows.ravel(), sizes


def _dials(sizes: tuple[int, ...]) -> list[Component]:
    return [cyclic(name, size) for name, size in zip(FACTORS, sizes, strict=True)]
