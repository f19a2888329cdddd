"""What a mirror makes of its source's rows. The source is the judge."""

from random import Random

import pytest

from judges import assert_readers_agree
from mirroring import setting
from waiting import wait_for

# Hexadecimal digits that do not compress enough to stay in the row.
LONG = "(SELECT string_agg(md5({0}::text || i), '') FROM generate_series(1, {1}) AS i)"

LAYOUTS = [
    {},
    {"table_type": "cow"},
    {"table_version": 9},
    {"partition_by": "kind", "table_version": 8},
    {"buckets": 3},
]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_random_transactions(link, options):
    random = Random(6)
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, kind int, n bigint, body text);"
        "INSERT INTO t SELECT i, i % 3, i, 'first' FROM generate_series(1, 60) AS i"
    )
    link.mirror("t", **options)
    upsert = "ON CONFLICT (id) DO UPDATE SET n = t.n + 1"
    for step in range(12):
        for _ in range(15):
            statements = []
            for _ in range(random.randint(1, 6)):
                a, b = random.randrange(80), random.randrange(80)
                statements.append(
                    random.choice(
                        [
                            f"INSERT INTO t VALUES ({a}, {b % 3}, {b}, NULL) {upsert}",
                            f"INSERT INTO t VALUES ({a}, 0, 0, {LONG.format(b, 200)}) {upsert}",
                            f"UPDATE t SET n = n + {b} WHERE id BETWEEN {a} AND {a + 5}",
                            f"UPDATE t SET kind = {b % 3} WHERE id = {a}",
                            f"UPDATE t SET body = {LONG.format(b, 200)} WHERE id = {a}",
                            f"UPDATE t SET id = {b} WHERE id = {a} "
                            f"AND {b} NOT IN (SELECT id FROM t)",
                            f"DELETE FROM t WHERE id = {a}",
                            f"SAVEPOINT s; DELETE FROM t WHERE id < {a}; ROLLBACK TO s",
                        ]
                    )
                )
            if random.random() < 0.02:
                statements.insert(random.randrange(len(statements)), "TRUNCATE t")
            end = "ROLLBACK" if random.random() < 0.1 else "COMMIT"
            link.source.execute(f"BEGIN; {'; '.join(statements)}; {end}")
        link.assert_equal()
        if step % 4 == 3:
            link.db.execute("CALL hudi_compact('lake.t')" if "table_type" not in options else "")


@pytest.mark.parametrize("options", [{}, {"table_type": "cow"}, {"table_version": 9}], ids=str)
def test_unchanged_toast_values_survive_updates_and_new_keys(link, options):
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text);"
        f"INSERT INTO t SELECT k, 0, {LONG.format('k', 500)} FROM generate_series(1, 3) AS k"
    )
    link.mirror("t", **options)
    link.source.execute("UPDATE t SET n = 1 WHERE id = 1; UPDATE t SET id = 20 WHERE id = 2")
    link.assert_equal()
    link.source.execute(
        f"INSERT INTO t VALUES (4, 0, {LONG.format(4, 500)});"
        "UPDATE t SET n = 2; UPDATE t SET id = id + 100"
    )
    link.assert_equal()
    found = link.db.execute("SELECT id, length(body) FROM lake.t ORDER BY id").fetchall()
    assert found == [(101, 16000), (103, 16000), (104, 16000), (120, 16000)]


def test_a_key_that_is_itself_toasted(link):
    link.source.execute(
        "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL;"
        "INSERT INTO t VALUES (repeat('k', 2300), 0)"
    )
    link.mirror("t")
    link.source.execute("UPDATE t SET n = 1")
    link.assert_equal()


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "USING INDEX t_b_key"])
def test_replica_identities(link, identity):
    link.source.execute(
        "CREATE TABLE t (a int, b text NOT NULL UNIQUE, c int, body text, PRIMARY KEY (c, a));"
        f"ALTER TABLE t REPLICA IDENTITY {identity};"
        f"INSERT INTO t SELECT k, k, 0, {LONG.format('k', 200)} FROM generate_series(1, 9) AS k"
    )
    link.mirror("t")
    link.source.execute(
        "UPDATE t SET c = 1 WHERE a < 4; UPDATE t SET b = b || 'x' WHERE a IN (3, 4);"
        "UPDATE t SET body = 'short' WHERE a = 5; DELETE FROM t WHERE a > 7"
    )
    link.assert_equal()


def test_a_table_of_nothing_but_its_key(link):
    link.source.execute("CREATE TABLE t (a int, b int, PRIMARY KEY (a, b))")
    link.mirror("t")
    link.source.execute(
        "INSERT INTO t VALUES (1, 1), (2, 2); UPDATE t SET a = a; UPDATE t SET b = 3 WHERE a = 2"
    )
    link.assert_equal()


