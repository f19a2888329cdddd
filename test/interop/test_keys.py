"""Keys, folders and buckets: each side's upsert must find the other's rows."""

import random
from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest

from samples import set_properties
from spark_client import SparkError

WRITE = "hoodie.datasource.write."
TIME = "hoodie.keygen.timebased."
GENERATORS = "org.apache.hudi.keygen."

# By name: the type in PostgreSQL and in Spark, and the values of rows 0 to 3.
COLUMNS = {
    "id": ("bigint", "long", ["1", "-2", "30000000000", "4"]),
    "name": ("text", "string", ["é😀", "a:b", "", None]),
    "city": ("text", "string", ["São Paulo", "a=b#c", "東京", None]),
    "path": ("text", "string", ["us/ca", "eu/de/be", "us/ny", "x"]),
    "shard": ("int", "int", ["7", "-8", "7", "9"]),
    "flag": ("boolean", "boolean", ["true", "false", "false", "true"]),
    "price": ("numeric(20,9)", "decimal(20,9)", ["12.5", "-1e-8", "0", "3e-7"]),
    "ratio": ("float8", "double", ["0.5", "1e7", "-0.00012", "100"]),
    "weight": ("real", "float", ["0.1", "2.5", "123456", "0.001"]),
    "raw": ("bytea", "binary", ["a", "é", "xyz", "0"]),
    "day": ("date", "date", ["2024-02-29", "1969-12-31", "2024-03-01", "1900-06-05"]),
    "seen": (
        "timestamptz",
        "timestamp",
        [
            "2024-03-10 06:59:59.999999",
            "2024-12-31 23:30:00",
            "2024-03-10 07:00:00.000001",
            "1969-12-31 23:59:59.9995",
        ],
    ),
    "wall": ("timestamp", "timestamp_ntz", [f"2024-0{n}-01 0{n}:00:00.5" for n in range(1, 5)]),
    "millis": ("bigint", "long", ["1710053999999", "1735687800000", "1710054000000", "-1"]),
    "stamp": ("text", "string", [f"2024-01-1{n}T23:30:00.000-0{n}00" for n in range(4)]),
}
ROWS = range(4)


class SharedTable:
    """A table t whose column n numbers the rows, and whose column v says who wrote each last."""

    def __init__(self, db, spark, lake, columns):
        self.db, self.spark, self.location = db, spark, lake / "t"
        self.columns = list(dict.fromkeys(columns))
        self.options = {}
        self.model = {}
        db.execute("SET timezone = 'UTC'")

    def create(self, key, options=""):
        columns = "".join(f", {name} {COLUMNS[name][0]}" for name in self.columns)
        self.db.execute(
            f"CREATE TABLE t (n int, v text {columns}, PRIMARY KEY ({key})) USING hudi"
            f" WITH (location = '{self.location}', on_duplicate = 'upsert' {options})"
        )

    def declare(self, options=""):
        self.db.execute(
            f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS"
            f" (location '{self.location}', on_duplicate 'upsert' {options})"
        )

    def spark_query(self, rows, v):
        def cast(name, n):
            _, type_name, values = COLUMNS[name]
            return f", CAST({'NULL' if values[n] is None else repr(values[n])} AS {type_name})"

        tuples = [f"({n}, '{v}' {''.join(cast(name, n) for name in self.columns)})" for n in rows]
        return f"SELECT * FROM VALUES {', '.join(tuples)} AS r (n, v, {', '.join(self.columns)})"

    def spark_upserts(self, rows, v="spark"):
        self.spark.write(self.location, self.spark_query(rows, v), self.options)
        self.model |= dict.fromkeys(rows, v)

    def we_upsert(self, rows, v="ours"):
        marks = ", ".join([f"(%s, %s {', %s' * len(self.columns)})"] * len(rows))
        values = [x for n in rows for x in (n, v, *(COLUMNS[c][2][n] for c in self.columns))]
        self.db.execute(f"INSERT INTO t (n, v, {', '.join(self.columns)}) VALUES {marks}", values)
        self.model |= dict.fromkeys(rows, v)

    def assert_rows(self):
        assert sorted(self.db.execute("SELECT n, v FROM t")) == sorted(self.model.items())

    def take_turns(self):
        """Rows 0 and 1 are there. Each side then updates the other's, and inserts."""
        self.we_upsert([1, 2, 3])
        self.assert_rows()
        self.spark_upserts([0, 2, 3], "again")
        self.assert_rows()
        assert self.db.execute("SELECT * FROM hudi_check('t')").fetchall() == []

    def folders(self):
        found = self.db.execute("SELECT partition FROM hudi_files('t') WHERE rows > 0")
        return {partition for (partition,) in found}


