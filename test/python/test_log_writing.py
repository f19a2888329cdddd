"""What a commit to a merge-on-read table writes, and what it leaves when it does not finish."""

import json
import re

import psycopg
import pyarrow as pa
import pytest
from hudi import HudiTable

from judges import assert_readers_agree, difference, live_files
from log_reader import AVRO_BLOCK, IS_PARTIAL, PARQUET_BLOCK, blocks_of
from other_engine import OtherEngine, new_instant, unreadable
from samples import sample_names, unzip
from waiting import wait_for, waits_for

each_version = pytest.mark.parametrize("version", [6, 8, 9])


class Table:
    def __init__(self, db, lake, version=6, options="", rows=20):
        self.db, self.location = db, lake / "t"
        columns = "(id int PRIMARY KEY, ts bigint, p int, s text)"
        db.execute(f"CREATE TABLE heap {columns}")
        db.execute(
            f"CREATE TABLE t {columns} USING hudi WITH (location = '{self.location}',"
            f" table_type = 'mor', table_version = {version}{options})"
        )
        self.run(f"INSERT INTO {{t}} SELECT i, 10, i % 2, 'old' FROM generate_series(1, {rows}) i")

    def run(self, *statements):
        """Returns the kinds of file that the commit has added."""
        before = self.live()
        with self.db.transaction():
            for statement in statements:
                counts = [self.db.execute(statement.format(t=t)).rowcount for t in ("heap", "t")]
                assert counts[0] == counts[1] != 0
        self.check()
        return sorted(kind for _, kind in self.live() - before)

    def check(self):
        assert sorted(self.db.execute("TABLE t")) == sorted(self.db.execute("TABLE heap"))
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        assert_readers_agree(self.db, "t", self.location, "heap")

    def live(self):
        return set(self.db.execute("SELECT path, kind FROM hudi_files('t')"))

    def stored(self):
        return {path for path in self.location.rglob("*") if path.is_file()}

    def last_blocks(self):
        return list(blocks_of(live_files(self.db, "t", "log")[-1]))

    def last_commit(self, columns):
        return self.db.execute(
            f"SELECT {columns} FROM hudi_timeline('t') ORDER BY instant DESC LIMIT 1"
        ).fetchone()


@each_version
def test_where_each_change_goes(db, lake, version):
    table = Table(db, lake, version, ", ordering_fields = 'ts'")
    assert table.run("INSERT INTO {t} VALUES (21, 10, 1, 'spliced')") == ["base"]
    assert len(table.live()) == 1
    assert table.run("UPDATE {t} SET s = 'new' WHERE id < 4", "DELETE FROM {t} WHERE id > 18") == [
        "log"
    ]
    counts = "action, rows_inserted, rows_updated, rows_deleted"
    assert table.last_commit(counts) == ("deltacommit", 0, 3, 3)
    assert table.run("INSERT INTO {t} VALUES (19, 10, 1, 'revived')") == ["log"]
    assert table.last_commit(counts) == ("deltacommit", 1, 0, 0)
    assert table.run("INSERT INTO {t} VALUES (22, 10, 0, 'new group')") == ["base"]
    assert len(live_files(db, "t")) == 2

    for lowering in [
        "INSERT INTO {t} VALUES (20, 9, 0, 'revived below its base row')",
        "UPDATE {t} SET ts = 9 WHERE id = 1",
        "UPDATE {t} SET ts = NULL WHERE id = 2",
        "UPDATE {t} SET ts = 50 WHERE id = 2",
    ]:
        assert table.run("UPDATE {t} SET ts = ts + 1 WHERE id = 5") == ["log"]
        assert set(table.run(lowering)) == {"base"}
        assert live_files(db, "t", "log") == []


def test_a_key_that_moves_to_another_partition_leaves_no_base_row_behind(db, lake):
    table = Table(db, lake, options=", partition_by = 'p'")
    assert table.run("DELETE FROM {t} WHERE id = 1") == ["log"]
    assert table.run("INSERT INTO {t} VALUES (1, 10, 0, 'elsewhere')") == ["base", "base"]
    assert table.run("UPDATE {t} SET p = 1 WHERE id = 1") == ["base", "base"]
    assert db.execute("SELECT p FROM t WHERE id = 1").fetchall() == [(1,)]


