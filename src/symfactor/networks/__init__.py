"""Encoders and decoders. Every stored kind of codec is imported here, so that a run can be rebuilt from its config."""

from symfactor.networks import angles, classifier, conv, custom, lie, linear, lookup, mlp, pieces, projection, scale

__all__ = ["angles", "classifier", "conv", "custom", "lie", "linear", "lookup", "mlp", "pieces", "projection", "scale"]
