"""A LightGBM file, Booster or scikit-learn wrapper, as a Source."""

import copy
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from forest_encodings.arrays import Array, Bools, Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest, make_forest
from forest_encodings.readout import Readout
from verifier.readers.lightgbm.text import Boosted, parse, read_nodes
from verifier.readers.limits import check_intact
from verifier.readers.margins import first_margin, margin_votes
from verifier.readers.saved import SavedLightGBM
from verifier.readers.source import Source, native_first
from verifier.support.extras import require

_WRAPPERS = ("LGBMClassifier", "LGBMRegressor", "LGBMRanker")
_PLAIN_SUMS = (
    "regression",
    "regression_l1",
    "huber",
    "fair",
    "quantile",
    "mape",
    "lambdarank",
    "rank_xendcg",
    "custom",
)
_SIGMOID = r"sigmoid:(?P<steepness>[0-9][0-9.e+-]*)"
_CLASSIFYING = {
    "binary": re.compile(rf"binary {_SIGMOID}"),
    "cross_entropy": re.compile("cross_entropy"),
    "multiclass": re.compile(r"multiclass num_class:(?P<classes>[0-9]+)"),
    "multiclassova": re.compile(rf"multiclassova num_class:(?P<classes>[0-9]+) {_SIGMOID}"),
}
# The top class gets exp(0) = 1. Past this gap another gets under 1 - 3 * 2**-53, and two float64
# numbers that far apart stay apart when divided by the same sum.
_SOFTMAX_SLACK = 2.0**-51
# A wider tie would hide real differences.
_MAX_ONE_VS_ALL_SLACK = 1e-4


def open_lightgbm(model: Any) -> Source:
    name = "Booster" if isinstance(model, SavedLightGBM) else type(model).__name__
    if name not in ("Booster", *_WRAPPERS):
        raise InputError(f"{name} is not a supported model; see docs/models.md")
    given = model if name == "Booster" else model._Booster
    if given is None:
        raise InputError(f"this {name} is not fitted; call fit before saving it")
    if isinstance(given, SavedLightGBM):
        boosted = parse(given.text, given.best_iteration)
        booster = cache(partial(_load, boosted))
    else:
        boosted, booster = parse(given.model_to_string()), cache(lambda: given)
    family = boosted.header.get("objective", "custom").partition(" ")[0]
    if name == "Booster":
        classifies = family in _CLASSIFYING
        classes = np.arange(max(boosted.n_scores, 2)) if classifies else None
        predict = partial(_predict_booster, booster, classifies)
    else:
        classes = _wrapper_classes(model, boosted) if name == "LGBMClassifier" else None
        if str(model.get_params().get("pred_early_stop")).lower() in ("true", "+", "1"):
            raise InputError("pred_early_stop skips trees by the margin so far; turn it off")
        predict = partial(_predict_wrapper, model, booster)
    forest = _forest(boosted, classes, labelled=name != "Booster")
    forest = replace(forest, readout=_with_objective(forest, boosted, family))
    kind = "LightGBM Booster" if name == "Booster" else name
    return Source(kind, native_first("float64"), forest.before_cast, predict)


def _load(boosted: Boosted) -> Any:
    return require("lightgbm", "lightgbm").Booster(model_str=boosted.text())


def _wrapper_classes(wrapper: Any, boosted: Boosted) -> Array:
    if callable(wrapper._objective):
        raise InputError(
            "with a custom objective, LGBMClassifier predicts no labels; use a named one"
        )
    classes = np.asarray(wrapper._le.classes_)
    if len(classes) == 1:
        raise InputError("this boosted model saw only one class; train it on two or more")
    check_intact(
        classes.shape == (max(boosted.n_scores, 2),), "the scores do not match the classes"
    )
    return classes


