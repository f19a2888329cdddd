"""Deleting and refilling whole partitions, against a heap twin."""

import json
from contextlib import contextmanager

import psycopg
import pytest

from judges import assert_readers_agree, live_files

COLUMNS = "(id int, region text, day date, at timestamptz, n int, PRIMARY KEY ({}))"
ROWS = """
    SELECT i, (ARRAY['east', 'west', 'north', NULL])[i % 4 + 1], date '2026-01-01' + i % 5,
           timestamptz '2026-01-01 00:00+00' + i * interval '10 minutes', i
    FROM generate_series({}, {}) i
"""


class Twins:
    def __init__(self, db, lake, partition_by):
        self.db, self.location = db, lake / "t"
        partitions = f", partition_by = '{partition_by}'" if partition_by else ""

        # Releases spell one key column differently under several partition columns, so there a
        # writer would first sample the stored keys.
        self.key = "id, n" if "," in partitions[1:] else "id"
        columns = COLUMNS.format(self.key)
        db.execute(f"CREATE TABLE heap {columns}")
        db.execute(
            f"CREATE TABLE t {columns} USING hudi WITH (location = '{self.location}'{partitions})"
        )
        self.run("INSERT INTO {t} " + ROWS.format(1, 600))

    def run(self, statement):
        results = [self.db.execute(statement.format(t=table)) for table in ("heap", "t")]
        assert results[0].statusmessage == results[1].statusmessage
        if results[0].description:
            assert sorted(results[0], key=repr) == sorted(results[1], key=repr)

    def check(self):
        self.run("SELECT * FROM {t}")
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        assert_readers_agree(self.db, "t", self.location, "heap")

    def last_commit(self):
        path = max(self.location.glob(".hoodie/*commit"))
        metadata = json.loads(path.read_text())
        return path.suffix, metadata["operationType"], metadata


@contextmanager
def pages_destroyed(files):
    """Leaves only each file's footer, so that reading any row fails."""
    originals = {path: path.read_bytes() for path in files}
    for path, data in originals.items():
        footer = int.from_bytes(data[-8:-4], "little") + 8
        path.write_bytes(data[:4] + bytes(len(data) - footer - 4) + data[-footer:])
    yield
    for path, data in originals.items():
        path.write_bytes(data)


@pytest.mark.parametrize(
    ("partition_by", "condition"),
    [
        ("day", "day = '2026-01-02'"),
        ("day", "day BETWEEN '2026-01-02' AND '2026-01-04'"),
        ("day", "day = '2026-01-01' OR extract(day FROM day) = 3"),
        (
            "day",
            "day IN (SELECT date '2026-01-01' + i FROM generate_series(1, 2) i) OR day IS NULL",
        ),
        ("day", "day = (SELECT date '2026-01-05')"),
        ("day", "true"),
        ("region", "region IN ('east', 'north')"),
        ("region", "region IS NULL"),
        ("region, day", "day < '2026-01-03'"),
        ("region, day", "region = 'west' AND day = '2026-01-03'"),
        ("day(at)", "at >= '2026-01-02 00:00+00' AND at < '2026-01-04 00:00+00'"),
    ],
)
def test_deleting_partitions_reads_no_rows(db, lake, partition_by, condition):
    twins = Twins(db, lake, partition_by)
    (count,) = db.execute(f"SELECT count(*) FROM heap WHERE {condition}").fetchone()
    assert count > 0
    with pages_destroyed(live_files(db, "t")):
        twins.run("DELETE FROM {t} WHERE " + condition)
    suffix, operation, metadata = twins.last_commit()
    assert (suffix, operation) == (".replacecommit", "DELETE_PARTITION")
    assert metadata["partitionToWriteStats"] == {}
    assert db.execute(
        "SELECT rows_deleted FROM hudi_timeline('t') ORDER BY instant DESC LIMIT 1"
    ).fetchone() == (count,)
    twins.check()
    twins.run(
        "INSERT INTO {t} "
        + ROWS.format(1, 700)
        + f" ON CONFLICT ({twins.key}) DO UPDATE SET at = {{t}}.at"
    )
    twins.check()


