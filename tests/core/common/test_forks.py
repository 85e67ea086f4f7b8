import subprocess
import sys

import pytest

PROGRAM = """
import os, signal
import numpy as np, pandas as pd
from rsvr import RobustSVR

x = np.random.default_rng(0).normal(size=40)
frame = pd.DataFrame({"x": x, "n": np.arange(40), "site": ["a", "b"] * 20})
RobustSVR().fit(frame, np.sin(3 * x))
for columns in (["x", "n"], ["x", "site"]):
    if not os.fork():
        signal.alarm(60)
        try:
            print(len(RobustSVR().fit(frame[columns], np.sin(3 * x)).predict(frame[columns])), flush=True)
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_a_forked_child_fits_numbers_and_is_told_the_way_out_for_text():
    numbers, text = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).splitlines()
    assert numbers == "40"
    assert "get_context('spawn')" in text
