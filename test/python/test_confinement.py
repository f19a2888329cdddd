"""Nothing in a table's folder, its metadata or its rows leads out of the root."""

import json
import shutil
from contextlib import nullcontext
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors, sql

OUT_OF_ROOT = "leads to nothing under the root"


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
