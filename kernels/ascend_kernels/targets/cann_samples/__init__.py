"""The matmul programs of hicann/cann-samples, for the Ascend 950. Each takes its tiling as a struct at run time."""

from ascend_kernels.targets.cann_samples import mx

KERNELS = (*mx.KERNELS,)
