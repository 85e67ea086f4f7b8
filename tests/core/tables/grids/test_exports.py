"""The layouts of loggers, instruments and data portals. The values are made up."""

from datetime import datetime, timedelta
from typing import NamedTuple

import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import ReadOptions, read_table


class Export(NamedTuple):
    """In `line`, t is the time, i the row's number, y the target and v another reading."""

    target: str
    head: str
    line: str
    foot: str = ""

    def lines(self, rows):
        moments = (datetime(2024, 1, 9) + timedelta(hours=i) for i in range(rows))
        cells = (
            {"t": t, "i": i, "y": f"{10 + i / 4:.2f}", "v": f"{i * 7 % 23 + 0.5}"}
            for i, t in enumerate(moments)
        )
        return "".join(self.line.format(**each, y_comma=each["y"].replace(".", ",")) + "\n" for each in cells)

    def text(self, rows):
        return self.head + self.lines(rows) + self.foot


CHANNELS = "".join(f'CH{n},"CH {n}",M,TEMP,TC_K,Off,{n}00.0,0.0,degC\n' for n in range(1, 13))
SETTINGS = "".join(f"Setting {n},{n}.5\n" for n in range(16))
EXPORTS = {
    "logger with four header lines": Export(
        "Temp",
        '"TOA5","Mast","CR300","4321","Std.10","CPU:a.CR3","1234","Hourly"\n"TIMESTAMP","RECORD","Temp","RH",'
        '"Wind","Dir","Rain","Batt"\n"TS","RN","Deg C","%","m/s","deg","mm","V"\n'
        '"","","Avg","Smp","Avg","WVc","Tot","Min"\n',
        '"{t:%d/%m/%Y %T}",{i},{y},{v},{v},{i},0,12.6',
    ),
    "year first in two digits": Export(
        "Temp, °C", '"Plot Title: shed"\n"#","Date Time","Temp, °C","Stopped"\n', "{i},{t:%y/%m/%d %T},{y},"
    ),
    "details as wide as the data": Export(
        "Load",
        "Measurement\t\nVersion\t2\n***End***\n\nChannels\t2\t\nSamples\t30\t30\n"
        "Date\t2024/01/05\t2024/01/05\n"
        "Unit\tN\tV\nX0\t0.0\t0.0\nDelta\t1.0\t1.0\n***End***\t\t\nX_Value\tLoad\tBridge\tComment\n",
        "{i}.0\t{y}\t{v}",
    ),
    "a table of details above": Export(
        "GHI",
        "Source,ID,City,Lat,Lon,Zone\nSat,12,-,35.1,-100.2,-6\nYear,Hour,GHI,Temp,,\n",
        "2020,{i},{y},{v},,",
    ),
    "numeric details just as wide": Export(
        "GHI", "Lat,Lon,Height\n35.1,-100.2,12\nHour,GHI,Temp\n", "{i},{y},{v}"
    ),
    "a station line above": Export(
        "GHI", '723170,"FIELD",NC,-5.0,36.1,-79.9,273\nDate,Time,GHI,DNI\n', "{t:%m/%d/%Y},{t:%H:%M},{y},{v}"
    ),
    "records of several kinds, no header": Export(
        "x3",
        "LOCATION,Town,-,XX,0,50.0\nGROUND,3,0.5,,5.0,5.5,6.0,6.5,7.0,7.5,8.0,8.5\nCOMMENTS 1,none\n"
        "PERIODS,1,Data\n",
        "2001,{i},A7A7,{y},{v},0,0,9",
    ),
    "prose comments, no header": Export(
        "x1", "# Made up for a test\n# Gaps are filled\n#   monthly\n", " 2000  {y}  {v}"
    ),
    "starred notes, no header": Export(
        "x1", "* Probe data file:\n* System UTC = Jan 05 2024\n# name 0 = depth\n*END*\n", "  {i}.0  {y}  {v}"
    ),
    "percent comments": Export("T", "% Model: a.mph\n% Nodes: 40\n% x  T  u\n", "{i}  {y}  {v}"),
    "units in the names, spaces between": Export("Temp (C)", "Time (s) Temp (C) Flow [l/h]\n", "{i} {y} {v}"),
    "station text with remarks": Export(
        "tmax",
        "Town\nLocation 450900E 207200N, Lat 51.761 Lon -1.262, 63 metres amsl\n"
        "Estimated data is marked with a *.\n"
        "   yyyy  mm   tmax    tmin      af    rain\n              degC    degC    days      mm\n",
        "   1853  {i}   {y}   {v}    ---    62.8*",
        "   1900  1   ---   2.5    3    60.1  Provisional\n",
    ),
    "a legend below": Export(
        "P",
        "Latitude (decimal degrees):\t45.000\nElevation (m):\t250\n\n\nSlope: 30 deg. \ntime,P,G(i),T2m\n",
        "{t:%Y%m%d:%H%M},{y},{v},{v}",
        "\nP: system power (W)\nG(i): irradiance, plane of the array (W/m2)\nT2m: 2-m air temperature\n\n"
        "(c) 2001-2024\n",
    ),
    "a fenced header": Export(
        "T2M",
        "-BEGIN HEADER-\nDates (month/day/year): 01/01/2024 through 01/31/2024\n"
        "Location: Latitude  40.1   Longitude -3.2\n"
        "T2M     Temperature at 2 Meters (C)\n-END HEADER-\nYEAR,DOY,T2M,RH2M\n",
        "2024,{i},{y},{v}",
    ),
    "a row of field widths": Export(
        "flow",
        "# notes\n#\nagency\tsite\tdatetime\ttz\tflow\tcode\n5s\t15s\t20d\t6s\t14n\t10s\n",
        "GS\t01646500\t{t:%F %H:%M}\tEST\t{y}\tP",
    ),
    "a commented header over padded cells": Export(
        "TG",
        "SOURCE: institute\n\nTG = mean, in 0.1 degrees\n\n# STN,   HH,   TG,   TN\n\n",
        "  260, {i},  {y},  {v}",
    ),
    "digits to the hour": Export("TT", "ID;MESS_DATUM;  QN;TT;eor\n", "   44;{t:%Y%m%d%H};   3;  {y};eor"),
    "digits to the minute": Export(
        "TA", "# Site: XX,,\n# Version: 1,,\nTIMESTAMP_START,TA,RH\n", "{t:%Y%m%d%H%M},{y},{v}"
    ),
    "a table of channels above": Export(
        "CH1",
        f"Model,GL240\nSampling interval,1s\nAMP settings\nCH,Signal,Amp,Input,Range,Filter,Span,,\n"
        f"{CHANNELS}Data\n"
        "Number,Date&Time,ms,CH1,CH2,Alarm\nNO.,Time,ms,degC,degC,A1234\n",
        "{i},{t:%Y/%m/%d %T},0,+ {y},+ {v},LLLL",
    ),
    "names that begin with digits": Export(
        "101 (C)",
        "Name:,Run 1\nTotal Channels:,2\nScan Control:,Start Action:,Immediately\n"
        "Scan,Time,101 (C),Alarm 101\n",
        "{i},{t:%m/%d/%Y %T}:123,{y},0",
    ),
    "settings beside the units": Export(
        "CH1", "X,CH1,Start,Increment,\nSequence,Volt,-6e-03,1e-05\n", "{i},{y},"
    ),
    "one detail a line": Export(
        "LEVEL",
        "Serial_number:\n2031234\nLocation:\nWell 3\nLEVEL\nUNIT: m\nOffset: 0.0 m\n"
        "Date,Time,ms,LEVEL,TEMP\n",
        "{t:%Y/%m/%d},{t:%I:%M:%S %p},0,{y},{v}",
    ),
    "many settings above": Export("Abs", f"{SETTINGS}Wavelength,Abs\n", "{i}00,{y}"),
    "many settings above, no header": Export("x1", SETTINGS, "{i}00,{y}"),
    "many settings below": Export(
        "Abs", "Sample 1,\nWavelength (nm),Abs\n", "{i}00,{y}", f"\nSample 1\n{SETTINGS}"
    ),
    "statistics below": Export(
        "kW",
        "Time,kW,V\n",
        "{t:%F %T},{y},{v}",
        "Minimum,10,0.5\nMaximum,20,22.5\nAverage,15,11\nStd Dev,3,6\n",
    ),
    "a closing record": Export("kW", "HDR,LOAD\nTime,kW,V,A,Hz\n", "{t:%F %T},{y},{v},1,50", "FTR,48\n"),
    "groups over names over units": Export(
        "H", "file_info,,fluxes,\nfile,date,H,LE\n,[yyyy-mm-dd],[W+1m-2],[W+1m-2]\n", "a.ghg,{t:%F},{y},{v}"
    ),
    "a format among the units": Export(
        "Energie",
        "sep=;\nVersion CSV1|Tool SE|Decimalpoint comma\n\n;SN: 21;SN: 21\nZeit;Energie;Leistung\n"
        "dd.MM.yyyy HH:mm;kWh;kW\n",
        "{t:%d.%m.%Y %H:%M};{y_comma};{i},5",
    ),
    "one name over a value and its flags": Export(
        "気温(℃)",
        "時刻：2024/01/05 10:00:00\n\n,某所,某所,某所\n"
        "年月日時,気温(℃),気温(℃),気温(℃)\n,,品質情報,均質番号\n",
        "{t:%Y/%m/%d %T},{y},8,1",
    ),
    "periods": Export("Load", '"Time (CET)","Load"\n', '"{t:%d.%m.%Y %H:%M} - {t:%d.%m.%Y %H}:59","{y}"'),
    "an account above": Export(
        "USAGE",
        'Name,A PERSON\nAddress,"1 MAIN ST, TOWN"\nAccount Number,123\n\n'
        "TYPE,DATE,START,USAGE,UNITS,COST,NOTES\n",
        "Electric usage,{t:%F},{t:%H:%M},{y},kWh,${v},",
    ),
    "rules around the names": Export(
        "y", "run 4\n-----------\n  x     y     z\n---- ----- -----\n", "  {i}  {y}  {v}"
    ),
    "a leading tab": Export(
        "Vf",
        "EXPLAIN\nTAG\tCV\nRATE\tQUANT\t1.0E+002\tScan Rate\nCURVE\tTABLE\n\tPt\tT\tVf\tOver\n"
        "\t#\ts\tV vs. Ref.\tbits\n",
        "\t{i}\t{v}\t{y}\t..a..",
    ),
}


