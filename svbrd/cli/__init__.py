"""The command line: one module a command, holding its arguments.

A command calls the API through `svbrd`, which imports on first use, so `--help` is quick.
"""

import atexit
import errno
import gc
import sys
from importlib import import_module

import typer

from svbrd.errors import SvbrdError
from svbrd.ui.terminal import output

# Each module defines `command`: a function, or a Typer app for a group of subcommands.
PANELS = {
    "See how the classes differ": ["compare"],
    "Find and use rules": [
        "demo",
        "discover",
        "calibrate",
        "classify",
        "explain",
        "evaluate",
        "share",
        "style",
    ],
    "Read and change rules": ["rules", "behaviours", "libraries", "review", "sessions"],
    "Trajectories": ["inspect", "convert", "fetch"],
    "Video": ["scene", "extract", "label", "render"],
}

# How the loader and the threads say that memory has run out.
_NO_MEMORY = ("failed to map segment from shared object", "can't start new thread")

app = typer.Typer(
    name="svbrd",
    help="Find readable, verified rules that tell autonomous vehicles from human-driven ones.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks can show local variables, and so an API key.
    pretty_exceptions_enable=False,
)
for panel, names in PANELS.items():
    for name in names:
        command = import_module(f"svbrd.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)


def main(args: list[str] | None = None) -> None:
    """Run a command. A user's mistake becomes one message and exit status 1."""
    gc.set_threshold(100_000)  # or a fifth of the time to import libraries goes to collecting
    atexit.register(gc.freeze)  # or Python spends 0.2 s at exit collecting what libraries built
    try:
        app(args, prog_name="svbrd")
    except SvbrdError as error:
        output.fail(str(error))
        sys.exit(1)
    except (MemoryError, ImportError, RuntimeError) as error:
        if isinstance(error, MemoryError) or str(error).endswith(_NO_MEMORY):
            output.fail("Out of memory. Give fewer files at a time, or free some memory.")
        elif getattr(error.__context__, "errno", None) == errno.ELOOP:  # from `Path.resolve`
            output.fail(f"{error}.")
        else:
            raise
        sys.exit(1)
    except OSError as error:
        output.fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
