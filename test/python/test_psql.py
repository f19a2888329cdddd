"""What psql's commands show of the extension and its tables."""

import re

import pyarrow as pa
import pyarrow.parquet as pq

from manual import blocks_of, text_of
from prompt import psql


def test_each_command_shows_what_the_manual_explains(db):
    db.execute(blocks_of("docs/clients.md", "sql", "psql")[0].text)
    rows = re.findall(r"^\| `(\\.*?)` \| (.*?) \|", text_of("docs/clients.md"), re.M)
    assert len(rows) >= 9
    for command, shown in rows:
        output = psql(db, command)
        for text in re.findall("`(.*?)`", shown):
            assert text in output, command


def test_the_key_location_and_type_can_be_reached_by_any_owner(db, connect, new_role):
    role = new_role()
    db.execute(f"GRANT USAGE ON FOREIGN SERVER hudi TO {role}; CREATE SCHEMA AUTHORIZATION {role}")
    owner = connect(user=role)
    owner.execute(
        "CREATE TABLE t (a int, b int, day date, PRIMARY KEY (a, b)) USING hudi"
        " WITH (table_type = 'mor', partition_by = 'day', location = 'mine');"
        "CREATE FOREIGN TABLE f () SERVER hudi OPTIONS (location 'mine')"
    )
    behind = re.search(r"hudi_internal\.\w+", psql(owner, r"\d+ t"))[0]
    for command in (rf"\d {behind}", r"\d f", r"\d+ f", r"\det+"):
        output = psql(owner, command)
        for text in ("hudi", "record_key 'a, b'", "partition_by 'day'", "location 'mine'"):
            assert text in output, command
    types = "SELECT table_name::text, table_type FROM hudi_tables ORDER BY 1"
    assert owner.execute(types).fetchall() == [("f", "mor"), ("t", "mor")]


def test_a_parquet_table_shows_its_columns_and_format(db, cluster):
    folder = cluster.new_folder()
    pq.write_table(pa.table({"price": [1.5]}), folder / "a.parquet")
    cluster.hand_over(folder)
    db.execute(
        f"CREATE FOREIGN TABLE p () SERVER hudi OPTIONS (format 'parquet', location '{folder}')"
    )
    output = psql(db, r"\d p")
    assert re.search(r"price +\| double precision", output)
    assert f"format 'parquet', location '{folder}'" in output


def test_everything_in_the_extension_has_a_comment(db):
    members = db.execute(
        """SELECT pg_describe_object(classid, objid, 0), description
        FROM pg_depend LEFT JOIN pg_description ON (classoid, objoid) = (classid, objid)
        WHERE deptype = 'e' AND classid <> 'pg_type'::regclass
            AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'hudi_fdw')"""
    ).fetchall()
    assert "function hudi_internal.hudi_progress()" in dict(members)
    assert [name for name, comment in members if not comment] == []


def test_every_setting_has_a_description(db):
    settings = db.execute("SELECT name, short_desc FROM pg_settings WHERE name LIKE 'hudi_fdw.%'")
    descriptions = dict(settings.fetchall())
    assert "hudi_fdw.root" in descriptions
    assert [name for name, text in descriptions.items() if not text.endswith(".")] == []
