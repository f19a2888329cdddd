"""Spark's hudi_table_changes and ours give a model's changes, whichever side wrote the table."""

import json
from collections import namedtuple

import psycopg
import pytest

from judges import difference
from shared_table import keep_version
from spark_client import OLD_HUDI

WRITE = "hoodie.datasource.write."
CDC = {"hoodie.table.cdc.enabled": True}
MODE = "hoodie.table.cdc.supplemental.logging.mode"
LOGGING = CDC | {
    WRITE + "table.type": "MERGE_ON_READ",
    "hoodie.compact.inline": False,
    "hoodie.compact.inline.max.delta.commits": 1,
    "hoodie.datasource.compaction.async.enable": False,
    "hoodie.parquet.small.file.limit": 0,
}
CONSUME = "hudi_consume_changes('t', 'reader')"

Row = namedtuple("Row", "id n v p added", defaults=[None])
Commit = namedtuple("Commit", "instant rows written changes")


def row_of(image):
    """From either side's JSON, in which a null may be left out."""
    image = json.loads(image) if isinstance(image, str) else image
    return image and Row(*map(image.get, Row._fields))


class Table:
    """A table t in both engines, and a model of each commit. Commits count from 1."""

    def __init__(self, db, spark, lake, version, settings=None):
        self.db = db
        self.spark = spark
        self.location = lake / "t"
        self.version = version
        self.settings = keep_version(version) | (settings or {})
        self.commits = [Commit("earliest", {}, set(), [])]
        self.is_declared = False
        self.has_added = False
        spark.set(keep_version(version))

    @property
    def rows(self):
        return self.commits[-1].rows

    def declare(self, columns="", options=""):
        self.db.execute(
            f"CREATE TABLE t ({columns}) USING hudi WITH (location = '{self.location}'{options})"
        )
        self.is_declared = True

    def create(self, table_type="cow"):
        options = f", partition_by = 'p', table_version = {self.version}, cdc = true"
        self.declare(
            "id bigint PRIMARY KEY, n bigint, v text, p text",
            f"{options}, table_type = '{table_type}'",
        )
        self.upsert(range(12))
        return self

    def record(self, written=(), deleted=(), splits_moves=False):
        """A key that is both deleted and written was in a file group that has been replaced."""
        if not self.is_declared:
            self.declare()
        [(instant,)] = self.db.execute(
            "SELECT max(instant) FROM hudi_timeline('t')"
            " WHERE action LIKE '%commit' AND state = 'completed'"
        )
        assert instant != self.commits[-1].instant
        rows = dict(self.rows)
        if splits_moves:
            deleted = [row.id for row in written if rows.get(row.id, row).p != row.p]
        changes = [("d", instant, rows.pop(key), None) for key in deleted]
        for row in written:
            changes.append(("u" if row.id in rows else "i", instant, rows.get(row.id), row))
            rows[row.id] = row
        self.commits.append(Commit(instant, rows, {row.id for row in written}, changes))

    def new_rows(self, ids):
        n = len(self.commits)
        return [
            Row(
                key,
                n,
                f'é "{key}" {n}' if (key + n) % 5 else None,
                self.rows[key].p if key in self.rows else str(key % 3),
                n if self.has_added else None,
            )
            for key in ids
        ]

    def insert(self, rows, conflict=""):
        width = 4 + self.has_added
        self.db.cursor().executemany(
            f"INSERT INTO t VALUES ({', '.join(['%s'] * width)}) {conflict}",
            [row[:width] for row in rows],
        )

    def upsert(self, ids, deleted=()):
        rows = self.new_rows(ids)
        with self.db.transaction():
            self.db.execute("DELETE FROM t WHERE id = ANY(%s)", [list(deleted)])
            self.insert(
                rows,
                "ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET n = excluded.n, v = excluded.v"
                + ", added = excluded.added" * self.has_added,
            )
        self.record(rows, deleted)

    def keys_in(self, partitions):
        return [row.id for row in self.rows.values() if row.p in partitions]

    def spark_write(self, ids, operation="upsert", settings=None):
        rows = self.new_rows(ids)
        options = {
            "hoodie.table.name": "t",
            WRITE + "operation": operation,
            WRITE + "recordkey.field": "id",
            WRITE + "precombine.field": "n",
            WRITE + "partitionpath.field": "p",
            WRITE + "hive_style_partitioning": True,
        }
        self.spark.write(
            self.location,
            [row[: 4 + self.has_added] for row in rows],
            options | self.settings | (settings or {}),
            schema="id long, n long, v string, p string" + ", added long" * self.has_added,
        )
        if operation == "delete":
            self.record(deleted=ids)
        elif operation == "insert_overwrite":
            self.record(rows, self.keys_in({row.p for row in rows}))
        else:
            self.record(rows)

    def call(self, procedure, arguments=""):
        return self.spark.sql(f"CALL {procedure}(path => '{self.location}'{arguments})")

    def spark_bound(self, number):
        """From version 8, the commit's completion time."""
        instant = self.commits[number].instant
        if self.version < 8 or number == 0:
            return instant
        [path] = self.location.glob(f".hoodie/timeline/{instant}_*commit")
        return path.stem.split("_")[1]

    def ours(self, mode, start, end):
        query = "SELECT op, instant, before, after FROM hudi_table_changes('t', %s, %s, %s)"
        found = self.db.execute(query, [mode, start, end])
        return [
            (op, instant, row_of(before), row_of(after)) for op, instant, before, after in found
        ]

    def sparks(self, columns, mode, start, end):
        bounds = f"'{self.spark_bound(start)}', '{self.spark_bound(end)}'"
        return self.spark.sql(
            f"SELECT {columns} FROM hudi_table_changes('{self.location}', '{mode}', {bounds})"
        )

    def bounds(self, start, end):
        """Ours take either kind of time."""
        return {
            (self.commits[start].instant, self.commits[end].instant),
            (self.spark_bound(start), self.spark_bound(end)),
        }

    def changes(self, start, end):
        return [change for commit in self.commits[start + 1 : end + 1] for change in commit.changes]

    def latest_state(self, start, end):
        last = {key: c.instant for c in self.commits[start + 1 : end + 1] for key in c.written}
        return [(last[key], row) for key, row in self.commits[end].rows.items() if key in last]

    def assert_ours(self, first=0):
        """Every window, and every version."""
        for end in range(first + 1, len(self.commits)):
            for start in range(first, end):
                for bounds in self.bounds(start, end):
                    found = [(c[1], c[3]) for c in self.ours("latest_state", *bounds)]
                    assert not difference(self.latest_state(start, end), found), (start, end)
                    found = self.ours("cdc", *bounds)
                    assert not difference(self.changes(start, end), found), (start, end)
            query = "SELECT to_jsonb(r) FROM hudi_as_of(NULL::t, %s::text) r"
            found = [row_of(row) for (row,) in self.db.execute(query, [self.commits[end].instant])]
            assert not difference(self.commits[end].rows.values(), found), end
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    def assert_spark_cdc(self, start, end):
        found = [
            (op, instant, row_of(before), row_of(after))
            for op, instant, before, after in self.sparks("*", "cdc", start, end)
        ]
        assert not difference(self.changes(start, end), found)

    def assert_spark_latest_state(self, start, end):
        found = self.sparks("_hoodie_commit_time, struct(*)", "latest_state", start, end)
        assert not difference(self.latest_state(start, end), [(t, row_of(r)) for t, r in found])

    def assert_spark_as_of(self, number):
        commit = self.commits[number]
        found = self.spark.read(self.location, "struct(*)", {"as.of.instant": commit.instant})
        assert not difference(commit.rows.values(), [row_of(row) for (row,) in found])


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (8, "spark"), (9, "spark")])
def test_our_table_written_in_turn(request, db, lake, version, engine):
    table = Table(db, request.getfixturevalue(engine), lake, version).create()
    table.upsert([0, 1, 12], deleted=[2, 3])
    table.spark_write([1, 5, 13])
    # To a new group and to an old one, which leaves a file without changes of its own.
    db.execute("UPDATE t SET p = CASE id WHEN 4 THEN 'new' ELSE '0' END WHERE id IN (4, 7)")
    table.record([table.rows[4]._replace(p="new"), table.rows[7]._replace(p="0")])
    table.upsert([], deleted=[4])
    db.execute("DELETE FROM t WHERE p = '2'")
    table.record(deleted=table.keys_in({"2"}))
    db.execute("ALTER TABLE t ADD added bigint")
    table.has_added = True
    table.record()
    table.upsert([0, 14, 15], deleted=[1, 6])
    with db.transaction():
        db.execute("TRUNCATE t")
        table.insert(rows := table.new_rows([0, 20]))
    table.record(rows, list(table.rows))

    table.assert_ours()
    # For a replaced group, Hudi 0.15 repeats one row in place of the others, on its own tables too.
    for window in [(0, 5), (6, 8)] if table.spark.hudi_version == OLD_HUDI else [(0, 9), (2, 4)]:
        table.assert_spark_cdc(*window)
    table.assert_spark_latest_state(1, 4)
    table.assert_spark_latest_state(3, 8)
    table.assert_spark_as_of(5)


