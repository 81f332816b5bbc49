"""Encoders and decoders. Every stored kind of codec is imported here, so that a run can be rebuilt from its config."""

from symfactor.networks import conv, custom, lie, linear, lookup, mlp, projection, scale, second_opinion

__all__ = ["conv", "custom", "lie", "linear", "lookup", "mlp", "projection", "scale", "second_opinion"]
