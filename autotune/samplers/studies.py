"""Trials as Optuna holds them: each parameter has the value that ran."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import gcd
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from ascend_kernels.kernel import Proposal
from autotune.space.settings import KERNEL


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def new_study(sampler: BaseSampler | None = None, storage: Any = None) -> optuna.Study:
    with quiet_optuna():
        return optuna.create_study(sampler=sampler, storage=storage, direction="minimize")


def parameters_of(proposal: Proposal) -> dict[str, Any]:
    return {KERNEL: proposal.kernel.name} | proposal.config


def attributes_of(proposal: Proposal) -> dict[str, Any]:
    """Gives a trial's user attributes, which name the whole config, with the fields that do not vary."""
    return {"target": proposal.kernel.target, KERNEL: proposal.kernel.name, "config": proposal.config}


def distributions_of(values: Mapping[str, Sequence[Any]]) -> dict[str, BaseDistribution]:
    """Gives the narrowest distribution that holds each parameter's values."""
    distributions: dict[str, BaseDistribution] = {}
    for name, listed in values.items():
        distinct = list(dict.fromkeys(listed))
        if all(type(value) is int for value in distinct):
            low = min(distinct)
            distributions[name] = IntDistribution(low, max(distinct), step=gcd(*(v - low for v in distinct)) or 1)
        else:
            distributions[name] = CategoricalDistribution(distinct)
    return distributions


def finished_trial(
    proposal: Proposal, time_us: float | None, distributions: Mapping[str, BaseDistribution]
) -> FrozenTrial:
    parameters = parameters_of(proposal)
    return create_trial(
        state=TrialState.FAIL if time_us is None else TrialState.COMPLETE,
        value=time_us,
        params={name: parameters[name] for name in distributions},
        distributions=dict(distributions),
        user_attrs=attributes_of(proposal),
    )


def study_of(trials: Sequence[tuple[Proposal, float | None]], storage: Any = None) -> optuna.Study:
    """Makes a study of finished trials. Its parameters are the tile, and whatever else differs between them."""
    rows = [parameters_of(proposal) for proposal, _ in trials]
    values = {name: [row[name] for row in rows] for name in rows[0]}
    varied = {name: own for name, own in values.items() if name.startswith("base_") or len(set(own)) > 1}
    distributions, study = distributions_of(varied), new_study(storage=storage)
    study.add_trials(finished_trial(proposal, time_us, distributions) for proposal, time_us in trials)
    return study
