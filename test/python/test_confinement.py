"""Nothing in a table's folder, its metadata or its rows leads out of the root."""

import ctypes
import json
import shutil
import struct
from contextlib import contextmanager, nullcontext
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors, sql

from compacting import leave_plan
from foreign_writer import DeadWrite
from other_engine import new_instant, unreadable
from services import EAGER, set_services
from test_clean import undeletable
from throwaway import throwaway_cluster
from waiting import wait_for

OUT_OF_ROOT = "leads to nothing under the root"

# They are equally long, so that one can replace the other in a binary file.
PARTITION, WAY_OUT = "p=abcdefghijk", "../../outside"


@pytest.fixture
def root(db, lake, cluster):
    """The root of the server `rooted`, beside the folder `outside`."""
    for name in "root", "outside":
        (lake / name).mkdir()
    cluster.hand_over(lake)
    db.execute(f"CREATE SERVER rooted FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{lake}/root')")
    return lake / "root"


@pytest.fixture
def outside(root):
    return root.parent / "outside"


def create(db, location="t", **options):
    listed = "".join(f", {name} = '{value}'" for name, value in options.items())
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, p text, n int) USING hudi"
        f" WITH (server = 'rooted', location = '{location}', partition_by = 'p'{listed})"
    )
    db.execute("INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0)")


def state_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def move_behind_link(path, folder):
    path.rename(folder / path.name)
    path.symlink_to(folder / path.name)


@pytest.mark.parametrize("moved", ["p=a", "p=a/*.parquet", ".hoodie", ".hoodie/*.commit"])
def test_nothing_is_read_through_a_link_out_of_the_root(db, connect, root, outside, moved):
    create(db)
    move_behind_link(next((root / "t").glob(moved)), outside)

    for query in "TABLE t", "SELECT * FROM hudi_table_changes('t', 'cdc', 'earliest')":
        with pytest.raises(errors.InsufficientPrivilege, match=OUT_OF_ROOT):
            connect().execute(query)


@pytest.mark.parametrize(
    "linked",
    ["p=new", ".hoodie/.hudi_fdw/pending", ".hoodie/.hudi_fdw/index", ".hoodie/.heartbeat"],
)
def test_nothing_is_written_through_one(db, root, outside, linked):
    create(db)
    link = root / "t" / linked
    shutil.rmtree(link, ignore_errors=True)
    link.symlink_to(outside)

    with pytest.raises(errors.InsufficientPrivilege, match=OUT_OF_ROOT):
        db.execute("INSERT INTO t VALUES (3, 'new', 0)")
    assert state_of(outside) == {}
    link.unlink()
    db.execute("INSERT INTO t VALUES (3, 'new', 0)")
    assert db.execute("SELECT count(*) FROM t").fetchone() == (3,)
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize(
    "call",
    ["hudi_clean('t')", "hudi_erase('t')", "hudi_cluster('t', 'n')", "hudi_restore('t', '{}')"],
)
def test_nothing_is_removed_through_one(db, root, outside, call):
    create(db, retain_commits=1)
    if "restore" in call:
        db.execute("CALL hudi_savepoint('t')")
    [[first]] = db.execute("SELECT hudi_latest_instant('t')")
    for _ in range(3):
        db.execute("UPDATE t SET n = n + 1")
    move_behind_link(root / "t/p=a", outside)
    before = state_of(outside)

    with pytest.raises(errors.InsufficientPrivilege, match=OUT_OF_ROOT):
        db.execute(f"CALL {call.format(first)}")
    assert state_of(outside) == before


def test_a_drop_removes_the_link_alone(db, root, outside):
    db.execute("CREATE TABLE t (id int) USING hudi WITH (server = 'rooted')")
    (outside / "precious").write_text("kept")
    (next(root.iterdir()) / "link").symlink_to(outside)

    db.execute("DROP TABLE t")
    assert state_of(root) == {}
    assert (outside / "precious").read_text() == "kept"


