"""A small partitioned table that PostgreSQL and Spark both write, with a model of its rows."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from shared_table import SECOND_WRITER, keep_version
from waiting import wait_for

ARCHIVING = {
    "hoodie.keep.min.commits": 2,
    "hoodie.keep.max.commits": 3,
    "hoodie.commits.archival.batch": 1,
    "hoodie.cleaner.commits.retained": 1,
}
# Compaction is left to the test, and the logs that it supersedes stay on disk.
LOGGING = ARCHIVING | {
    "hoodie.datasource.write.table.type": "MERGE_ON_READ",
    "hoodie.compact.inline.max.delta.commits": 1,
    "hoodie.compact.inline": False,
    "hoodie.clean.automatic": False,
    "hoodie.datasource.compaction.async.enable": False,
}
SHARING = SECOND_WRITER | {
    "hoodie.write.lock.client.wait_time_ms_between_retry": 50,
    "hoodie.write.lock.client.num_retries": 2000,
}


class Table:
    """Rows of (id, n, p), in the partition p = id % 3, and a model of each id's n."""

    def __init__(self, db, spark, lake, version, settings=None):
        self.db = db
        self.spark = spark
        self.location = lake / "t"
        self.version = version
        self.settings = keep_version(version) | (settings or {})
        self.model = {}
        spark.set(self.settings)

    def create(self):
        self.db.execute(
            "CREATE TABLE t (id bigint PRIMARY KEY, n bigint, p text) USING hudi WITH"
            f" (location = '{self.location}', partition_by = 'p', table_version = {self.version})"
        )
        self.upsert(range(9), 0)
        return self

    def declare(self, name="t", options=""):
        self.db.execute(
            f"CREATE TABLE {name} () USING hudi WITH (location = '{self.location}'{options})"
        )

    def upsert(self, ids, n):
        self.db.execute(
            "INSERT INTO t SELECT id, %s, id %% 3 FROM unnest(%s) id"
            " ON CONFLICT (id) DO UPDATE SET n = excluded.n",
            [n, list(ids)],
        )
        self.model |= dict.fromkeys(ids, n)

    def spark_write(self, ids, n, operation="upsert", settings=None):
        options = {
            "hoodie.table.name": "t",
            "hoodie.datasource.write.operation": operation,
            "hoodie.datasource.write.recordkey.field": "id",
            "hoodie.datasource.write.precombine.field": "n",
            "hoodie.datasource.write.partitionpath.field": "p",
            "hoodie.datasource.write.hive_style_partitioning": True,
        }
        rows = ", ".join(f"({key}L, {n}L, '{key % 3}')" for key in ids)
        self.spark.write(
            self.location,
            f"SELECT * FROM VALUES {rows} AS v (id, n, p)",
            options | self.settings | (settings or {}),
        )
        for key in ids:
            if operation == "delete":
                del self.model[key]
            else:
                self.model[key] = n

    def call(self, procedure, arguments=""):
        return self.spark.sql(f"CALL {procedure}(path => '{self.location}'{arguments})")

    def instants(self, condition="true"):
        query = f"SELECT instant FROM hudi_timeline('t') WHERE {condition} ORDER BY 1"
        return [instant for (instant,) in self.db.execute(query)]

    def rows(self, session=None):
        return sorted((session or self.db).execute("SELECT id, n FROM t"))

    def assert_read(self):
        assert self.rows() == sorted(self.model.items())

    def assert_both_read(self):
        self.assert_read()
        assert sorted(self.spark.read(self.location, "id, n")) == sorted(self.model.items())
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    @contextmanager
    def spark_write_under_way(self, ids, n):
        """Yields the future of a write that is inflight, and is kept from Hudi's lock."""
        known = set(self.location.rglob("*.inflight"))
        lock = self.location / ".hoodie/lock"
        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(self.spark_write, ids, n, settings=SHARING)
            wait_for(lambda: future.done() or set(self.location.rglob("*.inflight")) - known)
            lock.touch(exist_ok=False)
            try:
                yield future
            finally:
                lock.unlink()
