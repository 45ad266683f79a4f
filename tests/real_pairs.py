"""A differential case through the readers: real models and exports, judged by their libraries."""

import warnings

import numpy as np
import onnxmltools
import onnxruntime
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import ThreadpoolController
from xgboost import XGBClassifier

from small_models import World
from verifier import verify

_THREADS = ThreadpoolController()
FAMILIES = [
    lambda n: DecisionTreeClassifier(max_depth=n, random_state=n),
    lambda n: ensemble.RandomForestClassifier(n, random_state=n),
    lambda n: ensemble.ExtraTreesClassifier(n, max_depth=3, random_state=n),
    lambda n: ensemble.BaggingClassifier(n_estimators=n, random_state=n),
    lambda n: ensemble.GradientBoostingClassifier(
        n_estimators=n, learning_rate=0.7, random_state=n
    ),
    lambda n: ensemble.HistGradientBoostingClassifier(
        max_iter=n, min_samples_leaf=2, learning_rate=0.7
    ),
    lambda n: make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(n, random_state=n)),
    lambda n: XGBClassifier(n_estimators=n, min_child_weight=0, n_jobs=1),
    lambda n: LGBMClassifier(
        n_estimators=n, min_child_samples=2, learning_rate=0.7, n_jobs=1, verbose=-1
    ),
]


def _export(model, rows):
    types = [("X", FloatTensorType([None, rows.shape[1]]))]
    if isinstance(model, XGBClassifier):
        return onnxmltools.convert_xgboost(model, initial_types=types)
    if isinstance(model, LGBMClassifier):
        return onnxmltools.convert_lightgbm(model, initial_types=types)
    return to_onnx(model, rows[:1])


def _labels(model, rows):
    if hasattr(model, "predict"):
        return model.predict(rows)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.ravel(session.run(None, {"X": rows})[0])


def real_libraries(engine, seed):
    # The libraries split only between floats that are some way apart.
    world = World(
        seed, dtype="float32", missing=False, n_features=2, width=6, anchors=[2.0**24, -3e5, 1e9]
    )
    random, rows = world.random, world.rows.astype(np.float32)
    sample = rows[random.integers(len(rows), size=40)]
    labels = np.arange(len(sample)) % random.integers(2, 4)

    def trained():
        return FAMILIES[random.integers(len(FAMILIES))](int(random.integers(1, 5))).fit(
            sample, labels
        )

    with warnings.catch_warnings(action="ignore"), _THREADS.limit(limits=1):
        first = trained()
        second = trained() if random.random() < 0.25 else _export(first, rows)
        result = verify(first, second, bounds=world.bounds, dtype="float32", engine=engine)
        differ = _labels(first, rows) != _labels(second, rows)
    if differ.any():
        assert result.verdict == "different", str(result)
        assert list(result.counterexample.input) in rows[differ].tolist()
    else:
        assert result.verdict in ("equivalent", "equivalent_up_to_ties"), str(result)
    return result.verdict
