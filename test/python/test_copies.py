"""A physical copy of a server changes none of the original's tables until it takes them over.

The steps of docs/operations.md are run here.
"""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from psycopg import errors

from mirroring import LOGICAL, linked
from services import EAGER, set_services, state_of, wait_for_look
from standby import base_backup, file_copy, following, online_copy, started
from throwaway import throwaway_cluster
from waiting import sealed_commit, sqlstate_of, wait_for, waits_for

CHANGES = [
    "INSERT INTO {0} VALUES (9, 9)",
    "UPDATE {0} SET n = 9",
    "DELETE FROM {0}",
    "TRUNCATE {0}",
    "MERGE INTO {0} USING (SELECT 1 AS k) s ON id = k WHEN MATCHED THEN DELETE",
    "ALTER TABLE {0} ADD COLUMN more int",
    "ALTER TABLE {0} SET (services = on)",
    "CALL hudi_clean('{0}')",
    "CALL hudi_compact('{0}')",
    "CALL hudi_cluster('{0}', 'n')",
    "CALL hudi_reindex('{0}')",
    "CALL hudi_erase('{0}')",
    "CALL hudi_savepoint('{0}')",
    "CALL hudi_savepoint_drop('{0}', '20240101000000000')",
    "CALL hudi_restore('{0}', '20240101000000000')",
]
READS = [
    "TABLE t",
    "SELECT * FROM t WHERE id = 1",
    "SELECT * FROM t JOIN (VALUES (1), (2)) v (id) USING (id)",
    "SELECT * FROM hudi_table_changes('t', 'cdc', 'earliest')",
    "SELECT * FROM hudi_as_of(NULL::t, hudi_latest_instant('t'))",
    "SELECT * FROM hudi_timeline('t')",
    "SELECT * FROM hudi_files('t')",
    "SELECT * FROM hudi_check('t')",
]
ROWS = [(1, 2), (2, 2)]


@pytest.fixture(scope="module")
def cluster():
    """Its services are paused, but all due. It archives its log to `wal`, beside its data."""
    settings = {
        "hudi_fdw.services": "off",
        "archive_mode": "on",
        "archive_command": "mkdir -p ../wal && cp %p ../wal/%f",
    }
    with throwaway_cluster(EAGER | settings) as running:
        yield running


@pytest.fixture
def original(cluster, database, lake):
    """Opens connections to a database whose table t has a folder that PostgreSQL chose."""
    with ExitStack() as stack:

        def connect(server=cluster, **options):
            connection = server.connect(database, **options)
            stack.callback(connection.close)
            return connection

        db = connect()
        db.execute(f"CREATE SERVER lake FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{lake}')")
        create(db, "t", "server = 'lake'")
        yield connect


def create(db, table, options):
    db.execute(
        f"CREATE TABLE {table} (id int PRIMARY KEY, n int)"
        f" USING hudi WITH ({options}, table_type = 'mor', retain_commits = 1)"
    )
    db.execute(f"INSERT INTO {table} VALUES (1, 0), (2, 0)")
    for _ in range(2):
        db.execute(f"UPDATE {table} SET n = n + 1")


def rows(db, table="t"):
    assert db.execute("SELECT * FROM hudi_check(%s)", [table]).fetchall() == []
    return sorted(db.execute(f"TABLE {table}"))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def unfinished(lake):
    return list(lake.glob("*/.hoodie/.hudi_fdw/pending/*"))


def assert_fenced(db, table, cause, statements=CHANGES):
    for statement in statements:
        with pytest.raises(errors.ObjectInUse, match=cause) as refusal:
            db.execute(statement.format(table))
        assert "hudi_take_over" in refusal.value.diag.message_hint
    services, reason = state_of(db, "services, services_off_reason", table)
    assert not services
    assert cause in reason


def notices_of(db, statement):
    notices = []
    db.add_notice_handler(lambda it: notices.append((it.message_primary, it.message_detail)))
    db.execute(statement)
    return notices


def catch_up(standby_db, db):
    (position,) = db.execute("SELECT pg_current_wal_lsn()").fetchone()
    query = "SELECT pg_last_wal_replay_lsn() >= %s"
    wait_for(lambda: standby_db.execute(query, [position]).fetchone() == (True,))


