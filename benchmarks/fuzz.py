"""Runs commands on damaged files, each in a child process with caps on time and memory.

    python benchmarks/fuzz.py --cases 500

A file must be refused in one line, or lead to a report. Exits with 1 after a crash, a hang or an
internal error, and keeps those files. Needs Linux.
"""

import argparse
import contextlib
import io
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from threadpoolctl import threadpool_limits

from fuzz_damage import damaged
from fuzz_samples import write_samples
from measure import print_table
from verifier.cli import run
from verifier.cli.output import ExitCode

SECONDS = 20
EXTRA_BYTES = 2**31
#: By the child's exit code.
OUTCOMES = ("read", "refused", "error")
FAULTS = ("error", "crash", "hang")


def try_command(words):
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        code = run(words)
    if code == ExitCode.BAD_INPUT and errors.getvalue().count("\n") == 1:
        return "refused"
    if code in (ExitCode.BAD_INPUT, ExitCode.INTERNAL_ERROR):
        print(words, errors.getvalue(), file=sys.stderr)
        return "error"
    return "read"


def try_in_child(words):
    child = os.fork()
    if child == 0:
        outcome = "error"
        try:
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + EXTRA_BYTES,) * 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(SECONDS)
            outcome = try_command(words)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(OUTCOMES.index(outcome))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code in range(len(OUTCOMES)):
        return OUTCOMES[code]
    return "hang" if code == -signal.SIGALRM else "crash"


def fuzz(folder, cases, seed, only=""):
    """Each sample's name and outcomes. Files that caused a fault stay in `folder`/faults."""
    with threadpool_limits(1), contextlib.chdir(folder):
        for path, words in write_samples().items():
            if only not in str(path):
                continue
            intact, outcomes = path.read_bytes(), Counter()
            if try_command(words) != "read":  # this also compiles and imports for all children
                raise RuntimeError(f"the intact {path} was not read")
            for case in range(cases):
                data = damaged(intact, random.Random(f"{seed} {case} {path}"))
                path.write_bytes(data)
                outcomes[outcome := try_in_child(words)] += 1
                if outcome in FAULTS:
                    Path("faults").mkdir(exist_ok=True)
                    Path("faults", f"{outcome}-{case}-{path.name}").write_bytes(data)
            path.write_bytes(intact)
            yield str(path), outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500, help="damaged files per sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="use the samples whose name holds this")
    arguments = parser.parse_args()
    folder, total = Path(tempfile.mkdtemp(prefix="fuzz-")), Counter()
    columns = "read", "refused", *FAULTS

    def rows():
        for name, outcomes in fuzz(folder, arguments.cases, arguments.seed, arguments.only):
            total.update(outcomes)
            yield name, *(outcomes[column] for column in columns)
        yield "all", *(total[column] for column in columns)

    print_table("Damaged files", ["Sample", *columns], rows())
    if any(total[fault] for fault in FAULTS):
        print(f"\nThe files that caused faults are in {folder / 'faults'}")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
