"""A savepoint keeps a version, and a restore goes back to it."""

import random

import pytest
from psycopg import errors

from cleaning import clean, data_files, live_files
from judges import assert_readers_agree
from other_engine import new_instant
from test_clean import undeletable
from twinned import Twinned, each_kind
from waiting import sqlstate_of, wait_for, waits_for


def save(table):
    table.db.execute("CALL hudi_savepoint('t')")
    instant = table.instants("savepoint")[-1]
    table.db.execute(f"CREATE TABLE heap_{instant} AS TABLE heap")
    return instant


def restore_heap(table, instant):
    table.db.execute(f"TRUNCATE heap; INSERT INTO heap TABLE heap_{instant}")


def restore(table, instant):
    table.db.execute(f"CALL hudi_restore('t', '{instant}')")
    restore_heap(table, instant)


def consume(db, name):
    return db.execute(f"SELECT count(*) FROM hudi_consume_changes('t', '{name}')").fetchone()[0]


def assert_restored(table, saved):
    table.assert_sound()
    assert table.instants()[-1] == saved
    states = table.db.execute("SELECT DISTINCT state FROM hudi_timeline('t')").fetchall()
    assert states == [("completed",)]
    assert all(path.name.split("_")[-1][:17] <= saved for path in data_files(table.location))


@each_kind
def test_a_restore_gives_the_saved_rows_after_cleaning(db, connect, lake, kind, version):
    table = Twinned(db, lake, kind, version)
    rng = random.Random(version)
    for _ in range(2):
        table.churn(rng, 8)
        clean(db)
        saved = save(table)
        files = live_files(db, table.location)
        table.churn(rng, 8)
        table.write("TRUNCATE {}")
        table.write("INSERT INTO {} VALUES (1, 1, 9)")
        table.update(2, key=1)
        clean(db)
        restore(table, saved)
        assert_restored(table, saved)
        assert live_files(db, table.location) == files
        assert not (table.location / "p=9").exists()
        table.assert_sound(connect())
        if kind == "cow":
            assert_readers_agree(db, "t", table.location, "heap")
        with pytest.raises(errors.UniqueViolation):
            db.execute(f"INSERT INTO t VALUES ({table.rows()[0][0]}, 0, 0)")
        table.churn(rng, 4)
        db.execute(f"CALL hudi_savepoint_drop('t', '{saved}')")
        clean(db)
        assert saved not in table.instants("%")
        table.assert_sound(connect())


@pytest.mark.parametrize("version", [6, 9])
@pytest.mark.parametrize("earlier", [0, 3])
def test_a_savepoint_on_the_first_commit_hides_no_history(db, lake, version, earlier):
    table = Twinned(db, lake, version=version, options="retain_commits = 1")
    table.update(earlier)
    clean(db)
    saved = save(table)
    assert table.instants() == [saved]
    consume(db, "reader")
    table.update(2)
    assert consume(db, "reader") == 1
    changes = db.execute(f"SELECT FROM hudi_table_changes('t', 'cdc', '{saved}')")
    assert changes.rowcount == 2
    restore(table, saved)
    assert_restored(table, saved)


def test_consumers_get_differences_or_an_error(db, lake):
    table = Twinned(db, lake)
    consume(db, "early")
    table.update()
    saved = save(table)
    table.update(key=1)
    consume(db, "late")
    restore(table, saved)
    assert consume(db, "early") == 1
    for _ in range(2):
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="restored"):
            consume(db, "late")
        table.update(key=2)


def test_it_waits_for_readers_and_writers(db, connect, lake):
    table = Twinned(db, lake)
    saved = save(table)
    table.update()
    user, restorer = connect(), connect()
    user.execute("BEGIN; DECLARE rows CURSOR FOR TABLE t")
    restorer.pgconn.send_query(f"CALL hudi_restore('t', '{saved}')".encode())
    wait_for(lambda: waits_for(db, restorer, "relation"))
    assert sorted(user.execute("FETCH ALL rows")) == table.rows()
    user.execute("UPDATE t SET n = 7; COMMIT")
    assert sqlstate_of(restorer) is None
    restore_heap(table, saved)
    assert_restored(table, saved)


@each_kind
def test_the_next_writer_finishes_an_interrupted_restore(db, connect, lake, kind, version):
    table = Twinned(db, lake, kind, version)
    saved = save(table)
    table.write("UPDATE {} SET n = 5")
    table.update(2)
    with undeletable(table.location / "p=1"), pytest.raises(errors.InsufficientPrivilege):
        restore(table, saved)
    restore_heap(table, saved)
    table.assert_sound(connect())
    db.execute("DELETE FROM t WHERE id = 99")
    assert_restored(table, saved)


@pytest.mark.parametrize("has_plan", [False, True])
def test_a_crash_leaves_the_old_version_or_the_saved_one(private_cluster, has_plan):
    with private_cluster.connect() as db:
        table = Twinned(db, private_cluster.new_folder())
        saved = save(table)
        table.update(3)
        files = {path: path.read_bytes() for path in table.timeline.glob("2*")}
        with undeletable(table.location / "p=0"), pytest.raises(errors.InsufficientPrivilege):
            restore(table, saved)

        # Back to just before the plan was published, or just after.
        for path in files:
            path.write_bytes(files[path])
        for path in table.timeline.glob("*.restore.inflight" if has_plan else "*.restore.*"):
            path.unlink()
        if has_plan:
            restore_heap(table, saved)
        table.assert_sound()
        private_cluster.crash()
        db.close()
    private_cluster.start()
    wait_for(lambda: not list(table.location.rglob("restorer.*")))
    with private_cluster.connect() as table.db:
        assert_restored(table, saved if has_plan else table.instants()[3])