def test_deleting_and_refilling_is_an_overwrite(db, lake):
    twins = Twins(db, lake, "day")
    with pages_destroyed(live_files(db, "t")), db.transaction():
        for day in ("2026-01-02", "2026-01-03"):
            twins.run(f"DELETE FROM {{t}} WHERE day = '{day}'")
            twins.run(
                f"INSERT INTO {{t}} SELECT * FROM ({ROWS.format(1, 900)}) r (a, b, day)"
                f" WHERE day = '{day}'"
            )
    suffix, operation, metadata = twins.last_commit()
    assert (suffix, operation) == (".replacecommit", "INSERT_OVERWRITE")
    assert metadata["partitionToReplaceFileIds"].keys() == metadata["partitionToWriteStats"].keys()
    assert len(metadata["partitionToReplaceFileIds"]) == 2
    twins.check()


@pytest.mark.parametrize("partition_by", ["day", "day(at)", None])
@pytest.mark.parametrize(
    "statements",
    [
        ["DELETE FROM {t} WHERE at < '2026-01-02 12:00+00'"],
        ["DELETE FROM {t} WHERE day = '2026-01-02' AND n > 100"],
        ["DELETE FROM {t} WHERE day = '2026-01-02' RETURNING *"],
        ["DELETE FROM {t}", "DELETE FROM {t}", "INSERT INTO {t} " + ROWS.format(5, 50)],
        ["UPDATE {t} SET n = 0 WHERE id < 9", "DELETE FROM {t} WHERE id = 11", "DELETE FROM {t}"],
        ["INSERT INTO {t} " + ROWS.format(601, 650), "DELETE FROM {t} WHERE day > '2026-01-03'"],
        ["DELETE FROM {t} WHERE day = '2026-01-02'", "UPDATE {t} SET n = 0, day = day + 1"],
        ["WITH gone AS (DELETE FROM {t}) SELECT count(*), count(ctid) FROM {t}"],
        [
            "WITH gone AS (DELETE FROM {t} WHERE day = '2026-01-02')"
            " UPDATE {t} SET n = 0 WHERE id < 9"
        ],
    ],
)
def test_mixtures_with_other_changes_match_a_heap(db, lake, partition_by, statements):
    twins = Twins(db, lake, partition_by)
    with db.transaction():
        for statement in statements:
            twins.run(statement)
            twins.run("SELECT * FROM {t}")
            twins.run("SELECT * FROM {t} WHERE id IN (1, 2, 6, 7)")
    twins.check()


def test_a_rollback_brings_partitions_back_and_a_cursor_keeps_them(db, lake):
    twins = Twins(db, lake, "day")
    with db.transaction():
        with db.transaction(force_rollback=True):
            twins.run("DELETE FROM {t}")
        twins.run("SELECT * FROM {t}")
        with pytest.raises(psycopg.errors.UniqueViolation), db.transaction():
            db.execute("INSERT INTO t " + ROWS.format(1, 1))
        twins.run("DECLARE {t}_rows CURSOR FOR SELECT * FROM {t}")
        twins.run("DELETE FROM {t} WHERE day = '2026-01-02'")
        twins.run("FETCH ALL {t}_rows")
    twins.check()


def test_row_triggers_and_policies_still_see_each_row(db, lake):
    twins = Twins(db, lake, "day")
    db.execute("""
        CREATE FUNCTION spare() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RETURN CASE WHEN OLD.id % 2 = 0 THEN OLD END; END'
    """)
    twins.run("CREATE TRIGGER spare BEFORE DELETE ON {t} FOR EACH ROW EXECUTE FUNCTION spare()")
    twins.run("DELETE FROM {t} WHERE day = '2026-01-02'")
    twins.run("DROP TRIGGER spare ON {t}")
    twins.run("ALTER TABLE {t} ENABLE ROW LEVEL SECURITY")
    twins.run("CREATE POLICY small ON {t} USING (n < 100)")
    db.execute("SET ROLE pg_write_all_data")
    twins.run("DELETE FROM {t}")
    db.execute("RESET ROLE")
    twins.check()
