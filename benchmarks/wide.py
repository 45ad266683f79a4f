"""Every command and its function, for every reader, on a small input, a usual one and ten times it.

python benchmarks/wide.py [--only WORD] [--seed N]

Exits with 1 if ten times the input costs over 13 times the time or memory.
"""

import argparse
import contextlib
import sys
import tempfile
import tracemalloc

import verifier
import wide_jobs
from measure import VERIFIER, print_table, run_process, timed

SCALES = 1, 10, 100
MOST_GROWTH = 13


def measure(job):
    """The function's seconds and megabytes, then the command's."""
    tracemalloc.start()
    call(job)
    allocated = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    seconds, _ = timed(call, job, repeat=3)
    run = run_process(VERIFIER, *job.words())
    assert run.code in (0, 1, 3), (job, run)
    return seconds, allocated, run.seconds, run.peak_mb


def call(job):
    return getattr(verifier, job.command)(*job.paths, **job.options)


def figure(number):
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def rows(jobs, growths):
    for name, prepare in jobs.items():
        call(prepare(SCALES[0]))  # imports and compiled code
        columns = list(zip(*(measure(prepare(scale)) for scale in SCALES), strict=True))
        growth = [large / usual for _, usual, large in columns]
        growths += growth
        cells = (" / ".join(map(figure, column)) for column in columns)
        yield name, *cells, f"{max(growth[::2]):.1f}x", f"{max(growth[1::2]):.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    parser.add_argument("--seed", type=int, default=wide_jobs.SEED)
    arguments = parser.parse_args()
    wide_jobs.SEED, growths = arguments.seed, []
    header = ["Function s", "Function MB", "Command s", "Command MB", "Time", "Memory"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for title, jobs in wide_jobs.TABLES.items():
            chosen = {name: job for name, job in jobs.items() if arguments.only in title + name}
            if chosen:
                held = [] if title == wide_jobs.SEARCHES else growths
                print_table(title, ["Largest input", *header], rows(chosen, held))
    return int(max(growths, default=0) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
