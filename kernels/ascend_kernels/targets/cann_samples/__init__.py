"""The matmul programs of hicann/cann-samples, for the Ascend 950. Each takes its tiling as a struct at run time."""

from ascend_kernels.kernel import Target
from ascend_kernels.targets.cann_samples import dense, grouped, hif8, mx, mxa8w4

TARGET = Target(
    "cann-samples",
    (*mxa8w4.KERNELS, *mx.KERNELS, *dense.KERNELS, *hif8.KERNELS, *grouped.KERNELS),
    tiled_at_run_time=True,
    default_is="the sample's own tiler",
)