def test_a_link_does_not_tell_what_exists_outside(db, root, outside):
    create(db)
    file = next(root.glob("t/p=a/*.parquet"))
    file.unlink()
    file.symlink_to(outside / "missing")

    with pytest.raises(errors.InsufficientPrivilege, match=OUT_OF_ROOT):
        db.execute("TABLE t")


@pytest.mark.parametrize("is_under_root", [True, False])
def test_links_are_followed_within_the_root_and_where_there_is_none(
    db, root, outside, is_under_root
):
    folder = root if is_under_root else outside
    create(db, folder / "t")
    move_behind_link(folder / "t/p=a", folder)

    db.execute("UPDATE t SET n = 1")
    assert db.execute("SELECT sum(n) FROM t").fetchone() == (2,)
    assert len(list(folder.glob("p=a/*.parquet"))) == 2


def test_plain_files_follow_a_link_that_their_owner_may_read(db, root, outside, cluster):
    (root / "in").mkdir()
    pq.write_table(pa.table({"id": [1]}), outside / "a.parquet")
    (root / "in/region=eu").symlink_to(outside)
    cluster.hand_over(root.parent)

    db.execute("CREATE FOREIGN TABLE t () SERVER rooted OPTIONS (format 'parquet', location 'in')")
    assert db.execute("TABLE t").fetchall() == [(1, "eu")]


def lead_out(commit, field, path):
    [stat] = commit["partitionToWriteStats"]["p=a"]
    if field == "partition":
        commit["partitionToWriteStats"] = {path: [stat]}
    elif field == "replaced":
        commit["partitionToReplaceFileIds"] = {path: [stat["fileId"]]}
    else:
        stat[field] = {path: 1} if field == "cdcStats" else path


@pytest.mark.parametrize("field", ["path", "fileId", "cdcStats", "partition", "replaced"])
def test_a_commit_names_no_file_outside(db, connect, root, outside, field):
    create(db)
    shutil.copy(next(root.glob("t/p=a/*.parquet")), outside / "a.parquet")
    [file] = root.glob("t/.hoodie/*.commit")
    original = file.read_text()

    for path in "../../outside/a.parquet", "p=a/../../../outside", f"{outside}/a.parquet":
        commit = json.loads(original)
        lead_out(commit, field, path)
        file.write_text(json.dumps(commit))
        with pytest.raises(errors.DataCorrupted, match=r"leads out of the table|not a file id"):
            connect().execute("TABLE t")


@pytest.mark.parametrize(
    ("version", "key"),
    [(6, "archivelog.folder"), (9, "timeline.path"), (9, "timeline.history.path")],
)
def test_the_properties_name_no_folder_outside(db, connect, root, outside, version, key):
    create(db, table_version=version)
    file = root / "t/.hoodie/hoodie.properties"
    original = file.read_text()

    for folder in "..", "../../../outside", outside:
        file.write_text(f"{original}\nhoodie.{key}={folder}\n")
        with pytest.raises(errors.FeatureNotSupported, match="not the name of a folder"):
            connect().execute("TABLE t")


def test_an_archives_manifest_names_no_file_outside(db, connect, root, cluster):
    create(db, table_version=9, retain_commits=1)
    for _ in range(40):
        db.execute("UPDATE t SET n = n + 1 WHERE id = 1")
    db.execute("CALL hudi_clean('t')")
    file = max(root.glob("t/.hoodie/timeline/history/manifest_*"))
    manifest = json.loads(file.read_text())
    manifest["files"][0]["fileName"] += "/../../../../../../outside/a.parquet"
    file.write_text(json.dumps(manifest))

    for _ in range(40):
        db.execute("UPDATE t SET n = n + 1 WHERE id = 1")
    with pytest.raises(errors.DataCorrupted, match="not the name of a history file"):
        connect().execute("CALL hudi_clean('t')")


