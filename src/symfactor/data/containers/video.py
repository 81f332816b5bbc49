"""Frames of MP4 videos, decoded a stretch at a time and scaled down as they come."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.cameras import scaled_size
from symfactor.data.containers.faults import needing_extra
from symfactor.data.rows import BLOCK_BYTES, Rows
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

_MOST_FRAMES = 256
DEPTH_CODES = 2**12

Pixels = Callable[[Any], np.ndarray]


@dataclass(frozen=True)
class Clip:
    """The frames of a file at these `times` (n,), in seconds."""

    path: Path
    times: np.ndarray


def video_rows(clips: Sequence[Clip], shape: tuple[int, int], fps: float, longest: int) -> Rows:
    """(N, H, W, 3): the clips one after another, of a camera of this height and width."""
    size = scaled_size(*shape, longest)

    def colours(frame: Any) -> np.ndarray:
        if frame.format.name.startswith("gray1"):
            raise InputError("A video has more than 8 bits of grey, and info.json does not give its video.pix_fmt.")
        return frame.to_ndarray(width=size[1], height=size[0], format="rgb24", interpolation="AREA")

    return _clip_rows(clips, (*size, 3), np.dtype(np.uint8), fps, colours)


def depth_rows(clips: Sequence[Clip], shape: tuple[int, int], fps: float, depths: np.ndarray) -> Rows:
    """(N, H, W, 1) for videos of 12-bit codes, which stand for these `depths`."""

    def measured(frame: Any) -> np.ndarray:
        if (frame.format.name, frame.height, frame.width) != ("gray12le", *shape):
            raise InputError("A depth video is not of the size or the format that info.json gives. Copy it again.")
        codes = np.frombuffer(frame.planes[0], "<u2").reshape(frame.height, -1)[:, : frame.width, None]
        return depths.take(codes, mode="clip")

    return _clip_rows(clips, (*shape, 1), depths.dtype, fps, measured)


def _clip_rows(clips: Sequence[Clip], shape: tuple[int, ...], dtype: np.dtype, fps: float, pixels: Pixels) -> Rows:
    limits.check_header("A video", (1, *shape), dtype)
    step = min(_MOST_FRAMES, max(1, BLOCK_BYTES // (math.prod(shape) * dtype.itemsize)))
    parts = [Clip(clip.path, clip.times[at : at + step]) for clip in clips for at in range(0, len(clip.times), step)]
    starts = np.cumsum([0, *(len(part.times) for part in parts)])
    return BlockRows(starts, shape, dtype, lambda number: _decoded(parts[number], fps, pixels))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needing_extra("robot", "Reading videos"):
        import av
    try:
        # As an open file of a fixed format, it cannot be a playlist that names other files or addresses.
        with path.open("rb") as file, av.open(file, mode="r", format="mp4") as container:
            yield container
    except (av.FFmpegError, OSError, IndexError) as error:
        raise InputError(f"The video {path} is missing or damaged ({error!s:.200}). Copy it again.") from error


def _decoded(clip: Clip, fps: float, pixels: Pixels) -> np.ndarray:
    frames, count, half = list[np.ndarray](), 0, 0.5 / fps
    with _opened(clip.path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        container.seek(int((clip.times[0] + half / 2) / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if count == len(clip.times) or frame.time > clip.times[count] + half:
                break
            while count < len(clip.times) and abs(frame.time - clip.times[count]) <= half:
                frames.append(pixels(frame))
                count += 1
    if count < len(clip.times):
        raise InputError(
            f"The video {clip.path} has no frame at {clip.times[count]:.3f} s. It was cut short; copy it again."
        )
    return np.stack(frames)
