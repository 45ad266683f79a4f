"""`verifier check`."""

import click

from verifier.cli import options
from verifier.cli.output import ExitCode, show


@click.command("check")
@click.argument("folder", metavar="DIR")
@click.argument("model", required=False)
@click.argument("other", required=False)
@options.json
def command(folder: str, model: str | None, other: str | None, as_json: bool) -> int:
    """Check a certificate, without any prover or solver.

    \b
    Example:
      verifier verify forest.joblib --certificate proof
      verifier check proof forest.joblib
    """
    from verifier.checking.api import check

    result = check(folder, model, other)
    show(result, as_json)
    if result:
        return ExitCode.DONE
    return ExitCode.DIFFERENT if result.status == "invalid" else ExitCode.UNDECIDED