@pytest.mark.parametrize("changed", ["paths", "partition"])
def test_a_cleaning_plan_removes_no_file_outside(db, root, outside, cluster, changed):
    create(db, retain_commits=1)
    for _ in range(4):
        db.execute("UPDATE t SET p = 'abcdefghijk', n = n + 1")
    shutil.copytree(root / "t/p=abcdefghijk", outside, dirs_exist_ok=True)
    cluster.hand_over(outside)
    before = state_of(outside)
    db.execute("CALL hudi_clean('t')")

    # Leaves the cleaning unfinished, with a plan whose texts have kept their lengths.
    [completed] = root.glob("t/.hoodie/*.clean")
    completed.unlink()
    plan = completed.with_suffix(".clean.requested")
    old, new = b"p=abcdefghijk", b"../../outside"
    if changed == "paths":
        old, new = b"root/t/p=abcdefghijk", b"outside/////////////"
    assert old in plan.read_bytes()
    plan.write_bytes(plan.read_bytes().replace(old, new))

    if changed == "paths":
        db.execute("CALL hudi_clean('t')")
        assert completed.exists()
    else:
        with pytest.raises(errors.DataCorrupted, match="not a partition"):
            db.execute("CALL hudi_clean('t')")
    assert state_of(outside) == before


def create_in_one_partition(db, **options):
    create(db, **options)
    db.execute("UPDATE t SET p = %s", [PARTITION.removeprefix("p=")])


@contextmanager
def untouched_copy(cluster, root):
    """Fills `outside` with the partition's files, which the server can remove but not read."""
    outside = root.parent / "outside"
    shutil.copytree(root / "t" / PARTITION, outside, dirs_exist_ok=True)
    cluster.hand_over(root.parent)
    before, changed = state_of(outside), outside.stat().st_mtime_ns
    with unreadable(before):
        yield
    assert state_of(outside) == before and outside.stat().st_mtime_ns == changed


def replace_in(path, old, new):
    content = path.read_bytes()
    assert len(old) == len(new) and old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode()))


def leading_out(name):
    return f"{WAY_OUT}/{name[len(WAY_OUT) + 1 :]}"


def assert_sound(db, n):
    assert db.execute("SELECT id, n FROM t ORDER BY id").fetchall() == [(1, n), (2, n)]
    assert db.execute("SELECT n FROM t WHERE id = 2").fetchall() == [(n,)]
    assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []


@pytest.mark.parametrize("changed", ["partition", "file id", "base file"])
def test_a_compaction_plan_names_no_file_outside(db, connect, root, cluster, changed):
    create_in_one_partition(db, table_type="mor")
    db.execute("UPDATE t SET n = 1")
    leave_plan(db, connect, root / "t")
    [plan] = root.glob("t/.hoodie/*.compaction.requested")
    [base] = root.glob(f"t/{PARTITION}/*.parquet")
    old = {"partition": PARTITION, "file id": base.name.split("_")[0], "base file": base.name}
    replace_in(plan, old[changed], WAY_OUT if changed == "partition" else leading_out(old[changed]))

    with untouched_copy(cluster, root):
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="did not have"):
            connect().execute("CALL hudi_compact('t')")
        assert connect().execute("SELECT sum(n) FROM t").fetchone() == (2,)


