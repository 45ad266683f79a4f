"""`verifier search`."""

import sys
import time
from typing import Any

import click

from verifier.cli import options
from verifier.cli.output import ExitCode, show
from verifier.support.files import check_output
from verifier.support.plotting import PICTURE_SUFFIXES


class _BoundsLog:
    """Prints the bounds when they have moved, at most once a second."""

    def __init__(self) -> None:
        self._started = self._printed = time.monotonic()
        self._shown = (0, 0)

    def __call__(self, lower: int, upper: int) -> None:
        from tqdm import tqdm

        now = time.monotonic()
        if (lower, upper) != self._shown and now - self._printed >= 1:
            line = f"{now - self._started:.0f} s: {lower} to {upper} leaves"
            tqdm.write(line, sys.stderr)
            self._shown, self._printed = (lower, upper), now


@click.command("search")
@click.option("--n", type=int, help="Classify the parity-threshold set X_n, for odd n.")
@click.option("--cube", is_flag=True, help="With --n: majority on the whole cube.")
@click.option("--data", metavar="ROWS.csv", help="Classify these rows.")
@click.option("--target", metavar="COLUMN", help="The column of --data that holds the labels.")
@click.option("--trees", type=int, required=True, help="The number of trees.")
@click.option("--engine", type=options.one_of("auto", "sat"), default="auto", show_default=True)
@click.option("--symmetry/--no-symmetry", default=True, help="Break symmetries, as by default.")
@click.option("-o", "--output", metavar="FOREST.json", help="Save the forest, for `verify`.")
@click.option("--plot", metavar="FILE", help="Draw the forest (.png, .svg or .pdf).")
@click.option("--checkpoint", metavar="FILE.npz", help="Keep the state here, and resume from it.")
@click.option(
    "--until-lower", type=int, metavar="LEAVES", help="Only raise the lower bound to this."
)
@click.option(
    "--until-upper", type=int, metavar="LEAVES", help="Only lower the upper bound to this."
)
@click.option("--seed", type=int, default=0, show_default=True, help="Varies the resampling.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.jobs
@options.certificate
@options.timeout
@options.json
def command(output: str | None, plot: str | None, as_json: bool, **given: Any) -> int:
    """Find the majority forest with the fewest leaves.

    The result is `optimal` (exit code 0) only if one leaf fewer was refuted, and otherwise
    `bounded` (exit code 3). Ctrl-C stops with the best so far.

    \b
    Examples:
      verifier search --n 7 --trees 3
      verifier search --data rows.csv --target label --trees 3 -o forest.json
    """
    from verifier.minimum.api import search

    check_output(output, (".json",), given["data"])
    check_output(plot, PICTURE_SUFFIXES)
    result = search(watch=_BoundsLog(), **given)
    show(result, as_json)
    if output is not None:
        result.save(output)
    if plot is not None:
        result.draw(plot)
    return ExitCode.DONE if result.status == "optimal" else ExitCode.UNDECIDED