def test_types_by_copy_and_by_stream(link):
    columns = {
        "boolean": "true",
        "smallint": "-3",
        "real": "0.1",
        "double precision": "0.1::float8 + 0.2",
        "numeric": "'NaN'",
        "numeric(12,3)": "-1.5",
        "money": "12.34",
        "text": r"E'tab\t line\n return\r slash\\ \\N é \b\f\013'",
        'text COLLATE "POSIX"': r"'\N'",
        "varchar(5)": "''",
        "char(4)": "'a'",
        "bytea": r"'\x00ff'",
        "date": "'0044-03-15 BC'",
        "timestamp(3)": "'2024-02-29 01:02:03.456'",
        "timestamptz": "'2024-02-29 01:02:03.456789+05'",
        "interval": "'-1 month +2 days -3 seconds'",
        "uuid": "gen_random_uuid()",
        "jsonb": """'{"a": [1, null]}'""",
        "int[]": "'{1,NULL}'",
        "text[][]": """'{{a,"b,c"},{NULL,""}}'""",
        "inet": "'10.0.0.1/8'",
        "point": "'(1.5,2)'",
        "name": "'someone'",
        "tstzrange": "'[2024-01-01,)'",
        "mood": "'calm'",
        "mood[]": "'{calm,cross}'",
        "positive": "7",
        "pair": "(1, 'one')",
    }
    declared = ", ".join(f"c{i} {kind}" for i, kind in enumerate(columns))
    values = ", ".join(columns.values())
    link.source.execute(
        "CREATE TYPE mood AS ENUM ('calm', 'cross'); CREATE TYPE pair AS (n int, word text);"
        "CREATE DOMAIN positive AS numeric(5,1) CHECK (VALUE > 0);"
        f"CREATE TABLE t (id int PRIMARY KEY, {declared});"
        f"INSERT INTO t VALUES (1, {values}); INSERT INTO t VALUES (2);"
        f"ALTER DATABASE {link.database} SET DateStyle = 'SQL, DMY';"
        f"ALTER DATABASE {link.database} SET IntervalStyle = 'sql_standard';"
        f"ALTER DATABASE {link.database} SET extra_float_digits = -3"
    )
    link.mirror("t")
    link.source.execute(
        f"INSERT INTO t VALUES (3, {values}); INSERT INTO t VALUES (4);"
        "UPDATE t SET c0 = false WHERE id = 1"
    )
    link.assert_equal()


def test_other_readers_and_the_change_feed_see_the_mirror(local):
    local.source.execute("CREATE TABLE t (id int PRIMARY KEY, word text)")
    local.source.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    local.mirror("t")
    (cursor,) = local.db.execute("SELECT hudi_latest_instant('lake.t')").fetchone()
    local.source.execute(
        "UPDATE t SET word = 'x' WHERE id = 1; UPDATE t SET word = 'y' WHERE id = 1;"
        "DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, 'd')"
    )
    local.assert_equal()
    changes = local.db.execute(
        "SELECT op, record_key, (before).word, (after).word"
        " FROM hudi_table_changes(NULL::lake.t, 'cdc', %s) ORDER BY 2",
        [cursor],
    )
    assert changes.fetchall() == [
        ("u", "1", "a", "y"),
        ("d", "2", "b", None),
        ("i", "4", None, "d"),
    ]
    location, kind = local.db.execute("SELECT location, table_type FROM hudi_tables").fetchone()
    assert kind == "mor"
    assert_readers_agree(local.db, "lake.t", location, "public.t")
    local.db.execute("CALL hudi_compact('lake.t')")
    assert_readers_agree(local.db, "lake.t", location, "public.t")


def test_the_last_update_wins_whatever_the_ordering_field_holds(link):
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, at timestamptz, n int);"
        "INSERT INTO t VALUES (1, '2024-05-05', 0), (2, '2024-05-05', 0)"
    )
    link.mirror("t", ordering_fields="at")
    for n in range(1, 6):
        link.source.execute(f"UPDATE t SET n = {n}")
    link.assert_equal()
    link.source.execute("UPDATE t SET at = '2020-01-01', n = 6 WHERE id = 2")
    link.assert_equal()


def test_commits_hold_whole_transactions_also_across_tables(link):
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE u (LIKE t INCLUDING ALL);"
        "INSERT INTO t SELECT i, 0 FROM generate_series(1, 300) AS i; INSERT INTO u VALUES (1, 0)"
    )
    with setting(link.cluster, "hudi_fdw.mirror_batch_size", "1kB"):
        link.mirror("t", "u")
        for _ in range(30):
            link.source.execute("UPDATE t SET n = n + 1; UPDATE u SET n = n + 1")
        for _ in range(2000):
            seen = link.db.execute("SELECT n FROM lake.t UNION SELECT n FROM lake.u").fetchall()
            assert len(seen) == 1
            if seen == [(30,)]:
                break
        link.assert_equal()
    versions = link.db.execute(
        "SELECT (SELECT count(DISTINCT n) FROM hudi_as_of(NULL::lake.t, instant))"
        " FROM hudi_timeline('lake.t') WHERE rows_updated > 0"
    ).fetchall()
    assert len(versions) > 1
    assert set(versions) == {(1,)}


