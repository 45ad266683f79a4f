"""Every command on usual and awkward shapes, each at one size and at ten times that size.

python benchmarks/shapes.py [WORD]   runs the rows whose name holds the word
"""

import contextlib
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import verifier
from measure import VERIFIER, print_table, run_process, timed
from verify_pairs import exported, forest_on, table

SEED = 23


def dumped(model, name="model.joblib"):
    joblib.dump(model, name)
    return name


def with_export(model):
    Path("model.onnx").write_bytes(exported(model).SerializeToString())
    return "verify", [dumped(model), "model.onnx"], {}


def noise(n_rows, n_features, n_classes):
    random = np.random.default_rng(SEED)
    return random.random((n_rows, n_features), np.float32), random.integers(n_classes, size=n_rows)


def usual(scale):
    return forest_on(table(1_000, SEED), SEED, 30 * scale)


def wide(scale):
    return forest_on(noise(300, 1_000 * scale, 2), SEED, 51)


def many_classes(scale):
    return forest_on(noise(2_000, 10, 10 * scale), SEED, 21)


def stumps(scale):
    return RandomForestClassifier(500 * scale, max_depth=1, random_state=SEED).fit(
        *table(300, SEED)
    )


def deep(scale):
    depth = int(1_500 * scale**0.5)  # ten times the total length of the paths
    return DecisionTreeClassifier().fit(np.arange(depth)[:, None], np.arange(depth) % 2)


def listed_rows(scale):
    pd.DataFrame(noise(100_000 * scale, 20, 2)[0]).add_prefix("f").to_csv("rows.csv", index=False)
    command, paths, _ = with_export(forest_on(table(300, SEED), SEED, 11))
    return command, paths, {"data": "rows.csv"}


def histogram(scale):
    model = HistGradientBoostingClassifier(max_iter=50 * scale, early_stopping=False)
    return "verify", [dumped(model.fit(*table(5_000, SEED)))], {}


def xgboost(scale):
    from xgboost import XGBClassifier

    XGBClassifier(n_estimators=100 * scale).fit(*noise(5_000, 20, 2)).save_model("model.ubj")
    return "verify", ["model.ubj"], {}


def lightgbm(scale):
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=100 * scale, verbose=-1).fit(*noise(5_000, 20, 2))
    model.booster_.save_model("model.txt")
    return "verify", ["model.txt"], {}


def converted(suffix, scale):
    return "convert", [dumped(usual(scale))], {"output": f"net{suffix}"}


def certified(scale):
    verifier.verify(dumped(usual(scale)), certificate="proof")
    return "check", ["proof", "model.joblib"], {}


def distilled(scale):
    np.save("rows.npy", table(1_000, SEED)[0])
    return (
        "distill",
        [dumped(usual(1))],
        {"data": "rows.npy", "samples": 50_000 * scale, "max_nodes": 63},
    )


SHAPES = {
    "30 trees": usual,
    "1,000 features": wide,
    "10 classes": many_classes,
    "500 stumps": stumps,
    "one tree 1,500 deep": deep,
}
ROWS = {
    **{
        f"`verify`, {name}": lambda s, make=make: ("verify", [dumped(make(s))], {})
        for name, make in SHAPES.items()
    },
    **{
        f"`verify` against ONNX, {name}": lambda s, make=make: with_export(make(s))
        for name, make in list(SHAPES.items())[:4]
    },
    "`verify` against ONNX, 100,000 listed rows": listed_rows,
    "`verify`, 50 HistGradientBoosting trees": histogram,
    "`verify`, 100 XGBoost trees": xgboost,
    "`verify`, 100 LightGBM trees": lightgbm,
    "`convert` to .npz, 30 trees": partial(converted, ".npz"),
    "`convert` to ONNX, 30 trees": partial(converted, ".onnx"),
    "`check`, 30 trees": certified,
    "`distill`, 50,000 samples": distilled,
}


def measured(command, paths, options):
    seconds, _ = timed(getattr(verifier, command), *paths, **options)
    flags = [
        word for key, value in options.items() for word in (f"--{key.replace('_', '-')}", value)
    ]
    run = run_process(
        VERIFIER, command, *paths, *flags, *["-o", "tree.joblib"] * (command == "distill")
    )
    assert run.code in (0, 1, 3), run
    return seconds, run.seconds, run.peak_mb


def rows(word):
    for name, prepare in ROWS.items():
        if word in name:
            job = prepare(1)
            getattr(verifier, job[0])(*job[1], **job[2])  # imports and compiled code
            both = zip(measured(*job), measured(*prepare(10)), (".2f", ".1f", ".0f"), strict=True)
            yield (
                name,
                *(f"{one:{form}} / {ten:{form}} ({ten / one:.1f}x)" for one, ten, form in both),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        header = ["Job at the first size", "Library s", "Command s", "Peak MB"]
        print_table("One size / ten times it", header, rows("".join(sys.argv[1:2])))
