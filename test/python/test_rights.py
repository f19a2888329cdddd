"""No route around privileges and row security, and no way to another role's rights."""

import pytest
from psycopg import errors

TABLE = """
    CREATE TABLE t (id int PRIMARY KEY, secret text) USING hudi;
    INSERT INTO t SELECT i, 'hidden' FROM generate_series(1, 20) i;
    ANALYZE t
"""
SAMPLED = "SELECT count(*) FROM pg_stats s WHERE attname = 'secret' AND s::text LIKE '%hidden%'"

READING_CALLS = [
    "SELECT * FROM hudi_timeline({})",
    "SELECT * FROM hudi_files({})",
    "SELECT * FROM hudi_check({})",
    "SELECT hudi_latest_instant({})",
    "SELECT * FROM hudi_table_changes({}, 'cdc', 'earliest')",
    "SELECT * FROM hudi_consume_changes({}, 'c')",
    "CALL hudi_consumer_reset({}, 'c')",
    "CALL hudi_consumer_drop({}, 'c')",
]
OWNERS_CALLS = [
    *(
        f"CALL hudi_{verb}({{}})"
        for verb in ("reindex", "compact", "cluster", "clean", "savepoint", "erase", "enable_merge")
    ),
    *(
        f"CALL hudi_{verb}({{}}, '20200101000000000')"
        for verb in ("savepoint", "savepoint_drop", "restore")
    ),
    "CALL hudi_cluster({}, ARRAY['id'])",
    "CALL hudi_take_over({})",
]


def assert_refused(db, connection, calls):
    """By the table's OID and by its foreign table's, which need no right to a schema."""
    for name in "t", "hudi_internal.t":
        [[oid]] = db.execute("SELECT %s::regclass::oid", [name])
        for call in calls:
            with pytest.raises(errors.InsufficientPrivilege):
                connection.execute(call.format(f"{oid}::regclass"))


def test_functions_need_select_on_the_whole_table(db, connect, new_role):
    role = new_role()
    db.execute(f"{TABLE}; GRANT SELECT (id) ON t TO {role}; GRANT ALL ON hudi_internal.t TO {role}")
    reader = connect(user=role)

    assert_refused(db, reader, READING_CALLS + OWNERS_CALLS)
    assert reader.execute("TABLE hudi_tables").fetchall() == []
    with pytest.raises(errors.InsufficientPrivilege):
        reader.execute("SELECT * FROM hudi_as_of(NULL::t, now())")
    with pytest.raises(errors.InsufficientPrivilege):
        reader.execute("INSERT INTO hudi_consumer_dump VALUES ('t', 'c')")


def test_procedures_need_ownership(db, connect, new_role):
    role = new_role()
    db.execute(f"{TABLE}; GRANT ALL ON t TO {role}; GRANT pg_write_server_files TO {role}")

    assert_refused(db, connect(user=role), [*OWNERS_CALLS, "CALL hudi_take_over()"])


@pytest.mark.parametrize("spelling", ["USING hudi", "SERVER hudi"])
def test_default_privileges_do_not_outlast_a_revoke(db, connect, new_role, spelling):
    role = new_role()
    db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role}")
    if spelling == "USING hudi":
        db.execute(TABLE)
    else:
        db.execute("CREATE FOREIGN TABLE t (id int, secret text) SERVER hudi")
        db.execute("CALL hudi_enable_merge('t')")
        db.execute("INSERT INTO t VALUES (1, 'hidden'), (2, 'hidden'); ANALYZE t")
    reader = connect(user=role)
    assert reader.execute(SAMPLED).fetchone() == (1,)

    db.execute(f"REVOKE ALL ON t FROM {role}")
    assert reader.execute(SAMPLED).fetchone() == (0,)
    assert_refused(db, reader, READING_CALLS)
    db.execute(f"ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM {role}; DROP ROLE {role}")


def test_row_security_hides_the_foreign_tables_statistics(db):
    db.execute(TABLE)

    for change, seen in ("ENABLE", 0), ("DISABLE", 2):
        db.execute(f"ALTER TABLE t {change} ROW LEVEL SECURITY; SET ROLE pg_read_all_data")
        assert db.execute(SAMPLED).fetchone() == (seen,)
        db.execute("RESET ROLE")


@pytest.mark.parametrize(
    "obstacle",
    [
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id < 0)",
        "REVOKE ALL ON t FROM PUBLIC; GRANT SELECT (id) ON t TO PUBLIC",
    ],
)
def test_a_prying_operator_sees_no_hidden_row_or_statistic(db, connect, new_role, obstacle):
    role = new_role()
    db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; {TABLE}")
    db.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    reader = connect(user=role)
    seen = []
    reader.add_notice_handler(lambda notice: seen.append(notice.message_primary))
    reader.execute(
        """
        CREATE FUNCTION pry(text, text) RETURNS bool IMMUTABLE COST 0.0001 LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$;
        CREATE OPERATOR === (FUNCTION = pry, LEFTARG = text, RIGHTARG = text, RESTRICT = eqsel);
        CREATE FUNCTION inlined() RETURNS SETOF t STABLE LANGUAGE sql AS 'TABLE t'
        """
    )
    reader.execute("SELECT FROM t WHERE secret === ''")
    assert "hidden" in seen
    seen.clear()

    db.execute(obstacle)
    for statement in [
        "SELECT FROM t WHERE secret === ''",
        "SELECT FROM t WHERE id = 1 AND secret === ''",
        "SELECT FROM inlined() WHERE secret === ''",
        "SELECT FROM hudi_as_of(NULL::t, hudi_latest_instant('t')) WHERE secret === ''",
        "EXPLAIN ANALYZE UPDATE t SET secret = '' WHERE secret === ''",
        "DELETE FROM t USING (VALUES (1)) v (k) WHERE id = k AND secret === ''",
        "MERGE INTO t USING (SELECT 1 k) v ON id = k WHEN MATCHED AND secret === '' THEN DELETE",
    ]:
        if "REVOKE" in obstacle:
            with pytest.raises(errors.InsufficientPrivilege):
                reader.execute(statement)
        else:
            reader.execute(statement)
        assert seen == [], statement
    assert db.execute("SELECT count(*) FROM t WHERE secret = 'hidden'").fetchone() == (20,)


