"""Checking a claim about the smallest forest: its witness, and that no smaller one exists."""

from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.evaluate import predict
from forest_encodings.minimum.formula import ForestFormula, estimate_clauses
from forest_encodings.minimum.margin import margin_bound
from forest_encodings.minimum.regions import list_regions
from verifier.checking.findings import CheckResult, check_refutation, require
from verifier.minimum.task import MAX_CERTIFIED_CLAUSES, majority_task, table_task
from verifier.readers.forest_json import read_forest
from verifier.support.text import counted


def check_search(
    folder: Path, manifest: dict[str, Any], arrays: dict[str, Array], result: CheckResult
) -> None:
    n_trees, lower, upper = (manifest[key] for key in ("trees", "lower", "upper"))
    forest = read_forest(manifest["forest"])
    if majority := manifest["majority"]:
        task = majority_task(majority["n"], n_trees, cube=bool(majority["cube"]))
        subject = task.description
    else:
        classes = np.array(manifest["forest"]["classes"])
        task = table_task(arrays["rows"], classes[arrays["labels"]], n_trees)
        subject = f"the {counted(len(task.rows), 'labelled row')} in arrays.npz"
    require(type(lower) is type(upper) is int and lower <= upper, "the bounds are out of order")
    leaves = f"{lower} to " * (lower < upper) + f"{upper} leaves"
    result.claim = f"the smallest forest of {counted(n_trees, 'tree')} for {subject} has {leaves}"
    result.undecided = lower < upper

    problem = task.problem
    shape = forest.n_trees, len(forest.leaves), forest.accepts.n_features
    require(shape == (n_trees, upper, task.rows.shape[1]), "the witness is not of the stated size")
    same_ties = manifest["forest"]["classes"] == list(task.classes)
    wanted = np.array(task.classes)[problem.labels]
    require(
        same_ties and np.array_equal(predict(forest, task.rows), wanted),
        "the witness is wrong on a row",
    )
    result.checked.append(f"the witness of {upper} leaves, on every row")

    if lower <= n_trees:
        result.checked.append("the lower bound: every tree has a leaf")
    elif manifest["method"] == "margin":
        regions = list_regions(problem)
        require(
            regions is not None and margin_bound(problem, regions) >= lower,
            "the margin bound is lower than claimed",
        )
        result.checked.append("the margin bound, computed again")
    elif manifest["method"] == "sat":
        symmetry = bool(manifest["symmetry"])
        size = estimate_clauses(problem, lower - 1, symmetry=symmetry)
        require(size <= MAX_CERTIFIED_CLAUSES, "the formula would be past the size limit")
        formula = ForestFormula(problem, lower - 1, symmetry=symmetry)
        check_refutation(result, folder / "fewer-leaves", formula.circuit)
        result.checked.append(f"no forest has at most {lower - 1} leaves")
        result.assumed += ["symmetry breaking keeps a smallest forest (docs/search.md)"] * symmetry
    else:
        result.asserted.append(f"that no forest has fewer than {lower} leaves")
