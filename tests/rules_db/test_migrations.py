from importlib import import_module
from pkgutil import iter_modules

from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine
from sqlmodel import Session, SQLModel

import svbrd.rules_db
from svbrd.rules.rule import Entry, Library, Rule
from svbrd.rules_db.libraries import read_library
from svbrd.rules_db.store import Store


def differences(store):
    for module in iter_modules(svbrd.rules_db.__path__):  # a table may be defined in any of them
        import_module(f"svbrd.rules_db.{module.name}")
    with store.reading() as db:
        return compare_metadata(MigrationContext.configure(db.connection()), SQLModel.metadata)


def test_the_migrations_make_exactly_the_tables():
    assert differences(Store("new.db", create=True)) == []


def test_the_first_schema_upgrades_and_loses_nothing():
    settings, engine = config.Config(), create_engine("sqlite:///old.db")
    settings.set_main_option("script_location", "svbrd.rules_db:migrations")
    with Session(engine) as db:
        settings.attributes["connection"] = db.connection()
        command.upgrade(settings, "0001")
        for sql in (
            "INSERT INTO sessions VALUES (1, '', 'discovery', 'finished', '', '', '', '{}', '{}')",
            "INSERT INTO rule_versions VALUES (1, 1, 1, NULL, 1, '', 'std(jerk) < 1', 'AV', "
            "'person', 'numerical', 'Smooth', 'a reason', '', NULL)",
            """INSERT INTO libraries VALUES (1, 1, NULL, '', '', '{"window": 30}', NULL)""",
            "INSERT INTO library_entries VALUES (1, 0, 1, 0.1 + 0.2, -1)",
            "INSERT INTO activations VALUES (1, 1, '')",
        ):
            db.connection().exec_driver_sql(sql)
        db.commit()
    engine.dispose()

    store = Store("old.db")
    assert differences(store) == []
    with store.reading() as db:
        library = read_library(db).library
    rule = Rule(
        id="R1", condition="std(jerk) < 1", description="Smooth", favours="AV", origin="person"
    )
    assert library == Library(entries=[Entry(rule=rule, points=(-1, 0.1 + 0.2))], window=30)
    assert library.rules[0].name == "Rides jerkily"
