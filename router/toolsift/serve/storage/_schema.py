"""The database's tables, and the steps that bring an older database up to them."""

from collections.abc import Callable

import sqlalchemy as sql

SCHEMA_VERSION = 2

_tables = sql.MetaData()
meta = sql.Table(
    "toolsift_meta",
    _tables,
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("revision", sql.BigInteger, nullable=False),
)
catalogs = sql.Table(
    "toolsift_catalogs",
    _tables,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("revision", sql.BigInteger, nullable=False),
)
items = sql.Table(
    "toolsift_items",
    _tables,
    sql.Column("catalog", sql.Text, primary_key=True),
    sql.Column("kind", sql.Text, primary_key=True),
    sql.Column("key", sql.Text, primary_key=True),
    sql.Column("position", sql.BigInteger, nullable=False),
    sql.Column("body", sql.Text, nullable=False),
)
vectors = sql.Table(
    "toolsift_vectors",
    _tables,
    sql.Column("key", sql.LargeBinary, primary_key=True),
    sql.Column("value", sql.LargeBinary, nullable=False),
)

# The traffic log. `caller` is a key's name, and times are in seconds since 1970.
counts = sql.Table(
    "toolsift_counts",
    _tables,
    sql.Column("caller", sql.Text, primary_key=True),
    sql.Column("time", sql.Double, primary_key=True),
    sql.Column("expires", sql.Double, nullable=False),
    sql.Column("requests", sql.BigInteger, nullable=False),
    sql.Column("steps", sql.BigInteger, nullable=False),
    sql.Column("misses", sql.BigInteger, nullable=False),
    sql.Column("searches", sql.BigInteger, nullable=False),
    sql.Column("tokens", sql.BigInteger, nullable=False),
    sql.Column("tokens_saved", sql.BigInteger, nullable=False),
)
decisions = sql.Table(
    "toolsift_decisions",
    _tables,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("caller", sql.Text, nullable=False),
    sql.Column("time", sql.Double, nullable=False, index=True),
    sql.Column("expires", sql.Double, nullable=False),
    sql.Column("missed", sql.Boolean, nullable=False),
    sql.Column("run", sql.Text, nullable=False),
    sql.Column("bytes", sql.Integer, nullable=False),
    sql.Column("body", sql.Text, nullable=False),
)
runs = sql.Table(
    "toolsift_runs",
    _tables,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("caller", sql.Text, nullable=False),
    sql.Column("catalog", sql.Text, nullable=False),
    sql.Column("time", sql.Double, nullable=False, index=True),
    sql.Column("expires", sql.Double, nullable=False),
    sql.Column("reply", sql.Text, nullable=False, index=True),
    sql.Column("length", sql.Integer, nullable=False),
    sql.Column("teaches", sql.Boolean, nullable=False),
    sql.Column("bytes", sql.Integer, nullable=False),
    sql.Column("body", sql.Text, nullable=False),
)


def _add_traffic_log(connection: sql.Connection) -> None:
    _tables.create_all(connection, tables=[counts, decisions, runs])


# For each older version, the step that takes a database from it to the next. To change the tables:
# edit them above, raise SCHEMA_VERSION, and add a step. All steps run in one transaction.
MIGRATIONS: dict[int, Callable[[sql.Connection], None]] = {1: _add_traffic_log}


def version_of(connection: sql.Connection) -> int | None:
    """None for a database without toolsift's tables."""
    if not sql.inspect(connection).has_table(meta.name):
        return None
    return int(connection.execute(sql.select(meta.c.version)).scalar_one())


def create_or_migrate(connection: sql.Connection) -> None:
    """Make the tables, or bring them up to date. Those of a newer version are left untouched."""
    version = version_of(connection)
    if version is None:
        _tables.create_all(connection)
        connection.execute(meta.insert().values(version=SCHEMA_VERSION, revision=0))
        return
    while version in MIGRATIONS:
        MIGRATIONS[version](connection)
        version += 1
        connection.execute(meta.update().values(version=version))
