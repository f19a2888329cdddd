"""What SQL leaves on disk must be a Hudi table of version 6, as Spark would have written it."""

import base64
import json
import re
import struct
import zlib
from datetime import UTC, datetime, timedelta

import psycopg
import pyarrow.parquet as pq
import pytest

from judges import live_files, read_with_hudi_rs

META_COLUMNS = [
    "_hoodie_commit_time",
    "_hoodie_commit_seqno",
    "_hoodie_record_key",
    "_hoodie_partition_path",
    "_hoodie_file_name",
]
BASE_FILE = re.compile(
    r"(?P<id>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-\d+)_\d+-\d+-\d+_(?P<instant>\d{17})\.parquet"
)


def read_properties(path):
    lines = [line for line in path.read_text("ascii").splitlines() if not line.startswith("#")]
    pairs = (line.split("=", 1) for line in lines if line)
    return {name: re.sub(r"\\(.)", r"\1", value) for name, value in pairs}


def instants(folder):
    return sorted(path.stem for path in (folder / ".hoodie").glob("*.commit"))


def read_commit(folder, instant):
    return json.loads((folder / ".hoodie" / f"{instant}.commit").read_text())


def write_stats(commit):
    return [stat for stats in commit["partitionToWriteStats"].values() for stat in stats]


def field_names(avro):
    return [field["name"] for field in json.loads(avro)["fields"]]


def stored_rows(db, table="orders"):
    """Each with its file, under `path`."""
    return [
        row | {"path": path}
        for path in live_files(db, table)
        for row in pq.ParquetFile(path).read().to_pylist()
    ]


@pytest.fixture
def orders(db, lake):
    """The folder of a table with one commit: ids 1 to 100, odd ones in eu and even ones in us."""
    folder = lake / "orders"
    db.execute(
        "CREATE TABLE orders (id bigint PRIMARY KEY, region text, total numeric(12,2))"
        f" USING hudi WITH (location = '{folder}', partition_by = 'region', page_rows = 16)"
    )
    db.execute(
        "INSERT INTO orders SELECT id, (ARRAY['us', 'eu'])[id % 2 + 1], id"
        " FROM generate_series(1, 100) id"
    )
    return folder


def test_properties_describe_a_version_6_table(orders):
    properties = read_properties(orders / ".hoodie" / "hoodie.properties")
    expected = {
        "hoodie.table.name": "orders",
        "hoodie.table.type": "COPY_ON_WRITE",
        "hoodie.table.version": "6",
        "hoodie.timeline.layout.version": "1",
        "hoodie.table.recordkey.fields": "id",
        "hoodie.table.partition.fields": "region",
        "hoodie.table.keygenerator.class": "org.apache.hudi.keygen.SimpleKeyGenerator",
        "hoodie.datasource.write.hive_style_partitioning": "true",
    }
    assert {name: properties.get(name) for name in expected} == expected
    full_name = f"{properties.get('hoodie.database.name', '')}.orders"
    assert properties["hoodie.table.checksum"] == str(zlib.crc32(full_name.encode()))
    assert field_names(properties["hoodie.table.create.schema"]) == ["id", "region", "total"]


def test_a_transaction_is_one_instant_with_its_three_files(db, orders):
    with db.transaction():
        db.execute("UPDATE orders SET total = 0 WHERE id = 1")
        db.execute("DELETE FROM orders WHERE id = 2")
    with db.transaction(force_rollback=True):
        db.execute("DELETE FROM orders")
    db.execute("UPDATE orders SET total = 0 WHERE id = -1")

    times = instants(orders)
    assert len(times) == 2
    assert {path.name for path in (orders / ".hoodie").glob("[0-9]*")} == {
        f"{time}.{state}" for time in times for state in ("commit.requested", "inflight", "commit")
    }
    listed = db.execute("SELECT instant, action FROM hudi_timeline('orders') ORDER BY 1")
    assert listed.fetchall() == [(time, "commit") for time in times]
    assert {BASE_FILE.fullmatch(p.name)["instant"] for p in orders.glob("*/*.parquet")} == {*times}


