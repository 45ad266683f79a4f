import re

import joblib
import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from readers.agreement import CATEGORICAL, assert_agrees, assert_same_scores, seeds, training_data
from verifier.readers.opening import open_model

pytestmark = pytest.mark.filterwarnings("ignore")

FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
CATEGORIES = {"categorical_column": [CATEGORICAL], "min_data_per_group": 2, "cat_smooth": 1}
SETTINGS = [
    (2, {}),
    (2, {"sigmoid": 0.37}),
    (2, {"objective": "cross_entropy"}),
    (2, {"zero_as_missing": True}),
    (2, {"use_missing": False}),
    (2, CATEGORIES),
    (2, FOREST),
    (2, {"min_split_gain": 1e9}),
    (3, CATEGORIES | {"max_cat_to_onehot": 99}),
    (3, {"boosting_type": "dart", "drop_rate": 0.5}),
    (3, {"objective": "multiclassova"}),
    (3, FOREST),
    (0, CATEGORIES),
    (0, FOREST | {"objective": "huber"}),
]


def trained(seed=0, n_classes=2, **given):
    kind = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    model = kind(n_estimators=4, min_child_samples=4, n_jobs=1, verbose=-1, **given)
    rows, target = training_data(seed, n_classes, missing=seed % 2, n_rows=200, categories=40)
    return model.fit(rows, np.array(list("cab"))[target] if n_classes else target)


@pytest.mark.parametrize(("n_classes", "chosen"), SETTINGS, ids=str)
@settings(max_examples=3)
@given(seeds)
def test_wrapper_booster_and_text(tmp_path_factory, n_classes, chosen, seed):
    model, path = trained(seed, n_classes, **chosen), tmp_path_factory.mktemp("text") / "model"
    assert_agrees(model, seed, reference=model.predict)
    assert_agrees(model.booster_, seed)
    model.booster_.save_model(path)
    assert not assert_agrees(path, seed).read("float64").readout.labelled
    rounds = 4 if chosen.get("boosting_type") == "rf" else 1
    assert_same_scores(path, lambda rows: model.predict(rows, raw_score=True) / rounds, seed)


def test_the_cut_is_the_first_margin_of_class_1(tmp_path):
    text = trained(min_split_gain=1e9, sigmoid=0.37).booster_.model_to_string()
    path = tmp_path / "model.txt"
    path.write_text(text)
    cut = open_model(path).read("float64").readout.cut
    for label, margin in enumerate([float(np.nextafter(cut, 0)), cut]):
        path.write_text(re.sub("leaf_value=.*", f"leaf_value={margin!r}", text))
        assert assert_agrees(path).predict(np.zeros((1, 4))).tolist() == [label]


def test_pickles_stop_at_the_best_iteration(tmp_path):
    model = lightgbm.LGBMClassifier(n_estimators=4, min_child_samples=4, n_jobs=1, verbose=-1)
    model.fit(*training_data(0, 3)).booster_.best_iteration = 2
    for saved in (model, model.booster_):
        joblib.dump(saved, tmp_path / "model")
        source = assert_agrees(tmp_path / "model", reference=model.predict)
        assert source.read("float64").n_trees == 6


def test_leaves_keep_their_numbers():
    model, (rows, _) = trained(**CATEGORIES), training_data(5)
    forest = open_model(model).read("float64")
    reached = forest.node_id[evaluate.reached_leaves(forest, rows)]
    np.testing.assert_array_equal(-1 - reached, model.predict(rows, pred_leaf=True))


@pytest.mark.parametrize(
    ("n_classes", "chosen", "message"),
    [
        (2, {"linear_tree": True}, "linear leaves"),
        (2, {"pred_early_stop": True}, "pred_early_stop"),
        (3, {"objective": "multiclassova", "learning_rate": 30}, "round to the same"),
        (0, {"reg_sqrt": True}, "regression sqrt"),
    ],
)
def test_refusals(n_classes, chosen, message):
    with pytest.raises(InputError, match=message):
        open_model(trained(0, n_classes, **chosen))


def test_log_link_and_unfitted_are_refused():
    model = lightgbm.LGBMRegressor(n_estimators=1, objective="poisson", n_jobs=1, verbose=-1)
    with pytest.raises(InputError, match="not fitted"):
        open_model(model)
    with pytest.raises(InputError, match="poisson"):
        open_model(model.fit(*training_data(0)))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("left_child", "0"),
        ("left_child", "999"),
        ("right_child", "-999"),
        ("split_feature", "4"),
        ("decision_type", "12"),
        ("num_leaves", "999"),
        ("cat_boundaries", "999"),
        ("leaf_value", "1_0"),
    ],
)
def test_damaged_text_is_refused(tmp_path, key, value):
    text = trained(**CATEGORIES).booster_.model_to_string()
    (tmp_path / "model").write_text(re.sub(rf"\n{key}=\S+", f"\n{key}={value}", text, count=1))
    with pytest.raises(InputError, match="damaged"):
        open_model(tmp_path / "model")
