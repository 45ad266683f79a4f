import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forest_encodings.domain import Domain
from verifier import InputError
from verifier.tables.bounds import read_bounds
from verifier.tables.table import MAX_TABLE_BYTES, read_table

NAMES = ("Sepal length", "width")
CLEAN = [[0.1, -2.5], [1e-07, 3.0]]


def rows_in(tmp_path, text, names=NAMES, classes=(0, 1)):
    path = tmp_path / "rows.csv"
    path.write_bytes(text.encode())
    return read_table(path).for_model(2, names, classes and np.array(classes)).numbers()


@pytest.mark.parametrize(
    "text",
    [
        "Sepal length,width\n0.1,-2.5\n1e-07,3\n",
        "Sepal length;width\n0,1;-2,5\n1e-07;3\n",
        "Sepal length\twidth\n0.1\t-2.5\n1e-07\t3",
        "\ufeffSepal length,width\r\n0.1,-2.5\r\n1e-07,3\r\n",
        "\nSepal length,width\n\n0.1,-2.5\n,\n1e-07,3\n\n\n",
        "My export\nSepal length,width\n0.1,-2.5\n1e-07,3\n",
        "My export,\n,\nSepal length,width\n0.1,-2.5\n1e-07,3\n",
        "sep=;\nSepal length;width\n0.1;-2.5\n1e-07;3\n",
        " SEPAL_LENGTH , Width \n0.1, -2.5\n1e-07 ,3\n",
        "width,species,Sepal length\n-2.5,a,0.1\n3,b,1e-07\n",
        ",Sepal length,width\n0,0.1,-2.5\n1,1e-07,3\n",
        ",0,1\n0,0.1,-2.5\n1,1e-07,3\n",
        '"Sepal length","width"\n"0,1","-2,5"\n"1e-07","3"\n',
        "0.1,-2.5\n1e-07,3\n",
        "0,0.1,-2.5\n1,1e-07,3\n",
        "Sepal length,width\r0.1,-2.5\r1e-07,3\r",
        "0.1,-2.5,setosa\n1e-07,3,virginica\n",
        "1,0.1,-2.5\n0,1e-07,3\n",
        "0.1,-2.5,\n1e-07,3,\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert rows_in(tmp_path, text).tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("0.5,1,a\n0.7,0,b\n0.9,1,a\n", ("a", "b")),
        ("ID,a,flag\n17,0.5,1\n4,0.7,0\n9,0.9,1\n", (0, 1)),
        ("0.5,2,1\n0.7,1,0\n0.9,0,1\n", (0, 1, 2)),
        ("y,a,flag\n3.5,0.5,1\n2.5,0.7,0\n1.5,0.9,1\n", None),
    ],
)
def test_a_flag_is_not_taken_for_the_label(tmp_path, text, classes):
    assert rows_in(tmp_path, text, None, classes).tolist() == [[0.5, 1], [0.7, 0], [0.9, 1]]


def test_numbered_columns_out_of_order_are_not_taken_by_position(tmp_path):
    assert rows_in(tmp_path, "f1,f0\n0.5,1.5\n", ("f0", "f1")).tolist() == [[1.5, 0.5]]
    with pytest.raises(InputError, match="out of order"):
        rows_in(tmp_path, "f1,f0\n0.5,1.5\n", None)


def test_a_first_row_with_a_bad_cell_is_not_dropped_as_a_header(tmp_path):
    assert rows_in(tmp_path, "0,1,label\n0.5,1.5,1\n", None).tolist() == [[0.5, 1.5]]
    with pytest.raises(InputError, match="may be a header or data"):
        rows_in(tmp_path, "0.5,#DIV/0!\n0.7,2.5\n", None)


def test_a_regressors_target_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="not clear which"):
        rows_in(tmp_path, "price,a,flag\n3.5,0.5,1\n2.5,0.7,0\n1.5,0.9,1\n", None, None)


def test_empty_cells_are_missing(tmp_path):
    assert np.isnan(rows_in(tmp_path, "Sepal length,width\n,1\n2,NA\n")).tolist() == [
        [1, 0],
        [0, 1],
    ]


def test_a_row_of_missing_values_is_kept(tmp_path):
    assert np.isnan(rows_in(tmp_path, "Sepal length,width\nnan,nan\n2,1\n")).tolist() == [
        [1, 1],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sepal length,width\n1,2\n3\n4,5\n", "line 3 has 1 cells"),
        ("Sepal length,width\n1,2\n3,x\n", "row 2, column 'width' holds 'x'"),
        ("Sepal length,height\n1,2\n", "'width' is not among"),
        ("Sepal length,WIDTH,Width\n1,2,3\n", "ambiguous"),
        ('Sepal length,width\n"1,234",2\n', "decimals or thousands"),
        ("Sepal length;width\n0,5;1.200\n", "mix points and commas"),
        ("1,5,0\n0,7,1\n", "not clear which"),
        ("0,0.5,1\n1,0.7,0\n2,0.9,1\n", "not clear which"),  # an index and a flag
        ("17,0.5,1\n4,0.7,0\n9,0.9,1\n", "not clear which"),  # shuffled
        ("0.5,1,0\n0.7,0,1\n0.9,1,1\n", "not clear which"),  # a label and a flag
        ("0.5,1,1\n0.7,2,0\n0.9,1,1\n", "not clear which"),  # labels by other numbers
        ("0.5,,1\n0.7,,0\n0.9,,1\n", "not clear which"),  # no labels yet
        ("0.5,1.5,1\n0.7,(2.5),0\n0.9,3.5,1\n", "not clear which"),  # a cell that is no number
        ("0.5,red,1\n0.7,blue,0\n0.9,red,1\n", "not clear which"),  # a feature in words
        ("", "empty"),
    ],
)
def test_ambiguous_or_broken_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rows_in(tmp_path, text)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=40), st.sampled_from([".", ","]))
def test_no_number_changes_on_the_way_in(tmp_path_factory, values, decimal):
    frame = pd.DataFrame({NAMES[0]: values, NAMES[1]: values[::-1]})
    text = frame.to_csv(sep=";", decimal=decimal)
    assert np.array_equal(rows_in(tmp_path_factory.mktemp("csv"), text), frame.to_numpy())


def test_bounds(tmp_path):
    accepts = Domain.every(2, "float32", missing=True)
    document = {
        "sepal_length": [0.1, None],
        "*": {"Min": -1.5, "max": 2, "integer": True, "missing": True},
    }
    (tmp_path / "bounds.json").write_text(json.dumps(document), encoding="utf-8-sig")
    domain = read_bounds(tmp_path / "bounds.json", accepts, NAMES)
    assert domain.low.tolist() == [float(np.float32(0.1)), -1]
    assert domain.high.tolist() == [float(np.finfo(np.float32).max), 2]
    assert (domain.integer.tolist(), domain.missing.tolist()) == ([False, True], [False, True])
    assert read_bounds({1: "binary"}, accepts, NAMES).high[1] == 1


@pytest.mark.parametrize(
    "bounds",
    [{"height": [0, 1]}, {"width": [0]}, {"width": {"least": 0}}, [[0, 1]], {"width": ["a", 1]}, 3],
)
def test_bad_bounds(bounds):
    with pytest.raises(InputError):
        read_bounds(bounds, Domain.every(2, "float32"), NAMES)


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "rows.csv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="more than the limit"):
        read_table(tmp_path / "rows.csv")
