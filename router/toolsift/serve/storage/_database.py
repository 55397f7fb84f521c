"""The database: SQLite or PostgreSQL, through the same statements."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import SQLAlchemyError

from toolsift._errors import needs_extra
from toolsift.serve._problems import ServeError
from toolsift.serve.storage._stored import Rows, Stored

SCHEMA_VERSION = 1

_schema = sql.MetaData()
_meta = sql.Table(
    "toolsift_meta",
    _schema,
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False),
)
_catalogs = sql.Table(
    "toolsift_catalogs",
    _schema,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("revision", sql.BigInteger, nullable=False),
)
_items = sql.Table(
    "toolsift_items",
    _schema,
    sql.Column("catalog", sql.Text, primary_key=True),
    sql.Column("kind", sql.Text, primary_key=True),
    sql.Column("key", sql.Text, primary_key=True),
    sql.Column("position", sql.BigInteger, nullable=False),
    sql.Column("body", sql.Text, nullable=False),
)
_vectors = sql.Table(
    "toolsift_vectors",
    _schema,
    sql.Column("key", sql.LargeBinary, primary_key=True),
    sql.Column("value", sql.LargeBinary, nullable=False),
)
# Writers take turns. In PostgreSQL, a replica that stalls during its turn loses it.
_TAKE_TURN = {
    "sqlite": ["BEGIN IMMEDIATE"],
    "postgresql": [
        "SET LOCAL lock_timeout = '30s'",
        "SET LOCAL idle_in_transaction_session_timeout = '25s'",
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'toolsift')})",
    ],
}
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


class DatabaseError(ServeError):
    """The database cannot be used. `cause` is for the operator, since it may name hosts and files."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            "The database is unavailable, so the change may not be stored. Send it again later.",
            503,
        )
        self.cause = cause


class Database:
    """Safe across threads and processes. As a VectorStore it needs PostgreSQL."""

    def __init__(self, location: str | Path) -> None:
        self._engine = _engine(str(location))
        self.shared = self._engine.name == "postgresql"
        self.reachable = True
        self._created = False

    def close(self) -> None:
        self._engine.dispose()

    def create(self) -> None:
        """Make the tables, unless they are there."""
        with self._transaction(write=True) as connection:
            if not sql.inspect(connection).has_table(_meta.name):
                _schema.create_all(connection)
                connection.execute(_meta.insert().values(version=SCHEMA_VERSION, revision=0))

    def revisions(self) -> dict[str, int]:
        if not (self._created or self.shared or Path(self._engine.url.database or "").exists()):
            return {}
        with self._transaction() as connection:
            self._created = self._created or sql.inspect(connection).has_table(_meta.name)
            if not self._created:
                return {}
            self._revision(connection)
            return {row.name: row.revision for row in connection.execute(_catalogs.select())}

    def read(self, name: str) -> Stored:
        with self._transaction() as connection:
            return _read(connection, name)

    def write(self, name: str, known: Stored, change: Callable[[Stored], Stored | None]) -> Stored:
        """Store what `change` makes of the catalog, all or nothing. None from it deletes the catalog."""
        if not self._created:
            self.create()
        with self._transaction(write=True) as connection:
            # One counter for all, so that a catalog that is deleted and made again never repeats a revision.
            revision = self._revision(connection) + 1
            current = (
                connection.scalar(sql.select(_catalogs.c.revision).where(_catalogs.c.name == name))
                or 0
            )
            old = known if current == known.revision else _read(connection, name)
            new = change(old)
            _write_rows(connection, name, "tool", old.tools, new.tools if new else {})
            _write_rows(connection, name, "example", old.examples, new.examples if new else {})
            connection.execute(_meta.update().values(revision=revision))
            connection.execute(_catalogs.delete().where(_catalogs.c.name == name))
            if new:
                connection.execute(_catalogs.insert().values(name=name, revision=revision))
        return replace(new, revision=revision) if new else Stored()

    def get(self, keys: Sequence[bytes], /) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if self.reachable:
            with suppress(DatabaseError), self._transaction() as connection:
                wanted = _vectors.select().where(_vectors.c.key == sql.any_(sql.bindparam("keys")))
                found = {
                    row.key: row.value for row in connection.execute(wanted, {"keys": list(keys)})
                }
        return found

    def put(self, entries: Mapping[bytes, bytes], /) -> None:
        if self.reachable:
            with suppress(DatabaseError), self._transaction() as connection:
                insert = postgresql.insert(_vectors)
                upsert = insert.on_conflict_do_update(
                    index_elements=["key"], set_={"value": insert.excluded.value}
                )
                # In order, or two replicas that index the same texts could deadlock.
                connection.execute(
                    upsert, [{"key": key, "value": entries[key]} for key in sorted(entries)]
                )

    def _revision(self, connection: sql.Connection) -> int:
        if (version := connection.scalar(sql.select(_meta.c.version))) != SCHEMA_VERSION:
            raise DatabaseError(
                f"its schema is version {version}, and this toolsift knows version {SCHEMA_VERSION}. "
                "It was left untouched. Upgrade toolsift"
            )
        return int(connection.execute(sql.select(_meta.c.revision)).scalar_one())

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                for statement in _TAKE_TURN[self._engine.name] if write else ():
                    connection.exec_driver_sql(statement)
                yield connection
        except SQLAlchemyError as error:
            self.reachable = False
            # Later lines quote rows.
            raise DatabaseError(str(getattr(error, "orig", error)).partition("\n")[0]) from None
        self.reachable = True


