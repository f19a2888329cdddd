"""pg_upgrade, from Debian's PostgreSQL and the previous version, as docs/versions.md has it."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

from mirroring import LOGICAL, PASSWORD, publisher_cluster
from throwaway import throwaway_cluster
from waiting import wait_for

DEBIANS = Path("/usr/lib/postgresql/15/bin")
ROWS = "SELECT id::text, n::text FROM {} ORDER BY id::int"
TABLES = ["inside", "outside", "logs", "plain", "keyless"]

SETUP = """
CREATE EXTENSION hudi_fdw;
CREATE ROLE analyst LOGIN;
CREATE TABLE twin (id int PRIMARY KEY, n int);
CREATE TABLE inside (id int PRIMARY KEY, gone text, n int) USING hudi;
ALTER TABLE inside DROP gone;
CREATE TABLE outside (id int PRIMARY KEY, n int CHECK (n < 9000)) USING hudi
    WITH (location = '{lake}/outside', table_version = 9);
CREATE TABLE logs (id int PRIMARY KEY, n int) USING hudi
    WITH (location = '{lake}/logs', table_type = 'mor');
CREATE FOREIGN TABLE plain (id int, n int) SERVER hudi
    OPTIONS (location '{lake}/plain', record_key 'id');
CREATE TABLE keyless (id int, n int) USING hudi WITH (location = '{lake}/keyless');
CREATE TABLE attached () USING hudi WITH (location = '{lake}/outside');
GRANT SELECT ON outside TO analyst;
ALTER TABLE outside ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON outside USING (id <= 3);
"""


def new_programs():
    return Path(os.environ["PG_CONFIG"]).parent


@pytest.fixture(params=["debians", "previous"])
def old_programs(request):
    if "HUDI_INSTALLED" not in os.environ:
        pytest.skip("needs a newer server, which scripts/server gives")
    if request.param == "debians":
        return DEBIANS
    prefix = new_programs().parent
    previous = prefix.with_name(str(int(prefix.name) - 1))
    if not (previous / "lib/hudi_fdw.so").exists():
        pytest.skip("needs the previous version from conda-forge, as scripts/test --versions has")
    return previous / "bin"


@contextmanager
def using(programs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PG_CONFIG", str(programs / "pg_config"))
        if programs == DEBIANS:
            patch.delenv("HUDI_INSTALLED")
            patch.delenv("HUDI_BUILD")
        yield


class Upgrade:
    def __init__(self, old_programs, old, new):
        self.old_programs, self.old, self.new = old_programs, old, new

    def as_server_user(self, program, *arguments):
        owner = self.new.folder.stat()
        return subprocess.run(
            [new_programs() / program, *arguments],
            cwd=self.new.folder,
            user=owner.st_uid,
            group=owner.st_gid,
            capture_output=True,
            text=True,
            check=False,
        )

    def forget_column_versions(self):
        """15.20 records these, and minor releases from before it refuse them, of any version."""
        if b"pg_attver" not in (new_programs() / "pg_dump").read_bytes():
            with self.old.connect() as db:
                db.execute(
                    "UPDATE pg_attribute SET attoptions = NULL"
                    " WHERE attrelid >= 16384 AND attoptions::text ~ '^{pg_attver=\\d+}$'"
                )

    def run(self, copies_root=True):
        self.forget_column_versions()
        with using(self.old_programs):
            self.old.stop()
        self.new.stop()
        old_data, new_data = self.old.folder / "data", self.new.folder / "data"
        # From 18 initdb turns checksums on, and both clusters must agree.
        self.as_server_user("pg_checksums", "--disable", "--no-sync", f"--pgdata={new_data}")
        if copies_root and (old_data / "hudi").exists():
            shutil.copytree(old_data / "hudi", new_data / "hudi")
            self.new.hand_over(new_data / "hudi")
        return self.as_server_user(
            "pg_upgrade",
            *("--username=postgres", "--no-sync", f"--old-bindir={self.old_programs}"),
            *(f"--old-datadir={old_data}", f"--new-datadir={new_data}"),
        )

    def finish(self):
        result = self.run()
        assert result.returncode == 0, result.stdout + self.logs()
        self.new.start()
        return self.new.connect()

    def logs(self):
        logs = self.new.folder.glob("data/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log")
        return "".join(
            line
            for log in logs
            for line in log.read_text().splitlines(keepends=True)
            if line.startswith(("pg_restore: error", "DETAIL"))
        )


@pytest.fixture
def upgrade(old_programs):
    with ExitStack() as stack:
        with using(old_programs):
            old = stack.enter_context(throwaway_cluster(LOGICAL))
        yield Upgrade(old_programs, old, stack.enter_context(throwaway_cluster(LOGICAL)))


@pytest.fixture
def shared_lake(upgrade):
    return upgrade.old.new_folder()


def change_all(db, first):
    for table in ["twin", *TABLES]:
        db.execute(f"INSERT INTO {table} SELECT i, i FROM generate_series({first}, {first + 99}) i")
        db.execute(f"UPDATE {table} SET n = n + 1 WHERE id % 3 = 0")
        db.execute(f"DELETE FROM {table} WHERE id % 10 = 9")


def assert_like_twin(db):
    expected = db.execute(ROWS.format("twin")).fetchall()
    for table in [*TABLES, "attached"]:
        assert db.execute(ROWS.format(table)).fetchall() == expected, table
        assert db.execute("SELECT * FROM hudi_check(%s)", [table]).fetchall() == []


def off_reasons(db):
    return dict(db.execute("SELECT table_name::text, services_off_reason FROM hudi_tables"))


def test_tables_consumers_and_rights_survive(upgrade, shared_lake):
    consume = "SELECT op, (after).id FROM hudi_consume_changes(NULL::outside, 'report')"
    with upgrade.old.connect() as db:
        db.execute(SETUP.format(lake=shared_lake))
        change_all(db, 1)
        db.execute(consume)
        db.execute("INSERT INTO outside VALUES (1000, 0); INSERT INTO twin VALUES (1000, 0)")
        for table in set(TABLES) - {"outside"}:
            db.execute(f"INSERT INTO {table} VALUES (1000, 0)")
        reasons = off_reasons(db)

    with upgrade.finish() as db:
        assert_like_twin(db)
        assert db.execute(consume).fetchall() == [("i", 1000)]
        with pytest.raises(psycopg.errors.ObjectInUse, match="upgraded copy") as error:
            db.execute("INSERT INTO outside VALUES (2000, 0)")
        assert "hudi_take_over" in error.value.diag.message_hint

        db.execute("CALL hudi_take_over()")
        assert off_reasons(db) == reasons
        change_all(db, 101)
        for table in ["twin", "inside", "outside", "logs"]:
            db.execute(
                f"""MERGE INTO {table} USING generate_series(0, 2) k ON id = k
                    WHEN MATCHED THEN UPDATE SET n = -1
                    WHEN NOT MATCHED THEN INSERT VALUES (k, 0)"""
            )
        db.execute(
            "INSERT INTO plain VALUES (0, 0), (1, 0), (2, 0) ON CONFLICT (id) DO UPDATE SET n = -1"
        )
        db.execute("UPDATE keyless SET n = -1 WHERE id < 3; INSERT INTO keyless VALUES (0, 0)")
        db.execute("CALL hudi_compact('logs')")
        db.execute("CALL hudi_clean('outside')")
        assert_like_twin(db)
        with pytest.raises(psycopg.errors.CheckViolation):
            db.execute("INSERT INTO outside VALUES (2000, 9000)")

        db.execute("ANALYZE outside; GRANT pg_read_all_data TO analyst")
        with upgrade.new.connect(user="analyst") as analyst:
            assert analyst.execute("SELECT count(*) FROM outside").fetchone() == (4,)
            statistics = "SELECT count(*) FROM pg_stats WHERE tablename = 'outside'"
            assert analyst.execute(statistics).fetchone() == (0,)
        assert db.execute(statistics).fetchone() > (0,)

        assert list(upgrade.new.folder.glob("data/hudi/**/hoodie.properties"))
        db.execute("DROP TABLE attached, inside, logs")
        assert (shared_lake / "logs/.hoodie").exists()
        assert not list(upgrade.new.folder.glob("data/hudi/**/hoodie.properties"))


def test_tables_left_in_the_old_data_directory_stop_the_upgrade(upgrade):
    with upgrade.old.connect() as db:
        db.execute("CREATE EXTENSION hudi_fdw; CREATE TABLE t USING hudi AS SELECT 1 AS id")
    assert upgrade.run(copies_root=False).returncode != 0
    assert "pg_upgrade does not copy the folders of Hudi tables" in upgrade.logs()
    with using(upgrade.old_programs):
        upgrade.old.start()
    with upgrade.old.connect() as db:
        assert db.execute("TABLE t").fetchall() == [(1,)]


def test_mirrors_go_on(upgrade, shared_lake):
    with publisher_cluster() as publisher, publisher.connect() as source:
        source.execute(
            """CREATE TABLE far (id int PRIMARY KEY, n int); INSERT INTO far VALUES (1, 1);
               CREATE PUBLICATION pub FOR TABLE far"""
        )
        with upgrade.old.connect() as db:
            db.execute(
                f"""CREATE EXTENSION hudi_fdw; CREATE EXTENSION postgres_fdw; CREATE SCHEMA lake;
                CREATE SERVER origin FOREIGN DATA WRAPPER postgres_fdw
                    OPTIONS (host '127.0.0.1', port '{publisher.port}', dbname 'postgres');
                CREATE USER MAPPING FOR postgres SERVER origin
                    OPTIONS (user 'reader', password '{PASSWORD}');
                CREATE TABLE near (id int PRIMARY KEY, n int); INSERT INTO near VALUES (1, 1)"""
            )
            db.execute("CALL hudi_mirror_create('near', 'lake.near')")
            db.execute("CALL hudi_mirror_create_remote('origin', 'pub', 'lake')")
            for table in ("near", "far"):
                db.execute(f"CALL hudi_mirror_wait('lake.{table}')")
            db.execute("CALL hudi_mirror_pause('lake.near')")
            wait_for(
                lambda: (
                    db.execute("SELECT active FROM pg_replication_slots").fetchall() == [(False,)]
                )
            )
            db.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")

        with upgrade.finish() as db:
            source.execute("INSERT INTO far VALUES (2, 2)")
            db.execute("INSERT INTO near VALUES (2, 2)")
            db.execute("CALL hudi_take_over()")
            db.execute("CALL hudi_mirror_wait('lake.far')")
            status = "SELECT state, remedy FROM hudi_mirrors WHERE target = 'lake.near'::regclass"
            wait_for(lambda: db.execute(status).fetchone()[0] == "detached")
            assert "hudi_mirror_resync" in db.execute(status).fetchone()[1]
            db.execute("CALL hudi_mirror_resync('lake.near')")
            db.execute("CALL hudi_mirror_wait('lake.near')")
            for table in ("near", "far"):
                assert db.execute(f"TABLE lake.{table} ORDER BY id").fetchall() == [(1, 1), (2, 2)]
            db.execute("CALL hudi_mirror_drop('lake.far')")
            wait_for(lambda: source.execute("TABLE pg_replication_slots").fetchall() == [])
