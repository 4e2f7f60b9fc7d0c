"""Progress on stderr: a bar on a terminal, and otherwise a line for each assignment."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from autotune.sweeps.assignments import Assignment


@contextmanager
def progress_of(assignments: Collection[Assignment], saved: int, shown: bool) -> Iterator[Callable[[Assignment], None]]:
    """Gives a function to call with each assignment that ends."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False, soft_wrap=True)
    total, start, ended = sum(assignment.cost for assignment in assignments), time.monotonic(), saved
    columns = TextColumn("tuning"), BarColumn(), TextColumn("{task.description}")
    if saved:
        console.print(f"reusing {saved} of {saved + len(assignments)} saved results")
    with Progress(*columns, console=console, transient=True, disable=not (shown and console.is_terminal)) as bar:
        line = bar.add_task(f"{saved}/{saved + len(assignments)}", total=total)

        def on_end(assignment: Assignment) -> None:
            nonlocal ended
            ended += 1
            bar.advance(line, assignment.cost)
            left = (time.monotonic() - start) * max(0.0, total / bar.tasks[0].completed - 1)
            status = f"{ended}/{saved + len(assignments)}, {timedelta(seconds=round(left))} left"
            bar.update(line, description=status)
            if not console.is_terminal:
                console.print(f"{status}: {assignment}")

        yield on_end
