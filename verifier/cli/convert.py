"""`verifier convert`."""

from typing import Any

import click

from verifier.cli import options
from verifier.cli.output import ExitCode, show


@click.command("convert")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help="NET.npz or NET.onnx.")
@click.option("--activation", default="heaviside", metavar="NAME", help=options.ACTIVATION_HELP)
@options.data
@options.dtype
@options.vote
@options.missing
@options.json
def command(model: str, output: str, as_json: bool, **given: Any) -> int:
    """Build a forest's depth-3 network, prove it, and save it.

    \b
    Example:
      verifier convert forest.joblib -o net.onnx --activation relu
    """
    from verifier.equivalence.conversion import convert

    result = convert(model, output, **given)
    show(result, as_json)
    if result.path:
        return ExitCode.DONE
    return ExitCode.DIFFERENT if result.proof.verdict == "different" else ExitCode.UNDECIDED
