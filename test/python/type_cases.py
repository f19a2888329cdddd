"""A table of every kind of type, and the values that other engines should find in it."""

import datetime as dt
from decimal import Decimal
from typing import Any, NamedTuple

TYPES = """
CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION cube;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'très bien');
CREATE TYPE nothing AS ();
CREATE TYPE item AS (gone int, sku text, price numeric(6,2), tags text[], mood mood);
ALTER TYPE item DROP ATTRIBUTE gone;
CREATE TYPE parcel AS (best item, others item[], sent date);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'no');
CREATE DOMAIN pair AS positive[] CHECK (cardinality(VALUE) = 2);
CREATE DOMAIN priced AS item CHECK ((VALUE).price > 0 OR VALUE IS NULL);
CREATE TYPE floatrange AS RANGE (subtype = float8);
CREATE TYPE byterange AS RANGE (subtype = bytea);
CREATE TYPE moneyrange AS RANGE (subtype = money);
CREATE SCHEMA aside; CREATE TABLE aside.thing ();
"""


class Case(NamedTuple):
    type: str
    spark_type: str
    # Each value's text in PostgreSQL, and the value in the file.
    values: dict[str, Any]


def as_text(name, *same):
    """A type whose values are stored as they are written here."""
    return Case(name, "string", {text: text for text in same})


def respelled(name, values):
    return Case(name, "string", values)


ITEM = "struct<sku:string,price:decimal(6,2),tags:array<string>,mood:string>"
BOLT = {"sku": "bolt", "price": Decimal("1.50"), "tags": ["a", "b"], "mood": "sad"}
BOLT_TEXT = '(bolt,1.5,"{a,b}",sad)'
QUOTED_BOLT = r'"(bolt,1.5,\"{a,b}\",sad)"'
BLANK = dict.fromkeys(BOLT)
WALL = dt.datetime(1969, 7, 20, 20, 17, 40, 123456)
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

SCALARS = [
    as_text("mood", "sad", "très bien"),
    Case("positive", "int", {"1": 1, "2147483647": 2**31 - 1}),
    as_text("code", "é", "yes"),
    as_text("time", "00:00:00", "12:34:56.000001", "24:00:00"),
    as_text("time(2)", "23:59:59.99"),
    as_text("timetz", "12:00:00+05:45", "12:00:00.5-15:59:59"),
    respelled(
        "interval",
        {
            "1 day": "P1D",
            "24 hours": "PT24H",
            "-1 mon 2 days -3.000004 s": "P-1M2DT-3.000004S",
            "0": "PT0S",
            # From PostgreSQL 17, one microsecond more is infinity.
            "178956970 years 7 mons 2147483647 days 9223372036854775806 us": (
                "P178956970Y7M2147483647DT2562047788H54.775806S"
            ),
            "-178956970 years -8 mons -9223372036854775807 us": (
                "P-178956970Y-8MT-2562047788H-54.775807S"
            ),
        },
    ),
    respelled("interval day to second(1)", {"1 2:03:04.5": "P1DT2H3M4.5S"}),
    as_text("numeric", "1.0", "1.00", "NaN", "-Infinity", "0." + "1" * 60),
    as_text("numeric(60,2)", "9" * 58 + ".99", "NaN"),
    respelled("char(4)", {"": "", "é": "é", " a  ": " a", "full": "full"}),
    as_text("bpchar", "a  ", "a"),
    as_text('"char"', "x", "", "\\377"),
    as_text("name", "", "n" * 63),
    Case("oid", "bigint", {"0": 0, "4294967295": 2**32 - 1}),
    Case("money", "bigint", {"12.34": 1234, "-92233720368547758.08": -(2**63)}),
    as_text("inet", "10.0.0.1", "10.0.0.1/8", "::1"),
    as_text("cidr", "10.0.0.0/8"),
    as_text("macaddr", "08:00:2b:01:02:03"),
    as_text("bit(3)", "101"),
    as_text("varbit", "", "0010"),
    as_text("xml", "<a>é</a>", "text <b/>"),
    as_text("point", "(0.30000000000000004,-1e+300)"),
    as_text("polygon", "((0,0),(1,1),(0.1,2))"),
    as_text("int4range", "empty", "[1,5)"),
    as_text("daterange", "[2024-02-03,infinity)"),
    as_text("tstzrange", '["2024-02-03 04:05:06+00",)'),
    as_text("datemultirange", "{[2024-02-03,2024-03-04)}"),
    as_text("floatrange", "[0.30000000000000004,1]"),
    as_text("byterange", r'["\\x00","\\xff")'),
    as_text("moneyrange", "[$1.50,$2.00)"),
    as_text("tsvector", "'a':1 'b':2A"),
    as_text("jsonpath", '$."a"[*]'),
    as_text("pg_lsn", "16/B374D848"),
    as_text("int2vector", "1 2 3"),
    as_text("regclass", "aside.thing", "pg_class"),
    as_text("citext", "Mixed"),
    as_text("hstore", '"a"=>"1", "b"=>NULL'),
    as_text("cube", "(0.30000000000000004, 1)"),
    as_text("nothing", "()"),
]

