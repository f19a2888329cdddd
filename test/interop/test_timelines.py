"""What Spark does to a timeline: archiving, cleaning, table services, restores, locks, upgrades."""

import psycopg
import pytest

from cleaning import clean, clean_states, data_files, live_files
from shared_table import each_partner
from spark_client import SparkError
from timeline_table import ARCHIVING, LOGGING, SHARING, Table
from waiting import sealed_commit, sqlstate_of, wait_for


@each_partner
def test_spark_cleans_and_archives_our_commits(request, db, connect, lake, version, engine):
    table = Table(db, request.getfixturevalue(engine), lake, version, ARCHIVING).create()
    db.execute("DELETE FROM t WHERE p = '2'")
    table.model = {key: n for key, n in table.model.items() if key % 3 != 2}
    early = connect()
    early.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    for n in range(1, 6):
        table.upsert([0], n)
    ours = table.instants()
    for n in range(6, 9):
        table.spark_write([3], n)
    assert not set(ours) & set(table.instants())
    table.assert_read()
    assert table.rows(connect()) == table.rows()
    with pytest.raises(psycopg.errors.SerializationFailure, match="archived"):
        table.rows(early)

    # Partition 1 has only the file of an archived commit.
    table.upsert([1, 10], 9)
    table.assert_both_read()


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_logs_through_compaction_and_archiving(request, db, connect, lake, version, engine):
    table = Table(db, request.getfixturevalue(engine), lake, version, LOGGING)
    table.spark_write(range(9), 0, "bulk_insert")
    table.declare()
    table.spark_write([0, 1], 1)
    table.call("run_compaction", ", op => 'schedule'")
    table.spark_write([3, 1], 2)
    assert table.instants("action = 'compaction'")
    table.assert_read()
    table.call("run_compaction", ", op => 'run'")
    assert not table.instants("state <> 'completed'")
    table.assert_read()
    table.spark_write([4], 3, "delete")
    before = table.instants()
    for n in (4, 5):
        table.spark_write([2], n)
    assert not set(before[:-1]) & set(table.instants())
    table.assert_both_read()
    assert table.rows(connect()) == table.rows()


def test_an_archived_write_that_completed_after_a_compaction(db, spark, lake):
    table = Table(db, spark, lake, 8, LOGGING)
    table.spark_write(range(9), 0)
    table.declare()
    table.spark_write([0], 1)
    spark.set(SHARING | {"hoodie.write.lock.filesystem.path": lake})
    with table.spark_write_under_way([3], 2) as write:
        table.call("run_compaction", ", op => 'run'")
        table.assert_read()
    write.result()
    table.assert_read()
    [slow, _] = table.instants()[-2:]
    for n in (3, 4, 5):
        table.spark_write([1], n)
    assert slow not in table.instants()
    table.assert_both_read()


@pytest.mark.parametrize("version", [6, 9])
def test_pending_clustering_keeps_its_file_groups(db, spark, lake, version):
    table = Table(db, spark, lake, version).create()
    db.execute("BEGIN; UPDATE t SET n = 1 WHERE id = 0")
    table.call("run_clustering", ", op => 'schedule', selected_partitions => 'p=0', order => 'id'")

    with pytest.raises(psycopg.errors.SerializationFailure, match="cluster"):
        db.execute("COMMIT")
    [plan] = table.instants("state = 'requested'")
    table.upsert([1, 12], 2)
    table.assert_read()
    table.call("run_clustering", f", op => 'execute', instants => '{plan}'")
    assert table.instants("action = 'replacecommit' AND state = 'completed'") == [plan]
    table.upsert([0], 3)
    table.assert_both_read()


