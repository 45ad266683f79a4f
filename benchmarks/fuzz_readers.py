"""Feeds damaged model files to the readers, each in a child process with caps on time and memory.

    python benchmarks/fuzz_readers.py --cases 300

A file must be refused in one line, or be read and then run. Exits with 1 after a crash, a hang or
a traceback, and keeps those files. Needs Linux.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from verifier.readers.opening import open_model
from verifier.readers.probing import boundary_rows

SECONDS = 20
EXTRA_BYTES = 2**31
#: By the child's exit code. A "mismatch" is a reading that the runtime contradicts, which a
#: self-check stops before any verdict.
OUTCOMES = ("read", "refused", "mismatch", "traceback")
FAULTS = ("traceback", "crash", "hang")
ODD_NUMBERS = (b"-1", b"0", b"1", b"7", b"99", b"65536", b"2147483647", b"-9999999999", b"1e999")


def write_samples(folder: Path) -> list[Path]:
    """One small, intact file of each format."""
    rows = np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32)
    rows[:, 2] = np.arange(90) % 6
    target = ((rows[:, 0] > 0) + (rows[:, 2] % 2 == 0) * 1).astype(int)
    small = {"n_estimators": 2, "max_depth": 3, "random_state": 0}
    models = {
        "pipeline": make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(**small)),
        "bagging": ensemble.BaggingClassifier(n_estimators=2, max_features=2, random_state=0),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=2, random_state=0),
        "boosting": ensemble.GradientBoostingClassifier(init="zero", **small),
        "histogram": ensemble.HistGradientBoostingClassifier(max_iter=1, categorical_features=[2]),
        "xgboost": XGBClassifier(enable_categorical=True, n_jobs=1, **small),
        "lightgbm": LGBMClassifier(
            categorical_column=[2], min_data_per_group=2, n_jobs=1, verbose=-1, **small
        ),
    }
    frame = pd.DataFrame(rows[:, :2]).assign(kind=pd.Categorical(list("abcdef") * 15))
    for name, model in models.items():
        model.fit(frame if name == "xgboost" else rows, target)
        joblib.dump(model, folder / f"{name}.joblib")
    joblib.dump(models["pipeline"], folder / "pipeline.gz", compress=3)
    skops.io.dump(models["pipeline"], folder / "pipeline.skops")
    for suffix in ("json", "ubj"):
        models["xgboost"].save_model(folder / f"xgboost.{suffix}")
    models["lightgbm"].booster_.save_model(folder / "lightgbm.txt")
    for name in ("pipeline", "bagging", "adaboost"):
        exported = to_onnx(models[name], rows[:1])
        (folder / f"{name}.onnx").write_bytes(exported.SerializeToString())
    return sorted(folder.iterdir())


def damaged(data: bytes, chance: random.Random) -> bytes:
    at, kind = chance.randrange(len(data)), chance.random()
    numbers = list(re.finditer(rb"-?[0-9][0-9.eE+-]*", data)) if data.isascii() else []
    if numbers and kind < 0.7:
        start, end = chance.choice(numbers).span()
        return data[:start] + chance.choice(ODD_NUMBERS) + data[end:]
    if kind < 0.85:
        byte = chance.choice([0, 1, 2, 127, 255, chance.randrange(256), data[at] ^ 1])
        return data[:at] + bytes([byte]) + data[at + 1 :]
    if kind < 0.9:
        return data[:at]
    other = chance.randrange(len(data))
    return data[:at] + data[other : other + chance.randrange(9)] + data[at + chance.randrange(9) :]


def try_file(path: Path) -> str:
    try:
        source = open_model(path)
        dtype = source.dtypes[0]
        forest = source.read(dtype)
        assert isinstance(forest, Forest)
        rows = boundary_rows(forest, forest.accepts, 32, 0)
        same = np.array_equal(evaluate.predict(forest, rows), source.predict(rows.astype(dtype)))
    except InputError as error:
        if "\n" in str(error):
            raise
        return "refused"
    return "read" if same else "mismatch"


def try_in_child(path: Path) -> str:
    child = os.fork()
    if child == 0:
        outcome = "traceback"
        try:
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + EXTRA_BYTES,) * 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(SECONDS)
            outcome = try_file(path)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(OUTCOMES.index(outcome))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code in range(len(OUTCOMES)):
        return OUTCOMES[code]
    return "hang" if code == -signal.SIGALRM else "crash"


def fuzz(folder: Path, cases: int, seed: int) -> dict[str, Counter[str]]:
    """Outcomes by format, for `cases` damaged files each. Unusual files stay in `folder`."""
    outcomes = {}
    with threadpool_limits(1):
        for sample in write_samples(folder):
            # Also compiles and imports once, for all children.
            if try_file(sample) != "read":
                raise RuntimeError(f"the intact {sample.name} was not read")
            outcomes[sample.name] = counts = Counter[str]()
            for case in range(cases):
                path = folder / f"{case}-{sample.name}"
                path.write_bytes(damaged(sample.read_bytes(), random.Random(f"{seed} {path.name}")))
                counts[outcome := try_in_child(path)] += 1
                if outcome in ("read", "refused"):
                    path.unlink()
                else:
                    path.rename(folder / f"{outcome}-{path.name}")
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=300, help="damaged files per format")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-readers-"))
    outcomes = fuzz(folder, arguments.cases, arguments.seed)
    total = sum(outcomes.values(), Counter[str]())
    for name, counts in (outcomes | {"all": total}).items():
        print(f"{name:18}{json.dumps(counts, sort_keys=True)}")
    if set(total) <= {"read", "refused"}:
        shutil.rmtree(folder)
    else:
        print(f"The files that were neither read nor refused are in {folder}")
    return int(any(total[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
