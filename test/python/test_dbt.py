"""dbt-postgres, with the macro and the model of docs/clients.md, and a heap twin of that model."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from manual import CHECKOUT, blocks_of

DBT = Path(os.environ.get("HUDI_DBT_VENV", CHECKOUT / ".venv-dbt")) / "bin/dbt"
META = "meta={'hudi': {'table_type': 'mor'}}"


@pytest.fixture
def dbt(db, lake, tmp_path):
    """Runs the project. Of dbt's commands, only `--version` and `deps` would use the network."""
    assert DBT.exists(), "scripts/test installs dbt; or set HUDI_DBT_VENV"
    macro, model = (block.text for block in blocks_of("docs/clients.md", "jinja", "dbt"))
    assert META in model
    pinned = f"full_refresh=false, meta={{'hudi': {{'location': '{lake}/pinned'}}}}"
    info = db.info
    target = {"host": info.host, "port": info.port, "dbname": info.dbname, "user": info.user}
    target |= {"type": "postgres", "password": "", "schema": "public", "threads": 2}
    project = {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}}
    for name, text in {
        "dbt_project.yml": json.dumps(project),
        "profiles.yml": json.dumps({"shop": {"target": "test", "outputs": {"test": target}}}),
        "macros/hudi.sql": macro,
        "models/mor.sql": model,
        "models/cow.sql": model.replace("'mor'", "'cow'").replace("'id'", "['id', 'shop']"),
        "models/pinned.sql": model.replace(META, pinned),
        "models/twin.sql": model.replace(META, "meta={}"),
        "models/report.sql": "select * from {{ ref('mor') }}",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def run(*arguments):
        done = subprocess.run(
            [DBT, "run", "--no-version-check", "--profiles-dir", ".", *arguments],
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "DO_NOT_TRACK": "1", "LC_ALL": "C.UTF-8"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_an_incremental_model_merges_into_a_hudi_table(db, dbt):
    def assert_models_agree():
        expected = sorted(db.execute("TABLE raw_orders"))
        for model in ("twin", "mor", "cow", "pinned", "report"):
            assert sorted(db.execute(f"TABLE {model}")) == expected, model
        tables = db.execute("SELECT table_name::text, table_type FROM hudi_tables")
        assert dict(tables.fetchall()) == {"mor": "mor", "cow": "cow", "pinned": "cow"}

    def commits(model):
        return db.execute(
            "SELECT rows_inserted, rows_updated FROM hudi_timeline(%s) ORDER BY instant", [model]
        ).fetchall()

    db.execute(
        "CREATE TABLE raw_orders AS SELECT id, id % 3 AS shop, 'new'::text AS status,"
        " timestamptz '2024-01-01' AS changed FROM generate_series(1, 100) id"
    )
    dbt()
    assert_models_agree()

    db.execute(
        "UPDATE raw_orders SET status = 'payé', changed = '2024-01-02' WHERE id <= 10;"
        "INSERT INTO raw_orders SELECT id, 0, 'new', '2024-01-02' FROM generate_series(101, 105) id"
    )
    dbt()
    assert_models_agree()
    for model in ("mor", "cow", "pinned"):
        assert commits(model) == [(100, 0), (5, 10)]

    folder = "SELECT location FROM hudi_tables WHERE table_name = 'mor'::regclass"
    (old_folder,) = db.execute(folder).fetchone()
    db.execute("DELETE FROM raw_orders WHERE id > 50; TRUNCATE pinned")
    dbt("--full-refresh")
    assert_models_agree()
    assert commits("mor") == [(50, 0)]
    assert not Path(old_folder).exists()

    db.execute(
        "ALTER TABLE raw_orders ADD total numeric(8,2);"
        "UPDATE raw_orders SET total = id / 4.0, changed = '2024-01-03' WHERE id % 10 = 0"
    )
    dbt()
    assert_models_agree()
    assert commits("mor") == [(50, 0), (0, 5)]
