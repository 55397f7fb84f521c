"""The database: SQLite or PostgreSQL, through the same statements."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import SQLAlchemyError

from toolsift._errors import needs_extra
from toolsift.serve._problems import ServeError
from toolsift.serve.storage import _schema as schema
from toolsift.serve.storage._schema import catalogs, items, meta, vectors
from toolsift.serve.storage._stored import Rows, Stored

# The most that the shared vectors take. Their size is checked after each sixty-fourth of it.
VECTOR_BYTES = 4 * 2**30

# Writers take turns. In PostgreSQL, a replica that stalls during its turn loses it.
_TAKE_TURN = {
    # Without the pragma, users' deleted text could stay in the file's free pages.
    "sqlite": ["PRAGMA secure_delete = ON", "BEGIN IMMEDIATE"],
    "postgresql": [
        "SET LOCAL lock_timeout = '30s'",
        "SET LOCAL idle_in_transaction_session_timeout = '25s'",
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'toolsift')})",
    ],
}
_GONE = "it is gone, or was emptied. Put it back, or restart"
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


class DatabaseError(ServeError):
    """The database cannot be used. `cause` may name hosts and files, so it is for the operator."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            "The database is unavailable, so the change may not be stored. Send it again later.",
            503,
        )
        self.cause = cause


class Database:
    """Safe across threads and processes. As a VectorStore it needs PostgreSQL.

    Attributes:
        shared: Other machines may use it too.
        generation: Grows whenever the database may have been swapped for another, as by restoring
            a backup. Revisions can be compared only within a generation.
    """

    def __init__(self, location: str | Path) -> None:
        self._engine = _engine(str(location))
        self.shared = self._engine.name == "postgresql"
        self.generation = 0
        self._file = None if self.shared else Path(self._engine.url.database or "")
        self._reachable = True
        self._has_tables = False
        self._watching = threading.Lock()
        self._last_revision = 0
        self._last_stamp = (0, 0)
        self._vector_bytes_until_check = 0

    def close(self) -> None:
        self._engine.dispose()

    def prepare(self) -> None:
        """Get ready at the start. A SQLite file is not created until the first write."""
        if self.shared:
            self.create()

    def create(self) -> None:
        """Make the tables or bring them up to date, unless another replica has."""
        with self._transaction(write=True) as connection:
            schema.create_or_migrate(connection)

    def revisions(self) -> dict[str, int]:
        """Each stored catalog's revision. An older schema is migrated first."""
        with self._watching:
            stamp = self._file_stamp()
            if stamp is None or not self._check_schema():
                if self._has_tables:
                    # Serving it as empty would drop every stored tool in the middle of a restore.
                    raise DatabaseError(_GONE)
                return {}
            self._has_tables = True
            with self._transaction() as connection:
                self._notice_swap(_last_revision(connection), stamp)
                return {row.name: row.revision for row in connection.execute(catalogs.select())}

    def _file_stamp(self) -> tuple[int, int] | None:
        """The SQLite file's inode and time of change, or None if there is no file."""
        if self._file is None:
            return (0, 0)
        try:
            status = self._file.stat()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise DatabaseError(f"{error.strerror}") from None
        return (status.st_ino, status.st_mtime_ns)

    def _check_schema(self) -> bool:
        """Whether the tables are there."""
        with self._transaction() as connection:
            version = schema.version_of(connection)
        if version in schema.MIGRATIONS:
            self.create()
        return version is not None

    def _notice_swap(self, revision: int, stamp: tuple[int, int]) -> None:
        # Every write raises the revision, and none changes the inode.
        other_file = stamp[0] != self._last_stamp[0]
        changed_without_a_write = stamp != self._last_stamp and revision == self._last_revision
        if other_file or changed_without_a_write or revision < self._last_revision:
            self.generation += 1
        self._last_revision = revision
        self._last_stamp = stamp

    def read(self, name: str) -> Stored:
        with self._transaction() as connection:
            return _read(connection, name)

    def write(self, name: str, known: Stored, change: Callable[[Stored], Stored | None]) -> Stored:
        """Store what `change` makes of a catalog, all or nothing. None deletes the catalog.

        Args:
            known: The catalog as last read. It is read again only if it has changed since.
        """
        if not self._has_tables:
            self.create()
        with self._transaction(write=True) as connection:
            # One counter for all, so a catalog that is deleted and made again repeats no revision.
            revision = _last_revision(connection) + 1
            is_this_one = catalogs.c.name == name
            current = connection.scalar(sql.select(catalogs.c.revision).where(is_this_one)) or 0
            old = known if current == known.revision else _read(connection, name)
            new = change(old)
            rows = new or Stored()
            _write_rows(connection, name, "tool", old.tools, rows.tools)
            _write_rows(connection, name, "example", old.examples, rows.examples)
            _write_rows(connection, name, "run", old.runs, rows.runs)
            connection.execute(meta.update().values(revision=revision))
            connection.execute(catalogs.delete().where(is_this_one))
            if new is None:
                return Stored()
            connection.execute(catalogs.insert().values(name=name, revision=revision))
            return replace(new, revision=revision)

    @property
    def has_tables(self) -> bool:
        return self._has_tables

    def reading(self) -> AbstractContextManager[sql.Connection]:
        """A transaction that reads the traffic log."""
        self._check_not_gone()
        return self._transaction()

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """A transaction that changes the traffic log."""
        self._check_not_gone()
        if not self._has_tables:
            self.create()
            self.revisions()
        with self._transaction(write=True) as connection:
            # A file that changes while its revision does not is taken for a restored backup.
            connection.execute(meta.update().values(revision=_last_revision(connection) + 1))
            yield connection

    def _check_not_gone(self) -> None:
        # Connecting would put an empty file in its place.
        if self._has_tables and self._file_stamp() is None:
            raise DatabaseError(_GONE)

    # The next two make it a VectorStore. That is a cache, so an outage only costs time.

    def get(self, keys: Sequence[bytes], /) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if self._reachable:
            with suppress(DatabaseError), self._transaction() as connection:
                wanted = vectors.select().where(vectors.c.key == sql.any_(sql.bindparam("keys")))
                for row in connection.execute(wanted, {"keys": list(keys)}):
                    found[row.key] = row.value
        return found

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        if not self._reachable:
            return
        insert = postgresql.insert(vectors)
        upsert = insert.on_conflict_do_update(
            index_elements=["key"], set_={"value": insert.excluded.value}
        )
        # In order, or two replicas that index the same texts could deadlock.
        rows = [{"key": key, "value": entries[key]} for key in sorted(entries)]
        with suppress(DatabaseError), self._transaction() as connection:
            connection.execute(upsert, rows)
        self._vector_bytes_until_check -= sum(len(value) for value in entries.values())
        if self._vector_bytes_until_check <= 0:
            self._vector_bytes_until_check = VECTOR_BYTES // 64
            with suppress(DatabaseError), self._transaction() as connection:
                _prune_vectors(connection)

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                if write:
                    for statement in _TAKE_TURN[self._engine.name]:
                        connection.exec_driver_sql(statement)
                yield connection
        except SQLAlchemyError as error:
            self._reachable = False
            # Later lines quote rows.
            first_line = str(getattr(error, "orig", error)).partition("\n")[0]
            raise DatabaseError(first_line) from None
        self._reachable = True


