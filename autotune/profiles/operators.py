"""What the name of a profiled operator tells."""

from ascend_kernels.problem import Problem
from ascend_kernels.targets import cann
from ascend_kernels.targets.cann.bank import operator_of
from hwmodel.support.parsing import squash


def reads_bank(op: str, problem: Problem) -> bool:
    """Says whether this is the operator whose tuning bank we can write for the problem."""
    return squash(op) == squash(operator_of(problem)) and bool(cann.TARGET.accepting(problem))
