"""DDL on a mirror's source. The mirror matches it, or halts there until it is copied anew."""

import psycopg
import pytest

TABLE = (
    "CREATE TABLE t (id int PRIMARY KEY, word varchar(10), n int);"
    "INSERT INTO t VALUES (1, 'one', 1), (2, 'two', 2)"
)
PARTITIONED = (
    "CREATE TABLE t (id int, day date, n int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);"
    "CREATE TABLE jan PARTITION OF t FOR VALUES FROM ('2024-01-01') TO ('2024-02-01');"
    "CREATE TABLE feb PARTITION OF t FOR VALUES FROM ('2024-02-01') TO ('2024-03-01')"
    " PARTITION BY HASH (id);"
    "CREATE TABLE feb0 PARTITION OF feb FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
    "CREATE TABLE feb1 (n int, gone int, day date NOT NULL, id int NOT NULL);"
    "ALTER TABLE feb1 DROP gone;"
    "ALTER TABLE feb ATTACH PARTITION feb1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
    "CREATE TABLE rest PARTITION OF t DEFAULT;"
    "INSERT INTO t SELECT i, date '2023-12-20' + 5 * i, i FROM generate_series(1, 14) AS i"
)
MARCH = "FOR VALUES FROM ('2024-03-01') TO ('2024-04-01')"

FOLLOWED = [
    "ALTER TABLE t ADD extra text",
    "ALTER TABLE t ADD extra text NOT NULL DEFAULT 'it''s'",
    "ALTER TABLE t ADD extra int[] DEFAULT '{1,2}', ADD at timestamptz DEFAULT now()",
    "ALTER TABLE t ADD extra int DEFAULT 5; ALTER TABLE t ALTER extra SET DEFAULT 6",
    "ALTER TABLE t DROP word",
    "ALTER TABLE t ALTER word TYPE text",
    "ALTER TABLE t ALTER word SET DEFAULT 'x', ADD CHECK (n > 0); CREATE INDEX ON t (n); ANALYZE t",
    "ALTER TABLE t DROP CONSTRAINT t_pkey; ALTER TABLE t ADD PRIMARY KEY (id)",
    "ALTER TABLE t REPLICA IDENTITY FULL",
    "CLUSTER t USING t_pkey",
]

# The log has the rows of these, but a publication does not.
REWRITES = [
    "ALTER TABLE t ADD extra float8 DEFAULT random()",
    "ALTER TABLE t ADD extra serial",
    "ALTER TABLE t ALTER n TYPE bigint",
    "ALTER TABLE t ALTER id TYPE bigint",
    "ALTER TABLE t ALTER n TYPE int USING n * 7",
    "ALTER TABLE t ALTER id TYPE int USING id + 100",
    "ALTER TABLE t ALTER n TYPE numeric(4,1) USING n / 3.0",
    "ALTER TABLE t ALTER word TYPE int USING length(word)",
]

HALTING = [
    ("ALTER TABLE t RENAME word TO name", 'column "word" has been renamed to "name"'),
    ("ALTER TABLE t DROP word, ADD word varchar(10)", "replaced another of that name"),
    ("ALTER TABLE t ALTER n TYPE oid", 'column "n" has a new type'),
]


def assert_resync_mends(link, cause):
    error, remedy = link.await_state("detached")
    assert cause in error
    assert "CALL hudi_mirror_resync('lake.t')" in remedy
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="is detached"):
        link.call("wait")
    link.call("resync")
    link.assert_equal()
    link.source.execute("UPDATE t SET id = id + 1000")
    link.assert_equal()


