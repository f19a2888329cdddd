"""The runner of .ci/run must lose no failure and no output."""

import shlex
import subprocess
import sys
from pathlib import Path

from waiting import wait_for

RUNNER = Path(__file__).resolve().parents[2] / "scripts/side_by_side.py"


def start(folder, *scripts, spare=(), cores=2):
    def shell(script):
        return shlex.join(["sh", "-c", script])

    options = ["--logs=logs", f"--cores={cores}", *(f"--spare={shell(each)}" for each in spare)]
    command = [sys.executable, RUNNER, *options, *map(shell, scripts)]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


def finish(runner):
    """The exit status, the parts' output, and the first word of each line of the summary."""
    output, summary = runner.communicate(timeout=120)[0].split("==== After")
    return runner.returncode, output, [line.split()[0] for line in summary.splitlines()[1:]]


def test_parts_overlap_and_their_output_does_not(tmp_path):
    meet = "echo {0}1; touch {0}; until [ -e a -a -e b -a -e c ]; do sleep .1; done; echo {0}2 >&2"
    runner = start(tmp_path, meet.format("a"), meet.format("b"), spare=[meet.format("c")])
    status, output, outcomes = finish(runner)
    assert (status, outcomes) == (0, ["passed"] * 3)
    assert all(f"\n{name}1\n{name}2\n" in output for name in "abc")


def test_a_failure_fails_the_run_but_stops_no_other_part(tmp_path):
    status, _, outcomes = finish(start(tmp_path, "exit 3", "kill -9 $$", "true"))
    assert (status, outcomes) == (1, ["FAILED", "FAILED", "passed"])
    status, _, outcomes = finish(start(tmp_path, "true", spare=["false"]))
    assert (status, outcomes) == (1, ["passed", "FAILED"])


def test_a_run_that_is_stopped_shows_how_far_it_came(tmp_path):
    slow = "trap 'touch tidied; exit' TERM; echo so far; touch begun; while :; do sleep .1; done"
    runner = start(tmp_path, slow, "true", cores=1)
    wait_for((tmp_path / "begun").exists)
    runner.terminate()
    status, output, outcomes = finish(runner)
    assert (status, outcomes) == (1, ["STOPPED", "NOT"])
    assert "\nso far\n" in output
    assert (tmp_path / "tidied").exists()
