"""The `homolog` command. Each subcommand is the function `command` in a module of its name."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from homolog import __version__
from homolog.cli.display import note
from homolog.shape import InputError

COMMANDS = (
    "demo",
    "register",
    "compare",
    "align",
    "locate",
    "match",
    "wrap",
    "transfer",
    "atlas",
    "train",
    "calibrate",
    "evaluate",
    "inspect",
    "reproduce",
    "import-weights",
)
BAD_INPUT = 2


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"homolog {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Which point is which: align 3D scans, match shapes, and carry data between them.

    Everything goes from the first argument to the second. Start with: homolog demo
    """


class _PlainFlags(TyperCommand):
    """Typer's help would show each flag as taking a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)
        for each in parameters:
            if getattr(each, "is_flag", False):
                each.metavar = ""
        return parameters


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        app.command(name, cls=_PlainFlags)(
            import_module(f"{__name__}.{name.replace('-', '_')}").command
        )
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, and exit with its status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(100_000)  # importing and compiling make many objects, and little garbage
    atexit.register(gc.freeze)  # collecting numba's objects at exit takes a third of a second
    # One command does not pay for the others' imports.
    app = build_app([name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS)
    try:
        app(arguments, prog_name="homolog")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("the work does not fit in the available memory")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (Exception, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        _fail(f"a fault in a library: {type(error).__name__}: {error}")


def _fail(message: str) -> NoReturn:
    note(" ".join(message.splitlines()), "error")
    sys.exit(BAD_INPUT)