def mark_restore_point(cluster, db):
    """Named for the database. Returns once the archive has it."""
    db.execute("SELECT pg_create_restore_point(current_database())")
    (name,) = db.execute("SELECT pg_walfile_name(pg_switch_wal())").fetchone()
    wait_for((cluster.folder / f"data/pg_wal/archive_status/{name}.done").exists)


@contextmanager
def recovered(copy, cluster, point):
    with started(
        copy,
        "recovery",
        restore_command=f"cp {cluster.folder}/wal/%f %p",
        recovery_target_name=point,
        recovery_target_action="promote",
    ):
        with copy.connect() as db:
            wait_for(lambda: db.execute("SELECT pg_is_in_recovery()").fetchone() == (False,))
        yield copy


@contextmanager
def promoted(copy, cluster):
    with following(copy, cluster):
        with copy.connect() as db:
            db.execute("SELECT pg_promote()")
        yield copy


@pytest.mark.parametrize("kind", ["file copy", "base backup", "promoted", "point in time"])
def test_a_copy_only_reads_the_originals_tables(cluster, database, lake, original, kind):
    db = original()
    has_inside = kind == "file copy"
    if has_inside:
        create(db, "inside", "server = 'hudi'")

    # As one that another engine has made, or an earlier release.
    create(db, "unmarked", f"location = '{lake}/unmarked'")
    next(lake.glob("unmarked/.hoodie/.hudi_fdw/server.*")).unlink()

    copy = file_copy(cluster) if kind == "file copy" else base_backup(cluster)
    if kind == "point in time":
        mark_restore_point(cluster, db)
        running = recovered(copy, cluster, database)
    else:
        running = promoted(copy, cluster) if kind == "promoted" else started(copy)

    with sealed_commit(original, "UPDATE t SET n = 3; UPDATE unmarked SET n = 3") as writer:
        before = contents(lake)
        assert len(unfinished(lake)) == 2
        with running:
            other = original(copy)
            assert_fenced(other, "t", "belongs to another server")
            assert_fenced(other, "unmarked", "is a copy")
            for table in ("t", "unmarked"):
                assert sorted(other.execute(f"TABLE {table}")) == ROWS

            # Its workers pass every table, and look after one that it has made itself.
            wait_for_look(other, copy.new_folder())
            if has_inside:
                other.execute("UPDATE inside SET n = 7")
                assert rows(other, "inside") == [(1, 7), (2, 7)]
                other.execute("DROP TABLE inside")
                assert not list(copy.folder.glob("data/hudi/inside-*"))
            assert "are kept" in notices_of(other, "DROP TABLE t")[0][0]
            assert state_of(other, "last_error", "unmarked") == (None,)
        assert contents(lake) == before
    assert sqlstate_of(writer) is None
    db = original()
    assert rows(db) == rows(db, "unmarked") == [(1, 3), (2, 3)]
    if has_inside:
        assert rows(db, "inside") == ROWS
        db.execute("DROP TABLE inside")


def test_pg_basebackup_needs_the_root_moved_out_of_the_data_directory(private_cluster, capfd):
    cluster, root = private_cluster, private_cluster.new_folder() / "hudi"
    with cluster.connect() as db:
        create(db, "t", "server = 'hudi'")
        with pytest.raises(subprocess.CalledProcessError):
            base_backup(cluster)
        assert "file name too long for tar format" in capfd.readouterr().err
        db.execute(f"ALTER SYSTEM SET hudi_fdw.root = '{root}'")
    cluster.stop()
    (cluster.folder / "data/hudi").rename(root)
    cluster.start()
    with cluster.connect() as db:
        db.execute("UPDATE t SET n = 3")
    with started(base_backup(cluster), **{"hudi_fdw.root": root}) as copy, copy.connect() as db:
        assert rows(db) == [(1, 3), (2, 3)]
        assert_fenced(db, "t", "is a copy")


