"""Reading and background work, where PostgreSQL 16, 17 and 18 plan or run them differently."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from lakes import new_lake
from newer_servers import needs
from plans import FORCE_PARALLEL, nodes_of, plan_of
from services import EAGER, base_files, create_with_history, set_services
from test_pushdown import compare, create, is_pushed, write
from throwaway import throwaway_cluster
from waiting import wait_for

ONLY_NESTED_LOOPS = "SET enable_hashjoin = off; SET enable_mergejoin = off"


def create_twins(db, columns, rows):
    db.execute("SET hudi_fdw.row_group_rows = 200; SET cpu_operator_cost = 0.00001; SET jit = off")
    for name in "heap", "hudi":
        db.execute(f"CREATE TABLE {name} ({columns}) USING {name}")
    write(db, f"INSERT INTO {{t}} SELECT {rows} FROM generate_series(1, 1000) i")
    write(db, "ANALYZE {t}")


def assert_pushed_and_right(db, query):
    rows = compare(db, query)
    assert is_pushed(db, query), query
    return rows.total()


@pytest.mark.parametrize("kind", ["table", "foreign table", "parquet"])
def test_a_null_in_a_not_null_column_is_found(db, cluster, lake, kind):
    if kind == "parquet":
        pq.write_table(pa.table({"id": [1], "n": [1]}), lake / "a.parquet")
        cluster.hand_over(lake)
        db.execute(
            "CREATE FOREIGN TABLE t (id bigint, n bigint NOT NULL) SERVER hudi"
            f" OPTIONS (location '{lake}', format 'parquet')"
        )
        pq.write_table(pa.table({"id": [2], "n": pa.nulls(1, pa.int64())}), lake / "b.parquet")
        cluster.hand_over(lake)
    else:
        at = f"USING hudi WITH (location = '{lake}/t')"
        db.execute(f"CREATE TABLE other (id int PRIMARY KEY, n int) {at}")
        db.execute("INSERT INTO other VALUES (1, 1)")
        db.execute(
            f"CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL) {at}"
            if kind == "table"
            else "CREATE FOREIGN TABLE t (id int, n int NOT NULL) SERVER hudi"
            f" OPTIONS (location '{lake}/t')"
        )
        db.execute("INSERT INTO other VALUES (2, NULL)")

    # The planner meets an inlined function's tables later than the query's own.
    db.execute("CREATE FUNCTION inlined() RETURNS SETOF t STABLE LANGUAGE sql AS 'TABLE t'")
    sources = ["t", "inlined()", "(TABLE t UNION ALL SELECT * FROM t WHERE id = 9)"]
    for source, pushdown in itertools.product(sources, ["on", "off"]):
        db.execute(f"SET hudi_fdw.pushdown = {pushdown}")
        for query, expected in [
            ("SELECT id FROM {} s WHERE n IS NULL", 2),
            ("SELECT id FROM {} s WHERE n IS NOT NULL", 1),
            ("SELECT id FROM {} s WHERE n = n", 1),
            ("SELECT id FROM {} s WHERE n IS NULL OR id IS NULL", 2),
            ("SELECT count(n) FROM {} s", 1),
            ("SELECT id FROM generate_series(1, 2) g JOIN {} s ON id = g AND n IS NULL", 2),
        ]:
            assert db.execute(query.format(source)).fetchall() == [(expected,)], (source, query)


@pytest.mark.parametrize("settings", ["SET enable_sort = off", "SET enable_hashagg = off"])
def test_grouping_by_keys_that_the_planner_drops(db, settings):
    """The type bit can be sorted, but not hashed."""
    create_twins(
        db, "a int, b int, bits bit(2), word text", "i % 3, i % 5, i::bit(2), 'w' || i % 2"
    )
    db.execute(settings)
    for query, groups in [
        ("SELECT bits, a, count(*) FROM {t} WHERE bits = '01' GROUP BY bits, a", 3),
        ("SELECT a, sum(b) FROM {t} WHERE a = 1 GROUP BY a", 1),
        ("SELECT sum(b) FROM {t} WHERE a = 7 GROUP BY a", 0),
        ("SELECT 'all', sum(b) FROM {t} WHERE a = 7 GROUP BY 1", 0),
        ("SELECT a, b, count(*) FROM {t} WHERE a = b GROUP BY a, b", 3),
        ("SELECT upper(word), b, max(a) FROM {t} WHERE upper(word) = 'W1' GROUP BY 1, 2", 5),
        ("SELECT a + b, count(*) FROM {t} GROUP BY 1 HAVING a + b > 3 AND count(*) > 1", 3),
    ]:
        assert assert_pushed_and_right(db, query) == groups, query

    db.execute("RESET enable_sort")
    reordered = "SELECT a, b, count(*) FROM {t} GROUP BY a, b ORDER BY b DESC, a LIMIT 4"
    assert assert_pushed_and_right(db, reordered) == 4


def test_aggregates_that_newer_versions_sort_first_or_divide(db):
    create_twins(db, "a int, b int", "i % 3, i % 50")
    db.execute(FORCE_PARALLEL)
    for outputs in [
        "count(DISTINCT b), sum(b)",
        "array_agg(b ORDER BY b), min(b)",
        "cardinality(array_agg(b)), length(string_agg(b::text, ',')), avg(b)",
    ]:
        assert compare(db, f"SELECT a, {outputs} FROM {{t}} GROUP BY a").total() == 3
    rollup = "SELECT a, sum(b) FROM {t} GROUP BY ROLLUP (a) HAVING a IS NULL OR a = 1"
    assert compare(db, rollup).total() == 2


def test_the_server_takes_the_states_of_sums_as_we_write_them(db):
    """One query for each form in src/pg/aggregate/partial.c, with several states to a group."""
    create(db)
    for column, workers in itertools.product(
        ["small", "n", "big", "price", "rate", "long", "huge", "empty", "f4", "f8"], [False, True]
    ):
        db.execute(FORCE_PARALLEL if workers else "RESET parallel_setup_cost")
        where = "WHERE id % 7 > 0" if workers else ""
        outputs = f"count({column}), sum({column}) + 0, avg({column}) + 0"
        query = f"SELECT step % 2, {outputs} FROM {{t}} {where} GROUP BY 1"
        assert assert_pushed_and_right(db, query) == 3


def test_extremes_of_bytes_and_records(db):
    needs(db, 18)
    db.execute('CREATE TYPE pair AS (n int, word text COLLATE "und-x-icu")')
    create_twins(
        db,
        "a int, bytes bytea, p pair",
        "i % 3, substr(sha256(int4send(nullif(i % 400, 0))), 1, i % 5 + i % 3),"
        " CASE WHEN i % 9 > 0 THEN (nullif(i % 4 - 2, 1), chr(65 + i % 50))::pair END",
    )
    for column in "bytes", "p":
        query = f"SELECT a, min({column}), max({column}) FROM {{t}} GROUP BY a"
        assert assert_pushed_and_right(db, query) == 3


@pytest.mark.parametrize(("collation", "version"), [("pg_c_utf8", 17), ("pg_unicode_fast", 18)])
def test_builtin_collations_prune(db, collation, version):
    needs(db, version)
    create_twins(db, f"word text COLLATE {collation}", "(ARRAY['B', 'a', 'é', '😀'])[1 + i / 251]")
    for clause in "word < 'a'", "word >= 'z'", "word > 'ｚ'", "upper(word) = 'É'", "word ILIKE 'É'":
        assert compare(db, f"SELECT * FROM {{t}} WHERE {clause}").total() > 0
    assert_pushed_and_right(db, "SELECT min(word), max(word) FROM {t}")
    [scan] = nodes_of(plan_of(db, "SELECT * FROM hudi WHERE word < 'a'"), "Foreign Scan")
    assert scan["Row Groups Skipped"] > 0


def test_like_under_a_nondeterministic_collation(db):
    needs(db, 18)
    create(db)
    for clause in "name LIKE 'aB'", "name LIKE 'A%'", "name NOT LIKE '_B'", "strpos(name, 'c') > 0":
        assert compare(db, f"SELECT id FROM {{t}} WHERE {clause}").total() > 0
        assert_pushed_and_right(db, f"SELECT count(*) FROM {{t}} WHERE {clause}")


@pytest.mark.parametrize("settings", ["RESET enable_hashjoin", ONLY_NESTED_LOOPS])
def test_joins_whose_clauses_come_in_several_forms(db, settings):
    create_twins(db, "id int PRIMARY KEY, next int, n int", "i, nullif(i * 7 % 1300, 14), i % 100")
    db.execute("CREATE TABLE few AS SELECT nullif(i * 90 + 2, 92) k FROM generate_series(0, 13) i")
    db.execute(f"ANALYZE few; {settings}")
    chain = "few LEFT JOIN {t} a ON a.id = k LEFT JOIN {t} b ON b.id = a.next"
    for joined in [
        chain,
        chain + " LEFT JOIN {t} c ON c.id = b.next AND c.n > a.n",
        chain + " WHERE b.id IS NULL",
        "few LEFT JOIN ({t} a LEFT JOIN {t} b ON b.id = a.next) ON a.id = k",
        "few LEFT JOIN {t} a ON a.id = k JOIN {t} b ON b.id = coalesce(a.next, 5)",
        "few LEFT JOIN {t} a ON a.id = k LEFT JOIN {t} b ON b.n = a.n AND b.next IS NOT NULL",
        "few LEFT JOIN (SELECT 3 three, id FROM {t}) a ON id = k LEFT JOIN {t} b ON b.id = three",
        "few FULL JOIN {t} a ON a.id = k LEFT JOIN {t} b ON b.id = a.next",
        "few WHERE EXISTS (SELECT FROM {t} WHERE next = k)",
        "few WHERE NOT EXISTS (SELECT FROM {t} WHERE next = k)",
        "few WHERE k IN (SELECT id FROM {t} WHERE n = k % 100)",
        "{t} a JOIN {t} b USING (id) WHERE id = 1 OR id = 5 OR id = 5000",
        "{t} WHERE id IN (VALUES (1), (5), (5), (NULL))",
    ]:
        assert compare(db, f"SELECT * FROM {joined}").total() > 0, joined

    plan = plan_of(db, "SELECT * FROM " + chain.replace("{t}", "hudi"))
    if settings == ONLY_NESTED_LOOPS:
        assert ["Lookup Key" in scan for scan in nodes_of(plan, "Foreign Scan")] == [True, True]


def test_a_generic_plan_is_explained_without_its_parameters(db):
    needs(db, 16)
    create_twins(db, "id int PRIMARY KEY, n int", "i, i % 10")
    for query, line in [
        ("SELECT * FROM hudi WHERE id = $1", "Lookup Key: (id = $1)"),
        ("SELECT * FROM hudi WHERE n = ANY ($1)", "Pruning: (n = ANY ($1))"),
        ("SELECT n, sum(id) FROM hudi WHERE n > $1 GROUP BY n", "HudiAggregate"),
    ]:
        result = db.pgconn.exec_(f"EXPLAIN (GENERIC_PLAN) {query}".encode())
        lines = [result.get_value(row, 0).decode() for row in range(result.ntuples)]
        assert line in "\n".join(lines), result.error_message


@pytest.mark.parametrize("statement", ["ANALYZE t", "VACUUM ANALYZE t", "ANALYZE"])
@pytest.mark.parametrize("right", ["pg_maintain", "MAINTAIN ON t"])
def test_maintain_allows_analyze_but_not_the_procedures(db, connect, new_role, right, statement):
    needs(db, 17)
    role = new_role()
    db.execute("CREATE TABLE t USING hudi AS SELECT generate_series(1, 10) n")
    db.execute(f"GRANT {right} TO {role}")
    maintainer = connect(user=role)
    of_foreign_table = "SELECT n_distinct FROM pg_stats WHERE attname = 'n' AND NOT inherited"
    connect(user=new_role()).execute(statement)
    assert db.execute(of_foreign_table).fetchall() == []
    maintainer.execute(statement)
    assert db.execute(of_foreign_table).fetchall() == [(-1,)]
    with pytest.raises(errors.InsufficientPrivilege):
        maintainer.execute("CALL hudi_clean('t')")


@pytest.mark.parametrize("statement", ["UPDATE t SET n = 9", "CALL hudi_clean('t')"])
def test_transaction_timeout_ends_a_wait_for_hudis_lock(db, connect, lake, statement):
    needs(db, 17)
    create_with_history(db, lake / "t")
    (lake / "t/.hoodie/lock").touch()
    session = connect()
    session.execute("SET transaction_timeout = '300ms'")
    session.pgconn.send_query(statement.encode())
    running = "SELECT FROM pg_stat_activity WHERE pid = %s"
    pid = session.info.backend_pid
    wait_for(lambda: not db.execute(running, [pid]).fetchall())
    assert session.pgconn.get_result().error_field(ord("C")) == b"25P04"

    (lake / "t/.hoodie/lock").unlink()
    db.execute("UPDATE t SET n = n + 1")
    db.execute("CALL hudi_clean('t')")
    assert db.execute("TABLE t").fetchall() == [(1, 3)]
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


def test_transaction_timeout_spares_the_workers(db):
    needs(db, 17)
    with throwaway_cluster(EAGER) as cluster, cluster.connect() as session:
        session.execute("CREATE EXTENSION hudi_fdw")
        set_services(session, "off")
        location = new_lake(cluster) / "t"
        create_with_history(session, location)
        session.execute("ALTER DATABASE postgres SET transaction_timeout = '100ms'")

        # The cleaner waits for Hudi's lock, in a transaction.
        (location / ".hoodie/lock").touch()
        set_services(session, "on")
        outlasting = "SELECT FROM hudi_stat_progress WHERE now() - started_at > '0.5 s'"
        ended = "due to transaction timeout"
        wait_for(lambda: session.execute(outlasting).fetchall() or ended in cluster.log())
        assert base_files(location) == 3
        (location / ".hoodie/lock").unlink()
        wait_for(lambda: base_files(location) == 1 or ended in cluster.log())
        assert ended not in cluster.log()
