"""Writers that overlap wait, fail and read as they do on a heap, whatever services do between."""

import os

import pytest

from interleaving import Interleaving
from parity import spelled

SEED = int(os.environ.get("HUDI_TWIN_SEED", "1"))
STEPS = int(os.environ.get("HUDI_TWIN_STATEMENTS", "500"))

CREATE = "CREATE TABLE t (id int PRIMARY KEY, p int, n int, s text) <using {}>"
LOGS = "table_type = 'merge_on_read'"
REINDEX = "CALL public.hudi_reindex('t')"
COMPACT = "CALL public.hudi_compact('t')"
CLUSTER = "CALL public.hudi_cluster('t', 'n')"

SHAPES = {
    "plain": ("", ["SELECT"], True),
    "clustered": ("partition_by = 'p'", [CLUSTER, REINDEX], False),
    "bloom": ("index_type = 'bloom'", [CLUSTER], False),
    "logs_v6": (f"{LOGS}, table_version = 6", [COMPACT, CLUSTER, REINDEX], False),
    "logs_v9": (f"{LOGS}, table_version = 9, partition_by = 'p'", [COMPACT, CLUSTER], False),
    "buckets": (f"{LOGS}, index_type = 'bucket', buckets = 2", [COMPACT], False),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_random_interleavings_end_as_on_a_heap(db, connect, shape):
    options, services, reuses_keys = SHAPES[shape]
    creates = {kind: spelled(CREATE.format(options), kind) for kind in ("heap", "hudi")}
    interleaving = Interleaving(connect, f"{shape}{SEED}", creates, services, reuses_keys)
    interleaving.play(STEPS)
    assert interleaving.waits > 0
    assert db.execute("SELECT * FROM hudi_check('hudi.t')").fetchall() == []
