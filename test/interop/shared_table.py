"""One table that Spark and PostgreSQL both change, and a model of the rows that it should hold."""

import random
from collections import namedtuple
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from judges import difference

Order = namedtuple("Order", "id note total placed due weight turn region")
COLUMNS = ", ".join(Order._fields)
SPARK_SCHEMA = (
    "id long, note string, total decimal(10,2), placed timestamp, due date, weight double,"
    " turn long, region string"
)
POSTGRES_SCHEMA = (
    "id bigint, note text, total numeric(10,2), placed timestamptz, due date, weight float8,"
    " turn bigint, region text"
)
REGIONS = ["east", "north", "west"]

# A table version, and the fixture of the Spark that shares it.
PARTNERS = [(6, "old_spark"), (6, "spark"), (8, "spark"), (9, "spark")]
each_partner = pytest.mark.parametrize(("version", "engine"), PARTNERS)


# What docs/sharing.md asks of a Spark that writes while PostgreSQL does.
SECOND_WRITER = {
    "hoodie.write.concurrency.mode": "optimistic_concurrency_control",
    "hoodie.write.lock.provider": (
        "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider"
    ),
    "hoodie.cleaner.policy.failed.writes": "LAZY",
    "hoodie.write.lock.client.wait_time_ms_between_retry": 100,
    "hoodie.write.lock.client.num_retries": 600,
}


def keep_version(version):
    """Without these, Hudi 1.x upgrades an older table at its first write."""
    return {"hoodie.write.table.version": version, "hoodie.write.auto.upgrade": False}


class SharedTable:
    def __init__(self, db, spark, location, version, partitioned):
        self.db = db
        self.spark = spark
        self.location = location
        self.version = version
        self.partitioned = partitioned
        self.model = {}
        self.random = random.Random(version)
        self.turn = 0
        self.next_id = 0

    def order(self, key):
        """New values for a key. One that is stored stays in its partition."""
        rng = self.random
        values = [
            rng.choice(["", "naïve", "東京", "a,b:c"]) + "x" * rng.randrange(20),
            Decimal(rng.randrange(-(10**9), 10**9)).scaleb(-2),
            datetime(2020, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.randrange(10**14)),
            date(1960, 1, 1) + timedelta(rng.randrange(30_000)),
            rng.uniform(-1e6, 1e6),
        ]
        region = self.model[key].region if key in self.model else REGIONS[key % len(REGIONS)]
        return Order(key, *(None if rng.random() < 0.1 else v for v in values), self.turn, region)

    def new_orders(self, count):
        self.next_id += count
        return [self.order(key) for key in range(self.next_id - count, self.next_id)]

    def sample(self, count):
        return self.random.sample(sorted(self.model), count)

    def store(self, orders):
        self.model.update((order.id, order) for order in orders)

    def forget(self, keys):
        return [self.model.pop(key) for key in keys]

    def assert_model(self, reader, rows):
        wrong = difference(map(tuple, self.model.values()), rows)
        assert not wrong, f"{reader} disagrees with the model after turn {self.turn}:{wrong}"

    def assert_sound(self):
        assert self.db.execute("SELECT * FROM hudi_check('orders')").fetchall() == []
        properties = (self.location / ".hoodie/hoodie.properties").read_text().splitlines()
        assert f"hoodie.table.version={self.version}" in properties


