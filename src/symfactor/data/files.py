"""Files as a whole: reading one of JSON, and writing so that a kill or a full disk leaves the old or the new one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from symfactor.data import limits
from symfactor.data.notes import refusing


def read_json(path: Path, cure: str = "Copy or write it again.", *, by_line: bool = False) -> Any:
    """The value in a file of any Unicode encoding, or a list of each line's."""
    with path.open("rb") as file:
        content = file.read(limits.MAX_JSON_BYTES + 1)
    limits.check_bytes(path.name, len(content), limits.MAX_JSON_BYTES, cure)
    with refusing((ValueError, RecursionError), f"{path.name} is not valid JSON in UTF-8", cure):
        return [json.loads(line) for line in content.splitlines() if line.strip()] if by_line else json.loads(content)


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A draft beside `path`, which takes its place once the block has ended without an error."""
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
