import numpy as np
import pytest
from scipy import integrate, stats

from autotune.samplers import gp

POINTS = np.linspace(0, 3, 9)
PRIOR = np.exp(-abs(POINTS[:, None] - POINTS))
SEEN = np.array([1, 4, 8])
GRAM = PRIOR[np.ix_(SEEN, SEEN)] + 0.1 * np.eye(3)
OBSERVED = np.array([0.5, -1.0, 0.2])


def test_the_posterior_is_that_of_one_observation_after_another():
    mean, covariance = np.zeros(len(POINTS)), PRIOR
    for place, value in zip(SEEN, OBSERVED, strict=True):
        gain = covariance[:, place] / (covariance[place, place] + 0.1)
        mean, covariance = mean + gain * (value - mean[place]), covariance - np.outer(gain, covariance[place])
    assert gp.posterior_mean(PRIOR[:, SEEN], GRAM, OBSERVED) == pytest.approx(mean)
    deviation = gp.deviation_from(4, PRIOR[:, 4], PRIOR.diagonal(), PRIOR[:, SEEN], GRAM)
    assert deviation**2 == pytest.approx(covariance.diagonal() + covariance[4, 4] - 2 * covariance[4], abs=1e-9)


def test_surprise_is_the_log_likelihood():
    expected = [-2 * stats.multivariate_normal(cov=GRAM * s).logpdf(OBSERVED) - 3 * np.log(2 * np.pi) for s in (1, 4)]
    assert gp.surprise(np.array([GRAM, GRAM * 4]), OBSERVED) == pytest.approx(expected)


@pytest.mark.parametrize("lead", [-3, 0, 0.4])
def test_the_expected_gain_is_the_integral(lead):
    spread = stats.t(4, lead, 0.7 / np.sqrt(2))
    assert spread.std() == pytest.approx(0.7)
    expected, _ = integrate.quad(lambda x: x * spread.pdf(x), 0, np.inf)
    assert gp.expected_gain(np.array(lead), np.array(0.7)) == pytest.approx(expected, rel=1e-5)


def test_only_the_part_that_explains_the_data_grows_and_only_if_it_pays():
    kinds = np.arange(24) % 4
    grams = np.array([np.eye(24), kinds[:, None] == kinds, np.outer(*[np.linspace(-1, 1, 24)] * 2)])
    observed = np.array([12, -9, 3, -6])[kinds] + np.random.default_rng(0).normal(size=24)
    levels, costs = np.array([1, 10]), np.tile([0, 2], (3, 1))
    assert gp.choose_scales(grams, 1, observed, levels, costs)[0].tolist() == [1, 10, 1]
    assert gp.choose_scales(grams, 1, observed, levels, costs * 1000)[0].tolist() == [1, 1, 1]
