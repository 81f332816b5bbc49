"""A-VAE, GMA-VAE and the baselines, behind one protocol."""

from symfactor.methods.base import Method, Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.run import METHODS, find_method, fit_method
from symfactor.training.inputs import prepare

__all__ = ["METHODS", "Fitted", "Method", "Setup", "Told", "find_method", "fit_method", "prepare"]
