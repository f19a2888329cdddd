"""Any ordinary table can be stored: arrays, composites, enums, domains and text forms."""

import psycopg
import pytest

from judges import live_files, read_with_duckdb, read_with_hudi_rs, read_with_pyarrow
from type_cases import NESTED, SCALARS, TYPES, Twins

ODD_SETTINGS = """
SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET extra_float_digits = -3;
SET bytea_output = escape; SET TimeZone = 'Asia/Kathmandu'; SET search_path = aside, public;
SET xmloption = document; SET quote_all_identifiers = on; SET array_nulls = off;
SET lc_monetary = 'POSIX'
"""


def assert_readers_find(twins, location, samples):
    files = live_files(twins.db, "hudi")
    for parts in (read_with_pyarrow(files), read_with_duckdb(files), read_with_hudi_rs(location)):
        rows = [row for part in parts for row in part.select(["id", *twins.names]).to_pylist()]
        twins.assert_stored([tuple(row.values()) for row in rows], samples)


@pytest.mark.parametrize("cases", [SCALARS, NESTED], ids=["scalars", "nested"])
def test_every_type_survives_every_kind_of_write(db, lake, cases):
    twins = Twins(db, cases, f"WITH (location = '{lake}', page_rows = 100)")
    samples = {key: key % 16 for key in range(400)}

    with db.transaction():
        twins.run(
            "INSERT INTO {t} SELECT n, {columns}"
            " FROM generate_series(0, 399) n JOIN samples ON id = n % 16 ORDER BY n"
        )
        twins.assert_alike()
    twins.assert_alike()
    assert_readers_find(twins, lake, samples)

    twins.run(
        "UPDATE {t} SET ({columns}) = (SELECT {columns} FROM samples WHERE id = 1) WHERE id < 9"
    )
    twins.run(
        "INSERT INTO {t} SELECT id + 392, {columns} FROM samples"
        " ON CONFLICT (id) DO UPDATE SET ({columns}) = ({excluded})"
    )
    twins.run("DELETE FROM {t} WHERE id = 20")
    twins.run("UPDATE {t} SET id = 1000 WHERE id = 32")
    samples |= dict.fromkeys(range(9), 1) | {392 + n: n for n in range(16)} | {1000: 0}
    del samples[20], samples[32]
    twins.assert_alike()
    assert_readers_find(twins, lake, samples)
    assert db.execute("SELECT sum(pages_copied) > 0 FROM hudi_timeline('hudi')").fetchone()[0]
    assert db.execute("SELECT * FROM hudi_check('hudi')").fetchall() == []
    for name in twins.names:
        for test in ("IS NULL", "IS NOT NULL"):
            twins.run(f"SELECT FROM {{t}} WHERE {name} {test}")


def test_settings_change_neither_what_is_stored_nor_what_is_read(db, lake):
    twins = Twins(db, SCALARS, f"WITH (location = '{lake}')")
    db.execute(ODD_SETTINGS)
    before = db.execute("SHOW ALL").fetchall()

    with db.transaction():
        twins.run("INSERT INTO {t} TABLE samples")
        assert db.execute("SHOW ALL").fetchall() == before
    db.execute("CREATE TABLE public.copied AS TABLE hudi")
    twins.assert_alike()

    db.execute("RESET ALL")
    assert_readers_find(twins, lake, {n: n for n in range(16)})
    same = "SELECT count(*) FROM copied JOIN heap USING (id) WHERE copied::text = heap::text"
    assert db.execute(same).fetchone() == (16,)


def test_large_and_toasted_nested_values(db):
    db.execute("CREATE TYPE page AS (body text, words text[])")
    db.execute("CREATE TABLE heap (id int, numbers int[], p page)")
    db.execute("CREATE TABLE hudi (LIKE heap) USING hudi")
    db.execute(
        "INSERT INTO heap SELECT 1, array_agg(n), (string_agg(md5(n::text), ''),"
        " array_agg(repeat('w', n % 50)))::page FROM generate_series(1, 100000) n"
    )
    db.execute("INSERT INTO hudi TABLE heap")

    assert db.execute("SELECT count(*) FROM heap NATURAL JOIN hudi").fetchone() == (1,)


