"""hudi_erase on tables that Spark has written, and goes on writing."""

import pytest

from traces import Marks, traces

SCHEMA = "id string, v string, ts long, city string"
CHECKPOINT = "deltastreamer.checkpoint.key"


@pytest.mark.parametrize(
    ("engine", "version", "kind"),
    [
        ("old_spark", 6, "MERGE_ON_READ"),
        ("spark", 8, "COPY_ON_WRITE"),
        ("spark", 9, "MERGE_ON_READ"),
    ],
)
def test_sparks_table_is_erased_and_stays_sparks(db, lake, request, engine, version, kind):
    spark = request.getfixturevalue(engine)
    location = lake / "t"
    has_metadata_table = kind == "COPY_ON_WRITE"
    options = {
        "hoodie.table.name": "t",
        "hoodie.datasource.write.table.type": kind,
        "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.partitionpath.field": "city",
        "hoodie.datasource.write.precombine.field": "ts",
        "hoodie.write.table.version": version,
        "hoodie.write.auto.upgrade": False,
        "hoodie.index.type": "BLOOM",
        "hoodie.metadata.enable": has_metadata_table,
        "hoodie.table.cdc.enabled": has_metadata_table,
    }

    def write(rows, **more):
        spark.write(location, rows, options | more, schema=SCHEMA)

    def assert_both_read(rows):
        assert sorted(spark.read(location, "id, v, ts, city", options)) == rows
        assert sorted(db.execute("SELECT id, v, ts, city FROM t")) == rows

    keys = [f"SECRET key {i}" for i in range(20)]
    marks = Marks(texts=["SECRET"], record_keys=keys)
    doomed = [(key, "SECRET value", 1, "a") for key in keys] + [("far", "", 1, "SECRET_city")]
    write([("one", "SECRET old", 1, "a"), ("two", "kept", 1, "b"), *doomed])
    write(
        [("one", "new", 2, "a")],
        **{
            "hoodie.datasource.write.commitmeta.key.prefix": "deltastreamer",
            CHECKPOINT: "offset 7",
        },
    )
    write(doomed, **{"hoodie.datasource.write.operation": "delete"})
    db.execute(
        "CREATE FOREIGN TABLE t () SERVER hudi"
        f" OPTIONS (location '{location}', metadata_table 'drop')"
    )
    stamps = sorted(spark.read(location, "id, _hoodie_commit_time", options))
    assert set(traces(location, marks)) >= {"name", "page", "timeline", "Hudi's filter"}

    db.execute("CALL hudi_erase('t')")
    assert traces(location, marks) == {}
    assert traces(location, Marks(texts=["offset 7"])).keys() == {"timeline"}
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert sorted(spark.read(location, "id, _hoodie_commit_time", options)) == stamps
    assert_both_read([("one", "new", 2, "a"), ("two", "kept", 1, "b")])

    # The second call keeps the files of the first, which are then older than the timeline.
    db.execute("CALL hudi_erase('t')")
    write([("two", "spark", 2, "b"), ("three", "spark", 1, "c")])
    assert_both_read([("one", "new", 2, "a"), ("three", "spark", 1, "c"), ("two", "spark", 2, "b")])
