"""A model to the bytes of its files and back: JSON and safetensors, and nothing that runs code."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TypeVar

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from torch import nn

from symfactor.dynamics import Dynamics, FiniteDynamics, LieDynamics, PieceDynamics
from symfactor.errors import RunError
from symfactor.networks.codec import Codec, build, single_precision
from symfactor.networks.custom import attach
from symfactor.networks.pieces import PieceCodec
from symfactor.record import Evidence, LoggedMoves, Record, Sample
from symfactor.storage.folder import EVIDENCE, MARK, RUN, STRUCTURE, WEIGHTS, RunFolder, json_bytes
from symfactor.storage.manifest import Manifest, damaged, digest, read_checked, read_description, structure_digest
from symfactor.structure import FORMAT_VERSION, Structure

_MATRICES = "matrices"
_CODEC, _DYNAMICS, _SAMPLE, _MOVES = "codec.", "dynamics.", "sample.", "moves."
_EVIDENCE_ARRAYS = ("distances", "entangled", "ignored")

Array = TypeVar("Array")


def serialise(structure: Structure, codec: Codec, dynamics: Dynamics, record: Record) -> dict[str, bytes]:
    """Each file's name and content."""
    evidence = record.evidence
    weights = {_CODEC + name: tensor for name, tensor in codec.state_dict().items()}
    moves = {_DYNAMICS + name: array for name, array in dynamics.arrays().items()} | {_MATRICES: dynamics.matrices}
    weights |= {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in moves.items()}
    # Copies, since safetensors refuses tensors that share memory.
    weights = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in weights.items()}
    arrays = {_SAMPLE + name: array for name, array in vars(record.sample).items()}
    arrays |= {_MOVES + name: array for name, array in (vars(record.moves) if record.moves else {}).items()}
    arrays |= {name: getattr(evidence, name) for name in _EVIDENCE_ARRAYS}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None}
    files = {
        WEIGHTS: safetensors.torch.save(weights, {"generator": MARK}),
        EVIDENCE: safetensors.numpy.save(arrays, {"generator": MARK}),
    }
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
        action_kind="discrete" if isinstance(dynamics, FiniteDynamics) else "continuous",
        static_tolerance=dynamics.static_tolerance if isinstance(dynamics, FiniteDynamics) else 0.0,
        route=evidence.route,
        checks=evidence.checks,
        contradictions=evidence.contradictions,
        entangled_basis=evidence.entangled_basis,
        codec=codec.config(),
        digests=digests | {STRUCTURE: structure_digest(structure.to_dict())},
    )
    return files | {STRUCTURE: json_bytes(structure.to_dict()), RUN: json_bytes(asdict(manifest))}


def deserialise(
    folder: RunFolder, encoder: nn.Module | None, decoder: nn.Module | None
) -> tuple[Structure, Codec, Dynamics, Record]:
    structure, manifest = read_description(folder)
    weights = safetensors.torch.load(read_checked(folder, WEIGHTS, manifest))
    arrays = safetensors.numpy.load(read_checked(folder, EVIDENCE, manifest))
    if (count := len(weights[_MATRICES])) != len(manifest.actions):
        raise damaged(folder, RUN, f"it lists {len(manifest.actions)} actions for {count} matrices")
    codec = _empty_codec(folder, manifest)
    if (encoder is not None or decoder is not None) and not manifest.config.get("own_networks"):
        raise RunError("This run was fitted with the built-in networks. Load it without `encoder` and `decoder`.")
    attach(codec, encoder, decoder)
    try:
        codec.load_state_dict(_under(_CODEC, weights))
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise RunError(f"The weights in {folder.path / WEIGHTS} do not fit the networks. {detail}") from None
    return structure, codec, _dynamics(manifest, codec, weights), _record(manifest, arrays)


def _under(prefix: str, stored: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): array for name, array in stored.items() if name.startswith(prefix)}


def _dynamics(manifest: Manifest, codec: Codec, weights: Mapping[str, torch.Tensor]) -> Dynamics:
    labels, matrices = manifest.actions, weights[_MATRICES].numpy()
    moves = {name: tensor.numpy() for name, tensor in _under(_DYNAMICS, weights).items()}
    if codec.stage(PieceCodec):
        return PieceDynamics(labels, matrices, cycles=moves["cycles"], sizes=moves["sizes"], marks=moves["marks"])
    if manifest.action_kind == "discrete":
        return FiniteDynamics.from_arrays(labels, matrices, manifest.static_tolerance, moves)
    return LieDynamics.from_arrays(labels, matrices, moves)


def _record(manifest: Manifest, arrays: Mapping[str, np.ndarray]) -> Record:
    evidence = Evidence(
        route=manifest.route,
        checks=manifest.checks,
        contradictions=manifest.contradictions,
        entangled_basis=manifest.entangled_basis,
        **{name: arrays.get(name) for name in _EVIDENCE_ARRAYS},
    )
    sample, shape = Sample(**_under(_SAMPLE, arrays)), manifest.observation_shape
    moves = LoggedMoves(**logged) if (logged := _under(_MOVES, arrays)) else None
    config, source = manifest.config, manifest.source
    return Record(config, manifest.versions, manifest.transitions, shape, evidence, sample, source, moves)


def _empty_codec(folder: RunFolder, manifest: Manifest) -> Codec:
    try:
        # New layers draw their first weights from the global generator.
        with torch.random.fork_rng(devices=[]), single_precision():
            return build(manifest.codec)
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise damaged(folder, RUN, f"its networks cannot be built ({error!r})") from None
