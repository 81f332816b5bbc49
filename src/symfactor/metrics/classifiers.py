"""Metrics that train classifiers to name each factor from the latents: DCI, explicitness and SAP."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from symfactor.metrics.samples import Part, Samples, warn


class DCI(NamedTuple):
    disentanglement: float | None
    completeness: float | None
    informativeness: float | None


def dci(samples: Samples, stages: int, most_rows: int) -> DCI:
    if not samples.supports("dci"):
        return DCI(None, None, None)
    train, test = samples.split(most_rows)
    importances, accuracies = [], []
    for factor in _learnable("dci", train):
        trees = GradientBoostingClassifier(
            n_estimators=stages, learning_rate=min(0.5, 10 / stages), random_state=samples.seed % 2**32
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


def explicitness(samples: Samples) -> float | None:
    if not samples.supports("explicitness"):
        return None
    train, test = samples.split()
    areas = []
    for factor in _learnable("explicitness", train):
        classifier = logistic_regression(train.latents, train.classes[:, factor], train.weights)
        chances = classifier.predict_proba(test.latents)
        members = test.classes[:, factor, None] == classifier.classes_
        testable = np.flatnonzero(members.any(axis=0) & ~members.all(axis=0))
        if len(testable):
            each = [roc_auc_score(members[:, c], chances[:, c], sample_weight=test.weights) for c in testable]
            areas.append(np.mean(each))
    if not areas:
        warn("explicitness is None: no factor takes two of its values among the test samples.")
    return float(np.mean(areas)) if areas else None


def sap(samples: Samples) -> float | None:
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


def logistic_regression(inputs: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None) -> Any:
    with warnings.catch_warnings():
        # On classes that a plane separates, the weights grow for ever while the predictions stay.
        warnings.simplefilter("ignore", ConvergenceWarning)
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
