"""The race against Kernel Tuner and plain Optuna. It needs the `bench` extra.

Each lap states its rules at the top of its module. `python -m benchmarks race.replay` runs one lap alone.
The figures in the docs use `shapes.REPORTED_SEED`; our constants and the entrants were chosen on seed 1.
"""

from collections.abc import Iterator

from benchmarks.timing import Row


def run() -> Iterator[Row]:
    from benchmarks.race import device_lap, replay, time_lap

    for lap in (time_lap, device_lap, replay):
        yield from lap.run()