@pytest.mark.parametrize(
    ("version", "mode"), [(6, "DATA_BEFORE_AFTER"), (8, "OP_KEY_ONLY"), (9, "DATA_BEFORE")]
)
def test_sparks_table_written_in_turn(db, spark, lake, version, mode):
    table = Table(db, spark, lake, version, CDC | {MODE: mode})
    table.spark_write(range(12))
    table.upsert([0, 1, 12], deleted=[2, 3])
    table.spark_write([1, 5], "delete")
    # Keys are unique only within a partition here, so in both feeds a move is two changes.
    db.execute("UPDATE t SET p = CASE id WHEN 4 THEN 'new' ELSE '0' END WHERE id IN (4, 7)")
    moved = [table.rows[4]._replace(p="new"), table.rows[7]._replace(p="0")]
    table.record(moved, splits_moves=True)
    table.spark_write([8, 14], "insert_overwrite")
    table.upsert([8, 17], deleted=[14])

    table.assert_ours()
    table.assert_spark_cdc(0, 6)
    table.assert_spark_latest_state(1, 6)


def test_clustering_and_dropped_columns_change_nothing(db, spark, lake):
    table = Table(db, spark, lake, 9).create()
    table.upsert([0, 1])
    table.call("run_clustering", ", order => 'v'")
    table.record()
    table.upsert([1, 2], deleted=[3])
    table.assert_ours()
    table.assert_spark_cdc(1, 4)
    table.assert_spark_latest_state(1, 4)

    # All files are rewritten, and only one has a change.
    db.execute("ALTER TABLE t DROP v; UPDATE t SET n = 9 WHERE id = 0")
    before = table.rows[0]._replace(v=None)
    table.record()
    table.commits[5].changes.append(("u", table.commits[5].instant, before, before._replace(n=9)))
    table.assert_spark_cdc(4, 5)
    assert table.ours("cdc", table.commits[4].instant, table.commits[5].instant) == table.changes(
        4, 5
    )


