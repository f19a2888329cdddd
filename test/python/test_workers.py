"""The background workers: where and when they run, and that they get in nobody's way."""

import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from psycopg import errors

from services import (
    EAGER,
    WORKERS,
    add_history,
    base_files,
    create_with_history,
    set_services,
    state_of,
    wait_for_look,
    wait_until_cleaned,
)
from standby import standby_of
from throwaway import throwaway_cluster
from waiting import wait_for


@pytest.fixture(scope="module")
def cluster():
    """It has room for two workers, and never looks at a table by the clock."""
    settings = {
        "hudi_fdw.service_interval": "1d",
        "max_worker_processes": "3",
        "max_logical_replication_workers": "0",
    }
    with throwaway_cluster(EAGER | settings) as running:
        yield running


def attach(db, location, table="t", options=""):
    db.execute(
        f"CREATE TABLE {table} () USING hudi"
        f" WITH (location = '{location}', retain_commits = 1 {options})"
    )


def stall_cleaner(db, location):
    """Returns the process of a worker that waits for Hudi's lock, in the midst of its service."""
    (location / ".hoodie/lock").touch()
    set_services(db, "on")
    wait_for(lambda: list(location.glob(".hoodie/.hudi_fdw/cleaner.*.lock")))
    query = "SELECT pid FROM hudi_stat_progress WHERE service = 'clean' AND datname = %s"
    return db.execute(query, [db.info.dbname]).fetchone()[0]


def test_commits_wake_a_worker_which_leaves_when_idle(db, lake):
    create_with_history(db, lake / "t")
    wait_until_cleaned(lake / "t")
    assert state_of(db, "services, services_off_reason, last_error") == (True, None, None)
    wait_for(lambda: not db.execute(WORKERS).fetchall())
    add_history(db)
    wait_until_cleaned(lake / "t")
    assert db.execute("TABLE t").fetchall() == [(1, 4)]


def test_a_table_and_a_database_can_be_paused(db, connect, lake):
    create_with_history(db, lake / "t", options=", services = off")
    wait_for_look(db, lake)
    assert base_files(lake / "t") == 3
    assert state_of(db, "services, services_off_reason") == (False, "the option services is off")
    db.execute("ALTER TABLE t RESET (services)")
    wait_until_cleaned(lake / "t")

    set_services(db, "off")
    wait_for(lambda: not db.execute(WORKERS).fetchall())
    begun_in_pause = connect()
    add_history(db)
    assert state_of(db, "services, services_off_reason") == (False, "hudi_fdw.services is off")
    assert base_files(lake / "t") == 3
    db.execute(f"ALTER DATABASE {db.info.dbname} RESET ALL")
    wait_until_cleaned(lake / "t")
    add_history(begun_in_pause)
    wait_until_cleaned(lake / "t")


def test_the_cluster_can_be_paused(db, lake):
    db.execute("ALTER SYSTEM SET hudi_fdw.services = off")
    try:
        db.execute("SELECT pg_reload_conf()")
        db.execute("CREATE TABLE other (id int) USING hudi")
        wait_for(lambda: state_of(db, "services", "other") == (False,))
        create_with_history(db, lake / "t")
        assert base_files(lake / "t") == 3
    finally:
        db.execute("ALTER SYSTEM RESET hudi_fdw.services")
        db.execute("SELECT pg_reload_conf()")
    wait_until_cleaned(lake / "t")


def test_attaching_a_table_never_deletes_its_history(db, lake):
    create_with_history(db, lake / "t", options=", services = off")
    db.execute("DROP TABLE t")
    attach(db, lake / "t")
    add_history(db)
    db.execute("BEGIN; ALTER TABLE t SET (services = on); ROLLBACK")
    db.execute("BEGIN; SAVEPOINT s; ALTER TABLE t SET (services = on); ROLLBACK TO s; COMMIT")
    wait_for_look(db, lake)
    assert base_files(lake / "t") == 5
    assert state_of(db, "services_off_reason") == ("the option services has not been set",)
    db.execute("ALTER TABLE t SET (services = on)")
    wait_until_cleaned(lake / "t")
    db.execute("ALTER TABLE t RESET (services)")
    assert state_of(db, "services") == (False,)


