"""The third of the newer published timings that plays no part in shaping the model, and only scores it."""

import hashlib

import pandas as pd

from autotune.accuracy.measurements import DATA

SET_ASIDE = DATA / "set_aside.csv"
_SHAPE_COLUMNS = ("m", "m_total", "m_per_group", "k", "n")  # grouped timings give m in one of two ways


def is_set_aside(timings: pd.DataFrame) -> pd.Series:
    """Marks rows by a hash of their shape, so that all tilings of one shape fall on the same side."""
    sizes = timings[timings.columns.intersection(_SHAPE_COLUMNS)].apply(pd.to_numeric, errors="coerce")
    shapes = sizes.apply(
        lambda row: " ".join(str(int(row[name])) for name in _SHAPE_COLUMNS if row.get(name, 0) > 0), axis=1
    )
    return shapes.map(lambda shape: int(hashlib.sha256(shape.encode()).hexdigest(), 16) % 3 == 0)
