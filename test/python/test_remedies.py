"""The errors that a newcomer meets. Each test does what the hint says, and then succeeds."""

import re

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from throwaway import throwaway_cluster

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi"
MERGE = "MERGE INTO {} USING (VALUES (1)) s (i) ON id = i WHEN NOT MATCHED THEN INSERT VALUES (i)"

# A value that any function of the extension takes, by the argument's type.
ARGUMENTS = {
    "regclass": "'t'::regclass",
    "anyelement": "NULL::t",
    "text": "'t'::text",
    "text[]": "'{id}'::text[]",
    "name": "'hudi'::name",
    "oid": "0::oid",
    "regnamespace": "'public'::regnamespace",
    "timestamp with time zone": "now()",
    "interval": "interval '1s'",
    "boolean": "false",
    "jsonb": "NULL::jsonb",
}


def hint_of(connection, statement):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(statement)
    assert raised.value.diag.message_hint, raised.value
    return raised.value.diag.message_hint


def follow(connection, hint, pattern):
    """Runs the statement that the hint spells out."""
    found = re.search(pattern, hint)
    assert found, hint
    connection.execute(found[0])


def every_call(db):
    routines = db.execute(
        """SELECT prokind, pronamespace::regnamespace || '.' || proname,
            (proargtypes::regtype[])::text[]
        FROM pg_proc WHERE proname LIKE 'hudi%' AND prorettype::regtype::text
            NOT IN ('trigger', 'fdw_handler', 'table_am_handler')"""
    )
    for kind, name, types in routines.fetchall():
        arguments = [ARGUMENTS[type_name] for type_name in types]
        yield f"{'CALL' if kind == 'p' else 'SELECT'} {name}({', '.join(arguments)})"


def test_a_server_that_has_not_preloaded_the_library():
    def restart_with(libraries):
        with open(server.folder / "data/postgresql.conf", "a") as settings:
            settings.write(f"shared_preload_libraries = '{libraries}'\n")
        server.restart()

    remedy = "Add hudi_fdw to shared_preload_libraries in postgresql.conf, and restart the server."
    with throwaway_cluster({"shared_preload_libraries": "", "fsync": "off"}) as server:
        with server.connect() as db:
            assert hint_of(db, "CREATE EXTENSION hudi_fdw") == remedy
        restart_with("hudi_fdw")
        with server.connect() as db:
            db.execute(f"CREATE EXTENSION hudi_fdw; {TABLE}; INSERT INTO t VALUES (1, 1)")

        restart_with("")
        with server.connect() as db:
            calls = list(every_call(db))
            assert len(calls) > 40
            for statement in [
                "TABLE t",
                "INSERT INTO t VALUES (2, 2)",
                "UPDATE t SET n = 2",
                "TRUNCATE t",
                "TABLE hudi_tables",
                "CREATE TABLE u (id int PRIMARY KEY) USING hudi",
                "CREATE FOREIGN TABLE f (id int) SERVER hudi",
                *calls,
            ]:
                assert hint_of(db, statement) == remedy, statement
        restart_with("hudi_fdw")
        with server.connect() as db:
            assert db.execute("TABLE t").fetchall() == [(1, 1)]


@pytest.mark.parametrize(
    "statement",
    [
        TABLE,
        "CREATE TABLE t USING hudi AS SELECT 1 AS id",
        "CREATE FOREIGN TABLE t (id int) SERVER hudi",
        'IMPORT FOREIGN SCHEMA "{folder}" FROM SERVER hudi INTO public',
    ],
)
def test_a_database_without_the_extension(db, cluster, statement):
    statement = statement.format(folder=cluster.new_folder())
    db.execute("DROP EXTENSION hudi_fdw CASCADE")
    follow(db, hint_of(db, statement), r"CREATE EXTENSION \w+")
    db.execute(statement)


@pytest.mark.parametrize("statement", [MERGE, f"DO $$ BEGIN {MERGE}; END $$"])
def test_merge_on_a_foreign_table(db, statement):
    db.execute("CREATE FOREIGN TABLE f (id int) SERVER hudi OPTIONS (record_key 'id')")
    hint = hint_of(db, statement.format("f"))
    follow(db, hint.replace("(table)", "('f')"), r"CALL \w+\(.*?\)")
    db.execute(statement.format("f"))
    assert db.execute("TABLE f").fetchall() == [(1,)]


def test_merge_on_a_materialized_view_gets_no_hint_of_ours(db):
    db.execute("CREATE MATERIALIZED VIEW v AS SELECT 1 AS id")
    with pytest.raises(psycopg.Error) as raised:
        db.execute(MERGE.format("v"))
    assert "hudi" not in str(raised.value)


def test_hudi_as_the_default_access_method(db):
    db.execute("SET default_table_access_method = hudi")
    hint = hint_of(db, "CREATE TABLE t (id int)")
    assert "USING hudi" in hint
    follow(db, hint, r"RESET \w+")
    db.execute(f"CREATE TABLE plain (id int); {TABLE}")


