"""Mistaken days, changed settings and corrected files. Each takes effect, or is named with its remedy."""

import shutil

import polars as pl
import pytest

from fdesl_tasks.errors import DayFailedError, FdeslError, SettingsChangedError
from fdesl_tasks.labels.stored import labels_of
from fdesl_tasks.monitoring.preflight import preflight
from fdesl_tasks.registry.row_settings import changed_settings, reading_of
from tests.monitoring import ledgers
from tests.support.site import NEW, OLD, day, shared_site


@pytest.fixture(scope="module")
def _started(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        site.start()
    return site


@pytest.fixture
def started(_started, site):
    """`site` after `start`."""
    return site.take_over(_started)


def commands(site):
    return [concern.command for concern in site.status.attention]


@pytest.mark.parametrize(("mistake", "words"), [("2999-05-01", "even begun"), ("0226-03-10", "its year")])
def test_a_day_that_cannot_be_meant_is_refused(started, fdesl, mistake, words):
    before = started.snapshot("")
    code, output = fdesl("run", "site", "--day", mistake, "--force")
    assert (code, words in output) == (1, True)
    with pytest.raises(FdeslError, match=words):
        started.run((day(0).fromisoformat(mistake) - day(0)).days, force=True)
    assert started.snapshot("") == before


def test_nights_behind_a_far_later_day_say_so_and_forget_gives_them_back(started, fdesl):
    site = started
    for number, features in ((200, OLD), (3, OLD + NEW), (4, NEW)):
        site.land(number, features)
    site.run(200, force=True)
    assert "counts as an old day" in site.run(3).warnings[0]
    with pytest.raises(DayFailedError):
        site.run(4)
    assert f"fdesl forget site --day {day(200)}" in commands(site)

    assert fdesl("forget", "site", "--day", day(200))[0] == 0
    assert [found.verdict for found in site.status.days] == ["stable", "stable", "evolving", "evolved"]
    assert (site.manifest(200), site.status.attention) == (None, ())
    assert site.accuracy(4) > 0.9


def test_forgetting_the_last_day_withdraws_its_model_and_loses_no_labels(started, fdesl):
    site, first = started, started.live
    site.label(2)
    for number in (3, 4):
        site.land(number)
    assert site.run(3).model_version != first
    fdesl("pin", "site")
    assert "is pinned" in fdesl("forget", "site", "--day", day(3))[1]
    fdesl("unpin", "site")
    assert (fdesl("forget", "site", "--day", day(3))[0], site.live, site.manifest(3)) == (0, first, None)
    assert (site.run(4).trained, site.status.attention) == ("supervised", ())
    assert "has no day" in fdesl("forget", "site", "--day", day(9))[1]


@pytest.mark.parametrize(
    ("kind", "change", "named"),
    [
        ("rfid", {"window_seconds": 10}, "`window_seconds` from 60 to 10"),
        ("rfid", {"rssi_scale": 0.01}, "`rssi_scale` from 1"),
        ("rfid", {"kind": "table"}, "`kind` from rfid to table"),
        ("table", {"timezone": "Asia/Tokyo"}, "`timezone` from UTC to Asia/Tokyo"),
        ("table", {"no_reading": [100]}, "`no_reading` from nothing to [100"),
        ("reviews", {"window_days": 5}, "`window_days` from 30 to 5"),
        ("documents", {"max_terms": 5}, "`max_terms` from 2000 to 5"),
        ("reviews", {"label_threshold": 3}, None),
        ("table", {"window_seconds": 10}, "`window_seconds` from nothing to 10"),
        ("table", {"rssi_scale": 10, "max_file_gb": 1, "label_columns": {"label": "zone"}}, None),
    ],
)
def test_which_settings_change_what_rows_mean(site, kind, change, named):
    site.configure(kind=kind)
    ledger = ledgers.ledger("stable").replace(reading=reading_of(site.stream.settings))
    site.configure(**change)
    found = [str(each) for each in changed_settings(site.stream, ledger)]
    assert [words[: len(named)] for words in found] == ([named] if named else [])


def test_other_settings_count_if_they_read_a_stored_day_differently(started):
    started.configure(ignore_columns=["comment"], no_reading=["ERR"], encoding="cp1251")
    assert changed_settings(started.stream, started.ledger) == []
    started.configure(ignore_columns=["a1"], no_reading=[], encoding=None)
    assert [found.name for found in changed_settings(started.stream, started.ledger)] == ["ignore_columns"]


def test_a_store_that_kept_no_settings_has_them_in_its_card(stored, fdesl):
    stored.configure(timezone="Asia/Tokyo")
    assert "fdesl rebuild site" in commands(stored)
    assert fdesl("rebuild", "site", "--same-rows")[0] == 0
    assert "fdesl rebuild site" not in commands(stored)


def test_changed_settings_stop_the_nights_until_a_rebuild(started, fdesl):
    site, earlier, public = started, started.live, started.snapshot()
    site.configure(no_reading=[100])
    site.land(3)
    failed = next(found for found in preflight(site.stream, day(3)) if not found.ok)
    assert "`no_reading`" in failed.detail
    with pytest.raises(SettingsChangedError, match=r"`no_reading`.*fdesl rebuild site"):
        site.run(3)
    assert "gave no model" in fdesl("rebuild", "site", "--from", day(2))[1]
    assert (site.snapshot(), commands(site)) == (public, ["fdesl rebuild site"])

    assert fdesl("rebuild", "site")[0] == 0
    assert site.manifest(2)["model_version"] == site.run(3).model_version == site.live != earlier
    assert (site.card()["settings"]["no_reading"], site.status.attention) == ([100], ())
    assert "earlier settings" in fdesl("rollback", "site")[1]
    assert "earlier settings" in fdesl("rescore", "site", "--day", day(3), "--version", earlier)[1]


def test_deleted_labels_stop_counting_and_their_copy_brings_them_back(started):
    site = started
    file = site.label(2)
    for number in (3, 4, 5):
        site.land(number)
    site.run(3)
    file.unlink()
    [warning] = site.run(4).warnings
    assert (site.card()["labelled_days"], site.day(2).labelled_rows) == ([str(day(1))], 0)
    shutil.copy(next(word for word in warning.split() if word.endswith(".parquet")), file.parent)
    site.run(5)
    assert site.day(2).labelled_rows == 150


@pytest.mark.parametrize("with_input", [False, True], ids=["deleted", "expired"])
def test_the_only_labels_go(started, with_input):
    for area in ("labels", "landing") if with_input else ("labels",):
        shutil.rmtree(started.folder / area / str(day(1)))
    started.land(3)
    started.run(3)
    told = [f"{started.live} learnt from them" in found.problem for found in started.status.attention]
    assert (told, started.day(1).labelled_rows) == (([], 150) if with_input else ([True], 0))


def test_a_class_renamed_in_all_label_files_goes_live(started):
    site = started
    for number in (1, 2):
        site.label(
            number,
            site.truth[number].head(150 // number**2).with_columns(pl.col("label").replace("north", "top")),
        )
    site.land(3)
    assert site.run(3).candidate.outcome == "promoted"
    assert "top" in site.card()["classes"]
    assert site.day(2).accuracy > 0.95


def test_a_corrected_reviews_file_reaches_its_labels_and_the_later_rows(site):
    def reviews(number, flip=False):
        lines = (
            f"p{n},u{n % 2}{number},{1 + 4 * ((n < 2) ^ flip)},{day(number)}T08:00:00Z,3,4" for n in range(4)
        )
        site.write(number, "\n".join(["id,reviewer,rating,time,helpful,votes", *lines, ""]))

    def labels():
        return labels_of(site.stream.store, site.ledger, day(1), site.scores(1, "rows"))["label"].to_list()

    site.configure(kind="reviews", labels=None, window_days=2, label_delay_days=1)
    for number in (1, 2, 3):
        reviews(number)
    site.run(1, 2)
    first, rows = labels(), site.scores(2, "rows")
    reviews(1, flip=True)
    site.run(1)
    assert commands(site) == [f"fdesl run site --from {day(2)} --to {day(2)}"]
    site.run(2, 3)
    assert (labels(), commands(site)) == (first[::-1], [])
    assert not site.scores(2, "rows").equals(rows)
