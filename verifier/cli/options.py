"""Options that several commands share."""

import click

ACTIVATION_HELP = "heaviside, relu or, with --data, leaky_relu, abs or points like -1:-0.2,0:0,1:1."


def one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


data = click.option(
    "--data", metavar="S.csv", help="Only these rows (CSV or .npy). A label column is ignored."
)
dtype = click.option(
    "--dtype",
    type=one_of("float32", "float64"),
    help="The type of the inputs.  [default: the widest that matters to a model]",
)
vote = click.option(
    "--vote",
    type=one_of("soft", "hard"),
    default="soft",
    help="soft is the model's own predict; hard counts the trees' labels.",
)
missing = click.option("--missing", is_flag=True, help="Build networks that also take NaN.")
jobs = click.option("--jobs", type=int, help="Processes to use.  [default: one per core]")
certificate = click.option(
    "--certificate", metavar="DIR", help="Write proofs that `verifier check` can check."
)
timeout = click.option(
    "--timeout", type=float, metavar="SECONDS", help="Stop then, and report what is known."
)
json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
