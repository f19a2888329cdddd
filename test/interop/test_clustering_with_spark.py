"""Spark goes on from our clustering, and is not hindered by one that is pending or undone."""

import pytest

from service_steps import outcome_of, stop_before_completion
from timeline_table import ARCHIVING, SHARING, Table

CLUSTER = "CALL hudi_cluster('t', 'n, id')"


@pytest.mark.parametrize(
    ("version", "table_type", "engine"), [(6, "cow", "old_spark"), (9, "mor", "spark")]
)
def test_spark_writes_during_and_after_our_clustering(
    request, db, connect, lake, version, table_type, engine
):
    spark = request.getfixturevalue(engine)
    kind = {"cow": "COPY_ON_WRITE", "mor": "MERGE_ON_READ"}[table_type]
    settings = SHARING | {"hoodie.datasource.write.table.type": kind}
    table = Table(db, spark, lake, version, settings)
    db.execute(
        "CREATE TABLE t (id bigint PRIMARY KEY, n bigint, p text) USING hudi WITH"
        f" (partition_by = p, location = '{table.location}',"
        f" table_version = {version}, table_type = {table_type})"
    )
    table.upsert(range(12), 0)
    table.upsert([0, 1, 2], 1)
    stamps = "id, _hoodie_commit_time, _hoodie_commit_seqno, _hoodie_record_key"

    # Spark updates a file that the pending clustering has read. The other partitions are committed.
    service, writer = connect(), connect()
    stop_before_completion(db, table.location, service, CLUSTER, writer)
    (pending,) = table.instants("state = 'inflight'")
    table.spark_write([3], 2)
    before = sorted(spark.read(table.location, stamps))
    writer.execute("ROLLBACK")
    assert outcome_of(service) is None
    assert pending in table.instants("state = 'completed'")
    db.execute(CLUSTER)
    assert sorted(spark.read(table.location, stamps)) == before
    shown = table.call("show_clustering")
    assert sorted(row[:2] for row in shown if row[0] == pending) == [(pending, 2)]

    # Its index finds the rows in their new files, and its archiver takes our instants.
    table.settings |= ARCHIVING | {"hoodie.compact.inline.max.delta.commits": 1}
    table.spark_write([3, 4, 20], 3)
    table.spark_write([5], 4)
    assert pending not in table.instants()
    table.assert_both_read()


def test_spark_rolls_back_a_clustering_that_has_died(db, connect, spark, lake):
    table = Table(db, spark, lake, 9).create()
    service, writer = connect(), connect()
    stop_before_completion(db, table.location, service, CLUSTER, writer)
    (pending,) = table.instants("state = 'inflight'")

    # A writer that expects no others takes every unfinished write for dead.
    table.spark_write([3], 2)
    assert pending not in table.instants()
    writer.execute("ROLLBACK")
    assert outcome_of(service) is None
    assert list(table.location.rglob(f"*_{pending}.parquet")) == []
    table.assert_both_read()
