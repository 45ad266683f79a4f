"""One small, intact file of each format that the product reads."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import verifier
from versions import TREES_TAKE_CATEGORIES, to_onnx

ROWS = np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32)
ROWS[:, 2] = np.arange(90) % 6
TARGET = ((ROWS[:, 0] > 0) + (ROWS[:, 2] % 2 == 0) * 1).astype(int)
FOREST, OTHER = "pipeline.joblib", "bagging.joblib"


def write_samples():
    """Writes them here, and returns for each a command that reads it."""
    commands = {name: f"verify {name} {FOREST} --timeout 3" for name in _models()}
    commands |= _tables() | _stored_work()
    return {Path(name): command.split() for name, command in commands.items()}


def _models():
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
    if TREES_TAKE_CATEGORIES:
        models["categories"] = ensemble.ExtraTreesClassifier(categorical_features=[2], **small)
    frame = pd.DataFrame(ROWS[:, :2]).assign(kind=pd.Categorical(list("abcdef") * 15))
    for name, model in models.items():
        model.fit(frame if name == "xgboost" else ROWS, TARGET)
        joblib.dump(model, f"{name}.joblib")
    joblib.dump(models["pipeline"], "pipeline.gz", compress=3)
    skops.io.dump(models["pipeline"], "pipeline.skops")
    for suffix in ("json", "ubj"):
        models["xgboost"].save_model(f"xgboost.{suffix}")
    models["lightgbm"].booster_.save_model("lightgbm.txt")
    for name in ("pipeline", "bagging", "adaboost"):
        Path(f"{name}.onnx").write_bytes(to_onnx(models[name], ROWS[:1]).SerializeToString())
    verifier.convert(FOREST, "network.npz", activation="relu", dtype="float32")
    verifier.convert(FOREST, "network.onnx", dtype="float32", missing=True)
    verifier.search(ROWS[:8], TARGET[:8], trees=2, jobs=1).save("forest.json")
    return sorted(path.name for path in Path().iterdir())


def _tables():
    frame = pd.DataFrame(ROWS[:8].round(2), columns=list("abc")).assign(label=TARGET[:8])
    frame.to_csv("rows.csv", index=False)
    frame.to_csv("semicolons.csv", sep=";", decimal=",")
    np.save("rows.npy", ROWS[:8])
    bounds = {"x0": [-1.5, 2], "x2": {"min": 0, "max": 5, "integer": True, "missing": True}}
    Path("bounds.json").write_text(json.dumps(bounds | {"*": "binary"}))
    return {
        "rows.csv": f"verify {FOREST} {OTHER} --data rows.csv",
        "semicolons.csv": "search --data semicolons.csv --target label --trees 1 --jobs 1",
        "rows.npy": f"verify {FOREST} {OTHER} --like rows.npy",
        "bounds.json": f"verify {FOREST} {OTHER} --bounds bounds.json",
    }


def _stored_work():
    commands = {}
    for engine, size in (
        ("auto", {"n": 7, "until_lower": 35}),
        ("sat", {"n": 5, "until_lower": 9}),
    ):
        verifier.search(trees=3, engine=engine, checkpoint=f"{engine}.npz", jobs=1, **size)
        options = f"--n {size['n']} --trees 3 --engine {engine} --jobs 1 --timeout 0.1"
        commands[f"{engine}.npz"] = f"search {options} --checkpoint {engine}.npz"

    verifier.verify(FOREST, "pipeline.onnx", finite=True, allow_ties=True, certificate="pair")
    verifier.verify(FOREST, data=ROWS[:4], certificate="networks")
    verifier.search(ROWS[:6], TARGET[:6], trees=2, engine="sat", jobs=1, certificate="minimum")
    models = {"pair": f"{FOREST} pipeline.onnx", "networks": FOREST, "minimum": ""}
    for folder, given in models.items():
        for name in ("certificate.json", "arrays.npz"):
            commands[f"{folder}/{name}"] = f"check {folder} {given}"
    return commands | {f"minimum/fewer-leaves.{end}": "check minimum" for end in ("cnf", "drat")}
