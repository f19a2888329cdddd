"""Mirrors and types, with what PostgreSQL 16, 17 and 18 have added."""

import psycopg
import pytest

from judges import live_files, read_with_pyarrow
from mirroring import LOGICAL, setting
from newer_servers import needs
from standby import standby_of
from throwaway import throwaway_cluster
from waiting import wait_for

STORED = (
    "CREATE TABLE t (id int PRIMARY KEY, n int, derived int GENERATED ALWAYS AS (2 * n) STORED);"
    "INSERT INTO t SELECT i, i FROM generate_series(1, 9) AS i"
)
CHANGES = (
    "INSERT INTO t (id, n) SELECT max(id) + 1, 7 FROM t; UPDATE t SET n = n + 1 WHERE id % 2 = 0;"
    "DELETE FROM t WHERE id = (SELECT min(id) FROM t)"
)
SET_EXPRESSION = "ALTER TABLE t ALTER derived SET EXPRESSION AS (3 * n)"


def test_virtual_columns_are_named_as_left_out(link):
    needs(link.db, 18)
    notices = []
    link.db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, derived int GENERATED ALWAYS AS (2 * n), n int);"
        "INSERT INTO t (id, n) VALUES (1, 1), (2, 2)"
    )
    link.mirror("t")
    reason = "not published" if link.is_remote else "virtual"
    assert f'column "derived" of public.t is {reason}, and is left out' in notices
    link.source.execute(f"{CHANGES}; ALTER TABLE t ADD later int GENERATED ALWAYS AS (n + 1)")
    link.source.execute(CHANGES)
    link.assert_equal(without=["derived", "later"])
    assert link.status("left_out_columns") == (["derived", "later"],)


def test_a_new_expression_is_followed_or_was_left_out(link):
    needs(link.db, 17)
    link.source.execute(STORED)
    link.mirror("t")
    link.source.execute(f"{CHANGES}; {SET_EXPRESSION}; {CHANGES}")
    link.assert_equal(without=["derived"] if link.is_remote else [])


def test_published_generated_columns(remote):
    needs(remote.db, 18)
    remote.source.execute(
        f"{STORED}; ALTER TABLE t ADD unstored int GENERATED ALWAYS AS (n + 1) VIRTUAL;"
        "ALTER PUBLICATION pub SET (publish_generated_columns = stored)"
    )
    remote.mirror("t")
    remote.source.execute(CHANGES)
    remote.assert_equal(without=["unstored"])
    remote.source.execute(SET_EXPRESSION)
    assert 'column "derived" has been altered' in remote.await_state("detached")[0]
    remote.call("resync")
    remote.assert_equal(without=["unstored"])


def test_a_new_expression_under_a_row_filter(remote):
    needs(remote.db, 17)
    remote.source.execute(f"{STORED}; ALTER PUBLICATION pub ADD TABLE t WHERE (derived > 10)")
    remote.db.execute("CALL hudi_mirror_create_remote('origin', 'pub', 'lake')")
    remote.assert_equal(without=["derived"], where="derived > 10")
    remote.source.execute(SET_EXPRESSION)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="left or joined"):
        remote.call("wait")
    remote.call("resync")
    remote.assert_equal(without=["derived"], where="derived > 10")


def test_not_null_constraints_come_and_go(link):
    needs(link.db, 18)
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (3, NULL)"
    )
    link.mirror("t")
    for statement in [
        "ADD CONSTRAINT filled NOT NULL n NOT VALID",
        "VALIDATE CONSTRAINT filled",
        "DROP CONSTRAINT filled",
    ]:
        link.source.execute(f"ALTER TABLE t {statement}; {CHANGES}")
        link.assert_equal()
        link.source.execute("UPDATE t SET n = 0 WHERE n IS NULL")


def test_a_temporal_key_is_refused(link):
    needs(link.db, 18)
    link.source.execute(
        "CREATE TABLE t (id int4range, during daterange, PRIMARY KEY (id, during WITHOUT OVERLAPS))"
    )
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="key"):
        link.start("t")


