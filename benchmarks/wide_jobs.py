"""The jobs of `wide.py`. Each takes a scale of 1, 10 or 100, and writes its files."""

import json
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import skops.io
from lightgbm import LGBMClassifier
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import verifier
from verify_pairs import exported, forest_on, table

SEED = 2027


class Job(NamedTuple):
    command: str
    paths: list[str]
    options: dict[str, Any]

    def words(self):
        yield from (self.command, *self.paths)
        for key, value in self.options.items():
            yield f"--{key.replace('_', '-')}"
            yield from [value] * (value is not True)
        yield from ["-o", "tree.joblib"] * (self.command == "distill")


def job(command, *paths, **options):
    return Job(command, list(paths), options)


def dumped(model, name="model.joblib"):
    joblib.dump(model, name)
    return name


def onnx_file(model):
    Path("model.onnx").write_bytes(exported(model).SerializeToString())
    return "model.onnx"


def noise(n_rows, n_features, n_classes):
    random = np.random.default_rng(SEED)
    return random.random((n_rows, n_features), np.float32), random.integers(n_classes, size=n_rows)


def csv_file(rows, **more):
    pd.DataFrame(rows).add_prefix("f").assign(**more).to_csv("rows.csv", index=False)
    return "rows.csv"


@cache
def usual(scale):
    return forest_on(table(1_000, SEED), SEED, 10 * scale)


@cache
def wide(scale):
    return forest_on(noise(300, 100 * scale, 2), SEED, 51)


@cache
def many_classes(scale):
    return forest_on(noise(2_000, 10, max(scale, 2)), SEED, 21)


@cache
def stumps(scale):
    return forest_on(table(300, SEED), SEED, 50 * scale, max_depth=1)


@cache
def deep(scale):
    depth = round(500 * scale**0.5)  # the total length of the paths grows with its square
    return DecisionTreeClassifier().fit(np.arange(depth)[:, None], np.arange(depth) % 2)


def against_networks(make, scale, **options):
    return job("verify", dumped(make(scale)), **options)


def against_export(make, scale):
    return job("verify", dumped(make(scale)), onnx_file(make(scale)))


def listed_rows(suffix, scale, export=True):
    rows, model = noise(10_000 * scale, 20, 2)[0], forest_on(table(300, SEED), SEED, 11)
    np.save("rows.npy", rows)
    data = csv_file(rows) if suffix == ".csv" else "rows.npy"
    return job("verify", dumped(model), *[onnx_file(model)] * export, data=data)


def bounded(scale):
    ranges = {f"x{feature}": [0.25, 0.75] for feature in range(100 * scale)}
    Path("bounds.json").write_text(json.dumps(ranges))
    return against_networks(wide, scale, bounds="bounds.json")


def compressed(scale):
    joblib.dump(usual(scale), "model.gz", compress=3)
    return job("verify", "model.gz")


def skops_file(scale):
    skops.io.dump(usual(scale), "model.skops")
    return job("verify", "model.skops")


def pipeline(scale):
    forest = ensemble.RandomForestClassifier(10 * scale, random_state=SEED)
    return make_pipeline(StandardScaler(), forest).fit(*table(1_000, SEED))


def gradient_boosting(scale):
    model = ensemble.GradientBoostingClassifier(n_estimators=10 * scale, random_state=SEED)
    return model.fit(*noise(500, 20, 2))


def histogram(scale):
    model = ensemble.HistGradientBoostingClassifier(max_iter=10 * scale, early_stopping=False)
    return model.fit(*noise(5_000, 20, 2))


def xgboost(suffix, scale):
    model = XGBClassifier(n_estimators=10 * scale, learning_rate=0.02).fit(*noise(20_000, 20, 2))
    model.save_model(f"model{suffix}")
    return job("verify", f"model{suffix}")


def boosted_classes(scale):
    model = XGBClassifier(n_estimators=20, max_depth=4).fit(*noise(3_000, 20, max(scale, 3)))
    types = [("X", FloatTensorType([None, 20]))]
    Path("model.onnx").write_bytes(convert_xgboost(model, initial_types=types).SerializeToString())
    return job("verify", dumped(model), "model.onnx")


def lightgbm(scale):
    model = LGBMClassifier(n_estimators=10 * scale, verbose=-1).fit(*noise(5_000, 20, 2))
    model.booster_.save_model("model.txt")
    return job("verify", "model.txt")


def saved_network(suffix, scale):
    verifier.convert(usual(scale), f"net{suffix}")
    return job("verify", dumped(usual(scale)), f"net{suffix}")


