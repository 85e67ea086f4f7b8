import csv
import io

import numpy as np
import pytest

from rsvr.core.tables import read_table, write_csv


@pytest.mark.parametrize("rows", [2, 600])
def test_a_file_with_decimal_commas_is_written_with_points_alone(rows):
    line = "13.01.2024;1,5;1.234,5;1.200;12,5 %;2,5 kg;Rome, 1,5 km out;-0,25\n"
    table = read_table(("day;a;b;c;d;e;place;y\n" + line * rows).encode())
    written = b"".join(write_csv(table, {"prediction": np.full(rows, 0.5)}))
    last = list(csv.reader(io.StringIO(written.decode())))[-1]
    assert last == [
        "13.01.2024",
        "1.5",
        "1234.5",
        "1200",
        "12.5 %",
        "2.5 kg",
        "Rome, 1,5 km out",
        "-0.25",
        "0.5",
    ]


def test_thousands_commas_stay_as_they_were_written():
    written = b"".join(write_csv(read_table(b'x,y\n"1,234",2.5\n"2,345.5",3.5\n'), {}))
    assert written == b'x,y\n"1,234",2.5\n"2,345.5",3.5\n'


def test_addresses_and_telephone_numbers_are_not_taken_for_thousands():
    table = read_table(b"host;phone;count;y\n192.168.100.101;123 456 789;1.200;2,5\n")
    assert b"".join(write_csv(table, {})).splitlines()[1] == b"192.168.100.101,123 456 789,1200,2.5"
