"""After hudi_erase the table's folder has no trace of deleted and overwritten values."""

import os
import shutil

import psycopg
import pyarrow as pa
import pytest
from psycopg import errors

from feeds import changes, commits, latest
from foreign_writer import ForeignWrite
from judges import assert_readers_agree, live_files
from other_engine import OtherEngine
from traces import Marks, traces
from waiting import ERASING, WRITER, sqlstate_of, stopped_call, wait_for, waits_for

BIG = 7_140_000_000_000_000
SECRET = Marks(texts=["SECRET"])
EVERY_LAYOUT = [(kind, version) for kind in ("cow", "mor") for version in (6, 8, 9)]


def create(db, lake, columns, options="", name="t"):
    db.execute(
        f"CREATE TABLE {name} ({columns}) USING hudi WITH (location = '{lake}/{name}'{options})"
    )
    return lake / name


def both(db, statement):
    for name in ("t", "heap"):
        db.execute(statement.format(t=name))


def erase(db, table="t", force=False):
    db.execute(f"CALL hudi_erase('{table}', force => {force})")


def rows(db, table="t"):
    return sorted(db.execute(f"SELECT r::text FROM {table} r"))


def stamps(db):
    return sorted((c.record_key, c.instant) for c in changes(db, "latest_state", "earliest"))


def consume(db, name="c"):
    query = f"SELECT op, record_key FROM hudi_consume_changes(NULL::t, '{name}') ORDER BY 2"
    return db.execute(query).fetchall()


def assert_sound(db):
    assert rows(db) == rows(db, "heap")
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.fixture
def simple(db, lake, request):
    """A table in which row 1 has been overwritten, and row 2 and a partition have been deleted."""
    kind, version = getattr(request, "param", ("cow", 6))
    columns = "id int PRIMARY KEY, p text, v text"
    options = f", partition_by = 'p', table_type = '{kind}', table_version = {version}"
    location = create(db, lake, columns, options)
    db.execute(f"CREATE TABLE heap ({columns})")
    both(db, "INSERT INTO {t} VALUES (1, 'a', 'SECRET'), (2, 'a', 'SECRET'), (4, 'SECRET', '')")
    both(db, "INSERT INTO {t} VALUES (3, 'b', 'x')")
    both(db, "UPDATE {t} SET v = 'new' WHERE id = 1")
    both(db, "DELETE FROM {t} WHERE id IN (2, 4)")
    assert traces(location, SECRET)
    return location


@pytest.mark.parametrize(("kind", "version"), EVERY_LAYOUT)
def test_no_trace_is_left_anywhere(db, lake, kind, version):
    columns = """k text PRIMARY KEY, p text, tag text, n bigint, email text, tags text[],
                 doc jsonb, gone text"""
    location = create(
        db,
        lake,
        columns,
        f", partition_by = 'p', table_type = '{kind}', table_version = {version}, page_rows = 50,"
        f" bloom_columns = 'email', compression = 'zstd', cdc = {kind == 'cow'},"
        " retain_commits = 2",
    )
    db.execute(f"CREATE TABLE heap ({columns})")
    db.execute("SET hudi_fdw.archive_after_commits = 4; SET hudi_fdw.archive_keep_commits = 2")
    ordinary = """INSERT INTO {t} SELECT 'key ' || i, 'kept', 'tag ' || i % 3, i, i || '@x',
                  ARRAY['t'], '1' FROM generate_series(1, 400) i"""
    marked = f"""INSERT INTO {{t}} SELECT %s || i, %s, 'SECRET tag', {BIG} + i,
                 'SECRET' || i || '@x', ARRAY['SECRET', 'element'], jsonb_build_object('SECRET', 1)
                 FROM generate_series(1, 20) i"""
    marks = Marks(
        texts=["SECRET"],
        numbers=[BIG + i for i in range(1, 21)],
        record_keys=[f"zz SECRET key {i}" for i in range(1, 21)],
        bloomed={"email": [f"SECRET{i}@x" for i in range(1, 21)]},
    )
    both(db, ordinary)
    both(db, "UPDATE {t} SET gone = 'SECRET column' WHERE n < 9")
    both(db, marked % ("'dropped SECRET '", "'SECRET dropped'"))
    both(db, marked % ("'emptied SECRET '", "'SECRET emptied'"))
    for n in range(6):
        both(db, f"UPDATE {{t}} SET tag = 'again' WHERE n = {n + 1}")
    db.execute("CALL hudi_clean('t')")
    both(db, "ALTER TABLE {t} DROP COLUMN gone")
    both(db, marked % ("'zz SECRET key '", "'kept'"))
    both(db, marked % ("'overwritten '", "'kept'"))
    both(db, "UPDATE {t} SET tag = 'SECRET update' WHERE n = 7")
    both(db, "UPDATE {t} SET tag = 'tag 1' WHERE n = 7")
    both(db, "UPDATE {t} SET tag = '', n = 0, email = '', tags = NULL, doc = '2' WHERE k ~ '^over'")
    both(db, "DELETE FROM {t} WHERE p = 'SECRET dropped'")
    both(db, "DELETE FROM {t} WHERE k LIKE 'emptied%' OR k LIKE 'zz%'")
    stamped = stamps(db)

    assert set(traces(location, marks)) >= {
        "name",
        "page",
        "dictionary",
        "footer or raw bytes",
        "Hudi's filter",
        "Parquet's filter",
        "timeline",
        "archive",
        "index",
        "change log" if kind == "cow" else "log",
    }
    erase(db)
    assert traces(location, marks) == {}
    assert_sound(db)
    assert stamps(db) == stamped

    both(db, "INSERT INTO {t} (k, p) VALUES ('next', 'kept'); DELETE FROM {t} WHERE n = 8")
    db.execute("CALL hudi_clean('t')")
    assert_sound(db)


