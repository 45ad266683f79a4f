"""An XGBoost file, Booster or scikit-learn wrapper, as a Source."""

import copy
import json
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest, make_forest
from forest_encodings.readout import Readout
from verifier.readers.limits import check_intact
from verifier.readers.margins import first_margin, margin_votes
from verifier.readers.saved import SavedXGBoost
from verifier.readers.source import Source, native_first
from verifier.readers.splits import with_range_sent
from verifier.readers.xgboost.document import Boosted, check_saved, parse, read_learner
from verifier.support.extras import release_of, require

_CLASSIFIERS = ("XGBClassifier", "XGBRFClassifier")
_REGRESSORS = ("XGBRegressor", "XGBRFRegressor", "XGBRanker")
_BINARY = ("binary:logistic", "binary:logitraw", "binary:hinge")
_MULTICLASS = ("multi:softprob", "multi:softmax")
_PLAIN_SUMS = (
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:pseudohubererror",
    "reg:absoluteerror",
    "reg:quantileerror",
    "rank:pairwise",
    "rank:ndcg",
    "rank:map",
    "binary:logitraw",
)
_ZERO_LEAF = {
    "id": 0,
    "tree_param": {"num_nodes": "1", "num_feature": "1", "size_leaf_vector": "1"},
    "left_children": [-1],
    "right_children": [-1],
    "parents": [2**31 - 1],
    "split_indices": [0],
    "default_left": [0],
} | {key: [0.0] for key in ("split_conditions", "base_weights", "loss_changes", "sum_hessian")}
# The top class gets exp(0) = 1. Past this gap another gets under 1 - 3 * 2**-24, and two float32
# numbers that far apart stay apart when divided by the same sum.
_SOFTMAX_SLACK = 2.0**-22


def open_xgboost(model: Any) -> Source:
    name = "Booster" if isinstance(model, SavedXGBoost) else type(model).__name__
    if name not in ("Booster", *_CLASSIFIERS, *_REGRESSORS):
        raise InputError(f"{name} is not a supported model; see docs/models.md")
    if name != "Booster" and not hasattr(model, "_Booster"):
        raise InputError(f"this {name} is not fitted; call fit before saving it")
    with warnings.catch_warnings(action="ignore"):
        booster = _own_booster(model if name == "Booster" else model._Booster)
        # Read back from the library, so that every number is the one that it holds.
        boosted = read_learner(parse(bytes(booster.save_raw("ubj"))))
    objective = boosted.learner["objective"]["name"]
    if name == "Booster":
        saved_as = _saved_wrapper(model, boosted)
        classifies = objective in _BINARY + _MULTICLASS and saved_as != "regressor"
        rounds, missing = _best_rounds(boosted) if saved_as else 0, np.nan
        predict = partial(_predict_booster, booster, rounds, objective if classifies else "")
    else:
        classifies, rounds, missing = name in _CLASSIFIERS, _best_rounds(boosted), model.missing
        _check_wrapper(model, boosted, classifies)
        wrapper = copy.copy(model)
        wrapper._Booster = booster
        predict = partial(_predict_wrapper, wrapper)
    readout = replace(_readout(boosted, objective, classifies), labelled=name != "Booster")
    forest = _forest(boosted, readout, rounds, np.nan if missing is None else float(missing))
    kind = "XGBoost Booster" if name == "Booster" else name
    return Source(kind, native_first("float32"), forest.before_cast, predict)


def _own_booster(given: Any) -> Any:
    """A copy that runs on one thread of the processor, whatever the user's settings."""
    booster = require("xgboost", "xgboost").Booster()
    if not isinstance(given, SavedXGBoost):
        try:
            booster.load_model(given.save_raw("ubj"))
        except ValueError as error:
            raise InputError("this Booster holds no model; train it first") from error
    else:
        check_saved(given.data)
        if given.pickled:
            booster = object.__new__(type(booster))
            booster.__setstate__({"handle": bytearray(given.data)})
        else:
            booster.load_model(bytearray(given.data))
    booster.set_param({"nthread": 1, "device": "cpu"})
    return booster


def _saved_wrapper(model: Any, boosted: Boosted) -> str:
    """The kind of wrapper whose `save_model` wrote this file, if one did."""
    note = boosted.learner["attributes"].get("scikit_learn")
    if note is None or not isinstance(model, SavedXGBoost) or model.pickled:
        return ""
    return str(json.loads(note).get("_estimator_type", "model"))


def _best_rounds(boosted: Boosted) -> int:
    """The rounds that a wrapper uses after early stopping, or 0 for all."""
    rounds = int(boosted.learner["attributes"].get("best_iteration", -1)) + 1
    check_intact(0 <= rounds < len(boosted.round_start), "best_iteration is past the last round")
    return rounds


