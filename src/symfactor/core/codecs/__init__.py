"""Encoders with their decoders, on NumPy arrays."""