NESTED = [
    Case("int[]", "array<int>", {"{}": [], "{1,-2}": [1, -2], "{NULL,3,NULL}": [None, 3, None]}),
    Case("bool[]", "array<boolean>", {"{t,f}": [True, False]}),
    Case("int2[][]", "array<array<int>>", {"{{1,2,3},{4,5,6}}": [[1, 2, 3], [4, 5, 6]], "{}": []}),
    Case("text[]", "array<string>", {'{"",é,"NULL"}': ["", "é", "NULL"]}),
    Case("char(2)[]", "array<string>", {"{a,bc}": ["a", "bc"]}),
    Case("bytea[]", "array<binary>", {r'{"\\x00ff"}': [b"\x00\xff"]}),
    Case("float8[]", "array<double>", {"{0.1,-Infinity}": [0.1, float("-inf")]}),
    Case("numeric(20,3)[]", "array<decimal(20,3)>", {"{-1.5}": [Decimal("-1.500")]}),
    Case("timestamp[]", "array<timestamp_ntz>", {f'{{"{WALL}"}}': [WALL]}),
    Case("timestamptz[]", "array<timestamp>", {f'{{"{WALL}Z"}}': [WALL.replace(tzinfo=dt.UTC)]}),
    Case("uuid[]", "array<string>", {f"{{{UUID}}}": [UUID]}),
    Case("jsonb[]", "array<string>", {'{"[1, 2]","null"}': ["[1, 2]", "null"]}),
    Case("interval[]", "array<string>", {'{"1 day"}': ["P1D"]}),
    Case("box[]", "array<string>", {"{(1,1),(0,0);(2,2),(0,0)}": ["(1,1),(0,0)", "(2,2),(0,0)"]}),
    Case("mood[]", "array<string>", {"{fine,sad}": ["fine", "sad"]}),
    Case("pair", "array<int>", {"{1,2}": [1, 2]}),
    Case("pair[]", "array<array<int>>", {'{"{1,2}","{3,4}"}': [[1, 2], [3, 4]]}),
    Case("item", ITEM, {BOLT_TEXT: BOLT, "(,,,)": BLANK}),
    Case("priced", ITEM, {BOLT_TEXT: BOLT}),
    Case("item[]", f"array<{ITEM}>", {f'{{{QUOTED_BOLT},"(,,,)"}}': [BOLT, BLANK]}),
    Case(
        "parcel",
        f"struct<best:{ITEM},others:array<{ITEM}>,sent:date>",
        {
            f"({QUOTED_BOLT},{{}},2024-02-29)": {
                "best": BOLT,
                "others": [],
                "sent": dt.date(2024, 2, 29),
            },
            r'(,"{\"(,,,)\"}",)': {"best": None, "others": [BLANK], "sent": None},
        },
    ),
]


class Twins:
    """Tables heap and hudi. Row n has each case's nth value, with nulls and repeats after those."""

    def __init__(self, db, cases, options="", height=16):
        self.db, self.cases, self.height = db, cases, height
        self.names = [f"c{i}" for i in range(len(cases))]
        columns = ", ".join(f"{n} {case.type}" for n, case in zip(self.names, cases, strict=True))
        db.execute(TYPES)
        db.execute(f"CREATE TABLE samples (id int PRIMARY KEY, {columns})")
        db.execute("CREATE TABLE heap (LIKE samples INCLUDING ALL)")
        db.execute(f"CREATE TABLE hudi (id int PRIMARY KEY, {columns}) USING hudi {options}")
        with db.cursor().copy("COPY samples FROM STDIN") as copy:
            for number in range(height):
                copy.write_row([number, *(text for text, _ in self.sample(number))])

    def sample(self, number):
        choices = [[*case.values.items(), (None, None)] for case in self.cases]
        return [values[number % len(values)] for values in choices]

    def stored_row(self, key, number):
        """What a file has for a row with this key and the values of this sample."""
        return (key, *(value for _, value in self.sample(number)))

    def run(self, statement):
        """{t} is each twin in turn, {columns} all but the key, and {excluded} those proposed."""
        lists = {
            "columns": ", ".join(self.names),
            "excluded": ", ".join(f"excluded.{name}" for name in self.names),
        }
        tags = [
            self.db.execute(statement.format(t=t, **lists)).statusmessage for t in ("heap", "hudi")
        ]
        assert tags[0] == tags[1]

    def assert_alike(self):
        for name, case in zip(self.names, self.cases, strict=True):
            query = f"SELECT id, {name}::text FROM {{}} ORDER BY id"
            heap, hudi = (self.db.execute(query.format(t)).fetchall() for t in ("heap", "hudi"))
            assert hudi == heap, case.type

    def assert_stored(self, rows, samples):
        """`rows` come from another engine; `samples` maps each key to the sample that it holds."""
        rows = sorted(rows, key=lambda row: row[0])
        expected = [self.stored_row(key, samples[key]) for key in sorted(samples)]
        assert [row[0] for row in rows] == sorted(samples)
        for i, case in enumerate(self.cases, 1):
            assert [row[i] for row in rows] == [row[i] for row in expected], case.type


def without_null_elements(case):
    values = {k: v for k, v in case.values.items() if not (isinstance(v, list) and None in v)}
    return case._replace(values=values)


# Hudi 0.15 has no local timestamps. Nor can it merge a file, even its own, with two different lists
# of structs, lists or decimals.
OLD_HUDI_LACKS = {"timestamp[]", "parcel", "pair[]", "int2[][]", "numeric(20,3)[]"}
