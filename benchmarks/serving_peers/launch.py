"""Starts each server as one process on loopback, and gives a client for it."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx

LOOPBACK = "127.0.0.1"
_PROJECT = Path(__file__).parents[2]
_START_SECONDS = 300

Running = AbstractContextManager[httpx.Client]


def rsvr(folder: Path) -> Running:
    """With a key, and otherwise on its defaults."""
    port, key = _free_port(), secrets.token_hex()
    command = [sys.executable, "-m", "rsvr", "serve", "--port", str(port)]
    return _running(command, folder, port, "/health", key)


def plain(folder: Path) -> Running:
    """With uvicorn's optional work turned off, as rsvr has it."""
    port = _free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.serving_peers.plain:app"]
    command += ["--host", LOOPBACK, "--port", str(port), "--no-access-log", "--no-proxy-headers"]
    return _running([*command, "--no-server-header"], folder, port, "/empty")


def mlserver(folder: Path, executable: Path) -> Running:
    """Predicting in its own process, which is its fastest setting for one small model."""
    port = _free_port()
    ports = {"http_port": port, "grpc_port": _free_port(), "metrics_port": _free_port()}
    settings = {"host": LOOPBACK, "parallel_workers": 0, "debug": False, **ports}
    (folder / "settings.json").write_text(json.dumps(settings))
    model = {"name": "default", "implementation": "benchmarks.serving_peers.runtime.Runtime"}
    (folder / "model-settings.json").write_text(json.dumps(model))
    return _running([str(executable.absolute()), "start", "."], folder, port, "/v2/models/default/ready")


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(
    command: list[str], folder: Path, port: int, probe: str, key: str = ""
) -> Iterator[httpx.Client]:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("RSVR_", "MLSERVER_"))
    }
    environment |= {"PYTHONPATH": str(_PROJECT), "RSVR_API_KEY": key}
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    log_path = folder / f"{port}.log"
    with (
        log_path.open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process,
        httpx.Client(
            base_url=f"http://{LOOPBACK}:{port}", headers=headers, timeout=600, trust_env=False
        ) as http,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(http, probe):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{' '.join(command)} did not start:\n{log_path.read_text()}")
                time.sleep(0.1)
            yield http
        finally:
            process.terminate()


def _answers(http: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError):
        return http.get(path).is_success
    return False
