"""Spark reads our archive and adds to it, honours our savepoints, and works after our restores."""

import pytest

from cleaning import clean
from shared_table import keep_version
from spark_client import OLD_HUDI
from twinned import Twinned

ARCHIVING = {
    "hoodie.keep.min.commits": 2,
    "hoodie.keep.max.commits": 3,
    "hoodie.cleaner.commits.retained": 1,
    "hoodie.compact.inline.max.delta.commits": 1,
    "hoodie.compact.inline": False,
}
META_CLIENT = (
    "jvm.org.apache.hudi.common.table.HoodieTableMetaClient.builder().setBasePath(path).setConf("
    "jvm.org.apache.hudi.hadoop.fs.HadoopFSUtils.getStorageConf(spark._jsc.hadoopConfiguration())"
    ").build()"
)
each_case = pytest.mark.parametrize(
    ("kind", "version", "engine"),
    [("mor", 6, "old_spark"), ("cow", 6, "spark"), ("mor", 9, "spark")],
)


class Shared(Twinned):
    def share(self, spark):
        self.spark = spark
        self.is_old = spark.hudi_version == OLD_HUDI
        self.settings = keep_version(self.version)
        spark.set(self.settings)
        return self

    def spark_upsert(self, key, settings=None):
        options = {
            "hoodie.table.name": "t",
            "hoodie.datasource.write.operation": "upsert",
            "hoodie.datasource.write.recordkey.field": "id",
            "hoodie.datasource.write.precombine.field": "id" if self.is_old else "",
            "hoodie.datasource.write.partitionpath.field": "p",
            "hoodie.datasource.write.hive_style_partitioning": True,
        }
        query = f"SELECT {key} AS id, 77 AS n, {key % 3} AS p"
        self.spark.write(self.location, query, options | self.settings | (settings or {}))
        self.db.execute(f"DELETE FROM heap WHERE id = {key}; INSERT INTO heap {query}")

    def spark_archived(self):
        instants = self.spark.evaluate(
            "[(i.getTimestamp() if old else i.requestedTime(), i.getAction()) for i in"
            f" {META_CLIENT}.getArchivedTimeline().filterCompletedInstants().getInstants()]",
            path=str(self.location),
            old=self.is_old,
        )
        return sorted(map(tuple, instants))

    def assert_both_read(self):
        self.assert_sound()
        assert sorted(self.spark.read(self.location, "id, n, p", self.settings)) == self.rows()


@each_case
def test_spark_reads_our_archive_and_adds_to_it(db, lake, request, kind, version, engine):
    table = Shared(db, lake, kind, version).share(request.getfixturevalue(engine))
    table.write("DELETE FROM {} WHERE p = 2")
    table.update(key=1)
    for turn in range(12):
        table.update()
        if turn in (3, 8):
            db.execute("CALL hudi_compact('t')" if kind == "mor" else "")
        clean(db)
    ours = table.archived()
    assert {"clean", "commit", "replacecommit"} <= {action for _, action in ours}
    assert table.spark_archived() == ours
    table.assert_both_read()

    table.update(4)
    table.spark_upsert(3, ARCHIVING)
    theirs = table.spark_archived()
    assert set(theirs) > set(ours)
    table.assert_both_read()

    table.update(3)
    clean(db)
    assert set(table.spark_archived()) > set(theirs)
    table.assert_both_read()


def test_spark_upgrades_a_table_with_our_archive(db, lake, spark):
    table = Shared(db, lake).share(spark)
    table.write("TRUNCATE {}")
    table.write("INSERT INTO {} VALUES (0, 0, 0)")
    table.update(3)
    clean(db)
    ours = table.archived()
    table.version = 9
    table.share(spark).spark_upsert(3, {"hoodie.write.auto.upgrade": True})
    table.archive = table.location / ".hoodie/timeline/history"
    assert table.archived() == ours
    table.update(3)
    clean(db)
    assert set(table.spark_archived()) > set(ours)
    table.assert_both_read()


@each_case
def test_spark_honours_our_savepoint_and_follows_our_restore(
    db, lake, request, kind, version, engine
):
    spark = request.getfixturevalue(engine)
    table = Shared(db, lake, kind, version).share(spark)
    table.update(3)
    clean(db)
    db.execute("CALL hudi_savepoint('t'); CREATE TABLE saved AS TABLE heap")
    [saved] = table.instants("savepoint")
    assert spark.sql(f"CALL show_savepoints(path => '{table.location}')") == [(saved,)]

    def move_on():
        table.write("UPDATE {} SET n = n + 10")
        table.update(3)
        db.execute("CALL hudi_compact('t')" if kind == "mor" else "")
        table.spark_upsert(3, ARCHIVING)
        db.execute("TRUNCATE heap; INSERT INTO heap TABLE saved")

    move_on()
    db.execute(f"CALL hudi_restore('t', '{saved}')")
    table.assert_both_read()
    if engine == "spark":
        undone = spark.evaluate(
            "[len(t.readRestoreMetadata(i).getHoodieRestoreMetadata())"
            f" for t in [{META_CLIENT}.getActiveTimeline()]"
            " for i in t.getRestoreTimeline().getInstants()]",
            path=str(table.location),
        )
        assert undone == [5 + (kind == "mor")]

    move_on()
    spark.sql(f"CALL rollback_to_savepoint(path => '{table.location}', instant_time => '{saved}')")
    table.assert_both_read()
    spark.sql(f"CALL delete_savepoint(path => '{table.location}', instant_time => '{saved}')")
    assert table.instants("savepoint") == []
