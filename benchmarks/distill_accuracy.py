"""The default method on the paper's MNIST folds."""

import click
import numpy as np

from distill_mnist import folds_option, mnist_folds, mnist_option, percent_interval
from measure import print_table
from verifier import distill


def table_rows(folds, sizes):
    for max_nodes in sizes:
        results = [
            distill(
                fold.forest,
                fold.rows,
                max_nodes=max_nodes,
                test=fold.test_rows,
                test_target=fold.test_labels,
                prove_leaves=False,
            )
            for fold in folds
        ]
        yield (
            f"{max(result.nodes for result in results):,}",
            percent_interval([result.accuracy for result in results]),
            ", ".join(f"{100 * result.accuracy:.1f}" for result in results),
            percent_interval([result.fidelity for result in results]),
            f"{100 * np.mean([result.held_out.teacher_accuracy for result in results]):.1f}",
        )


@click.command(help=__doc__)
@mnist_option
@folds_option
@click.option("--max-nodes", multiple=True, default=(1000, 5233), help="May be repeated.")
def main(mnist, folds, max_nodes):
    header = ["Nodes", "Accuracy, %", "By fold", "Fidelity, %", "The forest's accuracy, %"]
    rows = table_rows(list(mnist_folds(mnist, folds)), max_nodes)
    print_table("The default method on MNIST", header, rows)


if __name__ == "__main__":
    main()
