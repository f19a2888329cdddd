"""Creating, pausing and dropping mirrors, who may do so, and what is left behind."""

import subprocess
from contextlib import nullcontext

import psycopg
import pytest
from psycopg import errors

from mirroring import LOGICAL, PASSWORD, linked, setting
from throwaway import throwaway_cluster
from waiting import wait_for

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)"
SECOND = "CREATE TABLE u (id int PRIMARY KEY, n int); INSERT INTO u VALUES (1, 1)"


def assert_nothing_is_left(link):
    wait_for(lambda: link.slots() == [] and link.workers() == [])


def test_wal_level_must_be_logical(db):
    db.execute(TABLE)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="wal_level = logical"):
        db.execute("CALL hudi_mirror_create('t', 'copy')")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("CREATE TABLE t (id int)", None, "it has no key"),
        ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)", None, "it has no key"),
        ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY)", None, "not in the write-ahead log"),
        ("CREATE TABLE t (id int PRIMARY KEY) USING hudi", None, "not in the write-ahead log"),
        ("CREATE VIEW t AS SELECT 1", None, "not an ordinary table"),
        (f"{TABLE}; CREATE TABLE child () INHERITS (t)", None, "inherit"),
        (f"{TABLE}; CREATE TABLE lake.t ()", None, "already exists"),
        ("CREATE TABLE t (id float8 PRIMARY KEY)", None, "key"),
        (TABLE, "[]", "must be a JSON object"),
        (TABLE, '{"exclude_columns": "m"}', 'column "m" of exclude_columns is not in the source'),
        (TABLE, '{"exclude_columns": ["id"]}', 'without its key column "id"'),
        (TABLE, '{"exclude_column": "n"}', "exclude_columns"),
        (TABLE, '{"table_typ": "cow"}', "table_type"),
        (TABLE, '{"table_type": null}', "must be a string"),
        (TABLE, '{"record_key": "n"}', 'does not take option "record_key"'),
        (TABLE, '{"partition_by": "n", "key_scope": "partition"}', "key"),
    ],
)
def test_refused_at_once(local, source, options, message):
    local.db.execute(source)
    with pytest.raises(psycopg.DatabaseError, match=message):
        local.db.execute("CALL hudi_mirror_create('t', 'lake.t', %s)", [options])
    assert local.db.execute("TABLE hudi_mirrors").fetchall() == []
    assert local.slots() == []


def test_a_location_that_has_a_table_is_refused(local):
    location = local.cluster.new_folder() / "t"
    local.db.execute(
        f"{TABLE}; CREATE TABLE other USING hudi WITH"
        f" (location = '{location}', record_key = 'id', table_type = 'mor') AS TABLE t"
    )
    with pytest.raises(errors.DuplicateFile):
        local.start("t", location=str(location))
    assert local.db.execute("SELECT count(*) FROM other").fetchone() == (2,)


def test_creating_follows_its_transaction(link):
    link.source.execute(TABLE)
    if link.is_remote:
        link.publish("t")
    create = "create_remote('origin', 'pub', 'lake')" if link.is_remote else "create('t', 'lake.t')"
    with pytest.raises(errors.ActiveSqlTransaction), link.db.transaction():
        link.db.execute(f"CALL hudi_mirror_{create}")
        link.call("wait")
    assert link.db.execute("TABLE hudi_mirrors").fetchall() == []
    assert link.slots() == []
    link.db.execute(f"CALL hudi_mirror_{create}")
    link.assert_equal()
    with link.db.transaction(force_rollback=True):
        link.call("drop")
    link.source.execute("DELETE FROM t WHERE id = 1")
    link.assert_equal()


def test_the_source_is_not_altered(local):
    catalog = (
        "SELECT xmin::text FROM pg_class WHERE oid = 't'::regclass UNION ALL"
        " SELECT tgname FROM pg_trigger WHERE tgrelid = 't'::regclass UNION ALL"
        " SELECT pubname FROM pg_publication"
    )
    local.db.execute(TABLE)
    before = local.db.execute(catalog).fetchall()
    local.mirror("t")
    assert local.db.execute(catalog).fetchall() == before


