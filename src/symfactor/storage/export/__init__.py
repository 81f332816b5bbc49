"""A model's encoder as a torch module.

A twin is a codec's `encode` as a plain torch module: differentiable, without NumPy and without a branch on the data.
Each codec registers its twin with `twin_of`. A network needs one only if it makes a choice.
"""

from symfactor.storage.export import classifier, closed_form, lookup, pieces, symbols, units
from symfactor.storage.export.encoder import Encoder, encoder_of

__all__ = ["Encoder", "classifier", "closed_form", "encoder_of", "lookup", "pieces", "symbols", "units"]