def test_the_original_needs_no_step_after_a_restart_or_a_crash(cluster, lake, original):
    create(original(), "unmarked", f"location = '{lake}/unmarked'")
    next(lake.glob("unmarked/.hoodie/.hudi_fdw/server.*")).unlink()
    for stop in (cluster.stop, cluster.crash):
        stop()

        # As a container's entry point does.
        cluster.hand_over(cluster.folder / "data")
        cluster.start()
        original().execute("UPDATE t SET n = n + 1; UPDATE unmarked SET n = n + 1")
    assert rows(original()) == rows(original(), "unmarked") == [(1, 4), (2, 4)]


def test_a_damaged_marker_closes_the_table_until_it_is_taken_over(lake, original):
    db = original()
    next(lake.glob("*/.hoodie/.hudi_fdw/server.*")).write_bytes(b"\\u\xff")
    assert_fenced(db, "t", "another server")
    db.execute("CALL hudi_take_over('t'); UPDATE t SET n = 3")
    assert rows(db) == [(1, 3), (2, 3)]


def test_a_standby_and_a_read_only_transaction_write_nothing(cluster, lake, original):
    db = original()
    with following(base_backup(cluster), cluster) as standby:
        db.execute("ALTER TABLE t SET (retain_commits = 100); UPDATE t SET n = 3")

        # A read must not be tempted to build it again.
        shutil.rmtree(*lake.glob("*/.hoodie/.hudi_fdw/index"))
        before = contents(lake)
        on_standby, read_only = original(standby), original()
        read_only.execute("SET default_transaction_read_only = on")
        catch_up(on_standby, db)
        for session in (on_standby, read_only):
            for query in READS:
                assert session.execute(query).fetchall() == db.execute(query).fetchall()
            for statement in [*CHANGES, "CALL hudi_take_over('t')", "CALL hudi_take_over()"]:
                with pytest.raises(errors.ReadOnlySqlTransaction):
                    session.execute(statement.format("t"))
            assert sorted(session.execute("TABLE t")) == [(1, 3), (2, 3)]
        assert contents(lake) == before


@pytest.mark.parametrize("has_committed", [False, True])
def test_a_failover_settles_the_last_commit_and_fences_the_old_primary(
    cluster, lake, original, has_committed
):
    db = original()
    with following(base_backup(cluster), cluster) as standby, ExitStack() as stack:
        new = original(standby)
        if has_committed:
            db.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
            cluster.restart()
            db, writer = original(), original()
            writer.pgconn.send_query(b"UPDATE t SET n = 3")
            wait_for(lambda: waits_for(db, writer, "SyncRep"))
            db.execute("ALTER SYSTEM RESET synchronous_standby_names")
        else:
            stack.enter_context(sealed_commit(original, "UPDATE t SET n = 3"))
        catch_up(new, db)
        cluster.crash()
        try:
            new.execute("SELECT pg_promote()")
            expected = [(1, 3), (2, 3)] if has_committed else ROWS
            assert sorted(new.execute("TABLE t")) == expected
            assert len(unfinished(lake)) == 1
            assert notices_of(new, "CALL hudi_take_over()") == []
            assert not unfinished(lake)
            assert rows(new) == expected
        finally:
            cluster.start()
        assert_fenced(original(), "t", "belongs to another server")
        new.execute("INSERT INTO t VALUES (3, 0)")
        assert rows(new) == [*expected, (3, 0)]

        standby.restart()
        original(standby).execute("DROP TABLE t")
        assert not list(lake.iterdir())


def test_a_transaction_on_the_original_cannot_commit_after_a_take_over(cluster, lake, original):
    db = original()
    owner = "owner_of_t"
    db.execute(f"CREATE ROLE {owner} LOGIN; CREATE ROLE stranger LOGIN")
    db.execute(f"GRANT USAGE ON FOREIGN SERVER lake TO {owner}; ALTER TABLE t OWNER TO {owner}")
    with started(base_backup(cluster)) as copy:
        db.execute("BEGIN; UPDATE t SET n = 3")
        for user, argument in [("stranger", "'t'"), (owner, "")]:
            with pytest.raises(errors.InsufficientPrivilege):
                original(copy, user=user).execute(f"CALL hudi_take_over({argument})")
        new = original(copy, user=owner)
        new.execute("CALL hudi_take_over('t')")
        before = contents(lake)
        with pytest.raises(errors.ObjectInUse, match="belongs to another server"):
            db.execute("COMMIT")
        assert contents(lake) == before
        new.execute("UPDATE t SET n = 4")

    assert "never made" in notices_of(db, "CALL hudi_take_over('t')")[0][0]
    db.execute("UPDATE t SET n = n + 1")
    assert rows(db) == [(1, 5), (2, 5)]


