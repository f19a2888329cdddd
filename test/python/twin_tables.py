"""The columns, values and table shapes of the twin test. A value is PostgreSQL's text, or None."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    # A key column's value follows from a key's number; any other's is drawn from a Random.
    value: Callable
    # A changed value that can never raise an error, written in terms of the old one.
    changed: str = "{}"

    @property
    def comparable(self):
        return self.type != "json"

    def literal(self, value):
        return f"{quoted(value)}::{self.type}"


def quoted(value):
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def drawn(ordinary, *edges):
    """Mostly ordinary values, with some nulls and edge cases."""

    def draw(random):
        roll = random.random()
        if roll < 0.1:
            return None
        return random.choice(edges) if edges and roll < 0.2 else str(ordinary(random))

    return draw


def integer(name, type_name, bits):
    limit = 2 ** (bits - 1)

    def ordinary(random):
        return random.choice([random.randrange(-20, 20), random.randrange(-limit, limit)])

    return Column(name, type_name, drawn(ordinary, str(-limit), str(limit - 1)), "{} / 2")


def decimal(name, precision, scale):
    largest = f"{'9' * precision}e-{scale}"

    def ordinary(random):
        limit = 10 ** random.randint(1, precision)
        return f"{random.randrange(1 - limit, limit)}e-{scale}"

    values = drawn(ordinary, "0", largest, f"-{largest}")
    return Column(name, f"numeric({precision},{scale})", values, "{} / -3")


def floating(name, type_name, *extremes):
    edges = ("NaN", "Infinity", "-Infinity", "0", "-0", *extremes)
    return Column(name, type_name, drawn(lambda random: random.uniform(-99, 99), *edges), "-{}")


def word(random):
    return "".join(random.choices("abcXYZ 09'\"\\,:%_\t\né語😀", k=random.randint(1, 8)))


def moment(random):
    return datetime(2020, 1, 1) + timedelta(microseconds=random.randrange(10**14))


def document(random):
    return json.dumps({"b": word(random), "a": [random.randrange(9), None]}, ensure_ascii=False)


MOMENTS = ("0044-03-15 12:00 BC", "1969-12-31 23:59:59.999999", "1970-01-01", "9999-12-31 23:59:59")
DOCUMENTS = ("null", "[]", '""', '{ "a" : 1.50, "a" : 2 }')

DATA_COLUMNS = (
    Column("flag", "boolean", drawn(lambda random: random.random() < 0.5), "NOT {}"),
    integer("small", "smallint", 16),
    integer("medium", "integer", 32),
    integer("large", "bigint", 64),
    floating("single", "real", "3.4e38", "1e-45"),
    floating("twice", "double precision", "1.7e308", "5e-324"),
    decimal("price", 7, 2),
    decimal("amount", 18, 0),
    decimal("huge", 38, 10),
    Column("note", "text", drawn(word, "", "x" * 300, "😀" * 40), "left('é' || {}, 50)"),
    Column("code", "varchar(8)", drawn(lambda random: random.choice("ABC"), "", "語" * 8)),
    Column("blob", "bytea", drawn(lambda random: "\\x" + random.randbytes(5).hex(), "", "\\x00ff")),
    Column("day", "date", drawn(lambda random: moment(random).date(), *MOMENTS), "{} + 1"),
    Column("wall", "timestamp", drawn(moment, *MOMENTS), "{} - interval '1 microsecond'"),
    Column("instant", "timestamptz", drawn(lambda random: f"{moment(random)}+05:30", *MOMENTS)),
    Column("token", "uuid", drawn(lambda random: uuid.UUID(int=random.getrandbits(128)))),
    Column("raw", "json", drawn(document, *DOCUMENTS)),
    Column("doc", "jsonb", drawn(document, *DOCUMENTS)),
)

# The column with the constraints and the default, and the ordering field where there is one.
RANK = Column("rank", "integer", lambda random: str(random.randrange(100)), "({} + 7) % 100")
RANK_RULES = "NOT NULL DEFAULT 5 CHECK (rank >= 0)"

REGION = Column("region", "text", drawn(lambda random: random.choice(["eu", "us", "a b"]), ""))
SHIPPED = Column("shipped", "date", lambda random: random.choice(["1969-12-31", "2024-02-29"]))
SHARD = Column("shard", "integer", lambda random: random.choice(["-1", "7"]))


def key(name, type_name, value):
    return Column(name, type_name, lambda number: str(value(number)))


BIGINT_KEY = (key("id", "bigint", lambda n: (n - 200) * (10**12 if n % 50 == 0 else 1)),)
INTEGER_KEY = (key("id", "integer", lambda n: n - 200),)
TEXT_KEY = (key("id", "text", lambda n: ["k", "K", "é,:", "it's ", "x" * 70][n % 5] + str(n)),)
UUID_KEY = (
    key("id", "uuid", lambda n: uuid.UUID(int=n * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)),
)
DECIMAL_KEY = (key("id", "numeric(12,2)", lambda n: f"{(n - 200) * 25}e-2"),)
COMPOSITE_KEY = (
    key("tenant", "smallint", lambda n: n % 7 - 3),
    key("name", "varchar(12)", lambda n: f"é{n // 14}"),
    key("active", "boolean", lambda n: n % 14 < 7),
)
TIME_KEY = (
    key("born", "date", lambda n: date(1969, 12, 30) + timedelta(days=n % 5)),
    key("seen", "timestamp", lambda n: datetime(1970, 1, 1) + timedelta(microseconds=n // 10 - 9)),
    key("sent", "timestamptz", lambda n: f"2024-03-10 02:30:00.5+0{n // 5 % 2}"),
)

TINY_FILES = {"page_rows": "16", "max_file_size": "64kB"}
MERGE_ON_READ = {"table_type": "mor"}
TINY_ROW_GROUPS = {"hudi_fdw.row_group_rows": "48"}


@dataclass(frozen=True)
class Shape:
    name: str
    key: tuple
    options: dict
    settings: dict = field(default_factory=dict)
    data: tuple = DATA_COLUMNS
    partition: tuple = ()
    foreign: bool = False  # declared with CREATE FOREIGN TABLE
    unique: bool = True  # whether the key columns are declared as a key
    bulk_rows: int = 300

    @property
    def values(self):
        return (RANK, *self.partition, *self.data)

    @property
    def columns(self):
        return (*self.key, *self.values)

    @property
    def key_list(self):
        return ", ".join(column.name for column in self.key)

    @property
    def upserts(self):
        return self.options.get("on_duplicate") == "upsert"

    def _column_definitions(self):
        rules = {column.name: "NOT NULL" for column in self.key} | {RANK.name: RANK_RULES}
        return ", ".join(f"{c.name} {c.type} {rules.get(c.name, '')}" for c in self.columns)

    def create_heap(self, table):
        primary_key = f", PRIMARY KEY ({self.key_list})" if self.unique else ""
        return f"CREATE TABLE {table} ({self._column_definitions()}{primary_key})"

    def create_hudi(self, table, location):
        options = {"location": str(location), **self.options}
        if self.partition:
            options["partition_by"] = ", ".join(column.name for column in self.partition)
        if self.foreign:
            options["record_key"] = self.key_list
            listed = ", ".join(f"{name} {quoted(value)}" for name, value in options.items())
            columns = self._column_definitions()
            return f"CREATE FOREIGN TABLE {table} ({columns}) SERVER hudi OPTIONS ({listed})"
        listed = ", ".join(f"{name} = {quoted(value)}" for name, value in options.items())
        return f"{self.create_heap(table)} USING hudi WITH ({listed})"


SHAPES = (
    Shape("defaults", INTEGER_KEY, {}),
    Shape("bigint_key", BIGINT_KEY, TINY_FILES | {"compression": "snappy"}, TINY_ROW_GROUPS),
    Shape("text_key", TEXT_KEY, {"page_rows": "7", "compression": "zstd"}, TINY_ROW_GROUPS),
    Shape(
        "composite_key",
        COMPOSITE_KEY,
        {"page_rows": "16", "max_file_size": "16kB", "compression": "lz4"},
        data=DATA_COLUMNS[::3],
    ),
    Shape("partitioned", INTEGER_KEY, TINY_FILES | {"compression": "gzip"}, partition=(REGION,)),
    Shape(
        "nested_partitions",
        TIME_KEY,
        TINY_FILES | {"compression": "none"},
        {"hudi_fdw.row_group_rows": "16", "hudi_fdw.threads": "1"},
        data=DATA_COLUMNS[1::3],
        partition=(SHIPPED, SHARD),
    ),
    Shape("keyless", INTEGER_KEY, TINY_FILES, partition=(SHARD,), unique=False),
    Shape("foreign_table", UUID_KEY, TINY_FILES, {"hudi_fdw.splice": "off"}, foreign=True),
    Shape(
        "upsert_on_duplicate",
        DECIMAL_KEY,
        TINY_FILES | {"on_duplicate": "upsert", "ordering_fields": RANK.name},
        data=DATA_COLUMNS[2::3],
        partition=(REGION,),
    ),
    Shape(
        "spilling",
        TEXT_KEY,
        {"page_rows": "64"},
        {"hudi_fdw.work_mem": "256kB", "hudi_fdw.row_group_rows": "1000"},
        data=DATA_COLUMNS[7:12],
        bulk_rows=4000,
    ),
    Shape("alone", BIGINT_KEY, {"page_rows": "64"}, {"hudi_fdw.max_key_locks": "0"}),
    Shape("logs", TEXT_KEY, MERGE_ON_READ | TINY_FILES, TINY_ROW_GROUPS),
    Shape(
        "partial_logs",
        COMPOSITE_KEY,
        MERGE_ON_READ | {"table_version": "9", "page_rows": "16", "partial_updates": "true"},
        data=DATA_COLUMNS[::2],
        partition=(REGION,),
    ),
    Shape(
        "ordered_logs",
        BIGINT_KEY,
        MERGE_ON_READ
        | {"table_version": "8", "on_duplicate": "upsert", "ordering_fields": RANK.name},
        data=DATA_COLUMNS[1::3],
    ),
    Shape(
        "bucket_logs",
        INTEGER_KEY,
        MERGE_ON_READ | {"index_type": "bucket", "buckets": "3"},
        data=DATA_COLUMNS[2::3],
        partition=(SHARD,),
    ),
    Shape(
        "keyless_logs",
        INTEGER_KEY,
        MERGE_ON_READ | {"table_version": "9"},
        data=DATA_COLUMNS[::4],
        unique=False,
    ),
)
