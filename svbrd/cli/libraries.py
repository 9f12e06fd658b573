from typing import Annotated

from typer import Argument, Context, Typer

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import out, print_json
from svbrd.ui.terminal.rules import show_libraries

command = Typer()


@command.callback(invoke_without_command=True)
def _group(
    context: Context, db: options.Db = options.DEFAULT_DB, as_json: options.Json = False
) -> None:
    """List the stored and the built-in libraries, or switch to one."""
    if context.invoked_subcommand is None:
        list_(db, as_json)
    else:  # options given before the subcommand count for it
        context.default_map = {context.invoked_subcommand: {"db": db, "as_json": as_json}}


@command.command("list")
def list_(db: options.Db = options.DEFAULT_DB, as_json: options.Json = False) -> None:
    """List the stored and the built-in libraries."""
    listed = svbrd.list_libraries(db)
    if not (as_json or db.exists()):
        out.print(f"There is no rules database at {db}; built-in libraries need none.")
    return print_json(listed) if as_json else show_libraries(listed)


@command.command()
def switch(
    library: Annotated[str, Argument(metavar="NUMBER|NAME", help="A stored or built-in library.")],
    db: options.Db = options.DEFAULT_DB,
) -> None:
    """Make another library the active one, exactly as it was."""
    out.print(f"Library {svbrd.switch_library(library, db=db)} is active.")
