"""Every SQL example of README.md and docs/ runs as it is printed.

A page's `sql` blocks run in order, in an empty database with the extension. A page that assumes
more, or states results, has a scene below. A block whose first line is such as
"-- PostgreSQL 17 and later" is left out of the page's plain run, and is part of a further one.
"""

import inspect
import re
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import manual
from lakes import create_extension
from manual import blocks_of, manual_pages, text_of
from manual_reader import INSTANT, reading, require_harmless
from mirroring import LOGICAL, PASSWORD, drop_database
from samples import assert_expected_rows, unzip
from standby import online_copy, started
from throwaway import throwaway_cluster
from waiting import wait_for

# These need another server, or a bucket.
RUN_ELSEWHERE = {
    "docs/object-stores.md": "test/s3/test_docs.py",
    "docs/pipelines.md": "test/python/test_pipeline.py",
}
# Sections with SQL inside a program or a command, and the test that reads and runs their blocks.
IN_PROGRAMS = {
    "docs/clients.md": {
        "psycopg": "test/python/test_psycopg.py",
        "dbt": "test/python/test_dbt.py",
    },
    "docs/development.md": {"Spark as the judge": "test/interop/test_docs.py"},
    "docs/installing.md": {"Preloading": "test/install/test_installing.py"},
}
RUNS = [
    pytest.param(page, version, id=f"{page} from PostgreSQL {version}" if version else page)
    for page in manual_pages()
    if page not in RUN_ELSEWHERE
    for version in sorted({block.least_version for block in blocks_of(page, "sql")})
]

SCENES = {}

ORDERS = "id bigint PRIMARY KEY, status text, total numeric(12,2), day date"


@pytest.fixture(scope="module")
def cluster():
    """Its workers are on, as a reader's are."""
    with throwaway_cluster({**LOGICAL, "hudi_fdw.services": "on"}) as running:
        yield running


@pytest.fixture
def shop(cluster):
    """A connection to the database that examples name."""
    with cluster.connect() as admin:
        admin.execute("CREATE DATABASE shop STRATEGY file_copy")
        with cluster.connect("shop") as db:
            create_extension(db)
            yield db
        drop_database(cluster, "shop")
        for (role,) in admin.execute("SELECT oid::regrole::text FROM pg_roles WHERE oid >= 16384"):
            admin.execute(f"DROP ROLE {role}")
        admin.execute("ALTER SYSTEM RESET ALL")
        admin.execute("SELECT pg_reload_conf()")


@pytest.mark.parametrize(("page", "version"), RUNS)
def test_the_examples_run(page, version, shop, cluster, request):
    if shop.info.server_version // 10000 < version:
        pytest.skip(f"some examples of {page} need PostgreSQL {version}")
    with reading(page, shop, cluster, version) as reader:
        if play := SCENES.get(page):
            _, *fixtures = inspect.signature(play).parameters
            play(reader, *map(request.getfixturevalue, fixtures))


def test_no_page_is_left_unrun():
    assert set(SCENES) <= {run.values[0] for run in RUNS}
    in_bucket = text_of("test/s3/suites.txt").split()
    for page, test in RUN_ELSEWHERE.items():
        assert f'with reading("{page}", ' in text_of(test)
        assert test.startswith("test/python/") or {test, "test/s3"} & set(in_bucket)
        assert not any(block.least_version for block in blocks_of(page, "sql"))


@pytest.mark.parametrize("page", manual_pages())
def test_no_sql_hides_outside_its_blocks(page):
    sections = IN_PROGRAMS.get(page, {})
    for heading, test in sections.items():
        assert f'"{heading}")' in text_of(test)
    assert manual.hidden_sql_in(text_of(page), but_under=sections) == []
    assert not re.search(r"^[ >]*(```|~~~)", manual.prose_in(text_of(page)), re.M)


