"""Commands that repair or redo days leave them no worse than they were."""

import shutil

import polars as pl
import pytest

from fdesl_tasks.errors import SettingsChangedError
from fdesl_tasks.storage import keys
from tests.support.site import NEW, OLD, day, sensed, shared_site

pytestmark = pytest.mark.xdist_group("upkeep")

KEPT = OLD[:1]


@pytest.fixture(scope="module")
def _changed(tmp_path_factory):
    with shared_site(tmp_path_factory) as site:
        site.start()
        site.land(3, OLD + NEW), site.land(4, KEPT + NEW)
        site.run(3, 4)
    return site


@pytest.fixture
def changed(_changed, site):
    """Day 3 was an overlap, and on day 4 all old features but one have gone."""
    return site.take_over(_changed)


def test_a_day_keeps_its_own_estimate_when_both_ledgers_are_lost(changed, fdesl):
    fdesl("rescore", "site", "--day", day(4), "--version", changed.day(2).model_version)
    before = [entry.scores for entry in changed.ledger.days.values()]
    changed.stream.store.delete([keys.LEDGER, keys.LEDGER_COPY])
    assert fdesl("repair", "site")[0] == 0
    assert [entry.scores for entry in changed.ledger.days.values()] == before


def test_a_rescore_does_not_hand_an_old_day_to_a_model_of_later_features(changed, fdesl):
    before = changed.manifest(2)
    code, output = fdesl("rescore", "site", "--from", day(2))
    assert (code, "--version" in output, changed.manifest(2)) == (1, True, before)
    assert fdesl("rescore", "site", "--day", day(2), "--version", changed.live)[0] == 0


def test_a_rescore_leaves_the_rows_from_before_a_switch_to_the_earlier_model(changed, fdesl):
    rows, _ = sensed(4, OLD + NEW)
    early = pl.int_range(150) < 10
    rows = rows.with_columns(pl.when(early).then(pl.col(OLD[1:])), pl.when(~early).then(pl.col(KEPT + NEW)))
    changed.write(4, rows.write_csv())
    changed.run(4)
    before = changed.scores(4)
    assert before["model_version"].n_unique() == 2
    assert fdesl("rescore", "site", "--day", day(4))[0] == 0
    assert changed.scores(4).equals(before)


def test_a_rebuild_neither_undoes_an_approval_nor_scores_past_a_pin(changed, fdesl):
    site, live, before = changed, changed.live, changed.snapshot("live.json", f"scores/day={day(4)}/_")
    site.configure(gate={"approval": True})
    code, output = fdesl("rebuild", "site", "--from", day(3))
    assert (code, "fdesl pin site" in output) == (1, True)
    assert site.snapshot("live.json", f"scores/day={day(4)}/_") == before
    fdesl("pin", "site")
    assert fdesl("rebuild", "site", "--from", day(3))[0] == 0
    assert (site.live, site.day(4).model_version, site.ledger.pinned) == (live, live, True)


def test_a_rebuild_does_not_score_with_the_model_that_was_rolled_back(site, fdesl):
    good = site.start().model_version
    site.label(2), site.land(3)
    assert site.run(3).model_version != good
    for command in ("rollback site", f"rescore site --day {day(3)}", "rebuild site"):
        assert fdesl(*command.split())[0] == 0
    assert (site.live, site.day(3).model_version, site.day(3).candidate.outcome) == (good, good, "held")


@pytest.mark.parametrize("landed", ["in a small file", "on an earlier day", "nowhere"])
def test_a_setting_that_reads_the_stored_days_otherwise_is_noticed(site, landed):
    for number in (1, 2, 3):
        site.land(number, rows=20)
        site.write(number, f"id,time,valve,a2\nv,{day(number)}T09:00:00Z,1,2\n", "valve.csv")
    site.run(1, 2)
    for number in {"on an earlier day": [2], "nowhere": [1, 2]}.get(landed, []):
        shutil.rmtree(site.folder / "landing" / str(day(number)))
    site.configure(ignore_columns=["valve"])
    with pytest.raises(SettingsChangedError, match="ignore_columns"):
        site.run(3)
