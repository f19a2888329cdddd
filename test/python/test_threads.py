"""Work that is large enough for every kind of task to run on several threads.

`scripts/test --threads` runs this under ThreadSanitizer, which sees only the code that is reached.
"""

import shutil
import time

import psycopg
import pytest

from plans import nodes_of, plan_of
from services import EAGER, WORKERS, set_services, state_of
from throwaway import throwaway_cluster
from waiting import wait_for

COLUMNS = "id int PRIMARY KEY, p int, n int, s text, price numeric(12, 2), tags int[], doc jsonb"
VALUES = "id, id % 4, 0, md5(id::text), id / 7.0, ARRAY[id, 1], jsonb_build_object('id', id % 9)"
SHAPES = {
    "one_file": "table_type = cow, bloom_columns = 's', compression = zstd",
    "change_logs": "partition_by = 'p', cdc = true, table_version = 9",
    "logs": "partition_by = 'p', table_type = mor",
    "partial_logs": "partition_by = 'p', table_type = mor, table_version = 9, cdc = true",
    "ordered_logs": "partition_by = 'p', table_type = mor, ordering_fields = 'n'",
    "buckets": "buckets = 4, table_type = mor, table_version = 8",
    "bloom_index": "partition_by = 'p', index_type = bloom, compression = gzip",
}


@pytest.fixture(scope="module")
def cluster():
    """A worker hands its tasks to threads of lower priority, which rest together."""
    settings = {
        "hudi_fdw.services": "off",
        "hudi_fdw.service_load": "90",
        "hudi_fdw.threads": "4",
        "statement_timeout": "600s",
    }
    with throwaway_cluster(EAGER | settings) as running:
        yield running


def create(db, lake, options, columns=COLUMNS):
    db.execute(f"CREATE TABLE heap ({columns})")
    db.execute(f"CREATE TABLE t ({columns}) USING hudi WITH (location = '{lake}/t', {options})")


def write(db, statement):
    counts = [db.execute(statement.format(name)).rowcount for name in ("t", "heap")]
    assert counts[0] == counts[1]


def insert(db, first, last, values=VALUES):
    write(db, f"INSERT INTO {{}} SELECT {values} FROM generate_series({first}, {last}) id")


def assert_twins_agree(db):
    digest = "SELECT count(*), sum(hashtext(r::text)) FROM {} r"
    assert db.execute(digest.format("t")).fetchone() == db.execute(digest.format("heap")).fetchone()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("memory", ["256kB", "64MB"])
def test_commits_and_calls(db, lake, shape, memory):
    db.execute(f"SET hudi_fdw.work_mem = '{memory}'")
    create(db, lake, SHAPES[shape])
    insert(db, 1, 6000 if shape == "one_file" else 2000)
    write(db, "UPDATE {} SET n = n + 1, tags = tags || n WHERE id % 3 = 0")
    with db.transaction():
        write(db, "DELETE FROM {} WHERE id % 11 = 0")
        write(db, "UPDATE {} SET p = p + 1, s = 'moved' WHERE id % 13 = 0")
        write(db, "UPDATE {} SET n = n - 1 WHERE id % 400 = 1")
        insert(db, 7001, 7200)
    write(db, "ALTER TABLE {} ADD added text")
    write(db, "UPDATE {} SET added = s WHERE id % 17 = 0")
    if "mor" in SHAPES[shape]:
        db.execute("CALL hudi_compact('t')")
    if "buckets" not in SHAPES[shape]:
        db.execute("CALL hudi_cluster('t', 's')")
    assert_twins_agree(db)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("shape", ["one_file", "logs", "partial_logs"])
def test_aggregates(db, lake, shape):
    db.execute("SET hudi_fdw.row_group_rows = 100; SET work_mem = '64kB'")
    db.execute("SET hudi_fdw.work_mem = '256kB'; SET max_parallel_workers_per_gather = 3")
    # So that grouping on vectors pays, however many the groups.
    db.execute("SET cpu_operator_cost = 0.00001")
    create(db, lake, SHAPES[shape])
    insert(db, 1, 8000)
    write(db, "UPDATE {} SET price = -price, s = reverse(s) WHERE id % 2 = 0")
    # Older files have their footers cached, which the threads then share.
    time.sleep(2 if shape == "one_file" else 0)
    query = "SELECT p, price, sum(id * price), min(s) FROM {} WHERE p IS NOT NULL GROUP BY 1, 2"

    [node] = nodes_of(plan_of(db, query.format("t")), "HudiAggregate")
    assert node["Threads"] == 4
    assert set(db.execute(query.format("t"))) == set(db.execute(query.format("heap")))


