"""Running one script against heap tables and against Hudi tables, and comparing the results.

In a script, statements end with a semicolon at the end of a line, outside $$ quotes. <using> and
<using option = value> stand for the clause that makes a table a Hudi table, with tiny
pages and files; <using!> keeps the default sizes.
"""

import re

import psycopg

SMALL_FILES = "page_rows = 4, max_file_size = '8kB'"


def statements(script):
    pending = ""
    for line in script.strip().splitlines():
        pending += line.strip() + "\n"
        if line.rstrip().endswith(";") and pending.count("$$") % 2 == 0:
            yield pending.strip()
            pending = ""
    assert not pending.strip()


def spelled(statement, kind):
    def clause(match):
        options = ", ".join(filter(None, ["" if match[1] else SMALL_FILES, match[2].strip()]))
        return "USING hudi" + (f" WITH ({options})" if options else "") if kind == "hudi" else ""

    return re.sub(r"<using(!?)([^>]*)>", clause, statement)


def outcome(connection, statement):
    """The command tag and the rows, or the SQLSTATE. COPY takes its lines after the word DATA."""
    try:
        with connection.cursor() as cursor:
            if statement.startswith("COPY"):
                command, lines = statement.rstrip(";").split(" DATA ")
                with cursor.copy(command) as copy:
                    copy.write(lines.replace("|", "\n") + "\n")
                return cursor.rowcount, None
            cursor.execute(statement)
            rows = sorted(map(repr, cursor.fetchall())) if cursor.description else None
            return cursor.statusmessage, rows
    except psycopg.Error as error:
        if connection.broken:
            raise
        return "error", error.sqlstate


def in_schema(connection, kind):
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {kind}")
    connection.execute(f"GRANT ALL ON SCHEMA {kind} TO PUBLIC")
    connection.execute(f"SET search_path = {kind}")
    return connection


def assert_parity(connect, script):
    """A statement that ends in /* fails SQLSTATE */ must, and no other may."""
    sessions = {kind: in_schema(connect(), kind) for kind in ("heap", "hudi")}
    notices = {kind: [] for kind in sessions}
    for kind, session in sessions.items():
        session.add_notice_handler(
            lambda note, kind=kind: notices[kind].append(note.message_primary)
        )
    for statement in statements(script):
        failure = re.search(r"\s/\* fails (\w+) \*/", statement)
        text = statement.replace(failure[0], "") if failure else statement
        results = {
            kind: outcome(session, spelled(text, kind)) for kind, session in sessions.items()
        }
        assert results["hudi"] == results["heap"], statement
        assert notices["hudi"] == notices["heap"], statement
        if failure:
            assert results["heap"] == ("error", failure[1]), statement
        else:
            assert results["heap"][0] != "error", (statement, results["heap"])
    checker = connect()
    for (table,) in checker.execute(
        "SELECT oid::regclass::text FROM pg_class"
        " WHERE relnamespace = 'hudi'::regnamespace AND relkind = 'p'"
    ).fetchall():
        assert checker.execute("SELECT * FROM hudi_check(%s)", [table]).fetchall() == []
