import numpy as np
import pytest

from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.features.sentinels import find_sentinels
from rsvr.core.tables import table_from_columns

RANDOM = np.random.default_rng(0)
READINGS = RANDOM.uniform(0, 30, 200).round(2)


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        (READINGS, [-9999]),
        (READINGS - 10, [-200] * 5),
        (READINGS * 80, [-200] * 5),
        (READINGS, [-999.9, 999.9]),
        (READINGS + 5, [-1] * 9),
        (READINGS, [65535, 9.9e37, 3.4028235e38]),
        ([1, 2, 3, 4, 5] * 9, [98, 98, 99, 99]),
        ([0, 1] * 9, [-99]),
        (READINGS / 3 + 20, [99.9, 99.9]),
    ],
)
def test_codes_far_from_the_rest_are_found(rest, codes):
    assert find_sentinels(np.r_[rest, codes].astype(float)) == sorted(set(codes))


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.zeros(300), RANDOM.exponential(3, 40)],
        np.r_[np.zeros(300), RANDOM.normal(5000, 10, 100)],
        [0, 1] * 20,
        [-1, 0, 1] * 20,
        np.repeat(np.r_[0, 10.0 ** np.arange(-3, 5)], 4),
        np.repeat(10.0 ** np.arange(-20, 5), 4),
        np.repeat(np.arange(-1, 40), 4),
        np.r_[np.arange(18, 95), 99, 99],
        np.r_[READINGS, 5000],
        np.r_[READINGS, [1393.7] * 5],
        [999, 999, 999],
        np.r_[1011:1020, 999],
        [20, 25, 37, 98] * 2,
    ],
)
def test_real_values_are_left_alone(values):
    assert find_sentinels(np.array(values, dtype=float)) == []


def test_a_sentinel_is_a_gap_in_training_and_at_prediction():
    x = np.r_[READINGS, [-200] * 6]
    dataset = prepare(table_from_columns({"x": x, "y": np.arange(206)}), ColumnOptions(target="y"))
    assert "'x' has -200 in 6 cells" in dataset.warnings[0]
    assert dataset.X.min() >= 0
    cells = {"x": [None, -200, -9999]}
    for found in (dataset.encoding.encode_cells(cells), dataset.encoding.encode(table_from_columns(cells))):
        assert found.X.tolist() == [dataset.X[-1].tolist()] * 3


def test_a_customary_code_that_training_never_had_is_an_unseen_gap():
    encoding = prepare(table_from_columns({"x": READINGS, "y": READINGS}), ColumnOptions(target="y")).encoding
    found = encoding.encode_cells({"x": [-9999, -50]})
    assert found.X[:, 0].tolist() == [encoding.columns[0].fill, -50]
    assert found.unseen.tolist() == [True, False]
