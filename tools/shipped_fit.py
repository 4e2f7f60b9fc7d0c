"""Fits each family to the shipped measurements, and cross-validates it. `python -m tools.shipped_fit` only prints."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from autotune.accuracy.error_model import ErrorModel
from autotune.accuracy.fit import Fit, documented_priors, fit
from autotune.accuracy.fit_errors import JUDGED, fit_sizes, misses_of, posterior_draws
from autotune.accuracy.held_out import HeldOut, covered_by, folds_of, hold_out
from autotune.accuracy.measurements import SHIPPED, Measurements, read_measurements
from autotune.accuracy.validate import accuracy, range_figures
from autotune.cli.accuracy_table import print_accuracy


@dataclass(frozen=True)
class FamilyFit:
    rows: Measurements
    fit: Fit
    by_shape: HeldOut
    by_source: HeldOut

    @classmethod
    def of(cls, family: str, rows: Measurements) -> "FamilyFit":
        priors = documented_priors(family)
        found = fit(rows, priors)
        shapes, sources = folds_of(rows.rows["shape"].to_numpy()), pd.factorize(rows.rows["source"])[0]
        return cls(
            rows, found, *(hold_out(rows, priors, folds, JUDGED, found.constants) for folds in (shapes, sources))
        )


def fit_families() -> dict[str, FamilyFit]:
    return {name: FamilyFit.of(name, rows) for name, rows in read_measurements(SHIPPED).usable.by_family().items()}


def error_models(fits: Mapping[str, FamilyFit]) -> dict[str, ErrorModel]:
    """A user's chip is a source that we have not seen, so the errors are those with each source left out.

    The families share one fit first, since few measurements of a 950 vary the tile.
    """
    misses = {family: misses_of(each.rows, each.by_source.exposure) for family, each in fits.items()}
    shared, models = fit_sizes(list(misses.values()), JUDGED), {}
    for family, each in fits.items():
        landmarks, cleared = covered_by(each.rows, each.by_shape.times, each.by_shape.exposure)
        draws = posterior_draws(each.fit, each.by_source.constants)
        sizes = fit_sizes([misses[family]], shared)
        models[family] = replace(sizes, landmarks=landmarks, draws=draws, measured=frozenset(cleared))
    return models


def figures_of(
    rows: Measurements, held: HeldOut, errors: ErrorModel, chosen: np.ndarray | None = None
) -> dict[str, Any]:
    """Scores held-out predictions: of all rows, or of a mask."""
    chosen = np.ones(len(rows), bool) if chosen is None else chosen
    some = rows.take(chosen)
    return accuracy(some, held.times[chosen]) | range_figures(some, held.exposure[chosen], errors)


def main() -> None:
    fits = fit_families()
    for family, errors in error_models(fits).items():
        each = fits[family]
        print(f"{family.upper()} family: {len(each.rows)} rows")
        ways = {"shapes left out": each.by_shape, "sources left out": each.by_source}
        print_accuracy({name: figures_of(each.rows, held, errors) for name, held in ways.items()})


if __name__ == "__main__":
    main()
