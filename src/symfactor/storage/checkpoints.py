"""The checkpoints of an unfinished fit, and the promise that they are resumed with the same data and settings."""

import json
import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from symfactor.errors import RunError
from symfactor.storage.folder import json_bytes, write_durably
from symfactor.storage.lock import holding

FOLDER = ".symfactor-checkpoints"
FIT = "fit.json"
LOCK = ".symfactor-fit-lock"


def claimed(directory: Path) -> AbstractContextManager[None]:
    """To be held from `begin` to `discard`. A fit may take hours, so a second one is refused and does not wait."""
    refusal = f"Another fit is running in {directory}. Wait for it to end, or choose another folder."
    return holding(directory / LOCK, refusal=refusal)


def is_unfinished(directory: Path) -> bool:
    """Whether a fit stopped there after it had trained something."""
    return any((directory / FOLDER).rglob("*.safetensors"))


def begin(directory: Path, config: dict[str, Any], *, resume: bool) -> Path:
    """The folder for this fit's checkpoints: the earlier one's when resuming, and otherwise empty."""
    folder = directory / FOLDER
    if resume and (folder / FIT).exists():
        try:
            earlier = dict(json.loads((folder / FIT).read_bytes()))
        except (ValueError, TypeError):
            raise RunError(f"{folder / FIT} is damaged. To start again, delete {folder}.") from None
        require_same(directory, earlier, config)
        return folder
    discard(directory)
    try:
        folder.mkdir(parents=True)
        write_durably(folder / "partial", json_bytes(config))
        (folder / "partial").replace(folder / FIT)
    except OSError as error:
        raise RunError(f"Cannot write checkpoints to {directory}: {error.strerror}. Choose another folder.") from None
    return folder


def belongs_to_a_fit(directory: Path) -> bool:
    return (directory / FOLDER / FIT).exists()


def require_same(directory: Path, earlier: dict[str, Any], config: dict[str, Any]) -> None:
    now = json.loads(json_bytes(config))
    if isinstance(now.get("settings"), dict) and isinstance(earlier.get("settings"), dict):
        # One by one, so that the message names the setting that changed.
        earlier, now = earlier | earlier["settings"], {"data": now["data"]} | now["settings"] | now
    for name in now:
        if earlier.get(name) != now[name]:
            change = "other data" if name == "data" else f"other settings ({name} was {earlier.get(name)!r})"
            raise RunError(
                f"Cannot resume in {directory}: that fit had {change}. Repeat it as it was, or choose another folder. "
                "On the command line, --overwrite instead of --resume starts again."
            )


def discard(directory: Path) -> None:
    shutil.rmtree(directory / FOLDER, ignore_errors=True)
