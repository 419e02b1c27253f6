"""See README.md."""

import sys

from alembic.autogenerate import produce_migrations
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import BigInteger, Column, Identity, Integer, MetaData, Table, Text, create_engine

url, version, action, _ = sys.argv[1:]
second = version == "2"
metadata = MetaData()


def table(name, key, *more):
    Table(name, metadata, key, Column("name", Text), *more)


table("users", Column("id", BigInteger, Identity(always=True), primary_key=True), *[Column("email", Text)] * second)
table("orders", Column("id", BigInteger if second else Integer, primary_key=True))
if second:
    table("refunds", Column("id", Integer, Identity(), primary_key=True))

with create_engine(url.replace("postgres:", "postgresql+psycopg:")).begin() as connection:
    context = MigrationContext.configure(connection, opts={"compare_server_default": True})
    changes = produce_migrations(context, metadata).upgrade_ops
    print("changes", not changes.is_empty())
    for change in changes.ops:
        for operation in getattr(change, "ops", [change]):
            Operations(context).invoke(operation)
    if action == "insert":
        for each in metadata.tables.values():
            connection.execute(each.insert(), {"name": "one"})
            connection.execute(each.insert().returning(each.c.id), [{"name": "two"}, {"name": "three"}])