def sparks_table(db, spark, lake, key, partition="", options=None, version=9):
    fields = [field.split(":")[0] for field in f"{key},{partition}".split(",") if field]
    table = SharedTable(db, spark, lake, ["id", *fields])
    table.options = {
        "hoodie.table.name": "t",
        "hoodie.write.table.version": version,
        "hoodie.write.auto.upgrade": False,
        WRITE + "precombine.field": "n",
        WRITE + "partitionpath.field": partition,
        **({WRITE + "recordkey.field": key} if key else {}),
        **(options or {}),
    }
    table.spark_upserts([0, 1])
    return table


def timestamp_generator(timestamp_type, output, **settings):
    return {
        WRITE + "keygenerator.class": GENERATORS + "TimestampBasedKeyGenerator",
        TIME + "timestamp.type": timestamp_type,
        TIME + "output.dateformat": output,
        **{TIME + name.replace("_", "."): value for name, value in settings.items()},
    }


HIVE_STYLE = {WRITE + "hive_style_partitioning": True}
ENCODED = {WRITE + "partitionpath.urlencode": True}
ONE_FIELD = {"hoodie.write.complex.keygen.validation.enable": False}
NEW_YORK = timestamp_generator("EPOCHMILLISECONDS", "yyyy/MM/dd/HH", timezone="America/New_York")
STAMPS = timestamp_generator(
    "DATE_STRING", "yyyy/MM/dd", input_dateformat="yyyy-MM-dd'T'HH:mm:ss.SSSZ"
)
BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 61}

SPARKS_TABLES = {
    "every key type": ("id,flag,price,ratio,weight,raw,day,seen,wall", "", {}, 9),
    "bare timestamp key": ("seen", "day", {}, 6),
    "slashes in a value": ("id", "path", {}, 8),
    "hive style, encoded": ("id,shard", "path,flag,price", HIVE_STYLE | ENCODED, 6),
    "one field, named": ("id", "shard,day", ONE_FIELD, 6),
    "one field, bare": (
        "id",
        "shard,day",
        ONE_FIELD | {"hoodie.write.complex.keygen.new.encoding": True},
        8,
    ),
    "one field, version 9": ("id", "shard,day", {}, 9),
    "slash-separated dates": ("id", "day", {WRITE + "slash.separated.date.partitioning": True}, 9),
    "milliseconds in a zone": ("id", "millis", NEW_YORK | HIVE_STYLE, 9),
    "date strings, encoded": ("id", "stamp", STAMPS | ENCODED, 8),
    "custom": (
        "id",
        "shard:SIMPLE,flag:SIMPLE",
        {WRITE + "keygenerator.class": GENERATORS + "CustomKeyGenerator"},
        9,
    ),
    "no meta fields": (
        "id",
        "shard",
        {"hoodie.populate.meta.fields": False, "hoodie.index.type": "SIMPLE"},
        6,
    ),
}


@pytest.mark.parametrize("case", SPARKS_TABLES)
def test_we_follow_sparks_table(db, spark, lake, case):
    table = sparks_table(db, spark, lake, *SPARKS_TABLES[case])
    table.declare()
    table.take_turns()


