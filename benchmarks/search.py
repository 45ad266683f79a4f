"""The speed and memory of `search`, against a plain SAT encoding.

python benchmarks/search.py
"""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

import verifier
from measure import VERIFIER, print_table, timed
from search_plain import forest_exists

SEEDS = range(3)
LONG_REFUTATION = {"n": 9, "trees": 5, "leaves": 42}


def verdict(met):
    return "met" if met else "MISSED"


def plain_proof():
    """The baseline is told the answer: it only has to find 14 leaves and refute 13."""
    assert forest_exists(5, 3, 14)
    assert not forest_exists(5, 3, 13)


def proof_seconds(n, trees, engine, leaves, seeds):
    """The time of a whole search from nothing, for each seed."""
    times = []
    for seed in seeds:
        options = {"engine": engine, "seed": seed, "timeout": 120}
        seconds, found = timed(verifier.search, n=n, trees=trees, **options)
        assert found.lower <= leaves <= found.upper
        times.append(seconds if found.status == "optimal" else float("inf"))
    return times


def against_plain():
    plain, _ = timed(plain_proof)
    yield "(5, 3)", "plain SAT", f"{plain:.2f}", "", "1", "", ""
    for n, trees, engine, leaves, target in [
        (5, 3, "sat", 14, 15),
        (5, 3, "auto", 14, 100),
        (7, 3, "auto", 36, 1),
        (7, 5, "auto", 26, 1),
        (9, 3, "auto", 96, 1 / 30),
    ]:
        times = proof_seconds(n, trees, engine, leaves, SEEDS)
        median = statistics.median(times)
        speed = f"{plain / median:.3g}", f"{target:.3g}", verdict(plain / median >= target)
        yield f"({n}, {trees})", engine, f"{median:.3f}", f"{max(times):.3f}", *speed


def run_watched(*arguments):
    """Seconds, the peak of the memory of the command and its workers together, and its answer."""
    started, peak = time.perf_counter(), 0
    command = [VERIFIER, "search", "--json", *arguments]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                pass  # one ended while being measured
            time.sleep(0.2)
        return time.perf_counter() - started, peak / 2**20, json.loads(process.stdout.read())


def memory_cells(megabytes):
    return f"{megabytes:.0f}", verdict(megabytes < 4096)


def cores(n, trees, leaves):
    """Whole commands, which resume from a checkpoint in which all smaller sizes are refuted."""
    with tempfile.TemporaryDirectory() as folder:
        start, alone = Path(folder) / "start.npz", None
        verifier.search(n=n, trees=trees, until_lower=leaves, checkpoint=start)
        for jobs in (1, 2):
            state = shutil.copy(start, start.with_name("state.npz"))
            options = f"--n {n} --trees {trees} --until-lower {leaves + 1} --jobs {jobs}"
            seconds, megabytes, answer = run_watched(*options.split(), "--checkpoint", state)
            assert answer["lower"] == leaves + 1
            alone = alone or seconds
            speed = f"{alone / seconds:.2f}", verdict(alone / seconds >= 1.6) if jobs == 2 else ""
            yield jobs, f"{seconds:.1f}", *speed, *memory_cells(megabytes)


def memory():
    for n, trees, engine in [(9, 3, "auto"), (11, 3, "auto"), (11, 9, "auto"), (9, 5, "sat")]:
        options = f"--n {n} --trees {trees} --engine {engine} --timeout 12"
        _, megabytes, answer = run_watched(*options.split())
        yield f"`{options}`", f"{answer['lower']} to {answer['upper']}", *memory_cells(megabytes)


def main():
    verifier.search(n=7, trees=5, jobs=1)  # compiles the kernels, or loads them
    print_table(
        f"Proving the minimum, in one warm process ({len(SEEDS)} seeds)",
        ["(n, T)", "engine", "median s", "slowest s", "speed over plain (5, 3)", "target", ""],
        against_plain(),
    )
    print_table(
        "Refuting {leaves} leaves at ({n}, {trees})".format(**LONG_REFUTATION),
        ["processes", "s", "speed", "target 1.6", "peak MB, all processes", "under 4 GB"],
        cores(**LONG_REFUTATION),
    )
    print_table(
        "Memory on the largest cells",
        ["search", "leaves", "peak MB, all processes", "under 4 GB"],
        memory(),
    )


if __name__ == "__main__":
    main()
