"""`verifier search` as a user meets it, and the file that it saves."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import verifier
from forest_encodings.evaluate import predict
from minimum.brute_force import leaves_of, vote
from verifier.minimum import sat_search
from verifier.readers.forest_json import read_forest
from verifier.readers.opening import open_model

FRUIT = "$weight^$,kind,same,size\n1.5,fig,7,3\n2.5,pear,7,1\n4,$x_$,7,2\n0.5,fig,7,1\n3,pear,7,4\n"


def test_json_on_the_whole_cube(cli):
    run = cli("search", "--n", 5, "--cube", "--trees", 3, "--json", "--jobs", 1)
    answer = json.loads(run.out)
    assert (run.code, answer["status"], answer["lower"], answer["upper"]) == (0, "optimal", 14, 14)
    assert leaves_of(answer["forest"]) == 14
    for row in product((0, 1), repeat=5):
        assert vote(answer["forest"], row, (0, 1)) == (sum(row) >= 3)


def test_table_is_saved_drawn_and_opened(cli, tmp_path):
    data, saved, picture = (tmp_path / name for name in ("rows.csv", "forest.json", "forest.svg"))
    data.write_text(FRUIT)
    options = "--target", "kind", "--trees", 2, "-o", saved, "--plot", picture, "--jobs", 1
    run = cli("search", "--data", data, *options)
    assert run.code == 0
    assert "optimal: 4 leaves in 2 trees" in run.out
    assert "$weight^$ <= 2?" in run.out
    assert "$weight^$ &lt;= 2?" in picture.read_text().replace("\\", "").replace("<=", "&lt;=")
    frame = pd.read_csv(data)
    labels = frame.pop("kind")
    assert open_model(saved).predict(frame.to_numpy(float)).tolist() == labels.tolist()


def test_neighbouring_and_huge_values_are_told_apart():
    values = [-1.7e308, 1.0, np.nextafter(1.0, 2), np.nextafter(1.7e308, 0), 1.7e308]
    rows, labels = np.array(values)[:, None], [0, 1, 0, 1, 0]
    found = verifier.search(rows, labels, trees=1, jobs=1)
    assert found.upper == 5
    assert predict(found.model, rows).tolist() == labels


def test_timeout_gives_both_ends(cli):
    run = cli("search", "--n", 9, "--trees", 5, "--timeout", 0.001, "--json", "--jobs", 1)
    answer = json.loads(run.out)
    assert (run.code, answer["status"], answer["stopped"]) == (3, "bounded", "timeout")
    assert answer["lower"] < answer["upper"] == leaves_of(answer["forest"])


def test_a_formula_past_the_limit_is_not_a_refutation(monkeypatch):
    monkeypatch.setattr(sat_search, "MAX_CLAUSES", 4000)
    found = verifier.search(n=5, trees=3, engine="sat", jobs=1)
    assert (found.status, found.stopped) == ("bounded", "formula too large")
    assert 3 < found.lower < 14


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--n 4 --trees 3", "odd number"),
        ("--n -3 --trees 3", "odd number"),
        ("--n 13 --trees 3", "limit of 11"),
        ("--n 3 --trees 0", "number of trees is 0"),
        ("--n 3 --trees 102", "1 to 101"),
        ("--trees 3", "either n"),
        ("--data rows.csv --trees 3", "target"),
        ("--n 3 --trees 3 --jobs 0", "jobs"),
        ("--n 3 --trees 3 --timeout 0", "timeout"),
        ("--n 3 --trees 3 -o forest.txt", ".json"),
    ],
)
def test_bad_options(cli, arguments, message):
    run = cli("search", *arguments.split())
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([[0, 1], [1, 1], [-0.0, 1]], ["a", "b", "c"], "rows 1 and 3 .* 'a' and 'c'"),
        ([[0], [np.nan]], [0, 1], "row 2, column 0"),
        ([[0], [1]], [0, np.nan], "row 2 has no label"),
        ([[0], [1]], [1, 1], "1 class"),
        ([[0], [1]], [0, 1, 1], "one label per row"),
        (np.arange(5000)[:, None], np.arange(5000) > 9, "5,000 distinct rows"),
        (np.arange(500)[:, None], np.arange(500) % 2, "deeper than the limit"),
    ],
)
def test_bad_tables(rows, labels, message):
    with pytest.raises(verifier.InputError, match=message):
        verifier.search(rows, labels, trees=3)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"n_features": "3"},
        {"classes": [0, 0]},
        {"classes": [0, "a"]},
        {"feature_names": ["a"]},
        {"trees": []},
        {"trees": [7]},
        {"trees": [[3, 0, 1]]},
        {"trees": [[0, 1]]},
        {"trees": [[0, float("nan"), 0, 1]]},
    ],
)
def test_damaged_forest_files(change):
    document = {"version": 1, "n_features": 3, "classes": [0, 1], "trees": [[2, 0, 1]]}
    assert read_forest(document).n_nodes == 3
    with pytest.raises(verifier.InputError):
        read_forest(document | change)
