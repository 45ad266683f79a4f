"""A search on disk: a JSON header and plain integer arrays in one .npz file. No code is loaded."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings.errors import InputError
from forest_encodings.minimum.problem import Problem, Split, Tree
from verifier.minimum.ledger import Ledger
from verifier.minimum.refutation import Refutation
from verifier.support.files import PathLike, read_arrays, reading, writing

FORMAT = "forest-verifier/search"
VERSION = 1


def save_checkpoint(
    path: PathLike, ledger: Ledger, symmetry: bool, refutation: Refutation | None
) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "problem": ledger.task.problem.digest,
        "lower": ledger.lower,
        "lower_method": ledger.lower_method,
        "trees": ledger.trees,
        "upper_method": ledger.upper_method,
        "refuting": refutation and [refutation.method, refutation.leaves, symmetry],
    }
    arrays: dict[str, Any] = refutation.save() if refutation else {}
    with writing(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


class Checkpoint:
    """What a file holds, or nothing if it does not exist yet."""

    def __init__(self, path: PathLike, problem: Problem) -> None:
        self._path, self._header, self._arrays = path, {}, {}
        if not Path(path).exists():
            return
        with reading(path, "a checkpoint"):
            self._arrays = read_arrays(path)
            header = self._header = json.loads(bytes(self._arrays.pop("header", b"{}")))
            if header.get("format") != FORMAT:
                raise InputError("this is no checkpoint of a search; choose another name")
            if header["version"] != VERSION:
                raise InputError(
                    f"the checkpoint has version {header['version']!r}, and this program reads "
                    f"version {VERSION}; choose another name to start afresh"
                )
            if header["problem"] != problem.digest:
                raise InputError(
                    "the checkpoint is for other rows or another number of trees; "
                    "choose another name"
                )

    def restore_bounds(self, ledger: Ledger) -> None:
        """The forest is checked again. The lower bound is taken on the file's word."""
        if not self._header:
            return
        with reading(self._path, "a checkpoint"):
            trees = [_tree(nested, ledger.task.problem) for nested in self._header["trees"]]
            ledger.offer(trees, str(self._header["upper_method"]))
            ledger.raise_lower(int(self._header["lower"]), str(self._header["lower_method"]))
            ledger.resumed = True

    def restore_refutation(self, refutation: Refutation, symmetry: bool) -> None:
        """Go on with the saved proof, if it is of this kind."""
        if self._header.get("refuting") == [refutation.method, refutation.leaves, symmetry]:
            with reading(self._path, "a checkpoint"):
                refutation.restore(self._arrays)


def _tree(nested: Any, problem: Problem) -> Tree:
    if nested in range(problem.n_classes):
        return int(nested)
    feature, threshold, left, right = nested
    if feature not in range(problem.n_features) or threshold not in range(
        problem.n_thresholds[feature]
    ):
        raise ValueError("a test is out of range")
    return Split(feature, threshold, _tree(left, problem), _tree(right, problem))
