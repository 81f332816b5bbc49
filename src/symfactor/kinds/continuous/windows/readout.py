"""A block that is read linearly from noisy features, and fitted so that the actions carry it through each window."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from symfactor.core.clock import check_time
from symfactor.kinds.continuous.blocks import Block, Pose, Shift, SO3Block
from symfactor.kinds.continuous.windows.recording import Recording
from symfactor.kinds.continuous.windows.walks import Walks

LEAST_STANDARD_ERRORS, LEAST_SHARE = 4.0, 0.05
"""A column moves a block only if its rate passes so many standard errors, and this share of the strongest."""
GAIN_SPREAD, ONE_UNIT = 0.1, 0.7
"""In logarithms: how the gains of one sensor's axes differ, and beyond what they are taken to have other units."""


@dataclass(frozen=True)
class Readout:
    """Features (N, p), of which the last is 1, times the `weights` (p, d) are the block's latents plus noise.

    The block has no latents of its own. It stands still where the steps equal the `bias` (n,).
    """

    block: Block
    bias: np.ndarray
    weights: np.ndarray

    def with_rates(self, rates: np.ndarray) -> "Readout":
        return replace(self, block=replace(self.block, rates=rates))

    def matrices(self, steps: np.ndarray) -> np.ndarray:
        """(…, d, d) for the steps (…, n)."""
        return self.block.exp((steps - self.bias) @ self.block.rates)

    def reckoned(self, windows: Walks) -> np.ndarray:
        """(W, L, d, d) the matrix from the first frame of a window to each of its frames."""
        check_time()
        products = self.matrices(windows.steps)
        products[:, 0] = np.eye(self.block.size)
        for step in range(1, products.shape[1]):
            products[:, step] = products[:, step] @ products[:, step - 1]
        return products

    def paths(self, windows: Walks, reckoned: np.ndarray | None = None) -> np.ndarray:
        """(W, L, d) the path through each window that obeys its actions, and lies nearest to what is read."""
        reckoned = self.reckoned(windows) if reckoned is None else reckoned
        readings = windows.features @ self.weights
        turned = reckoned.reshape(len(reckoned), -1, self.block.size).swapaxes(1, 2)
        starts = np.linalg.solve(turned @ turned.swapaxes(1, 2), turned @ readings.reshape(len(readings), -1, 1))
        return (self.block.on_orbit(starts[..., 0])[:, None] @ turned).reshape(readings.shape)


def reread(readout: Readout, windows: Walks) -> Readout:
    """With the least noisy weights that are right on average, wherever the paths go."""
    paths, features = readout.paths(windows).reshape(-1, readout.block.size), np.concatenate(windows.features)
    estimates = features @ (weights := np.linalg.lstsq(features, paths, rcond=1e-8)[0])
    # A regression shrinks towards the mean, which would make every step look too short.
    varies = paths.std(0) > 1e-9
    shrinkage = np.linalg.lstsq(np.column_stack([paths[:, varies], features[:, -1]]), estimates[:, varies])[0]
    weights[-1, varies] -= shrinkage[-1]
    weights[:, varies] = weights[:, varies] @ np.linalg.pinv(shrinkage[:-1])
    return replace(readout, weights=weights)


def _of_unit_spread(readout: Readout, windows: Walks) -> Readout:
    """A position has no size of its own, so it is centred and scaled to that of the other latents."""
    places = slice(1 if isinstance(readout.block, Shift) else 2 if isinstance(readout.block, Pose) else 0)
    if not places.stop:
        return readout
    weights, rates, values = readout.weights.copy(), readout.block.rates.copy(), np.concatenate(windows.features)
    weights[-1, places] -= values.mean(0) @ weights[:, places]
    spread = (values @ weights[:, places]).std() + 1e-30
    weights[:, places], rates[:, places] = weights[:, places] / spread, rates[:, places] / spread
    return replace(readout.with_rates(rates), weights=weights)


