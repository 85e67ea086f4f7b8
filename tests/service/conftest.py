"""Real `rsvr` processes and real databases, on loopback and in temporary folders."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import psycopg
import pytest

from rsvr.core.formats.archive import load_model
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.service.backend import open_backend
from rsvr.service.jobs.checking import check_fit
from rsvr.service.settings import Settings
from rsvr.service.storage.migrate import open_database

# Generous, since the first fit on a machine waits for numba to compile.
PATIENCE = int(os.environ.get("RSVR_TEST_PATIENCE", "240"))

_numbers = itertools.count()


def wait_until(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    """`rsvr ARGUMENTS`, with each setting as an RSVR_* variable."""

    def __init__(self, folder, *arguments, **settings):
        self.settings = {"database_url": f"sqlite:///{folder}/rsvr.db", **settings}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RSVR_")}
        environment |= {f"RSVR_{name.upper()}": str(value) for name, value in self.settings.items()}
        self._log = folder / f"{arguments[0]}-{next(_numbers)}.log"
        with self._log.open("wb") as log:
            self.popen = subprocess.Popen(
                [sys.executable, "-m", "rsvr", *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def log(self):
        return self._log.read_text()

    def records(self, message):
        """The log's JSON lines with this message."""
        lines = (json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{"))
        return [line for line in lines if line["message"] == message]

    def wait_for(self, condition):
        def checked():
            assert self.popen.poll() is None, f"the process ended:\n{self.log}"
            return condition()

        return wait_until(checked)

    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True)

    def stop(self):
        """Send SIGTERM, and give the exit code."""
        self.popen.terminate()
        return self.popen.wait(timeout=60)

    def kill(self):
        """kill -9 of this process alone."""
        self.popen.kill()
        self.popen.wait()

    def close(self):
        """kill -9 of this process and all that it started."""
        if self.popen.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()


class Server(Process):
    def __init__(self, folder, *arguments, **settings):
        port = free_port()
        super().__init__(folder, "serve", "--port", str(port), *arguments, **settings)
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success

    def close(self):
        self.http.close()
        super().close()


class Caller:
    """Uses a backend in the test's own process, as the API does."""

    ENDLESS = FitOptions(target="y", method="rsvr", params={"epochs": 10**9, "tolerance": 0})
    QUICK = FitOptions(target="y", method="svr")

    def __init__(self, settings, worker):
        self._stack = ExitStack()
        backend = self._stack.enter_context(open_backend(settings, worker))
        self.jobs, self.registry = backend.jobs, backend.registry

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def submit(self, level=0, options=QUICK, table=None, idempotency_key=None, **arguments):
        """A job whose model predicts about `level`, unless it is given a table."""
        x = np.linspace(0, 6, 30)
        table = table or table_from_columns({"x": x, "y": level + np.sin(x) / 10})
        return self.jobs.submit(check_fit(table, options, **arguments), idempotency_key)

    def import_model(self, name, file, promote=True):
        return self.registry.import_model(name, file, load_model(file).summary.model_dump_json(), promote)

    def start_endless(self, **arguments):
        job = self.submit(options=self.ENDLESS, **arguments)
        return self.running(job)

    def running(self, job, attempt=1):
        """The job, once that attempt at it is under way."""

        def under_way():
            now = self.jobs.get(job.id)
            assert not now.finished, now
            return now.attempts >= attempt and now.progress.fraction > 0 and now

        return wait_until(under_way)

    def finish(self, job):
        return wait_until(lambda: (now := self.jobs.get(job.id)).finished and now)

    def fit(self, level=0, **arguments):
        job = self.finish(self.submit(level, **arguments))
        assert job.status == "succeeded", job
        return job

    def level(self, ref="default"):
        model = self.registry.resolve(ref).model
        return round(model.predict(model.encoding.encode_cells({"x": [3.0]})).values[0])


class Postgres:
    """A throw-away cluster."""

    def __init__(self):
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), shutil.which("pg_ctl")]
        if not any(found):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
        self.bin = Path(next(filter(None, found))).resolve().parent
        self.port = free_port()
        # PostgreSQL refuses to run as root, and other users cannot enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="rsvr-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "rsvr", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """Stop as in a crash."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    @contextmanager
    def frozen(self):
        """Its processes stop, and their sockets stay open."""
        leader = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        leader.suspend()
        processes = [leader, *leader.children()]
        try:
            for process in processes:
                process.suspend()
            yield
        finally:
            for process in processes:
                process.resume()

    def new_database(self):
        server, name = f"postgresql://rsvr@127.0.0.1:{self.port}", f"test_{next(_numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self.bin / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


@pytest.fixture(scope="session")
def eventually():
    return wait_until


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/rsvr.db"


@pytest.fixture
def postgresql_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """An empty database of each kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def settings(database_url):
    return Settings(database_url=database_url)


@pytest.fixture
def database(settings):
    with open_database(settings) as opened:
        yield opened


@pytest.fixture
def connect(_processes):
    """Opens a backend in this process, by default with no worker."""

    def open_(database_url, worker=False, **settings):
        return _processes.enter_context(Caller(Settings(database_url=database_url, **settings), worker))

    return open_


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service for all tests that need no settings of their own. Give your models distinct names."""
    with closing(Server(tmp_path_factory.mktemp("server"))) as shared:
        shared.wait_for(shared.is_up)
        yield shared


@pytest.fixture
def _processes():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_server(tmp_path, _processes):
    """Starts `rsvr serve`. Unless told otherwise, all of one test's processes share one SQLite file."""

    def start(*arguments, **settings):
        started = _processes.enter_context(closing(Server(tmp_path, *arguments, **settings)))
        started.wait_for(started.is_up)
        return started

    return start


@pytest.fixture
def start_worker(tmp_path, _processes):
    """Starts `rsvr worker`, and returns at once."""
    return lambda **settings: _processes.enter_context(closing(Process(tmp_path, "worker", **settings)))


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture(scope="session")
def fit(http):
    """Fits JSON or `content`, by default under a new name, and gives the job."""

    def fit_(body=None, content=None, **query):
        query = {"name": f"api-{next(_numbers)}", "wait": 240, **query}
        reply = http.post("/fit", params=query, json=body, content=content)
        assert reply.status_code == 201, reply.text
        return reply.json()

    return fit_


@pytest.fixture(scope="session")
def plane(fit):
    """The name of a model of y = 10 z + a, with the columns in that order. Its row 7 is bad."""
    z, a = np.random.default_rng(0).uniform(0, 10, (2, 80)).round(3).tolist()
    rows = [
        {"z": z[i], "a": a[i], "y": 10 * z[i] + a[i] + (-1) ** i / 10 + 500 * (i == 7)} for i in range(80)
    ]
    return fit({"rows": rows}, target="y")["model"]


@pytest.fixture(scope="session")
def keyed(server, plane, tmp_path_factory):
    """A service with both keys, small limits and no worker. Its default model is `plane`."""
    keys = SimpleNamespace(api_key="full-secret", predict_key="predict-secret")
    limits = {"max_body_bytes": 40 << 20, "max_table_bytes": 48 << 20, "max_rows": 1000, "max_columns": 50}
    folder = tmp_path_factory.mktemp("keyed")
    with closing(Server(folder, "--no-worker", max_queued_jobs=2, **vars(keys), **limits)) as started:
        started.wait_for(started.is_up)
        started.full = {"Authorization": f"Bearer {keys.api_key}"}
        started.predicting = {"Authorization": f"Bearer {keys.predict_key}"}
        file = server.http.get(f"/models/{plane}/export").content
        started.http.put("/models/default", content=file, headers=started.full).raise_for_status()
        yield started