@pytest.mark.parametrize("version", [6, 9])
def test_a_restore_undoes_our_commits(db, connect, spark, lake, version):
    table = Table(db, spark, lake, version).create()
    [saved] = table.instants()
    table.call("create_savepoint", f", commit_time => '{saved}'")
    restored = dict(table.model)
    table.upsert([0, 20], 1)
    writer = connect()
    writer.execute("BEGIN; UPDATE t SET n = 5 WHERE id = 1")
    table.call("rollback_to_savepoint", f", instant_time => '{saved}'")
    with pytest.raises(psycopg.errors.SerializationFailure, match="restored"):
        writer.execute("COMMIT")
    table.model = restored
    table.assert_read()
    table.upsert([3, 20], 2)
    table.assert_both_read()


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_conflicts_and_the_lock_each_way(request, db, connect, lake, version, engine):
    table = Table(db, request.getfixturevalue(engine), lake, version, SHARING).create()
    table.declare("unlocked", f", lock_folder = '{lake}'")
    apart, same_group, same_key = connect(), connect(), connect()

    with table.spark_write_under_way([0], 1) as write:
        apart.execute("SET lock_timeout = '100ms'")
        with pytest.raises(psycopg.errors.LockNotAvailable, match="lock"):
            apart.execute("UPDATE t SET n = 2 WHERE id = 1")
        db.execute("UPDATE unlocked SET n = 2 WHERE id = 3")
        table.model[3] = 2
    with pytest.raises(SparkError, match="overlapping writes"):
        write.result()

    same_group.execute("BEGIN; UPDATE t SET n = 3 WHERE id = 3")
    table.spark_write([0], 3)
    with pytest.raises(psycopg.errors.SerializationFailure, match="file group"):
        same_group.execute("COMMIT")

    same_key.execute("BEGIN; INSERT INTO t VALUES (30, 4, '1')")
    table.spark_write([30], 4)
    with pytest.raises(psycopg.errors.SerializationFailure, match="same key"):
        same_key.execute("COMMIT")

    apart.execute("BEGIN; INSERT INTO t VALUES (31, 5, '1')")
    table.spark_write([33], 5)
    apart.execute("COMMIT")
    table.model[31] = 5

    impatient = {"hoodie.write.lock.client.num_retries": 1}
    with (
        sealed_commit(connect, "UPDATE t SET n = 6 WHERE id = 1") as writer,
        pytest.raises(SparkError, match="Unable to acquire"),
    ):
        table.spark_write([2], 6, settings=impatient)
    assert sqlstate_of(writer) is None
    table.model[1] = 6
    table.assert_both_read()


def test_a_spark_that_shares_nothing_rolls_back_our_pending_commit(db, connect, spark, lake):
    table = Table(db, spark, lake, 9).create()
    lock = table.location / ".hoodie/lock"
    lock.touch()
    writer = connect()
    writer.pgconn.send_query(b"UPDATE t SET n = 1 WHERE id = 1")
    wait_for(lambda: len(list(table.location.glob("p=1/*.parquet"))) == 2)

    # One that goes by heartbeats leaves it alone.
    table.spark_write([0], 2, settings=SHARING | {"hoodie.write.lock.filesystem.path": lake})
    assert len(table.instants("state = 'inflight'")) == 1
    table.spark_write([0], 3)
    lock.unlink()
    assert sqlstate_of(writer) == "40001"
    table.assert_both_read()


def test_spark_upgrades_and_downgrades_our_table(db, connect, spark, lake):
    table = Table(db, spark, lake, 6, ARCHIVING).create()
    for n in range(1, 5):
        table.upsert([0], n)
    table.spark_write([0], 5)
    writer, reader = connect(), connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    seen = table.rows(reader)
    writer.execute("BEGIN; UPDATE t SET n = 6 WHERE id = 1")
    table.settings = {"hoodie.clean.automatic": False}
    table.spark_write([2], 7)
    assert "version=9" in (table.location / ".hoodie/hoodie.properties").read_text()
    with pytest.raises(psycopg.errors.SerializationFailure, match="version 9"):
        writer.execute("COMMIT")
    assert table.rows(reader) == seen
    table.upsert([1], 8)
    table.assert_both_read()

    spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
    spark.sql("CALL downgrade_table(table => 't', to_version => 'SIX')")
    assert "version=6" in (table.location / ".hoodie/hoodie.properties").read_text()
    table.assert_read()
    table.upsert([1], 9)
    table.assert_both_read()


