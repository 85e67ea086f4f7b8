import shutil

import psutil

from rsvr.service.jobs import processes

LINE = {"X": list(range(30)), "y": [x % 7 for x in range(30)], "method": "svr"}


def fit_in_a_new_process(server):
    """The job's status, and the process that ran it."""
    status = server.http.post("/fit?wait=240", json=LINE).json()["status"]
    return status, psutil.Process(server.records("fit started")[-1]["pid"])


def test_fits_can_be_spawned_as_on_windows_and_macos(start_server):
    server = start_server(job_start_method="spawn")
    status, process = fit_in_a_new_process(server)
    assert (status, process.ppid()) == ("succeeded", server.pid)
    children = server.descendants()
    assert server.stop() == 0
    assert not psutil.wait_procs(children, timeout=60)[1]


def test_jobs_go_on_after_the_temporary_folder_has_been_removed(start_server, tmp_path, monkeypatch):
    (folder := tmp_path.parent / "t").mkdir()  # short, since it holds a socket
    monkeypatch.setenv("TMPDIR", str(folder))
    server = start_server()
    _, process = fit_in_a_new_process(server)
    shutil.rmtree(folder)
    for idle in process.parent().children():
        idle.kill()
    assert fit_in_a_new_process(server)[0] == "succeeded"
    padded = b'{"X": [1' + b" " * (34 << 20) + b"]}"  # so long that it waits on disk
    assert server.http.post("/predict", content=padded).is_success


def test_a_worker_that_can_start_no_process_does_not_count_as_alive(
    connect, sqlite_url, monkeypatch, eventually
):
    def refuse(*_):
        raise BlockingIOError

    monkeypatch.setattr(processes, "Child", refuse)
    caller = connect(sqlite_url, worker=True, worker_lease=0.5)
    eventually(lambda: caller.jobs.workers_alive() == 0)


def test_no_try_is_lost_to_a_process_that_died_idle_as_on_windows(connect, sqlite_url, monkeypatch):
    def poll(*_):
        raise BrokenPipeError

    def put_dead(nursery, process):
        monkeypatch.undo()
        process.kill()
        process.pipe.poll = poll
        nursery.put(process)

    monkeypatch.setattr(processes.Nursery, "put", put_dead)
    assert connect(sqlite_url, worker=True, job_attempts=1).fit().attempts == 1