def test_a_large_transaction_spills(link):
    link.source.execute("CREATE TABLE t (id int PRIMARY KEY, word text)")
    with (
        setting(link.cluster, "hudi_fdw.work_mem", "256kB"),
        setting(link.source_cluster, "logical_decoding_work_mem", "64kB"),
        setting(link.cluster, "log_temp_files", "1MB"),
    ):
        link.mirror("t")
        commits, log_start = link.commits(), len(link.cluster.log())
        link.source.execute(
            "INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 60000) AS i;"
            "UPDATE t SET word = upper(word) WHERE id % 2 = 0; DELETE FROM t WHERE id % 7 = 0"
        )
        link.assert_equal()
        wait_for(lambda: "temporary file" in link.cluster.log()[log_start:])
    assert link.commits() == commits + 1


def test_wait_covers_commits_that_did_not_wait_for_the_disk(link):
    link.source.execute("CREATE TABLE t (id int PRIMARY KEY); SET synchronous_commit = off")
    link.mirror("t")
    with setting(link.cluster, "hudi_fdw.mirror_batch_time", "1h"):
        for key in range(5):
            link.source.execute("INSERT INTO t VALUES (%s)", [key])
            link.assert_equal()


def test_a_quiet_mirror_flushes_by_time_and_lets_its_slot_advance(link):
    link.source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    link.mirror("t")
    link.source.execute("INSERT INTO t VALUES (1)")
    wait_for(lambda: link.db.execute("TABLE lake.t").fetchall() == [(1,)])
    commits = link.commits()
    (start,) = link.source.execute("SELECT pg_current_wal_lsn()").fetchone()

    def has_let_go():
        link.write_other_wal(1)
        link.source.execute("CHECKPOINT")
        return link.slots(f"restart_lsn > '{start}'") == [(True,)]

    wait_for(has_let_go)
    assert link.commits() == commits
    wait_for(lambda: link.status("lag < '5s', lag_bytes < 65536") == (True, True))


def test_excluded_columns_never_reach_the_lake(link):
    link.source.execute(
        'CREATE TABLE t (id int PRIMARY KEY, "Secret" text, "not avro" int, n int);'
        "INSERT INTO t VALUES (1, 'hush', 1, 1)"
    )
    link.mirror("t", exclude_columns=' secret, "not avro"')
    assert link.status("left_out_columns") == (["Secret", "not avro"],)
    link.source.execute("INSERT INTO t VALUES (2, 'hush', 2, 2)")
    link.assert_equal(without=["Secret", "not avro"])
    link.source.execute("ALTER TABLE t RENAME \"Secret\" TO hidden; UPDATE t SET hidden = 'shh'")
    link.assert_equal(without=["hidden", "not avro"])
    link.call("resync")
    link.assert_equal(without=["hidden", "not avro"])
    link.db.execute("""CALL hudi_mirror_resync('lake.t', '{"exclude_columns": ["not avro"]}')""")
    link.assert_equal(without=["not avro"])


def test_generated_columns_are_mirrored_or_named_as_left_out(link):
    link.source.execute(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int,"
        " twice int GENERATED ALWAYS AS (2 * n) STORED); INSERT INTO t (n) VALUES (1)"
    )
    link.mirror("t")
    link.source.execute("INSERT INTO t (n) VALUES (2); UPDATE t SET n = n + 5")
    left_out = ["twice"] if link.is_remote else []
    link.assert_equal(without=left_out)
    assert link.status("left_out_columns") == (left_out,)


def test_a_publications_columns_and_rows(remote):
    remote.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int, private text);"
        "INSERT INTO t SELECT i, i, 'x' FROM generate_series(1, 9) AS i;"
        "ALTER PUBLICATION pub ADD TABLE t (id, n) WHERE (id > 5)"
    )
    remote.db.execute("CALL hudi_mirror_create_remote('origin', 'pub', 'lake')")
    remote.assert_equal(without=["private"], where="id > 5")
    remote.source.execute("UPDATE t SET id = 11 WHERE id = 1; UPDATE t SET id = 0 WHERE id = 9")
    remote.assert_equal(without=["private"], where="id > 5")
    assert remote.status("left_out_columns, server, publication") == (["private"], "origin", "pub")