def test_a_folder_has_one_keeper_which_hears_of_all_commits(db, lake):
    create_with_history(db, lake / "t")
    attach(db, lake / "t", "second")
    wait_until_cleaned(lake / "t")
    wait_for(lambda: not db.execute("TABLE hudi_stat_progress").fetchall())
    add_history(db, "second")
    wait_until_cleaned(lake / "t")
    keepers = "SELECT table_name::text FROM hudi_tables WHERE services"
    assert db.execute(keepers).fetchall() == [("t",)]
    attach(db, lake / "t", "third", ", services = on")
    assert db.execute(keepers).fetchall() == [("third",)]
    add_history(db)
    wait_until_cleaned(lake / "t")


def test_the_keeper_follows_the_most_cautious_relation(db, lake):
    create_with_history(db, lake / "t")
    create_with_history(db, lake / "other", "other")
    wait_until_cleaned(lake / "t")
    db.execute(
        f"CREATE TABLE careful () USING hudi WITH (location = '{lake}/t', retain_commits = 3)"
    )
    add_history(db)
    add_history(db)
    wait_for(lambda: base_files(lake / "t") <= 3)
    wait_for_look(db, lake)
    assert base_files(lake / "t") == 3


@pytest.mark.parametrize("by_dump", [False, True])
def test_a_copy_of_the_database_starts_no_second_cleaner(cluster, database, lake, by_dump):
    with cluster.connect(database) as db:
        set_services(db, "off")
        create_with_history(db, lake / "t", options=", services = on")
        programs = db.execute("SELECT setting FROM pg_config WHERE name = 'BINDIR'").fetchone()[0]
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE copy TEMPLATE {'template0' if by_dump else database}")
        if by_dump:
            address = ["--host", cluster.folder, "--port", "5432", "--username", "postgres"]
            dump = subprocess.check_output([f"{programs}/pg_dump", *address, database])
            subprocess.run([f"{programs}/psql", "-X", *address, "copy"], input=dump, check=True)
        with cluster.connect("copy") as db:
            wait_for_look(db, lake)
            assert base_files(lake / "t") == 3
            assert state_of(db, "services_off_reason") == (
                "the option services has to be set again",
            )
            db.execute("ALTER TABLE t SET (services = on)")
            wait_until_cleaned(lake / "t")
        admin.execute("DROP DATABASE copy")


def test_more_databases_than_workers_all_get_their_turn(cluster, lake):
    names = [f"many_{number}" for number in range(4)]
    with cluster.connect() as admin:
        for name in names:
            admin.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
            with cluster.connect(name) as db:
                db.execute("CREATE EXTENSION hudi_fdw")
                create_with_history(db, lake / name)
        for name in names:
            wait_until_cleaned(lake / name)
        for name in names:
            admin.execute(f"DROP DATABASE {name}")


def test_a_failing_service_backs_off_and_shows_its_error(db, cluster, lake):
    set_services(db, "off")
    create_with_history(db, lake / "t")
    (lake / "t").chmod(0o500)
    wait_for_look(db, lake)
    failures = set()

    def has_failed_twice():
        failures.add(state_of(db, "last_error_at, retry_at, last_error_service, last_error"))
        failures.discard((None,) * 4)
        return len(failures) > 1

    wait_for(has_failed_twice)
    for earlier, later in pairwise(sorted(failures)):
        assert later[0] >= earlier[1]
        assert later[1] - later[0] > 1.9 * (earlier[1] - earlier[0])
        assert later[2] == "clean"
        assert "Permission denied" in later[3]
    (lake / "t").chmod(0o700)
    wait_until_cleaned(lake / "t")
    wait_for(lambda: state_of(db, "last_error") == (None,))


