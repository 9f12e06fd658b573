import sys
from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import svbrd
from svbrd.cli import options
from svbrd.cli.options import LearningData, source_of
from svbrd.errors import InputError
from svbrd.ui.terminal import rules as view
from svbrd.ui.terminal.output import out, print_json, progress_bars

command = Typer(help="Read, change and share the active library's rules.", no_args_is_help=True)

Id = Annotated[str, Argument(metavar="ID", help="The rule, such as R3.")]
Reason = Annotated[str, Option("--reason", help="Why; it is kept in the history.")]
Context = Annotated[
    str | None, Option("--context", help="Where the rule applies. An empty text: everywhere.")
]
Favours = Annotated[
    str | None, Option("--favours", help="The class that a high value, or a yes, speaks for.")
]
Name = Annotated[str | None, Option("--name", help="What a high value means, in a few words.")]
Description = Annotated[str | None, Option("--description", help="What it measures, in words.")]
Behaviour = Annotated[
    str | None, Option("--behaviour", metavar="NAME", help="One from 'svbrd behaviours'.")
]
Thresholds = Annotated[
    str | None, Option("--thresholds", help="Up to three, such as 30,55,80. Empty: from the data.")
]
Condition = Annotated[
    str | None, Option("--condition", help="A yes-or-no rule, such as 'std(jerk) < 0.8'.")
]


def _version(text: str) -> int:
    """2 for 2 and v2."""
    digits = text.strip().lower().removeprefix("v")
    if not digits.isdecimal() or len(digits) > 18:
        raise InputError(f"A version is a number, such as 2, not {text!r:.40}.")
    return int(digits)


def _change_command(check: Callable[..., None]) -> None:
    """Register a change, with the options that all changes share after those of `check`.

    `check` is named after an `Edit`'s action, and its parameters after the other fields.
    """

    def run(
        reason: Reason = "",
        db: options.Db = options.DEFAULT_DB,
        dry_run: Annotated[
            bool, Option("--dry-run", help="Show what would change, and store nothing.")
        ] = False,
        as_json: options.Json = False,
        data: LearningData = None,
        scene: options.Scene = None,
        labels: options.Labels = None,
        columns: options.Columns = None,
        **fields: Any,
    ) -> None:
        check(**fields)
        from svbrd.editing.editor import Edit, Editor  # slow to import

        asked = Edit(check.__name__, **fields)  # type: ignore[arg-type]
        with progress_bars() as progress:
            editor = Editor(db, source_of(data, scene, labels, columns), progress)
            change = editor.preview(asked) if dry_run else editor.save(asked, reason)
        undo = options.command_line(db, "libraries", "switch", change.parent)
        return print_json(change) if as_json else view.show_change(change, undo)

    *both, _ = (one for part in (check, run) for one in signature(part).parameters.values())
    run.__signature__ = Signature(both)  # type: ignore[attr-defined]
    command.command(check.__name__, help=check.__doc__)(run)


@command.command("list")
def list_(
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    as_json: options.Json = False,
) -> None:
    """Print the active library as a scorecard."""
    listed = svbrd.list_rules(db, library)
    return print_json([c.as_dict() for c in listed.cards]) if as_json else view.show_library(listed)


@command.command()
def show(
    rule: Id,
    version: Annotated[int | None, Option(help="An earlier version.")] = None,
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    as_json: options.Json = False,
) -> None:
    """Show a rule's card: its meaning, expression, figures and origin."""
    card = svbrd.show_rule(rule, db=db, library=library, version=version)
    if as_json:
        return print_json(card.as_dict())
    versions = svbrd.rule_history(rule, db=db, library=library)
    return view.show_card(card, svbrd.list_rules(db, library), versions)


@_change_command
def add(
    behaviour: Behaviour = None,
    thresholds: Thresholds = None,
    condition: Condition = None,
    context: Context = None,
    favours: Favours = None,
    name: Name = None,
    description: Description = None,
) -> None:
    """Add a rule of your own, and see what it does."""
    if behaviour is None and condition is None:
        raise InputError("Say what to add: --behaviour NAME, or --condition.")


