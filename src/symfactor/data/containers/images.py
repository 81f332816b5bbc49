"""Pictures: image files and videos, decoded when they are needed, and cameras, scaled down and side by side."""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from symfactor.data import limits
from symfactor.data.containers.contents import Place
from symfactor.data.notes import needing_extra, refusing
from symfactor.data.rows import BLOCK_BYTES, MappedRows, Rows, SelectedRows, distinct_texts, row_bytes
from symfactor.data.stored import BlockRows, in_slabs
from symfactor.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]

IMAGE_SIZE = 96
"""The longer side to which a robot's pictures are scaled down, unless the user gives another."""

Clip = tuple[Path, np.ndarray]
"""A video, and the times (n,) of some of its frames in seconds."""


def is_camera(rows: Rows) -> bool:
    """Whether an array holds pictures (N, H, W), (N, H, W, C) or (N, C, H, W)."""
    sides = sorted(rows.shape[1:])
    return (len(sides) == 2 and sides[0] >= 16) or (len(sides) == 3 and sides[0] <= 4 < sides[1])


def _scaled_size(height: int, width: int, longest: int) -> tuple[int, int]:
    scale = min(1.0, longest / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def scaled_down(rows: Rows, longest: int) -> Rows:
    """Pictures whose longer side is at most `longest`, each pixel the mean of those that it covers."""
    axis = 2 if len(rows.shape) == 4 and rows.shape[1] <= 4 else 1
    sides = rows.shape[axis : axis + 2]
    if (size := _scaled_size(sides[0], sides[1], longest)) == sides:
        return rows

    def decode(start: int, stop: int) -> np.ndarray:
        pixels = rows[start:stop]
        for along, (old, new) in enumerate(zip(sides, size, strict=True), axis):
            edges = np.arange(new + 1) * old // new
            counts = np.diff(edges).astype(np.float32).reshape(-1, *[1] * (pixels.ndim - along - 1))
            pixels = np.add.reduceat(pixels, edges[:-1], along, dtype=np.float32) / counts
        return pixels if rows.dtype.kind == "f" else pixels.round()

    shape = (*rows.shape[:axis], *size, *rows.shape[axis + 2 :])
    return in_slabs(shape, rows.dtype, max(1, BLOCK_BYTES // row_bytes(rows)), decode)


def side_by_side(cameras: Sequence[Rows]) -> Rows | None:
    """One wider picture, if these are several cameras (N, H, W, …) of one height."""
    kinds = {(*rows.shape[:2], *rows.shape[3:], rows.dtype) for rows in cameras}
    is_possible = len(cameras) > 1 and len(kinds) == 1 and all(is_camera(own) and own.shape[1] > 4 for own in cameras)
    return MappedRows(lambda *pictures: np.concatenate(pictures, axis=2), *cameras) if is_possible else None


@contextmanager
def _image(file: Path | IO[bytes], name: str) -> Iterator[Image.Image]:
    errors = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
    unusable = refusing(errors, f"{name} cannot be used", "Write it again.")
    with unusable, warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
        limits.check_header(name, (1, image.height, image.width, len(image.getbands())), np.dtype(np.uint8))
        yield image


def decoded_images(files: Iterable[bytes], name: str, longest: int | None = None) -> np.ndarray:
    """(N, H, W) or (N, H, W, C), each scaled down at once if its longer side is over `longest`."""
    pictures = []
    for file in files:
        with _image(io.BytesIO(file), f"A picture of {name}") as image:
            size = _scaled_size(image.height, image.width, longest or max(image.size))
            pictures.append(np.asarray(image.resize(size[::-1], Image.Resampling.BOX)))
    with refusing((ValueError,), f"The pictures of {name} cannot be used", "Write them again."):
        return np.stack(pictures)


class ImageFiles:
    """Paths relative to `folder`. Every image must have the size of the first, and takes its colour mode."""

    def __init__(self, folder: Path, place: Place) -> None:
        self._folder, self._place = folder, place
        self._first: Image.Image | None = None

    def rows(self, name: str, paths: np.ndarray) -> Rows:
        """(N, H, W) or (N, H, W, C), with each distinct file decoded once."""
        files, index = distinct_texts(paths)
        rows = np.unique(index, return_index=True)[1]

        def decode(number: int) -> np.ndarray:
            called = f"{files[number]!r:.200}, the {name} in {self._place(int(rows[number]))},"
            if not (path := self._folder / files[number].replace("\\", "/")).is_file():
                raise InputError(f"{called} cannot be used: there is no such file. Paths start at the table's folder.")
            with _image(path, called) as image:
                return np.asarray(self._like_first(image))[None]

        first = decode(index[0])
        return SelectedRows(BlockRows(np.arange(len(files) + 1), first.shape[1:], first.dtype, decode), index)

    def _like_first(self, image: Image.Image) -> Image.Image:
        if self._first is None:
            usual = "RGBA" if image.has_transparency_data else "RGB"
            self._first = image.convert({"1": "L", "P": usual, "PA": usual}.get(image.mode, image.mode))
        if image.size != self._first.size:
            raise ValueError(f"its size is {image.size}, and the first image's is {self._first.size}")
        converted = image.convert(self._first.mode)
        if image.mode != converted.mode and converted.convert("RGB").tobytes() != image.convert("RGB").tobytes():
            raise ValueError(f"its colour mode is {image.mode}, and the first image's is {converted.mode}")
        return converted


def video_rows(clips: list[Clip], shape: tuple[int, int], fps: float, longest: int, depths: np.ndarray | None) -> Rows:
    """The MP4 clips of a camera of this height and width, one after another: (N, H, W, 3), scaled down.

    Or (N, H, W, 1), for videos of 12-bit codes that stand for these `depths`.
    """
    size = (*_scaled_size(*shape, longest), 3) if depths is None else (*shape, 1)
    limits.check_header("A video", (1, *size), dtype := np.dtype(np.uint8) if depths is None else depths.dtype)

    def pixels(frame: Any) -> np.ndarray:
        if depths is None and frame.format.name.startswith("gray1"):
            raise InputError("A video has more than 8 bits of grey, and info.json does not give its video.pix_fmt.")
        if depths is None:
            return frame.to_ndarray(width=size[1], height=size[0], format="rgb24", interpolation="AREA")
        if (frame.format.name, frame.height, frame.width) != ("gray12le", *shape):
            raise InputError("A depth video is not of the size or the format that info.json gives. Copy it again.")
        codes = np.frombuffer(frame.planes[0], "<u2").reshape(frame.height, -1)[:, : frame.width, None]
        return depths.take(codes, mode="clip")

    step = max(1, BLOCK_BYTES // (math.prod(size) * dtype.itemsize))
    parts = [(path, times[at : at + step]) for path, times in clips for at in range(0, len(times), step)]
    starts = np.cumsum([0, *(len(times) for _, times in parts)])
    return BlockRows(starts, size, dtype, lambda number: _video_frames(*parts[number], 0.5 / fps, pixels))


def _video_frames(path: Path, times: np.ndarray, slack: float, pixels: Callable[[Any], np.ndarray]) -> np.ndarray:
    """The `pixels` of a frame within `slack` seconds of each of the times (n,)."""
    with needing_extra("robot", "Reading videos"):
        import av
    frames: list[np.ndarray] = []
    damaged = refusing((av.FFmpegError, OSError, IndexError), f"The video {path} is missing or damaged")
    # As an open file of a fixed format, it cannot be a playlist that names other files or addresses.
    with damaged, path.open("rb") as file, av.open(file, mode="r", format="mp4") as container:
        stream: Any = container.streams.video[0]
        stream.thread_type = "AUTO"
        container.seek(int((times[0] + slack / 2) / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            while len(frames) < len(times) and abs(frame.time - times[len(frames)]) <= slack:
                frames.append(pixels(frame))
            if len(frames) == len(times) or frame.time > times[len(frames)] + slack:
                break
    if len(frames) < len(times):
        raise InputError(f"{path} has no frame at {times[len(frames)]:.3f} s. It was cut short; copy it again.")
    return np.stack(frames)