def test_the_target_refuses_direct_writes_until_the_mirror_is_dropped(local):
    local.db.execute(TABLE)
    local.mirror("t")
    local.db.execute("CALL hudi_savepoint('lake.t')")
    (instant,) = local.db.execute("SELECT hudi_latest_instant('lake.t')").fetchone()
    for statement in [
        "INSERT INTO lake.t VALUES (3)",
        "INSERT INTO hudi_internal.t VALUES (3)",
        "UPDATE lake.t SET n = 0",
        "DELETE FROM lake.t",
        "MERGE INTO lake.t USING (SELECT 1) AS s ON true WHEN MATCHED THEN DELETE",
        "COPY lake.t (id) FROM PROGRAM 'echo 3'",
        "TRUNCATE lake.t",
        "ALTER TABLE lake.t ADD m int",
        "ALTER TABLE lake.t DROP n",
        "ALTER TABLE lake.t ADD CHECK (n > 0)",
        f"CALL hudi_restore('lake.t', '{instant}')",
    ]:
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="which is a mirror"):
            local.db.execute(statement)
    local.db.execute("ALTER TABLE lake.t SET (retain_commits = 5); ANALYZE lake.t")
    local.db.execute("UPDATE t SET n = 5")
    local.assert_equal()
    local.call("drop")
    local.db.execute("INSERT INTO lake.t VALUES (3, 3)")
    assert local.db.execute("SELECT sum(n) FROM lake.t").fetchone() == (13,)
    with pytest.raises(errors.WrongObjectType):
        local.call("wait")


def test_mirrors_share_a_slot_and_keep_their_own_positions(link):
    link.source.execute(f"{TABLE}; {SECOND}")
    link.mirror("t", "u")
    wait_for(lambda: len(link.slots()) == 1)
    link.call("pause")
    for n in range(3, 6):
        link.source.execute(f"INSERT INTO t VALUES ({n}); INSERT INTO u VALUES ({n})")
        link.assert_equal("u")
    assert link.db.execute("SELECT count(*) FROM lake.t").fetchone() == (2,)
    assert link.status("state, retained_wal > 0") == ("paused", True)
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="is paused"):
        link.call("wait")
    link.call("resume")
    link.assert_equal()
    link.assert_equal("u")
    link.call("drop")
    link.source.execute("DELETE FROM u WHERE id = 4")
    link.assert_equal("u")


def test_a_copy_that_waits_holds_up_nothing_else(link):
    link.source.execute(f"{TABLE}; {SECOND}")
    link.mirror("t")
    holder = link.connect_source()
    holder.execute("BEGIN; INSERT INTO u VALUES (7)")
    link.start("u")
    wait_for(lambda: len(link.slots()) == 2)
    with pytest.raises(errors.QueryCanceled, match="has not caught up"):
        link.db.execute("CALL hudi_mirror_wait('lake.u', '50ms')")
    link.source.execute("UPDATE t SET n = 0; UPDATE u SET n = 0")
    link.assert_equal()
    assert link.status("state", "u") == ("copying",)
    holder.execute("ALTER TABLE u ADD m int DEFAULT 3; COMMIT")
    link.assert_equal("u")


def test_a_copy_gives_way_to_ddl(local):
    local.db.execute(
        "CREATE TABLE t AS SELECT id, md5(id::text) FROM generate_series(1, 300000) AS id;"
        "ALTER TABLE t ADD PRIMARY KEY (id)"
    )
    local.mirror("t")
    reader = local.connect()
    reader.execute("BEGIN; LOCK lake.t IN SHARE MODE")
    local.call("resync")
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
    wait_for(lambda: local.db.execute(waiting, ["lake.t"]).fetchall())
    local.source.pgconn.send_query(b"ALTER TABLE t ADD n int DEFAULT 1")
    wait_for(lambda: local.db.execute(waiting, ["t"]).fetchall())
    reader.close()
    list(iter(local.source.pgconn.get_result, None))
    local.call("wait")
    assert "has given way" in local.cluster.log()
    assert local.db.execute("SELECT sum(n) FROM lake.t").fetchone() == (300000,)


def test_readers_keep_the_old_rows_during_a_resync(link):
    link.source.execute(TABLE)
    link.mirror("t")
    link.db.execute("SELECT FROM hudi_consume_changes(NULL::lake.t, 'c')")
    holder = link.connect_source()
    holder.execute("BEGIN; UPDATE t SET n = 9 WHERE id = 2")
    link.call("resync")
    wait_for(lambda: len(link.slots()) == 2)
    assert link.db.execute("SELECT sum(n) FROM lake.t").fetchone() == (3,)
    holder.execute("COMMIT")
    link.assert_equal()
    news = link.db.execute("SELECT op, (after).n FROM hudi_consume_changes(NULL::lake.t, 'c')")
    assert ("u", 9) in news.fetchall()


