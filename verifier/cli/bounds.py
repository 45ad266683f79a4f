"""`verifier bounds`."""

import click

from verifier.cli import options
from verifier.cli.output import ExitCode, show
from verifier.support.files import check_output
from verifier.support.plotting import PICTURE_SUFFIXES


@click.command("bounds")
@click.option("--max-n", type=int, required=True, help="The largest n, which is odd.")
@click.option("--csv", metavar="FILE.csv", help="Write the table.")
@click.option("--plot", metavar="FILE", help="Plot the table (.png, .svg or .pdf).")
@click.option(
    "--timeout",
    type=float,
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="The time for each cell.",
)
@options.jobs
@options.json
def command(
    max_n: int, csv: str | None, plot: str | None, timeout: float, jobs: int | None, as_json: bool
) -> int:
    """Compare the fewest leaves for X_n with the paper's bounds.

    Searches every odd T <= n from nothing, and checks lemma 4 and theorem 5 on the results. The
    exit code is 3 if a cell stays open, and 1 if a proved claim of the paper fails.

    \b
    Example:
      verifier bounds --max-n 7 --csv bounds.csv --plot bounds.png
    """
    from verifier.minimum.api import bounds

    check_output(csv, (".csv",))
    check_output(plot, PICTURE_SUFFIXES)
    result = bounds(max_n, timeout=timeout, jobs=jobs)
    show(result, as_json)
    if csv is not None:
        result.save_csv(csv)
    if plot is not None:
        result.plot(plot)
    if not result.checks_pass:
        return ExitCode.DIFFERENT
    return ExitCode.DONE if result.status == "optimal" else ExitCode.UNDECIDED
