"""Which file groups the workers compact, and which plans they take up."""

import pytest

from cleaning import clean
from compacting import Twins, assert_uses_index, leave_plan, overlapping_compaction
from feeds import commits
from services import EAGER, WORKERS, set_services, state_of, wait_for_look
from throwaway import throwaway_cluster
from waiting import wait_for


@pytest.fixture(scope="module")
def cluster():
    settings = {
        "hudi_fdw.compact_after_logs": "3",
        "hudi_fdw.compact_after_percent": "2",
        "hudi_fdw.cluster_after_files": "1000",
    }
    with throwaway_cluster(EAGER | settings) as running:
        yield running


def logged_partitions(db):
    query = "SELECT DISTINCT partition FROM hudi_files('t') WHERE kind = 'log' ORDER BY 1"
    return [partition for (partition,) in db.execute(query)]


def test_a_group_is_due_by_the_count_or_the_bytes_of_its_logs(db, lake):
    set_services(db, "off")
    table = Twins(db, lake)
    table.write(*["UPDATE {t} SET w = w + 1 WHERE id IN (3, 4)"] * 2)
    table.write(
        "UPDATE {t} SET w = 0 WHERE id = 3",
        """UPDATE {t} SET v = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 9000) i)
           WHERE id = 5""",
    )
    assert logged_partitions(db) == ["part=0", "part=1", "part=2"]
    set_services(db, "on")
    wait_for(lambda: len(logged_partitions(db)) < 3)
    assert logged_partitions(db) == ["part=1"]
    table.assert_same()
    assert state_of(db, "last_error") == (None,)


def test_a_plan_is_carried_out_although_nothing_is_due(db, connect, lake):
    set_services(db, "off")
    table = Twins(db, lake)
    table.write("UPDATE {t} SET w = 0 WHERE id = 3")
    leave_plan(db, connect, table.location)
    table.write("UPDATE {t} SET w = 0 WHERE id = 4")
    set_services(db, "on")
    wait_for(lambda: not table.plans())
    assert logged_partitions(db) == ["part=1"]
    table.assert_same()


def test_another_engine_gets_time_to_run_its_own_plan(db, connect, lake):
    set_services(db, "off")
    table = Twins(db, lake).add_logs()
    leave_plan(db, connect, table.location)
    [plan] = table.location.rglob("*.compaction.requested")
    plan.write_bytes(plan.read_bytes().replace(b"hudi_fdw.compactor", b"someone.else.wrote"))
    wait_for_look(db, lake)
    wait_for(lambda: not db.execute(WORKERS).fetchall())
    assert [state for _, state in table.plans()] == ["requested"]
    table.compact()


@pytest.mark.parametrize("version", [6, 9])
def test_the_index_outlasts_the_archiving_of_an_overlapped_compaction(db, connect, lake, version):
    set_services(db, "off")
    table = Twins(db, lake, version, options=", retain_commits = 1").add_logs()
    with overlapping_compaction(db, connect, table.location) as writer:
        [(instant, _)] = table.plans()
        table.write("INSERT INTO {t} VALUES (99, 1, 'new', 0, 0)", session=writer)
    clean(db)
    assert_uses_index(table)
    table.write(*["UPDATE {t} SET w = w + 1 WHERE id = 5"] * 2)
    clean(db)
    assert instant not in commits(db)
    assert_uses_index(table)
    table.assert_same()