def targets(text, target, **options):
    table = read_table(text.encode(), ReadOptions(**options))
    return prepare(table, ColumnOptions(target=target))


@pytest.mark.parametrize("rows", [12, 48, 500])
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_rows(name, rows):
    export = EXPORTS[name]
    # Within one day, no step tells the day from the month.
    found = targets(export.text(rows), export.target, date_order="mdy" if rows < 24 else None)
    assert found.y.tolist() == [10 + i / 4 for i in range(rows)]
    assert found.rows[0] == 0
    if rows == 500 and "{t:" in export.line:
        assert 1704758400 in [
            int(column.origin) for column in found.encoding.columns if column.kind == "time"
        ]


@pytest.mark.parametrize("rows", [6, 500])
@pytest.mark.parametrize("name", ["logger with four header lines", "details as wide as the data", "periods"])
def test_joined_exports_are_one_table(name, rows):
    export = EXPORTS[name]
    table = read_table((export.text(rows) * 3).encode())
    assert len(table) == 3 * rows
    assert export.target in table.columns


@pytest.mark.parametrize("rows", [24, 300])
def test_blocks_under_other_headers_are_refused_until_one_is_chosen(rows):
    line = '"{t:%F %T} to {t:%F %H}:59:00","{y}",""'
    delivered, received = (
        Export("", f'\n"Data for the day"\n{way} period,{way} (kWh),Quality\n', line).text(rows)
        for way in ("Delivered", "Received")
    )
    text = "Energy usage\n" + (delivered + received) * 3
    with pytest.raises(InputError, match=r"second table.*'Received \(kWh\)'.*header_row"):
        read_table(text.encode())
    assert targets(text, "Delivered (kWh)", header_row=4).rows_read == 3 * rows
    assert targets(text, "Received (kWh)", header_row=rows + 7).rows_read == 3 * rows


