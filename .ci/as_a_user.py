"""Uses rsvr from outside, in an empty folder.

`docs` runs the examples, and each `sh` or `python` block of PAGES. Fence a block as `shell` to leave it out.
`main-job RSVR` fits and predicts with that installed command.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parent.parent
PAGES = [
    "README.md",
    *(f"docs/{page}.md" for page in ("logs", "calibration", "command-line", "client", "python")),
]
PATIENCE = 240  # a new install compiles its numeric loops during the first fit

_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_MAKE = re.compile(r"^make (serve|test)\b.*", re.MULTILINE)  # run below, and by .ci/run
_STRICT_SHELL = 'set -euxo pipefail; curl() { command curl -sS --fail-with-body "$@"; echo; }\n'


def follow_docs(port: int) -> None:
    Path(".venv").symlink_to(ROOT / ".venv")
    Path("examples").symlink_to(ROOT / "examples")
    os.environ["PATH"] = f"{ROOT / '.venv/bin'}{os.pathsep}{os.environ['PATH']}"
    with serving(port, "make", "--directory", str(ROOT), "serve", f"ARGS=--port {port}") as url:
        for page in PAGES:
            blocks = _BLOCK.findall((ROOT / page).read_text().replace(":8000", f":{port}"))
            shell = "".join(code for language, code in blocks if language == "sh")
            python = "".join(code for language, code in blocks if language == "python")
            assert shell or python, f"{page} has nothing to run"
            run("bash", "-c", _STRICT_SHELL + _MAKE.sub("", shell))
            run(sys.executable, "-c", python)
        for script in ("estimators", "onnx_export"):
            run(sys.executable, f"examples/{script}.py")
        run(sys.executable, "examples/client.py", url)
        run(sys.executable, "examples/draw_result.py", "result.png")


def do_main_job(port: int, rsvr: str) -> None:
    table = (ROOT / "examples/data/pump.csv").read_bytes()
    with serving(port, rsvr, "serve", "--port", str(port)) as url, httpx.Client(base_url=url) as http:
        reply = http.post(f"/fit?target=power_kw&wait={PATIENCE}", content=table, timeout=None)
        assert reply.status_code == 201, reply.text
        (prediction,) = http.get("/predict?flow=80", timeout=60).json()["predictions"]
        assert abs(prediction - 15.88) < 0.3, prediction  # the curve that pump.csv was drawn from
        for page in ("/", "/docs", "/models/default/report"):  # their files must be in the package
            http.get(page, timeout=60).raise_for_status()
        print(f"{rsvr} fitted, and predicted {prediction:.2f}")


@contextmanager
def serving(port: int, *command: str) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"
    environment = os.environ | {
        "RSVR_DATABASE_URL": f"sqlite:///{Path.cwd()}/rsvr.db",
        "RSVR_LOG_LEVEL": "warning",
    }
    with subprocess.Popen(command, env=environment, start_new_session=True) as service:
        try:
            deadline = time.monotonic() + PATIENCE
            while not is_up(url):
                assert service.poll() is None, "the service ended"
                assert time.monotonic() < deadline, "the service did not start"
                time.sleep(0.2)
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(service.pid, signal.SIGKILL)


def is_up(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


def run(*command: str) -> None:
    subprocess.run(command, check=True, timeout=PATIENCE)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        free_port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"docs": follow_docs, "main-job": do_main_job}[sys.argv[1]](free_port, *sys.argv[2:])
