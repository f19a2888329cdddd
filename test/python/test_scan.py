"""Reads give what a heap table gives, and skip what they should."""

import json
import random
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from collations import create_collations

ROWS = 600

# For each column: its type, its value in row i, and operands beyond the values that it holds.
COLUMNS = {
    "a": ("int", "i / 20", ["5000000000", "-1::smallint", "3::bigint", "2.5"]),
    "b": ("text", "'k' || i % 20", ["''", "'k'", "'k1'::varchar", "'k1'::name", "'k1 '::char(3)"]),
    "part": ("text", "(ARRAY['x', 'y/z', '', NULL, 'é'])[i / 125 + 1]", ["'X'", "'y'"]),
    "small": ("smallint", "nullif(i / 3, 50) - 100", ["40000", "-40000", "0::bigint"]),
    "big": ("bigint", "CASE WHEN i / 40 <> 3 THEN i * 10000000::bigint END", ["0", "'-1'"]),
    "f4": (
        "real",
        "CASE WHEN i % 97 = 0 THEN 'NaN' ELSE i / 10.0 END",
        ["0.1::float8", "0.5::float8", "1e300::float8", "'NaN'::float8", "'-Infinity'::real"],
    ),
    "f8": (
        "float8",
        "CASE i WHEN 9 THEN '-0' WHEN 99 THEN 'NaN' WHEN 400 THEN 'Infinity' ELSE i::float8 END",
        ["0", "'-0'::float8", "'NaN'::real", "'Infinity'::float8"],
    ),
    "price": ("numeric(7,2)", "(i - 300) / 4.0", ["1.255", "1e9", "'NaN'", "'-Infinity'", "3"]),
    "free": ("numeric", "i / 2.0", ["10", "10.000", "99.5"]),
    "word": (
        "text COLLATE linguistic",
        "CASE WHEN i % 50 < 25 THEN chr(65 + i / 25) ELSE chr(97 + i / 25) END",
        ["'é'", "'m' COLLATE \"C\"", "'M' COLLATE caseless"],
    ),
    "long": ("varchar(200)", "repeat('é', 70) || i + 1000", ["'é'", "repeat('é', 300)"]),
    "bytes": ("bytea", "int4send(i * 3000000)", ["''", "'\\xff'"]),
    "day": (
        "date",
        "date '1969-06-01' + i",
        ["'infinity'", "'-infinity'", "timestamp '1970-01-01 12:00'", "current_date"],
    ),
    "at": (
        "timestamptz",
        "timestamptz '1999-12-20' + i * interval '1 hour'",
        ["'infinity'", "date '2000-01-01'", "timestamp '2000-01-01'", "now()"],
    ),
    "uid": ("uuid", "(lpad(to_hex(i * 100), 4, '0') || repeat('f', 28))::uuid", []),
    "flag": ("boolean", "CASE WHEN i % 200 > 30 THEN i % 200 > 100 END", []),
}


def source_rows(first, last):
    values = ", ".join(f"({value})::{type_}" for type_, value, _ in COLUMNS.values())
    return f"SELECT {values} FROM generate_series({first}, {last}) i"


