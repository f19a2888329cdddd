"""A transaction is atomic across heap and Hudi tables, wherever a crash or a failure stops it."""

import json
import os
import shutil
import signal

import psycopg
import pytest
from hudi import HudiTable

from foreign_writer import ForeignWrite
from waiting import wait_for, waits_for

WRITE = """
    INSERT INTO heap VALUES (2);
    INSERT INTO a VALUES (1, 'new'), (2, 'new') ON CONFLICT (id) DO UPDATE SET s = excluded.s;
    TRUNCATE b;
    INSERT INTO b VALUES (2, 'new');
"""
BEFORE = {"heap": [(1,)], "a": [(1, "old")], "b": [(1, "old")]}
AFTER = {"heap": [(1,), (2,)], "a": [(1, "new"), (2, "new")], "b": [(2, "new")]}


def create_tables(db, lake):
    db.execute("CREATE TABLE heap (id int); INSERT INTO heap VALUES (1)")
    for name, version in [("a", 6), ("b", 9)]:
        db.execute(
            f"CREATE TABLE {name} (id int PRIMARY KEY, s text)"
            f" USING hudi WITH (location = '{lake}/{name}', table_version = {version})"
        )
        db.execute(f"INSERT INTO {name} VALUES (1, 'old')")


def contents(db):
    return {name: sorted(db.execute(f"TABLE {name}")) for name in BEFORE}


def rows_for_other_engines(folder):
    batches = HudiTable(str(folder)).read()
    return sorted((row["id"], row["s"]) for batch in batches for row in batch.to_pylist())


def files(lake):
    return {path for path in lake.rglob("*") if path.is_file()}


def unfinished(lake):
    return list(lake.glob("*/.hoodie/.hudi_fdw/pending/*"))


def assert_sound(db, lake, expected):
    assert contents(db) == expected
    for name in "ab":
        assert db.execute("SELECT * FROM hudi_check(%s)", [name]).fetchall() == []
        assert rows_for_other_engines(lake / name) == expected[name]


def stop_before_commit_record(cluster):
    """Returns a session that has prepared a Hudi commit and waits to record its intent."""
    blocker, writer = cluster.connect(), cluster.connect()
    blocker.execute("BEGIN; LOCK hudi_internal.commit_intents IN SHARE MODE")
    writer.pgconn.send_query(WRITE.encode())
    with cluster.connect() as observer:
        wait_for(lambda: waits_for(observer, writer, "relation"))
    return blocker, writer


def stop_before_publishing(cluster, seen=BEFORE["a"]):
    """Returns a session whose commit record is durable, and that waits for a standby."""
    with cluster.connect() as admin:
        admin.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        cluster.restart()
    writer = cluster.connect()
    writer.pgconn.send_query(WRITE.encode())
    with cluster.connect() as admin:
        wait_for(lambda: waits_for(admin, writer, "SyncRep"))
        assert sorted(admin.execute("TABLE a")) == seen
        admin.execute("ALTER SYSTEM RESET synchronous_standby_names")
    return writer


@pytest.fixture
def crash_lake(private_cluster):
    lake = private_cluster.new_folder()
    with private_cluster.connect() as db:
        create_tables(db, lake)
    return lake


def test_the_worker_rolls_back_a_commit_that_postgresql_never_made(private_cluster, crash_lake):
    before = files(crash_lake)
    blocker, writer = stop_before_commit_record(private_cluster)
    assert files(crash_lake) > before
    private_cluster.crash()
    blocker.close()
    writer.close()
    private_cluster.start()
    wait_for(lambda: not unfinished(crash_lake))
    assert files(crash_lake) == before
    with private_cluster.connect() as db:
        assert_sound(db, crash_lake, BEFORE)


def test_the_worker_publishes_a_commit_that_postgresql_made(private_cluster, crash_lake):
    writer = stop_before_publishing(private_cluster)
    private_cluster.crash()
    writer.close()
    assert len(unfinished(crash_lake)) == len(list(crash_lake.glob("*/.hoodie/lock"))) == 2
    assert rows_for_other_engines(crash_lake / "a") == BEFORE["a"]
    private_cluster.start()
    wait_for(lambda: not unfinished(crash_lake))
    with private_cluster.connect() as db:
        assert_sound(db, crash_lake, AFTER)
    assert not [*crash_lake.glob("*/.hoodie/lock"), *crash_lake.glob("*/.hoodie/.heartbeat/*")]