def test_a_row_that_hudi_would_take_for_a_delete_goes_to_a_base_file(db, lake):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, _hoodie_is_deleted boolean) USING hudi"
        f" WITH (location = '{lake}/t', table_type = 'mor')"
    )
    db.execute("INSERT INTO t VALUES (1, NULL), (2, NULL)")
    for value, logs in [(False, 1), (True, 0)]:
        db.execute("UPDATE t SET _hoodie_is_deleted = %s WHERE id = 1", [value])
        assert len(live_files(db, "t", "log")) == logs
        assert sorted(db.execute("TABLE t")) == [(1, value), (2, None)]


@pytest.mark.parametrize("index", ["record", "bloom", "simple", "bucket"])
def test_every_index_finds_keys_through_logs(db, lake, index):
    table = Table(db, lake, 9, f", index_type = '{index}'" + ", buckets = 2" * (index == "bucket"))
    upsert = (
        "INSERT INTO {t} SELECT i, 20, 0, 'upserted' FROM generate_series(15, 25) i"
        " ON CONFLICT (id) DO UPDATE SET ts = {t}.ts + 1"
    )
    for _ in range(2):
        assert set(table.run("DELETE FROM {t} WHERE id IN (16, 19, 22)")) == {"log"}
        table.run(upsert)
    for key in (15, 16, 22, 25, 26):
        query = f"SELECT * FROM {{}} WHERE id = {key}"
        assert list(db.execute(query.format("t"))) == list(db.execute(query.format("heap")))
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("INSERT INTO t VALUES (22)")


@each_version
def test_partitions_and_tables_with_logs_are_dropped_whole(db, lake, version):
    table = Table(db, lake, version, ", partition_by = 'p'")
    table.run("UPDATE {t} SET s = 'new' WHERE id < 5", "DELETE FROM {t} WHERE id > 16")
    assert table.run("DELETE FROM {t} WHERE p = 1") == []
    assert table.last_commit("action, rows_deleted") == ("replacecommit", 8)
    assert table.run("TRUNCATE {t}", "INSERT INTO {t} VALUES (18, 1, 0, 'only')") == ["base"]
    assert len(table.live()) == 1


@pytest.mark.parametrize(
    ("version", "options", "is_partial"),
    [
        (6, "", False),
        (8, "", True),
        (9, ", partial_updates = false", False),
        (9, ", ordering_fields = 'ts'", False),
        (9, ", partition_by = 'p'", False),
        (9, ", partition_by = 'p', partial_updates = true", True),
    ],
)
def test_which_logs_are_partial(db, lake, version, options, is_partial):
    table = Table(db, lake, version, options)
    table.run("UPDATE {t} SET s = 'new' WHERE id = 1", "DELETE FROM {t} WHERE id = 3")
    _, block = table.last_blocks()
    assert (IS_PARTIAL in block.header) == is_partial == ("ts" not in block.records[0])
    revival = table.run("INSERT INTO {t} VALUES (3, 10, 1, 'revived')")
    assert revival == ["base" if is_partial else "log"]


def test_many_rows_go_into_parquet_with_their_positions(db, lake):
    table = Table(db, lake, 9, rows=6000)
    table.run("UPDATE {t} SET ts = id WHERE id % 5 > 0")
    assert [block.kind for block in table.last_blocks()] == [PARQUET_BLOCK]
    assert table.last_commit("write_amplification")[0] < 5
    table.run("UPDATE {t} SET ts = 0 WHERE id < 5")
    assert [block.kind for block in table.last_blocks()] == [AVRO_BLOCK]


@pytest.mark.parametrize(("version", "columns"), [(6, ["ts", "p", "s"]), (9, ["s"])])
@pytest.mark.parametrize(
    "form",
    [
        "INSERT INTO {t} {rows} ON CONFLICT (id) DO UPDATE SET {set}",
        "MERGE INTO {t} t USING ({rows}) excluded (id, ts, p, s) ON t.id = excluded.id"
        " WHEN MATCHED THEN UPDATE SET {set}",
    ],
    ids=["on_conflict", "merge"],
)
def test_an_upsert_that_gives_all_that_its_record_needs_opens_no_data_file(
    db, lake, version, columns, form
):
    table = Table(db, lake, version, rows=3000)
    table.run("UPDATE {t} SET s = 'logged' WHERE id = 1")
    parts = {
        "rows": "VALUES (1, 11, 1, 'a'), (2, 12, 0, 'b')",
        "set": ", ".join(f"{name} = excluded.{name}" for name in columns),
    }
    with unreadable(live_files(db, "t") + live_files(db, "t", "log")):
        db.execute(form.format(t="t", **parts))
    db.execute(form.format(t="heap", **parts))
    table.check()


