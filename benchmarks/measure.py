"""Clocks, peak memory and tables, shared by the benchmark scripts."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

VERIFIER = str(Path(sys.executable).with_name("verifier"))


class Process(NamedTuple):
    seconds: float
    peak_mb: float
    code: int  # negative if it was stopped at the cap
    output: str


def timed(function, *arguments, repeat=1, **options):
    """The best of `repeat` wall-clock times, and the last result."""
    best = float("inf")
    for _ in range(repeat):
        started = time.perf_counter()
        result = function(*arguments, **options)
        best = min(best, time.perf_counter() - started)
    return best, result


def run_process(*command, cap=3600.0, repeat=1):
    """The fastest of `repeat` runs of a whole process, each stopped after `cap` seconds."""
    return min(_run_once([str(word) for word in command], cap) for _ in range(repeat))


def _run_once(command, cap):
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        watchdog = threading.Timer(cap, process.kill)
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Process(seconds, usage.ru_maxrss / 1024, process.returncode, output.read())


def print_table(title, header, rows):
    """Markdown, ready for the docs. `rows` may be a generator; each prints as it comes."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