def refined(readout: Readout, recording: Recording, steps: int) -> tuple[Readout, np.ndarray]:
    """With the rates, bias and calibration that leave least of the reading beside the paths. Rates of 0 stay so.

    Also each column's standard error (n,), as a share of its rates. A bias within its own is dropped.
    """
    windows, block, varies = recording.windows, readout.block, np.abs(readout.weights[:-1]).max(0) > 1e-9
    size, is_free = int(varies.sum()), block.rates != 0
    reading = np.column_stack([readout.weights[:, varies], np.eye(len(readout.weights))[-1]])
    own = replace(windows, features=windows.features @ reading)
    # Only the part of a bias that moves the block can be seen.
    _, strengths, axes = np.linalg.svd(block.rates.T, full_matrices=False)
    axes = axes[strengths > 1e-9 * strengths[0]]
    cuts = np.cumsum([is_free.sum(), len(axes)])
    reckonings: dict[bytes, np.ndarray] = {}

    def unpacked(values: np.ndarray) -> Readout:
        rates, weights = np.zeros_like(block.rates), np.zeros((size + 1, block.size))
        rates[is_free], bias, calibration = np.split(values, cuts)
        weights[:, varies], weights[-1, ~varies] = calibration.reshape(size + 1, size), 1
        return Readout(replace(block, rates=rates), bias @ axes, weights)

    def missed(values: np.ndarray) -> np.ndarray:
        trial, key = unpacked(values), values[: cuts[1]].tobytes()
        if key not in reckonings:
            reckonings.clear()
            reckonings[key] = trial.reckoned(own)
        left = (own.features @ trial.weights - trial.paths(own, reckonings[key]))[..., varies].reshape(-1, size)
        # In the units of the reading as it came, so that shrinking it gains nothing.
        return left @ np.linalg.pinv(trial.weights[:-1, varies])

    start = np.concatenate([block.rates[is_free], axes @ readout.bias, np.eye(size + 1, size).ravel()])
    scales = 1.5 * np.median(np.abs(missed(start)), axis=0) + 1e-9
    (count, length, _), overlap, priors = own.features.shape, windows.overlap, len(recording.units) + 3

    def residuals(values: np.ndarray) -> np.ndarray:
        trial = unpacked(values)
        unlike = _unlike_axes(trial.block, reading @ trial.weights, recording)
        return np.append(missed(values) / scales, np.sqrt(overlap * length / 4) * unlike)

    fit = least_squares(residuals, start, loss=_robust_but_for(priors), x_scale="jac", ftol=1e-3, max_nfev=steps)
    # Errors within a window go together, so each window counts once.
    slopes, data = np.asarray(fit.jac), slice(-priors)
    pulls = np.einsum(
        "wij,wi->wj", slopes[data].reshape(count, -1, len(start)), fit.fun[data].reshape(count, -1).clip(-1, 1)
    )
    errors = np.linalg.norm(pulls @ np.linalg.pinv(slopes.T @ slopes, 1e-10), axis=0) * np.sqrt(overlap)
    found, bias = unpacked(fit.x), slice(*cuts)
    is_biased = (np.abs(fit.x[bias]) > LEAST_STANDARD_ERRORS * errors[bias]).any()
    found = Readout(found.block, found.bias * is_biased, reading @ found.weights)
    shares = np.linalg.norm(unpacked(errors).block.rates, axis=1) / np.linalg.norm(found.block.rates, axis=1).clip(
        1e-30
    )
    return _of_unit_spread(found, windows), shares


def _unlike_axes(block: Block, weights: np.ndarray, recording: Recording) -> np.ndarray:
    """(n + 3,) in standard deviations, how a sphere's gains differ: among its columns, and among three channels.

    Small tilts show little of a sphere's curve, so an ellipsoid that turns more slowly would fit about as well.
    """
    columns, channels = np.zeros(len(block.rates)), np.zeros(3)
    if isinstance(block, SO3Block):
        logs = np.log(np.linalg.norm(block.rates, axis=1)[block.columns] / recording.units[block.columns])
        columns[block.columns] = logs - logs.mean()
        if recording.channels is not None:
            logs = np.log(np.linalg.svd(recording.channels @ weights[:-1], compute_uv=False) + 1e-300)
            channels = logs - logs.mean()
    return np.tanh(np.append(columns, channels) / ONE_UNIT) * ONE_UNIT / GAIN_SPREAD


def _robust_but_for(count: int) -> Callable[[np.ndarray], np.ndarray]:
    """SciPy's loss `soft_l1`, as a real sensor has shocks; but plain squares for so many last residuals."""

    def loss(squares: np.ndarray) -> np.ndarray:
        roots = np.sqrt(1 + squares)
        terms = np.stack([2 * roots - 2, 1 / roots, 0 * roots])
        terms[0, -count:], terms[1, -count:] = squares[-count:], 1
        return terms

    return loss


def fitted(readout: Readout, recording: Recording, steps: int) -> Readout:
    """Refined and reread, and then without the columns whose effect the windows cannot tell from none."""
    readout, errors = refined(reread(refined(readout, recording, steps)[0], recording.windows), recording, steps)
    strengths = np.linalg.norm(readout.block.rates, axis=1)
    is_real = (LEAST_STANDARD_ERRORS * errors < 1) & (strengths > LEAST_SHARE * strengths.max())
    # The columns that a body needs to turn, or to drive, are kept however seldom the log uses them.
    needed = np.argsort(-strengths)[: len(readout.block.basis)]
    is_real[needed] |= strengths[needed] > LEAST_SHARE * strengths.max()
    if is_real.all() or isinstance(readout.block, Pose):
        return readout
    return refined(readout.with_rates(readout.block.rates * is_real[:, None]), recording, steps)[0]