class Twins:
    """A Hudi table and a heap table that get the same statements, with {t} for their names."""

    def __init__(self, db, seed):
        self.db = db
        self.random = random.Random(seed)
        columns = ", ".join(f"{name} {type_}" for name, (type_, _, _) in COLUMNS.items())
        create_collations(db)
        db.execute(
            f"""
            SET hudi_fdw.row_group_rows = 48;
            CREATE TABLE heap ({columns}, PRIMARY KEY (a, b));
            CREATE TABLE hudi ({columns}, PRIMARY KEY (a, b))
              USING hudi WITH (partition_by = 'part', page_rows = 16);
            """
        )
        self.write(f"INSERT INTO {{t}} {source_rows(0, ROWS - 1)}")
        db.execute("CREATE TABLE other AS SELECT * FROM heap WHERE (a + length(b)) % 9 = 0")
        db.execute("INSERT INTO other (a, b) VALUES (1, 'k1'), (1, 'k1'), (NULL, 'k2'), (99, 'k')")
        self.operands = {
            name: [
                f"{literal}::{type_.split()[0]}"
                for (literal,) in db.execute(f"SELECT quote_nullable({name}) FROM heap")
            ]
            for name, (type_, _, _) in COLUMNS.items()
        }

    def write(self, statement):
        counts = [self.db.execute(statement.format(t=t)).rowcount for t in ("heap", "hudi")]
        assert counts[0] == counts[1], statement

    def compare(self, query):
        """Returns the number of rows."""
        heap, hudi = (
            Counter(self.db.execute(f"SELECT q::text FROM ({query.format(t=t)}) q"))
            for t in ("heap", "hudi")
        )
        assert hudi == heap, query
        return heap.total()

    def operand(self, column, odd_share=0.3):
        odd = COLUMNS[column][2]
        if odd and self.random.random() < odd_share:
            return self.random.choice(odd)
        value = self.random.choice(self.operands[column])
        return f"(SELECT {value})" if self.random.random() < 0.1 else value

    def one_of(self, column):
        values = [self.operand(column, 0) for _ in range(self.random.randint(1, 5))]
        return f"t.{column} IN ({', '.join(values)})"

    def predicate(self):
        column = self.random.choice(list(COLUMNS))
        operator = self.random.choice(["=", "=", "<", "<=", ">", ">=", "<>"])
        return self.random.choice(
            [
                f"t.{column} {operator} {self.operand(column)}",
                f"t.{column} {operator} {self.operand(column)}",
                f"{self.operand(column)} {operator} t.{column}",
                f"t.{column} {operator} {self.random.choice(['ANY', 'ALL'])} "
                f"(ARRAY[{self.operand(column, 0)}, {self.operand(column, 0)}])",
                self.one_of(column),
                f"t.{column} IS {self.random.choice(['', 'NOT'])} NULL",
            ]
        )

    def key_condition(self):
        return " AND ".join(
            self.random.choice([f"t.{column} = {self.operand(column)}", self.one_of(column)])
            for column in "ab"
        )

    def query(self):
        output = self.random.choice(["t", "1", "t.b", "t.a, t.b", "t.price, t.word, t.a"])
        join = self.random.choice(["JOIN", "LEFT JOIN"])
        on = self.random.choice(
            [
                "t.a = o.a AND t.b = o.b",
                "t.a = o.small + 100 AND o.b = t.b",
                "t.a = o.a AND t.b = o.b AND t.a = t.small / 3 + 30",
                f"t.a = o.a AND {self.one_of('b')}",
                f"t.a = o.a AND t.b = o.b AND {self.predicate()}",
            ]
        )
        return self.random.choice(
            [
                f"SELECT {output} FROM {{t}} t WHERE {self.predicate()}",
                f"SELECT {output} FROM {{t}} t WHERE {self.predicate()}",
                f"SELECT {output} FROM {{t}} t WHERE {self.predicate()} AND {self.predicate()}",
                f"SELECT {output} FROM {{t}} t WHERE {self.key_condition()}",
                f"SELECT o.big, {output} FROM other o {join} {{t}} t ON {on}",
                f"SELECT o.a, o.b FROM other o WHERE NOT EXISTS (SELECT FROM {{t}} t WHERE {on})",
                f"SELECT o.a, x FROM other o, LATERAL (SELECT {output}, o.f8 FROM {{t}} t "
                f"WHERE {on} OFFSET 0) x",
            ]
        )

    def compare_random_queries(self, count):
        with_rows = 0
        for _ in range(count):
            hashing = self.random.choice(["on", "off"])
            self.db.execute(f"SET enable_hashjoin = {hashing}; SET enable_mergejoin = {hashing}")
            with_rows += self.compare(self.query()) > 0
        assert with_rows > count / 3

    def change_rows(self, first_new):
        for column in self.random.sample(list(COLUMNS)[2:], 8):
            value = self.operand(column, 0)
            self.write(f"UPDATE {{t}} t SET {column} = {value} WHERE {self.key_condition()}")
        self.write(f"DELETE FROM {{t}} t WHERE {self.one_of('small')}")
        self.write(f"INSERT INTO {{t}} {source_rows(first_new, first_new + 9)}")
        self.write(f"UPDATE {{t}} t SET price = -price WHERE t.a >= {first_new // 20}")


@pytest.mark.parametrize("seed", [1, 2])
def test_random_queries_agree_with_a_heap_table(db, seed):
    twins = Twins(db, seed)
    twins.compare_random_queries(250)
    db.execute("ANALYZE hudi, heap, other")
    for first_new in (ROWS, ROWS + 10):
        with db.transaction():
            twins.change_rows(first_new)
            twins.compare_random_queries(100)
        twins.compare_random_queries(50)
    assert db.execute("SELECT * FROM hudi_check('hudi')").fetchall() == []


def plan_nodes(db, query, options="ANALYZE"):
    def walk(node):
        yield node
        for child in node.get("Plans", []):
            yield from walk(child)

    [[[explained]]] = db.execute(f"EXPLAIN ({options}, FORMAT JSON) {query}")
    return list(walk(explained["Plan"]))


def scan_node(db, query):
    [node] = [node for node in plan_nodes(db, query) if node["Node Type"] == "Foreign Scan"]
    return node


@pytest.mark.parametrize(
    ("query", "files", "row_groups", "pages"),
    [
        ("SELECT count(*) FROM t", (4, 0), (16, 0), (0, 0)),
        ("SELECT n, m FROM t", (4, 0), (16, 0), (128, 0)),
        # Statistics show that every row meets these, so their column is never decoded.
        ("SELECT n FROM t WHERE part = 2", (1, 3), (4, 0), (16, 16)),
        ("SELECT 1 FROM t WHERE part >= 1 AND part IN (0, 1, 3)", (2, 2), (8, 0), (0, 32)),
        ("SELECT m FROM t WHERE n = 500", (4, 0), (1, 15), (2, 6)),
        ("SELECT m FROM t WHERE n BETWEEN 63 AND 64", (4, 0), (2, 14), (4, 12)),
        ("SELECT m FROM t WHERE n IS NULL", (4, 0), (0, 16), (0, 0)),
        # Within every page's range, and in none of them: the other column is never decoded.
        ("SELECT n FROM t WHERE m = 1", (4, 0), (16, 0), (64, 64)),
    ],
)
def test_counters_show_what_is_read_and_skipped(db, query, files, row_groups, pages):
    db.execute(
        """
        SET hudi_fdw.row_group_rows = 64;
        CREATE TABLE t (part int, n int, m int)
          USING hudi WITH (partition_by = 'part', page_rows = 16);
        INSERT INTO t SELECT i / 256, i, i % 2 * 2 FROM generate_series(0, 1023) i
        """
    )
    node = scan_node(db, query)
    counters = [(node[f"{x} Read"], node[f"{x} Skipped"]) for x in ("Files", "Row Groups", "Pages")]
    assert counters == [files, row_groups, pages]


KEYED_WRITES = [
    "MERGE INTO t USING s ON t.a = s.a AND t.b = s.b WHEN MATCHED THEN UPDATE SET v = s.v + t.v "
    "WHEN NOT MATCHED THEN INSERT VALUES (s.a, s.b, s.v)",
    "UPDATE t SET v = s.v FROM s WHERE t.a = s.a AND t.b = s.b",
    "DELETE FROM t USING s WHERE t.a = s.a AND t.b = s.b",
]


def test_time_folders_and_bloom_filters_prune(db):
    db.execute(
        """
        CREATE TABLE t (id int PRIMARY KEY, at timestamptz, code int)
          USING hudi WITH (partition_by = 'day(at)', bloom_columns = 'code');
        INSERT INTO t SELECT i, timestamptz '2026-01-01 00:00+00' + i * interval '1 hour',
                             i % 24 * 4 + i / 24
        FROM generate_series(0, 95) i;
        """
    )
    late = scan_node(db, "SELECT * FROM t WHERE at >= '2026-01-03 23:00+00'")
    assert (late["Actual Rows"], late["Files Read"], late["Files Skipped"]) == (25, 2, 2)
    coded = scan_node(db, "SELECT * FROM t WHERE code IN (41, 45)")
    assert (coded["Actual Rows"], coded["Row Groups Read"], coded["Files Read"]) == (2, 1, 4)


def test_keyed_writes_plan_as_bare_probes(db):
    db.execute(
        """
        CREATE TABLE t (a int, b bigint, v int, PRIMARY KEY (a, b)) USING hudi;
        INSERT INTO t SELECT i % 100, i / 100, i FROM generate_series(1, 50000) i
        """
    )
    for analyzed_target in (False, True):
        if analyzed_target:
            db.execute("ANALYZE t")
        for rows in (100, 2500, 25000):
            db.execute("DROP TABLE IF EXISTS s")
            db.execute(f"CREATE TABLE s AS SELECT * FROM t LIMIT {rows}")
            for step in ("SELECT", "ANALYZE s"):
                db.execute(step)
                for statement in KEYED_WRITES:
                    _, join, outer = plan_nodes(db, statement, "COSTS")
                    assert join["Custom Plan Provider"] == "HudiKeyJoin"
                    assert outer["Node Type"] == "Seq Scan"


def test_a_lookup_is_rechecked_when_the_row_it_was_joined_to_changes(db, connect):
    db.execute(
        """
        CREATE TABLE t (id int PRIMARY KEY, v int) USING hudi;
        INSERT INTO t SELECT i, i * 10 FROM generate_series(1, 20000) i;
        CREATE TABLE h AS SELECT i AS id, i AS link, 0 AS v FROM generate_series(1, 2) i;
        ANALYZE h
        """
    )
    update = "UPDATE h SET v = h.v + t.v FROM t WHERE t.id = h.link"
    assert "Lookup Key" in plan_nodes(db, update, "COSTS")[-1]
    waiter = connect()
    is_blocked = f"SELECT pg_blocking_pids({waiter.info.backend_pid}) <> '{{}}'"
    with ThreadPoolExecutor() as executor, db.transaction():
        db.execute("UPDATE h SET v = 5, link = 1")
        waiting = executor.submit(waiter.execute, update)
        while not waiting.done() and not db.execute(is_blocked).fetchone()[0]:
            pass
    assert waiting.result().rowcount == 1
    assert db.execute("SELECT id, v FROM h ORDER BY id").fetchall() == [(1, 15), (2, 5)]


def test_a_cached_plan_is_made_again_when_its_table_grows(db):
    db.execute(
        """
        CREATE TABLE t (id int PRIMARY KEY) USING hudi;
        INSERT INTO t VALUES (0);
        CREATE TABLE s AS SELECT generate_series(1, 500) id;
        ANALYZE s
        """
    )
    db.execute("PREPARE matches AS SELECT count(*) FROM s JOIN t USING (id)")
    assert "Lookup Key" not in scan_node(db, "EXECUTE matches")
    db.execute("INSERT INTO t SELECT generate_series(1, 20000)")
    assert db.execute("EXECUTE matches").fetchone() == (500,)
    assert scan_node(db, "EXECUTE matches")["Index Probes"] == 500


@pytest.mark.parametrize(
    "name",
    [
        "v6_empty",
        "v6_nonpartitioned",
        "v6_simplekeygen_hivestyle_no_metafields",
        "v6_simplekeygen_nonhivestyle_overwritetable",
        "v6_timebasedkeygen_nonhivestyle",
    ],
)
def test_tables_written_by_spark(db, cluster, lake, shared, name):
    samples = shared / "hudi-tables" / "cow"
    expected = json.loads((samples / f"{name}.expected.json").read_text())
    with zipfile.ZipFile(samples / f"{name}.zip") as archive:
        archive.extractall(lake)
    cluster.hand_over(lake)
    before = set(lake.rglob("*"))
    location = lake / expected["table_dir"]
    db.execute(f"CREATE FOREIGN TABLE t () SERVER hudi OPTIONS (location '{location}')")
    select = "SELECT {} FROM t".format(", ".join(f'"{column}"' for column in expected["columns"]))
    rows = [tuple(row) for row in expected["rows"]]

    assert Counter(db.execute(select)) == Counter(rows)
    for row in rows:
        for position, column in enumerate(expected["columns"]):
            found = db.execute(f'{select} WHERE "{column}" = %s', [row[position]])
            assert Counter(found) == Counter(r for r in rows if r[position] == row[position])
    assert db.execute("SELECT coalesce(sum(rows), 0) FROM hudi_files('t')").fetchone() == (
        len(rows),
    )
    unknown = db.execute("SELECT count(write_amplification) FROM hudi_timeline('t')")
    assert unknown.fetchone() == (0,)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
    assert set(lake.rglob("*")) == before
