"""The output that test/specs is expected to give is a heap's, and every kind of table gives it."""

from pathlib import Path

import pytest

from isolation import isolation_output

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


@pytest.mark.parametrize(("spec", "kind"), CASES)
def test_output_is_as_expected(db, spec, kind):
    text = spec.read_text()
    assert " USING hudi;" in text
    if kind == "heap":
        db.execute(f"DROP EXTENSION hudi_fdw; {IDLE_SERVICES}")
        text = text.replace("CREATE EXTENSION IF NOT EXISTS hudi_fdw;", "")
    output = isolation_output(db, text.replace(" USING hudi;", f"{CLAUSES[kind]};"))
    assert output == (CHECKOUT / f"expected/{spec.stem}.out").read_text()
