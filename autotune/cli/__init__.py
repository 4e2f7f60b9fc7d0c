"""The `autotune` command. Each subcommand is one module here, which imports its libraries only when it runs."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from autotune.cli.options import join_shape
from autotune.cli.output import escape_what_the_console_lacks, fail
from autotune.version import __version__
from hwmodel.support.errors import InputError, NoConfigError

COMMANDS = (
    *("audit", "search", "score", "verify", "explain", "sweep", "layers", "lookup", "export"),
    *("import", "validate", "calibrate", "shortlist", "kit", "report", "chips"),
)

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command(_name)(import_module(f"{__name__}.{_name}_command").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"autotune {__version__}")
        raise typer.Exit


@app.callback()
def _autotune(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find the fastest legal matmul tiling for an Ascend NPU. Shapes are m k n.

    Exit status: 0 done, 1 a check failed or nothing is legal, 2 bad input.
    """


def start() -> None:
    """The process's entry. Imports make many long-lived objects, and collecting those takes a fifth of a search."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    for ending in signal.Signals:  # unwind as for Ctrl-C. By name, since Windows has no SIGHUP
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    escape_what_the_console_lacks()
    main()


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = join_shape(sys.argv[1:] if arguments is None else arguments)
    as_json = "--json" in arguments
    try:
        sys.exit(app(arguments or ["--help"], prog_name="autotune", standalone_mode=False) or 0)
    except typer.TyperException as error:
        fail(error.format_message(), 2, as_json)
    except InputError as error:
        fail(str(error), 2, as_json)
    except NoConfigError as error:
        fail(str(error), 1, as_json)
    except MemoryError:
        fail("out of memory; raise this process's limit, or take a smaller shape or file", 2, as_json)
    except BrokenPipeError:
        sys.exit(141)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2, as_json)
