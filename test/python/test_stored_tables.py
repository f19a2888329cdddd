"""Declaring the tables of other engines: their keys, their options, and what is refused."""

import pytest
from psycopg import errors

from arrow_rows import column_names
from newer_servers import constraints
from samples import assert_expected_rows, set_properties, unzip

PARTITIONED = "cow/v6_simplekeygen_nonhivestyle_overwritetable"
TWO_FIELD_KEY = "cow/v9_txns_complex_nometa"
DUPLICATE_KEYS = "cow/v9_timebasedkeygen_nonhivestyle"
WITH_LOGS = "mor/v6_trips_8i1u"


@pytest.fixture
def sample(lake, cluster, shared):
    def copy_sample(name):
        location = unzip(shared, name, lake)
        cluster.hand_over(lake)
        return location

    return copy_sample


def declare(db, location, columns="", name="t", **options):
    rest = "".join(f", {option} = '{value}'" for option, value in options.items())
    db.execute(f"CREATE TABLE {name} ({columns}) USING hudi WITH (location = '{location}'{rest})")


def as_if_by_another_engine(db, location, definition, rows, **options):
    """A table of ours, without what marks it as such or records its index."""
    declare(db, location, definition, "made", **options)
    db.execute(f"INSERT INTO made {rows}")
    db.execute("DROP TABLE made")
    (location / ".hoodie" / "hudi_fdw.properties").unlink()
    index = "hoodie.index.type", "hoodie.bucket.index.num.buckets", "hoodie.bucket.index.hash.field"
    set_properties(location, dict.fromkeys(index))


def test_a_partitioned_table_is_keyed_by_partition(db, sample):
    location = sample(PARTITIONED)
    declare(db, location)
    assert constraints(db) == ['PRIMARY KEY (id, "byteField") DEFERRABLE']

    with pytest.raises(errors.InvalidTableDefinition, match=r"identified by \(id, byteField\)"):
        declare(db, location, "id int PRIMARY KEY", "bad")
    db.execute("CREATE TABLE alike (LIKE t INCLUDING ALL) USING hudi")
    assert constraints(db, "alike") == ['PRIMARY KEY (id, "byteField")']


def test_a_key_is_made_global_for_every_relation_on_the_location(db, lake):
    as_if_by_another_engine(
        db, lake, "id int PRIMARY KEY, p int", "VALUES (1, 1)", partition_by="p"
    )
    with db.transaction(force_rollback=True):
        declare(db, lake, key_scope="global")
    declare(db, lake, name="scoped")
    assert constraints(db, "scoped") == ["PRIMARY KEY (id, p) DEFERRABLE"]

    declare(db, lake, key_scope="global")
    assert constraints(db) == ["PRIMARY KEY (id) DEFERRABLE"]
    for table in "t", "scoped":
        with pytest.raises(errors.UniqueViolation):
            db.execute(f"INSERT INTO {table} VALUES (1, 2)")
    db.execute("INSERT INTO t VALUES (1, 2) ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET p = 3")
    assert db.execute("TABLE t").fetchall() == [(1, 3)]
    with pytest.raises(errors.InvalidParameterValue, match="key_scope"):
        declare(db, lake, name="bad", key_scope="partition")


@pytest.mark.parametrize(
    ("name", "option", "right", "wrong"),
    [
        (TWO_FIELD_KEY, "table_version", "9", "8"),
        (TWO_FIELD_KEY, "record_key", "TXN_ID, account_id", "txn_id"),
        (TWO_FIELD_KEY, "partition_by", "region", "day(region)"),
        (WITH_LOGS, "table_type", "merge_on_read", "cow"),
    ],
)
def test_an_option_must_agree_with_the_table(db, sample, name, option, right, wrong):
    location = sample(name)
    with pytest.raises(errors.InvalidParameterValue, match=f'"{option}".* contradicts'):
        declare(db, location, **{option: wrong})
    declare(db, location, **{option: right})


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_time_partitions_are_read_back(db, lake, kind):
    declare(db, lake, f'id int PRIMARY KEY, "At" {kind}', "first", partition_by=' Day( "At" ) ')
    for wrong in "at", "month(at)":
        with pytest.raises(errors.InvalidParameterValue, match=r'has "day\(At\)"'):
            declare(db, lake, partition_by=wrong)
    db.execute("ALTER TABLE first SET (page_rows = 10)")
    declare(db, lake)
    options = "SELECT ftoptions FROM pg_foreign_table WHERE ftrelid = 'hudi_internal.t'::regclass"
    assert "partition_by=day(At)" in db.execute(options).fetchone()[0]


