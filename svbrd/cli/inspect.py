import svbrd
from svbrd.cli import options
from svbrd.ui.terminal.inspection import show_inspection
from svbrd.ui.terminal.output import print_json


def command(
    data: options.Data,
    as_json: options.Json = False,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Show what svbrd reads from DATA, what it drops, and whether the classes are confounded."""
    found = svbrd.inspect(svbrd.Source(data, scene, labels, columns))
    if as_json:
        print_json(found)
    else:
        show_inspection(found)
