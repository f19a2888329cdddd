"""A column may be declared with any type that can read what is stored."""

import datetime as dt
import json
from decimal import Decimal

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from judges import live_files
from type_cases import BOLT_TEXT, TYPES


@pytest.fixture
def over(db, lake):
    """Makes tables `first` and `second`, which declare one stored column with different types."""
    db.execute(TYPES)
    db.execute("CREATE TYPE sku_only AS (sku text)")
    db.execute('CREATE TYPE shuffled AS (mood text, "SKU" varchar(9), tags jsonb, price numeric)')
    db.execute("CREATE TYPE heavier AS (sku text, weight int)")
    db.execute("CREATE DOMAIN present AS int NOT NULL")
    db.execute(
        "CREATE TYPE every AS (b bool, i int, l int8, f real, d float8, n numeric(4,2), s text,"
        " y bytea, day date, wall timestamp, at timestamptz, list int[])"
    )

    def declare(first, second, value=None, key=""):
        options = f"USING hudi WITH (location = '{lake}/{len(list(lake.iterdir()))}')"
        db.execute("DROP TABLE IF EXISTS first, second")
        db.execute(f"CREATE TABLE first (v {first} {key}) {options}")
        db.execute("INSERT INTO first VALUES (%s)", [value])
        db.execute(f"CREATE TABLE second (v {second} {key}) {options}")

    return declare


def texts(db, table, where="true"):
    return [text for (text,) in db.execute(f"SELECT v::text FROM {table} WHERE {where}")]


def refusal(db, statement, *parameters):
    with pytest.raises(psycopg.Error, match=r'column "v[.\w]*" of Hudi table "second"') as caught:
        db.execute(statement, parameters)
    return caught.value.sqlstate


# Stored by a type and value, and read as another type and value.
READINGS = [
    ("int", "-7", "bigint", "-7"),
    ("bigint", "-7", "smallint", "-7"),
    ("bigint", "-7", "integer", "-7"),
    ("bigint", "-9223372036854775808", "numeric", "-9223372036854775808"),
    ("int", "7", "numeric(5,2)", "7.00"),
    ("real", "0.1", "float8", "0.10000000149011612"),
    ("numeric(5,2)", "1.5", "numeric", "1.50"),
    ("numeric(5,2)", "1.5", "numeric(9,1)", "1.5"),
    ("bytea", "\\xc3a9", "text", "é"),
    ("text", "é", "bytea", "\\xc3a9"),
    ("bytea", "\\x" + "ab" * 16, "uuid", "abababab-abab-abab-abab-abababababab"),
    ("text", "a  ", "char(2)", "a"),
    ("text", "10.0.0.1/32", "inet", "10.0.0.1/32"),
    ("text", "9:00", "time", "09:00:00"),
    ("text", "[0:1]={1,2}", "int[]", "[0:1]={1,2}"),
    ("int[]", "{1,NULL}", "bigint[]", "{1,NULL}"),
    ("int[][]", "{{1},{2}}", "jsonb", "[[1], [2]]"),
    ("int[][]", "{{1},{2}}", "jsonb[]", "{[1],[2]}"),
    ("item", BOLT_TEXT, "shuffled", '(sad,bolt,"[""a"", ""b""]",1.50)'),
]


def test_other_types_read_find_and_write_the_same_values(db, over):
    for first, value, second, text in READINGS:
        over(first, second, value)
        assert texts(db, "second") == [text], second
        assert texts(db, "second", f"v = '{text}'::{second}") == [text], second

        db.execute("INSERT INTO second TABLE second")
        assert texts(db, "second") == [text, text], second


UNREADABLE = [
    ("bigint", "2147483648", "integer", "22003"),
    ("bigint", "-1", "oid", "22003"),
    ("numeric(5,2)", "1.25", "numeric(5,1)", "22003"),
    ("int", "1000", "numeric(3,0)", "22003"),
    ("bytea", "\\xff", "text", "22021"),
    ("bytea", "\\xff", "uuid", "22P03"),
    ("text", "abc", "char(2)", "22001"),
    ("text", "n" * 64, "name", "22P02"),
    ("text", "ab", '"char"', "22P02"),
    ("text", "glad", "mood", "22P02"),
    ("time", "1:00:00.5", "time(0)", "22008"),
    ("interval", "1 day 1 hour", "interval day", "22008"),
    ("int", "0", "positive", "23514"),
    ("int", None, "present", "23502"),
    ("int[]", "{1,0}", "positive[]", "23514"),
    ("int[]", "{NULL}", "present[]", "23502"),
    ("int[]", "{1}", "pair", "23514"),
    ("item", "(a,0,,)", "priced", "23514"),
    ("pair[]", '{"{1,2}",NULL}', "int[]", "2202E"),
]


