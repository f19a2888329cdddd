"""A reader of the manual, who pastes a page's SQL into psql, block by block."""

import os
import re
import subprocess
from contextlib import contextmanager
from functools import cache

from manual import blocks_in, text_of

# The top folders that examples may name. Each stands for a folder of the test's own.
PLACES = re.compile(r"(?<![\w/.:])/(?=(?:lake|in|backup)\b)")
INSTANT = "20260716083000000"


@cache
def path_with_the_servers_programs():
    command = [os.environ.get("PG_CONFIG", "pg_config"), "--bindir"]
    return f"{subprocess.check_output(command, text=True).strip()}:{os.environ['PATH']}"


def plain_lines(output):
    """Without psql's padding and rules, and the decimals that PostgreSQL 18 gives a plan's rows."""
    lines = (re.sub(r" *\| *", "|", line.strip()) for line in output.splitlines())
    return [re.sub(r"(rows=\d+)\.00", r"\1", line) for line in lines if line.strip("-+")]


def require_harmless(script, folder):
    """An example must reach no host but loopback, and no file outside the test's folder."""
    hosts = re.findall(
        r"\b(?:host|hostaddr|endpoint)(?: +'| *= *'?)(?:https?://)?([^':\s]*)", script
    )
    assert set(hosts) <= {"127.0.0.1"}, f"an example would reach {hosts}"
    if re.search(r"\w://", script.replace("file://", "")):
        assert "endpoint 'http://127.0.0.1:" in script, "an example's URL has no loopback endpoint"
    for path in re.findall(r"(?:['\" ]|file://)(/\w[^'\"\s]*)", script):
        assert path.startswith(f"{folder}/"), f"an example names {path}; use /lake, /in or /backup"


class Reader:
    """Each block gets a session of its own. A `text` block that adjoins one shows its output."""

    def __init__(self, page, db, cluster, version):
        self.page, self.db, self.cluster = page, db, cluster
        self.folder = cluster.new_folder()
        for name in ("lake", "in", "backup"):
            (self.folder / name).mkdir()
        cluster.hand_over(self.folder)
        self.lake = self.folder / "lake"
        # What a reader would fill in: places, credentials and instants, and nothing else.
        self.filled_in = {}
        # What psql printed to standard error for the last block.
        self.messages = ""
        blocks = blocks_in(text_of(page))
        self.unread = [
            (block, after if after and after.adjoins and after.language == "text" else None)
            for block, after in zip(blocks, [*blocks[1:], None], strict=False)
            if block.language == "sql" and block.least_version <= version
        ]

    def rows(self, query):
        return sorted(self.db.execute(query))

    def value(self, query):
        [(value,)] = self.db.execute(query)
        return value

    def run_through(self, words, db=None):
        """Runs blocks up to the next with these words, that one in `db`, and returns its output."""
        assert any(words in block.text for block, _ in self.unread), f"no block has {words}"
        while words not in self.unread[0][0].text:
            self._run_next(self.db)
        return self._run_next(db or self.db)

    def run_the_rest(self):
        while self.unread:
            self._run_next(self.db)

    def _run_next(self, db):
        block, shown = self.unread.pop(0)
        script = PLACES.sub(f"{self.folder}/", block.text)
        for blank, value in self.filled_in.items():
            script = script.replace(blank, value)
        require_harmless(script, self.folder)
        environment = {name: value for name, value in os.environ.items() if name[:2] != "PG"} | {
            "PATH": path_with_the_servers_programs(),
            "PGHOST": db.info.host,
            "PGPORT": str(db.info.port),
            "PGUSER": db.info.user,
            "PGDATABASE": db.info.dbname,
            "LC_ALL": "C.UTF-8",
        }
        run = subprocess.run(
            ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=-"],
            input=script,
            env=environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        where = f"{self.page}:{block.line}"
        assert run.returncode == 0, f"{where}: {run.stderr}"
        self.messages, output = run.stderr, plain_lines(run.stdout)
        if shown:
            expected = "\n".join(["", *plain_lines(shown.text), ""])
            assert expected in "\n".join(["", *output, ""]), f"{where} prints:\n{run.stdout}"
        return output


@contextmanager
def reading(page, db, cluster, version=None):
    """Yields a Reader, and then runs the blocks that it has not, so that none is left unrun."""
    reader = Reader(
        page, db, cluster, db.info.server_version // 10000 if version is None else version
    )
    yield reader
    reader.run_the_rest()
