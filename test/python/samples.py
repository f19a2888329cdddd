"""The public sample files, by name, and copies of them that the server can read."""

import json
import zipfile
from decimal import Decimal
from pathlib import Path

from psycopg import sql

from judges import difference

SHARED = Path(__file__).resolve().parents[3] / "shared"


def sample_names(folder, suffix):
    """Without any, one that does not exist, so that the `shared` fixture gets to say why."""
    paths = sorted((SHARED / folder).rglob(f"*{suffix}"))
    return [str(path.relative_to(SHARED / folder)).removesuffix(suffix) for path in paths] or ["-"]


def expectation(shared, name):
    text = (shared / "hudi-tables" / f"{name}.expected.json").read_text()
    return json.loads(text, parse_float=Decimal)


def unzip(shared, name, folder):
    """Returns the table's folder. The name is such as cow/v6_empty."""
    with zipfile.ZipFile(shared / "hudi-tables" / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder / expectation(shared, name)["table_dir"]


def set_properties(location, changes):
    """A value of None removes the property."""
    path = location / ".hoodie" / "hoodie.properties"
    kept = [line for line in path.read_text().splitlines() if line.split("=")[0] not in changes]
    added = [f"{key}={value}" for key, value in changes.items() if value is not None]
    path.write_text("\n".join(kept + added) + "\n")


def assert_expected_rows(db, table, shared, name):
    expected = expectation(shared, name)
    columns = sql.SQL(", ").join(map(sql.Identifier, expected["columns"]))
    found = [
        tuple(Decimal(repr(value)) if isinstance(value, float) else value for value in row)
        for row in db.execute(sql.SQL("SELECT {} FROM {}").format(columns, sql.SQL(table)))
    ]
    wrong = difference(map(tuple, expected["rows"]), found)
    assert not wrong, f"{name} does not have its expected rows:{wrong}"
