"""Values survive the trip to a file and back, as judged by a heap table and by pyarrow."""

import datetime as dt
import json
import random
import uuid
from decimal import Decimal
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# A type, the Arrow type that other engines must see, and values as PostgreSQL reads them.
CASES = [
    ("boolean", pa.bool_(), ["t", "f"]),
    ("smallint", pa.int32(), ["-32768", "0", "32767"]),
    ("integer", pa.int32(), ["-2147483648", "-1", "2147483647"]),
    ("bigint", pa.int64(), ["-9223372036854775808", "1", "9223372036854775807"]),
    ("real", pa.float32(), ["-0", "1e-45", "3.4028235e38", "NaN", "-Infinity"]),
    ("float8", pa.float64(), ["-0", "5e-324", "1.7976931348623157e308", "NaN", "Infinity"]),
    ("numeric(12,2)", pa.decimal128(12, 2), ["0", "-0.01", "9999999999.99", "10000"]),
    ("numeric", pa.string(), ["1.500", "-1e-200", "1e1000", "NaN", "-Infinity"]),
    ("numeric(50,10)", pa.string(), ["1", "-" + "9" * 40 + "." + "9" * 10, "NaN"]),
    ("numeric(3,-2)", pa.string(), ["12345", "-99900", "0"]),
    ("numeric(2,5)", pa.string(), ["0.00012", "-0.00099", "0"]),
    ("text", pa.string(), ["", "a", "eight ch", "naïve 日本語 🙂", "\x01\x7f", "x" * 100_000]),
    ("varchar(3)", pa.string(), ["", "abc", "日本語"]),
    ("bytea", pa.binary(), ["\\x", "\\x00ff00", "\\x" + "ab" * 10_000]),
    ("date", pa.date32(), ["4714-11-24 BC", "1969-12-31", "2024-02-29", "5874897-12-31"]),
    ("timestamp", pa.timestamp("us"), ["4714-11-24 BC", "294247-01-10 04:00:54.775807"]),
    ("timestamptz", pa.timestamp("us", "UTC"), ["1969-12-31 23:59:59.999999+00", "0001-01-01 BC"]),
    ("uuid", pa.string(), [str(uuid.UUID(int=0)), "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]),
    ("json", pa.string(), ['{"b": 1,  "b": "é"}', "null", "[]"]),
    ("jsonb", pa.string(), ['{"b": 1.50, "a": ["é", null]}', "null", '"\\n"']),
]


def stored(db, table):
    paths = [path for (path,) in db.execute("SELECT path FROM hudi_files(%s)", [table])]
    return pa.concat_tables(pq.ParquetFile(path).read() for path in paths).sort_by("id")


def as_text(db, table):
    return db.execute(f"SELECT id, ({table}.*)::text FROM {table} ORDER BY id").fetchall()


def make_twins(db, columns, rows):
    """Fills `heap` with the rows, and `hudi` from it, so that values arrive packed or toasted."""
    db.execute(f"CREATE TABLE heap (id int PRIMARY KEY, {columns})")
    db.execute("CREATE TABLE hudi (LIKE heap INCLUDING ALL) USING hudi")
    with db.cursor().copy("COPY heap FROM STDIN") as copy:
        for number, row in enumerate(rows):
            copy.write_row([number, *row])
    db.execute("INSERT INTO hudi TABLE heap")


def test_extreme_values_of_every_type_come_back(db):
    columns = ", ".join(f"c{i} {name}" for i, (name, _, _) in enumerate(CASES))
    height = max(len(values) for _, _, values in CASES) + 1
    padded = [values + [None] * (height - len(values)) for _, _, values in CASES]
    make_twins(db, columns, zip(*padded, strict=True))

    assert as_text(db, "hudi") == as_text(db, "heap")
    table = stored(db, "hudi")
    for i, (name, arrow_type, _) in enumerate(CASES):
        assert table.schema.field(f"c{i}").type == arrow_type, name
        if arrow_type == pa.string():
            texts = [text for (text,) in db.execute(f"SELECT c{i}::text FROM heap ORDER BY id")]
            assert table[f"c{i}"].to_pylist() == texts, name


def test_other_engines_see_the_same_values(db):
    wall = dt.datetime(1969, 7, 20, 20, 17, 40, 123456)
    row = [True, -7, 2**40, 0.5, 1 / 3, b"\x00\xff", wall.date(), wall, wall.replace(tzinfo=dt.UTC)]
    db.execute("SET timezone = 'Asia/Kathmandu'")
    make_twins(
        db,
        "a bool, b int2, c int8, d real, e float8, f bytea, g date, h timestamp, i timestamptz",
        [row],
    )

    assert [stored(db, "hudi")[name][0].as_py() for name in "abcdefghi"] == row


def test_writers_in_different_time_zones_agree(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, wall timestamp, at timestamptz) USING hudi")
    zones = ["Pacific/Kiritimati", "Etc/GMT+12", "Asia/Kathmandu"]
    wall = dt.datetime(2024, 3, 10, 2, 30, 0, 1)
    for number, zone in enumerate(zones):
        db.execute(f"SET TimeZone = '{zone}'")
        db.execute(f"INSERT INTO t VALUES ({number}, '{wall}', '{wall}Z')")

    table = stored(db, "t")
    rows = [(wall, wall.replace(tzinfo=dt.UTC))] * len(zones)
    assert db.execute("SELECT wall, at FROM t").fetchall() == rows
    assert list(zip(table["wall"].to_pylist(), table["at"].to_pylist(), strict=True)) == rows
    first, second, third = table["_hoodie_commit_time"].to_pylist()
    assert first < second < third


def random_decimal(generator, precision, scale):
    largest = 10**precision - 1
    digits = generator.randint(1, precision)
    number = generator.choice(
        [
            0,
            largest,
            10 ** (digits - 1),
            min(largest, 2**64 + generator.randint(-1, 1)),
            generator.randrange(10**digits),
            generator.randrange(10**digits) * 10 ** (precision - digits),
            int("".join(generator.choice("00001") for _ in range(digits))),
        ]
    )
    return Decimal(f"{generator.choice('+-')}{number}e-{scale}")


def test_decimals_of_every_precision_and_scale(db):
    generator = random.Random(1)
    types = [(precision, scale) for precision in range(1, 39) for scale in range(precision + 1)]
    rows = [[random_decimal(generator, *shape) for shape in types] for _ in range(40)]

    # A heap row must fit a page.
    for first in range(0, len(types), 200):
        part = types[first : first + 200]
        values = [row[first : first + 200] for row in rows]
        columns = ", ".join(f"d_{p}_{s} numeric({p},{s})" for p, s in part)
        make_twins(db, columns, values)

        assert as_text(db, "hudi") == as_text(db, "heap")
        # *= compares bytes, so this also checks that each value is in PostgreSQL's normal form.
        identical = "SELECT count(*) FROM hudi JOIN heap USING (id) WHERE hudi *= heap"
        assert db.execute(identical).fetchone() == (len(rows),)
        table = stored(db, "hudi")
        for i, (p, s) in enumerate(part):
            assert table[f"d_{p}_{s}"].to_pylist() == [row[i] for row in values]
        db.execute("DROP TABLE heap, hudi")


LOOKUPS = [
    ("int2", ["-5", "7"], ["7::int8", "(-5)::int4", "65543", "4294967303"]),
    ("int4", ["-5", "7"], ["(-5)::int2", "7::int8", "4294967303", "7.0", "7.5"]),
    ("int8", ["-5", "7"], ["(-5)::int2", "(-5)::int4", "7::int8"]),
    ("numeric(6,2)", ["0", "1.5", "100"], ["0", "1.500", "1.501", "1e2", "1e70", "1e-70", "'NaN'"]),
    ("numeric(30,5)", ["1e24", "0.00001"], ["1e24", "1e25", "0.00001", "0.000011", "'Infinity'"]),
    ("varchar(2)", ["a", "é"], ["'é'::text", "'a'::varchar", "'abc'", "'a '::char(2)"]),
    ("date", ["2024-01-01"], ["'2024-01-01'", "'infinity'", "'2024-01-01 00:00'::timestamp"]),
    ("timestamp", ["2024-01-01"], ["'2024-01-01'", "'-infinity'", "'294276-01-01'"]),
    ("uuid", [str(uuid.UUID(int=171)), str(uuid.UUID(int=2**127))], [f"'{uuid.UUID(int=171)}'"]),
    (
        "real",
        ["0.1", "-0", "NaN"],
        ["0.1::real", "0.1::float8", "0::float8", "'NaN'", "1e300::float8"],
    ),
]


def test_conditions_with_other_types_and_impossible_values(db):
    for name, values, operands in LOOKUPS:
        make_twins(db, f"v {name}", [[value] for value in values])
        options = "" if name == "real" else "WITH (record_key = 'v')"
        db.execute(f"CREATE TABLE keyed USING hudi {options} AS TABLE heap")
        for operand in operands:
            for operator in ("=", "<", ">="):
                found = [
                    db.execute(
                        f"SELECT id FROM {t} WHERE v {operator} {operand} ORDER BY id"
                    ).fetchall()
                    for t in ("heap", "hudi", "keyed")
                ]
                assert found[0] == found[1] == found[2], (name, operator, operand)
        db.execute("DROP TABLE heap, hudi, keyed")


def test_packed_numerics_find_only_the_keys_that_they_equal(db):
    make_twins(db, "v numeric(6,2)", [["0"], ["1.5"], ["-1.5"], ["100"], ["9999.99"], ["0.01"]])
    db.execute("CREATE TABLE keyed USING hudi WITH (record_key = 'v') AS TABLE heap")
    db.execute(
        "CREATE TABLE sought AS SELECT unnest('{0.000, 1.501, -1.500, 1e2, 9999.991, 10000, 0.011,"
        " 0.00001, 42949674.46, 1e70, NaN}'::numeric[]) AS v; ANALYZE sought"
    )
    update = "UPDATE {} t SET id = id FROM sought s WHERE t.v = s.v RETURNING id"
    db.execute("SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off")
    assert "Lookup Key" in str(db.execute("EXPLAIN " + update.format("keyed")).fetchall())
    found = [sorted(db.execute(update.format(table))) for table in ("heap", "keyed")]
    assert found[0] == found[1] == [(0,), (2,), (3,)]


MISFITS = [
    ("int", "32768", "smallint", "22003"),
    ("text", "abcd", "varchar(3)", "22001"),
    ("text", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "uuid", "22P02"),
    ("text", "", "uuid", "22P02"),
    ("text", "{", "json", "22P02"),
    ("text", "", "jsonb", "22P02"),
    ("text", "one", "numeric", "22P02"),
    ("text", "0.125", "numeric(50,2)", "22003"),
]


def test_a_stored_value_that_does_not_fit_the_declared_type(db, lake):
    for number, (written, value, declared, sqlstate) in enumerate(MISFITS):
        options = f"USING hudi WITH (location = '{lake}/{number}')"
        db.execute(f"CREATE TABLE wide (v {written}) {options}")
        db.execute("INSERT INTO wide VALUES (%s)", [value])
        db.execute(f"CREATE TABLE narrow (v {declared}) {options}")

        with pytest.raises(psycopg.Error, match='column "v" of Hudi table "narrow"') as caught:
            db.execute("TABLE narrow")
        assert caught.value.sqlstate == sqlstate, declared
        db.execute("DROP TABLE wide, narrow")


FOREIGN_VALUES = [
    ("text", "a", pa.array([b"\xff"]).view(pa.string()), "22021"),
    ("text", "a", pa.array(["a\0b"]), "22021"),
    ("text", "a", pa.array(["more than eight bytes\0"]), "22021"),
    ("date", "2000-01-01", pa.array([-(2**31)], pa.date32()), "22008"),
    ("timestamp", "2000-01-01", pa.array([-(2**63)], pa.timestamp("us")), "22008"),
    ("numeric(3,1)", "1", pa.array([Decimal("100.0")]).view(pa.decimal128(3, 1)), "22003"),
]


def replace_base_file(path, table):
    """Makes it look as if another engine had written the table's one commit."""
    pq.write_table(table, path)
    (commit,) = path.parent.glob(".hoodie/*.commit")
    metadata = json.loads(commit.read_text())
    (stat,) = metadata["partitionToWriteStats"][""]
    stat["fileSizeInBytes"] = stat["totalWriteBytes"] = path.stat().st_size
    commit.write_text(json.dumps(metadata))


def test_a_stored_value_that_postgresql_cannot_hold(db, connect):
    for name, placeholder, values, sqlstate in FOREIGN_VALUES:
        db.execute(f"CREATE TABLE odd USING hudi AS SELECT 1 AS id, '{placeholder}'::{name} AS v")
        path = Path(db.execute("SELECT path FROM hudi_files('odd')").fetchone()[0])
        table = stored(db, "odd")
        replace_base_file(path, table.set_column(table.num_columns - 1, "v", values))

        with pytest.raises(psycopg.Error, match='column "v" of Hudi table "odd"') as caught:
            connect().execute("TABLE odd")
        assert caught.value.sqlstate == sqlstate, name
        db.execute("DROP TABLE odd")


@pytest.fixture
def encoded(cluster, request):
    """A connection that speaks UTF-8 to a database in the encoding that the test names."""
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE encoded TEMPLATE template0 ENCODING '{request.param}'")
        with cluster.connect("encoded") as connection:
            connection.execute("SET client_encoding = 'UTF8'")
            connection.execute("CREATE EXTENSION hudi_fdw")
            yield connection
        admin.execute("DROP DATABASE encoded WITH (FORCE)")


@pytest.mark.parametrize("encoded", ["WIN1252"], indirect=True)
def test_strings_are_stored_as_utf8_whatever_the_encoding(db, encoded, lake):
    declaration = (
        f"CREATE TABLE t (id text PRIMARY KEY, j jsonb) USING hudi WITH (location = '{lake}')"
    )
    encoded.execute(declaration)
    encoded.execute("""INSERT INTO t VALUES ('é', '"ü"'), ('€', '1')""")

    assert stored(encoded, "t").select(["id", "j"]).to_pydict() == {
        "id": ["é", "€"],
        "j": ['"ü"', "1"],
    }
    assert encoded.execute("SELECT j FROM t WHERE id = 'é'").fetchall() == [("ü",)]
    # The euro sign comes before é in this encoding, and after it in UTF-8.
    assert encoded.execute("SELECT id FROM t WHERE id < 'é'").fetchall() == [("€",)]

    db.execute(declaration)
    db.execute("INSERT INTO t VALUES ('日本')")
    with pytest.raises(psycopg.errors.UntranslatableCharacter, match='column "id"'):
        encoded.execute("TABLE t")


@pytest.mark.parametrize("encoded", ["WIN1252"], indirect=True)
def test_nested_values_and_text_forms_are_utf8_too(encoded, lake):
    options = f"USING hudi WITH (location = '{lake}')"
    encoded.execute("CREATE TYPE coin AS ENUM ('€'); CREATE TYPE purse AS (coins coin[])")
    encoded.execute(f"CREATE TABLE t (id coin PRIMARY KEY, p purse, c char(2)) {options}")
    encoded.execute(f"CREATE TABLE as_json (id text, p jsonb, c text) {options}")
    encoded.execute("INSERT INTO t VALUES ('€', '({€})', 'é')")

    assert stored(encoded, "t").select(["id", "p", "c"]).to_pylist() == [
        {"id": "€", "p": {"coins": ["€"]}, "c": "é"}
    ]
    assert encoded.execute("SELECT p::text, c FROM t WHERE id = '€'").fetchall() == [
        ("({€})", "é ")
    ]
    assert encoded.execute("TABLE as_json").fetchall() == [("€", {"coins": ["€"]}, "é")]


@pytest.mark.parametrize("encoded", ["SQL_ASCII"], indirect=True)
def test_bytes_that_are_not_utf8_are_refused(encoded):
    encoded.execute("CREATE TABLE t (id text PRIMARY KEY) USING hudi")
    encoded.execute("INSERT INTO t VALUES ('é')")

    with pytest.raises(psycopg.errors.CharacterNotInRepertoire, match='column "id"'):
        encoded.execute(r"INSERT INTO t VALUES (E'\xe9')")
    assert encoded.execute(r"SELECT * FROM t WHERE id = E'\xe9'").fetchall() == []
    assert encoded.execute("TABLE t").fetchall() == [("é",)]


def test_a_key_needs_a_deterministic_collation(db):
    db.execute("CREATE COLLATION folded (provider = icu, locale = 'und', deterministic = false)")

    with pytest.raises(psycopg.errors.FeatureNotSupported, match='collation on key column "id"'):
        db.execute("CREATE TABLE t (id text COLLATE folded PRIMARY KEY) USING hudi")