def test_a_role_without_usage_on_the_server(db, connect, new_role):
    role = new_role()
    db.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    user = connect(user=role)
    grant = r"GRANT USAGE ON FOREIGN SERVER \w+ TO \w+"
    follow(db, hint_of(user, TABLE), grant)
    user.execute(TABLE)

    # It is the owner's right that counts, whoever reads.
    db.execute(f"REVOKE USAGE ON FOREIGN SERVER hudi FROM {role}")
    follow(db, hint_of(db, "TABLE t"), grant)
    assert db.execute("TABLE t").fetchall() == []


def test_a_role_and_a_location_outside_the_root(db, cluster, connect, new_role):
    role, folder = new_role(), cluster.new_folder()
    db.execute(f"GRANT USAGE ON FOREIGN SERVER hudi TO {role}; CREATE SCHEMA AUTHORIZATION {role}")
    db.execute(f"{TABLE} WITH (location = '{folder}')")
    user = connect(user=role)
    for statement in (f"{TABLE} WITH (location = '{folder}')", "INSERT INTO t VALUES (1, 1)"):
        follow(db, hint_of(user, statement), r"GRANT pg_\w+ TO \w+")
        user.execute(statement)
    assert db.execute("TABLE t").fetchall() == [(1, 1)]


def test_upserting_every_row_without_a_key(db):
    statement = "CREATE TABLE t (id int {}) USING hudi WITH (on_duplicate = 'upsert')"
    assert "Declare a primary key" in hint_of(db, statement.format(""))
    db.execute(statement.format("PRIMARY KEY") + "; INSERT INTO t VALUES (1), (1)")
    assert db.execute("TABLE t").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("option", "value"), [("primaryKey", "id"), ("type", "mor"), ("partitioned_by", "id")]
)
def test_an_option_as_spark_spells_it(db, option, value):
    nearest = re.search(r'"(\w+)"', hint_of(db, f"{TABLE} WITH ({option} = '{value}')"))[1]
    db.execute(f"{TABLE} WITH ({nearest} = '{value}')")


def test_a_relative_path_to_parquet_files(db, cluster):
    folder = cluster.new_folder()
    pq.write_table(pa.table({"n": [1]}), folder / "a.parquet")
    cluster.hand_over(folder)
    statement = "CREATE FOREIGN TABLE p () SERVER hudi OPTIONS (format 'parquet', location '{}')"
    assert "absolute path" in hint_of(db, statement.format("a.parquet"))
    db.execute(statement.format(folder / "a.parquet"))
    assert db.execute("TABLE p").fetchall() == [(1,)]


def test_an_index_on_another_column(db):
    db.execute(TABLE)
    option = re.search(r"option (\w+)", hint_of(db, "CREATE INDEX ON t (n)"))[1]
    db.execute(f"ALTER TABLE t SET ({option} = 'n')")


@pytest.mark.parametrize("statement", ["REINDEX TABLE t", "REINDEX INDEX t_pkey"])
def test_repairing_the_key_that_psql_calls_invalid(db, statement):
    notes = []
    db.execute(f"{TABLE}; INSERT INTO t VALUES (1, 1)")
    db.add_notice_handler(lambda note: notes.append((note.message_detail, note.message_hint)))
    db.execute(statement)
    assert "INVALID" in notes[0][0]
    follow(db, notes[0][1].replace("(table)", "('t')"), r"CALL \w+\(.*?\)")
    assert db.execute("SELECT n FROM t WHERE id = 1").fetchall() == [(1,)]


def test_on_conflict_without_a_key(db):
    upsert = "INSERT INTO {} VALUES (1, 2) ON CONFLICT (id) DO UPDATE SET n = excluded.n"
    db.execute("CREATE TABLE t (id int, n int) USING hudi; INSERT INTO t VALUES (1, 1)")
    copy = re.search(r"CREATE TABLE .* SELECT", hint_of(db, upsert.format("t")))[0]
    db.execute(copy.replace("'...'", "'id'").replace("...", "keyed") + " * FROM t")
    db.execute(upsert.format("keyed"))
    assert db.execute("TABLE keyed").fetchall() == [(1, 2)]


@pytest.mark.parametrize(
    ("closed", "mode", "statement"),
    [
        (".", 0o500, "CREATE TABLE u (id int) USING hudi WITH (location = '{}/u')"),
        (".", 0, "CREATE TABLE u () USING hudi WITH (location = '{}/t')"),
        (".", 0, 'IMPORT FOREIGN SCHEMA "{}" FROM SERVER hudi INTO lake'),
        ("t/.hoodie", 0, "TABLE t"),
        ("t", 0o500, "INSERT INTO t VALUES (2, 2)"),
        ("t/.hoodie", 0o500, "INSERT INTO t VALUES (2, 2)"),
    ],
)
def test_a_folder_that_the_server_may_not_use(db, cluster, closed, mode, statement):
    folder = cluster.new_folder()
    statement = statement.format(folder)
    db.execute(f"CREATE SCHEMA lake; {TABLE} WITH (location = '{folder}/t')")
    db.execute("INSERT INTO t VALUES (1, 1)")
    (folder / closed).chmod(mode)
    try:
        assert "chmod" in hint_of(db, statement)
    finally:
        (folder / closed).chmod(0o700)
    db.execute(statement)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
