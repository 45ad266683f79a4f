"""scikit-learn estimators."""

from typing import Any

from sklearn import ensemble, tree

from forest_encodings.errors import InputError
from verifier.readers.scikit_learn.averaging import open_averaging
from verifier.readers.source import Source

# Exact types only: a subclass may predict differently.
_AVERAGING = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


def open_estimator(estimator: Any, *, hard: bool) -> Source:
    name = type(estimator).__name__
    if type(estimator) not in _AVERAGING:
        raise InputError(f"{name} is not a supported model; see docs/models.md")
    if not hasattr(estimator, "n_outputs_"):
        raise InputError(f"this {name} is not fitted; call fit before saving it")
    if estimator.n_outputs_ != 1:
        raise InputError(f"this {name} has several outputs; train one model per output")
    return open_averaging(estimator, hard=hard)
