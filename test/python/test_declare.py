"""Declaring and altering tables, where that takes several sessions or a cluster of its own."""

import pytest
from psycopg import errors

from newer_servers import constraints


def test_a_declaration_without_the_key_cannot_add_rows(db, lake):
    options = f"USING hudi WITH (location = '{lake}')"
    db.execute(f"CREATE TABLE whole (a int, b text, v int, PRIMARY KEY (a, b)) {options}")
    db.execute("INSERT INTO whole VALUES (1, 'x', 1)")
    db.execute(f"CREATE TABLE part (a int, v int) {options}")

    assert constraints(db, "part") == []
    assert db.execute("TABLE part").fetchall() == [(1, 1)]
    with pytest.raises(errors.Error, match='"b"'):
        db.execute("INSERT INTO part VALUES (2, 2)")
    assert db.execute("TABLE whole").fetchall() == [(1, "x", 1)]


def test_a_new_constraint_sees_rows_newer_than_the_snapshot(db, connect):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int) USING hudi")
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert db.execute("TABLE t").fetchall() == []

    connect().execute("INSERT INTO t VALUES (1, -1)")
    with pytest.raises(errors.CheckViolation):
        db.execute("ALTER TABLE t ADD CHECK (n > 0)")
    db.execute("ROLLBACK")


def test_a_transaction_that_creates_a_table_cannot_be_prepared(db, lake):
    db.execute("BEGIN")
    db.execute(f"CREATE TABLE t (id int) USING hudi WITH (location = '{lake}/t')")

    with pytest.raises(errors.FeatureNotSupported, match="created or dropped a Hudi table"):
        db.execute("PREPARE TRANSACTION 'new table'")
    assert list(lake.iterdir()) == []


def test_event_triggers_see_one_command(db):
    db.execute("CREATE TABLE seen (tag text)")
    db.execute(
        """CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$
           BEGIN INSERT INTO seen SELECT command_tag FROM pg_event_trigger_ddl_commands(); END $$"""
    )
    db.execute("CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note()")

    db.execute("CREATE FOREIGN TABLE f (id int) SERVER hudi OPTIONS (record_key 'id')")
    db.execute("CALL hudi_enable_merge('f')")
    db.execute("CREATE TABLE t (id int PRIMARY KEY) USING hudi")
    db.execute("ALTER TABLE t ADD CHECK (id > 0), SET (page_rows = 10)")
    tags = [tag for (tag,) in db.execute("TABLE seen")]
    assert tags == ["CREATE FOREIGN TABLE", "CREATE TABLE", "ALTER TABLE"]


def test_using_hudi_without_the_extension(cluster):
    with cluster.connect() as db, pytest.raises(errors.UndefinedObject, match="CREATE EXTENSION"):
        db.execute("CREATE TABLE t (id int) USING hudi")


def test_the_extension_needs_the_preload(private_cluster):
    with private_cluster.connect() as db:
        db.execute("DROP EXTENSION hudi_fdw")
        db.execute("ALTER SYSTEM SET shared_preload_libraries = 'plpgsql'")
    private_cluster.restart()

    with (
        private_cluster.connect() as db,
        pytest.raises(errors.ObjectNotInPrerequisiteState, match="shared_preload_libraries"),
    ):
        db.execute("CREATE EXTENSION hudi_fdw")


def test_column_lists_take_quoted_names(db):
    db.execute(
        'CREATE TABLE t ("Id" int, "Day" date) USING hudi'
        """ WITH (record_key = '"Id", "Day"', partition_by = ' "Day" ')"""
    )
    assert constraints(db, "t") == ['PRIMARY KEY ("Id", "Day")']


def test_a_constraint_trigger_is_refused_in_the_name_of_the_table(db):
    db.execute("CREATE TABLE t (id int) USING hudi")
    with pytest.raises(errors.FeatureNotSupported, match=r'constraint trigger .* Hudi table "t"'):
        db.execute(
            "CREATE CONSTRAINT TRIGGER c AFTER UPDATE ON t"
            " FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
        )


def test_a_standby_refuses_tables_in_its_data_directory(private_cluster):
    with private_cluster.connect() as db:
        db.execute("CREATE TABLE inside USING hudi AS SELECT 1 AS id")
        location = f"location = '{private_cluster.new_folder()}'"
        db.execute(f"CREATE TABLE outside USING hudi WITH ({location}) AS SELECT 2 AS id")
    private_cluster.stop()
    (private_cluster.folder / "data" / "standby.signal").touch()
    private_cluster.start()

    with private_cluster.connect() as db:
        assert db.execute("TABLE outside").fetchall() == [(2,)]
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match='"inside" during recovery'):
            db.execute("TABLE inside")