def test_schema_on_read_is_followed_while_names_keep_their_columns(db, spark, lake):
    settings = {
        "hoodie.schema.on.read.enable": True,
        "hoodie.datasource.write.schema.allow.auto.evolution.column.drop": True,
    }
    table = Table(db, spark, lake, 9, settings).create()
    spark.sql(f"CREATE TABLE t USING hudi LOCATION '{table.location}'")
    spark.sql("ALTER TABLE t ADD COLUMNS (note string)")
    table.upsert([0], 1)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="schema-on-read"):
        db.execute("ALTER TABLE t ADD COLUMN more int")
    spark.sql("UPDATE t SET note = 'kept' WHERE id = 3")
    table.upsert([3], 2)
    spark.sql("ALTER TABLE t RENAME COLUMN note TO remark")
    assert spark.sql("SELECT n, remark FROM t WHERE id = 3") == [(2, "kept")]
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='renamed column "note"'):
        table.rows()
    spark.sql("ALTER TABLE t DROP COLUMN remark")
    table.assert_read()
    spark.sql("ALTER TABLE t ADD COLUMNS (note string)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='to column "note"'):
        table.rows()
    spark.sql("INSERT OVERWRITE t SELECT id, n, note, p FROM t")
    table.assert_read()


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_spark_goes_on_from_our_clean(request, db, lake, version, engine):
    spark = request.getfixturevalue(engine)
    table = Table(db, spark, lake, version, ARCHIVING).create()
    db.execute("ALTER TABLE t SET (retain_commits = 2)")
    db.execute("DELETE FROM t WHERE p = '2'")
    table.model = {key: n for key, n in table.model.items() if key % 3 != 2}
    table.upsert([0, 1], 1)
    earliest = sorted(table.model.items())
    table.upsert([0], 2)
    commits = table.instants()
    clean(db)
    assert sorted(spark.read(table.location, "id, n", {"as.of.instant": commits[-2]})) == earliest
    with pytest.raises(SparkError, match="Cleaner cleaned up"):
        spark.read(table.location, "id, n", {"as.of.instant": commits[-3]})

    # Spark finishes a clean of ours that was interrupted.
    table.upsert([1], 3)
    folder = table.location / "p=0"
    mode = folder.stat().st_mode
    folder.chmod(0o555)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        clean(db)
    folder.chmod(mode)
    assert clean_states(db) == ["completed", "inflight"]
    for n in (4, 5, 6):
        table.spark_write([0], n)
    assert set(clean_states(db)) == {"completed"}
    assert not set(commits) & set(table.instants())
    assert len(list(table.location.glob("p=1/*.parquet"))) == 1
    table.assert_both_read()

    db.execute("ALTER TABLE t SET (retain_commits = 1)")
    clean(db)
    live = live_files(db, table.location)
    assert data_files(table.location) - {p.with_name(f".{p.name}.crc") for p in live} == live


@pytest.mark.parametrize(("version", "engine"), [(6, "old_spark"), (9, "spark")])
def test_we_clean_logs_and_spare_a_savepoint(request, db, lake, version, engine):
    settings = LOGGING | {"hoodie.archive.automatic": False}
    table = Table(db, request.getfixturevalue(engine), lake, version, settings)
    compacting = {"hoodie.compact.inline": True}

    def files():
        return {path for path in data_files(table.location) if path.suffix != ".crc"}

    table.spark_write(range(6), 0, "bulk_insert")
    table.declare(options=", retain_commits = 1")
    table.spark_write([0, 1], 1)
    saved, saved_rows = live_files(db, table.location), dict(table.model)
    savepoint = table.instants()[-1]
    table.call("create_savepoint", f", commit_time => '{savepoint}'")
    table.spark_write([2], 2, settings=compacting)
    table.spark_write([0], 3, settings=compacting)
    table.spark_write([1], 4)
    before = files()
    clean(db)
    assert saved | live_files(db, table.location) <= files() < before
    assert len([path for path in files() if path.parent.name == "p=0"]) == 3
    table.assert_both_read()

    table.call("rollback_to_savepoint", f", instant_time => '{savepoint}'")
    table.model = saved_rows
    table.assert_read()
    table.call("delete_savepoint", f", instant_time => '{savepoint}'")
    table.spark_write([2], 5, settings=compacting)
    clean(db)
    assert files() == live_files(db, table.location)
    table.assert_both_read()
