"""Differential cases through the readers: real models and files, judged by their libraries."""

import itertools
import pickle
import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import onnxmltools
import onnxruntime
import skops.io
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from threadpoolctl import ThreadpoolController
from xgboost import XGBClassifier

from small_models import World
from verifier import convert, verify
from versions import TREES_TAKE_CATEGORIES, to_onnx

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
    return model.predict(rows) if hasattr(model, "predict") else np.ravel(_run(model, rows)[0])


def _run(model, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"X": rows})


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
        if result.verdict == "unknown" and not differ.any() and _tied_alone(first, second, rows):
            return result.verdict
        return _judged(result, rows, differ)


def _tied_alone(model, export, rows):
    """Whether the export has a tie, which threads may break, where the model has none."""
    if hasattr(export, "predict"):
        return False
    theirs = [
        sorted(row.values()) if isinstance(row, dict) else np.sort(row)
        for row in _run(export, rows)[1]
    ]
    leads = [np.diff(table)[:, -1] for table in (np.sort(model.predict_proba(rows)), theirs)]
    return np.any((leads[0] > 1e-5) & (leads[1] < 1e-6))


def _judged(result, rows, differ):
    if differ.any():
        assert result.verdict == "different", str(result)
        found = result.counterexample.input
        assert any(np.array_equal(found, row, equal_nan=True) for row in rows[differ])
    else:
        assert result.verdict in ("equivalent", "equivalent_up_to_ties"), str(result)
    return result.verdict


# These all take NaN, and some take the second feature as a category.
TAKING_NAN = [
    *FAMILIES[:4],
    *FAMILIES[5:],
    lambda n: make_pipeline(
        SimpleImputer(), MinMaxScaler(), ensemble.AdaBoostClassifier(n_estimators=n, random_state=n)
    ),
    lambda n: FAMILIES[5](n).set_params(categorical_features=[1]),
    lambda n: FAMILIES[7](n).set_params(feature_types=["q", "c"], enable_categorical=True),
    lambda n: FAMILIES[7](n).set_params(missing=2.0),
    lambda n: FAMILIES[8](n).set_params(categorical_column=[1], min_data_per_group=1, cat_smooth=0),
    lambda n: FAMILIES[8](n).set_params(zero_as_missing=True),
]
if TREES_TAKE_CATEGORIES:
    TAKING_NAN += [
        lambda n: FAMILIES[2](n).set_params(categorical_features=[1]),
        lambda n: ensemble.BaggingClassifier(
            ExtraTreeClassifier(categorical_features=[1]), n, random_state=n
        ),
    ]


def _saved(model, path, random):
    """In a random one of the formats that keep this model whole."""
    formats = ["joblib", "gz", "pkl"]
    if isinstance(model, XGBClassifier):
        formats += ["json", "ubj"] * 2 * bool(np.isnan(model.missing))
    elif isinstance(model, LGBMClassifier):
        formats += ["txt"] * 3
    elif not isinstance(model, ensemble.HistGradientBoostingClassifier):
        formats += ["skops"]
    path = path.with_suffix(f".{random.choice(formats)}")
    match path.suffix:
        case ".json" | ".ubj":
            model.save_model(path)
        case ".txt":
            model.booster_.save_model(path)
        case ".skops":
            skops.io.dump(model, path)
        case ".pkl":
            path.write_bytes(pickle.dumps(model))
        case _:
            joblib.dump(model, path)
    return path


def saved_models(engine, seed):
    """A file against another model's, or against its saved network, on whole numbers and NaN."""
    random = np.random.default_rng(seed)
    axis = [*range(-1, 6), np.nan]
    rows = np.array(list(itertools.product(axis, axis)), np.float32)
    sample = random.choice([*range(5), np.nan], (40, 2)).astype(np.float32)
    labels = np.arange(len(sample)) % random.integers(2, 4)
    family, size = TAKING_NAN[random.integers(len(TAKING_NAN))], int(random.integers(1, 5))
    bounds = {"*": {"min": -1, "max": 5, "integer": True, "missing": True}}
    with (
        warnings.catch_warnings(action="ignore"),
        _THREADS.limit(limits=1),
        tempfile.TemporaryDirectory() as folder,
    ):
        first = family(size).fit(sample, labels)
        sample[random.integers(len(sample))] = random.integers(5, size=2)
        second = family(size + random.integers(2)).fit(sample, labels)
        paths = [
            _saved(m, Path(folder) / name, random) for name, m in (("a", first), ("b", second))
        ]
        if random.random() < 0.4:
            options = {"activation": random.choice(["heaviside", "relu"]).item(), "missing": True}
            output = Path(folder) / random.choice(["net.npz", "net.onnx"])
            second, paths[1] = first, convert(paths[0], output, dtype="float32", **options).path
        result = verify(*paths, bounds=bounds, dtype="float32", engine=engine)
        return _judged(result, rows, first.predict(rows) != second.predict(rows))