def test_instants_are_in_utc_whatever_the_session_zone(db, orders):
    db.execute("SET timezone = 'Pacific/Kiritimati'")
    db.execute("DELETE FROM orders WHERE id = 1")
    properties = read_properties(orders / ".hoodie" / "hoodie.properties")
    assert properties["hoodie.table.timeline.timezone"] == "UTC"
    written = datetime.strptime(instants(orders)[-1], "%Y%m%d%H%M%S%f").replace(tzinfo=UTC)
    assert abs(datetime.now(UTC) - written) < timedelta(minutes=30)


def test_commit_metadata_describes_the_files_written(db, orders):
    with db.transaction():
        db.execute("UPDATE orders SET total = -1 WHERE id IN (1, 3, 5)")
        db.execute("DELETE FROM orders WHERE id IN (7, 9)")
        db.execute("INSERT INTO orders VALUES (101, 'eu', 0)")
    first, second = instants(orders)
    load, change = read_commit(orders, first), read_commit(orders, second)

    for instant, commit in ((first, load), (second, change)):
        assert field_names(commit["extraMetadata"]["schema"]) == ["id", "region", "total"]
        assert commit["compacted"] is False
        for partition, (stat,) in commit["partitionToWriteStats"].items():
            path = orders / stat["path"]
            assert path.parent == orders / partition == orders / stat["partitionPath"]
            assert BASE_FILE.fullmatch(path.name).group("id", "instant") == (
                stat["fileId"],
                instant,
            )
            assert stat["fileSizeInBytes"] == stat["totalWriteBytes"] == path.stat().st_size
            assert stat["numWrites"] == pq.read_metadata(path).num_rows

    def summary(commit):
        fields = ("partitionPath", "prevCommit", "numInserts", "numUpdateWrites", "numDeletes")
        return sorted(tuple(stat[field] for field in fields) for stat in write_stats(commit))

    assert summary(load) == [("region=eu", "null", 50, 0, 0), ("region=us", "null", 50, 0, 0)]
    assert summary(change) == [("region=eu", first, 1, 3, 2)]
    assert (
        write_stats(change)[0]["fileId"] == load["partitionToWriteStats"]["region=eu"][0]["fileId"]
    )
    assert change["operationType"] == "UPSERT"


def test_truncate_replaces_every_file_group(db, orders):
    groups = db.execute("SELECT partition, file_id FROM hudi_files('orders')").fetchall()
    db.execute("TRUNCATE orders")
    (completed,) = (orders / ".hoodie").glob("*.replacecommit")
    replaced = json.loads(completed.read_text())["partitionToReplaceFileIds"]
    assert replaced == {partition: [file_id] for partition, file_id in groups}
    assert sum(batch.num_rows for batch in read_with_hudi_rs(orders)) == 0


def test_meta_columns_name_each_rows_commit_key_and_file(db, orders):
    db.execute("UPDATE orders SET region = 'jp' WHERE id = 1")
    db.execute("UPDATE orders SET id = 1000 WHERE id = 2")
    rows = stored_rows(db)
    assert len({row["_hoodie_commit_seqno"] for row in rows}) == len(rows) == 100
    for row in rows:
        assert list(row)[:5] == META_COLUMNS
        assert row["_hoodie_commit_time"] in instants(orders)
        assert re.fullmatch(rf"{row['_hoodie_commit_time']}_\d+_\d+", row["_hoodie_commit_seqno"])
        assert row["_hoodie_record_key"] == str(row["id"])
        assert row["_hoodie_partition_path"] == f"region={row['region']}"
        assert row["path"] == orders / row["_hoodie_partition_path"] / row["_hoodie_file_name"]


@pytest.mark.parametrize("splice", ["on", "off"])
def test_untouched_rows_keep_their_commit_time_and_seqno(db, orders, splice):
    def stamps():
        rows = stored_rows(db)
        return {r["id"]: (r["_hoodie_commit_time"], r["_hoodie_commit_seqno"]) for r in rows}

    before = stamps()
    db.execute(f"SET hudi_fdw.splice = {splice}")
    with db.transaction():
        db.execute("UPDATE orders SET total = -1 WHERE id IN (3, 40)")
        db.execute("DELETE FROM orders WHERE id = 5")
        db.execute("INSERT INTO orders VALUES (101, 'eu', 0)")
    after = stamps()
    changed = {key: stamp[0] for key, stamp in after.items() if stamp != before.get(key)}
    assert changed == dict.fromkeys([3, 40, 101], instants(orders)[-1])


