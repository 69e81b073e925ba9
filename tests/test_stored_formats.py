"""What a release stored must open whole in every later one. The fixtures are never made anew."""

import json
import shutil

import onnx
import polars as pl
import pytest

from fdesl_tasks.model.batch import predict
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.versions import load_scorer, read_card
from tests.support import plant
from tests.support.site import NEW, THIRD


def holds(found, expected):
    """Whether all that was expected is there. A later release may add keys."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_it_opens_whole_and_unchanged(stored):
    before = stored.snapshot("")
    status = stored.status
    assert holds(status.model_dump(mode="json"), json.loads((stored.folder / "status.json").read_text()))
    assert holds(stored.ledger.model_dump(mode="json"), stored.read_json("ledger.json"))
    for move in status.history:
        assert holds(
            read_card(stored.stream.store, move.version).model_dump(mode="json"), stored.card(move.version)
        )
    for number in (2, 3, 4, 7):
        scorer = load_scorer(stored.stream.store, stored.day(number).model_version)
        assert list(predict(scorer, stored.scores(number, "rows"))) == list(
            stored.scores(number)["prediction"]
        )
    assert stored.snapshot("") == before


def test_its_days_run_again_without_training(stored, monkeypatch):
    before, status = stored.snapshot(), stored.status
    monkeypatch.setattr("fdesl_tasks.night.candidate.train", lambda *_, **__: pytest.fail("It trained"))
    stored.run(1, 2, 3, 4, 7)
    assert (stored.snapshot(), stored.status) == (before, status)


def test_the_same_files_give_versions_of_the_same_names(stored, tmp_path):
    anew = stored.copy(tmp_path / "anew")
    shutil.rmtree(anew.folder / "store")
    anew.run(1, 2, 3, 4)
    assert [move.version for move in anew.ledger.history] == [
        move.version for move in stored.ledger.history[:3]
    ]


def test_its_stream_goes_on(stored):
    controls.unpin(stored.stream.store)
    stored.land(8, NEW + THIRD)
    stored.land(9, THIRD)
    assert (stored.run(8).verdict, stored.run(9).verdict) == ("evolving", "evolved")
    assert stored.accuracy(9) > 0.9


def test_a_store_with_repairs_and_a_refined_model_opens_whole(stored_refined):
    site = stored_refined
    assert holds(site.ledger.model_dump(mode="json"), site.read_json("ledger.json"))
    assert holds(read_card(site.stream.store, site.live).model_dump(mode="json"), site.card())
    then = json.loads((site.folder / "status.json").read_text())["days"]
    then[-1]["flags"].remove("degraded")  # no reading was left out
    assert holds(site.status.model_dump(mode="json")["days"], then)


def test_its_refined_model_is_published_again_without_rows_and_its_repairs_become_suspicions(stored_refined):
    site = stored_refined
    before = site.live

    def table_sizes(version):
        graph = onnx.load_from_string(site.stream.store.read(f"models/{version}/model.onnx")).graph
        return {size for table in graph.initializer for size in table.dims}

    plant.land(site, 7, plant.NOON, change=lambda rows: rows.with_columns(pl.col("humidity") * 10))
    [fault] = site.run(7).sensor_faults
    assert (fault.feature, fault.basis, site.accuracy(7)) == ("humidity", "suspicion", 1)
    assert (site.card()["parent"], site.day(7).model_version) == (before, site.live)
    assert [50 in table_sizes(version) for version in (before, site.live)] == [True, False]
    assert not read_card(site.stream.store, site.live).holds_rows


def test_its_days_have_stays_although_none_were_published(stored, fdesl):
    status, text = fdesl("stays", "site", "--day", "2026-03-02", "--csv")
    assert "stays" not in stored.manifest(2)
    assert (status, len(text.splitlines())) == (0, 1 + stored.scores(2).height)
