"""Privileges and row security in the functions that read history, against a heap twin."""

import psycopg
import pytest
from psycopg.errors import FeatureNotSupported, InsufficientPrivilege

SETUP = """
CREATE TABLE t (id int PRIMARY KEY, gone int, who text, n int)
    USING hudi WITH (location = '{lake}/t');
CREATE TABLE twin (id int PRIMARY KEY, gone int, who text, n int);
CREATE TABLE allowed AS SELECT generate_series(0, 6) AS n;
CREATE TABLE secret AS SELECT 1 AS n;
ALTER TABLE allowed ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON allowed USING (n % 2 = 0);
GRANT SELECT ON allowed TO PUBLIC;
"""
FOR_BOTH = """
ALTER TABLE {t} DROP COLUMN gone;
CREATE FUNCTION is_small({t}) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN $1.n < 4; END';
GRANT SELECT ON {t} TO {reader};
ALTER TABLE {t} ENABLE ROW LEVEL SECURITY;
"""
WRITES = [
    "INSERT INTO {t} SELECT i, (ARRAY['{reader}', 'x', NULL])[i % 3 + 1], i % 7"
    " FROM generate_series(1, 40) i",
    "UPDATE {t} SET n = (n + id) % 8, who = (ARRAY['{reader}', 'y'])[id % 2 + 1] WHERE id < 30",
    "DELETE FROM {t} WHERE id % 5 = 0",
]
POLICIES = {
    "none": "SELECT",
    "user": "CREATE POLICY a ON {t} USING (who = current_user)",
    "combined": """CREATE POLICY a ON {t} USING (n < 2); CREATE POLICY b ON {t} USING (n > 4);
        CREATE POLICY c ON {t} AS RESTRICTIVE USING (id % 4 > 0)""",
    "roles and commands": """CREATE POLICY a ON {t} FOR SELECT TO {reader} USING (n = 1);
        CREATE POLICY b ON {t} TO pg_monitor USING (true);
        CREATE POLICY c ON {t} FOR UPDATE USING (true)""",
    "whole row": "CREATE POLICY a ON {t} USING (is_small({t}) AND tableoid <> 0)",
    "sub-select": "CREATE POLICY a ON {t} USING (n IN (TABLE allowed))",
    "correlated": """CREATE POLICY a ON {t} USING (id > (SELECT max(n) FROM allowed)
        AND EXISTS (SELECT FROM allowed a WHERE a.n = {t}.n AND is_small({t})))""",
    "bypass": "ALTER ROLE {reader} BYPASSRLS",
    "owner": "ALTER TABLE {t} OWNER TO {reader}",
    "forced": """CREATE POLICY a ON {t} USING (n > 3);
        ALTER TABLE {t} OWNER TO {reader}, FORCE ROW LEVEL SECURITY""",
}
ROW_CALLS = [
    "hudi_table_changes('t', 'cdc', 'earliest')",
    "hudi_table_changes(NULL::t, 'latest_state', 'earliest')",
    "hudi_as_of(NULL::t, now())",
    "hudi_consume_changes('t', 'c')",
    "hudi_consume_changes('t'::regclass, 'c')",
    "hudi_consume_changes(NULL::t, 'c')",
]


@pytest.fixture
def reader(connect, db, lake, new_role):
    name = new_role()
    db.execute(SETUP.format(lake=lake))
    db.execute(f"GRANT pg_read_server_files, pg_write_server_files TO {name}")
    session = connect(user=name)
    for_both(db, session, FOR_BOTH)
    return session


def for_both(db, reader, statement):
    for table in ("t", "twin"):
        db.execute(statement.format(t=table, reader=reader.info.user))


def differences(old, new):
    pairs = [(key, old.get(key), new.get(key)) for key in sorted(old.keys() | new.keys())]
    return [
        ("i" if before is None else "d" if after is None else "u", before, after)
        for _, before, after in pairs
        if before != after
    ]


def changes(session, call):
    query = f"SELECT op, to_jsonb(before), to_jsonb(after) FROM {call} ORDER BY record_key::int"
    return [row for row in session.execute(query) if row[1] != row[2]]


@pytest.mark.parametrize("policy", POLICIES)
def test_history_shows_what_select_showed(db, reader, policy):
    for_both(db, reader, POLICIES[policy])
    old, start = {}, "earliest"
    for write in WRITES:
        for_both(db, reader, write)
        new = dict(reader.execute("SELECT id, to_jsonb(twin) FROM twin").fetchall())
        end = reader.execute("SELECT hudi_latest_instant('t')").fetchone()[0]
        assert bool(new) == (policy != "none")

        as_of = f"SELECT id, to_jsonb(r) FROM hudi_as_of(NULL::t, '{end}') r"
        assert dict(reader.execute(as_of).fetchall()) == new
        for table, consumer in [("'t'", "jsonb"), ("NULL::t", "typed")]:
            for call in [
                f"hudi_table_changes({table}, 'cdc', '{start}')",
                f"hudi_table_changes({table}, 'latest_state', '{start}', include_deletes => true)",
                f"hudi_consume_changes({table}, '{consumer}')",
            ]:
                assert changes(reader, call) == differences(old, new), call
        old, start = new, end


@pytest.mark.parametrize(
    "obstacle",
    [
        "REVOKE SELECT ON {t} FROM {reader}",
        "REVOKE SELECT ON {t} FROM {reader}; GRANT SELECT (id) ON {t} TO {reader}",
        "CREATE POLICY a ON {t} USING (n IN (TABLE secret))",
        "CREATE POLICY a ON {t} USING (n IN (SELECT n FROM {t}))",
        "ALTER ROLE {reader} SET row_security = off",
    ],
)
def test_history_is_refused_as_select_is(connect, db, reader, obstacle):
    for_both(db, reader, WRITES[0])
    for_both(db, reader, obstacle)
    session = connect(user=reader.info.user)
    with pytest.raises(psycopg.Error) as refusal:
        session.execute("TABLE twin")
    for call in ROW_CALLS:
        with pytest.raises(type(refusal.value)):
            session.execute(f"SELECT * FROM {call}")
    assert db.execute("TABLE hudi_consumers").fetchall() == []


def test_the_latest_instant_needs_select(db, reader):
    for_both(db, reader, "REVOKE SELECT ON {t} FROM {reader}")
    with pytest.raises(InsufficientPrivilege):
        reader.execute("SELECT hudi_latest_instant('t')")


def test_a_policy_on_a_system_column_is_refused(db, reader):
    db.execute("CREATE POLICY a ON t USING (ctid <> '(0,1)')")
    with pytest.raises(FeatureNotSupported, match="ctid"):
        reader.execute(f"SELECT * FROM {ROW_CALLS[0]}")