def test_header_row_settles_what_the_rules_get_wrong():
    text = "Title\n3,1,2\n" + Export("", "", "{i},{y},{v}").text(20)
    assert read_table(text.encode()).columns == ["x0", "x1", "x2"]
    with pytest.raises(InputError, match="header_row"):
        targets(text, "1")
    assert targets(text, "1", header_row=2).rows_read == 20
    assert len(read_table(b"red,big\nblue,small\n", ReadOptions(header_row=0))) == 2
    with pytest.raises(InputError, match="line 99, but the file has nothing there"):
        targets(text, "1", header_row=99)


def test_a_header_under_hundreds_of_lines_is_found_by_its_number():
    text = "a note\n" * 900 + "x,y\n" + Export("", "", "{i},{y}").text(500)
    assert targets(text, "y", header_row=901).rows_read == 500


@pytest.mark.parametrize(
    ("encoding", "name"), [("shift_jis", "気温　平均"), ("gbk", "温度"), ("cp1251", "Температура")]
)
def test_the_error_names_the_encoding_option_and_it_works(encoding, name):
    data = f"x,{name}\n1,2\n3,4\n".encode(encoding)
    with pytest.raises(InputError, match="option encoding"):
        prepare(read_table(data), ColumnOptions(target=name))
    assert prepare(
        read_table(data, ReadOptions(encoding=encoding)), ColumnOptions(target=name)
    ).y.tolist() == [2, 4]
    with pytest.raises(InputError, match="not in the encoding 'utf-8'"):
        read_table(data, ReadOptions(encoding="utf-8"))


@pytest.mark.parametrize("name", ["klingon", "zlib", "rot13", "punycode", "", "a\0"])
def test_only_a_text_encoding_is_taken(name):
    with pytest.raises(ValueError, match="text encoding"):
        ReadOptions(encoding=name)


def test_one_repeated_word_among_numbers_is_a_gap():
    lines = [f"{i} {'MM' if i % 4 else i / 2} {'MM' if i % 3 else i}\n" for i in range(90)]
    found = targets("#hh WSPD WVHT\n#hr m/s m\n" + "".join(lines), "WVHT")
    assert found.y.tolist() == list(range(0, 90, 3))
    assert [column.kind for column in found.encoding.columns] == ["number", "number"]
