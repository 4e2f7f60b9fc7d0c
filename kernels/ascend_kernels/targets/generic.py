"""The main loop with every setting free: all that the chip could run, whether or not anyone has written it."""

from ascend_kernels.config import FIELDS
from ascend_kernels.kernel import Kernel

GENERIC = Kernel("generic", "any", tunes={name: field.searched for name, field in FIELDS.items()})
