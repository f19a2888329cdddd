"""For tests that run on several versions of PostgreSQL."""

import pytest


def needs(db, major):
    if db.info.server_version < major * 10000:
        pytest.skip(f"needs PostgreSQL {major}")


def constraints(db, table="t"):
    """Without NOT NULL, which only 18 lists among them."""
    query = """SELECT pg_get_constraintdef(oid) FROM pg_constraint
               WHERE conrelid = %s::regclass AND contype <> 'n'"""
    return [definition for (definition,) in db.execute(query, [table])]
