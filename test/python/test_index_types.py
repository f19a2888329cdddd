"""Every type of index gives a heap table's answers, and reads only the files that it should."""

import shutil
from dataclasses import replace
from random import Random

import psycopg
import pyarrow as pa
import pytest

from judges import live_files
from other_engine import OtherEngine, rows_of, unreadable
from parity import in_schema, outcome, statements
from samples import sample_names, unzip
from test_twin import Twin, run_workload
from twin_tables import COMPOSITE_KEY, DATA_COLUMNS, SHAPES

TYPES = ["record", "simple", "bloom", "bucket"]
SHAPE = {shape.name: shape for shape in SHAPES}


def shape_with(name, options, **changes):
    shape = SHAPE[name]
    return replace(shape, options=shape.options | options, data=DATA_COLUMNS[2::7], **changes)


TWIN_SHAPES = {
    "simple": shape_with("spilling", {"index_type": "simple"}),
    "simple_partitioned": shape_with("nested_partitions", {"index_type": "simple"}),
    "bloom": shape_with("composite_key", {"index_type": "bloom"}),
    "bloom_upserts": shape_with("upsert_on_duplicate", {"index_type": "bloom"}),
    "bucket": shape_with("bigint_key", {"buckets": "5"}),
    "bucket_by_part_of_key": shape_with(
        "composite_key", {"buckets": "3", "bucket_columns": "name"}, key=COMPOSITE_KEY
    ),
}


@pytest.mark.parametrize("name", TWIN_SHAPES)
def test_random_statements_match_a_heap_twin(connect, lake, name):
    shape = TWIN_SHAPES[name]
    run_workload(Twin(connect, shape, lake / "t"), shape, Random(name))
    assert not list(lake.glob("t/.hoodie/.hudi_fdw/index/*.slots"))


def create(db, location, index_type, columns="id int PRIMARY KEY, n int", **options):
    options |= {"location": location, "index_type": index_type}
    if index_type == "bucket":
        options.setdefault("buckets", 4)
    listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
    db.execute(f"CREATE TABLE t ({columns}) USING hudi WITH ({listed})")


def others_than(db, *row):
    """The files that lack a row which starts with these values."""
    files = live_files(db, "t")
    others = [path for path in files if row not in {found[: len(row)] for found in rows_of(path)}]
    assert 2 < len(others) == len(files) - 1
    return others


@pytest.mark.parametrize("index_type", ["simple", "bloom", "bucket"])
@pytest.mark.parametrize(("kind", "folder"), [("date", "part"), ("timestamptz", "day(part)")])
def test_a_key_is_sought_only_in_its_partition(db, lake, index_type, kind, folder):
    layout = {"record_key": "id", "key_scope": "partition", "partition_by": folder}
    db.execute("SET TimeZone = UTC")
    create(db, lake, index_type, f"id int, part {kind}, n int", **layout)
    db.execute(
        "INSERT INTO t SELECT i / 5, date '2024-01-01' + i % 5, 0 FROM generate_series(0, 999) i"
    )
    with unreadable(path for path in live_files(db, "t") if rows_of(path)[0][1].day != 3):
        db.execute(
            "INSERT INTO t VALUES (7, '2024-01-03', 1), (900, '2024-01-03', 2)"
            " ON CONFLICT (id, part) DO UPDATE SET n = 3"
        )
    assert sorted(db.execute("SELECT id, n FROM t WHERE n > 0")) == [(7, 3), (900, 2)]


def test_a_bucket_index_reads_one_bucket(db, lake):
    create(db, lake, "bucket")
    db.execute("INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i")
    with unreadable(others_than(db, 7)):
        assert db.execute("SELECT n FROM t WHERE id = 7").fetchall() == [(7,)]
        db.execute("INSERT INTO t VALUES (7) ON CONFLICT (id) DO UPDATE SET n = 0")
    assert db.execute("SELECT id FROM t WHERE n = 0").fetchall() == [(7,)]


@pytest.mark.parametrize("order", ["i", "md5(i::text)"], ids=["by range", "by filter"])
def test_a_bloom_index_reads_only_footers_of_other_files(db, lake, order):
    create(db, lake, "bloom", max_file_size="64kB")
    db.execute(f"INSERT INTO t SELECT i, i FROM generate_series(10000, 29999) i ORDER BY {order}")
    for path in others_than(db, 12345):
        content = path.read_bytes()
        footer_start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        path.write_bytes(content[:4] + bytes(footer_start - 4) + content[footer_start:])
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("INSERT INTO t VALUES (12345)")
    assert db.execute("UPDATE t SET n = -n WHERE id = 12345 RETURNING n").fetchall() == [(-12345,)]

    db.execute("ALTER TABLE t SET (index_type = 'simple')")
    with pytest.raises(psycopg.errors.DataCorrupted):
        db.execute("INSERT INTO t VALUES (12345)")


