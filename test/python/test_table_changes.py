"""The calls hudi_table_changes, hudi_as_of and hudi_latest_instant: forms, bounds and errors."""

import shutil
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from feeds import as_of, changes, commits, images, latest, present, replayed
from foreign_writer import LateWrite, archive
from judges import live_files
from other_engine import OtherEngine, new_instant, unreadable
from waiting import sealed_commit, sqlstate_of, wait_for, waits_for


def create(db, lake, options="", columns="id int PRIMARY KEY, v text"):
    db.execute(f"CREATE TABLE t ({columns}) USING hudi WITH (location = '{lake}/t' {options})")


@pytest.fixture
def history(db, lake):
    create(db, lake)
    db.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    db.execute("UPDATE t SET v = 'c' WHERE id = 1")
    db.execute("DELETE FROM t WHERE id = 2")
    db.execute("INSERT INTO t VALUES (3, NULL)")
    return commits(db)


def error_of(db, call):
    with pytest.raises(psycopg.Error) as caught:
        db.execute(f"SELECT * FROM {call}")
    return caught.value


def test_the_jsonb_form_as_typed(db, history):
    rows = db.execute("SELECT * FROM hudi_table_changes('t', 'latest_state', '20260716083000000')")
    assert [column.name for column in rows.description] == [
        *("op", "instant", "committed_at", "record_key", "before", "after")
    ]

    def moment(instant):
        return datetime.strptime(instant, "%Y%m%d%H%M%S%f").replace(tzinfo=UTC)

    expected = [
        ("i", history[1], moment(history[1]), "1", None, {"id": 1, "v": "c"}),
        ("i", history[3], moment(history[3]), "3", None, {"id": 3, "v": None}),
    ]
    assert rows.fetchall() == [row for row in expected if row[1] > "20260716083000000"]
    for table in ("'t'", "'public.T'", "'t'::regclass", "'t'::name", "'t'::varchar"):
        call = f"SELECT * FROM hudi_table_changes({table}, 'LATEST_STATE', 'Earliest')"
        assert db.execute(call).fetchall() == expected


def test_the_modes(db, history):
    assert changes(db, "cdc", "earliest") == [
        ("i", history[0], "1", None, "(1,a)"),
        ("i", history[0], "2", None, "(2,b)"),
        ("u", history[1], "1", "(1,a)", "(1,c)"),
        ("d", history[2], "2", "(2,b)", None),
        ("i", history[3], "3", None, "(3,)"),
    ]
    assert changes(db, "cdc", history[0], deletes=False) == changes(db, "cdc", history[0])
    assert changes(db, "latest_state", history[0]) == [
        ("d", history[2], "2", "(2,b)", None),
        ("u", history[1], "1", "(1,a)", "(1,c)"),
        ("i", history[3], "3", None, "(3,)"),
    ]
    query = "SELECT op, (after).* FROM hudi_table_changes(NULL::t, 'latest_state', %s)"
    assert db.execute(query, [history[0]]).fetchall() == [("u", 1, "c"), ("i", 3, None)]


@pytest.mark.parametrize("version", [6, 8, 9])
def test_bounds_of_every_kind(db, lake, version):
    create(db, lake, f", table_version = {version}")
    db.execute("SET timezone = 'Asia/Kolkata'")
    assert changes(db, "cdc", latest(db), latest(db)) == []
    moments = []
    for key in range(3):
        new_instant()
        moments += db.execute("SELECT now()").fetchone()
        new_instant()
        db.execute("INSERT INTO t VALUES (%s)", [key])
    instants = commits(db)
    assert latest(db) == instants[-1]

    def keys(start, end=None):
        return [int(change.record_key) for change in changes(db, "cdc", start, end)]

    starts = [instants[0], moments[1], moments[1].isoformat()]
    for start in starts:
        for end in [instants[1], moments[2], str(moments[2])]:
            assert keys(start, end) == [1]
            assert as_of(db, end) == Counter(["(0,)", "(1,)"])
    for digits in (4, 6, 8, 10, 12, 14):
        assert keys(instants[0][:digits]) == keys("000") or instants[0][digits:].strip("0") == ""
    assert keys("-infinity", "infinity") == keys("2001", "99999999999999999") == [0, 1, 2]
    assert keys("2999") == keys("earliest", "2001-01-01") == keys("2001", "2002") == []
    assert as_of(db, moments[0]) == as_of(db, "earliest") == Counter()
    assert as_of(db, "now") == as_of(db, "2999") == present(db)

    query = "SELECT committed_at FROM hudi_table_changes('t', 'cdc', 'earliest')"
    completions = [moment for (moment,) in db.execute(query)]
    assert keys(completions[0], completions[1]) == [1]


