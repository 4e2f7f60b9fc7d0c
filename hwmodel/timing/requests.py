"""How a 910B cuts the rows of a transfer into requests.

Memory is laid out in lines of four sectors. A request is for one sector, an aligned pair of them, or a whole line.
A row that starts on a sector takes the largest such pieces that fit. Any other row is fetched sector by sector.
"""

from hwmodel.support.compiled import ceil_div, compiled

LINE_BYTES = 512
SECTOR_BYTES = 128
_LINE_SECTORS = LINE_BYTES // SECTOR_BYTES
_FINEST_START = 16  # starts that lie closer together than this are sampled, which bounds the loops below


@compiled
def lowest_bit(value: int) -> int:
    return value & -value


@compiled
def extra_requests(pitch: int, row_bytes: int, worst_start: float) -> float:
    """Counts a row's requests beyond one for each line that it touches, averaged over where rows start.

    Tiles start `row_bytes` apart, and the rows of one tile `pitch` apart. `worst_start`, from 0 to 1, moves the
    average towards the tile whose rows need the most requests.
    """
    alignment = lowest_bit(pitch | row_bytes | LINE_BYTES)
    if alignment == LINE_BYTES:
        return 0.0
    between_tiles = max(alignment, _FINEST_START)
    between_rows = max(between_tiles, lowest_bit(pitch | LINE_BYTES))
    total = worst = 0.0
    for first in range(0, between_rows, between_tiles):
        of_tile = 0.0
        for start in range(first, LINE_BYTES, between_rows):
            of_tile += _row_requests(start + (alignment < _FINEST_START), pitch, row_bytes)
        total, worst = total + of_tile, max(worst, of_tile)
    mean = total * between_tiles / LINE_BYTES
    requests = mean + worst_start * (worst * between_rows / LINE_BYTES - mean)
    return max(0.0, requests - (row_bytes + LINE_BYTES - alignment) / LINE_BYTES)


@compiled
def _row_requests(start: int, pitch: int, row_bytes: int) -> int:
    first, end = start // SECTOR_BYTES, ceil_div(start + row_bytes, SECTOR_BYTES)
    if start % SECTOR_BYTES:
        # Under such a pitch the row is also cut every 128 bytes of its own, and each piece straddles two sectors.
        return end - first + (pitch % SECTOR_BYTES > 0) * ((row_bytes - 1) // SECTOR_BYTES)
    lines = ceil_div(end, _LINE_SECTORS)
    if lines == 1:
        return _line_requests(first, end)
    return _line_requests(first, _LINE_SECTORS) + lines - 2 + _line_requests(0, end - (lines - 1) * _LINE_SECTORS)


@compiled
def _line_requests(first: int, end: int) -> int:
    """Counts the requests for some sectors of one line: two if they cross its middle without filling it."""
    return 2 if first < _LINE_SECTORS // 2 < end and end - first < _LINE_SECTORS else 1
