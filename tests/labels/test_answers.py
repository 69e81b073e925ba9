"""Answers that are given one at a time, as the labelling page does."""

from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import polars as pl
import pytest

from fdesl_tasks.errors import ConflictError, InputError
from fdesl_tasks.labels.answers import read_sheet
from fdesl_tasks.labels.requests import publish_request
from fdesl_tasks.labels.stored import labels_for
from fdesl_tasks.monitoring.pages import stream_page
from fdesl_tasks.monitoring.thing_pages import labelling_page
from fdesl_tasks.storage import keys
from tests.monitoring.test_pages import LINKS, soup
from tests.support.site import CLASSES, day, shared_site

pytestmark = pytest.mark.xdist_group("answers")

IDS = ["=1+1", "<b>ünit</b>", "007"]


@pytest.fixture(scope="module")
def _asked(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        site.land(1, labelled=True)
        rows = site.land(2, rows=12)
        site.write(2, rows.with_columns(id=pl.Series([*IDS, *rows["id"][3:]])).write_csv())
        site.run(1, 2)
    publish_request(site.stream, day(2), "command", 12)
    site.land(3)
    return site


@pytest.fixture
def asked(_asked, site):
    return site.take_over(_asked)


def sheet(site):
    return read_sheet(site.stream, site.ledger, day(2))


def row_keys(site):
    return {thing["id"]: thing["row_key"] for thing in sheet(site).things}


def test_the_next_night_takes_them_in_beside_a_file_and_nothing_is_written_where_files_land(asked):
    rows = row_keys(asked)
    asked.label(2, asked.truth[2].tail(2))
    for name, label in zip(IDS, ["North ", "-dock", "west"], strict=True):
        sheet(asked).answer(rows[name], label, "@ann")
    sheet(asked).skip(rows["d2-0003"], "@ann")
    file = pl.read_csv(asked.stream.store.read(keys.answers(day(2))))
    assert (file["answered_by"].to_list(), file["id"][0]) == (["'@ann"] * 3, "'=1+1")
    asked.run(3)
    taken = dict(labels_for(asked.stream.store, asked.ledger, day(2))["id", "label"].iter_rows())
    assert taken == {"=1+1": "north", IDS[1]: "-dock", "007": "west", **dict(asked.truth[2].tail(2).rows())}
    assert (asked.day(2).asked_rows, asked.status.request) == (5, None)
    assert [file.name for file in (asked.folder / "labels" / str(day(2))).iterdir()] == ["labels.csv"]


def test_nobody_overwrites_or_undoes_another_persons_answer(asked):
    row, late = row_keys(asked)["007"], sheet(asked)
    sheet(asked).answer(row, "north", "ann")
    with pytest.raises(ConflictError, match="ann has answered 007 already"):
        late.answer(row, "south", "bob")
    late.undo(row, "bob")
    assert [(line["label"], line["answered_by"]) for line in sheet(asked).answers] == [("north", "ann")]


def test_people_who_answer_at_once_lose_nothing(asked):
    opened, rows = sheet(asked), list(row_keys(asked).values())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: opened.answer(rows[at], "north", f"person-{at}"), range(12)))
    assert sheet(asked).answered == 12


def test_skips_are_ones_own_and_undo_goes_back_step_by_step(asked):
    first, second, third, *_ = sheet(asked).things
    sheet(asked).answer(first["row_key"], "north", "ann")
    sheet(asked).skip(second["row_key"], "ann")
    assert (sheet(asked).left_for("ann")[0], sheet(asked).left_for("bob")[0]) == (third, second)
    for back in second, first:
        sheet(asked).undo(sheet(asked).last_of("ann")["row_key"], "ann")
        assert sheet(asked).left_for("ann")[0] == back
    assert asked.run(3).warnings == ()
    assert (day(2) in asked.ledger.labels, asked.status.request.day) == (False, day(2))


@pytest.mark.parametrize("label", ["", "N/A", "two\nlines", "x" * 101])
def test_what_no_night_could_read_is_refused_at_once(asked, label):
    with pytest.raises(InputError):
        sheet(asked).answer(row_keys(asked)["007"], label, "ann")
    assert sheet(asked).answers == []


def test_the_settings_for_other_label_files_do_not_garble_answers(asked):
    asked.configure(label_columns={"id": "tag", "label": "zone", "time": "at"})
    sheet(asked).answer(row_keys(asked)["007"], "north", "ann")
    assert sheet(asked).answered == 1


def test_a_row_that_is_not_asked_for_or_a_stream_without_labels_is_refused(asked):
    with pytest.raises(ConflictError, match="no longer asks"):
        sheet(asked).answer("2026-03-02T08:00:00.000000Z/other", "north", "ann")
    asked.configure(labels=None)
    with pytest.raises(InputError, match="lacks the setting `labels`"):
        sheet(asked).answer(row_keys(asked)["007"], "north", "ann")


def test_the_page_has_a_button_for_each_class_and_ids_stay_text(asked):
    for name, row in row_keys(asked).items():
        if name != IDS[1]:
            sheet(asked).skip(row, "ann")
    page = soup(labelling_page(sheet(asked), LINKS, "ann", may_save=True))
    assert (page.select_one(".thing").text, page.select("b")) == (IDS[1], [])
    assert [button["value"] for button in page.select(".choices button")] == CLASSES


def test_a_page_in_a_file_holds_the_request_itself(asked):
    with urlopen(soup(stream_page(asked.stream)).select_one("#request [download]")["href"]) as file:
        assert file.read() == asked.stream.store.read(keys.request(day(2)))