@pytest.mark.parametrize(
    "statement",
    [
        "CALL hudi_mirror_drop('lake.t')",
        "DROP TABLE lake.t",
        "DROP SCHEMA lake CASCADE",
        "DROP EXTENSION hudi_fdw CASCADE",
    ],
)
@pytest.mark.parametrize("is_paused", [False, True])
def test_dropping_leaves_no_slot(link, statement, is_paused):
    link.source.execute(TABLE)
    link.mirror("t")
    if is_paused:
        link.call("pause")
    link.db.execute(statement)
    assert_nothing_is_left(link)


@pytest.mark.parametrize("is_paused", [False, True])
def test_dropping_the_source_leaves_no_slot(local, is_paused):
    local.db.execute(TABLE)
    local.mirror("t")
    if is_paused:
        local.call("pause")
    local.db.execute("DROP TABLE t")
    assert "has been dropped" in local.await_state("detached")[0]
    assert_nothing_is_left(local)


def test_dropping_the_server_or_publication_leaves_no_slot(remote):
    remote.source.execute(TABLE)
    remote.mirror("t")
    remote.source.execute("DROP PUBLICATION pub; UPDATE t SET n = 0")
    assert "dropped" in remote.await_state("detached")[0]
    assert_nothing_is_left(remote)
    remote.source.execute("CREATE PUBLICATION pub FOR TABLE t")
    remote.call("resync")
    remote.assert_equal()
    remote.db.execute("DROP SERVER origin CASCADE")
    assert "its server has been dropped" in remote.await_state("detached")[0]
    assert_nothing_is_left(remote)


def test_dropping_a_mirror_that_waits_for_its_slot(local):
    local.db.execute(TABLE)
    holder = local.connect()
    holder.execute("BEGIN; INSERT INTO t VALUES (7)")
    local.start("t")
    wait_for(local.slots)
    local.db.execute("DROP TABLE lake.t")
    assert_nothing_is_left(local)


def test_copies_of_the_database_start_no_second_mirror(local):
    cluster, name = local.cluster, local.database
    local.db.execute(TABLE)
    local.mirror("t")
    local.db.close()
    local.source.close()
    server = [f"--host={cluster.folder}", f"--port={cluster.port}", "--username=postgres"]
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE cloned TEMPLATE {name}")
        admin.execute("CREATE DATABASE restored")
        dump = subprocess.run(["pg_dump", *server, name], check=True, capture_output=True).stdout
        restore = ["psql", *server, "-Xq", "-vON_ERROR_STOP=1", "restored"]
        subprocess.run(restore, input=dump, check=True, capture_output=True)
        for copy in ("cloned", "restored"):
            with cluster.connect(copy) as other:
                assert other.execute("TABLE hudi_mirrors").fetchall() == []
                assert other.execute("SELECT sum(n) FROM lake.t").fetchone() == (3,)
                other.execute("DELETE FROM t; DROP TABLE lake.t")
            admin.execute(f"DROP DATABASE {copy}")
    local.reconnect()
    local.db.execute("UPDATE t SET n = 4")
    local.assert_equal()


