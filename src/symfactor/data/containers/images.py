"""Image files that a table names or holds, decoded when they are needed."""

import io
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from symfactor.data import limits
from symfactor.data.containers.cameras import scaled_size
from symfactor.data.rows import Rows, SelectedRows, distinct_texts
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]


def decoded_images(files: Iterable[bytes], name: str, longest: int | None = None) -> np.ndarray:
    """(N, H, W) or (N, H, W, C), each scaled down at once if its longer side is over `longest`."""
    pictures = []
    try:
        for file in files:
            with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(file), formats=_FORMATS) as image:
                limits.check_header(name, (1, image.height, image.width, len(image.getbands())), np.dtype(np.uint8))
                size = scaled_size(image.height, image.width, longest or max(image.size))
                pictures.append(np.asarray(image.resize(size[::-1], Image.Resampling.BOX)))
        return np.stack(pictures)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{name} has a picture that cannot be used ({error!s:.200}). Write it again.") from error


class ImageFiles:
    """Paths relative to `folder`. Every image must have the size of the first, and takes its colour mode."""

    def __init__(self, folder: Path, place: Callable[[int], str]) -> None:
        self._folder, self._place = folder, place
        self._first: Image.Image | None = None

    def rows(self, name: str, paths: np.ndarray) -> Rows:
        """(N, H, W) or (N, H, W, C), with each distinct file decoded once."""
        files, index = distinct_texts(paths)
        rows = np.unique(index, return_index=True)[1]

        def decode(number: int) -> np.ndarray:
            return self._pixels(files[number], f"{name} in {self._place(int(rows[number]))}")[None]

        first = decode(index[0])
        return SelectedRows(BlockRows(np.arange(len(files) + 1), first.shape[1:], first.dtype, decode), index)

    def _pixels(self, text: str, place: str) -> np.ndarray:
        path = self._folder / text.replace("\\", "/")
        try:
            if not path.is_file():
                raise FileNotFoundError("there is no such file; paths start at the table's folder")
            with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
                limits.check_header(text, (1, image.height, image.width, len(image.getbands())), np.dtype(np.uint8))
                return np.asarray(self._like_first(image))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"{place} is {text!r:.200}, which cannot be used: {error!s:.200}") from error

    def _like_first(self, image: Image.Image) -> Image.Image:
        if self._first is None:
            usual = "RGBA" if image.has_transparency_data else "RGB"
            self._first = image.convert({"1": "L", "P": usual, "PA": usual}.get(image.mode, image.mode))
        if image.size != self._first.size:
            raise ValueError(f"its size is {image.size}, and the first image's is {self._first.size}. Resize it.")
        converted = image.convert(self._first.mode)
        if image.mode != converted.mode and converted.convert("RGB").tobytes() != image.convert("RGB").tobytes():
            raise ValueError(f"its colour mode is {image.mode}, and the first image's is {converted.mode}. Convert it.")
        return converted
