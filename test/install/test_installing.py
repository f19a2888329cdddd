"""Each way to install HEAD, by the commands in the docs, in a freshly debootstrapped Debian."""

import base64
import os
import re
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from manual import blocks_of

CHECKOUT = Path(__file__).resolve().parents[2]
FRESH = CHECKOUT / "scripts/fresh"
ENVIRONMENT = {**os.environ, "OPTIMIZE": "-O0", "DEB_BUILD_OPTIONS": "noopt"}

PACKAGE = "postgresql-15-hudi-fdw"
EXTENSIONS = "/usr/share/postgresql/15/extension"
LIBRARY = "/usr/lib/postgresql/15/lib/hudi_fdw.so"
END = "The script's status is "

# With no recommended packages, nothing arrives that a command or a package fails to ask for.
PREPARATION = """
echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/test
echo 'debconf debconf/frontend select Noninteractive' | debconf-set-selections
mkdir -p /etc/postgresql-common/createcluster.d
echo "listen_addresses = ''" >/etc/postgresql-common/createcluster.d/test.conf
apt-get install sudo
useradd --create-home newcomer
echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer
echo 'Defaults !fqdn' >>/etc/sudoers.d/newcomer
chown -R newcomer: .
"""

UPSERT = """
CREATE TABLE stock (id bigint PRIMARY KEY, item text, count int) USING hudi;
INSERT INTO stock VALUES (1, 'bolt', 10), (2, 'nut', 20);
INSERT INTO stock VALUES (2, 'nut', 5), (3, 'washer', 30)
ON CONFLICT (id) DO UPDATE SET count = stock.count + excluded.count;
SELECT * FROM stock ORDER BY id;
SELECT sum(rows) FROM hudi_files('stock') WHERE path LIKE '%.parquet';
"""


def blocks(page, heading, language="sh"):
    return [block.text for block in blocks_of(page, language, heading)]


class Debian:
    """A shell in the clone of scripts/fresh, which runs scripts as a user who has sudo."""

    def __init__(self, shell):
        self.shell = shell

    def run(self, script, user="newcomer"):
        """The script's output. Every command must succeed, also before an &&."""
        script = script.replace(" && ", "\n")
        command = ["runuser", "-u", user, "--", "bash", "-euo", "pipefail", "-c", script]
        print(
            f'{shlex.join(command)} </dev/null; echo "{END}$?"', file=self.shell.stdin, flush=True
        )
        output = ""
        for line in self.shell.stdout:
            text, end, status = line.partition(END)
            output += text
            if end:
                assert int(status) == 0, f"{script[:1000]}\nfailed after:\n{output[-5000:]}"
                return output
        pytest.fail("the fresh system did not start, or ended early")

    def read(self, path):
        return base64.b64decode(self.run(f"base64 {path}"))

    def write(self, path, content):
        encoded = base64.encodebytes(content).decode()
        print(f"base64 --decode >{path} <<'.'\n{encoded}.", file=self.shell.stdin, flush=True)

    def installed_files(self):
        folders = f"{EXTENSIONS} {Path(LIBRARY).parent}"
        return sorted(self.run(f"find {folders} -name 'hudi_fdw*'").split())


@contextmanager
def fresh_debian():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([FRESH, "bash"], env=ENVIRONMENT, text=True, **pipes) as shell:
        debian = Debian(shell)
        debian.run(PREPARATION, user="root")
        yield debian


@pytest.fixture(scope="module", autouse=True)
def can_chroot():
    check = subprocess.run([FRESH, "--check"], stderr=subprocess.PIPE, text=True)
    if check.returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(check.stderr)


@pytest.fixture(scope="module")
def readme_commands():
    return blocks("README.md", "Installing into your own server")[0]


@pytest.fixture(scope="module")
def builder(readme_commands):
    """A system with a server and the README's packages, shared since they take long to install.

    Its HEAD also has an update script, to show that those are shipped.
    """
    with fresh_debian() as debian:
        debian.run("sudo apt-get install postgresql-15 git")
        debian.run(re.search(r"sudo apt-get install (.*\\\n)*.*", readme_commands)[0])
        debian.run(
            "echo 'SELECT 1;' >sql/hudi_fdw--0.0.1--0.1.0.sql; git add sql;"
            "git -c user.name=test -c user.email=test@localhost commit -m 'Add an update script'"
        )
        yield debian