@pytest.mark.parametrize("in_one_transaction", [False, True])
def test_a_table_can_be_switched_between_types(db, lake, in_one_transaction):
    create(db, lake, "bucket")
    expected = {}
    order = ["record", "simple", "record", "bloom", "bucket", "record", "bucket", "bloom", "record"]
    for turn, index_type in enumerate(order):
        if in_one_transaction and turn % 2 == 0:
            db.execute("COMMIT; BEGIN")
        buckets = "SET (buckets = 4)" if index_type == "bucket" else "RESET (buckets)"
        db.execute(f"ALTER TABLE t SET (index_type = '{index_type}'), {buckets}")
        db.execute(
            f"INSERT INTO t SELECT i, {turn} FROM generate_series({turn}0, {turn}0 + 30) i"
            " ON CONFLICT (id) DO UPDATE SET n = t.n + 1"
        )
        assert db.execute(f"DELETE FROM t WHERE id = {turn}5").rowcount == 1
        for key in range(turn * 10, turn * 10 + 31):
            expected[key] = expected[key] + 1 if key in expected else turn
        del expected[turn * 10 + 5]
        assert sorted(db.execute("TABLE t")) == sorted(expected.items())
    db.execute("COMMIT")
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("index_type", TYPES)
def test_keys_are_found_across_changes_of_schema(db, lake, index_type):
    create(
        db,
        lake,
        index_type,
        "spare int, shard int DEFAULT 1, id int, n int, PRIMARY KEY (shard, id)",
    )
    upsert = "INSERT INTO t (id, n) VALUES ({}, 0) ON CONFLICT (shard, id) DO UPDATE SET n = -t.n"
    db.execute("INSERT INTO t SELECT 0, 1, i, i FROM generate_series(1, 100) i")
    db.execute("DELETE FROM t WHERE id < 10")
    for key, change in enumerate(["ADD more text", "DROP spare", "ALTER id TYPE bigint"], 11):
        db.execute(f"BEGIN; {upsert.format(key)}; ALTER TABLE t {change}")
        db.execute(f"{upsert.format(key + 10)}; {upsert.format(key - 10)}; COMMIT")
        db.execute(f"ALTER TABLE t ADD more{key} int")
        db.execute(upsert.format(key + 20))
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    changed = [(key + step, -(key + step)) for step in (0, 10, 20) for key in (11, 12, 13)]
    expected = [(1, 0), (2, 0), (3, 0), *changed]
    assert sorted(db.execute("SELECT id, n FROM t WHERE n <= 0")) == expected


@pytest.mark.parametrize("index_type", TYPES)
def test_a_lost_state_is_made_again(db, lake, index_type):
    create(db, lake, index_type)
    db.execute("INSERT INTO t SELECT i, i FROM generate_series(1, 100) i")
    db.execute("DELETE FROM t WHERE id < 10")
    for mend in ["CALL hudi_reindex('t')", "UPDATE t SET n = -n WHERE id = 50"]:
        shutil.rmtree(lake / ".hoodie/.hudi_fdw/index")
        assert db.execute("SELECT n FROM t WHERE id = 50").fetchall() == [(50,)]
        db.execute(mend)
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert db.execute("SELECT id FROM t WHERE n < 0").fetchall() == [(50,)]


def test_a_key_in_the_wrong_bucket_stops_writes_and_is_still_found(db, cluster, lake):
    create(db, lake, "bucket")
    db.execute("INSERT INTO t SELECT i, i FROM generate_series(1, 100) i")
    wrong = others_than(db, 7)[0]
    other = OtherEngine(cluster, lake, [("id", pa.int32()), ("n", pa.int32())])
    other.commit([(wrong, [(7, -7)])])
    assert sorted(db.execute("SELECT n FROM t WHERE id = 7")) == [(-7,), (7,)]
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="not in the bucket"):
        db.execute("INSERT INTO t VALUES (101)")
    [(problem,)] = db.execute("SELECT problem FROM hudi_check('t')")
    assert "another bucket" in problem


# Keys 1 to 4 are stored twice, 1 and 2 within one file; key 5 three times; two rows have none.
STORED = [(key, key) for key in range(1, 3001)]
REPEATED = [[(1, -1), (2, -2), (5, -5), (None, -6)], [(3, -3), (4, -4), (5, -50), (None, -7)]]

