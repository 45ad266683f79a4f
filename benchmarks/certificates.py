"""Writing and checking certificates, against the forest's training time.

python benchmarks/certificates.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

from measure import print_table, timed
from verifier import check, verify
from verify_networks import n_nodes
from verify_pairs import forest_on, table


def rows(sizes, folder):
    warm = forest_on(table(100, 0), 0, 3)
    verify(warm, certificate=folder)
    check(folder, warm)
    for size in sizes:
        training, forest = timed(forest_on, table(size, 3), 3)
        writing, _ = timed(verify, forest, activation="relu", certificate=folder)
        checking, result = timed(check, folder, forest)
        assert result
        megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        times = (f"{seconds:.1f} ({seconds / training:.1f}x)" for seconds in (writing, checking))
        yield f"{n_nodes(forest):,}", f"{training:.1f}", *times, f"{megabytes:.0f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        sizes = [int(word) for word in sys.argv[1:]] or [7_000, 90_000]
        header = ["Nodes", "Training s", "Writing s", "Checking s", "MB"]
        print_table("Certificates for the ReLU network", header, rows(sizes, Path(place) / "proof"))
