import hashlib

import polars as pl
import pytest

from fdesl_tasks.errors import FdeslError, ModelError
from fdesl_tasks.night.score import rescore
from fdesl_tasks.registry import controls
from tests.support.site import NEW, OLD, day


def night(site, number):
    """A night that has new labels to train on."""
    site.label(number - 1)
    site.land(number)
    return site.run(number)


@pytest.fixture
def versions(site):
    return [site.start().model_version, night(site, 3).model_version, night(site, 4).model_version]


def test_the_next_night_respects_a_rollback_until_unpin(site, versions):
    history = site.ledger.history
    controls.rollback(site.stream.store, reason="Looks wrong.")
    assert site.read_json("live.json") == {
        "format_version": 1,
        "version": versions[1],
        "model": f"models/{versions[1]}/model.onnx",
        "pinned": True,
    }
    status = night(site, 5)
    assert (status.model_version, status.candidate.outcome) == (versions[1], "held")
    controls.unpin(site.stream.store)
    site.land(6)
    assert site.run(6).candidate.outcome == "promoted"
    assert site.ledger.history[:3] == history
    assert [move.action for move in site.ledger.history[3:]] == ["rollback", "unpin", "promote"]


def test_without_a_pin_a_rollback_lasts_until_there_is_something_new(site, versions):
    controls.rollback(site.stream.store, hold=False)
    site.land(5)
    assert site.run(4, 5).model_version == versions[1]
    assert night(site, 6).model_version not in versions


def test_rollbacks_go_further_back_and_skip_what_was_withdrawn(site, versions):
    store = site.stream.store
    controls.rollback(store, hold=False)
    night(site, 5)
    assert [controls.rollback(store).live for _ in range(2)] == [versions[1], versions[0]]
    with pytest.raises(ModelError, match="No version was live before"):
        controls.rollback(store)
    assert controls.rollback(store, versions[2]).live == versions[2]


def test_an_unknown_or_damaged_version_cannot_go_live(site, versions):
    site.stream.store.put(f"models/{versions[0]}/model.onnx", b"")
    for version, message in (("v1", "no version 'v1'"), (versions[0], "damaged")):
        with pytest.raises(ModelError, match=message):
            controls.pin(site.stream.store, version)
    assert (site.live, site.ledger.pinned) == (versions[2], False)


def test_a_version_that_saw_the_labels_is_flagged_and_left_out_of_accuracy(site, versions):
    assert site.day(3).accuracy
    rescore(site.stream, day(3), versions[2])
    assert set(site.scores(3)["model_version"]) == {versions[2]}
    assert (site.manifest(3)["flags"], site.day(3).accuracy) == (["saw_labels"], None)
    rescore(site.stream, day(3), versions[0])
    assert (site.manifest(3)["flags"], site.day(3).accuracy) == ([], site.accuracy(3))
    assert site.live == versions[2]


def test_a_version_without_the_days_features_cannot_rescore_it(site):
    version = site.start().model_version
    site.land(3, OLD + NEW)
    site.land(4, NEW)
    site.run(3, 4)
    before = site.manifest(4)
    with pytest.raises(FdeslError, match="reads none of the features"):
        rescore(site.stream, day(4), version)
    assert site.manifest(4) == before


def test_a_candidate_awaits_approval_if_asked(site):
    site.configure(gate={"approval": True})
    candidate = site.start().candidate
    assert (candidate.outcome, site.live) == ("held", None)
    assert site.status.attention[0].command == f"fdesl promote site {candidate.version}"
    controls.promote(site.stream.store, candidate.version)
    site.land(3)
    assert (site.run(3).model_version, site.day(3).trained) == (candidate.version, None)


def test_a_refused_candidate_is_kept_with_its_reasons(site):
    version = site.start().model_version
    rows = site.land(3, OLD + NEW)
    site.write(3, rows.with_columns(pl.col(NEW).shuffle(seed=1)).write_csv())
    site.land(4, NEW)
    site.run(3)
    live = site.live
    candidate = site.run(4).candidate
    assert (candidate.outcome, site.live) == ("refused", live)
    assert "guessing gives" in " ".join(candidate.reasons)
    assert site.status.attention[-1].command == "fdesl history site"
    assert site.card(candidate.version)["parent"] in {version, live}


def test_a_card_says_what_the_version_was_made_from(site, versions):
    card, landed = site.card(), site.folder / "labels" / str(day(3)) / "labels.csv"
    assert (card["parent"], card["seed"], card["device"]) == (versions[1], 0, "cpu")
    assert len(card["inputs"]) == 6
    assert card["inputs"][-1] == {
        "url": str(landed),
        "size": landed.stat().st_size,
        "sha256": hashlib.sha256(landed.read_bytes()).hexdigest(),
    }
    assert {"torch", "onnx", "fdesl"} <= card["libraries"].keys()
    assert card["settings"]["kind"] == "table"
    assert card["metrics"]["onnx_difference"] < 1e-4
