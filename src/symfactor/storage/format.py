"""A model to the bytes of its files and back: JSON and safetensors, and nothing that runs code."""

from dataclasses import asdict, fields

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
from symfactor.record import Evidence, Record, Sample
from symfactor.storage.folder import EVIDENCE, MARK, RUN, STRUCTURE, WEIGHTS, RunFolder, json_bytes
from symfactor.storage.manifest import Manifest, damaged, digest, read_checked, read_description, structure_digest
from symfactor.structure import FORMAT_VERSION, Structure

_MATRICES = "matrices"
_CODEC, _DYNAMICS = "codec.", "dynamics."


def serialise(structure: Structure, codec: Codec, dynamics: Dynamics, record: Record) -> dict[str, bytes]:
    """Each file's name and content."""
    evidence = record.evidence
    weights = {_CODEC + name: tensor for name, tensor in codec.state_dict().items()}
    moves = {_DYNAMICS + name: array for name, array in dynamics.arrays().items()} | {_MATRICES: dynamics.matrices}
    weights |= {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in moves.items()}
    # Copies, since safetensors refuses tensors that share memory.
    weights = {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in weights.items()}
    arrays = {f"sample.{part.name}": getattr(record.sample, part.name) for part in fields(Sample)}
    arrays |= {"distances": evidence.distances, "entangled": evidence.entangled, "ignored": evidence.ignored}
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
    matrices = weights.pop(_MATRICES).numpy()
    moves = {
        name.removeprefix(_DYNAMICS): weights.pop(name).numpy() for name in [*weights] if name.startswith(_DYNAMICS)
    }
    if len(matrices) != len(manifest.actions):
        raise damaged(folder, RUN, f"it lists {len(manifest.actions)} actions for {len(matrices)} matrices")
    codec = _empty_codec(folder, manifest)
    if (encoder is not None or decoder is not None) and not manifest.config.get("own_networks"):
        raise RunError("This run was fitted with the built-in networks. Load it without `encoder` and `decoder`.")
    attach(codec, encoder, decoder)
    try:
        codec.load_state_dict({name.removeprefix(_CODEC): tensor for name, tensor in weights.items()})
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise RunError(f"The weights in {folder.path / WEIGHTS} do not fit the networks. {detail}") from None
    dynamics: Dynamics
    if codec.stage(PieceCodec):
        dynamics = PieceDynamics(
            manifest.actions, matrices, cycles=moves["cycles"], sizes=moves["sizes"], marks=moves["marks"]
        )
    elif manifest.action_kind == "discrete":
        dynamics = FiniteDynamics.from_arrays(manifest.actions, matrices, manifest.static_tolerance, moves)
    else:
        dynamics = LieDynamics.from_arrays(manifest.actions, matrices, moves)
    distances, entangled, ignored = map(arrays.get, ("distances", "entangled", "ignored"))
    evidence = Evidence(
        manifest.route,
        manifest.checks,
        manifest.contradictions,
        distances,
        entangled,
        manifest.entangled_basis,
        ignored,
    )
    sample = Sample(**{part.name: arrays[f"sample.{part.name}"] for part in fields(Sample)})
    shape = manifest.observation_shape
    record = Record(manifest.config, manifest.versions, manifest.transitions, shape, evidence, sample, manifest.source)
    return structure, codec, dynamics, record


def _empty_codec(folder: RunFolder, manifest: Manifest) -> Codec:
    try:
        # New layers draw their first weights from the global generator.
        with torch.random.fork_rng(devices=[]), single_precision():
            return build(manifest.codec)
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise damaged(folder, RUN, f"its networks cannot be built ({error!r})") from None