def test_the_worker_runs_again_when_one_backend_is_killed(private_cluster, crash_lake):
    before = files(crash_lake)
    blocker, writer = stop_before_commit_record(private_cluster)
    os.kill(writer.info.backend_pid, signal.SIGKILL)
    blocker.close()
    writer.close()
    wait_for(lambda: not unfinished(crash_lake))
    assert files(crash_lake) == before


def unpublish(cluster, lake):
    """Puts table a back to the moment between PostgreSQL's commit and the publication."""
    completed = max((lake / "a/.hoodie").glob("*.commit"))
    owner = json.loads(completed.read_text())["extraMetadata"]["hudi_fdw.owner"]
    folder = lake / f"a/.hoodie/.hudi_fdw/pending/v1.{completed.name}.{owner}"
    folder.mkdir()
    completed.rename(folder / "metadata")
    cluster.hand_over(lake)
    return completed, folder


def test_an_unpublished_commit_is_read_and_the_next_writer_publishes_it(db, cluster, lake):
    create_tables(db, lake)
    db.execute(WRITE)
    completed, folder = unpublish(cluster, lake)

    assert contents(db) == AFTER
    assert db.execute("SELECT s FROM a WHERE id = 2").fetchall() == [("new",)]
    assert unfinished(lake) == [folder]
    db.execute("DELETE FROM a WHERE false")
    assert completed.exists()
    assert_sound(db, lake, AFTER)


def test_an_unpublished_commit_does_not_pass_for_a_restore(db, connect, cluster, lake):
    create_tables(db, lake)
    late = connect()
    late.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.execute("INSERT INTO a VALUES (2, 'new')")
    unpublish(cluster, lake)
    late.execute("UPDATE a SET s = 'late' WHERE id = 1")
    assert late.execute("TABLE a").fetchall() == [(1, "late")]
    late.execute("COMMIT")
    assert sorted(db.execute("TABLE a")) == [(1, "late"), (2, "new")]


def test_a_commit_that_another_engine_undid_is_reported(private_cluster, crash_lake):
    writer = stop_before_publishing(private_cluster)
    private_cluster.crash()
    writer.close()
    max((crash_lake / "a").glob("*.parquet"), key=lambda path: path.name[-25:]).unlink()
    private_cluster.start()
    with private_cluster.connect() as db:
        with pytest.raises(psycopg.errors.DataCorrupted, match="cannot be published"):
            db.execute("DELETE FROM a")
        wait_for(lambda: len(unfinished(crash_lake)) == 1)
        assert rows_for_other_engines(crash_lake / "b") == AFTER["b"]


@pytest.mark.parametrize("their_key", [1, 3])
def test_rolling_forward_checks_what_was_committed_once_the_lock_had_expired(
    private_cluster, crash_lake, their_key
):
    location = crash_lake / "a"
    with private_cluster.connect() as db:
        db.execute("DROP TABLE a")
        shutil.rmtree(location, ignore_errors=True)
        db.execute(
            "CREATE TABLE a (id int PRIMARY KEY, s text)"
            f" USING hudi WITH (location = '{location}', partition_by = 'id')"
        )
        db.execute("INSERT INTO a VALUES (1, 'old'), (3, 'old')")
        changed = f"UPDATE t SET s = 'theirs' WHERE id = {their_key}"
        theirs = ForeignWrite(private_cluster, db, location, changed).begin()
    writer = stop_before_publishing(private_cluster, seen=[(1, "old"), (3, "old")])
    private_cluster.crash()
    writer.close()
    (location / ".hoodie/lock").unlink()
    theirs.complete()
    private_cluster.start()
    with private_cluster.connect() as db:
        if their_key == 1:
            with pytest.raises(psycopg.errors.DataCorrupted, match="has also changed file group"):
                db.execute("DELETE FROM a WHERE false")
            assert rows_for_other_engines(location) == [(1, "theirs"), (3, "old")]
        else:
            db.execute("DELETE FROM a WHERE false")
            assert rows_for_other_engines(location) == [*AFTER["a"], (3, "theirs")]
    assert not (location / ".hoodie/lock").exists()


