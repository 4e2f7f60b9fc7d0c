"""The one config that a user means by some settings: what `verify` and `explain` work on."""

from dataclasses import replace
from typing import NamedTuple

from ascend_kernels.config import FIELDS, Config
from ascend_kernels.kernel import Kernel
from autotune.tuning.defaults import completed
from autotune.tuning.search import Search
from hwmodel.support.errors import NoConfigError

_TILING = {"base_m", "base_n", "base_k", "k_l1_a"}  # with these, settings are a config and no longer a space


class Choice(NamedTuple):
    kernel: Kernel
    config: Config
    broken_rules: list[str]
    given: Config  # the first value of each setting
    literal: bool  # the settings are a whole tiling


def choose(job: Search) -> Choice:
    """A whole tiling as it is, with its other fields neutral; else the recommendation under the settings.

    If they leave nothing legal, their first values as a config, with the rules that it breaks.
    """
    codes = job.settings.codes
    given = {name: FIELDS[name].decode(values[0]) for name, values in codes.items()}
    literal = given.keys() >= _TILING and all(len(values) == 1 for values in codes.values())
    (kernel, config), broken = completed(job.problem, job.settings.kernels, given)
    as_given = Choice(kernel, config, broken, given, literal)
    if literal and not broken:
        return as_given
    if job.options.space:  # a baseline could win although it lacks the values asked for
        job = Search(job.problem, replace(job.options, baseline=None))
    try:
        pick = job.run().recommended
    except NoConfigError:
        if broken:
            return as_given
        raise
    return Choice(next(each for each in job.kernels if each.name == pick.kernel), pick.config, [], given, False)
