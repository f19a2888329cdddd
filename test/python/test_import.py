"""IMPORT FOREIGN SCHEMA."""

import pytest
from psycopg import errors

from arrow_rows import column_names
from samples import set_properties


@pytest.fixture
def make(db, lake):
    """Makes tables in these folders of the lake. Each holds the name of its folder."""

    def make_tables(*folders):
        for folder in folders:
            location = f"{lake}/{folder}/".replace("'", "''")
            options = f"USING hudi WITH (location = '{location}')"
            db.execute(f"CREATE TABLE made (folder text PRIMARY KEY) {options}")
            db.execute("INSERT INTO made VALUES (%s)", [folder])
            db.execute("DROP TABLE made")

    return make_tables


@pytest.fixture
def warnings(db):
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    return messages


def imported(db, folder, choice="", options=""):
    """By the name of each table that the import makes, the folder that it reads."""
    with db.transaction(force_rollback=True):
        db.execute(
            f'IMPORT FOREIGN SCHEMA "{folder}" {choice} FROM SERVER hudi INTO public {options}'
        )
        names = db.execute("SELECT foreign_table_name FROM information_schema.foreign_tables")
        return {name: db.execute(f'TABLE "{name}"').fetchone()[-1] for (name,) in names.fetchall()}


def test_tables_are_named_after_their_folders(db, lake, make, warnings):
    long = "n" * 63
    make("Orders", "deep/er/it's ", "eu/sales", "us/sales", "us_sales", f"{long}a", f"{long}b")
    make(".trash/old")
    (lake / "readme.txt").touch()

    assert imported(db, lake) == {
        "Orders": "Orders",
        "it's ": "deep/er/it's ",
        "eu_sales": "eu/sales",
        "us_sales": "us_sales",
        "us_sales_2": "us/sales",
        long: f"{long}a",
        f"{long[:-2]}_2": f"{long}b",
    }
    assert imported(db, f"file://{lake}/eu/") == {"sales": "eu/sales"}
    assert imported(db, lake / "Orders") == {"Orders": "Orders"}
    assert warnings == []


def test_limit_to_and_except(db, lake, make, warnings):
    make("a", "b", "c")

    assert imported(db, lake, "EXCEPT (b)") == {"a": "a", "c": "c"}
    assert imported(db, lake, "LIMIT TO (b, d)") == {"b": "b"}
    assert warnings == [f'folder "{lake}" holds no Hudi table named "d"']


def test_options_go_to_every_table(db, lake, make):
    make("a")
    db.execute(
        f"""IMPORT FOREIGN SCHEMA "{lake}" FROM SERVER hudi INTO public
            OPTIONS (meta_columns 'true', on_duplicate 'upsert')"""
    )
    assert column_names(db, "a")[0] == "_hoodie_commit_time"
    db.execute("INSERT INTO a (folder) VALUES ('a'), ('b')")
    assert db.execute("SELECT folder FROM a ORDER BY 1").fetchall() == [("a",), ("b",)]

    with pytest.raises(errors.FdwInvalidOptionName, match="meta_columns"):
        imported(db, lake, options="OPTIONS (meta_column 'true')")
    with pytest.raises(errors.FeatureNotSupported, match="parquet"):
        imported(db, lake, options="OPTIONS (format 'parquet')")
    with pytest.raises(errors.DuplicateTable):
        imported(db, lake)


def test_a_folder_that_is_missing_or_too_long_for_a_name(db, lake, make):
    folder = "f" * 70
    make(f"{folder}/t")

    for missing in lake / "missing", lake / folder:
        with pytest.raises(errors.FdwSchemaNotFound, match="longer than 63 bytes"):
            imported(db, missing)
    assert imported(db, "any", options=f"OPTIONS (location '{lake / folder}')") == {
        "t": f"{folder}/t"
    }


def test_a_table_that_cannot_be_read_is_named(db, lake, make, warnings):
    make("good", "lost", "orc")
    set_properties(lake / "orc", {"hoodie.table.base.file.format": "ORC"})
    (lake / "lost" / ".hoodie" / "hoodie.properties").unlink()
    (lake / "closed").mkdir(mode=0)

    assert imported(db, lake) == {"good": "good"}
    assert [message.split(":")[0] for message in warnings] == [
        f'cannot import folder "{lake}/closed"',
        'cannot import table "lost"',
        'cannot import table "orc"',
    ]
    assert "ORC" in warnings[-1]
    with pytest.raises(errors.FeatureNotSupported, match=r'"orc".*ORC'):
        imported(db, lake, "LIMIT TO (good, orc)")
    (lake / "closed").rmdir()


def test_a_link_is_followed_only_to_a_table(db, lake, make, warnings):
    make("inside/a", "outside/b")
    (lake / "inside" / "alias").symlink_to(lake / "outside" / "b")
    (lake / "inside" / "up").symlink_to(lake)

    assert imported(db, lake / "inside") == {"a": "inside/a", "alias": "outside/b"}
    assert warnings == [f'not following symbolic link "{lake}/inside/up"']
