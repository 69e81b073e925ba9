import io
import json

import polars as pl
import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.kinds.rfid.reader import reader_in_key
from tests.ingest.landing import RFID_HEADER, SAMPLES, at, observed, read, rejects

ZEBRA = (SAMPLES / "rfid/zebra-iot.json").read_text()


def column(batch, name):
    return batch.observations[name].to_list()


def values(*cells, delimiter=",", **settings):
    rows = "".join(f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells))
    return column(read("table", f"id{delimiter}a\n{rows}", **settings), "value")


def test_an_antenna_keeps_one_name_across_formats():
    event = {"time": at(14), "reader": "10.0.0.7:5084", "antenna": 1.0, "rssi": -50, "epc": "ab"}
    pl.DataFrame([event]).write_parquet(typed := io.BytesIO())
    files = {
        "a": typed.getvalue(),
        "b": json.dumps(event, default=str),
        "c": RFID_HEADER
        + "".join(f"1772373600,10.0.0.7:5084,{port},-50,0xAB\n" for port in ("1", "1.0", "1E+00", "1.10")),
    }
    batch = read("rfid", files)
    assert observed(batch) == [("AB", at(14), f"10.0.0.7:5084:{port}", -50) for port in ("1", "1.10")]
    assert batch.duplicates == 4


def test_a_column_mapping_reads_any_other_layout():
    record = {
        "at": "2026-03-01 14:00",
        "tag": {"code": "pallet-7b"},
        "gate": "g",
        "aerial": "left",
        "level": -545,
    }
    columns = {"id": "tag.code", "time": "at", "reader": "gate", "antenna": "aerial", "rssi": "level"}
    batch = read("rfid", json.dumps(record), columns=columns, rssi_scale=0.1)
    assert observed(batch) == [("pallet-7b", at(14), "g:left", -54.5)]


def test_a_mapped_name_that_a_file_lacks_is_reported():
    batch = read("rfid", RFID_HEADER + "1772373600,a,1,-50,AB\n", columns={"time": "seen"})
    assert batch.warnings == ("in.csv: has no column 'seen', which `columns.time` names",)


@pytest.mark.parametrize("encoded", ["+/8=", "-_8"])
def test_impinj_epcs_come_in_either_base64_alphabet(encoded):
    event = {
        "timestamp": "2026-03-01T14:00:00Z",
        "hostname": "a",
        "tagInventoryEvent": {"epc": encoded, "antennaPort": 1, "peakRssiCdbm": -5450},
    }
    assert observed(read("rfid", json.dumps([event]))) == [("FBFF", at(14), "a:1", -54.5)]


@pytest.mark.parametrize("sample", ["impinj-iot.jsonl", "sllurp.csv", "itemtest-quoted-commas.csv"])
def test_long_files_are_read_like_short_ones(sample):
    content = (SAMPLES / "rfid" / sample).read_text()
    rows = "".join(content.splitlines(keepends=True)[-3:])
    batch = read("rfid", content + rows * 50)
    assert (observed(batch), batch.duplicates) == (observed(read("rfid", content)), 150)


def test_a_file_of_heartbeats_holds_no_rows():
    batch = read(
        "rfid", json.dumps({"type": "heartbeat", "timestamp": "2026-03-01T14:00:00Z", "data": {"up": 1}})
    )
    assert (batch.read, batch.warnings) == (0, ("in.csv: holds no rows",))


@pytest.mark.parametrize(
    ("key", "reader"),
    [
        ("dock-a/0001.json", "dock-a"),
        ("reader=dock-a/hour=14/part.json", "dock-a"),
        ("14/dock-2_2026-03-01T14.json.gz", "dock-2"),
        ("FX9600123456-000017.json", "FX9600123456"),
        ("10.0.0.7/a.json", "10.0.0.7"),
    ],
)
def test_an_unnamed_reader_comes_from_the_key(key, reader):
    assert reader_in_key(key) == reader


def test_settings_name_an_unnamed_reader():
    assert column(read("rfid", ZEBRA, reader="gate"), "feature")[0] == "gate:1"
    assert column(read("rfid", {"x_g7_y": ZEBRA}, reader_pattern="_(.+)_"), "feature")[0] == "g7:1"
    with pytest.raises(InputError, match="`reader_pattern`"):
        read("rfid", ZEBRA, reader_pattern="_(.+)_")


@pytest.mark.parametrize(
    ("sample", "votes"),
    [
        ("amazon-2014.json", [1300, 0, 4, 2]),
        ("amazon-2014.csv", [1300, 0, 4, 2]),
        ("amazon-2018.json", [1204, 0, 3, 0]),
        ("amazon-2023.jsonl", [1204, 0, 3, 0]),
    ],
)
def test_reviews_keep_their_votes_and_nothing_else(sample, votes):
    batch = read("reviews", (SAMPLES / "reviews" / sample).read_bytes())
    assert batch.observations.columns == ["id", "time", "feature", "value", "helpful", "votes"]
    assert (column(batch, "helpful"), column(batch, "votes")) == ([1204, 0, 3, 0], votes)


def test_old_dumps_hold_python_literals():
    content = (SAMPLES / "reviews/amazon-2014.json").read_text()
    literals = "".join(f"{json.loads(line)!r}\n" for line in content.splitlines())
    assert read("reviews", literals).observations.equals(read("reviews", content).observations)


