"""Label files of a number, and how they are told from those of classes."""

import pytest

from fdesl_tasks.errors import InputError
from tests.ingest.landing import labels, rejects, said


def listed(values, header="id,label"):
    return "\n".join([header, *(f"r{row:03d}{header[2]}{value}" for row, value in enumerate(values))]) + "\n"


@pytest.mark.parametrize(
    ("values", "is_number"),
    [
        ([12.5, 13], True),
        (range(100, 140), True),
        ([*range(40), "<LOD"], True),
        ([0, 1, 2, 3] * 9, False),
        (["1.0", "2.0"], False),
        ([f"{code:03d}" for code in range(60)], False),
        (["1.5", "dock", "gate"], False),
    ],
)
def test_the_labels_say_what_they_are(values, is_number):
    found = labels(listed(values))
    assert (found.table["label"].dtype.is_float(), found.unit is not None) == (is_number, is_number)


def test_where_that_is_unclear_the_setting_settles_it():
    with pytest.raises(InputError, match=r"25 different whole numbers.*Set `target` to class or number"):
        labels(listed(range(25)))
    assert labels(listed(range(25)), target="number").table["label"].to_list() == list(range(25))
    assert labels(listed([0.5, 1.5]), target="class").table["label"].to_list() == ["0.5", "1.5"]
    assert said(labels(listed([0.5, 1.5] * 30)), "2 different labels are taken for a number", "`target`")


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("id,label\na,1234.5\nb,-0.25\n", ""),
        ("ID;Label (µg/m³)\na;1.234,5\nb;-0,25\n", "µg/m³"),
        ('id,label [ppb]\na,"1,234.5"\nb,\N{MINUS SIGN}0.25\n', "ppb"),
        ("Station 4\n\nid\tPM10 [ug/m3]\na\t1234,5\n\nb\t-2,5E-1\n", "ug/m3"),
        ("id,PM10\na,1234.5\nb,-0.25\nc,NaN\nd,n/a\ne,-9999\nf,9.9e37\ng,-200\nh,\n", ""),
    ],
)
def test_a_file_as_it_is_saved_gives_the_clean_numbers(text, unit):
    found = labels(text, label_columns={"label": "PM10"} if "PM10" in text else {}, no_reading=[-200])
    assert found.table["id", "label"].rows() == [("a", 1234.5), ("b", -0.25)]
    assert (found.unit, found.quarantined) == (unit, 0)


def test_what_is_no_number_is_set_aside_or_refused():
    assert rejects(labels(listed([*range(40), "<LOD"]))) == {42: "label is not a number"}
    with pytest.raises(InputError, match="Set `decimal` to point or comma"):
        labels("id;label\na;1,234\nb;2,345\n")
    with pytest.raises(InputError, match="different units: ppb, ug/m3"):
        labels({"a.csv": "id,label (ppb)\na,1.5\n", "b.csv": "id,label (ug/m3)\nb,2.5\n"})


def test_readings_within_one_window_are_averaged_and_those_at_one_moment_must_agree():
    lines = [("a", "00:01", 1.5), ("a", "00:02", 2.5), ("b", "00:01", 1.5), ("b", "00:01", 9.5)]
    text = "id,time,label\n" + "".join(f"{tag},2026-03-01 08:{time},{label}\n" for tag, time, label in lines)
    found = labels(text, "rfid")
    assert found.table["id", "label"].rows() == [("A", 2.0)]
    assert list(rejects(found)) == [4, 5]