ON_DUPLICATES = """
    SELECT * FROM t WHERE id = 1;
    SELECT id FROM t WHERE id = 5;
    SELECT id FROM t WHERE id IN (1, 5, 6, 9999);
    SELECT * FROM t WHERE id IN (1, 5, 6, 9999);
    SELECT * FROM t WHERE id IS NULL;
    SELECT s.id, t.n FROM (VALUES (1), (5), (6), (NULL)) s (id) JOIN t USING (id);
    SELECT count(*) FROM (VALUES (1), (5), (6)) s (id) LEFT JOIN t USING (id);
    SELECT count(*) FROM (VALUES (1), (5), (6)) s (id) WHERE id IN (SELECT id FROM t);
    SELECT count(*) FROM (SELECT id, n FROM t GROUP BY id, n) s;
    SELECT count(*) FROM (SELECT DISTINCT id FROM t) s;
    SELECT count(*) FROM t a JOIN t b USING (id);
    UPDATE t SET n = n * 2, id = id WHERE id = 1 RETURNING *;
    SELECT * FROM t WHERE id = 1;
    UPDATE t SET n = n - 1 WHERE id IS NULL;
    UPDATE t SET n = s.n FROM (VALUES (2, 20), (6, 60), (9999, 0)) s (id, n) WHERE t.id = s.id;
    MERGE INTO t USING (VALUES (5, 1), (8000, 2), (4, 3), (7, 4)) s (id, n) ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n);
    DELETE FROM t WHERE id = 3 AND n > 0;
    SELECT * FROM t WHERE id = 3;
    DELETE FROM t WHERE id = 4 AND n < 0;
    SELECT * FROM t WHERE id = 4;
    UPDATE t SET id = 8001 WHERE id = 5 AND n > 0;
    DELETE FROM t USING (VALUES (2), (5), (8)) s (id) WHERE t.id = s.id;
    INSERT INTO t VALUES (2, 0);
    SELECT * FROM t WHERE id IN (1, 2, 3, 4, 5, 8001);
    DELETE FROM t WHERE id IS NULL AND n = -7;
"""


@pytest.fixture(params=["record", "simple", "bloom"])
def repeating(request, connect, cluster, lake):
    """Sessions in which t has the same duplicate and null keys, as a Hudi and as a heap table."""
    hudi, heap = in_schema(connect(), "hudi"), in_schema(connect(), "heap")
    hudi.execute("SET search_path = hudi, public")
    create(hudi, lake, request.param)
    hudi.cursor().execute("INSERT INTO t SELECT i, i FROM generate_series(1, %s) i", [len(STORED)])
    [first] = live_files(hudi, "t")
    other = OtherEngine(cluster, lake, [("id", pa.int32()), ("n", pa.int32())])
    other.commit([(first, STORED + REPEATED[0])])
    hudi.execute("DELETE FROM t WHERE id = -1")
    other.commit([("", REPEATED[1])])
    hudi.execute("DELETE FROM t WHERE id = -1")
    heap.execute("CREATE TABLE t (id int, n int)")
    heap.cursor().executemany("INSERT INTO t VALUES (%s, %s)", STORED + REPEATED[0] + REPEATED[1])
    return hudi, heap


@pytest.mark.parametrize("begin", ["SELECT", "BEGIN"])
@pytest.mark.parametrize("by_key", [True, False])
def test_duplicate_and_null_keys_are_rows_like_any_other(repeating, begin, by_key):
    hudi, heap = repeating
    for session in repeating:
        session.execute(f"SET enable_hashjoin = {not by_key}; SET enable_mergejoin = {not by_key}")
    heap.execute("CREATE INDEX ON t (id)")
    for statement in [begin, *statements(ON_DUPLICATES), "COMMIT", "TABLE t"]:
        expected = outcome(heap, statement)
        assert expected[0] != "error"
        assert outcome(hudi, statement) == expected, statement
    assert hudi.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    hudi.execute("CALL hudi_reindex('t')")
    assert len(hudi.execute("SELECT FROM t WHERE id = 1").fetchall()) == 2
    assert hudi.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_the_planner_draws_nothing_from_the_key_of_another_engines_table(db, cluster, lake, shared):
    location = unzip(shared, "cow/v9_timebasedkeygen_nonhivestyle", lake)
    cluster.hand_over(lake)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{location}', key_scope = 'global')")
    db.execute("CALL hudi_reindex('t'); CREATE TABLE heap AS TABLE t")
    assert db.execute("SELECT count(*) > count(DISTINCT txn_id) FROM heap").fetchone() == (True,)
    for name in ("t", "heap"):
        db.execute(
            f"CREATE FUNCTION {name}_rows() RETURNS SETOF {name} STABLE"
            f" LANGUAGE sql AS 'TABLE {name}'"
        )
    for query in [
        "SELECT count(*) FROM heap s LEFT JOIN {} x USING (txn_id)",
        "SELECT count(*) FROM heap s JOIN {} x USING (txn_id)",
        "SELECT count(*) FROM heap s WHERE txn_id IN (SELECT txn_id FROM {})",
        "SELECT txn_id, txn_type FROM {} GROUP BY txn_id, txn_type",
    ]:
        for source in ("{}", "{}_rows()"):
            found, expected = (query.format(source.format(name)) for name in ("t", "heap"))
            assert sorted(db.execute(found)) == sorted(db.execute(expected)), found
    assert outcome(db, "SELECT txn_type FROM t GROUP BY txn_id") == ("error", "42803")


