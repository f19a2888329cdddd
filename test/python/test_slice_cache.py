"""A session that adds each commit to its file slices has what a new session works out."""

import random

import pytest

FILES = "SELECT * FROM hudi_files('t')"


@pytest.mark.parametrize(("table_type", "version"), [("cow", 6), ("mor", 6), ("mor", 9)])
def test_kept_slices_equal_fresh_ones(db, connect, table_type, version):
    rng = random.Random(version)
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, part int, n int) USING hudi WITH (partition_by = part,"
        f" table_type = {table_type}, table_version = {version}, max_file_size = '1kB')"
    )
    model = {}
    for n in range(30):
        keys = rng.sample(range(60), rng.randint(1, 4))
        db.execute(
            "INSERT INTO t SELECT id, id %% 12, %s FROM unnest(%s::int[]) id"
            " ON CONFLICT (id) DO UPDATE SET n = excluded.n",
            [n, keys],
        )
        model |= dict.fromkeys(keys, n)
        if n == 15:
            db.execute("CALL hudi_compact('t')")
        assert dict(db.execute("SELECT id, n FROM t").fetchall()) == model
        with connect() as fresh:
            assert db.execute(FILES).fetchall() == fresh.execute(FILES).fetchall()
