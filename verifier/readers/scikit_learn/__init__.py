"""scikit-learn estimators. Each family's module is imported only when it is needed."""

from collections.abc import Callable
from typing import Any

from forest_encodings.errors import InputError
from verifier.readers.source import Source

_AVERAGING = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "Bagging")
_BOOSTING = ("AdaBoost", "GradientBoosting", "HistGradientBoosting")
_FITTED = ("tree_", "estimators_", "_predictors")
#: These predict with the model in one attribute.
_WRAPPERS = {"FrozenEstimator": "estimator"} | dict.fromkeys(
    ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"),
    "best_estimator_",
)


def open_estimator(estimator: Any, open_step: Callable[[Any], Source], *, hard: bool) -> Source:
    """`open_step` opens the model inside a pipeline or search, whatever its library."""
    name = type(estimator).__name__
    if name == "Pipeline":
        from verifier.readers.scikit_learn.pipelines import open_pipeline

        return open_pipeline(estimator, open_step)
    if name in _WRAPPERS:
        if not hasattr(estimator, _WRAPPERS[name]):
            raise InputError(f"this {name} holds no fitted model; fit it with refit=True")
        return open_step(getattr(estimator, _WRAPPERS[name]))
    if name == "AdaBoostRegressor":
        raise InputError(
            "AdaBoostRegressor predicts a weighted median, not a sum of leaves; it is not supported"
        )
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    if family not in _AVERAGING + _BOOSTING:
        raise InputError(f"{name} is not a supported model; see docs/models.md")
    if not any(hasattr(estimator, attribute) for attribute in _FITTED):
        raise InputError(f"this {name} is not fitted; call fit before saving it")
    if family in _AVERAGING:
        from verifier.readers.scikit_learn.averaging import open_averaging

        return open_averaging(estimator, hard=hard)
    if family == "HistGradientBoosting":
        from verifier.readers.scikit_learn.histogram import open_histogram_boosting

        return open_histogram_boosting(estimator)
    from verifier.readers.scikit_learn.boosting import open_adaboost, open_gradient_boosting

    return (open_adaboost if family == "AdaBoost" else open_gradient_boosting)(estimator)
