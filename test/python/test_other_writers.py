"""Commits and snapshots beside another engine's writes, lock, cleaning and archiving."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pyarrow.parquet as pq
import pytest
from psycopg.errors import LockNotAvailable, SerializationFailure

from foreign_writer import ForeignWrite, archive
from samples import sample_names, unzip
from waiting import sealed_commit, sqlstate_of, wait_for

ROWS = {1: 0, 2: 0, 3: 0}
REPEATABLE = "BEGIN ISOLATION LEVEL REPEATABLE READ"


def create(db, name, location, options=""):
    db.execute(
        f"CREATE TABLE {name} (id int PRIMARY KEY, n int, p int)"
        f" USING hudi WITH (location = '{location}', partition_by = 'p'{options})"
    )
    db.execute(f"INSERT INTO {name} VALUES (1, 0, 1), (2, 0, 2), (3, 0, 3)")
    return location


@pytest.fixture
def table(db, lake):
    return create(db, "t", lake / "t")


@pytest.fixture
def foreign(cluster, connect, table):
    return lambda statements: ForeignWrite(cluster, connect(), table, statements)


def rows(db):
    found = db.execute("SELECT id, n FROM t").fetchall()
    assert len(found) == len(dict(found))
    return dict(found)


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def update(key, n=1):
    return f"UPDATE t SET n = {n} WHERE id = {key}"


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        (update(1), update(1, 2), "also changed file group"),
        (update(1), "DELETE FROM t WHERE p = 1", "also changed file group"),
        ("DELETE FROM t WHERE p = 1", update(1), "also changed file group"),
        ("INSERT INTO t VALUES (4, 0, 4)", "INSERT INTO t VALUES (4, 0, 5)", "same key"),
        ("INSERT INTO t VALUES (4, 0, 1)", "INSERT INTO t VALUES (4, 0, 2)", "same key"),
        ("INSERT INTO t VALUES (4, 0, 4)", "TRUNCATE t", "overwritten the table"),
        ("TRUNCATE t", "INSERT INTO t VALUES (4, 0, 4)", "overwrites the table"),
        (
            "INSERT INTO t VALUES (4, 0, 4)",
            "DELETE FROM t WHERE p = 1; INSERT INTO t VALUES (5, 0, 4)",
            "one of the two overwrites",
        ),
        (update(1), "ALTER TABLE t ADD COLUMN s text", "has changed the schema"),
        ("ALTER TABLE t ADD COLUMN s text", update(1), "it changes the schema"),
    ],
)
def test_a_conflict_leaves_only_the_other_commit(db, table, foreign, ours, theirs, cause):
    other = foreign(theirs)
    db.execute(f"BEGIN; {ours}")
    other.complete()
    before = files(table)
    with pytest.raises(SerializationFailure, match=cause):
        db.execute("COMMIT")
    assert files(table) == before


def test_two_new_groups_for_one_bucket_conflict(db, cluster, connect, lake):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int)"
        f" USING hudi WITH (location = '{lake}/t', buckets = 1)"
    )
    other = ForeignWrite(cluster, connect(), lake / "t", "INSERT INTO t VALUES (1, 0)")
    db.execute("BEGIN; INSERT INTO t VALUES (2, 0)")
    other.complete()
    with pytest.raises(SerializationFailure, match="also changed bucket"):
        db.execute("COMMIT")


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_commits_that_do_not_meet_both_stand(db, connect, foreign, first):
    other = foreign(f"{update(2, 2)}; INSERT INTO t VALUES (5, 2, 4)").begin()
    db.execute(f"BEGIN; {update(1)}; INSERT INTO t VALUES (4, 1, 4)")
    if first == "theirs":
        other.complete()
    db.execute("COMMIT")
    other.complete()
    assert rows(db) == rows(connect()) == {1: 1, 2: 2, 3: 0, 4: 1, 5: 2}
    for key in (4, 5):
        with pytest.raises(psycopg.errors.UniqueViolation):
            db.execute(f"INSERT INTO t VALUES ({key}, 0, 9)")
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_a_write_that_has_not_yet_noted_our_commits_is_waited_for(db, cluster, table, foreign):
    other = foreign(update(2, 2)).request()
    db.execute(update(1))
    (table / ".hoodie/.heartbeat" / other.instant).touch()
    db.execute("SET lock_timeout = '50ms'")
    with pytest.raises(LockNotAvailable, match=f"starting write {other.instant}"):
        db.execute(update(3))
    other.begin()
    db.execute(update(3))
    assert rows(db) == {1: 1, 2: 0, 3: 1}


def test_another_writers_lock_is_waited_for_and_never_removed(db, table):
    lock = table / ".hoodie/lock"
    lock.touch()
    os.utime(lock, (0, 0))
    before = files(table)
    db.execute("SET lock_timeout = '50ms'")
    with pytest.raises(LockNotAvailable, match=str(lock)):
        db.execute(update(1))
    assert files(table) == before

    db.execute("RESET lock_timeout")
    for outcome, end_wait in [("57014", db.cancel_safe), (None, lock.unlink)]:
        db.pgconn.send_query(update(1).encode())
        wait_for(lambda: len(list(table.glob("p=1/*.parquet"))) == 2)
        end_wait()
        assert sqlstate_of(db) == outcome
    assert rows(db) == ROWS | {1: 1}
    assert not lock.exists()


def test_no_instant_is_claimed_while_another_writer_may_be_drawing_it(db, connect, table):
    lock = table / ".hoodie/lock"
    lock.touch()
    before = set(table.glob(".hoodie/*.requested"))
    with ThreadPoolExecutor(1) as executor:
        writer = executor.submit(connect().execute, update(1))
        wait_for(lambda: any(table.glob(".hoodie/.hudi_fdw/pending/*")))
        [pending] = table.glob(".hoodie/.hudi_fdw/pending/*")
        drawn = pending.name.split(".")[1]
        (table / f".hoodie/{drawn}.commit.requested").touch(exist_ok=False)
        (table / f".hoodie/{drawn}.inflight").touch(exist_ok=False)
        lock.unlink()
        writer.result()
    assert len(set(table.glob(".hoodie/*.requested")) - before) == 2
    assert not (table / f".hoodie/{drawn}.commit").exists()
    assert rows(db)[1] == 1


def test_no_heartbeat_stays_for_a_time_that_a_clean_has_drawn(connect, table):
    lock = table / ".hoodie/lock"
    lock.touch()
    with ThreadPoolExecutor(1) as executor:
        writer = executor.submit(connect().execute, update(1))
        wait_for(lambda: any(table.glob(".hoodie/.hudi_fdw/pending/*")))
        [pending] = table.glob(".hoodie/.hudi_fdw/pending/*")
        drawn = pending.name.split(".")[1]
        (table / f".hoodie/{drawn}.clean.requested").touch(exist_ok=False)
        lock.unlink()
        writer.result()
    assert not (table / f".hoodie/{drawn}.commit").exists()
    assert list(table.glob(".hoodie/.heartbeat/*")) == []


def test_the_lock_and_the_heartbeat_stay_young_through_a_long_commit(connect, table):
    with sealed_commit(connect, update(1)) as writer:
        [heartbeat] = table.glob(".hoodie/.heartbeat/*")
        assert (table / f".hoodie/{heartbeat.name}.inflight").exists()
        signs = [heartbeat, table / ".hoodie/lock"]
        for path in signs:
            os.utime(path, (0, 0))
        wait_for(lambda: all(path.stat().st_mtime > 0 for path in signs))
    assert sqlstate_of(writer) is None
    assert not any(path.exists() for path in signs)


@pytest.mark.parametrize("how", ["removed", "truncated"])
def test_a_lock_that_was_taken_away_is_taken_again_before_publishing(db, connect, table, how):
    lock = table / ".hoodie/lock"
    with sealed_commit(connect, update(1)) as writer:
        assert lock.stat().st_mode & 0o222 == 0
        if how == "removed":
            lock.unlink()
        else:
            lock.chmod(0o600)
        lock.write_bytes(b"")
    wait_for(lambda: rows(db)[1] == 1)
    assert len(list(table.glob(".hoodie/*.commit"))) == 1
    lock.unlink()
    assert sqlstate_of(writer) is None
    assert len(list(table.glob(".hoodie/*.commit"))) == 2
    assert not lock.exists()


def test_tables_of_one_transaction_can_share_a_lock(db, connect, lake):
    for name in "tu":
        create(db, name, lake / name, f", lock_folder = '{lake}/locks'")
    with sealed_commit(connect, f"{update(1)}; UPDATE u SET n = 1") as writer:
        assert list(lake.glob("*/lock")) == [lake / "locks/lock"]
        assert not list(lake.glob("*/.hoodie/lock"))
    assert sqlstate_of(writer) is None
    assert not (lake / "locks/lock").exists()
    assert db.execute("SELECT sum(t.n), sum(u.n) FROM t JOIN u USING (id)").fetchone() == (1, 3)


def forget_versions(db, lake):
    """A transaction keeps the versions of only its last few tables."""
    for number in range(9):
        db.execute(
            f"CREATE TABLE f{number} (id int) USING hudi WITH (location = '{lake}/{number}')"
        )
        db.execute(f"TABLE f{number}")


@pytest.mark.parametrize("kept", [True, False])
def test_a_snapshot_stands_when_an_earlier_instant_completes(db, connect, lake, foreign, kept):
    other = foreign(update(2, 2)).begin()
    db.execute(update(1))
    db.execute(REPEATABLE)
    assert rows(db) == ROWS | {1: 1}
    other.complete()
    assert rows(connect()) == ROWS | {1: 1, 2: 2}
    if not kept:
        forget_versions(db, lake)
    assert rows(db) == ROWS | {1: 1}
    with pytest.raises(SerializationFailure):
        db.execute(update(2, 3))


def test_a_commit_that_overtook_ours_is_seen_without_ours(db, connect, table, foreign):
    lock = table / ".hoodie/lock"
    writer = connect()
    lock.touch()
    writer.pgconn.send_query(update(1).encode())
    wait_for(lambda: len(list(table.glob("p=1/*.parquet"))) == 2)
    foreign(update(2, 2)).complete()
    db.execute(f"{REPEATABLE}; SELECT 1")
    lock.unlink()
    assert sqlstate_of(writer) is None
    foreign(update(1, 3)).complete()
    assert rows(db) == ROWS | {2: 2}


def test_a_snapshot_stands_through_archiving(db, connect, lake, table, foreign):
    db.execute(REPEATABLE)
    assert rows(db) == ROWS
    for n in (1, 2):
        foreign(update(1, n)).complete()
    archive(table, keep=1)
    assert rows(connect()) == ROWS | {1: 2}
    assert rows(db) == ROWS
    forget_versions(db, lake)
    with pytest.raises(SerializationFailure, match="archived"):
        rows(db)


def test_a_snapshot_does_not_pass_over_a_file_that_has_been_cleaned(db, connect, table):
    [cleaned] = table.glob("p=1/*.parquet")
    db.execute(update(2))
    archive(table, keep=1)
    early = connect()
    early.execute(f"{REPEATABLE}; SELECT 1")
    db.execute(update(1))
    cleaned.unlink()
    with pytest.raises(SerializationFailure, match="cleaned"):
        rows(early)
    assert rows(connect()) == ROWS | {1: 1, 2: 1}


def test_a_deleted_archive_loses_no_rows(db, connect, table):
    db.execute(update(1))
    archive(table, keep=1)
    shutil.rmtree(table / ".hoodie/archived")
    assert rows(connect()) == ROWS | {1: 1}


def test_the_schema_outlives_the_commits_that_recorded_it(db, cluster, table, foreign):
    db.execute("ALTER TABLE t ADD COLUMN s text; UPDATE t SET s = 'kept' WHERE id = 1")
    other = foreign("DELETE FROM t WHERE p = 2").complete()
    last = table / ".hoodie" / other.completed.name
    last.write_text(json.dumps(json.loads(last.read_text()) | {"extraMetadata": {"schema": ""}}))
    archive(table, keep=1)
    with cluster.connect(db.info.dbname) as fresh:
        assert sorted(fresh.execute("SELECT id, s FROM t")) == [(1, "kept"), (3, None)]


def test_a_timeline_that_is_half_upgraded_is_not_read(db, connect, table):
    db.execute(update(1))
    moved = max(table.glob(".hoodie/*.commit"))
    (table / ".hoodie/timeline").mkdir()
    moved.rename(table / f".hoodie/timeline/{moved.stem}_{moved.stem}.commit")
    with pytest.raises(SerializationFailure, match="another table version"):
        rows(connect())


@pytest.mark.parametrize(("mode", "expected"), [(0o2775, 0o664), (0o755, 0o600), (0o1777, 0o600)])
def test_only_a_shared_folder_hands_its_permissions_down(db, lake, mode, expected):
    lake.chmod(mode)
    table = create(db, "t", lake / "t")
    assert {path.stat().st_mode & 0o777 for path in files(table)} == {expected}


@pytest.mark.parametrize("name", sample_names("hudi-tables", ".zip"))
def test_the_files_of_sparks_tables_are_measured_exactly(db, cluster, lake, shared, name):
    location = unzip(shared, name, lake)
    cluster.hand_over(lake)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{location}')")
    listed = db.execute("SELECT path, kind, rows, bytes FROM hudi_files('t')").fetchall()
    assert bool(listed) != name.endswith("empty")
    for path, kind, count, size in listed:
        assert kind == ("log" if ".log." in path else "base")
        assert count == (pq.read_metadata(path).num_rows if kind == "base" else None)
        assert size == os.stat(path).st_size
