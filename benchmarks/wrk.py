"""Load from wrk."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

_TRIES = 8
_MOST_STOLEN_SECONDS = 0.03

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
    """GET, or POST `body` as JSON.

    A virtual machine's host may stop it for a tenth of a second, which would then be the p99. Such a run
    is repeated, and the least disturbed one counts.
    """
    request = http.build_request("GET" if body is None else "POST", path, json=body)
    http.send(request).raise_for_status()
    runs = {}
    for _ in range(_TRIES):
        before = _stolen_seconds()
        load = _run_once(request, seconds, connections)
        runs[_stolen_seconds() - before] = load
        if min(runs) <= _MOST_STOLEN_SECONDS:
            break
    return runs[min(runs)]


def _stolen_seconds() -> float:
    return getattr(psutil.cpu_times(), "steal", 0.0)  # only Linux counts them


def _run_once(request: httpx.Request, seconds: int, connections: int) -> Load:
    """Any failed request is an error, since refusals are fast."""
    command = f"wrk --threads 1 --connections {connections} --duration {seconds}s --timeout 60s".split()
    for name in ("Authorization", "Content-Type"):
        if name in request.headers:
            command += ["--header", f"{name}: {request.headers[name]}"]
    body = request.content.decode()
    posting = f"wrk.method = 'POST'\nwrk.body = [==[{body}]==]" if body else ""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "load.lua")
        script.write_text(posting + _SUMMARY)
        output = subprocess.check_output([*command, "--script", script, str(request.url)], text=True)
    failed, rate, p99 = json.loads(output.splitlines()[-1])
    if failed:
        raise RuntimeError(f"{failed} requests to {request.url.path} failed.")
    return Load(rate, p99)