@pytest.mark.parametrize(
    ("text", "is_hidden"),
    [
        ("```\nSELECT 1;\n```\n", True),
        ("```SQL\nselect * from t\n```\n", True),
        ("- So:\n\n  ~~~postgresql\n  call hudi_clean('t');\n  ~~~\n", True),
        ("```console\nshop=# CREATE TABLE t (id int);\n```\n", True),
        ("```sh\nsudo -u postgres psql -c 'CREATE EXTENSION hudi_fdw'\n```\n", True),
        ("```python\ndb.execute('INSERT INTO t VALUES (1)')\n```\n", True),
        ("So:\n\n    DELETE FROM t;\n", True),
        ("```sql\nSELECT 1;\n```\n", False),
        ("```python\nwith connect() as db:\n    import this\n```\n", False),
    ],
)
def test_hidden_sql_is_found(text, is_hidden):
    assert bool(manual.hidden_sql_in(text)) == is_hidden


@pytest.mark.parametrize(
    "script",
    [
        "CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host 'db.example.com')",
        "CREATE SUBSCRIPTION s CONNECTION 'host=db.example.com' PUBLICATION p",
        "CREATE SERVER s FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root 's3://bucket')",
        "ALTER SERVER s OPTIONS (endpoint 'store.example.com')",
        "CREATE TABLE t () USING hudi WITH (location = '/srv/t')",
    ],
)
def test_an_example_that_would_leave_the_test_is_not_run(script):
    with pytest.raises(AssertionError, match="an example"):
        require_harmless(script, "/folder")


def scene(page):
    """What a page assumes and states. It gets a Reader, and then the fixtures that it names."""

    def register(function):
        SCENES[page] = function
        return function

    return register


def create_orders(reader, options="services = off"):
    """With three rows, in two commits. Returns the instant of the first."""
    reader.db.execute(f"CREATE TABLE orders ({ORDERS}) USING hudi WITH ({options})")
    reader.db.execute(
        "INSERT INTO orders VALUES (1, 'new', 10, '2026-06-30'), (2, 'new', 20, '2026-07-01'),"
        " (3, 'new', 30, '2026-07-02')"
    )
    first = reader.value("SELECT hudi_latest_instant('orders')")
    reader.db.execute("UPDATE orders SET status = 'paid' WHERE id = 2")
    return first


def leave_table(reader, path):
    """In the lake and undeclared, as another engine would. Its one row is (7, 'ada')."""
    reader.db.execute(
        "CREATE TABLE passing (id int PRIMARY KEY, rider text)"
        f" USING hudi WITH (location = '{reader.lake}/{path}')"
    )
    reader.db.execute("INSERT INTO passing VALUES (7, 'ada')")
    reader.db.execute("DROP TABLE passing")


def create_accounts(db):
    db.execute("CREATE TABLE accounts (id int PRIMARY KEY, balance int, password text)")
    db.execute("INSERT INTO accounts VALUES (1, 100, 'secret')")


def column(output, number):
    """Of all rows in psql's output that have so many columns, headings included."""
    return [cells[number] for cells in (line.split("|") for line in output) if cells[1:]]


def files_with(folder, word):
    return [path for path in folder.rglob("*") if path.is_file() and word in path.read_bytes()]


@scene("README.md")
def readme(reader):
    leave_table(reader, "trips")
    create_accounts(reader.db)
    output = reader.run_through("CREATE TABLE stock")
    assert reader.rows("TABLE stock") == [(2, "nut", 25), (3, "washer", 29)]
    (path,) = [line for line in output if line.endswith(".parquet")]
    assert sorted(pq.read_table(path)["count"].to_pylist()) == [25, 29]

    reader.run_through("IMPORT FOREIGN SCHEMA")
    assert reader.rows("TABLE trips") == reader.rows("TABLE lake.trips") == [(7, "ada")]

    output = reader.run_through("hudi_consume_changes")
    assert " ".join(column(output, 0)) == "op i i u i d u op i i"
    assert reader.rows("SELECT op FROM hudi_consume_changes(NULL::stock, 'report')") == []

    reader.run_through("hudi_mirror_create")
    reader.db.execute("CALL hudi_mirror_wait('lake.accounts')")
    assert reader.rows("TABLE lake.accounts") == [(1, 100, "secret")]