def test_a_commit_that_another_engine_rolled_back_can_be_given_up(private_cluster, crash_lake):
    writer = stop_before_publishing(private_cluster)
    private_cluster.crash()
    writer.close()
    location = crash_lake / "a"
    instant = max(location.glob(".hoodie/*.inflight")).stem
    for path in [*location.glob(f"*_{instant}.parquet"), *location.glob(f".hoodie/{instant}.*")]:
        path.unlink()
    private_cluster.start()
    with private_cluster.connect() as db:
        for statement in ("TABLE a", "DELETE FROM a"):
            with pytest.raises(psycopg.errors.DataCorrupted, match="has rolled it back"):
                db.execute(statement)
        wait_for(lambda: len(unfinished(crash_lake)) == 1)
        shutil.rmtree(*unfinished(crash_lake))
        (location / f".hoodie/{int(instant) + 1}.rollback").touch()
        db.execute("INSERT INTO a VALUES (3, 'later')")
        assert sorted(db.execute("TABLE a")) == [(1, "old"), (3, "later")]


def test_a_failure_in_one_table_undoes_the_others(db, cluster, lake):
    create_tables(db, lake)
    before = files(lake)
    for broken in "ab":
        (lake / broken).chmod(0o555)
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=f"{lake}/{broken}"):
            db.execute(WRITE)
        (lake / broken).chmod(0o755)
        assert files(lake) == before
        assert not unfinished(lake)
    assert_sound(db, lake, BEFORE)


def test_a_cancelled_commit_leaves_nothing(private_cluster, crash_lake):
    before = files(crash_lake)
    blocker, writer = stop_before_commit_record(private_cluster)
    writer.cancel_safe()
    *_, last = iter(writer.pgconn.get_result, None)
    assert last.error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"57014"
    assert files(crash_lake) == before
    blocker.close()
    assert_sound(writer, crash_lake, BEFORE)
    writer.close()


def test_another_databases_unfinished_commit_is_left_alone(db, cluster, lake):
    create_tables(db, lake)
    folder = lake / "a/.hoodie/.hudi_fdw/pending/v1.20990101000000000.commit.1-1-1"
    folder.mkdir()
    cluster.hand_over(lake)
    with pytest.raises(psycopg.errors.ObjectInUse, match="another server"):
        db.execute(WRITE)
    assert contents(db) == BEFORE
    assert folder.exists()


def test_a_commit_by_another_cluster_meanwhile_is_a_conflict(db, cluster, lake, private_cluster):
    create_tables(db, lake)
    db.execute(f"BEGIN; {WRITE}")
    with private_cluster.connect() as other:
        other.execute(f"CREATE TABLE a () USING hudi WITH (location = '{lake}/a')")
        other.execute("INSERT INTO a VALUES (2, 'theirs')")
    with pytest.raises(psycopg.errors.SerializationFailure):
        db.execute("COMMIT")
    assert_sound(db, lake, {**BEFORE, "a": [(1, "old"), (2, "theirs")]})
    db.execute(WRITE)
    assert_sound(db, lake, AFTER)


def test_prepare_transaction_is_refused(db, lake):
    create_tables(db, lake)
    db.execute(f"BEGIN; {WRITE}")
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        db.execute("PREPARE TRANSACTION 'p'")
    assert_sound(db, lake, BEFORE)


def test_a_folder_from_an_older_backup_than_the_database_is_reported(db, cluster, lake):
    create_tables(db, lake)
    shutil.copytree(lake / "a", lake / "backup")
    db.execute(WRITE)
    shutil.rmtree(lake / "a")
    (lake / "backup").rename(lake / "a")
    cluster.hand_over(lake)
    for statement in ("TABLE a", "INSERT INTO a VALUES (3)"):
        with pytest.raises(psycopg.errors.DataCorrupted, match="lacks commit"):
            db.execute(statement)
    db.execute(f"DROP TABLE a; CREATE TABLE a () USING hudi WITH (location = '{lake}/a')")
    assert db.execute("TABLE a").fetchall() == BEFORE["a"]


def test_a_lost_commit_does_not_pass_for_an_unfinished_one(db, lake):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, part int, n int)"
        f" USING hudi WITH (location = '{lake}', partition_by = 'part')"
    )
    db.execute("INSERT INTO t VALUES (1, 1, 0), (2, 2, 0)")
    db.execute("UPDATE t SET n = 1 WHERE id = 1")
    lost = max((lake / ".hoodie").glob("*.commit"))
    db.execute("UPDATE t SET n = 2 WHERE id = 2")
    lost.unlink()
    with pytest.raises(psycopg.errors.DataCorrupted, match=lost.name):
        db.execute("TABLE t")
    assert lost.name in str(db.execute("SELECT * FROM hudi_check('t')").fetchall())
