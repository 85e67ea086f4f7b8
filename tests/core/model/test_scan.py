import numpy as np
import pytest

from rsvr.core.model.cells import held_spells
from rsvr.core.model.curve import Curve
from rsvr.core.model.products import ProductSum
from rsvr.core.model.scan import scan


def scanned(shifts, seed=0):
    y = shifts + np.random.default_rng(seed).normal(size=len(shifts))
    return scan(y, np.zeros(len(y)), np.ones(len(y)))


@pytest.mark.parametrize("seed", range(20))
def test_runs_of_any_place_and_length_are_found_to_the_row(seed):
    rng, shifts = np.random.default_rng(seed), np.zeros(3000)
    firsts = np.arange(100, 2900, 350) + rng.integers(100, size=8)
    spans = [(first, first + length) for first, length in zip(firsts, rng.integers(3, 150, 8), strict=True)]
    for first, end in spans:
        shifts[first:end] = rng.choice([-1, 1]) * rng.uniform(10, 100)
    excursions, changes = scanned(shifts, seed)
    assert [(each.first, each.end) for each in excursions if each.end - each.first > 1] == spans
    assert not changes


@pytest.mark.parametrize("rows", [10, 30, 100])
def test_a_swing_that_builds_up_is_no_fault(rows):
    swing = np.interp(np.arange(2000), 900 + rows * np.arange(4), [0, 25, 25, 0])
    assert not scanned(swing).excursions


def test_a_change_is_not_paired_with_a_later_fault():
    shifts = 10.0 * (np.arange(2000) >= 700)
    shifts[900:930] = 0
    excursions, changes = scanned(shifts)
    assert [(each.first, each.end) for each in excursions] == [(900, 930)]
    assert [(each.first, each.size) for each in changes] == [(700, pytest.approx(10, abs=0.5))]


def test_the_rows_between_two_faults_are_sound():
    shifts = np.zeros(1000)
    shifts[400:430] = shifts[436:470] = 30
    assert [(each.first, each.end) for each in scanned(shifts).excursions] == [(400, 430), (436, 470)]


@pytest.mark.parametrize("step", [0.01, 0.1, 0.5])
def test_a_spell_is_held_only_against_how_long_its_column_usually_holds(step):
    values = np.round(
        (np.sin(np.arange(4000) / 15) * 3 + np.random.default_rng(0).normal(0, 0.1, 4000)) / step
    )
    assert held_spells(values) == []
    values[1000:1200] = values[1000] + 0.5
    assert held_spells(values) == [(1000, 1200)]


def test_products_of_curves_agree_with_numpy():
    rng = np.random.default_rng(0)
    first, second, level = (
        Curve(np.sort(rng.normal(size=count)), rng.normal(size=count)) for count in (9, 2, 1)
    )
    other = Curve(first.knots, rng.normal(size=9))
    inputs = np.r_[rng.normal(0, 2, (200, 2)), np.c_[first.knots, first.knots]]
    u, v = inputs.T
    products = ({0: first}, {0: other, 1: second}, {1: level}, {1: first, 0: second})
    expected = first(u) + other(u) * second(v) + level(v) + first(v) * second(u)
    np.testing.assert_allclose(ProductSum.of(products).at(inputs), expected, atol=1e-12)
