"""A session keeps footers and properties, for as long as their files stay the same."""

import re
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

# A file is not cached in the second of its last change, or in the next.
SETTLING_SECONDS = 2


def bytes_read_for(session, query):
    def total():
        counters = Path(f"/proc/{session.info.backend_pid}/io").read_text()
        return int(re.search(r"rchar: (\d+)", counters)[1])

    before = total()
    session.execute(query)
    return total() - before


def test_footers_are_read_once_unless_the_file_changes(db, cluster, lake):
    plain = lake / "plain.parquet"
    pq.write_table(pa.table({"n": [1, 2]}), plain, compression="none")
    cluster.hand_over(lake)
    db.execute(
        f"""
        SET hudi_fdw.row_group_rows = 16;
        CREATE TABLE t USING hudi WITH (services = false) AS SELECT generate_series(1, 4000) AS n;
        CREATE FOREIGN TABLE plain () SERVER hudi OPTIONS (format 'parquet', location '{plain}')
        """
    )
    footer = pq.read_metadata(db.execute("SELECT path FROM hudi_files('t')").fetchone()[0])
    count = "SELECT count(*) FROM t"
    time.sleep(SETTLING_SECONDS)

    assert bytes_read_for(db, count) > footer.serialized_size
    assert bytes_read_for(db, count) < footer.serialized_size / 10

    assert db.execute("SELECT count(*) FROM plain WHERE n > 7").fetchone() == (0,)
    size = plain.stat().st_size
    pq.write_table(pa.table({"n": [8, 9]}), plain, compression="none")
    assert plain.stat().st_size == size
    assert db.execute("SELECT count(*) FROM plain WHERE n > 7").fetchone() == (2,)

    db.execute("SET hudi_fdw.cache_size = 0")
    for _ in range(2):
        assert bytes_read_for(db, count) > footer.serialized_size


def test_properties_are_read_anew_when_they_change(db, lake):
    db.execute(f"CREATE TABLE t USING hudi WITH (location = '{lake}/t') AS SELECT 1 AS n")
    time.sleep(SETTLING_SECONDS)
    assert db.execute("TABLE t").fetchall() == [(1,)]

    file = lake / "t/.hoodie/hoodie.properties"
    file.write_text(file.read_text().replace("table.version=6", "table.version=3"))
    with pytest.raises(errors.FeatureNotSupported, match="version 3"):
        db.execute("TABLE t")


def test_a_lookup_reads_a_dictionary_once(db):
    db.execute(
        """
        SET hudi_fdw.row_group_rows = 20000;
        CREATE TABLE t (id int PRIMARY KEY, a text, b text) USING hudi WITH (services = false);
        INSERT INTO t SELECT i, md5((i / 10)::text), md5((-i / 10)::text)
            FROM generate_series(0, 39999) i;
        CREATE TABLE heap AS TABLE t
        """
    )
    dictionary_bytes = 2000 * 32
    lookup = "SELECT a, b FROM {} WHERE id = {}".format
    time.sleep(SETTLING_SECONDS)

    assert bytes_read_for(db, lookup("t", 5)) > dictionary_bytes
    assert bytes_read_for(db, lookup("t", 15000)) < dictionary_bytes / 2
    for key in (5, 15000, 20005, 35000, 15001):
        assert db.execute(lookup("t", key)).fetchall() == db.execute(lookup("heap", key)).fetchall()