def test_a_stored_value_is_never_bent_to_fit(db, over):
    for first, value, second, sqlstate in UNREADABLE:
        over(first, second, value)
        assert refusal(db, "TABLE second") == sqlstate, second


def test_a_key_is_read_only_in_the_spelling_that_lookups_use(db, over):
    for second, value in [("char(3)", "a "), ("inet", "10.0.0.1/32"), ("numeric(50,1)", "1")]:
        with pytest.raises(psycopg.errors.InvalidTextRepresentation, match='column "v"'):
            over("text", second, value, "PRIMARY KEY")
            db.execute("TABLE second")


UNWRITABLE = [
    ("int", "bigint", "2147483648", "22003"),
    ("int", "numeric", "1.5", "22003"),
    ("bigint", "numeric", "9223372036854775808", "22003"),
    ("real", "float8", "0.1", "22003"),
    ("numeric(5,2)", "numeric", "1.005", "22003"),
    ("numeric(5,2)", "numeric(9,2)", "1000", "22003"),
    ("text", "bytea", "\\x00ff", "22021"),
    ("item", "sku_only", "(a)", "42804"),
    ("int[]", "jsonb", "{}", "22023"),
    ("int[]", "jsonb", "null", "22023"),
    ("int[]", "jsonb", '["1"]', "22023"),
    ("int[]", "jsonb", "[[1]]", "22023"),
    ("int[]", "jsonb", "[1.5]", "22P02"),
    ("int[]", "jsonb", "[2147483648]", "22003"),
    ("every", "jsonb", "[]", "22023"),
    ("every", "jsonb", '{"i": 1, "extra": 2}', "22023"),
    ("every", "jsonb", '{"s": 1}', "22023"),
    ("every", "jsonb", '{"d": "one"}', "22023"),
    ("every", "jsonb", '{"n": 0.001}', "22003"),
    ("every", "jsonb", '{"day": "soon"}', "22007"),
]


def test_a_new_value_is_never_bent_to_fit(db, over):
    for first, second, value, sqlstate in UNWRITABLE:
        over(first, second)
        assert refusal(db, "INSERT INTO second VALUES (%s)", value) == sqlstate, (second, value)


def test_types_that_cannot_read_the_stored_one(over):
    for first, second in [
        ("float8", "real"),
        ("text", "int"),
        ("timestamp", "timestamptz"),
        ("int", "int[]"),
        ("int[]", "text"),
        ("int[]", "date[]"),
        ("item", "heavier"),
    ]:
        with pytest.raises(psycopg.errors.DatatypeMismatch, match="but is stored as"):
            over(first, second)


def test_jsonb_is_what_to_jsonb_gives_and_can_be_written_back(db, over):
    over(
        "every",
        "jsonb",
        r'(t,-1,9223372036854775807,NaN,0.30000000000000004,1.5,"é""","\\x00ff","0044-03-15 BC",'
        r'"2024-01-02 03:04:05.000006","2024-01-02 03:04:05+05:45","{1,NULL}")',
    )
    db.execute("INSERT INTO first VALUES ('(,,,1e-45,-Infinity,,,,,,,{})'), (NULL)")
    db.execute("SET TimeZone = 'UTC'")
    expected = [text for (text,) in db.execute("SELECT to_jsonb(v)::text FROM first")]
    db.execute("SET TimeZone = 'Asia/Tokyo'; SET bytea_output = escape; SET extra_float_digits = 0")
    assert texts(db, "second") == expected

    db.execute("RESET ALL")
    before = texts(db, "first")
    db.execute("INSERT INTO second TABLE second")
    db.execute("""INSERT INTO second VALUES ('{"i": 2.0}')""")
    assert texts(db, "first") == [*before, *before, "(,2,,,,,,,,,,)"]