@scene("docs/changes.md")
def changes(reader):
    reader.filled_in[INSTANT] = create_orders(reader)
    output = reader.run_through("hudi_as_of")
    as_jsonb = output[1].split("|")
    assert (as_jsonb[0], output[2]) == ("u", "(1 row)")
    assert '"status": "new"' in as_jsonb[-2]
    assert '"status": "paid"' in as_jsonb[-1]
    assert column(output[4:8], 0) == ["i", "i", "i", "u"]
    assert output[7:9] == ["u|2|paid|20.00|2026-07-01", "(4 rows)"]
    assert output[9:11] == ["id|status|total|day", "(0 rows)"]
    assert output[-2] == reader.value("SELECT max(instant) FROM hudi_timeline('orders')")


@scene("docs/erasing.md")
def erasing(reader):
    db = reader.db
    db.execute(
        "CREATE TABLE customers (id int PRIMARY KEY, name text)"
        f" USING hudi WITH (location = '{reader.lake}/customers', compression = 'none')"
    )
    db.execute("INSERT INTO customers VALUES (41, 'Hopper'), (42, 'Lovelace')")
    assert files_with(reader.lake, b"Lovelace")
    reader.run_through("hudi_erase('customers')")
    assert reader.rows("TABLE customers") == [(41, "Hopper")]
    assert not files_with(reader.lake, b"Lovelace")

    for block in blocks_of("docs/pipelines.md", "sql"):
        if "cron" not in block.text:
            db.execute(block.text)
    db.execute("INSERT INTO bronze_orders VALUES (1, 'ada', 5, 'paid'), (2, 'bob', 7, 'paid')")
    db.execute("CALL refresh_silver()")
    db.execute("CALL refresh_gold()")
    reader.run_through("hudi_erase('gold_revenue')")
    assert reader.rows("TABLE gold_revenue") == [("bob", 1, 7)]
    for table in ("bronze_orders", "silver_orders", "gold_revenue"):
        paths = [path for (path,) in reader.rows(f"SELECT path FROM hudi_files('{table}')")]
        assert pq.read_table(paths)["customer"].to_pylist() == ["bob"]


@scene("docs/functions.md")
def functions(reader):
    create_orders(reader)
    assert column(reader.run_through("hudi_timeline"), 1) == ["rows_updated", "1", "0"]


@scene("docs/maintenance.md")
def maintenance(reader):
    db = reader.db
    db.execute(
        "CREATE TABLE orders (id int PRIMARY KEY, customer text, placed_at date, status text)"
        " USING hudi WITH (table_type = 'mor')"
    )
    db.execute(
        "INSERT INTO orders SELECT i, 'c' || i % 3, '2026-07-16', 'new'"
        " FROM generate_series(1, 4) i"
    )
    db.execute("UPDATE orders SET status = 'cancelled' WHERE id = 3")
    leave_table(reader, "trips")
    db.execute(f"CREATE TABLE trips () USING hudi WITH (location = '{reader.lake}/trips')")
    services = "SELECT services FROM hudi_tables"
    assert reader.rows(services) == [(False,), (True,)]

    assert {"orders|t|1|", "trips|t|0|"} <= set(reader.run_through("retain_for"))
    reader.run_through("ALTER DATABASE")
    wait_for(lambda: reader.rows(services) == [(False,), (False,)])

    reader.run_through("hudi_compact")
    assert reader.rows("SELECT kind FROM hudi_files('orders')") == [("base",)]
    reader.run_through("hudi_cluster")
    path = reader.value("SELECT path FROM hudi_files('orders')")
    assert pq.read_table(path)["id"].to_pylist() == [3, 1, 2, 4]

    saved = reader.filled_in[INSTANT] = reader.value("SELECT hudi_latest_instant('orders')")
    assert {saved, "DELETE 4"} <= set(reader.run_through("hudi_restore"))
    assert saved in reader.messages
    assert reader.rows("SELECT id FROM orders") == [(1,), (2,), (3,), (4,)]
    assert reader.rows("SELECT FROM hudi_timeline('orders') WHERE action = 'savepoint'") == []


@scene("docs/merge-on-read.md")
def merge_on_read(reader):
    assert column(reader.run_through("hudi_files"), 0) == ["kind", "base", "log"]
    assert reader.rows("SELECT kind FROM hudi_files('stock')") == [("base",)]
    assert reader.rows("TABLE stock") == [(1, 9, "bolts"), (2, 5, "nuts")]


