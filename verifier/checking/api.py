"""`check`."""

from pathlib import Path
from typing import Any

from forest_encodings.errors import InputError
from verifier.certificates.folder import open_folder
from verifier.checking.findings import CheckResult, Invalid
from verifier.support.files import PathLike, reading

__all__ = ["CheckResult", "check"]


def check(certificate: PathLike, model: Any = None, other: Any = None) -> CheckResult:
    """Check a certificate folder. One about models needs them again, in the same order."""
    folder, result = Path(certificate), CheckResult()
    given = [own for own in (model, other) if own is not None]
    with reading(folder, "a certificate"):
        manifest, arrays = open_folder(folder)
        try:
            if manifest["kind"] == "verify":
                from verifier.checking.model_claims import check_models

                check_models(folder, manifest, arrays, given, result)
            elif manifest["kind"] == "search" and not given:
                from verifier.checking.search_claims import check_search

                check_search(folder, manifest, arrays, result)
            else:
                raise InputError("this is no certificate about models; name the folder alone")
        except Invalid as fault:
            result.fault = str(fault)
    return result