def test_rights_on_a_local_source(local):
    role = f"{local.database}_owner"
    local.db.execute(
        f"{TABLE}; ALTER TABLE t ADD secret text; CREATE ROLE {role} LOGIN;"
        f"CREATE ROLE {role}_not LOGIN; GRANT USAGE ON SCHEMA lake TO PUBLIC;"
        f"GRANT CREATE ON SCHEMA lake TO {role}; GRANT USAGE ON FOREIGN SERVER hudi TO {role}"
    )
    owner, stranger = local.connect(user=role), local.connect(user=f"{role}_not")
    create = """CALL hudi_mirror_create('t', 'lake.t', '{"exclude_columns": "secret"}')"""
    for message, grant in [
        ("permission denied for table t", f"GRANT SELECT (id) ON t TO {role}"),
        ("may not use replication slots", f"ALTER ROLE {role} REPLICATION"),
        (
            "permission denied for table t",
            f"GRANT SELECT (n) ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        ),
        ("row security", "ALTER TABLE t DISABLE ROW LEVEL SECURITY"),
    ]:
        with pytest.raises(errors.InsufficientPrivilege, match=message):
            owner.execute(create)
        local.db.execute(grant)
    owner.execute(create)
    local.assert_equal(without=["secret"])

    assert len(owner.execute("TABLE hudi_mirrors").fetchall()) == 1
    assert stranger.execute("TABLE hudi_mirrors").fetchall() == []
    for verb in ("pause", "resume", "resync", "drop", "wait"):
        with pytest.raises(errors.InsufficientPrivilege):
            stranger.execute(f"CALL hudi_mirror_{verb}('lake.t')")

    local.db.execute(f"REVOKE SELECT (n) ON t FROM {role}; UPDATE t SET n = 7")
    error, remedy = local.await_state("stopped")
    assert "permission denied" in error
    assert "hudi_mirror_resume" in remedy
    assert owner.execute("SELECT sum(n) FROM lake.t").fetchone() == (3,)
    local.db.execute(f"GRANT SELECT (n) ON t TO {role}")
    owner.execute("CALL hudi_mirror_resume('lake.t')")
    local.assert_equal(without=["secret"])

    owner.execute("""CALL hudi_mirror_resync('lake.t', '{"exclude_columns": []}')""")
    assert "permission denied" in local.await_state("stopped")[0]
    assert_nothing_is_left(local)


def test_rights_on_another_server(remote):
    role = f"{remote.database}_owner"
    remote.source.execute(f"{TABLE}; ALTER PUBLICATION pub ADD TABLE t")
    remote.db.execute(
        f"CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA lake TO {role};"
        f"GRANT USAGE ON FOREIGN SERVER hudi TO {role}"
    )
    owner = remote.connect(user=role)
    create = "CALL hudi_mirror_create_remote('origin', 'pub', 'lake')"
    mapping = f"USER MAPPING FOR {role} SERVER origin OPTIONS"
    trusting = f"ALTER SERVER origin OPTIONS (SET host '{remote.source_cluster.folder}')"
    for message, step in [
        ("permission denied for foreign", f"GRANT USAGE ON FOREIGN SERVER origin TO {role}"),
        ("user mapping not found", f"CREATE {mapping} (user 'reader')"),
        ("password is required", f"ALTER {mapping} (password 'wrong')"),
        ("password authentication failed", trusting),
        (
            "password is required",
            f"ALTER SERVER origin OPTIONS (SET host '127.0.0.1');"
            f"ALTER {mapping} (SET password '{PASSWORD}')",
        ),
    ]:
        with pytest.raises(psycopg.DatabaseError, match=message):
            owner.execute(create)
        remote.db.execute(step)
    owner.execute(create)
    remote.assert_equal()


def test_a_whole_publication(remote):
    folder = remote.cluster.new_folder()
    remote.source.execute(
        f"{TABLE}; {SECOND}; CREATE TABLE keyless (n int);"
        ' CREATE PUBLICATION "It\'s" FOR TABLE t, u'
    )
    create = "CALL hudi_mirror_create_remote('origin', %s, 'lake', %s)"
    options = f'{{"location": "{folder}", "exclude_columns": ["u.n"]}}'
    with pytest.raises(errors.UndefinedObject):
        remote.db.execute(create, ["absent", options])
    remote.db.execute(create, ["It's", options])
    remote.source.execute("UPDATE t SET n = 3; INSERT INTO u VALUES (2)")
    remote.assert_equal()
    remote.assert_equal("u", without=["n"])
    assert sorted(path.name for path in folder.iterdir()) == ["t", "u"]
    remote.source.execute('ALTER PUBLICATION "It\'s" ADD TABLE keyless')
    with pytest.raises(psycopg.DatabaseError, match=r"public\.keyless: it has no key"):
        remote.db.execute(create, ["It's", options])
    remote.source.execute("ALTER TABLE keyless ADD PRIMARY KEY (n); INSERT INTO keyless VALUES (1)")
    remote.db.execute(create, ["It's", options])
    for table, without in [("keyless", []), ("t", []), ("u", ["n"])]:
        remote.assert_equal(table, without=without)
    wait_for(lambda: len(remote.slots()) == 1)


def test_the_plugin_serves_no_session(local):
    # Older minor releases have no such list, and allow every plugin.
    name = "output_plugin_libraries"
    has_list = local.db.execute("SELECT FROM pg_settings WHERE name = %s", [name]).rowcount
    with (
        setting(local.cluster, name, "hudi_fdw") if has_list else nullcontext(),
        pytest.raises(errors.FeatureNotSupported, match="serves only the workers"),
    ):
        local.connect().execute("SELECT pg_create_logical_replication_slot('own', 'hudi_fdw')")


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"max_worker_processes": "2", "max_logical_replication_workers": "0"}, "worker slot"),
        ({"max_replication_slots": "1"}, "replication slots are in use"),
    ],
)
def test_a_server_without_room_says_so(limit, cause):
    with throwaway_cluster({**LOGICAL, **limit}) as cluster, linked(cluster) as link:
        link.db.execute(TABLE)
        link.start("t")
        error, remedy = link.await_state("retrying")
        assert cause in error
        assert next(iter(limit)) in remedy
