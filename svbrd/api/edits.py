"""Adding, editing, retiring and reverting rules."""

from collections.abc import Sequence

from svbrd.editing.editor import Edit, Editor, EditResult
from svbrd.files import AnyPath
from svbrd.trajectories.source import Data


def add_rule(
    condition: str | None = None,
    *,
    behaviour: str | None = None,
    thresholds: Sequence[float] | None = None,
    context: str | None = None,
    favours: str | None = None,
    name: str | None = None,
    description: str | None = None,
    reason: str = "",
    dry_run: bool = False,
    db: AnyPath = "rules.db",
    data: Data | None = None,
) -> EditResult:
    """Add a condition as typed, or a behaviour by name. The data gives what is not told.

    With `dry_run`, this and the other edits return their effect and store nothing.
    """
    edit = Edit("add", "", condition, behaviour, thresholds, context, favours, name, description)
    return _save(db, data, edit, reason, dry_run)


def edit_rule(
    rule: str | int,
    *,
    condition: str | None = None,
    behaviour: str | None = None,
    thresholds: Sequence[float] | None = None,
    context: str | None = None,
    favours: str | None = None,
    name: str | None = None,
    description: str | None = None,
    reason: str = "",
    dry_run: bool = False,
    db: AnyPath = "rules.db",
    data: Data | None = None,
) -> EditResult:
    """Make a new version as typed, and refit the points. An empty `context` removes it."""
    edit = Edit("edit", rule, condition, behaviour, thresholds, context, favours, name, description)
    return _save(db, data, edit, reason, dry_run)


def retire_rule(
    rule: str | int,
    *,
    reason: str = "",
    dry_run: bool = False,
    db: AnyPath = "rules.db",
    data: Data | None = None,
) -> EditResult:
    """Take a rule out of the library. `revert_rule` brings it back."""
    return _save(db, data, Edit("retire", rule), reason, dry_run)


def revert_rule(
    rule: str | int,
    to: int,
    *,
    reason: str = "",
    dry_run: bool = False,
    db: AnyPath = "rules.db",
    data: Data | None = None,
) -> EditResult:
    """Make a new version that reads as version `to` did.

    If that gives the rules of an earlier library, its points and verdicts come back exactly.
    """
    return _save(db, data, Edit("revert", rule, version=to), reason, dry_run)


def _save(db: AnyPath, data: Data | None, edit: Edit, reason: str, dry_run: bool) -> EditResult:
    editor = Editor(db, data)
    return editor.preview(edit) if dry_run else editor.save(edit, reason)
