"""`verifier verify`."""

from typing import Any

import click

from verifier.cli import options
from verifier.cli.output import ExitCode, show
from verifier.support.files import check_output


@click.command("verify")
@click.argument("model")
@click.argument("other", required=False)
@options.data
@click.option("--bounds", metavar="B.json", help="Only inputs within these ranges.")
@click.option("--finite", is_flag=True, help="Leave out NaN and infinities.")
@options.dtype
@click.option("--like", metavar="ROWS.csv", help="Keep counterexamples close to these rows.")
@click.option("--activation", metavar="NAME", help=options.ACTIVATION_HELP)
@options.vote
@options.missing
@click.option(
    "--engine",
    type=options.one_of("auto", "sat", "smt"),
    default="auto",
    help="auto is fastest; sat and smt have a solver prove every lemma.",
)
@click.option("--allow-ties", is_flag=True, help="Accept differences within rounding of a tie.")
@click.option("--tie-effort", default=1.0, metavar="N", help="Search ties N times as long.")
@click.option("--tolerance", type=float, metavar="X", help="For regressors, the gap to accept.")
@click.option("--emit", metavar="FILE", help="Write the whole miter, as .cnf or .smt2.")
@click.option("--plot", metavar="FILE", help="Draw a tree beside its network (.png, .svg, .pdf).")
@click.option("--save", metavar="FILE.csv", help="Write the counterexamples.")
@options.certificate
@options.timeout
@options.json
def command(model: str, other: str | None, save: str | None, as_json: bool, **given: Any) -> int:
    """Prove two models equal, or find an input on which they differ.

    Without OTHER, MODEL is compared with its own Heaviside and ReLU networks.

    \b
    Examples:
      verifier verify forest.joblib
      verifier verify forest.joblib forest.onnx --like rows.csv
    """
    from verifier.equivalence.api import verify

    check_output(save, (".csv",), given["data"], given["like"])
    result = verify(model, other, **given)
    show(result, as_json)
    if save is not None:
        result.save_counterexamples(save)
    if result.ok:
        return ExitCode.DONE
    return ExitCode.DIFFERENT if result.verdict == "different" else ExitCode.UNDECIDED