def test_unfinished_writes_are_undone_unless_they_live(db, cluster, lake):
    table = Twinned(db, lake)
    saved = save(table)
    instant = new_instant()
    heartbeat = table.location / ".hoodie/.heartbeat" / instant
    for path in (table.timeline / f"{instant}.commit.requested", heartbeat):
        path.touch()
    with pytest.raises(errors.LockNotAvailable, match="under way"):
        restore(table, saved)
    heartbeat.unlink()
    restore(table, saved)
    assert_restored(table, saved)


def test_changed_columns_and_later_savepoints_are_refused(db, lake):
    table = Twinned(db, lake)
    saved = save(table)
    table.write("ALTER TABLE {} ADD COLUMN extra int")
    later = save(table)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=f"later savepoint at {later}"):
        restore(table, saved)
    db.execute(f"CALL hudi_savepoint_drop('t', '{later}')")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match='column "extra"'):
        restore(table, saved)
    table.write("ALTER TABLE {} DROP COLUMN extra")
    restore(table, saved)
    assert_restored(table, saved)


def test_bad_calls_change_nothing(db, connect, new_role, lake):
    table = Twinned(db, lake)
    table.update(4)
    cleaned, kept = table.instants()[0], table.instants()[-2]
    db.execute("SET hudi_fdw.archive_keep_commits = 100")
    clean(db)
    for _ in range(2):
        db.execute(f"CALL hudi_savepoint('t', '{kept}')")
    db.execute(f"CREATE TABLE empty (id int) USING hudi WITH (location = '{lake}/empty')")
    for call, error, words in [
        ("hudi_savepoint('empty')", errors.ObjectNotInPrerequisiteState, "no commit"),
        (f"hudi_savepoint('t', '{cleaned}')", errors.ObjectNotInPrerequisiteState, "cleaned"),
        ("hudi_savepoint('t', '20200101000000000')", errors.InvalidParameterValue, "no completed"),
        ("hudi_savepoint('t', 'yesterday')", errors.InvalidParameterValue, "invalid instant"),
        ("hudi_savepoint('heap')", errors.WrongObjectType, "heap"),
        ("hudi_restore('t', NULL)", errors.NullValueNotAllowed, "instant"),
        (f"hudi_restore(NULL, '{kept}')", errors.NullValueNotAllowed, "table"),
        (f"hudi_restore('t', '{cleaned}')", errors.InvalidParameterValue, "no savepoint"),
        (f"hudi_savepoint_drop('t', '{cleaned}')", errors.InvalidParameterValue, "no savepoint"),
        (f"hudi_restore('t', '{kept}'); SELECT", errors.ActiveSqlTransaction, "transaction block"),
    ]:
        with pytest.raises(error, match=words):
            db.execute(f"CALL {call}")
    stranger = connect(user=new_role())
    for procedure in ("hudi_savepoint", "hudi_savepoint_drop", "hudi_restore"):
        with pytest.raises(errors.InsufficientPrivilege):
            stranger.execute(f"CALL {procedure}('t', '{kept}')")
    assert table.instants("savepoint") == [kept]
    table.assert_sound()


@pytest.mark.parametrize("version", [6, 9])
@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("is_planned_first", [False, True])
def test_a_compaction_across_the_savepoint(db, lake, version, is_finished, is_planned_first):
    table = Twinned(db, lake, "mor", version)
    table.write("UPDATE {} SET n = 1")
    saved = None if is_planned_first else save(table)
    with undeletable(table.location / "p=1"), pytest.raises(errors.InsufficientPrivilege):
        db.execute("CALL hudi_compact('t')")
    table.write("UPDATE {} SET n = 2 WHERE id < 9")
    saved = saved or save(table)
    table.write("UPDATE {} SET n = 3 WHERE id < 5")
    if is_finished:
        db.execute("CALL hudi_compact('t')")
        table.update(3)
    clean(db)
    restore(table, saved)
    table.assert_sound()
    assert len(table.instants("compaction")) == (is_planned_first and not is_finished)
    db.execute("CALL hudi_compact('t')")
    table.update()
    table.assert_sound()


def test_a_savepoint_on_the_first_commit_before_a_service(db, lake):
    table = Twinned(db, lake, "mor", options="retain_commits = 1")
    table.update(2)
    clean(db)
    saved = save(table)
    consume(db, "reader")
    db.execute("CALL hudi_compact('t')")
    table.update()
    assert table.instants()[0] == saved
    assert consume(db, "reader") == 1
    restore(table, saved)
    assert_restored(table, saved)


def test_a_savepoint_that_spark_has_archived_past_is_refused(db, lake):
    table = Twinned(db, lake)
    saved = save(table)
    table.update(3, key=1)
    table.update()
    for instant in table.instants()[1:-1]:
        for path in table.timeline.glob(f"{instant}.*"):
            path.unlink()
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="archived"):
        restore(table, saved)
    table.assert_sound()


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_reader_of_another_relation_gets_an_error_and_no_other_rows(db, connect, lake, kind):
    table = Twinned(db, lake, kind)
    db.execute(f"CREATE TABLE other () USING hudi WITH (location = '{table.location}')")
    saved = save(table)
    table.update()
    reader = connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM other WHERE p = 1")
    restore(table, saved)
    with pytest.raises((errors.UndefinedFile, errors.SerializationFailure)):
        table.rows("other", reader)
    reader.execute("ROLLBACK")
    assert table.rows("other", reader) == table.rows()
