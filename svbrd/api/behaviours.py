"""Listing the behaviours that rules can be about, and defining one's own."""

from pathlib import Path

from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.rules.behaviour import behaviour_named, behaviour_of, name_key, vocabulary
from svbrd.rules.rule import Rule, checked_text
from svbrd.rules_db.behaviours import (
    BehaviourVersion,
    behaviour_versions,
    find_behaviour,
    own_behaviours,
)
from svbrd.rules_db.store import Store
from svbrd.rules_db.tables import BehaviourRow


def list_behaviours(name: str | None = None, *, db: AnyPath = "rules.db") -> list[BehaviourVersion]:
    """The built-in behaviours, then your own; or every version of the one named."""
    if not Path(db).exists():
        return list(map(BehaviourVersion, [find_behaviour(None, name)] if name else vocabulary()))
    with Store(db).reading() as view:
        own = behaviour_versions(view)
        if name:
            return own.get(name_key(name)) or [BehaviourVersion(find_behaviour(view, name))]
    latest = (line[-1] for line in own.values() if not line[-1].retired)
    return [*map(BehaviourVersion, vocabulary()), *latest]


def define_behaviour(
    name: str,
    expression: str,
    description: str,
    *,
    unit: str = "",
    reason: str = "",
    db: AnyPath = "rules.db",
) -> BehaviourVersion:
    """Store a behaviour, or the next version of yours with this name. `db` may be new.

    Later sessions on `db` search it beside the built-in ones. Rules on it stay as they are.
    """
    name, sentence, unit, reason = (
        " ".join(checked_text(text).split()) for text in (name, description, unit, reason)
    )
    if not name_key(name) or "(" in name or not sentence:
        raise InputError("A behaviour needs a name in words, without brackets, and a sentence.")
    if built_in := behaviour_named(name):
        raise InputError(f"'{built_in.name}' is built in. Choose another name.")
    behaviour = behaviour_of(expression, "person", name=name, sentence=sentence, unit=unit)
    if (measure := Rule.of(behaviour, "person").measure) != behaviour.tree:
        # The search would move the threshold, and leave the name and the sentence untrue.
        raise InputError(
            f"A behaviour has no threshold: its rule gets those. Define {measure.text}, named "
            "for a high value. To keep your threshold, use 'svbrd rules add --condition'."
        )
    with Store(db, create=True).writing() as change:
        if behaviour in own_behaviours(change):
            raise InputError(f"Nothing to change: '{name}' already reads so.")
        change.add(BehaviourRow(behaviour=behaviour.model_dump(), reason=reason, retired=False))
    return list_behaviours(name, db=db)[-1]


def retire_behaviour(name: str, *, reason: str = "", db: AnyPath = "rules.db") -> BehaviourVersion:
    """Keep later sessions from searching one of your behaviours. Its versions stay."""
    with Store(db).writing() as change:
        if (behaviour := find_behaviour(change, name)) not in own_behaviours(change):
            raise InputError(f"'{behaviour.name}' is built in, so it cannot be retired.")
        stored = behaviour.model_dump()
        change.add(BehaviourRow(behaviour=stored, reason=checked_text(reason), retired=True))
    return list_behaviours(name, db=db)[-1]