def test_a_clustering_plan_names_no_file_outside(db, connect, root, outside, cluster):
    """Another engine's plan is never run. Its groups are only compared with those of commits."""
    create_in_one_partition(db, retain_commits=1)
    [base] = root.glob(f"t/{PARTITION}/*.parquet")
    piece = {
        "partitionPath": WAY_OUT,
        "fileId": base.name.split("_")[0],
        "dataFilePath": str(outside / base.name),
        "deltaFilePaths": [f"{WAY_OUT}/{base.name}"],
    }
    plan = root / f"t/.hoodie/{new_instant()}.replacecommit.requested"
    groups = {"inputGroups": [{"slices": [piece]}]}
    plan.write_text(json.dumps({"operationType": "CLUSTER", "clusteringPlan": groups}))

    with untouched_copy(cluster, root):
        for statement in (
            "UPDATE t SET n = 1",
            "CALL hudi_cluster('t', 'n')",
            "CALL hudi_clean('t')",
        ):
            db.execute(statement)
        assert_sound(connect(), 1)

        # The plan is read: with the real partition, it protects a group.
        [[path]] = db.execute(f"SELECT path FROM hudi_files('t') WHERE path ~ '{PARTITION}'")
        piece |= {"partitionPath": PARTITION, "fileId": path.split("/")[-1].split("_")[0]}
        plan.write_text(json.dumps({"operationType": "CLUSTER", "clusteringPlan": groups}))
        with pytest.raises(errors.SerializationFailure, match="planned to cluster"):
            db.execute("UPDATE t SET n = 2")


def test_a_rollback_plan_removes_no_file_outside():
    """A worker finishes the rollback, and finds its files by listing."""
    with throwaway_cluster(EAGER) as cluster, cluster.connect() as db:
        db.execute("CREATE EXTENSION hudi_fdw")
        set_services(db, "off")
        root = cluster.new_folder() / "root"
        root.mkdir()
        cluster.hand_over(root)
        db.execute(f"CREATE SERVER rooted FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{root}')")
        create_in_one_partition(db)
        write = DeadWrite(cluster, db, root / "t", "UPDATE dead SET n = 7")
        [file] = (path.name for path in write.files if path.suffix == ".parquet")
        request = {
            "partitionPath": WAY_OUT,
            "filesToBeDeleted": [f"{root.parent}/outside/{file}", f"{WAY_OUT}/{file}"],
        }
        target = {"commitTime": write.instant, "action": "commit"}
        rollback = new_instant()
        (root / f"t/.hoodie/{rollback}.rollback.requested").write_text(
            json.dumps({"instantToRollback": target, "RollbackRequests": [request]})
        )
        note = root / f"t/.hoodie/.hudi_fdw/rollback.{system_identifier(db)}"
        note.write_text(f"v1 {rollback} {write.instant} commit")

        with untouched_copy(cluster, root):
            set_services(db, "on")
            wait_for(lambda: not note.exists())
            assert not write.remains()
            assert db.execute("SELECT sum(n) FROM t").fetchone() == (0,)


def system_identifier(db):
    return db.execute("SELECT system_identifier FROM pg_control_system()").fetchone()[0] % 2**64


def save_and_update(db):
    db.execute("CALL hudi_savepoint('t')")
    [[saved]] = db.execute("SELECT hudi_latest_instant('t')")
    for _ in range(3):
        db.execute("UPDATE t SET n = n + 1")
    return saved


def test_a_savepoint_names_no_file_outside(db, connect, root, cluster):
    """Its files are worked out from the commits, and its own list is never read."""
    create_in_one_partition(db, retain_commits=1)
    saved = save_and_update(db)
    replace_in(root / f"t/.hoodie/{saved}.savepoint", PARTITION, WAY_OUT)

    with untouched_copy(cluster, root):
        db.execute("CALL hudi_clean('t')")
        db.execute(f"CALL hudi_restore('t', '{saved}')")
        assert_sound(connect(), 0)


def interrupt_restore(db, root, **options):
    create_in_one_partition(db, **options)
    saved = save_and_update(db)
    with undeletable(root / "t" / PARTITION), pytest.raises(errors.InsufficientPrivilege):
        db.execute(f"CALL hudi_restore('t', '{saved}')")


