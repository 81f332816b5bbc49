"""A twin is a codec's `encode` as a plain torch module: differentiable, without NumPy and without a branch on the data.

A codec whose `encode` is plain already needs nothing here. One that makes a choice, or that needs float64 constants,
registers its twin with `twin_of`.
"""

from symfactor.networks.twins import classifier, lookup, pieces, units
from symfactor.networks.twins.encoder import Encoder, encoder_of

__all__ = ["Encoder", "classifier", "encoder_of", "lookup", "pieces", "units"]
