"""`verifier distill`."""

from typing import Any

import click

from forest_encodings.errors import InputError
from verifier.cli import options
from verifier.cli.output import ExitCode, show
from verifier.support.files import check_output, write_text
from verifier.support.plotting import PICTURE_SUFFIXES


@click.command("distill")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="TREE.joblib", help="Where the tree goes.")
@click.option("--data", metavar="ROWS.csv", help="Rows like those that the model will meet.")
@click.option("--target", metavar="COLUMN", help="The true labels, to report accuracy.")
@click.option("--exact", is_flag=True, help="Equal the model on every finite float32 input.")
@click.option(
    "--method",
    type=options.one_of("auto", "cart", "born-again", "autoencoder"),
    default="auto",
    help="The default mixes generators; the others are the paper's.",
)
@click.option("--max-nodes", type=int, metavar="N", help="Default: the knee of the curve.")
@click.option("--samples", type=int, metavar="N", help="How many rows to generate.")
@click.option("--test", metavar="ROWS.csv", help="Report on these rows, and fit all of --data.")
@click.option(
    "--holdout", type=float, metavar="SHARE", help="Of --data, to report on. Default 0.2."
)
@click.option("--validation", metavar="ROWS.csv", help="Unseen rows that choose the generators.")
@click.option(
    "--objective",
    type=options.one_of("leaves", "depth"),
    default="leaves",
    help="What --exact minimises.",
)
@click.option("--bounds", metavar="B.json", help="Prove only within these feature ranges.")
@click.option("--prove-leaves/--no-prove-leaves", default=True, help="Check each fitted leaf.")
@options.vote
@click.option("--rules", metavar="FILE.txt", help="Write the rules, with counterexamples.")
@click.option("--plot", metavar="FILE.png", help="Plot fidelity against size.")
@click.option("--seed", type=int, default=0, help="Fixes the result.")
@options.certificate
@options.timeout
@options.json
def command(
    model: str, output: str, rules: str | None, plot: str | None, as_json: bool, **given: Any
) -> int:
    """Make one decision tree from a model.

    The tree is fitted to rows that the model labels, or with --exact it is the smallest that is
    proved equal to the model (by default within 60 seconds).

    \b
    Examples:
      verifier distill forest.joblib --data rows.csv --target label --max-nodes 63 -o tree.joblib
      verifier distill forest.joblib --exact -o tree.joblib
    """
    inputs = model, *(given[name] for name in ("data", "test", "validation", "bounds"))
    check_output(output, (".joblib", ".pkl"), *inputs)
    check_output(rules, (".txt",), *inputs)
    check_output(plot, PICTURE_SUFFIXES, *inputs)
    if plot is not None and (given["exact"] or given["holdout"] == 0):
        raise InputError("--plot needs held-out rows; use --data with a holdout or --test")

    from verifier.distillation.api import distill

    result = distill(model, **given)
    if result.tree is not None:
        result.save(output)
        if rules is not None:
            write_text(rules, f"{result.rules()}\n")
        if plot is not None:
            result.plot(plot)
    show(result, as_json)
    return ExitCode.UNDECIDED if result.status == "bounded" else ExitCode.DONE
