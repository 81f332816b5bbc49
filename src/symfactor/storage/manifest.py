"""The two JSON files of a run, read and checked without torch."""

import json
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import xxhash
from pydantic import TypeAdapter, ValidationError

from symfactor.core.record import Check, Contradiction
from symfactor.errors import RunError
from symfactor.storage.folder import RUN, STRUCTURE, RunFolder
from symfactor.structure import FORMAT_VERSION, Label, Structure

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Manifest:
    """The content of `run.json`. `digests` ties the run's other files to it."""

    generator: str
    format_version: int
    config: dict[str, Any]
    versions: dict[str, str]
    source: dict[str, Any] | None
    transitions: int
    observation_shape: tuple[int, ...]
    actions: list[Label]
    action_kind: Literal["discrete", "continuous"]
    route: str
    checks: list[Check]
    contradictions: list[Contradiction]
    entangled_basis: str
    codec: dict[str, Any]
    digests: dict[str, str]
    dynamics: str = ""
    static_tolerance: float = 0.0


def require_run(folder: RunFolder) -> None:
    if not (folder.holds_run() or (folder.path / STRUCTURE).exists()):
        hint = "is not a folder" if not folder.path.is_dir() else "holds no finished run"
        raise RunError(f"{folder.path} {hint}. Give the folder that `symfactor fit --out` wrote.")


def read_description(folder: RunFolder) -> tuple[Structure, Manifest]:
    require_run(folder)
    structure, manifest = _read(folder, STRUCTURE, Structure), _read(folder, RUN, Manifest)
    if structure_digest(json.loads(_bytes(folder, STRUCTURE))) != manifest.digests.get(STRUCTURE):
        raise damaged(folder, STRUCTURE, "it is not the one that was saved")
    return structure, manifest


def read_checked(folder: RunFolder, name: str, manifest: Manifest) -> bytes:
    content = _bytes(folder, name)
    if digest(content) != manifest.digests.get(name):
        raise damaged(folder, name, "it is cut short or changed")
    return content


def digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def structure_digest(structure: dict[str, Any]) -> str:
    """Of the content, not the bytes, so that a change of line endings or indentation does no harm."""
    return digest(json.dumps(structure, sort_keys=True).encode())


def damaged(folder: RunFolder, name: str, fault: str) -> RunError:
    return RunError(f"The run's file {folder.path / name} is damaged: {fault}. Restore it from a copy, or fit again.")


def _bytes(folder: RunFolder, name: str) -> bytes:
    if name not in folder.snapshot:
        raise damaged(folder, name, "it is missing")
    return folder.snapshot[name]


def _read(folder: RunFolder, name: str, kind: type[Stored]) -> Stored:
    content = _bytes(folder, name)
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        raise damaged(folder, name, "it is not valid JSON") from None
    version = value.get("format_version") if isinstance(value, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(folder, name, "it has no format version")
    if version > FORMAT_VERSION:
        raise RunError(
            f"{folder.path} was saved by a newer symfactor, in format version {version}; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade symfactor."
        )
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(folder, name, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
