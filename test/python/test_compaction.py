"""Compaction folds logs into base files, changes no row, and costs no writer anything."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from hashlib import md5

import psycopg
import pyarrow.parquet as pq
import pytest

from cleaning import clean, data_files
from compacting import (
    Twins,
    assert_uses_index,
    hold_compaction,
    leave_plan,
    overlapping_compaction,
    start_compaction,
    writer_lock_of,
)
from feeds import as_of, changes, commits, latest, present, replayed
from judges import assert_readers_agree, live_files, read_with_duckdb, read_with_pyarrow
from other_engine import new_instant
from waiting import sqlstate_of, wait_for

each_layout = pytest.mark.parametrize("version", [6, 9])


def timeline_folder(table):
    folder = table.location / ".hoodie/timeline"
    return folder if folder.exists() else folder.parent


@pytest.mark.parametrize("version", [6, 8, 9])
def test_other_readers_find_the_rows_in_the_base_files(db, lake, version):
    table = Twins(db, lake, version).add_logs()
    table.write("INSERT INTO {t} VALUES (10, 1, 'back', 0, 1), (100, 1, 'new', 0, 1)")
    table.compact()
    assert_readers_agree(db, "t", table.location, "heap")
    assert_uses_index(table)
    table.add_logs().compact()
    assert_readers_agree(db, "t", table.location, "heap")


def test_rows_keep_their_stamps_and_name_their_new_file(db, lake):
    table = Twins(db, lake)
    table.write("UPDATE {t} SET v = 'changed' WHERE id = 7")
    loaded, updated = commits(db)
    table.compact()
    for path in table.files("base"):
        for row in read_with_pyarrow([path])[0].to_pylist():
            instant = updated if row["id"] == 7 else loaded
            assert row["_hoodie_commit_time"] == instant
            assert row["_hoodie_commit_seqno"].startswith(instant)
            assert row["_hoodie_file_name"] == path.name


@each_layout
def test_only_pages_with_a_changed_value_are_encoded_again(db, lake, version):
    table = Twins(db, lake, version, rows=9000, options=", page_rows = 100")
    table.write("UPDATE {t} SET w = -1 WHERE id IN (3, 4503)")
    untouched = {path for path in table.files("base") if "part=0" not in str(path)}
    table.compact()
    copied, rewritten = db.execute(
        "SELECT pages_copied, pages_rewritten FROM hudi_timeline('t') WHERE action = 'commit'"
    ).fetchone()
    # Of 30 pages in each of ten columns: two each of the value, the time and the sequence number.
    assert (copied, rewritten) == (294, 6)
    assert untouched < table.files("base")


def test_logs_larger_than_memory_and_groups_left_empty(db, lake):
    db.execute("SET hudi_fdw.work_mem = '256kB'; SET hudi_fdw.row_group_rows = 500")
    table = Twins(db, lake, rows=6000)
    table.write(
        "UPDATE {t} SET v = repeat(md5(v), 10) WHERE id % 5 > 0",
        "DELETE FROM {t} WHERE id % 3 = 1 OR id BETWEEN 1400 AND 3100",
    )
    table.compact()
    [rows] = read_with_duckdb(table.files("base"))
    assert sorted(zip(rows["id"].to_pylist(), rows["v"].to_pylist(), strict=True)) == (
        db.execute("SELECT id, v FROM heap ORDER BY id").fetchall()
    )


def test_partial_logs_leave_other_columns_alone_even_where_every_row_changed(db, lake):
    db.execute(
        f"""CREATE TABLE t (id int PRIMARY KEY, a int, b int, wide text) USING hudi
            WITH (location = '{lake}/t', table_type = 'mor', table_version = 9);
            INSERT INTO t SELECT i, 0, 0, repeat(md5(i::text), 30) FROM generate_series(1, 50) i"""
    )
    db.execute("UPDATE t SET a = id")
    db.execute("UPDATE t SET b = -id WHERE id % 2 = 0")
    db.execute("CALL hudi_compact('t')")
    query = "SELECT pages_rewritten FROM hudi_timeline('t') WHERE action = 'commit'"
    assert db.execute(query).fetchall() == [(4,)]
    [rows] = read_with_pyarrow(live_files(db, "t"))
    assert sorted((r["id"], r["a"], r["b"], r["wide"]) for r in rows.to_pylist()) == [
        (i, i, 0 if i % 2 else -i, md5(b"%d" % i).hexdigest() * 30) for i in range(1, 51)
    ]


def test_a_row_group_that_its_logs_swell_is_cut_anew(db, lake):
    table = Twins(db, lake)
    table.write(
        "UPDATE {t} SET v = repeat(md5(v), 40000) WHERE id % 3 = 0 AND id <> 30",
        "DELETE FROM {t} WHERE id = 57",
    )
    table.compact()
    [path] = [path for path in table.files("base") if "part=0" in str(path)]
    assert pq.ParquetFile(path).num_row_groups > 1


@each_layout
def test_a_buckets_inserts_move_from_its_logs_to_its_base_file(db, lake, version):
    db.execute(
        f"""CREATE TABLE t (id int PRIMARY KEY, v text) USING hudi
            WITH (location = '{lake}/t', table_type = 'mor', buckets = 2,
                  table_version = {version});
            CREATE TABLE heap (id int PRIMARY KEY, v text)"""
    )
    for start in (0, 20):
        for name in ("t", "heap"):
            db.execute(f"INSERT INTO {name} SELECT generate_series({start}, {start + 9}), 'a'")
            db.execute(
                f"INSERT INTO {name} SELECT generate_series({start + 10}, {start + 19}), 'b'"
            )
            db.execute(f"UPDATE {name} SET v = v || id WHERE id % 2 = 0")
            db.execute(f"DELETE FROM {name} WHERE id % 7 = 0")
        db.execute("CALL hudi_compact('t')")
        assert_readers_agree(db, "t", lake / "t", "heap")
        assert db.execute("SELECT v FROM t WHERE id = 12").fetchone()[0].startswith("b12")
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_a_call_with_nothing_to_fold_leaves_no_instant(db, lake):
    Twins(db, lake).compact()
    db.execute("CREATE TABLE cow (id int) USING hudi; INSERT INTO cow VALUES (1)")
    db.execute("CALL hudi_compact('cow')")
    assert len(commits(db)) == len(commits(db, "cow")) == 1


def test_who_may_call_it_and_when(db, connect, lake, new_role):
    Twins(db, lake).add_logs()
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        connect(user=new_role()).execute("CALL hudi_compact('t')")
    with pytest.raises(psycopg.errors.ObjectInUse), db.transaction():
        db.execute("DELETE FROM t WHERE id = 1; CALL hudi_compact('t')")


def test_a_metadata_table_is_dropped_only_on_request(db, lake):
    table = Twins(db, lake).add_logs()
    properties = table.location / ".hoodie/hoodie.properties"
    properties.write_text(properties.read_text() + "hoodie.table.metadata.partitions=files\n")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="metadata table"):
        db.execute("CALL hudi_compact('t')")
    assert not table.plans()
    db.execute("ALTER TABLE t SET (metadata_table = 'drop')")
    table.compact()
    assert "partitions=files" not in properties.read_text()


MEANWHILE = {
    "edits": [
        "UPDATE {t} SET v = 'later' WHERE id < 20",
        "DELETE FROM {t} WHERE id IN (2, 8)",
        "INSERT INTO {t} VALUES (10, 1, 'back', 0, 1), (20, 1, 'away', 0, 0), (99, 1, 'new', 0, 0)",
    ],
    "lowers": ["UPDATE {t} SET ts = 0 WHERE id = 12", "DELETE FROM {t} WHERE id = 3"],
    "drops": ["DELETE FROM {t} WHERE part = 1"],
}


@each_layout
@pytest.mark.parametrize("deed", MEANWHILE)
def test_a_writer_commits_while_the_files_are_being_written(db, connect, lake, version, deed):
    table = Twins(db, lake, version).add_logs()
    before = present(db)
    with overlapping_compaction(db, connect, table.location) as writer:
        [(instant, state)] = table.plans()
        assert state == "inflight"
        table.assert_same()
        table.write(*MEANWHILE[deed], session=writer)
    assert not table.plans()
    table.assert_same()
    assert_uses_index(table)
    assert as_of(db, commits(db)[commits(db).index(instant) - 1]) == before
    table.add_logs().compact()


LATER = MEANWHILE | {
    "truncates": ["TRUNCATE {t}", "INSERT INTO {t} VALUES (4, 1, 'only', 0, 1)"],
    "alters": [
        "ALTER TABLE {t} DROP COLUMN w",
        "ALTER TABLE {t} ADD COLUMN w text",
        "UPDATE {t} SET w = 'text' WHERE id < 9",
    ],
}


@each_layout
@pytest.mark.parametrize("deed", LATER)
def test_a_cancelled_plan_is_carried_out_by_the_next_call(db, connect, lake, version, deed):
    table = Twins(db, lake, version).add_logs()
    files = data_files(table.location)
    leave_plan(db, connect, table.location)
    [(instant, state)] = table.plans()
    assert state == "requested" and data_files(table.location) == files
    table.write(*LATER[deed])
    table.assert_same()
    table.compact()
    assert instant in commits(db)
    assert len(list(table.location.rglob(f"*_{instant}.parquet"))) == 3


@each_layout
def test_writers_never_fail_beside_compactions(db, connect, lake, version):
    table = Twins(db, lake, version)

    def write(seed):
        session, rng = connect(), random.Random(seed)
        for _ in range(20):
            key = rng.randrange(seed, 70, 2)
            statement = rng.choice(
                [
                    f"UPDATE {{t}} SET ts = ts + {rng.choice([1, 1, -1])} WHERE id = {key}",
                    f"DELETE FROM {{t}} WHERE id = {key}",
                    f"""INSERT INTO {{t}} VALUES ({key}, 10, 'new', 0, {rng.randrange(3)})
                        ON CONFLICT (id) DO UPDATE SET v = 'again'""",
                ]
            )
            table.write(statement, session=session)

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, seed) for seed in range(2)]
        while not all(writer.done() for writer in writers):
            db.execute("CALL hudi_compact('t')")
        for writer in writers:
            writer.result()
    table.assert_same()
    table.compact()


@each_layout
def test_an_older_snapshot_reads_and_writes_on(db, connect, lake, version):
    table = Twins(db, lake, version).add_logs()
    old, seen = connect(), latest(db)
    with overlapping_compaction(db, connect, table.location) as writer:
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        table.write("INSERT INTO {t} VALUES (99, 1, 'unseen', 0, 0)", session=writer)
    assert present(old) == present(old, "heap") != present(db)
    assert latest(old) == seen
    table.write("UPDATE {t} SET v = 'old' WHERE id BETWEEN 11 AND 30", session=old)
    old.execute("COMMIT")
    table.assert_same()


@each_layout
def test_one_that_a_snapshot_does_not_see_holds_back_no_change(db, connect, lake, version):
    table = Twins(db, lake, version).add_logs()
    old, start = connect(), latest(db)
    leave_plan(db, connect, table.location)
    table.write("UPDATE {t} SET v = 'seen' WHERE id = 1")
    seen = latest(db)
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    table.write("UPDATE {t} SET v = 'unseen' WHERE id = 2")
    table.compact()
    assert [change.record_key for change in changes(old, "cdc", start)] == ["1"]
    assert latest(old) == seen


def test_a_deadlock_costs_the_compaction(db, connect, lake):
    table = Twins(db, lake).add_logs()

    def connect_impatient():
        session = connect()
        session.execute("SET deadlock_timeout = '200ms'")
        return session

    compactor, writer = hold_compaction(db, connect_impatient, table.location)
    table.write("TRUNCATE {t}", session=writer)
    writer.execute("COMMIT")
    assert sqlstate_of(compactor) == "40P01"
    table.compact()


@pytest.mark.parametrize("sign_of_life", [".heartbeat/{}", "{}.deltacommit.inflight"])
def test_it_waits_for_a_write_of_another_engine_unless_that_has_died(db, lake, sign_of_life):
    table = Twins(db, lake).add_logs()
    instant = new_instant()
    (table.location / f".hoodie/{instant}.deltacommit.requested").touch()
    (table.location / f".hoodie/{instant}.deltacommit.inflight").touch()
    sign = table.location / ".hoodie" / sign_of_life.format(instant)
    sign.touch()
    db.execute("SET lock_timeout = '50ms'")
    with pytest.raises(psycopg.errors.LockNotAvailable, match="another engine is writing"):
        db.execute("CALL hudi_compact('t')")
    assert not table.plans()
    os.utime(sign, (0, 0))
    table.compact()


@each_layout
def test_a_plan_that_another_engine_runs_is_left_until_its_heartbeat_expires(
    db, connect, lake, version
):
    table = Twins(db, lake, version).add_logs()
    compactor, writer = hold_compaction(db, connect, table.location)
    [(instant, _)] = table.plans()
    ours = list(table.location.rglob(f"*_{instant}.parquet"))
    theirs = ours[0].with_name(ours[0].name.replace("-0-0_", "-7-9_"))
    theirs.write_bytes(b"half written")
    (timeline_folder(table) / f"{instant}.compaction.inflight").write_bytes(b"")
    writer.execute("COMMIT")
    assert sqlstate_of(compactor) is None
    assert list(table.location.rglob(f"*_{instant}.parquet")) == [theirs]

    table.add_logs()
    db.execute("CALL hudi_compact('t')")
    assert table.plans() == [(instant, "inflight")] and theirs.exists()
    os.utime(table.location / f".hoodie/.heartbeat/{instant}", (0, 0))
    table.compact()
    assert not theirs.exists()


def test_a_damaged_log_fails_it_and_loses_nothing(db, lake):
    table = Twins(db, lake).add_logs()
    files = data_files(table.location)
    log = min(path for path in files if ".log." in path.name)
    content = log.read_bytes()
    log.write_bytes(content[:-4] + b"\xff" * 4)
    with pytest.raises(psycopg.errors.DataCorrupted, match=log.name):
        db.execute("CALL hudi_compact('t')")
    assert data_files(table.location) == files
    log.write_bytes(content)
    table.compact()


@pytest.mark.parametrize(("version", "options"), [(6, ""), (9, ""), (6, ", cdc = true")])
def test_the_feed_has_no_changes_from_it(db, connect, lake, version, options):
    table = Twins(db, lake, version, options=options)
    start, rows = latest(db), present(db)
    table.add_logs()
    logged = changes(db, "cdc", start)
    with overlapping_compaction(db, connect, table.location) as writer:
        table.write(*MEANWHILE["edits"], session=writer)
    table.add_logs()
    written, whole = latest(db), changes(db, "cdc", start)
    table.compact()
    assert changes(db, "cdc", written) == changes(db, "latest_state", written) == []
    assert sorted(changes(db, "cdc", start), key=str) == sorted(whole, key=str)
    assert set(logged) < set(whole)
    query = "SELECT instant FROM hudi_timeline('t') WHERE action = 'deltacommit'"
    assert {change.instant for change in whole} <= {instant for (instant,) in db.execute(query)}
    for mode in ("cdc", "latest_state"):
        assert replayed(rows, changes(db, mode, start)) == present(db, "heap")


@each_layout
def test_cleaning_spares_a_plan_and_goes_on_after_it(db, connect, lake, version):
    table = Twins(db, lake, version, options=", retain_commits = 1").add_logs()
    leave_plan(db, connect, table.location)
    table.write(*MEANWHILE["lowers"], *MEANWHILE["edits"])
    clean(db)
    table.compact()
    clean(db)
    assert set(data_files(table.location)) == table.files("base")
    assert_uses_index(table)
    table.assert_same()


def crash_while_planning(db, connect, table):
    start_compaction(db, connect, table.location)
    wait_for(lambda: any(p.stat().st_size for p in table.location.rglob("rewriter.*.lock")))


def crash_with_files_written(db, connect, table):
    hold_compaction(db, connect, table.location)


def crash_while_completing(db, connect, table):
    compactor, writer = hold_compaction(db, connect, table.location)
    (table.location / ".hoodie/lock").touch()
    writer.execute("ROLLBACK")
    wait_for(lambda: any(p.stat().st_size for p in table.location.rglob("rewriter.*.lock")))
    assert writer_lock_of(db, compactor)


def crash_after_completing(db, connect, table):
    with overlapping_compaction(db, connect, table.location):
        [note] = table.location.rglob("services/*")
    note.touch()


def test_a_crash_in_any_phase_needs_no_help(private_cluster):
    with private_cluster.connect() as db:
        table = Twins(db, private_cluster.new_folder(), version=6)
    for reach in (
        crash_while_planning,
        crash_with_files_written,
        crash_while_completing,
        crash_after_completing,
    ):
        with ExitStack() as sessions:

            def connect():
                session = private_cluster.connect()
                sessions.callback(session.close)
                return session

            table.db = connect()
            reach(table.db, connect, table.add_logs())
            private_cluster.crash()

        # As if it had got the lock for which it was waiting.
        for claim in table.location.rglob("rewriter.*.lock"):
            (table.location / ".hoodie/lock").unlink()
            os.link(claim, table.location / ".hoodie/lock")
        private_cluster.start()
        with private_cluster.connect() as table.db:
            table.assert_same()
            table.write("UPDATE {t} SET v = v || '!' WHERE id < 9")
            table.compact()
            written = {path.stem[-17:] for path in table.location.rglob("*.parquet")}
            assert written <= set(commits(table.db))
        assert not [*table.location.rglob("services/*"), *table.location.rglob(".temp/*")]
