"""The views hudi_tables and hudi_stat_progress. test_workers.py has what workers show in them."""

import shutil

import pytest
from psycopg import errors

from cleaning import clean
from other_engine import new_instant
from services import create_with_history, state_of
from waiting import sqlstate_of, wait_for


def test_a_table_shows_its_size_backlog_and_history(db, cluster, lake):
    create_with_history(db, lake / "t")
    (newest,) = db.execute("SELECT bytes FROM hudi_files('t')").fetchone()
    assert newest == max(lake.glob("t/*.parquet"), key=lambda path: path.name[-25:]).stat().st_size
    assert state_of(db, "location, table_type, table_version") == (str(lake / "t"), "cow", 6)
    files = "bytes, base_files, small_files, log_files, log_bytes"
    assert state_of(db, files) == (newest, 1, 1, 0, 0)
    history = "instants, pending_instants, earliest_instant"
    assert state_of(db, history) == (3, 0, "0" * 17)

    instants = [row[0] for row in db.execute("SELECT instant FROM hudi_timeline('t')")]
    clean(db)
    (lake / f"t/.hoodie/{new_instant()}.commit.requested").touch()
    assert state_of(db, history) == (5, 1, instants[2])
    changes = "SELECT FROM hudi_table_changes('t', 'cdc', %s::text, %s::text)"
    db.execute(changes, [instants[2], instants[2]])
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match=instants[2]):
        db.execute(changes, [instants[1], instants[2]])


def test_a_broken_table_does_not_break_the_view(db, lake):
    for name in ["gone", "damaged", "sound"]:
        create_with_history(db, lake / name, name)
    db.execute(
        "CREATE FOREIGN TABLE plain () SERVER hudi OPTIONS"
        f" (location '{next(lake.glob('sound/*.parquet'))}', format 'parquet')"
    )
    shutil.rmtree(lake / "gone")
    max(lake.glob("damaged/.hoodie/*.commit")).write_text("{")
    query = "SELECT table_name::text, base_files, read_error FROM hudi_tables ORDER BY 1"
    damaged, gone, sound = db.execute(query).fetchall()
    assert damaged[:2] == ("damaged", None)
    assert "is damaged" in damaged[2]
    assert gone[:2] == ("gone", None)
    assert str(lake / "gone") in gone[2]
    assert sound == ("sound", 1, None)


def test_only_readable_tables_are_shown(db, connect, new_role, lake):
    role = new_role()
    for name in ["hidden", "t"]:
        create_with_history(db, lake / name, name)
    db.execute(f"GRANT SELECT ON t TO {role}")
    reader = connect(user=role)
    assert reader.execute("SELECT table_name::text FROM hudi_tables").fetchall() == [("t",)]
    shutil.rmtree(lake / "t")
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert state_of(reader, "read_error") == ("<insufficient privilege>",)


def test_asking_for_one_table_leaves_the_others_alone(db, connect, lake):
    for name in ["locked", "t"]:
        create_with_history(db, lake / name, name)
    connect().execute("BEGIN; LOCK locked")
    db.execute("SET lock_timeout = '10s'")
    assert state_of(db, "base_files") == (1,)


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_call_shows_its_progress_until_it_ends(db, connect, lake, is_cancelled):
    create_with_history(db, lake / "t")
    lock = lake / "t/.hoodie/lock"
    lock.touch()
    caller = connect()
    caller.execute("BEGIN")
    caller.pgconn.send_query(b"CALL hudi_clean('t')")
    query = "SELECT pid, table_name::text, service, automatic FROM hudi_stat_progress"
    wait_for(
        lambda: db.execute(query).fetchall() == [(caller.info.backend_pid, "t", "clean", False)]
    )
    if is_cancelled:
        caller.cancel()
    else:
        lock.unlink()
    assert sqlstate_of(caller) == ("57014" if is_cancelled else None)
    assert db.execute(query).fetchall() == []
