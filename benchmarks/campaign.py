"""The differential campaign: random small cases, each held against brute force.

python benchmarks/campaign.py --cases 100000
"""

import argparse
import math
import re
import sys
import traceback
from collections import Counter
from pathlib import Path

from joblib import Parallel, delayed

from measure import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from differential import CASES

_CASES_AT_ONCE = 50


def run_cases(name, seeds):
    case, outcomes = next(case for case in CASES if case.name == name), Counter()
    for seed in seeds:
        try:
            outcomes[case.run(seed)] += 1
        except Exception:
            outcomes["FAULT"] += 1
            print(f"{name}, seed {seed}:\n{traceback.format_exc(limit=-2)}", file=sys.stderr)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1_000_000, help="the first case's seed")
    parser.add_argument("--only", default="", help="run the kinds whose name matches this pattern")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one per core")
    arguments = parser.parse_args()
    kinds = [case for case in CASES if re.search(arguments.only, case.name)]
    total_share, total = sum(case.share for case in kinds), Counter()

    def row(name, outcomes):
        return name, outcomes.total(), ", ".join(f"{n} {k}" for k, n in sorted(outcomes.items()))

    def rows():
        for case in kinds:
            count = math.ceil(arguments.cases * case.share / total_share)
            seeds = range(arguments.seed, arguments.seed + count)
            parts = (seeds[at : at + _CASES_AT_ONCE] for at in range(0, count, _CASES_AT_ONCE))
            found = Parallel(arguments.jobs)(delayed(run_cases)(case.name, part) for part in parts)
            total.update(outcomes := sum(found, Counter()))
            yield row(case.name, outcomes)
        yield row("all", total)

    print_table("Differential campaign", ["Kind", "Cases", "Outcomes"], rows())
    return int(total["FAULT"] > 0)


if __name__ == "__main__":
    sys.exit(main())
