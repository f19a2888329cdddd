"""The change logs of a table with the option cdc hold what happened to its heap twin."""

import random
from collections import Counter

import psycopg
import pytest

from cdc_reader import changes_of, log_blocks
from judges import assert_readers_agree, difference
from type_cases import NESTED, SCALARS, Twins
from waiting import wait_for, waits_for

COLUMNS = "id int PRIMARY KEY, n int, s text, p text"


def create(db, lake, options="", rows=40):
    db.execute(f"CREATE TABLE heap ({COLUMNS})")
    db.execute(f"CREATE TABLE t ({COLUMNS}) USING hudi WITH (location = '{lake}/t', cdc{options})")
    on_both(db, f"INSERT INTO {{t}} SELECT i, 0, 's' || i, i % 3 FROM generate_series(1, {rows}) i")
    return lake / "t"


def on_both(db, statements):
    for table in ("heap", "t"):
        db.execute(statements.format(t=table))


def latest(db, table="t"):
    return db.execute("SELECT max(instant) FROM hudi_timeline(%s)", [table]).fetchone()[0]


def problems(db):
    return db.execute("SELECT * FROM hudi_check('t')").fetchall()


def last_changes(db, location):
    return [
        (op, *(row and tuple(row.values()) for row in images))
        for op, *images in changes_of(location, latest(db))
    ]


def random_statement(rng, turn):
    some = f"id % {rng.randint(2, 9)} = {rng.randint(0, 1)}"
    first = rng.randrange(60)
    return rng.choice(
        [
            f"UPDATE {{t}} SET n = {turn}, s = nullif('x' || id % 4, 'x0') WHERE {some}",
            f"UPDATE {{t}} SET n = {turn}, p = id % {rng.randint(1, 9)} WHERE {some}",
            f"DELETE FROM {{t}} WHERE {some}",
            f"INSERT INTO {{t}} SELECT i, {turn}, 'new', i % 4 FROM generate_series({first},"
            f" {first + 15}) i ON CONFLICT (id) DO UPDATE SET n = excluded.n",
        ]
    )


def heap_changes(old, new, splits_moves):
    for key in old.keys() | new.keys():
        before, after = old.get(key), new.get(key)
        if before and after and not (splits_moves and before[3] != after[3]):
            yield from [("u", before, after)] * (before != after)
        else:
            yield from [("d", before, None)] * bool(before) + [("i", None, after)] * bool(after)


@pytest.mark.parametrize(
    ("version", "mode"),
    [(6, "DATA_BEFORE_AFTER"), (9, "DATA_BEFORE_AFTER"), (8, "DATA_BEFORE"), (6, "op_key_only")],
)
def test_random_transactions(db, lake, version, mode):
    location = create(db, lake, f", partition_by = 'p', page_rows = 4, table_version = {version}")
    properties = location / ".hoodie/hoodie.properties"
    properties.write_text(properties.read_text().replace("DATA_BEFORE_AFTER", mode))
    rng = random.Random(f"{version} {mode}")
    for turn in range(1, 25):
        old, instant = {row[0]: row for row in db.execute("TABLE heap")}, latest(db)
        on_both(db, "; ".join(random_statement(rng, turn) for _ in range(rng.randint(1, 3))))
        new = {row[0]: row for row in db.execute("TABLE heap")}
        found = last_changes(db, location) if latest(db) != instant else []
        assert not difference(heap_changes(old, new, mode != "DATA_BEFORE_AFTER"), found), turn
    assert problems(db) == []
    assert_readers_agree(db, "t", location, "heap")


def test_every_type(db, lake):
    twins = Twins(db, SCALARS + NESTED, f"WITH (location = '{lake}/t', cdc = true)")
    twins.run("INSERT INTO {t} TABLE samples")
    twins.run(
        "UPDATE {t} t SET ({columns}) ="
        " (SELECT {columns} FROM samples WHERE samples.id = (t.id + 1) % 16)"
    )
    ops, before, after = zip(*changes_of(lake / "t", latest(db, "hudi")), strict=True)
    assert set(ops) == {"u"}
    for rows, shift in [(before, 0), (after, 1)]:
        samples = {key: (key + shift) % 16 for key in range(16)}
        twins.assert_stored([tuple(row.values()) for row in rows], samples)


def test_what_hudi_infers_is_not_logged(db, lake):
    location = create(db, lake, ", partition_by = 'p'")
    db.execute("DELETE FROM t WHERE p = '0'")
    assert Counter(op for op, *_ in last_changes(db, location)) == {"d": 13}
    db.execute("TRUNCATE t; INSERT INTO t VALUES (1, 1, 'a', '1'), (2, 1, 'a', '1')")
    assert Counter(op for op, *_ in last_changes(db, location)) == {"d": 27, "i": 2}
    assert not list(location.rglob("*.cdc"))
    db.execute("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 1, 'a', 'new')")
    assert [log.parent.name for log in location.rglob("*.cdc")] == ["p=1"]


def test_a_file_without_changes_of_its_own_has_an_empty_log(db, lake):
    location = create(db, lake, ", partition_by = 'p'", rows=6)
    db.execute("UPDATE t SET p = 'new' WHERE id = 1")
    assert last_changes(db, location) == [("u", (1, 0, "s1", "1"), (1, 0, "s1", "new"))]
    assert [log.stat().st_size for log in location.glob("p=1/.*.cdc")] == [0]
    db.execute("ALTER TABLE t DROP s; UPDATE t SET n = n WHERE id = 2")
    assert last_changes(db, location) == [("u", (2, 0, "2"), (2, 0, "2"))]
    assert problems(db) == []


