"""Options that several commands share."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Annotated, Any

from typer import Option

from autotune.options import DECLARATIONS, DEFAULTS, SEARCH_OPTIONS
from hwmodel.support.errors import InputError
from hwmodel.support.parsing import parse_shape

Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Command = Callable[..., None]


def _problem_options(
    shape: Annotated[str, Option(metavar="M K N", help="Also MxKxN, and with trailing transposes: M K N 0 1.")],
    batch: Annotated[int | None, Option(help="Matrices in the batch.")] = None,
    groups: Annotated[int | None, Option(help="Experts that share the M rows, each with its own B.")] = None,
    routing: Annotated[str | None, Option(help="How rows fall on groups: uniform (default), even or skewed.")] = None,
    group_rows: Annotated[
        str | None, Option(metavar="R,R,...", help="Each group's rows, in place of a routing.")
    ] = None,
    dtype: Annotated[
        str | None, Option(help="mxfp8 (default), mxfp4, bf16, fp16, int8, w8a8, w8a16, w4a8, ...")
    ] = None,
    dtype_b: Annotated[str | None, Option(help="B's format, where it differs from A's.")] = None,
    out_dtype: Annotated[str | None, Option(help="C's format.")] = None,
    chip: Annotated[str | None, Option(help="950pr (default), another name from `autotune chips`, or a file.")] = None,
    trans_a: Annotated[bool | None, Option(help="A is stored [k,m]. Default: no.")] = None,
    trans_b: Annotated[bool | None, Option(help="B is stored [n,k], as in a linear layer. Default: yes.")] = None,
    l2: Annotated[str | None, Option(help="cold (default), or warm if the inputs are already in L2.")] = None,
    bias: Annotated[bool, Option("--bias", help="Add a bias to each column.")] = False,
    bias_dtype: Annotated[str | None, Option(help="The bias's format.")] = None,
    relu: Annotated[bool, Option("--relu", help="Apply ReLU in the write-out.")] = False,
    scale: Annotated[str | None, Option(help="tensor, channel, or token (rows times columns).")] = None,
    epilogue: Annotated[str | None, Option(help="add, gelu or silu, on the vector cores.")] = None,
    broadcast: Annotated[str | None, Option(help="a or b: the operand that the whole batch shares.")] = None,
    rounding: Annotated[str | None, Option(help="Of tf32 inputs: even (default) or away.")] = None,
    reserve: Annotated[list[str] | None, Option(metavar="l1=64K", help="Leave room for fused work.")] = None,
) -> None:
    """Only its signature is used."""


def takes_problem(command: Command) -> Command:
    """Gives a command the problem options. It receives them as `problem_options`, a dict for `make_problem`."""

    def with_sizes(problem: dict[str, Any]) -> dict[str, Any]:
        for name, value in parse_shape(problem.pop("shape")).items():
            if problem.get(name) not in (None, value):
                raise InputError(f"--shape and --{name.replace('_', '-')} disagree")
            problem[name] = value
        return problem

    return _expanded(command, "problem_options", inspect.signature(_problem_options).parameters.values(), with_sizes)


def takes_search(*names: str) -> Callable[[Command], Command]:
    """Gives a command these search options, or all. It receives them as `search_options`, a dict for SearchOptions."""

    def parsed(options: dict[str, Any]) -> dict[str, Any]:
        parsers: dict[str, Callable[[Any], Any]] = {"space": parse_settings, "baseline": parse_baseline}
        return options | {name: parse(options[name]) for name, parse in parsers.items() if name in options}

    parameters = [_search_parameter(name) for name in names or SEARCH_OPTIONS]
    return lambda command: _expanded(command, "search_options", parameters, parsed)


def _search_parameter(name: str) -> inspect.Parameter:
    declared = DECLARATIONS[name]
    option = Option(declared.flag or f"--{name.replace('_', '-')}", help=declared.help, metavar=declared.metavar)
    default = None if DEFAULTS[name] == () else DEFAULTS[name]
    annotation = Annotated[declared.typed_as | None, option]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _expanded(
    command: Command, bundle: str, parts: Iterable[inspect.Parameter], pack: Callable[[dict[str, Any]], Any]
) -> Command:
    """Shows `parts` to Typer in place of the command's parameter `bundle`, which gets what `pack` makes of them."""
    parts = list(parts)

    @wraps(command)
    def run(**options: Any) -> None:
        packed = pack({part.name: options.pop(part.name) for part in parts})
        command(**options, **{bundle: packed})

    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command).parameters.items()
        for each in (parts if name == bundle else [own])
    ]
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def join_shape(arguments: Sequence[str]) -> list[str]:
    """Makes one argument of the words after --shape, since there may be one, three or five of them."""
    joined: list[str] = []
    for argument in arguments:
        continues = joined and joined[-1].startswith("--shape=")
        if continues and re.fullmatch(r"-?\d[\d.,xX*\u00d7 ]*|[xX]|(?i:true|false|t|f)", argument):
            joined[-1] += f" {argument}"
        else:
            joined.append("--shape=" if argument == "--shape" else argument)
    return joined


def parse_settings(settings: Sequence[str] | None) -> dict[str, list[str]]:
    """The values of each `--set NAME=V[,V...]`, still as text."""
    values: dict[str, list[str]] = {}
    for setting in settings or ():
        name, _, text = setting.partition("=")
        if not text.strip():
            raise InputError(f"--set takes NAME=VALUE[,VALUE...], not {setting!r}")
        values.setdefault(name.strip(), []).extend(value.strip() for value in text.split(","))
    return values


def parse_baseline(texts: Sequence[str] | None) -> dict[str, str] | None:
    """One config from any number of `NAME=V,NAME=V`."""
    settings = parse_settings(" ".join(texts or ()).replace(",", " ").split())
    if several := [name for name, values in settings.items() if len(set(values)) > 1]:
        raise InputError(f"--baseline is one config, so it takes one value of {several[0]}")
    return {name: values[0] for name, values in settings.items()} or None
