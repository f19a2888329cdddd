"""Archiving keeps the timeline short, and changes nothing that a reader or a writer finds."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from cleaning import clean, data_files, live_files
from judges import assert_readers_agree
from other_engine import new_instant
from services import EAGER
from throwaway import throwaway_cluster
from twinned import Twinned, each_kind
from waiting import wait_for

CONSUME = "SELECT count(*) FROM hudi_consume_changes('t', 'next_step')"
FILE_LIST = ".hoodie/.hudi_fdw/archived_files"


@each_kind
def test_the_timeline_levels_off_and_the_archive_has_the_rest(db, connect, lake, kind, version):
    table = Twinned(db, lake, kind, version)
    rng = random.Random(version)
    seen = set()
    for _ in range(24):
        table.churn(rng, 2)
        seen.update(db.execute("SELECT instant, action FROM hudi_timeline('t')"))
        clean(db)
        seen.update(db.execute("SELECT instant, action FROM hudi_timeline('t')"))
        assert table.rows("t") == table.rows()
        assert len(table.instants("%")) <= 6
    active = db.execute("SELECT instant, action FROM hudi_timeline('t')").fetchall()
    assert sorted(table.archived() + active) == sorted(seen)
    assert len(list(table.archive.iterdir())) <= (9 if version == 6 else 23)
    assert len(list(table.timeline.glob("2*"))) == 3 * len(active)
    table.assert_sound(connect())
    if kind == "cow":
        assert_readers_agree(db, "t", table.location, "heap")

    # The list of files only saves work.
    (table.location / FILE_LIST).write_bytes(b"damaged beyond use")
    table.assert_sound(connect())
    table.update(key=table.rows()[0][0])
    clean(db)
    assert (table.location / FILE_LIST).stat().st_size > 100
    table.assert_sound(connect())


@each_kind
def test_no_data_folder_is_listed_and_a_lost_file_is_an_error(db, connect, lake, kind, version):
    table = Twinned(db, lake, kind, version)
    table.update(key=1)
    table.update(4)
    clean(db)
    folder = table.location / "p=1"
    mode = folder.stat().st_mode
    folder.chmod(0o111)
    table.update()
    assert table.rows("t", connect()) == table.rows()
    folder.chmod(mode)
    min(path for path in live_files(db, table.location) if path.parent == folder).unlink()
    with pytest.raises(errors.UndefinedFile):
        table.rows("t", connect())


def test_the_index_still_fits_files_whose_commits_are_archived(db, connect, lake):
    table = Twinned(db, lake)
    states = list(table.location.rglob("*.state"))
    for key in (1, 2, 0):
        table.update(3, key)
        clean(db)
    connect().execute("UPDATE t SET n = n + 1 WHERE id = 4; UPDATE heap SET n = 1 WHERE id = 4")
    assert list(table.location.rglob("*.state")) == states
    table.assert_sound()

    # Only of a table that is wholly ours does the check know that a state must fit.
    shutil.copy(states[0], lake / "state")
    table.write("INSERT INTO {} VALUES (50, 0, 0)")
    shutil.copy(lake / "state", max(table.location.rglob("*.state")))
    assert connect().execute("SELECT * FROM hudi_check('t')").fetchall() != []


def test_a_session_that_read_the_table_before_archiving_keeps_its_index(db, connect, lake):
    table = Twinned(db, lake)
    for key in (1, 2, 0):
        table.update(3, key)
    states = list(table.location.rglob("*.state"))
    assert table.rows("t") == table.rows()
    clean(db)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    table.update(key=4)
    assert list(table.location.rglob("*.state")) == states


def test_the_schema_outlasts_the_commits_that_record_it(db, connect, lake):
    table = Twinned(db, lake, more=", at timestamp")
    table.update(4)
    clean(db)
    table.update()
    assert_readers_agree(db, "t", table.location, "heap")
    table.write("ALTER TABLE {} DROP COLUMN at")
    table.write("ALTER TABLE {} ADD COLUMN at text")
    table.write("UPDATE {} SET at = 'x' WHERE id = 1")
    table.update(4)
    clean(db)
    table.assert_sound(connect())


@pytest.mark.parametrize("version", [6, 9])
def test_a_replaced_group_never_comes_back(db, connect, cluster, lake, version):
    table = Twinned(db, lake, version=version)
    shutil.copytree(table.location / "p=1", lake / "p=1")
    table.write("DELETE FROM {} WHERE p = 1")
    table.update(3)
    db.execute("SET hudi_fdw.archive_keep_commits = 100")
    clean(db)

    # As if the removal had been lost with the power.
    shutil.copytree(lake / "p=1", table.location / "p=1")
    cluster.hand_over(table.location / "p=1")
    db.execute("SET hudi_fdw.archive_keep_commits = 1")
    clean(db)
    assert len(table.instants("replacecommit")) == 1
    (table.location / FILE_LIST).unlink()
    table.assert_sound(connect())


def test_it_stays_behind_snapshots_consumers_and_unfinished_writes(db, connect, lake):
    table = Twinned(db, lake)
    reader = connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    rows = table.rows()
    table.update(4)
    clean(db)
    assert len(table.instants()) == 5
    assert table.rows("t", reader) == rows
    reader.execute("COMMIT")

    unfinished = table.timeline / f"{new_instant()}.commit.requested"
    unfinished.touch()
    table.update(3)
    db.execute(CONSUME)
    table.update(3)
    clean(db)
    assert len(table.instants()) == 8

    # The cursor names the write that has now failed.
    unfinished.unlink()
    assert clean(db) == []
    assert db.execute(CONSUME).fetchone() == (1,)
    clean(db)
    assert len(table.instants()) == 2
    assert db.execute(CONSUME).fetchone() == (0,)


def test_a_passed_consumer_is_told_once_and_history_names_its_start(db, lake):
    table = Twinned(db, lake, options="retain_commits = 2, retain_for_consumers = 0")
    db.execute(CONSUME)
    [first] = table.instants()
    warnings = []
    for _ in range(3):
        table.update(3)
        warnings += clean(db)
    assert len(warnings) == 1
    earliest, _ = table.instants()
    changes = "SELECT count(*) FROM hudi_table_changes('t', 'cdc', '{}')"
    for query in (CONSUME, changes.format(first), changes.format("earliest")):
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match=f"archived.*{earliest}"):
            db.execute(query)
    assert db.execute(changes.format(earliest)).fetchone() == (1,)
    whole = "SELECT count(*) FROM hudi_table_changes('t', 'latest_state', 'earliest')"
    assert db.execute(whole).fetchone() == (30,)


@pytest.mark.parametrize("version", [6, 9])
@pytest.mark.parametrize("removed", [0, 0.5, 0.8])
def test_an_interrupted_run_is_finished(db, connect, cluster, lake, version, removed):
    table = Twinned(db, lake, version=version)
    table.update(6)
    commits = table.instants()
    files = {path: path.read_bytes() for path in table.timeline.glob("2*")}
    clean(db)

    # The archive has them, and their removal has come so far.
    gone = sorted((p for p in files if not p.exists()), key=lambda p: (p.suffix == ".commit", p))
    for path in gone[int(len(gone) * removed) :]:
        path.write_bytes(files[path])
    cluster.hand_over(table.timeline)
    table.assert_sound(connect())
    table.update()
    clean(db)
    assert [instant for instant, action in table.archived() if action == "commit"] == commits[:-1]
    assert len(table.instants()) == 2
    table.assert_sound(connect())


@pytest.mark.parametrize("version", [6, 9])
def test_an_interrupted_merge_is_finished(db, cluster, lake, version):
    table = Twinned(db, lake, version=version, options="retain_commits = 1")
    commits = table.instants()
    for turn in range(13):
        before = {path: path.read_bytes() for path in table.archive.glob("*")}
        table.update()
        commits.append(table.instants()[-1])
        clean(db)
        if turn == 9:
            for path in before:
                if not path.exists():
                    path.write_bytes(before[path])
            cluster.hand_over(table.archive)
    assert [instant for instant, action in table.archived() if action == "commit"] == commits[:-1]
    assert len(list(table.archive.iterdir())) == (4 if version == 6 else 8)


def test_an_archiver_that_crashes_before_it_publishes_leaves_nothing(private_cluster):
    with private_cluster.connect() as db:
        table = Twinned(db, private_cluster.new_folder(), version=9)
        for key in range(40, 44):
            table.write(f"INSERT INTO {{}} VALUES ({key}, 0, {key})")
        lock = table.location / ".hoodie/lock"
        lock.touch()
        db.pgconn.send_query(b"CALL hudi_clean('t')")
        wait_for(lambda: list(table.location.rglob("cleaner.*.lock")))
        private_cluster.crash()
        db.close()
    assert (table.location / FILE_LIST).exists()
    lock.unlink()
    private_cluster.start()
    with private_cluster.connect() as table.db:
        table.assert_sound()
        table.db.execute("SET hudi_fdw.archive_keep_commits = 1")
        clean(table.db)
        assert (len(table.archived()), len(table.instants())) == (3, 2)
        table.assert_sound()


@pytest.mark.parametrize(("kind", "version"), [("cow", 6), ("mor", 9)])
def test_readers_and_writers_never_fail_beside_it(db, connect, lake, kind, version):
    table = Twinned(db, lake, kind, version, "retain_commits = 1")

    def write(session):
        for step in range(60):
            session.execute(
                f"UPDATE t SET n = n + 1 WHERE id = {step % 30};"
                f" UPDATE t SET n = n - 1 WHERE id = {step * 7 % 30}"
            )

    def read(session):
        while not writer.done():
            assert session.execute("SELECT count(*), sum(n) FROM t").fetchone() == (30, 0)

    def serve(session):
        session.execute("SET hudi_fdw.archive_keep_commits = 1")
        while not writer.done():
            session.execute("CALL hudi_compact('t')" if kind == "mor" else "")
            session.execute("CALL hudi_clean('t')")

    with ThreadPoolExecutor(3) as threads:
        writer = threads.submit(write, connect())
        for future in [writer, threads.submit(read, connect()), threads.submit(serve, connect())]:
            future.result()
    assert len(table.archived()) > 10
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_workers_clean_and_archive_in_batches():
    settings = {"hudi_fdw.clean_after_commits": "10", "hudi_fdw.archive_after_commits": "20"}
    with throwaway_cluster(EAGER | settings) as cluster, cluster.connect() as db:
        db.execute("CREATE EXTENSION hudi_fdw")
        table = Twinned(db, cluster.new_folder())
        for _ in range(7):
            table.update(10)
            wait_for(lambda: len(data_files(table.location)) <= 3 + 11)
        wait_for(lambda: len(table.instants()) <= 2 + 10 + 20)
        db.execute("ALTER TABLE t SET (services = off)")
        clean(db)
        cleans = [instant for instant, action in table.archived() if action == "clean"]
        assert 2 <= len(cleans + table.instants("clean")) <= 9
        assert len(list(table.archive.iterdir())) <= 4
        table.assert_sound()


def test_a_value_that_the_archive_cannot_hold_is_blamed_on_its_file(db, lake):
    table = Twinned(db, lake)
    (inflight,) = table.timeline.glob(f"{table.instants()[-1]}.inflight")
    inflight.write_text('{"operationType": 7}')
    table.update(4)
    with pytest.raises(errors.DataCorrupted, match=f'{inflight.name}" is damaged.*operationType'):
        clean(db)
    table.assert_sound()
