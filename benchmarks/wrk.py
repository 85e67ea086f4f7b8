"""Load from wrk."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx

_SUMMARY = """
done = function(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local rate = 1e6 * summary.requests / summary.duration
  print(string.format("[%d, %f, %f]", failed, rate, latency:percentile(99) / 1e3))
end
"""


@dataclass(frozen=True)
class Load:
    rate: float
    """Requests a second."""
    p99: float
    """Milliseconds."""


def run_wrk(http: httpx.Client, path: str, seconds: int, body: object = None, connections: int = 16) -> Load:
    """GET, or POST `body` as JSON. Any failed request is an error, since refusals are fast."""
    request = http.build_request("GET" if body is None else "POST", path, json=body)
    http.send(request).raise_for_status()
    command = f"wrk --threads 1 --connections {connections} --duration {seconds}s --timeout 60s".split()
    for name in ("Authorization", "Content-Type"):
        if name in request.headers:
            command += ["--header", f"{name}: {request.headers[name]}"]
    posting = "" if body is None else f"wrk.method = 'POST'\nwrk.body = [==[{request.content.decode()}]==]"
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "load.lua")
        script.write_text(posting + _SUMMARY)
        output = subprocess.check_output([*command, "--script", script, str(request.url)], text=True)
    failed, rate, p99 = json.loads(output.splitlines()[-1])
    if failed:
        raise RuntimeError(f"{failed} requests to {path} failed.")
    return Load(rate, p99)
