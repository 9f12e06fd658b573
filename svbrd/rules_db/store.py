"""Opening a rules database, and transactions on it."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session

from svbrd.errors import InputError
from svbrd.files import AnyPath
from svbrd.outputs import remember_database

_MIGRATIONS = Path(__file__).with_name("migrations")
_PATIENCE = 60  # seconds to wait for another process's write


class Store:
    """A rules database at the latest schema. Any number of threads and processes may share one."""

    def __init__(self, path: AnyPath, create: bool = False) -> None:
        self.path = self._file = Path(path)
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise InputError(
                f"There is no rules database at {self.path}. Make one with 'svbrd discover', "
                "or name another with --db."
            )
        real, self._remembered = self.path.resolve(), False
        if real.is_file() and not all(os.access(place, os.W_OK) for place in (real, real.parent)):
            # Even reading a write-ahead log, or an older schema, takes writing. So read a copy.
            self._copy = TemporaryDirectory(prefix="svbrd-")
            self._file = Path(self._copy.name, real.name)
            for file in filter(Path.is_file, (real, real.with_name(f"{real.name}-wal"))):
                shutil.copyfile(file, self._file.with_name(file.name))
        self._engine = create_engine("sqlite://", creator=self.connect, poolclass=NullPool)
        with self._errors():
            self._migrate()

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._file, timeout=_PATIENCE, check_same_thread=False)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def reading(self) -> AbstractContextManager[Session]:
        """A transaction that sees one consistent state of the database."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Session]:
        """A transaction that takes the write lock at once, so what it reads cannot go stale."""
        if self._file != self.path:
            raise InputError(f"{self.path} or its folder is read-only. Copy it to change it.")
        if not self._remembered:
            self._remembered = True
            remember_database(self.path)
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Session]:
        with self._errors(), Session(self._engine, expire_on_commit=False) as db:
            db.connection().exec_driver_sql(begin)
            yield db
            db.commit()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise InputError(f"Cannot use {self.path} as a rules database: {cause}.") from error

    def _migrate(self) -> None:
        known = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
        with closing(self.connect()) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if tables and not {"alembic_version", "rule_versions"} <= tables:
                raise InputError(f"{self.path} is another program's database. Name a new --db.")
            if tables:
                (revision,) = connection.execute("SELECT * FROM alembic_version").fetchone()
                if revision == known[-1]:
                    return
                if revision not in known:
                    raise InputError(f"{self.path} was made by a newer svbrd. Upgrade to open it.")
            _use_write_ahead_log(connection)
        # Imported here because it takes longer than all of `svbrd rules list`.
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self._transaction("BEGIN IMMEDIATE") as db:
            settings.attributes["connection"] = db.connection()
            command.upgrade(settings, "head")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to WAL, retrying: for this, SQLite does not wait out its busy timeout."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
