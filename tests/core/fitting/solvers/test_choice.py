import subprocess
import sys

WITHOUT_CVXOPT = """
import sys
sys.modules["cvxopt"] = None
import numpy as np
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import train

x = np.linspace(0, 6, 30)
table = table_from_columns({"x": x, "y": np.sin(x) + x % 0.3})
for params in {}, {"kernel": "tanh", "C": 1e6}, {"loss": "piecewise"}, {"loss": "piecewise", "p": 1.5}:
    print(train(table, FitOptions(target="y", method="svr", params=params)).model.summary.method)
"""


def test_without_cvxopt_only_the_losses_that_need_it_are_refused():
    ran = subprocess.run([sys.executable, "-c", WITHOUT_CVXOPT], capture_output=True, text=True)
    assert ran.stdout.split() == ["svr"] * 3
    assert "InputError: The loss 'piecewise' with p = 1.5 needs the package cvxopt" in ran.stderr
