"""Spark reads a mirror, whatever has happened to its source."""

import pytest

from mirroring import column_names


@pytest.mark.parametrize(("engine", "version"), [("old_spark", 6), ("spark", 6), ("spark", 9)])
def test_spark_reads_what_the_source_has(link, request, engine, version):
    spark = request.getfixturevalue(engine)
    folder = link.cluster.new_folder()
    location = folder / "t"
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n bigint, body text, spare int);"
        "INSERT INTO t SELECT k, k, (SELECT string_agg(md5(k::text || i), '')"
        " FROM generate_series(1, 200) AS i), k FROM generate_series(1, 50) AS k"
    )
    link.mirror("t", location=str(folder if link.is_remote else location), table_version=version)
    for statement in [
        "UPDATE t SET n = -n WHERE id % 3 = 0; UPDATE t SET id = id + 100 WHERE id < 5;"
        "DELETE FROM t WHERE id % 7 = 0; INSERT INTO t VALUES (7, 0, 'again')",
        "ALTER TABLE t ADD extra text DEFAULT 'old', DROP spare;"
        "UPDATE t SET extra = 'new' WHERE id > 40",
        "TRUNCATE t; INSERT INTO t VALUES (1, 1, 'one'), (2, 2, 'two'); UPDATE t SET n = 5",
        None,
    ]:
        if statement is None:
            link.call("pause")
            link.source.execute("ALTER TABLE t ALTER body TYPE int USING length(body)")
            link.call("resync")
        else:
            link.source.execute(statement)
        link.assert_equal()
        columns = ", ".join(column_names(link.source, "t"))
        expected = sorted(link.source.execute(f"SELECT {columns} FROM t"))
        assert sorted(spark.read(location, columns)) == expected
