"""Makes, labels and fits a million MNIST rows, with this project and with scikit-learn alone.

Both use the same generator and entropy splits, each in a process of its own and on one core.
"""

import json
import sys

import click
import numpy as np
from sklearn.tree import DecisionTreeClassifier

from distill_mnist import mnist_folds, mnist_option
from measure import print_table, run_process, timed
from verifier import distill
from verifier.distillation.bins import make_slots
from verifier.distillation.columns import Columns
from verifier.distillation.generators import in_blocks
from verifier.distillation.grower import grow, make_sample
from verifier.distillation.mixing import make_generators
from verifier.distillation.teacher import Teacher
from verifier.support.deadline import Deadline


def crossover_blocks(teacher, rows, columns, samples):
    random = np.random.default_rng(0)
    generator = make_generators(teacher, rows, columns, random)[0]
    return in_blocks(generator, samples, rows.shape[1], random)


def library(fold, samples):
    def sample():
        blocks = list(
            crossover_blocks(Teacher(fold.forest), fold.rows, Columns(fold.rows), samples)
        )
        labels = np.concatenate([fold.forest.predict(block) for block in blocks])
        return np.asfortranarray(np.concatenate(blocks), np.float32), labels

    sampling, (rows, labels) = timed(sample)
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=10, random_state=0)
    return sampling, *timed(tree.fit, rows, labels)


def greedy(fold, samples):
    teacher = Teacher(fold.forest)

    def sample():
        columns = Columns(fold.rows)
        blocks = crossover_blocks(teacher, fold.rows, columns, samples)
        return make_sample(teacher, make_slots(teacher.forest, columns), blocks, samples)

    sampling, labelled = timed(sample)
    # Two errors to a leaf give a tree at least as large as the library's.
    return sampling, *timed(lambda: grow(labelled, 2, Deadline()).to_estimator(teacher.forest))


def whole_default(fold, samples):
    options = {"samples": samples, "holdout": 0, "prove_leaves": False}
    seconds, result = timed(distill, fold.forest, fold.rows, max_nodes=5233, **options)
    return 0.0, seconds, result.tree


SIDES = {
    "scikit-learn": library,
    "this project": greedy,
    "`distill` with pilots, lookahead and pruning": whole_default,
}


def measure_side(side, mnist, samples):
    fold = next(mnist_folds(mnist, 1))
    SIDES[side](fold._replace(rows=fold.rows[:200]), 1000)  # compiles the kernels
    sampling, fitting, tree = SIDES[side](fold, samples)
    accuracy = tree.score(fold.test_rows, fold.test_labels)
    print(json.dumps([sampling, fitting, int(tree.tree_.node_count), accuracy]))


def table_rows():
    baseline = None
    for side in SIDES:
        process = run_process(sys.executable, *sys.argv, "--side", side)
        if process.code:
            raise click.ClickException(f"the run with {side} ended with code {process.code}")
        sampling, fitting, nodes, accuracy = json.loads(process.output)
        baseline = baseline or sampling + fitting
        steps = (f"{sampling:.1f}", f"{fitting:.1f}") if sampling else ("-", "-")
        total = f"{sampling + fitting:.1f}", f"{baseline / (sampling + fitting):.1f}x"
        yield side, *steps, *total, f"{process.peak_mb:,.0f}", f"{nodes:,}", f"{100 * accuracy:.1f}"


@click.command(help=__doc__)
@mnist_option
@click.option("--samples", default=1_000_000, help="How many rows to generate.")
@click.option("--side", type=click.Choice(list(SIDES)), hidden=True)
def main(mnist, samples, side):
    if side:
        measure_side(side, mnist, samples)
        return
    header = ["With", "Make and label, s", "Fit, s", "In all, s", "Speed-up", "Peak MB", "Nodes"]
    print_table(f"{samples:,} generated MNIST rows", [*header, "Accuracy, %"], table_rows())


if __name__ == "__main__":
    main()
