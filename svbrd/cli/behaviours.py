from typing import Annotated

from typer import Argument, Option

import svbrd
from svbrd.cli import options
from svbrd.errors import InputError
from svbrd.ui.terminal.output import print_json
from svbrd.ui.terminal.rules import show_behaviours


def command(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="One behaviour, with its formula and versions.")
    ] = None,
    define: Annotated[
        str | None,
        Option(metavar="EXPR", help="Store this as your behaviour NAME, or as its next version."),
    ] = None,
    description: Annotated[str, Option(help="With --define: what it measures, in words.")] = "",
    unit: Annotated[str, Option(help="With --define. Default: that of the formula.")] = "",
    retire: Annotated[bool, Option("--retire", help="Stop searching your behaviour.")] = False,
    reason: Annotated[str, Option(help="Why; it is kept in the history.")] = "",
    db: options.Db = options.DEFAULT_DB,
    as_json: options.Json = False,
) -> None:
    """List the behaviours that rules can be about, or define your own."""
    if define is not None and not retire:
        svbrd.define_behaviour(name or "", define, description, unit=unit, reason=reason, db=db)
    elif retire and name and define is None:
        svbrd.retire_behaviour(name, reason=reason, db=db)
    elif retire or description or unit:
        raise InputError("Give a NAME with either --define and --description, or --retire.")
    listed = svbrd.list_behaviours(name, db=db)
    return print_json(listed) if as_json else show_behaviours(listed, in_full=bool(name))
