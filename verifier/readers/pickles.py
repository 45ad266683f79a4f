"""joblib, pickle and skops files, opened without running their code.

A pickle can call any function that it names, so only the names below resolve. Each builds plain
data from its arguments.
"""

import io
import math
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import IO, Any, BinaryIO, ClassVar

import numpy as np
from joblib.numpy_pickle import NumpyArrayWrapper, NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap

from forest_encodings.errors import InputError
from verifier.readers.limits import check_intact
from verifier.readers.saved import SavedLightGBM, SavedXGBoost
from verifier.support.extras import require
from verifier.support.files import check_bytes
from verifier.support.text import printable

_LOSSES = (
    "AbsoluteError ExponentialLoss HalfBinomialLoss HalfGammaLoss HalfMultinomialLoss "
    "HalfPoissonLoss HalfSquaredError HuberLoss PinballLoss"
)
_COMPILED_LOSSES = " ".join(f"Cy{loss} __pyx_unpickle_Cy{loss}" for loss in _LOSSES.split())
_HISTOGRAM = "sklearn.ensemble._hist_gradient_boosting"
_ALLOWED = {
    "_codecs": "encode",
    "_loss": _COMPILED_LOSSES,
    "builtins": "bool bytearray bytes dict float frozenset int list object set slice str tuple",
    "collections": "OrderedDict defaultdict",
    "functools": "partial",
    "lightgbm.sklearn": "LGBMClassifier LGBMRanker LGBMRegressor",
    "numpy": "dtype float32 float64 floating int32 int64 integer ndarray number",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "numpy.random._mt19937": "MT19937",
    "numpy.random._pcg64": "PCG64",
    "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
    "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    "pandas": "Index StringDtype",
    "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
    "pandas.arrays": "StringArray",
    "pandas.core.indexes.base": "Index _new_Index",
    "sklearn._loss._loss": _COMPILED_LOSSES,
    "sklearn._loss.link": "HalfLogitLink IdentityLink Interval LogLink LogitLink MultinomialLogit",
    "sklearn._loss.loss": _LOSSES,
    "sklearn.compose._column_transformer": "ColumnTransformer make_column_selector",
    "sklearn.dummy": "DummyClassifier DummyRegressor",
    "sklearn.ensemble._bagging": "BaggingClassifier BaggingRegressor",
    "sklearn.ensemble._forest": "ExtraTreesClassifier ExtraTreesRegressor "
    "RandomForestClassifier RandomForestRegressor",
    "sklearn.ensemble._gb": "GradientBoostingClassifier GradientBoostingRegressor",
    f"{_HISTOGRAM}.binning": "_BinMapper",
    f"{_HISTOGRAM}.gradient_boosting": "HistGradientBoostingClassifier "
    "HistGradientBoostingRegressor",
    f"{_HISTOGRAM}.predictor": "TreePredictor",
    "sklearn.ensemble._weight_boosting": "AdaBoostClassifier AdaBoostRegressor",
    "sklearn.feature_selection._from_model": "SelectFromModel",
    "sklearn.feature_selection._rfe": "RFE RFECV",
    "sklearn.feature_selection._sequential": "SequentialFeatureSelector",
    "sklearn.feature_selection._univariate_selection": "GenericUnivariateSelect SelectFdr "
    "SelectFpr SelectFwe SelectKBest SelectPercentile",
    "sklearn.feature_selection._variance_threshold": "VarianceThreshold",
    "sklearn.frozen._frozen": "FrozenEstimator",
    "sklearn.impute._base": "SimpleImputer",
    "sklearn.model_selection._search": "GridSearchCV RandomizedSearchCV",
    "sklearn.model_selection._search_successive_halving": "HalvingGridSearchCV "
    "HalvingRandomSearchCV",
    "sklearn.pipeline": "Pipeline",
    "sklearn.preprocessing._data": "MaxAbsScaler MinMaxScaler RobustScaler StandardScaler",
    "sklearn.preprocessing._encoders": "OrdinalEncoder",
    "sklearn.preprocessing._function_transformer": "FunctionTransformer",
    "sklearn.preprocessing._label": "LabelEncoder",
    "sklearn.tree._classes": "DecisionTreeClassifier DecisionTreeRegressor "
    "ExtraTreeClassifier ExtraTreeRegressor",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils.validation": "check_array",
    "xgboost.sklearn": "XGBClassifier XGBRFClassifier XGBRFRegressor XGBRanker XGBRegressor",
}
# Needed only in training. A pickle gets `_Unused` in their place.
_TRAINING_ONLY = {
    "builtins": "range",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score f1_score log_loss",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score",
    "sklearn.metrics._scorer": "_PassthroughScorer _Scorer",
    "xgboost.callback": "EarlyStopping EvaluationMonitor",
    "xgboost.collective": "communicator_print",
}
# Likewise, by the start of the name, what a parameter search keeps of its splits, scores and
# distributions, and `getattr`, with which a bound method is saved. skops cannot leave these out.
_SKIPPED = (
    "builtins.getattr",
    "numpy.ma.",
    "numpy.vectorize",
    "scipy.stats.",
    "sklearn.metrics.",
    "sklearn.model_selection._split.",
)
_BOOSTERS = {
    ("xgboost.core", "Booster"): SavedXGBoost,
    ("lightgbm.basic", "Booster"): SavedLightGBM,
}
_ALIGNED_RECORD = 0x80
_SAVED_BY = re.compile(rb"_sklearn_version.{0,300}?(\d{1,3}\.\d{1,3}\.\d{1,3})", re.DOTALL)
_RENAMED = {
    "__builtin__": "builtins",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}


