"""Declaring what Spark has written: plain Parquet folders, and keys that a heap would refuse."""

import pytest

from judges import difference


def test_a_partitioned_folder_of_parquet_files(db, spark, lake):
    spark.sql(
        f"""CREATE TABLE plain USING parquet PARTITIONED BY (city, day, hour) LOCATION '{lake}/p'
            AS SELECT id, array(id, NULL) AS ids, named_struct('n', id) AS point,
                      cast(id / 8 AS decimal(9, 3)) AS share,
                      array('a/b=c: 100%', 'x+y z', NULL)[cast(id % 3 AS int)] AS city,
                      date_add(DATE '2024-02-28', cast(id % 2 AS int)) AS day,
                      timestamp_seconds(3600 * (id % 2)) AS hour
               FROM range(12)"""
    )
    db.execute("SET TimeZone = 'UTC'")
    options = f"SERVER hudi OPTIONS (location '{lake}/p', format 'parquet')"
    db.execute(f"CREATE FOREIGN TABLE t () {options}")
    db.execute("ALTER TABLE t ALTER hour TYPE timestamptz")

    assert db.execute("SELECT * FROM t ORDER BY id").fetchall() == spark.sql(
        "SELECT * FROM plain ORDER BY id"
    )


@pytest.mark.parametrize(
    ("key", "primary_key"),
    [("id,part", None), ("nested.id", None), ("id", "PRIMARY KEY (id) DEFERRABLE")],
)
def test_null_nested_and_duplicate_keys(db, spark, lake, key, primary_key):
    options = {
        "hoodie.table.name": "t",
        "hoodie.datasource.write.recordkey.field": key,
        "hoodie.datasource.write.operation": "insert",
    }
    rows = "SELECT id % 3 AS id, nullif(id, 4) AS part, struct(id) AS nested FROM range(6)"
    spark.write(lake, rows, options)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{lake}')")

    keys = db.execute(
        "SELECT max(pg_get_constraintdef(oid)) FROM pg_constraint WHERE conrelid = 't'::regclass"
    )
    assert keys.fetchone() == (primary_key,)
    for where in "true", "part IS NULL", "id = 1":
        found = db.execute(f"SELECT id, part FROM t WHERE {where} GROUP BY id, part")
        assert not difference(spark.read(lake, "id, part", where=where), found)