@scene("docs/metadata-table.md")
def metadata_table(reader, shared):
    sample = "cow/v9_txns_simple_meta"
    location = unzip(shared, sample, reader.lake)
    reader.cluster.hand_over(reader.lake)
    reader.db.execute(f"CREATE TABLE payments () USING hudi WITH (location = '{location}')")
    index = location / ".hoodie/metadata/secondary_index_merchant_idx"
    assert index.exists()
    reader.run_through("hudi_drop_metadata_index")
    assert not index.exists()
    assert_expected_rows(reader.db, "payments", shared, sample)

    create_orders(reader, f"location = '{reader.lake}/orders', services = off")
    reader.run_through("metadata_table = 'create'")
    parts = {path.name for path in reader.lake.glob("orders/.hoodie/metadata/[a-z]*")}
    assert parts == {"files", "column_stats"}


@scene("docs/mirrors.md")
def mirrors(reader, publisher):
    create_accounts(reader.db)
    output = reader.run_through("hudi_mirror_create(")
    assert column(output, 1)[:2] == ["state", "streaming"]
    assert output[-2] == 'i||{"id": 1, "balance": 100}'

    reader.filled_in |= {
        "host 'db.example.com'": f"host '127.0.0.1', port '{publisher.port}'",
        "user 'replicator', password '...'": f"user 'reader', password '{PASSWORD}'",
    }
    drop_database(publisher, "shop")
    with publisher.connect() as admin:
        admin.execute("CREATE DATABASE shop")
    tables = ("customers", "orders")
    with publisher.connect("shop") as there:
        for table in tables:
            there.execute(f"CREATE TABLE {table} (id int PRIMARY KEY)")
            there.execute(f"INSERT INTO {table} VALUES (1)")
        reader.run_through("CREATE PUBLICATION", there)
        reader.run_through("hudi_mirror_create_remote")
        for table in tables:
            there.execute(f"INSERT INTO {table} VALUES (2)")
            reader.db.execute(f"CALL hudi_mirror_wait('lake.{table}')")
            assert reader.rows(f"TABLE lake.{table}") == [(1,), (2,)]


@scene("docs/operations.md")
def operations(reader):
    create_orders(reader, f"location = '{reader.lake}/orders'")
    rows = reader.rows("TABLE orders")
    reader.run_through("pg_dump")
    backup = reader.folder / "backup"
    assert "CREATE TABLE public.orders" in (backup / "shop.sql").read_text()
    reader.db.execute(f"CREATE TABLE saved () USING hudi WITH (location = '{backup}/lake/orders')")
    assert reader.rows("TABLE saved") == rows
    assert reader.value("SELECT services FROM hudi_tables WHERE table_name = 'orders'::regclass")

    reader.db.execute("ALTER TABLE orders SET (services = off)")
    last = reader.filled_in[INSTANT] = reader.value("SELECT hudi_latest_instant('orders')")
    copy = online_copy(reader.cluster)
    reader.db.execute("DELETE FROM orders WHERE id = 1")
    with started(copy), copy.connect("shop") as recovered:
        assert sorted(recovered.execute("TABLE orders")) == rows[1:]
        reader.run_through("hudi_take_over", recovered)
        assert f"DETAIL:  The last commit of this database is {last}." in reader.messages
        assert sorted(recovered.execute("TABLE orders")) == rows


@scene("docs/reading.md")
def queries(reader):
    reader.db.execute(
        "SET hudi_fdw.row_group_rows = 64;"
        "CREATE TABLE orders (id int PRIMARY KEY, total int) USING hudi WITH (page_rows = 16);"
        "INSERT INTO orders SELECT i, i FROM generate_series(0, 255) i;"
        "CREATE TABLE lines (order_id int, line int, PRIMARY KEY (order_id, line)) USING hudi;"
        "INSERT INTO lines SELECT i / 3, i % 3 FROM generate_series(0, 767) i;"
        "CREATE TABLE wanted AS SELECT 9 AS id; ANALYZE wanted"
    )
    output = reader.run_through("JOIN orders")
    assert sorted(line for line in output if line[0].isdigit()) == sorted(
        ["42|42", "7|7", "42|42", "42|1", "42|2", "9|9"]
    )
    for query in blocks_of("docs/reading.md", "sql")[0].text.splitlines():
        assert "Lookup Key" in str(reader.rows(f"EXPLAIN {query}")), query