def test_our_images_are_spelled_as_sparks(db, spark, lake):
    """Spark updates the row that we have updated, so its before image is our after image."""
    db.execute(f"""
        CREATE TYPE item AS (sku text, price numeric(6,2));
        CREATE TABLE t (id int PRIMARY KEY, ok bool, f real, d float8, total numeric(20,3),
            raw bytea, due date, at timestamptz, wall timestamp, tags text[], items item[], n int)
        USING hudi WITH (location = '{lake}/t', table_version = 9, cdc);
        INSERT INTO t VALUES (1)""")
    db.execute("""
        UPDATE t SET ok = true, f = 0.1, d = -1e300, total = -1.5, raw = '\\x00ff',
            due = '1969-07-20', at = '1969-07-20 20:17:40.123456Z', wall = '2024-02-29 12:00',
            tags = '{é,""}', items = ARRAY[('bolt', 1.5)::item]""")
    spark.sql(f"CREATE TABLE t USING hudi LOCATION '{lake}/t'")
    spark.sql("UPDATE t SET n = 1")
    _, ours, sparks = spark.sql(
        f"SELECT before, after FROM hudi_table_changes('{lake}/t', 'cdc', 'earliest')"
        " ORDER BY ts_ms"
    )
    assert json.loads(ours[1])["items"][0]["sku"] == "bolt"
    assert ours[1] == sparks[0]


# Hudi 1.2 cannot give the changes in a version 6 table's logs.
@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_merge_on_read(request, db, lake, version, engine):
    table = Table(db, request.getfixturevalue(engine), lake, version, LOGGING)
    table.spark_write(range(9))
    table.spark_write([0, 1, 3, 9])
    table.spark_write([1, 6], "delete")
    table.call(
        "run_compaction", ", op => 'run', options => 'hoodie.compact.inline.max.delta.commits=1'"
    )
    table.record()
    table.has_added = version == 6
    table.spark_write([0, 4])
    if table.has_added:
        db.execute("DROP TABLE t")
        table.declare()

    table.assert_ours()
    table.assert_spark_cdc(0, 5)
    table.assert_spark_latest_state(1, 5)
    table.assert_spark_as_of(2)


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_our_logs(request, db, lake, version, engine):
    table = Table(db, request.getfixturevalue(engine), lake, version, LOGGING).create("mor")
    table.upsert([0, 1, 12], deleted=[2, 3])
    table.upsert([1, 2, 13])
    db.execute("UPDATE t SET v = 'one column' WHERE id = 1")
    table.record([table.rows[1]._replace(v="one column")])

    table.assert_ours()
    table.assert_spark_cdc(0, 4)
    table.assert_spark_latest_state(1, 4)
    table.assert_spark_as_of(2)