@pytest.mark.parametrize(
    ("call", "sqlstate", "message"),
    [
        ("hudi_table_changes('t', 'all', 'earliest')", "22023", 'invalid mode "all"'),
        ("hudi_table_changes('t', NULL, 'earliest')", "22023", "invalid mode"),
        *(
            (f"hudi_table_changes('t', 'cdc', '{bad}')", "22023", "invalid instant for start_at")
            for bad in ["", "first", "12345", "20261301", "20260230", "2026010125", "1" * 18, "-1"]
        ),
        ("hudi_table_changes('t', 'cdc', '0', '2026-13-45')", "22023", "instant for end_at"),
        ("hudi_table_changes('t', 'cdc', NULL)", "22004", "start_at must not be null"),
        ("hudi_table_changes(NULL, 'cdc', '0')", "22004", "table must not be null"),
        ("hudi_table_changes('t', 'cdc', '0', NULL, NULL)", "22004", "include_deletes"),
        ("hudi_table_changes('t', 'cdc', now(), '2001')", "22023", "must not be after end_at"),
        ("hudi_table_changes('absent', 'cdc', '0')", "42P01", "does not exist"),
        ("hudi_table_changes('pg_class', 'cdc', '0')", "42809", "not a Hudi table"),
        ("hudi_table_changes(true, 'cdc', '0')", "42809", "not the row type of a table"),
        ("hudi_as_of(NULL::t, 'soon')", "22023", "invalid instant"),
        ("hudi_as_of('t'::text, '0')", "42809", "not the row type of a table"),
        ("hudi_latest_instant('pg_class')", "42809", "not a Hudi table"),
    ],
)
def test_bad_arguments(db, history, call, sqlstate, message):
    error = error_of(db, call)
    assert error.sqlstate == sqlstate
    assert message in str(error)


def test_a_snapshot_sees_only_what_was_committed(db, connect, history):
    with db.transaction(force_rollback=True):
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert latest(db) == history[-1]
        connect().execute("INSERT INTO t VALUES (4)")
        db.execute("INSERT INTO t VALUES (5)")
        assert latest(db) == history[-1]
        assert changes(db, "cdc", history[-1]) == []
        db.execute("TRUNCATE t")
        assert as_of(db, latest(db)) == Counter(["(1,c)", "(3,)"])


def test_truncation_and_moves(db, lake):
    create(db, lake, ", partition_by = 'v'")
    db.execute("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b')")
    start = latest(db)
    db.execute("UPDATE t SET v = 'b' WHERE id = 1")
    assert images(changes(db, "cdc", start)) == [("u", "(1,a)", "(1,b)")]

    start = latest(db)
    db.execute("TRUNCATE t; INSERT INTO t VALUES (2, 'c'), (4, 'c')")
    assert [change.op for change in changes(db, "cdc", start)] == list("dddii")
    assert images(changes(db, "latest_state", start)) == [
        ("d", "(1,b)", ""),
        ("d", "(3,b)", ""),
        ("i", "", "(4,c)"),
        ("u", "(2,a)", "(2,c)"),
    ]


