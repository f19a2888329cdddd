"""Parallel workers read each row once, and all of them read the leader's version."""

import pyarrow as pa
import pytest

from other_engine import OtherEngine
from plans import FORCE_PARALLEL, nodes_of, plan_of
from throwaway import throwaway_cluster

ROWS = 6000
TOTALS = "SELECT count(*), sum(id + 0 / id) FROM t"


@pytest.fixture(scope="module")
def cluster():
    """Without services, no other process takes the workers' slots."""
    with throwaway_cluster({"fsync": "off", "hudi_fdw.services": "off", "jit": "off"}) as running:
        yield running


@pytest.fixture
def t(db, lake):
    db.execute(
        f"""
        {FORCE_PARALLEL}; SET hudi_fdw.row_group_rows = 500;
        CREATE TABLE t (id int PRIMARY KEY, p int) USING hudi
          WITH (location = '{lake}/t', partition_by = 'p', page_rows = 100);
        INSERT INTO t SELECT i, least(i % 10, 2) FROM generate_series(1, {ROWS}) i
        """
    )
    return ROWS, ROWS * (ROWS + 1) // 2


def workers_of(db, query):
    return sum(node["Workers Launched"] for node in nodes_of(plan_of(db, query), "Gather"))


@pytest.mark.parametrize("leader", ["on", "off"])
def test_each_row_is_read_and_counted_once(db, t, leader):
    db.execute(f"SET parallel_leader_participation = {leader}")
    query = f"{TOTALS} WHERE p > 0 AND id > 3000"
    counts = [
        f"{what} {how}" for what in ("Files", "Row Groups", "Pages") for how in ("Read", "Skipped")
    ]

    assert db.execute(TOTALS).fetchone() == t
    assert workers_of(db, query) == 2
    [shared] = nodes_of(plan_of(db, query), "Foreign Scan")
    db.execute("SET max_parallel_workers_per_gather = 0")
    [alone] = nodes_of(plan_of(db, query), "Foreign Scan")
    assert shared["Parallel Aware"]
    assert [shared[count] for count in counts] == [alone[count] for count in counts]
    assert alone["Files Skipped"] == 1
    assert alone["Row Groups Skipped"] > 0


def test_a_gather_that_is_rescanned(db, t):
    db.execute("SET enable_material = off")
    query = f"SELECT q.* FROM generate_series(1, 3) LEFT JOIN ({TOTALS}) q ON true"

    [gather] = nodes_of(plan_of(db, query), "Gather")
    assert gather["Actual Loops"] == 3
    assert db.execute(query).fetchall() == [t] * 3


JOIN = "SELECT count(*), sum(t.id) FROM wanted JOIN t USING (id)"


def join_in_workers(db):
    db.execute(
        f"""
        CREATE TABLE wanted AS SELECT generate_series(1, {ROWS + 1}) AS id; ANALYZE wanted;
        SET enable_hashjoin = off; SET enable_mergejoin = off;
        SET parallel_leader_participation = off
        """
    )
    [gather] = nodes_of(plan_of(db, JOIN), "Gather")
    [inner] = nodes_of(gather, "Foreign Scan")
    assert gather["Workers Launched"] > 0
    assert inner["Index Probes"] == ROWS + 1
    assert not inner["Parallel Aware"]


def test_workers_miss_what_another_engine_commits_after_the_snapshot(db, cluster, lake, t):
    join_in_workers(db)
    other = OtherEngine(cluster, lake / "t", [("id", pa.int32()), ("p", pa.int32())])

    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert db.execute(TOTALS).fetchone() == t
    other.commit([("p=9", [(ROWS + 1, 9)])])
    assert workers_of(db, TOTALS) > 0
    assert db.execute(TOTALS).fetchone() == t
    db.execute("SET enable_hashjoin = on; SET enable_parallel_hash = off")
    assert db.execute(JOIN).fetchone() == t
    db.execute("COMMIT")
    assert db.execute(TOTALS).fetchone() == (ROWS + 1, t[1] + ROWS + 1)


def test_a_cached_plan_runs_in_the_leader_once_the_table_has_changes(db, connect, t):
    join_in_workers(db)
    db.execute(f"PREPARE totals AS {TOTALS}; PREPARE joined AS {JOIN}")
    for name in "totals", "joined":
        assert workers_of(db, f"EXECUTE {name}") > 0

    db.execute("BEGIN; DELETE FROM t WHERE id = 5")
    connect().execute("DELETE FROM t WHERE id = 6")
    for name in "totals", "joined":
        [gather] = nodes_of(plan_of(db, f"EXECUTE {name}"), "Gather")
        assert gather["Workers Launched"] == 0
        assert db.execute(f"EXECUTE {name}").fetchone() == (t[0] - 2, t[1] - 11)


def test_a_transaction_that_has_written_elsewhere_has_workers(db, t):
    db.execute("BEGIN; CREATE TABLE copy AS SELECT id FROM t WHERE id % 2 = 0")

    assert workers_of(db, TOTALS) > 0
    assert db.execute(TOTALS).fetchone() == t
    assert db.execute("SELECT count(*) FROM copy").fetchone() == (ROWS // 2,)


def test_estimates_follow_partitions_and_statistics(db, t):
    db.execute("SET max_parallel_workers_per_gather = 0")
    whole = plan_of(db, "SELECT * FROM t")
    partition = plan_of(db, "SELECT * FROM t WHERE p < 1")
    recent = plan_of(db, "SELECT * FROM t WHERE id > 5900")

    assert whole["Plan Rows"] == ROWS
    assert partition["Plan Rows"] == partition["Actual Rows"] == ROWS // 10
    assert recent["Actual Rows"] <= recent["Plan Rows"] <= 500
    assert max(partition["Total Cost"], recent["Total Cost"]) < whole["Total Cost"] / 4


def test_costs_follow_the_order_that_analyze_finds(db):
    db.execute(
        """
        SET max_parallel_workers_per_gather = 0;
        CREATE TABLE big USING hudi AS
          SELECT i / 4 AS rising, hashint4(i / 4) AS scattered FROM generate_series(1, 400000) i;
        ANALYZE big
        """
    )
    rising, scattered = (
        plan_of(db, f"SELECT * FROM big WHERE {column} = (SELECT 7)")
        for column in ("rising", "scattered")
    )

    assert rising["Pages Read"] < scattered["Pages Read"] / 10
    assert rising["Total Cost"] < scattered["Total Cost"] / 3
