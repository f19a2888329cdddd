"""partition_by with year, month, day and hour, and the time folders of other engines."""

import psycopg
import pytest

from judges import assert_readers_agree
from samples import assert_expected_rows, set_properties, unzip

FOLDER_FORMATS = {
    "year": 'YYYY/"all"',
    "month": "YYYY/MM",
    "day": "YYYY/MM/DD",
    "hour": "YYYY/MM/DD/HH24",
}


def create(db, lake, columns, options):
    db.execute(f"CREATE TABLE t ({columns}) USING hudi WITH (location = '{lake}/t', {options})")


def stored_paths(db, lake):
    db.execute(
        "CREATE FOREIGN TABLE paths (id int, _hoodie_partition_path text) SERVER hudi"
        f" OPTIONS (location '{lake}/t')"
    )
    return db.execute("SELECT id, _hoodie_partition_path FROM paths ORDER BY id").fetchall()


@pytest.mark.parametrize("grain", FOLDER_FORMATS)
def test_a_table_with_time_folders_behaves_as_a_heap_table(db, lake, grain):
    columns = "id int PRIMARY KEY, city text, seen timestamptz"
    create(db, lake, columns, f"partition_by = 'city, {grain}(seen)'")
    db.execute(f"SET timezone = 'Asia/Kolkata'; CREATE TABLE heap ({columns})")
    for table in ("t", "heap"):
        db.execute(
            f"INSERT INTO {table} SELECT n, 'a%b',"
            " timestamptz '2023-12-31 22:59:59.999999Z' + n * interval '30 minutes 1 microsecond'"
            " FROM generate_series(0, 5) n;"
            f"INSERT INTO {table} VALUES (6, 'c', NULL);"
            f"UPDATE {table} SET seen = seen + interval '40 days' WHERE id = 4"
        )

    assert_readers_agree(db, "t", lake / "t", "heap")
    assert (
        stored_paths(db, lake)
        == db.execute(
            "SELECT id, 'city=' || city || '/seen=' ||"
            " to_char(coalesce(seen, 'epoch') AT TIME ZONE 'UTC', %s) FROM heap ORDER BY id",
            [FOLDER_FORMATS[grain]],
        ).fetchall()
    )
    conditions = ["seen IS NULL", "city = 'a%b'"] + [
        f"seen {operator} '{time}'"
        for operator in ("<", "<=", "=", ">=", ">")
        for time in ("2023-12-31 22:59:59.999999Z", "2024-01-01 00:00:00.000001Z", "2024-02-01Z")
    ]
    for condition in conditions:
        query = f"SELECT id FROM {{}} WHERE {condition} ORDER BY id"
        assert (
            db.execute(query.format("t")).fetchall() == db.execute(query.format("heap")).fetchall()
        )
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_with_partition_scope_a_key_is_unique_in_its_folder(db, lake):
    options = "record_key = 'id', partition_by = 'day(seen)', key_scope = 'partition'"
    create(db, lake, "id int, v text, seen timestamp", options)
    db.execute("INSERT INTO t VALUES (1, 'a', '2024-01-01 10:00'), (1, 'b', '2024-01-02 10:00')")
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("INSERT INTO t VALUES (1, 'c', '2024-01-01 11:00')")
    assert db.execute("SELECT v FROM t WHERE id = 1 AND seen = '2024-01-01 11:00'").fetchall() == []

    db.execute(
        "INSERT INTO t VALUES (1, 'c', '2024-01-01 11:00')"
        " ON CONFLICT (id, seen) DO UPDATE SET v = excluded.v, seen = excluded.seen"
    )
    db.execute("UPDATE t SET seen = '2024-01-02 12:00' WHERE v = 'b'")
    assert db.execute("SELECT v, seen::text FROM t ORDER BY seen").fetchall() == [
        ("c", "2024-01-01 11:00:00"),
        ("b", "2024-01-02 12:00:00"),
    ]


@pytest.mark.parametrize(
    ("partition_by", "cause"),
    [
        ("hour(d)", 'hour of date column "d"'),
        ("day(id)", 'day of column "id"'),
        ("day(a), month(b)", 'month of a second column "b"'),
        ("month(a), month(d)", 'month of a second column "d"'),
        ("year(a), month(a)", '"a"'),
        ("raw", 'binary column "raw"'),
    ],
)
def test_folders_that_hudi_cannot_name_are_refused(db, lake, partition_by, cause):
    columns = "id int PRIMARY KEY, d date, a timestamp, b timestamp, raw bytea"
    with pytest.raises(psycopg.Error, match=cause):
        create(db, lake, columns, f"partition_by = '{partition_by}'")
    assert not (lake / "t" / ".hoodie").exists()


def declare_sample(db, cluster, location):
    cluster.hand_over(location)
    db.execute(
        "CREATE FOREIGN TABLE t () SERVER hudi"
        f" OPTIONS (location '{location}', metadata_table 'drop', meta_columns 'true')"
    )


def test_a_row_joins_the_time_folders_of_a_sample(db, cluster, lake, shared):
    declare_sample(db, cluster, unzip(shared, "cow/v6_timebasedkeygen_nonhivestyle", lake))
    db.execute("INSERT INTO t (id, ts_str) VALUES (77, '2024-05-06T23:08:09.000-0200')")
    found = db.execute("SELECT _hoodie_partition_path FROM t WHERE id = 77")
    assert found.fetchall() == [("2024/05/06/23",)]
    with pytest.raises(psycopg.DataError, match="does not match the table's date format"):
        db.execute("INSERT INTO t (id, ts_str) VALUES (78, 'soon')")
    assert db.execute("SELECT id FROM t WHERE id = 77 AND ts_str = 'soon'").fetchall() == []


@pytest.mark.parametrize(
    "changes",
    [
        {"hoodie.keygen.timebased.output.dateformat": "yyyy-MM-dd"},
        {"hoodie.keygen.timebased.timezone": "Asia/Tokyo"},
        {"hoodie.datasource.write.hive_style_partitioning": "true"},
    ],
)
def test_properties_that_the_stored_rows_belie_refuse_new_rows(db, cluster, lake, shared, changes):
    name = "cow/v6_timebasedkeygen_nonhivestyle"
    location = unzip(shared, name, lake)
    set_properties(location, changes)
    declare_sample(db, cluster, location)
    assert_expected_rows(db, "t", shared, name)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="unlike its properties say"):
        db.execute("INSERT INTO t (id, ts_str) VALUES (77, '2024-05-06T23:08:09.000Z')")
