import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import sqlalchemy as sa

from rsvr.service.common.refusals import Conflict, NotFound, QueueFull
from rsvr.service.storage import blobs, schema
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.ledger import MAX_LOST_WORKERS, Ledger, Result, Submission
from rsvr.service.storage.queues import Turn

SUBMISSION = Submission("power", promote=True, options="{}", warnings=[], lane="quick", priority=1)
RESULT = Result(b'{"metrics": {}, "warnings": []}', b"model", b"verdicts")


@pytest.fixture
def ledger(database, settings):
    return Ledger(database, settings)


def accept(ledger, submission=SUBMISSION):
    return ledger.accept(submission, b"table", b"test").id


def count(database, table):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_a_worker_that_was_given_up_for_dead_changes_nothing(ledger, database):
    first = Turn(accept(ledger), 0)
    assert ledger.start(first)
    assert not ledger.start(first)  # Recovered by another worker, which queues the next turn.
    second = Turn(first.job_id, 1)
    assert ledger.start(second)

    assert not ledger.report(first, "refine", 0.5)
    assert not ledger.succeed(first, RESULT, "done")
    assert not ledger.fail(first, "late")
    assert ledger.succeed(second, RESULT, "done").version == 1
    assert not ledger.succeed(second, RESULT, "done")
    assert Catalog(database).listing("power").versions == [1]


def test_a_job_that_keeps_losing_its_worker_fails(ledger):
    job_id = accept(ledger)
    for number in range(MAX_LOST_WORKERS):
        assert ledger.start(Turn(job_id, number))
        ledger.start(Turn(job_id, number))
    job = ledger.get(job_id)
    assert job.status == "failed"
    assert "worker was lost" in job.error


def test_racing_endings_leave_one_ending_and_only_its_data(ledger, database):
    turns = [Turn(accept(ledger), 0) for _ in range(12)]
    endings = [
        lambda turn: ledger.succeed(turn, RESULT, "done"),
        lambda turn: ledger.succeed(turn, RESULT, "done"),
        lambda turn: ledger.fail(turn, "a cell with a NUL: \0"),
        lambda turn: ledger.cancel(turn.job_id),
    ]
    rng = random.Random(0)

    def end(ending, turn, delay):
        time.sleep(delay)
        return ending(turn)

    ledger.succeed(turns[0], RESULT, "done")  # So that there is a model, whoever wins the races.
    with ThreadPoolExecutor(len(endings)) as pool:
        for turn in turns:
            ledger.start(turn)
            racing = [pool.submit(end, ending, turn, rng.uniform(0, 0.01)) for ending in endings]
            told = {job.status for future in racing if (job := future.result())}
            assert told == {ledger.get(turn.job_id).status}

    succeeded = ledger.counts()["succeeded"]
    assert Catalog(database).listing("power").versions == list(range(1, succeeded + 1))
    assert count(database, schema.chunks) == 3 * succeeded  # Table, model and verdicts.


def test_simultaneous_requests_with_one_key_make_one_job(ledger, database):
    keyed = replace(SUBMISSION, idempotency_key="key", fingerprint="same")
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: accept(ledger, keyed), range(6)))) == 1
    assert count(database, schema.chunks) == 2


def test_simultaneous_requests_do_not_pass_the_queue_limit(database, settings):
    ledger = Ledger(database, settings.model_copy(update={"max_queued_jobs": 2}))
    with ThreadPoolExecutor(6) as pool:
        errors = [future.exception() for future in [pool.submit(accept, ledger) for _ in range(6)]]
    assert sum(isinstance(error, QueueFull) for error in errors) == 4
    assert ledger.counts() == {"queued": 2}


def test_odd_ids_and_pages_are_harmless(ledger):
    accept(ledger)
    for job_id in ("0" * 32, "\0", "' OR 1=1 --"):
        with pytest.raises(NotFound):
            ledger.get(job_id)
    assert ledger.page(limit=10**30, offset=10**30) == (1, [])


def succeed(ledger, job_id):
    ledger.start(turn := Turn(job_id, 0))
    return ledger.succeed(turn, RESULT, "done")


def test_the_later_submission_stays_live_whichever_ends_first(ledger, database):
    def live():
        return Catalog(database).listing("power").aliases["live"]

    first, second, third, fourth = (accept(ledger) for _ in range(4))
    staged = accept(ledger, replace(SUBMISSION, promote=False))
    succeed(ledger, staged)
    assert succeed(ledger, second).version == live() == 2
    assert "did not go live" in succeed(ledger, first).warnings[0]
    assert live() == 2
    assert succeed(ledger, third).version == live() == 4

    imported = Catalog(database).add_imported("power", b"model", "{}", promote=True)
    assert succeed(ledger, fourth).version > live() == imported


@pytest.mark.parametrize(
    ("act", "live", "reason"),
    [
        (lambda catalog: catalog.set_alias("power", "live", 1), 1, "version 1 was made live after"),
        (lambda catalog: catalog.set_alias("power", "live", 2), 2, "version 2 was made live after"),
        (lambda catalog: catalog.delete_alias("power", "live"), None, "'live' was removed after"),
    ],
    ids=["rollback", "promotion", "withdrawal"],
)
def test_what_a_person_decided_stands_against_earlier_jobs_only(ledger, database, act, live, reason):
    catalog = Catalog(database)
    succeed(ledger, accept(ledger))
    second = accept(ledger)
    catalog.set_alias("power", "staging", 1)  # which says nothing of `live`
    assert succeed(ledger, second).warnings == []

    earlier = accept(ledger)
    act(catalog)
    later = accept(ledger)
    assert [job.id for job in ledger.going_live("power")] == [later]
    assert reason in succeed(ledger, earlier).warnings[0]
    assert catalog.listing("power").aliases.get("live") == live
    assert succeed(ledger, later).version == catalog.listing("power").aliases["live"]


def test_deleting_a_model_ends_its_jobs_even_as_they_finish(ledger, database):
    succeed(ledger, accept(ledger))
    other = accept(ledger, replace(SUBMISSION, model="other"))
    *racing, queued = (accept(ledger) for _ in range(6))
    with ThreadPoolExecutor(3) as pool:
        endings = pool.map(partial(succeed, ledger), racing)
        Catalog(database).delete_all("power")
        list(endings)
    assert not succeed(ledger, queued)
    job = ledger.get(queued)
    assert (job.status, job.error) == (
        "cancelled",
        "The model 'power' was deleted after the job was submitted.",
    )
    assert ledger.cancel(other).error is None
    blobs.purge(database)
    assert (count(database, schema.versions), count(database, schema.chunks)) == (0, 0)


def test_an_addition_does_not_bring_back_the_rows_of_a_deleted_version(ledger, database):
    catalog = Catalog(database)
    for _ in range(2):
        succeed(ledger, accept(ledger))
    turn = Turn(accept(ledger), 0)
    ledger.start(turn)
    catalog.set_alias("power", "live", 1)
    catalog.delete_version("power", 2)
    job = ledger.succeed(turn, RESULT, "done", base=2)
    assert (job.status, catalog.listing("power").versions) == ("cancelled", [1])
    assert "power:2" in job.error


def test_a_key_does_not_answer_with_a_version_that_is_gone(ledger, database):
    keyed = replace(SUBMISSION, idempotency_key="key", fingerprint="same")
    job = succeed(ledger, accept(ledger, keyed))
    assert accept(ledger, keyed) == job.id
    Catalog(database).delete_all("power")
    with pytest.raises(Conflict, match="power:1 has been deleted"):
        accept(ledger, keyed)