@_change_command
def edit(
    rule: Id,
    thresholds: Thresholds = None,
    behaviour: Behaviour = None,
    condition: Condition = None,
    context: Context = None,
    favours: Favours = None,
    name: Name = None,
    description: Description = None,
) -> None:
    """Make a new version of a rule, and see which figures and verdicts change."""
    if {thresholds, behaviour, condition, context, favours, name, description} == {None}:
        raise InputError("Say what to change, such as --thresholds, --condition or --context.")


@_change_command
def retire(rule: Id) -> None:
    """Take a rule out of the library. It stays in the history."""


@_change_command
def revert(
    rule: Id,
    version: Annotated[
        int, Option("--to", metavar="VERSION", parser=_version, help="The version to go back to.")
    ],
) -> None:
    """Go back to an earlier version of a rule, or bring a retired one back."""


@command.command()
def history(
    rule: Annotated[
        str | None, Argument(metavar="[ID]", help="A rule. Default: the whole library.")
    ] = None,
    rejected: Annotated[
        bool, Option("--rejected", help="List the hypotheses that discovery left out, and why.")
    ] = False,
    db: options.Db = options.DEFAULT_DB,
    as_json: options.Json = False,
) -> None:
    """List a rule's versions, or the changes to the library."""
    if rule is None and not rejected:
        listed = svbrd.library_history(db)
        return print_json(listed) if as_json else view.show_libraries(listed)
    cards = svbrd.rejected_rules(db) if rule is None else svbrd.rule_history(rule, db=db)
    if as_json:
        return print_json([card.as_dict() for card in cards])
    return view.show_rejected(cards) if rule is None else view.show_history(cards)


@command.command()
def diff(
    rule: Annotated[
        str | None,
        Argument(metavar="[ID]", help="Compare versions of this rule. Default: compare libraries."),
    ] = None,
    before: Annotated[
        str | None, Option("--from", help="A version or library. Default: the one before --to.")
    ] = None,
    after: Annotated[
        str | None, Option("--to", help="A version or library. Default: the active one.")
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    as_json: options.Json = False,
) -> None:
    """Show what differs between two versions of a rule, or between two libraries."""
    if rule is None:
        found = svbrd.diff_libraries(before, after, db=db)
    else:
        old, new = (None if text is None else _version(text) for text in (before, after))
        found = svbrd.diff_rule(rule, old, new, db=db)
    rules = [[card and card.as_dict() for card in pair] for pair in found.rules]
    return print_json({**vars(found), "rules": rules}) if as_json else view.show_difference(found)


@command.command()
def export(
    to: Annotated[
        Path | None, Option("--out", help="The TOML file to write. Default: print it.")
    ] = None,
    force: options.Force = False,
    db: options.Db = options.DEFAULT_DB,
    library: options.Library = None,
    description: Annotated[str | None, Option(help="What the library is for.")] = None,
    credit: Annotated[str | None, Option(help="Whose data and work it rests on.")] = None,
) -> None:
    """Write the library as one readable file, for sharing and version control."""
    text = svbrd.export_library(
        to, force=force, db=db, library=library, description=description, credit=credit
    )
    if to is None:
        sys.stdout.buffer.write(text.encode())  # TOML is UTF-8 in any locale
    else:
        out.print(f"Wrote {to}.", soft_wrap=True)


@command.command("import")
def import_(
    file: Annotated[str, Argument(metavar="FILE|NAME", help="A file, or a built-in library.")],
    reason: Reason = "",
    db: options.Db = options.DEFAULT_DB,
    as_json: options.Json = False,
) -> None:
    """Store a library file as the active library. The database may be new."""
    imported = svbrd.import_library(file, db=db, reason=reason)
    return print_json(imported) if as_json else view.show_imported(imported)