@pytest.mark.parametrize("statement", FOLLOWED)
def test_followed_among_other_changes(link, statement):
    link.source.execute(TABLE)
    link.mirror("t")
    link.call("pause")
    link.source.execute("INSERT INTO t (id, n) VALUES (3, 3); UPDATE t SET n = 9 WHERE id = 1")
    link.source.execute(
        f"INSERT INTO t (id, n) VALUES (4, 4); {statement}; INSERT INTO t (id, n) VALUES (5, 5)"
    )
    link.source.execute("UPDATE t SET n = 8 WHERE id = 3")
    link.call("resume")
    link.assert_equal()


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_followed_without_any_change_of_rows(link, kind):
    link.source.execute(TABLE)
    link.mirror("t", table_type=kind)
    for statement in ["ADD extra int DEFAULT 5", "DROP word", "ADD more text"]:
        link.source.execute(f"ALTER TABLE t {statement}")
        link.assert_equal()
    link.source.execute("ALTER TABLE t RENAME TO renamed; INSERT INTO renamed VALUES (3, 3)")
    link.call("wait")
    assert link.status("source") == ("public.renamed",)
    assert link.db.execute("SELECT sum(extra) FROM lake.t").fetchone() == (15,)


def test_a_rewrite_that_stores_a_new_columns_default(link):
    link.source.execute(TABLE)
    link.mirror("t")
    link.call("pause")
    link.source.execute("ALTER TABLE t ADD extra int DEFAULT 5")
    link.source.execute("VACUUM FULL t")
    link.call("resume")
    if link.is_remote:
        assert_resync_mends(link, "the table rewritten")
    link.assert_equal()


@pytest.mark.parametrize("statement", REWRITES)
def test_rewrites(link, statement):
    link.source.execute(TABLE)
    link.mirror("t")
    link.source.execute(f"UPDATE t SET n = n + 1; {statement}; INSERT INTO t (id) VALUES (7)")
    if link.is_remote:
        assert_resync_mends(link, "column")
    link.assert_equal()


@pytest.mark.parametrize(("statement", "cause"), HALTING)
def test_halts_with_the_rows_from_before(link, statement, cause):
    link.source.execute(TABLE)
    link.mirror("t")
    link.call("pause")
    link.source.execute("INSERT INTO t VALUES (3, 'three', 3)")
    link.source.execute(f"INSERT INTO t VALUES (4); {statement}; INSERT INTO t VALUES (5)")
    link.call("resume")
    link.await_state("detached")
    shows_in_stream = not link.is_remote or "DROP" not in statement
    found = link.db.execute("SELECT word FROM lake.t ORDER BY id").fetchall()
    assert found == [("one",), ("two",), ("three",)][: 2 + shows_in_stream]
    assert_resync_mends(link, cause)


@pytest.mark.parametrize(("statement", "cause"), HALTING)
def test_wait_does_not_pass_over_ddl_alone(link, statement, cause):
    link.source.execute(TABLE)
    link.mirror("t")
    link.source.execute(statement)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=cause):
        link.call("wait")


def test_a_name_that_comes_back_has_none_of_the_old_values(link):
    link.source.execute(TABLE)
    link.mirror("t")
    link.source.execute("ALTER TABLE t DROP word")
    link.assert_equal()
    link.source.execute("ALTER TABLE t ADD word int")
    if link.is_remote:
        assert_resync_mends(link, "replaced another")
    link.assert_equal()


def test_a_new_column_whose_name_hudi_refuses(link):
    link.source.execute(TABLE)
    link.mirror("t")
    link.source.execute('ALTER TABLE t ADD "two words" int DEFAULT 1')
    error, remedy = link.await_state("detached")
    assert "two words" in error
    assert "exclude_columns" in remedy
    link.db.execute("""CALL hudi_mirror_resync('lake.t', '{"exclude_columns": "two words"}')""")
    link.assert_equal(without=["two words"])


@pytest.mark.parametrize(
    ("statement", "cause", "cure"),
    [
        ("DROP CONSTRAINT t_pkey", "it has no key", "ADD PRIMARY KEY (id)"),
        ("REPLICA IDENTITY NOTHING", "replica identity", "REPLICA IDENTITY DEFAULT"),
        (
            "DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n)",
            "the key of public.t is not that of",
            "DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)",
        ),
    ],
)
def test_a_source_that_loses_its_key(link, statement, cause, cure):
    link.source.execute(TABLE)
    link.mirror("t")
    link.source.execute(f"ALTER TABLE t {statement}")
    link.await_state("detached")
    link.source.execute(f"ALTER TABLE t {cure}")
    assert_resync_mends(link, cause)