def test_buckets_must_fit_the_files(db, lake):
    rows = "SELECT i, i * 7 FROM generate_series(1, 100) i"
    definition = "a int, b int, PRIMARY KEY (a, b)"
    as_if_by_another_engine(db, lake, definition, rows, buckets=4, bucket_columns="b")

    for wrong, cause in (
        ({"buckets": 3, "bucket_columns": "b"}, "File id 00000003"),
        ({"buckets": 8, "bucket_columns": "b"}, "another bucket"),
        ({"buckets": 4}, "another bucket"),
        ({"index_type": "bucket"}, 'needs option "buckets"'),
    ):
        with pytest.raises(errors.InvalidParameterValue, match=cause):
            declare(db, lake, **wrong)

    declare(db, lake)
    with pytest.raises(errors.FeatureNotSupported, match="bucket index"):
        db.execute("INSERT INTO t VALUES (0, 0)")
    db.execute("ALTER TABLE t SET (buckets = 4, bucket_columns = 'B')")
    db.execute("INSERT INTO t VALUES (0, 0)")
    assert db.execute("SELECT count(*), sum(rows) FROM hudi_files('t')").fetchone() == (4, 101)
    for change in "SET (buckets = 8)", "SET (bucket_columns = 'a')":
        with pytest.raises(errors.InvalidParameterValue, match="contradicts"):
            db.execute(f"ALTER TABLE t {change}")


def test_buckets_are_declared_on_a_folder_that_cannot_be_written(db, lake):
    definition = "id int, p int, PRIMARY KEY (id, p)"
    options = {"buckets": 4, "record_key": "id", "partition_by": "p", "key_scope": "partition"}
    as_if_by_another_engine(db, lake, definition, "VALUES (1, 1)", **options)
    (lake / ".hoodie").chmod(0o555)

    with pytest.raises(errors.InsufficientPrivilege):
        declare(db, lake, key_scope="global")
    declare(db, lake, buckets=4)
    assert db.execute("SELECT p FROM t WHERE id = 1 AND p = 1").fetchall() == [(1,)]
    (lake / ".hoodie").chmod(0o755)


def test_random_file_ids_are_no_buckets(db, sample):
    with pytest.raises(errors.InvalidParameterValue, match="not that of one of 4 buckets"):
        declare(db, sample(PARTITIONED), buckets=4)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT {key} FROM {t}",
        "SELECT {key}, amount, count(*) FROM {t} GROUP BY {key}, amount",
        "SELECT * FROM {t}_grouped()",
        "SELECT a.amount FROM {t} a LEFT JOIN {t} b USING ({key})",
        "SELECT b.amount FROM (SELECT DISTINCT {key} FROM {t}) a JOIN {t} b USING ({key})",
        "SELECT amount FROM {t} WHERE ({key}) IN (SELECT {key} FROM {t})",
    ],
)
def test_the_planner_draws_no_conclusion_from_a_key_with_duplicates(db, sample, query):
    location = sample(DUPLICATE_KEYS)
    set_properties(location, {"hoodie.table.recordkey.fields": "txn_type"})
    declare(db, location, key_scope="global")
    assert constraints(db) == ["PRIMARY KEY (txn_type) DEFERRABLE"]
    db.execute("CREATE TABLE heap AS TABLE t")

    def answer(table):
        db.execute(
            f"CREATE FUNCTION {table}_grouped() RETURNS SETOF numeric STABLE LANGUAGE sql"
            f" AS 'SELECT amount::numeric FROM {table} GROUP BY txn_type, amount'"
        )
        return sorted(db.execute(query.format(t=table, key="txn_type")))

    assert answer("t") == answer("heap")


def test_the_planner_draws_no_conclusion_from_constraints(db, lake):
    declare(db, lake, "id int PRIMARY KEY, n int NOT NULL CHECK (n > 0)")
    declare(db, lake, name="lax")
    db.execute("INSERT INTO lax VALUES (1, NULL), (2, -1)")

    for setting in "partition", "on":
        db.execute(f"SET constraint_exclusion = {setting}")
        for source in "t", "(TABLE t UNION ALL SELECT 0, 0) u":
            assert db.execute(f"SELECT id FROM {source} WHERE n IS NULL").fetchall() == [(1,)]
            assert db.execute(f"SELECT id FROM {source} WHERE n < 0").fetchall() == [(2,)]
        assert db.execute("SHOW constraint_exclusion").fetchone() == (setting,)


