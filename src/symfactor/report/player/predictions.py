"""Decoded states as the page holds them: one sheet of pictures, or text."""

import base64
import io
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from symfactor.report.figures.observations import spelt
from symfactor.report.pictures import mosaic
from symfactor.report.scene import Scene

MOST_NUMBERS = 16
SHEET_BYTES = 1_600_000


def sheet_of(scene: Scene, pictures: np.ndarray) -> dict[str, Any]:
    """The first `count` pictures (N, height, width, 3) as one image in rows of `across`, within `SHEET_BYTES`."""
    height, width = pictures.shape[1:3]
    # Drawings are sharper and smaller as PNG, and photographs much smaller as JPEG.
    flat = (pictures[0, 1:] == pictures[0, :-1]).sum() > 0.7 * pictures[0].size
    # Thin bars would blur, and pieces are cut out of the sheet pixel by pixel.
    lossless = flat or scene.painter.bars or scene.has_pieces or height * width <= 32 * 32
    if not lossless and (height % 8 or width % 8):
        # JPEG works on squares of 8 pixels, and one across two pictures would blur them together.
        pictures = np.pad(pictures, ((0, 0), (0, -height % 8), (0, -width % 8), (0, 0)), "edge")
    while True:
        across, file = math.ceil(math.sqrt(len(pictures))), io.BytesIO()
        image = Image.fromarray(mosaic(pictures[:, None], across, gap=0)[0])
        image.save(file, **({"format": "PNG"} if lossless else {"format": "JPEG", "quality": 85, "subsampling": 0}))
        if file.tell() <= SHEET_BYTES:
            break
        pictures = pictures[: int(0.9 * len(pictures) * SHEET_BYTES / file.tell())]
    return {
        "source": f"data:image/{'png' if lossless else 'jpeg'};base64,{base64.b64encode(file.getvalue()).decode()}",
        "count": len(pictures),
        "across": across,
        "size": [width, height],
        "pitch": [pictures.shape[2], pictures.shape[1]],
        "aspect": scene.painter.aspect,
    }


def numbers_of(scene: Scene, parts: Iterable[np.ndarray]) -> list[str]:
    """The values of each of some short vectors, to about a thousandth of each column's range."""
    if scene.painter.numbered:
        return [spelt(value) for part in parts for value in scene.painter.numbers(part).tolist()]
    if not scene.painter.bars or len(scene.painter.span) > MOST_NUMBERS:
        return []
    digits = (2 - np.floor(np.log10(scene.painter.span))).astype(int).tolist()
    rows = [row for part in parts for row in part.reshape(len(part), -1).tolist()]
    return ["  ".join(f"{round(x, n) + 0:.12g}" for x, n in zip(row, digits, strict=True)) for row in rows]
