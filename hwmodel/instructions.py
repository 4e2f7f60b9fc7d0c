"""The instructions of one cube core. The timer and the executor both read this one stream.

A *block* is `rows` x `length` values of an operand: `rows` runs along M for A and along N for B, `length` along K.
With C0 values in 32 bytes, value (r, k) of a block in L1 lies at

    K contiguous in global memory:  address + k // C0 * pitch + r * 32, element k % C0
    otherwise:                      address + r // C0 * pitch + k * 32, element r % C0
    its MX scale:                   scale_address + r // 16 * scale_pitch + k // 64 * 32 + r % 16 * 2 + k // 32 % 2

L0A and L0B always hold the first form, with a pitch of 32 bytes times `rows` rounded up to 16 (32 bytes under
VECTOR_A). Their scale buffers hold the third, at a sixteenth of the data's address, with a pitch of `length` / 2.
L0C holds four-byte sums as [cols / 16][rows rounded up to 16][16].

LOAD       Global memory to L1: the block at (`batch`, `row`, `k`) goes to `address`. A last partial 32-byte block is
           padded with zeros; NZ weights bring their stored padding. Scales go to `scale_address`, in whole pairs.
           BIAS and CHANNEL_SCALE (8 bytes each) are `rows` consecutive values from column `row`.
           A load that reads a slot takes its block from there, as a WIDEN left it.
WIDEN      The vector cores read a block of B as LOAD would, and turn it into A's format, times B's scale if it has
           one. The result waits in a staged slot: in the workspace or, under IN_UB, in UB.
REPACK     Before any core starts: the vector cores copy a block of A or B to its place in the operand's NZ copy.
FILL       Zeros over the block at `address`, in whole 32-byte blocks.
COPY       L1 to L0: A to `l0a` or B to `l0b`, in whole fractals, with its MX scales. BIAS goes to the bias table and
           CHANNEL_SCALE to the fixpipe buffer.
MMAD       `rows` x `length` at `l0a` times `length` x `cols` at `l0b`, added into `l0c`. Under FIRST the sums start
           from zero, or with ADD_BIAS from the bias table at column `col`.
WRITE_OUT  `rows` x `cols` at `l0c` to (`batch`, `row`, `col`) of the output: ReLU, scale, convert. Channel scales
           start at entry `scale_address` of the fixpipe buffer. Under TO_WORKSPACE the sums go unchanged and row-major
           to byte `address` of the workspace, where ACCUMULATE adds them, and under IN_UB into UB.
EPILOGUE   The vector cores take `rows` x `cols` sums from workspace `address`, or under IN_UB from UB. They apply
           their own scales and bias, what WRITE_OUT would have, and the epilogue. Then they convert the result and
           store it at (`batch`, `row`, `col`).
REDUCE     The vector cores add `length` partial tiles, `pitch` bytes apart from workspace `address`, in that order,
           then convert and store them at (`batch`, `row`, `col`). Unless it reads a slot, it waits behind a barrier.

Each of the two vector cores takes half the rows, `block_rows` at a time, through the stages of its UB. These start at
`ub` and are `ub_pitch` bytes apart.

COPY, FILL and MMAD carry the global `k` of their data too, for readers that follow a part of K.
"""

import numpy as np

LOAD, FILL, COPY, MMAD, WRITE_OUT, EPILOGUE, REDUCE, WIDEN, REPACK = range(9)
OP_NAMES = ("load", "fill", "copy", "mmad", "write-out", "epilogue", "reduce", "widen", "repack")

A, B, SCALE_A, SCALE_B, BIAS, CHANNEL_SCALE, C = range(7)
OPERAND_NAMES = ("A", "B", "scale A", "scale B", "bias", "channel scale", "C")

# The one list of pipes, in the order of their columns in results.
CUBE, MTE1, MTE2, FIXPIPE, VECTOR = range(5)
PIPE_NAMES = ("mac", "mte1", "mte2", "fixpipe", "vector")
PIPE_OF_OP = (MTE2, MTE2, MTE1, CUBE, FIXPIPE, VECTOR, VECTOR, VECTOR, VECTOR)
VECTOR_CORES = 2  # beside each cube core
STAGES = 2  # of work that the vector cores hand to the cube or take from it

# Bits of `flags`.
FIRST = 1
ADD_BIAS = 2
UNIT_FLAG = 4  # the MMAD and the write-out interlock block by block
TO_WORKSPACE = 8
VECTOR_A = 16  # A is one densely packed row
SHARED_BANK = 32  # a copy out of an L1 bank that loads write to meanwhile
APPEND = 64  # a load that adds to the resident operand, and so need not wait for its slot
IN_UB = 128  # data passes between UB and the cube's buffers, and not through the workspace
ACCUMULATE = 256  # a write-out that adds to what the workspace holds
REPACKED = 512  # a load from the operand's NZ copy
NEW_CALL = 1024  # a load that opens a call of the matmul library, which takes the scalar unit a long time
ALL_PARTS = 2048  # a reduction that fetches its partial tiles in one transfer, and not one after another

# A slot is a buffer with a ready flag and a free flag. An instruction waits until those that it reads are ready and
# the one that it writes is free.
MAX_DEPTH = 8
MAX_L0_BUFFERS = 4
NO_SLOT = 0
A_SLOTS = 1
B_SLOTS = A_SLOTS + MAX_DEPTH
RESIDENT_SLOT = B_SLOTS + MAX_DEPTH
SCALE_SLOTS = RESIDENT_SLOT + 1
L0_SLOTS = SCALE_SLOTS + 2
COLUMN_SLOTS = L0_SLOTS + MAX_L0_BUFFERS  # one for a tile's bias, one for its channel scales
STAGED_SLOTS = COLUMN_SLOTS + 2  # widened chunks of B on their way to L1
L0C_SLOTS = STAGED_SLOTS + STAGES
RESULT_SLOTS = L0C_SLOTS + MAX_L0_BUFFERS  # sums on their way to the vector cores
SLOTS = RESULT_SLOTS + STAGES

INSTRUCTION = np.dtype(
    [
        *((name, np.uint8) for name in ("op", "operand", "reads", "reads_scales", "writes")),
        ("flags", np.uint16),
        ("lead", np.uint16),  # K steps by which a load is issued ahead of its place in the stream
        *((name, np.int64) for name in ("rows", "cols", "length", "batch", "row", "col", "k", "address")),
        *((name, np.int32) for name in ("pitch", "scale_address", "scale_pitch", "l0a", "l0b", "l0c")),
        *((name, np.int32) for name in ("ub", "ub_pitch", "block_rows")),
        *((name, np.float64) for name in ("start", "end")),  # cycles, stamped by the timer
    ],
    align=True,
)
