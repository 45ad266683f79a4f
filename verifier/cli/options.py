"""Options that several commands on models share."""

import click

data_option = click.option(
    "--data", metavar="S.csv", help="Only these rows (CSV or .npy). A label column is ignored."
)
dtype_option = click.option(
    "--dtype",
    type=click.Choice(["float32", "float64"], case_sensitive=False),
    help="The type of the inputs.  [default: the widest that matters to a model]",
)
vote_option = click.option(
    "--vote",
    type=click.Choice(["soft", "hard"], case_sensitive=False),
    default="soft",
    help="soft is the model's own predict; hard counts the trees' labels.",
)
missing_option = click.option("--missing", is_flag=True, help="Build networks that also take NaN.")
ACTIVATION_HELP = "heaviside, relu or, with --data, leaky_relu, abs or points like -1:-0.2,0:0,1:1."
