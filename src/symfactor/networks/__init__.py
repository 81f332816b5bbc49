"""Encoders and decoders. Every stored kind of codec is imported here, so that a run can be rebuilt from its config."""

from symfactor.networks import (  # noqa: F401
    angles,
    classifier,
    conv,
    custom,
    lie,
    linear,
    lookup,
    mask,
    mlp,
    pieces,
    profiles,
    projection,
    scale,
)
