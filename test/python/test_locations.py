"""Who may use which location, and when a table's files are made and removed."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors

from samples import assert_expected_rows, unzip


@pytest.fixture
def root(db, lake, cluster):
    """The root of the server `rooted`. The rest of the lake is outside it."""
    folder = lake / "root"
    folder.mkdir()
    cluster.hand_over(folder)
    db.execute(f"CREATE SERVER rooted FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{folder}')")
    return folder


@pytest.fixture
def alice(db, connect, root):
    """A connection of a role that has USAGE on the server `rooted`, and no more."""
    db.execute("CREATE ROLE alice LOGIN")
    db.execute("GRANT CREATE ON SCHEMA public TO alice")
    db.execute("GRANT USAGE ON FOREIGN SERVER rooted TO alice")
    yield connect(user="alice")
    db.execute("DROP OWNED BY alice CASCADE")
    db.execute("DROP ROLE alice")


def create(connection, name, location=None):
    options = "server = 'rooted'" + ("" if location is None else f", location = '{location}'")
    connection.execute(f"CREATE TABLE {name} (id int PRIMARY KEY) USING hudi WITH ({options})")


def count(connection, name):
    return connection.execute(f"SELECT count(*) FROM {name}").fetchone()[0]


def names_in(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_spellings_of_one_location(alice, root):
    create(alice, "t", "sales/t")
    alice.execute("INSERT INTO t VALUES (1)")

    spellings = [
        f"{root}/sales/t/",
        f"file://{root}//sales/t",
        f"FILE:{root}/sales/t",
        "x/../sales/./t",
    ]
    for number, location in enumerate(spellings):
        create(alice, f"t{number}", location)
        assert count(alice, f"t{number}") == 1
    assert names_in(root) == ["sales"]


def test_the_default_root_is_in_the_data_directory(db):
    db.execute('CREATE TABLE "Odd/name" USING hudi AS SELECT 1 AS id')

    path = Path(db.execute("""SELECT path FROM hudi_files('"Odd/name"')""").fetchone()[0])
    assert (
        path.parent.parent
        == Path(db.execute("SHOW data_directory").fetchone()[0]).resolve() / "hudi"
    )
    assert path.parent.name.startswith("Odd_name-")


def test_usage_on_a_server_stops_at_its_root(alice, root, lake):
    (root / "link").symlink_to(lake)

    for location in [
        lake / "t",
        "../t",
        f"{root}/../t",
        f"{root}_beside/t",
        "link/t",
        "link/a/b",
        ".",
    ]:
        with pytest.raises(errors.InsufficientPrivilege, match="not under the root"):
            create(alice, "t", location)
    with pytest.raises(errors.InsufficientPrivilege, match="foreign server hudi"):
        alice.execute("CREATE TABLE t (id int) USING hudi")
    assert names_in(lake) == ["root"]
    assert names_in(root) == ["link"]


def test_file_roles_open_other_paths(db, alice, lake):
    create(db, "original", lake / "t")
    db.execute("INSERT INTO original VALUES (1)")

    db.execute("GRANT pg_read_server_files TO alice")
    create(alice, "t", lake / "t")
    assert count(alice, "t") == 1
    with pytest.raises(errors.InsufficientPrivilege, match="pg_write_server_files"):
        alice.execute("INSERT INTO t VALUES (2)")
    with pytest.raises(errors.InsufficientPrivilege, match="pg_write_server_files"):
        create(alice, "other", lake / "other")

    db.execute("GRANT pg_write_server_files TO alice")
    alice.execute("INSERT INTO t VALUES (2)")
    assert count(db, "original") == 2


def test_every_use_depends_on_the_rights_of_the_owner(db, alice, lake):
    create(db, "t", lake / "t")
    db.execute("GRANT ALL ON t TO alice")
    alice.execute("INSERT INTO t VALUES (1)")
    assert count(alice, "t") == 1

    db.execute("ALTER TABLE t OWNER TO alice")
    for connection in (alice, db):
        with pytest.raises(errors.InsufficientPrivilege, match='role "alice"'):
            count(connection, "t")
    with pytest.raises(errors.InsufficientPrivilege):
        alice.execute("ALTER TABLE t SET (compression = 'zstd')")


def test_revoking_usage_ends_access(db, alice):
    create(alice, "t")
    alice.execute("SELECT * FROM t", prepare=True)

    db.execute("REVOKE USAGE ON FOREIGN SERVER rooted FROM alice")
    with pytest.raises(errors.InsufficientPrivilege, match="lacks USAGE"):
        alice.execute("SELECT * FROM t", prepare=True)


def test_an_ordinary_owner_can_do_all_ddl_without_the_internal_schema(alice):
    alice.execute("CREATE FOREIGN TABLE f (id int, v int) SERVER rooted OPTIONS (record_key 'id')")
    alice.execute("CALL hudi_enable_merge('f')")
    alice.execute("ALTER TABLE f RENAME TO t")
    alice.execute("ALTER TABLE t SET (page_rows = 10), ADD CHECK (v > 0), ALTER v SET NOT NULL")
    alice.execute("INSERT INTO t VALUES (1, 1)")

    with alice.cursor().copy("COPY t TO STDOUT") as copy:
        assert list(copy.rows()) == [("1", "1")]
    with pytest.raises(errors.InsufficientPrivilege, match="schema hudi_internal"):
        count(alice, "hudi_internal.t")
    alice.execute("TRUNCATE ONLY t")
    assert count(alice, "t") == 0


def test_only_privileged_roles_set_a_root(db, alice, lake):
    db.execute("GRANT USAGE ON FOREIGN DATA WRAPPER hudi_fdw TO alice")
    statement = f"CREATE SERVER own FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{lake}')"

    with pytest.raises(errors.InsufficientPrivilege, match='option "root"'):
        alice.execute(statement)
    with pytest.raises(errors.CantChangeRuntimeParam):
        db.execute(f"SET hudi_fdw.root = '{lake}'")
    with pytest.raises(errors.InvalidParameterValue):
        db.execute("ALTER SYSTEM SET hudi_fdw.root = ''")
    db.execute("GRANT pg_write_server_files TO alice")
    alice.execute(statement)


def test_a_folder_that_holds_something_else_is_left_alone(db, root):
    (root / "papers").mkdir()
    (root / "papers" / "thesis").write_text("precious")
    create(db, "outer_table", "outer")

    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="neither empty nor a Hudi table"):
        create(db, "t", "papers")
    with pytest.raises(psycopg.Error, match="thesis"):
        create(db, "t", "papers/thesis")
    with pytest.raises(errors.InvalidParameterValue, match="inside the Hudi table"):
        create(db, "t", "outer/a/b")
    assert (root / "papers" / "thesis").read_text() == "precious"
    assert names_in(root / "outer") == [".hoodie"]


def test_a_rollback_removes_what_was_created(db, root, cluster):
    (root / "was_empty").mkdir()
    cluster.hand_over(root)
    create(db, "earlier", "earlier")

    with db.transaction(force_rollback=True):
        for name, location in [("a", None), ("b", "new"), ("c", "was_empty"), ("d", "earlier")]:
            create(db, name, location)
            db.execute(f"INSERT INTO {name} VALUES (1)")
    with pytest.raises(errors.DivisionByZero):
        db.execute(
            "CREATE TABLE e USING hudi WITH (server = 'rooted') AS SELECT 1 / (random() * 0) AS x"
        )

    assert names_in(root) == ["earlier", "was_empty"]
    assert names_in(root / "was_empty") == []
    assert count(db, "earlier") == 0


def test_a_location_can_be_used_again_after_a_savepoint(db, root):
    with db.transaction():
        with db.transaction(force_rollback=True):
            with db.transaction():
                create(db, "t", "t")
            db.execute("INSERT INTO t VALUES (1)")
        assert names_in(root) == []
        db.execute(
            f"CREATE TABLE t (word text PRIMARY KEY, n int) USING hudi WITH (location = '{root}/t')"
        )
        db.execute("INSERT INTO t VALUES ('new', 2)")

    assert db.execute("TABLE t").fetchall() == [("new", 2)]


@pytest.mark.parametrize(
    "drop",
    [
        "DROP TABLE s.chosen, s.given, s.converted; DROP FOREIGN TABLE s.plain",
        "DROP SCHEMA s CASCADE",
        "DROP OWNED BY alice",
        "DROP SERVER rooted CASCADE",
        "DROP EXTENSION hudi_fdw CASCADE",
    ],
)
def test_drop_removes_only_chosen_locations(db, alice, root, drop):
    db.execute("CREATE SCHEMA s AUTHORIZATION alice")
    create(alice, "s.chosen")
    create(alice, "s.given", "given")
    alice.execute("CREATE FOREIGN TABLE s.plain (id int) SERVER rooted")
    alice.execute("CREATE FOREIGN TABLE s.converted (id int) SERVER rooted")
    alice.execute("CALL hudi_enable_merge('s.converted')")

    with db.transaction():
        db.execute("INSERT INTO s.chosen VALUES (1)")
        db.execute(drop)
        assert len(names_in(root)) == 4
    assert names_in(root) == ["given"]
    assert db.execute("SELECT to_regclass('s.given')").fetchone() == (None,)


def test_a_drop_that_is_rolled_back_loses_nothing(db, root):
    create(db, "t")
    db.execute("INSERT INTO t VALUES (1)")

    with db.transaction(force_rollback=True):
        db.execute("DROP TABLE t")
    with db.transaction():
        db.execute("INSERT INTO t VALUES (2)")
        with db.transaction(force_rollback=True):
            db.execute("DROP TABLE t")
        assert count(db, "t") == 2
    assert count(db, "t") == 2


def test_a_second_declaration_does_not_own_the_files(db, root):
    create(db, "t")
    (location,) = names_in(root)
    create(db, "second", location)
    db.execute("DROP TABLE second")
    assert names_in(root) == [location]

    with pytest.raises(errors.ObjectInUse), db.transaction():
        db.execute("DROP TABLE t")
        create(db, "second", location)
    assert count(db, "t") == 0


def test_a_table_whose_folder_is_gone_can_be_dropped(db, root, lake):
    create(db, "t")
    root.rename(lake / "moved")

    with pytest.raises(psycopg.Error, match="Hudi table"):
        count(db, "t")
    db.execute("DROP TABLE t")
    assert len(names_in(lake / "moved")) == 1


def test_tables_of_one_name_can_be_created_at_once(db, connect, root):
    db.execute("CREATE SCHEMA other")

    with db.transaction():
        create(db, "t")
        create(connect(), "other.t")
    assert len(names_in(root)) == 2


def test_a_creation_that_is_rolled_back_takes_no_rows_of_others(db, connect, root):
    other = connect()
    waiting = "SELECT count(*) FROM pg_locks WHERE pid = %s AND NOT granted"

    with ThreadPoolExecutor(1) as background:
        with db.transaction(force_rollback=True):
            create(db, "t", "t")
            create(other, "second", "t")
            insert = background.submit(other.execute, "INSERT INTO second VALUES (1)")
            while not (
                insert.done() or db.execute(waiting, [other.info.backend_pid]).fetchone()[0]
            ):
                time.sleep(0.01)
        assert isinstance(insert.exception(), psycopg.Error)
    assert names_in(root) == []


def test_an_import_stays_under_the_root(db, alice, root, lake):
    warnings = []
    alice.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    create(db, "inside", "sales/mine")
    create(db, "outside", lake / "theirs")
    (root / "leak").symlink_to(lake / "theirs")
    into = "FROM SERVER rooted INTO public"

    for folder in lake, "..", "leak", lake / "missing":
        with pytest.raises(errors.InsufficientPrivilege, match="list folder"):
            alice.execute(f'IMPORT FOREIGN SCHEMA "{folder}" {into}')
    alice.execute(f'IMPORT FOREIGN SCHEMA "." {into}')
    assert warnings == ['not following symbolic link "./leak"']
    assert count(alice, "mine") == 0
    assert alice.execute("SELECT to_regclass('leak')").fetchone() == (None,)


def test_a_folder_of_parquet_files_stays_under_the_root(alice, root, lake, cluster):
    (root / "in").mkdir()
    for path in root / "in" / "a.parquet", root / "b.parquet", lake / "secret.parquet":
        pq.write_table(pa.table({"id": [1]}), path)
    cluster.hand_over(lake)
    declare = "CREATE FOREIGN TABLE t () SERVER rooted OPTIONS (format 'parquet', location '{}')"

    with pytest.raises(errors.InsufficientPrivilege):
        alice.execute(declare.format(lake / "secret.parquet"))
    alice.execute(declare.format("in"))
    (root / "in" / "b.parquet").symlink_to(root / "b.parquet")
    assert count(alice, "t") == 2
    (root / "in" / "c.parquet").symlink_to(lake / "secret.parquet")
    with pytest.raises(errors.InsufficientPrivilege, match=r"c\.parquet"):
        count(alice, "t")


def test_the_lock_folder_is_a_location(db, alice, lake):
    create(alice, "t")
    with pytest.raises(errors.InsufficientPrivilege, match="locks"):
        alice.execute(f"ALTER TABLE t SET (lock_folder = '{lake}/locks')")
    alice.execute("ALTER TABLE t SET (lock_folder = 'locks')")
    alice.execute("INSERT INTO t VALUES (1)")

    db.execute(f"ALTER TABLE t SET (lock_folder = '{lake}/locks')")
    with pytest.raises(errors.InsufficientPrivilege, match="locks"):
        alice.execute("INSERT INTO t VALUES (2)")
    assert count(alice, "t") == 1


def test_a_reader_declares_another_engines_table(db, alice, lake, cluster, shared):
    name = "cow/v6_simplekeygen_nonhivestyle_overwritetable"
    location = unzip(shared, name, lake)
    cluster.hand_over(lake)
    before = set(lake.rglob("*"))
    db.execute("GRANT pg_read_server_files TO alice")
    declare = f"CREATE TABLE t () USING hudi WITH (server = 'rooted', location = '{location}'"

    with pytest.raises(errors.InsufficientPrivilege, match="write to"):
        alice.execute(f"{declare}, key_scope = 'global')")
    alice.execute(f"{declare})")
    assert_expected_rows(alice, "t", shared, name)
    assert set(lake.rglob("*")) == before
