"""The text of a file, which may be gzipped."""

import gzip
import io
import zlib
from pathlib import Path
from typing import IO

import charset_normalizer

from symfactor.data import limits
from symfactor.data.containers.faults import refusing

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def file_bytes(path: Path, preview: bool) -> tuple[bytes, float]:
    """The content, or for a preview its first lines, and about what share of it that is."""
    size, cure = path.stat().st_size, "Save it as Parquet, .npz or HDF5."
    limits.check_bytes("The table", size, limits.MAX_TEXT_BYTES, cure)
    damaged = refusing((gzip.BadGzipFile, EOFError, zlib.error), "It is cut short, or not gzip", "Copy it again.")
    with path.open("rb") as stored, damaged:
        file = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
        content = file.read((limits.PREVIEW_BYTES if preview else limits.MAX_TEXT_BYTES) + 1)
        share = stored.tell() / size if size else 1.0
    if not preview or len(content) <= limits.PREVIEW_BYTES:
        limits.check_bytes("Unpacked, the table", len(content), limits.MAX_TEXT_BYTES, cure)
        return content, 1.0
    start = content[: limits.PREVIEW_BYTES // 2]
    end = max(start.rfind(b"\n"), start.rfind(b"\r")) + 1 or len(start)
    # In UTF-16 a line break has a second byte, and a row that ends inside quotes goes on.
    while start.count(b'"', 0, end) % 2 and (earlier := start.rfind(b"\n", 0, start.rfind(b'"', 0, end)) + 1):
        end = earlier
    return start[: end + (end % 2 and start[end : end + 1] == b"\0")], share / 2


def decoded(content: bytes, encoding: str | None, notes: list[str]) -> IO[str]:
    if encoding is None:
        matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=10)
        encoding = min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")
        if encoding == "cp1252":
            notes.append("The file is not UTF-8, and was read as Windows-1252. If labels look wrong, give --encoding.")
    return io.TextIOWrapper(io.BytesIO(content), encoding)
