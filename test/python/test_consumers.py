"""hudi_consume_changes delivers each change exactly once."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pyarrow as pa
import pytest
from psycopg import errors

from foreign_writer import LateWrite, archive
from lakes import new_lake
from other_engine import OtherEngine
from waiting import sealed_commit, wait_for, waits_for

CALL = "hudi_consume_changes(NULL::t, 'c')"
READ = f"SELECT op, record_key::int, (before).n, (after).n FROM {CALL} ORDER BY 2"

# It adds differences, so that a change which is lost or repeated shows.
MERGE = f"""
MERGE INTO target USING {CALL} c ON id = record_key::int
WHEN MATCHED AND op = 'd' THEN DELETE
WHEN MATCHED THEN UPDATE SET n = n + (after).n - coalesce((before).n, 0), p = (after).p
WHEN NOT MATCHED THEN INSERT VALUES ((after).id, (after).n, (after).p)
"""
FIRST = [("i", 1, None, 0), ("i", 2, None, 0), ("i", 3, None, 0)]


def create(db, name, lake, options=""):
    using = f"USING hudi WITH (location = '{lake}/{name}', partition_by = 'p'{options})"
    db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, n int, p int) {using if lake else ''}")


def fill(db):
    db.execute("INSERT INTO t VALUES (1, 0, 1), (2, 0, 2), (3, 0, 3)")


@pytest.fixture
def table(db, lake):
    create(db, "t", lake)
    fill(db)
    return lake / "t"


@pytest.fixture(params=["heap", "hudi"])
def target(request, db, lake, table):
    create(db, "target", lake if request.param == "hudi" else None)


def consume(db):
    return db.execute(READ).fetchall()


def consumers(db):
    return db.execute("SELECT table_name::text, consumer FROM hudi_consumers").fetchall()


def assert_caught_up(db):
    db.execute(MERGE)
    assert sorted(db.execute("TABLE target")) == sorted(db.execute("TABLE t"))


def random_write(rng):
    low = rng.randrange(30)
    return rng.choices(
        [
            f"INSERT INTO t SELECT i, {low}, i % 3 FROM generate_series({low}, {low + 9}) i"
            " ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
            f"UPDATE t SET n = n + 1, p = {low % 3} WHERE id BETWEEN {low} AND {low + 5}",
            f"DELETE FROM t WHERE id % 7 = {low % 7}",
            f"DELETE FROM t WHERE p = {low % 3}",
            "TRUNCATE t",
        ],
        [8, 6, 3, 1, 1],
    )[0]


def test_each_key_that_differs_comes_once(db, table):
    assert consume(db) == FIRST
    db.execute("UPDATE t SET n = 1 WHERE id < 3")
    db.execute("UPDATE t SET n = 2 * (id % 2) WHERE id < 3")
    db.execute("INSERT INTO t VALUES (4, 4, 1), (5, 5, 1)")
    db.execute("DELETE FROM t WHERE id IN (3, 5)")
    assert consume(db) == [("u", 1, 0, 2), ("d", 3, 0, None), ("i", 4, None, 4)]

    with db.transaction():
        assert consume(db) == []
        assert db.execute("SELECT pg_current_xact_id_if_assigned()").fetchone() == (None,)
    state = "SELECT owner, instant = hudi_latest_instant('t'), advanced_at < now()"
    assert db.execute(f"{state} FROM hudi_consumers").fetchall() == [("postgres", True, True)]


def test_a_consumer_of_an_empty_table(db, lake):
    create(db, "t", lake)
    assert consume(db) == []
    assert consumers(db) == [("t", "c")]
    fill(db)
    assert consume(db) == FIRST


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (["TRUNCATE t"], [("d", key, 0, None) for key in (1, 2, 3)]),
        (["DELETE FROM t WHERE p = 2; INSERT INTO t VALUES (2, 5, 2)"], [("u", 2, 0, 5)]),
        (
            ["TRUNCATE t; INSERT INTO t VALUES (1, 0, 1), (2, 5, 3)"],
            [("u", 2, 0, 5), ("d", 3, 0, None)],
        ),
        (
            ["TRUNCATE t", "INSERT INTO t VALUES (1, 0, 1), (2, 5, 3)"],
            [("u", 2, 0, 5), ("d", 3, 0, None)],
        ),
    ],
)
def test_replaced_files_arrive_as_differences(db, table, statements, expected):
    consume(db)
    for statement in statements:
        db.execute(statement)
    assert consume(db) == expected


def test_statements_and_savepoints(db, table):
    twice = f"SELECT count(*) FROM {CALL} UNION ALL SELECT count(*) FROM {CALL}"
    db.execute("BEGIN; INSERT INTO t VALUES (4, 0, 1); SAVEPOINT s")
    assert db.execute(twice).fetchall() == [(3,), (3,)]
    assert consume(db) == []
    db.execute("ROLLBACK TO s")
    db.execute(f"DECLARE earlier CURSOR FOR {READ}")
    assert consume(db) == FIRST
    assert db.execute("FETCH ALL earlier").fetchall() == []
    db.execute("COMMIT")

    rescanned = "hudi_consume_changes(NULL::t, left('c', i))"
    assert db.execute(f"SELECT i, op FROM generate_series(1, 2) i, {rescanned}").fetchall() == [
        (1, "i"),
        (2, "i"),
    ]


def test_random_merges_with_rollbacks(db, target):
    rng = random.Random(1)
    for _ in range(60):
        for _ in range(rng.randrange(3)):
            db.execute(random_write(rng))
        db.execute(
            rng.choice(
                [
                    f"BEGIN; {MERGE}; ROLLBACK",
                    f"BEGIN; SAVEPOINT s; {MERGE}; ROLLBACK TO s; COMMIT",
                    f"BEGIN; SAVEPOINT s; {MERGE}; ROLLBACK TO s; {MERGE}; {MERGE}; COMMIT",
                    f"DO $$ BEGIN {MERGE}; RAISE 'no'; EXCEPTION WHEN raise_exception THEN END $$",
                ]
            )
        )
        if rng.random() < 0.4:
            assert_caught_up(db)


def test_overlapping_sessions(connect, db, target):
    def merge_until_done(session, level):
        while not writing.done():
            try:
                session.execute(f"BEGIN ISOLATION LEVEL {level}; {MERGE}; COMMIT")
            except errors.SerializationFailure:
                assert level != "READ COMMITTED"
                session.execute("ROLLBACK")

    rng = random.Random(2)
    with ThreadPoolExecutor(4) as pool:
        writing = pool.submit(lambda: [db.execute(random_write(rng)) for _ in range(60)])
        levels = ["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ"]
        for job in [writing, *[pool.submit(merge_until_done, connect(), x) for x in levels]]:
            job.result()
    assert_caught_up(db)


def after_waiting(connect, first, second, ending="COMMIT"):
    """Runs `second` while a transaction that ran `first` is open. Row 1 is deleted meanwhile."""
    holder, waiter, observer = connect(), connect(), connect()
    holder.execute(f"BEGIN; {first}")
    observer.execute("DELETE FROM t WHERE id = 1")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(waiter.execute, second)
        wait_for(lambda: result.done() or waits_for(observer, waiter, "advisory"))
        has_waited = not result.done()
        holder.execute(ending)
        assert has_waited
        return result.result()


@pytest.mark.parametrize(
    ("ending", "expected"), [("COMMIT", [("d", 1, 0, None)]), ("ROLLBACK", FIRST[1:])]
)
def test_a_plain_read_goes_on_after_a_wait(connect, db, table, ending, expected):
    assert after_waiting(connect, READ, READ, ending).fetchall() == expected
    assert consume(db) == []


def test_an_insert_goes_on_after_a_wait(connect, db, target):
    insert = f"INSERT INTO target SELECT (before).* FROM {CALL}"
    assert after_waiting(connect, READ, insert).rowcount == 1


def test_a_stale_merge_leaves_the_changes(connect, db, target):
    assert after_waiting(connect, MERGE, MERGE).rowcount == 0
    assert_caught_up(db)


def test_a_loop_in_a_function_leaves_the_changes(connect, db, table):
    loop = f"DO $$ DECLARE r record; BEGIN FOR r IN {READ} LOOP RAISE 'got'; END LOOP; END $$"
    after_waiting(connect, READ, loop)
    assert consume(db) == [("d", 1, 0, None)]


def test_repeatable_read_fails_if_the_cursor_has_moved(connect, db, table):
    with pytest.raises(errors.SerializationFailure):
        after_waiting(connect, READ, f"BEGIN ISOLATION LEVEL REPEATABLE READ; {READ}")
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    consume(connect())
    with pytest.raises(errors.SerializationFailure):
        consume(db)


def test_a_merge_that_waits_for_its_target_keeps_its_window(connect, db, target):
    db.execute(MERGE)
    db.execute("UPDATE t SET n = 5")
    holder, waiter = connect(), connect()
    holder.execute("BEGIN; UPDATE target SET n = n + 100")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(waiter.execute, MERGE)
        wait_for(lambda: any(waits_for(db, waiter, x) for x in ("advisory", "transactionid")))
        db.execute("UPDATE t SET n = 7")
        holder.execute("COMMIT")
        assert result.result().rowcount == 3
    assert db.execute("SELECT DISTINCT n FROM target").fetchall() == [(105,)]
    db.execute("UPDATE target SET n = n - 100")
    assert_caught_up(db)


def test_crashes_and_a_standby(private_cluster):
    cluster, lake = private_cluster, new_lake(private_cluster)
    db = cluster.connect()
    create(db, "t", lake)
    create(db, "target", lake)
    fill(db)
    with sealed_commit(cluster.connect, MERGE):
        cluster.crash()
    cluster.start()
    with cluster.connect() as db:
        assert consumers(db) == []
        assert_caught_up(db)
        db.execute("UPDATE t SET n = n + 1")
        db.execute("SET synchronous_commit = off")
        db.execute(MERGE)
    cluster.crash()
    cluster.start()
    with cluster.connect() as db:
        assert consume(db) == []
        assert_caught_up(db)

    cluster.stop()
    (cluster.folder / "data" / "standby.signal").touch()
    cluster.start()
    with cluster.connect() as db:
        assert consumers(db) == [("t", "c")]
        with pytest.raises(errors.ReadOnlySqlTransaction, match="during recovery"):
            consume(db)


@pytest.mark.parametrize("version", [6, 8])
@pytest.mark.parametrize("later_commits", [1, 40])
def test_a_late_commit(cluster, db, lake, version, later_commits):
    create(db, "t", lake, f", table_version = {version}")
    fill(db)
    late = LateWrite(cluster, db, lake / "t", "UPDATE late SET n = 9 WHERE id = 1")
    for _ in range(later_commits):
        db.execute("UPDATE t SET n = n + 1 WHERE id = 2")
    assert consume(db) == [FIRST[0], ("i", 2, None, later_commits), FIRST[2]]
    late.complete()
    assert consume(db) == [("u", 1, 0, 9)]
    db.execute("DELETE FROM t WHERE id = 3")
    assert consume(db) == [("d", 3, 0, None)]


def assert_needs_reset(db, expected):
    for _ in range(2):
        with pytest.raises(psycopg.Error) as failure:
            consume(db)
        assert "hudi_consumer_reset" in failure.value.diag.message_hint
    db.execute("CALL hudi_consumer_reset('t', 'c')")
    assert consume(db) == expected


@pytest.mark.parametrize("is_written_again", [False, True])
def test_a_restore_is_an_error(cluster, db, table, is_written_again):
    kept = db.execute("SELECT hudi_latest_instant('t')").fetchone()[0]
    engine = OtherEngine(cluster, table, [(name, pa.int32()) for name in ("id", "n", "p")])
    engine.commit([("4", [(4, 0, 4)])])
    assert len(consume(db)) == 4
    engine.restore(kept)
    if is_written_again:
        db.execute("UPDATE t SET n = 0")
    assert_needs_reset(db, FIRST)


def test_archiving(db, table):
    for _ in range(3):
        db.execute("UPDATE t SET n = n + 1")
    consume(db)
    db.execute("UPDATE t SET n = 0 WHERE id = 1")
    archive(table, keep=2)
    assert consume(db) == [("u", 1, 3, 0)]
    for _ in range(3):
        db.execute("UPDATE t SET n = 0")
    archive(table, keep=1)
    assert_needs_reset(db, FIRST)


def test_another_location_is_an_error(cluster, db, lake, table):
    consume(db)
    db.execute("CREATE TEMP TABLE kept AS SELECT * FROM hudi_consumer_cursors()")
    shutil.copytree(table, lake / "copy")
    cluster.hand_over(lake)
    db.execute("ALTER TABLE t RENAME TO original")
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{lake}/copy')")
    db.execute(
        "INSERT INTO hudi_consumer_dump"
        " SELECT 't', consumer, owner, instant, advanced_at, location, commits FROM kept"
    )
    assert_needs_reset(db, FIRST)


def test_roles(connect, db, table, new_role):
    maker, member, stranger, owner = (connect(user=new_role()) for _ in range(4))
    db.execute(f"GRANT {maker.info.user} TO {member.info.user}; GRANT SELECT ON t TO PUBLIC")
    db.execute(f"GRANT pg_read_server_files TO {owner.info.user}")
    db.execute(f"ALTER TABLE t OWNER TO {owner.info.user}")
    reset, drop = "CALL hudi_consumer_reset('t', 'c')", "CALL hudi_consumer_drop('t', 'c')"

    assert consume(maker) == FIRST
    assert [len(consumers(user)) for user in (maker, member, stranger, owner)] == [1, 1, 0, 1]
    for user, statement in [(stranger, READ), (stranger, reset), (stranger, drop), (owner, READ)]:
        with pytest.raises(errors.InsufficientPrivilege, match="belongs to another role"):
            user.execute(statement)
    for user in (member, owner):
        user.execute(reset)
        assert consume(member) == FIRST
    owner.execute(drop)
    assert consume(stranger) == FIRST
    db.execute("REVOKE SELECT ON t FROM PUBLIC")
    stranger.execute(drop)
    assert consumers(db) == []


@pytest.mark.parametrize(
    "drop", ["DROP TABLE s.u", "DROP SCHEMA s CASCADE", "DROP SERVER hudi2 CASCADE"]
)
def test_consumers_follow_their_table(db, lake, drop):
    db.execute(f"CREATE SERVER hudi2 FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{lake}')")
    db.execute(
        "CREATE FOREIGN TABLE t (id int, n int, p int) SERVER hudi2 OPTIONS (record_key 'id')"
    )
    fill(db)
    assert consume(db) == FIRST
    db.execute("CALL hudi_enable_merge('t')")
    assert consume(db) == []
    db.execute("CREATE SCHEMA s; ALTER TABLE t RENAME TO u; ALTER TABLE u SET SCHEMA s")
    db.execute(f"BEGIN; {drop}; ROLLBACK")
    assert consumers(db) == [("s.u", "c")]
    db.execute(drop)
    assert db.execute("TABLE hudi_internal.consumers").fetchall() == []


def test_the_extension_can_be_dropped_with_consumers(db, table):
    consume(db)
    db.execute("DROP EXTENSION hudi_fdw CASCADE")
    assert db.execute("SELECT to_regclass('t')").fetchone() == (None,)


def test_bad_calls(db, table):
    dumped = "INSERT INTO hudi_consumer_dump (table_name, consumer, commits) VALUES ('t', 'c', "
    for statement, error in [
        ("SELECT hudi_consume_changes('t', NULL)", errors.NullValueNotAllowed),
        ("SELECT hudi_consume_changes(NULL, 'c')", errors.NullValueNotAllowed),
        ("SELECT hudi_consume_changes('t', '')", errors.InvalidName),
        ("SELECT hudi_consume_changes('t', repeat('c', 64))", errors.NameTooLong),
        ("SELECT hudi_consume_changes('absent', 'c')", errors.UndefinedTable),
        ("SELECT hudi_consume_changes('pg_class', 'c')", errors.WrongObjectType),
        ("CALL hudi_consumer_drop('t', 'c')", errors.UndefinedObject),
        ("CALL hudi_consumer_reset('t', 'c')", errors.UndefinedObject),
        ("CALL hudi_consumer_reset(NULL, 'c')", errors.NullValueNotAllowed),
        ("CALL hudi_consumer_reset('pg_class', 'c')", errors.WrongObjectType),
        (f"SET TRANSACTION READ ONLY; {READ}", errors.ReadOnlySqlTransaction),
        (dumped + "'2;;20260101000000000;')", errors.InvalidTextRepresentation),
        (dumped + "'1;;x;')", errors.InvalidTextRepresentation),
        (dumped + "'1;;20260101000000000;')", errors.NotNullViolation),
    ]:
        with pytest.raises(error):
            db.execute(statement)
    assert consumers(db) == []


def test_a_consumer_outlives_its_role(db, table, new_role):
    role = new_role()
    db.execute(f"GRANT SELECT ON t TO PUBLIC; SET ROLE {role}; {READ}; RESET ROLE")
    db.execute(f"DROP ROLE {role}")
    assert db.execute("SELECT owner FROM hudi_consumers").fetchall() == [(None,)]
    db.execute("CALL hudi_consumer_drop('t', 'c')")
    assert consumers(db) == []


def test_restoring_a_consumer_that_does_not_fit(connect, db, table, new_role):
    user, warnings = connect(user=new_role()), []
    user.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    dumped = "INSERT INTO hudi_consumer_dump VALUES ('absent', 'c', NULL), ('t', 'c', 'postgres')"
    with pytest.raises(errors.InsufficientPrivilege):
        user.execute(dumped)
    db.execute("GRANT SELECT ON t TO PUBLIC")
    user.execute(dumped)
    assert "skipping" in warnings[-2]
    assert "now belongs" in warnings[-1]
    assert db.execute("SELECT owner FROM hudi_consumers").fetchall() == [(user.info.user,)]
    with pytest.raises(errors.DuplicateObject):
        user.execute(dumped)
