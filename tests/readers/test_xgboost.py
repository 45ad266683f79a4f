import json

import joblib
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from readers.agreement import assert_agrees, assert_same_scores, seeds, training_data
from verifier.readers.opening import open_model

pytestmark = pytest.mark.filterwarnings("ignore")

CATEGORIES = {"enable_categorical": True, "feature_types": list("qqcq")}
SETTINGS = [
    (2, {}),
    (2, {"objective": "binary:logitraw"}),
    (2, {"objective": "binary:hinge"}),
    (2, {"objective": "multi:softmax", "num_class": 2}),
    (2, {"base_score": 0.13, "missing": 0.0}),
    (2, CATEGORIES | {"max_cat_to_onehot": 1}),
    (2, {"tree_method": "exact", "gamma": 2.0}),
    (3, CATEGORIES | {"max_cat_to_onehot": 99}),
    (3, {"objective": "multi:softmax"}),
    (3, {"num_parallel_tree": 2, "subsample": 0.7}),
    (3, {"booster": "dart", "rate_drop": 0.5}),
    (2, {"booster": "dart", "rate_drop": 0.5, "base_score": 0.3}),
    (0, {}),
    (0, {"booster": "dart", "rate_drop": 0.5}),
    (0, {"objective": "reg:absoluteerror"}),
]


def trained(seed=0, n_classes=2, **given):
    kind = xgboost.XGBClassifier if n_classes else xgboost.XGBRegressor
    model = kind(n_estimators=4, max_depth=4, n_jobs=1, random_state=seed, **given)
    return model.fit(*training_data(seed, n_classes, missing=seed % 2))


@pytest.mark.parametrize(("n_classes", "chosen"), SETTINGS, ids=str)
@settings(max_examples=3)
@given(seeds)
def test_wrapper_and_booster(n_classes, chosen, seed):
    model = trained(seed, n_classes, **chosen)
    assert_agrees(model, seed, reference=model.predict)
    assert_same_scores(model, lambda rows: model.predict(rows, output_margin=True), seed)
    assert_agrees(model.get_booster(), seed)


def test_random_forest_wrapper():
    model = xgboost.XGBRFClassifier(n_estimators=3, n_jobs=1).fit(*training_data(0, 3))
    assert_agrees(model, reference=model.predict)


def test_the_logistic_cut_is_above_zero():
    model = trained()
    cut = np.float32(open_model(model).read("float32").readout.cut)
    for tree in (document := json.loads(model.get_booster().save_raw("json")))["learner"][
        "gradient_booster"
    ]["model"]["trees"]:
        tree["split_conditions"] = [0.0] * len(tree["split_conditions"])
    model.load_model(bytearray(json.dumps(document).encode()))
    margins = np.array([np.nextafter(cut, -1), cut])
    assert cut > 0
    assert model.predict(np.zeros((2, 4)), base_margin=margins).tolist() == [0, 1]


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_early_stopping_follows_who_saved_the_model(tmp_path, suffix):
    callbacks = [xgboost.callback.EarlyStopping(rounds=3), xgboost.callback.EvaluationMonitor()]
    model = xgboost.XGBClassifier(n_estimators=30, callbacks=callbacks, n_jobs=1)
    model.fit(*training_data(0), eval_set=[training_data(1)], verbose=False)
    booster, path = model.get_booster(), tmp_path / f"model.{suffix}"
    best, every = model.best_iteration + 1, booster.num_boosted_rounds()
    assert best < every
    for save, n_trees in [
        (model.save_model, best),
        (booster.save_model, every),
        (lambda path: joblib.dump(model, path), best),
        (lambda path: joblib.dump(booster, path), every),
    ]:
        save(path)
        source = assert_agrees(path, reference=model.predict if n_trees == best else None)
        assert source.read("float32").n_trees == n_trees


def test_frames_give_names_and_category_codes(tmp_path):
    rows, target = training_data(0)
    frame = pd.DataFrame(rows, columns=list("abcd"))
    frame["c"] = pd.Categorical.from_codes(frame["c"].astype(int), list("stuvwxyz"))
    model = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    model.fit(frame, target).save_model(tmp_path / "model.json")
    forest = assert_agrees(tmp_path / "model.json").read("float32")
    assert forest.feature_names == tuple("abcd")
    assert not forest.readout.labelled
    np.testing.assert_array_equal(evaluate.predict(forest, rows), model.predict(frame))
    reached = forest.node_id[evaluate.reached_leaves(forest, rows)]
    np.testing.assert_array_equal(reached, model.apply(frame))


@pytest.mark.parametrize(
    ("n_classes", "chosen", "message"),
    [
        (2, {"booster": "gblinear"}, "gblinear"),
        (3, {"multi_strategy": "multi_output_tree"}, "multi_output_tree"),
        (2, {"objective": "multi:softprob", "num_class": 2}, "returns a matrix"),
        (0, {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}, "several outputs"),
    ],
)
def test_refusals(n_classes, chosen, message):
    with pytest.raises(InputError, match=message):
        open_model(trained(0, n_classes, **chosen))


def test_log_link_and_unfitted_are_refused():
    model = xgboost.XGBRegressor(n_estimators=1, objective="count:poisson", n_jobs=1)
    with pytest.raises(InputError, match="not fitted"):
        open_model(model)
    with pytest.raises(InputError, match="count:poisson"):
        open_model(model.fit(*training_data(0)))
    with pytest.raises(InputError, match="train it first"):
        open_model(xgboost.Booster())


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("left_children", 0),
        ("left_children", 10**6),
        ("right_children", -1),
        ("parents", 10**6),
        ("split_indices", 4),
        ("split_type", 7),
        ("categories", -1),
        ("categories_nodes", 10**6),
        ("categories_segments", 10**6),
        ("categories_sizes", 10**6),
    ],
)
def test_damaged_indices_never_reach_the_library(tmp_path, monkeypatch, key, value):
    document = json.loads(trained(**CATEGORIES).get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["trees"][0][key][0] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    monkeypatch.setattr(xgboost.Booster, "load_model", lambda *_: pytest.fail("loaded"))
    with pytest.raises(InputError, match="damaged"):
        open_model(tmp_path / "model.json")
