"""Every public sample, read through SQL with inferred columns."""

import shutil
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from arrow_rows import assert_same_rows, column_names
from samples import assert_expected_rows, sample_names, unzip

TABLES = sample_names("hudi-tables", ".zip")
FILES = sample_names("parquet-files", ".parquet")


def assert_base_files_agree(db, table):
    """Where there is no log to merge, every column must be as pyarrow reads the live files."""
    files = db.execute("SELECT kind, path FROM hudi_files(%s)", [table]).fetchall()
    if not files or any(kind == "log" for kind, _ in files):
        return
    parts = [pq.ParquetFile(path).read() for _, path in files]

    # The newest file has the table's schema, which older ones are cast to.
    newest = max(range(len(files)), key=lambda i: files[i][1].rsplit("_", 1)[1])
    schema = pa.schema(field.with_nullable(True) for field in parts[newest].schema)
    assert sorted(column_names(db, table)) == sorted(schema.names)
    parts = [part.select(schema.names).cast(schema) for part in parts]
    assert_same_rows(db, table, pa.concat_tables(parts))


@pytest.mark.parametrize("name", TABLES)
def test_a_sample_table_has_its_rows(db, lake, cluster, shared, name):
    location = unzip(shared, name, lake)
    cluster.hand_over(lake)
    before = set(lake.rglob("*"))

    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{location}')")
    db.execute(
        f"CREATE FOREIGN TABLE f () SERVER hudi OPTIONS (location '{location}', meta_columns 'on')"
    )
    db.execute("ANALYZE t")
    assert_expected_rows(db, "t", shared, name)
    assert_expected_rows(db, "f", shared, name)
    assert column_names(db, "f")[5:] == column_names(db, "t")
    assert_base_files_agree(db, "f")
    assert set(lake.rglob("*")) == before


def test_all_sample_tables_are_imported(db, lake, cluster, shared):
    folders = {name: unzip(shared, name, lake / Path(name).parent) for name in TABLES}
    uses = Counter(folder.name for folder in folders.values())
    cluster.hand_over(lake)
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))

    db.execute(f"IMPORT FOREIGN SCHEMA x FROM SERVER hudi INTO public OPTIONS (location '{lake}')")
    assert notices == []
    assert db.execute("SELECT count(*) FROM pg_foreign_table").fetchone() == (len(TABLES),)
    for name, folder in folders.items():
        table = folder.name if uses[folder.name] == 1 else f"{folder.parent.name}_{folder.name}"
        assert_expected_rows(db, table, shared, name)


@pytest.mark.parametrize("name", FILES)
def test_a_sample_file_reads_as_in_pyarrow(db, lake, cluster, shared, name):
    path = shutil.copy(shared / "parquet-files" / f"{name}.parquet", lake)
    cluster.hand_over(lake)
    expected = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()

    options = f"location '{path}', format 'parquet'"
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS ({options})")
    db.execute("ANALYZE t")
    assert column_names(db, "t") == expected.column_names
    assert db.execute("SELECT count(*) FROM t").fetchone() == (expected.num_rows,)

    # Its last row is in the year 290000, which pyarrow gets wrong.
    if name == "int96_from_spark":
        assert_same_rows(db, "(TABLE t LIMIT 5) t", expected.slice(0, 5))
    else:
        assert_same_rows(db, "t", expected)
