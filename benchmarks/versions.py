"""What tests and benchmarks need in order to run with each supported scikit-learn."""

from sklearn import linear_model, tree

TREES_TAKE_CATEGORIES = "categorical_features" in tree.DecisionTreeClassifier().get_params()

# skl2onnx 1.20 imports two models that scikit-learn 1.10 no longer has.
for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):
    vars(linear_model).setdefault(name, type(name, (), {}))

from skl2onnx import to_onnx  # noqa: E402

__all__ = ["TREES_TAKE_CATEGORIES", "to_onnx"]
