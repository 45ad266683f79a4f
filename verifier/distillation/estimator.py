"""Distillation as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from forest_encodings.arrays import Array, Floats
from verifier.distillation.api import distill
from verifier.distillation.fitting import Method
from verifier.tables.cells import positions_of


class DistilledTreeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains a teacher, then predicts with one tree that imitates it.

    `teacher` is any classifier that `distill` reads, by default a random forest. Wrap one that is
    already trained in `FrozenEstimator`. The other parameters are those of `distill`.

    After `fit`, `teacher_` is the teacher and `estimator_` is the `DecisionTreeClassifier`.
    """

    def __init__(
        self,
        teacher: Any = None,
        *,
        method: Method = "auto",
        max_nodes: int | None = None,
        samples: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.teacher = teacher
        self.method = method
        self.max_nodes = max_nodes
        self.samples = samples
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        rows, y = validate_data(self, X, y, ensure_all_finite=self._finite_rule())
        check_classification_targets(y)
        if hasattr(self, "feature_names_in_"):
            rows = pd.DataFrame(rows, columns=self.feature_names_in_)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        if isinstance(self.teacher, FrozenEstimator):
            self.teacher_ = self.teacher.estimator
        else:
            teacher = RandomForestClassifier() if self.teacher is None else clone(self.teacher)
            parameters = teacher.get_params().items()
            unseeded = [k for k, v in parameters if k.endswith("random_state") and v is None]
            self.teacher_ = teacher.set_params(**dict.fromkeys(unseeded, seed)).fit(rows, y)
        options: dict[str, Any] = {"max_nodes": self.max_nodes, "samples": self.samples}
        self.estimator_ = distill(
            self.teacher_,
            rows,
            method=self.method,
            holdout=0,
            prove_leaves=False,
            seed=seed,
            **options,
        ).tree
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict(rows))

    def predict_proba(self, X: Any) -> Floats:
        """The shares of the teacher's labels among the rows that made each leaf."""
        rows = self._rows(X)
        return np.asarray(self.estimator_.predict_proba(rows))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        teacher = RandomForestClassifier() if self.teacher is None else self.teacher
        tags.input_tags.allow_nan = get_tags(teacher).input_tags.allow_nan
        return tags

    def _finite_rule(self) -> str | bool:
        return "allow-nan" if get_tags(self).input_tags.allow_nan else True

    def _rows(self, X: Any) -> Any:
        """Checked, and with the columns that the tree expects."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, ensure_all_finite=self._finite_rule())
        names = getattr(self.estimator_, "feature_names_in_", None)
        if names is None:
            return rows
        if hasattr(self, "feature_names_in_"):  # a frozen teacher may have another order
            rows = rows[:, positions_of(names, self.feature_names_in_.tolist(), "X")]
        return pd.DataFrame(rows, columns=names)
