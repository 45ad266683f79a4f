"""Clocks, peak memory and tables, shared by the benchmark scripts."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

VERIFIER = str(Path(sys.executable).with_name("verifier"))

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, subprocess, sys, threading, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stderr=subprocess.DEVNULL)
watchdog = threading.Timer(float(sys.argv[1]), child.kill)
watchdog.start()
_, status, usage = os.wait4(child.pid, 0)
seconds = time.perf_counter() - started
watchdog.cancel()
print(seconds, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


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
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, str(cap), *command]
    finished = subprocess.run(launcher, capture_output=True, text=True, check=True)
    seconds, peak_kb, code = finished.stderr.split()
    return Process(float(seconds), int(peak_kb) / 1024, int(code), finished.stdout)


def print_table(title, header, rows):
    """Markdown, ready for the docs. `rows` may be a generator; each prints as it comes."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
