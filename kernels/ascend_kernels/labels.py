"""Sorting rows into kinds. A *label* is an integer that is equal for the rows of one kind, and means nothing else."""

import numpy as np

from hwmodel.support.compiled import Ints

# Labels are 64-bit hashes. Among a million rows that all differ, two share a label less than once in a million times.
_FACTORS = np.random.default_rng(0).integers(2**63, size=256) | 1


def labels_of(*columns: Ints) -> np.ndarray:
    """Labels the rows of some integer columns, which may be labels themselves."""
    labels = np.zeros(1, np.int64)
    for column in columns:
        labels = (labels + column) * _FACTORS[0]
        labels ^= labels >> 29
    return labels


def record_labels(records: np.ndarray) -> np.ndarray:
    """Labels records of up to 256 int64 fields, far faster than field by field."""
    fields = records.itemsize // 8
    return labels_of(records.view(np.int64).reshape(len(records), fields) @ _FACTORS[:fields])


def rank_within(labels: np.ndarray) -> np.ndarray:
    """Counts, for each row, the earlier rows with its label."""
    order = np.argsort(labels, kind="stable")
    ordered, places = labels[order], np.arange(len(labels))
    firsts = np.where(np.append(True, ordered[1:] != ordered[:-1]), places, 0)
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = places - np.maximum.accumulate(firsts)
    return ranks


def first_of_each(labels: np.ndarray) -> np.ndarray:
    """Gives the places of the rows whose label no earlier row has, in order."""
    return np.sort(np.unique(labels, return_index=True)[1])


def places_by(labels: np.ndarray) -> list[np.ndarray]:
    """Gives, for each distinct label in rising order, the places of its rows."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []
