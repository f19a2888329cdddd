"""Filters and aggregates on vectors give what PostgreSQL gives without them, and on a heap."""

import random
from collections import Counter

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from collations import create_collations
from plans import FORCE_PARALLEL, nodes_of, plan_of
from test_twin import SEED
from waiting import sqlstate_of, wait_for, waits_for

ROWS = 1500
PICK = "(ARRAY[{}])[1 + (hashint4(i * {salt}) & 1023) % {count}]"

# Each column's type and the values to pick from, or its value in row i. Floats add up exactly.
COLUMNS = {
    "id": ("int", "i"),
    "part": ("text", ["'x'", "'y'", "NULL"]),
    "step": ("int", "nullif(i / 100, 7)"),
    "small": ("smallint", ["-32768", "32767", "0", "1", "NULL"]),
    "n": ("int", "CASE WHEN i % 13 > 0 THEN hashint4(i) / 4096 END"),
    "big": ("bigint", ["9223372036854775807", "-9223372036854775808", "3", "NULL"]),
    "price": ("numeric(7,2)", "CASE WHEN i % 7 > 0 THEN hashint4(-i) % 9999999 / 100.0 END"),
    "rate": ("numeric(15,5)", ["0", "0.00001", "-0.5", "9999999999.99999", "NULL"]),
    "long": ("numeric(24,0)", "CASE WHEN i % 400 = 5 THEN 1e24 - i ELSE i - 700 END"),
    "huge": ("numeric(38,10)", ["1e28 - 1e-10", "1e-10 - 1e28", "1.5", "NULL"]),
    "free": ("numeric", ["1.0", "1.00", "'NaN'", "'Infinity'", "-2", "NULL"]),
    "f4": ("real", "CASE i % 500 WHEN 1 THEN 'NaN' WHEN 2 THEN NULL ELSE i % 9 / 4.0 END"),
    "f8": ("float8", ["0::float8", "'-0'", "0.25", "-8", "NULL", "1024"]),
    "rare": ("float8", "CASE i WHEN 50 THEN 'Infinity' WHEN 950 THEN '-Infinity'::float8 END"),
    "word": ("text COLLATE linguistic", ["'a'", "'B'", "'é'", "'Z'", "''", "NULL"]),
    "name": ("text COLLATE caseless", ["'ab'", "'AB'", "'b'", "'C'", "NULL"]),
    "code": ("char(4)", ["'a'", "'a  '", "E'a\\t'", "'b'", "NULL"]),
    "note": ("varchar(40)", "CASE WHEN i % 5 > 0 THEN md5(i::text) END"),
    "day": ("date", "date '1969-12-01' + i % 60"),
    "at": ("timestamptz", "timestamptz '1999-12-31' + i * interval '5 min'"),
    "flag": ("boolean", ["true", "false", "NULL"]),
    "tags": ("int[]", "CASE WHEN i % 3 > 0 THEN ARRAY[i % 2, NULL] END"),
    "empty": ("int", "NULL"),
}
EXACT = ["step", "small", "n", "big", "price", "rate", "long", "huge", "empty"]
FLOATS = ["f4", "f8", "rare"]

# Of equal values that are spelled differently, a query may show any.
CANONICAL = {"free": "trim_scale({})", "f8": "{} + 0", "name": 'lower({} COLLATE "C")'}

CLAUSES = [
    "note LIKE '%a1%'",
    "word > 'b'",
    "name = 'ab'",
    "small IS DISTINCT FROM 1",
    "coalesce(step, 3) % 3 = 0",
    "(step = 2 OR price < 0)",
    "price < n",
    "price < 1.005",
    "n <= 5000000000",
    "small <> 0 AND 100000 / small > 2",
    "tags[1] = 1",
    "NOT flag",
    "now() > at",
]


def rows_from(first, last):
    values = [
        PICK.format(", ".join(value), salt=salt, count=len(value))
        if isinstance(value, list)
        else value
        for salt, (_, value) in enumerate(COLUMNS.values(), 1)
    ]
    typed = (f"({v})::{kind}" for v, (kind, _) in zip(values, COLUMNS.values(), strict=True))
    return f"SELECT {', '.join(typed)} FROM generate_series({first}, {last}) i"


def outcome(db, query):
    try:
        with db.transaction():
            return Counter(db.execute(f"SELECT q::text FROM ({query}) q", prepare=False))
    except psycopg.DataError as error:
        return error.sqlstate


def compare(db, query):
    """For a query on {t}. Returns the heap's rows, or its SQLSTATE."""
    expected = outcome(db, query.replace("{t}", "heap"))
    for setting in "off", "on":
        db.execute(f"SET hudi_fdw.pushdown = {setting}")
        assert outcome(db, query.replace("{t}", "hudi")) == expected, (setting, query)
    return expected


def write(db, statement):
    for name in "heap", "hudi":
        db.execute(statement.replace("{t}", name))


def create(db, options="table_type = cow"):
    columns = ", ".join(f"{name} {kind}" for name, (kind, _) in COLUMNS.items())
    create_collations(db)
    db.execute(
        f"""
        SET hudi_fdw.row_group_rows = 200;
        SET jit = off;
        -- So that grouping on vectors pays, however small the table.
        SET cpu_operator_cost = 0.00001;
        CREATE TABLE heap ({columns}, PRIMARY KEY (id));
        CREATE TABLE hudi ({columns}, PRIMARY KEY (id))
          USING hudi WITH (partition_by = 'part', page_rows = 64, services = false, {options});
        """
    )
    write(db, f"INSERT INTO {{t}} {rows_from(1, ROWS)}")


def is_pushed(db, query):
    return bool(nodes_of(plan_of(db, query.replace("{t}", "hudi"), analyze=False), "HudiAggregate"))


class Queries:
    def __init__(self, db, seed):
        self.random = random.Random(seed)
        self.values = {
            name: [
                f"{literal}::{kind.split()[0]}"
                for (literal,) in db.execute(f"SELECT quote_nullable({name}) FROM heap")
            ]
            for name, (kind, _) in COLUMNS.items()
        }

    def clause(self):
        column = self.random.choice(list(COLUMNS))
        a, b, c = self.random.choices(self.values[column], k=3)
        comparison = f"{column} {self.random.choice(['=', '<', '<=', '>', '>=', '<>'])} {a}"
        return self.random.choice(
            [
                comparison,
                comparison,
                f"{column} IN ({a}, {b}, {c})",
                f"{column} IS {self.random.choice(['', 'NOT', 'NOT'])} NULL",
                self.random.choice(CLAUSES),
            ]
        )

    def where(self):
        return " AND ".join(["true", *(self.clause() for _ in range(self.random.randint(0, 2)))])

    def term(self, depth):
        if depth == 0:
            return self.random.choice(EXACT)
        right = self.random.choice([self.term(depth - 1), "3", "0.125", "-7::bigint"])
        return f"({self.term(depth - 1)} {self.random.choice('+-*')} {right})"

    def aggregate(self):
        column = self.random.choice([name for name in COLUMNS if name != "flag"])
        extreme = f"{self.random.choice(['min', 'max'])}({column})"
        total = self.random.choice(["sum", "avg"])
        return self.random.choice(
            [
                self.random.choice(["count(*)", f"count({column})", "bool_and(flag)"]),
                CANONICAL.get(column, "{}").format(extreme),
                f"{total}({self.term(0)})",
                f"{total}({self.term(self.random.randint(0, 2))})",
                f"{total}({self.random.choice(FLOATS)}) + 0",
            ]
        )

    def grouped(self):
        choices = [*COLUMNS, "step % 3", "date_trunc('month', day)", "upper(word) || part"]
        keys = self.random.sample(choices, self.random.choice([0, 0, 1, 1, 2, 3]))
        outputs = [CANONICAL.get(key, "{}").format(key) for key in keys]
        outputs += [self.aggregate() for _ in range(self.random.randint(1, 3))]
        grouping = f"GROUP BY {', '.join(keys)}" if keys else ""
        having = self.random.choice(["", "", "", "HAVING sum(price) > 0"])
        return f"SELECT {', '.join(outputs)} FROM {{t}} WHERE {self.where()} {grouping} {having}"

    def plain(self):
        outputs = self.random.sample(list(COLUMNS), self.random.randint(1, 4))
        return f"SELECT {', '.join(outputs)} FROM {{t}} WHERE {self.clause()} AND {self.where()}"


def change(db):
    write(db, "UPDATE {t} SET price = -price, word = 'new', n = NULL WHERE id % 11 = 0")
    write(db, "DELETE FROM {t} WHERE id % 17 = 0 OR id BETWEEN 300 AND 700")
    write(db, f"INSERT INTO {{t}} {rows_from(2000, 2100)}")


@pytest.mark.parametrize("state", ["loaded", "spliced", "logs", "uncommitted", "parallel"])
def test_random_queries(db, state):
    create(db, "table_type = mor, table_version = 9" if state == "logs" else "table_type = cow")
    queries = Queries(db, f"{SEED} {state}")
    if state == "uncommitted":
        db.execute("BEGIN")
    if state != "loaded":
        change(db)
    if state == "spliced":
        # Groups then come in several rounds.
        db.execute("SET work_mem = '64kB'; SET hash_mem_multiplier = 1")
    if state == "parallel":
        db.execute(FORCE_PARALLEL)

    count = 40 if state == "parallel" else 200
    grouped = [queries.grouped() for _ in range(count)]
    results = [
        compare(db, query) for query in grouped + [queries.plain() for _ in range(count // 2)]
    ]
    assert sum(is_pushed(db, query) for query in grouped) > count / 2
    assert sum(isinstance(result, Counter) and result.total() > 0 for result in results) > count


@pytest.mark.parametrize(
    ("outputs", "sqlstate"),
    [
        ("sum(big), avg(big), sum(huge), avg(huge), sum(huge * huge), sum(long * price)", None),
        ("sum(price * (1 - rate) * (1 + rate)), avg(price + 0.001), sum(small + 1)", None),
        ("sum(small + 1::smallint)", "22003"),
        ("sum(n * n + empty)", "22003"),
        ("sum(big - 1)", "22003"),
        ("sum(empty), avg(empty), min(empty), count(empty)", None),
        ("sum(rare), avg(rare), min(rare), sum(f4), avg(f4), max(f4), min(f4)", None),
        ('min(word), max(word), min(word COLLATE "C"), max(note), min(code), max(code)', None),
    ],
)
def test_limits_of_types(db, outputs, sqlstate):
    create(db)
    for query in f"SELECT {outputs} FROM {{t}}", f"SELECT step, {outputs} FROM {{t}} GROUP BY 1":
        result = compare(db, query)
        assert is_pushed(db, query)
        assert result == sqlstate if sqlstate else result.total() > 0


@pytest.mark.parametrize(
    ("kind", "value", "overflows"),
    [
        ("float8", "sin(i) * 10 ^ (i % 30)", []),
        ("real", "sin(i) * 10 ^ (i % 30)", []),
        ("float8", "'-0'::float8", []),
        ("float8", "1e308", ["sum", "avg", "stddev"]),
        ("float8", "1e200 * (i % 2)", ["avg", "stddev"]),
        ("real", "1e38", ["sum"]),
    ],
)
def test_floats_round_and_overflow_as_in_postgresql(db, kind, value, overflows):
    db.execute("SET hudi_fdw.row_group_rows = 200")
    for name, method in ("heap", "heap"), ("hudi", "hudi"):
        db.execute(
            f"CREATE TABLE {name} USING {method} AS"
            f" SELECT ({value})::{kind} AS x FROM generate_series(1, 3000) i"
        )
    for function in "sum", "avg", "stddev":
        query = f"SELECT {function}(x) FROM {{t}}"
        assert (compare(db, query) == "22003") == (function in overflows)
        assert is_pushed(db, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(DISTINCT step), sum(n) FILTER (WHERE flag) FROM {t}",
        "SELECT part, step, count(*) FROM {t} GROUP BY ROLLUP (part, step)",
        "SELECT grouping(part), count(*) FROM {t} GROUP BY part",
        "SELECT count(*) FROM (SELECT FROM {t} GROUP BY random() + step) g",
        "SELECT sum(free), sum(n / 2) FROM {t}",
        "SELECT part, rank() OVER (ORDER BY sum(n)) FROM {t} GROUP BY part",
        "SELECT generate_series(1, step), count(*) FROM {t} GROUP BY step",
        "SELECT count(*) FROM {t} WHERE current_user = 'postgres' AND step > 3",
        "SELECT count(*), max(n) FROM {t} WHERE step = 99",
        "SELECT step FROM {t} GROUP BY step",
        "SELECT count(t), max(t::text) FROM {t} t WHERE t::text LIKE '%a%'",
        "SELECT sum(n) FROM {t} WHERE step IN (SELECT i FROM generate_series(1, n % 5) i)",
        "SELECT (SELECT count(*) + o.step FROM {t} WHERE step < o.step) FROM heap o WHERE id < 9",
        "SELECT l.* FROM generate_series(1, 4) g, LATERAL (SELECT g, max(n) FROM {t}"
        " WHERE step % g = 0 GROUP BY part) l",
        "SELECT sum(n) FROM (SELECT n FROM {t} UNION ALL SELECT id FROM {t}) u",
    ],
)
def test_shapes_of_query(db, query):
    create(db)
    assert compare(db, query).total() > 0


def test_a_clause_sees_only_the_rows_that_reach_it(db):
    create(db)
    write(db, "DELETE FROM {t} WHERE small = 0 AND id < 1000")

    # Zero is still in the dictionaries.
    assert compare(db, "SELECT sum(n) FROM {t} WHERE id < 1000 AND 1 / small = 0").total() == 1
    assert compare(db, "SELECT sum(n) FROM {t} WHERE 1 / small = 0") == "22012"
    db.execute("CREATE TABLE ordered USING hudi AS SELECT generate_series(3, 0, -1) AS n")
    assert db.execute("SELECT n FROM ordered WHERE 6 / n = 3 LIMIT 1").fetchall() == [(2,)]


def test_a_clause_on_one_column_runs_once_for_each_entry(db):
    db.execute(
        """
        CREATE TABLE t USING hudi AS SELECT i, nullif(i % 4, 0) AS n
          FROM generate_series(1, 9000) i;
        CREATE FUNCTION noted(n int) RETURNS boolean STABLE LANGUAGE plpgsql
          AS $$ BEGIN RAISE NOTICE '%', n; RETURN n IS NULL OR n = 2; END $$
        """
    )
    calls = []
    db.add_notice_handler(lambda notice: calls.append(notice.message_primary))

    assert db.execute("SELECT i FROM t WHERE noted(n)").rowcount == 4500
    assert calls == ["1", "2", "3", "<NULL>"]


def test_other_columns_are_decoded_only_for_rows_that_pass(db):
    db.execute(
        "CREATE TABLE t USING hudi WITH (page_rows = 100) AS"
        " SELECT i, md5(i::text) AS note FROM generate_series(1, 1000) i"
    )
    for query, pages in {
        "SELECT note FROM t WHERE i % 1000 = 5": 10 + 1,
        "SELECT count(*) FROM t": 0,
        "SELECT count(*) FROM t WHERE i > 250": 1,
    }.items():
        [scan] = nodes_of(plan_of(db, query), "Foreign Scan")
        assert scan["Pages Read"] == pages, query


def test_stored_values_that_the_declared_type_cannot_hold(db, lake, cluster):
    wide = pa.array([1, 10**6], pa.decimal128(20, 0))
    pq.write_table(pa.table({"n": [1, 40_000], "d": wide}), lake / "a.parquet")
    cluster.hand_over(lake)
    db.execute(
        "CREATE FOREIGN TABLE hudi (n smallint, d numeric(6, 0)) SERVER hudi"
        f" OPTIONS (format 'parquet', location '{lake}')"
    )
    for query in "SELECT sum(n) FROM hudi", "SELECT avg(d) FROM hudi", "SELECT max(n) FROM hudi":
        assert is_pushed(db, query)
        with pytest.raises(errors.NumericValueOutOfRange, match="cannot hold"):
            db.execute(query)


def test_row_security_comes_first(db, connect, new_role):
    role = new_role()
    db.execute(
        f"""
        CREATE TABLE t USING hudi AS SELECT i % 4 AS n, i % 4 > 1 AS is_open
          FROM generate_series(1, 400) i;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY open ON t USING (is_open::text = 'true');
        GRANT SELECT ON t TO {role};
        CREATE FUNCTION leak(n int) RETURNS boolean STABLE COST 0.001 LANGUAGE plpgsql
          AS $$ BEGIN RAISE NOTICE '%', n; RETURN true; END $$
        """
    )
    session, seen = connect(user=role), set()
    session.add_notice_handler(lambda notice: seen.add(notice.message_primary))

    assert session.execute("SELECT count(*), min(n) FROM t WHERE leak(n)").fetchone() == (200, 2)
    assert seen == {"2", "3"}


@pytest.mark.parametrize("state", ["in memory", "spilled", "logs", "uncommitted"])
def test_rescans_keep_the_rows(db, state):
    create(db, "table_type = mor" if state == "logs" else "table_type = cow")
    if state == "spilled":
        db.execute("SET hudi_fdw.work_mem = '256kB'")
        write(db, f"INSERT INTO {{t}} {rows_from(3000, 9000)}")
    if state == "uncommitted":
        db.execute("BEGIN")
    change(db)
    for inner in [
        "SELECT (sum(price), max(note)) FROM {t} WHERE step = o.step AND n > 0",
        "SELECT array_agg(id ORDER BY id) FROM {t} WHERE word = o.word AND day = o.day AND n < o.n",
        "SELECT count(note) FROM {t} WHERE rate = o.rate AND rate = o.price * 0 AND note LIKE 'a%'",
    ]:
        query = f"SELECT id, ({inner}) FROM heap o WHERE id % 50 = 1"
        compare(db, query)
        [scan] = nodes_of(plan_of(db, query.replace("{t}", "hudi")), "Foreign Scan")
        assert scan["Rows Kept"]


def test_a_join_reaches_the_scan_before_a_dear_filter(db):
    create(db)
    db.execute("RESET cpu_operator_cost; ANALYZE hudi")
    db.execute("CREATE TABLE days AS SELECT DISTINCT day FROM heap LIMIT 8; ANALYZE days")
    query = (
        "SELECT t.id FROM days JOIN {t} t USING (day)"
        " WHERE t.n > (SELECT avg(n) FROM heap WHERE step = t.step)"
    )

    assert compare(db, query).total() > 0
    [scan] = nodes_of(plan_of(db, query.replace("{t}", "hudi")), "Foreign Scan")
    [subquery] = scan["Plans"]
    assert scan["Actual Loops"] == 8
    assert subquery["Actual Loops"] == 8 * ROWS // 60


@pytest.mark.parametrize(
    "update",
    [
        "UPDATE counts c SET n = (SELECT count(*) FROM {t} WHERE note LIKE 'a%' AND step < c.n)",
        "UPDATE counts c SET n = t.id FROM {t} t WHERE t.id BETWEEN 5 AND 6 AND t.id % 2 = 0",
    ],
)
def test_a_heap_update_that_waited_reads_the_table_again(db, connect, update):
    create(db)
    db.execute("CREATE TABLE counts AS SELECT 1 AS n")
    other, observer, results = connect(), connect(), []
    for name in "heap", "hudi":
        other.execute("BEGIN; UPDATE counts SET n = 5")
        db.pgconn.send_query(update.replace("{t}", name).encode())
        wait_for(lambda: waits_for(observer, db, "transactionid"))
        other.execute("COMMIT")
        assert sqlstate_of(db) is None
        results += db.execute("TABLE counts").fetchone()

    assert results[0] == results[1] > 5