@pytest.mark.parametrize(
    ("columns", "values", "record_key"),
    [
        ("a int", "-4", "-4"),
        ("a text", "'é, x:y'", "é, x:y"),
        ("a boolean", "true", "true"),
        ("a numeric(9,2)", "12.5", "12.50"),
        ("a date", "'2024-01-15'", "2024-01-15"),
        ("a timestamptz", "'1970-01-01 01:00:01.5+01'", "1500000"),
        ("a uuid", f"'{'AB' * 16}'", "abababab-abab-abab-abab-abababababab"),
        ("a int, b text", "2, 'Bob'", "a:2,b:Bob"),
        ("a int, b text", "2, ''", "a:2,b:__empty__"),
    ],
)
def test_record_keys_are_spelled_as_hudi_spells_them(db, columns, values, record_key):
    key = "a, b" if " b " in columns else "a"
    db.execute(f"CREATE TABLE t ({columns}, PRIMARY KEY ({key})) USING hudi")
    db.execute(f"INSERT INTO t VALUES ({values})")
    assert [row["_hoodie_record_key"] for row in stored_rows(db, "t")] == [record_key]


def test_a_keyless_table_generates_distinct_record_keys(db):
    db.execute("CREATE TABLE t (a int) USING hudi")
    for _ in range(2):
        db.execute("INSERT INTO t VALUES (1), (1), (1)")
    rows = stored_rows(db, "t")
    assert len({row["_hoodie_record_key"] for row in rows}) == 6
    for row in rows:
        assert re.fullmatch(rf"{row['_hoodie_commit_time']}_\d+_\d+", row["_hoodie_record_key"])


@pytest.mark.parametrize(
    ("partition_by", "generator", "partition", "depth"),
    [
        (None, "Nonpartitioned", "", 0),
        ("day", "Simple", "day=2024-01-15", 1),
        ("region", "Simple", "region=__HIVE_DEFAULT_PARTITION__", 1),
        ("day, shard", "Complex", "day=2024-01-15/shard=7", 2),
    ],
)
def test_partition_folders_carry_their_metadata(
    db, lake, partition_by, generator, partition, depth
):
    folder = lake / "t"
    option = f", partition_by = '{partition_by}'" if partition_by else ""
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, day date, shard int, region text)"
        f" USING hudi WITH (location = '{folder}'{option})"
    )
    for key in (1, 2):
        db.execute(f"INSERT INTO t VALUES ({key}, '2024-01-15', 7, NULL)")

    assert [path.parent for path in live_files(db, "t")] == [folder / partition]
    assert read_properties(folder / partition / ".hoodie_partition_metadata") == {
        "commitTime": instants(folder)[0],
        "partitionDepth": str(depth),
    }
    properties = read_properties(folder / ".hoodie" / "hoodie.properties")
    assert properties["hoodie.table.keygenerator.class"].endswith(f".{generator}KeyGenerator")


@pytest.mark.parametrize("type_name", ["timestamp", "timestamptz"])
def test_a_timestamp_cannot_name_a_partition(db, lake, type_name):
    """Spark reads such a column as NULL, or not at all."""
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='by timestamp column "seen"'):
        db.execute(
            f"CREATE TABLE t (id int PRIMARY KEY, day date, seen {type_name})"
            f" USING hudi WITH (location = '{lake}/t', partition_by = 'day, seen')"
        )
    assert list(lake.iterdir()) == []


