"""A run's folder. Its files are replaced all together or not at all, and a user's own files never.

New files are first written to a staging folder. Renaming that folder commits them; they are then moved into place one
by one, and until the last has moved, readers look in the renamed folder first.
"""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from symfactor.errors import RunError

RUN, STRUCTURE, WEIGHTS, EVIDENCE, REPORT = RUN_FILES = (
    "run.json",
    "structure.json",
    "weights.safetensors",
    "evidence.safetensors",
    "report.html",
)
STAGING, COMMITTED = ".symfactor-staging", ".symfactor-committed"
NO_REPORT = "no-report"
"""A staged file that stands for removing the earlier run's report."""
MARK, MARK_BYTES = "symfactor", 600
"""What each of our files but structure.json says of its origin, within so many bytes of its start."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def file(self, name: str) -> Path:
        committed = self.path / COMMITTED / name
        return committed if committed.exists() else self.path / name

    def holds_run(self) -> bool:
        return any(self._is_marked(name) for name in (RUN, WEIGHTS, EVIDENCE))

    def check_writable(self, *, overwrite: bool) -> None:
        """Raise now what `write` would raise, before any time is spent on a fit."""
        existing = next(path for path in (self.path, *self.path.absolute().parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise RunError(f"{existing} is a file, and a run is a folder. Choose another path.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise RunError(f"Cannot write to {existing}: permission denied. Choose another folder.")
        if self.holds_run() and not overwrite:
            raise RunError(f"{self.path} already holds a run. Choose another folder, or replace it with --overwrite.")
        for name in RUN_FILES:
            self._refuse_foreign(name)

    def write(self, files: Mapping[str, bytes], *, overwrite: bool) -> None:
        self.check_writable(overwrite=overwrite)
        self._commit(files if REPORT in files else {**files, NO_REPORT: b""})

    def write_report(self, html: str) -> Path:
        self._refuse_foreign(REPORT)
        self._commit({REPORT: html.encode()})
        return self.path / REPORT

    def _commit(self, files: Mapping[str, bytes]) -> None:
        staging, state = self.path / STAGING, "An earlier run there is intact."
        try:
            self._finish_moving()
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
            for name, content in files.items():
                write_durably(staging / name, content)
            staging.rename(self.path / COMMITTED)
            state = f"The new files are whole and can be loaded, but some are still in {COMMITTED}."
            self._finish_moving()
        except OSError as error:
            raise RunError(f"Cannot write to {self.path}: {error.strerror}. {state}") from None
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _finish_moving(self) -> None:
        if (committed := self.path / COMMITTED).is_dir():
            if (committed / NO_REPORT).exists():
                if self._is_marked(REPORT):
                    (self.path / REPORT).unlink()
                (committed / NO_REPORT).unlink()
            for file in sorted(committed.iterdir()):
                file.replace(self.path / file.name)
            committed.rmdir()

    def _refuse_foreign(self, name: str) -> None:
        # A damaged file has lost its mark, but is ours if the run that it belongs to is there.
        is_part_of_run = name != REPORT and self.file(name).is_file() and self.holds_run()
        if os.path.lexists(self.path / name) and not (is_part_of_run or self._is_marked(name)):
            raise RunError(f"{self.path / name} was not written by symfactor. Move it, or choose another folder.")

    def _is_marked(self, name: str) -> bool:
        if name == STRUCTURE or not self.file(name).is_file():
            return False
        with self.file(name).open("rb") as file:
            start = file.read(MARK_BYTES)
        marks = (f'"generator":"{MARK}"', f'"generator": "{MARK}"', f'name="generator" content="{MARK}"')
        return any(mark.encode() in start for mark in marks)


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def json_bytes(value: object) -> bytes:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    return (text + "\n").encode(errors="backslashreplace")
