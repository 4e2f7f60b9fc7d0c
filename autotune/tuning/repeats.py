"""What repeated runs say about a measured gain. A search's final comparison and a file's repeated rows both use it."""

from collections.abc import Sequence
from statistics import median

import numpy as np

Runs = Sequence[float]  # microseconds, of one config

# The share of equal configs that seem to gain, which is also how often a real gain lies beyond one end of its range.
# With few runs it must be near the 1 in 20 that we allow, or real gains would go unseen.
_FALSE_GAINS, _FALSE_GAINS_OF_FEW_RUNS = 0.025, 0.04
_FEW_DEGREES_OF_FREEDOM = 10
_DISTURBED = 1.3  # a run that takes this many times its config's median met something else on the device


def measured_gain_ranges(runs: Sequence[Runs], baseline: int, rivals: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Gives the low and high ends of each config's gain over the config `baseline`, by Student's t on log times.

    All configs are taken to be equally noisy. The ranges are wider where the fastest of several `rivals` will be picked
    by these same runs. They are NaN for a config without runs, and for all if nothing ran twice.
    """
    logs = [np.log([each for each in own if each <= _DISTURBED * median(own) or len(own) < 3]) for own in runs]
    ran = [row for row, own in enumerate(logs) if len(own)]
    freedom = sum(len(logs[row]) - 1 for row in ran)
    low, high = np.full((2, len(runs)), np.nan)
    if not freedom or baseline not in ran:
        return low, high
    from scipy.special import stdtrit  # slow to import, and predictions do without it

    noise = np.sqrt(sum(logs[row].var() * len(logs[row]) for row in ran) / freedom)
    false_gains = _FALSE_GAINS_OF_FEW_RUNS if freedom < _FEW_DEGREES_OF_FREEDOM else _FALSE_GAINS
    for row in ran:
        centre = logs[row].mean() - logs[baseline].mean()
        error = noise * np.sqrt(1 / len(logs[row]) + 1 / len(logs[baseline]))
        reach = stdtrit(freedom, 1 - false_gains / max(rivals, 1)) * error * (row != baseline)
        stated = 1 - median(runs[row]) / median(runs[baseline])
        low[row], high[row] = min(stated, 1 - np.exp(centre + reach)), max(stated, 1 - np.exp(centre - reach))
    return low, high
