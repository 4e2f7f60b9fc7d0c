import pytest

from hwmodel.timing.requests import extra_requests


@pytest.mark.parametrize(
    ("pitch", "row_bytes", "requests", "lines"),
    [
        (8192, 1024, 2, 2),
        (8192, 256, 1, 1),
        (8192, 384, 2, 1.5),  # 256 + 128 in either order, wherever it starts
        (8192, 640, 2.5, 2),
        (8192, 64, 1, 1),
        (8190, 512, 8, 2),  # five sectors, and three more cuts
    ],
)
def test_worked_examples(pitch, row_bytes, requests, lines):
    assert extra_requests(pitch, row_bytes, 0.0) == pytest.approx(requests - lines, abs=0.01)


def test_the_worst_start_matters_only_where_tiles_keep_theirs():
    assert extra_requests(8192, 352, 1.0) > extra_requests(8192, 352, 0.0)
    assert extra_requests(2304, 256, 1.0) == extra_requests(2304, 256, 0.0)
