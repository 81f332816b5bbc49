"""Frames of MP4 videos, decoded a stretch at a time and scaled down as they come."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.cameras import scaled_size
from symfactor.data.formats.faults import needing_extra
from symfactor.data.rows import BLOCK_BYTES, Rows
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

_MOST_FRAMES = 256


@dataclass(frozen=True)
class Clip:
    """The frames of a file at these `times` (n,), in seconds."""

    path: Path
    times: np.ndarray


def video_rows(clips: Sequence[Clip], shape: tuple[int, int], fps: float, longest: int) -> Rows:
    """(N, H, W, 3): the clips one after another, of a camera of this height and width."""
    size = scaled_size(*shape, longest)
    limits.check_header("A video", (1, *size, 3), np.dtype(np.uint8))
    step = min(_MOST_FRAMES, max(1, BLOCK_BYTES // (3 * size[0] * size[1])))
    parts = [Clip(clip.path, clip.times[at : at + step]) for clip in clips for at in range(0, len(clip.times), step)]
    starts = np.cumsum([0, *(len(part.times) for part in parts)])
    return BlockRows(starts, (*size, 3), np.dtype(np.uint8), lambda number: _decoded(parts[number], size, fps))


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


def _decoded(clip: Clip, size: tuple[int, int], fps: float) -> np.ndarray:
    frames, count, half = np.empty((len(clip.times), *size, 3), np.uint8), 0, 0.5 / fps
    with _opened(clip.path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        container.seek(int((clip.times[0] + half / 2) / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if count == len(frames) or frame.time > clip.times[count] + half:
                break
            while count < len(frames) and abs(frame.time - clip.times[count]) <= half:
                frames[count] = frame.to_ndarray(width=size[1], height=size[0], format="rgb24", interpolation="AREA")
                count += 1
    if count < len(frames):
        raise InputError(
            f"The video {clip.path} has no frame at {clip.times[count]:.3f} s. It was cut short; copy it again."
        )
    return frames
