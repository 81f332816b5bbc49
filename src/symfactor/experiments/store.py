"""A sweep's folder. Each job's result is a file of its own, written whole as the job ends."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from symfactor.data.files import written_whole
from symfactor.errors import RunError
from symfactor.experiments.jobs import Job, Result

_MARKER = "bench.json"
_RESULT = TypeAdapter(Result)


class Store:
    def __init__(self, folder: Path) -> None:
        """Refuses a folder that holds other files than a sweep's, and creates nothing yet."""
        self.folder = folder
        if folder.exists() and not folder.is_dir():
            raise RunError(f"{folder} is a file. Give a folder for the results.")
        if folder.exists() and not (folder / _MARKER).exists() and any(folder.glob("[!.]*")):
            raise RunError(f"{folder} holds files that are not a sweep's. Give a new or empty folder.")

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.write(_MARKER, b'{"format_version": 1}\n')
        (self.folder / "jobs").mkdir(exist_ok=True)

    def save(self, result: Result) -> None:
        self.write(f"jobs/{result.job.key}.json", json.dumps(asdict(result), indent=1).encode())

    def load(self, job: Job) -> Result | None:
        return _read(self.folder / "jobs" / f"{job.key}.json")

    def everything(self) -> list[Result]:
        """The results of this sweep and of earlier ones in the folder."""
        return [result for path in self.folder.glob("jobs/*.json") if (result := _read(path))]

    def write(self, name: str, content: bytes) -> None:
        with written_whole(self.folder / name) as file:
            file.write(content)


def _read(path: Path) -> Result | None:
    """None for a result that is missing or damaged, whose job then runs again."""
    try:
        return _RESULT.validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
