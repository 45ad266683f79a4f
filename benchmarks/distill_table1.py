"""Table 1 of the distillation paper, beside its figures."""

from collections import defaultdict

import click
import numpy as np

from distill_mnist import folds_option, mnist_folds, mnist_option, percent_interval
from measure import print_table, timed
from verifier.distillation import paper
from verifier.distillation.teacher import Teacher
from verifier.support.deadline import Deadline

# Method, generated rows, and the paper's accuracy, nodes and seconds.
TABLE_1 = [
    ("cart", 0, "76.0 ± 1.8", "-", "-"),
    ("born-again", 160_000, "81.4 ± 0.9", "17,341", "8,159"),
    ("autoencoder", 160_000, "81.4 ± 1.1", "5,233", "137"),
    ("autoencoder", 1_000_000, "82.7 ± 1.2", "16,783", "186"),
]


def generate(method, samples, teacher, rows):
    """Timed as in the paper: training the generator, making the rows and labelling them."""
    if method == "cart":
        return rows, teacher.label(rows)
    random, deadline = np.random.default_rng(0), Deadline()
    generator = paper.make_generator(method, teacher, rows, random, deadline)
    return paper.augmented(teacher, rows, generator, samples, random, deadline)


def table_rows(folds, fit):
    for method, samples, their_accuracy, their_nodes, their_seconds in TABLE_1:
        runs = defaultdict(list)
        for fold in folds:
            teacher = Teacher(fold.forest)
            teacher.label(fold.rows[:1])  # loads the compiled kernel
            seconds, (rows, labels) = timed(generate, method, samples, teacher, fold.rows)
            runs["seconds"].append(seconds)
            if fit:
                tree = paper.fit_cart(rows, labels, len(teacher.classes), None, Deadline())
                predicted = tree.to_estimator(teacher.forest).predict(fold.test_rows)
                runs["accuracy"].append(np.mean(predicted == fold.test_labels))
                runs["nodes"].append(tree.n_nodes)
        accuracy = percent_interval(runs["accuracy"]) if fit else "-"
        nodes = f"{np.mean(runs['nodes']):,.0f}" if fit else "-"
        seconds = f"{np.mean(runs['seconds']):.1f}" if samples else "-"
        figures = accuracy, their_accuracy, nodes, their_nodes, seconds, their_seconds
        yield method, f"{samples:,}", *figures


@click.command(help=__doc__)
@mnist_option
@folds_option
@click.option("--fit/--no-fit", default=True, help="Without fitting, only generation is timed.")
def main(mnist, folds, fit):
    header = ["Method", "Generated rows", "Accuracy, %", "Paper", "Nodes", "Paper"]
    rows = table_rows(list(mnist_folds(mnist, folds)), fit)
    print_table("Table 1", [*header, "Generation, s", "Paper"], rows)


if __name__ == "__main__":
    main()