def test_removing_old_files_would_not_be_enough(db, lake):
    """The live file itself has the remains, and so does the index for a key of eight bytes."""
    location = create(db, lake, "id bigint PRIMARY KEY, tag text, n int", ", page_rows = 50")
    db.execute("CREATE TABLE heap (LIKE t)")
    marks = Marks(texts=["SECRET"], numbers=[BIG])
    both(
        db,
        f"INSERT INTO {{t}} SELECT i, 'tag', i FROM generate_series(1, 2000) i"
        f" UNION ALL SELECT {BIG}, 'SECRET', 0",
    )
    both(db, f"DELETE FROM {{t}} WHERE id = {BIG}")
    copy = lake / "live"
    copy.mkdir()
    shutil.copy(*live_files(db, "t"), copy)
    assert set(traces(copy, marks)) >= {"dictionary", "footer or raw bytes"}
    assert "index" in traces(location, marks)
    erase(db)
    assert traces(location, marks) == {}
    assert_readers_agree(db, "t", location, "heap")


@pytest.mark.parametrize("simple", [("cow", 6), ("mor", 6), ("mor", 9)], indirect=True)
def test_files_that_are_proven_clean_stay(db, simple):
    [untouched] = [path for path in live_files(db, "t") if path.parent.name == "p=b"]
    erase(db)
    files = set(live_files(db, "t"))
    assert untouched in files
    erase(db)
    assert set(live_files(db, "t")) == files
    both(db, "UPDATE {t} SET v = 'SECRET' WHERE id = 3")
    both(db, "UPDATE {t} SET v = 'y' WHERE id = 3")
    erase(db)
    assert files - set(live_files(db, "t")) == {untouched}
    assert traces(simple, SECRET) == {}
    assert_sound(db)


@pytest.mark.parametrize("simple", [("cow", 6), ("mor", 8)], indirect=True)
@pytest.mark.parametrize("statement", ["TRUNCATE {t}", "DELETE FROM {t} WHERE v <> ''"])
def test_a_table_without_rows_keeps_its_columns(db, simple, statement):
    both(db, "ALTER TABLE {t} ADD COLUMN added int")
    before = latest(db)
    both(db, statement)
    erase(db)
    assert [path.name for path in simple.iterdir()] == [".hoodie"]
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="earliest usable"):
        changes(db, "cdc", before)
    both(db, "INSERT INTO {t} VALUES (1, 'a', 'v', 5)")
    assert_sound(db)


