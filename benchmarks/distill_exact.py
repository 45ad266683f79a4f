"""Exact trees for the 18 forests of BA-Trees, beside that program.

Our time is the call of `distill`, with the proof by `verify` and without Python's start-up. Theirs
is the whole process.
"""

import re
import tempfile
from pathlib import Path

import click

from distill_born_again import read_forest
from measure import print_table, run_process, timed
from verifier import distill

PEER_OBJECTIVES = {"depth": 0, "leaves": 1}
# Their table of boxes may take all the memory there is.
PEER_KILOBYTES = 6 * 2**20


def run_peer(binary, path, objective, cap):
    """Their optimum and seconds, or None if they run out of time or memory."""
    with tempfile.TemporaryDirectory() as folder:
        limited = "sh", "-c", f'ulimit -c 0; ulimit -v {PEER_KILOBYTES}; exec "$@"', "sh"
        arguments = path, Path(folder, "tree"), "-obj", PEER_OBJECTIVES[objective]
        process = run_process(*limited, binary.resolve(), *arguments, cap=cap)
    found = re.search(rf"BA TREE {objective.upper()}: +(\d+)", process.output)
    return found and (int(found[1]), process.seconds)


def table_rows(paths, objective, peer, peer_cap, timeout):
    for path in paths:
        forest = read_forest(path)
        seconds, result = timed(distill, forest, exact=True, objective=objective, timeout=timeout)
        ours = result.upper if result.status == "optimal" else f"{result.lower} to {result.upper}"
        row = path.stem, ours, result.verdict, f"{seconds:.2f}"
        if peer is None:
            yield row
        elif theirs := run_peer(peer, path, objective, peer_cap):
            yield *row, theirs[0], f"{theirs[1]:.2f}", f"{theirs[1] / seconds:.1f}x"
        else:
            yield *row, "none", "-", "-"


@click.command(help=__doc__)
@click.option(
    "--forests",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with their forests, named like FICO.RF1.txt.",
)
@click.option("--peer", type=click.Path(exists=True, path_type=Path), help="Their binary.")
@click.option("--peer-cap", default=30.0, help="Seconds for each of their runs.")
@click.option("--timeout", default=60.0, help="Seconds for each of ours.")
@click.option("--only", default="", help="Only forests whose name contains this.")
def main(forests, peer, peer_cap, timeout, only):
    paths = [path for path in sorted(forests.rglob("*.RF[123].txt")) if only in path.stem]
    if not paths:
        raise click.ClickException(f"{forests} holds no such forest")
    distill(read_forest(paths[-1]), exact=True, objective="depth")  # compiles the kernels
    for objective, title in (("leaves", "Fewest leaves"), ("depth", "Least depth")):
        header = ["Forest", "Ours", "`verify`", "Seconds"]
        header += ["BA-Trees", "Seconds", "Speed-up"] if peer else []
        print_table(title, header, table_rows(paths, objective, peer, peer_cap, timeout))


if __name__ == "__main__":
    main()