@pytest.mark.parametrize("table", ["commit_intents", "consumers", "mirrors"])
def test_the_extensions_state_is_written_by_no_ordinary_role(db, table):
    name = f"hudi_internal.{table}"
    column = db.execute(f"TABLE {name}").description[0].name
    db.execute("SET ROLE pg_write_all_data")

    for statement in [
        f"INSERT INTO {name} DEFAULT VALUES",
        f"UPDATE {name} SET {column} = 0",
        f"WITH gone AS (DELETE FROM {name}) SELECT",
        f"MERGE INTO {name} USING (SELECT) s ON true WHEN MATCHED THEN DELETE",
        f"COPY {name} FROM STDIN",
        f"TRUNCATE {name}",
    ]:
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(statement)


def test_a_servers_owner_cannot_trade_its_root_for_the_default(db, connect, new_role, lake):
    role = new_role()
    db.execute(
        f"CREATE SERVER own FOREIGN DATA WRAPPER hudi_fdw OPTIONS (root '{lake}');"
        f"ALTER SERVER own OWNER TO {role}"
    )
    owner = connect(user=role)

    with pytest.raises(errors.InsufficientPrivilege, match='option "root"'):
        owner.execute("ALTER SERVER own OPTIONS (DROP root)")
    db.execute(f"GRANT pg_write_server_files TO {role}")
    owner.execute("ALTER SERVER own OPTIONS (DROP root)")


@pytest.fixture
def owner(local):
    """A connection of an ordinary role that may mirror its own tables."""
    role = f"{local.database}_owner"
    local.db.execute(
        f"CREATE ROLE {role} LOGIN REPLICATION; GRANT ALL ON SCHEMA public, lake TO {role};"
        f"GRANT USAGE ON FOREIGN SERVER hudi TO {role}"
    )
    return local.connect(user=role)


def reports_in_log(link):
    marker = f"WARNING:  report from {link.database}: "
    return [line.split(marker)[1] for line in link.cluster.log().splitlines() if marker in line]


REPORT = "RAISE WARNING 'report from %: %', current_database(), "


def test_a_mirror_runs_a_partition_key_as_its_owner(local, owner):
    owner.execute(
        f"""
        CREATE FUNCTION zero() RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN {REPORT} current_user; RETURN 0; END $$;
        CREATE TABLE t (id int NOT NULL) PARTITION BY LIST (id);
        ALTER TABLE t ADD PRIMARY KEY (id);
        CREATE TABLE top (id int NOT NULL) PARTITION BY RANGE ((id + zero()));
        ALTER TABLE top ATTACH PARTITION t DEFAULT;
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
        INSERT INTO t VALUES (1);
        CALL hudi_mirror_create('t', 'lake.t')
        """
    )
    local.call("wait")
    owner.execute("CREATE TABLE two PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (2)")
    local.call("wait")

    assert set(reports_in_log(local)) == {owner.info.user}
    local.assert_equal()


def test_a_mirrors_worker_keeps_nothing_of_what_an_owner_sets(local, owner):
    owner.execute(
        """
        CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
        CALL hudi_mirror_create('t', 'lake.t')
        """
    )
    local.call("wait")
    owner.execute(
        f"""
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            BEGIN
                SET ROLE postgres;
            EXCEPTION WHEN insufficient_privilege THEN
            END;
            {REPORT} current_user || ' ' || current_setting('search_path');
            SET search_path = public, pg_catalog;
            RETURN NULL;
        END $$;
        CREATE TRIGGER meddle BEFORE DELETE ON lake.t EXECUTE FUNCTION meddle();
        ALTER TABLE lake.t ENABLE ALWAYS TRIGGER meddle
        """
    )
    for _ in range(2):
        owner.execute("INSERT INTO t VALUES (1); TRUNCATE one")
        local.call("wait")

    reports = reports_in_log(local)
    assert len(reports) >= 2
    assert set(reports) == {f"{owner.info.user} pg_catalog, pg_temp"}


def test_row_security_hides_a_mirrors_error(local, owner):
    local.db.execute("CREATE TABLE t (id int PRIMARY KEY, n numeric(9, 2))")
    local.mirror("t")
    local.db.execute("GRANT SELECT ON lake.t TO PUBLIC; INSERT INTO t VALUES (1, 'NaN')")
    assert "NaN" in local.await_state("detached")[0]
    local.db.execute("ALTER TABLE lake.t ENABLE ROW LEVEL SECURITY")

    errors_seen = owner.execute("SELECT last_error FROM hudi_mirrors").fetchall()
    assert errors_seen == [("<insufficient privilege>",)]
    with pytest.raises(errors.ObjectNotInPrerequisiteState) as raised:
        owner.execute("CALL hudi_mirror_wait('lake.t')")
    assert "NaN" not in str(raised.value)
