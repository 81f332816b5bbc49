"""Find the symmetry groups in an agent's transitions, and learn a latent space with one block a group."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symfactor.errors import InputError, PlanWarning, RunError, SymfactorError, UnfamiliarWarning, UnreachableGoalError
from symfactor.structure import Factor, Structure

if TYPE_CHECKING:
    from symfactor import metrics
    from symfactor.data.collect import collect
    from symfactor.data.read import read
    from symfactor.data.transitions import Transitions
    from symfactor.exploration import explore
    from symfactor.model import Model, load
    from symfactor.recipes.fitting import fit

__version__ = "0.2.0"

__all__ = [
    "Factor",
    "InputError",
    "Model",
    "PlanWarning",
    "RunError",
    "Structure",
    "SymfactorError",
    "Transitions",
    "UnfamiliarWarning",
    "UnreachableGoalError",
    "collect",
    "explore",
    "fit",
    "load",
    "metrics",
    "read",
]

# Imported on first use, so that `symfactor --help` and `inspect` load no torch.
_HOMES = {
    "Model": "model",
    "Transitions": "data.transitions",
    "collect": "data.collect",
    "explore": "exploration",
    "fit": "recipes.fitting",
    "load": "model",
    "read": "data.read",
}
_SUBPACKAGES = ("metrics", "report", "worlds", "wrappers")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"symfactor.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"symfactor.{name}")
    raise AttributeError(f"module 'symfactor' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