def _engine(location: str) -> sql.Engine:
    if "://" not in location:
        location = f"sqlite:///{location}"
    scheme, _, rest = location.partition("://")
    if scheme == "sqlite" and rest[1:] not in ("", ":memory:"):
        return _sqlite_engine(Path(rest[1:]).expanduser().absolute())
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        with suppress(ValueError, SQLAlchemyError):
            url = sql.make_url(location).set(drivername="postgresql+psycopg")
            # An @ in a password leaves the rest of it in the host, which errors quote.
            if "@" not in (url.host or ""):
                url = url.set(query={**_POSTGRES_DEFAULTS, **url.query})
                with needs_extra("serve"):
                    return sql.create_engine(url, pool_pre_ping=True, hide_parameters=True)
    raise ServeError(
        "The database is the path of a SQLite file, or a URL like "
        "postgresql://user:password@host/name, with the password percent-encoded."
    )


def _sqlite_engine(path: Path) -> sql.Engine:
    if not path.parent.is_dir():
        raise ServeError(
            "The SQLite database's folder does not exist. Create it, or change --database."
        )
    return sql.create_engine(
        sql.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 30},
        hide_parameters=True,
        # A pooled connection would go on using a file that another was moved over.
        poolclass=sql.NullPool,
    )


def _last_revision(connection: sql.Connection) -> int:
    version = connection.scalar(sql.select(meta.c.version))
    if version != schema.SCHEMA_VERSION:
        raise DatabaseError(
            f"its schema is version {version}, and this toolsift knows version "
            f"{schema.SCHEMA_VERSION}. It was left untouched. Upgrade toolsift"
        )
    return int(connection.execute(sql.select(meta.c.revision)).scalar_one())


def _read(connection: sql.Connection, name: str) -> Stored:
    # One statement sees one state of the database, whatever the isolation level.
    rows = connection.execute(
        sql.select(catalogs.c.revision, items.c.kind, items.c.key, items.c.body)
        .outerjoin_from(catalogs, items, items.c.catalog == catalogs.c.name)
        .where(catalogs.c.name == name)
        .order_by(items.c.position)
    ).all()
    if not rows:
        return Stored()
    return Stored(
        revision=rows[0].revision,
        tools={row.key: row.body for row in rows if row.kind == "tool"},
        examples={row.key: row.body for row in rows if row.kind == "example"},
        runs={row.key: row.body for row in rows if row.kind == "run"},
    )


def _write_rows(connection: sql.Connection, name: str, kind: str, old: Rows, new: Rows) -> None:
    """Write only the difference between two states of a catalog's rows of one kind."""
    of_catalog = sql.and_(items.c.catalog == name, items.c.kind == kind)
    one_row = sql.and_(of_catalog, items.c.key == sql.bindparam("which"))

    gone = [{"which": key} for key in old if key not in new]
    if gone:
        connection.execute(items.delete().where(one_row), gone)

    changed = []
    added = []
    for key, body in new.items():
        if key not in old:
            added.append(key)
        elif old[key] != body:
            changed.append({"which": key, "body": body})
    if changed:
        connection.execute(items.update().where(one_row), changed)
    if added:
        last = connection.scalar(sql.select(sql.func.max(items.c.position)).where(of_catalog)) or 0
        rows = []
        for position, key in enumerate(added, last + 1):
            rows.append({"key": key, "position": position, "body": new[key]})
        connection.execute(items.insert().values(catalog=name, kind=kind), rows)


def _prune_vectors(connection: sql.Connection) -> None:
    """Past the limit, drop vectors at random down to half of it. The table records no use."""
    size = connection.scalar(sql.select(sql.func.sum(sql.func.octet_length(vectors.c.value)))) or 0
    if size > VECTOR_BYTES:
        share_kept = VECTOR_BYTES / 2 / int(size)
        connection.execute(vectors.delete().where(sql.func.random() > share_kept))