def _forest(boosted: Boosted, classes: Array | None, *, labelled: bool) -> Forest:
    nodes, tree, value = read_nodes(boosted.trees)
    zeros = np.zeros(boosted.n_scores)
    rounds = len(boosted.trees) // boosted.n_scores
    divisor = float(rounds) if "average_output" in boosted.header else 1.0
    readout = Readout(zeros, zeros, classes, divisor=divisor, labelled=labelled)
    accepts = Domain.every(boosted.n_features, "float64", missing=True, infinite=True)
    names = tuple(boosted.header["feature_names"].split(" "))
    check_intact(len(names) == boosted.n_features, "the feature names are cut short")
    named = names != tuple(f"Column_{index}" for index in range(len(names)))
    votes = margin_votes(nodes, tree % boosted.n_scores, value)
    return make_forest(nodes, votes, readout, accepts, names if named else None)


def _with_objective(forest: Forest, boosted: Boosted, family: str) -> Readout:
    readout, objective = forest.readout, boosted.header.get("objective", "custom")
    if readout.classes is None:
        if objective not in _PLAIN_SUMS or boosted.n_scores > 1:
            raise InputError(
                f"the objective {objective!r} does not predict one sum of leaves, so it is not "
                "supported for regression; see docs/models.md"
            )
        return readout
    if family not in _CLASSIFYING:
        raise InputError(f"the objective {objective!r} gives no class probabilities; use binary")
    found = _CLASSIFYING[family].fullmatch(objective)
    settings = found.groupdict() if found else {}
    steepness = float(settings.get("steepness", 1))
    fits = int(settings.get("classes", 1)) == boosted.n_scores and 1e-30 < steepness < 1e30
    many = family.startswith("multiclass")
    check_intact(found and fits and many == (boosted.n_scores > 1), "the objective is garbled")
    if family == "multiclass":
        return replace(readout, slack=_SOFTMAX_SLACK, squash="LightGBM's softmax")
    if family == "multiclassova":
        slack = _one_vs_all_slack(forest, steepness)
        return replace(readout, slack=slack, squash=f"LightGBM's sigmoids of steepness {steepness}")

    def wins(margins: Floats) -> Bools:
        share = 1 / (1 + math.exp(-steepness * margins[0]))  # the C library's exp, as in LightGBM
        return np.array([share > 1 - share])

    return replace(readout, cut=first_margin(wins, 1 / steepness, "float64"))


def _one_vs_all_slack(forest: Forest, steepness: float) -> float:
    """Sigmoids flatten, so the margins that round to one probability widen as they grow.

    For z = steepness * margin, a gap of g < 1 above z changes 1 + exp(-z) by a share of at least
    g / (2 + 2 exp(z)). Rounding z, exp, the sum and the quotient moves each side by a share under
    (|z| + 4) * 2**-53. The runner-up's z is at most the second largest that any class can reach.
    """
    votes, readout = forest.votes, forest.readout
    tree = forest.tree_of(np.repeat(np.arange(forest.n_nodes), np.diff(votes.start)))
    highest, lowest = np.zeros((2, forest.n_trees))
    np.maximum.at(highest, tree, votes.value * steepness / readout.divisor)
    np.minimum.at(lowest, tree, votes.value * steepness / readout.divisor)
    top = np.sort(highest.reshape(-1, readout.n_scores).sum(axis=0))[-2]
    bottom = lowest.reshape(-1, readout.n_scores).sum(axis=0).max()
    gap = 2.0**-51 * (max(top, -bottom) + 5) * (1 + math.exp(min(top, 700)))
    if gap > _MAX_ONE_VS_ALL_SLACK or bottom < -700:
        raise InputError(
            "this multiclassova model's margins can grow until two sigmoids round to the same "
            "number; use the multiclass objective"
        )
    return float(gap / steepness)


def _predict_wrapper(wrapper: Any, booster: Callable[[], Any], rows: Floats) -> Array:
    wrapper = copy.copy(wrapper)
    wrapper._Booster = booster()
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(wrapper.predict(rows, num_threads=1, verbosity=-1))


def _predict_booster(booster: Callable[[], Any], classifies: bool, rows: Floats) -> Array:
    """A Booster gives no labels, so they are taken as LGBMClassifier takes them."""
    outputs = np.asarray(booster().predict(rows, num_threads=1, verbosity=-1))
    if not classifies:
        return outputs
    return np.asarray(
        outputs.argmax(axis=1) if outputs.ndim > 1 else outputs > 1 - outputs, np.int64
    )
