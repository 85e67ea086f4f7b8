"""One thing about a log is turned through its range. `benchmarks.sweeps` takes every step."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sweeps import SWEEPS, mistakes, moved_by_reordering
from rsvr import RobustSVR

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")

STEPS = {
    "the number of outages": (4, 8),
    "the number of stuck spells": (8,),
    "the number of shifts": (4, 8),
    "the number of long shifts of 7 noise levels": (1, 4),
    "the length of a shift": (0, 7),
    "the size of a shift": (3, 9),
    "the place of an outage": (0, 5),
    "the place of a shift": (0, 5),
    "the length of a slip at the end": (1, 3),
    "the length of an outage at the end": (3,),
    "a fault in every column": (0, 1),
    "the moment of a lasting change": (0, 5),
    "a change beside outages": (2,),
    "the machines": (0,),
    "the unit of y": (4,),
    "the order": (1,),
}


@pytest.mark.parametrize(("sweep", "step"), [(name, step) for name in STEPS for step in STEPS[name]])
def test_the_answer_is_right(sweep, step):
    assert mistakes(replace(SWEEPS[sweep][step], seed=step)) == []


def test_other_orders_and_names_give_the_same_model():
    moves = [moved_by_reordering(seed, lambda table: RobustSVR().fit(table, "y")) for seed in range(12, 20)]
    assert np.max(moves) < 0.1
