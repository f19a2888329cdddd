"""ALTER EXTENSION UPDATE to made-up versions, in a database that uses the extension."""

import re

import psycopg
import pytest

from judges import difference
from mirroring import LOGICAL, linked
from throwaway import throwaway_cluster

UPDATE = """
CREATE TABLE hudi_internal.hudi_notes (relation oid PRIMARY KEY, note text) USING heap;
INSERT INTO hudi_internal.hudi_notes SELECT relation, consumer FROM hudi_internal.consumers;
ALTER TABLE hudi_internal.hudi_notes ADD added int, ALTER note TYPE varchar(50);

ALTER TABLE hudi_internal.consumers ADD CHECK (consumer <> '');
UPDATE hudi_internal.consumers SET advanced_at = '2020-01-01';
ALTER TABLE hudi_internal.mirrors ALTER remedy SET STORAGE main;
UPDATE hudi_internal.mirrors SET remedy = NULL;
CREATE INDEX commit_intents_relation ON hudi_internal.commit_intents (relation);

CREATE OR REPLACE VIEW hudi_consumers AS
    SELECT table_name, consumer, owner, instant, advanced_at, location FROM hudi_consumer_cursors();
DROP VIEW hudi_mirrors;
ALTER FUNCTION hudi_internal.hudi_mirror_states() ROWS 5;
CREATE VIEW hudi_mirrors AS SELECT *, true AS updated FROM hudi_internal.hudi_mirror_states();
DROP PROCEDURE hudi_reindex(regclass);
CREATE PROCEDURE hudi_reindex(source regclass) AS 'MODULE_PATHNAME' LANGUAGE C;
CREATE OR REPLACE FUNCTION hudi_fdw_handler() RETURNS fdw_handler
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
ALTER FOREIGN DATA WRAPPER hudi_fdw HANDLER hudi_fdw_handler VALIDATOR hudi_fdw_validator;
ALTER SERVER hudi VERSION 'next';
"""

# No library could work with these columns yet, so the script ends by failing.
FAILING_UPDATE = """
ALTER TABLE hudi_internal.commit_intents ADD added int;
ALTER TABLE hudi_internal.consumers ADD added int;
ALTER TABLE hudi_internal.mirrors ADD added int;
DROP VIEW hudi_tables;
SELECT 1 / 0;
"""

TABLES = {"copied": "copy_on_write", "merged": "merge_on_read"}


@pytest.fixture(scope="module")
def updatable_cluster():
    with throwaway_cluster(LOGICAL) as cluster:
        (control,) = cluster.folder.glob("install/**/hudi_fdw.control")
        current = re.search(r"default_version = '(.*)'", control.read_text())[1]
        for version, script in (("next", UPDATE), ("failing", FAILING_UPDATE)):
            path = control.with_name(f"hudi_fdw--{current}--{version}.sql")
            path.write_text(script)
            cluster.hand_over(path)
        yield cluster


@pytest.fixture
def used(updatable_cluster):
    """A heap table t, its mirror, a Hudi twin of each type, and a consumer that has read all."""
    with linked(updatable_cluster) as link:
        link.db.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
        for table, kind in TABLES.items():
            link.db.execute(
                f"CREATE TABLE {table} (id int PRIMARY KEY, n int)"
                f" USING hudi WITH (table_type = '{kind}')"
            )
        upsert(link.db, 1, 100)
        link.mirror("t")
        assert len(consume(link.db)) == 100
        yield link


def upsert(db, first, last):
    for table in ("t", *TABLES):
        db.execute(
            f"INSERT INTO {table} AS old_row SELECT g, g FROM generate_series({first}, {last}) g"
            " ON CONFLICT (id) DO UPDATE SET n = old_row.n + excluded.n"
        )


def consume(db):
    query = "SELECT op, (after).id FROM hudi_consume_changes(NULL::copied, 'report') ORDER BY 2"
    return db.execute(query).fetchall()


def version(db):
    query = "SELECT extversion FROM pg_extension WHERE extname = 'hudi_fdw'"
    return db.execute(query).fetchone()[0]


def assert_all_goes_on(link, db):
    upsert(db, 100, 101)
    for table in TABLES:
        assert not difference(db.execute("TABLE t"), db.execute(f"TABLE {table}"))
        assert db.execute("SELECT * FROM hudi_check(%s)", [table]).fetchall() == []
    assert consume(db) == [("u", 100), ("i", 101)]
    link.assert_equal()
    assert db.execute("SELECT count(*) FROM hudi_tables").fetchone() == (3,)


@pytest.mark.parametrize("session", ["updating", "older", "restarted"])
def test_an_update_keeps_tables_consumers_and_mirrors(used, session):
    db = used.db
    updater = db if session == "updating" else used.connect()
    updater.execute("ALTER EXTENSION hudi_fdw UPDATE TO next")
    if session == "restarted":
        used.cluster.restart()
        used.reconnect()
        db = used.db

    assert version(db) == "next"
    assert db.execute("SELECT note FROM hudi_internal.hudi_notes").fetchall() == [("report",)]
    query = "SELECT advanced_at::date::text, location IS NOT NULL FROM hudi_consumers"
    assert db.execute(query).fetchall() == [("2020-01-01", True)]
    assert used.status("updated") == (True,)
    db.execute("CALL hudi_reindex(source => 'copied')")
    assert_all_goes_on(used, db)


def test_a_failed_update_changes_nothing(used):
    before = version(used.db)
    with pytest.raises(psycopg.errors.DivisionByZero):
        used.db.execute("ALTER EXTENSION hudi_fdw UPDATE TO failing")
    assert version(used.db) == before
    assert_all_goes_on(used, used.db)


def test_a_new_database_gets_the_next_version_through_the_update_script(updatable_cluster):
    with updatable_cluster.connect() as db:
        db.execute("CREATE EXTENSION hudi_fdw VERSION next")
        db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; INSERT INTO t VALUES (1)")
        assert db.execute("TABLE t").fetchall() == [(1,)]
        assert db.execute("SELECT count(updated) FROM hudi_mirrors").fetchone() == (0,)


@pytest.mark.parametrize(
    ("table", "statement"),
    [
        ("commit_intents", "INSERT INTO t VALUES (2)"),
        ("consumers", "SELECT FROM hudi_consume_changes('t', 'reader')"),
        ("mirrors", "TABLE hudi_mirrors"),
    ],
)
def test_a_library_that_is_older_than_the_tables_asks_for_a_restart(db, table, statement):
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi; INSERT INTO t VALUES (1)")
    db.execute(f"ALTER TABLE hudi_internal.{table} ADD added int")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as error:
        db.execute(statement)
    assert "Restart the server" in error.value.diag.message_hint
    assert db.execute("TABLE t").fetchall() == [(1,)]
