"""One call that trains any method, built in or the user's, on the same networks, batches and schedule."""

import inspect
import itertools
import math
import pkgutil

from symfactor.core.context import Progress, silent
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.methods.avae import AVAE, LeastSquaresAVAE
from symfactor.methods.base import ContinuousMethod, Method, Setup, Told
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import HardGMAVAE, PruningGMAVAE, WideGMAVAE, fit_pruned
from symfactor.methods.lsbd_vae import LSBDVAE, LSBDVAEStar
from symfactor.methods.sobdrl import SOBDRL, PlainSOBDRL
from symfactor.methods.vae import Autoencoder, BetaVAE, DipVAEI, DipVAEII, FactorVAE, ForwardVAE
from symfactor.training import FitContext, resolve_device
from symfactor.training.batches import Batch, Batches, DrawBatch
from symfactor.training.device import seeded
from symfactor.training.inputs import Inputs, prepare

STEPS, CONTINUOUS_STEPS = 2000, 4000
TRANSITIONS_A_BATCH = 128
"""Every method has this budget."""
METHODS: dict[str, type[Method]] = {
    "ae": Autoencoder,
    "beta-vae": BetaVAE,
    "factor-vae": FactorVAE,
    "dip-vae-i": DipVAEI,
    "dip-vae-ii": DipVAEII,
    "forward-vae": ForwardVAE,
    "sobdrl": SOBDRL,
    "sobdrl-plain": PlainSOBDRL,
    "lsbd-vae": LSBDVAE,
    "lsbd-vae-star": LSBDVAEStar,
    "a-vae": LeastSquaresAVAE,
    "a-vae-gradient": AVAE,
    "gma-vae": PruningGMAVAE,
    "gma-vae-unpruned": WideGMAVAE,
    "gma-vae-hard": HardGMAVAE,
}


def fit_method(
    method: str | type[Method],
    data: Transitions | Inputs,
    *,
    told: Told | None = None,
    seed: int = 0,
    steps: int | None = None,
    weight: float | None = None,
    device: str = "cpu",
    progress: Progress = silent,
) -> Fitted:
    """Train a built-in method, a `module:Class` or a class. It receives only the parts of `told` that it declares.

    `data` is a log, or `prepare(log, networks)` to choose the networks or to compress the frames once for many runs.
    `weight` replaces the method's main weight. Unless `steps` are given, a method that has stalled starts
    again. Raises `DivergedError` if a loss becomes NaN.
    """
    kind = find_method(method)
    continuous = issubclass(kind, ContinuousMethod)
    if steps is not None and steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}.")
    context, facts = FitContext(seed, resolve_device(device), progress), (told or Told()).only(kind.told)
    inputs = data if isinstance(data, Inputs) else prepare(data, seed=seed)
    if inputs.graph.continuous != continuous:
        kinds = ("action labels", "continuous actions")
        raise InputError(f"This method needs {kinds[continuous]}, not {kinds[not continuous]}.")
    setup = Setup(
        inputs.standardised_networks, kind.default_latent_dim, len(inputs.graph.labels), inputs.variance, facts
    )
    walks, prunes = max(1, TRANSITIONS_A_BATCH // kind.walk_length), issubclass(kind, PruningGMAVAE)
    usual = CONTINUOUS_STEPS if continuous else STEPS
    lengths = [steps] if steps else [usual * scale for scale in (1, *kind.restarts)]
    for attempt, length in enumerate(lengths):
        # A second attempt of the same length needs other weights.
        with seeded(context, "weights" + " again" * lengths[:attempt].count(length)):
            module = kind(setup, weight)
        if isinstance(module, ContinuousMethod):
            batches = _small_steps_first(inputs.sample(context.device), module, walks, length)
        else:
            batches = inputs.batches(walks, kind.walk_length, context.device)
        fit = fit_pruned if prunes else Fitted
        fitted = fit(module, inputs, batches, module.schedule(length), context, kind.title or kind.__name__)
        if not fitted.method.has_stalled(fitted.losses):
            break
    return fitted


def find_method(method: str | type[Method]) -> type[Method]:
    """The class for a built-in name, or for `module:Class` with the module on Python's path."""
    found: object = METHODS.get(method.lower(), method) if isinstance(method, str) else method
    if isinstance(found, str):
        if ":" not in found:
            raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}, or give module:Class.")
        try:
            found = pkgutil.resolve_name(found)
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise InputError(f"Cannot import the method {method!r}: {error}. Is its module on PYTHONPATH?") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{method!r} is not a subclass of symfactor.methods.Method.")
    if inspect.isabstract(found):
        raise InputError(f"{found.__name__} must define {', '.join(sorted(found.__abstractmethods__))}.")
    return found


def _small_steps_first(graph: Batch, method: ContinuousMethod, walks: int, steps: int) -> DrawBatch:
    """Batches for so many steps, from ever larger displacements. Among large ones, a rate near 0 is a local minimum."""
    order = graph.actions.norm(dim=1).argsort(stable=True)
    sources = []
    for share in method.curriculum:
        edges = order[: math.ceil(share * len(order))]
        part = Batch(graph.frames, graph.sources[edges], graph.targets[edges], graph.actions[edges])
        sources.append(Batches(part, walks, method.walk_length))
    calls = itertools.count()
    return lambda: sources[min(next(calls) * len(sources) // steps, len(sources) - 1)]()
