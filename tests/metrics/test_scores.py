"""The metrics that need true factors, on latents whose answers are known."""

import json

import numpy as np
import pytest
import torch

from symfactor import InputError, metrics

pytestmark = pytest.mark.filterwarnings("ignore::symfactor.metrics.MetricWarning")

DRAWN = np.random.default_rng(0).integers(1, 7, (2_000, 6))
GRID = np.indices((5, 6, 4)).reshape(3, -1).T


def circles(factors):
    angles = 2 * np.pi * factors / [5, 6, 4]
    return np.hstack([np.cos(angles), np.sin(angles)])


def mixed(factors):
    return circles(factors) @ np.random.default_rng(1).normal(size=(6, 6))


@pytest.fixture(scope="module")
def tangled():
    return metrics.score(mixed(GRID), GRID)


def test_latents_may_be_a_tensor_of_any_precision():
    latents = torch.tensor(circles(GRID), dtype=torch.bfloat16, requires_grad=True)
    assert metrics.independence(latents, GRID) > 0.99


def test_latents_equal_to_the_factors():
    scores = metrics.score(DRAWN, DRAWN)
    for name in ("beta_vae", "mig", "dci_disentanglement", "dci_completeness", "dci_informativeness", "modularity"):
        assert scores[name] > 0.9, name
    assert scores["explicitness"] > 0.9


def test_latents_all_zero():
    scores = metrics.score(np.zeros(DRAWN.shape), DRAWN)
    assert max(scores[name] for name in ("mig", "sap", "beta_vae", "modularity", "dci_informativeness")) < 0.2
    assert scores["explicitness"] == pytest.approx(0.5)
    json.dumps(scores, allow_nan=False)


def test_each_factor_twice():
    scores = metrics.score(np.hstack([DRAWN, DRAWN]), DRAWN)
    assert scores["mig"] < 0.1
    assert scores["sap"] < 0.2
    assert min(scores["dci_disentanglement"], scores["modularity"]) > 0.9
    assert scores["dci_completeness"] == pytest.approx(1 - np.log(2) / np.log(12), abs=0.05)


def test_sap_takes_the_regression_form_for_continuous_factors():
    rng = np.random.default_rng(0)
    factors = rng.uniform(0, 360, (5000, 3))
    assert metrics.sap(factors, factors) > 0.99
    assert metrics.sap(np.hstack([factors, -2 * factors]), factors) < 0.01
    assert metrics.sap(factors + factors.std() * rng.normal(size=factors.shape), factors) == pytest.approx(
        0.5, abs=0.03
    )
    assert metrics.sap(0 * factors, factors) == 0
    mixed = np.column_stack([factors[:, 0], factors[:, 1] > 180])
    assert metrics.sap(mixed, mixed) == pytest.approx(0.75, abs=0.03)


def test_sap_sees_one_latent_a_binary_factor():
    switches = DRAWN[:, :3] % 2
    assert metrics.sap(switches, switches) == pytest.approx(0.5, abs=0.05)


def test_independence_is_one_minus_the_cosine():
    tilted = np.indices((5, 5)).reshape(2, -1).T @ np.array([[np.cos(0.3), np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]])
    assert metrics.independence(tilted, np.indices((5, 5)).reshape(2, -1).T) == pytest.approx(1 - np.sin(0.6), abs=1e-5)


def test_mixing_lowers_the_scores(tangled):
    clean = metrics.score(circles(GRID), GRID)
    for name in ("independence", "modularity", "dci_disentanglement"):
        assert clean[name] > 0.99 > 0.9 > tangled[name], name


@pytest.mark.parametrize("scale", [1e-200, 3e7])
def test_neither_row_order_nor_scale_matters(tangled, scale):
    order = np.random.default_rng(2).permutation(len(GRID))
    assert metrics.score(scale * mixed(GRID)[order], GRID[order]) == tangled
    assert metrics.mig(scale * GRID[order], GRID[order]) == pytest.approx(1)


