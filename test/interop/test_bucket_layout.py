"""Files that are written to an object store have their file names' column behind all the others."""

from pathlib import Path

import pytest

from object_store import BUCKET, KEYS, REGION, running_store


@pytest.mark.parametrize(("engine", "version"), [("spark", 9), ("old_spark", 6)])
def test_spark_reads_a_copy_of_a_table_in_a_bucket(request, db, tmp_path, engine, version):
    spark = request.getfixturevalue(engine)
    with running_store() as store:
        db.execute(
            f"""
            CREATE SERVER store FOREIGN DATA WRAPPER hudi_fdw
                OPTIONS (root 's3://{BUCKET}', endpoint '{store.endpoint}', region '{REGION}');
            CREATE USER MAPPING FOR PUBLIC SERVER store OPTIONS ({KEYS});
            SET hudi_fdw.row_group_rows = 100;
            CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi
                WITH (server = 'store', location = 't', table_version = {version});
            INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i
            """
        )
        db.execute("UPDATE t SET n = -n WHERE id % 300 = 0")
        (path,) = db.execute("SELECT path FROM hudi_files('t')").fetchone()
        for key in store.keys_under(f"{BUCKET}/t"):
            (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / key).write_bytes(store.download(key).read_bytes())

    expected = [(i, -i if i % 300 == 0 else i, Path(path).name) for i in range(1, 1001)]
    query = f"SELECT id, n, _hoodie_file_name FROM {spark.view(tmp_path / BUCKET / 't')}"
    assert sorted(map(tuple, spark.sql(query))) == expected
    spark.set({"spark.sql.files.maxPartitionBytes": "2000", "spark.sql.files.openCostInBytes": "0"})
    assert sorted(map(tuple, spark.sql(query))) == expected
