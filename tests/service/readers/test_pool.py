import gzip
import os
from contextlib import closing

import psutil
import pytest

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import ReadOptions
from rsvr.service.readers import transfer
from rsvr.service.readers.pool import Readers
from rsvr.service.settings import Settings


class FreezingInput:
    """Stops the reader once that has taken the task."""

    def __init__(self, pid):
        self._pid = pid

    def __len__(self):
        return 8 << 20

    def pieces(self):
        psutil.Process(self._pid).suspend()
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
            read(readers, FreezingInput(second := only_reader(readers)))
    eventually(lambda: not psutil.pid_exists(second))


def test_a_program_reads_a_packed_file_under_the_same_limit():
    settings = Settings(api_memory_limit="150MiB")
    with pytest.raises(TooLargeError, match="memory limit of 50 MiB"):
        transfer.read_within_limits(gzip.compress(bytes(8 << 20)) * 60, ReadOptions(), settings)
