"""`verifier demo`."""

import click

from verifier.cli import options
from verifier.cli.output import ExitCode, show


@click.command("demo")
@click.option("--plot", metavar="FILE", help="Draw the broken tree beside its network.")
@options.json
def command(plot: str | None, as_json: bool) -> int:
    """Train a forest, prove it equal to its networks, then break one weight.

    \b
    Example:
      verifier demo --plot demo.png
    """
    from verifier.equivalence.demonstration import demo

    result = demo(plot=plot)
    show(result, as_json)
    return ExitCode.DONE if result.ok else ExitCode.INTERNAL_ERROR
