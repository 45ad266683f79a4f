import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from forest_encodings.errors import InputError
from verifier.support.extras import OLDEST, require


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r'onnxruntime, which is not installed.*".\[onnx\]"'):
        require("onnxruntime", "onnx")


def test_a_runtime_with_other_rules_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", SimpleNamespace(__version__="1.9.0"))
    with pytest.raises(InputError, match=r"1\.28 or newer, not 1\.9\.0"):
        require("onnxruntime", "onnx")


@pytest.mark.parametrize("library", OLDEST)
def test_the_extras_ask_for_the_same_versions(library):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    lines = [line for extra in project["optional-dependencies"].values() for line in extra]
    wanted = "{}>={}.{}".format(library, *OLDEST[library])
    assert wanted in [line.partition(";")[0] for line in lines]
