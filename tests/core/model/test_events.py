import numpy as np

from rsvr.core.fitting.persistence import persistence_of
from rsvr.core.model.events import Series, find_events
from rsvr.core.model.reasons import SHIFTED, SPIKE


def test_a_shift_that_is_known_only_in_pieces_is_one_event():
    noise, rows = np.random.default_rng(0).normal(size=1000), np.arange(1000)
    shifts = np.select([rows < 300, rows < 400, rows < 450], [0, 30, -30], 0)
    known = np.isin(rows, np.r_[320:326, 370:375])
    ones = np.ones(1000)
    series = Series(100 + noise + shifts, 100 * ones, ones, shifts != 0, np.full(1000, SPIKE), known)
    events = find_events(series, persistence_of(noise, [], [], 1000))
    assert events == [(300, 400, SHIFTED), (400, 450, SHIFTED)]