def test_partial_updates(db, spark, lake):
    table = Table(db, spark, lake, 9, LOGGING)
    table.spark_write(range(9))
    spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
    spark.sql(
        "MERGE INTO t USING (SELECT id, 2L AS n, string(id % 3) AS p FROM range(4)) s"
        " ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n"
    )
    table.record([table.rows[key]._replace(n=2) for key in range(4)])
    assert not any(b'"name":"v"' in log.read_bytes() for log in table.location.glob("*/.*.log.*"))

    table.assert_ours()
    # Spark fails on a window that has a partial update without the row that it changes.
    table.assert_spark_latest_state(0, 2)
    table.assert_spark_cdc(1, 2)


def test_groups_of_logs_alone(db, spark, lake):
    """Spark's cdc fails on these."""
    table = Table(db, spark, lake, 8, LOGGING | {"hoodie.index.type": "INMEMORY"})
    table.spark_write(range(9))
    table.spark_write([0, 1, 9])
    table.spark_write([0, 5], "delete")
    assert not list(table.location.glob("*/*.parquet"))
    table.assert_ours()
    table.assert_spark_latest_state(1, 3)


def assert_gone(db, query, cause):
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=cause):
        db.execute(f"SELECT * FROM {query}")


def usable_from(instant):
    return f"the earliest usable instant is {instant}"


@pytest.mark.parametrize(("version", "undo"), [(6, "restore"), (9, "rollback")])
def test_commits_undone_under_a_cursor(db, spark, lake, version, undo):
    table = Table(db, spark, lake, version).create()
    table.upsert([0, 1])
    kept = table.commits[2].instant
    if undo == "restore":
        table.call("create_savepoint", f", commit_time => '{kept}'")
    table.upsert([1, 2, 12], deleted=[3])
    db.execute(f"SELECT * FROM {CONSUME}")
    undone = table.commits.pop().instant
    if undo == "restore":
        table.call("rollback_to_savepoint", f", instant_time => '{kept}'")
    else:
        spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
        spark.sql(f"CALL rollback_to_instant(table => 't', instant_time => '{undone}')")
    table.upsert([2, 4])

    for mode in ("cdc", "latest_state"):
        assert_gone(db, f"hudi_table_changes('t', '{mode}', '{undone}')", "undone")
    assert_gone(db, f"hudi_as_of(NULL::t, '{undone}')", "undone")
    assert_gone(db, CONSUME, f"no longer has commit {undone}")
    table.assert_ours()
    table.assert_spark_cdc(0, 3)


@pytest.mark.parametrize("version", [6, 9])
def test_cleaned_and_archived_history(db, spark, lake, version):
    table = Table(db, spark, lake, version).create()
    db.execute(f"SELECT * FROM {CONSUME}")
    for _ in range(5):
        table.upsert([0, 1])
    instants = [commit.instant for commit in table.commits]
    logs = set(table.location.rglob("*.cdc"))

    cleaning = {"hoodie.cleaner.commits.retained": 2}
    table.spark_write([0, 1], settings=cleaning)
    assert logs - set(table.location.rglob("*.cdc"))
    for mode in ("cdc", "latest_state"):
        assert_gone(
            db, f"hudi_table_changes('t', '{mode}', '{instants[2]}')", usable_from(instants[5])
        )
    assert_gone(db, f"hudi_as_of(NULL::t, '{instants[2]}')", usable_from(instants[5]))
    assert_gone(db, CONSUME, usable_from(instants[5]))
    table.assert_ours(first=5)

    archiving = {"hoodie.keep.min.commits": 3, "hoodie.keep.max.commits": 4}
    table.spark_write([0, 1], settings=cleaning | archiving | {"hoodie.commits.archival.batch": 1})
    assert not list(table.location.glob(f".hoodie/**/{instants[2]}*commit"))
    for start in ("earliest", instants[2]):
        assert_gone(db, f"hudi_table_changes('t', 'cdc', '{start}')", usable_from(instants[6]))
    assert_gone(db, CONSUME, usable_from(instants[6]))
    table.assert_ours(first=6)
