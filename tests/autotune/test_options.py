import pickle
from dataclasses import replace

import pytest

from autotune.options import DECLARATIONS, SearchOptions
from hwmodel.support.errors import InputError


@pytest.mark.parametrize(
    ("typed", "share"),
    [("5", 0.05), (5, 0.05), ("5%", 0.05), (0.05, 0.05), ("0.5%", 0.005), ("50%", 0.5), (None, 0.03)],
)
def test_min_gain_keeps_its_meaning_when_the_options_are_copied(typed, share):
    assert pickle.loads(pickle.dumps(replace(SearchOptions(min_gain=typed), seed=1))).min_gain == share
    assert replace(pickle.loads(pickle.dumps(SearchOptions(min_gain=typed))), seed=1).min_gain == share


def test_a_bare_half_is_refused_as_ambiguous(run):
    with pytest.raises(InputError, match=r"write 0\.5% or 50%"):
        SearchOptions(min_gain=0.5)
    assert "ambiguous" in run("search --shape 8 64 64 --min-gain 0.5").err


def test_the_command_line_has_every_search_option(run):
    words = run("search --help").out.split()
    assert {each.flag or f"--{name.replace('_', '-')}" for name, each in DECLARATIONS.items()} <= set(words)


def test_a_baseline_has_one_value_of_each_field(run):
    assert "one value of base_m" in run("search --shape 8 64 64 --baseline base_m=16,base_m=32").err
