"""Spark's indexes find the keys that we write, and ours find those that Spark writes."""

import psycopg
import pytest

from judges import difference, live_files
from other_engine import unreadable
from shared_table import keep_version

SCHEMA = "id string, n long, part string"

# Their order differs between UTF-8 and UTF-16, and their hashes have every length of tail.
PREFIXES = ["k", "é", "語", "\uff5e", "😀", "long key "]


def key(number):
    return f"{PREFIXES[number % len(PREFIXES)]}{number}"


class Table:
    def __init__(self, db, spark, location, version, settings):
        self.db = db
        self.spark = spark
        self.location = location
        self.settings = keep_version(version) | {
            "hoodie.table.name": "t",
            "hoodie.datasource.write.recordkey.field": "id",
            "hoodie.datasource.write.partitionpath.field": "part",
            "hoodie.datasource.write.precombine.field": "n",
            **settings,
        }
        self.model = {}
        self.turn = 0

    def declare(self, columns, options):
        options = {"location": self.location, **options}
        listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
        self.db.execute(f"CREATE TABLE t ({columns}) USING hudi WITH ({listed})")

    def create(self, options):
        layout = {"record_key": "id", "key_scope": "partition", "partition_by": "part"}
        version = {"table_version": self.settings["hoodie.write.table.version"]}
        self.declare("id text, n bigint, part text", options | layout | version)

    def next_rows(self, numbers):
        self.turn += 1
        rows = [(key(number), self.turn, f"p{number // 1000}") for number in numbers]
        self.model |= {row[0]: row for row in rows}
        return rows

    def spark_upserts(self, numbers, settings=None):
        options = self.settings | (settings or {})
        self.spark.write(self.location, self.next_rows(numbers), options, schema=SCHEMA)

    def we_upsert(self, numbers):
        self.db.execute(
            "INSERT INTO t (id, n, part) SELECT * FROM unnest(%s::text[], %s::int8[], %s::text[])"
            " ON CONFLICT (id, part) DO UPDATE SET n = excluded.n",
            list(map(list, zip(*self.next_rows(numbers), strict=True))),
        )

    def we_delete(self, number):
        del self.model[key(number)]
        condition = [key(number), f"p{number // 1000}"]
        assert self.db.execute("DELETE FROM t WHERE id = %s AND part = %s", condition).rowcount == 1

    def assert_we_agree(self):
        assert not difference(self.model.values(), self.db.execute("SELECT id, n, part FROM t"))
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    def assert_both_agree(self):
        self.assert_we_agree()
        assert not difference(self.model.values(), self.spark.read(self.location, "id, n, part"))

    def files(self):
        return set(live_files(self.db, "t"))

    def assert_catches_up_without(self, unchanged):
        """The index then finds every key by itself."""
        with unreadable(unchanged):
            self.db.execute("DELETE FROM t WHERE id = 'none' AND part = 'none'")
        keys = [key(number) for number in range(0, 4000, 7)]
        with unreadable(self.files()):
            found = self.db.execute(
                "SELECT id FROM t WHERE id = ANY (%s) AND part = 'p0'", [keys[:150]]
            ).fetchall()
        stored = [row[:1] for row in self.model.values() if row[0] in keys and row[2] == "p0"]
        assert sorted(found) == sorted(stored)
        self.assert_we_agree()


BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 3}
INDEXES = {
    "simple": ({"index_type": "simple"}, {"hoodie.index.type": "SIMPLE"}),
    "bloom": ({"index_type": "bloom"}, {"hoodie.index.type": "BLOOM"}),
    "bucket": ({"index_type": "bucket", "buckets": 3}, BUCKETS),
}


@pytest.mark.parametrize("index", INDEXES)
def test_spark_upserts_our_table(db, spark, lake, index):
    options, settings = INDEXES[index]
    t = Table(db, spark, lake / "t", 6, settings)
    t.create(options | {"max_file_size": "16kB"})
    t.we_upsert(range(0, 2000, 2))
    t.we_delete(4)
    t.spark_upserts(range(0, 2100, 3))
    t.we_upsert(range(0, 2200, 5))
    t.assert_both_agree()


