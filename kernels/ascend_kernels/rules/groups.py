"""The rules of grouped matmul. The host does not know the groups' rows, so no setting may depend on them."""

import numpy as np

from ascend_kernels.config import BASE_HEIGHTS, K_TAIL, tile_m, tile_n
from ascend_kernels.emit.tile_order import deals_in_turn
from ascend_kernels.problem import Problem
from ascend_kernels.rule import rule
from hwmodel.support.compiled import Ints, Record


@rule("groups", "groups run whole tiles with algorithm plain or k_tail, and with no full load or repacking")
def groups_run_whole_tiles(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.groups > 1 and (c.algorithm > K_TAIL) | (c.full_load + c.repack_a + c.repack_b > 0), 0


@rule("groups", "with groups, a core is dealt one tile of base_m x base_n at a time")
def groups_have_base_tiles(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.groups > 1 and (tile_m(c) != c.base_m) | (tile_n(c) != c.base_n), 0


@rule("groups", "groups deal their tiles to the cores in turn, and order {order} does not")
def groups_deal_in_turn(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.groups > 1 and np.logical_not(deals_in_turn(c.order)), 0


@rule("groups", "a tail split or a merge along M suits one number of rows, and a group may have any")
def groups_are_not_balanced(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.groups > 1 and c.tail_m * c.tail_n * c.merge_m > 1, 0


@rule("groups", "heights and split_last_group are for a problem with groups")
def only_for_groups(p: Problem, c: Record) -> tuple[Ints, Ints]:
    return p.groups == 1 and (c.heights != BASE_HEIGHTS) | (c.split_last_group == 1), 0