def _engine(location: str) -> sql.Engine:
    if "://" not in location:
        location = f"sqlite:///{location}"
    scheme, _, rest = location.partition("://")
    if scheme == "sqlite" and rest[1:] not in ("", ":memory:"):
        if not (path := Path(rest[1:]).expanduser().absolute()).parent.is_dir():
            raise ServeError(
                "The SQLite database's folder does not exist. Create it, or change --database."
            )
        url = sql.URL.create("sqlite", database=str(path))
        return sql.create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
    with suppress(ValueError, SQLAlchemyError):
        if scheme.partition("+")[0] in ("postgres", "postgresql"):
            url = sql.make_url(location).set(drivername="postgresql+psycopg")
            # An @ in a password leaves the rest of it in the host, which errors quote.
            if "@" not in (url.host or ""):
                with needs_extra("serve"):
                    url = url.set(query={**_POSTGRES_DEFAULTS, **url.query})
                    return sql.create_engine(url, pool_pre_ping=True, hide_parameters=True)
    raise ServeError(
        "The database is the path of a SQLite file, or a URL like postgresql://user:password@host/name, "
        "with the password percent-encoded."
    )


def _read(connection: sql.Connection, name: str) -> Stored:
    # One statement sees one state of the database, whatever the isolation level.
    rows = connection.execute(
        sql.select(_catalogs.c.revision, _items.c.kind, _items.c.key, _items.c.body)
        .outerjoin_from(_catalogs, _items, _items.c.catalog == _catalogs.c.name)
        .where(_catalogs.c.name == name)
        .order_by(_items.c.position)
    ).all()
    return Stored(
        revision=rows[0].revision if rows else 0,
        tools={key: body for _, kind, key, body in rows if kind == "tool"},
        examples={key: body for _, kind, key, body in rows if kind == "example"},
    )


def _write_rows(connection: sql.Connection, name: str, kind: str, old: Rows, new: Rows) -> None:
    own = sql.and_(_items.c.catalog == name, _items.c.kind == kind)
    one = sql.and_(own, _items.c.key == sql.bindparam("which"))
    if gone := [{"which": key} for key in old if key not in new]:
        connection.execute(_items.delete().where(one), gone)
    if changed := [
        {"which": key, "body": body} for key, body in new.items() if old.get(key, body) != body
    ]:
        connection.execute(_items.update().where(one), changed)
    if added := [key for key in new if key not in old]:
        last = connection.scalar(sql.select(sql.func.max(_items.c.position)).where(own)) or 0
        rows = [
            {"key": key, "position": at, "body": new[key]} for at, key in enumerate(added, last + 1)
        ]
        connection.execute(_items.insert().values(catalog=name, kind=kind), rows)