def saved_forest(scale):
    random = np.random.default_rng(SEED)

    def tree(depth):
        if depth == 0:
            return int(random.integers(2))
        return [int(random.integers(20)), random.random(), tree(depth - 1), tree(depth - 1)]

    document = {"format": "forest-verifier/forest", "version": 1, "n_features": 20}
    document |= {"classes": [0, 1], "trees": [tree(7) for _ in range(10 * scale)]}
    Path("forest.json").write_text(json.dumps(document))
    return job("verify", "forest.json")


def converted(suffix, scale):
    return job("convert", dumped(usual(scale)), output=f"net{suffix}")


def few_trees(scale):
    return forest_on(table(400, SEED), SEED, 2 * scale)


def checked(scale):
    verifier.verify(dumped(few_trees(scale)), certificate="proof")
    return job("check", "proof", "model.joblib")


def distilled(model, rows, samples):
    return job("distill", dumped(model), data=csv_file(rows), samples=samples, max_nodes=31)


def exact(scale):
    model = forest_on(table(300, SEED, 4), SEED, odd(scale), max_depth=3)
    return job("distill", dumped(model), exact=True)


def searched_table(scale):
    rows = np.random.default_rng(SEED).integers(2, size=(10_000 * scale, 6))
    labels = rows[:, :5].sum(axis=1) > 2
    return job("search", data=csv_file(rows, label=labels), target="label", trees=5)


def odd(scale):
    return {1: 3, 10: 5, 100: 7}[scale]


SHAPES = {
    "1,000 trees": usual,
    "10,000 features": wide,
    "100 classes": many_classes,
    "5,000 stumps": stumps,
    "One tree, 5,000 deep": deep,
}
SEARCHES = "Searches, and the demo"
TABLES = {
    "`verify`, against both networks": {
        **{name: partial(against_networks, make) for name, make in SHAPES.items()},
        "Bounds on 10,000 features": bounded,
        "A million rows in S, CSV": partial(listed_rows, ".csv", export=False),
        "200 trees, `--engine sat`": partial(against_networks, few_trees, engine="sat"),
        "200 trees, `--engine smt`": partial(against_networks, few_trees, engine="smt"),
        "200 trees, `--emit` CNF": partial(against_networks, few_trees, emit="miter.cnf"),
        "200 trees, `--certificate`": partial(against_networks, few_trees, certificate="proof"),
    },
    "`verify`, against the ONNX export": {
        **{name: partial(against_export, make) for name, make in SHAPES.items()},
        "100 classes, XGBoost": boosted_classes,
        "A million rows in S, CSV": partial(listed_rows, ".csv"),
        "A million rows in S, .npy": partial(listed_rows, ".npy"),
    },
    "`verify`, 1,000 trees by reader": {
        "Compressed joblib": compressed,
        "skops": skops_file,
        "Pipeline": partial(against_networks, pipeline),
        "GradientBoosting": partial(against_networks, gradient_boosting),
        "HistGradientBoosting": partial(against_networks, histogram),
        "XGBoost JSON": partial(xgboost, ".json"),
        "XGBoost UBJ": partial(xgboost, ".ubj"),
        "LightGBM text": lightgbm,
        "Saved forest": saved_forest,
        "Saved network, .npz": partial(saved_network, ".npz"),
        "Saved network, ONNX": partial(saved_network, ".onnx"),
    },
    "Other commands": {
        "`convert`, 1,000 trees to .npz": partial(converted, ".npz"),
        "`convert`, 1,000 trees to ONNX": partial(converted, ".onnx"),
        "`check`, 200 trees": checked,
        "`distill`, 500,000 samples": lambda s: distilled(
            usual(2), table(1_000, SEED)[0], 5_000 * s
        ),
        "`distill`, 100,000 rows": lambda s: distilled(usual(2), table(1_000 * s, SEED)[0], 20_000),
        "`distill`, 1,000 trees": lambda s: distilled(usual(s), table(1_000, SEED)[0], 20_000),
        "`distill`, 10,000 features": lambda s: distilled(
            wide(s), noise(300, 100 * s, 2)[0], 5_000
        ),
        "`distill`, 100 classes": lambda s: distilled(
            many_classes(s), noise(2_000, 10, 2)[0], 20_000
        ),
        "`search`, a million rows of 6 bits": searched_table,
    },
    SEARCHES: {
        "`search`, 3 trees, n = 3 / 5 / 7": lambda s: job("search", n=odd(s), trees=3),
        "`bounds`, n up to 3 / 5 / 7": lambda s: job("bounds", max_n=odd(s)),
        "`distill --exact`, 3 / 5 / 7 trees": exact,
        "`demo`, three runs": lambda s: job("demo"),
    },
}