@pytest.fixture
def server(builder):
    """That system, without the extension before or after."""
    assert builder.installed_files() == []
    yield builder
    builder.run("sudo make uninstall")
    assert builder.installed_files() == []


@pytest.fixture(scope="module")
def shipped_files(builder):
    scripts = builder.run("cd sql; ls hudi_fdw--*.sql").split()
    assert len(scripts) >= 2
    return sorted([LIBRARY, *(f"{EXTENSIONS}/{name}" for name in ["hudi_fdw.control", *scripts])])


def preload_and_upsert(debian):
    """Takes Debian's default cluster through the docs' steps, and leaves a new one behind."""
    psql = "sudo -u postgres psql -XAtq -v ON_ERROR_STOP=1"
    debian.run("sudo pg_ctlcluster 15 main start")
    try:
        debian.run(blocks("docs/installing.md", "Preloading")[0])
        assert debian.run(f"{psql} -c 'SHOW listen_addresses'") == "\n"
        rows = debian.run(f"{psql} <<'.'\n{UPSERT}.")
        assert rows.splitlines() == ["1|bolt|10", "2|nut|25", "3|washer|30", "3"]
    finally:
        debian.run("sudo pg_dropcluster --stop 15 main; sudo pg_createcluster 15 main")


# This comes first, since a system shares its downloads only when it ends.
def test_the_readmes_first_command_needs_only_a_bare_debian():
    command = blocks("README.md", "hudi_fdw")[0]
    example = blocks("README.md", "hudi_fdw", "sql")[0]
    run = subprocess.run(
        [FRESH, "sh", "-ec", f"{command}\necho Clusters: $(pg_lsclusters --no-header)."],
        env=ENVIRONMENT,
        input=example,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-5000:]
    assert "ERROR" not in run.stderr
    assert "\nINSERT 0 1000000\n" in run.stdout
    assert re.search(r"2 \| nut +\| +25\n +3 \| washer \| +29\n\(2 rows\)", run.stdout)
    assert run.stdout.endswith("Clusters: .\n")


def test_a_clone_installs_by_the_readmes_commands(server, readme_commands, shipped_files):
    server.run(f'git clone "file://$PWD" ~/clone; cd ~/clone\n{readme_commands}')
    assert server.installed_files() == shipped_files
    preload_and_upsert(server)


def test_the_tarball_builds_and_installs(server, shipped_files):
    pack, install = blocks("docs/installing.md", "A tarball")
    tarball = server.run(pack).strip()
    assert server.run("git status --porcelain --ignored") == "!! build/\n"
    folder = Path(tarball).name.removesuffix(".tar.gz")
    assert f"{folder}/META.json" in server.run(f"tar -tf {tarball}").split()

    server.run(f"mkdir ~/download; cp {tarball} ~/download; cd ~/download\n{install}")
    assert server.installed_files() == shipped_files
    preload_and_upsert(server)


def test_the_package_brings_all_that_it_needs(builder, shipped_files):
    pack, install = blocks("docs/installing.md", "A Debian package")
    output = builder.run(f"exec 2>&1\n{pack}")
    assert len(re.findall(r"All \d+ tests passed", output)) == 2, "the SQL and isolation tests ran"
    assert builder.run("git status --porcelain --ignored") == "!! build/\n"
    (package,) = builder.run(f"ls build/{PACKAGE}_*.deb").split()

    with fresh_debian() as debian:
        debian.write(f"/tmp/{Path(package).name}", builder.read(package))
        debian.run(f"cd /tmp\n{install}")
        assert debian.run("command -v gcc make || true") == ""
        assert debian.installed_files() == shipped_files
        debian.run(f"cd /usr/share/doc/{PACKAGE}; test -f docs/changes.md; test ! -e changelog.gz")
        preload_and_upsert(debian)

        debian.run(f"sudo apt-get purge {PACKAGE}")
        assert debian.installed_files() == []
