"""The matmul kernels of CATLASS. Their tilings are template arguments, so each config is its own build."""

from ascend_kernels.kernel import Target
from ascend_kernels.targets.catlass import a2, grouped, quantised, tla

TARGET = Target(
    "catlass", (*a2.KERNELS, *tla.KERNELS, *quantised.KERNELS, *grouped.KERNELS), default_is="a CATLASS example's tile"
)
