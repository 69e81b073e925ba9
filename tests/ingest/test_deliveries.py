"""How Spark, Athena and Firehose compress, name and divide a day's files."""

import io
import json
import zipfile

import cramjam
import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.source import MAX_LINE_BYTES
from fdesl_tasks.kinds.rfid.reader import reader_in_key
from tests.ingest.landing import EIGHT, RFID_HEADER, at, observed, read, readings, reads

FIREHOSE = "08/dock-reads-3-2026-03-01-08-00-07-5a2c6f3e-1b7d-4c59-9a0e-7f1d2b3c4d5e"


def hadoop_snappy(data):
    def sized(part):
        return len(part).to_bytes(4) + part

    blocks = (data[start : start + 4000] for start in range(0, len(data), 4000))
    return b"".join(
        len(block).to_bytes(4)
        + b"".join(sized(bytes(cramjam.snappy.compress_raw(p))) for p in (block[:9], block[9:]))
        for block in blocks
    )


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("reads", data)
    return file.getvalue()


@pytest.mark.parametrize(
    "compress", [hadoop_snappy, lambda data: bytes(cramjam.snappy.compress(data)), zipped]
)
def test_the_other_compressions_of_spark_and_firehose(compress):
    packed = compress((RFID_HEADER + reads(300)).encode())
    assert read("rfid", packed).accepted == 300
    with pytest.raises(InputError, match=r"truncated|zip"):
        read("rfid", packed[:-20])


@pytest.mark.parametrize(
    ("kind", "key", "text", "row"),
    [
        ("table", "id=pump%201/hour=08/p", "a\n5\n", ("pump 1", at(), "a", 5)),
        ("documents", "language=fr/p", "id,text\nx,été\n", ("x", at(), "fr:été", 1)),
        ("reviews", "asin=B1/p", "user,rating,date\nR,4,2026-03-01\n", ("B1", at(), "R", 4)),
        ("rfid", "antenna=2/reader=a/site=b/p", f"epc,time,rssi\nAB,{EIGHT},-5\n", ("AB", at(8), "a:2", -5)),
        ("rfid", "gate=a/site=b/p", f"epc,time,ant,rssi\nAB,{EIGHT},1,-5\n", ("AB", at(8), "a:1", -5)),
        ("rfid", "reader=a/p", RFID_HEADER + f"{EIGHT},own,1,-5,AB\n", ("AB", at(8), "own:1", -5)),
    ],
)
def test_partitions_play_the_roles_that_no_column_does(kind, key, text, row):
    assert observed(read(kind, {key: text})) == [row]


def test_a_manifest_is_told_by_its_content():
    files = {
        "q-manifest.csv": "s3://bucket/q.csv\n",
        "ship-manifest.csv": "id,a\nx,1\n",
        "q.csv.metadata": b"\n\2",
    }
    assert readings(read("table", files)) == [("a", 1)]


@pytest.mark.parametrize("form", ["json", "csv"])
def test_files_of_one_record_are_read_like_one_file(form):
    rows = [("a", "on", "1,234"), ("b", "on", "0,5"), ("c", "off", "1-2"), ("d", "on", "7")]
    if form == "json":
        texts = [json.dumps(dict(zip(("id", "state", "flow"), row, strict=True)), indent=1) for row in rows]
    else:
        texts = ["id;state;flow\n" + ";".join(row) for row in rows]
    batch = read("table", {f"{n}.x": text for n, text in enumerate([*texts, texts[3][:-3]])})
    assert readings(batch) == [("flow", 0.5), ("flow", 1.234), ("flow", 7)]
    line = 1 + (form == "csv")
    assert batch.quarantine.select("file", "line").rows() == [("2.x", line), ("4.x", line)]


def test_the_counters_in_the_names_of_such_files_are_no_readers():
    tag = {"epc": "AB", "antenna": 1, "rssi": -50}
    files = {
        f"{name}.json": json.dumps(tag | {"time": 1772352000 + n})
        for n, name in enumerate(["dock1-0001", "dock1-0002", "dock2"])
    }
    assert read("rfid", files).observations["feature"].to_list() == ["dock1:1", "dock1:1", "dock2:1"]


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize("damaged", [0, 3, 5])
def test_one_damaged_record_in_a_firehose_object_costs_that_record(damaged):
    records = [json.dumps({"epc": f"A{n}", "time": EIGHT, "antenna": 1, "rssi": -50}) for n in range(6)]
    for cut in (7, 11, 30, -1):
        text = "".join(record[:cut] if n == damaged else record for n, record in enumerate(records))
        batch = read("rfid", {FIREHOSE: text})
        assert (batch.accepted, batch.quarantined) == (5, 1)
        assert set(batch.observations["feature"]) == {"dock-reads:1"}


def test_joined_records_may_exceed_the_limit_of_a_line():
    record = json.dumps({"epc": "AB", "time": EIGHT, "antenna": 1, "rssi": -50, "pad": "x" * 2**16})
    count = MAX_LINE_BYTES // 2**16 + 9
    assert read("rfid", record * count).read == count


def test_a_firehose_name_gives_its_stream():
    assert reader_in_key(FIREHOSE + ".gz") == reader_in_key(FIREHOSE.replace("-3-", "-12-")) == "dock-reads"
