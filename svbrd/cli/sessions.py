from typing import Annotated

from typer import Argument, Option

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import print_json
from svbrd.ui.terminal.sessions import show_replay, show_sessions


def command(
    session: Annotated[
        int | None, Argument(metavar="[NUMBER]", help="The session to read.", show_default=False)
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    brief: Annotated[
        bool, Option("--brief", help="Give each idea a line, without its figures.")
    ] = False,
    prompts: Annotated[bool, Option("--prompts", help="Show each prompt and reply too.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the sessions, or read one as a notebook: each idea, result and decision."""
    found = svbrd.sessions(db=db) if session is None else svbrd.replay(session, db=db)
    if as_json:
        print_json(found)
    elif isinstance(found, list):
        show_sessions(found)
    else:
        show_replay(found, brief, prompts)
