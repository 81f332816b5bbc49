"""Encoders and decoders in torch. Every stored kind is imported here, so that a run can be rebuilt from its config."""

from symfactor.training.networks import affine, classifier, conv, custom, lie, mlp, profiles  # noqa: F401
