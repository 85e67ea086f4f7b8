import pytest

from benchmarks.papers import POWER, SINC, SVR_MATCHES, first_epoch_under


def test_the_sinc_table():
    table = SINC.table()
    assert len(table) == 120
    assert len(table.filter(SVR_MATCHES)) >= 110
    assert table["rsvr"].mean() <= table["paper_rsvr"].mean()


@pytest.mark.parametrize(("loss", "C", "paper"), [("epsilon_small", 5, 0.04846), ("quadratic", 50, 0.04491)])
def test_the_best_settings_for_the_power_function(loss, C, paper):
    fit = POWER.fit_rsvr(loss, 0.5, C)
    assert POWER.rmse(fit.function) < paper < POWER.rmse(fit.start)


def test_arrbfn_with_the_published_step():
    fit = SINC.fit_arrbfn(0.1, learning_rate=0.01, anneal=1, epochs=400)
    assert fit.start.centre_count == 12
    assert SINC.rmse(fit.start) == pytest.approx(0.0683, abs=1e-4)
    assert first_epoch_under(fit, 0.01) == pytest.approx(350, abs=10)


@pytest.mark.parametrize(("epsilon", "published_epochs"), [(0.1, 156), (0.15, 323)])
def test_arrbfn_with_its_defaults_needs_fewer_epochs_than_published(epsilon, published_epochs):
    fit = SINC.fit_arrbfn(epsilon)
    assert first_epoch_under(fit, 0.01) <= published_epochs
    assert SINC.rmse(fit.function) < 0.01