@scene("docs/sharing.md")
def sharing(reader):
    leave_table(reader, "trips")
    reader.run_through("CREATE TABLE trips")
    assert reader.rows("TABLE trips") == [(7, "ada")]

    reader.run_through("non_blocking")
    reader.db.execute("INSERT INTO events VALUES (1, 1, 'a load goes to logs too')")
    assert reader.rows("SELECT kind FROM hudi_files('events')") == [("log",)]

    reader.run_through("cdc = true")
    reader.db.execute("INSERT INTO orders VALUES (1, 10)")
    reader.db.execute("UPDATE orders SET total = 11")
    assert len(list(reader.cluster.folder.glob("data/hudi/orders*/.*cdc"))) == 1


@scene("docs/tables.md")
def tables(reader):
    for path in ("trips", "sales/trips", "sales/refunds"):
        leave_table(reader, path)
    reader.db.execute("CREATE ROLE analyst")
    (reader.folder / "in/dump").mkdir()
    pq.write_table(
        pa.table({"id": [1, 2], "word": ["a", "b"]}), reader.folder / "in/dump/0.parquet"
    )
    reader.cluster.hand_over(reader.folder)

    reader.run_through("hudi_enable_merge")
    assert reader.rows("TABLE trips") == [(7, "ada")]
    merge = "MERGE INTO events USING trips ON false WHEN NOT MATCHED THEN INSERT VALUES (trips.id)"
    assert reader.db.execute(merge).rowcount == 1

    reader.run_through("IMPORT FOREIGN SCHEMA")
    assert reader.rows(
        "SELECT foreign_table_schema || '.' || foreign_table_name"
        " FROM information_schema.foreign_tables WHERE foreign_table_schema IN ('lake', 'chosen')"
    ) == [
        ("chosen.refunds",),
        ("lake.events",),
        ("lake.orders",),
        ("lake.refunds",),
        ("lake.sales_trips",),
        ("lake.trips",),
    ]
    assert reader.rows("SELECT _hoodie_record_key FROM chosen.refunds") == [("7",)]

    reader.run_through("format 'parquet'")
    assert reader.rows("TABLE loaded") == [(1, "a"), (2, "b")]

    reader.run_through("GRANT USAGE")
    reader.db.execute("GRANT CREATE ON SCHEMA public TO analyst; SET ROLE analyst")
    reader.db.execute("CREATE TABLE r () USING hudi WITH (server = 'sales', location = 'refunds')")
    assert reader.rows("TABLE r") == [(7, "ada")]


@scene("docs/writing.md")
def writing(reader):
    create_orders(reader, "partition_by = 'day'")
    reader.db.execute(
        f"CREATE TABLE staging ({ORDERS}); CREATE TABLE corrected ({ORDERS});"
        "INSERT INTO staging VALUES (1, 'new', 11, '2026-06-30'),"
        " (3, 'cancelled', 0, '2026-07-02'), (4, 'new', 40, '2026-08-01');"
        "INSERT INTO corrected VALUES (2, 'paid', 22, '2026-07-01'), (9, 'new', 90, '2026-09-01')"
    )
    assert reader.run_through("ON CONFLICT") == ["INSERT 0 2", "MERGE 3"]
    assert reader.rows("SELECT id, total FROM orders") == [(1, 11), (2, 20), (4, 40)]

    reader.run_through("corrected")
    assert reader.rows("SELECT id, total, day FROM orders WHERE id > 1") == [
        (2, 22, date(2026, 7, 1)),
        (4, 40, date(2026, 8, 1)),
    ]
    newest = "SELECT action FROM hudi_timeline('orders') ORDER BY instant DESC LIMIT 1"
    assert reader.value(newest) == "replacecommit"
