"""One call that trains any method on the same networks, batches and schedule."""

from symfactor.core.context import Progress, silent
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.methods.base import Method, Setup, Told
from symfactor.methods.continuous import ContinuousMethod, small_steps_first
from symfactor.methods.fitted import Fitted
from symfactor.methods.pruning import PRUNED_SHARE, PruningGMAVAE, prune
from symfactor.methods.registry import find_method
from symfactor.training import FitContext, resolve_device, train
from symfactor.training.device import device_of, seeded
from symfactor.training.inputs import Inputs, prepare

STEPS, CONTINUOUS_STEPS = 2000, 4000
TRANSITIONS_A_BATCH = 128
"""Every method has this budget."""
RETRY_SCALE = 4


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
    `weight` replaces the method's main weight. Unless `steps` are given, a GMA-VAE that cannot be pruned has not
    converged, and starts again for longer. Raises `DivergedError` if a loss becomes NaN.
    """
    kind, may_retry = find_method(method), steps is None
    if steps is None:
        steps = CONTINUOUS_STEPS if issubclass(kind, ContinuousMethod) else STEPS
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}.")
    context = FitContext(seed, resolve_device(device), progress)
    facts = (told or Told()).only(kind.told)
    inputs = data if isinstance(data, Inputs) else prepare(data, seed=seed)
    if inputs.graph.continuous != issubclass(kind, ContinuousMethod):
        kinds = ("action labels", "continuous actions")
        given, needed = kinds[::-1] if inputs.graph.continuous else kinds
        raise InputError(f"This method needs {needed}, not {given}.")
    actions = len(inputs.graph.labels)
    setup = Setup(inputs.standardised_networks, kind.default_latent_dim, actions, inputs.variance, facts)
    with seeded(context, "weights"):
        module = kind(setup, weight)
    walks = max(1, TRANSITIONS_A_BATCH // kind.walk_length)
    if isinstance(module, ContinuousMethod):
        batches = small_steps_first(inputs.sample(device_of(context)), module, walks, steps)
    else:
        batches = inputs.batches(walks, kind.walk_length, device_of(context))
    later = int(PRUNED_SHARE * steps) if issubclass(kind, PruningGMAVAE) else 0
    trained = train(module, batches, module.schedule(steps - later), context, kind.title or kind.__name__)
    fitted = Fitted(module, inputs, trained)
    if not later:
        return fitted
    if (pruned := prune(fitted, batches, later, context)) is not fitted or not may_retry:
        return pruned
    longer = RETRY_SCALE * steps
    return fit_method(kind, inputs, told=told, seed=seed, steps=longer, weight=weight, device=device, progress=progress)
