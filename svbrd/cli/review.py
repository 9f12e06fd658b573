import sys

from svbrd.cli import options
from svbrd.cli.options import LearningData, source_of
from svbrd.errors import InputError


def command(
    db: options.Db = options.DEFAULT_DB,
    data: LearningData = None,
    scene: options.Scene = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
) -> None:
    """Read, challenge and edit the active library's rules in a terminal app."""
    from svbrd.ui.review.app import ReviewApp

    app = ReviewApp(db, source_of(data, scene, labels, columns))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("The review app needs a terminal. In a script, use 'svbrd rules'.")
    app.run()
    sys.exit(app.return_code)