def test_the_originals_commit_stays_visible_while_the_copy_uses_its_id(cluster, original):
    db, new_id = original(), "SELECT pg_current_xact_id()::text::bigint"
    with started(base_backup(cluster)) as copy:
        for _ in range(10):
            db.execute(new_id)
        with db.transaction():
            db.execute("UPDATE t SET n = 3")
            theirs = db.execute(new_id).fetchone()
        reader, holder = original(copy), original(copy)
        holder.execute("BEGIN")
        while (ours := holder.execute(new_id).fetchone()) < theirs:
            holder.execute("COMMIT AND CHAIN")
        assert ours == theirs
        assert sorted(reader.execute("TABLE t")) == [(1, 3), (2, 3)]


def test_recovery_to_a_point_in_time(cluster, database, lake, original):
    db = original()
    copy = base_backup(cluster)
    db.execute("UPDATE t SET n = 3")
    (last,) = db.execute("SELECT hudi_latest_instant('t')").fetchone()
    mark_restore_point(cluster, db)
    db.execute("DELETE FROM t WHERE id = 1")
    with recovered(copy, cluster, database):
        new = original(copy)
        assert rows(new) == [(2, 3)]
        [(message, detail)] = notices_of(new, "CALL hudi_take_over()")
        assert "never made" in message
        assert last in detail
        for verb in ("savepoint", "restore", "savepoint_drop"):
            new.execute(f"CALL hudi_{verb}('t', '{last}')")
        assert rows(new) == [(1, 3), (2, 3)]
        new.execute("UPDATE t SET n = 4")
        assert rows(new) == [(1, 4), (2, 4)]


@pytest.mark.parametrize("has_passed_its_id", [False, True])
def test_a_disk_snapshot_is_known_by_a_commit_that_it_lacks(cluster, original, has_passed_its_id):
    data, snapshot = cluster.folder / "data", file_copy(cluster).folder / "data"
    original().execute("UPDATE t SET n = 3")
    cluster.stop()
    (data / "PG_VERSION").replace(snapshot / "PG_VERSION")
    shutil.rmtree(data)
    snapshot.rename(data)
    cluster.hand_over(data)
    cluster.start()

    db = original()
    for _ in range(10 if has_passed_its_id else 0):
        db.execute("SELECT pg_current_xact_id()")
    assert_fenced(db, "t", "has made commit")
    db.execute("CALL hudi_take_over('t')")
    db.execute("UPDATE t SET n = n + 1")
    assert rows(db) == [(1, 4), (2, 4)]


def test_a_disk_snapshot_with_a_new_version_file_is_a_copy(cluster, original):
    version = cluster.folder / "data/PG_VERSION"
    cluster.stop()
    shutil.copy(version, version.with_name("new")).replace(version)
    cluster.hand_over(version)
    cluster.start()
    assert_fenced(original(), "t", "belongs to another server", CHANGES[:1])
    original().execute("CALL hudi_take_over(); DROP TABLE t")