def test_columns_that_change_with_the_rows(db, lake):
    location = create(db, lake, rows=3)
    db.execute("ALTER TABLE t DROP s, ADD s int, ALTER n TYPE bigint")
    db.execute("UPDATE t SET s = 5")
    db.execute("ALTER TABLE t DROP s; ALTER TABLE t ADD s text; UPDATE t SET s = 'x' WHERE id = 1")
    assert last_changes(db, location) == [("u", (1, 0, "1", None), (1, 0, "1", "x"))]


def test_a_table_without_a_key(db, lake):
    db.execute(f"CREATE TABLE t (n int) USING hudi WITH (location = '{lake}/t', cdc)")
    db.execute("INSERT INTO t VALUES (1), (1), (2)")
    db.execute(
        "UPDATE t SET n = 3 WHERE n = 1; DELETE FROM t WHERE n = 2; INSERT INTO t VALUES (4)"
    )
    expected = [("d", (2,), None), ("i", None, (4,))] + [("u", (1,), (3,))] * 2
    assert not difference(expected, last_changes(db, lake / "t"))


def test_a_table_without_meta_fields(db, lake):
    location = create(db, lake, ", partition_by = 'p'", rows=0)
    properties = location / ".hoodie/hoodie.properties"
    properties.write_text(properties.read_text().replace("meta.fields=true", "meta.fields=false"))
    db.execute("INSERT INTO t VALUES (1, 0, 'a', 'x'), (2, 0, 'b', 'x'), (3, 0, 'c', 'x')")
    db.execute("UPDATE t SET p = 'y' WHERE id = 1; UPDATE t SET n = 1 WHERE id = 3")
    expected = [
        ("u", (1, 0, "a", "x"), (1, 0, "a", "y")),
        ("u", (3, 0, "c", "x"), (3, 1, "c", "x")),
    ]
    assert not difference(expected, last_changes(db, location))


def test_changes_that_outgrow_the_work_memory(db, lake):
    location = create(db, lake, ", partition_by = 'p'", rows=3000)
    on_both(db, "UPDATE {t} SET s = repeat(md5(id::text), 30)")
    db.execute("SET hudi_fdw.work_mem = '1MB'")
    old = {row[0]: row for row in db.execute("TABLE heap")}
    on_both(db, "DELETE FROM {t} WHERE id % 2 = 0; UPDATE {t} SET p = id % 5")
    new = {row[0]: row for row in db.execute("TABLE heap")}
    found = [change for change in last_changes(db, location) if change[1] != change[2]]
    assert not difference(heap_changes(old, new, False), found)


def test_blocks_are_bounded(db, lake):
    location = create(db, lake, rows=300)
    db.execute("UPDATE t SET s = repeat(md5(id::text), 1000)")
    [log] = location.glob(".*.cdc")
    counts = [len(block) for block in log_blocks(log, latest(db))]
    assert sum(counts) == 300
    assert max(counts) * 32000 < 4.1 * 2**20


@pytest.mark.parametrize("ending", ["cancel", "crash"])
def test_a_failed_commit_leaves_no_log(private_cluster, ending):
    with private_cluster.connect() as db:
        location = create(db, private_cluster.new_folder(), ", partition_by = 'p'")
        db.execute("UPDATE t SET n = 1")
        before = set(location.rglob("*"))
        blocker, writer = private_cluster.connect(), private_cluster.connect()
        blocker.execute("BEGIN; LOCK hudi_internal.commit_intents IN SHARE MODE")
        writer.pgconn.send_query(b"UPDATE t SET p = 'new' WHERE id < 3")
        wait_for(lambda: waits_for(db, writer, "relation"))
        assert len(set(location.rglob("*.cdc")) - before) == 3
        if ending == "cancel":
            db.execute("SELECT pg_cancel_backend(%s)", [writer.info.backend_pid])
    if ending == "crash":
        private_cluster.crash()
        private_cluster.start()
    wait_for(lambda: not list(location.glob(".hoodie/.hudi_fdw/pending/*")))
    blocker.close()
    writer.close()
    assert set(location.rglob("*")) == before


@pytest.mark.parametrize("version", [6, 9])
def test_the_check_reports_a_missing_or_damaged_log(db, lake, version):
    location = create(db, lake, f", table_version = {version}")
    db.execute("UPDATE t SET n = 1")
    instant = latest(db)
    db.execute("DELETE FROM t WHERE id = 1")
    [log] = location.glob(f".*_{instant}.log.1_*.cdc")
    sound = log.read_bytes()
    for damaged in [
        sound[:-1],
        b"",
        sound + sound[:40],
        sound.replace(instant.encode(), b"2" * 17, 1),
        sound[:-20] + b"\xff" * 8 + sound[-12:],
    ]:
        log.write_bytes(damaged)
        assert [path for path, *_ in problems(db)] == [str(log)]
    log.unlink()
    assert [path for path, *_ in problems(db)] == [str(log)]
    # As after cleaning.
    next(location.glob(f"*_{instant}.parquet")).unlink()
    assert problems(db) == []


def test_the_option_is_fixed_when_the_table_is_made(db, lake):
    location = create(db, lake)
    db.execute(f"CREATE TABLE plain (id int) USING hudi WITH (location = '{lake}/plain')")
    for statement in ["ALTER TABLE t SET (cdc = false)", "ALTER TABLE plain SET (cdc = true)"]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="fixed when it is made"):
            db.execute(statement)
    db.execute("ALTER TABLE t RESET (cdc)")
    db.execute("DELETE FROM t WHERE id = 1")
    assert last_changes(db, location) == [("d", (1, 0, "s1", "1"), None)]