def _check_wrapper(wrapper: Any, boosted: Boosted, classifies: bool) -> None:
    check_intact(wrapper.booster != "gblinear", "the wrapper's booster is not the model's")
    if not classifies:
        return
    objective = boosted.learner["objective"]["name"]
    if objective == "multi:softprob" and wrapper.n_classes_ == 2:
        raise InputError(
            "with multi:softprob and two classes, predict returns a matrix and no label; "
            "use binary:logistic, or pass the Booster"
        )
    agrees = (wrapper.objective == "multi:softmax") == (objective == "multi:softmax")
    check_intact(agrees, "the wrapper's objective is not the model's")


def _readout(boosted: Boosted, objective: str, classifies: bool) -> Readout:
    known = (*_BINARY, *_MULTICLASS, "reg:logistic", *_PLAIN_SUMS) if classifies else _PLAIN_SUMS
    if objective not in known:
        raise InputError(
            f"the objective {objective} does not predict a sum of leaves, so it is not supported; "
            "see docs/models.md"
        )
    check_intact((boosted.n_scores > 1) == (objective in _MULTICLASS), "the classes are missing")
    # The base margin and the sigmoid depend on the C library's logf and expf, so XGBoost is asked.
    transform = partial(_without_trees(boosted).inplace_predict, np.zeros((1, boosted.n_features)))
    start = np.ravel(transform(predict_type="margin")).astype(np.float64)
    readout = partial(Readout, start, np.zeros(len(start)), dtype="float32")
    if not classifies:
        return readout(None)
    if objective == "multi:softprob":
        return readout(np.arange(len(start)), slack=_SOFTMAX_SLACK, squash="XGBoost's softmax")
    if objective == "multi:softmax":
        return readout(np.arange(len(start)))

    def wins(margins: Floats) -> Bools:
        return np.asarray(transform(base_margin=margins.astype(np.float32)) > 0.5)

    return readout(np.arange(2), cut=first_margin(wins, 1.0, "float32"))


def _without_trees(boosted: Boosted) -> Any:
    """The model with one leaf of 0 for its trees. With none it would count as unfitted."""
    model = {
        "gbtree_model_param": {"num_trees": "1", "num_parallel_tree": "1"},
        "trees": [_ZERO_LEAF],
        "tree_info": [0],
        "iteration_indptr": [0, 1],
    }
    learner = {key: boosted.learner[key] for key in ("learner_model_param", "objective")}
    learner |= {"attributes": {}, "gradient_booster": {"name": "gbtree", "model": model}}
    library = require("xgboost", "xgboost")
    version = [*release_of(library), 0]
    document = json.dumps({"learner": learner, "version": version})
    booster = library.Booster(model_file=bytearray(document.encode()))
    booster.set_param({"nthread": 1})
    return booster


def _forest(boosted: Boosted, readout: Readout, rounds: int, missing: float) -> Forest:
    nodes, value = boosted.nodes, boosted.value
    if boosted.weights is not None:
        # Until 3.3 merged it into gbtree, dart predicts each tree from the base and takes it off.
        separate = boosted.learner["gradient_booster"]["name"] == "dart"
        base = readout.start[boosted.score].astype(np.float32) * separate
        weights = boosted.weights[boosted.tree].astype(np.float32)
        with np.errstate(all="ignore"):
            value = ((value.astype(np.float32) + base) - base) * weights
    if not np.isnan(missing):
        placeholder, every = floats.nearest(missing, "float32"), np.ones(len(value), bool)
        nodes = with_range_sent(nodes, every, (placeholder,) * 2, nodes.nan_left, "float32")
    if rounds:
        nodes = nodes._replace(roots=nodes.roots[: boosted.round_start[rounds]])
    accepts = Domain.every(boosted.n_features, "float32", missing=True, infinite=True)
    names = tuple(boosted.learner.get("feature_names", ())) or None
    return make_forest(nodes, margin_votes(nodes, boosted.score, value), readout, accepts, names)


def _predict_wrapper(wrapper: Any, rows: Floats) -> Array:
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(wrapper.predict(rows, validate_features=False))


def _predict_booster(booster: Any, rounds: int, objective: str, rows: Floats) -> Array:
    """A Booster gives no labels, so they are taken as XGBClassifier takes them."""
    outputs = booster.inplace_predict(rows, iteration_range=(0, rounds), validate_features=False)
    if objective == "multi:softprob":
        return np.asarray(outputs.argmax(axis=1))
    if objective == "multi:softmax":
        return np.asarray(outputs, np.int64)
    return np.asarray(outputs > 0.5, np.int64) if objective else np.asarray(outputs)
