"""What frameworks and drivers do, in their own SQL. docs/operations.md has the recipe."""

import pytest

IS_LISTED = """
    SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'public' AND tablename = 'model'),
        EXISTS (SELECT FROM information_schema.tables
            WHERE table_schema = 'public' AND table_name = 'model' AND table_type = 'BASE TABLE')
"""
PRIMARY_KEY = """
    SELECT column_name FROM information_schema.table_constraints
        JOIN information_schema.key_column_usage USING (table_schema, table_name, constraint_name)
    WHERE table_schema = 'public' AND table_name = 'model' AND constraint_type = 'PRIMARY KEY'
"""
STEPS = [
    "MERGE INTO {0} m USING batch b ON m.id = b.id WHEN MATCHED THEN UPDATE SET n = b.n"
    " WHEN NOT MATCHED THEN INSERT (id, n) VALUES (b.id, b.n)",
    "INSERT INTO {0} TABLE batch ON CONFLICT (id) DO UPDATE SET n = excluded.n",
    "DELETE FROM {0} WHERE id IN (SELECT id FROM batch); INSERT INTO {0} TABLE batch",
    "TRUNCATE {0}; INSERT INTO {0} TABLE batch",
]


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_framework_finds_a_converted_table_and_merges_into_it(db, lake, table_type):
    db.execute(
        "CREATE FOREIGN TABLE model (id int, n int) SERVER hudi"
        f" OPTIONS (location '{lake}', record_key 'id', table_type '{table_type}');"
        "CREATE TABLE twin (id int PRIMARY KEY, n int);"
        "INSERT INTO twin SELECT i, -1 FROM generate_series(1, 10) i; INSERT INTO model TABLE twin;"
        "CREATE VIEW report AS TABLE model"
    )
    assert db.execute(IS_LISTED).fetchone() == (False, False)
    db.execute("CALL hudi_enable_merge('model')")
    assert db.execute(IS_LISTED).fetchone() == (True, True)
    assert db.execute(PRIMARY_KEY).fetchall() == [("id",)]

    for run, step in enumerate(STEPS):
        with db.transaction():
            db.execute(
                "CREATE TEMPORARY TABLE batch ON COMMIT DROP AS"
                f" SELECT i + 5 * {run} AS id, {run} AS n FROM generate_series(6, 15) i"
            )
            for table in ("model", "twin"):
                db.execute(step.format(table))
        assert sorted(db.execute("TABLE report")) == sorted(db.execute("TABLE twin"))


@pytest.mark.parametrize("table_type", ["cow", "mor"])
def test_a_generic_plan_sees_the_later_commits_of_others(db, connect, lake, table_type):
    db.execute(
        "CREATE TABLE t (id int PRIMARY KEY, part int, n int) USING hudi"
        f" WITH (location = '{lake}', partition_by = 'part', table_type = '{table_type}');"
        "CREATE TABLE twin (LIKE t)"
    )
    reader = connect()
    reader.execute("SET plan_cache_mode = force_generic_plan")
    for change in [
        "INSERT INTO {} SELECT i, 1, i FROM generate_series(1, 5) i",
        "INSERT INTO {} VALUES (7, 7, 7)",
        "UPDATE {} SET n = n + 100 WHERE id IN (2, 7)",
        "UPDATE {} SET part = 7 WHERE id = 3",
        "DELETE FROM {} WHERE id = 7",
        "TRUNCATE {}",
    ]:
        db.execute(f"{change.format('t')}; {change.format('twin')}")
        for condition in ("id = %s", "part = %s", "n >= %s"):
            found = reader.execute(f"SELECT * FROM t WHERE {condition}", [7], prepare=True)
            assert sorted(found) == sorted(db.execute(f"SELECT * FROM twin WHERE {condition % 7}"))