@pytest.mark.parametrize("simple", [("cow", 6), ("cow", 9), ("mor", 6), ("mor", 8)], indirect=True)
def test_readers_of_changes_that_are_up_to_date_go_on(db, simple):
    consume(db, "prompt"), consume(db, "idle")
    read_up_to = latest(db)
    erase(db)
    assert consume(db, "prompt") == []
    erase(db)
    assert changes(db, "cdc", read_up_to) == []
    db.execute("UPDATE t SET v = 'later' WHERE id = 1")
    assert consume(db, "prompt") == consume(db, "idle") == [("u", "1")]
    assert [(c.op, c.before) for c in changes(db, "cdc", read_up_to)] == [("u", "(1,a,new)")]
    assert consume(db, "new") == [("i", "1"), ("i", "3")]


def test_it_names_the_consumers_and_savepoints_that_need_the_history(db, simple):
    consume(db, "behind")
    savepoint = latest(db)
    db.execute("CALL hudi_savepoint('t')")
    both(db, "DELETE FROM {t} WHERE id = 3")
    consume(db, "level")
    files = set(simple.rglob("*"))
    with pytest.raises(errors.ObjectInUse) as refusal:
        erase(db)
    message = refusal.value.diag.message_primary
    assert "behind" in message and savepoint in message and "level" not in message
    assert set(simple.rglob("*")) == files

    erase(db, force=True)
    assert traces(simple, SECRET) == {}
    assert not list(simple.rglob("*savepoint*"))
    assert consume(db, "level") == []
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="earliest usable"):
        consume(db, "behind")


def test_down_a_chain_of_derived_tables(db, lake):
    columns = "id bigint PRIMARY KEY, name text"
    chain = {"bronze": "mor", "silver": "cow", "gold": "mor"}
    for name, kind in chain.items():
        create(db, lake, columns, f", table_type = '{kind}'", name)
    marks = Marks(texts=["SECRET"], numbers=[BIG])

    def refresh():
        for source, target in [("bronze", "silver"), ("silver", "gold")]:
            db.execute(f"""
                MERGE INTO {target} USING hudi_consume_changes(NULL::{source}, 'next') c
                ON id = record_key::bigint
                WHEN MATCHED AND op = 'd' THEN DELETE
                WHEN MATCHED THEN UPDATE SET name = (after).name
                WHEN NOT MATCHED THEN INSERT VALUES ((after).id, (after).name)""")

    db.execute(f"INSERT INTO bronze VALUES (1, 'kept'), (2, 'SECRET name'), ({BIG}, 'SECRET row')")
    refresh()
    db.execute(
        f"DELETE FROM bronze WHERE id = {BIG}; UPDATE bronze SET name = 'masked' WHERE id = 2"
    )
    with pytest.raises(errors.ObjectInUse):
        erase(db, "bronze")
    refresh()
    for name in chain:
        assert traces(lake / name, marks)
        erase(db, name)
    assert traces(lake, marks) == {}
    db.execute("UPDATE bronze SET name = 'changed' WHERE id = 1")
    refresh()
    assert rows(db, "gold") == [("(1,changed)",), ("(2,masked)",)]


@pytest.mark.parametrize("has_read", [True, False])
def test_it_waits_for_a_transaction_that_sees_an_old_version(db, connect, simple, has_read):
    reader, caller = connect(), connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    reader.execute("TABLE t" if has_read else "SELECT")
    seen = rows(db)
    both(db, "DELETE FROM {t} WHERE id = 3")
    db.execute("SET lock_timeout = '300ms'")
    with pytest.raises(errors.LockNotAvailable, match="still"):
        erase(db, force=True)
    db.execute("RESET lock_timeout")

    caller.pgconn.send_query(b"CALL hudi_erase('t')")
    waiting = "SELECT wait_event_type FROM pg_stat_activity WHERE pid = %s"
    wait_for(lambda: db.execute(waiting, [caller.info.backend_pid]).fetchone() == ("Extension",))
    both(db, "INSERT INTO {t} VALUES (9, 'a', 'meanwhile')")
    assert rows(reader) == seen
    reader.execute("COMMIT")
    assert sqlstate_of(caller) is None
    assert traces(simple, SECRET) == {}
    assert_sound(db)


def make_large(db):
    both(db, "INSERT INTO {t} SELECT i, 'a', md5(i::text) FROM generate_series(10, 40000) i")


def dirty_again(db):
    both(db, "UPDATE {t} SET v = 'SECRET' WHERE id IN (1, 3, 50)")
    both(db, "UPDATE {t} SET v = 'new' WHERE id IN (1, 3, 50)")