@pytest.mark.parametrize("ids", ["A1XQ7,0000013714", "0000013714,A1XQ7"], ids=["2014", "2018"])
def test_ratings_only_files_have_no_header(ids):
    assert observed(read("reviews", f"{ids},5.0,1772323200\n")) == [("0000013714", at(), "A1XQ7", 5)]


def test_ratings_only_files_with_other_ids_need_their_header_set():
    with pytest.raises(InputError, match="`header`"):
        read("reviews", "7,9,5,1772323200\n")
    batch = read("reviews", "7,9,5,1772323200\n", header=["user", "item", "rating", "time"])
    assert observed(batch) == [("9", at(), "7", 5)]


def test_the_quarantine_holds_no_review_text_or_name():
    header = "reviewerID,asin,reviewerName,overall,unixReviewTime\n"
    batch = read(
        "reviews",
        header
        + "A,B,Ann Lee,4,1772323200\nA,C,Lee, Ann,4,1772323200\nA,D,4,Ann,1772323200\nA,E,Ann,0,1772323200\n",
    )
    assert batch.quarantine["value"].to_list() == [None, None, "0"]
    assert "outside 1 to 5" in rejects(batch)[5]


@pytest.mark.parametrize(
    "content",
    ["id,a\n3008E5,1\n000123,1\nNA,1\n", '{"id":3008E5,"a":1}\n{"id":"000123","a":1}\n{"id":"NA","a":1}'],
)
def test_ids_are_text(content):
    assert column(read("table", content), "id") == ["3008E5", "000123", "NA"]


@pytest.mark.parametrize(
    "written",
    [
        "-1234.5",
        " -1,234.5 ",
        "-1.234,5",
        "\u22121\u00a0234,5",
        "(1234.50)",
        "1234.5-",
        "-1'234.5",
        "-1.2345E+03",
    ],
)
def test_spellings_of_one_number(written):
    assert values(written) == [-1234.5]


@pytest.mark.parametrize("written", ["1e39", "1,2,3", "20.5.1", "4-5"])
def test_a_damaged_number_is_quarantined(written):
    assert values("1", written) == [1]


def test_a_doubtful_mark_is_settled_by_the_file_or_the_setting():
    assert values("1,234", "0,5") == [1.234, 0.5]
    assert values("1,234", "0.5") == [1234, 0.5]
    assert values("1.234", "0,5") == [1234, 0.5]
    assert values("1.234") == values("1,234", decimal="comma") == [1.234]
    for cells, delimiter in ((["7", "1,234"], ","), (["7", "1.234"], ";")):
        with pytest.raises(InputError, match=r"line 3: .*`decimal`"):
            values(*cells, delimiter=delimiter)


@pytest.mark.usefixtures("any_blocks")
def test_a_late_decimal_comma_never_leaves_early_numbers_misread():
    try:
        assert values("1.234", *["7"] * 300, "0,5")[0] == 1234
    except InputError as error:
        assert "`decimal`" in str(error)  # noqa: PT017


def test_marks_for_no_reading():
    assert values("5", "", "NaN", "n/a", "100.0", "off", "TRUE", no_reading=[100, "OFF"]) == [
        5,
        1,
        *[None] * 5,
    ]


def test_table_rows_with_one_key_fill_gaps_but_never_overrule():
    batch = read("table", {"1": "id,a\nx,1\ny,1\nz,1\n", "2": "ID,A ,b\nx,,2\ny,3,\nz,1,\n"})
    assert observed(batch) == [("x", at(), "a", 1), ("x", at(), "b", 2), ("z", at(), "a", 1)]
    assert (batch.quarantine["value"].to_list(), batch.duplicates) == (["y", "y"], 1)


def test_a_column_of_words_is_left_out_with_a_warning():
    batch = read("table", "id,a,remarks\nx,1,checked\ny,2,lot 7\nTotal,3,\n")
    assert (column(batch, "value"), rejects(batch)) == ([1, 2], {4: "is a row of totals"})
    assert "'remarks' holds words" in batch.warnings[0]


def test_a_label_never_becomes_a_feature():
    with pytest.raises(InputError, match="`ignore_columns`"):
        read("table", "id,a,Label\nx,1,0\n")
    assert column(read("table", "id,a,Label\nx,1,0\n", ignore_columns=["label"]), "feature") == ["a"]


def test_a_feature_never_takes_the_name_of_a_key():
    batch = read("table", "sample,id\nx,7\n", columns={"id": "sample"})
    assert observed(batch) == [("x", at(), "column:id", 7)]


def test_documents_become_counts_of_terms():
    batch = read("documents", "id,language,text\n1,EN,The <b>cat</b> and the 2 cats\n1,zh_CN,列出目录ls 好\n")
    assert dict(batch.observations.select("feature", "value").rows()) == {
        "en:the": 2,
        **dict.fromkeys(["en:cat", "en:and", "en:cats"], 1),
        **dict.fromkeys(["zh-cn:列出", "zh-cn:出目", "zh-cn:目录", "zh-cn:ls", "zh-cn:好"], 1),
    }


def test_two_texts_for_one_document_and_language_are_both_quarantined():
    batch = read("documents", "id,language,text\n1,en,one\n1,en,other\n2,en,same\n2,en,same\n")
    assert (list(rejects(batch)), batch.duplicates, column(batch, "id")) == ([2, 3], 1, ["2"])
