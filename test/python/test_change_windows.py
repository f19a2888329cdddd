"""Any window of any history must replay to the rows that the table really had."""

import os
from collections import Counter
from itertools import combinations, pairwise
from random import Random

import pytest

from feeds import as_of, changes, commits, latest, present, replayed
from samples import sample_names, unzip
from test_twin import Twin, run_transaction
from twin_statements import Statement, Statements
from twin_tables import SHAPES

SEED = os.environ.get("HUDI_TWIN_SEED", "1")
COMMITS = 25


def random_history(twin, shape, random):
    """The heap twin's rows after each commit of the Hudi table."""
    statements = Statements(shape, random)
    states = {latest(twin.hudi): Counter()}

    def note_state():
        states[latest(twin.hudi)] = present(twin.heap)

    for statement in [*statements.preparations(), statements.load(), statements.restage()]:
        twin.run(statement)
        note_state()
    twin.run(Statement("UPDATE t SET rank = rank + 1 WHERE rank < 30"))
    note_state()
    twin.run(Statement("DELETE FROM t WHERE rank > 90"))
    note_state()
    while len(states) <= COMMITS:
        if twin.compare_contents() < shape.bulk_rows // 3:
            twin.run(statements.load())
        elif random.random() < 0.3:
            run_transaction(twin, statements, random)
        else:
            twin.run(statements.any())
        note_state()
    return states


def assert_window_replays(db, states, start, end):
    every = changes(db, "cdc", start, end)
    instants = [change.instant for change in every]
    assert instants == sorted(instants)
    rows = states[start]
    for instant in (instant for instant in states if start < instant <= end):
        rows = replayed(rows, [change for change in every if change.instant == instant])
        assert rows == states[instant]
    assert replayed(states[start], every) == states[end]

    net = changes(db, "latest_state", start, end)
    assert replayed(states[start], net) == states[end]
    assert changes(db, "latest_state", start, end, deletes=False) == [
        change for change in net if change.op != "d"
    ]
    return every, net


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_random_windows_of_a_random_history(connect, lake, shape):
    random = Random(f"{SEED} {shape.name}")
    twin = Twin(connect, shape, lake / "t")
    states = random_history(twin, shape, random)
    first, *inner, last = states
    assert [*inner, last] == commits(twin.hudi)

    operations = Counter()
    for cut_count in (0, 7):
        cuts = [first, *sorted(random.sample(inner, cut_count)), last]
        for start, end in pairwise(cuts):
            assert as_of(twin.hudi, end) == states[end]
            every, net = assert_window_replays(twin.hudi, states, start, end)
            operations.update(change.op for change in every)

            # Each key comes once, with its last change, unless it has come and gone.
            last_changes = {change.record_key: change for change in every}
            assert len({change.record_key for change in net}) == len(net)
            for change in net:
                expected = last_changes.pop(change.record_key)
                assert (change.instant, change.after) == (expected.instant, expected.after)
            assert all(change.op == "d" for change in last_changes.values())
    assert set(operations) == {"i", "u", "d"}


@pytest.mark.parametrize("name", sample_names("hudi-tables", ".zip"))
def test_every_window_of_a_sample_table(db, lake, cluster, shared, name):
    location = unzip(shared, name, lake)
    cluster.hand_over(lake)
    db.execute(f"CREATE TABLE t () USING hudi WITH (location = '{location}')")
    states = {instant: as_of(db, instant) for instant in ["0", *commits(db)]}

    assert as_of(db, latest(db)) == present(db)
    for start, end in combinations(states, 2):
        assert_window_replays(db, states, start, end)

    # Compaction and clustering are the commits that have a plan.
    timeline = [
        *location.glob(".hoodie/*.requested"),
        *location.glob(".hoodie/timeline/*.requested"),
    ]
    for plan in timeline:
        instant, action, _ = plan.name.split(".")
        if action in ("compaction", "clustering") and instant in states:
            start = max(earlier for earlier in states if earlier < instant)
            assert states[start] == states[instant]
            assert changes(db, "cdc", start, instant) == []
            for change in changes(db, "latest_state", "earliest", instant):
                assert change.instant != instant