def test_footers_carry_hudis_keys_after_a_splice(db, orders):
    db.execute("INSERT INTO orders VALUES (-5, 'eu', 0), (999, 'eu', 0)")
    for path in live_files(db, "orders"):
        file = pq.ParquetFile(path)
        footer = {name.decode(): value.decode() for name, value in file.metadata.metadata.items()}
        keys = file.read()["_hoodie_record_key"].to_pylist()
        assert footer["hoodie_min_record_key"] == min(keys)
        assert footer["hoodie_max_record_key"] == max(keys)
        assert field_names(footer["parquet.avro.schema"]) == file.schema.names
        assert re.fullmatch(
            r"hudi_fdw version \d+\.\d+\.\d+ \(build \w+\)", file.metadata.created_by
        )

        assert footer["hoodie_bloom_filter_type_code"] == "DYNAMIC_V0"
        bloom = base64.b64decode(footer["org.apache.hudi.bloomfilter"], validate=True)
        version, _, hash_type, bits, _, _, rows = struct.unpack_from(">iibiiii", bloom)
        assert (version, hash_type) == (-1, 1)
        assert len(bloom) == 25 + rows * (13 + (bits + 7) // 8)


def test_inserts_fill_small_file_groups_before_opening_new_ones(db):
    def rows_by_group():
        return dict(db.execute("SELECT file_id, rows FROM hudi_files('t')"))

    def insert(first, last):
        db.execute(f"INSERT INTO t SELECT i, md5(i::text) FROM generate_series({first}, {last}) i")

    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v text) USING hudi WITH (max_file_size='256kB')"
    )
    for start in range(0, 50, 10):
        insert(start, start + 9)
    ((first_group, rows),) = rows_by_group().items()
    assert rows == 50

    insert(50, 29_999)
    groups = rows_by_group()
    assert groups[first_group] > 1000
    assert len(groups) > 2
    assert max(path.stat().st_size for path in live_files(db, "t")) < 1.5 * 256 * 1024

    db.execute("DELETE FROM t WHERE id % 10 <> 0")
    insert(30_000, 30_999)
    assert rows_by_group().keys() == groups.keys()


def test_new_and_spliced_files_tell_spark_their_calendar(db):
    """Without this, Spark refuses dates before 1582 and timestamps before 1900."""
    db.execute("CREATE TABLE t (id int PRIMARY KEY, day date) USING hudi")
    for key in (1, 2):
        db.execute(f"INSERT INTO t VALUES ({key}, '1500-01-01')")
        (path,) = live_files(db, "t")
        footer = pq.read_metadata(path).metadata
        assert footer[b"org.apache.spark.version"] >= b"3.0.0"
        assert b"org.apache.spark.legacyDateTime" not in footer


@pytest.fixture
def visits(db, lake):
    """The folder of a table with two commits, and a wall time that Los Angeles skipped."""
    folder = lake / "visits"
    db.execute(
        "CREATE TABLE visits (id int PRIMARY KEY, region text, seen timestamp)"
        f" USING hudi WITH (location = '{folder}', partition_by = 'region')"
    )
    db.execute("SET timezone = 'America/Los_Angeles'")
    db.execute("INSERT INTO visits VALUES (1, 'eu', '2024-03-10 02:30:00.123456'), (2, 'us', NULL)")
    db.execute("DELETE FROM visits WHERE id = 2")
    return folder


def test_a_timestamp_is_a_wall_time_for_every_reader(db, visits):
    def stored_type(avro):
        return json.loads(avro)["fields"][-1]["type"]

    local = ["null", {"type": "long", "logicalType": "local-timestamp-micros"}]
    properties = read_properties(visits / ".hoodie" / "hoodie.properties")
    assert stored_type(properties["hoodie.table.create.schema"]) == local
    for path in live_files(db, "visits"):
        assert stored_type(pq.read_metadata(path).metadata[b"parquet.avro.schema"]) == local

    seen = [value for batch in read_with_hudi_rs(visits) for value in batch["seen"].to_pylist()]
    assert [value.isoformat() for value in seen] == ["2024-03-10T02:30:00.123456"]


def test_commits_record_a_schema_that_the_properties_do_not_have(connect, visits):
    """Archiving removes the commit that changed the schema, so later ones must repeat it."""
    last = instants(visits)[-1]
    commit = read_commit(visits, last)
    properties = read_properties(visits / ".hoodie" / "hoodie.properties")
    schema = json.loads(properties["hoodie.table.create.schema"])
    schema["fields"].append({"name": "added", "type": ["null", "int"], "default": None})
    commit |= {"partitionToWriteStats": {}, "extraMetadata": {"schema": json.dumps(schema)}}
    (visits / ".hoodie" / f"{int(last) + 1}.commit").write_text(json.dumps(commit))

    connect().execute("INSERT INTO visits VALUES (3, 'jp', NULL)")
    recorded = read_commit(visits, instants(visits)[-1])["extraMetadata"]["schema"]
    assert json.loads(recorded) == schema
