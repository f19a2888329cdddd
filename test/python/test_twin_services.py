"""The twin test, while background workers run every service as often as they can."""

import re
from dataclasses import replace
from random import Random

import pytest

from lakes import remove_tree
from services import EAGER, WORKERS, set_services, state_of
from test_twin import SEED, Twin, run_workload
from throwaway import throwaway_cluster
from twin_tables import SHAPES
from waiting import wait_for

OPTIONS = {"retain_commits": "1", "cluster_by": "rank", "page_rows": "16"}
SERVED_SHAPES = [
    replace(shape, options=shape.options | OPTIONS)
    for shape in SHAPES
    if shape.name in ("logs", "partial_logs", "ordered_logs", "partitioned")
]


@pytest.fixture(scope="module")
def cluster():
    settings = {
        "hudi_fdw.service_delay": "1ms",
        "hudi_fdw.service_interval": "200ms",
        "log_min_messages": "debug1",
        "log_line_prefix": "%b: ",
    }
    with throwaway_cluster(EAGER | settings) as running:
        yield running


class ServedTwin(Twin):
    def check_files(self):
        """Other readers need a pause, in which the index is lost for a worker to build again."""
        db = self.hudi
        assert db.execute("SELECT * FROM hudi_check('t')").fetchall() == []
        wait_for(lambda: state_of(db, "log_files, pending_instants") == (0, 0))
        set_services(db, "off")

        wait_for(lambda: not db.execute(WORKERS).fetchall())
        super().check_files()
        index = self.location / ".hoodie/.hudi_fdw/index"
        remove_tree(index)
        set_services(db, "on")
        wait_for(lambda: list(index.glob("*.slots")))


@pytest.mark.parametrize("shape", SERVED_SHAPES, ids=lambda shape: shape.name)
def test_a_table_behaves_as_its_heap_twin_under_all_services(cluster, connect, lake, shape):
    log_start = len(cluster.log())
    twin = ServedTwin(connect, shape, lake / "t")
    run_workload(twin, shape, Random(f"{SEED} served {shape.name}"))
    twin.compare_contents()

    lines = re.findall(r"^hudi_fdw worker: (.*)", cluster.log()[log_start:], re.MULTILINE)
    assert [line for line in lines if line.startswith(("ERROR", "WARNING", "FATAL"))] == []
    expected = {"clean", "archive", "cluster", "reindex"}
    if "table_type" in shape.options:
        expected.add("compact")
    assert set(re.findall(r"service (\w+) has worked", "\n".join(lines))) >= expected
    assert [
        *twin.location.glob(".hoodie/archived/.commits*"),
        *twin.location.glob(".hoodie/timeline/history/*.parquet"),
    ]