@pytest.mark.parametrize("simple", [("cow", 8), ("mor", 6), ("mor", 9)], indirect=True)
def test_writers_and_consumers_go_on_while_it_rewrites(db, connect, simple):
    make_large(db)
    started = []

    def prepare():
        dirty_again(db)
        consume(db, "during"), consume(db, "after")
        started.append(latest(db))

    with stopped_call(db, connect, "CALL hudi_erase('t')", {ERASING}, {WRITER}, prepare) as call:
        both(db, "UPDATE {t} SET v = 'meanwhile' WHERE id = 11")
        both(db, "DELETE FROM {t} WHERE id = 12; INSERT INTO {t} VALUES (5, 'c', 'new partition')")
        made = [("u", "11"), ("d", "12"), ("i", "5")]
        assert consume(db, "during") == made
    assert sqlstate_of(call) is None
    assert traces(simple, SECRET) == {}
    assert (consume(db, "during"), consume(db, "after")) == ([], made)
    assert sorted((c.op, c.record_key) for c in changes(db, "cdc", started[-1])) == sorted(made)
    assert_sound(db)


def test_a_consumer_that_read_while_it_rewrote_outlasts_archiving(db, connect, simple):
    make_large(db)
    db.execute("ALTER TABLE t SET (retain_commits = 1); SET hudi_fdw.archive_keep_commits = 1")

    def prepare():
        dirty_again(db)
        consume(db)

    def is_rewriting():
        query = "SELECT FROM hudi_timeline('t') WHERE state <> 'completed'"
        return bool(db.execute(query).fetchall())

    for _ in range(10):
        with stopped_call(
            db, connect, "CALL hudi_erase('t')", {ERASING}, {WRITER}, prepare
        ) as call:
            was_rewriting = is_rewriting()
            both(db, "UPDATE {t} SET v = 'meanwhile' WHERE id = 11")
            assert consume(db) == [("u", "11")]
            assert latest(db) == commits(db)[-1]
        assert sqlstate_of(call) is None
        if was_rewriting:
            break
    assert was_rewriting
    both(db, "DELETE FROM {t} WHERE id = 12")
    db.execute("CALL hudi_clean('t')")
    assert consume(db) == [("d", "12")]


def test_two_calls_take_turns(db, connect, simple):
    make_large(db)
    second = connect()
    with stopped_call(
        db, connect, "CALL hudi_erase('t')", {ERASING}, {WRITER}, lambda: dirty_again(db)
    ) as first:
        second.pgconn.send_query(b"CALL hudi_erase('t')")
        wait_for(lambda: waits_for(db, second, "advisory"))
        dirty_again(db)
    assert (sqlstate_of(first), sqlstate_of(second)) == (None, None)
    assert traces(simple, SECRET) == {}


@pytest.mark.parametrize("simple", [("cow", 9), ("mor", 6)], indirect=True)
def test_a_cancelled_rewrite_leaves_a_whole_table(db, connect, simple):
    make_large(db)
    with stopped_call(
        db, connect, "CALL hudi_erase('t')", {ERASING}, {WRITER}, lambda: dirty_again(db)
    ) as call:
        both(db, "UPDATE {t} SET v = 'meanwhile' WHERE id IN (3, 11)")
        db.execute("SELECT pg_terminate_backend(%s)", [call.info.backend_pid])
    wait_for(
        lambda: not db.execute("SELECT FROM pg_locks WHERE objsubid = %s", [ERASING]).fetchall()
    )
    assert rows(db) == rows(db, "heap")
    erase(db)
    assert traces(simple, SECRET) == {}
    assert_sound(db)


@pytest.mark.parametrize("simple", [("cow", 6), ("mor", 9)], indirect=True)
def test_the_cleaner_finishes_a_removal_that_was_interrupted(db, simple):
    consume(db)
    stubborn = simple / "p=SECRET"
    mode = stubborn.stat().st_mode
    stubborn.chmod(0o555)
    with pytest.raises(errors.InsufficientPrivilege):
        erase(db)
    assert rows(db) == rows(db, "heap")
    assert consume(db) == []
    stubborn.chmod(mode)
    db.execute("CALL hudi_clean('t')")
    assert traces(simple, SECRET) == {}
    assert_sound(db)