def set_fsync(db, value):
    db.execute(f"ALTER SYSTEM SET fsync = {value}")
    db.execute("SELECT pg_reload_conf()")
    wait_for(lambda: db.execute("SHOW fsync").fetchone() == (value,))


def test_logs_are_synced_together(db, lake):
    create(db, lake, "partition_by = 'p', table_type = mor", "id int PRIMARY KEY, p int, n int")
    insert(db, 1, 160, "id, id % 16, 0")
    set_fsync(db, "on")
    write(db, "UPDATE {} SET n = 1 WHERE id <= 16")
    set_fsync(db, "off")
    assert state_of(db, "log_files") == (16,)
    assert_twins_agree(db)


def test_tasks_that_fail_together(db, lake):
    create(db, lake, "partition_by = 'p'")
    insert(db, 1, 2000)
    folders = [path for path in (lake / "t").iterdir() if path.name != ".hoodie"]
    for folder in folders[1:]:
        folder.chmod(0o500)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("UPDATE t SET n = 1")
    for folder in folders:
        folder.chmod(0o700)
    write(db, "UPDATE {} SET n = n + 2")
    assert_twins_agree(db)


def test_a_worker_compacts_and_builds_the_index(db, lake):
    create(db, lake, "partition_by = 'p', table_type = mor")
    insert(db, 1, 8000)
    write(db, "UPDATE {} SET n = 1 WHERE id % 5 = 0")
    set_services(db, "on")
    wait_for(lambda: state_of(db, "log_files, pending_instants, last_error") == (0, 0, None))
    set_services(db, "off")
    wait_for(lambda: not db.execute(WORKERS).fetchall())
    index = lake / "t/.hoodie/.hudi_fdw/index"
    shutil.rmtree(index)
    set_services(db, "on")
    wait_for(lambda: list(index.glob("*.slots")))
    assert_twins_agree(db)


def test_a_worker_clusters_enough_rows_to_draft_their_index(db, lake):
    create(db, lake, "cluster_by = 'n'", "id int PRIMARY KEY, n int")
    insert(db, 1, 110_000, "id, -id")
    set_services(db, "on")
    done = "SELECT FROM hudi_timeline('t') WHERE action = 'replacecommit' AND state = 'completed'"
    wait_for(lambda: db.execute(done).fetchall())
    assert_twins_agree(db)


def test_an_index_of_over_8_megabytes_is_read_in_parts(db, connect, lake):
    rows = 520_000
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY) USING hudi WITH (location = '{lake}/t')")
    db.execute(f"INSERT INTO t SELECT generate_series(1, {rows})")
    assert max(path.stat().st_size for path in lake.rglob("*.slots")) > 8 << 20
    known = f"INSERT INTO t SELECT generate_series(1, {rows}, 100) ON CONFLICT DO NOTHING"
    assert connect().execute(known).rowcount == 0


def test_large_batches_sweep_the_index(db, lake):
    create(db, lake, "table_type = cow", "id text PRIMARY KEY, n int")
    insert(db, 1, 100_000, "md5(id::text), 0")
    write(db, "DELETE FROM {} WHERE id < '1'")
    batch = "SELECT md5(i::text) AS id, i FROM generate_series({}, 120000, 4) i"
    write(db, f"INSERT INTO {{}} {batch.format(1)} ON CONFLICT (id) DO UPDATE SET n = excluded.n")
    db.execute(f"CREATE TABLE batch AS {batch.format(1)} LIMIT 9000")
    db.execute(f"INSERT INTO batch {batch.format(2)} UNION ALL SELECT NULL, 0; ANALYZE batch")
    merge = (
        "MERGE INTO {} t USING batch b ON t.id = b.id WHEN MATCHED AND i % 3 = 0 THEN DELETE"
        " WHEN MATCHED THEN UPDATE SET n = -i"
        " WHEN NOT MATCHED AND b.id IS NOT NULL THEN INSERT VALUES (b.id, i)"
    )
    assert "HudiKeyJoin" in str(db.execute("EXPLAIN " + merge.format("t")).fetchall())
    write(db, merge)
    assert_twins_agree(db)
