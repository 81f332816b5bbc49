"""How actions move the latent: a matrix a label, or a generator a column, and where the world departs from them."""

from symfactor.dynamics.finite import FiniteDynamics
from symfactor.dynamics.lie import LieDynamics
from symfactor.dynamics.pieces import PieceDynamics

Dynamics = FiniteDynamics | LieDynamics

__all__ = ["Dynamics", "FiniteDynamics", "LieDynamics", "PieceDynamics"]
