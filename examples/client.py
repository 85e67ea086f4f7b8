"""Fit on a running service, then watch new readings: python examples/client.py [URL]"""

import sys
from pathlib import Path

from rsvr import Client

with Client(*sys.argv[1:]) as client:
    job = client.fit(Path(__file__).parent / "data/pump.csv", target="power_kw", name="pump", progress=True)
    print(f"Fitted {job.ref}; its worst rows:", [row.row for row in client.outliers(job.ref, limit=5)])
    print(client.predict({"flow": [30, 80]}, model="pump", interval=0.9))

    readings = [{"flow": 80, "power_kw": 15.7}, {"flow": 80, "power_kw": 6.2}]
    for reading, is_bad in zip(readings, client.score(readings, model="pump").outliers, strict=True):
        print(reading, "looks wrong" if is_bad else "looks right")
