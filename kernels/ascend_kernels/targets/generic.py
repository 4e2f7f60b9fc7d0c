"""The main loop with every setting free: all that the chip could run, whether or not anyone has written it."""

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import LADDER, UNVARIED, Kernel

_LISTED = {
    "algorithm": ("plain", "k_tail", "split_k", "stream_k", "gemv"),
    "order": ("swat", "swizzle_n:4"),
    "buffer_depth": (2, 4),
    "l0c_buffers": (1, 2),
    "full_load": ("none", "a", "b"),
    "layout": ("nd", "nz"),
    "shuffle_k": (False, True),
    "k_cut": ("even", "runs"),
    **dict.fromkeys(("unit_flag", "bank_split", "preload"), (True,)),
    **dict.fromkeys(("k_l1_b", "l0_buffers", "split_flags", "tail_fit", "merge_k_major", "l2_hint"), UNVARIED),
}

GENERIC = Kernel("generic", "any", tunes={name: _LISTED.get(name, LADDER) for name in FIELDS})