@pytest.mark.parametrize("field", ["commitTime", "action"])
def test_a_restore_plan_names_no_file_outside(db, connect, root, cluster, field):
    interrupt_restore(db, root)
    [plan] = root.glob("t/.hoodie/*.restore.requested")
    undone = {"commitTime": new_instant(), "action": "commit"}
    undone[field] += f"/../../{WAY_OUT}/a"
    plan.write_text(json.dumps({"instantsToRollback": [undone]}))

    with untouched_copy(cluster, root):
        for statement in "TABLE t", "DELETE FROM t":
            with pytest.raises(errors.DataCorrupted, match="is not a write"):
                connect().execute(statement)


@pytest.mark.parametrize("spelling", ["{outside}", "{outside}/made", "{root}/../outside/made"])
def test_an_unfinished_restore_takes_no_lock_outside(db, connect, root, outside, cluster, spelling):
    interrupt_restore(db, root)
    [note] = root.glob("t/.hoodie/.hudi_fdw/restorer.*.begun")
    note.write_text(note.read_text() + spelling.format(root=root, outside=outside))

    with untouched_copy(cluster, root):
        db.execute("UPDATE t SET n = n + 1")
        assert not note.exists()
        assert_sound(connect(), 1)


def test_a_restore_takes_the_declared_lock_outside(db, connect, root, outside):
    create_in_one_partition(db, lock_folder=outside)
    saved = save_and_update(db)

    # Any use of the default place would time out.
    (root / "t/.hoodie/lock").touch()
    db.execute("SET lock_timeout = '5s'")
    db.execute(f"CALL hudi_restore('t', '{saved}')")
    assert_sound(connect(), 0)


def test_an_unfinished_restore_takes_its_lock_under_the_root(db, root):
    interrupt_restore(db, root, lock_folder=root / "locks")
    (root / "locks/lock").touch()
    db.execute("SET lock_timeout = 100")
    with pytest.raises(errors.LockNotAvailable, match="locks/lock"):
        db.execute("UPDATE t SET n = 1")
    assert list(root.glob("t/.hoodie/.hudi_fdw/restorer.*.begun"))


def with_checksum(content):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    return content + struct.pack("<Q", xxh3(content, len(content)))


@pytest.mark.parametrize("changed", ["partition", "file id", "run"])
def test_an_index_names_no_file_outside(db, connect, root, cluster, changed):
    """Its groups are only compared with the version's, and its own files are named by instants."""
    create_in_one_partition(db)
    [base] = root.glob(f"t/{PARTITION}/*.parquet")
    state = max(root.glob("t/.hoodie/.hudi_fdw/index/*.state"))
    content = state.read_bytes()[:-8]
    assert with_checksum(content) == state.read_bytes()
    old = {"partition": PARTITION, "file id": base.name.split("_")[0], "run": state.stem}[changed]
    before, found, after = content.rpartition(old.encode())
    assert found
    state.write_bytes(with_checksum(before + f"../../../{WAY_OUT}/a".encode() + after))

    with untouched_copy(cluster, root):
        session = connect()
        assert session.execute("SELECT sum(n) FROM t").fetchone() == (0,)
        if changed == "run":
            findings = session.execute("SELECT * FROM hudi_check('t')").fetchall()
            assert "the record index is missing, unreadable" in str(findings)
        session.execute("UPDATE t SET n = 1 WHERE id IN (1, 2)")
        assert_sound(session, 1)


@pytest.mark.parametrize("spelling", ["{outside}/made", "{root}/../outside/made"])
def test_an_unfinished_commit_takes_no_lock_outside(db, root, outside, cluster, spelling):
    create(db)
    [completed] = root.glob("t/.hoodie/*.commit")
    owner = json.loads(completed.read_text())["extraMetadata"]["hudi_fdw.owner"]
    pending = root / f"t/.hoodie/.hudi_fdw/pending/v1.{completed.name}.{owner}"
    pending.mkdir()
    completed.rename(pending / "metadata")
    folder = spelling.format(root=root, outside=outside)
    (pending / "lock").write_text(f"hudi_fdw v1 {owner}\n{folder}")
    cluster.hand_over(root)

    db.execute("INSERT INTO t VALUES (3, 'a', 0)")
    assert completed.exists()
    assert state_of(outside) == {}


