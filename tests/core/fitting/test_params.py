import pytest
from pydantic import ValidationError

from rsvr.core.common.errors import InputError
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr, svr


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epsilom": 1}, "Did you mean 'epsilon'. Known: kernel, tau, .*anneal"),
        ({"c": 1}, "Did you mean 'C'"),
        ({"gamma": 1}, "Use tau = "),
        ({"loss": "polynomial", "epsilon": 0.1}, "epsilon cannot go with the loss 'polynomial'"),
        ({"loss": "polynomial", "knee": 0.1}, "knee cannot go with"),
        ({"loss": "epsilon_insensitive", "p": 3}, "p cannot go with"),
        ({"epsilon": 0, "p": 3}, "epsilon cannot go with"),
        ({"offset": 0}, "offset belongs to the kernel 'tanh'"),
        ({"tau": []}, "empty list"),
        ({"tau": [1, 0]}, "greater than 0"),
        ({"C": True}, "C cannot be true or false"),
        ({"C": float("inf")}, "finite"),
        ({"p": 1}, "greater than 1"),
    ],
)
def test_bad_params_name_their_fault(given, message):
    with pytest.raises(ValidationError, match=message):
        Params(**given)


@pytest.mark.parametrize(
    ("given", "loss"),
    [({}, "epsilon_insensitive"), ({"p": 3}, "polynomial"), ({"p": 3, "knee": 1}, "piecewise")],
)
def test_a_loss_is_implied_by_its_parameters(given, loss):
    assert Params(**given).implied_loss == loss


def test_defaults_fill_only_what_is_left_out():
    assert Params(epsilon=0).with_defaults(epsilon=1, C=2).given == {"epsilon": 0, "C": 2}


@pytest.mark.parametrize(
    ("method", "given", "rows", "message"),
    [
        (svr, {"epochs": 0}, 10, "'svr' does not use epochs"),
        (rsvr, {"anneal": 1}, 10, "'rsvr' does not use anneal"),
        (arrbfn, {"outlier_fraction": 0.1}, 10, "'arrbfn' does not use outlier_fraction"),
        (arrbfn, {"kernel": "matern"}, 10, "only the kernel 'gaussian'"),
        (arrbfn, {"loss": "piecewise"}, 10, "only the loss 'epsilon_insensitive'"),
        (rsvr, {"p": 1.5}, 20_000, "p = 1.5 takes at most 4,000 rows.*Use the loss"),
        (svr, {"p": 2, "kernel": "tanh"}, 20_000, "'tanh' takes at most 4,000 rows"),
        (arrbfn, {}, 1_000_000, "Use the method 'auto'"),
    ],
)
def test_a_method_refuses_what_it_cannot_do(method, given, rows, message):
    with pytest.raises(InputError, match=message):
        method.check(Params(**given), rows)
