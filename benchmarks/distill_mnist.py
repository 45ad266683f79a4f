"""The paper's data and folds: the 10,000 MNIST test images, binarised.

MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0).
"""

import gzip
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy import stats
from sklearn.datasets import fetch_openml
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold

mnist_option = click.option(
    "--mnist",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with t10k-images-idx3-ubyte.gz and its labels. Default: download from OpenML.",
)
folds_option = click.option(
    "--folds", type=click.IntRange(1, 5), default=5, help="Run only the first of the 5 folds."
)


class Fold(NamedTuple):
    forest: RandomForestClassifier
    rows: np.ndarray
    test_rows: np.ndarray
    test_labels: np.ndarray


def load_mnist(folder):
    if folder is None:
        images, labels = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
        images, labels = images[-10_000:], labels[-10_000:]
    else:
        images = _read_idx(folder / "t10k-images-idx3-ubyte.gz", header=16).reshape(-1, 784)
        labels = _read_idx(folder / "t10k-labels-idx1-ubyte.gz", header=8)
    return (images / 255 > 0.5).astype(np.uint8), labels.astype(int)


def _read_idx(path, header):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def mnist_folds(folder, count):
    rows, labels = load_mnist(folder)
    for train, test in list(KFold(5, shuffle=True, random_state=0).split(rows))[:count]:
        forest = RandomForestClassifier(100, random_state=0).fit(rows[train], labels[train])
        yield Fold(forest, rows[train], rows[test], labels[test])


def percent_interval(shares):
    """The mean over folds, with Student's 95% interval."""
    mean = f"{100 * np.mean(shares):.1f}"
    if len(shares) == 1:
        return mean
    return f"{mean} ± {100 * stats.sem(shares) * stats.t.ppf(0.975, len(shares) - 1):.1f}"
