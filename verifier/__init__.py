"""Proofs about tree ensembles.

Names load on first use, so that a command imports only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from forest_encodings.errors import InputError as InputError

_MODULES = {
    "checking.api": ("CheckResult", "check"),
    "distillation.api": ("DistillResult", "distill"),
    "distillation.estimator": ("DistilledTreeClassifier",),
    "equivalence.api": ("assert_equivalent", "verify"),
    "equivalence.conversion": ("ConvertResult", "convert"),
    "equivalence.demonstration": ("DemoResult", "demo"),
    "equivalence.result": ("Counterexample", "VerifyResult"),
    "minimum.api": ("BoundsResult", "SearchResult", "bounds", "search"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from verifier.checking.api import CheckResult as CheckResult
    from verifier.checking.api import check as check
    from verifier.distillation.api import DistillResult as DistillResult
    from verifier.distillation.api import distill as distill
    from verifier.distillation.estimator import DistilledTreeClassifier as DistilledTreeClassifier
    from verifier.equivalence.api import assert_equivalent as assert_equivalent
    from verifier.equivalence.api import verify as verify
    from verifier.equivalence.conversion import ConvertResult as ConvertResult
    from verifier.equivalence.conversion import convert as convert
    from verifier.equivalence.demonstration import DemoResult as DemoResult
    from verifier.equivalence.demonstration import demo as demo
    from verifier.equivalence.result import Counterexample as Counterexample
    from verifier.equivalence.result import VerifyResult as VerifyResult
    from verifier.minimum.api import BoundsResult as BoundsResult
    from verifier.minimum.api import SearchResult as SearchResult
    from verifier.minimum.api import bounds as bounds
    from verifier.minimum.api import search as search
else:
    __all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'verifier' has no attribute {name!r}")
    return getattr(import_module(f"verifier.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", *_HOMES]
