"""How the rows of a grouped matmul may fall on its groups. The host never sees that, so times are means over draws.

    uniform   Each row picks a group at random.
    even      The groups differ by at most one row.
    skewed    Every split of m is equally likely. The largest of G groups then has about ln G + 0.6 times the mean.

A few draws have to stand for all. So their counts, taken together, are evenly spaced quantiles of one group's
distribution: large groups occur as often as they should, and the draws change little from one m to the next.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ascend_kernels.problem import Problem
from ascend_kernels.problem_groups import parse_group_rows
from hwmodel.support.compiled import Ints, ceil_div

_SEED = 0
# The draws together hold about so many groups. The mean time then stays within about 2% of that of many draws.
_DRAWN_GROUPS, _MOST_DRAWS = 256, 8
_POISSON_REACH = 6  # standard deviations, beyond which no quantile lies


def drawn_rows(problem: Problem, m: int) -> np.ndarray:
    """Gives each group's rows as [draw][group], for the problem at this m. Each draw sums to m."""
    return _draw(int(m), problem.groups, problem.routing, problem.group_rows)


def draw_count(problem: Problem) -> int:
    """Counts the draws, which are as many at every m."""
    return len(drawn_rows(problem, 1))


def drawn_problems(problem: Problem) -> list[Problem]:
    """Gives a problem with fixed `group_rows` for each draw, or the problem itself if nothing is drawn."""
    if problem.routing == "none":
        return [problem]
    return [_with_rows(problem, rows) for rows in drawn_rows(problem, problem.m)]


def trying_splits(problem: Problem) -> list[Problem]:
    """Gives a grouped problem with two fixed splits: its first draw, and one that tries a config hard.

    There the first group is empty, and so is a middle one if there are more than three. The second has a single row,
    and the last about half of all the rows, or more.
    """
    rows = np.zeros(problem.groups, np.int64)
    others = [group for group in range(2, problem.groups - 1) if group != problem.groups // 2]
    rows[1] = 1
    if others:
        rows[others] = _draw(problem.m // 2, len(others), "skewed" if problem.m > 1 else "even", "none")[0]
    rows[-1] += problem.m - rows.sum()
    return [drawn_problems(problem)[0], _with_rows(problem, rows)]


def _with_rows(problem: Problem, rows: np.ndarray) -> Problem:
    return replace(problem, routing="none", group_rows=" ".join(map(str, rows)))


def mean_tile_rows(problem: Problem, height: Ints) -> Ints:
    """Counts the rows of tiles of this height that the groups need, as the mean over draws. Sizes may be columns."""
    m, height = np.broadcast_arrays(problem.m, height)
    counts = np.empty(m.shape)
    for size in np.unique(problem.m):
        rows, chosen = drawn_rows(problem, size), m == size
        heights, places = np.unique(height[chosen], return_inverse=True)
        counts[chosen] = (ceil_div(rows.ravel(), heights[:, None]).sum(axis=1) / len(rows))[places]
    return counts


@lru_cache(8192)
def _draw(m: int, groups: int, routing: str, group_rows: str) -> np.ndarray:
    if group_rows != "none":
        rows = np.array([parse_group_rows(group_rows)])
    elif routing in ("even", "none"):
        rows = np.diff(np.arange(groups + 1) * m // groups)[None]
    else:
        random, draws = np.random.default_rng(_SEED), min(ceil_div(_DRAWN_GROUPS, groups), _MOST_DRAWS)
        shares = (random.permutation(draws * groups).reshape(draws, groups) + 0.5) / (draws * groups)
        counts = (_geometric_quantiles if routing == "skewed" else _poisson_quantiles)(m / groups, shares)
        rows = np.array([_summing_to(m, each, routing, random) for each in counts])
    rows.flags.writeable = False
    return rows


def _poisson_quantiles(mean: float, shares: np.ndarray) -> np.ndarray:
    reach = _POISSON_REACH * (np.sqrt(mean) + 1)
    counts = np.arange(max(0, int(mean - reach)), int(mean + reach))
    log_chances = np.cumsum(np.log(mean / np.maximum(counts, 1)))
    below = np.cumsum(np.exp(log_chances - log_chances.max()))
    return counts[np.searchsorted(below, shares * below[-1])]


def _geometric_quantiles(mean: float, shares: np.ndarray) -> np.ndarray:
    return (np.log1p(-shares) / -np.log1p(1 / mean)).astype(np.int64)


def _summing_to(m: int, counts: np.ndarray, routing: str, random: np.random.Generator) -> np.ndarray:
    """Takes rows away, or adds them, at random. Under a skewed routing, a large group draws more of the new ones."""
    missing = m - counts.sum()
    if missing <= 0:
        return counts - random.multivariate_hypergeometric(counts, -missing)
    appeal = counts + 1 if routing == "skewed" else np.ones(len(counts))
    return counts + random.multinomial(missing, appeal / appeal.sum())