REFUSED_VALUES = [
    ("int[]", "{{1},{2}}", "2202E", "2-dimensional"),
    ("int[][]", "{1,2}", "2202E", "1-dimensional"),
    ("int[]", "[0:1]={1,2}", "2202E", "start at 0"),
    ("int[][]", "[1:1][2:2]={{1}}", "2202E", "start at 2"),
    ("numeric(5,2)[]", "{1,NaN}", "22003", "value NaN"),
    ("date[]", "{infinity}", "22008", "value infinity"),
    ("item", "(a,NaN,,)", "22003", '"v.price"'),
    ("positive", "0", "23514", "positive"),
    ("positive[]", "{1,0}", "23514", "positive"),
    ("pair", "{1}", "23514", "pair"),
    ("priced", "(a,0,,)", "23514", "priced"),
]


def test_values_without_a_stored_form_are_refused(db):
    db.execute(TYPES)
    for name, value, sqlstate, words in REFUSED_VALUES:
        db.execute(f"CREATE TABLE t (v {name}) USING hudi")
        with pytest.raises(psycopg.Error, match=words) as caught:
            db.execute("INSERT INTO t VALUES (%s)", [value])
        assert caught.value.sqlstate == sqlstate, name
        assert db.execute("TABLE t").fetchall() == []
        db.execute("DROP TABLE t")


# A type, whether it can be a key, distinct values, and operands that spell them otherwise or miss.
COMPARISONS = [
    ("mood", True, ["sad", "fine"], ["'fine'", "'très bien'"]),
    ("positive", True, ["1", "7"], ["7", "0", "7::int8", "7::positive"]),
    ("code", True, ["a", "é"], ["'é'", "'no'", "'long'"]),
    ("time", True, ["9:00", "10:00:00.5"], ["'09:00:00.000'", "'10:00:00.50'", "'10:00'"]),
    ("timetz", True, ["9:00+1", "8:00+0"], ["'09:00+01'", "'10:00+02'"]),
    ("char(3)", True, ["a", "a\t", "abc"], ["'a'", "'a    '", "'a '::text", "'abcd'"]),
    ("inet", True, ["10.0.0.1", "10.0.0.1/8", "9.0.0.0/8"], ["'10.0.0.1/32'", "cidr '9/8'"]),
    ("cidr", True, ["10/8", "9.0.0.1"], ["inet '10.0.0.0/8'", "inet '10.0.0.1/8'", "'9.0.0.1'"]),
    ("macaddr", True, ["08002b010203"], ["'08-00-2B-01-02-03'"]),
    ("varbit", True, ["1", "10"], ["B'10'", "B'100'"]),
    ("name", True, ["a", "B"], ["'a'", "'B'::text"]),
    ("oid", True, ["1", "4294967295"], ["-1", "1", "2"]),
    ("money", True, ["1.5", "-2"], ["'1.50'", "'-3'"]),
    ("numeric(50,2)", True, ["9", "10", "NaN"], ["9", "10.000", "9.001", "1e70", "'NaN'", "'inf'"]),
    ("numeric(3,-2)", True, ["100", "0"], ["100.0", "101", "0.00"]),
    ("numeric", True, ["1", "9.5", "10", "NaN"], ["1", "1.00", "9.50", "10.0", "'NaN'", "9"]),
    ("interval", False, ["1 day", "9 days", "10 days"], ["'24 hours'", "'9 days'"]),
    ("citext", False, ["Ab", "c"], ["'aB'", "'C'"]),
    ("bpchar", False, ["a  ", "b"], ["'a'", "'b '"]),
    ("text COLLATE folded", False, ["Ab", "c"], ["'aB'", "'C'"]),
    ("numrange", False, ["[1.0,2)"], ["'[1,2.00)'"]),
    ("numeric[]", False, ["{1.0}", "{10}"], ["'{1}'", "'{9}'"]),
]


