import random

import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.source import MAX_CLASSES
from tests.ingest.landing import RFID_HEADER, at, labels, read, rejects

INTERVALS = "id,label,start,end\n"


def test_an_epc_matches_its_label_in_either_case():
    tag = read("rfid", RFID_HEADER + "1772373600,a,1,-50,e2aB\n").observations["id"][0]
    assert labels("EPC,Label\nE2Ab,dock\n", "rfid").table.rows() == [(tag, "dock", None, None)]


def test_other_ids_and_labels_come_through_exactly():
    table = labels("id,label\n000123,NA\nNA,none\nab,01\n").table
    assert table.select("id", "label").rows() == [("000123", "NA"), ("NA", "none"), ("ab", "01")]


def test_whole_numbers_are_one_class_however_they_are_written():
    assert labels({"a": "id,label\nx,1.0\n", "b": '{"id": "y", "label": 1}'}).table["label"].to_list() == [
        "1",
        "1",
    ]


def test_label_files_follow_the_rules_of_input_files():
    content = "Zones\r\n\r\nEnd ;Zone;START;Id\r\n01.03.2026 16:00;Süd;01.03.2026 15:00;x\r\n".encode(
        "cp1252"
    )
    result = labels(content, timezone="Europe/Madrid", label_columns={"label": "zone"})
    assert result.table.rows() == [("x", "Süd", at(14), at(15))]
    with pytest.raises(InputError, match="`date_order`"):
        labels(INTERVALS + "x,a,03/04/2026,\n")
    with pytest.raises(InputError, match=r"`label_columns\.label`"):
        labels("id,zone\nx,a\n")


def test_an_open_interval_ends_with_its_day():
    assert labels(INTERVALS + "x,a,,2026-03-01 14:00\n").table.rows() == [("x", "a", at(), at(14))]


def test_bad_labels_are_quarantined():
    result = labels(INTERVALS + "x,,,\ny,#N/A,,\nz,a,soon,\nw,a,2026-03-01 14:00,2026-03-01 13:00\nv,a,,\n")
    assert (list(rejects(result)), result.table["id"].to_list()) == ([3, 4, 5], ["v"])


def test_contradictions_are_quarantined_and_not_guessed():
    spans = [("a", 1, 9), ("b", 2, 3), ("a", 8, 10), ("b", 10, 11)]
    rows = "".join(f"m,{label},2026-03-01 {start}:00,2026-03-01 {end}:00\n" for label, start, end in spans)
    result = labels({"1": INTERVALS + rows + "m,c,,\nx,a,,\ny,a,,\n", "2": "id,label\nx,b\ny,a\n"})
    assert result.quarantine.select("file", "line").rows() == [("1", 2), ("1", 3), ("1", 7), ("2", 2)]
    assert result.table.select("id", "label").rows() == [("m", "c"), ("m", "a"), ("m", "b"), ("y", "a")]


def test_classes_that_look_alike_are_reported():
    assert "'Dock', 'dock' look alike" in labels("id,label\nx,dock\ny,Dock\n").warnings[0]


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="limit of 1,000 classes"):
        labels("id,label\n" + "".join(f"{n},c{n}\n" for n in range(MAX_CLASSES + 1)))


def test_no_files_give_an_empty_table():
    assert labels({}).table.schema == labels("id,label\nx,a\n").table.schema


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["true", "TRUE", "true", "1", "0", "0.0"], ["0", "true"]),
        (["True", "False"], ["False", "True"]),
        (["TRUE", "FALSE"], ["false", "true"]),
        (["2.0", "other"], ["2", "other"]),
        (["1.0", "1.0", "1", "1.5", "other"], ["1.0", "1.5", "other"]),
    ],
)
def test_spellings_of_one_number_or_truth_value_are_one_class(written, classes):
    table = labels("id,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(written))).table
    assert sorted(set(table["label"])) == classes


def test_a_request_that_comes_back_partly_filled_in_is_read_without_complaint():
    result = labels(
        "id;time;why;label;a\r\nx;01.03.2026 08:00;unsure;dock;1,5\r\ny;01.03.2026 09:00;new; ;2\r\n"
    )
    assert (result.table["id"].to_list(), result.read, result.warnings) == (["x"], 1, ())
    blank = labels("id,label\nx,\ny,\n")
    assert (blank.read, blank.warnings) == (0, ())


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_intervals_that_overlap_another_class_are_quarantined(seed):
    rng = random.Random(seed)
    starts = rng.sample(range(55), 30)
    spans = [(rng.choice("xy"), rng.choice("aab"), start, start + rng.randint(1, 4)) for start in starts]
    lines = (f"{tag},{name},{at(1, start)},{at(1, end)}\n" for tag, name, start, end in spans)
    assert set(rejects(labels("id,label,start,end\n" + "".join(lines)))) == {
        line
        for line, (tag, name, start, end) in enumerate(spans, 2)
        if any(t == tag and n != name and s < end and start < e for t, n, s, e in spans)
    }
