import re
from datetime import UTC, datetime

import numpy as np
import pytest

from rsvr.service.report.axes import Axis

SPELLING = str.maketrans({"−": "-", ",": "", "M": "e6", "B": "e9", "T": "e12"})


def test_ticks_say_where_they_stand():
    random = np.random.default_rng(0)
    for _ in range(300):
        width = 10 ** random.uniform(-12, 12)
        low = width * random.choice([-1, 1]) * 10 ** random.uniform(-2, 7)
        ticks = Axis.of_numbers("x", low, low + width).ticks
        said = [float(label.translate(SPELLING)) for label in ticks.values()]
        assert 2 <= len(said) <= 7
        assert said == pytest.approx(list(ticks), rel=0, abs=width * 1e-4)


def test_millions_are_short_and_counts_are_whole():
    assert list(Axis.of_numbers("x", 0, 2.2e6).ticks.values()) == ["0", "0.5M", "1M", "1.5M", "2M"]
    assert list(Axis.of_numbers("x", 1, 2, whole=True).ticks.values()) == ["1", "2"]


def test_any_span_of_time_has_a_few_ticks_and_says_its_year():
    random = np.random.default_rng(0)
    for width in np.geomspace(0.1, 2.5e11, 200):
        start = random.uniform(-1e9, 2e9)
        labels = list(Axis.of_times("when", start, start + width).ticks.values())
        assert 1 <= len(labels) <= 7
        assert width > 1e10 or re.search(r"\d{4}", labels[0])


@pytest.mark.parametrize(
    ("first", "last", "labels"),
    [
        ((2024, 3, 4, 11), (2024, 3, 5, 7), ["4 Mar 2024 12:00", "18:00", "5 Mar", "06:00"]),
        ((2023, 12, 24), (2024, 1, 14), ["25 Dec 2023", "1 Jan 2024", "8 Jan", "15 Jan"]),
        ((2023, 9, 20), (2024, 7, 10), ["Oct 2023", "Jan 2024", "Apr", "Jul"]),
        ((1958, 3, 1), (2024, 8, 1), ["1960", "1980", "2000", "2020"]),
    ],
)
def test_a_date_repeats_its_day_and_year_where_they_change(first, last, labels):
    ends = (datetime(*parts, tzinfo=UTC).timestamp() for parts in (first, last))
    assert list(Axis.of_times("when", *ends).ticks.values()) == labels
