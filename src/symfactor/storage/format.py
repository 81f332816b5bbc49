"""A model to the bytes of its files and back: JSON and safetensors, and nothing that runs code."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import safetensors.numpy

from symfactor.core.codecs.codec import STORED_CODECS, Codec
from symfactor.core.dynamics.base import STORED_DYNAMICS, Dynamics
from symfactor.core.record import Evidence, LegalActions, LoggedMoves, Record, Sample, Untried
from symfactor.errors import RunError, SymfactorError
from symfactor.kinds import registry  # noqa: F401 (each kind registers its codecs and dynamics)
from symfactor.storage.folder import EVIDENCE, MARK, RUN, STRUCTURE, WEIGHTS, RunFolder, json_bytes
from symfactor.storage.manifest import Manifest, damaged, digest, read_checked, read_description, structure_digest
from symfactor.storage.migration import migrated
from symfactor.structure import FORMAT_VERSION, Structure

_MATRICES = "matrices"
_CODEC, _DYNAMICS = "codec.", "dynamics."
_RECORD_PARTS = {"sample": Sample, "moves": LoggedMoves, "legal": LegalActions, "untried": Untried}
_EVIDENCE_ARRAYS = ("distances", "entangled", "ignored", "tracked")


def serialise(structure: Structure, codec: Codec, dynamics: Dynamics, record: Record) -> dict[str, bytes]:
    """Each file's name and content."""
    evidence = record.evidence
    weights = {_CODEC + name: array for name, array in codec.arrays().items()} | {_MATRICES: dynamics.matrices}
    weights |= {_DYNAMICS + name: array for name, array in dynamics.arrays().items()}
    parts = {name: getattr(record, name) for name in _RECORD_PARTS if getattr(record, name)}
    arrays = {f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in vars(part).items()}
    arrays |= {name: getattr(evidence, name) for name in _EVIDENCE_ARRAYS}
    files = {WEIGHTS: _as_bytes(weights), EVIDENCE: _as_bytes(arrays)}
    digests = {name: digest(content) for name, content in files.items()}
    manifest = Manifest(
        generator=MARK,
        format_version=FORMAT_VERSION,
        config=record.config,
        versions=record.versions,
        source=record.source,
        transitions=record.transitions,
        observation_shape=record.observation_shape,
        actions=list(dynamics.labels),
        action_kind="continuous" if dynamics.continuous else "discrete",
        dynamics=dynamics.kind,
        route=evidence.route,
        checks=evidence.checks,
        contradictions=evidence.contradictions,
        entangled_basis=evidence.entangled_basis,
        codec=codec.config(),
        digests=digests | {STRUCTURE: structure_digest(structure.to_dict())},
    )
    return files | {STRUCTURE: json_bytes(structure.to_dict()), RUN: json_bytes(asdict(manifest))}


def deserialise(folder: RunFolder, encoder: Any, decoder: Any) -> tuple[Structure, Codec, Dynamics, Record]:
    """`encoder` and `decoder` are the user's torch modules, or None."""
    structure, manifest = read_description(folder)
    weights, arrays = (safetensors.numpy.load(read_checked(folder, name, manifest)) for name in (WEIGHTS, EVIDENCE))
    if (count := len(weights[_MATRICES])) != len(manifest.actions):
        raise damaged(folder, RUN, f"it lists {len(manifest.actions)} actions for {count} matrices")
    if (encoder is not None or decoder is not None) and not manifest.config.get("own_networks"):
        raise RunError("This run was fitted with the built-in networks. Load it without `encoder` and `decoder`.")
    record = _record(manifest, arrays)
    manifest, weights = migrated(manifest, weights, record.sample)
    try:
        codec = _codec(manifest.codec, _under(_CODEC, weights), encoder, decoder)
        dynamics = STORED_DYNAMICS[manifest.dynamics].restore(
            manifest.actions, weights[_MATRICES], _under(_DYNAMICS, weights)
        )
    except SymfactorError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise damaged(folder, RUN, f"its networks cannot be built ({error!r})") from None
    return structure, codec, dynamics, record


def _as_bytes(arrays: Mapping[str, np.ndarray | None]) -> bytes:
    present = {name: np.array(array, order="C") for name, array in arrays.items() if array is not None}
    return safetensors.numpy.save(present, {"generator": MARK})


def _under(prefix: str, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in stored.items() if name.startswith(prefix)}


def _codec(config: dict[str, Any], arrays: Mapping[str, np.ndarray], encoder: Any, decoder: Any) -> Codec:
    """What `Codec.config` and `Codec.arrays` gave. Fields that only an earlier format kept are passed over."""
    if config["kind"] not in STORED_CODECS:
        from symfactor.training.networks.custom import restored

        return restored(config, arrays, encoder, decoder)

    def value(name: str, stored: Any) -> Any:
        if isinstance(stored, list):
            return [value(f"{name}.{number}", item) for number, item in enumerate(stored)]
        return _codec(stored, _under(f"{name}.", arrays), encoder, decoder) if isinstance(stored, dict) else stored

    kind, values = STORED_CODECS[config["kind"]], {**config, **arrays}
    return kind(**{item.name: value(item.name, values[item.name]) for item in fields(kind) if item.name in values})


def _record(manifest: Manifest, arrays: Mapping[str, np.ndarray]) -> Record:
    evidence = Evidence(
        route=manifest.route,
        checks=manifest.checks,
        contradictions=manifest.contradictions,
        entangled_basis=manifest.entangled_basis,
        **{name: arrays.get(name) for name in _EVIDENCE_ARRAYS},
    )
    parts = {name: kind(**own) for name, kind in _RECORD_PARTS.items() if (own := _under(f"{name}.", arrays))}
    shape, source = manifest.observation_shape, manifest.source
    return Record(manifest.config, manifest.versions, manifest.transitions, shape, evidence, source=source, **parts)