def assert_compares_as_on_a_heap(db, name, is_key, values, operands):
    tables = {"heap": "(v {} PRIMARY KEY, n int)", "plain": "(v {}, n int) USING hudi"}
    keyed = {
        "keyed": "(v {} PRIMARY KEY, n int) USING hudi",
        "parted": "(v {}, n int) USING hudi WITH (partition_by = 'v')",
    }
    if is_key:
        tables |= keyed
    else:
        for definition in keyed.values():
            with pytest.raises(psycopg.errors.FeatureNotSupported) as caught:
                db.execute(f"CREATE TABLE keyed {definition.format(name)}")
            assert caught.value.diag.message_hint
    for table, definition in tables.items():
        db.execute(f"CREATE TABLE {table} {definition.format(name)}")
        with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for number, value in enumerate(values):
                copy.write_row([value, number])

    def assert_same(statement, tables):
        found = [sorted(db.execute(statement.replace("$t", t)).fetchall()) for t in tables]
        assert all(rows == found[0] for rows in found), (name, statement)

    for operand in operands:
        for test in ("= {0}", "< {0}", ">= {0}", "IN ({0}, {0})"):
            assert_same(f"SELECT v::text, n FROM $t WHERE v {test.format(operand)}", tables)
    assert_same("SELECT t.v::text, t.n FROM heap h JOIN $t t ON t.v = h.v", tables)
    if is_key:
        upsert = "ON CONFLICT (v) DO UPDATE SET n = t.n + 10 RETURNING v::text, n"
        assert_same(f"INSERT INTO $t AS t SELECT v, 0 FROM plain {upsert}", ["heap", "keyed"])
        with pytest.raises(psycopg.errors.UniqueViolation):
            db.execute("INSERT INTO keyed TABLE plain")
        assert db.execute("SELECT * FROM hudi_check('keyed')").fetchall() == []
    db.execute(f"DROP TABLE {', '.join(tables)}")


def test_conditions_and_keys_mean_what_they_do_on_a_heap(db):
    db.execute(TYPES)
    db.execute(
        "CREATE COLLATION folded"
        " (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    for comparison in COMPARISONS:
        assert_compares_as_on_a_heap(db, *comparison)


def test_a_numeric_key_without_a_scale_has_one_spelling(db):
    db.execute("CREATE TABLE t (id numeric PRIMARY KEY, v numeric) USING hudi")
    db.execute("INSERT INTO t VALUES (1.5, 1.50), (100, 1.5)")
    for key in ("1.50", "2.0"):
        with pytest.raises(psycopg.errors.NumericValueOutOfRange, match='"id"'):
            db.execute(f"INSERT INTO t VALUES ({key})")
    rows = db.execute("SELECT id::text, v::text FROM t WHERE v = 1.500 ORDER BY t.id").fetchall()
    assert rows == [("1.5", "1.50"), ("100", "1.5")]


def test_an_ordering_field_must_sort_alike_in_other_engines(db):
    db.execute(TYPES)
    create = "CREATE TABLE t (id int PRIMARY KEY, v {}) USING hudi WITH (ordering_fields = 'v')"
    for name in ("mood", "inet", "numeric(50,0)", "interval", "int[]"):
        with pytest.raises(psycopg.errors.FeatureNotSupported, match='ordering column "v"'):
            db.execute(create.format(name))
    for name in ("time", "char(2)", "positive", "money"):
        db.execute(create.format(name))
        db.execute("DROP TABLE t")


def test_a_type_in_use_keeps_its_meaning(db):
    db.execute(TYPES)
    db.execute("CREATE TABLE holder (a int)")
    db.execute("CREATE TABLE t (p parcel, n pair, h holder) USING hudi")
    changes = [
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        "ALTER TYPE item ADD ATTRIBUTE weight int",
        "ALTER TYPE item RENAME ATTRIBUTE sku TO label",
        "ALTER TYPE item DROP ATTRIBUTE tags",
        "ALTER TABLE holder RENAME a TO b",
        "ALTER TABLE holder ADD c int",
        "ALTER DOMAIN pair ADD CHECK (VALUE[1] < 5)",
        "ALTER DOMAIN pair SET NOT NULL",
    ]
    for change in changes:
        with pytest.raises(psycopg.errors.FeatureNotSupported, match='Hudi table "t" uses it'):
            db.execute(change)

    db.execute("ALTER TYPE mood ADD VALUE 'low' BEFORE 'sad'")
    db.execute("ALTER TYPE item RENAME TO article; ALTER TYPE article RENAME TO item")
    db.execute("INSERT INTO t (p.best.mood) VALUES ('low')")
    assert db.execute("SELECT (p).best.mood::text FROM t").fetchall() == [("low",)]

    db.execute("DROP TABLE t")
    for change in changes:
        db.execute(change)
