"""The algebra of a Gaussian process whose covariance is a sum of parts, each with a scale that the data chooses.

Notation:
    n, p, c   how many observations, candidates and parts there are
    y         [n]        the observations, less their prior mean
    G         [c, n, n]  each part's covariance between the observations, at scale 1
    s         [c]        each part's scale, as a factor on its standard deviation
    common               the variance of an offset that all observations share
    K         [n, n]     the covariance between the observations, noise included: common + sum of s[i]^2 G[i]
    B         [p, n]     the covariance between the candidates and the observations
    v         [p]        each candidate's prior variance

    posterior mean          B K^-1 y
    posterior covariance    prior covariance - B K^-1 B^T
    surprise                y^T K^-1 y + log det K, which is -2 log likelihood but for a constant
"""

import numpy as np
from scipy.special import stdtr

_LEAST_VARIANCE = 1e-10
_MOST_MOVES = 8  # of the search for scales, which seldom needs more than three


def surprise(gram: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Says how unlikely y is under K. `gram` may be a stack of several K."""
    return np.linalg.solve(gram, observed[:, None])[..., 0] @ observed + np.linalg.slogdet(gram)[1]


def choose_scales(
    grams: np.ndarray, common: float, observed: np.ndarray, levels: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, float]:
    """Gives the s that makes y least surprising, changing one part at a time, and that surprise with its costs.

    Each scale is one of `levels`, of which the first is the usual one. `costs[part, level]` is added to the surprise.
    """
    chosen, parts = np.zeros(len(grams), int), np.arange(len(grams))
    for _ in range(_MOST_MOVES):
        variances, paid = levels[chosen] ** 2, costs[parts, chosen]
        changes = (levels**2 - variances[:, None])[..., None, None] * grams[:, None]
        scores = surprise(common + np.tensordot(variances, grams, 1) + changes, observed)
        scores += paid.sum() - paid[:, None] + costs
        part, level = np.unravel_index(scores.argmin(), scores.shape)
        if level == chosen[part]:
            break
        chosen[part] = level
    return levels[chosen], float(scores.min())


def posterior_mean(between: np.ndarray, gram: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Gives each candidate's expected value, from B, K and y."""
    return between @ np.linalg.solve(gram, observed)


def deviation_from(
    leader: int, with_leader: np.ndarray, variances: np.ndarray, between: np.ndarray, gram: np.ndarray
) -> np.ndarray:
    """Gives the posterior standard deviation of each candidate's difference from the candidate `leader`.

    All that the two have in common cancels. `with_leader` is their prior covariance; the others are v, B and K.
    """
    apart = between - between[leader]
    explained = (apart @ np.linalg.inv(gram) * apart).sum(axis=1)
    return np.sqrt(np.maximum(variances + variances[leader] - 2 * with_leader - explained, _LEAST_VARIANCE))


def expected_gain(lead: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Gives the mean of max(0, x), where x has this mean and standard deviation.

    x follows Student's t with four degrees of freedom, so that a candidate far behind keeps some chance.
    """
    scale = deviation / np.sqrt(2)
    t = lead / scale
    return scale * (t * stdtr(4, t) + 0.5 * (1 + t**2 / 4) ** -1.5)
