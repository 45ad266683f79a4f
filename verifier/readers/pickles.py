"""joblib, pickle and skops files, opened without running their code.

A pickle can call any function that it names, so only the names below resolve. Each builds plain
data from its arguments.
"""

import warnings
from pathlib import Path
from typing import Any

from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap

from forest_encodings.errors import InputError
from verifier.support.extras import require

_ALLOWED = {
    "_codecs": "encode",
    "builtins": "bytearray bytes dict frozenset list set slice tuple",
    "collections": "OrderedDict",
    "joblib.numpy_pickle": "NumpyArrayWrapper",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "numpy.random._mt19937": "MT19937",
    "numpy.random._pcg64": "PCG64",
    "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
    "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    "sklearn.ensemble._forest": "ExtraTreesClassifier ExtraTreesRegressor "
    "RandomForestClassifier RandomForestRegressor",
    "sklearn.tree._classes": "DecisionTreeClassifier DecisionTreeRegressor "
    "ExtraTreeClassifier ExtraTreeRegressor",
    "sklearn.tree._tree": "Tree",
}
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
        return _AllowListUnpickler(str(path), decompressed, ensure_native_byte_order=True).load()


def load_skops(path: Path) -> Any:
    skops = require("skops.io", "skops")
    names = skops.get_untrusted_types(file=path)
    for name in names:
        _check_allowed(*name.rsplit(".", 1))
    with warnings.catch_warnings(action="ignore"):
        return skops.load(path, trusted=names)


class _AllowListUnpickler(NumpyUnpickler):  # type: ignore[misc]
    def find_class(self, module: str, name: str) -> Any:
        module = _RENAMED.get(module, module)
        _check_allowed(module, name)
        return super().find_class(module, name)


def _check_allowed(module: str, name: str) -> None:
    if name not in _ALLOWED.get(module, "").split():
        raise InputError(
            f"holds {module}.{name}, which is no part of a supported model, so it was not loaded; "
            "see docs/models.md"
        )
