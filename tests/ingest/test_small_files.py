"""Small files are read together, and must come out as if each had been read alone."""

import gzip
import json
import random
from unittest.mock import patch

import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.reader import FileReader
from tests.ingest.landing import RFID_HEADER, at, bound, observed, read, reads

TIMES = [
    "2026-03-01T10:00:{:02d}Z",
    "2026-03-01 10:00:{:02d}",
    "17723736{:02d}",
    "01.03.2026 10:00:{:02d}",
    "03/01/2026 10:00:{:02d}",
    "28/02/2026 23:59:{:02d}",
]
CELLS = {
    "rfid": {"epc": ["3008E5", "ab12"], "reader": ["dock"], "antenna": ["1", "2"], "rssi": ["-50", "-50.5"]},
    "reviews": {"asin": ["B1", "B2"], "user": ["ann", "bo"], "rating": ["4", "5.0"], "helpful": ["0", "3"]},
    "table": {
        "id": ["a", "b", "c"],
        "lux": ["1.25", "NA", "5000"],
        "bar": ["1013.251", "1013.252", *"123"],
    },
}
ODD = ["", "x", "1,234", "1.234", "4,5", "-9999", "total", '"', 'a"b', '"q,r"', "*****", "dBm", "\x01"]


def some_file(rng, kind, form, oddness):
    def odd():
        return rng.random() < oddness

    names = ["time", *(name for name in CELLS[kind] if not odd())]
    time = rng.choice(TIMES) if odd() else TIMES[form % 4]
    rows = [
        [time.format(rng.randrange(60)), *(rng.choice(CELLS[kind][name]) for name in names[1:])]
        for _ in range(rng.randint(2, 4))
    ]
    if odd() or odd():
        rng.choice(rows)[rng.randrange(len(names))] = rng.choice(ODD)
    if form % 3 == 2:
        lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    else:
        lines = [",;"[form % 3].join(row) for row in (names, *rows)]
        if odd():
            extra = rng.choice([names, names[::-1], ["unit"] * len(names), [""], ["a", "title"]])
            lines.insert(rng.randrange(len(lines)), ",;"[form % 3].join(extra))
    text = (("\r\n" if odd() else "\n").join(lines) + ("" if odd() else "\n")).encode()
    return gzip.compress(text) if odd() else text


def outcome(kind, files):
    try:
        batch = read(kind, files)
    except InputError as error:
        return str(error)
    return batch.observations.rows(), batch.quarantine.rows(), batch.duplicates, batch.warnings


def check_against_reading_alone(kind, seed):
    rng = random.Random(seed)
    files = {f"gate-{n % 2}_{n:05d}.txt": some_file(rng, kind, seed, 0.08) for n in range(8)}
    together = outcome(kind, files)
    with patch.object(bound(kind).reader(), "reads_bundles", False):
        assert together == outcome(kind, files)


@pytest.mark.parametrize("kind", CELLS)
@pytest.mark.parametrize("seed", range(3))
def test_files_come_out_as_they_do_alone(kind, seed):
    check_against_reading_alone(kind, seed)


def test_only_the_file_with_a_bad_row_is_read_alone():
    files = {f"{n:02d}.csv": RFID_HEADER + reads(3, 3 * n) for n in range(40)}
    files["17.csv"] += "1772373600,dock,1,loud,3008E5\n"
    with patch.object(FileReader, "read", autospec=True, side_effect=FileReader.read) as reading:
        batch = read("rfid", files)
    assert [len(call.args[0].source.names) for call in reading.call_args_list] == [40, 39, 1]
    assert batch.quarantine.rows() == [("17.csv", 5, "rssi is not a number", "loud")]
    assert batch.accepted == 120


def test_each_file_keeps_its_own_reader_lines_and_warnings():
    rows = "time,epc,rssi\n2026-03-01T10:00:00Z,AA,-50\n2026-03-0{}T10:00:00Z,BB,-60\n"
    batch = read("rfid", {"dock.csv": rows.format(1), "gate.csv": rows.format(9)})
    assert observed(batch) == [
        ("AA", at(10), "dock:1", -50),
        ("AA", at(10), "gate:1", -50),
        ("BB", at(10), "dock:1", -60),
    ]
    assert batch.quarantine.select("file", "line").rows() == [("gate.csv", 3)]
    assert [warning[:26] for warning in batch.warnings[:2]] == [
        "dock.csv: names no antenna",
        "gate.csv: names no antenna",
    ]


def test_one_file_does_not_settle_the_dates_of_another():
    def dated(day):
        return RFID_HEADER + f"{day} 10:00,dock,1,-50,AA\n{day} 10:01,dock,1,-50,AA\n"

    with pytest.raises(InputError, match=r"b\.csv, line 2: the date '03/04/2026' may start"):
        read("rfid", {"a.csv": dated("25/04/2026"), "b.csv": dated("03/04/2026")}, day=None)


def test_a_second_header_ends_with_its_file():
    swapped = "timestamp,antenna,reader,rssi,epc\n1772373600,2,gate,-50,AA\n"
    batch = read("rfid", {"a.csv": RFID_HEADER + reads(2) + swapped, "b.csv": RFID_HEADER + reads(2, 2)})
    assert batch.observations["feature"].to_list() == ["dock:1", "dock:1", "gate:2", "dock:1", "dock:1"]


@pytest.mark.parametrize(
    ("cells", "values", "warning"),
    [
        (["-9999", "20"], [20], "holds -9999, which is taken as a mark"),
        (["1013.251", "1013.252"], [1013.251, 1013.252], "float32 lacks the precision"),
        (["on", "off"], [], "holds words and is left out"),
    ],
)
def test_a_column_is_judged_within_its_file(cells, values, warning):
    files = {"a.csv": "id,x\na,-5000\nb,1\n", "b.csv": "id,x\nc,{}\nd,{}\n".format(*cells)}
    batch = read("table", files)
    assert batch.observations["value"].drop_nulls().to_list() == [-5000, 1, *values]
    assert [warning in each and each[:5] for each in batch.warnings] == ["b.csv"]


def test_one_file_does_not_settle_the_decimal_mark_of_another():
    with pytest.raises(InputError, match=r"b\.csv, line 2: the mark in '1,234'"):
        read("table", {"a.csv": "id;x\na;1,5\nb;2\n", "b.csv": "id;x\nc;1,234\nd;2\n"})


def test_every_file_may_end_in_a_row_of_totals():
    batch = read("table", {"a.csv": "id,x\na,1\nTotal,1\n", "b.csv": "id,x\nb,2\nc,3\n"})
    assert batch.quarantine.rows() == [("a.csv", 3, "is a row of totals", "Total")]