def load_pickle(path: Path) -> Any:
    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),  # version notices; readings are checked anyway
        _validate_fileobject_and_memmap(file, str(path)) as (decompressed, _),
    ):
        if decompressed is file and not file.peek(1).startswith(pickle.PROTO):
            raise InputError(
                "this is no joblib, skops, ONNX, XGBoost or LightGBM file; name a model"
            )
        stream = file if decompressed is file else _unpacked(decompressed)
        with _blaming_version(stream):
            return _AllowListUnpickler(str(path), stream, ensure_native_byte_order=True).load()


@contextmanager
def _blaming_version(stream: IO[bytes]) -> Iterator[None]:
    """scikit-learn cannot load all that its other versions saved, and fails without saying so."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        stream.seek(0)
        found, installed = _SAVED_BY.search(stream.read()), metadata.version("scikit-learn")
        if not found or found[1].decode() == installed:
            raise
        saved = found[1].decode()
        raise InputError(
            f"it was saved by scikit-learn {saved}, and {installed} cannot load it; "
            f"run pip install scikit-learn=={saved}, or train it again"
        ) from error


def _unpacked(decompressed: BinaryIO) -> BinaryIO:
    stream = io.BytesIO()
    while stream.write(decompressed.read(2**20)):
        check_bytes(stream.tell())
    stream.seek(0)
    return stream


def load_skops(path: Path) -> Any:
    skops = require("skops.io", "skops")
    names = skops.get_untrusted_types(file=path)
    for module, name in (dotted.rsplit(".", 1) for dotted in names):
        if (module, name) in _BOOSTERS:
            raise InputError("skops would load its Booster unchecked; use joblib or save_model")
        if not _lists(_TRAINING_ONLY, module, name):
            _check_allowed(module, name)
    with (
        warnings.catch_warnings(action="ignore"),
        zipfile.ZipFile(path) as archive,
        _blaming_version(archive.open("schema.json")),
    ):
        return skops.load(path, trusted=names)


class _Unused:
    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class _AllowListUnpickler(NumpyUnpickler):  # type: ignore[misc]
    dispatch: ClassVar[dict[int, Any]] = NumpyUnpickler.dispatch.copy()

    def find_class(self, module: str, name: str) -> Any:
        module = _RENAMED.get(module, module)
        if (module, name) in _BOOSTERS:
            return _BOOSTERS[module, name]
        if (module, name) == ("joblib.numpy_pickle", "NumpyArrayWrapper"):
            return _ArrayWrapper
        # Called directly, ndarray would read any bytes as pointers. Pickles only need a blank one.
        if (module, name) == ("numpy", "ndarray"):
            return _Unused
        if (module, name) == ("numpy._core.multiarray", "_reconstruct"):
            return lambda *_: np.empty(0)
        if _lists(_TRAINING_ONLY, module, name) or f"{module}.{name}".startswith(_SKIPPED):
            return _Unused
        _check_allowed(module, name)
        library = module.partition(".")[0]
        if library in ("xgboost", "lightgbm"):
            require(library, library)
        return super().find_class(module, name)

    def load_build(self) -> None:
        target, state = self.stack[-2:]
        if isinstance(target, np.dtype):
            self.stack[-1] = _checked_dtype_state(target, state)
        elif isinstance(target, np.ndarray) and isinstance(state[-1], list):
            check_intact(len(state[-1]) == math.prod(state[-4]), "an array is cut short")
        elif isinstance(target, type | FunctionType):
            raise InputError(
                "it would change a class or function of a library, so it was not loaded"
            )
        super().load_build()

    dispatch[pickle.BUILD[0]] = load_build


class _ArrayWrapper(NumpyArrayWrapper):  # type: ignore[misc]
    def read_array(self, unpickler: Any, ensure_native_byte_order: bool) -> Any:
        check_intact(isinstance(self.dtype, np.dtype), "an array has no type")
        if not self.dtype.hasobject:
            return super().read_array(unpickler, ensure_native_byte_order)
        # An array of objects is a pickle of its own, and needs the same checks.
        return _AllowListUnpickler(unpickler.filename, unpickler.file_handle, True).load()


def _checked_dtype_state(blank: np.dtype[Any], state: Any) -> Any:
    """numpy trusts a pickled type's fields and flags, so they go through its constructor first."""
    _, order, subarray, names, fields, _, _, flags = state[:8]
    check_intact(blank.kind in "biufSUOV" and blank.isbuiltin != 1, "an array has an odd type")
    if names is None and subarray is None:
        return blank.newbyteorder(order).__reduce__()[2]
    layout: Any = subarray
    if subarray is None:
        formats, offsets = ([fields[name][part] for name in names] for part in (0, 1))
        layout = {
            "names": names,
            "formats": formats,
            "offsets": offsets,
            "itemsize": blank.itemsize,
        }
    record = np.dtype(layout, align=bool(flags & _ALIGNED_RECORD))
    fits = blank.kind == record.kind == "V" and record.itemsize == blank.itemsize
    check_intact(fits and not record.hasobject, "an array has an odd type")
    return record.__reduce__()[2]


def _lists(names: dict[str, str], module: str, name: str) -> bool:
    return name in names.get(module, "").split()


def _check_allowed(module: str, name: str) -> None:
    if not _lists(_ALLOWED, module, name):
        raise InputError(
            f"holds {printable(f'{module}.{name}')[:160]}, which is no part of a supported model, "
            "so it was not loaded; see docs/models.md"
        )
