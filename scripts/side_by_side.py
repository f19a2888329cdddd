#!/usr/bin/env python3
"""Runs commands side by side, prints the output of each in one piece, and tells which failed."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SECONDS_TO_CLEAN_UP = 10


@dataclass
class Part:
    command: str
    log: Path
    is_spare: bool
    process: subprocess.Popen[bytes] | None = None
    started: float = 0
    seconds: float = 0
    outcome: str = "NOT RUN"

    def start(self) -> None:
        priority = ["nice", "-n", "19"] if self.is_spare else []
        self.started = time.monotonic()
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*priority, *shlex.split(self.command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def has_ended(self) -> bool:
        assert self.process is not None
        if self.process.poll() is None:
            return False
        self.report("passed" if self.process.returncode == 0 else "FAILED")
        return True

    def stop(self) -> None:
        assert self.process is not None
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait(SECONDS_TO_CLEAN_UP)
        self.report("STOPPED")

    def report(self, outcome: str) -> None:
        self.outcome, self.seconds = outcome, time.monotonic() - self.started
        print(f"\n==== {self.command}: {outcome}")
        print(self.log.read_text(errors="replace"), end="", flush=True)


def run(parts: list[Part], cores: int) -> None:
    """Starts them in order: one on each core, and beside those one spare part at a time."""
    stops: list[int] = []
    for stop in STOP_SIGNALS:
        signal.signal(stop, lambda number, _: stops.append(number))
    waiting = list(parts)
    running: list[Part] = []
    try:
        while (waiting or running) and not stops:
            for part in list(waiting):
                alike = sum(other.is_spare == part.is_spare for other in running)
                if alike < (1 if part.is_spare else cores):
                    part.start()
                    waiting.remove(part)
                    running.append(part)
            time.sleep(0.1)
            running = [part for part in running if not part.has_ended()]
    finally:
        for part in running:
            part.stop()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+", metavar="command")
    parser.add_argument("--logs", type=Path, required=True, help="a folder for their output")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--spare", action="append", default=[], help="a command for the time that the others leave"
    )
    arguments = parser.parse_args()
    arguments.logs.mkdir(parents=True, exist_ok=True)
    parts = [
        Part(command, arguments.logs / (re.sub(r"\W+", "_", command) + ".log"), is_spare)
        for commands, is_spare in ((arguments.commands, False), (arguments.spare, True))
        for command in commands
    ]
    started = time.monotonic()
    run(parts, max(arguments.cores, 1))
    print(f"\n==== After {time.monotonic() - started:.0f} s")
    for part in parts:
        print(f"{part.outcome:8}{part.seconds:6.0f} s  {part.command}")
    return 0 if all(part.outcome == "passed" for part in parts) else 1


if __name__ == "__main__":
    sys.exit(main())
