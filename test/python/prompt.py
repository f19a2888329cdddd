"""Typing into psql."""

import os
import subprocess
from pathlib import Path


def psql(connection, script, *options):
    """All that psql prints for the script, errors included, in that connection's database."""
    config = os.environ.get("PG_CONFIG", "pg_config")
    programs = Path(subprocess.check_output([config, "--bindir"], text=True).strip())
    info = connection.info
    target = f"host={info.host} port={info.port} dbname={info.dbname} user={info.user}"
    return subprocess.run(
        [programs / "psql", "--no-psqlrc", "--quiet", *options, target],
        input=script,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "LC_ALL": "C", "PGCLIENTENCODING": "UTF8"},
        encoding="utf-8",
        errors="replace",
        check=True,
    ).stdout