def test_history_is_shown_in_the_present_columns(db, lake):
    create(db, lake, columns="id int PRIMARY KEY, n int, v text")
    db.execute("INSERT INTO t VALUES (1, 10, 'secret')")
    start = latest(db)
    db.execute("ALTER TABLE t ALTER n TYPE bigint, DROP v, ADD v int")
    db.execute("CREATE DOMAIN flag AS boolean NOT NULL; ALTER TABLE t ADD f flag DEFAULT true")
    db.execute("UPDATE t SET v = 7")

    assert as_of(db, start) == Counter(["(1,10,,)"])
    assert [change[3:] for change in changes(db, "cdc", start)] == [
        ("(1,10,,)", "(1,10,,t)"),
        ("(1,10,,t)", "(1,10,7,t)"),
    ]
    with db.transaction(force_rollback=True):
        db.execute("ALTER TABLE t DROP n, ADD n text")
        assert as_of(db, start) == Counter(["(1,,,)"])


def test_only_changed_files_and_pages_are_read(db, lake):
    create(db, lake, ", page_rows = 100, partition_by = 'p'", "id int PRIMARY KEY, v int, p int")
    db.execute("INSERT INTO t SELECT i, i, i / 3000 FROM generate_series(0, 5999) i")
    start = latest(db)
    edited, untouched = sorted(map(Path, live_files(db, "t")))
    db.execute("UPDATE t SET v = -1 WHERE id = 2500; DELETE FROM t WHERE id = 2700")

    # The same damage to each column's first pages in both versions, which decoding would find.
    for path in edited.parent.glob("*.parquet"):
        group = pq.ParquetFile(path).metadata.row_group(0)
        content = bytearray(path.read_bytes())
        for column in (1, 2, 5, 6):
            content[group.column(column).data_page_offset + 60] ^= 0xFF
        path.write_bytes(content)
    with unreadable([untouched]):
        assert images(changes(db, "cdc", start)) == [
            ("d", "(2700,2700,0)", ""),
            ("u", "(2500,2500,0)", "(2500,-1,0)"),
        ]
    assert error_of(db, f"hudi_as_of(NULL::t, '{start}')").sqlstate == "XX001"


def test_a_large_window_spills(db, lake):
    create(db, lake, ", max_file_size = '256kB'")
    db.execute("INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 40000) i")
    start, rows = latest(db), present(db)
    db.execute("DELETE FROM t WHERE id % 7 = 0")
    db.execute("DELETE FROM t WHERE id % 11 = 0; UPDATE t SET v = upper(v)")
    db.execute("SET hudi_fdw.work_mem = '256kB'; SET work_mem = '64kB'")
    for mode in ("cdc", "latest_state"):
        assert replayed(rows, changes(db, mode, start)) == present(db)


def test_repeated_keys_and_reordered_rows(db, lake, cluster):
    create(db, lake)
    other = OtherEngine(cluster, lake / "t", [("id", pa.int32()), ("v", pa.string())])
    start = other.commit([("", [(1, "a"), (1, "b"), (2, "c"), (3, "d")]), ("", [(1, "e")])])
    rows = present(db)
    larger = Path(db.execute("SELECT path FROM hudi_files('t') WHERE rows = 4").fetchone()[0])
    other.commit([(larger, [(3, "d"), (1, "f"), (4, "g")])])

    found = changes(db, "cdc", start)
    assert replayed(rows, found) == present(db)
    assert Counter(change.op for change in found) == {"d": 2, "u": 2, "i": 1}


@pytest.mark.parametrize("version", [6, 8, 9])
def test_a_late_commit_is_delivered_once(db, lake, cluster, version):
    create(db, lake, f", partition_by = 'v', table_version = {version}")
    db.execute("INSERT INTO t VALUES (1, 'a')")
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    late = LateWrite(cluster, db, lake / "t", "INSERT INTO late VALUES (2, 'b')")
    db.execute("INSERT INTO t VALUES (3, 'c')")

    cut = latest(db)
    first = changes(db, "cdc", "earliest", cut)
    assert changes(db, "cdc", "earliest") == first
    assert [change.record_key for change in first] == (["1"] if version == 6 else ["1", "3"])
    assert bool(notices) == (version == 6)
    unsettled = [late.instant, *([commits(db)[-1], "now"] if version == 6 else [])]
    for end in unsettled:
        error = error_of(db, f"hudi_table_changes('t', 'cdc', 'earliest', '{end}')")
        assert f"write {late.instant} is unfinished" in str(error)

    late.complete()
    second = changes(db, "cdc", cut, latest(db))
    assert sorted(change.record_key for change in first + second) == ["1", "2", "3"]
    assert changes(db, "cdc", "earliest", cut) == first
    assert changes(db, "cdc", "earliest") == first + second
    assert changes(db, "latest_state", cut) == second or version == 6
    assert changes(db, "cdc", latest(db)) == []
    assert as_of(db, cut) == replayed({}, first)


