"""Compression, encodings, broken rows, truncation and limits."""

import bz2
import gzip
import io
import json
import lzma

import polars as pl
import pyarrow as pa
import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.source import MAX_COLUMNS, MAX_LINE_BYTES
from tests.ingest.landing import RFID_HEADER, SAMPLES, observed, read, reads, rejects

CLEAN = RFID_HEADER + reads(300)
EVENT = {"time": 1772373600, "reader": "dock", "antenna": 1, "rssi": -50, "epc": "AB"}


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_files_are_read_whole_or_not_at_all(compress):
    packed = compress(CLEAN.encode())
    assert observed(read("rfid", packed)) == observed(read("rfid", CLEAN))
    with pytest.raises(InputError, match=r"in\.csv.*truncated"):
        read("rfid", packed[:-20])


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN[:-35], id="missing fields"),
        pytest.param(CLEAN[:-5], id="short epc"),
        pytest.param((RFID_HEADER + reads(4))[:-5], id="short epc in a small file"),
        pytest.param(CLEAN + '1772373600,"do', id="open quote"),
        pytest.param(CLEAN.encode("utf-16")[:-1], id="half a character"),
        pytest.param((CLEAN.replace("dock", "süd") + "1772373600,sü").encode()[:-1], id="half an accent"),
        pytest.param(f"{json.dumps(EVENT)}\n{json.dumps(EVENT)[:-9]}", id="json lines"),
        pytest.param(json.dumps([EVENT] * 3, indent=1)[:-30], id="json record"),
        pytest.param(json.dumps([EVENT] * 3)[:-1], id="json array"),
        pytest.param(parquet(pl.DataFrame([EVENT]))[:-10], id="parquet"),
    ],
)
def test_a_truncated_file_is_an_error(content):
    with pytest.raises(InputError, match=r"in\.csv.*truncated"):
        read("rfid", content)


def test_a_last_value_that_may_be_cut_is_reported():
    assert "line 3 has no line end" in read("table", "id,a\nx,-54.5\ny,-5").warnings[0]


def test_a_line_of_endless_delimiters_is_an_empty_row():
    assert read("rfid", RFID_HEADER + "," * 500_000 + "\n" + reads(1)).read == 1


def test_a_whole_last_line_needs_no_line_end():
    assert read("rfid", CLEAN.rstrip()).accepted == 300


@pytest.mark.usefixtures("any_blocks")
def test_bad_rows_are_quarantined_with_their_lines():
    bad = [
        "1772373600,dock,1,-50",
        "1772373600,dock,1,-50,AB,more",
        "soon,dock,1,-50,AB",
        "1772373600,dock,1,loud,AB",
        "1772373600,dock,,-50,AB",
        "1772373600,dock,#DIV/0!,-50,AB",
        "1772373600,dock,1,-5450,AB",
        "1772373600,dock,1,-50,3.008E+23",
        '1772373600,"dock,1,-50,AB',
    ]
    batch = read("rfid", RFID_HEADER + reads(230) + "\n" + "\n".join(bad) + "\n" + reads(5, 230))
    assert batch.accepted == 235
    assert rejects(batch) == {
        233: "has 4 fields where the header has 5",
        234: "has 6 fields where the header has 5",
        235: "time is not in a known spelling (see `time_format`)",
        236: "rssi is not a number",
        237: "no antenna",
        238: "antenna is no port or name",
        239: "rssi is too large for dBm (see `rssi_scale`)",
        240: "id is damaged, or was turned into a number by a spreadsheet",
        241: "has a quote that is not closed",
    }
    assert batch.quarantine.row(3) == ("in.csv", 236, "rssi is not a number", "loud")


@pytest.mark.usefixtures("any_blocks")
def test_lines_are_counted_through_fields_that_span_them():
    rows = [f'{n},en,"one\n{n},fr,""two""\nthree"\n' for n in range(90)]
    batch = read("documents", "id,language,text\n" + "".join(rows) + "x,en,42\n")
    assert (batch.accepted, rejects(batch)) == (90, {272: "text has no words"})
    assert set(batch.observations["feature"]) == {"en:one", "en:fr", "en:two", "en:three"}


@pytest.mark.usefixtures("any_blocks")
def test_json_lines_go_on_after_a_bad_record():
    good = json.dumps(EVENT)
    lines = [
        good,
        good[:20],
        "7",
        "",
        good.replace("-50", '-50, "rssi": -60'),
        good.replace("AB", "C1") + good.replace("AB", "C2"),
    ]
    batch = read("rfid", "\n".join(lines) + "\n")
    assert (batch.accepted, list(rejects(batch))) == (3, [2, 3, 5])


@pytest.mark.usefixtures("any_blocks")
def test_records_in_an_indented_array_keep_their_lines():
    batch = read(
        "rfid",
        json.dumps([EVENT, EVENT | {"rssi": None}, EVENT | {"epc": "é"}], indent=1, ensure_ascii=False),
    )
    assert (batch.accepted, rejects(batch)) == (2, {9: "no rssi"})


def test_broken_json_in_an_array_is_an_error_with_its_line():
    with pytest.raises(InputError, match="line 4: is not valid JSON"):
        read("rfid", json.dumps([EVENT] * 2, indent=1).replace('"dock"', "dock", 1))


def test_python_code_in_a_record_is_not_run(tmp_path):
    line = "{'asin': 'B1', 'reviewerID': %s, 'overall': 5.0, 'unixReviewTime': 1772323200}\n"
    batch = read("reviews", line % "'A1'" + line % f"open({str(tmp_path / 'made')!r}, 'w').name")
    assert (batch.accepted, batch.quarantined) == (1, 1)
    assert not (tmp_path / "made").exists()


