import pytest

from ascend_kernels.problem import make_problem
from hwmodel.support.errors import InputError

SIZES = {"m": 168, "k": 256, "n": 512}


@pytest.mark.parametrize("typed", ["128,0,40", "128 0 40", "[128, 0, 40]", "128;0;40", [128, 0, 40], (128.0, "0", 40)])
def test_group_rows_as_people_type_them_give_the_number_of_groups(typed):
    problem = make_problem(**SIZES, group_rows=typed)
    assert (problem.groups, problem.routing, problem.group_rows) == (3, "none", "128 0 40")
    assert make_problem(**problem.to_dict()) == problem


def test_rows_fall_at_random_unless_a_routing_is_named():
    assert make_problem(**SIZES, groups=4).routing == "uniform"
    assert make_problem(**SIZES, groups=4, routing="Skewed").routing == "skewed"


def test_one_group_is_an_ordinary_matmul():
    assert make_problem(**SIZES, groups=1, routing="skewed") == make_problem(**SIZES)
    assert make_problem(**SIZES, group_rows=[168]) == make_problem(**SIZES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 0}, "between 1 and 1024"),
        ({"groups": 2, "group_rows": "128,0,40"}, "3 counts"),
        ({"group_rows": "128,128,168"}, "not running totals"),
        ({"group_rows": "128,,40"}, "whole number"),
        ({"group_rows": "170,-2"}, "cannot hold -2"),
        ({"group_rows": "128,40", "routing": "even"}, "only one of them"),
        ({"groups": 2, "routing": "zipf"}, "uniform"),
        ({"groups": 2, "batch": 2}, "no batch"),
        ({"groups": 2, "trans_a": True}, "trans_a"),
    ],
)
def test_contradictory_groups_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_problem(**SIZES, **options)
