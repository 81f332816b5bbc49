"""The `fast` recipe for continuous actions."""

from symfactor.recipes.continuous.fit import fit_continuous

__all__ = ["fit_continuous"]
