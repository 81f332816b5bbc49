"""The best linear maps between features and the factors' points: discriminant analysis, and least squares back."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from symfactor.algebra.product import Product, group_means
from symfactor.core.codecs.lookup import one_hot_rows
from symfactor.core.codecs.simple import Linear
from symfactor.core.statistics import evenly
from symfactor.data.frames import FrameGraph
from symfactor.kinds.finite.reader.labels import trusted_frames

MARGIN = 10.0
"""The scores put this many nats between the closest two points."""
EXACT = 1e-5
"""The share of variance that a linear decoder may miss, for training to be needless."""
MOST_SOLVED = 50_000


@dataclass(frozen=True)
class ReadingTask:
    """First guesses at the training frames' `labels` (F, K + 1) in the product, and at their `statics` (F, s).

    If the model `ignores_rest`, its decoder cannot draw a frame, and so cannot correct a label.
    """

    product: Product
    labels: np.ndarray
    statics: np.ndarray
    ignores_rest: bool

    def sample(self, graph: FrameGraph) -> np.ndarray:
        """Enough of the frames whose transitions agree with the tables to solve for a linear map."""
        trusted = trusted_frames(self.product, self.labels, graph)
        return trusted[evenly(len(trusted), MOST_SOLVED)]

    def codes(self, frames: np.ndarray) -> csr_array:
        """(N, Σ sizes + s) one-hot rows and statics."""
        ones = csr_array(one_hot_rows(self.labels[frames], self.product.sizes), dtype=float)
        return hstack([ones, csr_array(self.statics[frames])], format="csr")


def exact_linear_reader(task: ReadingTask, features: np.ndarray, graph: FrameGraph) -> Linear | None:
    """For the graph's features (F, p), if it reads each frame rightly and draws it exactly."""
    frames, roots = task.sample(graph), np.sqrt(features.std(0).clip(1e-6))
    gains = 1 / (roots * np.sqrt(np.square(roots).mean()))
    linear, is_right = linear_reader(task, features[frames] * gains, frames)
    forward, backward = linear.forward_map * np.append(gains, 1)[:, None], linear.backward_map / gains
    missed = np.square(task.codes(frames) @ backward[:-1] + backward[-1] - features[frames]).sum(1).mean()
    if is_right and missed < EXACT * features[frames].var(0).sum():
        return Linear(forward.astype(np.float32), backward.astype(np.float32))
    return None


def linear_reader(task: ReadingTask, inputs: np.ndarray, frames: np.ndarray) -> tuple[Linear, bool]:
    """From the inputs (N, p) of some frames (N,) to scores and back, and whether each frame's own points score best."""
    mean, statics = inputs.mean(0, dtype=float), task.statics[frames]
    inputs = inputs - mean
    total = inputs.T @ inputs / len(inputs)
    ridge = (1e-4 * np.trace(total) / len(total) + 1e-12) * np.eye(len(total))
    weights, offsets, is_right = [], [], True
    for size, column in zip(task.product.sizes, task.labels[frames].T, strict=True):
        centres, shares = group_means(inputs, column, size), np.bincount(column, minlength=size) / len(column)
        slopes = np.linalg.solve(total - (centres.T * shares) @ centres + ridge, centres.T)
        heights = np.einsum("kp,pk->k", centres, slopes) / 2
        margins = (heights[:, None] + heights - centres @ slopes)[~np.eye(size, dtype=bool)]
        gain = MARGIN / max(margins.min(initial=np.inf), MARGIN)
        weights.append(gain * slopes)
        offsets.append(-gain * heights)
        is_right = is_right and bool(((inputs @ slopes - heights).argmax(1) == column).all())
    slopes = np.hstack([*weights, np.linalg.solve(total + ridge, inputs.T @ statics / len(inputs))])
    offset = np.concatenate([*offsets, statics.mean(0)]) - mean @ slopes
    codes = task.codes(frames)
    gram = (codes.T @ codes).toarray()
    back = np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), codes.T @ inputs)
    return Linear(np.vstack([slopes, offset]), np.vstack([back, mean])), is_right