def test_recovery_is_confined_when_the_table_has_been_dropped(db, connect, root, outside):
    create(db)
    db.execute("BEGIN; UPDATE t SET n = 1; DROP TABLE t; COMMIT")
    move_behind_link(root / "t/.hoodie/.hudi_fdw", outside)
    before = state_of(outside)

    with pytest.raises(errors.InsufficientPrivilege, match=OUT_OF_ROOT):
        connect().execute("CALL hudi_take_over()")
    assert state_of(outside) == before


@pytest.mark.parametrize("is_encoded", [True, False])
def test_a_partition_value_names_no_folder_outside(db, connect, root, outside, is_encoded):
    create(db)
    if not is_encoded:
        # As another engine's table may be, where a value is the whole path.
        file = root / "t/.hoodie/hoodie.properties"
        lines = [line for line in file.open() if not line.startswith("hoodie.table.checksum")]
        for key in "partitionpath.urlencode", "hive_style_partitioning":
            lines.append(f"hoodie.datasource.write.{key}=false\n")
        file.write_text("".join(lines))
    writer = connect()

    for value in "../../outside", "a/../../../outside", "..", ".", ".hoodie", "a//b", str(outside):
        for statement in "INSERT INTO t VALUES (3, %s, 0)", "UPDATE t SET p = %s":
            with nullcontext() if is_encoded else pytest.raises(errors.DataException):
                writer.execute(statement, [value])
            writer.execute("DELETE FROM t WHERE id = 3")
    assert state_of(outside) == {}
    assert {path.parent.parent for path in root.rglob("*.parquet")} == {root / "t"}


AWKWARD = [
    '"},"path":"../x',
    "'; DROP TABLE t; --",
    "line\nhoodie.table.type=MERGE_ON_READ",
    "back\\slash\\u0041\\",
    "%s%n%2e%2e%2f",
    "..",
]


@pytest.mark.parametrize("text", AWKWARD)
def test_names_and_values_stay_text(db, connect, root, text):
    name = sql.Identifier(text)
    db.execute(
        sql.SQL(
            "CREATE TABLE {} (k text PRIMARY KEY, p text) USING hudi"
            " WITH (server = 'rooted', partition_by = 'p')"
        ).format(name)
    )
    db.execute(sql.SQL("INSERT INTO {} VALUES ({}, {})").format(name, text, text))
    table = name.as_string(db)
    db.execute("SELECT FROM hudi_consume_changes(%s, %s)", [table, text])
    db.execute("CALL hudi_savepoint(%s)", [table])
    [folder] = root.iterdir()

    assert db.execute("SELECT consumer FROM hudi_consumers").fetchall() == [(text,)]
    assert connect().execute(sql.SQL("TABLE {}").format(name)).fetchall() == [(text, text)]
    assert db.execute("SELECT table_type FROM hudi_tables").fetchall() == [("cow",)]
    assert db.execute("SELECT * FROM hudi_check(%s)", [table]).fetchall() == []
    [commit] = folder.glob(".hoodie/*.commit")
    [partition] = json.loads(commit.read_text())["partitionToWriteStats"]
    assert unquote(partition) == f"p={text}"
    keys = [line.split("=")[0] for line in (folder / ".hoodie/hoodie.properties").open()]
    assert keys.count("hoodie.table.type") == 1

    # A folder's name goes into the statements of an import.
    if "/" not in text and text != "..":
        shutil.move(folder, root / text)
        db.execute('CREATE SCHEMA s; IMPORT FOREIGN SCHEMA "." FROM SERVER rooted INTO s')
        assert db.execute(sql.SQL("TABLE s.{}").format(name)).fetchall() == [(text, text)]
