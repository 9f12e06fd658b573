from pathlib import Path

import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.output import err, out, progress_bars
from svbrd.ui.terminal.sessions import show_result, show_step


def command(db: options.Db = Path("demo.db")) -> None:
    """Run a whole session on a bundled, simulated intersection. Needs no key and no network."""
    from svbrd.api.demo import DEMO_DATA, DEMO_SCENE

    err.print("SIMULATED data: a signalised intersection in SUMO. It shows how svbrd works,")
    err.print("and says nothing about real vehicles.\n")
    with progress_bars() as progress:
        show_result(svbrd.demo(db=db, listener=show_step, progress=progress))
    out.print("\nNext:")
    data = [DEMO_DATA, "--scene", DEMO_SCENE]
    for words in (["review"], ["classify", *data, "--out", "verdicts.csv"], ["evaluate", *data]):
        out.print(f"  {options.command_line(db, *words)}", soft_wrap=True)
