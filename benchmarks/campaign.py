"""The differential campaign: random small cases, each held against brute force.

python benchmarks/campaign.py --cases 100000
"""

import argparse
import sys
import traceback
from collections import Counter
from pathlib import Path

from measure import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from differential import CASES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1_000_000, help="the first case's seed")
    parser.add_argument("--only", default="", help="run the kinds whose name holds this")
    arguments = parser.parse_args()
    kinds = [case for case in CASES if arguments.only in case.name]
    total_share = sum(case.share for case in kinds)
    faults = 0

    def rows():
        nonlocal faults
        for case in kinds:
            outcomes = Counter()
            for seed in range(-(-arguments.cases * case.share // total_share)):
                try:
                    outcomes[case.run(arguments.seed + seed)] += 1
                except Exception:
                    outcomes["FAULT"] += 1
                    last_lines = traceback.format_exc(limit=-2)
                    print(
                        f"{case.name}, seed {arguments.seed + seed}:\n{last_lines}", file=sys.stderr
                    )
            faults += outcomes["FAULT"]
            yield (
                case.name,
                outcomes.total(),
                ", ".join(f"{n} {k}" for k, n in sorted(outcomes.items())),
            )

    print_table("Differential campaign", ["Kind", "Cases", "Outcomes"], rows())
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
