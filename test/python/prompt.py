"""Typing into psql."""

import subprocess

from manual_reader import path_with_the_servers_programs


def psql(connection, script, *options):
    """All that psql prints for the script, errors included, in that connection's database."""
    info = connection.info
    target = f"host={info.host} port={info.port} dbname={info.dbname} user={info.user}"
    return subprocess.run(
        ["psql", "--no-psqlrc", "--quiet", *options, target],
        input=script,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={"PATH": path_with_the_servers_programs(), "LC_ALL": "C", "PGCLIENTENCODING": "UTF8"},
        encoding="utf-8",
        errors="replace",
        check=True,
    ).stdout