@each_version
def test_hudi_rs_reads_the_updates_of_an_ordered_table(db, lake, version):
    table = Table(db, lake, version, ", ordering_fields = 'ts'", rows=100)
    table.run("UPDATE {t} SET ts = 11, s = 'in parquet' WHERE id < 60")
    table.run("UPDATE {t} SET ts = 12, s = 'in avro' WHERE id < 4")
    rows = [row for batch in HudiTable(str(table.location)).read() for row in batch.to_pylist()]
    assert sorted((r["id"], r["ts"], r["p"], r["s"]) for r in rows) == sorted(
        db.execute("TABLE heap")
    )


@pytest.mark.parametrize("name", [n for n in sample_names("hudi-tables", ".zip") if "mor" in n])
def test_sparks_sample_tables_take_changes(db, cluster, lake, shared, name):
    location = unzip(shared, name, lake)
    cluster.hand_over(lake)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location='{location}', metadata_table='drop')")
    db.execute("CREATE TABLE heap AS TABLE t")
    properties = (location / ".hoodie/hoodie.properties").read_text()
    key = '"' + re.search(r"recordkey.fields=(\w+)", properties)[1] + '"'
    db.execute(f"CREATE TABLE removed AS SELECT DISTINCT ON ({key}) * FROM t LIMIT 2")
    last = db.execute("TABLE t").description[-1].name
    for statement in [
        f'UPDATE {{t}} x SET "{last}" = "{last}"',
        f"DELETE FROM {{t}} WHERE {key} IN (SELECT {key} FROM removed)",
        "INSERT INTO {t} TABLE removed",
    ]:
        counts = [db.execute(statement.format(t=t)).rowcount for t in ("heap", "t")]
        assert counts[0] == counts[1]
        assert not difference(*(db.execute(f"SELECT x::text FROM {t} x") for t in ("heap", "t")))
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def stop_at_intent(cluster, statement):
    """Returns sessions, of which the second has written its logs and waits to commit."""
    blocker, writer = cluster.connect(), cluster.connect()
    blocker.execute("BEGIN; LOCK hudi_internal.commit_intents IN SHARE MODE")
    writer.pgconn.send_query(statement.encode())
    with cluster.connect() as observer:
        wait_for(lambda: waits_for(observer, writer, "relation"))
    return blocker, writer


@pytest.mark.parametrize("version", [6, 9])
def test_recovery_removes_the_logs_of_a_crashed_commit_and_no_others(private_cluster, version):
    with private_cluster.connect() as db:
        table = Table(db, private_cluster.new_folder(), version, ", partition_by = 'p'")
        table.run("UPDATE {t} SET s = 'committed' WHERE id < 5")
    before = table.stored()
    sessions = stop_at_intent(
        private_cluster, "UPDATE t SET s = 'lost'; DELETE FROM t WHERE id = 9"
    )
    assert len([path for path in table.stored() - before if ".log." in path.name]) == 2
    private_cluster.crash()
    for session in sessions:
        session.close()
    private_cluster.start()
    wait_for(lambda: table.stored() == before)
    with private_cluster.connect() as table.db:
        assert table.run("UPDATE {t} SET s = 'next' WHERE id = 9") == ["log"]


def test_an_unpublished_delta_commit_is_read_and_then_published(db, cluster, lake):
    table = Table(db, lake)
    table.run("UPDATE {t} SET s = 'new' WHERE id < 5")
    completed = max((table.location / ".hoodie").glob("*.deltacommit"))
    owner = json.loads(completed.read_text())["extraMetadata"]["hudi_fdw.owner"]
    folder = table.location / f".hoodie/.hudi_fdw/pending/v1.{completed.name}.{owner}"
    folder.mkdir()
    completed.rename(folder / "metadata")
    cluster.hand_over(lake)

    assert sorted(db.execute("TABLE t")) == sorted(db.execute("TABLE heap"))
    assert table.run("DELETE FROM {t} WHERE id = 1") == ["log"]
    assert completed.exists()