def test_a_slot_that_has_been_idle_too_long(link):
    needs(link.db, 18)
    link.source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    link.mirror("t")
    link.call("pause")
    link.source.execute("INSERT INTO t VALUES (1)")

    def is_lost():
        link.source.execute("CHECKPOINT")
        return link.status("state") == ("detached",)

    with setting(link.source_cluster, "idle_replication_slot_timeout", "1s"):
        wait_for(is_lost)
    assert "is lost" in link.status("last_error")[0]
    link.call("resync")
    link.assert_equal()


def test_a_copy_outlasts_the_databases_transaction_timeout(local):
    needs(local.db, 17)
    local.db.execute(STORED)
    local.mirror("t")
    local.db.execute(f"ALTER DATABASE {local.database} SET transaction_timeout = '200ms'")
    local.db.execute("CREATE TABLE u (id int PRIMARY KEY)")

    # The copy waits for this transaction, within one of its own.
    local.source.execute("BEGIN; INSERT INTO u VALUES (1)")
    local.start("u")
    has_outlasted = """SELECT FROM pg_stat_activity WHERE backend_type = 'hudi_fdw mirror copy'
                       AND xact_start < clock_timestamp() - interval '1s'"""
    wait_for(lambda: local.db.execute(has_outlasted).rowcount == 1)
    local.source.execute("COMMIT")
    local.assert_equal("u")


def test_a_standby_is_refused_as_a_source(local):
    needs(local.db, 16)
    with throwaway_cluster(LOGICAL) as primary:
        with primary.connect() as admin:
            admin.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR TABLE t")
        with standby_of(primary) as standby:
            local.db.execute(
                "CREATE EXTENSION postgres_fdw;"
                "CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw"
                f" OPTIONS (host '{standby.folder}', port '{standby.port}', dbname 'postgres');"
                "CREATE USER MAPPING FOR postgres SERVER origin OPTIONS (user 'postgres')"
            )
            with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="is a standby"):
                local.db.execute("CALL hudi_mirror_create_remote('origin', 'pub', 'lake')")


def test_infinite_intervals(link):
    needs(link.db, 17)
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, span interval, short interval(0), spans interval[]);"
        "INSERT INTO t VALUES (1, 'infinity', '-infinity', '{infinity,1 day}')"
    )
    link.mirror("t")
    link.source.execute("INSERT INTO t VALUES (2, '-infinity', 'infinity', '{-infinity}')")
    link.assert_equal()


def test_infinite_intervals_are_stored_as_words(db, lake):
    needs(db, 17)
    db.execute(f"CREATE TABLE t (span interval) USING hudi WITH (location = '{lake}/t')")
    db.execute("INSERT INTO t VALUES ('infinity'), ('-infinity')")
    (part,) = read_with_pyarrow(live_files(db, "t"))
    assert sorted(part["span"].to_pylist()) == ["-infinity", "infinity"]


def test_new_spellings_of_numbers_are_read_except_in_keys(db, lake):
    needs(db, 16)
    at = f"USING hudi WITH (location = '{lake}/t')"
    db.execute(f"CREATE TABLE t (id text PRIMARY KEY, n text) {at}")
    db.execute("INSERT INTO t VALUES ('1', '0x1F'), ('2', '1_000')")
    db.execute(f"CREATE TABLE numbers (id numeric PRIMARY KEY, n numeric) {at}")
    assert db.execute("TABLE numbers ORDER BY id").fetchall() == [(1, 31), (2, 1000)]
    db.execute("INSERT INTO t VALUES ('0x3', '3')")
    with pytest.raises(psycopg.errors.InvalidTextRepresentation, match="cannot hold"):
        db.execute("TABLE numbers")


def test_a_domain_in_use_cannot_get_a_not_null_constraint(db, lake):
    needs(db, 17)
    db.execute("CREATE DOMAIN amount AS int")
    db.execute(f"CREATE TABLE t (id int, n amount) USING hudi WITH (location = '{lake}/t')")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="uses it"):
        db.execute("ALTER DOMAIN amount ADD CONSTRAINT filled NOT NULL")