def test_another_engines_failed_write_and_leftovers(db, cluster, simple):
    write = ForeignWrite(
        cluster, db, simple, "INSERT INTO t VALUES (7, 'SECRET2', 'SECRET')"
    ).begin()
    [file] = [path for path in live_files(db, "t") if path.parent.name == "p=b"]
    marker = simple / f".hoodie/.temp/{write.instant}/p=SECRET2/file.marker.CREATE"
    marker.parent.mkdir(parents=True)
    marker.touch()
    file.with_name(f".{file.name.replace('-0-0_', '-9-9_')}.crc").write_text("SECRET")
    heartbeat = simple / ".hoodie/.heartbeat" / write.instant
    heartbeat.parent.mkdir(exist_ok=True)
    heartbeat.touch()
    cluster.hand_over(simple)
    with pytest.raises(errors.ObjectInUse, match=write.instant):
        erase(db, force=True)
    os.utime(heartbeat, (0, 0))
    erase(db)
    assert traces(simple, SECRET) == {}
    assert_sound(db)


def test_a_column_that_only_another_engines_file_still_has(db, cluster, simple):
    columns = [("id", pa.int32()), ("p", pa.string()), ("v", pa.string()), ("dropped", pa.string())]
    OtherEngine(cluster, simple, columns).commit([("p=c", [(8, "c", "v", "SECRET")])])
    db.execute("INSERT INTO heap VALUES (8, 'c', 'v')")
    erase(db)
    assert traces(simple, SECRET) == {}
    assert_sound(db)


def test_files_that_are_not_hudis_stay_and_are_reported(db, cluster, simple):
    for folder in ("p=a", "p=SECRET"):
        (simple / folder / "notes.txt").touch()
    cluster.hand_over(simple)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=r"p=SECRET/notes\.txt"):
        erase(db)
    (simple / "p=SECRET/notes.txt").unlink()
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    erase(db)
    assert traces(simple, SECRET) == {}
    assert (simple / "p=a/notes.txt").exists()
    assert len(warnings) == 1 and "p=a/notes.txt" in warnings[0]


def test_a_partition_that_has_lost_its_marker_keeps_its_rows(db, simple):
    for folder in ("p=a", "p=b"):
        (simple / folder / ".hoodie_partition_metadata").unlink()
    erase(db)
    assert traces(simple, SECRET) == {}
    assert_sound(db)


def test_a_partition_behind_a_link_is_swept_and_the_link_reported(db, cluster, simple):
    elsewhere = cluster.new_folder() / "moved"
    (simple / "p=SECRET").rename(elsewhere)
    (simple / "p=SECRET").symlink_to(elsewhere)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="p=SECRET"):
        erase(db)
    assert traces(elsewhere, SECRET) == {}
    db.execute("CALL hudi_clean('t')")
    assert_sound(db)


def test_the_planners_statistics_are_replaced(db, simple):
    db.execute("INSERT INTO t SELECT i, 'a', 'SECRET' FROM generate_series(10, 20) i; ANALYZE t")
    db.execute("UPDATE t SET v = 'masked' WHERE id >= 10")
    sampled = "SELECT count(*) FROM pg_stats s WHERE attname = 'v' AND s::text LIKE %s"
    assert db.execute(sampled, ["%SECRET%"]).fetchone() == (2,)
    erase(db)
    assert db.execute(sampled, ["%SECRET%"]).fetchone() == (0,)
    assert db.execute(sampled, ["%masked%"]).fetchone() == (2,)


def test_who_may_call_it_and_where(db, connect, new_role, simple):
    for statement, error in [
        ("BEGIN; CALL hudi_erase('t')", errors.ActiveSqlTransaction),
        ("CALL hudi_erase('t', NULL)", errors.NullValueNotAllowed),
        ("CALL hudi_erase(NULL)", psycopg.DataError),
        ("CALL hudi_erase('heap')", errors.WrongObjectType),
    ]:
        with pytest.raises(error):
            connect().execute(statement)
    with pytest.raises(errors.InsufficientPrivilege):
        erase(connect(user=new_role()))
    assert traces(simple, SECRET)
    db.execute("SET default_transaction_isolation = serializable")
    db.execute("DO $$ BEGIN DELETE FROM heap WHERE false; CALL hudi_erase('t'); END $$")
    assert traces(simple, SECRET) == {}
