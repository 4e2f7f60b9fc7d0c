"""How much more memory this process can have."""

from pathlib import Path

import psutil

# The limit and the usage of a container's control group, in version 2 and version 1.
_GROUP = Path("/sys/fs/cgroup")
_GROUP_FILES = (("memory.max", "memory.stat", "anon"), ("memory/memory.limit_in_bytes", "memory/memory.stat", "rss"))


def free_bytes(group: Path = _GROUP) -> int:
    """Gives the computer's free memory, or less in a container, which is killed without a word at its limit."""
    free = psutil.virtual_memory().available
    for limit_file, usage_file, used in _GROUP_FILES:
        if (group / limit_file).is_file() and (limit := (group / limit_file).read_text().strip()).isdigit():
            usage = dict(line.split() for line in (group / usage_file).read_text().splitlines())
            free = min(free, int(limit) - int(usage[used]))
    return free