@pytest.mark.parametrize("version", [6, 8])
def test_a_window_up_to_now_waits_for_a_commit_under_way(db, lake, connect, version):
    create(db, lake, f", table_version = {version}")
    db.execute("CREATE TABLE seen (key text)")
    reader = connect()
    with sealed_commit(connect, "INSERT INTO t VALUES (1)") as writer:
        reader.pgconn.send_query(
            b"INSERT INTO seen SELECT record_key FROM hudi_table_changes('t', 'cdc', '0', now())"
        )
        wait_for(lambda: waits_for(db, reader, "advisory"))
    assert (sqlstate_of(writer), sqlstate_of(reader)) == (None, None)
    assert db.execute("TABLE seen").fetchall() == [("1",)]


def remove_files_of(lake, instant):
    for path in lake.rglob(f"*_{instant}.parquet"):
        path.unlink()


def test_cleaned_history_names_the_earliest_instant(db, lake, history):
    remove_files_of(lake, history[0])
    remove_files_of(lake, history[1])
    for call in [
        "hudi_table_changes('t', 'cdc', 'earliest')",
        f"hudi_table_changes('t', 'cdc', '{history[1]}')",
        f"hudi_table_changes('t', 'latest_state', '{history[0]}')",
        f"hudi_as_of(NULL::t, '{history[1]}')",
    ]:
        error = error_of(db, call)
        assert error.sqlstate == "55000"
        assert f"cleaned: the earliest usable instant is {history[2]}" in str(error)
    assert images(changes(db, "cdc", history[2])) == [("i", "", "(3,)")]
    assert replayed({}, changes(db, "latest_state", "earliest")) == present(db)


def test_a_lost_live_file_is_not_taken_for_cleaning(db, lake, history):
    remove_files_of(lake, history[3])
    assert error_of(db, f"hudi_table_changes('t', 'cdc', '{history[2]}')").sqlstate == "58P01"


@pytest.mark.parametrize("archive_is_kept", [True, False])
def test_archived_history_names_the_earliest_instant(db, lake, history, archive_is_kept):
    archive(lake / "t", keep=2)
    if not archive_is_kept:
        shutil.rmtree(lake / "t/.hoodie/archived")
    for call in [
        "hudi_table_changes('t', 'cdc', 'earliest')",
        f"hudi_table_changes('t', 'latest_state', '{history[0]}')",
        f"hudi_as_of(NULL::t, '{history[0]}')",
    ]:
        assert f"archived: the earliest usable instant is {history[2]}" in str(error_of(db, call))
    assert images(changes(db, "cdc", history[2])) == [("i", "", "(3,)")]
    assert [change[1:3] for change in changes(db, "latest_state", "earliest")] == [
        (history[1], "1"),
        (history[3], "3"),
    ]


def test_a_bound_that_a_restore_has_undone(db, lake, cluster, history):
    OtherEngine(cluster, lake / "t", []).restore(history[1])
    db.execute("INSERT INTO t VALUES (9)")
    for call in [
        f"hudi_table_changes('t', 'cdc', '{history[3]}')",
        f"hudi_as_of(NULL::t, '{history[2]}')",
    ]:
        assert "has undone it" in str(error_of(db, call))
    assert images(changes(db, "cdc", history[1])) == [("i", "", "(9,)")]