@pytest.mark.parametrize(
    ("index", "version", "first_write"),
    [
        ("simple", 8, {}),
        ("bucket", 9, {}),
        # Small filters, so that a dynamic one has several rows.
        ("bloom", 9, {"hoodie.index.bloom.num_entries": 100}),
        ("bloom", 6, {"hoodie.bloom.index.filter.type": "SIMPLE"}),
        # The row writer, which has its own order of keys.
        ("bloom", 8, {"hoodie.datasource.write.operation": "bulk_insert"}),
    ],
    ids=["simple", "bucket", "dynamic bloom", "simple bloom", "bulk bloom"],
)
def test_we_upsert_sparks_table(db, spark, lake, index, version, first_write):
    """Spark's last upsert relies on the footers of its files as we have spliced them."""
    options, settings = INDEXES[index]
    t = Table(db, spark, lake / "t", version, settings)
    t.spark_upserts(range(0, 3000, 2), first_write)
    t.declare("", options)
    t.assert_we_agree()
    t.we_upsert([*range(0, 1000, 3), *range(1000, 2000, 4)])
    t.we_delete(2002)
    t.spark_upserts(range(0, 3000, 5))
    t.assert_both_agree()


def test_a_bloom_index_finds_keys_in_files_without_meta_fields(db, spark, lake):
    t = Table(db, spark, lake / "t", 8, {"hoodie.populate.meta.fields": False})
    t.spark_upserts(range(0, 2000, 2))
    t.declare("", {"index_type": "bloom"})
    t.we_upsert(range(0, 2000, 3))
    t.we_delete(6)
    t.assert_both_agree()


def test_a_wrong_number_of_buckets_is_refused(db, spark, lake):
    t = Table(db, spark, lake / "t", 6, BUCKETS)
    t.spark_upserts(range(100))
    with pytest.raises(psycopg.Error, match="bucket"):
        t.declare("", {"buckets": 6})
        t.we_upsert([1])


def test_the_record_index_follows_sparks_commits_and_services(db, spark, lake):
    t = Table(db, spark, lake / "t", 6, {})
    t.create({})
    t.spark_upserts(range(0, 4000, 2))
    t.we_upsert(range(0, 4000, 3))
    t.we_upsert([3000])

    # Cleaning and archiving leave little more than the last commits.
    forgetful = {
        "hoodie.clean.commits.retained": 1,
        "hoodie.keep.min.commits": 2,
        "hoodie.keep.max.commits": 3,
    }
    clustering = {
        "hoodie.clustering.inline": True,
        "hoodie.clustering.inline.max.commits": 1,
        "hoodie.clustering.plan.strategy.partition.selected": "p0",
        "hoodie.clustering.plan.strategy.sort.columns": "id",
    }
    upgrade = {"hoodie.write.table.version": 9, "hoodie.write.auto.upgrade": True}
    for turn, settings in enumerate([{}, forgetful, forgetful, clustering, upgrade]):
        before = t.files()
        t.spark_upserts(range(turn, 1000, 7), settings)
        assert len(before & t.files()) == 3
        t.assert_catches_up_without(before & t.files())
        t.we_delete(6 * turn)
    assert list(t.location.glob(".hoodie/timeline/history/*.parquet"))
    assert "hoodie.table.version=9" in (t.location / ".hoodie/hoodie.properties").read_text()
    t.assert_both_agree()


def test_the_record_index_follows_a_restore(db, spark, lake):
    t = Table(db, spark, lake / "t", 8, {})
    t.create({})
    t.we_upsert(range(0, 3000, 3))
    t.spark_upserts(range(0, 1000, 7))
    saved, unchanged = dict(t.model), {path for path in t.files() if path.parent.name != "part=p0"}
    [(instant,)] = db.execute("SELECT max(instant) FROM hudi_timeline('t')")
    spark.set(keep_version(8))
    spark.sql(f"CALL create_savepoint(path => '{t.location}', commit_time => '{instant}')")
    t.spark_upserts(range(1, 3000, 7))
    t.we_upsert(range(0, 3000, 5))
    spark.sql(f"CALL rollback_to_savepoint(path => '{t.location}', instant_time => '{instant}')")
    t.model = saved
    t.assert_catches_up_without(unchanged)
    t.we_upsert(range(0, 3000, 11))
    t.assert_both_agree()
