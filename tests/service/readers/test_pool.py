import gzip
import os
import signal
from contextlib import closing
from functools import partial

import psutil
import pytest

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import ReadOptions
from rsvr.service.common.refusals import Unavailable
from rsvr.service.readers import transfer
from rsvr.service.readers.pool import Readers
from rsvr.service.settings import Settings


class StrikingInput:
    """Does something to the reader once that has taken the task."""

    def __init__(self, strike):
        self._strike = strike

    def __len__(self):
        return 8 << 20

    def pieces(self):
        self._strike()
        yield bytes(len(self))


def read(readers, data):
    return transfer.table_from_parts(*readers.run(transfer._read, b"{}", data))


def only_reader(readers):
    [reader] = readers._all
    return reader.pid


def test_a_reader_outlives_bad_input_and_is_replaced_if_it_dies_or_freezes(eventually):
    with closing(Readers(Settings(read_time_limit=3), ["rsvr.service.readers.transfer"])) as readers:
        assert read(readers, b"x,y\n1,2\n").columns == ["x", "y"]
        first = only_reader(readers)
        with pytest.raises(InputError, match="empty"):
            read(readers, b"")
        assert only_reader(readers) == first != os.getpid()

        psutil.Process(first).kill()
        assert len(read(readers, b"x,y\n1,2\n")) == 1
        with pytest.raises(TooLargeError, match=r"3 seconds.*RSVR_READ_TIME_LIMIT"):
            read(readers, StrikingInput(psutil.Process(second := only_reader(readers)).suspend))
    eventually(lambda: not psutil.pid_exists(second))


@pytest.mark.parametrize(
    ("number", "refusal"), [(signal.SIGKILL, Unavailable), (signal.SIGABRT, TooLargeError)]
)
def test_the_data_is_blamed_if_a_reader_aborts_but_not_if_it_is_killed(
    number, refusal, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # in case it dumps its core
    with closing(Readers(Settings())) as readers:
        readers.start_one()
        with pytest.raises(refusal):
            read(readers, StrikingInput(partial(os.kill, only_reader(readers), number)))


def test_a_program_reads_a_packed_file_under_the_same_limit():
    settings = Settings(api_memory_limit="150MiB")
    with pytest.raises(TooLargeError, match="memory limit of 50 MiB"):
        transfer.read_within_limits(gzip.compress(bytes(8 << 20)) * 60, ReadOptions(), settings)