@pytest.mark.parametrize("deleted", ["n > 0", "n < 0"])
def test_a_key_is_taken_until_its_last_copy_is_gone(repeating, deleted):
    hudi, _ = repeating
    upsert = "INSERT INTO t VALUES (3, 0) ON CONFLICT (id) DO UPDATE SET n = 0"
    assert outcome(hudi, "INSERT INTO t VALUES (3, 0)") == ("error", "23505")
    assert outcome(hudi, "INSERT INTO t VALUES (3, 0) ON CONFLICT DO NOTHING")[0] == "INSERT 0 0"
    assert outcome(hudi, upsert) == ("error", "21000")
    assert outcome(hudi, upsert.replace("3", "6"))[0] == "INSERT 0 1"

    hudi.execute(f"BEGIN; DELETE FROM t WHERE id = 3 AND {deleted}; SAVEPOINT one_left")
    assert outcome(hudi, "INSERT INTO t VALUES (3, 0)") == ("error", "23505")
    hudi.execute(f"ROLLBACK TO one_left; {upsert}; COMMIT")
    assert hudi.execute("SELECT n FROM t WHERE id = 3").fetchall() == [(0,)]


@pytest.mark.parametrize("index_type", TYPES)
def test_a_key_is_unique_in_its_time_folder(db, lake, index_type):
    columns = "id int, seen timestamptz, n int"
    options = {"record_key": "id", "key_scope": "partition", "on_duplicate": "upsert"}
    create(db, lake, index_type, columns, partition_by="day(seen)", **options)
    db.execute("INSERT INTO t SELECT i, '2024-01-01 10:00', 1 FROM generate_series(1, 2000) i")
    db.execute("INSERT INTO t VALUES (1, '2024-01-02 10:00', 2), (1, '2024-01-01 11:00', 3)")
    for condition, expected in {
        "= '2024-01-01 10:00'": [],
        "= '2024-01-01 11:00'": [(3,)],
        "IN ('2024-01-01 11:00', '2024-01-01 12:00', '2024-01-02 10:00')": [(2,), (3,)],
    }.items():
        assert sorted(db.execute(f"SELECT n FROM t WHERE id = 1 AND seen {condition}")) == expected
    assert db.execute("DELETE FROM t WHERE id = 2 AND seen = '2024-01-01 11:00'").rowcount == 0
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("name", sample_names("hudi-tables", ".zip"))
def test_sample_tables_are_sound_and_their_keys_are_found(db, cluster, lake, shared, name):
    location = unzip(shared, name, lake)
    cluster.hand_over(lake)
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (location '{location}')")
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    properties = dict(
        line.split("=", 1)
        for line in (location / ".hoodie/hoodie.properties").read_text().splitlines()
        if "=" in line
    )
    fields = [
        properties.get(f"hoodie.table.{kind}.fields", "") for kind in ("recordkey", "partition")
    ]
    names = [f'"{field.split(":")[0]}"' for field in ",".join(fields).split(",") if field]
    db.execute(
        "CREATE TABLE heap AS TABLE t; SET enable_hashjoin = off; SET enable_mergejoin = off"
    )
    join = "SELECT count(*) FROM heap JOIN {} t USING (" + ", ".join(names) + ")"
    db.execute("CALL hudi_reindex('t')")
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    for change in ["ADD index_type 'record'", "SET index_type 'bloom'", "SET index_type 'simple'"]:
        db.execute(f"ALTER FOREIGN TABLE t OPTIONS ({change})")
        assert outcome(db, join.format("t")) == outcome(db, join.format("heap"))
        assert outcome(db, join.format("t"))[0] == "SELECT 1"