def test_files_joined_end_to_end_repeat_their_header():
    batch = read("rfid", RFID_HEADER + reads(2) + RFID_HEADER + reads(2, 2))
    assert (batch.read, batch.accepted) == (4, 4)


def test_a_title_that_names_an_id_is_not_the_header():
    batch = read("table", "ID,4711,,\n\nid,a,b,c\nx,1,2,3\n")
    assert list(batch.observations["feature"]) == ["a", "b", "c"]


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Склад"), ("gb18030", "仓库北门")])
def test_other_code_pages_are_refused_until_they_are_named(encoding, name):
    content = CLEAN.replace("dock", name).encode(encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read("rfid", content)
    assert set(read("rfid", content, encoding=encoding).observations["feature"]) == {f"{name}:1"}


@pytest.mark.parametrize("name", ["süd", "s€d"])
@pytest.mark.parametrize(("before", "line"), [("0,", 2), ("9,", 11)])
def test_a_stray_byte_in_utf8_is_refused_and_costs_one_row_once_utf8_is_named(name, before, line):
    content = CLEAN.replace("dock", name).encode()
    content = content.replace(f"{before}{name}".encode(), f"{before}süd".encode("cp1252"), 1)
    with pytest.raises(InputError, match=r"`encoding`.* utf-8 quarantines"):
        read("rfid", content)
    batch = read("rfid", content, encoding="utf-8")
    assert list(rejects(batch)) == [line]
    assert set(batch.observations["feature"]) == {f"{name}:1"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_lie_at_the_end_of_a_block(encoding, monkeypatch):
    content = "id,a\nsüd,1\n".encode(encoding)
    monkeypatch.setattr("fdesl_tasks.ingest.formats.decoding.BLOCK_BYTES", len("id,a\ns") + 1)
    assert list(read("table", content).observations["id"]) == ["süd"]


def test_a_byte_that_windows_1252_lacks_is_refused():
    with pytest.raises(InputError, match="neither UTF-8 nor Windows-1252"):
        read("table", "id,a\nšťáva,1\n".encode("cp1250"))


def test_empty_files_are_reported_and_markers_are_ignored():
    batch = read(
        "rfid",
        {"a.csv": "", "b.csv": RFID_HEADER, "c.gz": gzip.compress(b"\n"), "_SUCCESS": "{}", ".a.crc": b"\0"},
    )
    assert batch.warnings == ("a.csv: is empty", "b.csv: holds no rows", "c.gz: is empty")
    assert batch.observations.schema == read("rfid", CLEAN).observations.schema


def test_the_order_of_files_makes_no_difference():
    files = {"dock 1.csv": RFID_HEADER + reads(3) + "?\n", "dock+1.csv": RFID_HEADER + reads(3, 2) + "?\n"}
    one, other = read("rfid", files), read("rfid", dict(reversed(files.items())))
    assert (one.read, one.accepted, one.duplicates) == (8, 5, 1)
    assert one.observations.equals(other.observations)
    assert list(one.quarantine["file"]) == list(other.quarantine["file"]) == ["dock 1.csv", "dock+1.csv"]


def test_an_antenna_in_the_last_of_a_thousand_and_one_files_is_found():
    files = {
        f"{n:04d}.csv": RFID_HEADER + f"2026-03-01T10:00:00Z,dock,{1 + n // 1000},-50,{n:04X}\n"
        for n in range(1001)
    }
    batch = read("rfid", files)
    assert (batch.accepted, set(batch.observations["feature"])) == (1001, {"dock:1", "dock:2"})


@pytest.mark.parametrize(
    ("kind", "make", "message"),
    [
        ("rfid", lambda: RFID_HEADER + "x" * (MAX_LINE_BYTES + 1), "line 2: .* limit of 16 MB"),
        ("rfid", lambda: '{"a": ' + "[" * 100_000 + "\n", "nested too deeply"),
        ("rfid", lambda: '[{"a": ' + "[" * 100_000, "nested too deeply"),
        ("table", lambda: "id," + ",".join(f"c{n}" for n in range(MAX_COLUMNS)), "limit is 50,000"),
        ("rfid", lambda: b"PK\x03\x04" + bytes(40), "workbook that is no .xlsx"),
        ("rfid", lambda: bytes(range(256)), "is not text"),
        ("rfid", lambda: "when,where\n1,2\n", "line 1: found no column .* `columns.id`"),
        ("table", lambda: "id,a,A\n1,2,3\n", "two columns are named"),
        ("table", lambda: "1,2,3\n4,5,6\n", "found no header"),
    ],
)
def test_refusals_name_their_cause(kind, make, message):
    with pytest.raises(InputError, match=message):
        read(kind, make())


def test_the_size_limit_counts_decompressed_bytes():
    with pytest.raises(InputError, match="`max_file_gb`"):
        read("rfid", gzip.compress(CLEAN.encode()), max_file_gb=1e-5)


def test_a_file_that_expands_out_of_all_proportion_is_refused(monkeypatch):
    monkeypatch.setattr("fdesl_tasks.ingest.source.EXPANSION_FREE_BYTES", 1000)
    with pytest.raises(InputError, match="500 times its size"):
        read("rfid", gzip.compress(b"\n" * 2**20))


@pytest.mark.parametrize("sample", ["rfid/itemtest.csv", "rfid/zebra-iot.json", "reviews/amazon-2014.csv"])
def test_no_cut_through_a_sample_crashes_or_invents_a_row(sample):
    kind, content = sample.split("/")[0], (SAMPLES / sample).read_bytes()
    whole = set(observed(read(kind, content)))
    for size in range(0, len(content), 13):
        try:
            assert set(observed(read(kind, content[:size]))) <= whole
        except InputError as error:
            assert str(error).startswith("in.csv")  # noqa: PT017
