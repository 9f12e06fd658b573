"""The behaviours that people defined. Versions of one share its name, and are only ever added."""

from dataclasses import dataclass

from sqlmodel import Session, col, select

from svbrd.errors import InputError, suggest
from svbrd.rules.behaviour import Behaviour, behaviour_named, name_key, vocabulary
from svbrd.rules_db.tables import BehaviourRow


@dataclass(frozen=True)
class BehaviourVersion:
    behaviour: Behaviour
    version: int = 0  # 0 for a built-in one
    reason: str = ""
    retired: bool = False
    created: str | None = None


def behaviour_versions(db: Session) -> dict[str, list[BehaviourVersion]]:
    """The versions of each behaviour, oldest first, by the `name_key` of its name."""
    lines: dict[str, list[BehaviourVersion]] = {}
    for row in db.exec(select(BehaviourRow).order_by(col(BehaviourRow.id))):
        behaviour = Behaviour.model_validate(row.behaviour)
        line = lines.setdefault(name_key(behaviour.name), [])
        version = len(line) + 1
        line.append(BehaviourVersion(behaviour, version, row.reason, row.retired, row.created))
    return lines


def own_behaviours(db: Session) -> list[Behaviour]:
    """The latest version of each, unless it was retired."""
    return [line[-1].behaviour for line in behaviour_versions(db).values() if not line[-1].retired]


def find_behaviour(db: Session | None, name: str) -> Behaviour:
    """A person's behaviour or a built-in one, by name."""
    own = own_behaviours(db) if db else []
    same = (behaviour for behaviour in own if name_key(behaviour.name) == name_key(name))
    if (found := next(same, behaviour_named(name))) is None:
        hint = suggest(name[:60], [behaviour.name for behaviour in (*own, *vocabulary())])
        raise InputError(
            f"There is no behaviour {name!r:.60}.{hint} 'svbrd behaviours' lists them."
        )
    return found
