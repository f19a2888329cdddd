"""The output that test/specs is expected to give is a heap's, and every kind of table gives it."""

import os
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
SPECS = sorted((CHECKOUT / "test/specs").glob("*.spec"))

CLAUSES = {
    "heap": "",
    "logs_v6": " USING hudi WITH (table_type = 'mor')",
    "logs_v9": " USING hudi WITH (table_type = 'mor', table_version = 9)",
}

# A heap usually serves those who wait for a row in turn, but does not promise to.
CASES = [
    pytest.param(spec, kind, id=f"{spec.stem}-{kind}")
    for spec in SPECS
    for kind in CLAUSES
    if (spec.stem, kind) != ("in_turn", "heap")
]

# A heap's rows stay as they are under these too.
IDLE_SERVICES = """
CREATE PROCEDURE public.hudi_cluster(text, text) LANGUAGE sql AS '';
CREATE PROCEDURE public.hudi_reindex(text) LANGUAGE sql AS ''
"""


def isolationtester():
    command = [os.environ.get("PG_CONFIG", "pg_config"), "--pgxs"]
    pgxs = Path(subprocess.check_output(command, text=True).strip())
    return pgxs.parents[1] / "test/isolation/isolationtester"


@pytest.mark.parametrize(("spec", "kind"), CASES)
def test_output_is_as_expected(db, spec, kind):
    text = spec.read_text()
    assert " USING hudi;" in text
    if kind == "heap":
        db.execute(f"DROP EXTENSION hudi_fdw; {IDLE_SERVICES}")
        text = text.replace("CREATE EXTENSION IF NOT EXISTS hudi_fdw;", "")
    info = db.info
    run = subprocess.run(
        [
            isolationtester(),
            f"host={info.host} port={info.port} dbname={info.dbname} user={info.user}",
        ],
        input=text.replace(" USING hudi;", f"{CLAUSES[kind]};"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    assert run.stdout == (CHECKOUT / f"expected/{spec.stem}.out").read_text()