def test_a_key_with_nulls_is_no_primary_key(db, sample, shared):
    location = sample(TWO_FIELD_KEY)
    set_properties(location, {"hoodie.table.recordkey.fields": "txn_id,merchant_name"})
    columns = "txn_id text, merchant_name text, region text"

    declare(db, location)
    assert constraints(db) == []
    assert_expected_rows(db, "t", shared, TWO_FIELD_KEY)
    with pytest.raises(errors.NotNullViolation, match="merchant_name"):
        declare(db, location, f"{columns}, PRIMARY KEY (txn_id, merchant_name, region)", "bad")


@pytest.mark.parametrize("key", [None, "structField.field1", "gone", "structField", "doubleField"])
def test_a_table_is_read_whatever_its_key(db, sample, shared, key):
    location = sample(PARTITIONED)
    set_properties(location, {"hoodie.table.recordkey.fields": key})

    declare(db, location)
    db.execute(f"CREATE FOREIGN TABLE f () SERVER hudi OPTIONS (location '{location}')")
    db.execute("CALL hudi_enable_merge('f')")
    db.execute("ALTER TABLE t SET (compression = 'zstd')")
    for table in "t", "f":
        assert_expected_rows(db, table, shared, PARTITIONED)


def test_a_column_that_cannot_be_mapped_is_left_out_or_refused(db, sample):
    location = sample("cow/v6_empty")
    fields = '{"name":"id","type":"int"},{"name":"either","type":["int","string"]}'
    schema = f'{{"type":"record","name":"r","fields":[{fields}]}}'
    set_properties(
        location, {"hoodie.table.create.schema": schema, "hoodie.table.precombine.field": None}
    )
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))

    declare(db, location)
    assert column_names(db, "t") == ["id"]
    assert notices == ['leaving out column "either", whose type is not supported']
    with pytest.raises(errors.FeatureNotSupported, match='"either"'):
        declare(db, location, "either text", "bad")


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        (WITH_LOGS, {"hoodie.compaction.payload.class": "com.example.Sum"}, "com.example.Sum"),
        (
            "mor/v9_timebasedkeygen_nonhivestyle",
            {"hoodie.record.merge.mode": "CUSTOM", "hoodie.record.merge.strategy.id": "5eed"},
            "5eed|CUSTOM",
        ),
        (PARTITIONED, {"hoodie.table.base.file.format": "ORC"}, "ORC"),
        (TWO_FIELD_KEY, {"hoodie.table.base.file.format": "LANCE"}, "(?i)Lance"),
        (PARTITIONED, {"hoodie.bootstrap.base.path": "/elsewhere"}, "bootstrap"),
        (TWO_FIELD_KEY, {"hoodie.table.version": "10"}, "version 10"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(db, sample, name, changes, cause):
    location = sample(name)
    declare(db, location)
    db.execute("PREPARE planned AS SELECT count(*) FROM t")
    db.execute("EXECUTE planned")
    set_properties(location, changes)

    for statement in (
        f"CREATE TABLE bad () USING hudi WITH (location = '{location}')",
        f"CREATE FOREIGN TABLE bad () SERVER hudi OPTIONS (location '{location}')",
        f"IMPORT FOREIGN SCHEMA x LIMIT TO ({location.name}) FROM SERVER hudi INTO public"
        f" OPTIONS (location '{location}')",
        "TABLE t",
        "EXECUTE planned",
        "DELETE FROM t",
    ):
        with pytest.raises(errors.FeatureNotSupported, match=cause):
            db.execute(statement)
    db.execute("DROP TABLE t")


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        (
            PARTITIONED,
            {"hoodie.index.type": "BUCKET", "hoodie.index.bucket.engine": "CONSISTENT_HASHING"},
            "consistent.hash",
        ),
    ],
)
def test_what_cannot_be_written_is_read(db, sample, shared, name, changes, cause):
    location = sample(name)
    set_properties(location, changes)
    declare(db, location, metadata_table="drop")

    for statement in "DELETE FROM t", "TRUNCATE t":
        with pytest.raises(errors.FeatureNotSupported, match=cause):
            db.execute(statement)
    assert_expected_rows(db, "t", shared, name)