def declare_avro_type(db, location, avro, declared):
    """Declares `second` over an empty table whose Avro schema has this type."""
    options = f"USING hudi WITH (location = '{location}')"
    db.execute(f"DROP TABLE IF EXISTS second; CREATE TABLE first (v int) {options}")
    db.execute("DROP TABLE first")
    path = location / ".hoodie" / "hoodie.properties"
    path.write_text(path.read_text().replace('"int"', json.dumps(avro)))
    db.execute(f"CREATE TABLE second (v {declared}) {options}")


def test_times_that_are_stored_in_other_units(db, lake):
    wall = dt.datetime(1969, 12, 31, 23, 59, 59, 999000)
    for base, logical, declared, value, arrow_type in [
        ("long", "local-timestamp-millis", "timestamp", wall, pa.timestamp("ms")),
        ("int", "time-millis", "time", wall.time(), pa.time32("ms")),
    ]:
        declare_avro_type(db, lake / logical, {"type": base, "logicalType": logical}, declared)
        db.execute("INSERT INTO second VALUES (%s)", [value])
        finer = value.replace(microsecond=999001)

        assert refusal(db, "INSERT INTO second VALUES (%s)", finer) == "22008"
        assert pq.read_table(live_files(db, "second"))["v"].chunk(0) == pa.array(
            [value], arrow_type
        )
        assert db.execute(f"SELECT v FROM second WHERE v < '{finer}'").fetchall() == [(value,)]
        assert texts(db, "second", f"v = '{finer}'") == []
    assert refusal(db, "INSERT INTO second VALUES (%s)", "24:00") == "22008"


def test_a_table_with_an_avro_enum_is_read_only(db, lake):
    declare_avro_type(db, lake / "t", {"type": "enum", "name": "e", "symbols": ["A"]}, "text")

    assert texts(db, "second") == []
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="Avro type enum"):
        db.execute("INSERT INTO second VALUES ('B')")


def declare_file(db, lake, cluster, table, columns=""):
    pq.write_table(table, lake / "file.parquet")
    cluster.hand_over(lake)
    db.execute(
        f"CREATE FOREIGN TABLE t ({columns}) SERVER hudi"
        f" OPTIONS (location '{lake}/file.parquet', format 'parquet')"
    )


def test_inferred_types_of_nested_columns(db, lake, cluster):
    struct = pa.struct([("a", pa.int32())])
    columns = [
        ([Decimal("1.5")], pa.list_(pa.decimal128(3, 1)), "numeric(3,1)[]", "{1.5}"),
        ([[1], [], None], pa.list_(pa.list_(pa.int32())), "jsonb", "[[1], [], null]"),
        ([{"a": 1}], pa.list_(struct), "jsonb", '[{"a": 1}]'),
        ([("k", {"a": None})], pa.map_(pa.string(), struct), "jsonb", '{"k": {"a": null}}'),
        ([(7, True)], pa.map_(pa.int32(), pa.bool_()), "jsonb", '{"7": true}'),
        ([({"a": 1}, 2)], pa.map_(struct, pa.int32()), "jsonb", r'{"{\"a\": 1}": 2}'),
        (dt.time(1, 2, 3, 4), pa.time64("us"), "time without time zone", "01:02:03.000004"),
        (dt.time(1, 2, 3, 4000), pa.time32("ms"), "time(3) without time zone", "01:02:03.004"),
    ]
    table = pa.table({f"c{i}": pa.array([c[0]], c[1]) for i, c in enumerate(columns)})
    declare_file(db, lake, cluster, table)

    for i, (_, _, type_name, text) in enumerate(columns):
        found = db.execute(
            f"SELECT format_type(atttypid, atttypmod), c{i}::text FROM t, pg_attribute"
            f" WHERE attrelid = 't'::regclass AND attname = 'c{i}'"
        )
        assert found.fetchall() == [(type_name, text)]


def test_a_name_binds_to_one_column_or_is_refused(db, lake, cluster):
    names = ["Mixed", "Twin", "TWIN", "a" * 70, "b" * 63 + "1", "b" * 63 + "2"]
    table = pa.table({name: [number] for number, name in enumerate(names)})

    declare_file(db, lake, cluster, table, f'mixed int, "TWIN" int, {"a" * 70} int')
    assert db.execute("TABLE t").fetchall() == [(0, 2, 3)]
    db.execute("DROP FOREIGN TABLE t")
    for name in ("twin", "absent", "b" * 63 + "1", "a" * 62):
        with pytest.raises(psycopg.errors.UndefinedColumn, match="matches no single stored column"):
            declare_file(db, lake, cluster, table, f"{name} int")
