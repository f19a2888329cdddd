"""Running PostgreSQL's isolationtester on a spec."""

import os
import subprocess
from pathlib import Path


def isolation_output(db, spec_text):
    command = [os.environ.get("PG_CONFIG", "pg_config"), "--pgxs"]
    pgxs = Path(subprocess.check_output(command, text=True).strip())
    info = db.info
    return subprocess.run(
        [
            pgxs.parents[1] / "test/isolation/isolationtester",
            f"host={info.host} port={info.port} dbname={info.dbname} user={info.user}",
        ],
        input=spec_text,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    ).stdout
