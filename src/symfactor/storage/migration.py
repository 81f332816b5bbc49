"""Runs of earlier formats, read as today's."""

from dataclasses import replace

import numpy as np

from symfactor.core.displacements import range_of
from symfactor.core.record import Sample
from symfactor.storage.manifest import Manifest

_PIECE_STAGES = {"chain.stages.0.": "sites.", "chain.stages.2.": "cells.", "chain.stages.3.": "coordinates."}


def migrated(
    manifest: Manifest, weights: dict[str, np.ndarray], sample: Sample
) -> tuple[Manifest, dict[str, np.ndarray]]:
    """Formats 1 and 2 do not name their dynamics, or keep the range of continuous steps: the sample gives it."""
    if manifest.format_version >= 3:
        return manifest, weights
    weights = dict(weights)
    if manifest.action_kind == "continuous":
        kind, weights["dynamics.step_range"] = "continuous", range_of(sample.actions)
    elif "dynamics.marks" in weights:
        kind = "pieces"
        for old, new in _PIECE_STAGES.items():
            weights = {name.replace(old, new): array for name, array in weights.items()}
    elif "dynamics.moves" in weights:
        kind = "lattice"
    else:
        kind, weights["dynamics.static_tolerance"] = "finite", np.array(manifest.static_tolerance)
    return replace(manifest, dynamics=kind), weights