class Postgres:
    def __init__(self, table, **options):
        self.table = table
        self.db = table.db
        self.options = {"location": table.location, **options}
        self.key = "id"

    def declare(self, columns, options):
        listed = ", ".join(f"{name} = '{value}'" for name, value in options.items())
        self.db.execute(f"CREATE TABLE orders ({columns}) USING hudi WITH ({listed})")

    def create(self):
        options = {**self.options, "table_version": self.table.version}
        if self.table.partitioned:
            options["partition_by"] = "region"
        self.declare(f"{POSTGRES_SCHEMA}, PRIMARY KEY (id)", options)

    def attach(self):
        self.declare("", self.options)
        if self.table.partitioned:
            self.key = "id, region"

    def insert(self, orders, conflict=""):
        row = f"({', '.join(['%s'] * len(Order._fields))})"
        cursor = self.db.execute(
            f"INSERT INTO orders ({COLUMNS}) VALUES {', '.join([row] * len(orders))} {conflict}",
            [value for order in orders for value in order],
        )
        assert cursor.rowcount == len(orders)

    def upsert(self, orders):
        assignments = ", ".join(f"{name} = excluded.{name}" for name in Order._fields[1:])
        self.insert(orders, f"ON CONFLICT ({self.key}) DO UPDATE SET {assignments}")

    def delete(self, orders):
        cursor = self.db.execute("DELETE FROM orders WHERE id = ANY(%s)", [[o.id for o in orders]])
        assert cursor.rowcount == len(orders)

    def read(self):
        return self.db.execute(f"SELECT {COLUMNS} FROM orders").fetchall()


class SparkFrames:
    def __init__(self, table, settings=None):
        self.table = table
        self.spark = table.spark
        self.settings = keep_version(table.version) | (settings or {})

    def create(self):
        """The first write does it."""

    def attach(self):
        """A path is all that a DataFrame needs."""

    def write(self, operation, orders):
        options = {
            "hoodie.table.name": "orders",
            "hoodie.datasource.write.operation": operation,
            "hoodie.datasource.write.recordkey.field": "id",
            "hoodie.datasource.write.precombine.field": "turn",
        }
        if self.table.partitioned:
            options["hoodie.datasource.write.partitionpath.field"] = "region"
        rows = list(map(tuple, orders))
        self.spark.write(self.table.location, rows, options | self.settings, schema=SPARK_SCHEMA)

    def insert(self, orders):
        self.write("insert", orders)

    def upsert(self, orders):
        self.write("upsert", orders)

    def delete(self, orders):
        self.write("delete", orders)

    def read(self):
        return self.spark.read(self.table.location, COLUMNS, self.settings)


class SparkSql:
    def __init__(self, table, settings=None):
        self.table = table
        self.spark = table.spark
        self.spark.set(keep_version(table.version) | (settings or {}))

    def create(self):
        self.spark.sql(
            f"CREATE TABLE orders ({SPARK_SCHEMA}) USING hudi LOCATION '{self.table.location}'"
            + " PARTITIONED BY (region)" * self.table.partitioned
            + " TBLPROPERTIES (primaryKey = 'id', preCombineField = 'turn',"
            f" 'hoodie.write.table.version' = '{self.table.version}')"
        )

    def attach(self):
        self.spark.sql(f"CREATE TABLE orders USING hudi LOCATION '{self.table.location}'")

    def source(self, orders):
        return self.spark.rows_view(list(map(tuple, orders)), SPARK_SCHEMA)

    def insert(self, orders):
        self.spark.sql(f"INSERT INTO orders TABLE {self.source(orders)}")

    def upsert(self, orders):
        self.spark.sql(
            f"MERGE INTO orders USING {self.source(orders)} AS batch ON orders.id = batch.id"
            " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def delete(self, orders):
        self.spark.sql(f"DELETE FROM orders WHERE id IN ({', '.join(str(o.id) for o in orders)})")

    def read(self):
        # A session keeps its list of a table's files until it is told otherwise.
        self.spark.sql("REFRESH TABLE orders")
        return self.spark.sql(f"SELECT {COLUMNS} FROM orders")


def begin(table, first, second, rows):
    """One side makes the table and its first rows, and the other attaches it."""
    orders = table.new_orders(rows)
    first.create()
    first.insert(orders)
    table.store(orders)
    second.attach()


def assert_both_agree(table, *sides):
    for side in sides:
        table.assert_model(type(side).__name__, side.read())
