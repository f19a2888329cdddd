"""Writers that overlap, where a heap has no answer: large transactions, DDL and other engines."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from psycopg.errors import LockNotAvailable, SerializationFailure

from foreign_writer import ForeignWrite
from other_engine import OtherEngine
from service_steps import send
from waiting import sealed_commit, sqlstate_of, wait_for, waits_for

FEW_LOCKS = "BEGIN; SET LOCAL hudi_fdw.max_key_locks = 2"
LOGS = "table_type = 'mor', table_version = 9"


def create(db, lake, options=""):
    options = ", ".join(filter(None, [f"location = '{lake}/t', partition_by = 'p'", options]))
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, n int, p int) USING hudi WITH ({options})")
    db.execute("INSERT INTO t SELECT i, 0, i % 3 FROM generate_series(1, 9) i")
    return lake / "t"


def changed(db):
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    rows = db.execute("SELECT id, n FROM t").fetchall()
    assert len(rows) == len(dict(rows))
    return {key: n for key, n in rows if n != 0}


def add(keys, n=1):
    return f"UPDATE t SET n = n + {n} WHERE id IN ({keys})"


def assert_waits(session, statement):
    session.execute("SET lock_timeout = '20ms'")
    with pytest.raises(LockNotAvailable):
        session.execute(statement)
    session.execute("RESET lock_timeout")


def test_a_large_transaction_takes_the_table_until_it_rolls_back(db, connect, lake):
    create(db, lake)
    large = connect()
    large.execute(f"{FEW_LOCKS}; {add(1)}; SAVEPOINT s; {add('2, 3, 4')}")
    assert_waits(db, add(9))
    large.execute("ROLLBACK TO s")
    db.execute(add("2, 9", 10))
    assert_waits(db, add(1))
    large.execute(f"{add(2)}; COMMIT")
    assert changed(db) == {1: 1, 2: 11, 9: 10}


@pytest.mark.parametrize("options", ["", LOGS])
def test_a_large_transaction_leaves_others_the_keys_that_they_have(db, connect, lake, options):
    create(db, lake, options)
    small, large = connect(), connect()
    small.execute(f"BEGIN; {add(1, 10)}; INSERT INTO t VALUES (20, 10, 0)")
    large.execute(f"{FEW_LOCKS}; {add('2, 3, 4, 5')}")
    assert_waits(db, add(9))
    small.execute(add(1, 10))
    send(large, add(1) + "; INSERT INTO t VALUES (20, 0, 0) ON CONFLICT (id) DO UPDATE SET n = 7")
    wait_for(lambda: waits_for(db, large, "transactionid"))
    small.execute("COMMIT")
    assert sqlstate_of(large) is None

    # The large one has not locked this key by itself, and the waiter must still see its change.
    send(small, "INSERT INTO t VALUES (5, 0, 2) ON CONFLICT (id) DO UPDATE SET n = t.n + 10")
    wait_for(lambda: waits_for(db, small, "transactionid"))
    large.execute("COMMIT")
    assert sqlstate_of(small) is None
    assert changed(db) == {1: 21, 2: 1, 3: 1, 4: 1, 5: 11, 20: 7}


def test_two_large_transactions_do_not_deadlock(db, connect, lake):
    create(db, lake)
    first, second = connect(), connect()
    first.execute(f"{FEW_LOCKS}; {add(1)}")
    second.execute(f"{FEW_LOCKS}; {add(5, 2)}")
    first.execute(add("2, 3, 4"))
    send(second, add("6, 7, 8", 2) + "; COMMIT")
    wait_for(lambda: waits_for(db, second, "transactionid"))
    first.execute("COMMIT")
    assert sqlstate_of(second) is None
    assert changed(db) == {1: 1, 2: 1, 3: 1, 4: 1, 5: 2, 6: 2, 7: 2, 8: 2}


def test_more_keys_than_the_server_has_room_for(db, connect, lake):
    create(db, lake)
    sessions = [connect() for _ in range(5)]
    load = "INSERT INTO t SELECT i * 10 + {}, 1, 0 FROM generate_series(1, 60000) i"
    for number, session in enumerate(sessions):
        session.execute(f"SET hudi_fdw.max_key_locks = 65536; BEGIN; {add(number + 1)}")
    may_commit = Event()

    def load_and_commit(number):
        sessions[number].execute(load.format(number))
        may_commit.wait()
        sessions[number].execute("COMMIT")

    with ThreadPoolExecutor(len(sessions)) as threads:
        loads = threads.map(load_and_commit, range(len(sessions)))
        try:
            # Only a session that has run out of room, and taken the rest, can hold up another.
            wait_for(lambda: any(waits_for(db, session, "transactionid") for session in sessions))
        finally:
            may_commit.set()
        list(loads)
    assert db.execute("SELECT count(*), sum(n) FROM t").fetchone() == (300009, 300005)


def test_a_partition_is_dropped_only_by_the_sole_writer(db, connect, lake):
    create(db, lake)
    other = connect()
    other.execute("BEGIN; INSERT INTO t VALUES (30, 1, 0)")
    assert db.execute("DELETE FROM t WHERE p = 0").rowcount == 3
    other.execute("COMMIT")
    db.execute("BEGIN; DELETE FROM t WHERE p = 1")
    assert_waits(other, "INSERT INTO t VALUES (31, 1, 1)")
    db.execute("COMMIT")
    actions = db.execute("SELECT action FROM hudi_timeline('t') ORDER BY instant").fetchall()
    assert actions[1:] == [("commit",), ("commit",), ("replacecommit",)]
    assert sorted(db.execute("SELECT id FROM t")) == [(2,), (5,), (8,), (30,)]


@pytest.mark.parametrize("statement", ["TRUNCATE twin", "ALTER TABLE twin ADD s text"])
def test_ddl_through_another_relation_waits_for_the_writers(db, connect, lake, statement):
    location = create(db, lake)
    db.execute(f"CREATE TABLE twin () USING hudi WITH (location = '{location}')")
    writer = connect()
    writer.execute(f"BEGIN; {add(1)}")
    assert_waits(db, statement)
    writer.execute("COMMIT")
    assert changed(db) == {1: 1}


def test_ddl_after_a_write_keeps_what_others_have_committed_meanwhile(db, connect, lake):
    create(db, lake)
    writer = connect()
    writer.execute(f"BEGIN; {add(1)}")
    db.execute(add(4, 2))
    writer.execute("ALTER TABLE t ADD s text DEFAULT 'x'; COMMIT")
    assert changed(db) == {1: 1, 4: 2}
    assert db.execute("SELECT count(s) FROM t").fetchone() == (9,)


def test_databases_share_the_locks_on_keys(cluster, database, db, lake):
    location = create(db, lake)
    db.execute(f"CREATE DATABASE {database}_other")
    with cluster.connect(f"{database}_other") as other:
        other.execute("CREATE EXTENSION hudi_fdw")
        other.execute(f"CREATE TABLE t () USING hudi WITH (location = '{location}')")
        db.execute(f"BEGIN; {add(1)}")
        other.execute(add(4, 2))
        assert_waits(other, add(1))
        db.execute("COMMIT")
        other.execute(add(1))
    db.execute(f"DROP DATABASE {database}_other WITH (FORCE)")
    assert changed(db) == {1: 2, 4: 2}


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        (add(4, 5), None),
        (add(1, 5), "changed one of the rows"),
        ("DELETE FROM t WHERE id = 1", "changed one of the rows"),
        ("INSERT INTO t VALUES (20, 5, 1)", "same key"),
        ("INSERT INTO t VALUES (21, 5, 1)", "same key"),
        ("ALTER TABLE t ADD s text", "changed the schema"),
    ],
)
def test_rows_are_compared_after_another_engine_and_another_session(
    cluster, db, connect, lake, theirs, cause, level
):
    location = create(db, lake)
    writer = connect()
    writer.execute(f"BEGIN ISOLATION LEVEL {level}; {add(1)}")
    writer.execute("INSERT INTO t VALUES (20, 1, 0), (21, 1, 0)")
    writer.execute("SAVEPOINT s; DELETE FROM t WHERE id = 21")
    ForeignWrite(cluster, connect(), location, theirs).complete()
    db.execute("INSERT INTO t VALUES (30, 2, 2)")
    rest = "INSERT INTO t VALUES (30, 0, 2) ON CONFLICT DO NOTHING"
    if cause is not None:
        with pytest.raises(SerializationFailure, match=cause):
            writer.execute(rest)
        writer.execute("ROLLBACK")
        assert changed(db).get(1) != 1
        return
    try:
        writer.execute(rest)
    except SerializationFailure:
        assert level == "REPEATABLE READ"
    writer.execute("ROLLBACK TO s")
    assert writer.execute("SELECT sum(n) FROM t WHERE id IN (1, 20, 21)").fetchone() == (3,)
    writer.execute("COMMIT")
    assert changed(db) == {1: 1, 4: 5, 20: 1, 21: 1, 30: 2}


def test_a_restore_by_another_engine_fails_a_writer_of_any_row(cluster, db, connect, lake):
    location = create(db, lake)
    (saved,) = db.execute("SELECT instant FROM hudi_timeline('t')").fetchone()
    db.execute(add(2))
    writer = connect()
    writer.execute(f"BEGIN; {add(1)}")
    OtherEngine(cluster, location, []).restore(saved)
    with pytest.raises(SerializationFailure, match="restored"):
        writer.execute("COMMIT")
    assert db.execute("SELECT sum(n) FROM t").fetchone() == (0,)


@pytest.mark.parametrize("options", ["", LOGS, f"{LOGS}, buckets = 2"])
def test_a_statement_keeps_its_rows_when_its_trigger_moves_the_changes_on(
    db, connect, lake, options
):
    create(db, lake, options)
    db.execute("INSERT INTO t VALUES (10, 0, 1), (13, 0, 1)")
    db.execute(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " PERFORM pg_advisory_xact_lock(NEW.id); PERFORM count(*) FROM t; RETURN NEW; END $$;"
        " CREATE TRIGGER pause BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION pause()"
    )
    writer = connect()
    db.execute("SELECT pg_advisory_lock(10)")
    send(writer, add("4, 10, 13"))
    wait_for(lambda: waits_for(db, writer, "advisory"))
    db.execute("DELETE FROM t WHERE id IN (1, 7)")
    db.execute("CALL hudi_compact('t')" if "buckets" in options else "CALL hudi_cluster('t', 'id')")
    db.execute("CALL hudi_reindex('t')" if "buckets" not in options else "SELECT")
    db.execute("SELECT pg_advisory_unlock(10)")
    assert sqlstate_of(writer) is None
    assert changed(db) == {4: 1, 10: 1, 13: 1}


@pytest.mark.parametrize("options", ["", "table_type = 'mor'", LOGS])
def test_a_commit_that_is_cancelled_in_line_leaves_nothing(db, connect, lake, options):
    location = create(db, lake, options)
    second, third = connect(), connect()
    with sealed_commit(connect, add(1)) as first:
        for session, key in ((second, 4), (third, 7)):
            send(session, add(key))
            wait_for(lambda session=session: waits_for(db, session, "advisory"))
        second.cancel()
        assert sqlstate_of(second) == "57014"
    assert (sqlstate_of(first), sqlstate_of(third)) == (None, None)
    assert changed(db) == {1: 1, 7: 1}
    assert not list(location.glob(".hoodie/.hudi_fdw/pending/*"))
    assert db.execute("SELECT DISTINCT state FROM hudi_timeline('t')").fetchall() == [
        ("completed",)
    ]


def test_a_base_file_is_later_than_the_completion_of_the_logs_that_it_folds_in(db, connect, lake):
    """Or Hudi would merge them into it again. Moving a row out of a group rewrites the group."""
    location = create(db, lake, LOGS)
    second, third = connect(), connect()
    with sealed_commit(connect, add(1)) as first:
        send(second, "UPDATE t SET p = 2, n = 2 WHERE id = 4")
        wait_for(lambda: waits_for(db, second, "advisory"))
        send(third, add(7, 3))
        wait_for(lambda: waits_for(db, third, "advisory"))
    assert [sqlstate_of(session) for session in (first, second, third)] == [None] * 3
    assert changed(db) == {1: 1, 4: 2, 7: 3}
    commits = sorted(path.stem.split("_") for path in location.glob(".hoodie/timeline/*_*commit"))
    _, (_, logged), (rewritten, second_done), (_, third_done) = commits
    assert list(location.glob(f"p=1/*_{rewritten}.parquet"))
    assert logged < rewritten < second_done < third_done


def test_a_crash_in_a_line_of_commits_keeps_those_that_were_acknowledged(private_cluster):
    db = private_cluster.connect()
    location = create(db, private_cluster.new_folder(), LOGS)
    with sealed_commit(private_cluster.connect, add(1)) as first:
        second = private_cluster.connect()
        send(second, add(4))
        wait_for(lambda: waits_for(db, second, "advisory"))
    assert (sqlstate_of(first), sqlstate_of(second)) == (None, None)

    # The first may not have removed its folder yet when the second commits, so its intent stays.
    assert db.execute("SELECT count(*) FROM hudi_internal.commit_intents").fetchone() == (2,)
    with sealed_commit(private_cluster.connect, add(7)):
        send(second, add(2))
        wait_for(lambda: len(list(location.glob(".hoodie/timeline/*.inflight"))) == 5)
        private_cluster.crash()
    private_cluster.start()
    with private_cluster.connect() as db:
        db.execute(add(3))
        assert changed(db) == {1: 1, 3: 1, 4: 1}
        assert db.execute("SELECT count(*) FROM hudi_internal.commit_intents").fetchone() == (1,)
