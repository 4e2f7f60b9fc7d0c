"""The main loop with every setting free: all that the chip could run, whether or not anyone has written it."""

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import LADDER, Kernel

_LISTED = {
    "algorithm": ("plain", "k_tail", "split_k", "stream_k", "gemv"),
    "order": ("swat", "row", "column", "row_runs", "swizzle_m:3", "swizzle_n:3", "blocks:4x8", "blocks:4x5"),
    "buffer_depth": (2, 4, 3),
    "l0_buffers": (2,),
    "l0c_buffers": (1, 2),
    "full_load": ("none", "a", "b"),
    "layout": ("nd", "nz"),
    "unit_flag": (True,),
    "bank_split": (True, False),
    "shuffle_k": (False, True),
    "preload": (False, True),
    "k_cut": ("even", "chunks", "runs"),
    "split_flags": (False,),
    "tail_fit": (False,),
    "merge_k_major": (False,),
    "l2_hint": (True,),
}

GENERIC = Kernel("generic", "any", tunes={name: _LISTED.get(name, LADDER) for name in FIELDS})