@pytest.mark.parametrize("case", ["one field", "date strings", "buckets"])
def test_we_follow_a_table_of_hudi_0(db, old_spark, lake, case):
    """It spells a complex key of one field bare, and does not record the timestamp type."""
    key, partition, options, declared = {
        "one field": ("id", "shard,day", {}, ""),
        "date strings": ("id", "stamp", STAMPS, ""),
        "buckets": ("id,day", "", BUCKETS, ", buckets '61'"),
    }[case]
    table = sparks_table(db, old_spark, lake, key, partition, options, 6)
    table.declare(declared)
    table.take_turns()


@pytest.mark.parametrize(
    ("key", "partition", "options", "cause"),
    [
        (
            "seen",
            "",
            {WRITE + "keygenerator.consistent.logical.timestamp.enabled": True},
            'record key "2024-',
        ),
        ("id", "millis", timestamp_generator("EPOCHMILLISECONDS", "yyyy"), "timebased.timezone"),
    ],
)
def test_a_spelling_that_we_cannot_follow_refuses_new_rows(
    db, spark, lake, key, partition, options, cause
):
    table = sparks_table(db, spark, lake, key, partition, options)
    table.declare()
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=cause):
        table.we_upsert([2])
    db.execute("UPDATE t SET v = 'ours' WHERE n = 0; DELETE FROM t WHERE n = 1")
    table.model = {0: "ours"}
    table.spark_upserts([0])
    table.assert_rows()


def test_generated_keys(db, spark, lake):
    table = sparks_table(db, spark, lake, "", "shard", {WRITE + "precombine.field": ""})
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (location '{table.location}')")
    table.we_upsert([2, 3])
    assert sorted(spark.read(table.location, "n, v")) == sorted(table.model.items())
    assert spark.read(table.location, "count(DISTINCT _hoodie_record_key)") == [(4,)]


def test_dropped_partition_columns_come_from_the_folders(db, spark, lake):
    spark.sql(
        "CREATE TABLE t (id int, v string, city string, day date) USING hudi"
        f" PARTITIONED BY (city, day) LOCATION '{lake}/t' TBLPROPERTIES (primaryKey = 'id',"
        f" '{WRITE}drop.partition.columns' = 'true', '{WRITE}partitionpath.urlencode' = 'true')"
    )
    spark.sql("INSERT INTO t VALUES (1, 'a', 'x/y', DATE '2024-02-29'), (2, 'b', NULL, NULL)")
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (location '{lake}/t')")
    assert db.execute("SELECT id, v, city, day FROM t ORDER BY id").fetchall() == [
        (1, "a", "x/y", date(2024, 2, 29)),
        (2, "b", None, None),
    ]
    assert db.execute("SELECT id FROM t WHERE day > '2024-01-01'").fetchall() == [(1,)]
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="partition columns are dropped"):
        db.execute("DELETE FROM t")


def test_a_key_within_a_struct_is_read_but_not_written(db, spark, lake):
    options = {"hoodie.table.name": "t", WRITE + "recordkey.field": "s.id"}
    spark.write(lake / "t", "SELECT 'a' AS v, named_struct('id', 1) AS s", options)
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (location '{lake}/t')")
    assert db.execute("SELECT v FROM t").fetchall() == [("a",)]
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=r'"s\.id" is not a column'):
        db.execute("DELETE FROM t")


# The key, the partitions, further options, and the folder of row 0.
OUR_TABLES = {
    "every key type": ("id,flag,price,raw,day,seen,wall", "", ", table_version = 9", ""),
    "encoded": ("id", "city", ", table_version = 8", "city=São Paulo"),
    "one field": ("id", "shard,day", "", "shard=7/day=2024-02-29"),
    "one field, version 9": ("id", "shard,day", ", table_version = 9", "shard=7/day=2024-02-29"),
    "day of a date": ("id", "day(day)", "", "day=2024-02-29"),
    "month of a date": ("id", "month(day)", ", table_version = 8", "day=2024/02"),
    "year": ("id", "year(wall)", ", table_version = 9", "wall=2024/all"),
    "day": ("id,shard", "day(seen)", "", "seen=2024/03/10"),
    "hour": ("id", "shard,hour(seen)", ", table_version = 9", "shard=7/seen=2024/03/10/06"),
    "buckets": ("id", "", ", table_version = 9, buckets = 61", ""),
}


