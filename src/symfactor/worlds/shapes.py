"""A slice of 3DShapes (Burgess and Kim, 2018), and a stand-in with the same factors: a cube or a ball in a room."""

import colorsys
import os
from pathlib import Path

import numpy as np

from symfactor.errors import InputError
from symfactor.worlds.base import WorldOptions
from symfactor.worlds.components import Component, cyclic
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.recording import SIDE

URL = "https://storage.googleapis.com/3d-shapes/3dshapes.h5"
FACTORS = ("floor", "wall", "object", "scale", "shape", "orientation")

_CURE = (
    f"Download {URL} and give it with --data-file or SYMFACTOR_3DSHAPES. "
    "The world shapes-stand-in has the same factors and needs no file."
)
SIZES = (5, 5, 5, 4, 2, 7)
"""The stand-in's number of values of each factor. The first three are hues."""

_ROOM, _WALL_HEIGHT = 4.0, 2.2
_HUES = 255 * np.array([colorsys.hsv_to_rgb(step / 5, 1, 1) for step in range(5)], np.float32)
_SKY = np.array([150, 220, 250], np.float32)
_LIGHT = np.array([0.36, 0.8, 0.48])


def stand_in(options: WorldOptions) -> FiniteWorld:
    """7,000 rendered rooms. These are not the pictures of 3DShapes."""
    return product_world("shapes-stand-in", _dials(SIZES), _draw_rooms)


def shapes(options: WorldOptions) -> FiniteWorld:
    """Every second value of each factor of `3dshapes.h5`, wrapped into a cycle."""
    path = options.data_file or os.environ.get("SYMFACTOR_3DSHAPES")
    if not path:
        raise InputError(f"The world 3dshapes needs its file. {_CURE}")
    frames, sizes = _read_slice(Path(path).expanduser())
    return product_world("3dshapes", _dials(sizes), lambda factors: frames)


def _read_slice(path: Path) -> tuple[np.ndarray, tuple[int, ...]]:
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


def _draw_rooms(factors: np.ndarray) -> np.ndarray:
    """Factors (N, 6) to pictures (N, 64, 64, 3). Rays are cast once a geometry; the hues only colour the result."""
    frames = np.empty((len(factors), SIDE, SIDE, 3), np.uint8)
    geometries, geometry_of = np.unique(factors[:, 3:], axis=0, return_inverse=True)
    for number, geometry in enumerate(geometries):
        rows = np.flatnonzero(geometry_of == number)
        surface, shade = _cast(*geometry)
        palettes = np.concatenate([_HUES[factors[rows, :3]], np.broadcast_to(_SKY, (len(rows), 1, 3))], axis=1)
        lit = (surface == np.arange(4)[:, None, None]) * shade.astype(np.float32)
        frames[rows] = (lit.reshape(4, -1).T @ palettes).reshape(len(rows), SIDE, SIDE, 3)
    return frames


def _cast(scale: int, shape: int, orientation: int) -> tuple[np.ndarray, np.ndarray]:
    """Which surface each pixel shows (floor, wall, object or sky), and how brightly it is lit: both (64, 64)."""
    eye, rays = _camera(np.radians(-30 + orientation * 60 / 7))
    radius = 0.55 + 0.1 * scale
    offset = eye - [0, radius, 0]
    to_walls = ((np.sign(rays) * _ROOM - eye) / rays)[..., ::2]
    to_wall = to_walls.min(axis=-1)
    to_object, normals = _ball(offset, rays, radius) if shape else _cube(offset, rays, 0.8 * radius, radius)
    depths = np.stack(
        [
            np.where(rays[..., 1] < 0, -eye[1] / rays[..., 1], np.inf),
            np.where(eye[1] + to_wall * rays[..., 1] < _WALL_HEIGHT, to_wall, np.inf),
            to_object,
            np.full(to_wall.shape, 1e9),
        ]
    )
    surface = depths.argmin(axis=0)
    wall_shade = np.where(to_walls.argmin(axis=-1), 0.85, 0.65)
    return surface, np.choose(surface, [0.95, wall_shade, 0.45 + 0.55 * (normals @ _LIGHT).clip(0, 1), 1.0])


def _camera(angle: float) -> tuple[np.ndarray, np.ndarray]:
    """The eye (3,) and unit rays (64, 64, 3) of a camera that circles the object."""
    eye = np.array([3.4 * np.sin(angle), 1.7, 3.4 * np.cos(angle)])
    forward = np.array([0, 0.8, 0]) - eye
    forward /= np.linalg.norm(forward)
    right = np.array([np.cos(angle), 0, -np.sin(angle)])
    across = np.linspace(-0.55, 0.55, SIDE)
    rays = forward + across[None, :, None] * right - across[:, None, None] * np.cross(right, forward)
    return eye, rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def _ball(offset: np.ndarray, rays: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    along = rays @ offset
    inside = along**2 - offset @ offset + radius**2
    depth = -along - np.sqrt(inside.clip(0))
    return np.where(inside > 0, depth, np.inf), (offset + depth[..., None] * rays) / radius


def _cube(offset: np.ndarray, rays: np.ndarray, half_width: float, half_height: float) -> tuple[np.ndarray, np.ndarray]:
    corner = np.sign(rays) * [half_width, half_height, half_width]
    enter, leave = (-corner - offset) / rays, (corner - offset) / rays
    depth = enter.max(axis=-1)
    return np.where(depth < leave.min(axis=-1), depth, np.inf), -np.sign(rays) * (enter == depth[..., None])
