"""Makes the evaluator that the options name."""

from collections.abc import Sequence

from autotune.evaluators.base import Evaluator
from autotune.evaluators.function import FunctionEvaluator
from autotune.evaluators.model import ModelEvaluator
from autotune.files.plugins import resolve
from autotune.options import SearchOptions
from autotune.table.sources import MODEL
from hwmodel.support.errors import InputError, unknown

MSPROF, COMMAND, TORCH = "msprof", "command", "torch"
_OPTIONS = {  # of each named evaluator, with the one that it needs, if any, first
    MODEL: (),
    MSPROF: ("launchers", "repeats", "timeout", "devices"),
    COMMAND: ("command", "build_command", "repeats", "timeout", "devices"),
    TORCH: ("repeats", "timeout", "devices"),
}


def make_evaluator(options: SearchOptions) -> Evaluator:
    given = options.evaluator
    if not isinstance(given, str) or ":" in given:
        given = resolve(given, "evaluator")
        if not isinstance(given, Evaluator) and not callable(given):
            raise InputError(f"an evaluator is a function of problem and config, not {given!r}")
        _refuse_others(options, "of your own", () if isinstance(given, Evaluator) else ("repeats",))
        return given if isinstance(given, Evaluator) else FunctionEvaluator(given, options.repeats or 1)
    if given not in _OPTIONS:
        raise unknown("evaluator", given, (*_OPTIONS, "MODULE:NAME"))
    _refuse_others(options, given, _OPTIONS[given])
    if given == MODEL:
        return ModelEvaluator(options.jobs)
    from autotune.evaluators import command, msprof, pytorch

    if given == TORCH:
        return pytorch.TorchEvaluator(options)
    if not getattr(options, _OPTIONS[given][0]):
        raise InputError(f"the evaluator {given} needs --{_OPTIONS[given][0]}")
    return msprof.MsprofEvaluator(options) if given == MSPROF else command.CommandEvaluator(options)


def _refuse_others(options: SearchOptions, evaluator: str, its_own: Sequence[str]) -> None:
    for name in (*_OPTIONS[MSPROF], *_OPTIONS[COMMAND]):
        if name not in its_own and getattr(options, name) is not None:
            takers = " or ".join(each for each, names in _OPTIONS.items() if name in names)
            raise InputError(f"{name} does nothing with the evaluator {evaluator}; it is for --evaluator {takers}")
