"""Byte-addressed buffers that refuse what would corrupt a real core."""

from functools import cache

import numpy as np

from hwmodel.formats import BLOCK_BYTES
from hwmodel.instructions import OPERAND_NAMES

Owner = tuple[int, int]  # an operand and a slot


class Fault(RuntimeError):
    """An instruction left its buffer, was misaligned, or wrote into another slot."""


@cache
def _junk(size: int) -> np.ndarray:
    """Bytes that are finite in every format, so that a stray read gives a wrong number and not a telltale NaN."""
    return np.resize(np.random.default_rng(0).integers(0x39, 0x48, 4093, np.uint8), size)


class Buffer:
    def __init__(self, name: str, size: int):
        self.name = name
        self._bytes = _junk(size).copy()
        self._extents: dict[Owner, list[tuple[int, int]]] = {}

    def strips(self, address: int, count: int, pitch: int, width: int, owner: Owner | None = None) -> np.ndarray:
        """A view of `count` runs of `width` bytes, `pitch` apart. A write names the slot that it belongs to."""
        end = address + (count - 1) * pitch + width
        if address < 0 or end > self._bytes.size or min(count, width) < 1 or pitch < 0:
            raise Fault(f"bytes {address} to {end} are not within the {self._bytes.size} of {self.name}")
        if address % BLOCK_BYTES:
            raise Fault(f"{self.name} address {address} is not a multiple of {BLOCK_BYTES}")
        if owner is not None:
            self._claim(owner, address, end)
        return np.ndarray((count, width), np.uint8, self._bytes, address, (pitch, 1))

    def run(self, address: int, size: int, owner: Owner | None = None) -> np.ndarray:
        return self.strips(address, 1, size, size, owner)[0]

    def _claim(self, owner: Owner, start: int, end: int) -> None:
        """Pipes overlap in time on a chip, so slots that share bytes are wrong even where program order hides it."""
        own = self._extents.setdefault(owner, [])
        if any(low <= start and end <= high for low, high in own):
            return
        for other, extents in self._extents.items():
            for low, high in extents:
                if other != owner and start < high and low < end:
                    raise Fault(
                        f"in {self.name}, {_describe(owner, start, end)} overlaps {_describe(other, low, high)}"
                    )
        if own and own[-1][0] <= start <= own[-1][1]:  # a resident operand grows chunk by chunk
            start = own.pop()[0]
        own.append((start, end))


def _describe(owner: Owner, start: int, end: int) -> str:
    return f"{OPERAND_NAMES[owner[0]]} of slot {owner[1]} (bytes {start} to {end})"
