"""A run's folder. Its files are replaced all together or not at all, and a user's own files never.

New files are first written to a staging folder. Renaming that folder commits them; they are then moved into place one
by one, and until the last has moved, readers look in the renamed folder first.

Writers take turns under a lock. Readers take none, so that they need no right to write: they read again if the run was
replaced meanwhile.
"""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from symfactor.errors import RunError
from symfactor.storage.lock import holding

RUN, STRUCTURE, WEIGHTS, EVIDENCE, REPORT = RUN_FILES = (
    "run.json",
    "structure.json",
    "weights.safetensors",
    "evidence.safetensors",
    "report.html",
)
STAGING, COMMITTED, LOCK = ".symfactor-staging", ".symfactor-committed", ".symfactor-lock"
NO_REPORT = "no-report"
"""A staged file that stands for removing the earlier run's report."""
MARK, MARK_BYTES = "symfactor", 600
"""What each of our files but structure.json says of its origin, within so many bytes of its start."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @cached_property
    def snapshot(self) -> dict[str, bytes]:
        """Those of the model's files that are there, all from one save. They are read once."""
        while True:
            with ExitStack() as stack:
                # Every save replaces run.json. While the first one is open, no later one can have its inode.
                names = RUN, STRUCTURE, WEIGHTS, EVIDENCE
                files = {name: stack.enter_context(file) for name in names if (file := self._open(name))}
                if latest := self._open(RUN):
                    stack.enter_context(latest)
                if _inode(latest) == _inode(files.get(RUN)):
                    return {name: file.read() for name, file in files.items()}

    def holds_run(self) -> bool:
        return any(self._is_marked(name) for name in (RUN, WEIGHTS, EVIDENCE))

    def locked(self) -> AbstractContextManager[None]:
        """Wait for any other writer, and keep the others out."""
        return holding(self.path / LOCK)

    def check_writable(self, *, overwrite: bool) -> None:
        """Raise now what `write` would raise, before any time is spent on a fit."""
        self._check_path()
        if self.path.is_dir():
            with self.locked():
                self._check_files(overwrite=overwrite)

    def write(self, files: Mapping[str, bytes], *, overwrite: bool) -> None:
        self._check_path()
        with self.locked():
            self._check_files(overwrite=overwrite)
            self._commit(files if REPORT in files else {**files, NO_REPORT: b""})

    def write_report(self, html: str) -> Path:
        """The caller has held `locked` since it read the run, so that the report is of the run that is there."""
        self._refuse_foreign(REPORT)
        self._commit({REPORT: html.encode()})
        return self.path / REPORT

    def _check_path(self) -> None:
        existing = next(path for path in (self.path, *self.path.absolute().parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise RunError(f"{existing} is a file, and a run is a folder. Choose another path.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise RunError(f"Cannot write to {existing}: permission denied. Choose another folder.")

    def _check_files(self, *, overwrite: bool) -> None:
        if self.holds_run() and not overwrite:
            raise RunError(f"{self.path} already holds a run. Choose another folder, or replace it with --overwrite.")
        for name in RUN_FILES:
            self._refuse_foreign(name)

    def _open(self, name: str) -> BinaryIO | None:
        for path in (self.path / COMMITTED / name, self.path / name):
            # A writer may move it between the look and the opening.
            with suppress(FileNotFoundError):
                if path.is_file():
                    return path.open("rb")
        return None

    def _commit(self, files: Mapping[str, bytes]) -> None:
        staging, state = self.path / STAGING, "An earlier run there is intact."
        try:
            self._finish_moving()
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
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
        is_part_of_run = name != REPORT and (self.path / name).is_file() and self.holds_run()
        if os.path.lexists(self.path / name) and not (is_part_of_run or self._is_marked(name)):
            raise RunError(f"{self.path / name} was not written by symfactor. Move it, or choose another folder.")

    def _is_marked(self, name: str) -> bool:
        if name == STRUCTURE or not (file := self._open(name)):
            return False
        with file:
            start = file.read(MARK_BYTES)
        marks = (f'"generator":"{MARK}"', f'"generator": "{MARK}"', f'name="generator" content="{MARK}"')
        return any(mark.encode() in start for mark in marks)


def _inode(file: BinaryIO | None) -> int | None:
    return os.fstat(file.fileno()).st_ino if file else None


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def json_bytes(value: object) -> bytes:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    return (text + "\n").encode(errors="backslashreplace")