def our_table(db, spark, lake, case):
    key, partition, options, folder = OUR_TABLES[case]
    fields = [field.split("(")[-1].rstrip(")") for field in f"{key},{partition}".split(",")]
    table = SharedTable(db, spark, lake, filter(None, fields))
    table.create(key, options + (f", partition_by = '{partition}'" if partition else ""))
    table.we_upsert([0])
    assert table.folders() == {folder}
    table.we_upsert([1, 2, 3])
    return table


@pytest.mark.parametrize("case", OUR_TABLES)
def test_spark_follows_our_table_without_options(db, spark, lake, case):
    """Its global index would move a row that it spelled another folder for."""
    table = our_table(db, spark, lake, case)
    folders = table.folders()
    table.spark_upserts([0, 1])
    table.assert_rows()

    needs_types = "(" in OUR_TABLES[case][1] and case != "day of a date"
    if "table_version" in OUR_TABLES[case][2] or not needs_types:
        spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
        match = " AND ".join(f"t.{name} = r.{name}" for name in OUR_TABLES[case][0].split(","))
        spark.sql(
            f"MERGE INTO t USING ({table.spark_query([2, 3], 'merged')}) r ON {match}"
            " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )
        table.model |= {2: "merged", 3: "merged"}
    table.we_upsert([1], "again")
    table.assert_rows()
    assert table.folders() == folders

    columns = ", ".join(["n", *table.columns])
    written = spark.sql(f"SELECT {columns} FROM ({table.spark_query(ROWS, '')})")
    assert sorted(spark.read(table.location, columns)) == written


@pytest.mark.parametrize("case", ["one field", "day of a date"])
def test_hudi_0_follows_our_table(db, old_spark, lake, case):
    table = our_table(db, old_spark, lake, case)
    table.options = {WRITE + "precombine.field": "n"}
    table.spark_upserts([0, 1])

    # This writes hoodie.properties anew, without the keys that Hudi does not know.
    old_spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
    old_spark.sql("UPDATE t SET v = 'updated' WHERE n = 2")
    table.model[2] = "updated"
    table.we_upsert([1], "again")
    table.assert_rows()
    old_spark.sql("REFRESH TABLE t")
    assert sorted(old_spark.sql("SELECT n, v FROM t")) == sorted(table.model.items())


def test_the_manuals_recipes_for_time_folders(db, spark, lake):
    table = our_table(db, spark, lake, "day")
    spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
    spark.sql(f"ALTER TABLE t SET TBLPROPERTIES ('{WRITE}partitionpath.field' = 'seen:TIMESTAMP')")
    spark.sql("INSERT INTO t (n, v, id, shard, seen) VALUES (9, '', 9, 9, TIMESTAMP '2025-05-06')")
    assert "seen=2025/05/06" in table.folders()

    condition = "seen BETWEEN '2024-03-10 07:00:00' AND '2024-03-11'"
    with pytest.raises(SparkError, match="ClassCastException"):
        spark.sql(f"SELECT n FROM t WHERE {condition}")
    assert spark.sql(f"SELECT n FROM t WHERE {condition} OR _hoodie_record_key IS NULL") == [(2,)]


def test_a_global_key_moves_between_folders_in_spark(db, spark, lake):
    table = our_table(db, spark, lake, "encoded")
    spark.write(table.location, "SELECT 0 AS n, 'moved' AS v, 1L AS id, 'Oslo' AS city")
    assert db.execute("SELECT v, city FROM t WHERE n = 0").fetchall() == [("moved", "Oslo")]


def foreign_empty_table(db, lake, columns, options, properties):
    """A table t of ours, made over into another engine's."""
    location = lake / "t"
    db.execute(f"CREATE TABLE t ({columns}) USING hudi WITH (location = '{location}', {options})")
    db.execute("DROP TABLE t")
    (location / ".hoodie" / "hudi_fdw.properties").unlink()
    set_properties(location, properties)
    db.execute(
        "CREATE FOREIGN TABLE t () SERVER hudi"
        f" OPTIONS (location '{location}', meta_columns 'true', key_scope 'global')"
    )


def java_properties(properties):
    return (
        f"(lambda p: [[p.setProperty(*entry) for entry in {list(properties.items())!r}], p][1])"
        "(jvm.org.apache.hudi.common.config.TypedProperties())"
    )


def random_times(count):
    """Half of them near a change of clocks, in years that zone files list and in later ones."""
    generator = random.Random(1)
    changes = [
        datetime(*parts, tzinfo=UTC)
        for parts in [(2024, 3, 10, 7), (2024, 11, 3, 6), (2050, 3, 13, 7), (2050, 10, 1, 15)]
    ]
    for _ in range(count // 2):
        yield changes[0] + timedelta(milliseconds=generator.randint(-2 * 10**12, 2 * 10**12))
        yield generator.choice(changes) + timedelta(minutes=generator.randint(-90, 90))


def milliseconds(time):
    return round(time.timestamp() * 1000)


@pytest.mark.parametrize(
    ("spell", "settings"),
    [
        (
            milliseconds,
            timestamp_generator(
                "EPOCHMILLISECONDS", "yyyy-MM-dd HH:mm:ss.SSSZ", timezone="America/New_York"
            ),
        ),
        (
            lambda time: milliseconds(time) * 1000 + 1,
            timestamp_generator(
                "EPOCHMICROSECONDS",
                "yy'w''x'M.d/hh.S.SSSSSZZ",
                output_timezone="Australia/Lord_Howe",
            ),
        ),
        (
            lambda time: milliseconds(time) // 1000,
            timestamp_generator("UNIX_TIMESTAMP", "YYYYMMddHHmm", timezone="GMT-3:30"),
        ),
        (
            lambda time: time.toordinal() - 730000,
            timestamp_generator(
                "SCALAR", "yyyy/MM/dd", timezone="GMT+8", timestamp_scalar_time_unit="DAYS"
            ),
        ),
        (
            lambda time: time.strftime(
                "%Y%m%d" if time.minute % 2 else "%Y-%m-%dT%H:%M:%S.%f+05:45"
            ),
            timestamp_generator(
                "DATE_STRING",
                "yyyy/MM/dd/HH.mm.SSS",
                input_dateformat="yyyy-MM-dd'T'HH:mm:ss.SSSSSSZ, yyyyMMdd",
                input_timezone="Europe/Berlin",
                output_timezone="Asia/Kolkata",
            ),
        ),
        (
            lambda time: time.strftime("%d.%m.%Y %I:%M"),
            timestamp_generator("MIXED", "yyyy-MM-dd-HH", input_dateformat="dd.MM.yyyy hh:mm"),
        ),
    ],
)
def test_time_folders_are_named_as_by_hudis_generator(db, spark, lake, spell, settings):
    values = [spell(time) for time in random_times(24)]
    recorded = {key: value for key, value in settings.items() if key.startswith(TIME)}
    foreign_empty_table(
        db,
        lake,
        f"n int PRIMARY KEY, x {'text' if isinstance(values[0], str) else 'bigint'}",
        "partition_by = 'x', table_version = 9",
        recorded
        | {
            "hoodie.table.keygenerator.type": "TIMESTAMP",
            WRITE + "partitionpath.urlencode": "false",
        },
    )
    fields = {
        WRITE + "recordkey.field": "n",
        WRITE + "partitionpath.field": "x",
        WRITE + "hive_style_partitioning": "true",
    }
    expected = spark.evaluate(
        "(lambda g: [g.getPartitionPath(g.getDefaultPartitionVal() if v is None else v)"
        " for v in values])"
        f"(jvm.{GENERATORS}TimestampBasedAvroKeyGenerator({java_properties(recorded | fields)}))",
        values=[*values, None],
    )
    with db.transaction():
        db.cursor().executemany("INSERT INTO t (n, x) VALUES (%s, %s)", enumerate([*values, None]))
    assert [
        path for (path,) in db.execute("SELECT _hoodie_partition_path FROM t ORDER BY n")
    ] == expected


def test_floats_are_spelled_as_by_java(db, spark, lake):
    generator = random.Random(2)
    foreign_empty_table(
        db,
        lake,
        "n int, d float8, f real",
        "record_key = 'n'",
        {"hoodie.table.recordkey.fields": "d,f"},
    )
    rows = [
        (
            n,
            f"{generator.randint(-(10**15), 10**15) // 10 ** generator.randint(0, 12)}"
            f"e{generator.randint(-7, 0)}",
            f"{generator.randint(1, 999999)}e{generator.randint(-7, 1)}",
        )
        for n in range(300)
    ]
    with db.transaction():
        db.cursor().executemany("INSERT INTO t (n, d, f) VALUES (%s, %s, %s)", rows)
    view = spark.rows_view(rows, "n int, d string, f string")
    assert db.execute("SELECT _hoodie_record_key FROM t ORDER BY n").fetchall() == spark.sql(
        f"SELECT concat('d:', string(double(d)), ',f:', string(float(f))) FROM {view} ORDER BY n"
    )
    with pytest.raises(psycopg.DataError, match="no certain spelling"):
        db.execute("INSERT INTO t (d, f) VALUES (2e23, 1)")


def odd_pairs():
    generator = random.Random(3)
    alphabet = ["x", "7", ",", ":", "é", "😀", "東"]
    texts = ["".join(generator.choices(alphabet, k=generator.randint(0, 5))) for _ in range(300)]
    # Hudi 1.x never finishes cutting up a key that ends like "a,b:c:d".
    safe = [text for text in texts if not (text.count(":") > 1 and "," in text)]
    return sorted({(a, b) for a, b in zip(safe[::2], safe[1::2], strict=False) if a})


def stored_buckets(db):
    found = db.execute("SELECT _hoodie_record_key, left(_hoodie_file_name, 8)::int FROM t")
    return dict(found.fetchall())


def hudis_buckets(spark, keys, fields):
    identifier = "jvm.org.apache.hudi.index.bucket.BucketIdentifier"
    buckets = spark.evaluate(
        f"[{identifier}.getBucketId(key, fields, 13) for key in keys]", keys=keys, fields=fields
    )
    return dict(zip(keys, buckets, strict=True))


@pytest.mark.parametrize(("key", "hashed"), [("a", "a"), ("a,b", "a,b"), ("a,b,n", "a,b")])
@pytest.mark.parametrize("version", [6, 9])
def test_buckets_are_those_of_hudi(db, spark, old_spark, lake, key, hashed, version):
    """At version 6 a key is refused if the two releases disagree."""
    foreign_empty_table(
        db,
        lake,
        "n int, a text, b text",
        f"record_key = '{key}', table_version = {version}, buckets = 13,"
        f" bucket_columns = '{hashed}'",
        {},
    )
    refused = 0
    with db.transaction():
        for n, (a, b) in enumerate(odd_pairs()):
            try:
                with db.transaction():
                    db.execute(
                        "INSERT INTO t (n, a, b) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                        [n, a, b],
                    )
            except psycopg.errors.FeatureNotSupported:
                refused += 1
    ours = stored_buckets(db)
    assert len(ours) > 30
    assert (refused > 0) == (version == 6)
    assert ours == hudis_buckets(spark, list(ours), hashed)
    if version == 6:
        assert ours == hudis_buckets(old_spark, list(ours), hashed)