def test_a_source_that_is_dropped_and_made_again(link):
    link.source.execute(TABLE)
    link.mirror("t")
    link.source.execute("INSERT INTO t VALUES (3)")
    link.source.execute("DROP TABLE t")
    link.await_state("detached")
    assert link.db.execute("SELECT count(*) FROM lake.t").fetchone() == (3,)
    link.source.execute("CREATE TABLE t (id int PRIMARY KEY, other date); INSERT INTO t VALUES (9)")
    if link.is_remote:
        link.publish("t")
    assert_resync_mends(link, "has been dropped")


def test_an_unlogged_spell_is_noticed(local):
    local.source.execute(TABLE)
    local.mirror("t")
    for statement in ["ALTER TABLE t SET UNLOGGED", "DELETE FROM t", "ALTER TABLE t SET LOGGED"]:
        local.source.execute(statement)
    assert_resync_mends(local, "not in the write-ahead log")


@pytest.mark.parametrize(
    "statements",
    [
        [
            "ALTER PUBLICATION pub DROP TABLE t",
            "DELETE FROM t",
            "ALTER PUBLICATION pub ADD TABLE t",
        ],
        [
            "ALTER PUBLICATION pub SET (publish = 'insert')",
            "DELETE FROM t",
            "ALTER PUBLICATION pub SET (publish = 'insert, update, delete, truncate')",
        ],
    ],
)
def test_an_unpublished_spell_is_noticed(remote, statements):
    remote.source.execute(TABLE)
    remote.mirror("t")
    remote.call("pause")
    for statement in statements:
        remote.source.execute(statement)
    remote.call("resume")
    assert_resync_mends(remote, "its publication has been altered")


ATTACH = "ALTER TABLE whole ATTACH PARTITION t DEFAULT"


@pytest.mark.parametrize(
    ("member", "away", "back"),
    [
        (
            "TABLES IN SCHEMA public",
            "ALTER PUBLICATION pub DROP {}",
            "ALTER PUBLICATION pub ADD {}",
        ),
        (
            "TABLES IN SCHEMA public",
            "ALTER TABLE t SET SCHEMA other",
            "ALTER TABLE other.t SET SCHEMA public",
        ),
        ("TABLE whole", "ALTER PUBLICATION pub DROP {}", "ALTER PUBLICATION pub ADD {}"),
        ("TABLE whole", "ALTER TABLE whole DETACH PARTITION t", ATTACH),
        ("TABLES IN SCHEMA other", "ALTER TABLE whole DETACH PARTITION t", ATTACH),
    ],
)
def test_a_spell_without_its_published_schema_or_parent_is_noticed(remote, member, away, back):
    remote.source.execute(
        f"{TABLE}; CREATE SCHEMA other; SET search_path = public, other;"
        "CREATE TABLE other.whole (LIKE t) PARTITION BY LIST (id);"
        f"{ATTACH}; ALTER PUBLICATION pub SET (publish_via_partition_root = false);"
        f"ALTER PUBLICATION pub ADD {member}"
    )
    remote.db.execute("CALL hudi_mirror_create_remote('origin', 'pub', 'lake')")
    remote.call("wait")
    remote.source.execute("VACUUM FULL t")
    remote.call("wait")
    remote.source.execute("ALTER TABLE whole ADD extra int")
    remote.assert_equal()
    remote.call("pause")
    for statement in [away, "DELETE FROM t WHERE id = 1", back]:
        remote.source.execute(statement.format(member))
    remote.call("resume")
    assert_resync_mends(remote, "may have left or joined the publication")


