"""The metrics that need true factors. Each takes latents (N, d) and factors (N, K), and lies in [0, 1]; 1 is best.

A metric that the data cannot support is None, with a `MetricWarning` that says why.
"""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from symfactor.algebra.product import group_means
from symfactor.metrics.samples import (
    BINS,
    TEST,
    TRAIN,
    Part,
    Samples,
    binned,
    distinct,
    other_factor_keys,
    prepare,
    warn,
)

_STAGES, _MOST_ROWS = 20, 2_000
_PAIRS = 64
_FEWEST_CORNERS = 4


def score(latents: Any, factors: Any, seed: int = 0) -> dict[str, float | None]:
    """Every metric that needs true factors. Neither the order of the rows nor the units of any latent matter."""
    return {
        "independence": independence(latents, factors, seed),
        "beta_vae": beta_vae(latents, factors, seed),
        "mig": mig(latents, factors),
        **{f"dci_{name}": value for name, value in dci(latents, factors, seed)._asdict().items()},
        "modularity": modularity(latents, factors),
        "explicitness": explicitness(latents, factors, seed),
        "sap": sap(latents, factors, seed),
    }


def independence(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """1 − mean |cos| between the latent displacements that changing two different factors of one state gives."""
    samples = prepare(latents, factors, seed)
    if not samples.supports("independence", factors=2, rows=3):
        return None
    rng = np.random.default_rng([seed, 1])
    firsts, state_of, _ = distinct(samples.values)
    latents = group_means(samples.latents, state_of)
    lines = [Partners(key) for key in other_factor_keys(samples.values[firsts]).T]
    movable = np.column_stack([line.available for line in lines])
    corners = np.flatnonzero(movable.sum(axis=1) >= 2)
    if len(corners) < _FEWEST_CORNERS:
        warn("independence is None: too few states have, for two factors, a state that differs in that factor alone.")
        return None
    starts = rng.choice(corners, TRAIN + TEST)
    axes = np.argsort(rng.random((len(starts), len(lines))) - movable[starts], axis=1)[:, :2]
    ends = np.empty(axes.shape, np.int64)
    for axis, line in enumerate(lines):
        rows, sides = np.nonzero(axes == axis)
        ends[rows, sides] = line.draw(starts[rows], rng)
    moves = latents[ends] - latents[starts, None]
    lengths = np.linalg.norm(moves, axis=2)
    moved = (lengths > 1e-5).all(axis=1)
    if not moved.any():
        warn("independence is None: changing a factor does not move the latents, so there is no angle to measure.")
        return None
    if not moved.all():
        warn(f"independence leaves out {1 - moved.mean():.1%} of its cases, where a factor does not move the latents.")
    cosines = (moves[moved, 0] * moves[moved, 1]).sum(axis=1) / lengths[moved].prod(axis=1)
    return float(np.clip(1 - abs(cosines).mean(), 0, 1))


def beta_vae(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """The accuracy of logistic regression naming the factor that 64 pairs share, from their mean |z₁ − z₂|."""
    samples = prepare(latents, factors, seed)
    if not samples.supports("beta_vae", factors=2):
        return None
    rng = np.random.default_rng([seed, 2])
    latents = samples.latents.astype(np.float32)
    fixed = rng.permutation(TRAIN + TEST) % samples.classes.shape[1]
    differences = np.empty((len(fixed), latents.shape[1]))
    for factor, classes in enumerate(samples.classes.T):
        partners, batches = Partners(classes), np.flatnonzero(fixed == factor)
        if not partners.available.any():
            warn("beta_vae is None: no two samples share a value of one of the factors.")
            return None
        firsts = rng.choice(np.flatnonzero(partners.available), (len(batches), _PAIRS))
        gaps = latents.take(firsts, axis=0) - latents.take(partners.draw(firsts, rng), axis=0)
        differences[batches] = np.full(_PAIRS, 1 / _PAIRS, np.float32) @ abs(gaps)
    differences -= differences[:TRAIN].mean(axis=0)
    classifier = _logistic_regression(differences[:TRAIN], fixed[:TRAIN])
    return float(classifier.score(differences[TRAIN:], fixed[TRAIN:]))


class Partners:
    """For each row, the other rows that have the same key."""

    def __init__(self, keys: np.ndarray) -> None:
        _, group_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._order = np.argsort(group_of, kind="stable")
        self._starts, self._sizes = (np.cumsum(sizes) - sizes)[group_of], sizes[group_of]
        self._places = np.argsort(self._order) - self._starts
        self.available = self._sizes > 1

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        sizes = self._sizes[rows]
        return self._order[self._starts[rows] + (self._places[rows] + rng.integers(1, sizes)) % sizes]


def mig(latents: Any, factors: Any) -> float | None:
    """The mean over factors of the gap between the two largest mutual informations, over the factor's entropy."""
    samples = prepare(latents, factors)
    if not samples.supports("mig", latents=2):
        return None
    second, best = np.sort(_mutual_information(samples), axis=0)[-2:]
    entropies = [_entropy(classes) for classes in samples.classes.T]
    return float(np.clip(np.mean((best - second) / entropies), 0, 1))


def modularity(latents: Any, factors: Any) -> float | None:
    """How nearly each latent informs on one factor alone. A latent with no information scores 0.

    With m its mutual information with each of K factors, that is 1 − (Σ m² − max m²) / ((K − 1) max m²).
    """
    samples = prepare(latents, factors)
    if not samples.supports("modularity", factors=2):
        return None
    squares = _mutual_information(samples) ** 2
    informative = squares[squares.max(axis=1) > 1e-20]
    best = informative.max(axis=1)
    scores = 1 - (informative.sum(axis=1) - best) / ((squares.shape[1] - 1) * best)
    return float(scores.sum() / len(squares))


def _mutual_information(samples: Samples) -> np.ndarray:
    """(d, K) in nats, between the binned latents and the factors."""
    columns = [binned(column) for column in samples.latents.T]
    joint = [[_entropy(classes * BINS + bins) for classes in samples.classes.T] for bins in columns]
    return (np.add.outer([*map(_entropy, columns)], [*map(_entropy, samples.classes.T)]) - joint).clip(0)


def _entropy(numbers: np.ndarray) -> float:
    return entr(np.bincount(numbers) / len(numbers)).sum()


class DCI(NamedTuple):
    disentanglement: float | None
    completeness: float | None
    informativeness: float | None


def dci(latents: Any, factors: Any, seed: int = 0, *, stages: int = _STAGES, most_rows: int = _MOST_ROWS) -> DCI:
    """Disentanglement, completeness and informativeness, from the importances of gradient-boosted trees.

    The first two are 1 − the entropy of each latent's importances, or each factor's, weighted by its share. The third
    is the trees' test accuracy. The defaults are quick; `stages=100, most_rows=10_000` are the published settings.
    """
    samples = prepare(latents, factors, seed)
    if not samples.supports("dci"):
        return DCI(None, None, None)
    train, test = samples.split(most_rows)
    importances, accuracies = [], []
    for factor in _learnable("dci", train):
        trees = GradientBoostingClassifier(
            n_estimators=stages, learning_rate=min(0.5, 10 / stages), random_state=seed % 2**32
        )
        trees.fit(train.latents, train.classes[:, factor], train.weights, monitor=_has_learnt)
        with np.errstate(invalid="ignore"):
            importances.append(np.nan_to_num(trees.feature_importances_).clip(0))
        accuracies.append(trees.score(test.latents, test.classes[:, factor], test.weights))
    if not accuracies:
        return DCI(None, None, None)
    matrix = np.column_stack(importances)
    return DCI(
        _concentration(matrix) if samples.supports("dci_disentanglement", factors=2) else None,
        _concentration(matrix.T) if samples.supports("dci_completeness", latents=2) else None,
        float(np.mean(accuracies)),
    )


def explicitness(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """The mean one-vs-rest ROC-AUC of logistic regression naming each factor's value."""
    samples = prepare(latents, factors, seed)
    if not samples.supports("explicitness"):
        return None
    train, test = samples.split()
    areas = []
    for factor in _learnable("explicitness", train):
        classifier = _logistic_regression(train.latents, train.classes[:, factor], train.weights)
        chances = classifier.predict_proba(test.latents)
        members = test.classes[:, factor, None] == classifier.classes_
        testable = np.flatnonzero(members.any(axis=0) & ~members.all(axis=0))
        if len(testable):
            each = [roc_auc_score(members[:, c], chances[:, c], sample_weight=test.weights) for c in testable]
            areas.append(np.mean(each))
    if not areas:
        warn("explicitness is None: no factor takes two of its values among the test samples.")
    return float(np.mean(areas)) if areas else None


def sap(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """The mean over factors of the gap in accuracy between the two best linear SVMs that see one latent each."""
    samples = prepare(latents, factors, seed)
    if not samples.supports("sap", latents=2):
        return None
    train, test = samples.split()
    gaps = []
    for factor in _learnable("sap", train):
        if (reals := samples.reals[:, factor]).any():
            # The R² of a line through each latent (Kumar et al. 2018). Both sides have a variance of 1.
            scores = sorted(np.square(reals @ samples.latents / len(reals)).clip(max=1))
        else:
            scores = sorted(_alone(train, test, dimension, factor) for dimension in range(train.latents.shape[1]))
        gaps.append(scores[-1] - scores[-2])
    return float(np.mean(gaps)) if gaps else None


def _logistic_regression(inputs: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None) -> Any:
    # On classes that a plane separates, the weights grow for ever while the predictions stay.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(max_iter=200).fit(inputs, classes, weights)


def _alone(train: Part, test: Part, dimension: int, factor: int) -> float:
    """The accuracy of a balanced linear SVM that sees one latent."""
    distinct, row_of = np.unique(train.latents[:, dimension] + 1j * train.classes[:, factor], return_inverse=True)
    classes, weights = distinct.imag.astype(np.int64), np.bincount(row_of, train.weights)
    totals = np.bincount(classes, weights)
    weights *= totals.sum() / np.count_nonzero(totals) / totals[classes]
    classifier = LinearSVC(C=0.01, dual=False, random_state=0).fit(distinct.real[:, None], classes, weights)
    return np.average(classifier.predict(test.latents[:, [dimension]]) == test.classes[:, factor], weights=test.weights)


def _learnable(metric: str, train: Part) -> Iterator[int]:
    for factor, classes in enumerate(train.classes.T):
        if np.ptp(classes):
            yield factor
        else:
            warn(f"{metric} leaves out a factor that takes only one value among the training samples.")


def _has_learnt(stage: int, trees: Any, _: Any) -> bool:
    """Further trees would fit next to nothing, and so add next to no importance."""
    return bool(trees.train_score_[stage] < 0.005)


def _concentration(importances: np.ndarray) -> float:
    """Σ w_i (1 − H(row i)), with the entropy in base of the row's length and w each row's share of importance."""
    rows = importances[importances.sum(axis=1) > 0]
    if not len(rows) or rows.shape[1] < 2:
        return 0.0
    return float(np.clip(np.average(1 - entropy(rows, base=rows.shape[1], axis=1), weights=rows.sum(axis=1)), 0, 1))