@pytest.mark.parametrize("their_key", [2, 30])
def test_a_key_that_our_log_brings_back_clashes_with_another_engines(db, cluster, lake, their_key):
    table = Table(db, lake)
    table.run("DELETE FROM {t} WHERE id = 2")
    columns = [("id", pa.int32()), ("ts", pa.int64()), ("p", pa.int32()), ("s", pa.string())]
    db.execute("BEGIN; INSERT INTO t VALUES (2, 1, 0, 'ours')")
    other = OtherEngine(cluster, table.location, columns)
    instant = other.commit([("", [(their_key, 1, 0, "theirs")])])
    commit = table.location / f".hoodie/{instant}.commit"
    commit.write_text(commit.read_text().replace('"numWrites"', '"numInserts": 1, "numWrites"'))
    if their_key == 2:
        with pytest.raises(psycopg.errors.SerializationFailure, match="same key"):
            db.execute("COMMIT")
    else:
        db.execute("COMMIT")
    expected = "theirs" if their_key == 2 else "ours"
    assert db.execute("SELECT s FROM t WHERE id = 2").fetchall() == [(expected,)]


@pytest.mark.parametrize(
    ("rows", "width", "kind"), [(10, 1_000_000, AVRO_BLOCK), (40, 500_000, PARQUET_BLOCK)]
)
def test_a_large_log_has_several_blocks(db, lake, rows, width, kind):
    table = Table(db, lake, 9, rows=50)
    table.run(f"UPDATE {{t}} SET s = id || repeat('x', {width}) WHERE id <= {rows}")
    assert [(block.kind, IS_PARTIAL in block.header) for block in table.last_blocks()] == [
        (kind, True)
    ] * 2


def test_a_log_that_no_commit_has_written_is_reported(db, cluster, lake):
    table = Table(db, lake)
    table.run("UPDATE {t} SET s = 'new' WHERE id = 1")
    [log] = live_files(db, "t", "log")
    stray = log.with_name(log.name.replace(log.name.split("_")[-1][:8] + "-", "29990101-"))
    stray.write_bytes(log.read_bytes())
    cluster.hand_over(lake)
    problems = db.execute("SELECT * FROM hudi_check('t')").fetchall()
    assert problems == [(str(stray), "the log file belongs to no known instant")]


@pytest.mark.parametrize(
    ("version", "statement", "conflicts"),
    [
        (6, "UPDATE t SET s = 'new' WHERE id = 1", True),
        (9, "UPDATE t SET s = 'new' WHERE id = 1", False),
        (9, "UPDATE t SET ts = 1 WHERE id = 1", True),
        (9, "INSERT INTO t VALUES (2, 10, 0, 'revived')", True),
    ],
)
def test_a_compaction_that_is_planned_while_we_commit(
    db, connect, cluster, lake, version, statement, conflicts
):
    table = Table(db, lake, version, ", ordering_fields = 'ts'")
    table.run("DELETE FROM {t} WHERE id = 2")
    [(file_id,)] = db.execute("SELECT DISTINCT file_id FROM hudi_files('t')")
    timeline = table.location / (".hoodie" if version == 6 else ".hoodie/timeline")
    data = {path for path in table.location.iterdir() if path.is_file()}
    lock = table.location / ".hoodie/lock"
    lock.touch()
    writer = connect().pgconn
    writer.send_query(statement.encode())
    wait_for(lambda: any(path.is_file() for path in set(table.location.iterdir()) - data))
    plan = {"operations": [{"partitionPath": "", "fileId": file_id}]}
    (timeline / f"{new_instant()}.compaction.requested").write_text(json.dumps(plan))
    lock.unlink()

    errors = b"".join(result.error_message for result in iter(writer.get_result, None))
    assert (b"planned to compact" in errors) == conflicts
    left = [path.stat().st_size for path in set(table.location.iterdir()) - data if path.is_file()]
    if conflicts:
        assert left == [0] * (version == 6), "only a log that the plan may name stays, and empty"
        db.execute(statement)
    db.execute(statement.replace(" t ", " heap "))
    table.check()
