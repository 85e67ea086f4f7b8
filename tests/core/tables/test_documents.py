import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsvr.core.errors import InputError
from rsvr.core.tables import Limits
from rsvr.core.tables.documents import LARGE_BYTES, parse_document

CELLS = st.one_of(
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=3),
    st.none(),
    st.booleans(),
)
ITEMS = st.recursive(
    CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=5,
)


def parse_large(text):
    return parse_document(text.encode().ljust(LARGE_BYTES), Limits())


def plain(value):
    return json.loads(json.dumps(value, default=np.ndarray.tolist))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(usual=ITEMS, odd=st.lists(ITEMS, max_size=2))
def test_it_reads_what_the_standard_library_reads(usual, odd):
    document = {"data": [usual] * 300 + odd, "other": odd}
    assert plain(parse_large(json.dumps(document))) == document


@pytest.mark.parametrize(
    "odd", [[[1], []], [[1, 2], []], [[[1], [2]]], [[[1, 2], []]], [[1, 2, 3], [4]], [2**53 + 1], [True]]
)
@pytest.mark.parametrize("usual", [1, [1, 2]])
def test_an_odd_item_is_not_flattened_into_the_numbers(usual, odd):
    document = [usual] * 300 + odd
    assert json.dumps(plain(parse_large(json.dumps(document)))) == json.dumps(document)


def test_long_lists_of_numbers_become_arrays():
    X = np.random.default_rng(0).normal(size=(300, 3))
    document = parse_large(json.dumps({"X": X.tolist(), "y": X[:, 0].tolist()}))
    assert (document["X"].tobytes(), document["y"].shape) == (X.tobytes(), (300,))


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ('{"a": 1, "a": 2}', "'a' is repeated"),
        ("NaN", "finite"),
        ("1e999", "finite"),
        ("[" * 40 + "]" * 40, "nested"),
    ],
)
def test_faults_are_named_as_in_a_small_body(item, words):
    with pytest.raises(InputError, match=words):
        parse_large(f"[{'1, ' * 300}{item}]")
