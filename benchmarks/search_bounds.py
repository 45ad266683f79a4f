"""The fewest leaves against the paper's bounds, with lemma 4 and theorem 5 checked.

    python benchmarks/search_bounds.py FOLDER [MAX_N [SECONDS_PER_CELL]]

Prints the table, and writes bounds.csv and bounds.png into the folder.
"""

import sys
from pathlib import Path

import verifier
from measure import print_table


def main(folder, max_n=9, seconds=60):
    Path(folder).mkdir(parents=True, exist_ok=True)
    result = verifier.bounds(int(max_n), timeout=float(seconds))
    print_table("Fewest leaves and lower bounds", *result.table())
    result.save_csv(Path(folder) / "bounds.csv")
    result.plot(Path(folder) / "bounds.png")
    return 0 if result.checks_pass else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 4 else __doc__)
