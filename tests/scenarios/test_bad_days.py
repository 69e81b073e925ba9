"""Bad input gets a clear error, and changes no feature state, model or score."""

import json

import pytest
import torch

from fdesl_tasks.errors import DayFailedError, DeviceError, StoreError
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import keys
from tests.support.site import NEW, OLD, day, sensed


def with_bad_lines(number, count):
    lines = sensed(number, OLD)[0].write_csv().splitlines()
    for place in range(1, count + 1):
        lines[place] = lines[place].replace(str(day(number)), "oops")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("rows.csv", with_bad_lines(3, 30), r"30 of 150 lines.*rows\.csv, line 2"),
        ("rows.parquet", "PAR1 and no more", r"rows\.parquet"),
        ("rows.csv", "id,time,a1\n", "at least one row"),
    ],
    ids=["bad lines", "truncated", "no rows"],
)
def test_a_rejected_day_changes_nothing_and_holds_nothing_up(site, name, text, words):
    site.start()
    site.label(2)
    before, state = site.snapshot(), site.ledger.state_before(day(9))
    site.write(3, text, name)
    with pytest.raises(DayFailedError, match=words):
        site.run(3)
    assert site.day(3).verdict == "rejected"
    assert (site.snapshot(), site.ledger.state_before(day(9))) == (before, state)
    site.land(4)
    assert site.run(4).verdict == "stable"


def test_a_few_bad_lines_are_quarantined_and_counted(site):
    site.start()
    site.write(3, with_bad_lines(3, 2))
    counts = site.run(3).counts
    assert (counts.read, counts.accepted, counts.quarantined, counts.duplicates) == (150, 148, 2, 0)
    quarantine = read_table(site.stream.store, keys.Run(day(3), site.ledger.days[day(3)].run).quarantine)
    assert quarantine.select("file", "line").rows() == [("rows.csv", 2), ("rows.csv", 3)]
    assert site.scores(3).height == 148


def test_an_added_expectation_rejects_a_day_until_it_is_removed(site):
    site.start()
    site.land(3)
    suite = site.folder / "expectations/streams/site.yaml"
    suite.parent.mkdir(parents=True)
    suite.write_text("expectations: [{type: expect_table_row_count_to_be_between, kwargs: {min_value: 999}}]")
    with pytest.raises(DayFailedError, match="found 150"):
        site.run(3)
    assert (
        site.read_json(keys.Run(day(3), site.ledger.days[day(3)].run).validation)["result"]["success"]
        is False
    )
    suite.unlink()
    assert site.run(3).verdict == "stable"


def test_a_rejected_rerun_leaves_the_days_scores(site):
    site.start()
    before = site.snapshot()
    site.write(2, with_bad_lines(2, 100))
    with pytest.raises(DayFailedError):
        site.run(2)
    assert (site.day(2).verdict, site.snapshot()) == ("rejected", before)
    site.land(2)
    assert (site.run(2).verdict, site.snapshot()) == ("stable", before)


def test_the_stored_result_names_the_features_that_came_and_went(site):
    site.start()
    site.land(3, OLD[2:] + NEW)
    site.run(3)
    stored = site.read_json(keys.Run(day(3), site.ledger.days[day(3)].run).detection)["result"]["results"]
    found = {
        result["expectation_config"]["type"]: result["result"]["details"]["features"] for result in stored
    }
    assert found == {"expect_few_new_features": NEW, "expect_few_silent_features": OLD[:2]}


def test_unusable_labels_fail_one_night_after_its_scores(site):
    version = site.start().model_version
    site.write(2, "id,colour\nd2-0001,red\n", "labels.csv", "labels")
    site.land(3)
    with pytest.raises(DayFailedError, match=r"labels\.csv.*label"):
        site.run(3)
    assert site.day(3).model_version == version
    site.land(4)
    site.run(4)
    assert "cannot be used" in site.status.attention[0].problem
    site.label(2)
    site.land(5)
    assert site.run(5).trained == "supervised"
    assert not site.status.attention


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("step", ["training", "scoring"])
def test_demanding_cuda_without_a_gpu_fails_a_day_that_depends_on_it(site, step):
    site.land(1, labelled=True)
    site.land(2)
    site.run(*((1,) if step == "training" else (1, 2)))
    site.configure(**{step: {"device": "cuda"}})
    site.land(number := 2 if step == "training" else 3)
    before = site.snapshot()
    with pytest.raises(DeviceError, match=r"(?i)cuda"):
        site.run(number)
    assert site.snapshot() == before


def test_a_missing_folder_is_not_taken_for_no_data(site):
    site.configure(input="elsewhere/{day}/")
    with pytest.raises(StoreError, match="elsewhere does not exist"):
        site.run(1)
    assert not site.snapshot("")


@pytest.mark.parametrize("ledger", [{}, {"days": "laid out anew"}])
def test_a_store_of_a_newer_format_is_refused_untouched(site, ledger):
    site.start()
    site.land(3)
    newer = site.read_json(keys.LEDGER) | ledger | {"format_version": 2}
    site.stream.store.put(keys.LEDGER, json.dumps(newer).encode())
    before = site.snapshot("")
    with pytest.raises(StoreError, match=r"format version 2.*Upgrade"):
        site.run(3)
    assert site.snapshot("") == before


def test_labels_are_read_again_once_a_setting_settles_them(site):
    site.start()
    site.label(2, site.truth[2].rename({"label": "whereabouts"}))
    site.land(3)
    with pytest.raises(DayFailedError, match="label_columns"):
        site.run(3)
    site.configure(label_columns={"label": "whereabouts"})
    site.label(1, site.truth[1].rename({"label": "whereabouts"}))
    site.land(4)
    assert (site.run(4).trained, site.day(2).labelled_rows) == ("supervised", 150)