@pytest.mark.parametrize("units", [[1e7, 1, 1, 1, 1, 1], [1e-30, -1e-9, 1, 3, 1e200, -1]])
def test_no_latents_units_matter(tangled, units):
    scores = metrics.score(np.add(mixed(GRID), [0, 1e3, 0, 0, 0, 5]) * np.abs(units), GRID)
    assert scores == pytest.approx(tangled, abs=1e-6)
    assert metrics.mig(GRID * units[:3], GRID) == pytest.approx(1)
    assert metrics.injectivity(GRID * units[:3], GRID) == 1


def test_a_latent_that_varies_only_by_rounding_is_constant():
    jitter = np.nextafter(np.float32(7), np.float32(4 * GRID[:, :1] + GRID[:, 1:2]))
    assert metrics.independence(np.hstack([circles(GRID).astype(np.float32), jitter]), GRID) > 0.999


@pytest.mark.filterwarnings("error::symfactor.metrics.MetricWarning")
def test_scores_from_few_rows_come_with_a_warning():
    with pytest.warns(metrics.MetricWarning, match="50 samples are biased"):
        assert metrics.mig(DRAWN[:50], DRAWN[:50]) is not None
    assert metrics.mig(DRAWN, DRAWN) > 0.9


def test_part_of_a_grid_with_duplicates_and_a_constant_dimension():
    rng = np.random.default_rng(3)
    factors = GRID[rng.choice(rng.permutation(len(GRID))[:84], 1_000)]
    scores = metrics.score(np.column_stack([circles(factors), np.full(1_000, 7.0)]), factors)
    assert None not in scores.values()
    assert min(scores["independence"], scores["beta_vae"], scores["dci_disentanglement"]) > 0.99


def test_noise_carries_no_information():
    rng = np.random.default_rng(4)
    factors = rng.integers(4, size=(900, 2))
    scores = metrics.score(rng.normal(size=(900, 3)), factors)
    assert scores["dci_informativeness"] < 0.35
    assert scores["explicitness"] < 0.6
    assert scores["mig"] < 0.05


def test_factors_may_be_real_or_text():
    reals = np.random.default_rng(5).normal(size=(2_000, 2))
    assert metrics.mig(reals, reals) > 0.95
    assert metrics.mig(GRID, np.array(list("abcdef"))[GRID]) == pytest.approx(1)


def test_twenty_samples_are_too_few(tangled):
    with pytest.warns(metrics.MetricWarning, match="20 samples are too few"):
        assert metrics.score(DRAWN[:20], DRAWN[:20]) == dict.fromkeys(tangled)


def test_one_factor_supports_only_some():
    with pytest.warns(metrics.MetricWarning, match="2 or more factors"):
        scores = metrics.score(circles(GRID), np.column_stack([GRID[:, 0], np.ones(len(GRID))]))
    assert {name for name, value in scores.items() if value is None} == {
        "independence",
        "beta_vae",
        "modularity",
        "dci_disentanglement",
    }


def test_the_global_random_state_is_left_alone():
    before = np.random.get_state()[1:3]  # noqa: NPY002
    metrics.score(mixed(GRID), GRID)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize(
    ("latents", "message"),
    [
        (GRID.T, "3 rows"),
        (np.where(GRID == 5, np.nan, GRID), "row 20"),
        (GRID[:0], "at least one"),
        (GRID * 1j, "real"),
    ],
)
def test_bad_latents_are_refused(latents, message):
    with pytest.raises(InputError, match=message):
        metrics.score(latents, GRID)


def test_d_lsbd():
    angles = 2 * np.pi * np.arange(8) / 8
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    assert metrics.d_lsbd(turns[:, :, 0], turns) == pytest.approx(0)
    assert metrics.d_lsbd(turns[:, :, 0], turns.mT) == pytest.approx(1)
    assert metrics.d_lsbd(turns[:, :, 0], 0 * turns) is None
    assert metrics.d_lsbd_cyclic(circles(GRID), GRID) == pytest.approx(0, abs=1e-9)
    assert metrics.d_lsbd_cyclic(circles(GRID), 60 * GRID, periods=[300, 360, 240]) == pytest.approx(0, abs=1e-9)
    assert metrics.d_lsbd_cyclic(np.tanh(mixed(GRID)), GRID) > 0.1
