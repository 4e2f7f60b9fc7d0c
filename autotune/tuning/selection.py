"""The one config that a user means by some settings: what `verify` and `explain` work on."""

from dataclasses import replace
from typing import NamedTuple

from ascend_kernels.config import FIELDS, Config
from ascend_kernels.filling import fill_in, same_cells
from ascend_kernels.kernel import Kernel
from autotune.tuning.search import Search
from hwmodel.support.errors import NoConfigError

_TILING = {"base_m", "base_n", "base_k", "k_l1_a"}  # with these, settings are a config and no longer a space


class Choice(NamedTuple):
    kernel: Kernel
    config: Config
    broken_rules: list[str]
    given: Config  # the first value of each setting
    literal: bool  # the settings are a whole tiling
    filled_in: str = ""  # the fields that were neither given nor left neutral


def choose(search: Search) -> Choice:
    """Takes a whole tiling as it is, and otherwise searches within the settings, for a config that adds no method.

    If they leave nothing legal, it gives their first values as a config, with the rules that it breaks.
    """
    problem, options, codes = search.problem, search.options, search.settings.codes
    given = {name: FIELDS[name].decode(values[0]) for name, values in codes.items()}
    literal = given.keys() >= _TILING and all(len(values) == 1 for values in codes.values())
    filled = fill_in(problem, search.settings.kernels, same_cells(given, 1), 1)
    kernel, config = filled.batch.proposal(0)
    as_given = Choice(kernel, config, kernel.broken_rules(problem, config), given, literal, filled.describe()[0])
    if literal:
        return as_given
    if given:  # a baseline could win although it lacks the values asked for
        method = {name: config[name] for name in ("algorithm", "full_load") if name not in given}
        search = Search(problem, replace(options, baseline=None, space={**(options.space or {}), **method}))
    elif options.space:
        search = Search(problem, replace(options, baseline=None))
    try:
        pick = search.run().recommended
    except NoConfigError:
        if as_given.broken_rules:
            return as_given
        raise
    return Choice(search.settings.kernel(pick.target, pick.kernel), pick.config, [], given, False)
