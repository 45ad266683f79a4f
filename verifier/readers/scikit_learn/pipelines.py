"""Pipelines: scalers, imputers and column selection, folded into the model behind them."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import feature_selection as selection
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from forest_encodings import floats
from forest_encodings.arrays import Array, Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.forest import Forest, make_forest
from verifier.readers.columns import Column, fold_nodes, narrow
from verifier.readers.limits import check_intact
from verifier.readers.scikit_learn.trees import feature_count, feature_names
from verifier.readers.source import Source, native_first
from verifier.readers.splits import nodes_of

Opener = Callable[[Any], Source]

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_SELECTORS = (
    selection.GenericUnivariateSelect,
    selection.RFE,
    selection.RFECV,
    selection.SelectFdr,
    selection.SelectFpr,
    selection.SelectFromModel,
    selection.SelectFwe,
    selection.SelectKBest,
    selection.SelectPercentile,
    selection.SequentialFeatureSelector,
    selection.VarianceThreshold,
)


def open_pipeline(pipeline: Any, open_step: Opener) -> Source:
    steps = _flattened(pipeline)
    if not steps:
        raise InputError("this Pipeline has no steps; end it with a tree model")
    last = open_step(steps.pop())
    if not steps:
        return last
    read = cache(partial(_fold, steps, last, open_step))
    read("float64")  # refusals come when the model is opened
    dtypes = native_first("float64")
    predict = partial(_predict, steps, last)
    return replace(last, kind=f"Pipeline of {last.kind}", dtypes=dtypes, read=read, predict=predict)


def _flattened(step: Any) -> list[Any]:
    if type(step) is Pipeline:
        return [inner for _, outer in step.steps for inner in _flattened(outer)]
    return [] if step is None or step == "passthrough" else [step]


def _predict(steps: list[Any], last: Source, rows: Floats) -> Array:
    table, names = rows.copy(), feature_names(steps[0])
    if names is not None:  # columns may be chosen by name
        import pandas

        table = pandas.DataFrame(table, columns=list(names))
    with warnings.catch_warnings(action="ignore"):
        for step in steps:
            table = step.transform(table)
    return last.predict(np.asarray(table))


class _Folding:
    """Follows the input columns through the steps, and narrows the inputs to what all accept."""

    def __init__(self, n_features: int, dtype: FloatType, open_step: Opener) -> None:
        self.accepts = Domain.every(n_features, dtype, missing=True, infinite=True)
        self.dtype = dtype
        self.open_step = open_step

    def through_all(self, steps: list[Any], columns: list[Column]) -> list[Column]:
        for step in steps:
            columns = self._through(step, columns)
        return columns

    def _through(self, step: Any, columns: list[Column]) -> list[Column]:
        name = type(step).__name__
        if type(step) is preprocessing.FunctionTransformer and step.func is None:
            if step.validate:
                self._require_finite(columns, missing=False)
            return columns
        if type(step) not in (*_SCALERS, *_SELECTORS, SimpleImputer, ColumnTransformer):
            raise InputError(
                f"the pipeline step {name} is not supported; verify the model behind it on its "
                "own, or see docs/models.md"
            )
        check_intact(_width(step) == len(columns), f"{name} does not fit the step before it")
        if type(step) is ColumnTransformer:
            return self._branches(step, columns)
        if type(step) is SimpleImputer:
            return self._imputed(step, columns)
        if type(step) in _SELECTORS:
            return self._selected(step, columns)
        self._require_finite(columns, missing=True)
        for operation, operands in _scaling(step, self.dtype):
            pairs = zip(columns, np.broadcast_to(operands, len(columns)), strict=True)
            columns = [column.then(operation, operand) for column, operand in pairs]
        return columns

    def _require_finite(self, columns: list[Column], *, missing: bool) -> None:
        finite = Domain.every(len(columns), self.dtype, missing=missing)
        self.accepts = narrow(self.accepts, columns, finite)

    def _branches(self, transformer: Any, columns: list[Column]) -> list[Column]:
        if transformer.transformer_weights:
            raise InputError("ColumnTransformer's transformer_weights are not supported")
        joined = []
        for name, branch, _ in transformer.transformers_:
            given = [columns[index] for index in transformer._transformer_to_input_indices[name]]
            if branch == "drop" or not given:
                continue
            if any(getattr(step, "copy", True) is False for step in _flattened(branch)):
                raise InputError(
                    f"the branch {name!r} has copy=False and may change other branches' input; "
                    "set copy=True"
                )
            joined += self.through_all(_flattened(branch), given)
        return joined

    def _imputed(self, imputer: Any, columns: list[Column]) -> list[Column]:
        match, fills = imputer.missing_values, imputer.statistics_
        numeric = np.dtype(imputer._fit_dtype).kind in "iuf" and isinstance(match, int | float)
        if imputer.add_indicator or not numeric:
            raise InputError(
                "SimpleImputer is supported on numbers only and without add_indicator; "
                "see docs/models.md"
            )
        self._require_finite(columns, missing=bool(np.isnan(match)))
        kept = np.flatnonzero(~np.isnan(fills.astype(float)) | imputer.keep_empty_features)
        # The fill type has changed between versions, so ask for the values that are filled in.
        row = np.full((1, len(columns)), match, self.dtype)
        with warnings.catch_warnings(action="ignore"):
            filled = np.asarray(imputer.transform(row.copy()))[0]
        if filled.dtype != self.dtype:
            raise InputError(
                f"SimpleImputer turns {self.dtype} into {filled.dtype}; fit it on floats"
            )
        pairs = zip(kept, filled, strict=True)
        return [columns[index].imputed(row[0, 0], fill) for index, fill in pairs]

    def _selected(self, selector: Any, columns: list[Column]) -> list[Column]:
        if type(selector) is selection.SelectFromModel:
            ranking = getattr(selector, "estimator_", selector.estimator)
            if not type(ranking).__module__.startswith(("sklearn.linear_model", "sklearn.svm")):
                self.open_step(ranking)  # importances walk the trees in native code
        if not get_tags(selector).input_tags.allow_nan:
            self._require_finite(columns, missing=False)
        return [columns[index] for index in selector.get_support(indices=True)]


def _width(step: Any) -> int:
    if not hasattr(step, "n_features_in_"):
        raise InputError(f"this {type(step).__name__} is not fitted; call fit before saving it")
    return feature_count(step)


def _scaling(scaler: Any, dtype: FloatType) -> list[tuple[np.ufunc, Any]]:
    """A scaler's steps. Only StandardScaler rounds its numbers to the input's type first."""
    steps: list[tuple[np.ufunc, Any]] = []
    bounds = (-1.0, 1.0)
    if type(scaler) is preprocessing.StandardScaler:
        if scaler.with_mean:
            steps.append((np.add, -floats.nearest(scaler.mean_, dtype)))
        if scaler.with_std:
            steps.append((np.divide, floats.nearest(scaler.scale_, dtype)))
    elif type(scaler) is preprocessing.RobustScaler:
        if scaler.with_centering:
            steps.append((np.add, -scaler.center_))
        if scaler.with_scaling:
            steps.append((np.divide, scaler.scale_))
    elif type(scaler) is preprocessing.MinMaxScaler:
        steps, bounds = [(np.multiply, scaler.scale_), (np.add, scaler.min_)], scaler.feature_range
    else:
        steps = [(np.divide, scaler.scale_)]
    if getattr(scaler, "clip", False):
        steps += zip((np.maximum, np.minimum), floats.nearest(bounds, dtype), strict=True)
    return steps


def _fold(steps: list[Any], last: Source, open_step: Opener, dtype: FloatType) -> Forest:
    folding = _Folding(_width(steps[0]), dtype, open_step)
    columns = [Column(index, dtype) for index in range(folding.accepts.n_features)]
    columns = folding.through_all(steps, columns)
    inner = last.read(dtype)
    assert isinstance(inner, Forest)
    check_intact(len(columns) == inner.accepts.n_features, "the model does not fit the last step")
    accepts = narrow(folding.accepts, columns, inner.accepts)
    nodes = fold_nodes(columns, nodes_of(inner))
    return make_forest(nodes, inner.votes, inner.readout, accepts, feature_names(steps[0]))