def test_a_backup_of_the_database_and_the_folders(cluster, lake, original):
    db, writer = original(), original()
    create(db, "inside", "server = 'hudi'")
    saved = cluster.new_folder() / "lake"
    db.execute("ALTER TABLE t SET (services = off); ALTER TABLE inside SET (services = off)")
    db.execute("BEGIN; LOCK TABLE t, inside IN SHARE MODE")
    writer.pgconn.send_query(b"DELETE FROM t")
    wait_for(lambda: waits_for(original(), writer, "relation"))
    copy = online_copy(cluster)
    address = [f"--host={cluster.folder}", "--port=5432", "--username=postgres"]
    dump = subprocess.check_output(["pg_dump", *address, db.info.dbname])
    subprocess.run(["cp", "-a", lake, saved], check=True)
    db.execute("COMMIT")
    assert sqlstate_of(writer) is None
    db.execute("ALTER TABLE t SET (services = on); DROP TABLE inside")

    def put_folders_back():
        shutil.rmtree(lake)
        subprocess.run(["cp", "-a", saved, lake], check=True)

    put_folders_back()
    with pytest.raises(errors.DataCorrupted, match="lacks commit"):
        db.execute("TABLE t")
    with started(copy):
        new = original(copy)
        assert notices_of(new, "CALL hudi_take_over()") == []
        new.execute("ALTER TABLE t SET (services = on)")
        new.execute("INSERT INTO t VALUES (3, 0); INSERT INTO inside VALUES (3, 0)")
        assert rows(new) == rows(new, "inside") == [*ROWS, (3, 0)]

    put_folders_back()
    db.execute("CREATE DATABASE restored")
    restore = ["psql", *address, "-Xq", "-vON_ERROR_STOP=1", "restored"]
    subprocess.run(restore, input=dump, check=True, capture_output=True)
    with cluster.connect("restored") as new:
        new.execute("ALTER TABLE t SET (services = on)")
        new.execute("INSERT INTO t VALUES (4, 0)")
        assert rows(new) == [*ROWS, (4, 0)]
    db.execute("DROP DATABASE restored WITH (FORCE)")


def test_a_copy_of_a_database_leaves_the_originals_commit_and_files(cluster, database, lake):
    def connect():
        return stack.enter_context(cluster.connect(database))

    with cluster.connect(database) as db:
        db.execute(f"CREATE SERVER lake FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{lake}')")
        create(db, "t", "server = 'lake'")
    with cluster.connect() as admin, ExitStack() as stack:
        admin.execute(f"CREATE DATABASE copy TEMPLATE {database}")
        with sealed_commit(connect, "UPDATE t SET n = 3") as writer, cluster.connect("copy") as db:
            before = contents(lake)

            # Workers pass every table before they rewrite one.
            create(db, "own", f"location = '{cluster.new_folder()}'")
            set_services(db, "on")
            wait_for(lambda: state_of(db, "log_files", "own") == (0,))
            assert sorted(db.execute("TABLE t")) == ROWS
            for call in ("hudi_clean('t')", "hudi_erase('t')"):
                with pytest.raises(psycopg.Error, match="belongs to database"):
                    db.execute(f"CALL {call}")
            db.execute("DROP TABLE t")
            assert contents(lake) == before
        assert sqlstate_of(writer) is None
        assert rows(connect()) == [(1, 3), (2, 3)]
        admin.execute("DROP DATABASE copy WITH (FORCE)")


def test_a_copy_leaves_the_originals_mirrors_alone(publisher):
    with throwaway_cluster(LOGICAL) as cluster, linked(cluster, publisher) as link:
        link.source.execute(
            "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (LIKE t INCLUDING ALL)"
        )
        link.mirror("t", location=str(cluster.new_folder()))
        link.mirror("u")
        link.db.execute("CREATE TABLE near (id int PRIMARY KEY)")
        near = cluster.new_folder() / "near"
        link.db.execute(
            f"""CALL hudi_mirror_create('near', 'lake.near', '{{"location": "{near}"}}')"""
        )
        link.call("wait", "near")
        dropper, successor = file_copy(cluster), file_copy(cluster)
        cluster.stop()
        link.source.execute("INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)")
        wait_for(lambda: link.slots("active") == [(False,)])
        slots, before = link.slots("slot_name, confirmed_flush_lsn"), contents(near)

        with started(dropper):
            link.db = link.connect(dropper)
            link.db.execute("INSERT INTO near VALUES (1)")
            assert "belongs to another server" in link.await_state("retrying", "near")[0]
            for table in ("t", "u"):
                cause, remedy = link.await_state("retrying", table)
                assert ("is a copy" in cause, "hudi_take_over" in remedy) == (True, True)
            link.db.execute("DROP TABLE lake.t, lake.u")
            wait_for(lambda: "is left on its server" in dropper.log())
        assert link.slots("slot_name, confirmed_flush_lsn") == slots
        assert contents(near) == before

        with started(successor):
            link.db = link.connect(successor)
            link.db.execute("CALL hudi_take_over()")
            for table in ("t", "u"):
                link.assert_equal(table)
        cluster.start()
        link.reconnect()
        assert "belongs to another server" in link.await_state("retrying")[0]