def test_workers_respect_the_owners_right_to_the_location(db, new_role, lake):
    owner = new_role()
    set_services(db, "off")
    create_with_history(db, lake / "t")
    db.execute(f"GRANT pg_read_server_files TO {owner}; ALTER TABLE t OWNER TO {owner}")
    wait_for_look(db, lake)
    assert base_files(lake / "t") == 3
    assert "permission denied to write to location" in state_of(db, "last_error")[0]
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("ALTER TABLE t SET (services = on)")
    db.execute(f"GRANT pg_write_server_files TO {owner}")
    wait_until_cleaned(lake / "t")


def create_in_root(db):
    """A table whose folder goes with it."""
    set_services(db, "off")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi WITH (retain_commits = 1)")
    db.execute("INSERT INTO t VALUES (1, 0)")
    add_history(db)
    return Path(state_of(db, "location")[0])


@pytest.mark.parametrize("statement", ["DROP TABLE t", "DROP EXTENSION hudi_fdw CASCADE"])
def test_a_busy_worker_gives_way_to_a_drop(db, cluster, statement):
    location = create_in_root(db)
    pid = stall_cleaner(db, location)
    log_start = len(cluster.log())
    db.execute("SET statement_timeout = '30s'")
    db.execute(statement)
    activity = "SELECT FROM pg_stat_activity WHERE pid = %s AND state = 'active'"
    wait_for(lambda: not db.execute(activity, [pid]).fetchall())
    assert not location.exists()
    assert "ERROR" not in cluster.log()[log_start:]


def test_a_busy_worker_holds_no_snapshot_and_no_lock_on_the_table(db, connect, new_role):
    location = create_in_root(db)
    pid = stall_cleaner(db, location)
    horizon = "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE pid = %s"
    wait_for(lambda: db.execute(horizon, [pid]).fetchone() == (None, None))
    db.execute("BEGIN; LOCK t NOWAIT; ALTER TABLE t SET (compression = zstd); COMMIT")
    progress = """SELECT datname, table_name::text, service, automatic
        FROM hudi_stat_progress WHERE pid = %s"""
    assert db.execute(progress, [pid]).fetchall() == [(db.info.dbname, "t", "clean", True)]
    stranger = connect(user=new_role())
    assert stranger.execute(progress, [pid]).fetchall() == [(db.info.dbname, None, None, None)]

    db.execute("ALTER TABLE t SET (services = off)")
    assert not list(location.glob(".hoodie/.hudi_fdw/cleaner.*.lock"))
    assert base_files(location) == 3
    assert state_of(db, "last_error") == (None,)


def test_a_busy_worker_gives_way_to_statements_on_its_database(cluster, lake):
    with cluster.connect() as admin:
        admin.execute("CREATE DATABASE busy")
        admin.execute("SET statement_timeout = '30s'")
        with cluster.connect("busy") as db:
            db.execute("CREATE EXTENSION hudi_fdw")
            location = create_in_root(db)
            stall_cleaner(db, location)
        admin.execute("CREATE DATABASE busy_copy TEMPLATE busy")
        with cluster.connect("busy") as db:
            stall_cleaner(db, location)

        # This one waits until every process of the cluster has closed its files.
        admin.execute("DROP DATABASE busy_copy")
        admin.execute("DROP DATABASE busy")


def test_a_worker_stops_at_shutdown_and_starts_on_promotion(cluster):
    lake = cluster.new_folder()
    with cluster.connect() as db:
        db.execute("CREATE EXTENSION hudi_fdw")
        set_services(db, "off")
        create_with_history(db, lake / "t")
        stall_cleaner(db, lake / "t")
    with standby_of(cluster) as standby, standby.connect() as db:
        cluster.stop()
        try:
            (lake / "t/.hoodie/lock").unlink()
            assert state_of(db, "services_off_reason, base_files") == (
                "this server is a standby",
                1,
            )
            processes = "SELECT FROM pg_stat_activity WHERE backend_type LIKE 'hudi%'"
            assert db.execute(processes).fetchall() == []
            assert base_files(lake / "t") == 3
            db.execute("SELECT pg_promote()")
            db.execute("CALL hudi_take_over()")
            wait_until_cleaned(lake / "t")
        finally:
            cluster.start()
