"""The pictures of the 3DShapes stand-in: a cube or a ball in an open room, by casting a ray a pixel."""

import colorsys

import numpy as np

SIZES = (5, 5, 5, 4, 2, 7)
"""Floor hue, wall hue, object hue, scale, shape and the camera's orientation."""

_SIDE, _ROOM, _WALL_HEIGHT = 64, 4.0, 2.2
_HUES = 255 * np.array([colorsys.hsv_to_rgb(step / 5, 1, 1) for step in range(5)], np.float32)
_SKY = np.array([150, 220, 250], np.float32)
_LIGHT = np.array([0.36, 0.8, 0.48])


def draw_rooms(factors: np.ndarray) -> np.ndarray:
    """Factors (N, 6) to pictures (N, 64, 64, 3). Rays are cast once a geometry; the hues only colour the result."""
    frames = np.empty((len(factors), _SIDE, _SIDE, 3), np.uint8)
    geometries, geometry_of = np.unique(factors[:, 3:], axis=0, return_inverse=True)
    for number, geometry in enumerate(geometries):
        rows = np.flatnonzero(geometry_of == number)
        surface, shade = _cast(*geometry)
        palettes = np.concatenate([_HUES[factors[rows, :3]], np.broadcast_to(_SKY, (len(rows), 1, 3))], axis=1)
        lit = (surface == np.arange(4)[:, None, None]) * shade.astype(np.float32)
        frames[rows] = (lit.reshape(4, -1).T @ palettes).reshape(len(rows), _SIDE, _SIDE, 3)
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
    across = np.linspace(-0.55, 0.55, _SIDE)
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
