"""Tables with format 'parquet': a file, or a folder of files that need not be alike."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from arrow_rows import assert_same_rows, column_names


@pytest.fixture
def write(lake, cluster):
    """write("a/b.parquet", x=[1]) makes a file in the lake."""

    def write_file(name, table=None, **columns):
        (lake / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns) if table is None else table, lake / name)
        cluster.hand_over(lake)

    return write_file


def declare(db, location, columns="", name="t"):
    db.execute(
        f"CREATE FOREIGN TABLE {name} ({columns}) SERVER hudi"
        f" OPTIONS (location '{location}', format 'parquet')"
    )


def types_of(db):
    query = (
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
        " WHERE attrelid = 't'::regclass AND attnum > 0"
    )
    return dict(db.execute(query).fetchall())


def rows(db, query="SELECT * FROM t ORDER BY 1"):
    return db.execute(query).fetchall()


def test_a_folder_is_read_whole_but_for_hidden_names(db, lake, write):
    write("a.parquet", id=[1])
    write("deep/er/part-0", id=[2, 3])
    write("no_rows.parquet", id=pa.array([], pa.int64()))
    for hidden in ".a.parquet", "_temporary/0/a.parquet", ".staging/a.parquet", "_metadata":
        write(hidden, id=[99])
    (lake / "no_bytes.parquet").touch()
    (lake / "nothing").mkdir()
    declare(db, lake)
    assert rows(db) == [(1,), (2,), (3,)]

    db.execute("PREPARE total AS SELECT sum(id) FROM t")
    assert rows(db, "EXECUTE total") == [(6,)]
    write("later.parquet", id=[4])
    (lake / "a.parquet").unlink()
    assert rows(db, "EXECUTE total") == [(9,)]


def test_a_thousand_files(db, lake, cluster):
    table = pa.table({"id": range(3000), "part": [i % 1000 for i in range(3000)]})
    pq.write_to_dataset(table, lake, ["part"])
    cluster.hand_over(lake)
    declare(db, lake)
    db.execute("ANALYZE t")

    assert_same_rows(db, "t", table)
    assert rows(db, "SELECT id FROM t WHERE part = 7 ORDER BY 1") == [(7,), (1007,), (2007,)]
    assert rows(db, "SELECT reltuples FROM pg_class WHERE relname = 't'") == [(3000,)]


def test_files_are_merged_by_name_and_widened(db, lake, write):
    first = pa.table(
        {
            "id": pa.array([1], pa.int32()),
            "ratio": pa.array([0.5], pa.float32()),
            "price": pa.array([Decimal("123.4")], pa.decimal128(4, 1)),
            "at": pa.array([datetime(2024, 1, 1, 0, 0, 0, 1000)], pa.timestamp("ms")),
            "tags": pa.array([[1, None]], pa.list_(pa.int16())),
            "point": [{"x": 1}],
            "unknown": [None],
            "old": ["o"],
        }
    )
    second = pa.table(
        {
            "new": [True],
            "unknown": [date(2024, 2, 29)],
            "point": [{"y": "up", "x": 2}],
            "tags": [[2**40]],
            "at": [datetime(2024, 1, 1, 0, 0, 0, 7)],
            "price": pa.array([Decimal("0.125")], pa.decimal128(3, 3)),
            "ratio": [0.1],
            "id": [2**40],
        }
    )
    write("1.parquet", first)
    write("2.parquet", second)
    declare(db, lake)

    assert types_of(db) == {
        "id": "bigint",
        "ratio": "double precision",
        "price": "numeric(6,3)",
        "at": "timestamp without time zone",
        "tags": "bigint[]",
        "point": "jsonb",
        "unknown": "date",
        "old": "text",
        "new": "boolean",
    }
    assert_same_rows(db, "t", pa.concat_tables([first, second], promote_options="permissive"))
    assert rows(db, "SELECT id FROM t WHERE old IS NULL AND price < 1") == [(2**40,)]


def test_a_column_without_one_type_is_named_and_can_be_left_out(db, lake, write):
    write("1.parquet", id=[1], v=[True])
    declare(db, lake, name="early")
    write("2.parquet", id=[2], v=[1.5])

    for refused in lambda: declare(db, lake), lambda: db.execute("TABLE early"):
        with pytest.raises(errors.DatatypeMismatch, match=r'(?s)"v".*1.parquet.*2.parquet'):
            refused()
    declare(db, lake, "id bigint")
    assert rows(db) == [(1,), (2,)]


def test_hive_folders_become_columns(db, lake, cluster):
    table = pa.table(
        {
            "id": [1, 2, 3],
            "day": [date(2024, 2, 29), None, date(1969, 12, 31)],
            "_city": ["São Paulo/100% a=b", "7", None],
            "n": [-5, 2**40, 0],
        }
    )
    partitioning = ds.partitioning(table.schema.remove(0), flavor="hive")
    ds.write_dataset(table, lake / "x=1", format="parquet", partitioning=partitioning)
    cluster.hand_over(lake)
    declare(db, lake / "x=1")

    assert types_of(db) == {"id": "bigint", "day": "date", "_city": "text", "n": "bigint"}
    assert_same_rows(db, "t", table)
    assert rows(db, "SELECT id FROM t WHERE day IS NULL") == [(2,)]
    assert rows(db, "SELECT id FROM t WHERE day < '2000-01-01' AND n = 0") == [(3,)]


def test_a_folder_value_takes_its_declared_type(db, lake, write):
    write("month=01/at=2024-01-02 03%3A04%3A05/a.parquet", id=[1])
    write("month=12/a.parquet", id=[2])
    write("month=99/a.parquet", id=[3], month=pa.array([None], pa.int16()))
    write("a.parquet", id=[4])
    declare(db, lake, "id int, month int, at timestamp")
    at = datetime(2024, 1, 2, 3, 4, 5)
    assert rows(db) == [(1, 1, at), (2, 12, None), (3, None, None), (4, None, None)]

    write("month=may/a.parquet", id=[5])
    with pytest.raises(errors.InvalidTextRepresentation, match='folder "month=may"'):
        rows(db)


def test_a_folder_value_keeps_its_zeros_unless_declared_a_number(db, lake, write):
    write("zip=01234/a.parquet", id=[1])
    write("zip=56789/a.parquet", id=[2])
    declare(db, lake)
    assert rows(db) == [(1, "01234"), (2, "56789")]


def test_any_column_name(db, lake, write):
    names = ["a", "A", "two words.or-more", 'é"', "xmin", "", "n" * 70, "_hoodie_record_key"]
    write("a.parquet", pa.table([[i] for i in range(len(names))], names))
    write("b.parquet", A=[100])
    declare(db, lake)

    assert column_names(db, "t") == [*names[:4], "xmin_", "_", "n" * 63, names[-1]]
    assert rows(db) == [tuple(range(8)), (None, 100, *[None] * 6)]


def test_columns_that_cannot_be_told_apart(db, lake, write):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    write("one/a.parquet", xmin=[1], xmin_=[2])
    write("two/a.parquet", pa.table([[1], [2]], ["v", "v"]))

    declare(db, lake / "one")
    assert rows(db) == [(2,)]
    assert notices == [
        'leaving out column "xmin", since it would share the name "xmin_" with another'
    ]
    with pytest.raises(errors.DatatypeMismatch, match="two columns of that name"):
        declare(db, lake / "two", name="bad")


def test_a_mistaken_column_never_reads_as_nulls(db, lake, write):
    write("a.parquet", Id=[1])
    for column in "idd int", "_hoodie_record_key text":
        with pytest.raises(errors.UndefinedColumn):
            declare(db, lake, column)
    with pytest.raises(errors.DatatypeMismatch):
        declare(db, lake, "id date")
    with pytest.raises(errors.CheckViolation):
        declare(db, lake, "id int CHECK (id > 1)")
    declare(db, lake, "id int")
    assert rows(db) == [(1,)]


def test_an_empty_folder_needs_a_column_list(db, lake, write):
    with pytest.raises(errors.InvalidTableDefinition, match="no Parquet file"):
        declare(db, lake)
    with pytest.raises(errors.UndefinedFile, match="does not exist"):
        declare(db, lake / "missing", "id int")
    with pytest.raises(errors.FdwOptionNameNotFound, match="location"):
        db.execute("CREATE FOREIGN TABLE t (id int) SERVER hudi OPTIONS (format 'parquet')")
    declare(db, lake, "id int, tags text[]")
    db.execute("ANALYZE t")
    assert rows(db) == []
    assert list(lake.iterdir()) == []

    write("a.parquet", id=[1], tags=[["x"]])
    assert rows(db) == [(1, ["x"])]


def test_what_is_not_plain_parquet_is_refused(db, lake, write):
    write("mixed/a.parquet", id=[1])
    (lake / "mixed" / "notes.txt").write_text("not a Parquet file at all")
    with pytest.raises(errors.DataCorrupted, match=r"notes\.txt"):
        declare(db, lake / "mixed")

    db.execute(f"CREATE TABLE h USING hudi WITH (location = '{lake}/all/h') AS SELECT 1 AS id")
    with pytest.raises(errors.WrongObjectType, match="holds a Hudi table"):
        declare(db, lake / "all")

    write("loop/a.parquet", id=[1])
    (lake / "loop" / "again").symlink_to(lake / "loop")
    with pytest.raises(errors.ProgramLimitExceeded, match="symbolic links"):
        declare(db, lake / "loop")


@pytest.mark.parametrize("using_hudi", [False, True])
def test_the_files_are_never_changed(db, lake, write, using_hudi):
    write("a.parquet", id=[1])
    before = {path: path.read_bytes() for path in lake.iterdir()}
    options = f"USING hudi WITH (location = '{lake}', format = 'parquet')"
    if using_hudi:
        db.execute(f"CREATE TABLE t () {options}")
    else:
        declare(db, lake)

    for statement in (
        "INSERT INTO t VALUES (2)",
        "INSERT INTO t VALUES (2) ON CONFLICT DO NOTHING",
        "INSERT INTO t VALUES (2) ON CONFLICT (id) DO UPDATE SET id = 3",
        "COPY t FROM PROGRAM 'echo 2'",
        "UPDATE t SET id = 2",
        "DELETE FROM t",
        "MERGE INTO t USING (SELECT 1) s ON true WHEN MATCHED THEN DELETE",
        "TRUNCATE t",
        "ALTER TABLE t RESET (format)",
        f"CREATE TABLE u {options} AS SELECT 1 AS id",
    ):
        with pytest.raises(errors.FeatureNotSupported):
            db.execute(statement)
    for call in "SELECT hudi_files", "SELECT hudi_check", "CALL hudi_reindex":
        with pytest.raises(errors.WrongObjectType, match="plain Parquet files"):
            db.execute(f"{call}('t')")
    db.execute("VACUUM ANALYZE t")
    db.execute("CREATE TABLE loaded USING hudi AS TABLE t")
    assert rows(db) == rows(db, "TABLE loaded") == [(1,)]
    db.execute("DROP TABLE t" if using_hudi else "DROP FOREIGN TABLE t")
    assert {path: path.read_bytes() for path in lake.iterdir()} == before


def test_a_declaration_follows_its_files(db, lake, write):
    write("a.parquet", id=[1], old=[True], v=[1])
    declare(db, lake)
    write("a.parquet", id=[1], new=["n"], v=["one"])

    db.execute("ALTER TABLE t DROP old, ALTER v TYPE text, ADD new text")
    assert rows(db) == [(1, "one", "n")]
    with pytest.raises(errors.UndefinedColumn):
        db.execute("ALTER TABLE t ADD absent int")
    assert [path.name for path in lake.iterdir()] == ["a.parquet"]