def test_a_definition_that_was_stored_without_routes_is_followed(link):
    link.source.execute(TABLE)
    link.mirror("t")
    link.call("pause")
    link.db.execute("UPDATE hudi_internal.mirrors SET definition = definition::jsonb - 'routes'")
    link.source.execute("UPDATE t SET n = 5; ALTER TABLE t ADD extra int")
    link.call("resume")
    link.assert_equal()


def test_labels_of_an_enum(remote):
    remote.source.execute(
        "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, m mood);"
        "INSERT INTO t VALUES (1, 'calm')"
    )
    remote.mirror("t")
    remote.source.execute("ALTER TYPE mood ADD VALUE 'cross' BEFORE 'calm'")
    remote.source.execute("INSERT INTO t VALUES (2, 'cross')")
    remote.assert_equal()
    remote.source.execute("ALTER TYPE mood RENAME VALUE 'calm' TO 'still'")
    assert_resync_mends(remote, 'the type of column "m" has been altered')


def test_partitioned_sources(link):
    link.source.execute(PARTITIONED)
    link.mirror("t", partition_by="month(day)")
    link.assert_equal()
    for statement in [
        "UPDATE t SET n = -n; UPDATE t SET day = day - 20 WHERE id > 9; DELETE FROM t WHERE id = 4",
        "UPDATE feb1 SET n = 0; INSERT INTO jan VALUES (50, '2024-01-09', 1)",
        f"CREATE TABLE mar PARTITION OF t {MARCH}; INSERT INTO t VALUES (51, '2024-03-03', 1)",
        "CREATE TABLE apr (LIKE t INCLUDING ALL);"
        "ALTER TABLE t ATTACH PARTITION apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01')",
        "INSERT INTO t VALUES (52, '2024-04-04', 1)",
        "ALTER TABLE t ADD extra text DEFAULT 'old'; UPDATE t SET extra = 'new' WHERE id % 2 = 0",
    ]:
        link.source.execute(statement)
        link.assert_equal()


@pytest.mark.parametrize(
    "statement",
    [
        "TRUNCATE t",
        "TRUNCATE feb1",
        "TRUNCATE feb, rest",
        "DROP TABLE feb",
        "DROP TABLE rest",
        "ALTER TABLE t DETACH PARTITION jan; UPDATE jan SET n = 0",
        "DROP TABLE jan; INSERT INTO t VALUES (3, '2024-01-04', 77)",
    ],
)
def test_partitions_that_go(link, statement):
    link.source.execute(PARTITIONED)
    link.mirror("t")
    link.source.execute(f"UPDATE t SET n = n + 1; {statement}")
    if link.is_remote:
        assert_resync_mends(link, "one of its partitions")
    link.assert_equal()


@pytest.mark.parametrize(
    "statements",
    [
        ["CREATE TABLE mar (LIKE t); INSERT INTO mar VALUES (60, '2024-03-05', 1)", "{}"],
        ["CREATE TABLE mar (LIKE t); INSERT INTO mar VALUES (60, '2024-03-05', 1); {}"],
    ],
)
def test_a_partition_that_brings_rows(link, statements):
    link.source.execute(PARTITIONED)
    link.mirror("t")
    for statement in statements:
        link.source.execute(statement.format(f"ALTER TABLE t ATTACH PARTITION mar {MARCH}"))
    assert_resync_mends(link, "has become its partition")


def test_a_partition_that_comes_and_goes_while_the_mirror_is_behind(link):
    link.source.execute(PARTITIONED)
    link.mirror("t")
    link.call("pause")
    link.source.execute(f"CREATE TABLE mar PARTITION OF t {MARCH}")
    link.source.execute("INSERT INTO t VALUES (60, '2024-03-05', 1)")
    link.source.execute("DROP TABLE mar")
    link.call("resume")
    if link.is_remote:
        assert_resync_mends(link, "a partition has come and gone")
    link.assert_equal()


def test_a_rewrite_of_partitions(link):
    link.source.execute(PARTITIONED)
    link.mirror("t")
    link.source.execute("ALTER TABLE t ALTER n TYPE int USING n * 2")
    assert_resync_mends(link, "rewritten")
