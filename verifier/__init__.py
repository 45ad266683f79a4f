"""Proofs about tree ensembles.

Names load on first use, so that a command imports only the libraries that it needs.
"""

from importlib import import_module
from typing import Any

from forest_encodings.errors import InputError as InputError

_HOMES = {
    "verify": "verifier.equivalence.api",
    "assert_equivalent": "verifier.equivalence.api",
    "VerifyResult": "verifier.equivalence.result",
    "Counterexample": "verifier.equivalence.result",
    "convert": "verifier.equivalence.conversion",
    "ConvertResult": "verifier.equivalence.conversion",
    "demo": "verifier.equivalence.demonstration",
    "search": "verifier.minimum.api",
    "SearchResult": "verifier.minimum.api",
    "bounds": "verifier.minimum.api",
    "BoundsResult": "verifier.minimum.api",
    "distill": "verifier.distillation.api",
    "DistillResult": "verifier.distillation.api",
    "DistilledTreeClassifier": "verifier.distillation.estimator",
}

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'verifier' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
