import pytest

from hwmodel.support.free_memory import free_bytes


@pytest.mark.parametrize(
    ("limit_file", "used"), [("memory.max", "anon"), ("memory/memory.limit_in_bytes", "rss")], ids=["v2", "v1"]
)
def test_a_containers_limit_counts_without_its_file_cache(tmp_path, limit_file, used):
    limit = tmp_path / limit_file
    limit.parent.mkdir(exist_ok=True)
    limit.with_name("memory.stat").write_text(f"{used} 3000\nfile 6000\n")
    limit.write_text("10000\n")
    assert free_bytes(tmp_path) == 7000
    limit.write_text("max\n")
    assert free_bytes(tmp_path) > 10_000
